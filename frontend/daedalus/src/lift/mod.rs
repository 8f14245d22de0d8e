//! Lifts regular bodies to SSA.

mod access;
mod callbacks;
mod operand;

use std::time::Duration;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumption, Assumptions, FlowSummary, Irregular};
use scriptlift_ssa::{
    BinaryOp, Callee, Comparison, Dialect, Flow, Function, Lift, LiftOptions, Place, Region,
    Regions, Value, typical_compile_time,
};

use self::access::Indirect;
use self::operand::Operand;
use crate::analysis::Detours;
use crate::machine::HelperId;
use crate::program::Op;
use crate::stack_entry::Head;
use crate::{Program, Symbol, Type};

type Lifter = scriptlift_ssa::Lifter<Operand>;

const CELLS: Region = Region::of_vm(0, &"cells");
const MEMBERS: Region = Region::of_vm(1, &"members");
const CURRENT: Region = Region::of_vm(2, &"current");
const ARGUMENTS: Region = Region::of_vm(3, &"arguments");

/// The regions that a host function may write. It can write any variable, and its calls into scripts use the stacks. It
/// leaves the current object, the depth and the height as they were.
const HOST_WRITES: Regions = Regions::NONE
    .with(CELLS)
    .with(MEMBERS)
    .with(ARGUMENTS)
    .with(Region::SLOTS)
    .with(Region::FRAMES);

#[expect(unsafe_code, reason = "what is lifted becomes native code")]
// SAFETY: a regular body stays between its base and the room that the lifter tests for. Only the
// decoder makes references, so a cell's index is used only if its head says that the cell exists,
// and a member is used only at an offset that its object's record has given.
unsafe impl Lift for Program {
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular> {
        let body = self.routines[function as usize];
        let allowed = options.allowed.clone();
        let with_detours = callbacks::flow_summary_with_detours(self, function, &allowed);
        let (loops, detours) = match with_detours {
            Some((flow_summary, detours)) => (flow_summary.loops, detours),
            None => (self.flow_summary(function)?.loops.clone(), Detours::default()),
        };
        let mut lifter = Lifter::new(function, options);
        let cells = lifter.context_address(register!(cells));
        lifter.set_data_address(cells);
        // An initialiser runs only once for each object. A function that is called from several places is a library
        // function, and a game spends most of its time in those few.
        let is_initialiser = !self.info(Symbol(body.symbol)).is_function();
        if is_initialiser || (lifter.is_compact() && self.call_sites(function) < 2) {
            lifter.mark_function_cold();
        }
        let mut translator = Translator { program: self, position: body.start, allowed, detours };
        lifter.run(&mut translator, body.start, body.parameters, &loops)
    }

    fn compile_time(&self, function: u32) -> Duration {
        typical_compile_time(
            self.flow_summary(function).map_or(0, |flow_summary| flow_summary.instructions),
        )
    }
}

/// Translates the instructions of one function, and of the callees that are inlined into it, to SSA.
struct Translator<'a> {
    program: &'a Program,
    /// The address of the instruction being lifted.
    position: u32,
    /// The assumptions that the code may make.
    allowed: Assumptions,
    /// The detours that the function's own frame follows.
    detours: Detours,
}

/// The reason why an instruction is left to the interpreter.
enum Declined {
    /// The instruction is certain to fault.
    Fault,
    /// The instruction assigns to a constant or to a target that is not known, which is too rare to compile.
    RareStore,
}

/// Expands to the byte offset in the context of the field `$name` of this VM's `Registers`.
macro_rules! register {
    ($name:ident) => {
        scriptlift_runtime::register_offset!(crate::registers::Registers, $name)
    };
}
use register;

/// Returns the place of the register that holds the current object.
fn current() -> Place {
    Place::new(CURRENT, Function::CONTEXT, register!(current))
}

