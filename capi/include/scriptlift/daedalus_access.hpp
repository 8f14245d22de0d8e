// The definitions of Machine's Daedalus calls and variable accesses. A port makes these in every
// frame, so each picks the fastest C function for its types.

#ifndef SCRIPTLIFT_DAEDALUS_ACCESS_HPP
#define SCRIPTLIFT_DAEDALUS_ACCESS_HPP

#include <array>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "machine.hpp"
#include "untagged.hpp"

namespace scriptlift {

namespace detail {

/// Reads an element of a field that is a std::string, or an array of those.
inline sl_bytes view_string(void *, const void *field, size_t element) noexcept {
    return bytes(static_cast<const std::string *>(field)[element]);
}

/// Writes an element of a field that is a std::string, or an array of those.
inline void assign_string(void *field, size_t element, sl_bytes text) {
    static_cast<std::string *>(field)[element] = view(text);
}

/// Calls a script function with untagged values, whose types are described by one constant.
template <class R, class... A>
R call_untagged(sl_machine *machine, uint32_t function, const A &...arguments) {
    static constexpr std::array<sl_type, sizeof...(A)> argument_types{fixed_type<A>()...};
    static constexpr sl_call_types types{{argument_types.data(), sizeof...(A)}, fixed_type<R>()};
    std::array<sl_untagged, sizeof...(A)> untagged;
    [[maybe_unused]] size_t index = 0;
    (write_untagged(untagged[index++], arguments), ...);
    sl_untagged result;
    check(sl_daedalus_call_untagged(machine, function, &types, untagged.data(), &result));
    if constexpr (!std::is_void_v<R>) {
        return read_untagged<R>(result);
    }
}

} // namespace detail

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
    const auto symbol = static_cast<uint32_t>(function.handle);
    if constexpr (sizeof...(A) == 0 && std::is_void_v<R>) {
        check(sl_daedalus_call_void(handle_, symbol));
    } else if constexpr (sizeof...(A) == 0 && std::is_same_v<R, int32_t>) {
        int32_t result = 0;
        check(sl_daedalus_call_int(handle_, symbol, &result));
        return result;
    } else if constexpr (detail::is_untagged<R, A...>) {
        return detail::call_untagged<R>(handle_, symbol, arguments...);
    } else if constexpr (std::is_void_v<R>) {
        check(sl_daedalus_call(handle_, symbol, values(arguments...), nullptr));
    } else {
        sl_value result;
        check(sl_daedalus_call(handle_, symbol, values(arguments...), &result));
        return as<R>(result);
    }
}

template <class T> T Machine::get(sl_variable variable) const {
    if constexpr (std::is_same_v<T, int32_t>) {
        int32_t held = 0;
        check(sl_daedalus_get_int(handle_, variable, &held));
        return held;
    } else if constexpr (std::is_same_v<T, float>) {
        float held = 0;
        check(sl_daedalus_get_float(handle_, variable, &held));
        return held;
    } else if constexpr (std::is_same_v<T, Object>) {
        Object held;
        check(sl_daedalus_get_object(handle_, variable, &held.handle));
        return held;
    } else if constexpr (std::is_same_v<T, std::string>) {
        sl_bytes held{};
        check(sl_daedalus_get_text(handle_, variable, &held));
        return std::string(view(held));
    } else {
        sl_value held;
        check(sl_daedalus_get(handle_, variable, &held));
        return as<T>(held);
    }
}

template <class T> void Machine::set(sl_variable variable, const T &to) {
    if constexpr (std::is_same_v<T, int32_t>) {
        check(sl_daedalus_set_int(handle_, variable, to));
    } else if constexpr (std::is_same_v<T, float>) {
        check(sl_daedalus_set_float(handle_, variable, to));
    } else if constexpr (std::is_same_v<T, Object>) {
        check(sl_daedalus_set_object(handle_, variable, to.handle));
    } else {
        check(sl_daedalus_set(handle_, variable, value(to)));
    }
}

template <class Struct>
std::vector<std::string> Machine::bind_class(const char *name, const Layout<Struct> &layout) {
    const uint32_t symbol = module_.symbol(name);
    const auto [assign, user] = callback<sl_text_assign_fn>(detail::assign_string);
    sl_texts misfits;
    check(sl_daedalus_bind_class_with_views(handle_, symbol,
                                            {layout.fields().data(), layout.fields().size()},
                                            detail::view_string, assign, user, &misfits));
    std::vector<std::string> messages = detail::copy_texts(misfits);
    structs_->bind<Struct>(symbol);
    return messages;
}

template <class Struct> void Machine::attach(Object object, Struct &host) {
    uint32_t class_symbol = SL_NONE;
    check(sl_daedalus_class_of(handle_, object.handle, &class_symbol));
    const auto attachment = structs_->prepare(class_symbol, host);
    structs_->remember(handle_, object.handle, attachment);
    check(sl_daedalus_attach_struct(handle_, object.handle, attachment.fields));
}

template <class Struct> Struct *Machine::struct_of(Object object) const {
    void *fields = sl_daedalus_host_struct(handle_, object.handle);
    if constexpr (std::is_void_v<Struct>) {
        return fields;
    } else if (fields) {
        return structs_->find<std::remove_cv_t<Struct>>(handle_, object.handle, fields);
    } else {
        return nullptr;
    }
}

} // namespace scriptlift

#endif
