//! Makes strings and objects for the host, and frees those that nothing refers to.
//!
//! Only the host makes either, and all of a script's handles are in memory while the host runs. So
//! a collection can happen at any allocation, except between the pops of one instruction.

use scriptlift_runtime::{StringHeap, StringId, in_host_float_mode};

use super::entering::arguments;
use super::{State, work};
use crate::entry::{Entry, Head};
use crate::objects::NULL;
use crate::{Error, FaultKind, Object, Type, Value};

impl<H> State<H> {
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Result<u32, FaultKind> {
        if !StringHeap::admits(text.len(), self.core.limits()) {
            return Err(FaultKind::StringLength);
        }
        self.collect_if_due()?;
        self.charge_string(text.len());
        Ok(self.strings.add(text).0)
    }

    #[inline]
    pub(crate) fn collect_if_due(&mut self) -> Result<(), FaultKind> {
        if self.strings.is_collection_due() && !self.collect() {
            Err(FaultKind::Memory)
        } else {
            Ok(())
        }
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
        let before = objects.records.all.capacity();
        let object = objects.create(&self.program.layout, class, origin);
        if before != objects.records.all.capacity() {
            self.core.invalidate_native_frames();
        }
        Ok(object)
    }

    /// Collects although too little has been made since the last time to pay for it.
    pub(crate) fn force_collection(&mut self) {
        self.collect();
        let objects = &self.memory.objects;
        let live = objects.all().count() * work::OBJECT + objects.live_bytes() / size_of::<u32>();
        self.charge_afterwards(live + self.memory.cells.len());
    }

    /// Returns whether the strings that are left are within their limit.
    pub(crate) fn collect(&mut self) -> bool {
        let (layout, thread) = (&self.program.layout, &self.core);
        let slots = self.slots_in_use();
        let entries = || {
            let locals = self.raw.saved.iter().flat_map(|saved| &saved.values);
            let waiting = self.stack[..slots].iter().chain(&self.shelved).chain(locals);
            waiting.copied().chain(arguments(
                &self.program,
                self.calling,
                &thread.registers.arguments,
            ))
        };
        let (cells, marked) = (&self.memory.cells, &self.marked);
        let in_cells =
            |cell: &u32| [cells[*cell as usize], marked.get(*cell as usize).copied().unwrap_or(0)];

        let held = entries().filter(|e| e.head.is_member() || e.head == Head::value(Type::Object));
        let current =
            thread.frames().iter().map(|frame| frame.extra).chain([thread.registers.current]);
        let objects = layout.object_cells.iter().flat_map(in_cells);
        let freed = self
            .memory
            .objects
            .collect(layout, objects.chain(held.map(|entry| entry.data)).chain(current));

        let held = entries().filter(|entry| entry.head == Head::value(Type::Text));
        let texts = layout.text_cells.iter().flat_map(in_cells).chain(held.map(|entry| entry.data));
        // The heap puts off its next collection in proportion to the roots that it is given. These
        // empty strings stand for the objects and frames that have been looked at.
        let looked_at =
            self.memory.objects.bodies.len() + layout.object_cells.len() + thread.frames().len();
        let ballast = std::iter::repeat_n(StringId::default(), looked_at);
        let is_within_limit = self.strings.collect(
            texts.map(StringId).chain(self.memory.objects.texts(layout)).chain(ballast),
            self.core.limits(),
        );
        self.report_freed(freed);
        is_within_limit
    }

    pub(super) fn report_freed(&mut self, freed: Vec<(Object, u64)>) {
        freed.iter().for_each(|(object, _)| _ = self.keepers.callbacks.remove(object));
        if let Some(on_free) = &mut self.keepers.on_free {
            for (object, tag) in freed {
                in_host_float_mode(|| on_free(&mut self.data, object, tag));
            }
        }
    }

    /// The number of strings and objects that have been made and not freed.
    #[cfg(feature = "generate")]
    pub(crate) fn census(&self) -> usize {
        self.strings.live_strings() + self.memory.objects.all().count()
    }

    /// A host's value, as scripts hold it. It must be stored before anything else is made.
    #[inline]
    pub(crate) fn import(&mut self, value: &Value) -> Result<Entry, Error> {
        Ok(match value {
            Value::Void => Entry::default(),
            Value::Int(int) => Entry::value(Type::Int, *int as u32),
            Value::Float(float) => Entry::value(Type::Float, float.to_bits()),
            Value::Text(text) => {
                Entry::value(Type::Text, self.add_text(text).map_err(|_| Error::OutOfMemory)?)
            }
            Value::Object(None) => Entry::value(Type::Object, NULL),
            Value::Object(Some(object)) => Entry::value(Type::Object, self.object_index(*object)?),
        })
    }

    /// A script's value, as the host holds it.
    #[inline]
    pub(crate) fn export(&self, ty: Type, word: u32) -> Value {
        match ty {
            Type::Int => Value::Int(word as i32),
            Type::Float => Value::Float(f32::from_bits(word)),
            Type::Text => Value::Text(self.strings.get(StringId(word)).into()),
            Type::Object => Value::Object(self.memory.objects.export(word)),
        }
    }

    #[inline]
    pub(crate) fn object_index(&self, object: Object) -> Result<u32, Error> {
        self.memory.objects.import(object).ok_or(Error::ReleasedObject)
    }
}
