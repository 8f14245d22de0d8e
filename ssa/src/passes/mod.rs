//! The passes, one to a file, and their order.
//!
//! They do what needs knowledge of regions, snapshots or fuel. Instruction selection and register
//! allocation are Cranelift's.

mod block_copy;
mod contents;
mod dead;
mod dead_stores;
pub(crate) mod fold;
mod forward;
mod fuel;
mod hoist;
mod number;
mod pack;
mod prune;
mod select;
mod sink;
mod sites;
mod thread;
mod widen;

use crate::Function;

/// A transformation of a function.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// The name that dumps use.
    pub name: &'static str,
    /// Applies it.
    pub run: fn(&mut Function),
}

const BLOCK_COPY: Pass = Pass { name: "block_copy", run: block_copy::run };
const DEAD: Pass = Pass { name: "dead", run: dead::run };
const DEAD_STORES: Pass = Pass { name: "dead_stores", run: dead_stores::run };
const FOLD: Pass = Pass { name: "fold", run: fold::run };
const FORWARD: Pass = Pass { name: "forward", run: forward::run };
const FUEL: Pass = Pass { name: "fuel", run: fuel::run };
const HOIST: Pass = Pass { name: "hoist", run: hoist::run };
const NUMBER: Pass = Pass { name: "number", run: number::run };
const PACK: Pass = Pass { name: "pack", run: pack::run };
const PRUNE: Pass = Pass { name: "prune", run: prune::run };
const SELECT: Pass = Pass { name: "select", run: select::run };
const SINK: Pass = Pass { name: "sink", run: sink::run };
const SITES: Pass = Pass { name: "sites", run: sites::run };
const THREAD: Pass = Pass { name: "thread", run: thread::run };
const WIDEN: Pass = Pass { name: "widen", run: widen::run };

/// The passes that a lifted function goes through. Lowering needs only `fuel` and `sites`.
pub fn pipeline(optimise: bool) -> &'static [Pass] {
    if optimise {
        &[
            PRUNE,
            THREAD,
            PRUNE,
            THREAD,
            PRUNE,
            FORWARD,
            FOLD,
            PRUNE,
            NUMBER,
            HOIST,
            WIDEN,
            SINK,
            DEAD,
            DEAD_STORES,
            SELECT,
            FUEL,
            PACK,
            SITES,
            BLOCK_COPY,
            DEAD,
        ]
    } else {
        &[FUEL, SITES]
    }
}

#[cfg(test)]
mod tests;
