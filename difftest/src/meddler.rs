//! What every VM's random host does alike.

use std::fmt::Display;

use scriptlift_runtime::{Core, HostError, Recovery};

use crate::{Observation, Rng, Setup};

/// The most that a host meddles in one case. Each act can start more scripts.
const MAX_ACTS: u32 = 60;
/// The faults that a host survives in one case. A loop can fault on every instruction.
const MAX_RECOVERIES: u32 = 200;

/// Something that a host does, between runs or inside a host function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Habit {
    /// It changes variables, objects, instances or options.
    Write,
    /// It overrides a function, or stops doing so.
    Override,
    /// It calls a script.
    Reenter,
    /// It turns native code on or off.
    Switch(bool),
}

/// A random host's choices and its log. The same events get the same choices in every engine.
pub struct Meddler {
    /// The source of its choices.
    pub rng: Rng,
    setup: Setup,
    log: String,
    acts: u32,
    recoveries: u32,
}

impl Meddler {
    /// A host with these habits.
    pub fn new(setup: &Setup) -> Self {
        Self {
            rng: Rng::new(setup.host.into(), 0),
            setup: *setup,
            log: String::new(),
            acts: 0,
            recoveries: 0,
        }
    }

    /// Adds a line to the log.
    pub fn log(&mut self, line: impl Display) {
        self.log += &format!("{line}\n");
    }

    /// What to do now, if anything.
    pub fn next_habit(&mut self) -> Option<Habit> {
        let Setup { writes, overrides, reenters, switches, .. } = self.setup;
        let (habit, has_it) = match self.rng.below(10) {
            0..=2 => (Habit::Write, writes),
            3 => (Habit::Override, overrides),
            4 | 5 => (Habit::Reenter, reenters),
            6 | 7 => (Habit::Switch(!self.rng.one_in(3)), switches),
            _ => return None,
        };
        self.acts += u32::from(has_it != 0);
        (has_it != 0 && self.acts <= MAX_ACTS).then_some(habit)
    }

    /// Now and then, the error of a host function.
    pub fn maybe_fail(&mut self) -> Result<(), HostError> {
        match self.rng.one_in(12) && self.setup.fails != 0 {
            true => Err(HostError::new("the host has failed")),
            false => Ok(()),
        }
    }

    /// Logs a fault, and decides what to do about it.
    pub fn on_fault(&mut self, kind: impl Display, place: impl Display) -> Recovery {
        self.recoveries += 1;
        let choices = [Recovery::Fail, Recovery::Return, Recovery::Continue];
        let recovery = match choices.get(self.setup.policy as usize) {
            _ if self.recoveries > MAX_RECOVERIES => Recovery::Fail,
            Some(&always) => always,
            None => self.rng.pick(&choices),
        };
        self.log(format_args!("fault {kind} {recovery:?}{place}"));
        recovery
    }

    /// Ends the log with the machine's counts.
    pub fn finish<X>(&mut self, core: &Core<X>, leaked: usize) -> Observation {
        let stats = core.stats();
        self.log(format_args!("end {}", stats.instructions));
        for row in core.profile() {
            self.log(format_args!("profile {} {}", row.name, row.stats.instructions));
        }
        Observation { log: std::mem::take(&mut self.log), stats, positions: core.trail(), leaked }
    }
}