impl Dialect for Translator<'_> {
    type Operand = Operand;

    /// The budget is only a watchdog, so tests of the fuel can be far apart.
    const SPAN: u32 = 4096;

    fn flow_summary(&self, function: u32) -> Option<&FlowSummary> {
        if self.is_call_out(function) {
            return Some(&callbacks::CALL_OUT);
        }
        // The machine takes part in calls of a body whose `Body` assumption is broken. A body with detours has no
        // summary for its callers either, since only its own code follows them.
        if self.allowed.is_broken(Assumption::Body(function))
            || self.allowed.is_broken(Assumption::Detours { function, count: 0 })
        {
            return None;
        }
        self.program.flow_summary(function).ok()
    }

    /// Returns whether a function may call the host to access members. It may if it cannot assume that native code
    /// reaches all its members directly.
    fn may_call_host(&self, function: u32) -> bool {
        !self.allowed.contains(Assumption::DirectAccess(function))
    }

    fn instruction(&mut self, lifter: &mut Lifter, position: u32) -> Flow {
        let Some(op) = self.program.valid_op(position) else {
            return lifter.side_exit(ExitReason::Fault);
        };
        self.position = position;
        let next = position + op.size();
        let (pops, _) = self.program.stack_effect(op);
        if !lifter.require_operands(pops) {
            return lifter.side_exit(ExitReason::Rare);
        }
        match self.translate(lifter, op, next) {
            Ok(Flow::To(to)) if to == next && self.is_unbalanced(lifter) => {
                lifter.forget_height(next);
                Flow::To(next)
            }
            Ok(flow) => flow,
            Err(Declined::Fault) => lifter.side_exit(ExitReason::Fault),
            Err(Declined::RareStore) => lifter.delegate(2, next),
        }
    }
}

