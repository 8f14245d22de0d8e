//! *Work*, a second counter beside the fuel, for operations that take much longer than an instruction. It keeps a
//! script from outlasting its budget through faults, long strings or nested runs.

use std::cell::Cell;

use crate::{Limits, StackTrace};

/// A counter of the slow operations, such as faults and string copies, that a call from the host may still do. A unit
/// stands for about two nanoseconds.
///
/// Work is counted apart from the fuel, which counts instructions, so instruction counts do not change and native
/// frames stay valid. Every engine must charge the same amounts on the same instructions.
#[derive(Debug)]
pub struct Work(Cell<i64>);

impl Work {
    /// The cost of making a string, apart from its bytes.
    const NEW_STRING: usize = 8;
    /// The cost of reporting a fault to a C host, apart from its stack trace.
    const FAULT: usize = 500;
    /// The cost of each frame in a fault's stack trace, apart from the function's name.
    const TRACE_FRAME: usize = 50;

    /// Creates a counter from which `units` may be charged.
    #[inline]
    pub(crate) fn new(units: i64) -> Self {
        Self(Cell::new(units))
    }

    /// Subtracts `units` from the remaining work. Returns whether the work is still within its limit. Once the limit is
    /// exceeded, every later charge fails too.
    #[inline]
    pub fn charge(&self, units: usize) -> bool {
        let left = self.0.get() - i64::try_from(units).unwrap_or(i64::MAX);
        self.0.set(left);
        if left < 0 {
            crate::cold_path();
            self.0.set(-1);
            return false;
        }
        true
    }

    /// Returns the units that may still be charged, or -1 if the limit has been exceeded.
    pub fn left(&self) -> i64 {
        self.0.get()
    }

    /// Sets the units that may still be charged, as a replay does after the host has had control.
    pub fn set_left(&self, units: i64) {
        self.0.set(units.max(-1));
    }

    /// Returns whether more has been charged than the limit allows.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.0.get() < 0
    }

    /// Charges for creating a string of length `bytes`, including its share of garbage collection. Returns whether the
    /// work is still within its limit.
    #[inline]
    pub fn charge_string(&self, bytes: usize) -> bool {
        self.charge(Self::NEW_STRING + bytes / 8)
    }

    /// Returns whether two strings are equal, and charges for the comparison if their lengths match. Returns `None` if
    /// that charge exceeds the limit.
    #[inline]
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Option<bool> {
        if left.len() != right.len() {
            return Some(false);
        }
        if self.charge(left.len() / 16) { Some(left == right) } else { None }
    }

    /// Charges for a collection that has found the heap past its limit, after which another is due at once.
    /// No other collection may be charged for, since engines collect at different moments.
    pub fn charge_failed_collection(&self, limits: &Limits) {
        self.charge(limits.heap_limit() / 2);
    }

    /// Charges for reporting a fault that has this stack trace. Returns whether the work is still within its limit.
    pub fn charge_fault(&self, trace: &StackTrace) -> bool {
        let frames = trace.frames().map(|frame| Self::TRACE_FRAME + 2 * frame.function.len());
        self.charge(Self::FAULT + frames.sum::<usize>())
    }
}
