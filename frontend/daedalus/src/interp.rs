//! The reference interpreter.
//!
//! The interpreter handles only the common cases. When an instruction may fault or involve the host, it changes nothing
//! and returns a [`Request`]. The machine then executes the instruction, with every check in the right order.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limits, Pause, Watch};

use crate::memory::Memory;
use crate::program::{BARE, Op, WITH_ELEMENT, WITH_WORD};
use crate::registers::Registers;
use crate::stack_entry::{Head, STACK_SIZE, StackEntry};
use crate::{FaultKind, Program, Type, ops};

/// The reason why the interpreter has stopped, and what it needs the machine to do.
#[derive(Debug)]
pub(crate) enum Request {
    /// The current instruction faults, and has had no effect.
    Fault(FaultKind),
    /// The machine must execute the current instruction, which has been counted but has had no effect.
    Step(Op),
    /// The last instruction calls this external, whose arguments are still on the stack.
    External(u32),
}

/// The parts of a machine that the interpreter works on.
pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Program,
    /// The program's instructions, with this machine's traps patched in.
    pub(crate) code: &'a [Op],
    pub(crate) stack: &'a mut [StackEntry; STACK_SIZE],
    pub(crate) memory: &'a mut Memory,
}

impl Interpreter for Interp<'_> {
    type Registers = Registers;
    type Stop = Request;

    fn run(
        self,
        execution: &mut ExecutionState<Registers>,
        _: &Limits,
        floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, code, stack, memory } = self;
        let mut pc = execution.top().position;
        let mut height = execution.height() as usize;
        let mut fuel = execution.fuel();

        let pause = 'run: loop {
            /// Leaves the interpreter's loop, and returns `$request` to the machine.
            macro_rules! stop {
                ($request:expr) => {{
                    scriptlift_runtime::cold_path();
                    break 'run Pause::Stopped($request);
                }};
            }
            /// Unwraps an `Option`, or else stops so that the machine executes the instruction.
            macro_rules! or_step {
                ($option:expr) => {
                    match $option {
                        Some(value) => value,
                        None => stop!(Request::Step(code[pc as usize])),
                    }
                };
            }
            /// Pushes `$entry`, and moves past the instruction, which is `$size` bytes long. Faults if the stack is
            /// full.
            macro_rules! push {
                ($entry:expr, $size:expr) => {{
                    match stack.get_mut(height) {
                        Some(entry) => *entry = $entry,
                        None => stop!(Request::Fault(FaultKind::Overflow)),
                    }
                    height += 1;
                    pc += $size;
                }};
            }
            /// Yields the stack entry at this depth, where 1 is the top.
            macro_rules! entry {
                ($depth:expr) => {
                    *or_step!(stack.get(height.wrapping_sub($depth)))
                };
            }
            /// Reads the stack entry at `$depth`, where 1 is the top, as the type `$ty`, and evaluates to its word as
            /// an `i32`. Stops so that the machine executes the instruction if the read may fault, must be logged or
            /// needs the host.
            macro_rules! read {
                ($depth:expr, $ty:expr) => {
                    or_step!(memory.read(entry!($depth), $ty)) as i32
                };
            }
            /// Executes the operator `Op::$op`, whose number of `$operands` is 1 or 2. The left operand is the one on
            /// top of the stack.
            macro_rules! operator {
                ($op:ident, $operands:literal) => {{
                    let left = read!(1, Type::Int);
                    let right = if $operands == 2 { read!(2, Type::Int) } else { 0 };
                    let result = or_step!(ops::operate(Op::$op, left, right).ok());
                    stack[height - $operands] = StackEntry::value(Type::Int, result as u32);
                    height = height + 1 - $operands;
                    pc += BARE;
                }};
            }
            /// Executes the assignment instruction `$op` for a value of the type `$ty`. The target is on top of the
            /// stack, and the value is below it.
            macro_rules! assign {
                ($op:expr, $ty:expr) => {{
                    let target = entry!(1);
                    let value = read!(2, $ty);
                    let change = move |old: u32| {
                        ops::assigned($op, old as i32, value).ok().map(|new| new as u32)
                    };
                    or_step!(memory.write(target, $ty, change));
                    height -= 2;
                    pc += BARE;
                }};
            }
            /// Jumps to the position `$target`, or faults if that is outside the code. After a backward jump, the
            /// interpreter returns to the driver if the watch (the driver's hook) asks for that.
            macro_rules! jump {
                ($target:expr) => {{
                    if $target as usize >= code.len() {
                        stop!(Request::Fault(FaultKind::Target));
                    }
                    let from = std::mem::replace(&mut pc, $target);
                    if pc <= from && watch.on_transfer(execution.top().function) {
                        break Pause::Handover;
                    }
                }};
            }
            /// Charges one unit of fuel, and evaluates to the instruction at `pc`. Faults if no fuel is left, or if
            /// `pc` is outside the code.
            macro_rules! fetch {
                () => {{
                    if fuel == 0 {
                        stop!(Request::Fault(FaultKind::Budget));
                    }
                    fuel -= 1;
                    watch.on_start(pc);
                    match code.get(pc as usize) {
                        Some(op) => op,
                        None => stop!(Request::Fault(FaultKind::Target)),
                    }
                }};
            }

            let mut op = fetch!();
            // Half of all instructions are pushes, and a branch is cheaper than the jump table below.
            while let Op::Push(head, data) = *op {
                push!(StackEntry { head: Head(head.into()), data }, WITH_WORD);
                if watch.on_step(pc) {
                    break 'run Pause::Handover;
                }
                op = fetch!();
            }
            match *op {
                Op::Nop => pc += BARE,
                Op::Add => operator!(Add, 2),
                Op::Sub => operator!(Sub, 2),
                Op::Mul => operator!(Mul, 2),
                Op::Div => operator!(Div, 2),
                Op::Mod => operator!(Mod, 2),
                Op::BitOr => operator!(BitOr, 2),
                Op::BitAnd => operator!(BitAnd, 2),
                Op::Shl => operator!(Shl, 2),
                Op::Sar => operator!(Sar, 2),
                Op::Or => operator!(Or, 2),
                Op::And => operator!(And, 2),
                Op::Lt => operator!(Lt, 2),
                Op::Le => operator!(Le, 2),
                Op::Gt => operator!(Gt, 2),
                Op::Ge => operator!(Ge, 2),
                Op::Eq => operator!(Eq, 2),
                Op::Ne => operator!(Ne, 2),
                Op::Plus => operator!(Plus, 1),
                Op::Negate => operator!(Negate, 1),
                Op::Not => operator!(Not, 1),
                Op::Complement => operator!(Complement, 1),

                Op::StoreInt => assign!(Op::StoreInt, Type::Int),
                Op::Store(ty) => assign!(Op::Store(ty), ty),
                Op::AddTo => assign!(Op::AddTo, Type::Int),
                Op::SubFrom => assign!(Op::SubFrom, Type::Int),
                Op::MulBy => assign!(Op::MulBy, Type::Int),
                Op::DivBy => assign!(Op::DivBy, Type::Int),

                Op::Push(..) => unreachable!("the loop above takes these"),
                Op::PushElement(head, data) => {
                    push!(StackEntry { head: Head(head.into()), data }, WITH_ELEMENT)
                }
                Op::PushMember(head) => {
                    push!(StackEntry { head, data: execution.registers.current }, WITH_WORD)
                }
                Op::PushMemberElement(head) => {
                    push!(StackEntry { head, data: execution.registers.current }, WITH_ELEMENT)
                }
                Op::SetCurrent(cell) => {
                    execution.registers.current = memory.cells[cell as usize];
                    pc += WITH_WORD;
                }

                Op::Jump(target) => jump!(target),
                Op::JumpIfZero(target) => {
                    let condition = read!(1, Type::Int);
                    height -= 1;
                    if condition == 0 { jump!(target) } else { pc += WITH_WORD }
                }
                Op::Call(function) => {
                    let base = execution.top().base;
                    let frame = ops::frame(program, execution, function, height as u32, base).ok();
                    let frame = or_step!(frame.filter(|_| !execution.is_overridden(function)));
                    execution.top_mut().position = pc + WITH_WORD;
                    execution.push(frame);
                    pc = frame.position;
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }
                Op::Return => {
                    let Frame { function, base, extra, .. } = execution.top();
                    if execution.is_overridden(function) {
                        stop!(Request::Step(code[pc as usize]));
                    }
                    let result = program.routines[function as usize].result;
                    height = or_step!(ops::repair(stack, height, base as usize, result).ok());
                    execution.registers.current = extra;
                    execution.pop();
                    if execution.depth() == floor {
                        execution.set_height(height as u32);
                        execution.set_fuel(fuel);
                        return Pause::Returned;
                    }
                    pc = execution.top().position;
                    if watch.on_transfer(execution.top().function) {
                        break Pause::Handover;
                    }
                }
                Op::CallExternal(routine) => {
                    pc += WITH_WORD;
                    break Pause::Stopped(Request::External(routine));
                }
                Op::Trap(_) => stop!(Request::Step(*op)),
                Op::Invalid(kind, _) => stop!(Request::Fault(kind)),
                Op::OffEnd => stop!(Request::Fault(FaultKind::Target)),
            }
            if watch.on_step(pc) {
                break Pause::Handover;
            }
        };

        execution.top_mut().position = pc;
        execution.set_height(height as u32);
        execution.set_fuel(fuel);
        pause
    }
}
