//! Allocates strings and objects for the host, collects those that nothing refers to, and converts values between the
//! host's form and the scripts'.
//!
//! Only the host allocates, and all of a script's handles are in memory while the host runs. So a collection can happen
//! at any allocation, except between the pops of one instruction.

use scriptlift_common::recording::Each;
use scriptlift_runtime::{Assumption, in_host_float_mode};

use super::entering::arguments;
use super::{Action, State, work};
use crate::objects::{NO_CLASS, NULL};
use crate::stack_entry::{Head, StackEntry};
use crate::strings::Strings;
use crate::{Error, FaultKind, Object, Symbol, Type, Value, ValueRef};

impl<H> State<H> {
    /// Copies `text` into the string heap, after a collection if one is due, and returns its handle.
    #[inline(always)]
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Result<u32, FaultKind> {
        self.collect_if_due()?;
        self.add_text_without_collecting(text)
    }

    /// Copies `text` into the string heap, charges the run for that, and returns the handle. It never collects, so
    /// handles that have been popped stay valid. Fails if the text is too long.
    #[inline(always)]
    pub(super) fn add_text_without_collecting(&mut self, text: &[u8]) -> Result<u32, FaultKind> {
        if !Strings::admits(text.len(), self.core.limits()) {
            return Err(FaultKind::StringLength);
        }
        self.charge_string(text.len());
        Ok(self.memory.strings.add(text))
    }

