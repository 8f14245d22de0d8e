//! The general paths for reading and writing through stack entries. They make every check, in the right order, and call
//! the host for the members that it stores.
//!
//! *Accessors* are the host's getter and setter for a string in a struct. *Callbacks* are an implementation of
//! [`Members`].

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::recording::{Recorded, Recorder};
use scriptlift_runtime::float_mode::return_to_host_float_mode;
use scriptlift_runtime::{Assumption, HostError, Text, cold_path, in_host_float_mode};

use super::raw::CallbackSite;
use super::record::Callback;
use super::{State, work};
use crate::explanation::Cause;
use crate::fault::Failure;
use crate::objects::{HostStruct, MemberLocation, NO_CLASS, NULL, Placement};
use crate::program::{BARE, Op};
use crate::stack_entry::{Head, StackEntry};
use crate::strings::Strings;
use crate::{
    FaultKind, Members, NullAccess, NullPolicy, Object, RawCall, Store, Symbol, Type, Value,
    ValueRef, Variable, ops,
};

/// The most accesses to null that are logged until the host takes them.
const MAX_NULL_LOG: usize = 1024;

type GetText<H> = dyn for<'a> Fn(&'a H, NonNull<c_void>, usize, &'a mut Vec<u8>) -> Result<&'a [u8], HostError>
    + Send;
type SetText<H> = dyn FnMut(&mut H, NonNull<c_void>, usize, &[u8]) -> Result<(), HostError> + Send;
type FreeFn<H> = dyn FnMut(&mut H, Object, u64) + Send;

/// A write that the host's callbacks have yet to make: the callbacks, and the value.
type PendingWrite<H> = (Arc<dyn Members<H>>, Value);

/// The host's functions that read and write one string member of a struct.
pub(crate) struct Accessors<H> {
    pub(crate) get: Box<GetText<H>>,
    pub(crate) set: Box<SetText<H>>,
}

/// Everything that the host has registered in order to store objects' members itself, and to learn when objects are
/// freed.
pub(crate) struct HostStorage<H> {
    /// For each class that is bound to a struct, by its number, the struct's placement.
    pub(crate) placements: HashMap<u32, Arc<Placement>>,
    /// For each bound class, the name, the type and the length of each field of its struct, whether or not it fits the
    /// class.
    pub(crate) struct_fields: HashMap<Symbol, Vec<(Text, Option<Type>, usize)>>,
    pub(crate) accessors: Vec<Accessors<H>>,
    /// The callbacks of each object that has its own.
    pub(crate) callbacks: HashMap<Object, Arc<dyn Members<H>>>,
    /// The fallback callbacks for members that have no other storage.
    pub(crate) default_members: Option<Arc<dyn Members<H>>>,
    pub(crate) on_free: Option<Box<FreeFn<H>>>,
    /// For each class, by its number, the placement that was last logged in the recording in progress.
    pub(super) recorded_placements: HashMap<u32, Arc<Placement>>,
}

impl<H> Default for HostStorage<H> {
    fn default() -> Self {
        Self {
            placements: HashMap::new(),
            struct_fields: HashMap::new(),
            accessors: Vec::new(),
            callbacks: HashMap::new(),
            default_members: None,
            on_free: None,
            recorded_placements: HashMap::new(),
        }
    }
}

impl<H> HostStorage<H> {
    /// Returns whether the host has set any callbacks for members, for one object or as the default.
    pub(super) fn has_callbacks(&self) -> bool {
        !self.callbacks.is_empty() || self.default_members.is_some()
    }

    /// Returns the callbacks for a member that is behind callbacks: its object's own, or else the default ones.
    #[inline]
    fn callbacks_for(&self, member: Variable) -> &Arc<dyn Members<H>> {
        let own = self.callbacks.get(&member.object().expect("null has no spots"));
        own.or(self.default_members.as_ref()).expect("the spot is behind callbacks")
    }
}

impl<H> State<H> {
    /// Pops the top stack entry without dereferencing it. Returns `None` if the stack is empty.
    #[inline]
    pub(crate) fn pop_entry(&mut self) -> Option<StackEntry> {
        let height = self.core.height();
        let entry = *self.stack.get((height as usize).wrapping_sub(1))?;
        self.core.set_height(height - 1);
        Some(entry)
    }

    /// Pops a stack entry and reads it as `ty`, for the instruction at `position`. An empty stack gives 0 for an int or
    /// a float. This may allocate a string but never collects, so the caller must collect before its first pop.
    #[inline]
    pub(crate) fn pop(&mut self, ty: Type, position: u32) -> Result<u32, Failure> {
        match self.pop_entry() {
            Some(entry) => self.read(entry, ty, position),
            None if matches!(ty, Type::Int | Type::Float) => Ok(0),
            None => Err(FaultKind::Empty.into()),
        }
    }

