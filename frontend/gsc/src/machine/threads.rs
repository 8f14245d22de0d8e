//! All the threads, and their ways in and out of the lists in which they wait.
//!
//! Nothing is searched for and taken out of a list. An entry carries a number that its thread or
//! its frame must still have, and is dropped when it is next met.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use hashbrown::HashSet;
use scriptlift_runtime::Parked;
use scriptlift_runtime::abi::Frame;

use super::lists::{RunLists, Turn};
use super::strand::{SPARE_SLOTS, Status, Strand, UNMARKED};
use crate::heap::{Heap, RECORD_BYTES};
use crate::slot::{Slot, Tag};

/// In place of a thread's number.
pub(crate) const NO_THREAD: u32 = u32::MAX;
/// The most registrations among which a duplicate is searched for one by one.
const MAX_SEARCHED: usize = 16;

/// A waiter or an endon, in an object's list for an event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Registration {
    pub(crate) thread: u32,
    /// For an endon, the number of frames up to its own.
    pub(crate) frame: Option<NonZeroU32>,
    /// The waiter's ticket, or the frame's `extra` word.
    pub(crate) serial: u64,
}

/// Oldest first.
pub(crate) type Registrations = Vec<Registration>;

pub(crate) struct Threads {
    strands: Vec<Strand>,
    pub(crate) free: Vec<u32>,
    lists: RunLists,
    /// The threads that have run since their references were last counted. Most run again first.
    uncounted: Vec<u32>,
    pub(crate) running: u32,
    pub(crate) live: usize,
    /// The turns in the run lists that are not stale, and roughly those that are.
    pub(crate) queued: usize,
    stale: usize,
    /// Whether any thread has frames that are marked to end. It may stay set for a while after that.
    has_marks: bool,
}

