//! Reads and writes through the entries of the data stack, with every check in its order, and with
//! the host's part in members that it keeps.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::{Assumption, HostError, StringHeap, StringId, Text, in_host_float_mode};

use super::{State, work};
use crate::entry::Entry;
use crate::explanation::Cause;
use crate::fault::Failure;
use crate::objects::{NO_CLASS, NULL, Placement, Spot};
use crate::program::{BARE, Op};
use crate::{
    FaultKind, Members, NullAccess, NullPolicy, Object, Store, Symbol, Type, Value, Variable, ops,
};

/// The accesses to null that are kept until the host takes them.
const MAX_NULL_LOG: usize = 1024;

type GetText<H> = dyn Fn(&H, NonNull<c_void>, usize) -> Result<Text, HostError> + Send;
type SetText<H> = dyn FnMut(&mut H, NonNull<c_void>, usize, &[u8]) -> Result<(), HostError> + Send;
type FreeFn<H> = dyn FnMut(&mut H, Object, u64) + Send;

/// The callbacks that have yet to write a member, and the value for them.
type PendingWrite<H> = (Arc<dyn Members<H>>, Value);

pub(crate) struct Accessors<H> {
    pub(crate) get: Box<GetText<H>>,
    pub(crate) set: Box<SetText<H>>,
}

/// The host's part in objects.
pub(crate) struct Keepers<H> {
    /// By class.
    pub(crate) placements: HashMap<u32, Arc<Placement>>,
    pub(crate) accessors: Vec<Accessors<H>>,
    pub(crate) callbacks: HashMap<Object, Arc<dyn Members<H>>>,
    pub(crate) on_free: Option<Box<FreeFn<H>>>,
}

impl<H> Default for Keepers<H> {
    fn default() -> Self {
        Self {
            placements: HashMap::new(),
            accessors: Vec::new(),
            callbacks: HashMap::new(),
            on_free: None,
        }
    }
}

impl<H> State<H> {
    #[inline]
    pub(crate) fn pop_entry(&mut self) -> Option<Entry> {
        let height = self.core.height();
        let entry = *self.stack.get((height as usize).wrapping_sub(1))?;
        self.core.set_height(height - 1);
        Some(entry)
    }

    /// Pops an entry and reads it, for the instruction at `position`. It may make a string, but never
    /// collects: the caller sees to that before its first pop.
    #[inline]
    pub(crate) fn pop(&mut self, ty: Type, position: u32) -> Result<u32, Failure> {
        match self.pop_entry() {
            Some(entry) => {
                self.memory.read(entry, ty).map_or_else(|| self.read(entry, ty, position), Ok)
            }
            None if matches!(ty, Type::Int | Type::Float) => Ok(0),
            None => Err(FaultKind::Empty.into()),
        }
    }

    /// Reads what the memory does not.
    #[cold]
    fn read(&mut self, entry: Entry, ty: Type, position: u32) -> Result<u32, Failure> {
        let Some(spot) = self.memory.spot(entry, ty) else {
            if ty == Type::Object || !entry.head.is_reference() {
                return Err(Cause::WrongType(entry, ty).into());
            } else if entry.head.is_member() && entry.data == NULL {
                self.tolerate_null(entry, position)?;
                return Ok(0);
            }
            return Err(self.why_unreachable(entry, ty).into());
        };
        let member = self.member_variable(entry);
        let failed = |error| Failure::of_accessor(member.symbol(), error);
        let value = self.fetch(member, spot, ty).map_err(failed)?;
        self.charge_afterwards(work::CALLBACK);
        if let Value::Text(text) = &value {
            self.charge_string(text.len());
        }
        match value {
            Value::Text(text) if !StringHeap::admits(text.len(), self.core.limits()) => {
                Err(FaultKind::StringLength.into())
            }
            Value::Text(text) => Ok(self.strings.add(&text).0),
            value => Ok(self.import(&value).map_err(HostError::from)?.data),
        }
    }

