//! The reference interpreter.
//!
//! An instruction checks all that can go wrong before it changes anything, its slots first.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limits, Pause, Watch};

use crate::ops::{self, Strings};
use crate::program::Op;
use crate::registers::Registers;
use crate::slot::{Output, Slot, SlotRef, Stack, Type};
use crate::{FaultKind, Program};

/// The reason why the interpreter has stopped, for the machine to handle.
#[derive(Debug)]
pub(crate) enum Request {
    OutOfFuel,
    /// The current instruction faults, and has done nothing. It has been counted if it could be fetched.
    Fault(FaultKind),
    /// The current instruction, not yet counted, needs a stack of this height.
    Room(usize),
    /// The last instruction has made a collection due.
    Collect,
    /// The last instruction called a function that the host overrides. Its frame is on top.
    Override,
    /// The current instruction involves the host or the tasks, so the machine executes it. It has been counted.
    Step,
}

/// The parts of a machine that the interpreter borrows.
pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Program,
    pub(crate) slots: &'a mut [Slot],
    pub(crate) globals: &'a mut [Slot],
    pub(crate) strings: &'a mut Strings,
    /// The number of frames that belong to older tasks than the newest.
    pub(crate) task_depth: u32,
    /// The number of event parameters below the frame just above the floor. They are popped when that frame returns.
    pub(crate) floor_pops: u32,
}

