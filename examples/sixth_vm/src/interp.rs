//! The reference interpreter, which defines the VM.

use scriptlift::Limits;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Pause, Watch};

use crate::host::Host;
use crate::machine::{Cells, Stop};
use crate::program::{OPCODES, Opcode, Program};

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
        thread: &mut ExecutionState<Cells>,
        _: &Limits,
        _floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Stop> {
        loop {
            let position = thread.top().position;
            if thread.fuel() == 0 {
                return Pause::Stopped(Stop::Budget);
            }
            thread.spend_fuel();
            watch.on_start(position);
            if let Err(stop) = self.execute(thread, position) {
                return Pause::Stopped(stop);
            } else if thread.depth() == 0 {
                return Pause::Returned;
            }
            let next = thread.top().position;
            if (next <= position && watch.on_transfer(0)) || watch.on_step(next) {
                return Pause::Handover;
            }
        }
    }
}

impl Interp<'_> {
    fn execute(&mut self, thread: &mut ExecutionState<Cells>, position: u32) -> Result<(), Stop> {
        let Some(&(opcode, operand)) = self.program.code.get(position as usize) else {
            let base = thread.pop().base;
            thread.set_height(base);
            return Ok(());
        };
        let (.., pops, pushes) = OPCODES[opcode as usize];
        let base = thread.height().checked_sub(pops).ok_or(Stop::Fault("underflow"))?;
        let slots = self.slots.get_mut(base as usize..(base + pops.max(pushes)) as usize);
        let slots = slots.ok_or(Stop::Fault("overflow"))?;
        let mut next = position + 1;
        match opcode {
            Opcode::Push => slots[0] = operand as i32,
            Opcode::Load => slots[0] = thread.registers[operand as usize],
            Opcode::Store => thread.registers[operand as usize] = slots[0],
            Opcode::Add => slots[0] = slots[0].wrapping_add(slots[1]),
            Opcode::Mul => slots[0] = slots[0].wrapping_mul(slots[1]),
            Opcode::Div => {
                slots[0] = slots[0].checked_div(slots[1]).ok_or(Stop::Fault("divide"))?
            }
            Opcode::Less => slots[0] = (slots[0] < slots[1]).into(),
            Opcode::Branch if slots[0] != 0 => next = operand,
            Opcode::Print => self.host.print(thread, slots[0]),
            Opcode::Call if !thread.may_call() => return Err(Stop::Fault("depth")),
            Opcode::Branch | Opcode::Call | Opcode::Wait => {}
        }
        thread.set_height(base + pushes);
        thread.top_mut().position = next;
        if opcode == Opcode::Call {
            thread.push(Frame { base, ..Frame::default() });
            if thread.is_overridden(0) {
                self.host.call_override(thread);
            }
        }
        if opcode == Opcode::Wait { Err(Stop::Wait) } else { Ok(()) }
    }
}
