// Times the five small crossings that make up a port's frame. A crossing is a call or a data access
// between a C++ host and Daedalus.

#pragma once

#include <cstdint>
#include <string>

namespace ports {

/// Prints the time of each crossing under the JIT.
void time_crossings();

/// Makes one crossing `count` times under the JIT, so that a profiler can count its instructions.
/// The crossing `loop` is the script's loop with nothing in it.
void repeat_crossing(const std::string &name, int32_t count);

} // namespace ports
