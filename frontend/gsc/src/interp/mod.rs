//! The reference interpreter. Native code's helpers carry out its slow cases with the same code.

mod calls;
mod errors;
mod events;
mod stack;
mod variables;

use std::sync::Arc;

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limit, Limits, Pause, Watch};

use crate::cause::Cause;
use crate::heap::Key;
use crate::ops::{self, Binary, Unary};
use crate::program::{MISSING, Routine};
use crate::script::{Op, Target};
use crate::slot::{Slot, Tag};
use crate::world::{Done, Fatal, Hooks, Request, World};
use crate::{FaultKind, Program, guesses, work};

/// The value of [`Exec::slow_path_fuel`] once frames are marked to end. It exceeds any fuel, so every instruction takes
/// the slow path.
const WHILE_MARKED: i64 = i64::MAX;
/// The value of [`Exec::slow_path_fuel`] while the function's [feedback](crate::feedback) is being recorded. It exceeds
/// any fuel, so every instruction takes the slow path.
const WHILE_RECORDING: i64 = i64::MAX - 1;

/// Where control has gone after an instruction.
pub(crate) enum Moved {
    /// Control has gone to the next instruction, or has jumped forward.
    On,
    /// Control has jumped backward.
    Back,
    /// A call or a return has changed the top frame.
    ToFrame,
}

/// What the interpreter needs of a machine besides its execution state, with the host's type erased.
pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Arc<Program>,
    pub(crate) hooks: &'a mut dyn Hooks,
}

impl Interpreter for Interp<'_> {
    type Registers = World;
    type Stop = Request;

    /// Interprets the running thread. A thread has its own frames, so the floor is always 0 and is ignored.
    fn run(
        self,
        execution: &mut ExecutionState<World>,
        limits: &Limits,
        _: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let mut exec = Exec::new(execution, limits, self.program, self.hooks);
        exec.slow_path_fuel = if exec.world().threads.is_marked() { WHILE_MARKED } else { 0 };
        let mut routine = exec.enter_frame();
        exec.update_feedback_recording(routine);
        let mut ops = &routine.body.ops[..];
        let pause = loop {
            let position = exec.position;
            if exec.execution.fuel() <= exec.slow_path_fuel {
                scriptlift_runtime::cold_path();
                if exec.slow_path_fuel == WHILE_RECORDING {
                    exec.record_feedback(routine, position);
                }
                if exec.slow_path_fuel == WHILE_MARKED && !is_fed(ops, position) {
                    break Pause::Handover;
                } else if exec.execution.fuel() == 0 {
                    exec.position += 1;
                    break Pause::Stopped(Request::Kill(Fatal::Instructions));
                }
            }
            exec.position += 1;
            exec.execution.spend_fuel();
            watch.on_start(routine.first + position);
            let hands_over = match exec.step(&ops[position as usize]) {
                Ok(Moved::On) => false,
                Ok(Moved::Back) => watch.on_transfer(exec.function),
                Ok(Moved::ToFrame) if exec.execution.depth() == 0 => return Pause::Returned,
                Ok(Moved::ToFrame) => {
                    routine = exec.enter_frame();
                    exec.update_feedback_recording(routine);
                    ops = &routine.body.ops;
                    watch.on_transfer(exec.function)
                }
                Err(request) => break Pause::Stopped(request),
            };
            if hands_over || watch.on_step(exec.position) {
                break Pause::Handover;
            }
        };
        exec.execution.top_mut().position = exec.position;
        pause
    }
}

/// The interpreter's view of a machine, with the details of the top frame cached.
pub(crate) struct Exec<'a> {
    pub(crate) execution: &'a mut ExecutionState<World>,
    pub(crate) limits: &'a Limits,
    pub(crate) program: &'a Arc<Program>,
    pub(crate) hooks: &'a mut dyn Hooks,
    /// The position of the next instruction. The position in the frame itself is out of date.
    pub(crate) position: u32,
    function: u32,
    base: u32,
    /// The stack index at which the frame's operands start.
    floor: u32,
    /// The index of the first link word of the function's module.
    links: u32,
    /// The interpreter takes its slow path before an instruction at this much fuel or less. That is 0, or
    /// [`WHILE_MARKED`], or [`WHILE_RECORDING`].
    slow_path_fuel: i64,
}

