// Faults, stack traces and statistics. These types own their text, so the host may keep them.

#ifndef SCRIPTLIFT_DIAGNOSTICS_HPP
#define SCRIPTLIFT_DIAGNOSTICS_HPP

#include <map>
#include <string>
#include <vector>

#include "borrowed.hpp"

namespace scriptlift::diagnostics {

/// One call in a stack trace.
struct Frame {
    std::string function;
    /// The bytecode position of the instruction that the function is running.
    uint32_t position;

    static Frame copy(const sl_frame &frame) {
        return {detail::copy_text(frame.function), frame.position};
    }
};

/// A stack trace: the active script calls, newest first.
using Trace = std::vector<Frame>;

/// A script's fault.
struct Fault {
    /// The kind of fault, such as `divide`. The manual's page for each VM lists the kinds.
    std::string kind;
    /// A complete description of the fault. A script's text in it is escaped, so it is safe to
    /// print.
    std::string message;
    /// The error message of the host's callback, if a callback's failure has caused the fault.
    std::string host_error;
    Trace trace;

    static Fault copy(const sl_fault &fault) {
        return {detail::copy_text(fault.kind), detail::copy_text(fault.message),
                detail::copy_text(fault.host_error), detail::copy_list(fault.trace, Frame::copy)};
    }
};

/// Counts of what a machine has run, or of what one of its functions has run.
struct Stats {
    /// The function's name, if these counts are part of a profile.
    std::string function;
    /// The bytecode instructions that have run. Every engine gives the same number.
    uint64_t instructions;
    /// The bytecode instructions that have run as native code.
    uint64_t native_instructions;
    /// How often native code has returned to the interpreter or the driver, for each reason.
    std::map<std::string, uint64_t> exits;

    static Stats copy(const sl_stats &stats) {
        Stats made{
            detail::copy_text(stats.function), stats.instructions, stats.native_instructions, {}};
        for (const sl_exit_count &exit : to_vector(stats.exits)) {
            made.exits[detail::copy_text(exit.reason)] = exit.count;
        }
        return made;
    }
};

/// A function that the compiler has left to the interpreter.
struct Refusal {
    /// The name of the function's script, if the function was compiled for an object file.
    std::string script;
    std::string function;
    std::string reason;
    /// Whether the reason is a bug in the compiler.
    bool is_bug;
    /// Whether the reason is that this process cannot run generated code at all.
    bool is_unavailable;

    static Refusal copy(const sl_refusal &refusal) {
        return {detail::copy_text(refusal.script), detail::copy_text(refusal.function),
                detail::copy_text(refusal.reason), refusal.is_bug, refusal.is_unavailable};
    }
};

/// A summary of what the compiler has done for a module.
struct CompileReport {
    /// The number of functions that have been compiled in this process.
    uint32_t compiled;
    /// The number of functions whose code is in an object file.
    uint32_t precompiled;
    std::vector<Refusal> refused;
    /// The time that the compiler has spent, on any thread.
    double seconds;
    /// The time for which scripts have waited for the compiler.
    double seconds_waited;
};

} // namespace scriptlift::diagnostics

#endif
