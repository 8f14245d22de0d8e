// scriptlift for C++17: handles that free themselves, typed host functions, and exceptions.
//
// An error is thrown as scriptlift::Error. A HostError that a callback throws becomes a fault of
// the script. Any other exception is caught before it reaches generated code, and is thrown again
// from the call that ran the script; the machine stays usable.
//
// Each handle converts to its C pointer, so check() and callback() reach all the rest of
// scriptlift.h.

#ifndef SCRIPTLIFT_HPP
#define SCRIPTLIFT_HPP

#include "scriptlift.h"

#include "scriptlift/daedalus_access.hpp"
#include "scriptlift/daedalus_structs.hpp"
#include "scriptlift/error.hpp"
#include "scriptlift/host_function.hpp"
#include "scriptlift/layout.hpp"
#include "scriptlift/machine.hpp"
#include "scriptlift/module.hpp"
#include "scriptlift/value.hpp"

#endif
