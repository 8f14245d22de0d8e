//! Simplifies the control-flow graph: removes block parameters that always get one value (trivial phis), and merges a
//! block into its only predecessor.

use crate::{Def, Function, Inst, Terminator, Type};

/// Removes the block parameters that always get one value, and merges each block that only one jump reaches into its
/// predecessor.
pub(super) fn run(function: &mut Function) {
    let has_dropped = drop_constant_params(function);
    join_chains(function);
    // An earlier pass may have left aliases in what memory is known to hold.
    if has_dropped || function.layout.iter().any(|&block| !function[block].contents.is_empty()) {
        function.resolve_aliases();
    }
}

/// Removes unreachable blocks from the layout. One forward sweep is enough, because the target of a back edge either is
/// an entry point, which the first block reaches, or is the only way into its loop.
pub(super) fn drop_unreachable(function: &mut Function) {
    let mut reached = vec![false; function.block_count()];
    reached[function.layout[0].index()] = true;
    let mut layout = std::mem::take(&mut function.layout);
    layout.retain(|&block| {
        if reached[block.index()] {
            for edge in function[block].terminator.edges() {
                reached[edge.target.index()] = true;
            }
        }
        reached[block.index()]
    });
    function.layout = layout;
}

/// Replaces each block parameter that always gets the same value by an alias of that value. Returns whether there were
/// any.
fn drop_constant_params(function: &mut Function) -> bool {
    if function.layout.iter().all(|&block| function[block].params.is_empty()) {
        return false;
    }
    let incoming = function.incoming();
    let mut has_dropped = false;
    for block in function.layout.clone() {
        let incoming = &incoming[block.index()];
        for (index, param) in function[block].params.clone().into_iter().enumerate() {
            let mut args = incoming
                .iter()
                .map(|source| function[source.from].terminator.edges()[source.edge].args[index])
                .map(|arg| function.resolve(arg))
                .filter(|&arg| arg != param);
            if let Some(only) = args.next()
                && args.all(|arg| arg == only)
            {
                function[param] = Def::Alias(only);
                has_dropped = true;
            }
        }
        function.retain_params(block, incoming, |f, param| matches!(f[param], Def::Param));
    }
    has_dropped
}

/// Merges each block that is reached only by one jump into the block that jumps to it.
fn join_chains(function: &mut Function) {
    let incoming = function.incoming();
    let mut joined = vec![false; function.block_count()];
    for block in function.layout.clone() {
        while let Terminator::Jump(edge) = &function[block].terminator
            && incoming[edge.target.index()].len() == 1
        {
            let target = edge.target;
            let charge = edge.charge;
            // An empty arm of a branch is as cold as what it leads to.
            if function[block].body.is_empty() && function[target].cold {
                function[block].cold = true;
            }
            if charge > 0 {
                function.append(block, Inst::Charge(charge), Type::I32);
            }
            let next = std::mem::take(&mut function[target]);
            joined[target.index()] = true;
            function[block].body.extend(next.body);
            function[block].terminator = next.terminator;
            function[block].cold &= next.cold;
        }
    }
    function.layout.retain(|block| !joined[block.index()]);
}
