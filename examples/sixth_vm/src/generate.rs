//! Tally's support for the fuzzer: random programs, and a random host that logs everything on which the engines must
//! agree.

use std::collections::BTreeSet;

use scriptlift::{ExitReason, Module};
use scriptlift_common::listing::{self, Draft};
use scriptlift_common::{Frontend, LoadLimits};
use scriptlift_difftest::{Fuzzable, Interference, Observation, RandomHost, Rng, Setup};

use crate::host::printer;
use crate::machine::{CELLS, Machine, Stop};
use crate::program::{OPCODES, Program};

/// Emits a random expression, nested at most `depth` deep, that leaves one value on the stack.
fn expression(draft: &mut Draft, rng: &mut Rng, depth: u32) {
    match rng.below(if depth == 0 { 2 } else { 4 }) {
        0 => draft.op(format_args!("push {}", rng.int())),
        1 => draft.op(format_args!("load {}", rng.below(CELLS))),
        _ => {
            expression(draft, rng, depth - 1);
            expression(draft, rng, depth - 1);
            draft.op(rng.pick(&["add", "add", "mul", "less", "less", "div"]));
        }
    }
}

impl Fuzzable for Program {
    const EXITS: &'static [ExitReason] =
        &[ExitReason::Budget, ExitReason::Fault, ExitReason::Override, ExitReason::Yield];
    const SIMPLEST: &'static [&'static str] = &["push 1", "push 0"];

    fn opcodes() -> Vec<&'static str> {
        OPCODES.iter().map(|row| row.1).collect()
    }

    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str> {
        let code =
            Self::load(file, LoadLimits::default()).map(|program| program.code).unwrap_or_default();
        let reached = positions.iter().filter_map(|&position| code.get(position as usize));
        reached.map(|&(opcode, _)| OPCODES[opcode as usize].1).collect()
    }

    /// Returns a listing that can be compiled, because each of its statements leaves the stack empty.
    fn regular(rng: &mut Rng) -> String {
        let mut draft = Draft::new(Self::NAME);
        let statements = rng.within(1..=20);
        for statement in 0..statements {
            draft.label(&format!("s{statement}"));
            expression(&mut draft, rng, 2);
            match rng.below(6) {
                0 => draft.op(format_args!("branch s{}", rng.within(0..=statements - 1))),
                1 => draft.ops(["wait", "print"]),
                2 if rng.one_in(4) => draft.ops(["call", "print"]),
                _ => draft.op(format_args!("store {}", rng.below(CELLS))),
            }
        }
        draft.finish()
    }

    /// Returns a listing of arbitrary instructions, which may pop from an empty stack.
    fn irregular(rng: &mut Rng) -> String {
        let mut draft = Draft::new(Self::NAME);
        draft.ops(["push 1"; 6]);
        draft.ops((0..12).map(|_| Self::junk(rng)));
        draft.finish()
    }

    /// Returns one random instruction.
    fn junk(rng: &mut Rng) -> String {
        format!("{} {}", rng.pick(&OPCODES).1, rng.below(CELLS))
    }

    fn excerpts(file: &[u8]) -> Vec<String> {
        Self::list(file, LoadLimits::default(), None)
            .map(|text| listing::header(Self::NAME) + &text)
            .into_iter()
            .collect()
    }

    /// Runs a module turn by turn, and logs the state after each. Between turns, the random host may write a variable,
    /// switch native code on or off, or change the override.
    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        let mut machine = Machine::new(module);
        let mut host = RandomHost::new(setup);
        machine.core.count_hits();
        for _ in 0..setup.rounds {
            match host.next_interference() {
                Some(Interference::Write) => {
                    machine.core.registers[host.rng.below(CELLS)] = host.rng.int()
                }
                Some(Interference::Switch(native)) => machine.core.allow_native(native),
                Some(Interference::Override) => {
                    let replacement = host.rng.one_in(2).then(printer);
                    machine.host.table.set_override(&mut machine.core, 0, replacement);
                }
                _ => {}
            }
            let stop = machine.turn(Some(setup.budget.into()));
            let printed = std::mem::take(&mut machine.host.printed);
            let execution = &machine.core;
            host.log(format_args!(
                "{stop:?} {printed:?} {:?} {:?}",
                execution.frames(),
                execution.registers
            ));
            if matches!(stop, None | Some(Stop::Fault(_))) {
                break;
            }
        }
        host.finish(&machine.core, 0)
    }
}
