// Describes a host's struct, so that scripts can keep the members of objects in it.

#ifndef SCRIPTLIFT_LAYOUT_HPP
#define SCRIPTLIFT_LAYOUT_HPP

#include <string>
#include <type_traits>
#include <vector>

#include "value.hpp"

namespace scriptlift {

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

} // namespace scriptlift

#endif
