//! Starts and ends *runs*, which are calls from the host into scripts.
//!
//! A host function may start a *nested* run. The state of the *outer* run is then saved, with its stack entries in
//! `State::outer_entries`, and is restored when the nested run ends.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Budget, drive_call, run_past_faults, try_enter};

use super::raw::RawCallback;
use super::{State, work};
use crate::fault::Failure;
use crate::objects::NULL;
use crate::stack_entry::StackEntry;
use crate::{Error, Fault, FaultKind, Program, Type, ValueRef};

/// The state that a run has found, and must restore however it ends.
#[derive(Clone, Copy, Default)]
pub(super) struct OuterState {
    depth: u32,
    floor: u32,
    outer_base: u32,
    height: usize,
    /// The number of data stack slots that have been saved in `State::outer_entries`.
    slots: usize,
    calling: Option<u32>,
    callback: Option<RawCallback>,
    /// The index in `State::outer_entries` at which the saved stack entries start.
    first_saved_entry: usize,
}

impl<H> State<H> {
    /// Runs a body to its end. If a type is `wanted`, reads the result as that type and returns its word; otherwise
    /// returns 0.
    #[inline(always)]
    pub(crate) fn call<'a>(
        &mut self,
        body: u32,
        arguments: impl Iterator<Item = ValueRef<'a>>,
        wanted: Option<Type>,
    ) -> Result<u32, Error> {
        self.enter(
            #[inline(always)]
            move |state| {
                for argument in arguments {
                    let entry = state.import(argument)?;
                    state.push(entry).map_err(|kind| state.refuse(kind))?;
                }
                let start = state.run(body, true)?;
                let Some(ty) = wanted else { return Ok(0) };
                state.restore_locals();
                // Only reading a string can make one.
                let collected = if ty == Type::Text { state.collect_if_due() } else { Ok(()) };
                let word = collected.map_err(Failure::from).and_then(|()| state.pop(ty, start));
                Ok(word.map_err(|failure| state.fault(failure, false))?)
            },
        )
    }

    /// Runs an instance's code with `object` as the current object, and in `SELF`. `body` is that code's index in
    /// `Program::routines`, and `object` is an index in the object table.
    pub(crate) fn initialise(&mut self, body: u32, object: u32) -> Result<(), Error> {
        self.enter(|state| {
            if let Some(cell) = state.program.self_cell {
                state
                    .outer_entries
                    .push(StackEntry::value(Type::Object, state.memory.cells[cell as usize]));
                state.memory.set_object_cell(cell, object);
            }
            state.core.registers.current = object;
            Ok(state.run(body, true).map(drop)?)
        })
    }

    /// Runs a body whose arguments are already on the stack, and keeps its changes to the stack.
    pub(crate) fn call_stacked(&mut self, body: u32) -> Result<(), Error> {
        self.prepare_unexpected_change();
        let outer_base = self.highest_base();
        let parameters = self.program.routines[body as usize].parameters;
        // A return can bring back the slots under that base, so each push to one must be written.
        let native_allowed = self.core.height() >= outer_base + parameters;
        self.enter(|state| {
            state.outer_base = outer_base;
            state.run(body, native_allowed)?;
            state.keeps_stack = true;
            Ok(())
        })
    }

    /// Calls `run` as a new run. It checks the limit on nesting, saves the state of any outer run, and restores that
    /// afterwards.
    #[inline(always)]
    pub(crate) fn enter<R>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let restore = |state: &mut Self, outer| match outer {
            None if state.outer_entries.is_empty() && state.locals.saved.is_empty() => {
                state.reset()
            }
            _ => state.restore_outer_run(outer),
        };
        // A boxed error lets the result stay in registers.
        let entered = try_enter(
            self,
            Budget::Shared,
            Self::suspend_outer_run,
            #[inline(always)]
            |state| {
                if !state.is_ready_to_run {
                    state.prepare_run();
                }
                run(state).map_err(Box::new)
            },
            restore,
        );
        match entered {
            Ok(outcome) => outcome.map_err(|error| *error),
            Err(refused) => Err(self.refuse(FaultKind::Nesting).explained(refused).into()),
        }
    }

    /// Does the rare preparations for a run: those for the machine's first, and saving what the host has left on the
    /// stack.
    #[cold]
    #[inline(never)]
    fn prepare_run(&mut self) {
        if !self.has_run {
            self.note_unbound_externals();
        }
        // A nested run has already saved the state.
        if self.outer_entries.is_empty() {
            // A panic in a host function may have left stale records of typed calls.
            self.raw.typed_calls.clear();
            self.idle_state = Some(self.save_outer_state());
        }
    }

    /// Pushes a frame for a body whose arguments are on the stack, and runs it to its end. Returns the body's start
    /// address. Native code is used only if `native_allowed`.
    #[inline(always)]
    fn run(&mut self, body: u32, native_allowed: bool) -> Result<u32, Fault> {
        let routine = self.program.routines[body as usize];
        let execution = &mut self.core;
        if !execution.may_call() {
            return Err(self.refuse(FaultKind::Depth));
        }
        let Some(base) = execution.height().checked_sub(routine.parameters) else {
            return Err(self.refuse(FaultKind::Frame));
        };
        let floor = execution.depth();
        let extra = execution.registers.current;
        execution.push(Frame { function: body, position: routine.start, base, extra });
        if !self.locals.cells.is_empty() {
            self.save_locals();
        }
        #[expect(unsafe_code, reason = "enters native code")]
        // SAFETY: the top frame is the body's, at its start, and its parameters are on the stack.
        let outcome = unsafe { drive_call(self, body, floor, native_allowed) };
        if let Err(failure) = outcome {
            run_past_faults(self, failure, floor, native_allowed)?;
        }
        Ok(routine.start)
    }

    /// Resets the execution state to what it is between runs.
    #[inline(always)]
    fn reset(&mut self) {
        let execution = &mut self.core;
        execution.unwind_to(0, 0);
        execution.registers.current = 0;
        self.calling = None;
        self.raw.callback = None;
    }

    /// Creates a fault that belongs to the host's call itself, and not to an instruction of this run.
    #[cold]
    fn refuse(&self, kind: FaultKind) -> Fault {
        self.fault(kind.into(), false)
    }

    /// Saves the outer run's state before a nested run, and charges for that.
    ///
    /// Irregular code can pop its caller's stack entries, but those of an outer run are restored, because native code
    /// below the host call may hold them in registers.
    #[inline(never)]
    fn suspend_outer_run(&mut self) -> OuterState {
        let outer = self.save_outer_state();
        self.charge_afterwards(work::NESTED_RUN + outer.slots + self.core.frames().len());
        outer
    }

    /// Saves the current object, the stack entries and the host call's arguments in `outer_entries`, and returns the
    /// rest of the state.
    fn save_outer_state(&mut self) -> OuterState {
        let slots = self.slots_in_use();
        let execution = &self.core;
        let depth = execution.depth();
        let height = execution.height() as usize;
        let outer = OuterState {
            depth,
            floor: std::mem::replace(&mut self.floor, depth),
            outer_base: std::mem::take(&mut self.outer_base),
            height,
            slots,
            calling: self.calling.take(),
            callback: self.raw.callback.take(),
            first_saved_entry: self.outer_entries.len(),
        };
        self.outer_entries.push(StackEntry::value(Type::Object, execution.registers.current));
        if depth > 0 || height > 0 {
            self.outer_entries.extend_from_slice(&self.stack[..slots]);
            self.outer_entries.extend(arguments(
                &self.program,
                outer.calling,
                &execution.registers.arguments,
            ));
        }
        outer
    }

    /// Restores the state that was saved before a run. `nested` is `None` after the outermost run, in which case the
    /// state is the one that the host had left between runs, if any.
    #[inline(never)]
    fn restore_outer_run(&mut self, nested: Option<OuterState>) {
        let is_outermost = nested.is_none();
        let set_aside = if is_outermost { self.idle_state.take() } else { nested };
        let mut outer = set_aside.unwrap_or_default();
        let execution = &mut self.core;
        let mut outer_entries = self.outer_entries.drain(outer.first_saved_entry..);
        execution.registers.current =
            set_aside.and_then(|_| outer_entries.next()).map_or(0, |entry| entry.data);
        let keeps_stack = std::mem::take(&mut self.keeps_stack);
        if keeps_stack {
            outer.height = execution.height() as usize;
        }
        for (slot, entry) in self.stack[..outer.slots].iter_mut().zip(&mut outer_entries) {
            if !keeps_stack {
                *slot = entry;
            }
        }
        let count =
            outer.calling.map_or(0, |routine| self.program.routines[routine as usize].parameters);
        for (argument, entry) in
            execution.registers.arguments[..count as usize].iter_mut().zip(&mut outer_entries)
        {
            *argument = entry.data;
        }
        // Only an initialiser saves one more stack entry: the previous value of `SELF`.
        if let (Some(outer_self), Some(cell)) = (outer_entries.next(), self.program.self_cell) {
            self.memory.set_object_cell(cell, outer_self.data);
        }
        execution.unwind_to(outer.depth, outer.height as u32);
        self.calling = outer.calling;
        self.raw.callback = outer.callback;
        self.floor = outer.floor;
        self.outer_base = outer.outer_base;
        self.raw.typed_calls.retain(|call| call.depth <= outer.depth);
        self.raw.reading_at = None;
        if is_outermost {
            self.is_ready_to_run = outer.height == 0 && execution.registers.current == NULL;
        }
        drop(outer_entries);
        self.restore_locals();
    }
}

/// Returns the arguments of the host call in progress, if there is one.
#[inline]
pub(super) fn arguments<'a>(
    program: &'a Program,
    calling: Option<u32>,
    words: &'a [u32],
) -> impl Iterator<Item = StackEntry> + 'a {
    let types = calling
        .map_or(&[][..], |routine| program.parameter_types(program.routines[routine as usize]));
    types.iter().zip(words).map(|(&ty, &word)| StackEntry::value(ty, word))
}
