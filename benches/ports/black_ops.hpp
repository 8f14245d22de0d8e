// A headless Black Ops 2 server. It boots a match, connects players, and has them shoot each other.
// It has no geometry and no game data.

#pragma once

#include "game.hpp"

namespace ports {

/// Returns the port that plays the model-written match.
Port arena_port();

/// Returns whether the folders of compiled scripts have the game's team deathmatch, and a map for
/// it.
bool has_black_ops(const std::vector<std::string> &roots);

/// Returns the port that plays the game's team deathmatch from folders of compiled scripts. Later
/// folders take precedence.
Port black_ops_port(const std::vector<std::string> &roots);

} // namespace ports
