//! Starts handlers on top of whatever an instance is doing.

use scriptlift_common::host::describe;
use scriptlift_runtime::abi::Frame;

use super::instance::{InstanceData, Interruption};
use super::{INSTRUCTION_COST, State};
use crate::fault::{CALLS, MAX_QUEUED, QUEUED_EVENTS, SLOTS, STRING_BYTES, STRINGS};
use crate::{Error, Fault, FaultKind, Handler, Program, Value};

/// The work of sending an event, apart from its strings and the search for its handler.
const EVENT_COST: usize = 64;

/// The result of sending an event to an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// The event's handler has run, until it returned or waited.
    Ran,
    /// The instance is in a native call. The event is sent when that run ends.
    Queued,
    /// The instance's current task has disabled the event.
    Disabled,
    /// Neither the current task nor the script has a handler for the event, or the instance has stopped.
    Unhandled,
}

impl InstanceData {
    /// Returns the handlers that apply now, in the order in which they are tried.
    pub(crate) fn handlers<'a>(
        &self,
        program: &'a Program,
    ) -> impl Iterator<Item = &'a Handler> + use<'a> {
        program.tasks[self.task().index as usize].handlers.iter().chain(&program.handlers)
    }

    /// Returns the handler for an event, or the reason why none runs.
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
    /// Sends an event to the instance at `index`. Runs its handler now, or queues the event if the instance is running.
    pub(crate) fn send(
        &mut self,
        index: usize,
        event: u32,
        values: &[Value],
    ) -> Result<Delivery, Error> {
        let instance_data = &mut self.instances[index];
        let handlers = self.program.tasks[instance_data.task().index as usize].handlers.len()
            + self.program.handlers.len();
        let bytes: usize = values.iter().map(Value::string_bytes).sum();
        self.core.work().charge(EVENT_COST + handlers + bytes);
        if instance_data.is_running {
            if instance_data.queue.len() >= MAX_QUEUED {
                return Err(Error::TooMany(QUEUED_EVENTS));
            }
            instance_data.queue.push_back((event, values.into()));
            for value in values {
                self.hold(index, value);
            }
            return Ok(Delivery::Queued);
        }
        let program = self.program.clone();
        let handler = match instance_data.handler(&program, event) {
            Ok(handler) => handler,
            Err(refusal) => return Ok(refusal),
        };
        self.run_instance(index, 0.0, |state| {
            state.enter_handler(handler, values).map_err(Box::new)
        })?;
        Ok(Delivery::Ran)
    }

    /// Runs the current instance, and then the handlers of the events that were sent to it meanwhile.
    #[inline(always)]
    pub(super) fn run_with_queue(&mut self) -> Result<(), Fault> {
        self.run_once()?;
        if self.current().queue.is_empty() { Ok(()) } else { self.run_queue() }
    }

    /// Runs the handlers of the current instance's queued events. An event whose handler cannot be started is dropped.
    #[cold]
    fn run_queue(&mut self) -> Result<(), Fault> {
        for _ in 0..MAX_QUEUED {
            let Some((event, values)) = self.current_mut().queue.pop_front() else { break };
            let program = self.program.clone();
            if let Ok(handler) = self.current().handler(&program, event)
                && !self.current().is_removed
                && self.enter_handler(handler, &values).is_ok()
            {
                if !self.core.charge_instructions(INSTRUCTION_COST, 0) {
                    let stop = self.fail(FaultKind::Limit);
                    return self.continue_run(Some(stop));
                }
                self.run.seconds = 0.0;
                self.core.refuel_turn();
                self.run_once()?;
            }
        }
        Ok(())
    }

    /// Pushes an event's values and its handler's frame on the current instance's stack, and saves any suspended host
    /// call, to be resumed when the handler returns. Fails if the values do not fit the handler's parameters, or if a
    /// limit is reached.
    fn enter_handler(&mut self, handler: &Handler, values: &[Value]) -> Result<(), Error> {
        let parameters = handler.parameters();
        let start = self.core.height() as usize;
        let mismatch = || {
            let given: Vec<_> = values.iter().map(Value::ty).collect();
            let wanted = describe(parameters, None);
            let given = describe(&given, None);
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
            self.current_mut().slots[start + index] = slot;
        }
        let parameters = values.len() as u32;
        let depth = self.core.depth();
        let function = handler.function;
        let base = start as u32 + parameters;
        let position = self.program.functions[function as usize].start;
        self.core.set_height(base);
        self.core.push(Frame { function, position, base, extra: 0 });
        let instance_data = self.current_mut();
        instance_data.interruptions.push(Interruption {
            depth,
            parameters,
            waiting: instance_data.waiting.take(),
        });
        for value in values {
            self.hold(self.instances.selected_index(), value);
        }
        Ok(())
    }

    /// Restores what the handler that has just returned had interrupted. Returns false if the function that returned
    /// was not a handler, but the script's first function.
    pub(super) fn leave_handler(&mut self) -> bool {
        let instance_data = &mut self.instances.selected;
        let Some(Interruption { parameters, waiting, .. }) = instance_data.interruptions.pop()
        else {
            return false;
        };
        instance_data.waiting = waiting;
        let height = self.core.height().saturating_sub(parameters);
        self.core.set_height(height);
        true
    }
}
