//! Makes strings and objects for the host, and frees those that nothing refers to.
//!
//! Only the host makes either, and all of a script's handles are in memory while the host runs. So
//! a collection can happen at any allocation, except between the pops of one instruction.

use scriptlift_common::recording::Each;
use scriptlift_runtime::{Assumption, in_host_float_mode};

use super::entering::arguments;
use super::{Action, State, work};
use crate::entry::{Entry, Head};
use crate::objects::{NO_CLASS, NULL};
use crate::strings::Strings;
use crate::{Error, FaultKind, Object, Symbol, Type, Value, ValueRef};

impl<H> State<H> {
    #[inline(always)]
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Result<u32, FaultKind> {
        self.collect_if_due()?;
        self.add_text_without_collecting(text)
    }

    #[inline(always)]
    pub(super) fn add_text_without_collecting(&mut self, text: &[u8]) -> Result<u32, FaultKind> {
        if !Strings::admits(text.len(), self.core.limits()) {
            return Err(FaultKind::StringLength);
        }
        self.charge_string(text.len());
        Ok(self.memory.strings.add(text))
    }

    #[inline(always)]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), FaultKind> {
        if self.memory.strings.is_collection_due() { self.make_room_for_strings() } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn make_room_for_strings(&mut self) -> Result<(), FaultKind> {
        if self.collect_strings() {
            return Ok(());
        }
        // Objects that nobody holds may still count strings. No callback of the host's may run here, since
        // the text that is to be copied can be the host's own, so it hears of them at the next collection.
        self.free_objects();
        if self.collect_strings() { Ok(()) } else { Err(FaultKind::Memory) }
    }

    pub(crate) fn add_object(&mut self, class: u32, origin: u32) -> Result<Object, Error> {
        let size = self
            .program
            .layout
            .classes
            .get(class as usize)
            .map_or(0, |class| class.size as usize * size_of::<u32>());
        let (room, objects) =
            (self.core.limits().heap_limit().saturating_sub(size), &self.memory.objects);
        // Waiting for this many releases keeps the work for each one constant.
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

    /// Collects although too little has been made since the last time to pay for it.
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

    /// Gives `visit` the entries in the first `slots` of the stack, those that have been set aside, and the arguments of
    /// the host calls in progress, until it returns true. Returns whether it has.
    #[inline(always)]
    fn any_live_entry(&self, slots: usize, mut visit: impl FnMut(Entry) -> bool) -> bool {
        let mut any_in = |entries: &[Entry]| entries.iter().any(|&entry| visit(entry));
        any_in(&self.stack[..slots])
            || any_in(&self.shelved)
            || self.locals.saved.iter().any(|saved| any_in(&saved.values))
            || arguments(&self.program, self.calling, &self.core.registers.arguments).any(visit)
    }

    /// Adds to `roots` what some cells hold now, and what they held at the host's last mark.
    fn add_cells<'a>(&self, roots: &mut Vec<u32>, cells: impl Iterator<Item = &'a u32> + Clone) {
        for values in [&self.memory.cells, &self.marked] {
            if !values.is_empty() {
                roots.extend(cells.clone().map(|&cell| values[cell as usize]));
            }
        }
    }

    /// Gives `visit` each object that scripts refer to otherwise than by a variable, until it returns true. Returns
    /// whether it has.
    #[inline(always)]
    fn any_uncounted_object(&self, mut visit: impl FnMut(u32) -> bool) -> bool {
        if visit(self.core.registers.current)
            || self.core.frames().iter().any(|frame| visit(frame.extra))
            || self.raw.typed_calls.iter().any(|call| visit(call.current))
        {
            return true;
        }
        // A popped slot that a return brings back has lost its object.
        self.any_live_entry(
            self.core.height() as usize,
            #[inline(always)]
            |entry| {
                (entry.head.is_member() || entry.head == Head::value(Type::Object))
                    && visit(entry.data)
            },
        )
    }

