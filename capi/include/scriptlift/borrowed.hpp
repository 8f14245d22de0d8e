// Views of the text and the lists that the library owns, and functions that copy them.

#ifndef SCRIPTLIFT_BORROWED_HPP
#define SCRIPTLIFT_BORROWED_HPP

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "../scriptlift.h"

namespace scriptlift {

/// Returns a view of some text for the C interface. The text is not copied.
inline sl_bytes bytes(std::string_view text) noexcept { return {text.data(), text.size()}; }

/// Returns a view of text that the library has given. scriptlift.h says how long such text stays
/// valid.
inline std::string_view view(sl_bytes text) noexcept { return {text.data, text.size}; }

/// Copies one of the library's lists into a vector. Any text in the items still belongs to the
/// library.
template <class List> auto to_vector(const List &list) {
    using Item = std::decay_t<decltype(*list.items)>;
    return std::vector<Item>(list.items, list.items + list.count);
}

namespace detail {

inline std::string copy_text(sl_bytes text) { return std::string(view(text)); }

/// Returns a vector with `convert(item)` for each item of one of the library's lists.
template <class List, class Convert> auto copy_list(const List &list, Convert convert) {
    std::vector<decltype(convert(*list.items))> copies;
    copies.reserve(list.count);
    for (size_t index = 0; index < list.count; index++) {
        copies.push_back(convert(list.items[index]));
    }
    return copies;
}

inline std::vector<std::string> copy_texts(sl_texts texts) { return copy_list(texts, copy_text); }

/// Returns a pointer to each of some strings, for a function that takes an sl_strings.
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
