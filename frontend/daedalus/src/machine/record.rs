//! Defines the events in a recording of a Daedalus machine, and logs them.
//!
//! The host's holds on objects and its tags are left out. A replay holds every object until the recording says that it
//! has been freed.

use std::sync::Arc;

use scriptlift_common::Frontend;
use scriptlift_common::recording::{
    Describe, Each, Failed, Header, Item, ItemSink, Recordable, Recorded, Recorder, Refused, Word,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Core, lend};

use super::{HostFn, State, work};
use crate::fault::Failure;
use crate::objects::{Backing, Field, NULL, Placement};
use crate::registers::Registers;
use crate::{Error, NullPolicy, Object, Program, Symbol, Type, Value, ValueRef, Variable};

scriptlift_common::codes! {
    /// An event in which the host acts on the machine. Most variants stand for the method of the same name.
    enum Action {
        Call = 32, "call";
        Initialise = 33, "initialise";
        Get = 34, "get";
        /// The host writes a variable, or a member that is stored in the machine.
        Set = 35, "set";
        /// The host writes a member that is behind callbacks.
        CallSetter = 36, "set through callbacks";
        CreateObject = 37, "create object";
        /// A collection has freed these objects.
        Free = 38, "free";
        /// The objects of a class are attached with this placement from now on.
        BindClass = 39, "bind class";
        AttachStruct = 40, "attach struct";
        AttachCallbacks = 41, "attach callbacks";
        /// An object's members are stored in the machine again. The host then writes each.
        Detach = 42, "detach";
        /// An object's members are out of reach until it is attached again.
        MakeWait = 43, "make wait";
        SetDefaultMembers = 44, "set default members";
        Watch = 45, "watch";
        /// The host has been given this watched object, which no script refers to.
        Unreferenced = 46, "take unreferenced";
        IsReferenced = 47, "is referenced";
        SetOptions = 48, "set options";
        /// An external or a function gets a typed host function, or loses its own.
        Bind = 49, "bind";
        BindDefault = 50, "bind default";
        BindNaked = 51, "bind naked";
        SetTraps = 52, "set traps";
        SaveLocals = 53, "save locals";
        SetNakedPolicy = 54, "set naked error policy";
        SetPosition = 55, "set position";
        SetCurrent = 56, "set current";
        Discard = 57, "discard";
        TryPop = 58, "try to pop";
        Pop = 59, "pop";
        Push = 60, "push";
        PushReference = 61, "push reference";
        CallStacked = 62, "call stacked";
    }
}

scriptlift_common::codes! {
    /// An event in which the machine calls the host.
    enum Callback {
        HostCall = 129, "host call";
        /// A naked function or a trap.
        Raw = 130, "raw call";
        Getter = 131, "getter";
        Setter = 132, "setter";
        /// The accessor that reads a string in a struct.
        TextGetter = 133, "string getter";
        /// The accessor that writes a string in a struct.
        TextSetter = 134, "string setter";
        NakedPolicy = 135, "naked error policy";
    }
}

/// The types, by their numbers in a recording.
pub(super) const TYPES: [Type; 4] = [Type::Int, Type::Float, Type::Text, Type::Object];
/// The null policies, by their numbers in a recording.
pub(super) const NULL_POLICIES: [NullPolicy; 3] =
    [NullPolicy::Allow, NullPolicy::Log, NullPolicy::Fault];
/// The slot number that a recorded placement has for a string behind accessors. The slot of a word is its index in the
/// placement's `offsets`.
pub(super) const TEXT_SLOT: i32 = -1;

impl<H> Recorded for State<H> {
    type Registers = Registers;

    #[inline(always)]
    fn shared_core(&self) -> &Core<Registers> {
        &self.core
    }

    #[inline(always)]
    fn recorder(&self) -> &Recorder {
        &self.memory.recorder
    }

    fn save_for_recording(&self) -> Result<Vec<u8>, SaveError> {
        self.save()
    }
}

