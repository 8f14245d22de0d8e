//! Value numbering: drops a pure instruction or a guard that repeats one on every path to it.

use hashbrown::HashMap;

use scriptlift_runtime::planted;

use crate::dominators::Dominators;
use crate::uses::Rewrite;
use crate::{BinaryOp, Block, Comparison, Function, Inst, Place, UnaryOp, Value};

/// What an instruction computes or establishes.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Binary(BinaryOp, Value, Value),
    Compare(Comparison, Value, Value),
    Unary(UnaryOp, Value),
    Load(Place),
    Guard(Value),
}

pub(super) fn run(function: &mut Function) {
    let dominators = Dominators::new(function);
    let mut seen: HashMap<Key, (Value, Block)> = HashMap::new();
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
            match seen.get(&key) {
                Some(&(same, home))
                    if dominators.dominates(home, block) || planted("number-ignores-dominance") =>
                {
                    Rewrite::Replace(same)
                }
                _ => {
                    seen.insert(key, (value, block));
                    Rewrite::Keep
                }
            }
        });
    }
}
