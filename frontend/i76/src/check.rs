//! Examines a mission for `scriptlift check`.

use scriptlift_common::Frontend;
use scriptlift_common::check::{Examination, HostName, Kind, Rules, Signature, Types, reachable};
use scriptlift_runtime::Escaped;

use crate::Program;
use crate::action::{self, Action};
use crate::program::Op;

/// The rules for comparing a mission with a host's bindings. A script has only ints, so `int` and `bool` match each
/// other.
pub(crate) const RULES: Rules = Rules {
    allows_fewer_parameters: true,
    accepts: |wanted, given| {
        wanted == given || [wanted, given].iter().all(|ty| ["int", "bool"].contains(ty))
    },
    ..Rules::STRICT
};

/// Collects a mission's unknown actions, its calls of the host, and the reachable instructions that are certain to
/// fault.
pub(crate) fn examine(program: &Program) -> Examination {
    let mut examination = Examination::default();
    for name in program.actions().filter(|name| Action::named(name).is_none()) {
        let message =
            format_args!("the game has no action `{}`, and refuses the mission", Escaped(name));
        examination.add(Kind::Unresolved, name, None, message);
    }

    let is_in_code = |position: &u32| (*position as usize) < program.ops.len();
    let successors = |position: u32| {
        program.ops[position as usize].successors(position).map(|next| next.filter(is_in_code))
    };
    let reached = reachable(program.starts.iter().copied().filter(is_in_code), successors);
    for instruction in program.code_map() {
        let place = (instruction.function, instruction.position);
        let position = instruction.position;
        if reached.binary_search(&position).is_err() {
            continue;
        }
        let routine = program.names[instruction.function as usize].as_bytes();
        match program.ops[position as usize] {
            Op::Action(action) if action.kind().is_bindable() => {
                let name = HostName::plain(action.name().as_bytes());
                examination.add_call(name, place, Some(signature(action)));
            }
            Op::Action(action) if action.kind() == action::Kind::Abort => {
                let message = format_args!("`{}` aborts the game", action.name());
                examination.add_fault(routine, place, "abort", message);
            }
            Op::BadAction(number) => {
                let message = format_args!(
                    "the action {number} is not one that the mission and the game both have"
                );
                examination.add_fault(routine, place, "action", message);
            }
            Op::Jump(target) if !is_in_code(&target) => {
                examination.add_fault(routine, place, "fetch", "it jumps out of the code");
            }
            _ => {}
        }
    }
    examination
}

/// Returns the signature of the host function for an action. Every parameter is an int. A predicate returns the `bool`
/// that becomes the condition flag. A finder, which searches for an entity, returns an int that is written to its
/// second argument.
fn signature(action: Action) -> Signature {
    let mut signature = Signature::of(vec![Types::named("int"); action.arity()]);
    signature.result = Some(Types::named(match action.kind() {
        action::Kind::Predicate => "bool",
        action::Kind::Finder => "int",
        _ => "void",
    }));
    if let Some(written) = action.kind().written() {
        signature.parameters[written].is_out = true;
    }
    signature
}
