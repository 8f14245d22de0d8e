//! What a thread that yields is made to wait for, and the notifies that end its wait.

use std::sync::Arc;

use scriptlift_runtime::ExecutionState;
use scriptlift_runtime::abi::Frame;

use super::lists::Turn;
use super::strand::{Status, Wants};
use super::threads::{Registration, Registrations};
use super::{Hooks, World};
use crate::cause::{Cause, Described};
use crate::heap::ENTRY_BYTES;
use crate::interp::trace;
use crate::slot::{Slot, Tag};
use crate::{Fault, FaultKind, Program, guesses, ops, work};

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
    /// Takes the running thread out of the registers. Gives its place in whatever list it goes on.
    #[inline(always)]
    pub(super) fn park(machine: &mut ExecutionState<Self>, status: Status) -> Turn {
        let (Self { threads, stack, heap, .. }, swap) = machine.with_swap();
        let (turn, strand) = threads.stop(status);
        std::mem::swap(stack, &mut strand.slots);
        swap(&mut strand.frames);
        strand.account(heap);
        turn
    }

    /// Parks the running thread as its intent says.
    #[inline(always)]
    pub(super) fn suspend(machine: &mut ExecutionState<Self>) {
        let Self { intent: Intent { kind, number, .. }, last_wait, .. } = machine.registers;
        match kind {
            Yield::Seconds if last_wait.0 == number => Self::sleep(machine, last_wait.1),
            Yield::Ticks => Self::sleep(machine, number),
            Yield::Arguments => Self::await_event(machine, Wants::Exactly(number as u8)),
            _ => Self::suspend_otherwise(machine),
        }
    }

    fn suspend_otherwise(machine: &mut ExecutionState<Self>) {
        let Self { intent: Intent { kind, number, .. }, tick_rate, .. } = machine.registers;
        match kind {
            Yield::Seconds => {
                let ticks =
                    guesses::ticks_of(Slot::new(Tag::Float, number), tick_rate).unwrap_or_default();
                machine.registers.last_wait = (number, ticks);
                Self::sleep(machine, ticks);
            }
            Yield::Match => Self::await_event(machine, Wants::Matching(number as u8)),
            Yield::Event => Self::await_event(machine, Wants::All),
            _ => {
                let turn = Self::park(machine, Status::Queued(machine.registers.threads.now()));
                machine.registers.threads.queue_last(turn);
            }
        }
    }

    #[inline(always)]
    fn await_event(machine: &mut ExecutionState<Self>, wants: Wants) {
        let Intent { object, event, .. } = machine.registers.intent;
        let Turn { thread, ticket } = Self::park(machine, Status::Waiting { object, event, wants });
        machine.registers.register(
            object,
            event,
            Registration { thread, frame: None, serial: ticket },
            &[],
        );
    }

    #[inline(always)]
    fn sleep(machine: &mut ExecutionState<Self>, ticks: u32) {
        let turn =
            Self::park(machine, Status::Queued(machine.registers.threads.now() + u64::from(ticks)));
        let world = &mut machine.registers;
        if ticks > 0 {
            world.jumps_left = world.loop_guard;
        }
        world.threads.queue_first(turn, ticks);
    }

    /// Makes the running thread's top frame end when an object is notified of an event.
    #[inline]
    pub(crate) fn end_on(registers: &mut ExecutionState<Self>, object: u32, event: u32) {
        let (depth, serial) = (registers.depth() - 1, registers.top().extra);
        let endon = registers.registers.threads.endon(depth, serial);
        registers.top_mut().extra = endon.serial as u32;
        let (frames, world) = registers.frames_and_registers();
        world.register(object, event, endon, frames);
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
    fn make_room(&mut self, object: u32, event: u32, running: &[Frame]) -> &mut Registrations {
        let list = self.heap.objects[object].events.entry(event);
        let (before, is_new) = (list.capacity(), list.is_empty());
        self.threads.purge(list, running);
        if list.len() * 2 > list.capacity() {
            list.reserve(list.len() + 1);
        }
        let added = list.capacity().saturating_sub(before);
        self.heap.charge(added * ENTRY_BYTES + usize::from(is_new) * ENTRY_BYTES);
        self.heap.objects[object].events.entry(event)
    }

    /// Notifies an object of an event. The arguments are the slots from `first` up, the first on top.
    /// Gives the [work] that no waiter has paid for with its own instructions.
    #[inline(always)]
    pub(crate) fn deliver(
        machine: &mut ExecutionState<Self>,
        (object, event): (u32, u32),
        first: u32,
        program: &Arc<Program>,
        hooks: &mut dyn Hooks,
    ) -> usize {
        let (height, world) = (machine.height() as usize, &mut machine.registers);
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
            if world.threads.wake(&mut world.heap, waiter.thread, arguments, |strand| {
                strand.takes(waiter.serial)
            }) {
                return 0;
            }
            world.heap.objects[object].events.entry(event).push(waiter);
        }
        Self::deliver_to_all(machine, (object, event), first, program, hooks)
    }

    #[inline(never)]
    fn deliver_to_all(
        machine: &mut ExecutionState<Self>,
        (object, event): (u32, u32),
        first: u32,
        program: &Arc<Program>,
        hooks: &mut dyn Hooks,
    ) -> usize {
        let height = machine.height() as usize;
        let (running, Self { heap, threads, stack, errors, recorder, .. }) =
            machine.frames_and_registers();
        let (events, arguments) =
            (&mut heap.objects[object].events, &stack[first as usize..height]);
        let (mut list, mut kept) = (std::mem::take(events.entry(event)), 0);
        let mut work = 0;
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
                        (list[kept], kept) = (registration, kept + 1);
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

/// Whether the uppermost `count` of a waiter's values and of some arguments are equal. An error comes with
/// the value and the argument that cannot be compared.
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
