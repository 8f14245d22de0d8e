//! The table of all threads, and the operations that queue, wake and end them.
//!
//! Nothing is ever searched for and removed from a run list or an event's list. Each item carries a number that its
//! thread or its frame must still have. Otherwise the item is *stale*, and is dropped when it is next met.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use hashbrown::HashSet;
use scriptlift_runtime::SuspendedFrames;
use scriptlift_runtime::abi::Frame;

use super::lists::{RunLists, Turn};
use super::script_thread::{SPARE_SLOTS, ScriptThread, Status, UNMARKED};
use crate::heap::{Heap, RECORD_BYTES, Registration, Registrations};
use crate::slot::{Slot, Tag};

/// The value of [`Threads::running`] when no thread is running.
pub(crate) const NO_THREAD: u32 = u32::MAX;
/// The most registrations among which a duplicate is searched for one by one.
const MAX_SEARCHED: usize = 16;

/// All of a machine's script threads, indexed by their numbers, and the run lists.
pub(crate) struct Threads {
    script_threads: Vec<ScriptThread>,
    pub(crate) free: Vec<u32>,
    lists: RunLists,
    /// The threads that have run since their references were last counted. Most run again first.
    uncounted: Vec<u32>,
    pub(crate) running: u32,
    pub(crate) live: usize,
    /// The number of turns in the run lists that are not stale.
    pub(crate) queued: usize,
    /// An estimate of the number of stale turns in the run lists.
    stale: usize,
    /// Whether any thread has frames that are marked to end. It may stay set for a while after that.
    has_marks: bool,
}

impl Default for Threads {
    fn default() -> Self {
        Self {
            script_threads: Vec::new(),
            free: Vec::new(),
            lists: RunLists::default(),
            uncounted: Vec::new(),
            running: NO_THREAD,
            live: 0,
            queued: 0,
            stale: 0,
            has_marks: false,
        }
    }
}

