// A stand-in for the base of ZenKit's exceptions.
#pragma once

#include <stdexcept>
#include <string>

namespace zenkit {

class Error : public std::runtime_error {
public:
    explicit Error(std::string &&text) : std::runtime_error(text) {}
};

} // namespace zenkit
