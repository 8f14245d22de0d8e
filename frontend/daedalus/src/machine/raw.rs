//! The host's raw access to the data stack, the position and the current object.
//!
//! A *raw callback* finishes an instruction in the script's place. It is a naked function, a trap, a member's setter or
//! a naked error policy, and its changes last. Native code continues after a callback that has only replaced the
//! instruction's operands by its results. Any other change is *unexpected*, and invalidates the native frames, which
//! may hold the rest of the state in registers.
//!
//! A typed host function has raw access too, but it ends as a script function does: with the stack repaired, and the
//! current object restored. Between runs, the stack and the current object stay as the host leaves them.

use std::sync::Arc;

use scriptlift_common::recording::Recorded;
use scriptlift_runtime::{Assumption, Binding, HostError, Recovery, in_host_float_mode, lend};

use super::record::Callback;
use super::{Action, State, work};
use crate::fault::Failure;
use crate::program::WITH_WORD;
use crate::stack_entry::StackEntry;
use crate::{Error, Fault, FaultKind, Operand, RawCall, Symbol, Type, Value, Variable, ops};

pub(crate) type RawFn<H> = dyn Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync;
pub(crate) type RawFaultFn<H> = dyn Fn(&mut RawCall<H>, &Fault) -> Recovery + Send + Sync;

/// The state for raw access: the naked callbacks, and the callbacks that are in progress.
pub(crate) struct Raw<H> {
    /// The naked functions, by routine. The vector ends at the last routine that has had one.
    naked: Vec<Binding<RawFn<H>>>,
    /// The error policy, if it is naked.
    pub(crate) on_fault: Option<Arc<RawFaultFn<H>>>,
    /// The address at which the naked error policy has last asked the script to continue.
    pub(super) after_fault: Option<u32>,
    /// The raw callback that the innermost run is in, if any.
    pub(crate) callback: Option<RawCallback>,
    /// The typed host functions in progress that have used raw access, oldest first.
    pub(super) typed_calls: Vec<TypedCall>,
    /// The position of the instruction that a getter or a breakpoint has interrupted, while one runs.
    pub(super) reading_at: Option<u32>,
}

impl<H> Default for Raw<H> {
    fn default() -> Self {
        Self {
            naked: Vec::new(),
            on_fault: None,
            after_fault: None,
            callback: None,
            typed_calls: Vec::new(),
            reading_at: None,
        }
    }
}

impl<H> Raw<H> {
    /// Returns whether an external or a script function is bound to a naked function: a host function that pops its own
    /// arguments and pushes its own result. `routine` is an index in `Program::routines`.
    #[inline]
    pub(super) fn is_naked(&self, routine: u32) -> bool {
        self.naked.get(routine as usize).is_some_and(Binding::is_bound)
    }

    /// Removes a routine's naked function (a host function that pops its own arguments), if it has one.
    pub(super) fn remove_naked(&mut self, routine: u32) {
        if let Some(binding) = self.naked.get_mut(routine as usize) {
            *binding = Binding::default();
        }
    }
}

/// An instruction that a host callback executes in the script's place: its address, its size in bytes, and how many
/// stack entries the callback is expected to pop and to push.
#[derive(Clone, Copy)]
pub(super) struct CallbackSite {
    pub(super) position: u32,
    pub(super) size: u32,
    pub(super) pops: u32,
    pub(super) pushes: u32,
}

/// A raw callback in progress: a host callback that executes an instruction in the script's place, with direct access
/// to the stack and the position.
#[derive(Clone, Copy)]
pub(crate) struct RawCallback {
    /// The address at which the script will continue.
    pub(crate) resume_at: u32,
    /// The height of the stack without the instruction's operands.
    floor: u32,
    /// Whether the callback has made a change that native code does not expect.
    has_unexpected_change: bool,
}

/// The state of the machine when a typed host function was called, after its arguments had been popped.
pub(super) struct TypedCall {
    /// The number of frames below the host function.
    pub(super) depth: u32,
    /// The height of the stack.
    pub(super) base: u32,
    /// The current object.
    pub(super) current: u32,
}