impl Threads {
    /// Returns the number of the current tick.
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.lists.now
    }

    /// Starts the next tick.
    pub(crate) fn advance(&mut self) {
        self.lists.advance();
        // Only an active thread can be marked.
        self.has_marks = false;
    }

    /// Lists the threads that have not ended, each with its number.
    pub(crate) fn all(&self) -> impl Iterator<Item = (u32, &ScriptThread)> {
        (0..)
            .zip(&self.script_threads)
            .filter(|(_, script_thread)| script_thread.status != Status::Free)
    }

    /// Creates a table with no threads, at the tick `now`.
    pub(crate) fn at_tick(now: u64) -> Self {
        let mut threads = Self::default();
        threads.lists.now = now;
        threads
    }

    /// Returns the size of the table, which is one more than the highest number that a thread has had.
    pub(crate) fn places(&self) -> u32 {
        self.script_threads.len() as u32
    }

    /// Appends a thread number while a save is restored. It gets an active thread with the given frames and slots, or
    /// is free for `None`. No frame's `extra` word may be more than the number of frames.
    pub(crate) fn add_place(
        &mut self,
        heap: &mut Heap,
        thread: Option<(SuspendedFrames, Box<[Slot]>)>,
    ) {
        self.script_threads.push(ScriptThread::vacant());
        if let Some((frames, slots)) = thread {
            self.live += 1;
            heap.charge(RECORD_BYTES);
            let script_thread = self.open(heap, self.places() - 1);
            script_thread.serial = frames.frames().len() as u32;
            script_thread.status = Status::Active;
            script_thread.frames = frames;
            script_thread.slots = slots;
            script_thread.charge_for_slots(heap);
        }
    }

    /// Lists the threads that wait for a tick, in the order in which they will run, each with the number of ticks until
    /// then.
    pub(crate) fn turns(&self) -> impl Iterator<Item = (u32, u32)> {
        let turns =
            self.lists.in_order().filter(|(turn, _)| self[turn.thread].ticket == turn.ticket);
        turns.map(|(turn, ticks)| (turn.thread, ticks))
    }

    /// Rebuilds the run lists from what [`Self::turns`] has listed.
    pub(crate) fn queue_in_order(&mut self, turns: &[(u32, u32)]) {
        for &(thread, ticks) in turns.iter().rev() {
            self.queue_first(Turn { thread, ticket: self[thread].ticket }, ticks);
        }
    }

    /// Creates a thread that is about to call `function`, and returns its number. `slots` holds `self` and the
    /// arguments.
    pub(crate) fn create(&mut self, heap: &mut Heap, function: u32, slots: &[Slot]) -> u32 {
        let thread = self.free.pop().unwrap_or_else(|| {
            self.script_threads.push(ScriptThread::vacant());
            self.script_threads.len() as u32 - 1
        });
        self.live += 1;
        heap.charge(RECORD_BYTES);
        let script_thread = self.open(heap, thread);
        script_thread.reserve(slots.len());
        script_thread.slots[..slots.len()].copy_from_slice(slots);
        script_thread.frames.restart(Frame { function, ..Frame::default() }, slots.len() as u32);
        script_thread.status = Status::Active;
        script_thread.frames_to_keep = UNMARKED;
        script_thread.charged = 0;
        script_thread.charge_for_slots(heap);
        thread
    }

    /// Returns a thread whose slots are about to change, after releasing its counted references to arrays.
    #[inline(always)]
    fn open(&mut self, heap: &mut Heap, thread: u32) -> &mut ScriptThread {
        let script_thread = &mut self.script_threads[thread as usize];
        script_thread.uncount(heap, thread, &mut self.uncounted);
        script_thread
    }

    /// Adds the arrays in the slots of every thread but the running one to those arrays' reference counts, where they
    /// are not counted already.
    pub(crate) fn count_references(&mut self, heap: &mut Heap) {
        self.uncounted.retain(|&thread| {
            let script_thread = &mut self.script_threads[thread as usize];
            if thread != self.running {
                for &value in script_thread.values() {
                    heap.hold(value);
                }
                script_thread.is_counted = true;
                script_thread.is_listed = false;
            }
            script_thread.is_listed
        });
    }

    /// Ends a thread whose references are not counted.
    pub(crate) fn free(&mut self, heap: &mut Heap, thread: u32) {
        let script_thread = &mut self[thread];
        // It leaves no garbage of its own, so it brings no collection nearer.
        heap.refund(RECORD_BYTES + script_thread.charged as usize * size_of::<Slot>());
        script_thread.frames.cut(0, 0);
        if script_thread.slots.len() > SPARE_SLOTS {
            script_thread.slots = Box::default();
        }
        script_thread.status = Status::Free;
        self.free.push(thread);
        self.live -= 1;
    }

    /// Puts a thread on the front of the list that is so many ticks ahead.
    #[inline(always)]
    pub(super) fn queue_first(&mut self, turn: Turn, ticks: u32) {
        self.queued += 1;
        self.lists.push_front(ticks, turn);
    }

    /// Puts a thread on the back of this tick's list.
    pub(super) fn queue_last(&mut self, turn: Turn) {
        self.queued += 1;
        self.lists.push_back(turn);
    }

    /// Makes a thread the running one.
    #[inline(always)]
    pub(crate) fn run(&mut self, heap: &mut Heap, thread: u32) -> &mut ScriptThread {
        self.running = thread;
        self.open(heap, thread)
    }

    /// Makes a thread that has been taken from this tick's queue the running one. Returns `None` if the queue entry is
    /// stale, which shows in a ticket that is no longer the thread's.
    #[inline(always)]
    pub(crate) fn run_turn(
        &mut self,
        heap: &mut Heap,
        Turn { thread, ticket }: Turn,
    ) -> Option<&mut ScriptThread> {
        let script_thread = Some(&mut self.script_threads[thread as usize])
            .filter(|script_thread| script_thread.ticket == ticket)?;
        script_thread.status = Status::Active;
        script_thread.ticket = ticket + 1;
        script_thread.uncount(heap, thread, &mut self.uncounted);
        self.running = thread;
        self.queued -= 1;
        Some(script_thread)
    }

    /// Takes the next entry from this tick's queue of threads. It may be stale, which [`Self::run_turn`] tests. Returns
    /// `None` if the queue is empty.
    #[inline(always)]
    pub(crate) fn next_turn(&mut self) -> Option<Turn> {
        self.lists.pop_front()
    }

    /// Gives the running thread a new status, and leaves none running. Returns the thread, and a [`Turn`] with which it
    /// can be queued.
    #[inline(always)]
    pub(super) fn stop(&mut self, status: Status) -> (Turn, &mut ScriptThread) {
        let thread = std::mem::replace(&mut self.running, NO_THREAD);
        let script_thread = &mut self[thread];
        script_thread.status = status;
        (Turn { thread, ticket: script_thread.ticket }, script_thread)
    }

    /// Returns the registration of an endon for the running thread's frame that has `frames_under` frames under it.
    /// `serial` is that frame's `extra` word. If that is still 0, the registration gets a new serial number, which the
    /// caller must store there.
    #[inline]
    pub(crate) fn endon(&mut self, frames_under: u32, mut serial: u32) -> Registration {
        let thread = self.running;
        if serial == 0 {
            serial = self[thread].serial.checked_add(1).unwrap_or(1);
            self[thread].serial = serial;
        }
        Registration { thread, frame: NonZeroU32::new(frames_under + 1), serial: serial.into() }
    }

    /// Returns whether a registration still applies: its thread still waits, or its endon's frame still exists.
    /// `running` has the running thread's frames.
    #[inline(always)]
    pub(crate) fn is_current(
        &self,
        Registration { thread, frame, serial }: Registration,
        running: &[Frame],
    ) -> bool {
        let Some(frame) = frame else { return self[thread].ticket == serial };
        let frames = if thread == self.running { running } else { self[thread].frames.frames() };
        frames.get(frame.get() as usize - 1).is_some_and(|frame| u64::from(frame.extra) == serial)
    }

    /// Drops the stale registrations from a list, and any endon that repeats an earlier one of the same frame.
    pub(crate) fn purge(&self, list: &mut Registrations, running: &[Frame]) {
        list.retain(|&registration| self.is_current(registration, running));
        if list.len() > MAX_SEARCHED {
            let mut seen = HashSet::with_capacity(list.len());
            list.retain(|&registration| registration.frame.is_none() || seen.insert(registration));
        } else {
            for place in (1..list.len()).rev() {
                if list[place].frame.is_some() && list[..place].contains(&list[place]) {
                    list.remove(place);
                }
            }
        }
        if list.capacity() > 8 * list.len() + 8 {
            list.shrink_to_fit();
        }
    }

    /// Wakes a waiting thread: pushes the notify's arguments on its stack, and queues it at the front of this tick.
    /// `takes` returns how many arguments it gets, padded with undefined, or `None` to leave it waiting. Returns
    /// whether the thread was woken.
    #[inline(always)]
    pub(crate) fn wake(
        &mut self,
        heap: &mut Heap,
        thread: u32,
        arguments: &[Slot],
        takes: impl FnOnce(&ScriptThread) -> Option<u32>,
    ) -> bool {
        let script_thread = &mut self.script_threads[thread as usize];
        let Some(count) = takes(script_thread) else { return false };
        script_thread.uncount(heap, thread, &mut self.uncounted);
        let bottom = script_thread.frames.height() as usize;
        match (arguments, script_thread.slots.get_mut(bottom)) {
            _ if count == 0 => {}
            ([.., first], Some(slot)) if count == 1 && first.tag != Tag::Array => {
                *slot = first.get()
            }
            _ => script_thread.receive(heap, arguments, count as usize),
        }
        script_thread.frames.cut(u32::MAX, bottom as u32 + count);
        script_thread.status = Status::Queued(self.lists.now);
        script_thread.ticket += 1;
        let ticket = script_thread.ticket;
        self.queue_first(Turn { thread, ticket }, 0);
        true
    }

    /// Returns whether some of the running thread's frames are marked to end.
    #[inline(always)]
    pub(crate) fn is_marked(&self) -> bool {
        self.has_marks && self[self.running].frames_to_keep != UNMARKED
    }

    /// Ends all of a thread's frames but the first `frames_to_keep`. A thread with frames left is queued to continue,
    /// and one without is freed. If the thread is active, the frames are only marked.
    pub(crate) fn end_frames(&mut self, heap: &mut Heap, thread: u32, frames_to_keep: u32) {
        let script_thread = &mut self.script_threads[thread as usize];
        script_thread.uncount(heap, thread, &mut self.uncounted);
        match script_thread.status {
            Status::Active => {
                script_thread.frames_to_keep = script_thread.frames_to_keep.min(frames_to_keep);
                self.has_marks = true;
                return;
            }
            Status::Queued(_) => (self.queued, self.stale) = (self.queued - 1, self.stale + 1),
            _ => {}
        }
        let base = script_thread.frames.frames()[frames_to_keep as usize].base;

        script_thread.slots[base as usize] = Slot::UNDEFINED;
        script_thread.frames.cut(frames_to_keep, base + 1);
        script_thread.ticket += 1;
        if frames_to_keep == 0 {
            self.free(heap, thread);
        } else {
            script_thread.status = Status::Queued(self.lists.now);
            let ticket = script_thread.ticket;
            self.queue_first(Turn { thread, ticket }, 0);
        }
        if self.stale > self.queued + 1024 {
            self.stale = 0;
            self.lists
                .retain(|turn| self.script_threads[turn.thread as usize].ticket == turn.ticket);
        }
    }
}

impl Index<u32> for Threads {
    type Output = ScriptThread;

    #[inline(always)]
    fn index(&self, thread: u32) -> &ScriptThread {
        &self.script_threads[thread as usize]
    }
}

impl IndexMut<u32> for Threads {
    #[inline(always)]
    fn index_mut(&mut self, thread: u32) -> &mut ScriptThread {
        &mut self.script_threads[thread as usize]
    }
}
