//! The passes, one to a file, and their order.
//!
//! They do what needs knowledge of regions, snapshots or fuel. Instruction selection, strength
//! reduction and register allocation are Cranelift's.

mod dead;
pub(crate) mod fold;
mod forward;
mod fuel;
mod number;
mod prune;
mod select;
mod thread;

use crate::Function;

/// A transformation of a function.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// The name that dumps use.
    pub name: &'static str,
    /// Applies it.
    pub run: fn(&mut Function),
}

const DEAD: Pass = Pass { name: "dead", run: dead::run };
const FOLD: Pass = Pass { name: "fold", run: fold::run };
const FORWARD: Pass = Pass { name: "forward", run: forward::run };
const FUEL: Pass = Pass { name: "fuel", run: fuel::run };
const NUMBER: Pass = Pass { name: "number", run: number::run };
const PRUNE: Pass = Pass { name: "prune", run: prune::run };
const SELECT: Pass = Pass { name: "select", run: select::run };
const THREAD: Pass = Pass { name: "thread", run: thread::run };

/// The passes that a lifted function goes through. Lowering needs only the last.
pub fn pipeline(optimise: bool) -> &'static [Pass] {
    if optimise {
        &[PRUNE, THREAD, PRUNE, THREAD, PRUNE, FORWARD, FOLD, PRUNE, NUMBER, DEAD, SELECT, FUEL]
    } else {
        &[FUEL]
    }
}

#[cfg(test)]
mod tests;
