//! Defines and logs the events in a recording of a PxdScript machine.

use scriptlift_common::Frontend;
use scriptlift_common::recording::{
    BorrowedItem, Describe, Each, Header, Item, ItemSink, Recordable, Recorded, Recorder, TextKind,
    Word,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Core, StringId};

use super::{SetIntFn, State, TypedFunction};
use crate::fault::Failure;
use crate::ops::{Field, Slot};
use crate::program::Callee;
use crate::registers::Registers;
use crate::signature::Type;
use crate::{Call, Fault, Instance, InstanceState, Program, Target, Trigger, Turn, Value};

scriptlift_common::codes! {
    /// A call from the host to the machine. Each variant stands for the method of the same name.
    enum Action {
        RunFrame = 32, "run frame";
        Call = 33, "call";
        Fire = 34, "fire";
        Kill = 35, "kill";
        Reset = 36, "reset";
        SetTurnLength = 37, "set turn length";
        Bind = 38, "bind";
        RemoveOverride = 39, "unbind";
        BindDefault = 40, "bind default";
        OnSetInt = 41, "bind setint";
        OnTurn = 42, "observe turns";
    }
}

scriptlift_common::codes! {
    /// A call from the machine to the host.
    enum Callback {
        HostCall = 129, "host call";
        SetInt = 130, "setint";
        Turn = 131, "turn";
    }
}

/// The types, indexed by their numbers in a recording.
pub(super) const TYPES: [Type; 2] = [Type(Field::Int), Type(Field::Text)];
/// The triggers, indexed by their numbers in a recording.
pub(super) const TRIGGERS: [Trigger; 4] =
    [Trigger::Init, Trigger::Click, Trigger::Collide, Trigger::Pickup];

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
        self.recorder.action(Action::SetTurnLength, self.turn_length);
        for (import, function) in self.host.bound() {
            self.record_binding(Callee::Import(import), Some(function));
        }
        for (body, function) in self.host.overrides() {
            self.record_binding(Callee::Function(body), Some(function));
        }
        if let Some(function) = self.host.default_import().get() {
            self.recorder.action(Action::BindDefault, function);
        }
        if self.setint.is_bound() {
            self.recorder.action(Action::OnSetInt, ());
        }
        if self.on_turn.is_some() {
            self.recorder.action(Action::OnTurn, ());
        }
        if self.on_fault.is_set() {
            self.recorder.fault_policy_set();
        }
        self.record_restore();
    }
}

impl<H> State<H> {
    /// Logs that `callee` has been bound to a host function, or unbound if `function` is `None`.
    pub(crate) fn record_binding(&self, callee: Callee, function: Option<&TypedFunction<H>>) {
        let name: &[u8] = match callee {
            Callee::Function(body) => &self.program.bodies[body as usize].name,
            Callee::Import(import) => &self.program.imports[import as usize],
        };
        match function {
            Some(function) => self.recorder.action(Action::Bind, (Word(name), function)),
            None => self.recorder.action(Action::RemoveOverride, Word(name)),
        }
    }

    /// Runs a frame, and logs it. `now` is the time in milliseconds.
    #[cold]
    pub(crate) fn record_frame(&mut self, now: u64) -> Vec<Fault> {
        let faults = self.record_run(Action::RunFrame, now, |state| state.run_frame(now));
        self.record_outcome(self.describe_frame(&faults));
        faults
    }

    /// Calls a function, and logs that. The host reads the result as the `wanted` type.
    #[cold]
    pub(crate) fn record_call(
        &mut self,
        function: u32,
        arguments: &[Value],
        wanted: Option<Type>,
    ) -> Result<Option<Slot>, Fault> {
        let items = (Item::Symbol(function), wanted, Each(|| arguments));
        let result = self.record_run(Action::Call, items, |state| state.call(function, arguments));
        self.record_outcome(self.describe_result(&result, wanted));
        result
    }

    /// Calls the host function of a `call`, and logs that.
    #[cold]
    pub(super) fn record_bound_call(&mut self, bound: &TypedFunction<H>) -> Result<Slot, Failure> {
        self.record_host_call(Callback::HostCall, self.describe_host_call(&bound.parameters));
        let answer = (bound.function)(Call::of(self));
        self.record_host_answer(
            answer.as_ref().map(|&slot| bound.result.map(|ty| self.item(slot, ty))),
        );
        answer
    }