impl<'a> Exec<'a> {
    /// Creates a view that has not loaded any frame; see [`Self::enter_frame`].
    #[inline(always)]
    pub(crate) fn new(
        execution: &'a mut ExecutionState<World>,
        limits: &'a Limits,
        program: &'a Arc<Program>,
        hooks: &'a mut dyn Hooks,
    ) -> Self {
        Self {
            execution,
            limits,
            program,
            hooks,
            position: 0,
            function: 0,
            base: 0,
            floor: 0,
            links: 0,
            slow_path_fuel: 0,
        }
    }

    /// Loads the details of the top frame into this view, and returns its function.
    #[inline(always)]
    pub(crate) fn enter_frame(&mut self) -> &'a Routine {
        Frame { function: self.function, position: self.position, base: self.base, .. } =
            self.execution.top();
        let routine = self.routine();
        self.links = routine.links;
        self.floor = self.base + routine.variables;
        routine
    }

    /// Starts or stops recording type feedback, as the function that has just been loaded needs.
    #[inline(always)]
    fn update_feedback_recording(&mut self, routine: &Routine) {
        if (routine.body.feedback.is_recording() || self.slow_path_fuel != 0)
            && self.slow_path_fuel != WHILE_MARKED
        {
            scriptlift_runtime::cold_path();
            self.slow_path_fuel =
                if routine.body.feedback.is_recording() { WHILE_RECORDING } else { 0 };
        }
    }

    /// Adds the top slot to the feedback on the instruction that is about to run.
    #[inline(always)]
    fn record_feedback(&self, routine: &Routine, position: u32) {
        let top = self.slot(self.height() - 1);
        let feedback = &routine.body.feedback;
        feedback.note(position, top.tag);
        if top.tag == Tag::Function {
            let own = &self.program.modules[routine.module as usize].functions;
            feedback.note_function(position, own.contains(&top.word).then(|| top.word - own.start));
        }
    }

    /// Returns the function of the frame that has been loaded.
    #[inline(always)]
    fn routine(&self) -> &'a Routine {
        &self.program.functions[self.function as usize]
    }

    /// Returns the part of the machine's state that does not depend on the host's type.
    #[inline(always)]
    pub(crate) fn world(&self) -> &World {
        &self.execution.registers
    }

    /// Returns the part of the machine's state that does not depend on the host's type, for writing.
    #[inline(always)]
    pub(crate) fn world_mut(&mut self) -> &mut World {
        &mut self.execution.registers
    }

    /// Returns one of the current module's link words: the table entries in which the linker has put its strings,
    /// imports and animation trees.
    #[inline(always)]
    fn link(&self, word: u32) -> u32 {
        self.world().links[(self.links + word) as usize]
    }

    /// Carries out an instruction. `self.position` must already be past it.
    #[inline(always)]
    pub(crate) fn step(&mut self, op: &Op) -> Done<Moved> {
        match *op {
            Op::Prologue => self.prologue(),
            Op::End => return Ok(self.leave(Slot::UNDEFINED)),
            Op::Return => return self.pop().map(|result| self.leave(result)),
            Op::Nop => Ok(()),
            Op::Flawed(flaw) => Err(Request::Kill(Fatal::Flaw(flaw))),

            Op::Constant(tag, word) => self.push(Slot::new(tag, word)),
            Op::Vector(vector) => self.push(vector.into()),
            Op::Linked(tag, word) => self.push(Slot::new(tag, self.link(word))),
            Op::Function(import) => match self.link(import) {
                MISSING => self.unresolved(import),
                function => self.push(Slot::new(Tag::Function, function)),
            },
            Op::UnlistedAnimation => {
                self.push_outcome(Err(FaultKind::Unresolved), |_| Cause::UnlistedAnimation)
            }
            Op::This => self.push(self.slot(self.base)),
            Op::EmptyArray => self.empty_array(),
            Op::Pop => self.pop().map(drop),

            Op::Local { local: Some(local), is_borrowed } => {
                self.push_read(self.slot(self.base + u32::from(local.get())), is_borrowed)
            }
            Op::Local { local: None, .. } => {
                self.push_outcome(Err(FaultKind::Local), Self::undeclared_local)
            }
            Op::Game { is_borrowed } => self.push_read(self.world().game, is_borrowed),
            Op::Element { is_borrowed } => self.element(is_borrowed),
            Op::Field { site, is_borrowed } => self.field(site, is_borrowed),
            Op::ClearField(site) => self.clear_field(site),
            Op::Select { object, feeds } => self.select(object, feeds),
            Op::Refer { variable, feeds } => self.refer(variable, feeds),
            Op::Store => self.store(),
            Op::ClearElement => self.clear_element(),
            Op::Step(step) => self.add_to_variable(step),

            Op::Unary(operator) => self.unary(operator),
            Op::Binary(operator) => self.binary(operator),
            Op::Intrinsic(builtin, arguments) => self.intrinsic(builtin, arguments.into()),

            Op::Jump(target) => return self.jump(target),
            Op::Branch { when, keeps, target } => return self.branch(when, keeps, target),
            Op::Switch(table) => return self.switch(table),
            Op::Call(call) => return self.call(call),

            Op::Wait => self.wait(),
            Op::WaitForFrameEnd => self.wait_for_frame_end(),
            Op::WaitTill(takes) => self.wait_till(takes),
            Op::WaitTillMatch(values) => self.wait_till_match(values),
            Op::Receive(local) => self.receive(local),
            Op::Discard => self.pop_if_any().map(drop),
            Op::ClearOperands => {
                self.execution.set_height(self.floor);
                Ok(())
            }
            Op::Notify => self.notify(),
            Op::EndOn => self.end_on(),
        }
        .map(|()| Moved::On)
    }

    /// Carries out the instructions from `first` up to the frame's position, of which only the last may jump and none
    /// calls a script. Native code has already charged their fuel. Returns how many were skipped because the error
    /// policy has ended the frame.
    #[inline(never)]
    pub(crate) fn steps_from(&mut self, first: u32) -> Done<u32> {
        let ops = &self.routine().body.ops;
        let end = self.position;
        let mut outcome = Ok(0);
        for position in first..end {
            if self.slow_path_fuel == WHILE_MARKED && !is_fed(ops, position) {
                outcome = Ok(end - position);
                break;
            }
            self.position = position + 1;
            if let Err(request) = self.step(&ops[position as usize]) {
                outcome = Err(request);
                break;
            }
        }
        self.execution.top_mut().position = self.position;
        outcome
    }

    /// Pushes a new empty array, and charges for it.
    #[inline]
    pub(crate) fn empty_array(&mut self) -> Done {
        let array = self.world_mut().heap.empty_array();
        self.push(array)?;
        self.charge(work::ALLOCATION);
        self.collect_if_due()
    }

    /// Replaces the top operand by the result of a unary operator, or by undefined after an error.
    #[inline(always)]
    fn unary(&mut self, operator: Unary) -> Done {
        let value = self.pop()?;
        let outcome = ops::unary(&self.world().heap, operator, value);
        self.push_outcome(outcome, move |exec| Cause::Unary(operator, exec.describe(value)))
    }

    /// Replaces the top two operands by the result of a binary operator, with a fast path for two ints.
    #[inline(always)]
    pub(crate) fn binary(&mut self, operator: Binary) -> Done {
        let right = self.pop()?;
        let left = self.pop()?;
        if let (Ok(left), Ok(right)) = (left.as_int(), right.as_int())
            && let Ok(result) = ops::of_ints(operator, left, right)
        {
            return self.push(result);
        }
        self.mixed_binary(operator)
    }

    /// Applies an operator to the two operands that have just been popped.
    fn mixed_binary(&mut self, operator: Binary) -> Done {
        let left = self.slot(self.height());
        let right = self.slot(self.height() + 1);
        let longest = self.limits.string_bytes;
        // Strings are interned, so `==` does not go through them.
        let is_text = |value: Slot| matches!(value.tag, Tag::String | Tag::Localized);
        let reads_text = (is_text(left) || is_text(right))
            && !matches!(operator, Binary::Equal | Binary::NotEqual);
        let work = if reads_text { work::of_texts(&self.world().heap, left, right) } else { 0 };
        let result = ops::binary(&mut self.world_mut().heap, longest, operator, left, right)
            .unwrap_or_else(|kind| self.fail_binary(operator, kind));
        self.push(result)?;
        if reads_text {
            self.charge(work);
        }
        self.collect_if_due()
    }

    /// Reports the error of an operator whose two operands have just been popped. Returns the value that stands
    /// for its result.
    #[cold]
    #[inline(never)]
    fn fail_binary(&mut self, operator: Binary, kind: FaultKind) -> Slot {
        let left = self.slot(self.height());
        let right = self.slot(self.height() + 1);
        self.error(kind, move |exec| match kind {
            FaultKind::Length if exec.limits.string_bytes < ops::MAX_JOINED => {
                Cause::Limit(Limit::StringBytes.reached(exec.limits))
            }
            FaultKind::Length => Cause::JoinedLength,
            _ => Cause::Binary(operator, exec.describe(left), exec.describe(right)),
        });
        ops::fallback_result(operator, left, right, kind)
    }

    /// Jumps to `target`. A backward jump counts toward the limit that detects infinite loops, past which the thread is
    /// killed.
    #[inline(always)]
    fn jump(&mut self, target: Target) -> Done<Moved> {
        if target.is_back {
            let jumps_left = &mut self.world_mut().jumps_left;
            *jumps_left = jumps_left.checked_sub(1).ok_or(Request::Kill(Fatal::LoopGuard))?;
        }
        self.position = target.position;
        Ok(if target.is_back { Moved::Back } else { Moved::On })
    }

    /// Pops a condition, and jumps to `target` if its truth equals `when`. If it jumps and `keeps` is set, it pushes
    /// that truth, as `&&` and `||` need.
    #[inline(always)]
    fn branch(&mut self, when: bool, keeps: bool, target: Target) -> Done<Moved> {
        let condition = self.pop()?;
        let jumps = ops::truth(condition).map(|truth| truth == when).unwrap_or_else(|kind| {
            self.error(kind, move |exec| Cause::Condition(exec.describe(condition)));
            guesses::jumps_without_a_condition(when)
        });
        if jumps && keeps {
            self.push(when.into())?;
        }
        if jumps { self.jump(target) } else { Ok(Moved::On) }
    }

    /// Pops a key, and jumps to its case in the function's switch table with the index `table`. An invalid key is
    /// reported, and matches no case.
    fn switch(&mut self, table: u32) -> Done<Moved> {
        let key = self.pop()?;
        let table = &self.routine().body.tables[table as usize];
        if self.check(Key::of(key), move |exec| Cause::SwitchKey(exec.describe(key))).is_none() {
            return self.jump(table.otherwise);
        }
        self.charge(work::of_switch(table.cases.len()));
        let value = |tag, case| if tag == Tag::String { self.link(case) } else { case };
        let case = table
            .cases
            .iter()
            .find(|&&(tag, case, _)| tag == key.tag && value(tag, case) == key.word);
        self.jump(case.map_or(table.otherwise, |&(.., target)| target))
    }

    /// Collects garbage if that is due, and requests that the thread be killed if the heap is still past its limit.
    #[inline(always)]
    pub(crate) fn collect_if_due(&mut self) -> Done {
        World::collect_if_due(self.execution, self.limits)
    }
}

/// Returns whether the instruction at `position` uses the object or the variable that the one before it has selected,
/// so that the two must not be separated.
pub(crate) fn is_fed(ops: &[Op], position: u32) -> bool {
    ops.get(position.wrapping_sub(1) as usize).is_some_and(|op| op.feeds())
}
