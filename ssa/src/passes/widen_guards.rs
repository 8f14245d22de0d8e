//! Guard widening: in cold code, one guard makes the tests of several that follow it in its block.
//!
//! Each of those tests reads a word of one fixed table, such as whether an import is bound or where a member is. If
//! one fails, the block was going to exit anyway, and now does so a little earlier.

use scriptlift_runtime::abi::ExitReason;

use crate::{BinaryOp, Block, Comparison, Def, Function, Inst, Place, Region, Type, Value};

/// How a guard tests its word.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    /// The word is 0 or 1, and must be 1.
    IsSet,
    IsNotNegative,
}

/// Guards that can be merged into one.
struct Group {
    /// The first guard of the group, which stays and makes all the tests.
    first: Value,
    /// What the guards have in common: the test, the reason of the exit, and the base of the table.
    key: (Test, ExitReason, Value),
    places: Vec<Place>,
}

/// Merges the guards in each cold block that test words of the same table in the same way.
pub(super) fn run(function: &mut Function) {
    let is_cold = function.cold_blocks();
    for block in function.layout.clone() {
        if is_cold[block.index()] {
            widen(function, block);
        }
    }
}

/// Merges the guards of one block that test words of the same table in the same way.
fn widen(function: &mut Function, block: Block) {
    let mut groups: Vec<Group> = Vec::new();
    let mut body = std::mem::take(&mut function[block].body);
    body.retain(|&value| {
        let Some((test, reason, place)) = tested_word(function, value) else { return true };
        let key = (test, reason, place.base);
        // Only the latest few are searched, so that the time stays linear.
        if let Some(group) = groups.iter_mut().rev().take(4).find(|group| group.key == key) {
            group.places.push(place);
            return false;
        }
        groups.push(Group { first: value, key, places: vec![place] });
        true
    });

    let mut groups = groups.into_iter().peekable();
    for value in body {
        if let Some(group) = groups.next_if(|group| group.first == value)
            && group.places.len() > 1
        {
            let widened = test_all(function, block, group.key.0, &group.places);
            if let Def::Inst(Inst::Guard(condition, _)) = &mut function[value] {
                *condition = widened;
            }
        }
        function[block].body.push(value);
    }
}

/// Returns the test, the exit's reason and the tested place, if the instruction is a guard on a word that can be loaded
/// at any time.
fn tested_word(function: &Function, guard: Value) -> Option<(Test, ExitReason, Place)> {
    let &Inst::Guard(condition, ref exit) = function.as_inst(guard)? else { return None };
    let (test, word) = match *function.as_inst(condition)? {
        Inst::Compare(Comparison::Ge, word, zero) if function.as_const(zero) == Some(0) => {
            (Test::IsNotNegative, word)
        }
        _ => (Test::IsSet, condition),
    };
    match *function.as_inst(word)? {
        Inst::Load(place) if place.region == Region::FIXED && !place.guarded => {
            (function.type_of(word) == Type::I32).then_some((test, exit.reason, place))
        }
        _ => None,
    }
}

/// Appends a condition that holds only if all the words pass the test.
fn test_all(function: &mut Function, block: Block, test: Test, places: &[Place]) -> Value {
    let op = if test == Test::IsSet { BinaryOp::And } else { BinaryOp::Or };
    let mut all = function.append(block, Inst::Load(places[0]), Type::I32);
    for &place in &places[1..] {
        let word = function.append(block, Inst::Load(place), Type::I32);
        all = function.append(block, Inst::Binary(op, all, word), Type::I32);
    }
    if test == Test::IsSet {
        return all;
    }
    let zero = function.constant(0, Type::I32);
    function.append(block, Inst::Compare(Comparison::Ge, all, zero), Type::I32)
}
