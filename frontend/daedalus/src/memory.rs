//! Reads and writes through the entries of the data stack, with every check in its order.

use crate::entry::{Entry, Head};
use crate::objects::{NULL, Objects};
use crate::program::{Layout, Member};
use crate::{FaultKind, Symbol, Type};

/// The accesses to null that are kept until the host takes them.
const MAX_NULL_LOG: usize = 1024;

/// What happens when a script uses a member of null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NullPolicy {
    /// A read gives the default and a write does nothing. The games' scripts need this.
    #[default]
    Allow,
    /// The same, and the access is kept for
    /// [`take_null_accesses`](crate::Store::take_null_accesses).
    Log,
    /// It is a fault.
    Fault,
}

/// A tolerated use of a member of null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NullAccess {
    /// The member.
    pub member: Symbol,
    /// The address of the instruction that read or wrote it.
    pub position: u32,
}

/// A machine's variables and objects.
pub(crate) struct Memory {
    pub(crate) cells: Vec<u32>,
    pub(crate) objects: Objects,
    members: Vec<Member>,
    pub(crate) null_policy: NullPolicy,
    pub(crate) null_log: Vec<NullAccess>,
    pub(crate) ignore_const: bool,
}

/// What a write has done.
pub(crate) enum Written {
    Plainly,
    /// It has changed this constant cell, which native code may have folded.
    Constant(u32),
}

impl Memory {
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            cells: layout.cells.clone(),
            objects: Objects::new(layout),
            members: layout.members.clone(),
            null_policy: NullPolicy::default(),
            null_log: Vec::new(),
            ignore_const: false,
        }
    }

    /// Reads a popped entry as `ty`, for the instruction at `position`.
    #[inline(always)]
    pub(crate) fn read(&mut self, entry: Entry, ty: Type, position: u32) -> Result<u32, FaultKind> {
        if entry.head.is_value_of(ty) {
            Ok(entry.data)
        } else if entry.head.is_cell_of(ty) {
            Ok(self.cells[entry.data as usize])
        } else {
            self.read_other(entry, ty, position)
        }
    }

    #[inline(never)]
    fn read_other(&mut self, entry: Entry, ty: Type, position: u32) -> Result<u32, FaultKind> {
        if let Some(value) = self.read_member(entry, ty) {
            Ok(value)
        } else if ty == Type::Object || !entry.head.is_reference() {
            Err(FaultKind::Type)
        } else if entry.head.is_member() && entry.data == NULL {
            self.tolerate_null(entry.head, position).map(|()| 0)
        } else {
            check(entry.head, ty).and(Err(FaultKind::Class))
        }
    }

    /// Reads a member, unless there is anything to fault or to log.
    #[inline]
    pub(crate) fn read_member(&self, entry: Entry, ty: Type) -> Option<u32> {
        self.locate(entry, ty).map(|(read, _)| self.objects.cells[read])
    }

    /// The cells in which to read and to write a member, unless that needs the slow path.
    #[inline]
    fn locate(&self, entry: Entry, ty: Type) -> Option<(usize, usize)> {
        if !entry.head.is_member_of(ty) {
            return None;
        }
        let member = self.members[entry.head.member()];
        let record = self.objects.records[entry.data as usize];
        let cell = |first: u32| (first + member.offset + entry.head.element()) as usize;
        record.admits(member.class).then(|| (cell(record.read), cell(record.write)))
    }

    /// Replaces the value that `target` refers to by what `change` makes of it.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        target: Entry,
        ty: Type,
        position: u32,
        change: impl FnOnce(u32) -> Result<u32, FaultKind>,
    ) -> Result<Written, FaultKind> {
        // Nothing protects an object's cell.
        if target.head == Head::cell(ty) || (ty == Type::Object && target.head.is_cell_of(ty)) {
            let cell = &mut self.cells[target.data as usize];
            *cell = change(*cell)?;
            return Ok(Written::Plainly);
        }
        self.write_other(target, ty, position, change)
    }

    #[inline(never)]
    fn write_other(
        &mut self,
        target: Entry,
        ty: Type,
        position: u32,
        change: impl FnOnce(u32) -> Result<u32, FaultKind>,
    ) -> Result<Written, FaultKind> {
        if ty == Type::Object {
            return Err(FaultKind::Type);
        }
        if target.head.is_const() && !self.ignore_const {
            return Err(FaultKind::Const);
        }
        if let Some((read, write)) = self.locate(target, ty) {
            self.objects.cells[write] = change(self.objects.cells[read])?;
        } else if target.head.is_cell_of(ty) {
            let cell = &mut self.cells[target.data as usize];
            let value = change(*cell)?;
            if std::mem::replace(cell, value) != value {
                return Ok(Written::Constant(target.data));
            }
        } else if target.head.is_member() && target.data == NULL {
            self.tolerate_null(target.head, position)
                .map_err(|null| check(target.head, ty).err().unwrap_or(null))?;
        } else {
            check(target.head, ty).and(Err(FaultKind::Class))?;
        }
        Ok(Written::Plainly)
    }

    #[cold]
    fn tolerate_null(&mut self, member: Head, position: u32) -> Result<(), FaultKind> {
        match self.null_policy {
            NullPolicy::Fault => return Err(FaultKind::Null),
            NullPolicy::Log if self.null_log.len() < MAX_NULL_LOG => {
                let member = Symbol(self.members[member.member()].symbol);
                self.null_log.push(NullAccess { member, position });
            }
            _ => {}
        }
        Ok(())
    }
}

/// The checks of a reference that come before that of its object's class.
fn check(reference: Head, ty: Type) -> Result<(), FaultKind> {
    match (reference.has_type(ty), reference.is_in_range()) {
        (false, _) => Err(FaultKind::Type),
        (true, false) => Err(FaultKind::Index),
        (true, true) => Ok(()),
    }
}

/// What popping an empty stack as `ty` gives.
#[inline]
pub(crate) fn read_nothing(ty: Type) -> Result<u32, FaultKind> {
    matches!(ty, Type::Int | Type::Float).then_some(0).ok_or(FaultKind::Empty)
}
