//! A machine's variables, objects and strings, and the fast paths for reading and writing them through stack entries.
//! These paths neither fault nor call the host. They return `None` for any other access, which the machine then makes.

use std::collections::BTreeSet;

use scriptlift_common::recording::Recorder;

use crate::objects::{HostStruct, MemberLocation, NULL, Objects, References};
use crate::program::{Layout, Member};
use crate::stack_entry::{Head, StackEntry};
use crate::strings::Strings;
use crate::{Symbol, Type};

/// What happens when a script uses a member of null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NullPolicy {
    /// A read gives the type's default value, and a write does nothing. The games' scripts need this policy.
    #[default]
    Allow,
    /// The access is tolerated as under [`Allow`](Self::Allow), and is logged for
    /// [`take_null_accesses`](crate::Store::take_null_accesses).
    Log,
    /// The access is a `null` fault.
    Fault,
}

/// A tolerated use of a member of null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NullAccess {
    /// The member that was used.
    pub member: Symbol,
    /// The address of the instruction that read or wrote the member.
    pub position: u32,
}

/// A machine's variables, objects and strings.
pub(crate) struct Memory {
    pub(crate) cells: Vec<u32>,
    pub(crate) objects: Objects,
    pub(crate) references: References,
    pub(crate) strings: Strings,
    /// The cells of the constant strings that have been written.
    pub(crate) written_texts: BTreeSet<u32>,
    members: Vec<Member>,
    pub(crate) null_policy: NullPolicy,
    pub(crate) null_log: Vec<NullAccess>,
    pub(crate) ignore_const: bool,
    /// Whether the host has default callbacks for members.
    pub(crate) has_default_members: bool,
    pub(crate) recorder: Recorder,
}

