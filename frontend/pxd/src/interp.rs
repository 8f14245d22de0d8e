//! The reference interpreter.
//!
//! Where the specification has `sp` and `bsp`, a frame has `height = sp + 1` and `base = bsp + 1`:
//! the first free slot, and the first argument. Both wrap, and only accesses are checked.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limits, Pause, StringHeap, StringId, Watch};

use crate::machine::Registers;
use crate::ops::{self, Declined, Field, Slot};
use crate::program::{BARE, Op, WITH_LOCAL, WITH_WORD};
use crate::{FaultKind, Program, Target};

/// What the interpreter leaves to the machine.
#[derive(Debug)]
pub(crate) enum Request {
    /// The fuel has run out.
    OutOfFuel,
    /// The instance has reached the end of a body, or has returned from its program.
    Finish,
    /// This instruction faults. It has been counted, and has done nothing.
    Fault(FaultKind),
    /// This instruction, not yet counted, needs a slot that has not been allocated.
    Slot(u32),
    /// This instruction, not yet counted, needs a collection.
    Collect,
    /// The last instruction was a `sleep` for this long, or a `sleep_trig`.
    Sleep(Option<i32>),
    /// The last instruction was a `setint`, with these operands.
    SetInt(Target, StringId, i32, i32),
    /// The last instruction called this name, which the file does not define.
    Import(u32),
    /// The last instruction called a function that the host overrides. Its frame is on top.
    Override,
}

pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Program,
    pub(crate) slots: &'a mut [Slot],
    pub(crate) strings: &'a mut StringHeap,
}

