//! Performs the actions that no engine computes inline, and reports actions to a host that observes them.

use scriptlift_common::host::{HostFunction, bound};
use scriptlift_runtime::{BoundFunction, in_host_float_mode, lend};

use super::record::Callback;
use super::{Instance, State, Stop};
use crate::action::{Action, Kind};
use crate::fault::Failure;
use crate::program::Op;
use crate::{Call, FaultKind, ops};

/// A type-erased host function for an action or an override, which reads its own parameters. Its result has passed
/// through [`State::store_host_result`], so `None` means that the host table holds a failure.
pub(crate) type ActionFn<H> = dyn Fn(&mut Call<H>) -> Option<i32> + Send + Sync;

/// Wraps a typed host function in a closure that calls it. If the function fails, the closure stores the failure in the
/// machine and returns `None`.
pub(crate) fn erased<H: 'static, S>(
    function: impl HostFunction<Call<H>, S>,
) -> BoundFunction<ActionFn<H>> {
    bound(function, |function| -> Box<ActionFn<H>> {
        Box::new(move |call| {
            let result = function.invoke(call);
            call.state_mut().store_host_result(result)
        })
    })
}

/// An action that has just been completed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ActionEvent<'a> {
    /// The instance that ran the action.
    pub instance: Instance,
    /// The position of the action's instruction.
    pub position: u32,
    /// The action's name.
    pub name: &'static str,
    /// The action's number in the table that all of the game's own missions have.
    pub number: usize,
    /// Whether the action is computed by the VM, as `inc` is, and not by the host.
    pub is_language: bool,
    /// The values that the action's arguments referred to before it ran.
    pub arguments: &'a [i32],
    /// The instance's condition flag after the action.
    pub flag: i32,
    /// The value that the action wrote, if it is one that writes an argument.
    pub written: Option<i32>,
}

impl<H> State<H> {
    /// Returns the position of the action in progress. The top frame is already at the next instruction.
    #[inline]
    pub(crate) fn action_position(&self) -> u32 {
        self.core.top().position - 1
    }

    /// Performs an action whose arguments are in the registers, and reports it if the host observes actions.
    #[inline]
    pub(super) fn perform_action(&mut self, action: Action) -> Result<(), Stop> {
        match action.kind() {
            kind @ (Kind::Order | Kind::Predicate) => {
                let result = self.call_host(action)?;
                let flag = &mut self.core.registers.flag;
                *flag = if kind == Kind::Predicate { result } else { *flag };
            }
            _ => self.perform_rare(action)?,
        }
        if self.on_action.is_some() {
            self.report_action(action);
        }
        Ok(())
    }

    /// Performs the less common actions: one that finds an entity and writes it to an argument, one that ends the
    /// mission, `rand` and `playScene`. It does nothing for the other kinds.
    #[inline(never)]
    fn perform_rare(&mut self, action: Action) -> Result<(), Stop> {
        let [first, second, ..] = self.core.registers.arguments;
        match action.kind() {
            Kind::Finder => *self.written() = self.call_host(action)?,
            Kind::End(outcome) => {
                self.call_host(action)?;
                self.ending = Some((outcome, (f64::from(self.clock) + f64::from(first)) as f32));
            }
            Kind::Random if second == 0 => {
                return Err(self.fail(FaultKind::Divide, self.action_position()));
            }
            Kind::Random => *self.written() = i32::from(self.draw()) % second,
            Kind::Abort => return Err(self.fail(FaultKind::Abort, self.action_position())),
            Kind::Order | Kind::Predicate | Kind::Language(_) => {}
        }
        Ok(())
    }

    /// Calls the host function for an action, and returns its result, which is 0 if there is no such function.
    #[inline(always)]
    pub(super) fn call_host(&mut self, action: Action) -> Result<i32, Stop> {
        let import = action.number() as u32;
        lend(self, |state| state.host.import(import), Self::call_bound)
            .unwrap_or(Some(0))
            .ok_or(Stop::Fault)
    }

    /// Calls the host function for an action or an override. Returns `None` if it has failed.
    #[inline(always)]
    pub(super) fn call_bound(&mut self, bound: &BoundFunction<ActionFn<H>>) -> Option<i32> {
        if self.recorder.is_on() {
            return self.record_bound_call(&*bound.function);
        }
        (bound.function)(Call::of(self))
    }

    /// Returns the instruction whose host function is running.
    pub(crate) fn calling_op(&self) -> Op {
        self.program.ops[self.action_position() as usize]
    }

    /// Returns the name of the action or the routine whose host function is running.
    pub(crate) fn callee_name(&self) -> &[u8] {
        match self.calling_op() {
            Op::Call(routine) => self.program.names[routine as usize].as_bytes(),
            Op::Action(action) => action.name().as_bytes(),
            op => unreachable!("{op:?} does not call the host"),
        }
    }

    /// Returns the values of all arguments of the host call in progress.
    pub(crate) fn host_arguments(&self) -> &[i32] {
        match self.calling_op() {
            Op::Action(action) => &self.core.registers.arguments[..action.arity()],
            _ => &self.passed,
        }
    }

    /// Stores a host function's failure in the host table, so that the result fits in registers. Returns the function's
    /// result, or `None` if it has failed.
    #[inline]
    pub(crate) fn store_host_result(&mut self, result: Result<i32, Failure>) -> Option<i32> {
        result.map_err(|failure| self.fail(failure, self.action_position())).ok()
    }

    /// Returns the next random number, from the host's generator if it has set one.
    fn draw(&mut self) -> u16 {
        match &mut self.random {
            Some(random) => {
                self.recorder.callback(Callback::Rand, ());
                let number = in_host_float_mode(|| random(&mut self.data));
                self.recorder.answer(number);
                number
            }
            None => ops::next_random(&mut self.core.registers.random),
        }
    }

    /// Returns the cell (a global int) or the stack slot that the action in progress writes.
    fn written(&mut self) -> &mut i32 {
        let registers = &self.core.registers;
        let stack = &mut self.instances[self.current.index()].memory.stack;
        ops::referent(registers.written, &mut self.cells, stack, registers.origin)
            .expect("an action's arguments are checked before it starts")
    }

    /// Tells the host of an action that has been completed.
    #[inline(never)]
    pub(super) fn report_action(&mut self, action: Action) {
        let written = action.kind().written().map(|_| *self.written());
        let registers = &self.core.registers;
        let event = ActionEvent {
            instance: self.current,
            position: self.action_position(),
            name: action.name(),
            number: action.number(),
            is_language: matches!(action.kind(), Kind::Language(_) | Kind::Random),
            arguments: &registers.arguments[..action.arity()],
            flag: registers.flag,
            written,
        };
        if let Some(on_action) = &mut self.on_action {
            self.recorder.callback(Callback::Action, event);
            in_host_float_mode(|| on_action(&mut self.data, &event));
            self.recorder.answer(());
        }
    }
}
