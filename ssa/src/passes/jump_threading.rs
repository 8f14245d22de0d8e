//! Jump threading: an edge skips a block whose outcome is already known on that edge.
//!
//! Compilers for stack machines turn a comparison into a branch that pushes 0 or 1, and then test that again. Cranelift
//! does not undo this. What the skipped block would have charged moves onto the edge.

use smallvec::SmallVec;

use super::fold::evaluate;
use super::simplify_cfg::drop_unreachable;
use crate::{Block, Edge, Function, Inst, Terminator, Type, Value};

/// The most blocks that one edge skips.
const MAX_HOPS: usize = 8;
/// The most instructions in a block that is skipped.
const MAX_BODY: usize = 8;

/// Redirects each edge past the blocks that have no side effect and whose successor is known on that edge. Loop
/// preheaders are never skipped.
pub(super) fn run(function: &mut Function) {
    let mut skippable = skippable_blocks(function);
    for block in preheaders(function) {
        skippable[block.index()] = false;
    }
    for block in function.layout.clone() {
        let condition = match function[block].terminator {
            Terminator::Branch(condition, _) => Some(condition),
            Terminator::Jump(_) => None,
            _ => continue,
        };
        for index in 0..function[block].terminator.edges().len() {
            let taken = condition.map(|condition| (condition, index == 0));
            let mut edge = function[block].terminator.edges()[index].clone();
            for _ in 0..MAX_HOPS {
                if !skippable[edge.target.index()] {
                    break;
                }
                let Some(further) = skip(function, &edge, taken) else { break };
                edge = further;
            }
            function[block].terminator.edges_mut()[index] = edge;
        }
    }
    drop_unreachable(function);
}

/// Returns the blocks through which loops are entered.
fn preheaders(function: &Function) -> impl Iterator<Item = Block> {
    let incoming = function.incoming();
    let ranks = function.ranks();
    function.layout.iter().copied().filter(move |&block| {
        let Terminator::Jump(Edge { target, .. }) = function[block].terminator else {
            return false;
        };
        let is_back = |from: Block| ranks[from.index()] >= ranks[target.index()];
        !is_back(block) && incoming[target.index()].last().is_some_and(|last| is_back(last.from))
    })
}

/// Returns, for each block, whether its values are used only inside it. Only such a block can be skipped.
fn skippable_blocks(function: &Function) -> Vec<bool> {
    let def_blocks = function.def_blocks();
    let mut skippable = vec![true; function.block_count()];
    for &block in &function.layout {
        let mut note = |operand: &Value| match def_blocks[operand.index()] {
            Some(def_block) if def_block != block => skippable[def_block.index()] = false,
            _ => {}
        };
        for (_, inst) in function.insts(block) {
            inst.operands(&mut note);
        }
        function[block].terminator.operands(note);
    }
    skippable
}

/// Returns an edge that replaces `edge` and skips its target, if the target has no side effect and its successor is
/// known. `taken` is the condition of the branch that `edge` leaves, and whether it holds on this edge.
fn skip(function: &mut Function, edge: &Edge, taken: Option<(Value, bool)>) -> Option<Edge> {
    let target = &function[edge.target];
    if target.body.len() > MAX_BODY {
        return None;
    }
    let mut values: SmallVec<[(Value, Value); 8]> =
        target.params.iter().copied().zip(edge.args.iter().copied()).collect();
    let lookup = |values: &[(Value, Value)], value| {
        values.iter().find(|(local, _)| *local == value).map_or(value, |&(_, known)| known)
    };
    let mut charge = edge.charge;
    for value in target.body.clone() {
        let ty = function.type_of(value);
        match function.as_inst(value)? {
            Inst::Charge(count) => charge += count,
            inst => {
                let result = evaluate(inst, ty, |v| function.as_const(lookup(&values, v)))?;
                values.push((value, function.constant(result, ty)));
            }
        }
    }

    let mut further = match &function[edge.target].terminator {
        Terminator::Jump(next) => next.clone(),
        Terminator::Branch(condition, edges) => {
            let condition = lookup(&values, *condition);
            let holds = match taken {
                Some((known, holds)) if known == condition => holds,
                _ => function.as_const(condition)? != 0,
            };
            edges[if holds { 0 } else { 1 }].clone()
        }
        _ => return None,
    };
    further.charge += charge;
    for arg in &mut further.args {
        *arg = lookup(&values, *arg);
        if taken == Some((*arg, false)) {
            *arg = function.constant(0, Type::I32);
        }
    }
    Some(further)
}
