//! Calls from the host into scripts, also from inside a host function.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Budget, drive_call, run_past_faults, try_enter};

use super::raw::RawCallback;
use super::{State, work};
use crate::entry::Entry;
use crate::fault::Failure;
use crate::objects::NULL;
use crate::{Error, Fault, FaultKind, Program, Type, ValueRef};

/// What a run must put back, whatever becomes of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Outer {
    depth: u32,
    floor: u32,
    outer_base: u32,
    height: usize,
    /// The slots of the data stack that are on the shelf.
    slots: usize,
    calling: Option<u32>,
    callback: Option<RawCallback>,
    /// Where its entries start on the shelf.
    shelf: usize,
}

impl<H> State<H> {
    /// Runs a body to its end. If a type is `wanted`, the result is read as that.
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

    /// Runs an instance's code with `object` as the current object, and in `SELF`.
    pub(crate) fn initialise(&mut self, body: u32, object: u32) -> Result<(), Error> {
        self.enter(|state| {
            if let Some(cell) = state.program.self_cell {
                state.shelved.push(Entry::value(Type::Object, state.memory.cells[cell as usize]));
                state.memory.set_object_cell(cell, object);
            }
            state.core.registers.current = object;
            Ok(state.run(body, true).map(drop)?)
        })
    }

    /// Runs a body on the stack as it is, and keeps what it makes of that.
    pub(crate) fn call_stacked(&mut self, body: u32) -> Result<(), Error> {
        self.disturb();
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

    #[inline(always)]
    pub(crate) fn enter<R>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let restore = |state: &mut Self, outer| match outer {
            None if state.shelved.is_empty() && state.locals.saved.is_empty() => state.reset(),
            _ => state.unshelve(outer),
        };
        // A boxed error lets the result stay in registers.
        let entered = try_enter(
            self,
            Budget::Shared,
            Self::shelve,
            #[inline(always)]
            |state| {
                if !state.is_ready_to_run {
                    state.get_ready_to_run();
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

    #[cold]
    #[inline(never)]
    fn get_ready_to_run(&mut self) {
        if !self.has_run {
            self.note_unbound_externals();
        }
        // A nested run has put something on the shelf already.
        if self.shelved.is_empty() {
            // A host function's panic may have left some.
            self.raw.typed_calls.clear();
            self.resting = Some(self.put_on_shelf());
        }
    }

    /// Gives the position at which the body has started.
    #[inline(always)]
    fn run(&mut self, body: u32, native_allowed: bool) -> Result<u32, Fault> {
        let (routine, thread) = (self.program.routines[body as usize], &mut self.core);
        let base = match thread.height().checked_sub(routine.parameters) {
            _ if !thread.may_call() => return Err(self.refuse(FaultKind::Depth)),
            None => return Err(self.refuse(FaultKind::Frame)),
            Some(base) => base,
        };
        let (floor, extra) = (thread.depth(), thread.registers.current);
        thread.push(Frame { function: body, position: routine.start, base, extra });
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

    /// Puts the registers as they are between runs.
    #[inline(always)]
    fn reset(&mut self) {
        let thread = &mut self.core;
        thread.unwind_to(0, 0);
        thread.registers.current = 0;
        (self.calling, self.raw.callback) = (None, None);
    }

    /// A fault outside any of this run's instructions.
    #[cold]
    fn refuse(&self, kind: FaultKind) -> Fault {
        self.fault(kind.into(), false)
    }

    /// Sets aside the current object, the entries that wait on the stack, and the host call's
    /// arguments. Irregular code can pop its caller's entries, but those of an outer run come back:
    /// native code under the host call may hold them in registers.
    #[inline(never)]
    fn shelve(&mut self) -> Outer {
        let outer = self.put_on_shelf();
        self.charge_afterwards(work::NESTED_RUN + outer.slots + self.core.frames().len());
        outer
    }

    fn put_on_shelf(&mut self) -> Outer {
        let (slots, thread) = (self.slots_in_use(), &self.core);
        let (depth, height) = (thread.depth(), thread.height() as usize);
        let outer = Outer {
            depth,
            floor: std::mem::replace(&mut self.floor, depth),
            outer_base: std::mem::take(&mut self.outer_base),
            height,
            slots,
            calling: self.calling.take(),
            callback: self.raw.callback.take(),
            shelf: self.shelved.len(),
        };
        self.shelved.push(Entry::value(Type::Object, thread.registers.current));
        if depth > 0 || height > 0 {
            self.shelved.extend_from_slice(&self.stack[..slots]);
            self.shelved.extend(arguments(
                &self.program,
                outer.calling,
                &thread.registers.arguments,
            ));
        }
        outer
    }

    #[inline(never)]
    fn unshelve(&mut self, nested: Option<Outer>) {
        let is_outermost = nested.is_none();
        let set_aside = if is_outermost { self.resting.take() } else { nested };
        let (mut outer, thread) = (set_aside.unwrap_or_default(), &mut self.core);
        let mut shelved = self.shelved.drain(outer.shelf..);
        thread.registers.current =
            set_aside.and_then(|_| shelved.next()).map_or(0, |entry| entry.data);
        let keeps_stack = std::mem::take(&mut self.keeps_stack);
        if keeps_stack {
            outer.height = thread.height() as usize;
        }
        for (slot, entry) in self.stack[..outer.slots].iter_mut().zip(&mut shelved) {
            if !keeps_stack {
                *slot = entry;
            }
        }
        let count =
            outer.calling.map_or(0, |routine| self.program.routines[routine as usize].parameters);
        for (argument, entry) in
            thread.registers.arguments[..count as usize].iter_mut().zip(&mut shelved)
        {
            *argument = entry.data;
        }
        // Only an initialiser leaves one more.
        if let (Some(outer_self), Some(cell)) = (shelved.next(), self.program.self_cell) {
            self.memory.set_object_cell(cell, outer_self.data);
        }
        thread.unwind_to(outer.depth, outer.height as u32);
        (self.calling, self.raw.callback) = (outer.calling, outer.callback);
        (self.floor, self.outer_base) = (outer.floor, outer.outer_base);
        self.raw.typed_calls.retain(|call| call.depth <= outer.depth);
        self.raw.reading_at = None;
        if is_outermost {
            self.is_ready_to_run = outer.height == 0 && thread.registers.current == NULL;
        }
        drop(shelved);
        self.restore_locals();
    }
}

/// The arguments of the host call in progress, if there is one.
#[inline]
pub(super) fn arguments<'a>(
    program: &'a Program,
    calling: Option<u32>,
    words: &'a [u32],
) -> impl Iterator<Item = Entry> + 'a {
    let types = calling
        .map_or(&[][..], |routine| program.parameter_types(program.routines[routine as usize]));
    types.iter().zip(words).map(|(&ty, &word)| Entry::value(ty, word))
}
