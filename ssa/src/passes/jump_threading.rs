//! Branch threading: an edge skips a block whose outcome it already decides.
//!
//! Stack compilers turn a comparison into a branch that pushes 0 or 1, and then test that again.
//! Cranelift does not undo this. What the skipped block would have charged moves onto the edge.

use smallvec::SmallVec;

use super::fold::evaluate;
use super::simplify_cfg::drop_unreachable;
use crate::{Block, Edge, Function, Inst, Terminator, Type, Value};

/// The most blocks that one edge skips, and the most instructions in one of them.
const MAX_HOPS: usize = 8;
const MAX_BODY: usize = 8;

pub(super) fn run(function: &mut Function) {
    let mut sealed = sealed_blocks(function);
    preheaders(function).for_each(|block| sealed[block.index()] = false);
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
                match sealed[edge.target.index()].then(|| skip(function, &edge, taken)) {
                    Some(Some(further)) => edge = further,
                    _ => break,
                }
            }
            function[block].terminator.edges_mut()[index] = edge;
        }
    }
    drop_unreachable(function);
}

/// The blocks through which loops are entered.
fn preheaders(function: &Function) -> impl Iterator<Item = Block> {
    let (incoming, ranks) = (function.incoming(), function.ranks());
    function.layout.iter().copied().filter(move |&block| {
        let Terminator::Jump(Edge { target, .. }) = function[block].terminator else {
            return false;
        };
        let is_back = |from: Block| ranks[from.index()] >= ranks[target.index()];
        !is_back(block) && incoming[target.index()].last().is_some_and(|last| is_back(last.from))
    })
}

/// For each block, whether its values are used only inside it. Only then can a path go round it.
fn sealed_blocks(function: &Function) -> Vec<bool> {
    let homes = function.homes();
    let mut sealed = vec![true; function.block_count()];
    for &block in &function.layout {
        let mut note = |operand: &Value| match homes[operand.index()] {
            Some(home) if home != block => sealed[home.index()] = false,
            _ => {}
        };
        function.insts(block).for_each(|(_, inst)| inst.operands(&mut note));
        function[block].terminator.operands(note);
    }
    sealed
}

/// The edge that `edge` would leave its target by, if the target has no effect and its way out is
/// known. `taken` is a condition and whether it holds on this edge.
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
            edges[usize::from(!holds)].clone()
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
