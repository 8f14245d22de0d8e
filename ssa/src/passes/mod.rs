//! The passes, one to a file, and their order.
//!
//! They do what needs knowledge of regions, snapshots or fuel. Instruction selection and register
//! allocation are Cranelift's.

mod block_copy;
mod contents;
mod dce;
mod dead_stores;
pub(crate) mod fold;
mod forward_stores;
mod fuel;
mod gvn;
mod hoist_guards;
mod if_convert;
mod jump_threading;
mod pack_calls;
mod simplify_cfg;
mod sink_stores;
mod sites;
mod widen_guards;

use crate::Function;

/// A transformation of a function.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// The name that dumps use.
    pub name: &'static str,
    /// The function that applies the pass.
    pub run: fn(&mut Function),
}

const BLOCK_COPY: Pass = Pass { name: "block_copy", run: block_copy::run };
const DCE: Pass = Pass { name: "dce", run: dce::run };
const DEAD_STORES: Pass = Pass { name: "dead_stores", run: dead_stores::run };
const FOLD: Pass = Pass { name: "fold", run: fold::run };
const FORWARD_STORES: Pass = Pass { name: "forward_stores", run: forward_stores::run };
const FUEL: Pass = Pass { name: "fuel", run: fuel::run };
const HOIST_GUARDS: Pass = Pass { name: "hoist_guards", run: hoist_guards::run };
const GVN: Pass = Pass { name: "gvn", run: gvn::run };
const PACK_CALLS: Pass = Pass { name: "pack_calls", run: pack_calls::run };
const SIMPLIFY_CFG: Pass = Pass { name: "simplify_cfg", run: simplify_cfg::run };
const IF_CONVERT: Pass = Pass { name: "if_convert", run: if_convert::run };
const SINK_STORES: Pass = Pass { name: "sink_stores", run: sink_stores::run };
const SITES: Pass = Pass { name: "sites", run: sites::run };
const JUMP_THREADING: Pass = Pass { name: "jump_threading", run: jump_threading::run };
const WIDEN_GUARDS: Pass = Pass { name: "widen_guards", run: widen_guards::run };

/// Returns the passes that a lifted function goes through, in order. Without `optimise` they are only `fuel` and
/// `sites`, which lowering needs.
pub fn pipeline(optimise: bool) -> &'static [Pass] {
    if optimise {
        &[
            SIMPLIFY_CFG,
            JUMP_THREADING,
            SIMPLIFY_CFG,
            JUMP_THREADING,
            SIMPLIFY_CFG,
            FORWARD_STORES,
            FOLD,
            SIMPLIFY_CFG,
            GVN,
            HOIST_GUARDS,
            WIDEN_GUARDS,
            SINK_STORES,
            DCE,
            DEAD_STORES,
            IF_CONVERT,
            FUEL,
            PACK_CALLS,
            SITES,
            BLOCK_COPY,
            DCE,
        ]
    } else {
        &[FUEL, SITES]
    }
}

#[cfg(test)]
mod tests;