impl Default for Threads {
    fn default() -> Self {
        Self {
            strands: Vec::new(),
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
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.lists.now
    }

    pub(crate) fn advance(&mut self) {
        self.lists.advance();
        // Only an active thread can be marked.
        self.has_marks = false;
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (u32, &Strand)> {
        (0..).zip(&self.strands).filter(|(_, strand)| strand.status != Status::Free)
    }

    /// No threads, some ticks after the start.
    pub(crate) fn at_tick(now: u64) -> Self {
        let mut threads = Self::default();
        threads.lists.now = now;
        threads
    }

    /// One more than the highest number that a thread has had.
    pub(crate) fn places(&self) -> u32 {
        self.strands.len() as u32
    }

    /// Adds a place, with an active thread in it if there are frames and slots for one. No frame's
    /// `extra` word may be more than their number.
    pub(crate) fn add_place(&mut self, heap: &mut Heap, thread: Option<(Parked, Box<[Slot]>)>) {
        self.strands.push(Strand::vacant());
        if let Some((frames, slots)) = thread {
            self.live += 1;
            heap.charge(RECORD_BYTES);
            let strand = self.open(heap, self.places() - 1);
            (strand.serial, strand.status) = (frames.frames().len() as u32, Status::Active);
            (strand.frames, strand.slots) = (frames, slots);
            strand.account(heap);
        }
    }

    /// The threads that wait for a tick, in the order of their turns, each with the ticks until then.
    pub(crate) fn turns(&self) -> impl Iterator<Item = (u32, u32)> {
        let turns =
            self.lists.in_order().filter(|(turn, _)| self[turn.thread].ticket == turn.ticket);
        turns.map(|(turn, ticks)| (turn.thread, ticks))
    }

    /// The inverse of [`Self::turns`].
    pub(crate) fn queue_in_order(&mut self, turns: &[(u32, u32)]) {
        for &(thread, ticks) in turns.iter().rev() {
            self.queue_first(Turn { thread, ticket: self[thread].ticket }, ticks);
        }
    }

    /// A thread that is about to call a function with `self` and some arguments.
    pub(crate) fn create(&mut self, heap: &mut Heap, function: u32, slots: &[Slot]) -> u32 {
        let thread = self.free.pop().unwrap_or_else(|| {
            self.strands.push(Strand::vacant());
            self.strands.len() as u32 - 1
        });
        self.live += 1;
        heap.charge(RECORD_BYTES);
        let strand = self.open(heap, thread);
        strand.reserve(slots.len());
        strand.slots[..slots.len()].copy_from_slice(slots);
        strand.frames.restart(Frame { function, ..Frame::default() }, slots.len() as u32);
        (strand.status, strand.spared, strand.charged) = (Status::Active, UNMARKED, 0);
        strand.account(heap);
        thread
    }

    /// A thread whose slots are about to change, so that its references are no longer counted.
    #[inline(always)]
    fn open(&mut self, heap: &mut Heap, thread: u32) -> &mut Strand {
        let strand = &mut self.strands[thread as usize];
        strand.uncount(heap, thread, &mut self.uncounted);
        strand
    }

    /// Counts the references of every thread but the running one.
    pub(crate) fn count_references(&mut self, heap: &mut Heap) {
        self.uncounted.retain(|&thread| {
            let strand = &mut self.strands[thread as usize];
            if thread != self.running {
                strand.values().iter().for_each(|&value| heap.hold(value));
                (strand.is_counted, strand.is_listed) = (true, false);
            }
            strand.is_listed
        });
    }

    /// Ends a thread whose references are not counted.
    pub(crate) fn free(&mut self, heap: &mut Heap, thread: u32) {
        let strand = &mut self[thread];
        // It leaves no garbage of its own, so it brings no collection nearer.
        heap.refund(RECORD_BYTES + strand.charged as usize * size_of::<Slot>());
        strand.frames.cut(0, 0);
        if strand.slots.len() > SPARE_SLOTS {
            strand.slots = Box::default();
        }
        strand.status = Status::Free;
        self.free.push(thread);
        self.live -= 1;
    }

    /// Puts a thread on the front of the list that is so many ticks ahead.
    #[inline(always)]
    pub(super) fn queue_first(&mut self, turn: Turn, ticks: u32) {
        self.queued += 1;
        self.lists.push_front(ticks, turn);
    }

    pub(super) fn queue_last(&mut self, turn: Turn) {
        self.queued += 1;
        self.lists.push_back(turn);
    }

    /// Makes a thread the running one.
    #[inline(always)]
    pub(super) fn run(&mut self, heap: &mut Heap, thread: u32) -> &mut Strand {
        self.running = thread;
        self.open(heap, thread)
    }

    /// The same, for the front thread of the current list. Its turn may be stale.
    #[inline(always)]
    pub(super) fn run_turn(
        &mut self,
        heap: &mut Heap,
        Turn { thread, ticket }: Turn,
    ) -> Option<&mut Strand> {
        let strand =
            Some(&mut self.strands[thread as usize]).filter(|strand| strand.ticket == ticket)?;
        (strand.status, strand.ticket) = (Status::Active, ticket + 1);
        strand.uncount(heap, thread, &mut self.uncounted);
        (self.running, self.queued) = (thread, self.queued - 1);
        Some(strand)
    }

    #[inline(always)]
    pub(super) fn next_turn(&mut self) -> Option<Turn> {
        self.lists.pop_front()
    }

    /// Stops running a thread.
    #[inline(always)]
    pub(super) fn stop(&mut self, status: Status) -> (Turn, &mut Strand) {
        let thread = std::mem::replace(&mut self.running, NO_THREAD);
        let strand = &mut self[thread];
        strand.status = status;
        (Turn { thread, ticket: strand.ticket }, strand)
    }

    /// An endon for one of the running thread's frames, which has this `extra` word so far.
    #[inline]
    pub(crate) fn endon(&mut self, frames_under: u32, mut serial: u32) -> Registration {
        let thread = self.running;
        if serial == 0 {
            serial = self[thread].serial.checked_add(1).unwrap_or(1);
            self[thread].serial = serial;
        }
        Registration { thread, frame: NonZeroU32::new(frames_under + 1), serial: serial.into() }
    }

    /// Whether the waiter or the frame is still there. `running` has the running thread's frames.
    #[inline(always)]
    pub(crate) fn honours(
        &self,
        Registration { thread, frame, serial }: Registration,
        running: &[Frame],
    ) -> bool {
        let Some(frame) = frame else { return self[thread].ticket == serial };
        let frames = if thread == self.running { running } else { self[thread].frames.frames() };
        frames.get(frame.get() as usize - 1).is_some_and(|frame| u64::from(frame.extra) == serial)
    }

    /// Drops what has gone, and an endon that a frame has registered before.
    pub(crate) fn purge(&self, list: &mut Registrations, running: &[Frame]) {
        list.retain(|&registration| self.honours(registration, running));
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

    /// Queues a waiter, with the arguments that it takes from some, padded with undefined. Returns
    /// whether it has; it does not if `takes` gives no count.
    #[inline(always)]
    pub(crate) fn wake(
        &mut self,
        heap: &mut Heap,
        thread: u32,
        arguments: &[Slot],
        takes: impl FnOnce(&Strand) -> Option<u32>,
    ) -> bool {
        let strand = &mut self.strands[thread as usize];
        let Some(count) = takes(strand) else { return false };
        strand.uncount(heap, thread, &mut self.uncounted);
        let bottom = strand.frames.height() as usize;
        match (arguments, strand.slots.get_mut(bottom)) {
            _ if count == 0 => {}
            ([.., first], Some(slot)) if count == 1 && first.tag != Tag::Array => {
                *slot = first.get()
            }
            _ => strand.receive(heap, arguments, count as usize),
        }
        strand.frames.cut(u32::MAX, bottom as u32 + count);
        (strand.status, strand.ticket) = (Status::Queued(self.lists.now), strand.ticket + 1);
        let ticket = strand.ticket;
        self.queue_first(Turn { thread, ticket }, 0);
        true
    }

    /// Whether an endon has marked frames of the running thread.
    #[inline(always)]
    pub(crate) fn is_marked(&self) -> bool {
        self.has_marks && self[self.running].spared != UNMARKED
    }

    /// Ends all of a thread's frames but the first `spared`, or marks them if it is active.
    pub(crate) fn end_frames(&mut self, heap: &mut Heap, thread: u32, spared: u32) {
        let strand = &mut self.strands[thread as usize];
        strand.uncount(heap, thread, &mut self.uncounted);
        match strand.status {
            Status::Active => {
                (strand.spared, self.has_marks) = (strand.spared.min(spared), true);
                return;
            }
            Status::Queued(_) => (self.queued, self.stale) = (self.queued - 1, self.stale + 1),
            _ => {}
        }
        let base = strand.frames.frames()[spared as usize].base;

        strand.slots[base as usize] = Slot::UNDEFINED;
        strand.frames.cut(spared, base + 1);
        strand.ticket += 1;
        if spared == 0 {
            self.free(heap, thread);
        } else {
            strand.status = Status::Queued(self.lists.now);
            let ticket = strand.ticket;
            self.queue_first(Turn { thread, ticket }, 0);
        }
        if self.stale > self.queued + 1024 {
            self.stale = 0;
            self.lists.retain(|turn| self.strands[turn.thread as usize].ticket == turn.ticket);
        }
    }
}

impl Index<u32> for Threads {
    type Output = Strand;

    #[inline(always)]
    fn index(&self, thread: u32) -> &Strand {
        &self.strands[thread as usize]
    }
}

impl IndexMut<u32> for Threads {
    #[inline(always)]
    fn index_mut(&mut self, thread: u32) -> &mut Strand {
        &mut self.strands[thread as usize]
    }
}
