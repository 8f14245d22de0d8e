//! Writes a script file.

use super::{Container, Event, Instruction, Place};
use crate::opcode::Field;
use crate::{Numbering, Type};

/// The bytes of a script file that is being written.
#[derive(Default)]
struct Writer(Vec<u8>);

impl Container {
    /// Returns the bytes of the file. Every opcode must exist in the build of the game that `self.numbering` names.
    pub(crate) fn write(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.table(&self.globals, |out, global| {
            out.0.extend([global.ty as u8, global.name.is_some().into()]);
            if let Some(name) = &global.name {
                out.name(name);
            }
        });
        out.table(&self.pool, |out, &byte| out.0.push(byte));
        out.table(&self.imports, |out, import| {
            out.name(&import.name);
            out.word(import.arguments);
        });
        out.word(self.entry_task);
        out.word(self.entry);
        out.table(&self.tasks, |out, task| {
            out.types(&task.variables);
            out.word(task.parameters);
            out.events(&task.events);
        });
        out.events(&self.events);
        out.table(&self.code, |out, instruction| out.instruction(instruction, self.numbering));
        out.0
    }
}

impl Writer {
    /// Writes a little-endian `u32`.
    fn word(&mut self, word: u32) {
        self.0.extend(word.to_le_bytes());
    }

    /// Writes the number of `items`, and then each item.
    fn table<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.word(items.len() as u32);
        for item in items {
            write(self, item);
        }
    }

    /// Writes a name after its length. A length below 128 takes one byte. Otherwise the first byte has the low seven
    /// bits and its top bit set, and a second byte has the rest.
    fn name(&mut self, name: &[u8]) {
        match name.len() {
            short @ ..128 => self.0.push(short as u8),
            long => self.0.extend([(long % 128 + 128) as u8, (long / 128) as u8]),
        }
        self.0.extend(name);
    }

    /// Writes the number of types, and then one byte for each.
    fn types(&mut self, types: &[Type]) {
        self.table(types, |out, &ty| out.0.push(ty as u8));
    }

    /// Writes a table of event handlers: for each, the event's id, the start position and the parameters' types.
    fn events(&mut self, events: &[Event]) {
        self.table(events, |out, event| {
            out.word(event.id);
            out.word(event.position);
            out.types(&event.parameters);
        });
    }

    /// Writes one argument of a host call: its number, and a byte that is 1 for a task's variable and 0 for a stack
    /// slot.
    fn argument(&mut self, place: &Place) {
        self.word(place.number);
        self.0.push(place.is_task.into());
    }

    /// Writes an instruction's opcode and then its fields. `numbering` says which build of the game's opcode numbers to
    /// use. Panics if that build lacks the opcode.
    fn instruction(&mut self, instruction: &Instruction, numbering: Numbering) {
        let Instruction { opcode, sources, words, types, condition, pops, .. } = instruction;
        let number = opcode.number(numbering).expect("the assembler checks the numbering");
        self.0.extend(number.to_le_bytes());
        let mut places = instruction.places();
        let mut task_flags = 0_u8;
        for (index, place) in instruction.places().take(8).enumerate() {
            if place.is_task {
                task_flags |= 0x80 >> index;
            }
        }
        for field in opcode.fields() {
            match field {
                Field::Source(_) | Field::Destination(_) => {
                    self.word(places.next().expect("each field has its place").number);
                }
                Field::Literal(Type::Bool) => self.0.push(words[0] as u8),
                Field::Literal(Type::Vector) => {
                    for &word in words {
                        self.word(word);
                    }
                }
                Field::Literal(_) | Field::Target | Field::Number => self.word(words[0]),
                Field::Global | Field::Task | Field::Component => self.word(words[0]),
                Field::Types => self.types(types),
                Field::Import => {
                    self.word(words[0]);
                    for place in sources {
                        self.argument(place);
                    }
                }
                Field::Method => {
                    self.word(words[0]);
                    self.table(&sources[1..], Self::argument);
                }
                Field::Condition => {
                    self.0.push((*condition).into());
                    self.0.extend((*pops as u16).to_le_bytes());
                }
                Field::SourceFlag => self.0.push(task_flags >> 7),
                Field::ComponentFlags => self.0.push(task_flags >> 7 | u8::from(*pops == 0) << 1),
                Field::GlobalFlags => self.0.push((*pops == 0).into()),
                Field::Flags => self.0.push(task_flags | *pops as u8),
            }
        }
    }
}
