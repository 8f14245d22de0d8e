//! All of a machine's state that does not depend on its host's type. The interpreter, the helpers and native code
//! all work on it.

mod events;
mod fields;
mod hooks;
mod lists;
mod request;
mod routes;
mod script_thread;
mod threads;

use std::mem::offset_of;

use hashbrown::HashMap;
use scriptlift_common::recording::Recorder;
use scriptlift_runtime::abi::Address;
use scriptlift_runtime::{ExecutionState, Limits, Slots, Text};

pub(crate) use self::events::{Intent, Yield};
use self::fields::HostFields;
pub(crate) use self::fields::{FieldAccess, Location};
pub(crate) use self::hooks::Hooks;
pub(crate) use self::request::{Done, Fatal, Request};
pub(crate) use self::routes::Route;
use self::script_thread::resize;
pub(crate) use self::script_thread::{ScriptThread, Status, Wants};
pub(crate) use self::threads::{NO_THREAD, Threads};
use crate::builtins::Builtin;
use crate::heap::{Array, Collection, ENTRY_BYTES, Heap, Key, Life, NOTHING, Object, RECORD_BYTES};
use crate::slot::{Slot, Tag};
use crate::{Program, work};

/// The backward jumps that are allowed between two resets of the loop guard.
pub(crate) const LOOP_GUARD: u64 = 100_000_000;
/// Keeps a stack's size in bytes within 31 bits, whatever the host allows.
const MAX_SLOTS: u32 = 1 << 26;

/// All of a machine's state that does not depend on its host's type. Native code accesses some fields by offset.
#[repr(C)]
pub(crate) struct World {
    /// The addresses of `links` and `routes`, which never move.
    pub(crate) links_address: Address,
    pub(crate) routes_address: Address,
    /// The backward jumps that are left before the loop guard kills a thread.
    pub(crate) jumps_left: u64,
    /// The time that `gettime` returns in this tick.
    pub(crate) milliseconds: i32,
    pub(crate) game: Slot,
    /// Why the running thread has yielded.
    pub(crate) intent: Intent,
    /// Where a helper leaves a value for native code.
    pub(crate) answer: Slot,
    /// Where native code leaves a value for a helper.
    pub(crate) given: Slot,
    pub(crate) heap: Heap,
    /// For each of the VM's own builtins, 1 if the host has bound one in its place.
    pub(crate) is_replaced: [u32; Builtin::COUNT],

    /// The running thread's slots.
    pub(crate) stack: Box<[Slot]>,
    /// The registers F (the object whose field is about to be used) and R (the variable that is about to be written).
    /// They refer to nothing, except between an instruction that sets one and the next, which uses it.
    pub(crate) selected: u32,
    pub(crate) reference: Reference,
    pub(crate) threads: Threads,

    /// The builtin that the interpreter's latest [`Request::Builtin`] asks for.
    pub(crate) host_call: HostCall,
    /// The entities that have been removed in this tick.
    pub(crate) removed: Vec<u32>,
    pub(crate) host_fields: HostFields,

    pub(crate) links: Box<[u32]>,
    /// The route of each function.
    pub(crate) routes: Box<[Route]>,
    /// The routes that have been set aside until the next call of their functions.
    pub(crate) bypassed: HashMap<u32, Route>,
    /// The VM's own version of each builtin, unless the host has bound one.
    pub(crate) builtins: Vec<Option<Builtin>>,
    /// The value to which `jumps_left` is reset.
    pub(crate) loop_guard: u64,
    pub(crate) tick_rate: u32,
    /// The bits of the latest float that has been waited for, and that time in ticks. Most waits are the same.
    pub(crate) last_wait: (u32, u32),
    pub(crate) seed: u32,
    pub(crate) dvars: HashMap<u32, Text>,
    pub(crate) errors: u64,
    /// The count of errors when the run in progress began.
    pub(crate) errors_before_run: u64,
    /// Whether the budget or the heap has run out, so that no more threads run until the next run.
    pub(crate) is_exhausted: bool,
    pub(crate) recorder: Recorder,
}

