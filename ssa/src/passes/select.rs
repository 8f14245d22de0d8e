//! If-conversion: two short arms that do the same kind of thing both run, and selects choose.
//!
//! A processor often guesses such a branch wrongly, and Cranelift never removes one. Both arms must
//! store to the same places, so that nothing is written that the script would not write.

use crate::uses::Incoming;
use crate::{BinaryOp, Block, Edge, Function, Inst, Place, Terminator, Type, Value};

/// The most operations in one arm. A division by a constant counts as three.
const MAX_COST: usize = 4;

/// What one side of a branch does on its way to the block where the two meet.
struct Arm {
    block: Block,
    computed: Vec<Value>,
    stores: Vec<(Place, Value)>,
    /// With all the arm's charges.
    onward: Edge,
}

pub(super) fn run(function: &mut Function) {
    let (incoming, mut gone) = (function.incoming(), vec![false; function.block_count()]);
    for block in function.layout.clone() {
        let Terminator::Branch(condition, ref edges) = function[block].terminator else { continue };
        if let [Some(yes), Some(no)] = edges.each_ref().map(|edge| arm(function, edge, &incoming))
            && are_alike(function, &yes, &no)
        {
            (gone[yes.block.index()], gone[no.block.index()]) = (true, true);
            convert(function, block, condition, yes, no);
        }
    }
    function.layout.retain(|block| !gone[block.index()]);
}

fn arm(function: &Function, edge: &Edge, incoming: &[Vec<Incoming>]) -> Option<Arm> {
    let (block, data) = (edge.target, &function[edge.target]);
    let Terminator::Jump(onward) = &data.terminator else { return None };
    if incoming[block.index()].len() != 1 || data.cold || !data.params.is_empty() {
        return None;
    }
    let onward = Edge { charge: edge.charge + onward.charge, ..onward.clone() };
    let (mut arm, mut cost) = (Arm { block, computed: Vec::new(), stores: Vec::new(), onward }, 0);
    for (value, inst) in function.insts(block) {
        match *inst {
            Inst::Charge(count) => arm.onward.charge += count,
            Inst::Store(place, stored) => arm.stores.push((place, stored)),
            Inst::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                function.as_const(divisor).filter(|&divisor| divisor > 0)?;
                cost += 3;
                arm.computed.push(value);
            }
            Inst::Binary(..) | Inst::Compare(..) if function.type_of(value) == Type::I32 => {
                cost += 1;
                arm.computed.push(value);
            }
            _ => return None,
        }
    }
    (cost <= MAX_COST).then_some(arm)
}

fn are_alike(function: &Function, yes: &Arm, no: &Arm) -> bool {
    let pairs = || yes.values().zip(no.values()).filter(|(a, b)| a != b);
    yes.onward.target == no.onward.target
        && yes.stores.iter().map(|(place, _)| place).eq(no.stores.iter().map(|(place, _)| place))
        && pairs().all(|(a, b)| [a, b].map(|value| function.type_of(value)) == [Type::I32; 2])
        && pairs().count() <= MAX_COST
}

impl Arm {
    fn values(&self) -> impl Iterator<Item = Value> {
        self.stores.iter().map(|&(_, value)| value).chain(self.onward.args.iter().copied())
    }
}

fn convert(function: &mut Function, block: Block, condition: Value, yes: Arm, no: Arm) {
    function[block].body.extend(yes.computed.iter().chain(&no.computed));
    let select = |function: &mut Function, a: Value, b: Value| match a == b {
        true => a,
        false => function.append(block, Inst::Select(condition, a, b), Type::I32),
    };
    let mut chosen: Vec<_> =
        yes.values().zip(no.values()).map(|(a, b)| select(function, a, b)).collect();
    let charge = yes.onward.charge.max(no.onward.charge);
    if yes.onward.charge != no.onward.charge {
        let [a, b] = [&yes, &no]
            .map(|arm| function.constant((charge - arm.onward.charge).into(), Type::I32));
        let unused = select(function, a, b);
        function.append(block, Inst::Refund(unused), Type::I32);
    }
    for (&(place, _), value) in yes.stores.iter().zip(chosen.drain(..yes.stores.len())) {
        function.append(block, Inst::Store(place, value), Type::I32);
    }
    function[block].terminator =
        Terminator::Jump(Edge { target: yes.onward.target, args: chosen.into(), charge });
}
