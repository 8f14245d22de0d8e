//! Guesses how often a function runs, for an object file, which has no feedback.

use std::collections::BTreeMap;

use scriptlift_runtime::LoopHeader;

use crate::analysis::FunctionContext;
use crate::ops::Binary;
use crate::program::Part;
use crate::script::{Body, Call, Op, Selector};

/// The most instructions in a function that is taken to be hot because a loop calls it.
const MAX_HOT: usize = 128;
/// How many calls deep the heat of a loop is followed.
const MAX_DEPTH: usize = 3;
/// The number of instructions from which a function is taken to run only once: either so many for each jump, or so many
/// in a function that uses neither parameters nor `self`.
const LIST_LENGTH: usize = 64;

/// How a function is compiled outside its own loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Heat {
    /// Common cases are inline.
    Hot,
    /// Helpers do most of the work.
    Warm,
    /// Helpers do the work, and are called through rows of the site table.
    Cold,
}

/// Guesses from its code how often the function at `index` in a module runs, which decides how much of it is compiled
/// inline.
pub(super) fn of(part: &Part, index: u32) -> Heat {
    let body = &part.script.functions[index as usize];
    let jumps = body.ops.iter().filter(|op| matches!(op, Op::Jump(_) | Op::Branch { .. })).count();
    let is_called_often = part.hot_functions.get_or_init(|| hot_functions(part))[index as usize];
    if is_called_often || is_computing_thread(part, body) {
        Heat::Hot
    } else if body.ops.len() >= LIST_LENGTH * (jumps + 1) || is_set_up(body) {
        Heat::Cold
    } else {
        Heat::Warm
    }
}

/// Returns whether a function looks like one that sets up a level: it is long, and uses neither parameters nor `self`.
fn is_set_up(body: &Body) -> bool {
    let uses_self = |op: &Op| matches!(op, Op::This | Op::Select { object: Selector::This, .. });
    body.ops.len() >= LIST_LENGTH && body.parameters == 0 && !body.ops.iter().any(uses_self)
}

/// Returns whether a function is small, calls neither the host nor another module, and has a loop that waits and
/// [computes]. Such a thread spends its time in its own code.
fn is_computing_thread(part: &Part, body: &Body) -> bool {
    let context = FunctionContext { part, body, has_own_builtins: true, speculation: None };
    let calls_elsewhere = |&op: &Op| matches!(op, Op::Call(_)) && calls_out(context, op);
    if body.ops.len() > MAX_HOT || body.ops.iter().any(calls_elsewhere) {
        return false;
    }
    body.ops.iter().enumerate().any(|(position, op)| {
        let (Op::Jump(target) | Op::Branch { target, .. }) = op else { return false };
        let looped = body.ops.get(target.position as usize..position).unwrap_or_default();
        looped.iter().any(|op| op.may_switch()) && looped.iter().any(|&op| computes(op))
    })
}

/// Returns for each function whether it is taken to be hot: it is small, and is recursive or called from a loop that
/// does not wait. A call through a pointer is taken to reach the functions that its caller makes pointers to.
fn hot_functions(part: &Part) -> Box<[bool]> {
    let functions = &part.script.functions;
    let callee = |body: &Body, op: &Op| match *op {
        Op::Call(call) if !call.is_thread => {
            FunctionContext { part, body, has_own_builtins: false, speculation: None }
                .callee_in_module(call)
        }
        _ => None,
    };
    let mut called = Vec::new();
    for (body, index) in functions.iter().zip(0..) {
        let mut loop_calls_pointer = false;
        for (op, is_in_loop) in body.ops.iter().zip(in_busy_loops(part, body)) {
            called.extend(callee(body, op).filter(|&callee| is_in_loop || callee == index));
            loop_calls_pointer |= is_in_loop && matches!(op, Op::Call(Call { import: None, .. }));
        }
        if loop_calls_pointer {
            called.extend(pointed_to(part, body));
        }
    }
    let mut is_hot: Box<[bool]> = vec![false; functions.len()].into();
    for _ in 0..MAX_DEPTH {
        for index in std::mem::take(&mut called) {
            let body = &functions[index as usize];
            let is_fit = body.ops.len() <= MAX_HOT && !body.ops.iter().any(|op| op.may_switch());
            if is_fit && !std::mem::replace(&mut is_hot[index as usize], true) {
                called.extend(body.ops.iter().filter_map(|op| callee(body, op)));
            }
        }
    }
    is_hot
}

