//! Restores a save. It builds and checks a new heap and new threads, and only then gives them to the machine.

use std::num::NonZeroU32;

use hashbrown::HashMap;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{self, BAD_FRAME, SaveError, SavedFrame, require};
use scriptlift_runtime::{Assumption, Bytecode, SuspendedFrames};

use super::inspect::{AllowedCode, Inspector};
use super::{KIND, Life, Listener, Object, Records, Saved, Thread, Value, Wants, scripts};
use crate::Program;
use crate::heap::{self, ANIM, Heap, Key, NOTHING, Registration};
use crate::machine::State;
use crate::slot::{Slot, Tag};
use crate::world::{self, Status, Threads};

const BAD_HANDLE: &str = "a value refers to nothing";
const BAD_WAIT: &str = "a thread does not wait for exactly one thing";

/// Builds a new heap and new threads from a save, and checks each part.
struct Reader<'a> {
    program: &'a Program,
    /// Maps a string's number in the save to its handle in the new heap.
    string: &'a dyn Fn(u32) -> Result<u32, SaveError>,
    heap: Heap,
    threads: Threads,
}

impl<H> State<H> {
    /// Replaces the heap, the threads and the rest of the saved state by those in `save`. The whole save is checked
    /// first, so nothing changes on an error. Fails while a script is running.
    pub(crate) fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.core.require_idle()?;
        let program = self.program.clone();
        let limits = *self.core.limits();
        let saved: Saved = save::read(save, KIND, &scripts(&program))?;
        self.core.require_room_for(saved.threads.iter().flatten().count())?;
        // Nothing in the heap costs less than its description in a save.
        if save.len() / 2 > limits.heap_limit() {
            return Err(SaveError::Limit("the heap"));
        }
        require(saved.ticks.max(saved.errors) < 1 << 63, "a count is too high")?;
        let is_function = |function: u32| function < program.function_count();
        require(saved.redirects.iter().all(|&(from, to)| is_function(from.max(to))), BAD_HANDLE)?;

        let mut heap = self
            .world()
            .heap
            .with_places(generations(&saved.objects, ANIM)?, generations(&saved.arrays, 0)?);
        let string = saved.strings.restore(&limits, |text| heap.strings.intern(text).0)?;
        let string = |number| string.get(number);
        let mut reader = Reader {
            program: &program,
            string: &string,
            heap,
            threads: Threads::at_tick(saved.ticks),
        };
        reader.threads(&saved)?;
        reader.objects(&saved, |name| self.world().host_fields.accessor(name).is_some())?;
        reader.arrays(&saved)?;
        let game = reader.value(saved.game)?;
        let trees = saved.trees.iter().map(|&(name, number)| Ok((string(name)?, number)));
        let trees: HashMap<_, _> = trees.collect::<Result<_, _>>()?;

        let mut inspector = Inspector::new(&program);
        let mut allowed = AllowedCode::Any;
        for (_, script_thread) in reader.threads.all() {
            require(script_thread.status != Status::Active, BAD_WAIT)?;
            allowed = allowed.max(inspector.check(script_thread)?);
        }
        if allowed == AllowedCode::WithoutBuiltinAssumptions {
            let own = program.builtins.iter().filter_map(|&(.., own)| own);
            for own in own {
                self.core.invalidate(Assumption::Constant(own as u32));
            }
        }

        let world = self.world_mut();
        world.heap = reader.heap;
        world.threads = reader.threads;
        world.game = game;
        world.removed = saved.removed;
        world.heap.hold(game);
        world.update_clock();
        world.errors = saved.errors;
        world.seed = saved.seed;
        world.jumps_left = saved.jumps_left.min(world.loop_guard);
        world.dvars = saved.dvars.into_iter().map(|(name, value)| (name, value.into())).collect();
        for function in 0..program.function_count() {
            world.redirect(function, function);
        }
        for (from, to) in saved.redirects {
            if from == to { world.bypass_once(from) } else { world.redirect(from, to) }
        }
        for (name, word) in &program.trees {
            if let Some(&number) = trees.get(name) {
                world.links[*word as usize] = number;
            }
        }
        Ok(())
    }
}