impl<H: 'static> Recordable for State<H> {
    fn recorder_mut(&mut self) -> &mut Recorder {
        &mut self.memory.recorder
    }

    fn header(&self) -> Header {
        Header::of_file(Program::NAME, self.program.fingerprint())
    }

    fn begin_recording(&mut self) {
        self.record_options();
        self.record_bindings();
        self.record_restore();
        for index in 0..self.memory.objects.bodies.len() as u32 {
            let backing = self.memory.objects.bodies[index as usize].backing();
            if matches!(backing, Backing::Struct(..) | Backing::Callbacks) {
                self.record_backing(index);
            }
        }
        for object in self.memory.references.watched() {
            self.record_watch(object);
        }
        self.record_idle_stack();

        self.host.intercept(Box::new(
            #[inline(always)]
            |state: &mut Self, routine| state.record_typed_call(routine),
        ));
        self.memory.objects.hide_structs(true, &self.program.layout, self.core.native_frames());
    }

    fn end_recording(&mut self) {
        self.host.stop_intercepting();
        self.memory.objects.hide_structs(false, &self.program.layout, self.core.native_frames());
        self.host_storage.recorded_placements.clear();
    }
}

impl<H> State<H> {
    /// Logs the machine's options: the null policy, whether constants may be written, and whether a function may pop
    /// its caller's stack entries.
    pub(crate) fn record_options(&self) {
        let policy = NULL_POLICIES.iter().position(|&policy| policy == self.memory.null_policy);
        let items = (policy, self.memory.ignore_const, self.allows_underflow);
        self.recorder().action(Action::SetOptions, items);
    }

    /// Logs all of the host's functions and callbacks, apart from those of single objects.
    fn record_bindings(&self) {
        let recorder = self.recorder();
        for (routine, _) in self.host.bound().chain(self.host.overrides()) {
            recorder.action(Action::Bind, (self.symbol_of(routine), true));
        }
        if self.host.default_import().is_bound() {
            recorder.action(Action::BindDefault, ());
        }
        for routine in 0..self.program.routines.len() as u32 {
            if self.raw.is_naked(routine) {
                recorder.action(Action::BindNaked, self.symbol_of(routine));
            }
            if self.locals.cells.contains_key(&routine) {
                recorder.action(Action::SaveLocals, (self.symbol_of(routine), true));
            }
        }
        let trapped = || (0..).zip(&self.traps.flags).filter(|&(_, &flag)| flag != 0);
        if trapped().next().is_some() {
            let symbols = Each(|| trapped().map(|(symbol, _)| Symbol(symbol)));
            recorder.action(Action::SetTraps, (true, symbols));
        }
        if self.host_storage.default_members.is_some() {
            recorder.action(Action::SetDefaultMembers, ());
        }
        if self.on_fault.is_set() {
            recorder.fault_policy_set();
        }
        if self.raw.on_fault.is_some() {
            recorder.action(Action::SetNakedPolicy, ());
        }
    }

    /// Logs the stack entries and the current object that the host has left between runs, which a save lacks.
    fn record_idle_stack(&self) {
        for &entry in self.entries() {
            match entry.head.ty() {
                Some(ty) if !entry.head.is_reference() => {
                    self.recorder().action(Action::Push, self.lend(ty, entry.data));
                }
                _ => self.recorder().action(Action::PushReference, self.referent(entry)),
            }
        }
        let current = self.core.registers.current;
        if current != NULL {
            self.recorder().action(Action::SetCurrent, self.memory.objects.export(current));
        }
    }

    /// Logs where the members of the object at `index` are now stored.
    pub(crate) fn record_backing(&mut self, index: u32) {
        let objects = &self.memory.objects;
        let object = objects.export(index);
        let body = &objects.bodies[index as usize];
        match body.backing().clone() {
            Backing::Machine => self.recorder().action(Action::Detach, object),
            Backing::Callbacks => self.recorder().action(Action::AttachCallbacks, object),
            Backing::Waiting => self.recorder().action(Action::MakeWait, object),
            Backing::Struct(host, placement) => {
                self.record_placement(body.class, &placement);
                let offsets = placement.offsets.clone();
                let other_owner = self.recorder().attach_struct(index, host.address_of(0), offsets);
                self.recorder().action(Action::AttachStruct, (object, index, other_owner));
            }
        }
    }

