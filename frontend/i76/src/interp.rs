//! The reference interpreter.
//!
//! A frame's base is the specification's `fp`, and the height is its `sp`. Returns follow the words
//! on the stack, as in the original. The frame records only shadow them, for stack traces and for
//! native code.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limits, Pause, Watch};

use crate::action::{Action, Language};
use crate::guesses::{code_address, code_index, word_address, word_index};
use crate::memory::{Memory, STACK_SLOTS};
use crate::ops::{self, Effect};
use crate::program::Op;
use crate::registers::Registers;
use crate::{FaultKind, Program};

/// The reason why the interpreter has stopped, for the machine to handle.
#[derive(Debug)]
pub(crate) enum Request {
    OutOfFuel,
    /// The last instruction was a `YIELD`.
    Yield,
    /// The current instruction, a `RET`, has finished the instance.
    Finish,
    /// The current instruction faults, and has done nothing. It has been counted if it could be fetched.
    Fault(FaultKind),
    /// The last instruction was this action, which the machine must perform. Its arguments are in the registers.
    Perform(Action),
    /// The last instruction called a routine that the host overrides. Its frame is on top.
    Override,
    /// The last instruction was this action, which is done and must be reported to the host.
    Report(Action),
}

/// The parts of a machine that the interpreter borrows.
pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Program,
    pub(crate) cells: &'a mut [i32],
    pub(crate) memory: &'a mut Memory,
    pub(crate) is_observed: bool,
}

