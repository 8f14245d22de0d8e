// Helpers for calling scriptlift's C interface from the drop-in.
#pragma once

#include <memory>
#include <string_view>

#include <scriptlift.h>

#include "zenkit/scriptlift/errors.hh"

namespace zenkit::dropin {

/// The name under which the drop-in writes to ZenKit's log.
constexpr const char *LOG_NAME = "DaedalusVm";

/// Throws the C interface's latest error, unless the status is SL_OK.
inline void check(sl_status status) {
    if (status != SL_OK) {
        throw DaedalusVmException(sl_last_error());
    }
}

inline std::string_view view(sl_bytes bytes) { return {bytes.data, bytes.size}; }

inline sl_value text_value(std::string_view text) {
    sl_value value{};
    value.type = SL_TEXT;
    value.text = sl_bytes{text.data(), text.size()};
    return value;
}

inline sl_value int_value(std::int32_t integer) {
    sl_value value{};
    value.type = SL_INT;
    value.integer = integer;
    return value;
}

inline sl_value float_value(float real) {
    sl_value value{};
    value.type = SL_FLOAT;
    value.real = real;
    return value;
}

/// A deleter that frees a handle with the C function FREE.
template <auto FREE> struct Deleter {
    template <class Handle> void operator()(Handle *handle) const { FREE(handle); }
};

template <class Handle, auto FREE> using Owned = std::unique_ptr<Handle, Deleter<FREE>>;

} // namespace zenkit::dropin
