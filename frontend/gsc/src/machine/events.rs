//! What a thread that yields is made to wait for, and the notifies that end its wait.

use std::sync::Arc;

use scriptlift_runtime::Thread;
use scriptlift_runtime::abi::Frame;

use super::threads::{Registration, Status, Wants};
use super::{Hooks, World};
use crate::heap::ENTRY_BYTES;
use crate::interp::trace;
use crate::slot::{Slot, Tag};
use crate::{Fault, Program, guesses, ops};

/// What a thread asks for when it yields.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Intent {
    pub(crate) kind: Yield,
    pub(crate) number: u32,
    pub(crate) object: u32,
    pub(crate) event: u32,
}

/// Each says what the intent's number is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Yield {
    /// A wait of so many ticks.
    #[default]
    Ticks,
    /// The same in seconds, as a float for which a wait cannot fail.
    #[cfg_attr(not(feature = "lift"), expect(dead_code, reason = "only native code asks for it"))]
    Seconds,
    FrameEnd,
    /// A notify, with all its arguments.
    Event,
    /// The same, with exactly so many.
    Arguments,
    /// A notify that matches so many values.
    Match,
    /// The turn of this new thread.
    Start,
}

impl World {
    /// Queues or registers the running thread, whose frames and slots have just been put back.
    #[inline(always)]
    pub(super) fn follow_intent(&mut self, thread: u32) {
        let Intent { kind, number, object, event } = self.intent;
        let wants = match kind {
            Yield::Ticks => return self.sleep(thread, number),
            Yield::Seconds if self.last_wait.0 == number => {
                return self.sleep(thread, self.last_wait.1);
            }
            Yield::Arguments => Wants::Exactly(number as u8),
            _ => return self.follow_rare_intent(thread),
        };
        self.await_event(thread, object, event, wants);
    }

    fn follow_rare_intent(&mut self, thread: u32) {
        let Intent { kind, number, object, event } = self.intent;
        match kind {
            Yield::Seconds => {
                self.last_wait = (
                    number,
                    guesses::ticks_of(Slot::new(Tag::Float, number), self.tick_rate)
                        .unwrap_or_default(),
                );
                self.sleep(thread, self.last_wait.1);
            }
            Yield::Match => self.await_event(thread, object, event, Wants::Matching(number as u8)),
            Yield::Event => self.await_event(thread, object, event, Wants::All),
            _ => self.threads.queue_last(thread),
        }
    }

    #[inline(always)]
    fn await_event(&mut self, thread: u32, object: u32, event: u32, wants: Wants) {
        let waiter = self.threads.wait(thread, Status::Waiting { object, event, wants });
        self.register(object, event, waiter, &[]);
    }

    #[inline(always)]
    fn sleep(&mut self, thread: u32, ticks: u32) {
        if ticks > 0 {
            self.jumps_left = self.loop_guard;
        }
        self.threads.queue_first(thread, ticks);
    }

    /// Adds to an object's list for an event. What has gone is dropped before the list grows.
    #[inline(always)]
    pub(crate) fn register(
        &mut self,
        object: u32,
        event: u32,
        registration: Registration,
        running: &[Frame],
    ) {
        match self.heap.objects[object].events.get_mut(event) {
            Some(list) if list.len() < list.capacity() => list.push(registration),
            _ => self.make_room(object, event, running).push(registration),
        }
    }

    #[cold]
    fn make_room(&mut self, object: u32, event: u32, running: &[Frame]) -> &mut Vec<Registration> {
        let list = self.heap.objects[object].events.entry(event);
        let before = list.capacity();
        self.threads.purge(list, running);
        list.reserve(list.len() + 1);
        let added = list.capacity().saturating_sub(before);
        self.heap.charge(added * ENTRY_BYTES);
        self.heap.objects[object].events.entry(event)
    }

    /// Notifies an object of an event. The arguments are the slots from `first` up, the first on top.
    #[inline(always)]
    pub(crate) fn deliver(
        registers: &mut Thread<Self>,
        (object, event): (u32, u32),
        first: u32,
        program: &Arc<Program>,
        hooks: &mut dyn Hooks,
    ) {
        let (height, world) = (registers.context.height as usize, &mut registers.extension);
        let Some(list) = world.heap.objects[object].events.get_mut(event) else { return };
        // As a rule one thread waits, or none.
        match **list {
            [] => {}
            [Registration { thread, frame: None, serial }]
                if let Some(count) = world.threads[thread].takes(serial) =>
            {
                list.clear();
                world.threads.wake(
                    &mut world.heap,
                    thread,
                    &world.stack[first as usize..height],
                    count.into(),
                );
            }
            _ => Self::deliver_to_all(registers, (object, event), first, program, hooks),
        }
    }

    #[inline(never)]
    fn deliver_to_all(
        registers: &mut Thread<Self>,
        (object, event): (u32, u32),
        first: u32,
        program: &Arc<Program>,
        hooks: &mut dyn Hooks,
    ) {
        let height = registers.context.height as usize;
        let (running, Self { heap, threads, stack, errors, .. }) = registers.frames_and_extension();
        let (events, arguments) =
            (&mut heap.objects[object].events, &stack[first as usize..height]);
        let (mut list, mut kept) = (std::mem::take(events.entry(event)), 0);
        for place in 0..list.len() {
            let registration @ Registration { thread, .. } = list[place];
            if !threads.honours(registration, running) {
                continue;
            }
            let count = match (registration.frame, threads[thread].status) {
                (Some(depth), _) => {
                    threads.end_frames(
                        heap,
                        thread,
                        guesses::frames_left_by_endon(depth.get() - 1),
                    );
                    continue;
                }
                (_, Status::Waiting { wants: Wants::Exactly(count), .. }) => count.into(),
                (_, Status::Waiting { wants: Wants::Matching(count), .. }) => {
                    let waiter = &threads[thread];
                    let is_match = matches(waiter.values(), arguments, count.into())
                        .unwrap_or_else(|kind| {
                            *errors += 1;
                            hooks.error(&|| {
                                Fault::new(kind, trace(program, waiter.frames.frames()), None)
                            });
                            false
                        });
                    if !is_match {
                        (list[kept], kept) = (registration, kept + 1);
                        continue;
                    }
                    0
                }
                _ => arguments.len() as u32,
            };
            threads.wake(heap, thread, arguments, count);
        }
        list.truncate(kept);
        *heap.objects[object].events.entry(event) = list;
    }
}

/// Whether the uppermost `count` of a waiter's values and of some arguments are equal.
fn matches(values: &[Slot], arguments: &[Slot], count: usize) -> Result<bool, crate::FaultKind> {
    let mut outcomes = values
        .iter()
        .rev()
        .zip(arguments.iter().rev())
        .take(count)
        .map(|(&value, &argument)| ops::equal(value, argument));
    if arguments.len() < count {
        Ok(false)
    } else {
        outcomes.find(|outcome| *outcome != Ok(true)).unwrap_or(Ok(true))
    }
}
