//! Access traps: callbacks that run in place of the pushes of some symbols.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::Binding;

use super::State;
use super::raw::{RawFn, Site};
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};
use crate::{Program, Symbol};

pub(super) struct Traps<H> {
    /// The trap of each symbol that has one.
    callbacks: HashMap<u32, Binding<RawFn<H>>>,
    /// For each symbol, 1 if it has a trap. Native code reads this.
    pub(super) flags: Box<[u32]>,
    /// The program's instructions, once any has been replaced by a trap.
    pub(super) code: Option<Vec<Op>>,
}

impl<H> Traps<H> {
    pub(super) fn new(program: &Program) -> Self {
        Self { callbacks: HashMap::new(), flags: vec![0; program.symbols.len()].into(), code: None }
    }
}

impl<H: 'static> State<H> {
    /// Sets or removes the trap of some symbols.
    pub(crate) fn set_traps(&mut self, symbols: &[Symbol], trap: Option<Arc<RawFn<H>>>) {
        let mut is_chosen = vec![false; self.program.symbols.len()];
        for &Symbol(symbol) in symbols {
            is_chosen[symbol as usize] = true;
            self.traps.flags[symbol as usize] = trap.is_some().into();
            match trap.clone() {
                Some(trap) => {
                    let own: Box<RawFn<H>> = Box::new(move |call, symbol| trap(call, symbol));
                    self.traps.callbacks.insert(symbol, Binding::new(own))
                }
                None => self.traps.callbacks.remove(&symbol),
            };
        }

        let (program, mut trapped) = (self.program.clone(), Vec::new());
        let code = self.traps.code.get_or_insert_with(|| program.ops.clone());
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
}

impl<H> State<H> {
    /// Calls a symbol's trap in place of the push at `position`.
    #[inline(always)]
    pub(super) fn spring_trap(&mut self, symbol: u32, position: u32) -> Result<(), Failure> {
        let site = Site { position, size: WITH_WORD, pops: 0, pushes: 0 };
        self.call_raw_binding(site, |state| &state.traps.callbacks[&symbol], Symbol(symbol))
    }
}
