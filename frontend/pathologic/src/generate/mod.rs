//! Connects this VM to the fuzzer, with random programs and a random host.

mod host;
mod irregular;
mod regular;
mod values;

use std::collections::BTreeSet;

use scriptlift_common::{Frontend, LoadLimits, listing};
use scriptlift_difftest::{Fuzzable, Observation, Rng, Setup};
use scriptlift_runtime::Module;
use scriptlift_runtime::abi::ExitReason;

use crate::Program;
use crate::container::Container;
use crate::opcode::Opcode;

/// The maximum number of instructions in a real file that is used as a fuzzing case.
const MAX_EXCERPT: usize = 600;

impl Fuzzable for Program {
    const EXITS: &'static [ExitReason] = &[
        ExitReason::Budget,
        ExitReason::Fault,
        ExitReason::Heap,
        ExitReason::Room,
        ExitReason::NativeStack,
        ExitReason::Uncompiled,
        ExitReason::Host,
        ExitReason::Yield,
    ];
    const SIMPLEST: &'static [&'static str] =
        &["PushI 1", "Pop 1", "PushV object", "PushV vector", "Return 0"];

    fn opcodes() -> Vec<&'static str> {
        Opcode::all().map(Opcode::mnemonic).collect()
    }

    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str> {
        let code = Container::read(file, LoadLimits::default())
            .map(|container| container.code)
            .unwrap_or_default();
        let instructions = positions.iter().filter_map(|&position| code.get(position as usize));
        instructions.map(|instruction| instruction.opcode.mnemonic()).collect()
    }

    fn regular(rng: &mut Rng) -> String {
        regular::program(rng)
    }

    fn irregular(rng: &mut Rng) -> String {
        irregular::program(rng)
    }

    /// Returns a random valid instruction, since a file with an unknown opcode does not load.
    fn junk(rng: &mut Rng) -> String {
        irregular::instruction(rng, &["0".into()])
    }

    fn excerpts(file: &[u8]) -> Vec<String> {
        let is_small = Self::load(file).is_ok_and(|program| program.ops.len() <= MAX_EXCERPT);
        match Self::list(file, LoadLimits::default(), None) {
            Ok(text) if is_small => vec![listing::header(Self::NAME) + &text],
            _ => Vec::new(),
        }
    }

    fn prepare(self, setup: &Setup) -> Self {
        if setup.declares != 0 { self.declare(host::declaration) } else { self }
    }

    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        host::observe(module, setup)
    }
}