impl Memory {
    /// Creates memory in which the variables have their initial values, and there are no objects.
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            cells: layout.cells.clone(),
            objects: Objects::new(layout),
            references: References::default(),
            strings: Strings::new(layout.strings.clone()),
            written_texts: BTreeSet::new(),
            members: layout.members.clone(),
            null_policy: NullPolicy::default(),
            null_log: Vec::new(),
            ignore_const: false,
            has_default_members: false,
            recorder: Recorder::default(),
        }
    }

    /// Sets what happens when a script uses a member of null. Native code may read such members directly only under
    /// `Allow`.
    pub(crate) fn set_null_policy(&mut self, policy: NullPolicy) {
        self.null_policy = policy;
        self.objects.records.set_null_is_silent(policy == NullPolicy::Allow);
    }

    /// Reads a stack entry as `ty`. Returns `None` if the read may fault, must be logged or needs the host.
    #[inline(always)]
    pub(crate) fn read(&self, entry: StackEntry, ty: Type) -> Option<u32> {
        if entry.head.is_value_of(ty) {
            Some(entry.data)
        } else if entry.head.is_cell_of(ty) {
            Some(self.cells[entry.data as usize])
        } else {
            self.read_member(entry, ty)
        }
    }

    /// Reads a member that is in the machine or is a word of a struct, or a member of null that needs no logging.
    /// Returns `None` for any other stack entry.
    #[inline(never)]
    pub(crate) fn read_member(&self, entry: StackEntry, ty: Type) -> Option<u32> {
        match self.member_location(entry, ty) {
            Some(MemberLocation::Cell(cell)) => {
                Some(self.objects.bodies[entry.data as usize].cells[cell])
            }
            Some(MemberLocation::Word(host, offset)) => {
                Some(self.read_struct(entry.data, host, offset))
            }
            _ => self.is_silent_null(entry, ty).then_some(0),
        }
    }

    /// Reads a word of an object's struct for a script.
    #[inline(always)]
    pub(crate) fn read_struct(&self, object: u32, host: HostStruct, offset: u32) -> u32 {
        let word = host.read(offset);
        self.recorder.struct_read(object, host.address_of(offset), word);
        word
    }

    /// Writes a word of an object's struct for a script.
    #[inline(always)]
    pub(crate) fn write_struct(&self, object: u32, host: HostStruct, offset: u32, word: u32) {
        host.write(offset, word);
        self.recorder.struct_written(object, host.address_of(offset), word);
    }

    /// Returns whether a stack entry is a member of null that reads as 0 and ignores writes, and is not logged.
    #[inline]
    fn is_silent_null(&self, entry: StackEntry, ty: Type) -> bool {
        entry.head.is_member_of(ty) && entry.data == NULL && self.null_policy == NullPolicy::Allow
    }

    /// Returns where the member that a stack entry refers to is stored. Returns `None` if the entry is no member of the
    /// type `ty`, or if its object lacks the member.
    #[inline(always)]
    pub(crate) fn member_location(
        &self,
        StackEntry { head, data }: StackEntry,
        ty: Type,
    ) -> Option<MemberLocation> {
        if !head.is_member_of(ty) {
            return None;
        }
        let body = &self.objects.bodies[data as usize];
        let member = self.members[head.member()];
        body.member_location(member, head.element(), self.has_default_members)
    }

    /// Replaces the value that `target` refers to by `change(old)`. Returns `None`, and writes nothing, if `change`
    /// returns `None` or if the machine must make the write.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        target: StackEntry,
        ty: Type,
        change: impl FnOnce(u32) -> Option<u32>,
    ) -> Option<()> {
        // An object's cell can be written even if its symbol is flagged constant.
        if ty == Type::Object && target.head.is_cell_of(ty) {
            self.set_object_cell(target.data, change(NULL)?);
            return Some(());
        } else if target.head == Head::cell(ty) {
            let cell = &mut self.cells[target.data as usize];
            *cell = change(*cell)?;
            return Some(());
        }
        self.write_member(target, ty, change)
    }

    /// Stores `object` in the storage word `cell` of an instance or an object variable, and updates the reference
    /// counts if they are kept.
    #[inline(always)]
    pub(crate) fn set_object_cell(&mut self, cell: u32, object: u32) {
        let old = std::mem::replace(&mut self.cells[cell as usize], object);
        if self.references.are_counted() {
            self.count_replacement(old, object);
        }
    }

    /// Updates the reference counts for a variable that held the object `old` and now holds `new`.
    #[inline(never)]
    fn count_replacement(&mut self, old: u32, new: u32) {
        self.references.replace(old, new);
    }

    /// Counts the variables that refer to each object, and keeps counting from now on.
    pub(crate) fn count_references(&mut self, layout: &Layout) {
        self.references.count(layout.object_cells.iter().map(|&cell| self.cells[cell as usize]));
    }

    /// Writes the word with the index `cell` among the members that `object` has in the machine. For a string it also
    /// updates the reference counts.
    #[inline]
    pub(crate) fn set_member_cell(&mut self, object: u32, cell: usize, ty: Type, word: u32) {
        let cell = &mut self.objects.bodies[object as usize].cells[cell];
        if ty == Type::Text {
            self.strings.store_counted(cell, word);
        } else {
            *cell = word;
        }
    }

    /// Does the part of [`write`](Self::write) for a target that is not a writable variable. It writes a member that is
    /// in the machine or is a word of a struct, and skips a tolerated write to null. Any other target gives `None`.
    #[inline(never)]
    fn write_member(
        &mut self,
        target: StackEntry,
        ty: Type,
        change: impl FnOnce(u32) -> Option<u32>,
    ) -> Option<()> {
        if target.head.is_const() {
            return None;
        }
        let Some(location) = self.member_location(target, ty) else {
            return if self.is_silent_null(target, ty) { change(0).map(drop) } else { None };
        };
        match location {
            MemberLocation::Cell(cell) => {
                let word = change(self.objects.bodies[target.data as usize].cells[cell])?;
                self.set_member_cell(target.data, cell, ty, word);
                Some(())
            }
            MemberLocation::Word(host, offset) => {
                let word = change(self.read_struct(target.data, host, offset))?;
                self.write_struct(target.data, host, offset, word);
                Some(())
            }
            MemberLocation::Text(..) | MemberLocation::Callbacks => None,
        }
    }
}
