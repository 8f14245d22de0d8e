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
    /// Queues or registers a thread that has just been parked.
    #[inline(always)]
    pub(super) fn follow_intent(&mut self, thread: u32) {
        let Intent { kind, number, object, event } = self.intent;
        let wants = match kind {
            Yield::Ticks => return self.sleep(thread, number),
            Yield::Seconds => {
                return self.sleep(
                    thread,
                    guesses::ticks_of(Slot::new(Tag::Float, number), self.tick_rate)
                        .unwrap_or_default(),
                );
            }
            Yield::FrameEnd | Yield::Start => return self.threads.queue_last(thread),
            Yield::Event => Wants::All,
            Yield::Arguments => Wants::Exactly(number as u8),
            Yield::Match => Wants::Matching(number as u8),
        };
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
        let list = self.heap.objects[object].events.entry(event);
        let before = list.capacity();
        if list.len() < before {
            return list.push(registration);
        }
        self.threads.purge(list, running);
        list.reserve(list.len() + 1);
        list.push(registration);
        let added = list.capacity().saturating_sub(before);
        self.heap.charge(added * ENTRY_BYTES);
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
        let height = registers.context.height as usize;
        let (running, Self { heap, threads, stack, errors, .. }) = registers.frames_and_extension();
        let (events, arguments) =
            (&mut heap.objects[object].events, &stack[first as usize..height]);
        let Some(index) = events.find(event) else { return };
        let (mut list, mut kept) = (std::mem::take(&mut events.entries[index as usize].value), 0);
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
        heap.objects[object].events.entries[index as usize].value = list;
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
