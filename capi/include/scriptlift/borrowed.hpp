// Text and lists that belong to the library, and copies of them.

#ifndef SCRIPTLIFT_BORROWED_HPP
#define SCRIPTLIFT_BORROWED_HPP

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "../scriptlift.h"

namespace scriptlift {

/// Lends text to the library.
inline sl_bytes bytes(std::string_view text) noexcept { return {text.data(), text.size()}; }

/// Views the library's text, for as long as scriptlift.h says that it lasts.
inline std::string_view view(sl_bytes text) noexcept { return {text.data, text.size}; }

/// A copy of one of the library's lists. Any text in its items is still the library's.
template <class List> auto to_vector(const List &list) {
    using Item = std::decay_t<decltype(*list.items)>;
    return std::vector<Item>(list.items, list.items + list.count);
}

namespace detail {

inline std::string copy_text(sl_bytes text) { return std::string(view(text)); }

/// Converts each item of one of the library's lists.
template <class List, class Convert> auto copy_list(const List &list, Convert convert) {
    std::vector<decltype(convert(*list.items))> copies;
    copies.reserve(list.count);
    for (size_t index = 0; index < list.count; index++) {
        copies.push_back(convert(list.items[index]));
    }
    return copies;
}

inline std::vector<std::string> copy_texts(sl_texts texts) { return copy_list(texts, copy_text); }

/// Points to each of some strings, for a function that takes an sl_strings.
inline std::vector<sl_string> c_strings(const std::vector<std::string> &strings) {
    std::vector<sl_string> pointers;
    pointers.reserve(strings.size());
    for (const std::string &text : strings) {
        pointers.push_back(text.c_str());
    }
    return pointers;
}

} // namespace detail

} // namespace scriptlift

#endif