/// The offsets and sizes in native code that depend on how Rust lays out its own types.
pub(crate) const LAYOUT: [usize; 5] = [
    offset_of!(World, is_replaced),
    offset_of!(World, heap.arrays),
    offset_of!(Array, is_exclusive),
    size_of::<Array>(),
    size_of::<Object>(),
];

/// The value of the register R: the variable that is about to be written.
#[derive(Clone, Copy, Default)]
pub(crate) enum Reference {
    /// A variable that is undefined, and that nothing will read again.
    #[default]
    Fresh,
    /// A local, by its index in the stack.
    Slot(u32),
    Game,
    Field {
        object: u32,
        site: u32,
    },
    Element {
        array: u32,
        key: Key,
    },
}

/// A call of one of the host's builtins that is ready to be made.
#[derive(Clone, Copy, Default)]
pub(crate) struct HostCall {
    pub(crate) builtin: u32,
    /// The slot of the receiver, or of the marker. The arguments are those above it, in order.
    pub(crate) base: u32,
}

impl World {
    /// Creates the state of a machine at tick 0, with its own copy of the program's link words, and an empty array in
    /// `game`.
    pub(crate) fn new(program: &Program) -> Self {
        let mut links: Box<[u32]> = program.links.as_slice().into();
        let mut routes: Box<[Route]> = (0..program.functions.len() as u32)
            .map(|function| Route::new(program, function))
            .collect();
        let mut heap = Heap::new(program.strings.clone());
        let game = heap.empty_array();
        heap.hold(game);
        Self {
            links_address: Address::of_mut(&mut links),
            routes_address: Address::of_mut(&mut routes),
            jumps_left: LOOP_GUARD,
            milliseconds: 0,
            game,
            intent: Intent::default(),
            answer: Slot::UNDEFINED,
            given: Slot::UNDEFINED,
            heap,
            is_replaced: [0; Builtin::COUNT],
            stack: Box::default(),
            selected: NOTHING,
            reference: Reference::Fresh,
            threads: Threads::default(),

            host_call: HostCall::default(),
            removed: Vec::new(),
            host_fields: HostFields::default(),
            links,
            routes,
            bypassed: HashMap::new(),
            builtins: program.builtins.iter().map(|&(.., own)| own).collect(),
            loop_guard: LOOP_GUARD,
            tick_rate: if program.is_client { 60 } else { 20 },
            last_wait: (0, 0),
            seed: 1,
            dvars: HashMap::new(),
            errors: 0,
            errors_before_run: 0,
            is_exhausted: false,
            recorder: Recorder::default(),
        }
    }

    /// Counts an error of the running thread, for the loop guard too if the run has had very many.
    pub(crate) fn count_error(&mut self) {
        self.errors += 1;
        if self.guard_counts_errors() {
            self.jumps_left = self.jumps_left.saturating_sub(work::JUMPS_FOR_AN_ERROR);
        }
    }

    /// Returns whether this run has had so many errors that the loop guard counts further ones.
    pub(crate) fn guard_counts_errors(&self) -> bool {
        self.errors - self.errors_before_run > work::UNGUARDED_ERRORS
    }

    /// Sets the dvar (a named setting of the game) whose name has this hash.
    pub(crate) fn set_dvar(&mut self, name: u32, value: Text) {
        self.heap.charge(ENTRY_BYTES + value.len());
        self.dvars.insert(name, value);
    }

    /// Recomputes the time that `gettime` returns. It must follow every change of the tick or of the tick rate.
    pub(crate) fn update_clock(&mut self) {
        self.milliseconds =
            (self.threads.now().wrapping_mul(1000) / u64::from(self.tick_rate)) as i32;
    }