    /// Logs a class's [`Placement`], which says where the host's struct stores each member, unless it is the last that
    /// has been logged for that class.
    fn record_placement(&mut self, class: u32, placement: &Arc<Placement>) {
        let last = self.host_storage.recorded_placements.insert(class, placement.clone());
        if last.is_some_and(|last| Arc::ptr_eq(&last, placement)) {
            return;
        }
        let slot = |field: &Field| match field {
            Field::Absent => None,
            Field::Word(offset) => {
                placement.offsets.binary_search(offset).ok().map(|slot| slot as i32)
            }
            Field::Text(_) => Some(TEXT_SLOT),
        };
        let symbol = Symbol(self.program.layout.classes[class as usize].symbol);
        self.recorder()
            .action(Action::BindClass, (symbol, Each(|| placement.fields.iter().map(slot))));
    }

    /// Logs that the host watches the object at `index`.
    #[cold]
    pub(super) fn record_watch(&self, index: u32) {
        self.recorder().action(Action::Watch, self.memory.objects.export(index));
    }

    /// Logs that the host has read `variable`, and has got the value `word` of the type `ty`.
    #[cold]
    pub(crate) fn record_get(&self, variable: Variable, ty: Type, word: u32) {
        self.recorder().query(Action::Get, variable, ScriptValue { state: self, ty, word });
    }

    /// Calls `run` to perform an action that may run scripts or call the host back. During a recording, logs the action
    /// with its `items`, and its outcome.
    #[inline]
    pub(crate) fn run_recorded<T: Describe>(
        &mut self,
        action: Action,
        items: impl Describe,
        run: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.recorder().is_on() {
            return run(self);
        }
        let outcome = self.record_run(action, items, run);
        self.record_outcome(&outcome);
        outcome
    }

    /// Runs a body to its end as [`call`](Self::call) does, and logs that.
    #[cold]
    #[inline(never)]
    pub(crate) fn record_call(
        &mut self,
        body: u32,
        arguments: &[ValueRef<'_>],
        wanted: Option<Type>,
    ) -> Result<u32, Error> {
        let run = |state: &mut Self| state.call(body, arguments.iter().copied(), wanted);
        let is_freed = |argument: &ValueRef<'_>| match *argument {
            ValueRef::Object(Some(object)) => self.object_index(object).is_err(),
            _ => false,
        };
        // Such a call fails without any effect. A replay may not have freed the object yet.
        if arguments.iter().any(is_freed) {
            return run(self);
        }
        let items = (self.symbol_of(body), wanted.is_some(), Each(|| arguments));
        let outcome = self.record_run(Action::Call, items, run);
        self.record_outcome(outcome.as_ref().map(|&word| self.lend_result(wanted, word)));
        outcome
    }

    /// Calls the host function of an external or an override, and logs that. During a recording, this function
    /// [intercepts] all such calls. `routine` is the callee's index in `Program::routines`. Returns the word that holds
    /// the host function's result. Returns `None` if the call fails, which leaves the failure pending in the host
    /// table, or if no host function is bound.
    ///
    /// [intercepts]: scriptlift_runtime::HostTable::intercept
    #[inline(always)]
    fn record_typed_call(&mut self, routine: u32) -> Option<u32> {
        lend(
            self,
            #[inline(always)]
            |state| {
                if routine < state.program.bodies {
                    state.host.override_of(routine)
                } else {
                    state.host.intercepted(routine)
                }
            },
            #[inline(always)]
            |state, function| state.record_call_of(function, routine),
        )?
    }

