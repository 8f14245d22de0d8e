//! One thread's frames and slots, and what it waits for.

use scriptlift_runtime::Parked;

use crate::heap::Heap;
use crate::slot::Slot;

/// The slots that a new thread has room for, at least.
const FIRST_SLOTS: usize = 16;
/// The unused slots that a thread may keep while it does not run.
pub(super) const SPARE_SLOTS: usize = 512;
pub(super) const UNMARKED: u32 = u32::MAX;

/// One thread. While it runs, its frames and slots are in the registers instead.
pub(crate) struct Strand {
    pub(crate) frames: Parked,
    pub(crate) slots: Box<[Slot]>,
    pub(crate) status: Status,
    /// Changes whenever it stops waiting.
    pub(super) ticket: u64,
    /// The latest number that it has given to a frame with an endon.
    pub(super) serial: u32,
    /// How many of its frames an endon has spared while it was active.
    pub(crate) spared: u32,
    /// The most slots that the heap has been charged for.
    pub(crate) charged: u32,
    /// Whether the arrays in its slots count it as a holder.
    pub(crate) is_counted: bool,
    /// Whether it is among the uncounted.
    pub(super) is_listed: bool,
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

/// Changes the number of some slots.
pub(crate) fn resize(slots: &mut Box<[Slot]>, count: usize) {
    let mut resized = std::mem::take(slots).into_vec();
    resized.resize(count, Slot::UNDEFINED);
    *slots = resized.into();
}

impl Strand {
    pub(super) fn vacant() -> Self {
        let (frames, slots) = Default::default();
        Self {
            frames,
            slots,
            status: Status::Free,
            ticket: 0,
            serial: 0,
            spared: UNMARKED,
            charged: 0,
            is_counted: false,
            is_listed: false,
        }
    }

    /// Makes room for a height.
    #[inline(always)]
    pub(super) fn reserve(&mut self, height: usize) {
        if height > self.slots.len() {
            resize(&mut self.slots, height.next_power_of_two().max(FIRST_SLOTS));
        }
    }

    /// The number of arguments that it takes, if it still waits with this ticket and takes so many.
    #[inline(always)]
    pub(crate) fn takes(&self, ticket: u64) -> Option<u32> {
        match self.status {
            Status::Waiting { wants: Wants::Exactly(count), .. } if self.ticket == ticket => {
                Some(count.into())
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn uncount(&mut self, heap: &mut Heap, number: u32, uncounted: &mut Vec<u32>) {
        if !self.is_listed {
            self.list(heap, number, uncounted);
        }
    }

    #[cold]
    fn list(&mut self, heap: &mut Heap, number: u32, uncounted: &mut Vec<u32>) {
        self.is_listed = true;
        if std::mem::take(&mut self.is_counted) {
            self.values().iter().for_each(|&value| heap.release(value));
        }
        uncounted.push(number);
    }

    /// Puts so many arguments above its top, the first uppermost.
    pub(super) fn receive(&mut self, heap: &mut Heap, arguments: &[Slot], count: usize) {
        let (bottom, mut arguments) = (self.frames.height() as usize, arguments.iter().rev());
        self.reserve(bottom + count);
        for slot in self.slots[bottom..][..count].iter_mut().rev() {
            *slot = arguments.next().map_or(Slot::UNDEFINED, Slot::get);
            heap.share(*slot);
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
