//! Faults, stack traces and counts, as C reads them.

use std::fmt::Display;

use scriptlift::{CompileReport, Fault, Refusal, StackTrace, Stats};

use crate::borrowed::{Keep, sl_bytes, sl_list};

/// One call in a stack trace.
#[repr(C)]
pub struct sl_frame {
    function: sl_bytes,
    /// That of the instruction that it is in.
    position: u32,
}

/// The active calls, newest first.
pub type sl_trace = sl_list<sl_frame>;

/// A script's fault.
#[repr(C)]
pub struct sl_fault {
    /// As in traces, such as `divide`. Each VM's page lists them.
    kind: sl_bytes,
    /// All of it in words, safe to print.
    message: sl_bytes,
    /// The message of the callback that has failed, if that was the cause.
    host_error: sl_bytes,
    trace: sl_trace,
}

/// Some faults.
pub type sl_faults = sl_list<sl_fault>;

/// How often native code has handed control back for one reason.
#[repr(C)]
pub struct sl_exit_count {
    reason: sl_bytes,
    count: u64,
}

/// What a machine, or one of its functions, has run.
#[repr(C)]
pub struct sl_stats {
    /// In a profile, the function's name.
    function: sl_bytes,
    /// Every engine gives the same number.
    instructions: u64,
    native_instructions: u64,
    exits: sl_list<sl_exit_count>,
}

/// Each function's.
pub type sl_profile = sl_list<sl_stats>;

/// A function that is left to the interpreter.
#[repr(C)]
pub struct sl_refusal {
    /// In a pack, the name of its script.
    script: sl_bytes,
    function: sl_bytes,
    reason: sl_bytes,
    /// Whether the reason is a bug in the compiler.
    is_bug: bool,
    /// Whether it is that this process cannot have native code at all.
    is_unavailable: bool,
}

/// Some of those.
pub type sl_refusals = sl_list<sl_refusal>;

/// What the compiler has done for a module.
#[repr(C)]
pub struct sl_compile_report {
    /// The functions that it has compiled, and those whose code is in an object file.
    compiled: u32,
    precompiled: u32,
    refused: sl_refusals,
    /// The seconds that it has spent on any thread, and those for which a script has waited.
    seconds: f64,
    seconds_waited: f64,
}

impl Keep {
    pub(crate) fn trace(&mut self, trace: &StackTrace) -> sl_trace {
        self.each(trace.frames(), |frame, keep| sl_frame {
            function: keep.text(frame.function),
            position: frame.position,
        })
    }

    pub(crate) fn faults<K: Copy + Display>(&mut self, faults: &[Fault<K>]) -> sl_faults {
        self.each(faults, sl_fault::of)
    }
}

impl sl_fault {
    pub(crate) fn of<K: Copy + Display>(fault: &Fault<K>, keep: &mut Keep) -> Self {
        Self {
            kind: keep.text(fault.kind().to_string()),
            message: keep.text(format!("{fault:#}")),
            host_error: fault
                .host_error()
                .map(|error| keep.text(error.to_string()))
                .unwrap_or_default(),
            trace: keep.trace(fault.trace()),
        }
    }
}

impl sl_stats {
    pub(crate) fn of(function: &[u8], stats: &Stats, keep: &mut Keep) -> Self {
        Self {
            function: keep.text(function),
            instructions: stats.instructions,
            native_instructions: stats.native_instructions,
            exits: keep.each(stats.exits.iter(), |(reason, count), keep| sl_exit_count {
                reason: keep.text(reason.name()),
                count,
            }),
        }
    }
}

impl sl_refusal {
    pub(crate) fn of(script: &str, refusal: &Refusal, keep: &mut Keep) -> Self {
        Self {
            script: keep.text(script),
            function: keep.text(&refusal.function),
            reason: keep.text(&refusal.reason),
            is_bug: refusal.is_bug,
            is_unavailable: refusal.is_unavailable,
        }
    }
}

impl sl_compile_report {
    pub(crate) fn of(report: &CompileReport, keep: &mut Keep) -> Self {
        Self {
            compiled: report.compiled,
            precompiled: report.precompiled,
            refused: keep.each(&report.refused, |refusal, keep| sl_refusal::of("", refusal, keep)),
            seconds: report.time.as_secs_f64(),
            seconds_waited: report.waited.as_secs_f64(),
        }
    }
}
