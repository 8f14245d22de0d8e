//! Runs threads, in the game's order.
//!
//! A new thread runs at once. The thread that has started it, its *starter*, is parked until the new one waits or ends.

use scriptlift_runtime::{
    Budget, RunRefused, drive, enter_outermost, in_default_float_mode, try_enter,
};

use super::hooks::HostHooks;
use super::{State, Stop};
use crate::Error;
use crate::fault::{ARGUMENTS, FRAMES, NESTED_RUNS, RUNS_ON_THE_STACK, THREADS};
use crate::heap::Heap;
use crate::slot::Slot;
use crate::world::{Intent, NO_THREAD, ScriptThread, Status, Threads, World, Yield};

impl<H> State<H> {
    /// Moves the frames and slots of the thread that `choose` returns into the execution state. Returns whether it has
    /// chosen a thread.
    #[inline(always)]
    fn load_thread(
        &mut self,
        choose: impl for<'a> FnOnce(&'a mut Threads, &mut Heap) -> Option<&'a mut ScriptThread>,
    ) -> bool {
        let (World { threads, stack, heap, .. }, swap) = self.core.with_swap();
        let Some(script_thread) = choose(threads, heap) else { return false };
        std::mem::swap(stack, &mut script_thread.slots);
        swap(&mut script_thread.frames);
        true
    }

    /// Makes `thread` the running thread. No other may be running.
    fn switch_to(&mut self, thread: u32) {
        self.load_thread(|threads, heap| Some(threads.run(heap, thread)));
    }

    /// Ends the running thread, and frees its number.
    fn end_thread(&mut self) {
        self.core.set_height(0);
        let turn = World::park(&mut self.core, Status::Active);
        let World { threads, heap, .. } = self.world_mut();
        threads.free(heap, turn.thread);
        // The threads that were starting this one stop at their next instruction, as when the fuel runs out.
        if !self.core.is_work_within_budget() {
            self.core.refuel_with(Some(0));
        }
    }

    /// Parks the running thread until the thread that it starts has waited or ended. Its frames still count toward the
    /// limit on depth.
    fn push_starter(&mut self) {
        let frames = self.core.depth() as i32;
        self.core.add_frames_under(frames);
        let starter = World::park(&mut self.core, Status::Active).thread;
        self.starters.push(starter);
    }

    /// Resumes the thread that was most recently set aside while a thread that it had started ran.
    fn pop_starter(&mut self) {
        let starter = self.starters.pop().expect("the caller has counted");
        self.switch_to(starter);
        let frames = self.core.depth() as i32;
        self.core.add_frames_under(-frames);
    }

    /// Runs the running thread, and those that it starts, until it waits or ends. Returns its result, or undefined if
    /// it has not returned.
    #[inline(always)]
    fn run_thread(&mut self) -> Slot {
        match drive(self, 0, true) {
            Err(Stop::Yield) if self.world().intent.kind != Yield::Start => {
                World::suspend(&mut self.core);
                Slot::UNDEFINED
            }
            outcome => self.run_with_children(outcome),
        }
    }

    /// Continues [`Self::run_thread`] after its thread has ended or has started another, as `outcome` says. Returns the
    /// result of the original thread.
    #[inline(never)]
    fn run_with_children(&mut self, mut outcome: Result<(), Stop>) -> Slot {
        let floor = self.starters.len();
        loop {
            let result = match (outcome, self.world().intent) {
                (Err(Stop::Yield), Intent { kind: Yield::Start, number: child, .. }) => {
                    self.push_starter();
                    self.switch_to(child);
                    outcome = drive(self, 0, true);
                    continue;
                }
                (Ok(()) | Err(Stop::Returned), _) => self.world().stack[0],
                _ => Slot::UNDEFINED,
            };
            match outcome {
                Err(Stop::Yield) => World::suspend(&mut self.core),
                _ => self.end_thread(),
            }
            if self.starters.len() == floor {
                return result;
            }
            self.pop_starter();
            let top = self.core.height() - 1;
            self.world_mut().stack[top as usize] = result;
            outcome = self.unwind().and_then(|()| drive(self, 0, true));
        }
    }

    /// Resets the state that lasts for one call from the host: whether the budget or the heap has run out, and the
    /// start of the count of errors.
    fn begin_outermost_run(&mut self) {
        let world = self.world_mut();
        world.is_exhausted = false;
        world.errors_before_run = world.errors;
    }

    /// Ends the threads of a run, which are left over only if the host has panicked. The first `floor`
    /// starters belong to the runs under it.
    fn end_leftover_threads(&mut self, floor: usize) {
        while self.world().threads.running != NO_THREAD {
            let world = self.world_mut();
            (world.selected, world.reference) = Default::default();
            self.end_thread();
            if self.starters.len() > floor {
                self.pop_starter();
            }
        }
    }

    /// Starts a thread for the host, from outside or from a builtin, and runs it until it first waits or ends. `slots`
    /// holds `self` and the arguments. Returns the thread's result, or undefined if it waits.
    pub(crate) fn start(&mut self, function: u32, slots: &[Slot]) -> Result<Slot, Error> {
        if !self.core.may_call() {
            return Err(Error::TooMany(FRAMES));
        }
        if self.world().threads.live >= self.core.limits().instances {
            return Err(Error::TooMany(THREADS));
        }
        if !self.core.is_running() {
            self.begin_outermost_run();
        }
        let set_aside = |state: &mut Self| {
            state.push_starter();
            (state.starters.len(), state.call)
        };
        let run = |state: &mut Self| {
            let world = state.world_mut();
            world.jumps_left = world.loop_guard;
            let function = world.routes[function as usize].target;
            let thread = world.threads.create(&mut world.heap, function, slots);
            // A host may start threads for ever that allocate nothing themselves.
            let _ = state.collect_if_due();
            state.switch_to(thread);
            state.run_thread()
        };
        let restore = |state: &mut Self, outer| match outer {
            None => state.end_leftover_threads(0),
            Some((floor, call)) => {
                state.end_leftover_threads(floor);
                state.pop_starter();
                state.call = call;
            }
        };
        let outer_first_kill = self.callbacks.first_kill.take();
        let outcome = try_enter(self, Budget::Shared, set_aside, run, restore);
        match (outcome, std::mem::replace(&mut self.callbacks.first_kill, outer_first_kill)) {
            (Err(RunRefused::NativeStack), _) => Err(Error::TooMany(RUNS_ON_THE_STACK)),
            (Err(_), _) => Err(Error::TooMany(NESTED_RUNS)),
            (Ok(_), Some(fault)) => Err(fault.into()),
            (Ok(result), None) => Ok(result),
        }
    }

    /// Notifies an object. The arguments are the slots from `first` up, with the first argument on top. Returns the
    /// work that this has taken. `object` is the object's index in the heap, and `event` is the string handle of the
    /// event's name.
    #[inline(always)]
    pub(super) fn deliver(&mut self, object: u32, event: u32, first: u32) -> usize {
        let hooks = &mut HostHooks(&mut self.data, &mut self.callbacks);
        World::deliver(&mut self.core, (object, event), first, &self.program, hooks)
    }

    /// Notifies an object, from outside or from a builtin. `object` is the object's index in the heap, and `event` is
    /// the string handle of the event's name.
    pub(crate) fn notify(
        &mut self,
        object: u32,
        event: u32,
        arguments: &[Slot],
    ) -> Result<(), Error> {
        let (execution, limits) = self.core.execution_and_limits();
        let first = execution.height();
        let top = execution.height() + arguments.len() as u32;
        if !arguments.is_empty() && !World::grow(execution, limits, top) {
            return Err(Error::TooMany(ARGUMENTS));
        }
        let slots = &mut execution.registers.stack[first as usize..top as usize];
        for (slot, value) in slots.iter_mut().rev().zip(arguments) {
            *slot = *value;
        }
        execution.set_height(top);
        // A `waittillmatch` compares floats, and no run need be in progress.
        in_default_float_mode(|| self.deliver(object, event, first));
        self.core.set_height(first);
        Ok(())
    }

    /// Runs the threads that are due, until there are none.
    pub(crate) fn drain(&mut self) -> Result<(), Error> {
        if self.core.is_running() {
            return Err(Error::Running);
        }
        self.begin_outermost_run();
        self.callbacks.first_kill = None;
        let run = |state: &mut Self| {
            while !state.world().is_exhausted
                && let Some(turn) = state.world_mut().threads.next_turn()
            {
                if state.load_thread(|threads, heap| threads.run_turn(heap, turn)) {
                    state.run_thread();
                }
            }
        };
        enter_outermost(self, Budget::Shared, run, |state| state.end_leftover_threads(0));
        self.callbacks.first_kill.take().map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Runs the threads that are due, advances to the next tick, and collects garbage if that is due.
    pub(crate) fn tick(&mut self) -> Result<(), Error> {
        if self.core.is_running() {
            return Err(Error::Running);
        }
        let world = self.world_mut();
        world.jumps_left = world.loop_guard;
        let outcome = self.drain();
        self.world_mut().advance();
        let (execution, limits) = self.core.execution_and_limits();
        if !execution.registers.is_exhausted {
            // If the heap is still past its limit, the next thread to allocate gets the error.
            let _ = World::collect_if_due(execution, limits);
        }
        outcome
    }
}
