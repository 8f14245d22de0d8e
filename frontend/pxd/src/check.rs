//! Examines a file for `scriptlift check`.

use scriptlift_common::Frontend;
use scriptlift_common::check::{Examination, HostName, Signature, Types, reachable};

use crate::Program;
use crate::program::Op;

/// Collects a file's calls of the host, and the reachable instructions that are certain to fault.
pub(crate) fn examine(program: &Program) -> Examination {
    let mut examination = Examination::default();
    let is_in_code = |position: &u32| (*position as usize) < program.ops.len();
    let successors = |position: u32| match program.ops[position as usize] {
        Op::Return(_) | Op::Truncated => [None; 2],
        Op::Goto(target) => [Some(target).filter(is_in_code), None],
        op => [Some(position + op.size()).filter(is_in_code), op.target().filter(is_in_code)],
    };
    let reached =
        reachable(program.bodies.iter().map(|body| body.start).filter(is_in_code), successors);

    for instruction in program.code_map() {
        let place = (instruction.function, instruction.position);
        let body = &program.bodies[instruction.function as usize];
        // A body ends where its header says, whatever follows.
        if instruction.position >= body.end || reached.binary_search(&instruction.position).is_err()
        {
            continue;
        }
        match program.ops[instruction.position as usize] {
            Op::SetInt(target) => {
                let name = HostName::plain(target.opcode().mnemonic().as_bytes());
                let signature = Signature::of(["string", "int", "int"].map(Types::named));
                examination.add_call(name, place, Some(signature));
            }
            // The code does not show how many of its operands a call takes.
            Op::CallImport(import) => {
                examination.add_call(
                    HostName::plain(&program.imports[import as usize]),
                    place,
                    None,
                );
            }
            Op::BadPush(constant) | Op::BadCall(constant) => {
                let message = format_args!("it cannot use the constant {constant}");
                examination.add_fault(&body.name, place, "constant", message);
            }
            Op::Truncated => {
                examination.add_fault(
                    &body.name,
                    place,
                    "fetch",
                    "the code ends inside this instruction",
                );
            }
            _ => {}
        }
    }
    examination
}
