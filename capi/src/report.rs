//! Faults, stack traces and counts, as C reads them.

use std::fmt::Display;

use scriptlift::{CompileReport, Fault, Refusal, StackTrace, Stats};

use crate::borrowed::{Arena, sl_bytes, sl_list};

/// One call in a stack trace.
#[repr(C)]
pub struct sl_frame {
    function: sl_bytes,
    /// The position of the instruction that the call is executing.
    position: u32,
}

/// A stack trace: the active calls, newest first.
pub type sl_trace = sl_list<sl_frame>;

/// A fault, which is a script's run-time error.
#[repr(C)]
pub struct sl_fault {
    /// The kind of fault, as traces name it, such as `divide`. Each VM's page in the manual lists
    /// the kinds.
    kind: sl_bytes,
    /// A full description of the fault, which is safe to print.
    message: sl_bytes,
    /// The message of the callback that has failed, if that was the cause.
    host_error: sl_bytes,
    trace: sl_trace,
}

/// A list of faults.
pub type sl_faults = sl_list<sl_fault>;

/// The number of times that native code has exited to the runtime for one reason.
#[repr(C)]
pub struct sl_exit_count {
    reason: sl_bytes,
    count: u64,
}

/// The counts of what a machine, or one of its functions, has run.
#[repr(C)]
pub struct sl_stats {
    /// In a profile, the function's name.
    function: sl_bytes,
    /// The number of bytecode instructions that have run. Every engine gives the same number.
    instructions: u64,
    /// How many of the bytecode instructions have run as native code.
    native_instructions: u64,
    exits: sl_list<sl_exit_count>,
}

/// A profile: the counts for each function.
pub type sl_profile = sl_list<sl_stats>;

/// A function that was not compiled, and is left to the interpreter.
#[repr(C)]
pub struct sl_refusal {
    /// In an `sl_pack`, the name of the function's script. Otherwise it is empty.
    script: sl_bytes,
    function: sl_bytes,
    reason: sl_bytes,
    /// Whether the reason is a bug in the compiler.
    is_bug: bool,
    /// Whether the reason is that this process cannot run generated code at all.
    is_unavailable: bool,
}

/// A list of functions that were not compiled.
pub type sl_refusals = sl_list<sl_refusal>;

/// A report of what the compiler has done for a module.
#[repr(C)]
pub struct sl_compile_report {
    /// The number of functions that have been compiled.
    compiled: u32,
    /// The number of functions whose code is in an object file.
    precompiled: u32,
    refused: sl_refusals,
    /// The seconds that the compiler has spent, on any thread.
    seconds: f64,
    /// The seconds for which scripts have waited for the compiler.
    seconds_waited: f64,
}

impl Arena {
    /// Converts a stack trace for C, and stores it in this arena.
    pub(crate) fn trace(&mut self, trace: &StackTrace) -> sl_trace {
        self.each(trace.frames(), |frame, arena| sl_frame {
            function: arena.text(frame.function),
            position: frame.position,
        })
    }

    /// Converts faults to a list for C, and stores it in this arena.
    pub(crate) fn faults<K: Copy + Display>(&mut self, faults: &[Fault<K>]) -> sl_faults {
        self.each(faults, sl_fault::of)
    }
}

impl sl_fault {
    /// Converts a fault for C. Its text and its stack trace are stored in `arena`.
    pub(crate) fn of<K: Copy + Display>(fault: &Fault<K>, arena: &mut Arena) -> Self {
        Self {
            kind: arena.text(fault.kind().to_string()),
            message: arena.text(format!("{fault:#}")),
            host_error: fault
                .host_error()
                .map(|error| arena.text(error.to_string()))
                .unwrap_or_default(),
            trace: arena.trace(fault.trace()),
        }
    }
}

impl sl_stats {
    /// Converts counts for C, with their text and lists in `arena`. `function` is the name of the function that they
    /// are for, or is empty for a whole machine.
    pub(crate) fn of(function: &[u8], stats: &Stats, arena: &mut Arena) -> Self {
        Self {
            function: arena.text(function),
            instructions: stats.instructions,
            native_instructions: stats.native_instructions,
            exits: arena.each(stats.exits.iter(), |(reason, count), arena| sl_exit_count {
                reason: arena.text(reason.name()),
                count,
            }),
        }
    }
}

impl sl_refusal {
    /// Converts the reason why a function was not compiled for C, with its text in `arena`. `script` is the name of the
    /// function's script, and may be empty.
    pub(crate) fn of(script: &str, refusal: &Refusal, arena: &mut Arena) -> Self {
        Self {
            script: arena.text(script),
            function: arena.text(&refusal.function),
            reason: arena.text(&refusal.reason),
            is_bug: refusal.is_bug,
            is_unavailable: refusal.is_unavailable,
        }
    }
}

impl sl_compile_report {
    /// Converts a compiler's report for C. Its list of refusals is stored in `arena`.
    pub(crate) fn of(report: &CompileReport, arena: &mut Arena) -> Self {
        Self {
            compiled: report.compiled,
            precompiled: report.precompiled,
            refused: arena
                .each(&report.refused, |refusal, arena| sl_refusal::of("", refusal, arena)),
            seconds: report.time.as_secs_f64(),
            seconds_waited: report.waited.as_secs_f64(),
        }
    }
}
