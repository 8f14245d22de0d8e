//! Dominator-based global value numbering: removes a pure instruction or a guard if an equal one dominates it.

use hashbrown::HashMap;

use smallvec::SmallVec;

use crate::dominators::Dominators;
use crate::uses::Rewrite;
use crate::{BinaryOp, Block, Comparison, Function, Inst, Place, UnaryOp, Value};

/// The most earlier copies of an instruction that are tested for dominance.
const MAX_TRIED: usize = 8;

/// What an instruction computes or establishes.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Binary(BinaryOp, Value, Value),
    Compare(Comparison, Value, Value),
    Unary(UnaryOp, Value),
    Load(Place),
    Guard(Value),
}

/// Removes each pure instruction or guard that is dominated by an equal one.
pub(super) fn run(function: &mut Function) {
    let dominators = Dominators::new(function);
    let mut seen: HashMap<Key, SmallVec<[(Value, Block); 2]>> = HashMap::new();
    for block in function.layout.clone() {
        function.rewrite(block, |_, value, inst| {
            let key = match *inst {
                Inst::Binary(op, left, right) => Key::Binary(op, left, right),
                Inst::Compare(comparison, left, right) => Key::Compare(comparison, left, right),
                Inst::Unary(op, operand) => Key::Unary(op, operand),
                Inst::Load(place) if inst.is_pure() => Key::Load(place),
                Inst::Guard(condition, _) => Key::Guard(condition),
                _ => return Rewrite::Keep,
            };
            let earlier = seen.entry(key).or_default();
            let dominates =
                |&&(_, def_block): &&(Value, Block)| dominators.dominates(def_block, block);
            if let Some(&(same, _)) = earlier.iter().rev().take(MAX_TRIED).find(dominates) {
                return Rewrite::Replace(same);
            }
            earlier.push((value, block));
            Rewrite::Keep
        });
    }
    function.resolve_aliases();
}
