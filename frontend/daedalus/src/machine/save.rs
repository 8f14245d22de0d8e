//! Saves and restores a machine's variables and objects. A save has no frames, since no script is ever suspended.

use scriptlift_runtime::save::{self, Restored, SaveError, SavedStrings, require};
use serde::{Deserialize, Serialize};

use super::State;
use crate::Type;
use crate::objects::{Backing, Field, NO_CLASS, NULL, ObjectBody, Objects};
use crate::program::{Layout, Storage};

const KIND: &str = "a daedalus machine";
/// The version of the save format. Version 1 holds a [`Saved`]. Version 2 adds the indices of the objects whose members
/// the host stores.
const VERSION: u32 = 2;
const BAD_OBJECT: &str = "an object is not of its class";

/// The contents of a save. An int or a float is saved as its word, a string as its number in `strings`, and an object
/// as its index.
#[derive(Serialize, Deserialize)]
struct Saved {
    strings: SavedStrings,
    /// The symbol, the element and the value of each variable that differs from the file's.
    variables: Vec<(u32, u32, u32)>,
    /// The slots of the object table from index 1 on, each with its generation and its object, if it has one.
    objects: Vec<(u32, Option<SavedObject>)>,
}

/// One object in a save. Its fields mean what those of [`ObjectBody`] do.
#[derive(Serialize, Deserialize)]
struct SavedObject {
    origin: u32,
    holds: u32,
    tag: u64,
    /// The object's cells, in the order of its class's members in the file. It is `None` for a classless object.
    members: Option<Vec<u32>>,
}

impl<H> State<H> {
    /// Encodes the objects, and the variables that differ from their initial values, as a save. Fails while a script is
    /// running.
    pub(crate) fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.core.require_idle()?;
        let layout = &self.program.layout;
        let mut strings = SavedStrings::default();
        let mut text = |word: u32| strings.add(word, self.memory.strings.get(word));

        let changed = (0..)
            .zip(&self.memory.cells)
            .filter(|&(cell, &word)| word != layout.cells[cell as usize]);
        let variable = |(cell, &word): (u32, &u32)| {
            let (symbol, ty) = layout.cell(cell);
            let element = cell - layout.first_cell(symbol).unwrap_or(cell);
            let value = if ty == Type::Text { text(word) } else { word };
            (symbol, element, value)
        };
        let variables = changed.map(variable).collect();

