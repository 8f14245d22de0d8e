// A Gothic host, which uses its scripts as OpenGothic does. Its world is made up.

#pragma once

#include "game.hpp"

namespace ports {

/// The port that plays a GOTHIC.DAT, given as its bytes.
Port gothic_port(const std::string &title, const std::string &file);

} // namespace ports
