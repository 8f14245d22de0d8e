//! Naked overrides, access traps and saved locals.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::{Assumption, HostError, in_host_float_mode};

use super::{State, work};
use crate::entry::Entry;
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};
use crate::{Program, RawCall, Symbol};

pub(crate) type RawFn<H> = dyn Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync;

pub(crate) struct Raw<H> {
    /// By routine.
    pub(super) naked: HashMap<u32, Arc<RawFn<H>>>,
    /// By symbol.
    traps: HashMap<u32, Arc<RawFn<H>>>,
    /// For each symbol, 1 if it has a trap. Native code reads this.
    pub(super) trapped: Box<[u32]>,
    /// The program's instructions, once any has been replaced by a trap.
    pub(super) code: Option<Vec<Op>>,
    /// By body, the cells of the locals that it saves.
    pub(super) locals: HashMap<u32, Range<u32>>,
    /// Oldest first.
    pub(super) saved: Vec<SavedLocals>,
    /// Where the script goes on, while it is in a callback that may move it.
    pub(crate) resume_at: Option<u32>,
}

pub(super) struct SavedLocals {
    /// The frames that there are while their call lasts, at least.
    depth: u32,
    first: u32,
    pub(super) values: Vec<Entry>,
}

impl<H> Raw<H> {
    pub(super) fn new(program: &Program) -> Self {
        Self {
            trapped: vec![0; program.symbols.len()].into(),
            naked: HashMap::new(),
            traps: HashMap::new(),
            code: None,
            locals: HashMap::new(),
            saved: Vec::new(),
            resume_at: None,
        }
    }
}

impl<H> State<H> {
    pub(crate) fn bind_naked(&mut self, routine: u32, function: Arc<RawFn<H>>) {
        self.bind(routine, None);
        self.raw.naked.insert(routine, function);
        match routine < self.program.bodies {
            true => self.review(routine),
            false => self.core.invalidate(Assumption::Bound(routine)),
        }
    }

    pub(super) fn call_naked(&mut self, routine: u32, position: u32) -> Result<(), Failure> {
        let (function, callee) =
            (self.raw.naked[&routine].clone(), self.program.routines[routine as usize]);
        self.call_raw(position, WITH_WORD, |call| function(call, Symbol(callee.symbol)))
            .inspect_err(|_| {
                // As after any host call that fails.
                callee.result.into_iter().for_each(|ty| _ = self.push(Entry::value(ty, 0)));
            })
    }

    /// Ends the instruction at `position` with a callback.
    pub(super) fn call_raw(
        &mut self,
        position: u32,
        size: u32,
        callback: impl FnOnce(&mut RawCall<H>) -> Result<(), HostError>,
    ) -> Result<(), Failure> {
        if let Err(cause) = self.charge(work::CALLBACK) {
            self.core.top_mut().position = position;
            return Err(cause.into());
        }
        // A stack trace takes every frame to be just past a call.
        self.core.top_mut().position = position + WITH_WORD;
        self.raw.resume_at = Some(position + size);
        let outcome = in_host_float_mode(|| callback(RawCall::of(self)));
        self.core.top_mut().position =
            self.raw.resume_at.take().filter(|_| outcome.is_ok()).unwrap_or(position);
        Ok(outcome?)
    }

    /// Sets or removes the trap of some symbols.
    pub(crate) fn set_traps(&mut self, symbols: &[Symbol], trap: Option<Arc<RawFn<H>>>) {
        let mut is_chosen = vec![false; self.program.symbols.len()];
        for &Symbol(symbol) in symbols {
            is_chosen[symbol as usize] = true;
            self.raw.trapped[symbol as usize] = trap.is_some().into();
            match &trap {
                Some(trap) => self.raw.traps.insert(symbol, trap.clone()),
                None => self.raw.traps.remove(&symbol),
            };
        }

        let (program, mut trapped) = (self.program.clone(), Vec::new());
        let code = self.raw.code.get_or_insert_with(|| program.ops.clone());
        for (address, symbol) in
            program.plain_pushes().filter(|&(_, symbol)| is_chosen[symbol as usize])
        {
            code[address as usize] =
                if trap.is_some() { Op::Trap(symbol) } else { program.ops[address as usize] };
            trapped.extend(trap.is_some().then_some(address));
        }
        self.core.invalidate_native_frames();
        if self.core.is_tiered() {
            self.keep_interpreted_for_traps(&trapped);
        }
    }

    /// Leaves to the interpreter each body that has a trap at one of these addresses, other than at a trap site.
    fn keep_interpreted_for_traps(&mut self, trapped: &[u32]) {
        for has_result in [false, true] {
            let mut untested = trapped.to_vec();
            untested.retain(|&address| !self.program.is_trap_site(address, has_result));
            if untested.is_empty() {
                continue;
            }
            for body in self.program.bodies_that_reach(untested) {
                if self.program.routines[body as usize].result.is_some() == has_result {
                    self.core.keep_interpreted(body);
                }
            }
        }
    }

    pub(super) fn spring_trap(&mut self, symbol: u32, position: u32) -> Result<(), Failure> {
        let trap = self.raw.traps[&symbol].clone();
        self.call_raw(position, WITH_WORD, |call| trap(call, Symbol(symbol)))
    }

    pub(crate) fn save_locals_of(&mut self, body: u32) {
        self.raw.locals.insert(body, self.program.local_cells(body));
        self.core.keep_interpreted(body);
        self.review(body);
    }

    /// Saves the locals for the call whose frame has just been made, if its function is marked and was
    /// active already.
    pub(super) fn save_locals(&mut self) {
        let Some((top, under)) = self.core.frames().split_last() else { return };
        let Some(cells) = self.raw.locals.get(&top.function).cloned() else { return };
        if under.iter().rev().any(|frame| frame.function == top.function) {
            let entry = |cell: u32| {
                Entry::value(self.program.layout.cell(cell).1, self.memory.cells[cell as usize])
            };
            let values = cells.clone().map(entry).collect();
            self.raw.saved.push(SavedLocals {
                depth: self.core.depth(),
                first: cells.start,
                values,
            });
            self.charge_afterwards(cells.len() * work::SAVED_LOCAL);
        }
    }

    /// Puts back those of the calls that have ended.
    #[inline]
    pub(super) fn restore_locals(&mut self) {
        while let Some(SavedLocals { first, values, .. }) =
            self.raw.saved.pop_if(|saved| saved.depth > self.core.depth())
        {
            self.memory.cells[first as usize..]
                .iter_mut()
                .zip(values)
                .for_each(|(cell, value)| *cell = value.data);
        }
    }
}