    /// Collects strings if enough have been made since the last collection. Fails if the live ones are over the limit
    /// on the heap.
    #[inline(always)]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), FaultKind> {
        if self.memory.strings.is_collection_due() { self.make_room_for_strings() } else { Ok(()) }
    }

    /// Collects strings, and then objects too if the strings are still over the limit on the heap. Fails if that does
    /// not help.
    #[cold]
    #[inline(never)]
    fn make_room_for_strings(&mut self) -> Result<(), FaultKind> {
        if self.collect_strings() {
            return Ok(());
        }
        // Unreachable objects may still have counted references to strings. No host callback may run here, since the
        // text that is about to be copied can be the host's own. So the host is told of the freed objects at the next
        // collection.
        self.free_objects();
        if self.collect_strings() { Ok(()) } else { Err(FaultKind::Memory) }
    }

    /// Creates a blank object, after a collection if one is due or memory is short. `class` is the number of its class,
    /// or `NO_CLASS`, and `origin` is the index of the symbol that it is created for.
    pub(crate) fn add_object(&mut self, class: u32, origin: u32) -> Result<Object, Error> {
        let size = self
            .program
            .layout
            .classes
            .get(class as usize)
            .map_or(0, |class| class.size as usize * size_of::<u32>());
        let room = self.core.limits().heap_limit().saturating_sub(size);
        let objects = &self.memory.objects;
        // Waiting for this many releases keeps the amortised cost of each one constant.
        let is_due = objects.released > (objects.bodies.len() + self.memory.cells.len() / 8) / 2;
        if objects.released > 0 && objects.bytes() >= room {
            self.force_collection();
        } else if is_due {
            self.collect();
        }
        self.charge_afterwards(work::OBJECT + size / size_of::<u32>());

        let objects = &mut self.memory.objects;
        if objects.bytes() >= room {
            return Err(Error::OutOfMemory);
        }
        let object = objects.create(&self.program.layout, class, origin, self.core.native_frames());
        let items = (Symbol(origin), class != NO_CLASS);
        self.memory.recorder.query(Action::CreateObject, items, object);
        Ok(object)
    }

    /// Collects garbage although no collection is due, and charges its cost to the run's budget. An ordinary collection
    /// is paid for by the allocations that led to it, but too few have happened here.
    pub(crate) fn force_collection(&mut self) {
        self.collect();
        let objects = &self.memory.objects;
        let live = objects.all().count() * work::OBJECT + objects.live_bytes() / size_of::<u32>();
        self.charge_afterwards(live + self.memory.cells.len());
    }

    /// Frees the objects and the strings that nothing refers to.
    pub(crate) fn collect(&mut self) {
        self.free_objects();
        self.collect_strings();
        if !self.freed.is_empty() {
            let freed = Each(|| self.freed.iter().map(|(object, _)| object));
            self.memory.recorder.action(Action::Free, freed);
        }
        self.report_freed();
    }

    /// Calls `visit` for each live stack entry until it returns true, and returns whether it has. The live entries are
    /// the first `slots` of the stack, those saved for outer runs, the saved locals, and the arguments of the host call
    /// in progress.
    #[inline(always)]
    fn any_live_entry(&self, slots: usize, mut visit: impl FnMut(StackEntry) -> bool) -> bool {
        let mut any_in = |entries: &[StackEntry]| entries.iter().any(|&entry| visit(entry));
        any_in(&self.stack[..slots])
            || any_in(&self.outer_entries)
            || self.locals.saved.iter().any(|saved| any_in(&saved.values))
            || arguments(&self.program, self.calling, &self.core.registers.arguments).any(visit)
    }

    /// Adds to `roots` the current values of `cells`, and the values that they had at the host's last `mark_variables`.
    fn add_cells<'a>(&self, roots: &mut Vec<u32>, cells: impl Iterator<Item = &'a u32> + Clone) {
        for values in [&self.memory.cells, &self.marked] {
            if !values.is_empty() {
                roots.extend(cells.clone().map(|&cell| values[cell as usize]));
            }
        }
    }

    /// Calls `visit` for each object that scripts refer to other than from a variable, until it returns true. Returns
    /// whether it has.
    #[inline(always)]
    fn any_uncounted_object(&self, mut visit: impl FnMut(u32) -> bool) -> bool {
        if visit(self.core.registers.current)
            || self.core.frames().iter().any(|frame| visit(frame.extra))
            || self.raw.typed_calls.iter().any(|call| visit(call.current))
        {
            return true;
        }
        // Slots above the height need no visit: a popped slot that a return brings back has its object set to null.
        self.any_live_entry(
            self.core.height() as usize,
            #[inline(always)]
            |entry| {
                (entry.head.is_member() || entry.head == Head::value(Type::Object))
                    && visit(entry.data)
            },
        )
    }

    /// Returns whether a variable, an entry of the stack or a call in progress refers to an object.
    pub(crate) fn is_referenced(&self, object: u32) -> bool {
        let mut cells = self.program.layout.object_cells.iter();
        self.any_uncounted_object(|other| other == object)
            || cells.any(|&cell| self.memory.cells[cell as usize] == object)
    }

    /// Starts to watch an object, and to count the variables that refer to each object.
    #[inline]
    pub(crate) fn watch(&mut self, object: u32) {
        if self.core.registers.counts_objects == 0 {
            self.start_counting();
        }
        self.memory.references.watch(object);
        if self.memory.recorder.is_on() {
            self.record_watch(object);
        }
    }

    /// Starts counting the variables that refer to each object, and invalidates the native code that does not count.
    #[cold]
    fn start_counting(&mut self) {
        self.core.registers.counts_objects = 1;
        self.core.invalidate(Assumption::Uncounted);
        self.core.invalidate_native_frames();
        self.memory.count_references(&self.program.layout);
    }

    /// Takes one of the watched objects that scripts do not refer to, and stops watching it. If there are several,
    /// takes the lowest index, since the order in which they are found depends on the engine.
    #[inline]
    pub(crate) fn next_unreferenced(&mut self) -> Option<Object> {
        let object = match *self.memory.references.candidates() {
            [] => return None,
            [only] if self.any_uncounted_object(|other| other == only) => return None,
            [only] => only,
            _ => self.lowest_unreferenced_candidate()?,
        };
        self.memory.references.stop_watching(object);
        let object = self.memory.objects.export(object);
        self.memory.recorder.action(Action::Unreferenced, object);
        object
    }

    /// Returns whether [`next_unreferenced`](Self::next_unreferenced) could return this object.
    pub(super) fn is_watched_and_unreferenced(&self, object: u32) -> bool {
        self.memory.references.is_candidate(object)
            && !self.any_uncounted_object(|other| other == object)
    }

    /// Returns the lowest index of a watched object that no variable, stack entry or frame refers to. Returns `None` if
    /// there is no such object.
    #[inline(never)]
    fn lowest_unreferenced_candidate(&mut self) -> Option<u32> {
        let mut unreferenced = std::mem::take(&mut self.roots);
        unreferenced.extend(self.memory.references.candidates());
        self.any_uncounted_object(|object| {
            if self.memory.references.is_candidate(object) {
                unreferenced.retain(|&other| other != object);
            }
            unreferenced.is_empty()
        });
        let lowest = unreferenced.drain(..).min();
        self.roots = unreferenced;
        lowest
    }

    /// Frees the objects that nothing refers to, and queues them to be reported to the host.
    fn free_objects(&mut self) {
        let layout = &self.program.layout;
        let mut roots = std::mem::take(&mut self.roots);
        self.add_cells(&mut roots, layout.object_cells.iter());
        self.any_uncounted_object(|object| {
            roots.push(object);
            false
        });
        let strings = &mut self.memory.strings;
        let frames = self.core.native_frames();
        let freed = self.memory.objects.collect(layout, roots.drain(..), strings, frames);
        self.memory.references.forget_freed(&self.memory.objects);
        self.freed.extend(freed);
        self.roots = roots;
    }

    /// Frees the strings that nothing refers to, without scanning any object. Returns whether the remaining strings are
    /// within the limit on the heap.
    fn collect_strings(&mut self) -> bool {
        let mut roots = std::mem::take(&mut self.roots);
        self.add_cells(&mut roots, self.program.layout.text_variables.iter());
        self.add_cells(&mut roots, self.memory.written_texts.iter());
        // Every stack entry and frame counts as a root, so that the next collection waits in proportion to them.
        self.any_live_entry(self.slots_in_use(), |entry| {
            roots.push(if entry.head == Head::value(Type::Text) { entry.data } else { 0 });
            false
        });
        roots.resize(roots.len() + self.core.frames().len(), 0);
        let is_within_limit = self.memory.strings.collect(&roots, self.core.limits());
        roots.clear();
        self.roots = roots;
        is_within_limit
    }

    /// Tells the host of the objects that have been freed.
    pub(super) fn report_freed(&mut self) {
        for (object, tag) in std::mem::take(&mut self.freed) {
            self.host_storage.callbacks.remove(&object);
            if let Some(on_free) = &mut self.host_storage.on_free {
                in_host_float_mode(|| on_free(&mut self.data, object, tag));
            }
        }
    }

    /// Returns the number of strings and objects that have been made and not freed.
    #[cfg(feature = "generate")]
    pub(crate) fn live_allocations(&self) -> usize {
        self.memory.strings.live_count() + self.memory.objects.all().count()
    }

    /// Converts a host's value to a stack entry. A new string is not yet a root, so the entry must be stored before
    /// anything else is allocated.
    #[inline(always)]
    pub(crate) fn import(&mut self, value: ValueRef<'_>) -> Result<StackEntry, Error> {
        Ok(match value {
            ValueRef::Void => StackEntry::default(),
            ValueRef::Int(int) => StackEntry::value(Type::Int, int as u32),
            ValueRef::Float(float) => StackEntry::value(Type::Float, float.to_bits()),
            ValueRef::Text(text) => {
                StackEntry::value(Type::Text, self.add_text(text).map_err(|_| Error::OutOfMemory)?)
            }
            ValueRef::Object(None) => StackEntry::value(Type::Object, NULL),
            ValueRef::Object(Some(object)) => {
                StackEntry::value(Type::Object, self.object_index(object)?)
            }
        })
    }

    /// Converts a script's word of the type `ty` to a value for the host. A string refers to the machine's own bytes,
    /// and is not copied.
    #[inline(always)]
    pub(crate) fn lend(&self, ty: Type, word: u32) -> ValueRef<'_> {
        match ty {
            Type::Int => ValueRef::Int(word as i32),
            Type::Float => ValueRef::Float(f32::from_bits(word)),
            Type::Text => ValueRef::Text(self.memory.strings.get(word)),
            Type::Object => ValueRef::Object(self.memory.objects.export(word)),
        }
    }

    /// Converts a script's word of the type `ty` to a value for the host, with any text copied.
    #[inline]
    pub(crate) fn export(&self, ty: Type, word: u32) -> Value {
        self.lend(ty, word).into()
    }

    /// Returns the index by which scripts know an object, or an error if the object has been freed.
    #[inline]
    pub(crate) fn object_index(&self, object: Object) -> Result<u32, Error> {
        match self.memory.objects.import(object) {
            Some(index) => Ok(index),
            None => Err(Error::ReleasedObject),
        }
    }
}
