//! Makes strings and objects for the host, and frees those that nothing refers to.
//!
//! Only the host makes either, and all of a script's handles are in memory while the host runs. So
//! a collection can happen at any allocation.

use scriptlift_runtime::{StringHeap, StringId};

use super::State;
use super::entering::arguments;
use crate::entry::{Entry, Head};
use crate::objects::NULL;
use crate::{Error, FaultKind, Object, Type, Value};

impl<H> State<H> {
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Result<u32, FaultKind> {
        if !StringHeap::admits(text.len(), self.core.limits()) {
            return Err(FaultKind::StringLength);
        }
        if self.strings.is_collection_due() && !self.collect() {
            return Err(FaultKind::Memory);
        }
        Ok(self.strings.add(text).0)
    }

    pub(crate) fn add_object(&mut self, class: u32, origin: u32) -> Result<Object, Error> {
        let size = self.program.layout.classes[class as usize].size;
        let limit = self.core.limits().heap_limit();
        let objects = &self.memory.objects;
        // Waiting for this many releases keeps the work for each one constant.
        let is_due = objects.released > (objects.records.len() + self.memory.cells.len() / 8) / 2;
        if is_due || (objects.released > 0 && objects.bytes_with(class, size) > limit) {
            self.collect();
        }
        let objects = &mut self.memory.objects;
        if objects.bytes_with(class, size) > limit {
            return Err(Error::OutOfMemory);
        }
        let before = (objects.records.capacity(), objects.cells.capacity());
        let object = objects.create(class, size, origin);
        if before != (objects.records.capacity(), objects.cells.capacity()) {
            self.core.thread.disturb();
        }
        Ok(object)
    }

    /// Returns whether the strings that are left are within their limit.
    pub(crate) fn collect(&mut self) -> bool {
        let (layout, thread) = (&self.program.layout, &self.core.thread);
        let entries = || {
            let waiting = self.stack[..thread.context.height as usize].iter().chain(&self.shelved);
            waiting.copied().chain(arguments(
                &self.program,
                self.calling,
                &thread.extension.arguments,
            ))
        };
        let (cells, marked) = (&self.memory.cells, &self.marked);
        let in_cells =
            |cell: &u32| [cells[*cell as usize], marked.get(*cell as usize).copied().unwrap_or(0)];

        let held = entries().filter(|e| e.head.is_member() || e.head == Head::value(Type::Object));
        let current =
            thread.frames().iter().map(|frame| frame.extra).chain([thread.extension.current]);
        let objects = layout.object_cells.iter().flat_map(in_cells);
        self.memory
            .objects
            .collect(layout, objects.chain(held.map(|entry| entry.data)).chain(current));

        let held = entries().filter(|entry| entry.head == Head::value(Type::Text));
        let texts = layout.text_cells.iter().flat_map(in_cells).chain(held.map(|entry| entry.data));
        self.strings.collect(
            texts.map(StringId).chain(self.memory.objects.texts(layout)),
            self.core.limits(),
        )
    }

    /// The number of strings and objects that have been made and not freed.
    #[cfg(feature = "generate")]
    pub(crate) fn census(&self) -> usize {
        self.strings.live_strings()
            + self.memory.objects.details.iter().filter(|details| details.exists()).count()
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
