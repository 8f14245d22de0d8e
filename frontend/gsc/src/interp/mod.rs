//! The reference interpreter. Native code's helpers carry out its slow cases with the same code.

mod calls;
mod errors;
mod events;
mod stack;
mod variables;

use std::sync::Arc;

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Interpreter, Limit, Limits, Pause, StackTrace, Watch};

pub(crate) use self::errors::Fatal;
pub(crate) use self::variables::Reference;
use crate::cause::Cause;
use crate::heap::Key;
use crate::machine::{Hooks, World};
use crate::ops::{self, Binary, Unary};
use crate::program::{MISSING, Routine};
use crate::script::{Op, Target};
use crate::slot::{Slot, Tag};
use crate::{FaultKind, Program, guesses, work};

/// More than any fuel, once the error policy has ended frames.
const WHILE_MARKED: i64 = i64::MAX;
/// More than any fuel, while the function's [feedback](crate::feedback) is being recorded.
const WHILE_RECORDING: i64 = i64::MAX - 1;

/// What an instruction leaves to the machine.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Request {
    /// The thread has suspended itself, or has made one that runs first.
    Yield,
    /// An endon has marked some of the thread's frames.
    Unwind,
    /// The host's builtin is to be called that the world names.
    Builtin,
    /// The host has replaced the function whose frame is on top.
    Override,
    Kill(Fatal),
}

pub(crate) type Done<T = ()> = Result<T, Request>;

/// Where an instruction has led.
pub(crate) enum Moved {
    On,
    Back,
    ToFrame,
}

/// What running needs of a machine, apart from the type of its host.
pub(crate) struct Interp<'a> {
    pub(crate) program: &'a Arc<Program>,
    pub(crate) hooks: &'a mut dyn Hooks,
}

impl Interpreter for Interp<'_> {
    type Registers = World;
    type Stop = Request;

    /// A thread has its own frames, so the floor is always 0.
    fn run(
        self,
        thread: &mut ExecutionState<World>,
        limits: &Limits,
        _: u32,
        mut watch: impl Watch,
    ) -> Pause<Request> {
        let mut exec = Exec::new(thread, limits, self.program, self.hooks);
        exec.least_fuel = if exec.world().threads.is_marked() { WHILE_MARKED } else { 0 };
        let mut routine = exec.enter_frame();
        exec.watch_types(routine);
        let mut ops = &routine.body.ops[..];
        let pause = loop {
            let position = exec.position;
            if exec.thread.fuel() <= exec.least_fuel {
                scriptlift_runtime::cold_path();
                if exec.least_fuel == WHILE_RECORDING {
                    exec.record_feedback(routine, position);
                }
                if exec.least_fuel == WHILE_MARKED && !is_fed(ops, position) {
                    break Pause::Handover;
                } else if exec.thread.fuel() == 0 {
                    exec.position += 1;
                    break Pause::Stopped(Request::Kill(Fatal::Instructions));
                }
            }
            exec.position += 1;
            exec.thread.spend_fuel();
            watch.on_start(routine.first + position);
            let hands_over = match exec.step(&ops[position as usize]) {
                Ok(Moved::On) => false,
                Ok(Moved::Back) => watch.on_transfer(exec.function),
                Ok(Moved::ToFrame) if exec.thread.depth() == 0 => return Pause::Returned,
                Ok(Moved::ToFrame) => {
                    routine = exec.enter_frame();
                    exec.watch_types(routine);
                    ops = &routine.body.ops;
                    watch.on_transfer(exec.function)
                }
                Err(request) => break Pause::Stopped(request),
            };
            if hands_over || watch.on_step(exec.position) {
                break Pause::Handover;
            }
        };
        exec.thread.top_mut().position = exec.position;
        pause
    }
}

/// A machine, with what is known of its top frame.
pub(crate) struct Exec<'a> {
    pub(crate) thread: &'a mut ExecutionState<World>,
    pub(crate) limits: &'a Limits,
    pub(crate) program: &'a Arc<Program>,
    pub(crate) hooks: &'a mut dyn Hooks,
    /// That of the next instruction. The frame's own is out of date.
    pub(crate) position: u32,
    function: u32,
    base: u32,
    /// Where the frame's operands start.
    floor: u32,
    /// Where its module's link words start.
    links: u32,
    /// The interpreter takes its slow path before an instruction at this much fuel or less. That is 0, or
    /// [`WHILE_MARKED`], or [`WHILE_RECORDING`].
    least_fuel: i64,
}

impl<'a> Exec<'a> {
    #[inline(always)]
    pub(crate) fn new(
        thread: &'a mut ExecutionState<World>,
        limits: &'a Limits,
        program: &'a Arc<Program>,
        hooks: &'a mut dyn Hooks,
    ) -> Self {
        Self {
            thread,
            limits,
            program,
            hooks,
            position: 0,
            function: 0,
            base: 0,
            floor: 0,
            links: 0,
            least_fuel: 0,
        }
    }

