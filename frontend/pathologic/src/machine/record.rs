//! Defines and logs the events in a recording of a Pathologic machine.
//!
//! The host's reference counting is left out, since scripts cannot observe it and its order is not fixed.

use scriptlift_common::Frontend;
use scriptlift_common::recording::{
    Describe, Each, Header, Item, ItemSink, Recordable, Recorded, Recorder, Refused, TextKind, Word,
};
use scriptlift_runtime::Core;
use scriptlift_runtime::save::SaveError;

use super::{HostFn, QueryFn, State};
use crate::fault::Failure;
use crate::registers::Registers;
use crate::{
    Call, Declaration, Delivery, Error, Instance, InstanceState, Native, Numbering, Object, Poll,
    Program, Progress, Value, Wait, WideText,
};

scriptlift_common::codes! {
    /// A call from the host to the machine.
    enum Action {
        Run = 32, "run";
        SendEvent = 33, "send event";
        Spawn = 34, "spawn";
        Remove = 35, "remove";
        Cancel = 36, "cancel";
        Global = 37, "get global";
        SetGlobal = 38, "set global";
        SetArgument = 39, "set argument";
        Bind = 40, "bind";
        /// The host has bound a method. Every object has it from now on, unless the host answers such queries itself.
        AddMethod = 41, "add method";
        Override = 42, "override";
        BindDefault = 43, "bind default";
        OnHasMethod = 44, "bind method query";
    }
}

scriptlift_common::codes! {
    /// A call from the machine to the host.
    enum Callback {
        HostCall = 129, "host call";
        HasMethod = 130, "has method";
    }
}

/// The opcode numberings, indexed by their numbers in a recording.
pub(super) const NUMBERINGS: [Numbering; 2] = [Numbering::Hd, Numbering::Alpha];

impl<H> Recorded for State<H> {
    type Registers = Registers;

    fn shared_core(&self) -> &Core<Registers> {
        &self.core
    }

    fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    fn save_for_recording(&self) -> Result<Vec<u8>, SaveError> {
        self.save(&mut |_, object| object.id())
    }
}

impl<H> Recordable for State<H> {
    fn recorder_mut(&mut self) -> &mut Recorder {
        &mut self.recorder
    }

    /// Returns the recording's header. Its first option says which build of the game's opcode numbers the file has.
    /// Each other option is a declaration's bytes, followed by the displayed name of its native.
    fn header(&self) -> Header {
        let program = &self.program;
        let mut header = Header::of_file(Program::NAME, program.file_hash);
        let numbering = NUMBERINGS.iter().position(|&known| known == program.numbering());
        header.options.push(vec![numbering.expect("all are listed") as u8].into());
        for (native, declaration) in program.natives.iter().zip(&program.declarations) {
            if *declaration != Declaration::default() {
                let option = declaration.bytes().chain(native.to_string().into_bytes());
                header.options.push(Vec::from_iter(option).into());
            }
        }
        header
    }

    fn begin_recording(&mut self) {
        for (native, _) in self.host.bound() {
            self.recorder.action(Action::Bind, &self.program.natives[native as usize]);
        }
        let mut methods = Vec::from_iter(&self.methods);
        methods.sort();
        for method in methods {
            self.recorder.action(Action::AddMethod, method);
        }
        for (function, bound) in self.host.overrides() {
            let name = &self.program.functions[function as usize].name;
            self.recorder.action(Action::Override, (Word(name), bound.parameters));
        }
        if self.host.default_import().is_bound() {
            self.recorder.action(Action::BindDefault, ());
        }
        if self.has_method.is_bound() {
            self.recorder.action(Action::OnHasMethod, ());
        }
        if self.on_fault.is_set() {
            self.recorder.fault_policy_set();
        }
        self.record_restore();
    }
}

impl<H> State<H> {
    /// Runs the instance at `index`, and logs the run.
    #[cold]
    pub(crate) fn record_resume(
        &mut self,
        index: usize,
        seconds: f32,
    ) -> Result<InstanceState, Error> {
        let items = (self.instances[index].instance, seconds);
        let outcome = self.record_run(Action::Run, items, |state| state.resume(index, seconds));
        self.record_outcome(&outcome);
        outcome
    }

    /// Sends an event to the instance at `index`, and logs the event and its outcome.
    #[cold]
    pub(crate) fn record_send(
        &mut self,
        index: usize,
        event: u32,
        values: &[Value],
    ) -> Result<Delivery, Error> {
        let items = (self.instances[index].instance, event, Each(|| values));
        let outcome =
            self.record_run(Action::SendEvent, items, |state| state.send(index, event, values));
        self.record_outcome(&outcome);
        outcome
    }