    /// Whether a variable, an entry of the stack or a call in progress refers to an object.
    pub(crate) fn is_referenced(&self, object: u32) -> bool {
        let mut cells = self.program.layout.object_cells.iter();
        self.any_uncounted_object(|other| other == object)
            || cells.any(|&cell| self.memory.cells[cell as usize] == object)
    }

    /// Starts to watch an object, and to count the variables that refer to each.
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

    #[cold]
    fn start_counting(&mut self) {
        self.core.registers.counts_objects = 1;
        self.core.invalidate(Assumption::Uncounted);
        self.core.invalidate_native_frames();
        self.memory.count_references(&self.program.layout);
    }

    /// Takes one of the watched objects that scripts do not refer to, and stops watching it. Of several it takes the
    /// lowest, since the order of the candidates depends on the engine.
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

    /// Whether [`next_unreferenced`](Self::next_unreferenced) could give this object.
    pub(super) fn is_watched_and_unreferenced(&self, object: u32) -> bool {
        self.memory.references.is_candidate(object)
            && !self.any_uncounted_object(|other| other == object)
    }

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

    fn free_objects(&mut self) {
        let (layout, mut roots) = (&self.program.layout, std::mem::take(&mut self.roots));
        self.add_cells(&mut roots, layout.object_cells.iter());
        self.any_uncounted_object(|object| {
            roots.push(object);
            false
        });
        let (strings, frames) = (&mut self.memory.strings, self.core.native_frames());
        let freed = self.memory.objects.collect(layout, roots.drain(..), strings, frames);
        self.memory.references.forget_freed(&self.memory.objects);
        self.freed.extend(freed);
        self.roots = roots;
    }

    /// Frees strings, and looks at no object. Returns whether those that are left are within their limit.
    fn collect_strings(&mut self) -> bool {
        let mut roots = std::mem::take(&mut self.roots);
        self.add_cells(&mut roots, self.program.layout.text_variables.iter());
        self.add_cells(&mut roots, self.memory.written_texts.iter());
        // Every entry and frame counts as a root, so that the next collection waits in proportion to them.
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
            self.keepers.callbacks.remove(&object);
            if let Some(on_free) = &mut self.keepers.on_free {
                in_host_float_mode(|| on_free(&mut self.data, object, tag));
            }
        }
    }

    /// The number of strings and objects that have been made and not freed.
    #[cfg(feature = "generate")]
    pub(crate) fn census(&self) -> usize {
        self.memory.strings.live_count() + self.memory.objects.all().count()
    }

    /// A host's value, as scripts hold it. It must be stored before anything else is made.
    #[inline(always)]
    pub(crate) fn import(&mut self, value: ValueRef<'_>) -> Result<Entry, Error> {
        Ok(match value {
            ValueRef::Void => Entry::default(),
            ValueRef::Int(int) => Entry::value(Type::Int, int as u32),
            ValueRef::Float(float) => Entry::value(Type::Float, float.to_bits()),
            ValueRef::Text(text) => {
                Entry::value(Type::Text, self.add_text(text).map_err(|_| Error::OutOfMemory)?)
            }
            ValueRef::Object(None) => Entry::value(Type::Object, NULL),
            ValueRef::Object(Some(object)) => {
                Entry::value(Type::Object, self.object_index(object)?)
            }
        })
    }

    /// A script's value, as the host borrows it.
    #[inline(always)]
    pub(crate) fn lend(&self, ty: Type, word: u32) -> ValueRef<'_> {
        match ty {
            Type::Int => ValueRef::Int(word as i32),
            Type::Float => ValueRef::Float(f32::from_bits(word)),
            Type::Text => ValueRef::Text(self.memory.strings.get(word)),
            Type::Object => ValueRef::Object(self.memory.objects.export(word)),
        }
    }

    /// A script's value, as the host holds it.
    #[inline]
    pub(crate) fn export(&self, ty: Type, word: u32) -> Value {
        self.lend(ty, word).into()
    }

    #[inline]
    pub(crate) fn object_index(&self, object: Object) -> Result<u32, Error> {
        match self.memory.objects.import(object) {
            Some(index) => Ok(index),
            None => Err(Error::ReleasedObject),
        }
    }
}
