// Faults, stack traces and statistics. Each owns its text, so it can be kept.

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
    /// The position of the instruction that the call is in.
    uint32_t position;

    static Frame copy(const sl_frame &frame) {
        return {detail::copy_text(frame.function), frame.position};
    }
};

/// The active calls, newest first.
using Trace = std::vector<Frame>;

/// A script's fault.
struct Fault {
    /// The kind of fault, such as `divide`. Each VM's page lists them.
    std::string kind;
    /// The whole fault in words, safe to print.
    std::string message;
    /// The message of the callback that has failed, if that was the cause.
    std::string host_error;
    Trace trace;

    static Fault copy(const sl_fault &fault) {
        return {detail::copy_text(fault.kind), detail::copy_text(fault.message),
                detail::copy_text(fault.host_error), detail::copy_list(fault.trace, Frame::copy)};
    }
};

/// What a machine, or one of its functions, has run.
struct Stats {
    /// In a profile, the function's name.
    std::string function;
    /// The bytecode instructions that have run. Every engine gives the same number.
    uint64_t instructions;
    /// The bytecode instructions that have run as native code.
    uint64_t native_instructions;
    /// How often native code has handed control back, by reason.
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
    /// In an object file, the name of the function's script.
    std::string script;
    std::string function;
    std::string reason;
    /// Whether the reason is a bug in the compiler.
    bool is_bug;
    /// Whether the reason is that this process cannot have native code at all.
    bool is_unavailable;

    static Refusal copy(const sl_refusal &refusal) {
        return {detail::copy_text(refusal.script), detail::copy_text(refusal.function),
                detail::copy_text(refusal.reason), refusal.is_bug, refusal.is_unavailable};
    }
};

/// What the compiler has done for a module.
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
