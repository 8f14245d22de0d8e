//! Defines and logs the events in a recording of an Interstate '76 machine.

use scriptlift_common::Frontend;
use scriptlift_common::recording::{
    Describe, Each, Header, Item, ItemSink, Recordable, Recorded, Recorder, Refused, Word,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{BoundFunction, Core};

use super::{ActionFn, State};
use crate::action::Action;
use crate::registers::Registers;
use crate::{
    ActionEvent, Call, Error, Fault, Instance, InstanceState, Outcome, Program, Turn, Watchdog,
};

scriptlift_common::codes! {
    /// A call from the host to the machine, as opposed to the game's [`Action`]s, which scripts call.
    enum HostAction {
        RunFrame = 32, "run frame";
        RunTurn = 33, "run turn";
        SetCell = 34, "set cell";
        SetArgument = 35, "set argument";
        Kill = 36, "kill";
        SetOptions = 37, "set options";
        SeedRand = 38, "seed rand";
        Bind = 39, "bind";
        RemoveOverride = 40, "unbind";
        BindDefault = 41, "bind default";
        OnRand = 42, "bind rand";
        OnAction = 43, "observe actions";
        OnTurn = 44, "observe turns";
    }
}

scriptlift_common::codes! {
    /// A call from the machine to the host.
    enum Callback {
        HostCall = 129, "host call";
        Rand = 130, "rand";
        Action = 131, "action";
        Turn = 132, "turn";
    }
}

impl<H> Recorded for State<H> {
    type Registers = Registers;

    fn shared_core(&self) -> &Core<Registers> {
        &self.core
    }

    fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    fn save_for_recording(&self) -> Result<Vec<u8>, SaveError> {
        self.save()
    }
}

impl<H> Recordable for State<H> {
    fn recorder_mut(&mut self) -> &mut Recorder {
        &mut self.recorder
    }

    fn header(&self) -> Header {
        Header::of_file(Program::NAME, self.program.fingerprint)
    }

    fn begin_recording(&mut self) {
        self.record_options();
        for (number, function) in self.host.bound() {
            self.record_binding(Action::numbered(number as u8).name(), Some(function));
        }
        for (routine, function) in self.host.overrides() {
            self.record_binding(&self.program.names[routine as usize], Some(function));
        }
        let callbacks = [
            (HostAction::BindDefault, self.host.default_import().is_bound()),
            (HostAction::OnRand, self.random.is_some()),
            (HostAction::OnAction, self.on_action.is_some()),
            (HostAction::OnTurn, self.on_turn.is_some()),
        ];
        for (action, is_set) in callbacks {
            if is_set {
                self.recorder.action(action, ());
            }
        }
        if self.on_fault.is_set() {
            self.recorder.fault_policy_set();
        }
        self.record_restore();
    }

    fn end_recording(&mut self) {
        self.record_cell_writes();
    }
}

impl<H> State<H> {
    /// Logs the machine's three options in any recording: whether the watchdog suspends an instance, whether a fault
    /// ends the frame, and whether `dec` adds.
    pub(crate) fn record_options(&self) {
        let suspends = self.watchdog == Watchdog::Suspend;
        let dec_adds = self.core.registers.dec_step > 0;
        self.recorder.action(HostAction::SetOptions, (suspends, self.fault_ends_frame, dec_adds));
    }

    /// Logs that an action or a routine has been bound to a host function, or unbound if `function` is `None`.
    pub(crate) fn record_binding(&self, name: &str, function: Option<&BoundFunction<ActionFn<H>>>) {
        match function {
            Some(bound) => {
                let items = (Word(name), bound.parameters, bound.has_result);
                self.recorder.action(HostAction::Bind, items);
            }
            None => self.recorder.action(HostAction::RemoveOverride, Word(name)),
        }
    }

    /// Returns the cells (the global ints) for the host to write. A recording [logs the
    /// writes](Self::record_cell_writes) afterwards.
    #[inline]
    pub(crate) fn lend_cells(&mut self) -> &mut [i32] {
        if self.recorder.is_on() && self.cells_before_borrow.is_none() {
            self.cells_before_borrow = Some(self.cells.clone());
        }
        &mut self.cells
    }

    /// Logs the host's writes to the cells (the global ints), by comparing them with the copy from when it borrowed
    /// them. This must be called before anything else writes a cell.
    pub(crate) fn record_cell_writes(&mut self) {
        let Some(before) = self.cells_before_borrow.take() else { return };
        for (index, (old, new)) in before.iter().zip(&self.cells).enumerate() {
            if old != new {
                self.recorder.action(HostAction::SetCell, (index, new));
            }
        }
    }

    /// Runs a frame, and logs it.
    #[cold]
    pub(crate) fn record_frame(&mut self, clock: f32) -> Vec<Fault> {
        self.record_cell_writes();
        let faults = self.record_run(HostAction::RunFrame, clock, |state| state.run_frame(clock));
        self.record_outcome(self.describe_frame(&faults));
        faults
    }

    /// Runs one instance until it yields or stops, outside the frame's usual order, and logs that.
    #[cold]
    pub(crate) fn record_extra_turn(&mut self, instance: Instance) -> Result<InstanceState, Error> {
        self.record_cell_writes();
        let outcome =
            self.record_run(HostAction::RunTurn, instance, |state| state.run_extra_turn(instance));
        self.record_outcome(&outcome);
        outcome
    }

    /// Calls the host function for an action or an override, and logs that. Returns the function's result, or `None` if
    /// it fails. The failure is then pending in the host table.
    #[cold]
    pub(super) fn record_bound_call(&mut self, function: &ActionFn<H>) -> Option<i32> {
        self.record_host_call(Callback::HostCall, self.describe_host_call());
        let answer = function(Call::of(self));
        self.record_cell_writes();
        self.record_host_answer(answer.ok_or(self.host.failure().map(|(failure, _)| failure)));
        answer
    }

    /// Describes, for a recording, all that the host can see after a frame, apart from the instances' calls.
    pub(super) fn describe_frame(&self, faults: &[Fault]) -> impl Describe {
        let ending = self.ending.map(|(outcome, time)| (outcome == Outcome::Won, time));
        (
            (Word("instances"), self.live_instances().count(), Word("slow"), self.is_slow),
            (Word("ending"), ending),
            (Word("cells"), Each(|| &self.cells[..])),
            Each(move || faults),
        )
    }

    /// Describes the host call in progress for a recording: the callee's name, the arguments' values and the calling
    /// instance.
    pub(super) fn describe_host_call(&self) -> impl Describe {
        (Word(self.callee_name()), Each(|| self.host_arguments()), Word("by"), self.current)
    }
}

/// A mission's instances are fixed, so a recording describes an instance by its index.
impl Describe for Instance {
    fn describe(&self, sink: &mut impl ItemSink) {
        self.index().describe(sink);
    }
}

impl Describe for InstanceState {
    fn describe(&self, sink: &mut impl ItemSink) {
        let word = match self {
            Self::Ready => "ready",
            Self::Interrupted => "interrupted",
            Self::Ended => "ended",
            Self::Faulted => "faulted",
        };
        Word(word).describe(sink);
    }
}

impl Describe for Error {
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Self::Fault(fault) => fault.describe(sink),
            _ => Refused.describe(sink),
        }
    }
}

impl Describe for Turn {
    fn describe(&self, sink: &mut impl ItemSink) {
        (self.instance, self.instructions, self.state, self.is_slow).describe(sink);
        sink.push(Item::Position(self.position));
    }
}

impl Describe for ActionEvent<'_> {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Word(self.name), Each(|| self.arguments), Word("by"), self.instance).describe(sink);
        (Word("flag"), self.flag, Word("written"), self.written).describe(sink);
        sink.push(Item::Position(self.position));
    }
}
