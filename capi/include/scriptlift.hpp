// scriptlift for C++17: handles that free themselves, typed host functions, and exceptions.
//
// An error is thrown as scriptlift::Error. A HostError that a callback throws becomes a fault of
// the script. Any other exception is caught before it reaches generated code, and is thrown again
// from the call that ran the script; the machine stays usable.
//
// Each handle converts to its C pointer, so check() and callback() reach all the rest of
// scriptlift.h.

#ifndef SCRIPTLIFT_HPP
#define SCRIPTLIFT_HPP

#include <array>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <unordered_map>
#include <utility>
#include <vector>

#include "scriptlift.h"

namespace scriptlift {

// Errors and callbacks

/// A call has failed. For a script's fault, the message has the stack trace.
class Error : public std::runtime_error {
public:
    Error(sl_status status, const char *message) : std::runtime_error(message), status_(status) {}
    sl_status status() const noexcept { return status_; }

private:
    sl_status status_;
};

/// Thrown by a host function, it is a fault of the calling script, and the error policy decides.
class HostError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

/// The exception that is on its way past the library's frames.
inline std::exception_ptr &in_flight() {
    static thread_local std::exception_ptr exception;
    return exception;
}

template <class Fn> struct Trampoline;
template <class... Arguments> struct Trampoline<sl_status (*)(void *, Arguments...)> {
    template <class F> static sl_status call(void *user, Arguments... arguments) noexcept {
        try {
            (*static_cast<F *>(user))(arguments...);
            return SL_OK;
        } catch (const HostError &error) {
            return sl_fail(error.what());
        } catch (...) {
            in_flight() = std::current_exception();
            return SL_ERROR_ABORTED;
        }
    }
};

} // namespace detail

/// Throws unless the status is SL_OK.
inline void check(sl_status status) {
    if (status == SL_ERROR_ABORTED && detail::in_flight()) {
        std::rethrow_exception(std::exchange(detail::in_flight(), nullptr));
    }
    if (status != SL_OK) {
        throw Error(status, sl_last_error());
    }
}

/// The two arguments by which C takes a callback. Pass them on exactly once.
template <class Fn> struct Callback {
    Fn function;
    sl_user user;
};

/// Makes a callback of the type `Fn`, such as sl_raw_fn. `f` takes all its parameters but the
/// first.
template <class Fn, class F> Callback<Fn> callback(F f) {
    const auto release = [](void *user) { delete static_cast<F *>(user); };
    return {&detail::Trampoline<Fn>::template call<F>, sl_user{new F(std::move(f)), release}};
}

// Values

inline sl_bytes bytes(std::string_view text) noexcept { return {text.data(), text.size()}; }
inline std::string_view view(sl_bytes text) noexcept { return {text.data, text.size}; }

/// A copy of one of the library's lists. Any text in its items is still the library's.
template <class List> auto to_vector(const List &list) {
    using Item = std::decay_t<decltype(*list.items)>;
    return std::vector<Item>(list.items, list.items + list.count);
}

template <sl_type Type> struct Handle {
    uint64_t handle = 0;
    friend bool operator==(Handle a, Handle b) noexcept { return a.handle == b.handle; }
    friend bool operator!=(Handle a, Handle b) noexcept { return a.handle != b.handle; }
};

/// Null is 0.
using Object = Handle<SL_OBJECT>;
using Array = Handle<SL_ARRAY>;
/// A GSC function, or the index of a Daedalus symbol.
using Function = Handle<SL_FUNCTION>;
/// A Pathologic native that can wait returns an optional one, with its state.
using Wait = Handle<SL_WAIT>;
using Vector = std::array<float, 3>;

namespace detail {

template <class T> struct Tag {};
template <class T> struct IsOptional : std::false_type {};
template <class T> struct IsOptional<std::optional<T>> : std::true_type {};

inline sl_value of_type(sl_type type) noexcept {
    sl_value value{};
    value.type = type;
    return value;
}

// The letters of a signature.
inline std::string letters(Tag<bool>) { return "b"; }
inline std::string letters(Tag<int32_t>) { return "i"; }
inline std::string letters(Tag<float>) { return "f"; }
inline std::string letters(Tag<std::string>) { return "s"; }
inline std::string letters(Tag<std::string_view>) { return "s"; }
inline std::string letters(Tag<Vector>) { return "v"; }
inline std::string letters(Tag<Object>) { return "o"; }
inline std::string letters(Tag<Array>) { return "a"; }
inline std::string letters(Tag<Function>) { return "F"; }
inline std::string letters(Tag<Wait>) { return "*"; }
inline std::string letters(Tag<sl_value>) { return "*"; }
template <class T> std::string letters(Tag<std::optional<T>>) { return "?" + letters(Tag<T>{}); }

} // namespace detail