impl Interpreter for Interp<'_> {
    type Registers = Registers;
    type Stop = Request;

    fn run(
        self,
        execution: &mut ExecutionState<Registers>,
        limits: &Limits,
        floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, slots, globals, strings, task_depth, floor_pops } = self;
        let room = slots.len().min(limits.stack_slots as usize);
        let height = execution.height();
        let task_base = execution.registers.task_base;
        let mut stack = Stack { slots, height, task_base };
        let Frame { mut function, position: mut pc, .. } = execution.top();
        let code = &program.ops[..];
        let mut fuel = execution.fuel();

        let pause = 'run: loop {
            /// Leaves the interpreter's loop, and returns `$request` to the machine.
            macro_rules! stop {
                ($request:expr) => {{
                    scriptlift_runtime::cold_path();
                    break 'run Pause::Stopped($request);
                }};
            }
            /// Unwraps `$result`, or stops with its error as a fault.
            macro_rules! attempt {
                ($result:expr) => {
                    match $result {
                        Ok(value) => value,
                        Err(kind) => stop!(Request::Fault(kind)),
                    }
                };
            }
            /// Evaluates to a mutable reference to the slot that the operand `$at` refers to, or faults if that is
            /// outside the stack. Given a variant `$ty` of `Type`, it also faults if the slot has another type.
            macro_rules! slot {
                ($at:expr) => {
                    attempt!(stack.get($at))
                };
                ($at:expr, $ty:ident) => {{
                    let slot = slot!($at);
                    attempt!(if slot.ty == Type::$ty { Ok(slot) } else { Err(FaultKind::Type) })
                }};
            }
            /// Checks that the stack has room for `$height` slots. If not, it refunds the instruction's fuel, and stops
            /// to ask the machine for that room.
            macro_rules! reserve {
                ($height:expr) => {
                    if $height > room {
                        fuel += 1;
                        stop!(Request::Room($height));
                    }
                };
            }
            /// Pushes the slot `$value` after checking that there is room, and moves to the next instruction.
            macro_rules! push {
                ($value:expr) => {{
                    let value: Slot = $value;
                    reserve!(stack.height as usize + 1);
                    stack.slots[stack.height as usize].assign(&value);
                    stack.height += 1;
                    pc += 1;
                }};
            }
            /// Ends an instruction that has left a value of the type `$ty`: sets the stack's height to `$height`, and
            /// moves on. If the value is a string and a garbage collection is due, it stops for that.
            macro_rules! finish {
                ($height:expr, $ty:expr) => {{
                    stack.height = $height;
                    pc += 1;
                    if $ty == Type::String && strings.heap.is_collection_due() {
                        stop!(Request::Collect);
                    }
                }};
            }
            /// Stores `$value` in the slot `$to`, which keeps its type, and ends the instruction with the stack's
            /// height at `$height`. Faults if the store fails.
            macro_rules! store {
                ($to:expr, $value:expr, $height:expr) => {{
                    let height = $height;
                    let value = $value;
                    let to = $to;
                    attempt!(ops::store(to, value, strings, limits));
                    let ty = to.ty;
                    finish!(height, ty);
                }};
            }
            /// Jumps to the position `$target`. After a backward jump, the interpreter returns to the driver if the
            /// watch (the driver's hook) asks for that.
            macro_rules! jump {
                ($target:expr) => {{
                    let from = std::mem::replace(&mut pc, $target);
                    if pc <= from && watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }};
            }

            if fuel == 0 {
                stop!(Request::OutOfFuel);
            }
            let op = attempt!(code.get(pc as usize).ok_or(FaultKind::Fetch));
            fuel -= 1;
            watch.on_start(pc);

            match *op {
                Op::Move { from, to } => store!(slot!(to), slot!(from).copied(), stack.height),
                Op::Set { to, value } => store!(slot!(to), value, stack.height),
                Op::SetNull(to) => {
                    *slot!(to, Object) = Slot::new(Type::Object);
                    pc += 1;
                }
                Op::SetComponent { component, pops, to } => {
                    let top = *slot!(SlotRef::TOP);
                    let vector = slot!(to, Vector);
                    let value = attempt!(ops::convert_plain(top, Type::Float));
                    vector.words[usize::from(component)] = value.words[0];
                    stack.height -= u32::from(pops);
                    pc += 1;
                }
                Op::SetGlobal { pops, global } => {
                    let height = attempt!(stack.lowered(pops.into()));
                    store!(&mut globals[global as usize], *slot!(SlotRef::TOP), height);
                }

                Op::Push(from) => push!(slot!(from).copied()),
                Op::PushLiteral(value) => push!(value),
                Op::PushNew(list) => {
                    let types = &program.type_lists[list as usize];
                    let start = stack.height as usize;
                    if !types.is_empty() {
                        reserve!(start + types.len());
                    }
                    if types.len() > ops::MANY_NEW_SLOTS && !execution.work().charge(types.len()) {
                        stop!(Request::Fault(FaultKind::Limit));
                    }
                    for (slot, &ty) in stack.slots[start..].iter_mut().zip(types) {
                        *slot = Slot::new(ty);
                    }
                    stack.height += types.len() as u32;
                    pc += 1;
                }
                Op::PushComponent { component, from } => {
                    push!(slot!(from, Vector).vector()[usize::from(component)].into());
                }
                Op::PushGlobal(global) => push!(globals[global as usize]),
                Op::Pop(count) => {
                    stack.height = attempt!(stack.lowered(count));
                    pc += 1;
                }

                Op::Operate { operator, operands: [a, b], output: Output { to, pops } } => {
                    let operands = [slot!(a).copied(), slot!(b).copied()];
                    let height = attempt!(stack.lowered(pops.into()));
                    let place = match to {
                        Some(to) => slot!(to),
                        None => {
                            reserve!(height as usize + 1);
                            &mut stack.slots[height as usize]
                        }
                    };
                    /// Stores or pushes the value in an operator's `$result`, or faults with its error. It is expanded
                    /// twice, so that the commonest case keeps its values in registers.
                    macro_rules! deliver {
                        ($result:expr) => {{
                            let value: Slot = attempt!($result);
                            if to.is_none() {
                                place.ty = value.ty;
                            }
                            store!(place, value, height + u32::from(to.is_none()));
                        }};
                    }
                    match operands {
                        [Slot { ty: Type::Int, .. }, Slot { ty: Type::Int, .. }]
                            if operator.is_plain() =>
                        {
                            deliver!(ops::ints(operator, operands[0].int(), operands[1].int()));
                        }
                        _ => deliver!(ops::operate(
                            operator,
                            operands,
                            strings,
                            limits,
                            execution.work()
                        )),
                    }
                }

                Op::Jump(target) => jump!(target),
                Op::JumpIf { condition, pops, test, target } => {
                    let test = slot!(test).copied();
                    let height = attempt!(stack.lowered(pops.into()));
                    let is_taken = attempt!(ops::truth(test)) == condition;
                    stack.height = height;
                    if is_taken { jump!(target) } else { pc += 1 }
                }
                Op::Call { function: callee, start } => {
                    if !execution.may_call() {
                        stop!(Request::Fault(FaultKind::Limit));
                    }
                    execution.top_mut().position = pc + 1;
                    function = callee;
                    pc = start;
                    execution.push(Frame { function, position: pc, base: stack.height, extra: 0 });
                    if execution.is_overridden(function) {
                        stop!(Request::Override);
                    }
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }
                Op::Return(pops) => {
                    if execution.depth() == task_depth {
                        stop!(Request::Fault(FaultKind::Frame));
                    }
                    let is_last = execution.depth() - 1 == floor;
                    attempt!(stack.lowered(pops.saturating_add(if is_last {
                        floor_pops
                    } else {
                        0
                    })));
                    stack.height -= pops;
                    execution.pop();
                    if is_last {
                        execution.set_height(stack.height);
                        execution.set_fuel(fuel);
                        return Pause::Returned;
                    }
                    Frame { function, position: pc, .. } = execution.top();
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }

                Op::Native(_) | Op::HasMethod { .. } => break Pause::Stopped(Request::Step),
                Op::EnterTask(_) | Op::LeaveTask | Op::Switch { .. } => stop!(Request::Step),
            }
            if watch.on_step(pc) {
                break Pause::Handover;
            }
        };
        execution.top_mut().position = pc;
        execution.set_height(stack.height);
        execution.set_fuel(fuel);
        pause
    }
}
