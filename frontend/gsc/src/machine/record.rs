//! The events in a recording of a GSC machine.
//!
//! A replay learns its own handle for an object or an array when the recorded host first sees that. So every read that
//! can give the host a handle is an event.

use std::collections::BTreeSet;
use std::sync::Arc;

use scriptlift_common::Frontend;
use scriptlift_common::recording::{
    Describe, Each, Header, Item, ItemSink, LoggedScript, Recordable, Recorded, Recorder, Refused,
    Word,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Core, HostError};

use super::State;
use crate::heap::TableEntry;
use crate::slot::{Slot, Tag};
use crate::world::World;
use crate::{Array, Error, Function, Object, Program, Value, ValueRef};

scriptlift_common::codes! {
    /// The calls that the host makes on a machine. Most stand for the method of the same name.
    enum Action {
        Start = 32, "start";
        Notify = 33, "notify";
        Tick = 34, "tick";
        Drain = 35, "drain";
        Field = 36, "get field";
        SetField = 37, "set field";
        Game = 38, "get game";
        SetGame = 39, "set game";
        NewStruct = 40, "new struct";
        NewEntity = 41, "new entity";
        RemoveEntity = 42, "remove entity";
        NewArray = 43, "new array";
        Entries = 44, "get entries";
        Pin = 45, "pin";
        Unpin = 46, "unpin";
        /// The host has seen the object that a thread waits for.
        AwaitedObject = 47, "get awaited object";
        AttachStruct = 48, "attach struct";
        Detach = 49, "detach";
        Dvar = 50, "get dvar";
        SetDvar = 51, "set dvar";
        SetLoopGuard = 52, "set loop guard";
        SetTickRate = 53, "set tick rate";
        SetSeed = 54, "set seed";
        SetAnimationTree = 55, "set animation tree";
        Bind = 56, "bind";
        BindDefault = 57, "bind default";
        Replace = 58, "replace";
        Redirect = 59, "redirect";
        RemoveOverride = 60, "remove override";
        BindField = 61, "bind field";
        OnUnsetField = 62, "bind unset fields";
        OnError = 63, "observe errors";
        OnPrint = 64, "bind print";
        OnDvar = 65, "bind dvars";
    }
}

scriptlift_common::codes! {
    /// The calls that the machine makes to the host.
    enum Callback {
        HostCall = 129, "host call";
        GetField = 130, "getter";
        SetField = 131, "setter";
        UnsetField = 132, "unset field";
        Error = 133, "error";
        Print = 134, "print";
        Dvar = 135, "dvar";
    }
}

/// The types of a field in a struct, by their numbers in a recording.
pub(super) const STRUCT_TAGS: [Tag; 3] = [Tag::Int, Tag::Float, Tag::Vector];

impl<H> Recorded for State<H> {
    type Registers = World;

    #[inline(always)]
    fn shared_core(&self) -> &Core<World> {
        &self.core
    }

    #[inline(always)]
    fn recorder(&self) -> &Recorder {
        &self.world().recorder
    }

    fn save_for_recording(&self) -> Result<Vec<u8>, SaveError> {
        self.save()
    }
}

impl<H> Recordable for State<H> {
    fn recorder_mut(&mut self) -> &mut Recorder {
        &mut self.world_mut().recorder
    }

    /// Returns the recording's header. Its first option says whether developer blocks run, and the others are the
    /// builtins that take precedence over script functions.
    fn header(&self) -> Header {
        let modules = &self.program.modules;
        let scripts = modules.iter().map(|module| LoggedScript {
            name: module.path.clone(),
            hash: *module.part.script.file_hash.as_bytes(),
        });
        let mut options = vec![vec![u8::from(modules[0].part.script.is_developer)].into()];
        options.extend_from_slice(&self.program.builtins_first);
        Header { vm: Program::NAME.into(), scripts: scripts.collect(), options }
    }

    fn begin_recording(&mut self) {
        let world = self.world();
        let recorder = self.recorder();
        let callbacks = &self.callbacks;
        recorder.action(Action::SetLoopGuard, world.loop_guard);
        recorder.action(Action::SetTickRate, world.tick_rate);
        for (builtin, _) in self.host.bound() {
            let (name, is_method, _) = &self.program.builtins[builtin as usize];
            recorder.action(Action::Bind, (Word(name), is_method));
        }
        for (function, _) in self.host.overrides() {
            recorder.action(Action::Replace, Function(function));
        }
        for &name in &world.host_fields.names {
            recorder.action(Action::BindField, Word(world.heap.strings.get(name)));
        }
        let others = [
            (Action::BindDefault, self.host.default_import().is_bound()),
            (Action::OnUnsetField, callbacks.on_unset.is_some()),
            (Action::OnError, callbacks.on_error.is_some()),
            (Action::OnPrint, callbacks.on_print.is_some()),
            (Action::OnDvar, callbacks.on_dvar.is_some()),
        ];
        for (action, is_set) in others {
            if is_set {
                recorder.action(action, ());
            }
        }
        if callbacks.on_fault.is_set() {
            recorder.fault_policy_set();
        }
        self.record_restore();

        let world = self.world_mut();
        for entity in 0..world.heap.objects.capacity() {
            if world.heap.struct_entries(entity).next().is_some() {
                world.record_attach(entity);
            }
        }
    }

    fn end_recording(&mut self) {
        let heap = &mut self.world_mut().heap;
        for entity in 0..heap.objects.capacity() {
            heap.set_struct_recorded(entity, false);
        }
    }
}