/// A value for the library. One of text refers to that, and does not copy it.
template <class T> sl_value value(const T &given) {
    sl_value made{};
    if constexpr (std::is_same_v<T, sl_value>) {
        made = given;
    } else if constexpr (detail::IsOptional<T>::value) {
        made = given ? value(*given) : made;
    } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, int32_t>) {
        made = detail::of_type(std::is_same_v<T, bool> ? SL_BOOL : SL_INT);
        made.integer = given;
    } else if constexpr (std::is_same_v<T, float>) {
        made = detail::of_type(SL_FLOAT);
        made.real = given;
    } else if constexpr (std::is_same_v<T, Vector>) {
        made = detail::of_type(SL_VECTOR);
        std::tie(made.vector[0], made.vector[1], made.vector[2]) = std::tuple_cat(given);
    } else if constexpr (std::is_convertible_v<const T &, std::string_view>) {
        made = detail::of_type(SL_TEXT);
        made.text = bytes(given);
    } else {
        made = value_of_handle(given);
    }
    return made;
}

template <sl_type Type> sl_value value_of_handle(Handle<Type> given) noexcept {
    sl_value made = detail::of_type(Type);
    made.handle = given.handle;
    return made;
}

/// What a value holds. It throws if that is of another type. A std::string_view lasts as the
/// value's text does.
template <class T> T as(const sl_value &given) {
    const auto expect = [&](sl_type type, sl_type other) {
        if (given.type != type && given.type != other) {
            throw Error(SL_ERROR_MISMATCH, "the value is of another type");
        }
    };
    if constexpr (std::is_same_v<T, sl_value>) {
        return given;
    } else if constexpr (detail::IsOptional<T>::value) {
        return given.type == SL_VOID ? T{} : T{as<typename T::value_type>(given)};
    } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, int32_t>) {
        return expect(SL_INT, SL_BOOL), static_cast<T>(given.integer);
    } else if constexpr (std::is_same_v<T, float>) {
        return expect(SL_FLOAT, SL_FLOAT), given.real;
    } else if constexpr (std::is_same_v<T, Vector>) {
        return expect(SL_VECTOR, SL_VECTOR), T{given.vector[0], given.vector[1], given.vector[2]};
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return expect(SL_TEXT, SL_WIDE_TEXT), T(view(given.text));
    } else {
        return expect(value_of_handle(T{}).type, value_of_handle(T{}).type), T{given.handle};
    }
}

/// Values for one call. They refer to any text that they are made from.
template <size_t Count> struct Values {
    std::array<sl_value, Count> items;
    operator sl_values() const noexcept { return {items.data(), Count}; }
};

template <class... T> Values<sizeof...(T)> values(const T &...given) { return {{value(given)...}}; }

namespace detail {

template <class F> struct Signature : Signature<decltype(std::function{std::declval<F>()})> {};
template <class R, class... P> struct Signature<std::function<R(P...)>> {
    static std::string text() {
        std::string all = (std::string() + ... + letters(Tag<std::decay_t<P>>{}));
        if constexpr (!std::is_void_v<R>) {
            all += {':', letters(Tag<R>{}).back()};
        }
        return all;
    }

    template <class F> static Callback<sl_host_fn> wrap(F f) {
        return callback<sl_host_fn>(
            [f = std::move(f)](sl_machine *, sl_values arguments, sl_answer *answer) mutable {
                invoke(f, arguments.items, answer, std::index_sequence_for<P...>{});
            });
    }

    template <class F, size_t... I>
    static void invoke(F &f, [[maybe_unused]] const sl_value *arguments,
                       [[maybe_unused]] sl_answer *answer, std::index_sequence<I...>) {
        if constexpr (std::is_void_v<R>) {
            f(as<std::decay_t<P>>(arguments[I])...);
        } else {
            check(sl_answer_set(answer, value(f(as<std::decay_t<P>>(arguments[I])...))));
        }
    }
};

/// A handle that its copies share. `make` is given the place for it.
template <class T, auto Free> class Shared {
public:
    operator T *() const noexcept { return handle_.get(); }

protected:
    template <class Make> explicit Shared(Make make) {
        T *made = nullptr;
        check(make(&made));
        handle_.reset(made, Free);
    }

private:
    std::shared_ptr<T> handle_;
};

} // namespace detail

