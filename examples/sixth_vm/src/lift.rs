//! The lifter, which translates Tally's instructions to SSA. It is all that the JIT and the AOT compiler need from a
//! VM.

use scriptlift_common::flow;
use scriptlift_runtime::{ExecutionState, FlowSummary, Height, Irregular};
use scriptlift_ssa::{
    BinaryOp, Callee, Comparison, Dialect, Flow, Function, Lift, LiftOptions, Lifter, Place,
    Region, Regions, Type, Words,
};

use crate::machine::{Cells, HelperId};
use crate::program::{OPCODES, Opcode, Program};

/// The memory region of the script's variables.
const CELLS: Region = Region::of_vm(0, &"cells");
/// The target of every `call`: the program's only function, which has no parameters and no results.
const MAIN: Callee =
    Callee { function: 0, start: 0, parameters: 0, below: 0, height: 0, results: 0, extra: None };

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: the loader has checked the index of each cell, the analysis rules out pops from an empty stack, and the
// lifter emits a guard against stack overflow.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        // The closure applies one instruction to the height, and returns the positions that can follow it.
        let heights = flow::solve(0, Height::Exactly(0), |position, height| {
            let Some(&(opcode, operand)) = self.code.get(position as usize) else {
                return Ok([None; 2]);
            };
            let (.., pops, pushes) = OPCODES[opcode as usize];
            let after = height.plus(-(pops as i32)).and_then(|rest| rest.plus(pushes as i32));
            *height = after.ok_or("may pop from an empty stack")?;
            Ok([Some(position + 1), (opcode == Opcode::Branch).then_some(operand)])
        })?;
        let loops = heights.flow_summary(|_| None, |_| false).loops;
        Lifter::new(function, options).run(&mut Translator(self), 0, 0, &loops)
    }
}

/// The translator of single instructions, which the shared `Lifter` calls for each position.
struct Translator<'a>(&'a Program);

impl Dialect for Translator<'_> {
    type Operand = Words<1>;

    const SPAN: u32 = 64;

    fn flow_summary(&self, _function: u32) -> Option<&FlowSummary> {
        None
    }

    fn instruction(&mut self, lifter: &mut Lifter<Words<1>>, position: u32) -> Flow {
        let Some(&(opcode, operand)) = self.0.code.get(position as usize) else {
            lifter.leave_only([]);
            return Flow::Return;
        };
        let (_, _, pops, _) = OPCODES[opcode as usize];
        let next = position + 1;
        let read = |depth| {
            let (word, slot) = lifter.stack.peek(depth);
            word.read(lifter, slot, 0, Type::I32)
        };
        let inputs: Vec<_> = (0..pops).rev().map(read).collect();
        let cell = || {
            let offset = ExecutionState::<Cells>::REGISTERS + operand as usize * size_of::<i32>();
            Place::new(CELLS, Function::CONTEXT, offset)
        };

        // A division may take a side exit, after which the interpreter runs the instruction again. The operands must
        // therefore stay on the stack until the result has been computed.
        let result = match opcode {
            Opcode::Push => Some(lifter.word(operand)),
            Opcode::Load => Some(lifter.load(cell())),
            Opcode::Add => Some(lifter.binary(BinaryOp::Add, inputs[0], inputs[1])),
            Opcode::Mul => Some(lifter.binary(BinaryOp::Mul, inputs[0], inputs[1])),
            Opcode::Div => Some(lifter.divide(BinaryOp::Div, inputs[0], inputs[1])),
            Opcode::Less => Some(lifter.compare(Comparison::Lt, inputs[0], inputs[1])),
            _ => None,
        };
        lifter.stack.discard(pops);
        match opcode {
            Opcode::Store => lifter.store(cell(), inputs[0]),
            Opcode::Print => _ = lifter.host_call(HelperId::Print, &inputs, Regions::NONE, next),
            Opcode::Branch => return Flow::Branch(inputs[0], operand, next),
            Opcode::Call => return lifter.call(self, MAIN, next),
            Opcode::Wait => return lifter.suspend(next),
            _ => lifter.push(Words([result])),
        }
        Flow::To(next)
    }
}