impl<H> State<H> {
    /// Binds an external or a script function to a naked function, which pops its own arguments and pushes its own
    /// result. This replaces any other binding, and invalidates the native code that assumes an ordinary call.
    /// `routine` is an index in `Program::routines`.
    pub(crate) fn bind_naked(&mut self, routine: u32, function: Box<RawFn<H>>) {
        self.bind(routine, None);
        self.memory.recorder.action(Action::BindNaked, self.symbol_of(routine));
        let naked = &mut self.raw.naked;
        naked.resize_with(naked.len().max(routine as usize + 1), Binding::default);
        naked[routine as usize] = Binding::new(function);
        self.core.invalidate(Assumption::PlainCall(routine));
        if routine < self.program.bodies {
            self.update_special_flag(routine);
        } else {
            self.core.invalidate(Assumption::Bound(routine));
        }
    }

    /// Executes the call at `position` by calling the naked function of `routine`: a host function that pops its own
    /// arguments and pushes its own result. The routine must have one.
    #[inline(always)]
    pub(super) fn call_naked(&mut self, routine: u32, position: u32) -> Result<(), Failure> {
        let callee = self.program.routines[routine as usize];
        let pushes = callee.result.is_some().into();
        let site = CallbackSite { position, size: WITH_WORD, pops: callee.parameters, pushes };
        let outcome = self.call_raw_binding(
            site,
            |state| &state.raw.naked[routine as usize],
            Symbol(callee.symbol),
        );
        if outcome.is_err()
            && let Some(ty) = callee.result
        {
            // Any host call that fails gives its default result, if there is room for that.
            let _ = self.push(StackEntry::value(ty, 0));
        }
        outcome
    }

    /// Executes the instruction that `site` describes by calling the host callback that `choose` picks, with `symbol`.
    /// The callback is a naked function (which pops its own arguments) or a trap (which replaces a push). A recording
    /// logs the call.
    #[inline(always)]
    pub(super) fn call_raw_binding(
        &mut self,
        site: CallbackSite,
        choose: impl FnOnce(&Self) -> &Binding<RawFn<H>>,
        symbol: Symbol,
    ) -> Result<(), Failure> {
        let outcome = lend(
            self,
            choose,
            #[inline(always)]
            |state, function| {
                state.call_raw(site, |call| {
                    call.state().record_host_call(Callback::Raw, symbol);
                    let answer = function(call, symbol);
                    call.state().record_host_answer(&answer);
                    answer
                })
            },
        );
        outcome.expect("the callback is bound")
    }

    /// Executes the top frame's instruction, which `site` describes, by a host callback that has direct access to the
    /// stack and the position. If the callback jumps, or changes the stack unexpectedly, the compiler is told. After a
    /// failure the frame is at that instruction.
    #[inline(always)]
    pub(super) fn call_raw(
        &mut self,
        site: CallbackSite,
        callback: impl FnOnce(&mut RawCall<H>) -> Result<(), HostError>,
    ) -> Result<(), Failure> {
        if let Err(cause) = self.charge(work::CALLBACK) {
            self.core.top_mut().position = site.position;
            return Err(cause.into());
        }
        let (outcome, ended) = self.run_raw_callback(site, callback);
        outcome?;
        self.core.top_mut().position = ended.resume_at;
        if ended.has_unexpected_change || self.core.height() != ended.floor + site.pushes {
            self.core.invalidate_native_frames();
            self.note_unbalanced(site.position);
        } else if ended.resume_at != site.position + site.size {
            self.note_jump(site.position, ended.resume_at);
        }
        Ok(())
    }

    /// Runs a host callback with direct access to the stack and the position, and leaves the top frame at the
    /// instruction that `site` describes. Returns the callback's result, and the record of what it has done.
    #[inline(always)]
    pub(super) fn run_raw_callback<R>(
        &mut self,
        site: CallbackSite,
        callback: impl FnOnce(&mut RawCall<H>) -> R,
    ) -> (R, RawCallback) {
        // A stack trace takes every frame to be just past a call.
        self.core.top_mut().position = site.position + WITH_WORD;
        self.raw.callback = Some(RawCallback {
            resume_at: site.position + site.size,
            floor: self.core.height().saturating_sub(site.pops),
            has_unexpected_change: false,
        });
        let result = in_host_float_mode(|| callback(RawCall::of(self)));
        self.core.top_mut().position = site.position;
        (result, self.raw.callback.take().expect("a nested run puts it back"))
    }

