//! Counts of instructions and side exits, by engine and by function.

use crate::abi::{Address, ExitReason};
use crate::{Bytecode, Text};

/// Counts of what a machine has run since it was created.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of bytecode instructions started. Every engine gives the same number.
    pub instructions: u64,
    /// How many of the [`instructions`](Self::instructions) ran as native code.
    pub native_instructions: u64,
    /// The number of side exits from native code, by reason.
    pub exits: ExitCounts,
}

/// The counts for one function in a machine's profile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionProfile {
    /// The function's name.
    pub name: Text,
    /// The function's own counts, excluding its callees'. Inlined copies count as the function itself.
    pub stats: Stats,
}

/// The number of side exits from native code for each [`ExitReason`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExitCounts([u64; ExitReason::ALL.len()]);

impl ExitCounts {
    /// Returns the number of side exits for one reason.
    pub fn get(&self, reason: ExitReason) -> u64 {
        self.0[reason as usize]
    }

    /// Returns each reason that has occurred, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (ExitReason, u64)> {
        ExitReason::ALL.iter().copied().zip(self.0).filter(|&(_, count)| count > 0)
    }
}

/// The engine to which instructions are currently attributed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum ActiveEngine {
    /// No attribution is needed: nothing is running, or the interpreter is running without a profile.
    #[default]
    Unrecorded,
    Native,
    /// The interpreter is running this function, and the machine is profiled.
    Interpreter(u32),
}

/// Attributes a machine's instructions to engines and, under a profile, to functions. It also counts side exits.
#[derive(Default)]
pub(crate) struct Accounting {
    engine: ActiveEngine,
    /// The instruction count when `engine` became active.
    since: u64,
    /// The number of native instructions before `since`.
    native: u64,
    exits: ExitCounts,
    profile: Option<Profile>,
}

/// Counts by function. Native code adds to `native` itself.
struct Profile {
    native: Vec<u64>,
    interpreted: Vec<u64>,
    exits: Vec<ExitCounts>,
}

impl Accounting {
    /// Starts a profile, and returns the address of the per-function counters that native code increments.
    pub(crate) fn start_profile(&mut self, functions: usize) -> Address {
        let profile = self.profile.insert(Profile {
            native: vec![0; functions],
            interpreted: vec![0; functions],
            exits: vec![ExitCounts::default(); functions],
        });
        Address::of_mut(&mut profile.native)
    }

    /// Returns whether instructions are counted for each function.
    #[inline]
    pub(crate) fn is_profiling(&self) -> bool {
        self.profile.is_some()
    }

    /// Returns the engine to which instructions are currently attributed.
    #[inline]
    pub(crate) fn engine(&self) -> ActiveEngine {
        self.engine
    }

    /// Attributes the instructions up to the count `now` to the active engine, and makes `next` the active engine.
    #[inline]
    pub(crate) fn switch(&mut self, now: u64, next: ActiveEngine) {
        let ran = now.wrapping_sub(std::mem::replace(&mut self.since, now));
        match (self.engine, &mut self.profile) {
            (ActiveEngine::Native, _) => self.native += ran,
            (ActiveEngine::Interpreter(function), Some(profile)) => {
                profile.interpreted[function as usize] += ran;
            }
            _ => {}
        }
        self.engine = next;
    }

    /// Makes native code the active engine. `now` returns the instruction count. It is seldom called, because native
    /// code stays the active engine from one run to the next.
    #[inline]
    pub(crate) fn begin_native(&mut self, now: impl FnOnce() -> u64) {
        if !matches!(self.engine, ActiveEngine::Native) {
            self.switch(now(), ActiveEngine::Native);
        }
    }

    /// Stops attributing instructions to native code, if it is the active engine. `now` returns the instruction count.
    #[inline]
    pub(crate) fn end_native(&mut self, now: impl FnOnce() -> u64) {
        if matches!(self.engine, ActiveEngine::Native) {
            self.switch(now(), ActiveEngine::Unrecorded);
        }
    }

    /// Counts a side exit. `function` returns the function that exited, and is called only under a profile.
    #[inline(always)]
    pub(crate) fn count_exit(&mut self, reason: ExitReason, function: impl FnOnce() -> u32) {
        self.exits.0[reason as usize] += 1;
        if let Some(profile) = &mut self.profile {
            crate::cold_path();
            profile.exits[function() as usize].0[reason as usize] += 1;
        }
    }

    /// Removes from a function's profile `count` native instructions that were charged but never started.
    pub(crate) fn refund(&mut self, function: u32, count: u32) {
        if let Some(profile) = &mut self.profile {
            profile.native[function as usize] -= u64::from(count);
        }
    }

    /// Returns how many instructions have run natively, given the total instruction count `now`.
    pub(crate) fn native_instructions(&self, now: u64) -> u64 {
        let running = match self.engine {
            ActiveEngine::Native => now.wrapping_sub(self.since),
            _ => 0,
        };
        self.native + running
    }

    /// Returns the machine's totals, given the instruction count `now`.
    pub(crate) fn stats(&self, now: u64) -> Stats {
        Stats {
            instructions: now,
            native_instructions: self.native_instructions(now),
            exits: self.exits.clone(),
        }
    }

    /// Returns the counts of each function that has run, hottest first, or nothing if there is no profile.
    pub(crate) fn profile(&self, program: &dyn Bytecode) -> Vec<FunctionProfile> {
        let Some(profile) = &self.profile else {
            return Vec::new();
        };
        let mut rows: Vec<_> = (0..profile.native.len())
            .filter(|&function| profile.native[function] + profile.interpreted[function] > 0)
            .map(|function| FunctionProfile {
                name: program.function_name(function as u32).into(),
                stats: Stats {
                    instructions: profile.native[function] + profile.interpreted[function],
                    native_instructions: profile.native[function],
                    exits: profile.exits[function].clone(),
                },
            })
            .collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.stats.instructions));
        rows
    }
}
