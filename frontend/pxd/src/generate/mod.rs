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
use crate::container::Container;
use crate::opcode::Opcode;

impl Fuzzable for Program {
    const EXITS: &'static [ExitReason] = &[
        ExitReason::Budget,
        ExitReason::Fault,
        ExitReason::Rare,
        ExitReason::Heap,
        ExitReason::Room,
        ExitReason::NativeStack,
        ExitReason::Uncompiled,
        ExitReason::Override,
        ExitReason::Host,
        ExitReason::Yield,
        ExitReason::Finish,
    ];
    const SIMPLEST: &'static [&'static str] =
        &["iconst_1", "iconst_0", "ldc_string \"\"", "pop", "return"];

    fn opcodes() -> Vec<&'static str> {
        Opcode::ALL.iter().map(|opcode| opcode.mnemonic()).collect()
    }

    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str> {
        Container::read(file, LoadLimits::default())
            .map(|(container, _)| Opcode::mnemonics_at(&container.code, positions))
            .unwrap_or_default()
    }

    fn regular(rng: &mut Rng) -> String {
        regular::program(rng)
    }

    fn irregular(rng: &mut Rng) -> String {
        irregular::program(rng)
    }

    /// Returns a real file's whole listing as one fuzzing case, since files are small.
    fn excerpts(file: &[u8]) -> Vec<String> {
        Self::list(file, LoadLimits::default(), None)
            .map(|text| listing::header(Self::NAME) + &text)
            .into_iter()
            .collect()
    }

    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        host::observe(module, setup)
    }
}
