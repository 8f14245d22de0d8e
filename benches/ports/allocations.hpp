// Counts the allocations of the host and of the library alike, by standing in for malloc.

#pragma once

#include <cstdint>
#include <optional>

namespace ports {

/// The number of allocations that this thread has made. Only glibc lets them be counted.
std::optional<uint64_t> allocations_so_far();

} // namespace ports
