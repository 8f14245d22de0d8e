//! The *run lists*: for each tick, the queue of the threads that are due in it.

use std::collections::{BTreeMap, VecDeque};

/// The most empty lists that are kept for later ticks.
const MAX_SPARE_LISTS: usize = 64;
/// The largest capacity of an empty list that is kept for a later tick.
const MAX_SPARE_TURNS: usize = 1024;

/// A thread's entry in the queue of one tick. It is stale once the thread's ticket, which changes each time that it
/// stops waiting, differs from this one.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) thread: u32,
    pub(super) ticket: u64,
}

/// The run lists of this tick and of all later ones. The front of a list is the end of its vector.
#[derive(Default)]
pub(super) struct RunLists {
    pub(super) now: u64,
    current: Vec<Turn>,
    /// The turns that have been added to the back of the current list.
    back: VecDeque<Turn>,
    next: Vec<Turn>,
    later: BTreeMap<u64, Vec<Turn>>,
    /// Empty lists, whose memory later ticks take.
    spare: Vec<Vec<Turn>>,
}

impl RunLists {
    /// Lists every queued thread in the order in which they will run, each with the number of ticks until then.
    pub(super) fn in_order(&self) -> impl Iterator<Item = (Turn, u32)> {
        let due = self.current.iter().rev().chain(&self.back).map(|&turn| (turn, 0));
        let later = self.later.iter().map(|(tick, list)| ((tick - self.now) as u32, list));
        let lists = [(1, &self.next)].into_iter().chain(later);
        due.chain(lists.flat_map(|(ticks, list)| list.iter().rev().map(move |&turn| (turn, ticks))))
    }

    /// Queues a thread to run first in the tick that is `ticks` ahead.
    #[inline(always)]
    pub(super) fn push_front(&mut self, ticks: u32, turn: Turn) {
        match ticks {
            0 => self.current.push(turn),
            1 => self.next.push(turn),
            _ => self.push_later(ticks, turn),
        }
    }

    /// Queues a thread to run first in the tick that is `ticks` ahead of the current one. `ticks` is at least 2.
    fn push_later(&mut self, ticks: u32, turn: Turn) {
        let list = self.later.entry(self.now + u64::from(ticks));
        list.or_insert_with(|| self.spare.pop().unwrap_or_default()).push(turn);
    }

    /// Queues a thread to run last in this tick.
    pub(super) fn push_back(&mut self, turn: Turn) {
        self.back.push_back(turn);
    }

    /// Takes the next thread that is due in this tick. Its ticket may be stale. Returns `None` if this tick's queue is
    /// empty.
    #[inline(always)]
    pub(super) fn pop_front(&mut self) -> Option<Turn> {
        self.current.pop().or_else(|| self.pop_from_back())
    }

    /// Takes the first of the threads that were added to the back of this tick's queue. Returns `None` if none of them
    /// is left.
    #[inline(never)]
    fn pop_from_back(&mut self) -> Option<Turn> {
        self.back.pop_front()
    }

    /// Starts the next tick. The queued threads that are left over from this one go to the back of the new tick's list.
    pub(super) fn advance(&mut self) {
        for turn in self.current.drain(..) {
            self.back.push_front(turn);
        }
        std::mem::swap(&mut self.current, &mut self.next);
        self.now += 1;
        if let Some(due) = self.later.first_entry().filter(|due| *due.key() == self.now + 1) {
            let emptied = std::mem::replace(&mut self.next, due.remove());
            if self.spare.len() < MAX_SPARE_LISTS && emptied.capacity() <= MAX_SPARE_TURNS {
                self.spare.push(emptied);
            }
        }
    }

    /// Removes the queued threads for which `keeps` returns false, from every tick.
    pub(super) fn retain(&mut self, keeps: impl Fn(&Turn) -> bool) {
        self.current.retain(&keeps);
        self.back.retain(&keeps);
        self.next.retain(&keeps);
        self.later.retain(|_, list| {
            list.retain(&keeps);
            !list.is_empty()
        });
    }
}
