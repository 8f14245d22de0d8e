//! Random programs, and a host that logs all that the engines must agree on.

use std::collections::BTreeSet;

use scriptlift::{ExitReason, Module};
use scriptlift_common::listing::{self, Draft};
use scriptlift_common::{Frontend, LoadLimits};
use scriptlift_difftest::{Fuzzable, Interference, Observation, RandomHost, Rng, Setup};

use crate::host::printer;
use crate::machine::{CELLS, Machine, Stop};
use crate::program::{OPCODES, Program};

fn expression(draft: &mut Draft, rng: &mut Rng, depth: u32) {
    match rng.below(if depth == 0 { 2 } else { 4 }) {
        0 => draft.op(format_args!("push {}", rng.int())),
        1 => draft.op(format_args!("load {}", rng.below(CELLS))),
        _ => {
            (0..2).for_each(|_| expression(draft, rng, depth - 1));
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

    fn regular(rng: &mut Rng) -> String {
        let (mut draft, statements) = (Draft::new(Self::NAME), rng.within(1..=20));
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

    fn irregular(rng: &mut Rng) -> String {
        let mut draft = Draft::new(Self::NAME);
        draft.ops(["push 1"; 6]);
        draft.ops((0..12).map(|_| Self::junk(rng)));
        draft.finish()
    }

    fn junk(rng: &mut Rng) -> String {
        format!("{} {}", rng.pick(&OPCODES).1, rng.below(CELLS))
    }

    fn excerpts(file: &[u8]) -> Vec<String> {
        Self::list(file, LoadLimits::default(), None)
            .map(|text| listing::header(Self::NAME) + &text)
            .into_iter()
            .collect()
    }

    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        let (mut machine, mut host) = (Machine::new(module), RandomHost::new(setup));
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
            let (printed, thread) = (std::mem::take(&mut machine.host.printed), &machine.core);
            host.log(format_args!(
                "{stop:?} {printed:?} {:?} {:?}",
                thread.frames(),
                thread.registers
            ));
            if matches!(stop, None | Some(Stop::Fault(_))) {
                break;
            }
        }
        host.finish(&machine.core, 0)
    }
}
