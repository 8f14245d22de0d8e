// Plays a port in each engine, and prints a table of what that costs.

#pragma once

#include <optional>

#include "game.hpp"

namespace ports {

/// The options that say what to measure, and how often.
struct Plan {
    /// The engines to measure, out of `interp`, `auto`, `jit` and `object`.
    std::vector<std::string> engines = {"interp", "auto", "jit", "object"};
    /// The number of frames in one game, if not the port's default.
    std::optional<int> frames;
    /// The number of games that each host plays in each engine. The table has the medians.
    int rounds = 3;
    /// If this is not empty, each host and engine also plays a game that is recorded in this file.
    std::string log;
};

/// Measures a port, and throws unless every game gives the same digest and count of instructions.
void measure(const Port &port, const Plan &plan);

} // namespace ports
