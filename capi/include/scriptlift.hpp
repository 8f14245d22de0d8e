// scriptlift for C++17: handles that free themselves, typed host functions, and exceptions.
//
// An error is thrown as scriptlift::Error. A HostError that a callback throws becomes a fault of
// the script. Any other exception is caught before it reaches generated code, and is thrown again
// from the call that ran the script. The machine stays usable.
//
// This header wraps all of scriptlift.h. Module and Machine have what the VMs share. The rest is in
// the namespaces vms::daedalus, vms::gsc, vms::i76, vms::pathologic and vms::pxd, so that it cannot
// clash with the names of a host that says `using namespace scriptlift`.
//
// A result owns its text, unless it is a std::string_view or one of the C structs. scriptlift.h
// says how long their text stays valid. Each handle converts to its C pointer, so the two
// interfaces can be mixed.

#ifndef SCRIPTLIFT_HPP
#define SCRIPTLIFT_HPP

#include "scriptlift.h"

#include "scriptlift/borrowed.hpp"
#include "scriptlift/daedalus.hpp"
#include "scriptlift/daedalus_access.hpp"
#include "scriptlift/daedalus_program.hpp"
#include "scriptlift/daedalus_raw.hpp"
#include "scriptlift/daedalus_structs.hpp"
#include "scriptlift/diagnostics.hpp"
#include "scriptlift/error.hpp"
#include "scriptlift/gsc.hpp"
#include "scriptlift/gsc_program.hpp"
#include "scriptlift/host_function.hpp"
#include "scriptlift/i76.hpp"
#include "scriptlift/instances.hpp"
#include "scriptlift/layout.hpp"
#include "scriptlift/library.hpp"
#include "scriptlift/machine.hpp"
#include "scriptlift/module.hpp"
#include "scriptlift/object_file.hpp"
#include "scriptlift/pathologic.hpp"
#include "scriptlift/pathologic_program.hpp"
#include "scriptlift/pxd.hpp"
#include "scriptlift/shared_handle.hpp"
#include "scriptlift/untagged.hpp"
#include "scriptlift/value.hpp"

#endif
