//! What a thread that yields is made to wait for, and the notifies that end its wait.

use std::sync::Arc;

use scriptlift_runtime::ExecutionState;
use scriptlift_runtime::abi::Frame;

use super::lists::Turn;
use super::script_thread::{Status, Wants};
use super::{Hooks, World};
use crate::cause::{Cause, Described};
use crate::heap::{ENTRY_BYTES, Registration, Registrations};
use crate::program::trace;
use crate::slot::{Slot, Tag};
use crate::{Fault, FaultKind, Program, guesses, ops, work};

/// What a thread asks for when it yields.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Intent {
    pub(crate) kind: Yield,
    /// A number whose meaning depends on `kind`.
    pub(crate) number: u32,
    /// The object to wait on, if the thread waits for a notify.
    pub(crate) object: u32,
    /// The string of the event, if the thread waits for a notify.
    pub(crate) event: u32,
}

/// The reason why a thread yields. Each variant says what [`Intent::number`] means for it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Yield {
    /// The thread waits for `number` ticks.
    #[default]
    Ticks,
    /// The thread waits for some seconds. `number` has the bits of a float for which a wait cannot fail.
    #[cfg_attr(not(feature = "lift"), expect(dead_code, reason = "only native code asks for it"))]
    Seconds,
    /// The thread goes to the back of this tick's queue.
    FrameEnd,
    /// The thread waits for a notify, and receives all its arguments.
    Event,
    /// The thread waits for a notify, and receives exactly `number` arguments.
    Arguments,
    /// The thread waits for a notify whose arguments match the top `number` values of its stack.
    Match,
    /// The thread has started the thread `number`, which runs first.
    Start,
}

impl World {
    /// Parks the running thread with a new status: moves its frames and slots out of the execution state. Returns the
    /// [`Turn`] (its number and its current ticket) with which it can be queued or registered.
    #[inline(always)]
    pub(crate) fn park(execution: &mut ExecutionState<Self>, status: Status) -> Turn {
        let (Self { threads, stack, heap, .. }, swap) = execution.with_swap();
        let (turn, script_thread) = threads.stop(status);
        std::mem::swap(stack, &mut script_thread.slots);
        swap(&mut script_thread.frames);
        script_thread.charge_for_slots(heap);
        turn
    }

    /// Stops the running thread, and makes it wait for the time or the event that it has stored as its [`Intent`].
    #[inline(always)]
    pub(crate) fn suspend(execution: &mut ExecutionState<Self>) {
        let Self { intent: Intent { kind, number, .. }, last_wait, .. } = execution.registers;
        match kind {
            Yield::Seconds if last_wait.0 == number => Self::sleep(execution, last_wait.1),
            Yield::Ticks => Self::sleep(execution, number),
            Yield::Arguments => Self::await_event(execution, Wants::Exactly(number as u8)),
            _ => Self::suspend_otherwise(execution),
        }
    }

    /// Handles the less common intents for [`Self::suspend`], out of line.
    fn suspend_otherwise(execution: &mut ExecutionState<Self>) {
        let Self { intent: Intent { kind, number, .. }, tick_rate, .. } = execution.registers;
        match kind {
            Yield::Seconds => {
                let ticks =
                    guesses::ticks_of(Slot::new(Tag::Float, number), tick_rate).unwrap_or_default();
                execution.registers.last_wait = (number, ticks);
                Self::sleep(execution, ticks);
            }
            Yield::Match => Self::await_event(execution, Wants::Matching(number as u8)),
            Yield::Event => Self::await_event(execution, Wants::All),
            _ => {
                let turn = Self::park(execution, Status::Queued(execution.registers.threads.now()));
                execution.registers.threads.queue_last(turn);
            }
        }
    }

    /// Parks the running thread as a waiter for the object and the event of its intent.
    #[inline(always)]
    fn await_event(execution: &mut ExecutionState<Self>, wants: Wants) {
        let Intent { object, event, .. } = execution.registers.intent;
        let Turn { thread, ticket } =
            Self::park(execution, Status::Waiting { object, event, wants });
        execution.registers.register(
            object,
            event,
            Registration { thread, frame: None, serial: ticket },
            &[],
        );
    }

    /// Parks the running thread at the front of the queue of the tick that is `ticks` ahead.
    #[inline(always)]
    fn sleep(execution: &mut ExecutionState<Self>, ticks: u32) {
        let turn = Self::park(
            execution,
            Status::Queued(execution.registers.threads.now() + u64::from(ticks)),
        );
        let world = &mut execution.registers;
        if ticks > 0 {
            world.jumps_left = world.loop_guard;
        }
        world.threads.queue_first(turn, ticks);
    }

