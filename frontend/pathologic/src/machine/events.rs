//! Starts handlers on top of whatever an instance is doing.

use scriptlift_common::host::describe;
use scriptlift_runtime::abi::Frame;

use super::script::{Interruption, Script};
use super::{INSTRUCTION_COST, State};
use crate::fault::{CALLS, QUEUED_EVENTS, SLOTS, STRING_BYTES, STRINGS};
use crate::{Error, Fault, FaultKind, Handler, Program, Value};

/// The events that can be queued for one instance, and that one run takes from the queue.
pub(crate) const MAX_QUEUED: usize = 1024;
/// The work of sending an event, apart from its strings and the search for its handler.
const EVENT_COST: usize = 64;

/// What has become of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// Its handler has been run, until it returned or waited.
    Ran,
    /// The instance is in a native call. The event is sent when that run ends.
    Queued,
    /// The instance's current task has disabled it.
    Disabled,
    /// Neither that task nor the script has a handler for it, or the instance has stopped.
    Unhandled,
}

impl Script {
    /// The handlers that apply now, in the order in which they are tried.
    pub(crate) fn handlers<'a>(
        &self,
        program: &'a Program,
    ) -> impl Iterator<Item = &'a Handler> + use<'a> {
        program.tasks[self.task().index as usize].handlers.iter().chain(&program.handlers)
    }

    fn handler<'a>(&self, program: &'a Program, event: u32) -> Result<&'a Handler, Delivery> {
        if !self.state.is_live() {
            return Err(Delivery::Unhandled);
        }
        if self.task().disabled.contains_key(&event) {
            return Err(Delivery::Disabled);
        }
        self.handlers(program).find(|handler| handler.event() == event).ok_or(Delivery::Unhandled)
    }
}

impl<H> State<H> {
    pub(crate) fn send(
        &mut self,
        index: usize,
        event: u32,
        values: &[Value],
    ) -> Result<Delivery, Error> {
        let script = &mut self.scripts[index];
        let handlers = self.program.tasks[script.task().index as usize].handlers.len()
            + self.program.handlers.len();
        let bytes: usize = values.iter().map(Value::string_bytes).sum();
        self.core.work().charge(EVENT_COST + handlers + bytes);
        if script.is_running {
            if script.queue.len() >= MAX_QUEUED {
                return Err(Error::TooMany(QUEUED_EVENTS));
            }
            script.queue.push_back((event, values.into()));
            values.iter().for_each(|value| self.hold(index, value));
            return Ok(Delivery::Queued);
        }
        let program = self.program.clone();
        let handler = match script.handler(&program, event) {
            Ok(handler) => handler,
            Err(refusal) => return Ok(refusal),
        };
        self.with_script(index, 0.0, |state| {
            state.enter_handler(handler, values).map_err(Box::new)
        })?;
        Ok(Delivery::Ran)
    }

    /// Runs the instance in the registers, and then the events that were sent to it meanwhile.
    #[inline(always)]
    pub(super) fn run_with_queue(&mut self) -> Result<(), Fault> {
        self.run_once()?;
        if self.script().queue.is_empty() { Ok(()) } else { self.run_queue() }
    }

    #[cold]
    fn run_queue(&mut self) -> Result<(), Fault> {
        for _ in 0..MAX_QUEUED {
            let Some((event, values)) = self.script_mut().queue.pop_front() else { break };
            let program = self.program.clone();
            if let Ok(handler) = self.script().handler(&program, event)
                && !self.script().is_removed
                && self.enter_handler(handler, &values).is_ok()
            {
                if !self.core.charge_instructions(INSTRUCTION_COST, 0) {
                    let stop = self.fail(FaultKind::Limit);
                    return self.run_on(Some(stop));
                }
                self.run.seconds = 0.0;
                self.core.refuel_turn();
                self.run_once()?;
            }
        }
        Ok(())
    }

    fn enter_handler(&mut self, handler: &Handler, values: &[Value]) -> Result<(), Error> {
        let (parameters, start) = (handler.parameters(), self.core.height() as usize);
        let mismatch = || {
            let given: Vec<_> = values.iter().map(Value::ty).collect();
            let (wanted, given) = (describe(parameters, None), describe(&given, None));
            Error::Mismatch(format!(
                "event {} takes {wanted}, and cannot be given {given}",
                handler.event()
            ))
        };
        if values.len() != parameters.len() {
            return Err(mismatch());
        }
        if !self.core.may_call() {
            return Err(Error::TooMany(CALLS));
        }
        self.reserve(start + values.len()).map_err(|_| Error::TooMany(SLOTS))?;
        self.collect_if_due().map_err(|_| Error::TooMany(STRINGS))?;
        for (index, (&ty, value)) in parameters.iter().zip(values).enumerate() {
            let slot = self.converted(value, ty).map_err(|kind| match kind {
                FaultKind::Limit => Error::TooMany(STRING_BYTES),
                _ => mismatch(),
            })?;
            self.script_mut().slots[start + index] = slot;
        }
        let (parameters, depth) = (values.len() as u32, self.core.depth());
        let (function, base) = (handler.function, start as u32 + parameters);
        let position = self.program.functions[function as usize].start;
        self.core.set_height(base);
        self.core.push(Frame { function, position, base, extra: 0 });
        let script = self.script_mut();
        script.interruptions.push(Interruption {
            depth,
            parameters,
            waiting: script.waiting.take(),
        });
        values.iter().for_each(|value| self.hold(self.scripts.selected_place(), value));
        Ok(())
    }

    /// Goes back to what the handler that has just returned had interrupted. Returns false if it was
    /// no handler, but the script's first function.
    pub(super) fn leave_handler(&mut self) -> bool {
        let script = &mut self.scripts.selected;
        let Some(Interruption { parameters, waiting, .. }) = script.interruptions.pop() else {
            return false;
        };
        script.waiting = waiting;
        let height = self.core.height().saturating_sub(parameters);
        self.core.set_height(height);
        true
    }
}
