//! Runs threads, in the game's order.

use scriptlift_runtime::{drive, enter};

use super::hooks::Hooked;
use super::threads::NO_THREAD;
use super::{Intent, State, Stop, World, Yield};
use crate::Error;
use crate::slot::Slot;

impl<H> State<H> {
    /// Exchanges the registers with a thread's own frames and slots.
    #[inline(always)]
    fn swap(&mut self, thread: u32) {
        self.core.thread.swap_with(|world| {
            let strand = &mut world.threads[thread];
            std::mem::swap(&mut world.stack, &mut strand.slots);
            &mut strand.frames
        });
    }

    #[inline(always)]
    fn take_up(&mut self, thread: u32) {
        let World { threads, heap, .. } = self.world_mut();
        threads.uncount(heap, thread);
        threads.running = thread;
        self.swap(thread);
    }

    /// Takes the running thread out of the registers, and gives its number.
    #[inline(always)]
    fn put_down(&mut self) -> u32 {
        let thread = std::mem::replace(&mut self.world_mut().threads.running, NO_THREAD);
        self.swap(thread);
        thread
    }

    #[inline(always)]
    fn park(&mut self) -> u32 {
        let thread = self.put_down();
        let World { threads, heap, .. } = self.world_mut();
        threads[thread].account(heap);
        thread
    }

    #[inline(always)]
    fn suspend(&mut self) {
        let thread = self.park();
        self.world_mut().follow_intent(thread);
    }

    fn end_thread(&mut self) {
        let thread = self.put_down();
        self.world_mut().threads.free(thread);
    }

    /// Parks the running thread until the one that it starts has had its turn.
    fn push_starter(&mut self) {
        self.core.thread.add_frames_under(self.core.thread.context.depth as i32);
        let starter = self.park();
        self.starters.push(starter);
    }

    fn pop_starter(&mut self) {
        let starter = self.starters.pop().expect("the caller has counted");
        self.take_up(starter);
        self.core.thread.add_frames_under(-(self.core.thread.context.depth as i32));
    }

    /// Runs a thread, and those that it starts, until it suspends or ends. Gives its result.
    #[inline(always)]
    fn run_thread(&mut self, thread: u32) -> Slot {
        self.take_up(thread);
        match drive(self, 0, true) {
            Err(Stop::Yield) if self.world().intent.kind != Yield::Start => {
                self.suspend();
                Slot::UNDEFINED
            }
            outcome => self.run_on(outcome),
        }
    }

    #[inline(never)]
    fn run_on(&mut self, mut outcome: Result<(), Stop>) -> Slot {
        let floor = self.starters.len();
        loop {
            let result = match (outcome, self.world().intent) {
                (Err(Stop::Yield), Intent { kind: Yield::Start, number: child, .. }) => {
                    self.push_starter();
                    self.take_up(child);
                    outcome = drive(self, 0, true);
                    continue;
                }
                (Ok(()) | Err(Stop::Returned), _) => self.world().stack[0],
                _ => Slot::UNDEFINED,
            };
            match outcome {
                Err(Stop::Yield) => self.suspend(),
                _ => self.end_thread(),
            }
            if self.starters.len() == floor {
                return result;
            }
            self.pop_starter();
            let top = self.core.thread.context.height - 1;
            self.world_mut().stack[top as usize] = result;
            outcome = self.unwind().and_then(|()| drive(self, 0, true));
        }
    }

    /// Lets the host run threads, from outside or from a builtin.
    fn run<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> Result<R, Error> {
        let is_nested = self.core.is_running();
        if is_nested {
            self.push_starter();
        } else {
            self.is_exhausted = false;
            self.core.thread.refuel(self.core.limits().budget);
        }
        let (floor, call, outer) = (self.starters.len(), self.call, self.killing.take());
        let result = enter(self, work, |state| {
            // Threads are left over only if the host has panicked.
            while state.world().threads.running != NO_THREAD {
                let world = state.world_mut();
                (world.selected, world.reference) = Default::default();
                state.end_thread();
                if state.starters.len() > floor {
                    state.pop_starter();
                }
            }
            if is_nested {
                state.pop_starter();
            }
            state.call = call;
        });
        std::mem::replace(&mut self.killing, outer).map_or(Ok(result), |fault| Err(fault.into()))
    }

    /// Starts a thread with `self` and some arguments.
    pub(crate) fn start(&mut self, function: u32, slots: &[Slot]) -> Result<Slot, Error> {
        let refusals = [
            (self.core.may_enter(), "nested runs"),
            (self.core.thread.may_call(), "frames"),
            (self.world().threads.live < self.core.limits().instances, "threads"),
        ];
        if let Some(&(_, things)) = refusals.iter().find(|(is_allowed, _)| !is_allowed) {
            return Err(Error::TooMany(things));
        }
        let world = self.world_mut();
        world.jumps_left = world.loop_guard;
        let thread =
            world.threads.create(&mut world.heap, world.routes[function as usize].target, slots);
        self.run(|state| {
            let (registers, limits) = state.core.thread_and_limits();
            // A host may start threads for ever that allocate nothing themselves.
            let _ = World::collect_if_due(registers, limits);
            state.run_thread(thread)
        })
    }

    /// Notifies an object. The arguments are the slots from `first` up, the first on top.
    #[inline(always)]
    pub(super) fn deliver(&mut self, object: u32, event: u32, first: u32) {
        let hooks = &mut Hooked(&mut self.data, &mut self.callbacks);
        World::deliver(&mut self.core.thread, (object, event), first, &self.program, hooks);
    }

    /// Notifies an object, from outside or from a builtin.
    pub(crate) fn notify(
        &mut self,
        object: u32,
        event: u32,
        arguments: &[Slot],
    ) -> Result<(), Error> {
        let (thread, limits) = self.core.thread_and_limits();
        let (first, top) = (thread.context.height, thread.context.height + arguments.len() as u32);
        if !arguments.is_empty() && !World::grow(thread, limits, top) {
            return Err(Error::TooMany("arguments"));
        }
        thread.extension.stack[first as usize..top as usize]
            .iter_mut()
            .rev()
            .zip(arguments)
            .for_each(|(slot, value)| *slot = *value);
        thread.context.height = top;
        self.deliver(object, event, first);
        self.core.thread.context.height = first;
        Ok(())
    }

    /// Runs the threads that are due, until there are none.
    pub(crate) fn drain(&mut self) -> Result<(), Error> {
        if self.core.is_running() {
            return Err(Error::Running);
        }
        self.run(|state| {
            while !state.is_exhausted
                && let Some(thread) = state.world_mut().threads.next_due()
            {
                state.run_thread(thread);
            }
        })
    }

    pub(crate) fn tick(&mut self) -> Result<(), Error> {
        if self.core.is_running() {
            return Err(Error::Running);
        }
        let world = self.world_mut();
        world.jumps_left = world.loop_guard;
        let outcome = self.drain();
        self.world_mut().advance();
        let (thread, limits) = self.core.thread_and_limits();
        // If that is not enough, the next thread to allocate is told.
        let _ = self.is_exhausted || World::collect_if_due(thread, limits).is_ok();
        outcome
    }
}
