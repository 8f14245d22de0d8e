//! The reference interpreter.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{Interpreter, Limits, Pause, Thread, Watch};

use crate::entry::{Entry, Head, STACK_SIZE};
use crate::machine::Registers;
use crate::memory::{Memory, Written, read_nothing};
use crate::program::{BARE, Op, WITH_ELEMENT, WITH_WORD};
use crate::{FaultKind, Program, Type, ops};

/// What the interpreter leaves to the machine.
#[derive(Debug)]
pub(crate) enum Request {
    /// This instruction has faulted. What it had popped by then is gone.
    Fault(FaultKind),
    /// The last instruction calls this external, whose arguments are still on the stack.
    External(u32),
    /// The last instruction called a function that the host overrides. Its frame is on top.
    Override,
    /// The last instruction changed this constant cell.
    ConstantChanged(u32),
}

pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Program,
    pub(crate) stack: &'a mut [Entry; STACK_SIZE],
    pub(crate) memory: &'a mut Memory,
    pub(crate) overridden: &'a [bool],
}

impl Interpreter for Interp<'_> {
    type Extension = Registers;
    type Stop = Request;

    fn run(
        self,
        thread: &mut Thread<Registers>,
        _: &Limits,
        floor: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let Self { program, stack, memory, overridden } = self;
        let code = &program.ops[..];
        let mut pc = thread.top().position;
        let (mut height, mut fuel) = (thread.context.height as usize, thread.context.fuel);

        let pause = 'run: loop {
            macro_rules! fault {
                ($kind:expr) => {{
                    scriptlift_runtime::cold_path();
                    break 'run Pause::Stopped(Request::Fault($kind));
                }};
            }
            macro_rules! check {
                ($result:expr) => {
                    match $result {
                        Ok(value) => value,
                        Err(kind) => fault!(kind),
                    }
                };
            }
            macro_rules! push {
                ($entry:expr, $size:expr) => {{
                    let entry = $entry;
                    *check!(stack.get_mut(height).ok_or(FaultKind::Overflow)) = entry;
                    (height, pc) = (height + 1, pc + $size);
                }};
            }
            macro_rules! pop {
                ($ty:expr) => {
                    check!(match stack.get(height.wrapping_sub(1)) {
                        Some(&entry) => {
                            height -= 1;
                            memory.read(entry, $ty, pc)
                        }
                        None => read_nothing($ty),
                    })
                };
            }
            /// Pops the named ints in order, so the left operand is the one on top.
            macro_rules! operator {
                (|$($operand:ident),+| $result:expr) => {{
                    $(let $operand = pop!(Type::Int) as i32;)+
                    push!(Entry::value(Type::Int, i32::from($result) as u32), BARE)
                }};
            }
            /// Pops a target and a value, and then stores what `$new` makes of it and the old one.
            macro_rules! assign {
                ($ty:expr, |$old:pat_param, $value:ident| $new:expr $(, unless $zero:pat)?) => {{
                    let target = *check!(stack.get(height.wrapping_sub(1)).ok_or(FaultKind::Empty));
                    height -= 1;
                    if !target.head.is_reference() {
                        fault!(FaultKind::Type);
                    }
                    let $value = pop!($ty) as i32;
                    $(if let $zero = $value {
                        fault!(FaultKind::Divide);
                    })?
                    let change = move |old: u32| {
                        let $old = old as i32;
                        $new.map(|new: i32| new as u32)
                    };
                    let written = check!(memory.write(target, $ty, pc, change));
                    pc += BARE;
                    if let Written::Constant(cell) = written {
                        break Pause::Stopped(Request::ConstantChanged(cell));
                    }
                }};
            }
            macro_rules! jump {
                ($target:expr) => {{
                    if $target as usize >= code.len() {
                        fault!(FaultKind::Target);
                    }
                    let from = std::mem::replace(&mut pc, $target);
                    if pc <= from && watch.on_transfer(thread.top().function) {
                        break Pause::Handover;
                    }
                }};
            }

            if fuel == 0 {
                fault!(FaultKind::Budget);
            }
            fuel -= 1;
            watch.on_start(pc);

            match *check!(code.get(pc as usize).ok_or(FaultKind::Target)) {
                Op::Nop => pc += BARE,
                Op::Add => operator!(|a, b| a.wrapping_add(b)),
                Op::Sub => operator!(|a, b| a.wrapping_sub(b)),
                Op::Mul => operator!(|a, b| a.wrapping_mul(b)),
                Op::Div => operator!(|a, b| check!(ops::divide(a, b))),
                Op::Mod => operator!(|a, b| check!(ops::remainder(a, b))),
                Op::BitOr => operator!(|a, b| a | b),
                Op::BitAnd => operator!(|a, b| a & b),
                Op::Shl => operator!(|a, b| a.wrapping_shl(b as u32)),
                Op::Sar => operator!(|a, b| a.wrapping_shr(b as u32)),
                Op::Or => operator!(|a, b| a != 0 || b != 0),
                Op::And => operator!(|a, b| a != 0 && b != 0),
                Op::Lt => operator!(|a, b| a < b),
                Op::Le => operator!(|a, b| a <= b),
                Op::Gt => operator!(|a, b| a > b),
                Op::Ge => operator!(|a, b| a >= b),
                Op::Eq => operator!(|a, b| a == b),
                Op::Ne => operator!(|a, b| a != b),
                Op::Plus => operator!(|a| a),
                Op::Negate => operator!(|a| a.wrapping_neg()),
                Op::Not => operator!(|a| a == 0),
                Op::Complement => operator!(|a| !a),

                Op::StoreInt => assign!(Type::Int, |_, value| Ok(value)),
                Op::Store(ty) => assign!(ty, |_, value| Ok(value)),
                Op::AddTo => assign!(Type::Int, |old, value| Ok(old.wrapping_add(value))),
                Op::SubFrom => assign!(Type::Int, |old, value| Ok(old.wrapping_sub(value))),
                Op::MulBy => assign!(Type::Int, |old, value| Ok(old.wrapping_mul(value))),
                Op::DivBy => assign!(Type::Int, |old, value| ops::divide(old, value), unless 0),

                Op::Push(head, data) => push!(Entry { head: Head(head.into()), data }, WITH_WORD),
                Op::PushElement(head, data) => {
                    push!(Entry { head: Head(head.into()), data }, WITH_ELEMENT)
                }
                Op::PushMember(head) => {
                    push!(Entry { head, data: thread.extension.current }, WITH_WORD)
                }
                Op::PushMemberElement(head) => {
                    push!(Entry { head, data: thread.extension.current }, WITH_ELEMENT)
                }
                Op::SetCurrent(cell) => {
                    thread.extension.current = memory.cells[cell as usize];
                    pc += WITH_WORD;
                }

                Op::Jump(target) => jump!(target),
                Op::JumpIfZero(target) if pop!(Type::Int) == 0 => jump!(target),
                Op::JumpIfZero(_) => pc += WITH_WORD,
                Op::Call(function) => {
                    let callee = &program.routines[function as usize];
                    if callee.start as usize >= code.len() {
                        fault!(FaultKind::Target);
                    }
                    if !thread.may_call() {
                        fault!(FaultKind::Depth);
                    }
                    let base = check!(
                        (height as u32).checked_sub(callee.parameters).ok_or(FaultKind::Frame)
                    );
                    thread.top_mut().position = pc + WITH_WORD;
                    pc = callee.start;
                    thread.push(Frame {
                        function,
                        position: pc,
                        base,
                        extra: thread.extension.current,
                    });
                    if overridden[function as usize] {
                        break Pause::Stopped(Request::Override);
                    }
                    if watch.on_transfer(function) {
                        break Pause::Handover;
                    }
                }
                Op::Return => {
                    let Frame { function, base, extra, .. } = thread.top();
                    let result = program.routines[function as usize].result;
                    height = check!(ops::repair(stack, height, base as usize, result));
                    thread.extension.current = extra;
                    thread.pop();
                    if thread.context.depth == floor {
                        (thread.context.height, thread.context.fuel) = (height as u32, fuel);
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
                Op::Invalid(kind, _) => fault!(kind),
                Op::OffEnd => fault!(FaultKind::Target),
            }
            if watch.on_step(pc) {
                break Pause::Handover;
            }
        };
        thread.top_mut().position = pc;
        (thread.context.height, thread.context.fuel) = (height as u32, fuel);
        pause
    }
}