    /// Calls the host function of a `setint`, and logs that. The instruction sets the property with this `number` to
    /// `value`.
    #[cold]
    pub(super) fn record_setint(
        &mut self,
        function: &SetIntFn<H>,
        target: Target,
        name: StringId,
        number: i32,
        value: i32,
    ) -> Result<(), Failure> {
        let items = self.describe_setint(target, self.strings.get(name), number, value);
        self.record_host_call(Callback::SetInt, items);
        let answer = function(Call::of(self), target, name, number, value);
        self.record_host_answer(&answer);
        answer
    }

    /// Describes the outcome of a frame for a recording: the number of live instances, and the faults.
    pub(super) fn describe_frame(&self, faults: &[Fault]) -> impl Describe {
        (Word("instances"), self.live_instance_data().count(), Each(move || faults))
    }

    /// Describes the outcome of the host's call into a script for a recording: its fault, or else its result read as
    /// the `wanted` type. A result that the host does not read is described as nothing.
    pub(super) fn describe_result<'a>(
        &'a self,
        result: &'a Result<Option<Slot>, Fault>,
        wanted: Option<Type>,
    ) -> impl Describe {
        result.as_ref().map(|slot| slot.zip(wanted).map(|(slot, ty)| self.item(slot, ty)))
    }

    /// Describes the handles of the instances from the index `first` on, for a recording.
    pub(crate) fn describe_instances_from(&self, first: usize) -> impl Describe {
        Each(move || self.instances[first..].iter().map(|instance_data| instance_data.instance))
    }

    /// Describes the host call in progress for a recording: the callee's name, the arguments read as the types in
    /// `parameters`, and the calling instance.
    pub(super) fn describe_host_call(&self, parameters: &[Type]) -> impl Describe {
        let argument = |(index, &ty)| self.item(self.argument(index), ty);
        let arguments = Each(move || parameters.iter().enumerate().map(argument));
        (Word(self.callee_name()), arguments, Word("by"), self.site.instance)
    }

    /// Describes a `setint` for a recording: the kind and the name of its target, the property's number, the value, and
    /// the calling instance.
    pub(super) fn describe_setint(
        &self,
        target: Target,
        name: &[u8],
        number: i32,
        value: i32,
    ) -> impl Describe {
        ((target as u32, name, number, value), Word("by"), self.site.instance)
    }

    /// Returns a slot's int or its string, as the type says, in the form that a recording stores. The slot's other
    /// field is left out, since it holds a leftover value that differs between engines.
    fn item(&self, slot: Slot, Type(field): Type) -> BorrowedItem<'_> {
        match field {
            Field::Int => Item::Int(slot.int.into()),
            Field::Text => Item::Text(TextKind::Bytes, self.strings.get(slot.text)),
        }
    }
}

impl Describe for Instance {
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Object(self.to_bits()));
    }
}

impl Describe for Type {
    fn describe(&self, sink: &mut impl ItemSink) {
        TYPES.iter().position(|ty| ty == self).describe(sink);
    }
}

impl Describe for Trigger {
    fn describe(&self, sink: &mut impl ItemSink) {
        TRIGGERS.iter().position(|trigger| trigger == self).describe(sink);
    }
}

impl Describe for Value {
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Self::Int(int) => int.describe(sink),
            Self::Text(text) => text.describe(sink),
        }
    }
}

/// A recording describes a host function by its signature.
impl<H> Describe for TypedFunction<H> {
    fn describe(&self, sink: &mut impl ItemSink) {
        (self.result, Each(|| &self.parameters[..])).describe(sink);
    }
}

impl Describe for Turn<'_> {
    fn describe(&self, sink: &mut impl ItemSink) {
        (self.instance, self.instructions, self.depth, self.stack_pointer).describe(sink);
        match self.state {
            InstanceState::Ready => Word("ready").describe(sink),
            InstanceState::Asleep(wake) => (Word("asleep"), wake).describe(sink),
            InstanceState::Waiting => Word("waiting").describe(sink),
            InstanceState::Ended => Word("ended").describe(sink),
            InstanceState::Faulted => Word("faulted").describe(sink),
        }
        sink.push(Item::Text(TextKind::Function, self.function));
        sink.push(Item::Position(self.position));
    }
}