    /// Finishes the assignment at `position`.
    pub(super) fn write(
        &mut self,
        target: Entry,
        op: Op,
        ty: Type,
        value: u32,
        position: u32,
    ) -> Result<(), Failure> {
        let assigned = |old: u32| ops::assigned(op, old as i32, value as i32).map(|new| new as u32);
        if ty == Type::Object && !target.head.is_cell_of(ty) {
            return Err(Cause::WrongType(target, ty).into());
        } else if ty != Type::Object && target.head.is_const() && !self.memory.ignore_const {
            return Err(Cause::Const(target).into());
        }

        if target.head.is_cell_of(ty) {
            self.set_cell(
                target.data,
                assigned(self.memory.cells[target.data as usize])?,
                target.head.is_const(),
            );
        } else if let Some(spot) = self.memory.spot(target, ty) {
            let old = match op {
                Op::StoreInt | Op::Store(_) => 0,
                _ => self
                    .memory
                    .read(target, ty)
                    .map_or_else(|| self.read(target, ty, position), Ok)?,
            };
            let (variable, word) = (self.member_variable(target), assigned(old)?);
            let failed = |error| Failure::of_accessor(variable.symbol(), error);
            let pending = self.put(variable, target.data, spot, ty, word).map_err(failed)?;
            if let Some((members, value)) = pending {
                let outcome =
                    self.call_raw(position, BARE, |call| members.set(call, variable, value));
                return outcome.map_err(|failure| match failure.host_error {
                    Some(error) => failed(error),
                    None => failure,
                });
            }
        } else if target.head.is_member() && target.data == NULL {
            self.tolerate_null(target, position)
                .map_err(|null| check(target, ty).err().unwrap_or(null))?;
        } else {
            return Err(self.why_unreachable(target, ty).into());
        }
        self.core.top_mut().position = position + BARE;
        Ok(())
    }

    /// Why a reference that is no member of null leads to no value of this type.
    fn why_unreachable(&self, reference: Entry, ty: Type) -> Cause {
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

    /// Writes a cell. Native code may have folded it if it `is_const`.
    pub(crate) fn set_cell(&mut self, cell: u32, word: u32, is_const: bool) {
        if std::mem::replace(&mut self.memory.cells[cell as usize], word) != word && is_const {
            self.core.invalidate(Assumption::Constant(cell));
        }
    }

    /// The member that an entry refers to.
    pub(crate) fn member_variable(&self, Entry { head, data }: Entry) -> Variable {
        let symbol = Symbol(self.program.layout.members[head.member()].symbol);
        Variable::new(symbol, head.element() as usize, self.memory.objects.export(data))
    }

    /// The value of a member, which is at `spot`.
    pub(crate) fn fetch(&self, member: Variable, spot: Spot, ty: Type) -> Result<Value, HostError> {
        let object = member.object().expect("null has no spots");
        let value = match spot {
            Spot::Cell(cell) => self.export(
                ty,
                self.memory.objects.bodies[self.object_index(object)? as usize].cells[cell],
            ),
            Spot::Word(host, offset) => self.export(ty, host.read(offset)),
            Spot::Text(host, accessors) => {
                let get = &self.keepers.accessors[accessors as usize].get;
                in_host_float_mode(|| get(&self.data, host.pointer(), member.element()))?.into()
            }
            Spot::Callbacks => {
                in_host_float_mode(|| self.keepers.callbacks[&object].get(Store::of(self), member))?
            }
        };
        match value.ty() {
            None => Ok(self.export(ty, 0)),
            Some(given) if given == ty => Ok(value),
            Some(given) => Err(HostError::new(format!(
                "`{}` is no {given}",
                self.program.info(member.symbol())
            ))),
        }
    }

    /// Writes a member of the object `index`, or gives the callbacks that must, and the value for them.
    pub(crate) fn put(
        &mut self,
        member: Variable,
        index: u32,
        spot: Spot,
        ty: Type,
        word: u32,
    ) -> Result<Option<PendingWrite<H>>, HostError> {
        if matches!(spot, Spot::Text(..) | Spot::Callbacks) {
            self.charge_afterwards(work::CALLBACK);
            if ty == Type::Text {
                self.charge_string(self.strings.get(StringId(word)).len());
            }
        }
        match spot {
            Spot::Cell(cell) => self.memory.objects.bodies[index as usize].cells[cell] = word,
            Spot::Word(host, offset) => host.write(offset, word),
            Spot::Text(host, accessors) => {
                let text = self.strings.get(StringId(word));
                let set = &mut self.keepers.accessors[accessors as usize].set;
                in_host_float_mode(|| set(&mut self.data, host.pointer(), member.element(), text))?;
            }
            Spot::Callbacks => {
                let object = member.object().expect("null has no spots");
                return Ok(Some((self.keepers.callbacks[&object].clone(), self.export(ty, word))));
            }
        }
        Ok(None)
    }

    fn tolerate_null(&mut self, reference: Entry, position: u32) -> Result<(), Cause> {
        match self.memory.null_policy {
            NullPolicy::Fault => return Err(Cause::Null(reference)),
            NullPolicy::Log if self.memory.null_log.len() < MAX_NULL_LOG => {
                let (member, _) = self.program.referent(reference);
                self.memory.null_log.push(NullAccess { member, position });
            }
            _ => {}
        }
        Ok(())
    }
}

/// The checks of a reference that come before that of its object's class.
fn check(reference: Entry, ty: Type) -> Result<(), Cause> {
    match (reference.head.has_type(ty), reference.head.is_in_range()) {
        (false, _) => Err(Cause::WrongType(reference, ty)),
        (true, false) => Err(Cause::Index(reference)),
        (true, true) => Ok(()),
    }
}