// Loading

/// A script's file, from its listing.
inline std::string assemble(std::string_view listing) {
    sl_bytes file;
    check(sl_assemble(bytes(listing), &file));
    return std::string(view(file));
}

/// Native code. Use no file that a stranger could have written.
class ObjectFile : public detail::Shared<sl_object_file, sl_object_file_free> {
public:
    static ObjectFile open(const char *path) {
        return ObjectFile([&](sl_object_file **made) { return sl_object_file_open(path, made); });
    }
    static ObjectFile load(std::string_view file) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_load(bytes(file), made); });
    }
    static ObjectFile link(const void *descriptor) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_link(descriptor, made); });
    }

private:
    using Shared::Shared;
};

class Config : public detail::Shared<sl_config, sl_config_free> {
public:
    Config() : Shared(sl_config_new) {}
    Config &set(sl_setting setting, uint32_t to) {
        return check(sl_config_set(*this, setting, to)), *this;
    }
    Config &add(const ObjectFile &object) {
        return check(sl_config_add_object_file(*this, object)), *this;
    }
};

class Module : public detail::Shared<sl_module, sl_module_free> {
public:
    Module(sl_vm vm, std::string_view file, const sl_config *config = nullptr)
        : Shared([&](sl_module **made) { return sl_module_load(config, vm, bytes(file), made); }) {}

    /// Takes what a function such as sl_gsc_link leaves in the place that `make` is given.
    template <class Make> static Module from(Make make) { return Module(make); }

    sl_vm vm() const {
        sl_vm vm = 0;
        return check(sl_module_vm(*this, &vm)), vm;
    }

    /// Daedalus: a symbol, if there is one of that name.
    std::optional<uint32_t> find(const char *name) const {
        uint32_t symbol = 0;
        const sl_status status = sl_daedalus_find(*this, name, &symbol);
        return status == SL_ERROR_NOT_FOUND ? std::nullopt : std::optional((check(status), symbol));
    }

    uint32_t symbol(const char *name) const {
        uint32_t symbol = 0;
        return check(sl_daedalus_find(*this, name, &symbol)), symbol;
    }

    std::vector<uint32_t> instances_of(const char *class_name) const {
        sl_symbols instances;
        return check(sl_daedalus_instances_of(*this, symbol(class_name), &instances)),
               to_vector(instances);
    }

private:
    using Shared::Shared;
};

// Daedalus classes

/// The fields of a struct, by the names of their members. Each is an int32_t, a float or a
/// std::string, or an array of one of those.
template <class Struct> class Layout {
public:
    template <class Field> Layout &field(const char *member, Field Struct::*pointer) {
        using Element = std::remove_all_extents_t<Field>;
        static_assert(std::is_same_v<Element, int32_t> || std::is_same_v<Element, float> ||
                      std::is_same_v<Element, std::string>);
        const auto *start = reinterpret_cast<const char *>(&sample_);
        const auto offset =
            static_cast<size_t>(reinterpret_cast<const char *>(&(sample_.*pointer)) - start);
        const sl_type type = value(Element{}).type;
        fields_.push_back(
            {member, type, offset, std::is_array_v<Field> ? std::extent_v<Field> : 1});
        return *this;
    }

    const std::vector<sl_field> &fields() const noexcept { return fields_; }

private:
    Struct sample_{};
    std::vector<sl_field> fields_;
};

namespace detail {

// A struct's type is known where it is bound or attached, and the type that is wanted of it only
// later. Catching a thrown pointer is the one conversion to a base that C++ makes between the two.

using ThrowPointer = void (*)(void *);

template <class Struct> void throw_pointer(void *host) { throw static_cast<Struct *>(host); }

/// The offset of the `Base` in a struct that `thrower` knows the type of, if it has such a base.
template <class Base> std::optional<ptrdiff_t> base_offset(ThrowPointer thrower, void *host) {
    try {
        thrower(host);
    } catch (Base *base) {
        return reinterpret_cast<char *>(base) - static_cast<char *>(host);
    } catch (...) {
        return std::nullopt;
    }
    return std::nullopt;
}

/// What is kept of a struct's type.
struct StructType {
    ThrowPointer throw_pointer;
    std::optional<ptrdiff_t> (*base_offset)(ThrowPointer, void *);
};

template <class Struct>
inline constexpr StructType struct_type{&throw_pointer<Struct>, &base_offset<Struct>};

/// The type of the whole object that a reference is to, or null if that cannot be known.
template <class Struct> const std::type_info *dynamic_type([[maybe_unused]] const Struct &host) {
#if defined(__cpp_rtti) || defined(_CPPRTTI)
    if constexpr (std::is_polymorphic_v<Struct>) {
        return &typeid(host);
    }
#endif
    return nullptr;
}

/// The types of the structs that a machine's classes are bound to, and that its objects live in.
class Structs {
public:
    /// A struct, and the part of it that has the fields of a class.
    struct Attachment {
        const StructType *type;
        void *whole;
        void *fields;
    };

