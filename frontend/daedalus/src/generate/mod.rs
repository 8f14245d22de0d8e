//! Implements [`Fuzzable`] for this VM, with random programs and a random host.

mod host;
mod host_objects;
mod ikarus;
mod irregular;
mod regular;
mod world;

use std::collections::BTreeSet;

use scriptlift_common::LoadLimits;
use scriptlift_difftest::{Fuzzable, Observation, Rng, Setup};
use scriptlift_runtime::Module;
use scriptlift_runtime::abi::ExitReason::{
    self, Budget, Fault, Host, Member, NativeStack, Override, Rare, Room, Trap, Uncompiled,
};

use crate::container::Container;
use crate::opcode::Opcode;
use crate::{Program, listing};

impl Fuzzable for Program {
    const EXITS: &'static [ExitReason] =
        &[Budget, Fault, Rare, Room, NativeStack, Uncompiled, Override, Host, Member, Trap];
    const SIMPLEST: &'static [&'static str] = &["pushi 1", "pushi 0", "rsr"];

    fn opcodes() -> Vec<&'static str> {
        Opcode::ALL.iter().map(|opcode| opcode.mnemonic()).collect()
    }

    fn opcodes_at(file: &[u8], positions: &[u32]) -> BTreeSet<&'static str> {
        Container::read(file, LoadLimits::default())
            .map(|container| Opcode::mnemonics_at(&container.code, positions))
            .unwrap_or_default()
    }

    fn regular(rng: &mut Rng) -> String {
        regular::program(rng)
    }

    fn irregular(rng: &mut Rng) -> String {
        irregular::program(rng)
    }

    fn excerpts(file: &[u8]) -> Vec<String> {
        Container::read(file, LoadLimits::default())
            .map(|container| listing::excerpts(&container))
            .unwrap_or_default()
    }

    fn observe(module: &Module<Self>, setup: &Setup) -> Observation {
        host::observe(module, setup)
    }
}
