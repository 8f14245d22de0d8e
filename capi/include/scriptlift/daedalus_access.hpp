// The calls into Daedalus, and the accesses to its variables, that a port makes in every frame.

#ifndef SCRIPTLIFT_DAEDALUS_ACCESS_HPP
#define SCRIPTLIFT_DAEDALUS_ACCESS_HPP

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "machine.hpp"

namespace scriptlift {

namespace detail {

inline void access_string(void *host, size_t offset, size_t element, const sl_bytes *text,
                          sl_answer *answer) {
    std::string &field =
        reinterpret_cast<std::string *>(static_cast<char *>(host) + offset)[element];
    if (text) {
        field = view(*text);
    } else {
        check(sl_answer_set(answer, value(field)));
    }
}

} // namespace detail

template <class F> void Machine::bind_default(F f) {
    const auto [function, user] = callback<sl_host_fn>(
        [f = std::move(f)](sl_machine *machine, sl_values, sl_answer *) mutable {
            sl_call call;
            check(sl_current_call(machine, &call));
            f(call);
        });
    check(sl_bind_default(handle_, "", function, user));
}

template <class R, class... A> R Machine::call(const char *name, const A &...arguments) {
    if (module_.vm() == SL_DAEDALUS) {
        return call<R>(Function{module_.symbol(name)}, arguments...);
    }
    sl_value result{};
    if constexpr (std::is_void_v<R>) {
        check(sl_pxd_call(handle_, name, values(arguments...), SL_VOID, &result));
    } else {
        check(sl_pxd_call(handle_, name, values(arguments...), value(R{}).type, &result));
        return as<R>(result);
    }
}

template <class R, class... A> R Machine::call(Function function, const A &...arguments) {
    sl_value result{};
    const auto symbol = static_cast<uint32_t>(function.handle);
    check(sl_daedalus_call(handle_, symbol, values(arguments...),
                           std::is_void_v<R> ? nullptr : &result));
    if constexpr (!std::is_void_v<R>) {
        return as<R>(result);
    }
}

template <class T> T Machine::get(sl_variable variable) const {
    sl_value held;
    return check(sl_daedalus_get(handle_, variable, &held)), as<T>(held);
}

template <class T> void Machine::set(sl_variable variable, const T &to) {
    check(sl_daedalus_set(handle_, variable, value(to)));
}

template <class Struct>
std::vector<std::string> Machine::bind_class(const char *name, const Layout<Struct> &layout) {
    const uint32_t symbol = module_.symbol(name);
    const auto [function, user] = callback<sl_text_field_fn>(detail::access_string);
    sl_texts misfits;
    check(sl_daedalus_bind_class(handle_, symbol, {layout.fields().data(), layout.fields().size()},
                                 function, user, &misfits));
    std::vector<std::string> all;
    for (const sl_bytes misfit : to_vector(misfits)) {
        all.emplace_back(view(misfit));
    }
    structs_->bind<Struct>(symbol);
    return all;
}

template <class Struct> void Machine::attach(Object object, Struct &host) {
    uint32_t class_symbol = SL_NONE;
    check(sl_daedalus_class_of(handle_, object.handle, &class_symbol));
    const auto attachment = structs_->prepare(class_symbol, host);
    structs_->remember(handle_, object.handle, attachment);
    check(sl_daedalus_attach_struct(handle_, object.handle, attachment.fields));
}

template <class Struct> Struct *Machine::struct_of(Object object) const {
    sl_object_info info;
    if (sl_daedalus_object(handle_, object.handle, &info) != SL_OK || !info.host_struct) {
        return nullptr;
    }
    if constexpr (std::is_void_v<Struct>) {
        return info.host_struct;
    } else {
        return structs_->find<std::remove_cv_t<Struct>>(handle_, object.handle, info.host_struct);
    }
}

} // namespace scriptlift

#endif
