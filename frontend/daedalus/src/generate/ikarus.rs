//! The random host's emulation of Ikarus's loops, which it implements as a port of the game does: by moving the
//! position.
//!
//! A `while` loop is a call of `WHILE` after its condition, and a push of `END` after its body. A label is a read of
//! the member `BOX.AT`, and a jump to it is a write.

use hashbrown::HashMap;
use scriptlift_runtime::HostError;

use super::host::{Game, log};
use super::world::{END, POSITION, WHILE};
use crate::program::{BARE, Op, WITH_WORD};
use crate::{Program, RawCall, Store, Type, Value, Variable};

/// The size in bytes of a generated loop's condition: two pushes and a comparison.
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

/// Returns the jump target for the start and for the end of each loop, by address. `start` is the body of `WHILE`, and
/// `end` is the symbol `END`.
fn find_targets(program: &Program, start: Option<u32>, end: u32) -> HashMap<u32, u32> {
    let ends: Vec<_> = program.plain_pushes().filter(|&(_, symbol)| symbol == end).collect();
    let mut targets = HashMap::new();
    let mut open = Vec::new();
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

/// Returns whether a member stands for the script's position.
pub(super) fn is_position(store: &Store<Game>, member: Variable) -> bool {
    store.program().find(POSITION) == Some(member.symbol())
}

/// Returns the value of the member that stands for the position: the address after the assignment that reads it.
pub(super) fn get_position(store: &Store<Game>) -> Value {
    let address =
        if store.data().host_objects.is_logging { None } else { store.instruction_address() };
    Value::Int(address.map_or(0, |address| address + BARE) as i32)
}

/// Handles a write to the member that stands for the position, by jumping to `address`.
pub(super) fn set_position(call: &mut RawCall<Game>, address: &Value) -> Result<(), HostError> {
    log(call, format!("goto {address:?}"), "");
    match *address {
        Value::Int(address) => Ok(call.set_position(address as u32)?),
        _ => Ok(()),
    }
}
