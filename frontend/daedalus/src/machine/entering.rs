//! Calls from the host into scripts, also from inside a host function.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Budget, drive_call, run_past_faults, try_enter};

use super::{State, work};
use crate::entry::Entry;
use crate::fault::Failure;
use crate::{Error, Fault, FaultKind, Program, Type, ValueRef};

/// What a run must put back, whatever becomes of it.
#[derive(Clone, Copy, Default)]
struct Outer {
    depth: u32,
    floor: u32,
    height: usize,
    /// The slots of the data stack that are on the shelf.
    slots: usize,
    calling: Option<u32>,
    resume_at: Option<u32>,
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
                let start = state.run(body)?;
                let Some(ty) = wanted else { return Ok(0) };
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
                let outer = std::mem::replace(&mut state.memory.cells[cell as usize], object);
                state.shelved.push(Entry::value(Type::Object, outer));
            }
            state.core.registers.current = object;
            Ok(state.run(body).map(drop)?)
        })
    }

    /// Runs a body on the stack as it is, and keeps what it makes of that.
    pub(crate) fn call_stacked(&mut self, body: u32) -> Result<(), Error> {
        let entries =
            self.enter(|state| Ok(state.run(body).map(|_| state.entries().to_vec())?))?;
        self.stack[..entries.len()].copy_from_slice(&entries);
        self.core.set_height(entries.len() as u32);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn enter<R>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        if !self.has_run {
            self.note_unbound_externals();
        }
        let restore = |state: &mut Self, outer| match outer {
            None if state.shelved.is_empty() && state.raw.saved.is_empty() => state.reset(),
            _ => state.unshelve(outer),
        };
        // A boxed error lets the result stay in registers.
        let entered = try_enter(
            self,
            Budget::Shared,
            Self::shelve,
            #[inline(always)]
            |state| run(state).map_err(Box::new),
            restore,
        );
        match entered {
            Ok(outcome) => outcome.map_err(|error| *error),
            Err(refused) => Err(self.refuse(FaultKind::Nesting).explained(refused).into()),
        }
    }

    /// Gives the position at which the body has started.
    #[inline(always)]
    fn run(&mut self, body: u32) -> Result<u32, Fault> {
        let (routine, thread) = (self.program.routines[body as usize], &mut self.core);
        let base = match thread.height().checked_sub(routine.parameters) {
            _ if !thread.may_call() => return Err(self.refuse(FaultKind::Depth)),
            None => return Err(self.refuse(FaultKind::Frame)),
            Some(base) => base,
        };
        let (floor, extra) = (thread.depth(), thread.registers.current);
        thread.push(Frame { function: body, position: routine.start, base, extra });
        if !self.raw.locals.is_empty() {
            self.save_locals();
        }
        #[expect(unsafe_code, reason = "enters native code")]
        // SAFETY: the top frame is the body's, at its start, and its parameters are on the stack.
        let outcome = unsafe { drive_call(self, body, floor, true) };
        if let Err(failure) = outcome {
            run_past_faults(self, failure, floor, true)?;
        }
        Ok(routine.start)
    }

    /// Puts the registers as they are between runs.
    #[inline(always)]
    fn reset(&mut self) {
        let thread = &mut self.core;
        thread.unwind_to(0, 0);
        thread.registers.current = 0;
        (self.calling, self.raw.resume_at) = (None, None);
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
        let slots = self.slots_in_use();
        self.charge_afterwards(work::NESTED_RUN + slots + self.core.frames().len());
        let thread = &self.core;
        let (depth, height) = (thread.depth(), thread.height() as usize);
        let outer = Outer {
            depth,
            floor: std::mem::replace(&mut self.floor, depth),
            height,
            slots,
            calling: self.calling.take(),
            resume_at: self.raw.resume_at.take(),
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
        let (outer, thread) = (nested.unwrap_or_default(), &mut self.core);
        let mut shelved = self.shelved.drain(outer.shelf..);
        thread.registers.current =
            nested.and_then(|_| shelved.next()).map_or(0, |entry| entry.data);
        for (slot, entry) in self.stack[..outer.slots].iter_mut().zip(&mut shelved) {
            *slot = entry;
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
            self.memory.cells[cell as usize] = outer_self.data;
        }
        thread.unwind_to(outer.depth, outer.height as u32);
        (self.calling, self.raw.resume_at) = (outer.calling, outer.resume_at);
        self.floor = outer.floor;
        drop(shelved);
        self.restore_locals();
    }
}

/// The arguments of the host call in progress, if there is one.
pub(super) fn arguments<'a>(
    program: &'a Program,
    calling: Option<u32>,
    words: &'a [u32],
) -> impl Iterator<Item = Entry> + 'a {
    let types = calling
        .map_or(&[][..], |routine| program.parameter_types(program.routines[routine as usize]));
    types.iter().zip(words).map(|(&ty, &word)| Entry::value(ty, word))
}
