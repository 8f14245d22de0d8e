//! Connects this VM to the fuzzer, with random programs and a random host.

mod host;
mod irregular;
mod regular;

use std::collections::BTreeSet;

use scriptlift_common::{Frontend, LoadLimits, listing};
use scriptlift_difftest::{Fuzzable, Observation, Rng, Setup};
use scriptlift_runtime::Module;
use scriptlift_runtime::abi::ExitReason;

use crate::Program;
use crate::opcode::Opcode;

/// The maximum number of instructions in a real file that is used as a fuzzing case.
const MAX_EXCERPT: usize = 1000;

impl Fuzzable for Program {
    const EXITS: &'static [ExitReason] = &[
        ExitReason::Budget,
        ExitReason::Rare,
        ExitReason::Room,
        ExitReason::NativeStack,
        ExitReason::Uncompiled,
        ExitReason::Host,
        ExitReason::Yield,
    ];
    const SIMPLEST: &'static [&'static str] = &["PUSH 0", "POP 1", "ACTION true", "ARG_REF 1"];

    fn opcodes() -> Vec<&'static str> {
        Opcode::ALL.iter().map(|&(_, mnemonic)| mnemonic).collect()
    }

    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str> {
        let code = Self::load(file).map(|program| program.tables.code).unwrap_or_default();
        let opcode = |&position: &u32| Opcode::from_number(code.get(position as usize)?.opcode);
        positions.iter().filter_map(opcode).map(Opcode::mnemonic).collect()
    }

    fn regular(rng: &mut Rng) -> String {
        regular::program(rng)
    }

    fn irregular(rng: &mut Rng) -> String {
        irregular::program(rng)
    }

    fn junk(rng: &mut Rng) -> String {
        format!(".op {} {}", rng.below(16), rng.below(8) as i32 - 3)
    }

    fn excerpts(file: &[u8]) -> Vec<String> {
        let is_small = Self::load(file).is_ok_and(|program| program.ops.len() <= MAX_EXCERPT);
        match Self::list(file, LoadLimits::default(), None) {
            Ok(text) if is_small => vec![listing::header(Self::NAME) + &text],
            _ => Vec::new(),
        }
    }

    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        host::observe(module, setup)
    }
}
