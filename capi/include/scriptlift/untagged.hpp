// Conversions for untagged values, which cross the C interface without their types. That is the
// fastest way to call.

#ifndef SCRIPTLIFT_UNTAGGED_HPP
#define SCRIPTLIFT_UNTAGGED_HPP

#include <algorithm>
#include <string_view>
#include <type_traits>

#include "value.hpp"

namespace scriptlift::detail {

/// Returns the script type that every value of the C++ type `T` has, or SL_VOID if that depends on
/// the value.
template <class T> constexpr sl_type fixed_type() {
    if constexpr (std::is_same_v<T, bool>) {
        return SL_BOOL;
    } else if constexpr (std::is_same_v<T, int32_t>) {
        return SL_INT;
    } else if constexpr (std::is_same_v<T, float>) {
        return SL_FLOAT;
    } else if constexpr (std::is_same_v<T, Vector>) {
        return SL_VECTOR;
    } else if constexpr (std::is_same_v<T, Object> || std::is_same_v<T, HandOver>) {
        return SL_OBJECT;
    } else if constexpr (std::is_same_v<T, Array>) {
        return SL_ARRAY;
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return SL_TEXT;
    } else {
        return SL_VOID;
    }
}

template <class T> inline constexpr bool has_fixed_type = fixed_type<T>() != SL_VOID;

/// Whether a call with the result `R` and the parameters `P` can use untagged values.
template <class R, class... P>
inline constexpr bool is_untagged = (std::is_void_v<R> ||
                                     has_fixed_type<R>)&&(has_fixed_type<std::decay_t<P>> &&...);

/// Stores a value in the union's field for its type. Text is referred to, and not copied.
template <class T> void write_untagged(sl_untagged &place, const T &given) {
    if constexpr (fixed_type<T>() == SL_BOOL || fixed_type<T>() == SL_INT) {
        place.integer = given;
    } else if constexpr (fixed_type<T>() == SL_FLOAT) {
        place.real = given;
    } else if constexpr (fixed_type<T>() == SL_VECTOR) {
        std::copy(given.begin(), given.end(), place.vector);
    } else if constexpr (fixed_type<T>() == SL_TEXT) {
        place.text = bytes(given);
    } else {
        place.handle = given.handle;
    }
}

/// Reads the union's field for the type `T`.
template <class T> T read_untagged(const sl_untagged &given) {
    if constexpr (fixed_type<T>() == SL_BOOL || fixed_type<T>() == SL_INT) {
        return static_cast<T>(given.integer);
    } else if constexpr (fixed_type<T>() == SL_FLOAT) {
        return given.real;
    } else if constexpr (fixed_type<T>() == SL_VECTOR) {
        return T{given.vector[0], given.vector[1], given.vector[2]};
    } else if constexpr (fixed_type<T>() == SL_TEXT) {
        return T(view(given.text));
    } else {
        return T{given.handle};
    }
}

} // namespace scriptlift::detail

#endif
