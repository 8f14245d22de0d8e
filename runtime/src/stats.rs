//! Counts of what ran where.

use crate::abi::{Address, ExitReason};
use crate::{Bytecode, Text};

/// What a machine has run since it was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The instructions started. Every engine gives the same number.
    pub instructions: u64,
    /// How many of them ran as native code.
    pub native_instructions: u64,
    /// How often native code handed control back.
    pub exits: ExitCounts,
}

/// One function's share of a machine's work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionProfile {
    /// Its name.
    pub name: Text,
    /// Its own counts, without its callees'. Inlined copies count as the function itself.
    pub stats: Stats,
}

/// A count for each [`ExitReason`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExitCounts([u64; ExitReason::ALL.len()]);

impl ExitCounts {
    /// The count for one reason.
    pub fn get(&self, reason: ExitReason) -> u64 {
        self.0[reason as usize]
    }

    /// The reasons that occurred, with their counts.
    pub fn iter(&self) -> impl Iterator<Item = (ExitReason, u64)> {
        ExitReason::ALL.iter().copied().zip(self.0).filter(|&(_, count)| count > 0)
    }
}

/// Who is running instructions.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Runner {
    #[default]
    Unrecorded,
    Native,
    /// The interpreter, in this function, under a profile.
    Interpreter(u32),
}

/// Shares out a machine's instruction count among those who ran the instructions.
#[derive(Default)]
pub(crate) struct Ledger {
    runner: Runner,
    /// The instruction count when `runner` took over.
    since: u64,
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

impl Ledger {
    /// Starts a profile, and gives the address of native code's counters.
    pub(crate) fn start_profile(&mut self, functions: usize) -> Address {
        let profile = self.profile.insert(Profile {
            native: vec![0; functions],
            interpreted: vec![0; functions],
            exits: vec![ExitCounts::default(); functions],
        });
        Address::of_mut(&mut profile.native)
    }

    #[inline]
    pub(crate) fn is_profiling(&self) -> bool {
        self.profile.is_some()
    }

    #[inline]
    pub(crate) fn runner(&self) -> Runner {
        self.runner
    }

    /// Credits the present runner up to the count `now`, and replaces it by `next`.
    #[inline]
    pub(crate) fn switch(&mut self, now: u64, next: Runner) {
        let ran = now.wrapping_sub(std::mem::replace(&mut self.since, now));
        match (self.runner, &mut self.profile) {
            (Runner::Native, _) => self.native += ran,
            (Runner::Interpreter(function), Some(profile)) => {
                profile.interpreted[function as usize] += ran;
            }
            _ => {}
        }
        self.runner = next;
    }

    /// The same, to native code. That stays the runner from one run to the next, so most entries find it so.
    #[inline]
    pub(crate) fn begin_native(&mut self, now: impl FnOnce() -> u64) {
        if !matches!(self.runner, Runner::Native) {
            self.switch(now(), Runner::Native);
        }
    }

    /// The same, from native code to nothing.
    #[inline]
    pub(crate) fn end_native(&mut self, now: impl FnOnce() -> u64) {
        if matches!(self.runner, Runner::Native) {
            self.switch(now(), Runner::Unrecorded);
        }
    }

    #[inline(always)]
    pub(crate) fn count_exit(&mut self, reason: ExitReason, function: impl FnOnce() -> u32) {
        self.exits.0[reason as usize] += 1;
        if let Some(profile) = &mut self.profile {
            crate::cold_path();
            profile.exits[function() as usize].0[reason as usize] += 1;
        }
    }

    pub(crate) fn refund(&mut self, function: u32, count: u32) {
        self.profile
            .iter_mut()
            .for_each(|profile| profile.native[function as usize] -= u64::from(count));
    }

    /// How many of the `now` instructions so far were native.
    pub(crate) fn native_instructions(&self, now: u64) -> u64 {
        let running = match self.runner {
            Runner::Native => now.wrapping_sub(self.since),
            _ => 0,
        };
        self.native + running
    }

    pub(crate) fn stats(&self, now: u64) -> Stats {
        Stats {
            instructions: now,
            native_instructions: self.native_instructions(now),
            exits: self.exits.clone(),
        }
    }

    /// The functions that have run, hottest first.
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
