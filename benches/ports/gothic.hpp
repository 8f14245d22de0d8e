// A Gothic host, which uses its scripts as OpenGothic does. Its world is made up.

#pragma once

#include "game.hpp"

namespace ports {

/// Returns the port that plays a GOTHIC.DAT. `file` has that file's bytes.
Port gothic_port(const std::string &title, const std::string &file);

} // namespace ports
