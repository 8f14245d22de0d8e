//! Support for the fuzzer: random programs, and a random host.

mod expressions;
mod host;
mod hot;
mod irregular;
mod regular;

use std::collections::BTreeSet;

use scriptlift_common::{Frontend, LoadLimits, listing};
use scriptlift_difftest::{Fuzzable, Observation, Rng, Setup};
use scriptlift_runtime::Module;
use scriptlift_runtime::abi::ExitReason;

use crate::Program;
use crate::opcode::Opcode;

/// The most instructions in a function of a real file that serves as a test case.
const MAX_EXCERPT: usize = 400;
/// The most test cases that are taken from one real file.
const MAX_EXCERPTS: usize = 8;

impl Fuzzable for Program {
    const EXITS: &'static [ExitReason] = &[
        ExitReason::Budget,
        ExitReason::Fault,
        ExitReason::Rare,
        ExitReason::Room,
        ExitReason::NativeStack,
        ExitReason::Uncompiled,
        ExitReason::Host,
        ExitReason::Yield,
        ExitReason::Finish,
        ExitReason::Miss,
    ];
    const SIMPLEST: &'static [&'static str] =
        &["GetZero", "GetByte 1", "DecTop", "EmptyArray", "GetLevel", "End"];

    fn opcodes() -> Vec<&'static str> {
        Opcode::ALL.iter().map(|opcode| opcode.mnemonic()).collect()
    }

    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str> {
        let functions = Self::load(file).map(|program| program.functions).unwrap_or_default();
        let offsets: Vec<_> =
            functions.iter().flat_map(|function| &function.body.offsets).collect();
        let opcode = |&position: &u32| {
            Opcode::from_byte(*file.get(**offsets.get(position as usize)? as usize)?)
        };
        positions.iter().filter_map(opcode).map(Opcode::mnemonic).collect()
    }

    fn regular(rng: &mut Rng) -> String {
        regular::program(rng)
    }

    fn irregular(rng: &mut Rng) -> String {
        irregular::program(rng)
    }

    /// Returns a random instruction with a known opcode. The irregular programs have the unknown ones.
    fn junk(rng: &mut Rng) -> String {
        irregular::instruction(rng, &[])
    }

    fn excerpts(file: &[u8]) -> Vec<String> {
        let functions = Self::load(file).map(|program| program.functions).unwrap_or_default();
        let small = functions
            .iter()
            .filter(|function| function.body.ops.len() <= MAX_EXCERPT)
            .take(MAX_EXCERPTS);
        let listings = small.filter_map(|function| {
            Self::list(file, LoadLimits::default(), Some(&function.body.name)).ok()
        });
        listings.map(|text| listing::header(Self::NAME) + &text).collect()
    }

    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        host::observe(module, setup)
    }
}