impl Interpreter for Interp<'_> {
    type Registers = Registers;
    type Stop = Request;

    fn run(
        self,
        thread: &mut ExecutionState<Registers>,
        limits: &Limits,
        floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, slots, strings } = self;
        let body = |function: u32| &program.bodies[function as usize];
        let code_of = |function| &program.ops[..program.ops.len().min(body(function).end as usize)];

        let Frame { mut function, position: mut pc, mut base, .. } = thread.top();
        let (mut height, mut fuel) = (thread.height(), thread.fuel());
        let mut code = code_of(function);

        let pause = 'run: loop {
            macro_rules! stop {
                ($request:expr) => {
                    break 'run Pause::Stopped($request)
                };
            }
            /// Ends the instruction as if it had not started.
            macro_rules! retry {
                ($request:expr) => {{
                    scriptlift_runtime::cold_path();
                    fuel += 1;
                    stop!($request)
                }};
            }
            macro_rules! slot {
                ($index:expr) => {{
                    let index: u32 = $index;
                    match slots.get_mut(index as usize) {
                        Some(slot) => slot,
                        None => retry!(Request::Slot(index)),
                    }
                }};
            }
            /// The operand this far below the top, from 1.
            macro_rules! top {
                ($depth:expr) => {
                    slot!(height.wrapping_sub($depth))
                };
            }
            macro_rules! local {
                ($local:expr) => {
                    slot!(base.wrapping_add(u32::from($local)).wrapping_sub(1))
                };
            }
            /// Pops `$pops` operands, pushes a value in one field, and moves on.
            macro_rules! produce {
                ($field:ident = $value:expr, $pops:expr, $size:expr) => {{
                    let (value, at) = ($value, height.wrapping_sub($pops));
                    slot!(at).$field = value;
                    (height, pc) = (at + 1, pc + $size);
                }};
            }
            macro_rules! arithmetic {
                ($operation:ident) => {
                    produce!(int = top!(2).int.$operation(top!(1).int), 2, BARE)
                };
            }
            macro_rules! divide {
                ($operation:ident) => {
                    match top!(2).int.$operation(top!(1).int) {
                        Some(value) => produce!(int = value, 2, BARE),
                        None => stop!(Request::Fault(FaultKind::Divide)),
                    }
                };
            }
            macro_rules! make_text {
                ($made:expr, $pops:expr) => {
                    match $made {
                        Ok(text) => produce!(text = text, $pops, BARE),
                        Err(Declined::Collect) => retry!(Request::Collect),
                        Err(Declined::Fault(kind)) => stop!(Request::Fault(kind)),
                    }
                };
            }
            /// The result of an operation that the limit on work can refuse.
            macro_rules! charged {
                ($result:expr) => {
                    match $result {
                        Some(result) => result,
                        None => stop!(Request::Fault(FaultKind::Budget)),
                    }
                };
            }
            macro_rules! same_text {
                () => {{
                    let (left, right) = (strings.get(top!(2).text), strings.get(top!(1).text));
                    charged!(thread.work().compare(left, right))
                }};
            }
            macro_rules! store {
                ($field:ident, $local:expr) => {{
                    local!($local).$field = top!(1).$field;
                    (height, pc) = (height - 1, pc + WITH_LOCAL);
                }};
            }
            macro_rules! jump_if {
                ($holds:expr, $pops:expr, $target:expr) => {{
                    let (holds, from): (bool, u32) = ($holds, pc);
                    if holds && $target > i32::MAX as u32 {
                        stop!(Request::Fault(FaultKind::Fetch));
                    }
                    height -= $pops;
                    if holds {
                        pc = $target;
                        if pc <= from && watch.on_transfer(function) {
                            break Pause::Handover;
                        }
                    } else {
                        pc += WITH_WORD;
                    }
                }};
            }

            let op = match code.get(pc as usize) {
                Some(op) => op,
                None if pc >= body(function).end => stop!(Request::Finish),
                None => &Op::Truncated,
            };
            if fuel == 0 {
                stop!(Request::OutOfFuel);
            }
            fuel -= 1;
            watch.on_start(pc);

            match *op {
                Op::Nop => pc += BARE,
                Op::Add => arithmetic!(wrapping_add),
                Op::Sub => arithmetic!(wrapping_sub),
                Op::Mul => arithmetic!(wrapping_mul),
                Op::Div => divide!(checked_div),
                Op::Rem => divide!(checked_rem),
                Op::Neg => produce!(int = top!(1).int.wrapping_neg(), 1, BARE),
                Op::Concat => {
                    make_text!(
                        ops::concat(strings, top!(2).text, top!(1).text, limits, thread.work()),
                        2
                    )
                }
                Op::IntToText => {
                    make_text!(ops::int_to_text(strings, top!(1).int, limits, thread.work()), 1)
                }
                Op::TextToInt => {
                    let text = strings.get(top!(1).text);
                    produce!(int = charged!(ops::text_to_int(text, thread.work())), 1, BARE)
                }
                Op::BoolToText => {
                    produce!(text = program.truths[usize::from(top!(1).int != 0)], 1, BARE)
                }

                Op::Goto(target) => jump_if!(true, 0, target),
                Op::IfZero(target) => jump_if!(top!(1).int == 0, 1, target),
                Op::IfNonZero(target) => jump_if!(top!(1).int != 0, 1, target),
                Op::IfEq(target) => jump_if!(top!(2).int == top!(1).int, 2, target),
                Op::IfNe(target) => jump_if!(top!(2).int != top!(1).int, 2, target),
                Op::IfLt(target) => jump_if!(top!(2).int < top!(1).int, 2, target),
                Op::IfLe(target) => jump_if!(top!(2).int <= top!(1).int, 2, target),
                Op::IfGt(target) => jump_if!(top!(2).int > top!(1).int, 2, target),
                Op::IfGe(target) => jump_if!(top!(2).int >= top!(1).int, 2, target),
                Op::IfSameText(target) => {
                    jump_if!(same_text!(), 2, target)
                }
                Op::IfOtherText(target) => {
                    jump_if!(!same_text!(), 2, target)
                }

                Op::LoadInt(local) => produce!(int = local!(local).int, 0, WITH_LOCAL),
                Op::LoadText(local) => produce!(text = local!(local).text, 0, WITH_LOCAL),
                Op::StoreInt(local) => store!(int, local),
                Op::StoreText(local) => store!(text, local),
                Op::PushSmall(value) => produce!(int = value, 0, BARE),
                Op::PushInt(value) => produce!(int = value, 0, WITH_WORD),
                Op::PushText(text) => produce!(text = text, 0, WITH_WORD),
                Op::Dup => {
                    // Field by field: one wide load of two fresh narrow stores would stall.
                    let Slot { int, text } = *top!(1);
                    slot!(height).text = text;
                    produce!(int = int, 0, BARE);
                }
                Op::Pop => (height, pc) = (height.wrapping_sub(1), pc + BARE),

                Op::Call(callee) => {
                    if !thread.may_call() {
                        stop!(Request::Fault(FaultKind::Depth));
                    }
                    thread.top_mut().position = pc + WITH_WORD;
                    (function, pc, code) = (callee, body(callee).start, code_of(callee));
                    base = height.wrapping_sub(body(callee).inputs());
                    height = base.wrapping_add(body(callee).local_limit.into());
                    thread.push(Frame { function, position: pc, base, extra: 0 });
                    if thread.is_overridden(callee) {
                        stop!(Request::Override);
                    }
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }
                Op::Return(_) if !body(function).is_function() => {
                    pc = body(function).end;
                    stop!(Request::Finish);
                }
                Op::Return(result) => {
                    match result {
                        Some(Field::Int) => slot!(base).int = top!(1).int,
                        Some(Field::Text) => slot!(base).text = top!(1).text,
                        None => {}
                    }
                    height = base.wrapping_add(result.is_some().into());
                    thread.pop();
                    if thread.depth() == floor {
                        thread.set_height(height);
                        thread.set_fuel(fuel);
                        return Pause::Returned;
                    }
                    Frame { function, position: pc, base, .. } = thread.top();
                    code = code_of(function);
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }

                Op::CallImport(import) => {
                    pc += WITH_WORD;
                    stop!(Request::Import(import));
                }
                Op::SetInt(target) => {
                    let request = Request::SetInt(target, top!(3).text, top!(2).int, top!(1).int);
                    (height, pc) = (height - 3, pc + BARE);
                    stop!(request);
                }
                Op::Sleep => {
                    let milliseconds = top!(1).int;
                    (height, pc) = (height - 1, pc + BARE);
                    stop!(Request::Sleep(Some(milliseconds)));
                }
                Op::SleepUntilTriggered => {
                    pc += BARE;
                    stop!(Request::Sleep(None));
                }
                Op::BadPush(_) | Op::BadCall(_) => stop!(Request::Fault(FaultKind::Constant)),
                Op::Truncated => stop!(Request::Fault(FaultKind::Fetch)),
            }
            if watch.on_step(pc) {
                break Pause::Handover;
            }
        };
        thread.top_mut().position = pc;
        thread.set_height(height);
        thread.set_fuel(fuel);
        pause
    }
}
