//! Waits, notifies and endons.

use super::{Done, Exec, Request, trace};
use crate::machine::{Registration, Status, Wants, World};
use crate::slot::{Slot, Tag};
use crate::{Fault, FaultKind, guesses, ops};

impl Exec<'_> {
    #[inline(always)]
    pub(crate) fn wait(&mut self) -> Done {
        let ticks = guesses::ticks_of(self.pop()?, self.world().tick_rate);
        let Some(ticks) = self.check(ticks) else { return Ok(()) };
        self.world_mut().sleep(ticks);
        Err(Request::Yield)
    }

    pub(super) fn wait_for_frame_end(&mut self) -> Done {
        let threads = &mut self.world_mut().threads;
        threads.queue_last(threads.running);
        Err(Request::Yield)
    }

    /// Pops an object and an event, and reports any error.
    #[inline(always)]
    fn pop_event(&mut self) -> Done<Option<(u32, u32)>> {
        let (object, event) = (self.pop()?.expect(Tag::Object), self.pop()?.expect(Tag::String));
        Ok(self.check(object.and_then(|object| Ok((object, event?)))))
    }

    /// Code that takes so many arguments and has no other operands cannot tell if it is always
    /// given that many. Its stack then has one height.
    #[inline(always)]
    pub(crate) fn wait_till(&mut self, takes: Option<u8>) -> Done {
        self.collect_if_due()?;
        let event = self.pop_event()?;
        let takes = takes.filter(|_| self.height() == self.floor);
        self.reserve(self.height() + u32::from(takes.unwrap_or(0)))?;
        match event {
            Some(event) => self.wait_for(event, takes.map_or(Wants::All, Wants::Exactly)),
            None => (0..takes.unwrap_or(0)).try_for_each(|_| self.push(Slot::UNDEFINED)),
        }
    }

    pub(super) fn wait_till_match(&mut self, values: u8) -> Done {
        self.collect_if_due()?;
        self.require(2 + u32::from(values))?;
        self.pop_event()?.map_or(Ok(()), |event| self.wait_for(event, Wants::Matching(values)))
    }

    #[inline(always)]
    fn wait_for(&mut self, (object, event): (u32, u32), wants: Wants) -> Done {
        let threads = &mut self.world_mut().threads;
        let waiter = threads.wait(Status::Waiting { object, event, wants });
        World::register(self.thread, object, event, waiter);
        Err(Request::Yield)
    }

    #[inline]
    pub(crate) fn end_on(&mut self) -> Done {
        if let Some((object, event)) = self.pop_event()? {
            let (depth, serial) = (self.thread.context.depth - 1, self.thread.top().extra);
            let endon = self.world_mut().threads.endon(depth, serial);
            self.thread.top_mut().extra = endon.serial as u32;
            World::register(self.thread, object, event, endon);
        }
        self.collect_if_due()
    }

    #[inline(always)]
    pub(crate) fn notify(&mut self) -> Done {
        let (event, base) = (self.pop_event()?, self.marker()?);
        if let Some((object, event)) = event {
            self.deliver(object, event, base + 1);
        }
        self.thread.context.height = base;
        if self.world().threads.is_marked() { Err(Request::Unwind) } else { Ok(()) }
    }

    /// Notifies an object. The arguments are the slots from `first` up, the first on top.
    #[inline(always)]
    pub(crate) fn deliver(&mut self, object: u32, event: u32, first: u32) {
        let events = &mut self.world_mut().heap.objects[object].events;
        let Some(index) = events.find(event) else { return };
        let mut list = std::mem::take(&mut events.entries[index as usize].value);
        list.retain(|&registration| !self.trigger(registration, first));
        self.world_mut().heap.objects[object].events.entries[index as usize].value = list;
    }

    /// Returns whether the registration is used up.
    #[inline(always)]
    fn trigger(&mut self, registration: Registration, first: u32) -> bool {
        let (Registration { thread, frame, .. }, height) = (registration, self.height());
        if !self.world().threads.honours(registration, self.thread.frames()) {
            return true;
        }
        if let Some(depth) = frame {
            let World { threads, heap, .. } = self.world_mut();
            threads.end_frames(heap, thread, guesses::frames_left_by_endon(depth.get() - 1));
            return true;
        }
        let Status::Waiting { wants, .. } = self.world().threads[thread].status else {
            return true;
        };
        let count = match wants {
            Wants::All => height - first,
            Wants::Exactly(count) => count.into(),
            Wants::Matching(count) if self.matches(thread, count.into(), height - first) => 0,
            Wants::Matching(_) => return false,
        };
        let World { threads, heap, stack, .. } = self.world_mut();
        threads.wake(heap, thread, &stack[first as usize..height as usize], count);
        true
    }

    fn matches(&mut self, waiter: u32, values: u32, arguments: u32) -> bool {
        values <= arguments
            && (0..values).all(|depth| {
                let waiting = &self.world().threads[waiter];
                let value = waiting.slots[(waiting.frames.height() - 1 - depth) as usize];
                ops::equal(value, self.peek(depth)).unwrap_or_else(|kind| self.blame(waiter, kind))
            })
    }

    /// Reports an error of a thread that is not running.
    #[cold]
    fn blame(&mut self, thread: u32, kind: FaultKind) -> bool {
        self.world_mut().errors += 1;
        let frames = self.thread.extension.threads[thread].frames.frames();
        self.hooks.error(&|| Fault::new(kind, trace(self.program, frames), None));
        false
    }
}
