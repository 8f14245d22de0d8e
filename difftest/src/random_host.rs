//! The part of the fuzzer's random host that all VMs share.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Bytecode, Core, HostError, Recovery};

use crate::{Observation, Rng, Setup};

/// The most times that the host interferes in one case. Each interference can start more scripts.
const MAX_INTERFERENCES: u32 = 60;
/// The most faults that the host recovers from in one case. A loop can fault on every instruction.
const MAX_RECOVERIES: u32 = 200;

/// The most stops at breakpoints or steps that the host logs in one case.
const MAX_STOPS: u32 = 100;

/// Something that a host does, between runs or inside a host function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interference {
    /// The host changes variables, objects, instances or options.
    Write,
    /// The host overrides a function, or removes an override.
    Override,
    /// The host calls a script.
    Reenter,
    /// The host turns native code on (`true`) or off.
    Switch(bool),
    /// The host sets or clears breakpoints, through [`RandomHost::debug`].
    Debug,
}

/// A random host's choices and its log. The same events get the same choices in every engine.
pub struct RandomHost {
    /// The random generator for the host's choices.
    pub rng: Rng,
    setup: Setup,
    log: String,
    interferences: u32,
    recoveries: u32,
    stops: u32,
    /// How often the host has asked whether to start recording.
    chances_to_record: u32,
    recording: SharedBytes,
}

/// Bytes that a machine writes, and that its host reads afterwards.
#[derive(Clone, Default)]
struct SharedBytes(Arc<Mutex<Vec<u8>>>);

impl SharedBytes {
    /// Locks the bytes, for reading or writing.
    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().expect("nothing panics while it is locked")
    }
}

impl Write for SharedBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl RandomHost {
    /// Creates a host that behaves as `setup` says.
    pub fn new(setup: &Setup) -> Self {
        Self {
            rng: Rng::new(setup.host.into(), 0),
            setup: *setup,
            log: String::new(),
            interferences: 0,
            recoveries: 0,
            stops: 0,
            chances_to_record: 0,
            recording: SharedBytes::default(),
        }
    }

    /// Adds a line to the log.
    pub fn log(&mut self, line: impl Display) {
        self.log += &format!("{line}\n");
    }

    /// Chooses how the host disturbs the scripts now, among the ways that the setup enables. Returns `None` if it is to
    /// do nothing.
    pub fn next_interference(&mut self) -> Option<Interference> {
        let Setup { writes, overrides, reenters, switches, breaks, .. } = self.setup;
        let (interference, is_enabled) = match self.rng.below(10) {
            0..=2 => (Interference::Write, writes),
            3 => (Interference::Override, overrides),
            4 | 5 => (Interference::Reenter, reenters),
            6 | 7 => (Interference::Switch(!self.rng.one_in(3)), switches),
            8 => (Interference::Debug, breaks),
            _ => return None,
        };
        if is_enabled == 0 {
            return None;
        }
        self.interferences += 1;
        (self.interferences <= MAX_INTERFERENCES).then_some(interference)
    }

    /// Returns the setup that the host was created with.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Sets or clears breakpoints throughout a random function, or starts stepping.
    pub fn debug<X>(&mut self, core: &mut Core<X>, program: &dyn Bytecode) {
        let function = match self.rng.choose(0..program.function_count()) {
            Some(function) if !self.rng.one_in(4) => function,
            _ => return core.set_stepping(true),
        };
        let stride = self.rng.pick(&[1, 7, 13, 29]);
        for position in (self.rng.below(stride) as u32..4000).step_by(stride) {
            core.set_breakpoint(program.function_name(function), position, stride > 1);
        }
    }

    /// Returns whether stops at breakpoints are still logged. A host asks before it describes a stop, because
    /// describing each one in a loop whose stack grows would take long enough to count as a hang.
    pub fn logs_stops(&self) -> bool {
        self.stops < MAX_STOPS
    }

    /// Logs a stop at a breakpoint or a step, and returns whether to step from there.
    pub fn on_break(&mut self, values: impl Display, place: impl Display) -> bool {
        self.stops += 1;
        self.log(format_args!("break {values}{place}"));
        self.rng.one_in(2)
    }

    /// Returns whether to save and restore now. The reference run, in the interpreter, never does, so whatever a save
    /// loses shows as a difference.
    pub fn wants_save<X>(&mut self, core: &Core<X>) -> bool {
        self.setup.saves != 0 && self.rng.one_in(2) && core.is_tiered()
    }

    /// Returns the writer to record to, if a recording starts now. The host asks before it has bound anything, and then
    /// before each round, so most recordings start in the middle of a game.
    pub fn log_to_record<X>(&mut self, core: &Core<X>) -> Option<impl Write + Send + use<X>> {
        let is_recorded = self.setup.records == if core.is_tiered() { 2 } else { 1 };
        let is_due = self.chances_to_record == self.setup.host / 3 % self.setup.rounds.clamp(1, 4);
        self.chances_to_record += 1;
        (is_recorded && is_due).then(|| self.recording.clone())
    }

    /// Panics unless a machine has restored its own save, or has refused it only for exceeding the machine's limits.
    pub fn expect_restored(outcome: Result<(), SaveError>) {
        assert!(matches!(outcome, Ok(()) | Err(SaveError::Limit(_))), "{outcome:?}");
    }

    /// Returns the outcome for a host function: an error one time in twelve if the setup has `fails`, and otherwise
    /// `Ok`.
    pub fn maybe_fail(&mut self) -> Result<(), HostError> {
        if self.rng.one_in(12) && self.setup.fails != 0 {
            Err(HostError::new("the host has failed"))
        } else {
            Ok(())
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

    /// Ends the log with the machine's instruction counts, and returns all that was observed. `leaked` is the number of
    /// values that were never freed.
    pub fn finish<X>(&mut self, core: &Core<X>, leaked: usize) -> Observation {
        let stats = core.stats();
        self.log(format_args!("end {}", stats.instructions));
        for row in core.profile() {
            self.log(format_args!("profile {} {}", row.name, row.stats.instructions));
        }
        Observation {
            log: std::mem::take(&mut self.log),
            stats,
            positions: core.reached_positions(),
            leaked,
            recording: std::mem::take(&mut self.recording.lock()),
        }
    }
}
