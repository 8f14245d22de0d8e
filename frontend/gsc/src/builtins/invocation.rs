//! One call of one of the VM's own builtins: its arguments, what is wrong with them, and its work.

use std::cell::Cell;

use scriptlift_runtime::Text;

use super::{Builtin, Outcome};
use crate::cause::Complaint;
use crate::heap::{Heap, Key};
use crate::interp::Exec;
use crate::ops::text;
use crate::slot::{Slot, Tag, Types};
use crate::{FaultKind, work};

/// A call whose arguments are on top of the stack, the first uppermost.
pub(crate) struct Invocation<'a, 'e> {
    pub(super) exec: &'a mut Exec<'e>,
    pub(super) count: u32,
    /// The [work] that the call has done so far.
    work: Cell<usize>,
    /// The index of the latest argument that has been refused, and the reason.
    complaint: Cell<Option<(u32, Complaint)>>,
}

impl<'a, 'e> Invocation<'a, 'e> {
    /// Starts a call of `builtin` with the top `count` operands as its arguments.
    #[inline(always)]
    pub(crate) fn new(exec: &'a mut Exec<'e>, builtin: Builtin, count: u32) -> Self {
        Self { exec, count, work: Cell::new(builtin.base_work()), complaint: Cell::new(None) }
    }

    /// Ends the call. Returns its cost in units of [work], and the index of the argument to blame with the reason, if
    /// one has been refused.
    #[inline(always)]
    pub(crate) fn finish(self) -> (usize, Option<(u32, Complaint)>) {
        (self.work.get(), self.complaint.get())
    }

    /// Adds `work` units to the call's cost, which is charged to the run's budget when the call ends.
    #[inline]
    pub(super) fn add_work(&self, work: usize) {
        self.work.set(self.work.get() + work);
    }

    /// Blames the argument at `index` for an error, and returns `kind`. `rest` ends a sentence whose subject is the
    /// argument.
    #[cold]
    pub(super) fn refuse(&self, index: u32, kind: FaultKind, rest: &'static str) -> FaultKind {
        self.complaint.set(Some((index, Complaint::Other(rest))));
        kind
    }

    /// Blames the argument at `index` for having none of `types`, and returns the kind of that error.
    #[cold]
    pub(super) fn expected(&self, index: u32, types: Types) -> FaultKind {
        self.complaint.set(Some((index, Complaint::Type(types))));
        FaultKind::Type
    }

    /// Returns an argument, or undefined if it has been left out.
    #[inline]
    pub(super) fn get(&self, index: u32) -> Slot {
        if index < self.count { self.exec.peek(index) } else { Slot::UNDEFINED }
    }

    /// Returns an argument that must have been passed, though it may be undefined.
    pub(super) fn required(&self, index: u32) -> Result<Slot, FaultKind> {
        if index < self.count { Ok(self.get(index)) } else { Err(self.expected(index, Types::ANY)) }
    }

    /// Returns all the arguments, in order.
    pub(super) fn all(&self) -> Vec<Slot> {
        (0..self.count).map(|index| self.get(index)).collect()
    }

    /// Returns an argument that must be an int or a float, as a float.
    #[inline]
    pub(super) fn number(&self, index: u32) -> Result<f32, FaultKind> {
        self.get(index).as_number().map_err(|_| self.expected(index, Types::NUMBER))
    }

    /// Returns an argument that must be an int.
    #[inline]
    pub(super) fn int(&self, index: u32) -> Result<i32, FaultKind> {
        self.word(index, Tag::Int).map(u32::cast_signed)
    }

    /// Returns an int argument, or `default` if it has been left out.
    pub(super) fn int_or(&self, index: u32, default: i32) -> Result<i32, FaultKind> {
        if index < self.count { self.int(index) } else { Ok(default) }
    }

    /// Returns an argument that must be a vector.
    #[inline]
    pub(super) fn vector(&self, index: u32) -> Result<[f32; 3], FaultKind> {
        self.get(index).as_vector().map_err(|_| self.expected(index, Types::VECTOR))
    }

    /// Returns the heap index of an argument that must be an array.
    #[inline]
    pub(super) fn array(&self, index: u32) -> Result<u32, FaultKind> {
        self.word(index, Tag::Array)
    }

    /// Returns the first word of an argument that must have this tag.
    #[inline]
    pub(super) fn word(&self, index: u32, tag: Tag) -> Result<u32, FaultKind> {
        self.get(index).expect(tag).map_err(|_| self.expected(index, tag.into()))
    }

    /// Returns an argument that must be a valid key of an array.
    #[inline]
    pub(super) fn key(&self, index: u32) -> Result<Key, FaultKind> {
        Key::of(self.get(index))
            .map_err(|kind| self.refuse(index, kind, "must be a string or a 24-bit int"))
    }

    /// Returns a copy of an argument's text. Numbers and vectors are formatted.
    pub(super) fn text(&self, index: u32) -> Result<Text, FaultKind> {
        self.with_text(index, |bytes| bytes.into())
    }

    /// Calls `take` with an argument's text, and charges for going through it.
    #[inline]
    pub(super) fn with_text<R>(
        &self,
        index: u32,
        take: impl FnOnce(&[u8]) -> R,
    ) -> Result<R, FaultKind> {
        let heap = &self.exec.world().heap;
        let value = self.get(index);
        self.add_work(work::STRING + work::of_text(heap, value));
        text::with(heap, value, take).map_err(|_| self.expected(index, Types::TEXT))
    }

    /// Returns an argument's text, or its key if it is a localised string.
    pub(super) fn text_or_key(&self, index: u32) -> Result<Text, FaultKind> {
        let heap = &self.exec.world().heap;
        let value = self.get(index);
        if value.tag != Tag::Localized {
            return self
                .text(index)
                .map_err(|_| self.expected(index, Types::TEXT | Types::LOCALIZED));
        }
        self.add_work(work::STRING + work::of_text(heap, value));
        Ok(heap.strings.get(value.word).into())
    }

    #[inline]
    pub(super) fn heap(&mut self) -> &mut Heap {
        &mut self.exec.world_mut().heap
    }

    /// Returns, as a script's int, whether the first argument has this tag.
    pub(super) fn is(&self, tag: Tag) -> Outcome {
        Ok((self.required(0)?.tag == tag).into())
    }
}