impl Interpreter for Interp<'_> {
    type Registers = Registers;
    type Stop = Request;

    fn run(
        self,
        execution: &mut ExecutionState<Registers>,
        _limits: &Limits,
        _floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, cells, memory, is_observed } = self;
        let code = &program.ops[..];
        let stack = &mut memory.stack;
        let queue = &mut memory.queue;
        let Frame { mut function, position: mut pc, base: mut fp, .. } = execution.top();
        let mut sp = execution.height();
        let mut fuel = execution.fuel();
        let mut queued = memory.queued;
        let origin = execution.registers.origin;

        let pause = 'run: loop {
            /// Leaves the interpreter's loop, and returns `$request` to the machine.
            macro_rules! stop {
                ($request:expr) => {
                    break 'run Pause::Stopped($request)
                };
            }
            /// Stops with the fault `FaultKind::$kind` unless the condition `$holds` is true.
            macro_rules! require {
                ($holds:expr, $kind:ident) => {
                    if !$holds {
                        scriptlift_runtime::cold_path();
                        stop!(Request::Fault(FaultKind::$kind));
                    }
                };
            }
            /// Evaluates to the index of the slot at an offset from `fp`, or faults.
            macro_rules! local {
                ($offset:expr) => {{
                    let index = fp.wrapping_add_signed($offset);
                    require!(index < STACK_SLOTS, Stack);
                    index
                }};
            }
            /// Pushes `$word`, and moves to the next instruction. Faults if the stack is full.
            macro_rules! push {
                ($word:expr) => {{
                    let word = $word;
                    require!(sp < STACK_SLOTS, Stack);
                    stack[sp as usize] = word;
                    sp += 1;
                    pc += 1;
                }};
            }
            /// Appends `$word` to the queue of arguments for the next action, and moves to the next instruction. Faults
            /// if the queue is full.
            macro_rules! enqueue {
                ($word:expr) => {{
                    let word = $word;
                    require!(queued < queue.len(), Queue);
                    queue[queued] = word;
                    queued += 1;
                    pc += 1;
                }};
            }
            /// Sets the stack's height to `$height` slots, and moves to the next instruction. Faults if the stack
            /// cannot hold that many.
            macro_rules! set_height {
                ($height:expr) => {{
                    let height = $height;
                    require!(height <= STACK_SLOTS, Stack);
                    sp = height;
                    pc += 1;
                }};
            }
            /// Evaluates to a mutable reference to the global or the stack slot whose address is at `$index` in the
            /// queue of arguments. Faults if nothing has that address.
            macro_rules! argument {
                ($index:expr) => {
                    match ops::referent(queue[$index], cells, stack, origin) {
                        Some(word) => word,
                        None => stop!(Request::Fault(FaultKind::Reference)),
                    }
                };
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
            /// Pushes the caller's `fp`, the return address and a frame, and goes on at the position `$target` in the
            /// function with the index `$function`. If `$is_overridden` is true, it then stops so that the machine
            /// calls the host's override.
            macro_rules! call {
                ($function:expr, $target:expr, $is_overridden:expr) => {{
                    require!(sp + 2 <= STACK_SLOTS, Stack);
                    stack[sp as usize] = word_address(origin, fp);
                    stack[sp as usize + 1] = code_address(pc + 1);
                    drop_frames_from(execution, sp).position = pc + 1;
                    function = $function;
                    pc = $target;
                    fp = sp + 1;
                    sp += 2;
                    execution.push(Frame { function, position: pc, base: fp, extra: 0 });
                    if $is_overridden {
                        stop!(Request::Override);
                    }
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }};
            }
            /// Computes one of the actions that the VM implements itself, such as `inc`. Each has its own arm, so that
            /// it is compiled for its own arity and effect.
            ///
            /// `$language` is the `Language` value to compute, and `$action` is what is reported to a host that
            /// observes actions. The names after the semicolon are the variants of `Language`.
            macro_rules! compute {
                ($language:expr, $action:expr; $($name:ident)*) => {
                    match $language {
                        $(Language::$name => {
                            let arity = Language::$name.arity();
                            let registers = &mut execution.registers;
                            let b = if arity > 1 { *argument!(1) } else { 0 };
                            let first = if arity > 0 { argument!(0) } else { &mut 0 };
                            let a = *first;
                            match ops::evaluate(Language::$name, a, b, registers) {
                                Effect::None => {}
                                Effect::Flag(holds) => registers.flag = holds.into(),
                                Effect::Write(value) => *first = value,
                            }
                            queued = 0;
                            pc += 1;
                            if is_observed {
                                registers.arguments[..2].copy_from_slice(&[a, b]);
                                registers.written = queue[0];
                                stop!(Request::Report($action));
                            }
                        })*
                    }
                };
            }

            let Some(op) = code.get(pc as usize) else {
                stop!(Request::Fault(FaultKind::Fetch));
            };
            if fuel == 0 {
                stop!(Request::OutOfFuel);
            }
            fuel -= 1;
            watch.on_start(pc);

            match *op {
                Op::Push(value) => push!(value),
                Op::PushRef(offset) => push!(word_address(origin, local!(offset))),
                Op::PushVal(offset) => push!(stack[local!(offset) as usize]),
                Op::ArgRef(offset) => enqueue!(word_address(origin, local!(offset))),
                Op::ArgVal(offset) => enqueue!(stack[local!(offset) as usize]),
                Op::Alloc(count) => set_height!(sp.wrapping_add(count as u32)),
                Op::Pop(count) => set_height!(sp.wrapping_sub(count as u32)),

                Op::Jump(target) => jump!(target),
                Op::JumpIfZero(target) if execution.registers.flag == 0 => jump!(target),
                Op::JumpIfZero(_) => pc += 1,
                Op::Yield(target) => {
                    pc = target;
                    stop!(Request::Yield);
                }
                Op::Call(callee) => {
                    call!(callee, program.starts[callee as usize], execution.is_overridden(callee))
                }
                Op::CallElsewhere(target) => call!(function, target, false),
                Op::Return(arguments) => {
                    let height = (fp - 1).wrapping_sub(arguments as u32);
                    require!(height <= STACK_SLOTS, Stack);
                    if height == 0 {
                        stop!(Request::Finish);
                    }
                    let base = word_index(origin, stack[fp as usize - 1]);
                    let position = code_index(stack[fp as usize]);
                    require!((1..STACK_SLOTS).contains(&base), Return);
                    require!((position as usize) < code.len(), Return);
                    let caller = drop_frames_from(execution, base + 1);
                    caller.base = base;
                    function = caller.function;
                    pc = position;
                    fp = base;
                    sp = height;
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }
                Op::Spin => {}

                Op::Not => {
                    execution.registers.flag = (execution.registers.flag == 0).into();
                    pc += 1;
                }
                Op::Language(language, action) => compute!(
                    language, action;
                    Null Set Inc Dec StartTimer True False
                    IsEqual IsGreater IsLesser TimeGreater TimeLesser
                ),
                Op::Action(action) => {
                    let registers = &mut execution.registers;
                    for (index, value) in
                        registers.arguments[..action.arity()].iter_mut().enumerate()
                    {
                        *value = *argument!(index);
                    }
                    registers.written = queue[action.kind().written().unwrap_or(0)];
                    queued = 0;
                    pc += 1;
                    stop!(Request::Perform(action));
                }
                Op::BadAction(_) => stop!(Request::Fault(FaultKind::Action)),
            }
            if watch.on_step(pc) {
                break Pause::Handover;
            }
        };
        execution.top_mut().position = pc;
        execution.set_height(sp);
        execution.set_fuel(fuel);
        memory.queued = queued;
        pause
    }
}

/// Drops the records of the frames whose base is at or above `slot`, but never the first. Returns the newest frame that
/// is left.
#[inline]
fn drop_frames_from(execution: &mut ExecutionState<Registers>, slot: u32) -> &mut Frame {
    while execution.depth() > 1 && execution.top().base >= slot {
        execution.pop();
    }
    execution.top_mut()
}
