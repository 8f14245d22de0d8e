// Checks C++ types against the declarations of a script's functions.
#pragma once

#include <span>

#include "zenkit/DaedalusVm.hh"

namespace zenkit::dropin {

/// Throws unless each declared parameter accepts the kind at the same index of `given`. The two
/// lists must have the same length.
void check_parameter_types(std::span<const DaedalusSymbol> declared, std::span<const Kind> given);

/// Throws unless a host function's signature matches that of a script's function or external.
void check_host_function(const DaedalusScript &script, const DaedalusSymbol &symbol,
                         const HostFunction &function);

/// Returns the message for a function that is given the wrong number of parameters or arguments.
std::string describe_wrong_count(const DaedalusSymbol &function, std::size_t given);

} // namespace zenkit::dropin