    /// Cancels waits of the instance at `index`, and logs the host's choice for each. Returns the number cancelled.
    #[cold]
    pub(crate) fn record_cancel(
        &mut self,
        index: usize,
        mut is_chosen: impl FnMut(&Wait<'_>) -> bool,
    ) -> usize {
        let mut choices = Vec::new();
        let count = self.cancel(index, |wait| {
            let choice = is_chosen(wait);
            choices.push(choice);
            choice
        });
        let items = (self.instances[index].instance, Each(|| &choices));
        self.recorder.query(Action::Cancel, items, count);
        count
    }

    /// Calls a host function, and logs the call and its answer. `overrides` is the script function that it replaces, or
    /// `None` for a native.
    #[cold]
    pub(super) fn record_bound_call(
        &mut self,
        host_function: &HostFn<H>,
        overrides: Option<u32>,
    ) -> Option<Progress> {
        self.record_host_call(Callback::HostCall, self.describe_host_call(overrides));
        let progress = host_function(Call::of(self));
        let answer = progress.ok_or(self.host.failure());
        self.record_host_answer((self.core.is_in_broken_leaf(), answer));
        progress
    }

    /// Asks the host whether an object has a method with `count` arguments, and logs the query and its answer.
    pub(super) fn ask_host_for_method(
        &mut self,
        query: &QueryFn<H>,
        object: Object,
        name: &WideText,
        count: i32,
    ) -> Result<bool, Failure> {
        self.record_host_call(Callback::HasMethod, (Item::Id(object.id()), name, count));
        let answer = query(Call::of(self), object, name, count);
        self.record_host_answer(&answer);
        answer
    }

    /// Returns the name of the script function `overrides`, or if that is `None`, of the native that is being called.
    pub(super) fn callee_name(&self, overrides: Option<u32>) -> &[u8] {
        match (overrides, self.site()) {
            (Some(function), _) => self.program.functions[function as usize].name.as_bytes(),
            (None, Some(site)) => self.program.natives[site.native as usize].name(),
            (None, None) => &[],
        }
    }

    /// Describes the host call in progress for a recording: its name, operands and instance, and the state of its wait
    /// if it is being called again.
    pub(super) fn describe_host_call(&self, overrides: Option<u32>) -> impl Describe {
        let value = |operand| self.value(self.operand(operand).copied());
        let operands = Each(move || (0..self.operand_count()).map(value));
        let caller = (Word("by"), self.current().instance);
        (Word(self.callee_name(overrides)), operands, caller, Each(|| self.poll()))
    }
}

impl Describe for Instance {
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Object(self.to_bits()));
    }
}

impl Describe for WideText {
    fn describe(&self, sink: &mut impl ItemSink) {
        let bytes: Vec<u8> = self.iter().flat_map(|unit| unit.to_le_bytes()).collect();
        sink.push(Item::Text(TextKind::Wide, &bytes));
    }
}

impl Describe for Value {
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Self::Bool(truth) => Word(if *truth { "true" } else { "false" }).describe(sink),
            Self::Int(int) => int.describe(sink),
            Self::Float(float) => float.describe(sink),
            Self::String(text) => text.describe(sink),
            Self::Object(object) => sink.push(Item::Id(object.map_or(0, Object::id))),
            Self::Vector(vector) => sink.push(Item::Vector(vector.map(f32::to_bits))),
        }
    }
}

impl Describe for Native {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Word(&self.name), self.arguments, self.is_method).describe(sink);
    }
}

impl Describe for Progress {
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Self::Done => sink.push(Item::Nothing),
            Self::Wait(state) => state.describe(sink),
        }
    }
}

impl Describe for Poll {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Word("poll"), self.state, self.seconds, self.is_cancelled).describe(sink);
    }
}

impl Describe for InstanceState {
    fn describe(&self, sink: &mut impl ItemSink) {
        let word = match self {
            Self::Ready => "ready",
            Self::Waiting => "waiting",
            Self::Ended => "ended",
            Self::Faulted => "faulted",
        };
        Word(word).describe(sink);
    }
}

impl Describe for Delivery {
    fn describe(&self, sink: &mut impl ItemSink) {
        let word = match self {
            Self::Ran => "ran",
            Self::Queued => "queued",
            Self::Disabled => "disabled",
            Self::Unhandled => "unhandled",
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
