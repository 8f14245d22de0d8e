//! *Traps*: host callbacks that run in place of the pushes of some symbols.
//!
//! Native code tests for a trap only at a [trap site](Program::is_trap_site). Any other trap is *untested*, and each
//! body that can reach one is left to the interpreter.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::recording::Each;
use scriptlift_runtime::Binding;

use super::raw::{CallbackSite, RawFn};
use super::{Action, State};
use crate::fault::Failure;
use crate::program::{Op, WITH_WORD};
use crate::{Program, Symbol};

/// A machine's traps, which are host callbacks that run in place of the pushes of some symbols.
pub(super) struct Traps<H> {
    /// The trap of each symbol that has one.
    callbacks: HashMap<u32, Binding<RawFn<H>>>,
    /// For each symbol, 1 if it has a trap. Native code reads this.
    pub(super) flags: Box<[u32]>,
    /// A copy of the program's instructions with the traps patched in. It is `None` until traps are first set.
    pub(super) code: Option<Vec<Op>>,
    /// The untested traps for bodies without a result (index 0) and for bodies with one (index 1).
    untested: [Untested; 2],
}

/// The traps that native code does not test for, and the code that can reach them.
#[derive(Default)]
struct Untested {
    /// The addresses that have ever had an untested trap.
    addresses: BTreeSet<u32>,
    /// For each address, whether control can get from there to one of `addresses`. It is empty if there are none.
    is_reached_from: Vec<bool>,
}

impl<H> Traps<H> {
    /// Creates the state for a machine that has no traps.
    pub(super) fn new(program: &Program) -> Self {
        Self {
            callbacks: HashMap::new(),
            flags: vec![0; program.symbols.len()].into(),
            code: None,
            untested: Default::default(),
        }
    }
}

impl<H: 'static> State<H> {
    /// Makes each push of one of `symbols` call `trap` instead, or removes those symbols' traps if `trap` is `None`. A
    /// function that can reach a trap which native code does not test for is interpreted from now on.
    pub(crate) fn set_traps(&mut self, symbols: &[Symbol], trap: Option<Arc<RawFn<H>>>) {
        self.memory.recorder.action(Action::SetTraps, (trap.is_some(), Each(|| symbols)));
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

        let program = self.program.clone();
        let mut trapped = Vec::new();
        let code = self.traps.code.get_or_insert_with(|| program.ops.clone());
        for (address, symbol) in
            program.plain_pushes().filter(|&(_, symbol)| is_chosen[symbol as usize])
        {
            if trap.is_some() {
                code[address as usize] = Op::Trap(symbol);
                trapped.push(address);
            } else {
                code[address as usize] = program.ops[address as usize];
            }
        }
        self.core.invalidate_native_frames();
        if !self.core.is_tiered() {
            return;
        }
        for has_result in [false, true] {
            let untested = &mut self.traps.untested[usize::from(has_result)].addresses;
            let known = untested.len();
            untested.extend(trapped.iter().filter(|&&at| !program.is_trap_site(at, has_result)));
            if untested.len() > known {
                self.keep_interpreted_for_traps(has_result);
            }
        }
    }
}

impl<H> State<H> {
    /// Keeps more bodies interpreted if a new jump by the host lets them reach a trap (a host callback in place of a
    /// push) that native code does not test for. It must be called for each new jump. The jump leads from the position
    /// `from` to the position `to`.
    pub(super) fn review_traps_after_jump(&mut self, from: u32, to: u32) {
        for has_result in [false, true] {
            let is_reached_from = &self.traps.untested[usize::from(has_result)].is_reached_from;
            if is_reached_from.get(to as usize) == Some(&true) && !is_reached_from[from as usize] {
                self.keep_interpreted_for_traps(has_result);
            }
        }
    }

    /// Keeps each body interpreted that can reach a trap (a host callback in place of a push) that native code does not
    /// test for. It covers the bodies with a result if `has_result`, and otherwise those without.
    fn keep_interpreted_for_traps(&mut self, has_result: bool) {
        let untested = &mut self.traps.untested[usize::from(has_result)];
        let addresses = untested.addresses.iter().copied().collect();
        untested.is_reached_from =
            self.program.addresses_that_reach(addresses, self.detours.jumps());
        for (body, number) in self.program.routines.iter().zip(0..self.program.bodies) {
            if body.result.is_some() == has_result
                && untested.is_reached_from.get(body.start as usize) == Some(&true)
            {
                self.core.keep_interpreted(number);
            }
        }
    }

    /// Calls the callback that the host has set for `symbol`, in place of the push at `position`.
    #[inline(always)]
    pub(super) fn call_trap(&mut self, symbol: u32, position: u32) -> Result<(), Failure> {
        let site = CallbackSite { position, size: WITH_WORD, pops: 0, pushes: 0 };
        self.call_raw_binding(site, |state| &state.traps.callbacks[&symbol], Symbol(symbol))
    }
}