    /// Reads a stack entry for the instruction at `position`.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        entry: StackEntry,
        ty: Type,
        position: u32,
    ) -> Result<u32, Failure> {
        match self.memory.read(entry, ty) {
            Some(word) => Ok(word),
            None => self.read_with_checks(entry, ty, position),
        }
    }

    /// Reads a stack entry that the fast path in `Memory::read` has declined.
    #[inline(never)]
    fn read_with_checks(
        &mut self,
        entry: StackEntry,
        ty: Type,
        position: u32,
    ) -> Result<u32, Failure> {
        let Some(location) = self.memory.member_location(entry, ty) else {
            if ty == Type::Object || !entry.head.is_reference() {
                return Err(Cause::WrongType(entry, ty).into());
            } else if entry.head.is_member() && entry.data == NULL {
                self.tolerate_null(entry, ty, position)?;
                return Ok(0);
            }
            return Err(self.why_unreachable(entry, ty).into());
        };
        if let MemberLocation::Text(host, accessors) = location {
            return self.read_through_accessor(entry.head, host, accessors);
        }
        self.read_through_callbacks(entry, ty, position)
    }

    /// Reads a member that is behind callbacks, for the instruction at `position`.
    #[inline(always)]
    pub(super) fn read_through_callbacks(
        &mut self,
        entry: StackEntry,
        ty: Type,
        position: u32,
    ) -> Result<u32, Failure> {
        self.charge(work::CALLBACK)?;
        let member = self.member_variable(entry);
        // A run that has no frame left is reading its result for the host.
        self.raw.reading_at = (self.core.depth() > self.floor).then_some(position);
        self.memory.recorder.callback(Callback::Getter, member);
        let answer = self.call_getter(member);
        self.memory.recorder.answer(&answer);
        self.raw.reading_at = None;
        match answer {
            Ok(Value::Int(int)) if ty == Type::Int => Ok(int as u32),
            answer => self.import_answer(member, ty, answer),
        }
    }

    /// Checks the value that a member's getter has returned, and converts it to a script's word.
    #[inline(never)]
    fn import_answer(
        &mut self,
        member: Variable,
        ty: Type,
        answer: Result<Value, HostError>,
    ) -> Result<u32, Failure> {
        let answer = answer.and_then(|value| self.check_answer(member, ty, value));
        match answer.map_err(|error| Failure::of_accessor(member.symbol(), error))? {
            Value::Text(text) => Ok(self.add_text_without_collecting(&text)?),
            value => Ok(self.import(value.as_ref()).map_err(HostError::from)?.data),
        }
    }

    /// Copies a string member out of the host's struct, and returns the copy's handle. It never collects garbage.
    /// `accessors` is the index of the member's getter and setter in `host_storage.accessors`.
    #[inline(always)]
    pub(super) fn read_through_accessor(
        &mut self,
        member: Head,
        host: HostStruct,
        accessors: u32,
    ) -> Result<u32, Failure> {
        if self.memory.recorder.is_on() {
            return self.read_through_recorded_accessor(member, host, accessors);
        }
        self.call_text_getter(member, host, accessors, |_, _| {})
    }

    /// Copies a string member out of the host's struct during a recording, and logs the call of the getter and its
    /// answer. `accessors` is the index of the member's getter and setter. Returns the new string's handle.
    #[cold]
    #[inline(never)]
    fn read_through_recorded_accessor(
        &mut self,
        member: Head,
        host: HostStruct,
        accessors: u32,
    ) -> Result<u32, Failure> {
        let symbol = Symbol(self.program.layout.members[member.member()].symbol);
        self.recorder().callback(Callback::TextGetter, (symbol, member.element()));
        self.call_text_getter(member, host, accessors, |recorder, answer| recorder.answer(answer))
    }

    /// Calls the accessor that reads a string member, passes its answer to `log`, and copies the answer into the string
    /// heap.
    #[inline(always)]
    fn call_text_getter(
        &mut self,
        member: Head,
        host: HostStruct,
        accessors: u32,
        log: impl FnOnce(&Recorder, Result<&[u8], &HostError>),
    ) -> Result<u32, Failure> {
        let get = &self.host_storage.accessors[accessors as usize].get;
        let data = &self.data;
        let element = member.element() as usize;
        let spare = &mut *self.spare_text;
        return_to_host_float_mode();
        let text = match get(data, host.pointer(), element, spare) {
            Ok(text) => text,
            Err(error) => {
                cold_path();
                log(&self.memory.recorder, Err(&error));
                let symbol = Symbol(self.program.layout.members[member.member()].symbol);
                return Err(Failure::of_accessor(symbol, error));
            }
        };
        log(&self.memory.recorder, Ok(text));
        if !self.core.charge(work::CALLBACK + text.len() / 8) {
            return Err(Cause::Work.into());
        } else if !Strings::admits(text.len(), self.core.limits()) {
            cold_path();
            return Err(FaultKind::StringLength.into());
        }
        Ok(self.memory.strings.add(text))
    }

    /// Finishes the assignment `op` at `position`, whose `target` and `value` have been popped. On success the top
    /// frame moves to the next instruction, or to wherever a setter has jumped.
    pub(super) fn write(
        &mut self,
        target: StackEntry,
        op: Op,
        ty: Type,
        value: u32,
        position: u32,
    ) -> Result<(), Failure> {
        let assigned = |old: u32| ops::assigned(op, old as i32, value as i32).map(|new| new as u32);
        if op == Op::DivBy && value == 0 {
            return Err(FaultKind::Divide.into());
        } else if ty == Type::Object && !target.head.is_cell_of(ty) {
            return Err(Cause::WrongType(target, ty).into());
        } else if ty != Type::Object && target.head.is_const() && !self.memory.ignore_const {
            return Err(Cause::Const(target).into());
        }

        if target.head.is_cell_of(ty) {
            let is_const = target.head.is_const() && ty != Type::Object;
            if is_const {
                self.charge(work::STEP)?;
            }
            let word = assigned(self.memory.cells[target.data as usize])?;
            self.set_cell(target.data, ty, word, is_const);
        } else if let Some(location) = self.memory.member_location(target, ty) {
            let old = match op {
                Op::StoreInt | Op::Store(_) => 0,
                _ => self.read(target, ty, position)?,
            };
            let variable = self.member_variable(target);
            let word = assigned(old)?;
            let failed = |error| Failure::of_accessor(variable.symbol(), error);
            let pending = match location {
                MemberLocation::Word(host, offset) => {
                    self.memory.write_struct(target.data, host, offset, word);
                    None
                }
                MemberLocation::Text(..) => {
                    self.charge(work::CALLBACK)?;
                    let items = (variable.symbol(), variable.element(), self.lend(ty, word));
                    self.memory.recorder.callback(Callback::TextSetter, items);
                    let outcome = self.put(variable, target.data, location, ty, word);
                    self.memory.recorder.answer(outcome.as_ref().map(drop));
                    outcome.map_err(failed)?
                }
                _ => self.put(variable, target.data, location, ty, word).map_err(failed)?,
            };
            if let Some((members, value)) = pending {
                let site = CallbackSite { position, size: BARE, pops: 0, pushes: 0 };
                let outcome = self.call_raw(site, |call| {
                    call.state_mut().call_setter(&*members, variable, value)
                });
                return outcome.map_err(|failure| match failure.host_error {
                    Some(error) => failed(error),
                    None => failure,
                });
            }
        } else if target.head.is_member() && target.data == NULL {
            self.tolerate_null(target, ty, position)
                .map_err(|null| check(target, ty).err().unwrap_or(null))?;
        } else {
            return Err(self.why_unreachable(target, ty).into());
        }
        self.core.top_mut().position = position + BARE;
        Ok(())
    }

    /// Returns the reason why a reference leads to no value of the type `ty`. The reference must not be to a member of
    /// null.
    fn why_unreachable(&self, reference: StackEntry, ty: Type) -> Cause {
        if let Err(cause) = check(reference, ty) {
            return cause;
        }
        let body = &self.memory.objects.bodies[reference.data as usize];
        let origin = Symbol(body.origin);
        if body.is_waiting() {
            Cause::Waiting(reference, origin)
        } else if body.class == NO_CLASS {
            Cause::Classless(reference, origin)
        } else {
            Cause::OtherClass(reference, origin)
        }
    }

    /// Writes `word` to `cell`, the storage of one element of a variable of the type `ty`. If the variable `is_const`
    /// and its value changes, this invalidates the native code that has folded it.
    pub(crate) fn set_cell(&mut self, cell: u32, ty: Type, word: u32, is_const: bool) {
        if ty == Type::Object {
            return self.memory.set_object_cell(cell, word);
        }
        if std::mem::replace(&mut self.memory.cells[cell as usize], word) != word && is_const {
            self.core.invalidate(Assumption::Constant(cell));
            if ty == Type::Text {
                self.memory.written_texts.insert(cell);
            }
        }
    }

    /// Returns the member that a stack entry refers to.
    #[inline]
    pub(crate) fn member_variable(&self, StackEntry { head, data }: StackEntry) -> Variable {
        let symbol = Symbol(self.program.layout.members[head.member()].symbol);
        Variable::new(symbol, head.element() as usize, self.memory.objects.export(data))
    }

    /// Calls `read` with a string member of a host's struct, for a read by the host itself. `accessors` is the index of
    /// the member's getter and setter in `host_storage.accessors`.
    pub(crate) fn with_struct_text<R>(
        &self,
        member: Variable,
        host: HostStruct,
        accessors: u32,
        read: impl FnOnce(ValueRef<'_>) -> R,
    ) -> Result<R, HostError> {
        let get = &self.host_storage.accessors[accessors as usize].get;
        let spare = &mut Vec::new();
        let text =
            in_host_float_mode(move || get(&self.data, host.pointer(), member.element(), spare))?;
        Ok(read(ValueRef::Text(text)))
    }

    /// Reads a member that is behind callbacks, for a read by the host itself.
    pub(crate) fn ask_getter(&self, member: Variable, ty: Type) -> Result<Value, HostError> {
        self.check_answer(member, ty, self.call_getter(member)?)
    }

    /// Calls the host's setter for a member, and records the call. The caller must switch to the host's floating-point
    /// mode.
    #[inline]
    pub(crate) fn call_setter(
        &mut self,
        members: &dyn Members<H>,
        member: Variable,
        value: Value,
    ) -> Result<(), HostError> {
        self.record_host_call(Callback::Setter, (member, &value));
        let answer = members.set(RawCall::of(self), member, value);
        self.record_host_answer(&answer);
        answer
    }

    /// Calls the host's getter for a member that is behind callbacks, in the host's floating-point mode. The type of
    /// the answer is not checked.
    #[inline(always)]
    fn call_getter(&self, member: Variable) -> Result<Value, HostError> {
        let callbacks = self.host_storage.callbacks_for(member);
        in_host_float_mode(|| callbacks.get(Store::of(self), member))
    }

    /// Checks that a getter's `value` has the member's type `ty`, and replaces void by that type's default.
    fn check_answer(&self, member: Variable, ty: Type, value: Value) -> Result<Value, HostError> {
        match value.ty() {
            None => Ok(self.export(ty, 0)),
            Some(given) if given == ty => Ok(value),
            Some(given) => Err(HostError::new(format!(
                "`{}` is no {given}",
                self.program.info(member.symbol())
            ))),
        }
    }

    /// Writes a member of the object at `index`. If the member is behind callbacks, this writes nothing and returns the
    /// write for the caller to make. `word` is the new value, of the type `ty`. For a string, it is the handle.
    pub(crate) fn put(
        &mut self,
        member: Variable,
        index: u32,
        location: MemberLocation,
        ty: Type,
        word: u32,
    ) -> Result<Option<PendingWrite<H>>, HostError> {
        if ty == Type::Text
            && matches!(location, MemberLocation::Text(..) | MemberLocation::Callbacks)
        {
            self.charge_string(self.memory.strings.get(word).len());
        }
        match location {
            MemberLocation::Cell(cell) => self.memory.set_member_cell(index, cell, ty, word),
            MemberLocation::Word(host, offset) => host.write(offset, word),
            MemberLocation::Text(host, accessors) => {
                let text = self.memory.strings.get(word);
                let set = &mut self.host_storage.accessors[accessors as usize].set;
                in_host_float_mode(|| set(&mut self.data, host.pointer(), member.element(), text))?;
            }
            MemberLocation::Callbacks => {
                let callbacks = self.host_storage.callbacks_for(member).clone();
                return Ok(Some((callbacks, self.export(ty, word))));
            }
        }
        Ok(None)
    }

    /// Applies the null policy to a use of a member of null: faults, logs the access, or allows it.
    fn tolerate_null(
        &mut self,
        reference: StackEntry,
        ty: Type,
        position: u32,
    ) -> Result<(), Cause> {
        match self.memory.null_policy {
            NullPolicy::Fault => return Err(Cause::Null(reference)),
            NullPolicy::Log => {
                self.charge(work::STEP)?;
                if self.memory.null_log.len() < MAX_NULL_LOG {
                    let (member, _) = self.program.referent(reference);
                    self.memory.null_log.push(NullAccess { member, position });
                }
            }
            NullPolicy::Allow => {
                // The interpreter handles well-typed accesses without the machine, so only the others are charged.
                if !reference.head.is_member_of(ty) {
                    self.charge(work::STEP)?;
                }
            }
        }
        Ok(())
    }
}

/// Checks a reference's type and index. These checks come before that of its object's class.
fn check(reference: StackEntry, ty: Type) -> Result<(), Cause> {
    if !reference.head.has_type(ty) {
        Err(Cause::WrongType(reference, ty))
    } else if !reference.head.is_in_range() {
        Err(Cause::Index(reference))
    } else {
        Ok(())
    }
}
