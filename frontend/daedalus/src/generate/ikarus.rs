//! The random host's emulation of Ikarus's loops, which it makes as a port does: by moving the position.
//!
//! A `while` loop is a call of `WHILE` after its condition, and a push of `END` after its body. A label is a read of
//! the member `BOX.AT`, and a jump to it is a write.

use hashbrown::HashMap;
use scriptlift_runtime::HostError;

use super::host::{Game, log};
use super::world::{END, POSITION, WHILE};
use crate::program::{BARE, Op, WITH_WORD};
use crate::{Program, RawCall, Store, Type, Value, Variable};

/// The bytes of a generated loop's condition: two pushes and a comparison.
const CONDITION_SIZE: u32 = 2 * WITH_WORD + BARE;

/// Makes the `while` loops of a generated program run.
pub(super) fn emulate_loops(store: &mut Store<Game>) {
    let program = store.program().clone();
    let (Some(start), Some(end)) = (program.find(WHILE), program.find(END)) else { return };
    let targets = find_targets(&program, program.body_of(start), end.0);
    let jump = move |call: &mut RawCall<Game>| {
        let from = call.instruction_address();
        log(call, format!("jump from {from:?}"), "");
        match from.and_then(|from| targets.get(&from)) {
            Some(&target) => Ok(call.set_position(target)?),
            None => Ok(()),
        }
    };
    let leave = jump.clone();
    // A mutated program may have these names for other kinds of symbol.
    let _ = store.bind_naked(start, move |call, _| match call.pop(Type::Int)? {
        Value::Int(0) => leave(call),
        _ => Ok(()),
    });
    store.set_trap([end], move |call, _| jump(call)).expect("the symbol is the program's");
}

/// For the start and the end of each loop, the address that it jumps to.
fn find_targets(program: &Program, start: Option<u32>, end: u32) -> HashMap<u32, u32> {
    let ends: Vec<_> = program.plain_pushes().filter(|&(_, symbol)| symbol == end).collect();
    let (mut targets, mut open) = (HashMap::new(), Vec::new());
    for (&op, address) in program.ops.iter().zip(0u32..) {
        if Some(op) == start.map(Op::Call) {
            open.push(address);
        } else if ends.contains(&(address, end))
            && let Some(call) = open.pop()
        {
            targets.insert(call, address + WITH_WORD);
            targets.insert(address, call.saturating_sub(CONDITION_SIZE));
        }
    }
    targets
}

/// Whether a member stands for the script's position.
pub(super) fn is_position(store: &Store<Game>, member: Variable) -> bool {
    store.program().find(POSITION) == Some(member.symbol())
}

/// What a read of the position gives: the address after the assignment that reads it.
pub(super) fn get_position(store: &Store<Game>) -> Value {
    let address = store.instruction_address().filter(|_| !store.data().keeper.is_looking);
    Value::Int(address.map_or(0, |address| address + BARE) as i32)
}

pub(super) fn set_position(call: &mut RawCall<Game>, address: &Value) -> Result<(), HostError> {
    log(call, format!("goto {address:?}"), "");
    match *address {
        Value::Int(address) => Ok(call.set_position(address as u32)?),
        _ => Ok(()),
    }
}
