// Conversions between C++ types and the values of scripts.

#ifndef SCRIPTLIFT_VALUE_HPP
#define SCRIPTLIFT_VALUE_HPP

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "error.hpp"

namespace scriptlift {

/// A number that identifies something in a machine, such as an object. `Type` keeps the kinds of
/// handle apart.
template <sl_type Type> struct Handle {
    uint64_t handle = 0;
    friend bool operator==(Handle a, Handle b) noexcept { return a.handle == b.handle; }
    friend bool operator!=(Handle a, Handle b) noexcept { return a.handle != b.handle; }
};

/// A handle to an object of any VM. The handle 0 is null.
using Object = Handle<SL_OBJECT>;
/// A result with which a Daedalus host function hands an object over to the script. Returning it
/// releases one of the host's holds on the object.
struct HandOver : Object {};
/// A handle to a GSC array.
using Array = Handle<SL_ARRAY>;
/// A GSC function, or the index of a Daedalus symbol.
using Function = Handle<SL_FUNCTION>;
/// The state of a Pathologic native that is waiting. A native that can wait returns a
/// std::optional<Wait>, which is empty once it is done.
using Wait = Handle<SL_WAIT>;
/// A vector of GSC or Pathologic.
using Vector = std::array<float, 3>;

/// A value of any type, with its own copy of any text. It does not keep an object or an array
/// alive.
class OwnedValue {
public:
    /// Makes the absent value, which in GSC is undefined.
    OwnedValue() = default;
    /// Copies a value, including any text.
    OwnedValue(const sl_value &given) : value_(given) {
        const bool has_text = given.type == SL_TEXT || given.type == SL_WIDE_TEXT ||
                              given.type == SL_LOCALIZED || given.type == SL_ANIMATION ||
                              (given.type == SL_INT && given.text.data);
        if (has_text) {
            text_ = view(given.text);
        }
        if (given.type == SL_WIDE_TEXT) {
            wide_ = to_vector(given.wide);
        }
    }

    /// Returns the value's type, such as SL_INT.
    sl_type type() const noexcept { return value_.type; }

    /// Returns the value for the C interface. Its text is valid until this object is changed, moved
    /// or destroyed.
    operator sl_value() const noexcept {
        sl_value lent = value_;
        lent.text = bytes(text_);
        lent.wide = {wide_.data(), wide_.size()};
        return lent;
    }

private:
    sl_value value_{};
    std::string text_;
    std::vector<uint16_t> wide_;
};

namespace detail {

template <class T> struct IsOptional : std::false_type {};
template <class T> struct IsOptional<std::optional<T>> : std::true_type {};

/// Returns the zero value of a type.
inline sl_value of_type(sl_type type) noexcept {
    sl_value value{};
    value.type = type;
    return value;
}

} // namespace detail

/// Converts a C++ value to an sl_value. `T` is bool, int32_t, float, a string type, Vector, a
/// handle, OwnedValue, or a std::optional of one of those. The result refers to any text, and does
/// not copy it.
template <class T> sl_value value(const T &given) {
    sl_value made{};
    if constexpr (std::is_same_v<T, sl_value> || std::is_same_v<T, OwnedValue>) {
        made = given;
    } else if constexpr (detail::IsOptional<T>::value) {
        if (given) {
            made = value(*given);
        }
    } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, int32_t>) {
        made = detail::of_type(std::is_same_v<T, bool> ? SL_BOOL : SL_INT);
        made.integer = given;
    } else if constexpr (std::is_same_v<T, float>) {
        made = detail::of_type(SL_FLOAT);
        made.real = given;
    } else if constexpr (std::is_same_v<T, Vector>) {
        made = detail::of_type(SL_VECTOR);
        std::copy(given.begin(), given.end(), made.vector);
    } else if constexpr (std::is_convertible_v<const T &, std::string_view>) {
        made = detail::of_type(SL_TEXT);
        made.text = bytes(given);
    } else {
        made = value_of_handle(given);
    }
    return made;
}

/// Converts a handle to an sl_value of the handle's type.
template <sl_type Type> sl_value value_of_handle(Handle<Type> given) noexcept {
    sl_value made = detail::of_type(Type);
    made.handle = given.handle;
    return made;
}

/// Converts an sl_value to a `T`, and throws if the value has another type. A std::string_view is
/// valid for as long as the value's text is.
template <class T> T as(const sl_value &given) {
    const auto expect = [&](sl_type type, sl_type other) {
        if (given.type != type && given.type != other) {
            throw Error(SL_ERROR_MISMATCH, "the value is of another type");
        }
    };
    if constexpr (std::is_same_v<T, sl_value> || std::is_same_v<T, OwnedValue>) {
        return given;
    } else if constexpr (detail::IsOptional<T>::value) {
        return given.type == SL_VOID ? T{} : T{as<typename T::value_type>(given)};
    } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, int32_t>) {
        expect(SL_INT, SL_BOOL);
        return static_cast<T>(given.integer);
    } else if constexpr (std::is_same_v<T, float>) {
        expect(SL_FLOAT, SL_FLOAT);
        return given.real;
    } else if constexpr (std::is_same_v<T, Vector>) {
        expect(SL_VECTOR, SL_VECTOR);
        return T{given.vector[0], given.vector[1], given.vector[2]};
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        expect(SL_TEXT, SL_WIDE_TEXT);
        return T(view(given.text));
    } else {
        const sl_type type = value_of_handle(T{}).type;
        expect(type, type);
        return T{given.handle};
    }
}

/// A fixed number of arguments for one call. They refer to any text that they were made from.
template <size_t Count> struct Values {
    std::array<sl_value, Count> items;
    operator sl_values() const noexcept { return {items.data(), Count}; }
};

/// Converts some C++ values, as value() does, to the arguments for one call.
template <class... T> Values<sizeof...(T)> values(const T &...given) { return {{value(given)...}}; }

namespace detail {

/// Returns the arguments of a call as something that converts to sl_values. They may be given one
/// by one, or as a single list.
template <class... A> Values<sizeof...(A)> argument_list(const A &...arguments) {
    return values(arguments...);
}
inline sl_values argument_list(sl_values arguments) { return arguments; }
inline sl_values argument_list(const std::vector<sl_value> &arguments) {
    return {arguments.data(), arguments.size()};
}

/// Calls `f`. If `f` returns a value, stores that as the answer of the callback in progress.
template <class F, class... A> void answer_with(sl_answer *answer, F &f, A &&...arguments) {
    if constexpr (std::is_void_v<std::invoke_result_t<F &, A...>>) {
        f(std::forward<A>(arguments)...);
    } else {
        check(sl_answer_set(answer, value(f(std::forward<A>(arguments)...))));
    }
}

/// Copies a list of the library's handles into a vector of the handle type `H`.
template <class H> std::vector<H> copy_handles(sl_handles handles) {
    return copy_list(handles, [](uint64_t handle) { return H{handle}; });
}

} // namespace detail

} // namespace scriptlift

#endif