    template <class Struct> void bind(uint32_t class_symbol) {
        classes_[class_symbol] = {&struct_type<Struct>, std::make_shared<Struct>(), nullptr};
        BoundClass &bound = classes_[class_symbol];
        bound.dynamic_type = dynamic_type(*static_cast<Struct *>(bound.sample.get()));
    }

    /// Finds the fields of a class in a struct, and throws if the struct is of another class.
    template <class Struct> Attachment prepare(uint32_t class_symbol, Struct &host) {
        const StructType *given = &struct_type<Struct>;
        void *address = std::addressof(host);
        const auto found = classes_.find(class_symbol);
        if (found == classes_.end()) {
            return {given, address, address};
        }
        const BoundClass &bound = found->second;
        if (const auto offset = offset_of_base(given, bound.type, address)) {
            return {given, address, static_cast<char *>(address) + *offset};
        }
        const std::type_info *actual = dynamic_type(host);
        const auto offset = offset_of_base(bound.type, given, bound.sample.get());
        if (!offset || (actual && bound.dynamic_type && *actual != *bound.dynamic_type)) {
            throw Error(SL_ERROR_MISMATCH, "the object's class is bound to another struct");
        }
        void *whole = static_cast<char *>(address) - *offset;
        return {bound.type, whole, whole};
    }

    void remember(const sl_machine *machine, uint64_t object, Attachment attachment) {
        if (objects_.size() >= sweep_at_) {
            forget_freed(machine);
        }
        objects_[object] = attachment;
    }

    /// The `Struct` in the struct that holds an object's `fields`, or null if it has none.
    template <class Struct> Struct *find(const sl_machine *machine, uint64_t object, void *fields) {
        Attachment attachment{nullptr, fields, fields};
        const auto remembered = objects_.find(object);
        if (remembered != objects_.end() && remembered->second.fields == fields) {
            attachment = remembered->second;
        } else {
            // The struct was attached through the C interface.
            uint32_t class_symbol = SL_NONE;
            check(sl_daedalus_class_of(machine, object, &class_symbol));
            const auto bound = classes_.find(class_symbol);
            if (bound == classes_.end()) {
                return static_cast<Struct *>(fields);
            }
            attachment.type = bound->second.type;
        }
        const auto offset = offset_of_base(attachment.type, &struct_type<Struct>, attachment.whole);
        if (!offset) {
            return nullptr;
        }
        return reinterpret_cast<Struct *>(static_cast<char *>(attachment.whole) + *offset);
    }

private:
    struct BoundClass {
        const StructType *type;
        /// A struct in which to measure the offsets of its bases.
        std::shared_ptr<void> sample;
        const std::type_info *dynamic_type;
    };

    struct Conversion {
        const StructType *from;
        const StructType *to;
        std::optional<ptrdiff_t> offset;
    };

    /// The offset of a base in the struct `host`. An exception is thrown once for each pair of
    /// types.
    std::optional<ptrdiff_t> offset_of_base(const StructType *type, const StructType *base,
                                            void *host) {
        if (type == base) {
            return 0;
        }
        for (const Conversion &known : conversions_) {
            if (known.from == type && known.to == base) {
                return known.offset;
            }
        }
        conversions_.push_back({type, base, base->base_offset(type->throw_pointer, host)});
        return conversions_.back().offset;
    }

    void forget_freed(const sl_machine *machine) {
        sl_handles existing;
        check(sl_daedalus_objects(machine, &existing));
        std::unordered_map<uint64_t, Attachment> kept;
        for (const uint64_t object : to_vector(existing)) {
            kept.insert(objects_.extract(object));
        }
        objects_ = std::move(kept);
        sweep_at_ = 2 * existing.count + FIRST_SWEEP;
    }

