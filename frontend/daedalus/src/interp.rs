//! The reference interpreter.
//!
//! An instruction that may fault or concern the host changes nothing here, and is left to the
//! machine, which has every check in its order.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limits, Pause, Watch};

use crate::entry::{Entry, Head, STACK_SIZE};
use crate::machine::Registers;
use crate::memory::Memory;
use crate::program::{BARE, Op, WITH_ELEMENT, WITH_WORD};
use crate::{FaultKind, Program, Type, ops};

/// What the interpreter leaves to the machine.
#[derive(Debug)]
pub(crate) enum Request {
    /// This instruction faults, and has done nothing.
    Fault(FaultKind),
    /// This instruction has been counted, and has done nothing.
    Step(Op),
    /// The last instruction calls this external, whose arguments are still on the stack.
    External(u32),
}

pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Program,
    /// The program's, with any traps.
    pub(crate) code: &'a [Op],
    pub(crate) stack: &'a mut [Entry; STACK_SIZE],
    pub(crate) memory: &'a mut Memory,
}

impl Interpreter for Interp<'_> {
    type Registers = Registers;
    type Stop = Request;

    fn run(
        self,
        thread: &mut ExecutionState<Registers>,
        _: &Limits,
        floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, code, stack, memory } = self;
        let mut pc = thread.top().position;
        let (mut height, mut fuel) = (thread.height() as usize, thread.fuel());

        let pause = 'run: loop {
            macro_rules! stop {
                ($request:expr) => {{
                    scriptlift_runtime::cold_path();
                    break 'run Pause::Stopped($request);
                }};
            }
            /// Leaves the instruction to the machine unless there is some value.
            macro_rules! plainly {
                ($option:expr) => {
                    match $option {
                        Some(value) => value,
                        None => stop!(Request::Step(code[pc as usize])),
                    }
                };
            }
            macro_rules! push {
                ($entry:expr, $size:expr) => {{
                    match stack.get_mut(height) {
                        Some(entry) => *entry = $entry,
                        None => stop!(Request::Fault(FaultKind::Overflow)),
                    }
                    (height, pc) = (height + 1, pc + $size);
                }};
            }
            /// The entry this far below the top, from 1.
            macro_rules! entry {
                ($depth:expr) => {
                    *plainly!(stack.get(height.wrapping_sub($depth)))
                };
            }
            macro_rules! read {
                ($depth:expr, $ty:expr) => {
                    plainly!(memory.read(entry!($depth), $ty)) as i32
                };
            }
            /// The left operand is the one on top.
            macro_rules! operator {
                ($op:ident, $operands:literal) => {{
                    let left = read!(1, Type::Int);
                    let right = if $operands == 2 { read!(2, Type::Int) } else { 0 };
                    let result = plainly!(ops::operate(Op::$op, left, right).ok());
                    stack[height - $operands] = Entry::value(Type::Int, result as u32);
                    (height, pc) = (height + 1 - $operands, pc + BARE);
                }};
            }
            /// The target is on top of the value.
            macro_rules! assign {
                ($op:expr, $ty:expr) => {{
                    let (target, value) = (entry!(1), read!(2, $ty));
                    let change = move |old: u32| {
                        ops::assigned($op, old as i32, value).ok().map(|new| new as u32)
                    };
                    plainly!(memory.write(target, $ty, change));
                    (height, pc) = (height - 2, pc + BARE);
                }};
            }
            macro_rules! jump {
                ($target:expr) => {{
                    if $target as usize >= code.len() {
                        stop!(Request::Fault(FaultKind::Target));
                    }
                    let from = std::mem::replace(&mut pc, $target);
                    if pc <= from && watch.on_transfer(thread.top().function) {
                        break Pause::Handover;
                    }
                }};
            }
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
            // Half of all instructions are these, and a branch is cheaper than the table below.
            while let Op::Push(head, data) = *op {
                push!(Entry { head: Head(head.into()), data }, WITH_WORD);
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
                    push!(Entry { head: Head(head.into()), data }, WITH_ELEMENT)
                }
                Op::PushMember(head) => {
                    push!(Entry { head, data: thread.registers.current }, WITH_WORD)
                }
                Op::PushMemberElement(head) => {
                    push!(Entry { head, data: thread.registers.current }, WITH_ELEMENT)
                }
                Op::SetCurrent(cell) => {
                    thread.registers.current = memory.cells[cell as usize];
                    pc += WITH_WORD;
                }

                Op::Jump(target) => jump!(target),
                Op::JumpIfZero(target) => {
                    let condition = read!(1, Type::Int);
                    height -= 1;
                    if condition == 0 { jump!(target) } else { pc += WITH_WORD }
                }
                Op::Call(function) => {
                    let base = thread.top().base;
                    let frame = ops::frame(program, thread, function, height as u32, base).ok();
                    let frame = plainly!(frame.filter(|_| !thread.is_overridden(function)));
                    thread.top_mut().position = pc + WITH_WORD;
                    thread.push(frame);
                    pc = frame.position;
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }
                Op::Return => {
                    let Frame { function, base, extra, .. } = thread.top();
                    plainly!((!thread.is_overridden(function)).then_some(()));
                    let result = program.routines[function as usize].result;
                    height = plainly!(ops::repair(stack, height, base as usize, result).ok());
                    thread.registers.current = extra;
                    thread.pop();
                    if thread.depth() == floor {
                        thread.set_height(height as u32);
                        thread.set_fuel(fuel);
                        return Pause::Returned;
                    }
                    pc = thread.top().position;
                    if watch.on_transfer(thread.top().function) {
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

        thread.top_mut().position = pc;
        thread.set_height(height as u32);
        thread.set_fuel(fuel);
        pause
    }
}
