// Describes a host's struct, so that the members of script objects can be stored in it.

#ifndef SCRIPTLIFT_LAYOUT_HPP
#define SCRIPTLIFT_LAYOUT_HPP

#include <string>
#include <type_traits>
#include <vector>

#include "value.hpp"

namespace scriptlift {

/// The fields of `Struct` that scripts may use, each under the name that scripts have for it.
template <class Struct> class Layout {
public:
    /// Adds a field of the type int32_t, float, or an enum of 32 bits. Daedalus also accepts
    /// std::string, and arrays. GSC also accepts Vector and float[3]. Scripts can store any int in
    /// an enum, so give the enum a fixed underlying type.
    template <class Field> Layout &field(const char *member, Field Struct::*pointer) {
        const auto *start = reinterpret_cast<const char *>(&sample_);
        const auto offset =
            static_cast<size_t>(reinterpret_cast<const char *>(&(sample_.*pointer)) - start);
        const sl_type type = type_of<std::remove_all_extents_t<Field>>();
        fields_.push_back(
            {member, type, offset, std::is_array_v<Field> ? std::extent_v<Field> : 1});
        return *this;
    }

    /// Returns the fields in the form that scriptlift.h takes.
    const std::vector<sl_field> &fields() const noexcept { return fields_; }

private:
    /// Returns the script type for a field's element type. Any other type fails to compile.
    template <class Element> static sl_type type_of() {
        if constexpr (std::is_enum_v<Element>) {
            static_assert(sizeof(Element) == sizeof(int32_t), "an enum must have 32 bits");
            return SL_INT;
        } else {
            static_assert(std::is_same_v<Element, int32_t> || std::is_same_v<Element, float> ||
                              std::is_same_v<Element, std::string> ||
                              std::is_same_v<Element, Vector>,
                          "scripts have no such type");
            return value(Element{}).type;
        }
    }

    Struct sample_{};
    std::vector<sl_field> fields_;
};

} // namespace scriptlift

#endif