    static constexpr size_t FIRST_SWEEP = 256;

    std::unordered_map<uint32_t, BoundClass> classes_;
    std::unordered_map<uint64_t, Attachment> objects_;
    std::vector<Conversion> conversions_;
    /// The number of remembered objects at which the freed ones are next dropped.
    size_t sweep_at_ = FIRST_SWEEP;
};

} // namespace detail

// Running

/// Its host functions may use it, so they usually capture it by reference.
class Machine {
public:
    explicit Machine(const Module &module) : module_(module) {
        check(sl_machine_new(module, &handle_));
    }
    Machine(Machine &&other) noexcept
        : module_(std::move(other.module_)), handle_(std::exchange(other.handle_, nullptr)),
          structs_(std::move(other.structs_)) {}
    Machine &operator=(Machine other) noexcept {
        std::swap(module_, other.module_);
        std::swap(handle_, other.handle_);
        std::swap(structs_, other.structs_);
        return *this;
    }
    ~Machine() { sl_machine_free(handle_); }

    operator sl_machine *() const noexcept { return handle_; }
    const Module &module() const noexcept { return module_; }

    /// Binds a function of bool, int32_t, float, std::string, std::string_view, Vector, Object,
    /// Array, Function or sl_value, or a std::optional of one. Returns whether the scripts call it.
    template <class F> bool bind(const char *name, F f) {
        return bind_with(sl_bind, name, std::move(f));
    }
    template <class F> bool bind_method(const char *name, F f) {
        return bind_with(sl_bind_method, name, std::move(f));
    }

    /// Runs such a function in place of a script's.
    template <class F> void replace(const char *name, F f) {
        const std::string signature = detail::Signature<F>::text();
        const auto [function, user] = detail::Signature<F>::wrap(std::move(f));
        check(sl_override(handle_, name, signature.c_str(), function, user));
    }

    /// Sets the function for all that is not bound. It takes an sl_call, and scripts get the
    /// default result.
    template <class F> void bind_default(F f) {
        const auto [function, user] = callback<sl_host_fn>(
            [f = std::move(f)](sl_machine *machine, sl_values, sl_answer *) mutable {
                sl_call call;
                check(sl_current_call(machine, &call));
                f(call);
            });
        check(sl_bind_default(handle_, "", function, user));
    }

    /// Sets the error policy, which takes an sl_fault and gives an sl_recovery.
    template <class F> void on_fault(F f) {
        on(sl_on_fault, [f = std::move(f)](const sl_fault *fault, sl_recovery *recovery) mutable {
            *recovery = f(*fault);
        });
    }

    /// Sets a callback through a function such as sl_on_break or sl_pxd_on_turn.
    template <class Fn, class F>
    void on(sl_status (*install)(const sl_machine *, Fn, sl_user), F f) {
        const auto [function, user] = callback<Fn>(std::move(f));
        check(install(handle_, function, user));
    }

    void set_limit(sl_limit limit, uint64_t to) { check(sl_set_limit(handle_, limit, to)); }
    void set_option(sl_option option, uint64_t to) { check(sl_set_option(handle_, option, to)); }

    std::string save() const {
        sl_bytes save;
        return check(sl_save(handle_, &save)), std::string(view(save));
    }
    /// Returns the waiting_objects() of a Daedalus machine, and no objects for any other.
    std::vector<Object> restore(std::string_view save) {
        check(sl_restore(handle_, bytes(save)));
        return module_.vm() == SL_DAEDALUS ? waiting_objects() : std::vector<Object>();
    }