    /// Makes the running thread's top frame end when an object is notified of an event.
    #[inline]
    pub(crate) fn end_on(execution: &mut ExecutionState<Self>, object: u32, event: u32) {
        let depth = execution.depth() - 1;
        let serial = execution.top().extra;
        let endon = execution.registers.threads.endon(depth, serial);
        execution.top_mut().extra = endon.serial as u32;
        let (frames, world) = execution.frames_and_registers();
        world.register(object, event, endon, frames);
    }

    /// Adds a waiter or an endon to an object's list for an event. Stale registrations are dropped before the list
    /// grows. `running` has the running thread's frames.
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

    /// Returns an object's list for an event, after purging it and, if it is still over half full, growing it.
    #[cold]
    fn make_room(&mut self, object: u32, event: u32, running: &[Frame]) -> &mut Registrations {
        let list = self.heap.objects[object].events.entry(event);
        let before = list.capacity();
        let is_new = list.is_empty();
        self.threads.purge(list, running);
        if list.len() * 2 > list.capacity() {
            list.reserve(list.len() + 1);
        }
        let added = list.capacity().saturating_sub(before);
        self.heap.charge(added * ENTRY_BYTES + usize::from(is_new) * ENTRY_BYTES);
        self.heap.objects[object].events.entry(event)
    }

    /// Notifies an object of an event. The arguments are the slots from `first` up, with the first argument on top.
    /// Returns the [work] that no waiter has paid for with its own instructions.
    #[inline(always)]
    pub(crate) fn deliver(
        execution: &mut ExecutionState<Self>,
        (object, event): (u32, u32),
        first: u32,
        program: &Arc<Program>,
        hooks: &mut dyn Hooks,
    ) -> usize {
        let height = execution.height() as usize;
        let world = &mut execution.registers;
        let Some(list) = world.heap.objects[object].events.get_mut(event) else { return 0 };
        // As a rule one thread waits, or none.
        let only = match **list {
            [] => return 0,
            [only @ Registration { frame: None, .. }] => Some(only),
            _ => None,
        };
        if let Some(waiter) = only {
            list.clear();
            let arguments = &world.stack[first as usize..height];
            if world.threads.wake(&mut world.heap, waiter.thread, arguments, |script_thread| {
                script_thread.takes(waiter.serial)
            }) {
                return 0;
            }
            world.heap.objects[object].events.entry(event).push(waiter);
        }
        Self::deliver_to_all(execution, (object, event), first, program, hooks)
    }

    /// Delivers a notify in the general case, to every waiter and endon in the event's list. Returns the [work]. The
    /// notify's arguments are the stack's slots from the index `first` up.
    #[inline(never)]
    fn deliver_to_all(
        execution: &mut ExecutionState<Self>,
        (object, event): (u32, u32),
        first: u32,
        program: &Arc<Program>,
        hooks: &mut dyn Hooks,
    ) -> usize {
        let height = execution.height() as usize;
        let (running, Self { heap, threads, stack, errors, recorder, .. }) =
            execution.frames_and_registers();
        let events = &mut heap.objects[object].events;
        let arguments = &stack[first as usize..height];
        let mut list = std::mem::take(events.entry(event));
        let mut kept = 0;
        let mut work = 0;
        for place in 0..list.len() {
            let registration @ Registration { thread, .. } = list[place];
            if !threads.is_current(registration, running) {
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
                    work += work::MATCH + usize::from(count);
                    let is_match = matches(waiter.values(), arguments, count.into())
                        .unwrap_or_else(|(kind, wanted, given)| {
                            *errors += 1;
                            work += work::of_error(waiter.frames.frames().len());
                            if hooks.listens() {
                                let [wanted, given] =
                                    [wanted, given].map(|value| Described::new(heap, value));
                                let fault =
                                    Fault::new(kind, trace(program, waiter.frames.frames()), None);
                                hooks.error(
                                    recorder,
                                    &fault.explained(Cause::Match { wanted, given }),
                                );
                            }
                            false
                        });
                    if !is_match {
                        list[kept] = registration;
                        kept += 1;
                        continue;
                    }
                    0
                }
                _ => {
                    work += arguments.len();
                    arguments.len() as u32
                }
            };
            threads.wake(heap, thread, arguments, |_| Some(count));
        }
        list.truncate(kept);
        *heap.objects[object].events.entry(event) = list;
        work
    }
}

/// Returns whether the top `count` of a waiter's values equal the top `count` of a notify's arguments. An error comes
/// with the value and the argument that cannot be compared.
fn matches(
    values: &[Slot],
    arguments: &[Slot],
    count: usize,
) -> Result<bool, (FaultKind, Slot, Slot)> {
    if arguments.len() < count {
        return Ok(false);
    }
    for (&value, &argument) in values.iter().rev().zip(arguments.iter().rev()).take(count) {
        if !ops::equal(value, argument).map_err(|kind| (kind, value, argument))? {
            return Ok(false);
        }
    }
    Ok(true)
}
