//! One script thread: its frames and slots, and what it waits for.
//!
//! A thread is *counted* while the arrays in its slots include it among their holders. It becomes *uncounted* when it
//! is about to run or its slots change, and is counted again only when some thread writes to an array that may be
//! shared.

use scriptlift_runtime::SuspendedFrames;

use crate::heap::Heap;
use crate::slot::Slot;

/// The slots that a new thread has room for, at least.
const FIRST_SLOTS: usize = 16;
/// The unused slots that a thread may keep while it does not run.
pub(super) const SPARE_SLOTS: usize = 512;
/// The value of [`ScriptThread::frames_to_keep`] when no frames are marked to end.
pub(super) const UNMARKED: u32 = u32::MAX;

/// One script thread. While it runs, its frames and slots are in the execution state instead.
pub(crate) struct ScriptThread {
    pub(crate) frames: SuspendedFrames,
    pub(crate) slots: Box<[Slot]>,
    pub(crate) status: Status,
    /// A number that changes whenever the thread stops waiting, which makes its earlier entries in the queues of ticks
    /// and events stale.
    pub(super) ticket: u64,
    /// The latest serial number that the thread has given to a frame with an endon.
    pub(super) serial: u32,
    /// The number of frames that survive, if the others were marked to end while the thread was active. Otherwise it is
    /// [`UNMARKED`].
    pub(crate) frames_to_keep: u32,
    /// The most slots that the heap has been charged for.
    pub(crate) charged: u32,
    /// Whether the arrays in the thread's slots count it as a holder.
    pub(crate) is_counted: bool,
    /// Whether the thread is in the list of uncounted threads.
    pub(super) is_listed: bool,
}

/// What a thread is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    /// No thread has this number.
    Free,
    /// The thread is running, or is starting one that is.
    Active,
    /// The thread waits to be resumed in the tick with this number.
    Queued(u64),
    /// The thread waits until `object` is notified of `event`.
    Waiting { object: u32, event: u32, wants: Wants },
}

/// What a waiting thread does with the arguments of a notify.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wants {
    /// The thread receives all the arguments.
    All,
    /// The thread receives this many arguments, padded with undefined.
    Exactly(u8),
    /// The thread wakes only if the arguments start with this many values, which are on top of its stack.
    Matching(u8),
}

/// Resizes a stack to `count` slots. New slots are undefined.
pub(crate) fn resize(slots: &mut Box<[Slot]>, count: usize) {
    let mut resized = std::mem::take(slots).into_vec();
    resized.resize(count, Slot::UNDEFINED);
    *slots = resized.into();
}

impl ScriptThread {
    /// Returns the record for a thread number that is free.
    pub(super) fn vacant() -> Self {
        let (frames, slots) = Default::default();
        Self {
            frames,
            slots,
            status: Status::Free,
            ticket: 0,
            serial: 0,
            frames_to_keep: UNMARKED,
            charged: 0,
            is_counted: false,
            is_listed: false,
        }
    }

    /// Grows the thread's stack, if need be, to at least `height` slots.
    #[inline(always)]
    pub(super) fn reserve(&mut self, height: usize) {
        if height > self.slots.len() {
            resize(&mut self.slots, height.next_power_of_two().max(FIRST_SLOTS));
        }
    }

    /// Returns the number of arguments that the thread takes from a notify, if it still waits with this ticket and
    /// takes a fixed number.
    #[inline(always)]
    pub(crate) fn takes(&self, ticket: u64) -> Option<u32> {
        match self.status {
            Status::Waiting { wants: Wants::Exactly(count), .. } if self.ticket == ticket => {
                Some(count.into())
            }
            _ => None,
        }
    }

    /// Stops counting the thread's references to arrays, because its slots are about to change. `number` is its own
    /// number, which is added to `uncounted`, the threads to count again later, unless it is there already.
    #[inline(always)]
    pub(super) fn uncount(&mut self, heap: &mut Heap, number: u32, uncounted: &mut Vec<u32>) {
        if !self.is_listed {
            self.list(heap, number, uncounted);
        }
    }

    /// Releases the thread's counted references, and adds its `number` to `uncounted`.
    #[cold]
    fn list(&mut self, heap: &mut Heap, number: u32, uncounted: &mut Vec<u32>) {
        self.is_listed = true;
        if std::mem::take(&mut self.is_counted) {
            for &value in self.values() {
                heap.release(value);
            }
        }
        uncounted.push(number);
    }

    /// Writes `count` of a notify's arguments above the top of the thread's stack, the first uppermost, and pads them
    /// with undefined. The caller must raise the height.
    pub(super) fn receive(&mut self, heap: &mut Heap, arguments: &[Slot], count: usize) {
        let bottom = self.frames.height() as usize;
        let mut arguments = arguments.iter().rev();
        self.reserve(bottom + count);
        for slot in self.slots[bottom..][..count].iter_mut().rev() {
            *slot = arguments.next().map_or(Slot::UNDEFINED, Slot::get);
            heap.share(*slot);
        }
    }

    /// Returns the slots that the thread uses, from the bottom. It is empty while the thread runs.
    pub(crate) fn values(&self) -> &[Slot] {
        &self.slots[..self.frames.height() as usize]
    }

    /// Charges the heap for the slots of a thread that has stopped running, and frees spare ones.
    #[inline(always)]
    pub(crate) fn charge_for_slots(&mut self, heap: &mut Heap) {
        let height = self.frames.height();
        if height > self.charged || self.slots.len() > SPARE_SLOTS {
            self.charge_and_shrink_slots(heap, height);
        }
    }

    /// Charges the heap for the slots up to `height` that it has not been charged for yet, and shrinks a stack that is
    /// far larger than that.
    #[cold]
    fn charge_and_shrink_slots(&mut self, heap: &mut Heap, height: u32) {
        heap.charge(height.saturating_sub(self.charged) as usize * size_of::<Slot>());
        self.charged = self.charged.max(height);
        if self.slots.len() > 4 * height as usize + SPARE_SLOTS {
            resize(&mut self.slots, 2 * height as usize);
        }
    }

    /// Clears the thread's mark. Returns the number of frames that survive, or `None` if none were marked to end.
    #[inline(always)]
    pub(crate) fn take_mark(&mut self) -> Option<u32> {
        (self.frames_to_keep != UNMARKED)
            .then(|| std::mem::replace(&mut self.frames_to_keep, UNMARKED))
    }
}
