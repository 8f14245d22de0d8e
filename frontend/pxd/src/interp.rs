//! The reference interpreter.
//!
//! Where the specification has `sp` and `bsp`, a frame has `height = sp + 1` and `base = bsp + 1`:
//! the first free slot, and the first argument. Both wrap, and only accesses are checked.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limits, Pause, StringHeap, StringId, Watch};

use crate::ops::{self, Declined, Field, Slot};
use crate::program::{Op, SIZE_BARE, SIZE_WITH_LOCAL, SIZE_WITH_WORD};
use crate::registers::Registers;
use crate::{FaultKind, Program, Target};

/// The reason why the interpreter has stopped, for the machine to handle.
#[derive(Debug)]
pub(crate) enum Request {
    /// The fuel has run out.
    OutOfFuel,
    /// The instance has reached the end of a body, or has returned from its program.
    Finish,
    /// The current instruction faults. It has been counted, and has done nothing.
    Fault(FaultKind),
    /// The current instruction, not yet counted, needs the slot with this index, which has not been allocated.
    Slot(u32),
    /// The current instruction, not yet counted, needs a garbage collection.
    Collect,
    /// The last instruction was a `sleep` for this many milliseconds, or with `None` a `sleep_trig`.
    Sleep(Option<i32>),
    /// The last instruction was a `setint`, with this target, name, property number and value.
    SetInt(Target, StringId, i32, i32),
    /// The last instruction called the import with this index.
    Import(u32),
    /// The last instruction called a function that the host overrides. Its frame is on top.
    Override,
}