impl Translator<'_> {
    /// Emits the SSA for one instruction, and returns where control goes. `next` is the following instruction's
    /// address.
    fn translate(&mut self, lifter: &mut Lifter, op: Op, next: u32) -> Result<Flow, Declined> {
        use BinaryOp::{Add, And, Div, Mul, Or, Rem, Sar, Shl, Sub, Xor};
        use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
        match op {
            Op::Nop => {}
            Op::Add => self.operator(lifter, |l, [a, b]| l.binary(Add, a, b))?,
            Op::Sub => self.operator(lifter, |l, [a, b]| l.binary(Sub, a, b))?,
            Op::Mul => self.operator(lifter, |l, [a, b]| l.binary(Mul, a, b))?,
            Op::Div => self.divide(lifter, Div)?,
            Op::Mod => self.divide(lifter, Rem)?,
            Op::BitOr => self.operator(lifter, |l, [a, b]| l.binary(Or, a, b))?,
            Op::BitAnd => self.operator(lifter, |l, [a, b]| l.binary(And, a, b))?,
            Op::Shl => self.operator(lifter, |l, [a, b]| l.binary(Shl, a, b))?,
            Op::Sar => self.operator(lifter, |l, [a, b]| l.binary(Sar, a, b))?,
            Op::Or => self.operator(lifter, |l, operands| logical(l, Or, operands))?,
            Op::And => self.operator(lifter, |l, operands| logical(l, And, operands))?,
            Op::Lt => self.operator(lifter, |l, [a, b]| l.compare(Lt, a, b))?,
            Op::Le => self.operator(lifter, |l, [a, b]| l.compare(Le, a, b))?,
            Op::Gt => self.operator(lifter, |l, [a, b]| l.compare(Gt, a, b))?,
            Op::Ge => self.operator(lifter, |l, [a, b]| l.compare(Ge, a, b))?,
            Op::Eq => self.operator(lifter, |l, [a, b]| l.compare(Eq, a, b))?,
            Op::Ne => self.operator(lifter, |l, [a, b]| l.compare(Ne, a, b))?,
            Op::Plus => self.operator(lifter, |_, [a]| a)?,
            Op::Negate => self.operator(lifter, |l, [a]| l.negate(a))?,
            Op::Not => self.operator(lifter, |l, [a]| l.compare_const(Eq, a, 0))?,
            Op::Complement => self.operator(lifter, |l, [a]| l.binary_const(Xor, a, -1))?,

            Op::StoreInt => return self.assign(lifter, Type::Int, None),
            Op::Store(ty) => return self.assign(lifter, ty, None),
            Op::AddTo => return self.assign(lifter, Type::Int, Some(Add)),
            Op::SubFrom => return self.assign(lifter, Type::Int, Some(Sub)),
            Op::MulBy => return self.assign(lifter, Type::Int, Some(Mul)),
            Op::DivBy => return self.assign(lifter, Type::Int, Some(Div)),

            Op::Push(head, cell) if self.is_at_trap_site(lifter) => {
                return Ok(self.push_or_trap(lifter, Head(head.into()), cell));
            }
            Op::Push(head, data) | Op::PushElement(head, data) => {
                let data = lifter.word(data);
                push(lifter, Head(head.into()), data);
            }
            Op::PushMember(head) | Op::PushMemberElement(head) => {
                let object = lifter.load(current());
                push(lifter, head, object);
            }
            Op::SetCurrent(cell) => {
                let cell = lifter.word(cell);
                let place = operand::cell_place(lifter, cell);
                let object = lifter.load(place);
                lifter.store(current(), object);
            }

            Op::Jump(target) => return Ok(Flow::To(target)),
            Op::JumpIfZero(target) => {
                let is_valid = self.program.contains_address(target);
                let types = [Type::Int].into_iter();
                let indirect = if is_valid {
                    self.choose_indirect(lifter, types.clone())
                } else {
                    Indirect::Exit
                };
                let condition = self.read_all(lifter, 0, types, indirect)?[0];
                if !is_valid {
                    lifter.guard(condition, ExitReason::Fault);
                }
                lifter.stack.discard(1);
                return Ok(if is_valid {
                    Flow::Branch(condition, next, target)
                } else {
                    Flow::To(next)
                });
            }
            Op::Call(routine) | Op::CallExternal(routine) if self.is_call_out(routine) => {
                return Ok(self.call_out(lifter, routine));
            }
            Op::Call(function) => return Ok(self.call(lifter, function, next)),
            Op::CallExternal(routine) => self.call_external(lifter, routine, next)?,
            Op::Return => return Ok(self.ret(lifter)),
            Op::OffEnd | Op::Trap(_) | Op::Invalid(..) => return Err(Declined::Fault),
        }
        Ok(Flow::To(next))
    }

    /// Lifts an operator: replaces the top `N` stack entries by the int that `compute` makes of their values, which it
    /// receives from the top down.
    fn operator<const N: usize>(
        &self,
        lifter: &mut Lifter,
        compute: impl FnOnce(&mut Lifter, [Value; N]) -> Value,
    ) -> Result<(), Declined> {
        let types = [Type::Int; N].into_iter();
        let indirect = self.choose_indirect(lifter, types.clone());
        let operands = self.read_all(lifter, 0, types, indirect)?;
        let result = compute(lifter, std::array::from_fn(|index| operands[index]));
        lifter.stack.discard(N as u32);
        push(lifter, Head::value(Type::Int), result);
        Ok(())
    }

    /// Replaces two ints by their quotient or remainder.
    fn divide(&self, lifter: &mut Lifter, op: BinaryOp) -> Result<(), Declined> {
        let types = [Type::Int; 2].into_iter();
        let indirect = self.choose_indirect_for_division(lifter, types.clone());
        let operands = self.read_all(lifter, 0, types, indirect)?;
        if indirect == Indirect::CallOut {
            lifter.stack.discard(2);
            let is_safe = lifter.is_safe_divisor(operands[1]);
            let result = lifter.unless_rare(
                is_safe,
                |lifter| lifter.binary(op, operands[0], operands[1]),
                |lifter| {
                    lifter.host_call(HelperId::Divide, &operands, Regions::NONE, self.position)
                },
            );
            push(lifter, Head::value(Type::Int), result);
            return Ok(());
        }
        let result = match self.value_in_file(lifter, 1).filter(|&divisor| divisor > 1) {
            // A constant that cannot be folded nearly always still has its initial value.
            Some(divisor) if lifter.as_const(operands[1]).is_none() => {
                lifter.divide_by_likely(op, operands[0], operands[1], divisor)
            }
            _ => lifter.divide(op, operands[0], operands[1]),
        };
        lifter.stack.discard(2);
        push(lifter, Head::value(Type::Int), result);
        Ok(())
    }

    /// Lifts a call of the script function `function`, which returns to the address `next`. The callee's frame saves
    /// the current object, which the return restores.
    fn call(&mut self, lifter: &mut Lifter, function: u32, next: u32) -> Flow {
        let body = self.program.routines[function as usize];
        let callee = Callee {
            function,
            start: body.start,
            parameters: body.parameters,
            below: 0,
            height: body.parameters,
            results: body.result.is_some().into(),
            extra: Some(lifter.load(current())),
        };
        // Without this assumption the call is still right, but an override would make it exit.
        let _ = lifter.try_assume(Assumption::PlainCall(function));
        lifter.stack.revise(Operand::after_write);
        lifter.call(self, callee, next)
    }

    /// Lifts a call of an external through its typed host function: reads the arguments into the argument registers,
    /// calls the helper, and pushes any result. `routine` is the callee's index in `Program::routines`, and `next` is
    /// the position after the call.
    fn call_external(&self, lifter: &mut Lifter, routine: u32, next: u32) -> Result<(), Declined> {
        // An unbound external leaves its arguments on the stack, which is the interpreter's job.
        if !lifter.try_assume(Assumption::Bound(routine)) {
            let flags = lifter.context_address(register!(bound));
            let is_bound = lifter.load(Place::new(Region::FIXED, flags, routine as usize * 4));
            lifter.guard(is_bound, ExitReason::Fault);
            // Without this assumption the call is still right, but a naked function would make it exit.
            let _ = lifter.try_assume(Assumption::PlainCall(routine));
        }
        let external = self.program.routines[routine as usize];
        let types = self.program.parameter_types(external).iter().rev().copied();
        let indirect = self.choose_indirect(lifter, types.clone());
        let arguments = self.read_all(lifter, 0, types, indirect)?;
        for (index, argument) in arguments.into_iter().rev().enumerate() {
            let offset = register!(arguments) + index * 4;
            lifter.store(Place::new(ARGUMENTS, Function::CONTEXT, offset), argument);
        }
        lifter.stack.discard(external.parameters);
        lifter.stack.revise(Operand::after_write);
        let routine = lifter.word(routine);
        let result = lifter.host_call(HelperId::External, &[routine], HOST_WRITES, next);
        if let Some(ty) = external.result {
            push(lifter, Head::value(ty), result);
        }
        Ok(())
    }

    /// Lifts a return. Any result is the top stack entry, unread, or the default if the frame has none. The caller's
    /// current object is restored.
    fn ret(&self, lifter: &mut Lifter) -> Flow {
        let result = self.program.routines[lifter.function() as usize].result.map(|ty| {
            if lifter.stack.height().lowest() > 0 {
                return Operand::Known(operand::peek(lifter, 0));
            }
            let has_leftover = lifter.has_operands();
            let [head, data] = lifter.choose(
                has_leftover,
                |lifter| operand::peek(lifter, 0).words(),
                |lifter| [Head::value(ty).0, 0].map(|word| lifter.word(word)),
            );
            Operand::new(head, data)
        });
        lifter.leave_only(result);
        let caller_object = lifter.frame_extra();
        lifter.store(current(), caller_object);
        Flow::Return
    }
}

/// Pushes a stack entry on the lifter's stack. Its kind, `head`, is known at compile time, and `data` is its value or
/// what it refers to.
fn push(lifter: &mut Lifter, head: Head, data: Value) {
    let operand = Operand::new(lifter.word(head.0), data);
    lifter.push(operand);
}

/// Emits `&&` or `||`, as `op` says. Neither short-circuits: both operands have been evaluated already.
fn logical(lifter: &mut Lifter, op: BinaryOp, operands: [Value; 2]) -> Value {
    let [left, right] = operands.map(|operand| lifter.compare_const(Comparison::Ne, operand, 0));
    lifter.binary(op, left, right)
}