impl<H> State<H> {
    /// Starts a thread with `self` and some arguments, and logs that.
    #[cold]
    pub(crate) fn record_start(&mut self, function: u32, slots: &[Slot]) -> Result<Slot, Error> {
        let values: Vec<Value> = slots.iter().map(|&slot| self.world().value_of(slot)).collect();
        let items = (Function(function), Each(|| &values));
        let outcome = self.record_run(Action::Start, items, |state| state.start(function, slots));
        let result = outcome.as_ref().map(|&slot| self.world().value_ref_of(slot));
        self.record_outcome(self.describe_run(result));
        outcome
    }

    /// Notifies an object, and logs that. `object` is the object's index in the heap, and `event` is the string handle
    /// of the event's name. `slots` holds the arguments.
    #[cold]
    pub(crate) fn record_notify(
        &mut self,
        object: u32,
        event: u32,
        slots: &[Slot],
    ) -> Result<(), Error> {
        let world = self.world();
        let values: Vec<Value> = slots.iter().map(|&slot| world.value_of(slot)).collect();
        let name = world.heap.strings.get(event).to_vec();
        let items = (world.object(object), &name[..], Each(|| &values));
        let outcome =
            self.record_run(Action::Notify, items, |state| state.notify(object, event, slots));
        self.record_outcome(self.describe_run(&outcome));
        outcome
    }

    /// Calls `run`, which ticks or drains, and logs that as `action` if a recording is on.
    pub(crate) fn run_threads(
        &mut self,
        action: Action,
        run: fn(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.recorder().is_on() {
            return run(self);
        }
        let outcome = self.record_run(action, (), run);
        self.record_outcome(self.describe_run(&outcome));
        outcome
    }

    /// Logs the start of the call of a builtin or an override.
    #[cold]
    pub(super) fn record_bound_call(&self) {
        self.record_host_call(Callback::HostCall, self.describe_host_call());
    }

    /// Logs the result of the call of a builtin or an override.
    #[cold]
    pub(super) fn record_result(&self, result: Slot) {
        self.record_host_answer(self.world().value_ref_of(result));
    }

    /// Describes a run's outcome for a recording, with the counts of threads and errors that the host can ask for.
    pub(super) fn describe_run(&self, outcome: impl Describe) -> impl Describe {
        let world = self.world();
        (Word("threads"), world.threads.live, Word("errors"), world.errors, outcome)
    }

    /// Returns the name, the arguments and the receiver of the host call in progress, in the form that a recording
    /// logs.
    pub(super) fn describe_host_call(&self) -> impl Describe {
        (Word(self.callee_name()), Each(|| self.arguments()), Word("on"), self.receiver())
    }
}

impl World {
    /// Logs that an entity has been attached to a struct, and stops native code from accessing that struct directly.
    pub(crate) fn record_attach(&mut self, entity: u32) {
        self.heap.set_struct_recorded(entity, true);
        let entries = || self.heap.struct_entries(entity);
        let words = entries().flat_map(TableEntry::struct_words);
        let addresses = Vec::from_iter(BTreeSet::from_iter(words.map(|(address, _)| address)));
        let first = addresses.first().copied().unwrap_or_default();
        let offsets: Arc<[u32]> =
            addresses.iter().map(|address| (address - first) as u32).collect();
        let other_owner = self.recorder.attach_struct(entity, first, offsets);

        let field = |entry: &TableEntry<Slot>| {
            let (address, _) = entry.struct_words().next().expect("a field has a word");
            let tag = STRUCT_TAGS.iter().position(|&tag| tag == entry.value.tag);
            (Word(self.heap.strings.get(entry.name())), tag, addresses.binary_search(&address).ok())
        };
        let items = (self.object(entity), entity, other_owner, Each(|| entries().map(field)));
        self.recorder.action(Action::AttachStruct, items);
    }

    /// Logs the start of a call of the accessor of this number, for the entity that the host knows by `number`.
    #[cold]
    pub(super) fn record_accessor_call(
        &self,
        callback: Callback,
        accessor: u32,
        number: u64,
        value: impl Describe,
    ) {
        let name = self.heap.strings.get(self.host_fields.names[accessor as usize]);
        self.recorder.callback(callback, (Word(name), Item::Id(number), value));
    }

    /// Logs what the host has given for a field.
    #[cold]
    pub(super) fn record_field_answer(&self, answer: &Result<Slot, HostError>) {
        self.recorder.answer(answer.as_ref().map(|&slot| self.value_ref_of(slot)));
    }

    /// Describes the keys and the values of the array at a heap index, for a recording.
    #[inline]
    pub(crate) fn describe_entries(&self, array: u32) -> impl Describe {
        Each(move || {
            let entries = self.heap.arrays[array].contents.entries();
            entries.map(|(key, value)| (self.value_ref_of(key.value()), self.value_ref_of(value)))
        })
    }
}

impl Describe for Object {
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Object(self.to_bits()));
    }
}

impl Describe for Array {
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Array(self.to_bits()));
    }
}

impl Describe for Function {
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Symbol(self.0));
    }
}

impl Describe for ValueRef<'_> {
    fn describe(&self, sink: &mut impl ItemSink) {
        match *self {
            Self::Undefined => sink.push(Item::Nothing),
            Self::Int(int) => int.describe(sink),
            Self::Float(float) => float.describe(sink),
            Self::Vector(vector) => sink.push(Item::Vector(vector.map(f32::to_bits))),
            Self::String(text) => text.describe(sink),
            Self::Localized(key) => (Word("localized"), key).describe(sink),
            Self::Hash(hash) => (Word("hash"), hash).describe(sink),
            Self::Function(function) => function.describe(sink),
            Self::Animation { tree, name } => (Word("animation"), tree, name).describe(sink),
            Self::Object(object) => object.describe(sink),
            Self::Array(array) => array.describe(sink),
        }
    }
}

impl Describe for Value {
    fn describe(&self, sink: &mut impl ItemSink) {
        ValueRef::from(self).describe(sink);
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