    /// Must be called before the host pushes on the data stack. Native code expects a push only from a callback that is
    /// executing an instruction in the script's place, so any other push invalidates the native frames.
    #[inline]
    pub(crate) fn prepare_raw_push(&mut self) {
        if self.raw.callback.is_none() {
            self.prepare_unexpected_change();
        }
    }

    /// Must be called before the host pops the data stack. Native code expects only that a callback which is executing
    /// an instruction pops that instruction's operands, so any other pop invalidates the native frames.
    #[inline]
    pub(crate) fn prepare_raw_pop(&mut self) {
        if self.raw.callback.is_none_or(|callback| self.core.height() <= callback.floor) {
            self.prepare_unexpected_change();
        }
    }

    /// Prepares for a change by the host that native code does not expect, and must be called before it. It invalidates
    /// the native frames. In a typed host function it also notes the state to return to.
    #[inline(never)]
    pub(crate) fn prepare_unexpected_change(&mut self) {
        self.core.invalidate_native_frames();
        if let Some(callback) = &mut self.raw.callback {
            callback.has_unexpected_change = true;
            return;
        }
        self.is_ready_to_run = false;
        let depth = self.core.depth();
        let is_noted = self.raw.typed_calls.last().is_some_and(|call| call.depth == depth);
        if self.calling.is_some() && !is_noted {
            let base = self.core.height();
            let current = self.core.registers.current;
            self.raw.typed_calls.push(TypedCall { depth, base, current });
        }
    }

    /// Ends a typed host function that has changed the stack or the current object through `Store::raw`. As at a script
    /// function's return, everything above the call's base is dropped except the result, which must have been pushed,
    /// and the current object is restored. `routine` is the callee's index in `Program::routines`.
    #[cold]
    pub(super) fn return_from_typed_call(
        &mut self,
        call: TypedCall,
        routine: u32,
        result: Option<Type>,
    ) -> Result<(), FaultKind> {
        self.core.registers.current = call.current;
        // An override has invalidated the native frames, so native code needs an entry point after the call. Externals
        // invalidate them whenever they create an object, but mostly in code that runs once, so they get none.
        if routine < self.program.bodies {
            self.note_unbalanced(self.core.top().position - WITH_WORD);
        }
        self.bring_back_popped_slots(call.base, result.is_some())?;
        let height = self.core.height() as usize;
        let repaired = ops::repair(&mut self.stack, height, call.base as usize, result)?;
        self.core.set_height(repaired as u32);
        Ok(())
    }

    /// Returns the number of frames in the innermost run.
    pub(crate) fn innermost_depth(&self) -> u32 {
        self.core.depth() - self.floor
    }

    /// Returns the address of the instruction that the innermost script is in, if one is running.
    #[inline]
    pub(crate) fn instruction_address(&self) -> Option<u32> {
        let top = self.core.frames().last()?;
        Some(self.raw.reading_at.unwrap_or(top.position.wrapping_sub(WITH_WORD)))
    }
}

impl<H> State<H> {
    /// Pops a stack entry and reads it as `ty`, for [`RawCall::pop`].
    pub(crate) fn pop_for_host(&mut self, ty: Type) -> Result<Value, Error> {
        self.prepare_raw_pop();
        self.collect_if_due().map_err(Error::Refused)?;
        let position = self.instruction_address().unwrap_or(0);
        let word = self.pop(ty, position).map_err(|failure| {
            match (failure.host_error, failure.cause.kind()) {
                (Some(error), _) => Error::Host(error),
                (None, FaultKind::Waiting) => Error::WaitingObject,
                (None, kind) => Error::Refused(kind),
            }
        })?;
        Ok(self.export(ty, word))
    }

    /// Converts a stack entry to the form that the host sees, without dereferencing it.
    pub(crate) fn operand(&self, entry @ StackEntry { head, data }: StackEntry) -> Operand {
        let Some(ty) = head.ty().filter(|_| head.is_in_range()) else {
            return Operand::Unreadable;
        };
        if head.is_reference() {
            Operand::Reference(self.referent(entry))
        } else {
            Operand::Value(self.export(ty, data))
        }
    }

    /// Returns the variable or the member that a reference names.
    pub(crate) fn referent(&self, reference: StackEntry) -> Variable {
        if reference.head.is_member() {
            return self.member_variable(reference);
        }
        let (symbol, element) = self.program.referent(reference);
        symbol.at(element as usize)
    }
}
