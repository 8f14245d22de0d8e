//! Writes a machine as a save.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{self, SaveError, SavedFrame, SavedStrings};

use super::{KIND, Life, Listener, Object, Saved, Thread, Value, Wants, scripts};
use crate::heap::Registration;
use crate::machine::State;
use crate::slot::{Slot, Tag};
use crate::world::{self, Status, World};
use crate::{Program, heap};

/// Converts a machine's state to a [`Saved`], and collects the strings that it uses.
struct Writer<'a> {
    program: &'a Program,
    world: &'a World,
    strings: SavedStrings,
}

impl<H> State<H> {
    /// Encodes the machine as a save. Fails while a script is running.
    pub(crate) fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.core.require_idle()?;
        let writer = Writer {
            program: &self.program,
            world: self.world(),
            strings: SavedStrings::default(),
        };
        Ok(save::write(KIND, &scripts(&self.program), &writer.world()))
    }
}

impl Writer<'_> {
    /// Converts the whole machine to its saved form. Hash maps are sorted, so that equal states give equal saves.
    fn world(mut self) -> Saved {
        let world = self.world;
        let heap = &self.world.heap;
        let mut dvars: Vec<_> =
            world.dvars.iter().map(|(&name, value)| (name, value.to_vec())).collect();
        dvars.sort_unstable();
        // The pinned strings are the names that the host has bound.
        let mut pins: Vec<_> =
            heap.pins.iter().filter(|((tag, _), _)| *tag != Tag::String).collect();
        pins.sort_unstable_by_key(|&(&(tag, word), _)| (tag as u32, word));
        let mut threads: Vec<_> = (0..world.threads.places()).map(|_| None).collect();
        for (number, script_thread) in world.threads.all() {
            let frames =
                script_thread.frames.frames().iter().map(|&frame| self.frame(frame)).collect();
            threads[number as usize] = Some(Thread {
                frames,
                slots: script_thread.values().iter().map(|&slot| self.value(slot)).collect(),
            });
        }
        let mut redirects = Vec::new();
        for function in 0..world.routes.len() as u32 {
            let target = world.lasting_route(function).target;
            if target != function {
                redirects.push((function, target));
            }
            if world.bypassed.contains_key(&function) {
                redirects.push((function, function));
            }
        }

        Saved {
            ticks: world.threads.now(),
            errors: world.errors,
            seed: world.seed,
            jumps_left: world.jumps_left,
            dvars,
            redirects,
            trees: self
                .program
                .trees
                .iter()
                .map(|&(name, word)| (self.string(name), world.links[word as usize]))
                .collect(),
            game: self.value(world.game),
            objects: heap.objects.describe(|object| self.object(object)),
            arrays: heap.arrays.describe(|array| {
                array
                    .contents
                    .entries()
                    .map(|(key, value)| (self.value(key.value()), self.value(value)))
                    .collect()
            }),
            pins: pins
                .into_iter()
                .map(|(&(tag, word), &count)| (self.value(Slot::new(tag, word)), count))
                .collect(),
            removed: world.removed.clone(),
            threads,
            free_threads: world.threads.free.clone(),
            turns: world.threads.turns().collect(),
            strings: self.strings,
        }
    }

    /// Adds the string with this handle to the save, and returns its number there.
    fn string(&mut self, string: u32) -> u32 {
        self.strings.add(string, self.world.heap.strings.get(string))
    }

    /// Converts a slot to its saved form.
    fn value(&mut self, slot @ Slot { tag, word, .. }: Slot) -> Value {
        match tag {
            Tag::Undefined => Value::Undefined,
            Tag::Int => Value::Int(word as i32),
            Tag::Float => Value::Float(f32::from_bits(word)),
            Tag::Vector => Value::Vector(slot.as_vector().unwrap_or_default()),
            Tag::String => Value::String(self.string(word)),
            Tag::Localized => Value::Localized(self.string(word)),
            Tag::Hash => Value::Hash(word),
            Tag::Function => Value::Function(word),
            Tag::Animation => Value::Animation(self.string(word)),
            Tag::Object => Value::Object(word),
            Tag::Array => Value::Array(word),
            Tag::Marker => Value::Marker,
        }
    }

    /// Converts a frame to its saved form, whose position is an offset in the file.
    fn frame(&self, frame: Frame) -> SavedFrame {
        let offsets = &self.program.functions[frame.function as usize].body.offsets;
        SavedFrame { position: offsets[frame.position as usize], ..frame.into() }
    }

    /// Converts a field to its saved name and value. One that is in the host's struct, or waits for it, gets a
    /// placeholder.
    fn field(&mut self, field: &heap::TableEntry<Slot>) -> (u32, Value) {
        let name = self.string(field.name());
        (name, if field.key == field.name() { self.value(field.value) } else { Value::InStruct })
    }

    /// Converts an object to its saved form, without its stale waiters and endons.
    fn object(&mut self, object: &heap::Object) -> Object {
        let fields = object.fields().entries.iter();
        let events = object.events.entries.iter();
        Object {
            life: match object.life {
                heap::Life::Struct => Life::Struct,
                heap::Life::Entity => Life::Entity,
                heap::Life::Removed => Life::Removed,
                heap::Life::Gone => Life::Gone,
            },
            number: object.number,
            fields: fields.map(|field| self.field(field)).collect(),
            events: events
                .map(|event| {
                    (
                        self.string(event.key),
                        event
                            .value
                            .iter()
                            .filter_map(|&listener| self.listener(listener))
                            .collect(),
                    )
                })
                .collect(),
        }
    }

    /// Converts a waiter or an endon to its saved form, or returns `None` if it is stale.
    fn listener(
        &self,
        registration @ Registration { thread, frame, .. }: Registration,
    ) -> Option<Listener> {
        let wants = match (frame, self.world.threads[thread].status) {
            _ if !self.world.threads.is_current(registration, &[]) => return None,
            (Some(depth), _) => {
                return Some(Listener::Endon { thread, frames_under: depth.get() - 1 });
            }
            (None, Status::Waiting { wants: world::Wants::Exactly(count), .. }) => {
                Wants::Exactly(count)
            }
            (None, Status::Waiting { wants: world::Wants::Matching(count), .. }) => {
                Wants::Matching(count)
            }
            (None, _) => Wants::All,
        };
        Some(Listener::Waiter { thread, wants })
    }
}
