// Counts the allocations of both the host and the library, by replacing malloc.

#pragma once

#include <cstdint>
#include <optional>

namespace ports {

/// Returns the number of allocations that this thread has made, or nothing without glibc.
std::optional<uint64_t> allocations_so_far();

} // namespace ports