        let object = |body: &ObjectBody| {
            let members = layout.classes.get(body.class as usize).map(|class| {
                let mut cells = body.cells.to_vec();
                for cell in class.texts.iter().cloned().flatten() {
                    cells[cell as usize] = text(cells[cell as usize]);
                }
                cells
            });
            (
                body.generation,
                body.exists().then_some(SavedObject {
                    origin: body.origin,
                    holds: body.holds,
                    tag: body.tag,
                    members,
                }),
            )
        };
        let objects = self.memory.objects.bodies[1..].iter().map(object).collect();
        let bodies = self.memory.objects.bodies.iter().zip(0..);
        let in_host: Vec<u32> =
            bodies.filter(|(body, _)| body.lives_in_host()).map(|(_, index)| index).collect();
        let state = (Saved { strings, variables, objects }, in_host);
        Ok(save::write_version(VERSION, KIND, &[self.program.fingerprint()], &state))
    }

    /// Replaces the variables, objects and strings by those in `save`, and tells the host that the old objects are
    /// freed. The whole save is checked first, so nothing changes on an error. Fails while a script is running.
    pub(crate) fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.core.require_idle()?;
        let program = self.program.clone();
        let limits = *self.core.limits();
        let (version, state) = save::open(save, VERSION, KIND, &[program.fingerprint()])?;
        let (Saved { strings, variables, objects: saved }, mut in_host): (_, Vec<u32>) =
            if version == 1 { (save::decode(state)?, Vec::new()) } else { save::decode(state)? };
        let layout = &program.layout;
        let mut heap = self.memory.strings.emptied();
        let texts = strings.restore(&limits, |text| heap.add(text))?;

        let mut objects = Objects::new(layout);
        for ((generation, object), index) in saved.into_iter().zip(1..) {
            require(
                (generation % 2 == 1) == object.is_some(),
                "an object's place is both free and taken",
            )?;
            let mut body = ObjectBody::vacant(generation);
            if let Some(object) = object {
                restore_object(layout, &mut body, object, &texts)?;
            }
            if version == 1 && self.seems_to_have_lived_in_struct(&body) {
                in_host.push(index);
            }
            for string in body.texts(layout) {
                heap.retain(string);
            }
            objects.place(layout, index, body, self.core.native_frames());
            if objects.bytes() / 2 > limits.heap_limit() {
                return Err(SaveError::Limit("the heap"));
            }
        }
        for index in in_host {
            let exists = objects.bodies.get(index as usize).is_some_and(ObjectBody::exists);
            require(exists, "an object of the host's does not exist")?;
            objects.set_backing(layout, index, Backing::Waiting, self.core.native_frames());
        }
        objects.take_over_from(&self.memory.objects);
        objects.released = objects.all().filter(|(_, body)| body.holds == 0).count();

        let mut writes = Vec::new();
        for (symbol, element, word) in variables {
            let (ty, cell, is_const) = match layout.storage.get(symbol as usize) {
                Some(&Storage::Cells { ty, first, count, is_const }) if element < count.into() => {
                    (ty, first + element, is_const)
                }
                _ => return Err(SaveError::Impossible("a variable does not exist")),
            };
            let exists =
                word == NULL || objects.bodies.get(word as usize).is_some_and(ObjectBody::exists);
            require(ty != Type::Object || exists, "a variable's object does not exist")?;
            let word = if ty == Type::Text { texts.get(word)? } else { word };
            writes.push((cell, ty, word, is_const));
        }

        self.memory.cells.copy_from_slice(&layout.cells);
        self.memory.references.forget_all();
        if self.memory.references.are_counted() {
            self.memory.count_references(layout);
        }
        for (cell, ty, word, is_const) in writes {
            self.set_cell(cell, ty, word, is_const);
        }
        self.core.set_height(0);
        self.core.registers.current = NULL;
        self.raw.typed_calls.clear();
        self.memory.strings = heap;
        self.marked = Vec::new();
        let replaced = std::mem::replace(&mut self.memory.objects, objects);
        self.memory.set_null_policy(self.memory.null_policy);
        self.freed.extend(replaced.all().map(|(object, body)| (object, body.tag)));
        self.report_freed();
        Ok(())
    }

    /// Guesses whether an object in a save of version 1, which does not say so, was attached to a struct. Such an
    /// object has its class bound to a struct, and has zeros in all the cells that the struct has fields for.
    fn seems_to_have_lived_in_struct(&self, body: &ObjectBody) -> bool {
        let Some(placement) = self.host_storage.placements.get(&body.class) else { return false };
        let cells = placement.fields.iter().zip(&body.cells);
        let mut in_struct = cells.filter(|(field, _)| !matches!(field, Field::Absent)).peekable();
        in_struct.peek().is_some() && in_struct.all(|(_, &word)| word == 0)
    }
}

/// Fills `body` from a saved object, after checking the object against its class. `texts` has the restored strings.
fn restore_object(
    layout: &Layout,
    body: &mut ObjectBody,
    saved: SavedObject,
    texts: &Restored<u32>,
) -> Result<(), SaveError> {
    let class = *layout
        .class_of_symbol
        .get(saved.origin as usize)
        .ok_or(SaveError::Impossible(BAD_OBJECT))?;
    body.origin = saved.origin;
    body.holds = saved.holds;
    body.tag = saved.tag;
    body.class = NO_CLASS;
    let Some(mut cells) = saved.members else { return Ok(()) };
    let number = class.filter(|&class| layout.classes[class as usize].size as usize == cells.len());
    body.class = number.ok_or(SaveError::Impossible(BAD_OBJECT))?;
    for cell in layout.classes[body.class as usize].texts.iter().cloned().flatten() {
        cells[cell as usize] = texts.get(cells[cell as usize])?;
    }
    body.cells = cells.into();
    Ok(())
}
