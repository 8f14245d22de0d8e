// Checks C++ types against the declarations of a script's functions.
#pragma once

#include <span>

#include "zenkit/DaedalusVm.hh"

namespace zenkit::dropin {

/// Throws unless each of a function's parameters can be of the given kind. There must be as many of
/// each.
void check_parameter_types(std::span<const DaedalusSymbol> declared, std::span<const Kind> given);

/// Throws unless a host function can stand for a script's function or external.
void check_host_function(const DaedalusScript &script, const DaedalusSymbol &symbol,
                         const HostFunction &function);

/// The message for a function that is given the wrong number of parameters or arguments.
std::string describe_wrong_count(const DaedalusSymbol &function, std::size_t given);

} // namespace zenkit::dropin