    /// Calls a typed host function, and logs the call and its answer. `routine` is the index in `Program::routines` of
    /// the external or the overridden function. Returns the word that holds the function's result, or `None` if the
    /// call fails. The failure is then pending in the host table.
    #[inline(always)]
    fn record_call_of(&mut self, function: &HostFn<H>, routine: u32) -> Option<u32> {
        // A call that the run cannot afford fails before it reaches the host.
        if self.core.work().left() < work::HOST_CALL as i64 {
            return function.call(self, routine);
        }
        self.record_host_call_inline(Callback::HostCall, self.describe_host_call(routine));
        let answer = function.call(self, routine);
        match (answer, self.program.routines[routine as usize].result) {
            (Some(_), None) => self.record_host_answer_inline(()),
            (Some(word), Some(ty)) => {
                self.record_host_answer_inline(ScriptValue { state: self, ty, word })
            }
            (None, _) => self.record_host_answer(self.host.failure()),
        }
        answer
    }

    /// Converts the result `word` of a script function to a borrowed value of the type `ty`, or to void if there is no
    /// type.
    fn lend_result(&self, ty: Option<Type>, word: u32) -> ValueRef<'_> {
        ty.map_or(ValueRef::Void, |ty| self.lend(ty, word))
    }

    /// Returns the symbol and the arguments of the host call in progress, in the form that a recording logs. `routine`
    /// is the callee's index in `Program::routines`.
    #[inline(always)]
    pub(super) fn describe_host_call(&self, routine: u32) -> impl Describe {
        HostCall { state: self, routine }
    }
}

/// A value as scripts hold it. It is recorded as the same item as the equivalent [`ValueRef`], but is quicker to log.
struct ScriptValue<'a, H> {
    state: &'a State<H>,
    ty: Type,
    word: u32,
}

impl<H> Describe for ScriptValue<'_, H> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        let memory = &self.state.memory;
        let word = self.word;
        match self.ty {
            Type::Text if memory.strings.is_constant(word) => {
                sink.push_keyed_text(word, || memory.strings.get(word))
            }
            Type::Text => memory.strings.get(word).describe(sink),
            Type::Int => (word as i32).describe(sink),
            Type::Float => sink.push(Item::Float(word)),
            Type::Object => memory.objects.export(word).describe(sink),
        }
    }
}

/// The symbol and the arguments of the call of a host function that is in progress.
struct HostCall<'a, H> {
    state: &'a State<H>,
    routine: u32,
}

impl<H> Describe for HostCall<'_, H> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        let state = self.state;
        let routine = state.program.routines[self.routine as usize];
        Symbol(routine.symbol).describe(sink);
        for (&ty, &word) in
            state.program.parameter_types(routine).iter().zip(&state.core.registers.arguments)
        {
            ScriptValue { state, ty, word }.describe(sink);
        }
    }
}

impl Describe for Symbol {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Symbol(self.0));
    }
}

impl Describe for Object {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Object(self.to_bits()));
    }
}

impl Describe for Variable {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        (self.symbol(), self.element(), self.object()).describe(sink);
    }
}

impl Describe for Type {
    fn describe(&self, sink: &mut impl ItemSink) {
        TYPES.iter().position(|ty| ty == self).describe(sink);
    }
}

/// A void value has no item, so it can stand only at the end of an event.
impl Describe for ValueRef<'_> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        match *self {
            Self::Void => {}
            Self::Int(int) => int.describe(sink),
            Self::Float(float) => float.describe(sink),
            Self::Text(text) => text.describe(sink),
            Self::Object(object) => object.describe(sink),
        }
    }
}

impl Describe for Value {
    fn describe(&self, sink: &mut impl ItemSink) {
        self.as_ref().describe(sink);
    }
}

impl Describe for Failure {
    fn describe(&self, sink: &mut impl ItemSink) {
        Failed(self.cause.kind(), self.host_error.as_ref()).describe(sink);
    }
}

impl Describe for Error {
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Self::Fault(fault) => fault.describe(sink),
            Self::OutOfMemory => (Refused, Item::HeapLimit).describe(sink),
            Self::Refused(kind) => (Refused, Word(kind.to_string())).describe(sink),
            _ => Refused.describe(sink),
        }
    }
}
