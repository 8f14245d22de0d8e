//! The *leaves*: helpers that do not need the machine's state to be in memory. Each handles one common case, or
//! *declines* by returning `None` and changing nothing. A leaf that has no result returns 0.

use scriptlift_runtime::register_offset;

use super::State;
use crate::builtins::Builtin;
use crate::heap::{ENTRY_BYTES, Key, Life, RECORD_BYTES};
use crate::slot::{Slot, Tag};
use crate::work;
use crate::world::{Location, World};

impl<H> State<H> {
    /// Reads an array's element, whose key is known to be valid, into [`World::answer`]. Returns the offset of that
    /// slot in the context. `array` is the array's index in the heap, and `tag` and `word` are the key's type and
    /// contents. It never returns `None`, even for a missing element.
    #[inline(always)]
    pub(super) fn find(&mut self, array: u32, tag: Tag, word: u32) -> Option<u32> {
        let world = self.world_mut();
        world.answer.set(world.heap.arrays[array].contents.get(Key::valid(tag, word)));
        Some(register_offset!(World, answer) as u32)
    }

    /// Returns the string that is the byte at `index` of a string. It declines if the index is out of range.
    #[inline(always)]
    pub(super) fn character(&mut self, string: u32, index: u32) -> Option<u32> {
        let heap = &mut self.world_mut().heap;
        let byte = *heap.strings.get(string).get(index as usize)?;
        Some(heap.character(byte).word)
    }

    /// Returns 1 if a value is neither undefined nor a removed entity, and otherwise 0. `tag` and `word` are the
    /// value's type and its first word.
    #[inline(always)]
    pub(super) fn is_defined(&mut self, tag: Tag, word: u32) -> Option<u32> {
        let value = Slot::new(tag, word);
        Some((value.is_defined() && !self.world().heap.is_removed(value)).into())
    }

    /// Returns the length of a string, in bytes. It never returns `None`.
    #[inline(always)]
    pub(super) fn length(&mut self, string: u32) -> Option<u32> {
        Some(self.world().heap.strings.get(string).len() as u32)
    }

    /// Counts work against the budget. It declines work that is past the budget, so that the interpreter kills the
    /// thread. Returns `None` when it declines, and `Some(0)` otherwise.
    #[inline(always)]
    pub(super) fn try_charge(&mut self, work: u32) -> Option<u32> {
        // The interpreter charges the same work again, which changes nothing once the budget is used up.
        self.core.charge(work as usize).then_some(0)
    }

    /// Stores the [given](World::given) value in an array that has a single reference, under a key that has been
    /// tested. It declines if that could make a collection due. `array` is the array's index in the heap, and `tag` and
    /// `word` are the key's type and contents.
    #[inline(always)]
    pub(super) fn try_put(&mut self, array: u32, tag: Tag, word: u32) -> Option<u32> {
        let World { heap, given, .. } = self.world_mut();
        if !heap.has_allowance_for(ENTRY_BYTES) {
            return None;
        }
        heap.put(array, Key::valid(tag, word), given.get());
        Some(0)
    }

    /// Stores the [given](World::given) value in a new field of a struct. It declines if the object is an entity or has
    /// the field, if the value is undefined, or if a collection would be due. `object` is the object's index in the
    /// heap, and `name` is the string handle of the field's name.
    #[inline(always)]
    pub(super) fn try_add_field(&mut self, object: u32, name: u32) -> Option<u32> {
        let World { heap, given, .. } = self.world_mut();
        let record = &heap.objects[object];
        let is_new = record.life == Life::Struct && record.fields().find(name).is_none();
        if !(is_new && given.is_defined() && heap.has_allowance_for(ENTRY_BYTES)) {
            return None;
        }
        heap.add_field(object, name, given.get());
        Some(0)
    }

    /// Succeeds if an object lacks a field, and the host need not be asked for it. `object` is the object's index in
    /// the heap, and `name` is the string handle of the field's name.
    #[inline(always)]
    pub(super) fn lacks_field(&mut self, object: u32, name: u32) -> Option<u32> {
        let is_absent = matches!(self.world().locate_field(object, name), Location::Absent);
        (is_absent && self.callbacks.on_unset.is_none()).then_some(0)
    }

    /// Makes a struct, unless a collection would be due or its cost is past the run's budget.
    #[inline(always)]
    pub(super) fn try_new_struct(&mut self) -> Option<u32> {
        if !self.world().heap.has_allowance_for(RECORD_BYTES) {
            return None;
        }
        self.try_charge(Builtin::SpawnStruct.base_work() as u32)?;
        Some(self.world_mut().heap.new_object(Life::Struct, 0).word)
    }

    /// Makes an empty array, unless a collection would be due or its cost is past the run's budget.
    #[inline(always)]
    pub(super) fn try_new_array(&mut self) -> Option<u32> {
        if !self.world().heap.has_allowance_for(RECORD_BYTES) {
            return None;
        }
        self.try_charge(work::ALLOCATION as u32)?;
        Some(self.world_mut().heap.empty_array().word)
    }
}