    /// Daedalus and PxdScript: runs a function to its end.
    template <class R = void, class... A> R call(const char *name, const A &...arguments) {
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

    // Daedalus

    template <class R = void, class... A> R call(Function function, const A &...arguments) {
        sl_value result{};
        const auto symbol = static_cast<uint32_t>(function.handle);
        check(sl_daedalus_call(handle_, symbol, values(arguments...),
                               std::is_void_v<R> ? nullptr : &result));
        if constexpr (!std::is_void_v<R>) {
            return as<R>(result);
        }
    }

    sl_variable variable(const char *name, Object object = {}, uint32_t element = 0) const {
        return {module_.symbol(name), element, object.handle};
    }
    template <class T> T get(sl_variable variable) const {
        sl_value held;
        return check(sl_daedalus_get(handle_, variable, &held)), as<T>(held);
    }
    template <class T> void set(sl_variable variable, const T &to) {
        check(sl_daedalus_set(handle_, variable, value(to)));
    }

    /// Returns the ways in which the class and the struct differ, which are no errors.
    template <class Struct>
    std::vector<std::string> bind_class(const char *name, const Layout<Struct> &layout) {
        const uint32_t symbol = module_.symbol(name);
        const auto [function, user] = callback<sl_text_field_fn>(access_string);
        sl_texts misfits;
        check(sl_daedalus_bind_class(handle_, symbol,
                                     {layout.fields().data(), layout.fields().size()}, function,
                                     user, &misfits));
        std::vector<std::string> all;
        for (const sl_bytes misfit : to_vector(misfits)) {
            all.emplace_back(view(misfit));
        }
        structs_->bind<Struct>(symbol);
        return all;
    }

    /// Makes an object that lives in a struct of its class, as attach() does, and runs no code.
    template <class Struct> Object create(uint32_t symbol, Struct &host) {
        Object object;
        check(sl_daedalus_create_object(handle_, symbol, false, &object.handle));
        try {
            attach(object, host);
        } catch (...) {
            sl_daedalus_release(handle_, object.handle);
            throw;
        }
        return object;
    }

    /// Makes a struct the home of an object's members; see sl_daedalus_attach_struct.
    ///
    /// It throws unless the struct is the one that bind_class() was given for the object's class,
    /// or is derived from that. A reference to a base of that struct is accepted too, and what it
    /// refers to is checked if the base is polymorphic.
    template <class Struct> void attach(Object object, Struct &host) {
        uint32_t class_symbol = SL_NONE;
        check(sl_daedalus_class_of(handle_, object.handle, &class_symbol));
        const auto attachment = structs_->prepare(class_symbol, host);
        structs_->remember(handle_, object.handle, attachment);
        check(sl_daedalus_attach_struct(handle_, object.handle, attachment.fields));
    }

    /// Copies an object's members into the machine, so that its struct may be destroyed.
    void detach(Object object) { check(sl_daedalus_detach(handle_, object.handle)); }

    /// The objects that lived in the host when the machine was saved, and that have not been
    /// attached again since it was restored. Using a member of one is a fault or an error.
    std::vector<Object> waiting_objects() const {
        sl_handles handles;
        check(sl_daedalus_waiting_objects(handle_, &handles));
        std::vector<Object> objects;
        for (const uint64_t handle : to_vector(handles)) {
            objects.push_back({handle});
        }
        return objects;
    }

    /// The number that the host keeps with an object. A save keeps it too.
    uint64_t tag(Object object) const {
        sl_object_info info;
        check(sl_daedalus_object(handle_, object.handle, &info));
        return info.tag;
    }
    void set_tag(Object object, uint64_t to) {
        check(sl_daedalus_set_tag(handle_, object.handle, to));
    }

    void initialise(uint32_t instance, Object object) {
        check(sl_daedalus_initialise(handle_, instance, object.handle));
    }

    /// The struct of an object, if that is a `Struct` or is derived from one. Otherwise null, also
    /// for an object that has no struct. To ask for a virtual base, attach() must have been given
    /// the struct by its most derived type.
    template <class Struct> Struct *struct_of(Object object) const {
        sl_object_info info;
        if (sl_daedalus_object(handle_, object.handle, &info) != SL_OK || !info.host_struct) {
            return nullptr;
        }
        if constexpr (std::is_void_v<Struct>) {
            return info.host_struct;
        } else {
            return structs_->find<std::remove_cv_t<Struct>>(handle_, object.handle,
                                                            info.host_struct);
        }
    }

private:
    template <class Bind, class F> bool bind_with(Bind install, const char *name, F f) {
        const std::string signature = detail::Signature<F>::text();
        const auto [function, user] = detail::Signature<F>::wrap(std::move(f));
        bool is_used = false;
        return check(install(handle_, name, signature.c_str(), function, user, &is_used)), is_used;
    }

    static void access_string(void *host, size_t offset, size_t element, const sl_bytes *text,
                              sl_answer *answer) {
        std::string &field =
            reinterpret_cast<std::string *>(static_cast<char *>(host) + offset)[element];
        if (text) {
            field = view(*text);
        } else {
            check(sl_answer_set(answer, value(field)));
        }
    }

    Module module_;
    sl_machine *handle_ = nullptr;
    std::unique_ptr<detail::Structs> structs_ = std::make_unique<detail::Structs>();
};

} // namespace scriptlift

#endif
