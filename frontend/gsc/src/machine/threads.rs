//! The threads, and what each waits for.
//!
//! Nothing is searched for and taken out of a list. An entry carries a number that its thread or
//! its frame must still have, and is dropped when it is next met.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use hashbrown::HashSet;
use scriptlift_runtime::Parked;
use scriptlift_runtime::abi::Frame;

use super::lists::{RunLists, Turn};
use crate::heap::{Heap, RECORD_BYTES};
use crate::slot::Slot;

/// The slots that a new thread has room for, at least.
const FIRST_SLOTS: usize = 16;
/// The unused slots that a thread may keep while it does not run.
const SPARE_SLOTS: usize = 512;
/// In place of a thread's number.
pub(crate) const NO_THREAD: u32 = u32::MAX;
const UNMARKED: u32 = u32::MAX;

/// One thread. While it runs, its frames and slots are in the registers instead.
pub(crate) struct Strand {
    pub(crate) frames: Parked,
    pub(crate) slots: Box<[Slot]>,
    pub(crate) status: Status,
    /// Changes whenever it stops waiting.
    ticket: u64,
    /// The latest number that it has given to a frame with an endon.
    serial: u32,
    /// How many of its frames an endon has spared while it was active.
    pub(crate) spared: u32,
    /// The most slots that the heap has been charged for.
    pub(crate) charged: u32,
    /// Whether the arrays in its slots count it as a holder.
    pub(crate) is_counted: bool,
    /// Whether it is among the uncounted.
    is_listed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Free,
    /// It runs, or is starting one that does.
    Active,
    /// For a tick.
    Queued(u64),
    Waiting {
        object: u32,
        event: u32,
        wants: Wants,
    },
}

/// What a waiter makes of a notify's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wants {
    All,
    Exactly(u8),
    /// They must start with so many values, which are on top of its stack.
    Matching(u8),
}

/// A waiter or an endon, in an object's list for an event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Registration {
    pub(crate) thread: u32,
    /// For an endon, the number of frames up to its own.
    pub(crate) frame: Option<NonZeroU32>,
    /// The waiter's ticket, or the frame's `extra` word.
    pub(crate) serial: u64,
}

pub(crate) struct Threads {
    strands: Vec<Strand>,
    free: Vec<u32>,
    lists: RunLists,
    /// The threads that have run since their references were last counted. Most run again first.
    uncounted: Vec<u32>,
    pub(crate) running: u32,
    pub(crate) live: usize,
    /// The turns in the run lists that are not stale, and roughly those that are.
    pub(crate) queued: usize,
    stale: usize,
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
        }
    }
}

/// Changes the number of some slots.
pub(crate) fn resize(slots: &mut Box<[Slot]>, count: usize) {
    let mut resized = std::mem::take(slots).into_vec();
    resized.resize(count, Slot::UNDEFINED);
    *slots = resized.into();
}

impl Strand {
    /// Makes room for a height.
    #[inline(always)]
    fn reserve(&mut self, height: usize) {
        if height > self.slots.len() {
            resize(&mut self.slots, height.next_power_of_two().max(FIRST_SLOTS));
        }
    }

    /// The number of arguments that it takes, if it still waits with this ticket and takes so many.
    #[inline(always)]
    pub(crate) fn takes(&self, ticket: u64) -> Option<u8> {
        match self.status {
            Status::Waiting { wants: Wants::Exactly(count), .. } if self.ticket == ticket => {
                Some(count)
            }
            _ => None,
        }
    }

    pub(crate) fn values(&self) -> &[Slot] {
        &self.slots[..self.frames.height() as usize]
    }

    /// Charges the heap for the slots of a thread that has stopped running, and frees spare ones.
    #[inline(always)]
    pub(crate) fn account(&mut self, heap: &mut Heap) {
        let height = self.frames.height();
        if height > self.charged || self.slots.len() > SPARE_SLOTS {
            self.settle_account(heap, height);
        }
    }

    #[cold]
    fn settle_account(&mut self, heap: &mut Heap, height: u32) {
        heap.charge(height.saturating_sub(self.charged) as usize * size_of::<Slot>());
        self.charged = self.charged.max(height);
        if self.slots.len() > 4 * height as usize + SPARE_SLOTS {
            resize(&mut self.slots, 2 * height as usize);
        }
    }

    /// How many frames are to be left, if an endon has marked the others.
    #[inline(always)]
    pub(crate) fn take_mark(&mut self) -> Option<u32> {
        (self.spared != UNMARKED).then(|| std::mem::replace(&mut self.spared, UNMARKED))
    }
}