/// Lists the functions of the same module that a function makes pointers to.
fn pointed_to<'a>(part: &'a Part, body: &'a Body) -> impl Iterator<Item = u32> + 'a {
    let context = FunctionContext { part, body, has_own_builtins: false, speculation: None };
    body.ops.iter().filter_map(move |op| {
        let Op::Function(word) = *op else { return None };
        context.callee_in_module(Call {
            import: Some(word),
            is_method: false,
            is_thread: false,
            arguments: 0,
        })
    })
}

/// Returns whether an instruction calls the host or another module, or lets other threads run.
fn calls_out(context: FunctionContext<'_>, op: Op) -> bool {
    match op {
        _ if op.may_switch() => true,
        Op::Call(call @ Call { import: Some(_), .. }) => {
            context.builtin(call).is_none() && context.callee_in_module(call).is_none()
        }
        _ => false,
    }
}

/// Returns whether an instruction does arithmetic that counting and joining texts do not need.
fn computes(op: Op) -> bool {
    use Binary::{And, Divide, Multiply, Or, Remainder, ShiftLeft, ShiftRight, Xor};
    matches!(
        op,
        Op::Binary(Multiply | Divide | Remainder | And | Or | Xor | ShiftLeft | ShiftRight)
    )
}

/// Returns the loops of a function that are taken to be *busy*, which means worth fast code, as a map from first to
/// last position.
///
/// No loop that [calls out](calls_out) is busy, since the calls take most of its time. A function that calls out
/// elsewhere mostly loops over a few of the game's objects, so there a loop must also [compute](computes) or contain
/// another.
fn busy_loops(part: &Part, body: &Body) -> BTreeMap<u32, u32> {
    let context = FunctionContext { part, body, has_own_builtins: true, speculation: None };
    let is_self_contained = !body.ops.iter().any(|&op| calls_out(context, op));
    let mut loops = BTreeMap::new();
    let mut last_call_out = None;
    let mut last_work = None;
    let mut latest_loop = None;
    for (&op, position) in body.ops.iter().zip(0..) {
        match op {
            _ if calls_out(context, op) => last_call_out = Some(position),
            _ if computes(op) => last_work = Some(position),
            Op::Jump(target) | Op::Branch { target, .. } if target.position <= position => {
                let start = Some(target.position);
                let is_worth_it = is_self_contained || last_work >= start || latest_loop > start;
                if last_call_out < start && is_worth_it {
                    loops.insert(target.position, position);
                } else {
                    loops.remove(&target.position);
                }
                latest_loop = start;
            }
            _ => {}
        }
    }
    loops
}

/// Clears `is_busy` for each of a function's loops that neither is [busy](busy_loops) nor lies in one that is.
pub(super) fn rate_loops(part: &Part, index: u32, headers: &mut [LoopHeader]) {
    let is_busy = in_busy_loops(part, &part.script.functions[index as usize]);
    for header in headers {
        header.is_busy &= is_busy[header.position as usize];
    }
}

/// Returns for each instruction whether it is in a [busy loop](busy_loops).
fn in_busy_loops(part: &Part, body: &Body) -> Vec<bool> {
    let loops = busy_loops(part, body);
    let mut end = None;
    let is_inside = |position| {
        end = end.max(loops.get(&position).copied());
        Some(position) <= end
    };
    (0..body.ops.len() as u32).map(is_inside).collect()
}