    /// Stores a value in the global variable `game`, and updates the arrays' reference counts.
    pub(crate) fn set_game(&mut self, value: Slot) {
        self.heap.hold(value);
        self.heap.release(std::mem::replace(&mut self.game, value));
    }

    /// Ends the tick, and with it the entities that have been removed in it.
    pub(crate) fn advance(&mut self) {
        for entity in std::mem::take(&mut self.removed) {
            self.heap.objects[entity].life = Life::Gone;
            self.heap.retain_fields(entity, |_| false);
            let events = std::mem::take(&mut self.heap.objects[entity].events);
            // The order of the events depends on when garbage has been collected. That of free threads must not.
            let mut waiters =
                Vec::from_iter(events.entries.into_iter().flat_map(|event| event.value));
            waiters.sort_unstable_by_key(|waiter| waiter.thread);
            for waiter in waiters {
                if waiter.frame.is_none() && self.threads.is_current(waiter, &[]) {
                    self.threads.end_frames(&mut self.heap, waiter.thread, 0);
                }
            }
        }
        self.threads.advance();
        self.update_clock();
    }

    /// Tells the engines where the running thread's slots are, and how many they may use.
    #[inline(always)]
    pub(crate) fn expose(execution: &mut ExecutionState<Self>, limits: &Limits) {
        let slots = Slots::of(&mut execution.registers.stack).up_to(limits.stack_slots);
        execution.set_slots(slots);
    }

    /// Grows the running thread's stack, if need be, to `height` slots. Returns false if that is past the limit.
    #[cold]
    pub(crate) fn grow(execution: &mut ExecutionState<Self>, limits: &Limits, height: u32) -> bool {
        let stack = &mut execution.registers.stack;
        let fits = height <= limits.stack_slots.min(MAX_SLOTS);
        if fits && height as usize > stack.len() {
            resize(stack, height.next_power_of_two() as usize);
            execution.invalidate_native_frames();
        }
        Self::expose(execution, limits);
        fits
    }

    /// Collects garbage if that is due, and requests that the thread be killed if the heap is still past its limit.
    /// Every value in use must be in its slot.
    #[inline(always)]
    pub(crate) fn collect_if_due(execution: &mut ExecutionState<Self>, limits: &Limits) -> Done {
        if execution.registers.heap.is_collection_due() && !Self::collect(execution, limits) {
            return Err(Request::Kill(Fatal::Memory));
        }
        Ok(())
    }

    /// Frees what nothing holds. Returns whether the rest is within the limit.
    #[cold]
    pub(crate) fn collect(execution: &mut ExecutionState<Self>, limits: &Limits) -> bool {
        let height = execution.height() as usize;
        let (frames, world) = execution.frames_and_registers();
        let dvars = world.dvars.values().map(|value| ENTRY_BYTES + value.len());
        let threads = world
            .threads
            .all()
            .map(|(_, thread)| RECORD_BYTES + thread.charged as usize * size_of::<Slot>());
        let mut collection = Collection::new(&world.heap, dvars.chain(threads).sum());
        for &value in &world.stack[..height] {
            collection.reach(value);
        }
        collection.hold(world.game);
        collection.reach(Slot::new(Tag::Object, world.selected));
        match world.reference {
            Reference::Field { object, .. } => collection.reach(Slot::new(Tag::Object, object)),
            Reference::Element { array, key } => {
                collection.reach(Slot::new(Tag::Array, array));
                collection.reach(key.value());
            }
            _ => {}
        }
        for (_, thread) in world.threads.all() {
            let keep = if thread.is_counted { Collection::hold } else { Collection::reach };
            for &value in thread.values() {
                keep(&mut collection, value);
            }
            if let Status::Waiting { object, event, .. } = thread.status {
                collection.reach(Slot::new(Tag::Object, object));
                collection.reach(Slot::new(Tag::String, event));
            }
        }
        collection
            .finish(&mut world.heap, limits.heap_limit(), |list| world.threads.purge(list, frames))
    }
}