impl Threads {
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.lists.now
    }

    pub(crate) fn advance(&mut self) {
        self.lists.advance();
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (u32, &Strand)> {
        (0..).zip(&self.strands).filter(|(_, strand)| strand.status != Status::Free)
    }

    /// A thread that is about to call a function with `self` and some arguments.
    pub(crate) fn create(&mut self, heap: &mut Heap, function: u32, slots: &[Slot]) -> u32 {
        let thread = self.free.pop().unwrap_or_else(|| {
            let (frames, slots) = Default::default();
            self.strands.push(Strand {
                frames,
                slots,
                status: Status::Free,
                ticket: 0,
                serial: 0,
                spared: UNMARKED,
                charged: 0,
                is_counted: false,
                is_listed: false,
            });
            self.strands.len() as u32 - 1
        });
        self.live += 1;
        heap.charge(RECORD_BYTES);
        self.uncount(heap, thread);
        let strand = &mut self[thread];
        strand.reserve(slots.len());
        strand.slots[..slots.len()].copy_from_slice(slots);
        strand.frames.restart(Frame { function, ..Frame::default() }, slots.len() as u32);
        (strand.status, strand.spared, strand.charged) = (Status::Active, UNMARKED, 0);
        strand.account(heap);
        thread
    }

    /// Stops counting a thread's references, since its slots are about to change.
    #[inline(always)]
    pub(crate) fn uncount(&mut self, heap: &mut Heap, thread: u32) {
        if !self[thread].is_listed {
            self.list(heap, thread);
        }
    }

    #[cold]
    fn list(&mut self, heap: &mut Heap, thread: u32) {
        let strand = &mut self[thread];
        strand.is_listed = true;
        if std::mem::take(&mut strand.is_counted) {
            strand.values().iter().for_each(|&value| heap.release(value));
        }
        self.uncounted.push(thread);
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
    pub(crate) fn free(&mut self, thread: u32) {
        let strand = &mut self[thread];
        strand.frames.cut(0, 0);
        if strand.slots.len() > SPARE_SLOTS {
            strand.slots = Box::default();
        }
        strand.status = Status::Free;
        self.free.push(thread);
        self.live -= 1;
    }

    #[inline(always)]
    fn turn(&mut self, thread: u32, ticks: u32) -> Turn {
        self.queued += 1;
        let (due, strand) = (self.now() + u64::from(ticks), &mut self[thread]);
        strand.status = Status::Queued(due);
        Turn { thread, ticket: strand.ticket }
    }

    /// Puts a thread on the front of the list that is so many ticks ahead.
    #[inline(always)]
    pub(crate) fn queue_first(&mut self, thread: u32, ticks: u32) {
        let turn = self.turn(thread, ticks);
        self.lists.push_front(ticks, turn);
    }

    pub(crate) fn queue_last(&mut self, thread: u32) {
        let turn = self.turn(thread, 0);
        self.lists.push_back(turn);
    }

    /// Takes the front thread off the current list.
    #[inline(always)]
    pub(crate) fn next_due(&mut self) -> Option<u32> {
        loop {
            let Turn { thread, ticket } = self.lists.pop_front()?;
            let strand = &mut self[thread];
            if strand.ticket == ticket {
                (strand.status, strand.ticket) = (Status::Active, ticket + 1);
                self.queued -= 1;
                return Some(thread);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn wait(&mut self, thread: u32, status: Status) -> Registration {
        let strand = &mut self[thread];
        strand.status = status;
        Registration { thread, frame: None, serial: strand.ticket }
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
    pub(crate) fn purge(&self, list: &mut Vec<Registration>, running: &[Frame]) {
        list.retain(|&registration| self.honours(registration, running));
        if list.len() > 1 {
            let mut seen = HashSet::new();
            list.retain(|&registration| registration.frame.is_none() || seen.insert(registration));
        }
        list.shrink_to(4 * list.len() + 4);
    }

    /// Gives a waiter the uppermost `count` of some arguments, padded with undefined, and queues it.
    #[inline(always)]
    pub(crate) fn wake(&mut self, heap: &mut Heap, thread: u32, arguments: &[Slot], count: u32) {
        self.uncount(heap, thread);
        let strand = &mut self.strands[thread as usize];
        let bottom = strand.frames.height();
        strand.reserve((bottom + count) as usize);
        strand.frames.cut(u32::MAX, bottom + count);
        (strand.status, strand.ticket) = (Status::Queued(self.lists.now), strand.ticket + 1);
        for (depth, slot) in
            strand.slots[bottom as usize..][..count as usize].iter_mut().rev().enumerate()
        {
            *slot = arguments.iter().nth_back(depth).map_or(Slot::UNDEFINED, Slot::get);
            heap.share(*slot);
        }
        self.queued += 1;
        self.lists.push_front(0, Turn { thread, ticket: strand.ticket });
    }

    /// Whether an endon has marked frames of the running thread.
    #[inline(always)]
    pub(crate) fn is_marked(&self) -> bool {
        self[self.running].spared != UNMARKED
    }

    /// Ends all of a thread's frames but the first `spared`, or marks them if it is active.
    pub(crate) fn end_frames(&mut self, heap: &mut Heap, thread: u32, spared: u32) {
        self.uncount(heap, thread);
        let strand = &mut self.strands[thread as usize];
        match strand.status {
            Status::Active => return strand.spared = strand.spared.min(spared),
            Status::Queued(_) => (self.queued, self.stale) = (self.queued - 1, self.stale + 1),
            _ => {}
        }
        let base = strand.frames.frames()[spared as usize].base;

        strand.slots[base as usize] = Slot::UNDEFINED;
        strand.frames.cut(spared, base + 1);
        strand.ticket += 1;
        if spared == 0 {
            self.free(thread)
        } else {
            self.queue_first(thread, 0)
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
