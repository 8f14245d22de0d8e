// The drop-in's own uses of the machine's data stack.
#pragma once

#include "runtime.hpp"

namespace zenkit::dropin {

/// Returns the number of entries on the stack.
std::size_t stack_height(const Runtime &runtime);

/// Pops entries without reading them, until no more than `height` are left.
void drop_entries_above(const Runtime &runtime, std::size_t height);

/// Pops an entry without reading it. It throws unless the entry is a reference or a string.
void discard_reference(const Runtime &runtime);

/// Returns the symbol that a stack entry refers to, or null if the entry is a value.
DaedalusSymbol *referent(const Runtime &runtime, const sl_value &entry);

} // namespace zenkit::dropin
