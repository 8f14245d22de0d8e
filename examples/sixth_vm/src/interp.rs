//! The reference interpreter, which defines Tally's behaviour. Native code must match it exactly.

use scriptlift::Limits;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Pause, Watch};

use crate::host::Host;
use crate::machine::{Cells, Stop};
use crate::program::{OPCODES, Opcode, Program};

/// The parts of a machine that the interpreter borrows while it runs, apart from the execution state.
pub struct Interp<'a> {
    pub program: &'a Program,
    pub slots: &'a mut [i32],
    pub host: &'a mut Host,
}

impl Interpreter for Interp<'_> {
    type Registers = Cells;
    type Stop = Stop;

    fn run(
        mut self,
        execution: &mut ExecutionState<Cells>,
        _: &Limits,
        _floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Stop> {
        loop {
            let position = execution.top().position;
            if execution.fuel() == 0 {
                return Pause::Stopped(Stop::Budget);
            }
            execution.spend_fuel();
            watch.on_start(position);
            if let Err(stop) = self.execute(execution, position) {
                return Pause::Stopped(stop);
            } else if execution.depth() == 0 {
                return Pause::Returned;
            }
            let next = execution.top().position;
            // The driver may want to take over after a call or a backward jump, or after any single step.
            if (next <= position && watch.on_transfer(0)) || watch.on_step(next) {
                return Pause::Handover;
            }
        }
    }
}

impl Interp<'_> {
    /// Executes the instruction at `position`, and advances the position. Returns an error if the turn must end,
    /// because of a fault or a `wait`.
    fn execute(
        &mut self,
        execution: &mut ExecutionState<Cells>,
        position: u32,
    ) -> Result<(), Stop> {
        let Some(&(opcode, operand)) = self.program.code.get(position as usize) else {
            // A position past the last instruction returns from the function.
            let base = execution.pop().base;
            execution.set_height(base);
            return Ok(());
        };
        let (.., pops, pushes) = OPCODES[opcode as usize];
        let base = execution.height().checked_sub(pops).ok_or(Stop::Fault("underflow"))?;
        let slots = self.slots.get_mut(base as usize..(base + pops.max(pushes)) as usize);
        let slots = slots.ok_or(Stop::Fault("overflow"))?;
        let mut next = position + 1;
        match opcode {
            Opcode::Push => slots[0] = operand as i32,
            Opcode::Load => slots[0] = execution.registers[operand as usize],
            Opcode::Store => execution.registers[operand as usize] = slots[0],
            Opcode::Add => slots[0] = slots[0].wrapping_add(slots[1]),
            Opcode::Mul => slots[0] = slots[0].wrapping_mul(slots[1]),
            Opcode::Div => {
                slots[0] = slots[0].checked_div(slots[1]).ok_or(Stop::Fault("divide"))?
            }
            Opcode::Less => slots[0] = (slots[0] < slots[1]).into(),
            Opcode::Branch if slots[0] != 0 => next = operand,
            Opcode::Print => self.host.print(execution, slots[0]),
            Opcode::Call if !execution.may_call() => return Err(Stop::Fault("depth")),
            Opcode::Branch | Opcode::Call | Opcode::Wait => {}
        }
        execution.set_height(base + pushes);
        execution.top_mut().position = next;
        if opcode == Opcode::Call {
            execution.push(Frame { base, ..Frame::default() });
            if execution.is_overridden(0) {
                self.host.call_override(execution);
            }
        }
        if opcode == Opcode::Wait { Err(Stop::Wait) } else { Ok(()) }
    }
}