/// The parts of a machine that the interpreter borrows.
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
        execution: &mut ExecutionState<Registers>,
        limits: &Limits,
        floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, slots, strings } = self;
        let body = |function: u32| &program.bodies[function as usize];
        let code_of = |function| &program.ops[..program.ops.len().min(body(function).end as usize)];

        let Frame { mut function, position: mut pc, mut base, .. } = execution.top();
        let mut height = execution.height();
        let mut fuel = execution.fuel();
        let mut code = code_of(function);

        let pause = 'run: loop {
            /// Leaves the interpreter's loop, and returns `$request` to the machine.
            macro_rules! stop {
                ($request:expr) => {
                    break 'run Pause::Stopped($request)
                };
            }
            /// Refunds the instruction's fuel and stops with a request, so that the instruction runs again afterwards.
            macro_rules! retry {
                ($request:expr) => {{
                    scriptlift_runtime::cold_path();
                    fuel += 1;
                    stop!($request)
                }};
            }
            /// Evaluates to a mutable reference to the stack slot at `$index`. If that slot has not been allocated, it
            /// stops to ask the machine for it, without counting the instruction.
            macro_rules! slot {
                ($index:expr) => {{
                    let index: u32 = $index;
                    match slots.get_mut(index as usize) {
                        Some(slot) => slot,
                        None => retry!(Request::Slot(index)),
                    }
                }};
            }
            /// Evaluates to the operand at this depth, where 1 is the top.
            macro_rules! top {
                ($depth:expr) => {
                    slot!(height.wrapping_sub($depth))
                };
            }
            /// Evaluates to a mutable reference to the local with the number `$local`, where 1 is the slot at the
            /// frame's base.
            macro_rules! local {
                ($local:expr) => {
                    slot!(base.wrapping_add(u32::from($local)).wrapping_sub(1))
                };
            }
            /// Pops `$pops` operands, pushes `$value` in the slot's `$field` (`int` or `text`), and moves past the
            /// instruction, which is `$size` bytes long. It is written `produce!(int = value, pops, size)`.
            macro_rules! produce {
                ($field:ident = $value:expr, $pops:expr, $size:expr) => {{
                    let value = $value;
                    let at = height.wrapping_sub($pops);
                    slot!(at).$field = value;
                    height = at + 1;
                    pc += $size;
                }};
            }
            /// Replaces the top two ints by the result of the `i32` method `$operation`. The right operand is on top.
            macro_rules! arithmetic {
                ($operation:ident) => {
                    produce!(int = top!(2).int.$operation(top!(1).int), 2, SIZE_BARE)
                };
            }
            /// Replaces the top two ints by the result of the checked `i32` method `$operation`, or faults if that is
            /// `None`. The divisor is on top.
            macro_rules! divide {
                ($operation:ident) => {
                    match top!(2).int.$operation(top!(1).int) {
                        Some(value) => produce!(int = value, 2, SIZE_BARE),
                        None => stop!(Request::Fault(FaultKind::Divide)),
                    }
                };
            }
            /// Replaces `$pops` operands by the new string in the result `$made`. If making it was declined, this
            /// either faults, or stops for a garbage collection and then runs the instruction again.
            macro_rules! make_text {
                ($made:expr, $pops:expr) => {
                    match $made {
                        Ok(text) => produce!(text = text, $pops, SIZE_BARE),
                        Err(Declined::Collect) => retry!(Request::Collect),
                        Err(Declined::Fault(kind)) => stop!(Request::Fault(kind)),
                    }
                };
            }
            /// Unwraps the result of an operation on strings, or faults if it would exceed the limit on work, which
            /// bounds a frame's slow operations.
            macro_rules! charged {
                ($result:expr) => {
                    match $result {
                        Some(result) => result,
                        None => stop!(Request::Fault(FaultKind::Budget)),
                    }
                };
            }
            /// Evaluates to whether the top two operands' strings are equal, and charges work for comparing them. It
            /// pops nothing.
            macro_rules! same_text {
                () => {{
                    let left = strings.get(top!(2).text);
                    let right = strings.get(top!(1).text);
                    charged!(execution.work().compare(left, right))
                }};
            }
            /// Pops the top operand, copies its `$field` (`int` or `text`) to the local with the number `$local`, and
            /// moves to the next instruction.
            macro_rules! store {
                ($field:ident, $local:expr) => {{
                    local!($local).$field = top!(1).$field;
                    height -= 1;
                    pc += SIZE_WITH_LOCAL;
                }};
            }
            /// Pops `$pops` operands, and jumps to the position `$target` if the condition `$holds` is true. A jump to
            /// a target above `i32::MAX` faults before anything is popped. After a backward jump, the interpreter
            /// returns to the driver if the watch (the driver's hook) asks for that.
            macro_rules! jump_if {
                ($holds:expr, $pops:expr, $target:expr) => {{
                    let holds: bool = $holds;
                    let from = pc;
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
                        pc += SIZE_WITH_WORD;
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
                Op::Nop => pc += SIZE_BARE,
                Op::Add => arithmetic!(wrapping_add),
                Op::Sub => arithmetic!(wrapping_sub),
                Op::Mul => arithmetic!(wrapping_mul),
                Op::Div => divide!(checked_div),
                Op::Rem => divide!(checked_rem),
                Op::Neg => produce!(int = top!(1).int.wrapping_neg(), 1, SIZE_BARE),
                Op::Concat => {
                    make_text!(
                        ops::concat(strings, top!(2).text, top!(1).text, limits, execution.work()),
                        2
                    )
                }
                Op::IntToText => {
                    make_text!(ops::int_to_text(strings, top!(1).int, limits, execution.work()), 1)
                }
                Op::TextToInt => {
                    let text = strings.get(top!(1).text);
                    produce!(int = charged!(ops::text_to_int(text, execution.work())), 1, SIZE_BARE)
                }
                Op::BoolToText => {
                    produce!(text = program.truths[usize::from(top!(1).int != 0)], 1, SIZE_BARE)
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

                Op::LoadInt(local) => produce!(int = local!(local).int, 0, SIZE_WITH_LOCAL),
                Op::LoadText(local) => produce!(text = local!(local).text, 0, SIZE_WITH_LOCAL),
                Op::StoreInt(local) => store!(int, local),
                Op::StoreText(local) => store!(text, local),
                Op::PushSmall(value) => produce!(int = value, 0, SIZE_BARE),
                Op::PushInt(value) => produce!(int = value, 0, SIZE_WITH_WORD),
                Op::PushText(text) => produce!(text = text, 0, SIZE_WITH_WORD),
                Op::Dup => {
                    // Field by field: one wide load of two fresh narrow stores would stall.
                    let Slot { int, text } = *top!(1);
                    slot!(height).text = text;
                    produce!(int = int, 0, SIZE_BARE);
                }
                Op::Pop => {
                    height = height.wrapping_sub(1);
                    pc += SIZE_BARE;
                }

                Op::Call(callee) => {
                    if !execution.may_call() {
                        stop!(Request::Fault(FaultKind::Depth));
                    }
                    execution.top_mut().position = pc + SIZE_WITH_WORD;
                    function = callee;
                    pc = body(callee).start;
                    code = code_of(callee);
                    base = height.wrapping_sub(body(callee).inputs());
                    height = base.wrapping_add(body(callee).local_limit.into());
                    execution.push(Frame { function, position: pc, base, extra: 0 });
                    if execution.is_overridden(callee) {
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
                    execution.pop();
                    if execution.depth() == floor {
                        execution.set_height(height);
                        execution.set_fuel(fuel);
                        return Pause::Returned;
                    }
                    Frame { function, position: pc, base, .. } = execution.top();
                    code = code_of(function);
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }

                Op::CallImport(import) => {
                    pc += SIZE_WITH_WORD;
                    stop!(Request::Import(import));
                }
                Op::SetInt(target) => {
                    let request = Request::SetInt(target, top!(3).text, top!(2).int, top!(1).int);
                    height -= 3;
                    pc += SIZE_BARE;
                    stop!(request);
                }
                Op::Sleep => {
                    let milliseconds = top!(1).int;
                    height -= 1;
                    pc += SIZE_BARE;
                    stop!(Request::Sleep(Some(milliseconds)));
                }
                Op::SleepUntilTriggered => {
                    pc += SIZE_BARE;
                    stop!(Request::Sleep(None));
                }
                Op::BadPush(_) | Op::BadCall(_) => stop!(Request::Fault(FaultKind::Constant)),
                Op::Truncated => stop!(Request::Fault(FaultKind::Fetch)),
            }
            if watch.on_step(pc) {
                break Pause::Handover;
            }
        };
        execution.top_mut().position = pc;
        execution.set_height(height);
        execution.set_fuel(fuel);
        pause
    }
}