    /// Takes up the top frame.
    #[inline(always)]
    pub(crate) fn enter_frame(&mut self) -> &'a Routine {
        Frame { function: self.function, position: self.position, base: self.base, .. } =
            self.thread.top();
        let routine = self.routine();
        (self.links, self.floor) = (routine.links, self.base + routine.variables);
        routine
    }

    /// Starts or stops recording feedback, as the function that has been taken up needs.
    #[inline(always)]
    fn watch_types(&mut self, routine: &Routine) {
        if (routine.body.feedback.is_recording() || self.least_fuel != 0)
            && self.least_fuel != WHILE_MARKED
        {
            scriptlift_runtime::cold_path();
            self.least_fuel =
                if routine.body.feedback.is_recording() { WHILE_RECORDING } else { 0 };
        }
    }

    /// Adds the top slot to the feedback on the instruction that is about to run.
    #[inline(always)]
    fn record_feedback(&self, routine: &Routine, position: u32) {
        let (top, feedback) = (self.slot(self.height() - 1), &routine.body.feedback);
        feedback.note(position, top.tag);
        if top.tag == Tag::Function {
            let own = &self.program.modules[routine.module as usize].functions;
            feedback.note_function(position, own.contains(&top.word).then(|| top.word - own.start));
        }
    }

    #[inline(always)]
    fn routine(&self) -> &'a Routine {
        &self.program.functions[self.function as usize]
    }

    #[inline(always)]
    pub(crate) fn world(&self) -> &World {
        &self.thread.registers
    }

    #[inline(always)]
    pub(crate) fn world_mut(&mut self) -> &mut World {
        &mut self.thread.registers
    }

    #[inline(always)]
    fn link(&self, word: u32) -> u32 {
        self.world().links[(self.links + word) as usize]
    }

    /// Carries out an instruction. The position is past it already.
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
                self.thread.set_height(self.floor);
                Ok(())
            }
            Op::Notify => self.notify(),
            Op::EndOn => self.end_on(),
        }
        .map(|()| Moved::On)
    }

    /// Carries out the instructions from `first` up to the frame's position, of which only the last
    /// may jump and none calls a script. Native code has counted them. Gives how many have not been
    /// started, since the error policy has ended the frame.
    #[inline(never)]
    pub(crate) fn steps_from(&mut self, first: u32) -> Done<u32> {
        let (ops, end) = (&self.routine().body.ops, self.position);
        let mut outcome = Ok(0);
        for position in first..end {
            if self.least_fuel == WHILE_MARKED && !is_fed(ops, position) {
                outcome = Ok(end - position);
                break;
            }
            self.position = position + 1;
            if let Err(request) = self.step(&ops[position as usize]) {
                outcome = Err(request);
                break;
            }
        }
        self.thread.top_mut().position = self.position;
        outcome
    }

    #[inline]
    pub(crate) fn empty_array(&mut self) -> Done {
        let array = self.world_mut().heap.empty_array();
        self.push(array)?;
        self.charge(work::ALLOCATION);
        self.collect_if_due()
    }

    #[inline(always)]
    fn unary(&mut self, operator: Unary) -> Done {
        let value = self.pop()?;
        let outcome = ops::unary(&self.world().heap, operator, value);
        self.push_outcome(outcome, move |exec| Cause::Unary(operator, exec.describe(value)))
    }

    #[inline(always)]
    pub(crate) fn binary(&mut self, operator: Binary) -> Done {
        let (right, left) = (self.pop()?, self.pop()?);
        if let (Ok(left), Ok(right)) = (left.as_int(), right.as_int())
            && let Ok(result) = ops::of_ints(operator, left, right)
        {
            return self.push(result);
        }
        self.mixed_binary(operator)
    }

    /// Applies an operator to the two operands that have just been popped.
    fn mixed_binary(&mut self, operator: Binary) -> Done {
        let (left, right, longest) =
            (self.slot(self.height()), self.slot(self.height() + 1), self.limits.string_bytes);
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
        let (left, right) = (self.slot(self.height()), self.slot(self.height() + 1));
        self.error(kind, move |exec| match kind {
            FaultKind::Length if exec.limits.string_bytes < ops::MAX_JOINED => {
                Cause::Limit(Limit::StringBytes.reached(exec.limits))
            }
            FaultKind::Length => Cause::JoinedLength,
            _ => Cause::Binary(operator, exec.describe(left), exec.describe(right)),
        });
        ops::in_place_of(operator, left, right, kind)
    }

    #[inline(always)]
    fn jump(&mut self, target: Target) -> Done<Moved> {
        if target.is_back {
            let jumps_left = &mut self.world_mut().jumps_left;
            *jumps_left = jumps_left.checked_sub(1).ok_or(Request::Kill(Fatal::LoopGuard))?;
        }
        self.position = target.position;
        Ok(if target.is_back { Moved::Back } else { Moved::On })
    }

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

    fn switch(&mut self, table: u32) -> Done<Moved> {
        let (key, table) = (self.pop()?, &self.routine().body.tables[table as usize]);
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

    #[inline(always)]
    pub(crate) fn collect_if_due(&mut self) -> Done {
        World::collect_if_due(self.thread, self.limits)
    }
}

/// Whether the instruction at a position is given F or R by the one before it.
pub(crate) fn is_fed(ops: &[Op], position: u32) -> bool {
    ops.get(position.wrapping_sub(1) as usize).is_some_and(|op| op.feeds())
}

/// The call chain of some frames, each of which is past the instruction that it is in.
pub(crate) fn trace(program: &Arc<Program>, frames: &[Frame]) -> StackTrace {
    let sites = frames.iter().rev().map(|frame| program.site(frame.function, frame.position));
    StackTrace::new(program.clone(), sites.collect())
}
