// Conversions between C++ types and the values of scripts.

#ifndef SCRIPTLIFT_VALUE_HPP
#define SCRIPTLIFT_VALUE_HPP

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "error.hpp"

namespace scriptlift {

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

template <class T> struct IsOptional : std::false_type {};
template <class T> struct IsOptional<std::optional<T>> : std::true_type {};

inline sl_value of_type(sl_type type) noexcept {
    sl_value value{};
    value.type = type;
    return value;
}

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

} // namespace scriptlift

#endif