/// Checks the saved records of an arena, and returns their generations. The records up to index `last_fixed` must be in
/// use and in their first generation.
fn generations<T>(records: &Records<T>, last_fixed: u32) -> Result<Vec<u32>, SaveError> {
    let is_valid = |(index, (generation, record)): (usize, &(u32, Option<T>))| {
        (generation % 2 == 1) == record.is_some()
            && (index > last_fixed as usize || *generation == 1)
    };
    require(
        records.len() > last_fixed as usize && records.iter().enumerate().all(is_valid),
        BAD_HANDLE,
    )?;
    Ok(records.iter().map(|&(generation, _)| generation).collect())
}

/// Lists the records that are in use, with their indices, apart from record 0, which is always empty.
fn in_use<T>(records: &Records<T>) -> impl Iterator<Item = (u32, &T)> {
    (0..).zip(records).skip(1).filter_map(|(index, (_, record))| Some((index, record.as_ref()?)))
}

impl Reader<'_> {
    /// Converts a saved value from a thread's stack, where it may be a call's marker, and checks any handle.
    fn operand(&self, value: Value) -> Result<Slot, SaveError> {
        let handle =
            |tag, index, exists| require(exists, BAD_HANDLE).map(|()| Slot::new(tag, index));
        let string = |tag, number| (self.string)(number).map(|string| Slot::new(tag, string));
        match value {
            Value::Undefined => Ok(Slot::UNDEFINED),
            Value::Int(int) => Ok(int.into()),
            Value::Float(float) => Ok(float.into()),
            Value::Vector(vector) => Ok(vector.into()),
            Value::String(number) => string(Tag::String, number),
            Value::Localized(number) => string(Tag::Localized, number),
            Value::Hash(hash) => Ok(Slot::new(Tag::Hash, hash)),
            Value::Function(function) => {
                handle(Tag::Function, function, function < self.program.function_count())
            }
            Value::Animation(number) => string(Tag::Animation, number),
            Value::Object(object) => handle(Tag::Object, object, self.heap.objects.holds(object)),
            Value::Array(array) => handle(Tag::Array, array, self.heap.arrays.holds(array)),
            Value::Marker => Ok(Slot::new(Tag::Marker, 0)),
            Value::InStruct => {
                Err(SaveError::Impossible("what is in a struct is no entity's field"))
            }
        }
    }

    /// Converts a saved value from the heap, where a call's marker is not allowed.
    fn value(&self, value: Value) -> Result<Slot, SaveError> {
        require(!matches!(value, Value::Marker), "a call's marker is in the heap")
            .and_then(|()| self.operand(value))
    }

    /// Rebuilds the threads and the run lists. A thread that waits for an event stays active until its object is read.
    fn threads(&mut self, saved: &Saved) -> Result<(), SaveError> {
        for thread in &saved.threads {
            let revive = |Thread { frames, slots }: &Thread| {
                // Any number will do for a frame's endons that no other frame of the thread has.
                let frames =
                    frames.iter().zip(1..).map(|(&frame, serial)| self.frame(frame, serial));
                let frames =
                    frames.collect::<Option<_>>().ok_or(SaveError::Impossible(BAD_FRAME))?;
                let values =
                    slots.iter().map(|&slot| self.operand(slot)).collect::<Result<_, _>>()?;
                Ok((SuspendedFrames::of(frames, slots.len() as u32), values))
            };
            let thread = thread.as_ref().map(revive).transpose()?;
            self.threads.add_place(&mut self.heap, thread);
        }

        let mut free = saved.free_threads.clone();
        free.sort_unstable();
        let vacant = (0..)
            .zip(&saved.threads)
            .filter_map(|(place, thread)| thread.is_none().then_some(place));
        require(vacant.eq(free), "a thread's place is both free and taken")?;
        self.threads.free.clone_from(&saved.free_threads);

        for &(thread, ticks) in &saved.turns {
            self.make_wait(thread, Status::Queued(saved.ticks + u64::from(ticks)))?;
        }
        self.threads.queue_in_order(&saved.turns);
        Ok(())
    }

    /// Converts a saved frame, unless its function or its position does not exist. `serial` identifies it to its
    /// endons.
    fn frame(&self, saved: SavedFrame, serial: u32) -> Option<Frame> {
        let position = self
            .program
            .functions
            .get(saved.function as usize)?
            .body
            .position_at(saved.position)?;
        Some(Frame { position, extra: serial, ..saved.into() })
    }

    /// Gives a thread the status of waiting. It fails if the thread does not exist, or already waits for something.
    fn make_wait(&mut self, thread: u32, status: Status) -> Result<(), SaveError> {
        require(
            thread < self.threads.places() && self.threads[thread].status == Status::Active,
            BAD_WAIT,
        )?;
        self.threads[thread].status = status;
        Ok(())
    }

    /// Rebuilds the objects with their fields, waiters and endons. An entity's field is dropped if `is_bound` says that
    /// the host now keeps the field of that name.
    fn objects(&mut self, saved: &Saved, is_bound: impl Fn(u32) -> bool) -> Result<(), SaveError> {
        for (object, Object { life, number, fields, events }) in in_use(&saved.objects) {
            let life = match life {
                Life::Struct => heap::Life::Struct,
                Life::Entity => heap::Life::Entity,
                Life::Removed => heap::Life::Removed,
                Life::Gone => heap::Life::Gone,
            };
            self.heap.objects[object].edit(|_, own| *own = life);
            self.heap.objects[object].number = *number;
            self.heap.charge(heap::RECORD_BYTES);
            for &(name, value) in fields {
                let name = (self.string)(name)?;
                let is_kept = life == heap::Life::Struct || !is_bound(name);
                if life == heap::Life::Entity && matches!(value, Value::InStruct) {
                    if is_kept {
                        self.heap.add_waiting_field(object, name);
                    }
                    continue;
                }
                let value = self.value(value)?;
                if is_kept {
                    // A damaged save may name a field twice.
                    let index = self.heap.objects[object].fields().find(name);
                    self.heap.set_field(object, name, index, value);
                }
            }
            for (event, listeners) in events {
                let event = (self.string)(*event)?;
                let listeners =
                    listeners.iter().map(|listener| self.registration(object, event, listener));
                *self.heap.objects[object].events.entry(event) =
                    listeners.collect::<Result<_, _>>()?;
            }
        }
        let is_removed = |&entity: &u32| {
            entity != NOTHING
                && self.heap.objects.holds(entity)
                && self.heap.objects[entity].life == heap::Life::Removed
        };
        require(saved.removed.iter().all(is_removed), BAD_HANDLE)
    }

    /// Converts a saved waiter or endon for `event` on `object`, and marks a waiter's thread as waiting. Fails if the
    /// thread or the frame does not exist.
    fn registration(
        &mut self,
        object: u32,
        event: u32,
        listener: &Listener,
    ) -> Result<Registration, SaveError> {
        match *listener {
            Listener::Waiter { thread, ref wants } => {
                let wants = match *wants {
                    Wants::All => world::Wants::All,
                    Wants::Exactly(count) => world::Wants::Exactly(count),
                    Wants::Matching(count) => world::Wants::Matching(count),
                };
                self.make_wait(thread, Status::Waiting { object, event, wants })?;
                Ok(Registration { thread, frame: None, serial: 0 })
            }
            Listener::Endon { thread, frames_under } => {
                let exists = thread < self.threads.places()
                    && (frames_under as usize) < self.threads[thread].frames.frames().len();
                require(exists, "an endon belongs to no frame")?;
                Ok(Registration {
                    thread,
                    frame: NonZeroU32::new(frames_under + 1),
                    serial: u64::from(frames_under) + 1,
                })
            }
        }
    }

    /// Rebuilds the arrays and the pins.
    fn arrays(&mut self, saved: &Saved) -> Result<(), SaveError> {
        for (array, entries) in in_use(&saved.arrays) {
            self.heap.charge(heap::RECORD_BYTES);
            for &(key, value) in entries {
                let key = Key::of(self.value(key)?)
                    .map_err(|_| SaveError::Impossible("an array has a key that none can"))?;
                self.heap.put(array, key, self.value(value)?);
            }
        }
        for &(value, count) in &saved.pins {
            let pinned = self.value(value)?;
            require(
                matches!(pinned.tag, Tag::Object | Tag::Array) && (1..1 << 31).contains(&count),
                BAD_HANDLE,
            )?;
            if self.heap.pins.insert((pinned.tag, pinned.word), count).is_none() {
                self.heap.hold(pinned);
            }
        }
        Ok(())
    }
}
