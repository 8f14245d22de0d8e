//! The host's raw access to the data stack, the position and the current object.
//!
//! A *raw callback* finishes an instruction in the script's place: a naked function, a trap, a member's setter or a
//! naked error policy. What it does lasts. Native code goes on after one that has only replaced the instruction's
//! operands by its results. Any other change *disturbs* native code, which may hold the rest in registers.
//!
//! A typed host function has raw access too, but it ends as a script function does: with the stack repaired, and
//! the current object put back. Between runs, the stack and the current object stay as the host leaves them.

use std::sync::Arc;

use scriptlift_common::recording::Recorded;
use scriptlift_runtime::{Assumption, Binding, HostError, Recovery, in_host_float_mode, lend};

use super::record::Callback;
use super::{Action, State, work};
use crate::entry::Entry;
use crate::fault::Failure;
use crate::program::WITH_WORD;
use crate::{Fault, FaultKind, RawCall, Symbol, Type, ops};

pub(crate) type RawFn<H> = dyn Fn(&mut RawCall<H>, Symbol) -> Result<(), HostError> + Send + Sync;
pub(crate) type RawFaultFn<H> = dyn Fn(&mut RawCall<H>, &Fault) -> Recovery + Send + Sync;

pub(crate) struct Raw<H> {
    /// The naked functions, by routine. It ends at the last that has been bound.
    naked: Vec<Binding<RawFn<H>>>,
    /// The error policy, if it is naked.
    pub(crate) on_fault: Option<Arc<RawFaultFn<H>>>,
    /// Where that policy has last asked the script to go on.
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
    /// Whether a routine has a naked function.
    #[inline]
    pub(super) fn is_naked(&self, routine: u32) -> bool {
        self.naked.get(routine as usize).is_some_and(Binding::is_bound)
    }

    pub(super) fn remove_naked(&mut self, routine: u32) {
        if let Some(binding) = self.naked.get_mut(routine as usize) {
            *binding = Binding::default();
        }
    }
}

/// An instruction that a raw callback finishes, and what the callback is expected to do to the stack.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) position: u32,
    pub(super) size: u32,
    pub(super) pops: u32,
    pub(super) pushes: u32,
}

/// A raw callback in progress.
#[derive(Clone, Copy)]
pub(crate) struct RawCallback {
    /// Where the script will go on.
    pub(crate) resume_at: u32,
    /// The height of the stack without the instruction's operands.
    floor: u32,
    has_disturbed: bool,
}

/// The state in which a typed host function has found the machine, once its arguments had been popped.
pub(super) struct TypedCall {
    /// The number of frames under it.
    pub(super) depth: u32,
    pub(super) base: u32,
    pub(super) current: u32,
}

impl<H> State<H> {
    pub(crate) fn bind_naked(&mut self, routine: u32, function: Box<RawFn<H>>) {
        self.bind(routine, None);
        self.memory.recorder.action(Action::BindNaked, self.symbol_of(routine));
        let naked = &mut self.raw.naked;
        naked.resize_with(naked.len().max(routine as usize + 1), Binding::default);
        naked[routine as usize] = Binding::new(function);
        self.core.invalidate(Assumption::PlainCall(routine));
        match routine < self.program.bodies {
            true => self.review(routine),
            false => self.core.invalidate(Assumption::Bound(routine)),
        }
    }

    /// Finishes the call at `position` with the naked function of its routine, which must have one.
    #[inline(always)]
    pub(super) fn call_naked(&mut self, routine: u32, position: u32) -> Result<(), Failure> {
        let callee = self.program.routines[routine as usize];
        let pushes = callee.result.is_some().into();
        let site = Site { position, size: WITH_WORD, pops: callee.parameters, pushes };
        let outcome = self.call_raw_binding(
            site,
            |state| &state.raw.naked[routine as usize],
            Symbol(callee.symbol),
        );
        if outcome.is_err()
            && let Some(ty) = callee.result
        {
            // Any host call that fails gives its default result, if there is room for that.
            let _ = self.push(Entry::value(ty, 0));
        }
        outcome
    }

    /// Finishes an instruction of the top frame with the naked function or the trap that `choose` picks.
    #[inline(always)]
    pub(super) fn call_raw_binding(
        &mut self,
        site: Site,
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

    /// Finishes an instruction of the top frame with a raw callback. After a failure the frame is at that instruction.
    #[inline(always)]
    pub(super) fn call_raw(
        &mut self,
        site: Site,
        callback: impl FnOnce(&mut RawCall<H>) -> Result<(), HostError>,
    ) -> Result<(), Failure> {
        if let Err(cause) = self.charge(work::CALLBACK) {
            self.core.top_mut().position = site.position;
            return Err(cause.into());
        }
        let (outcome, ended) = self.lend_raw(site, callback);
        outcome?;
        self.core.top_mut().position = ended.resume_at;
        if ended.has_disturbed || self.core.height() != ended.floor + site.pushes {
            self.core.invalidate_native_frames();
            self.note_unbalanced(site.position);
        } else if ended.resume_at != site.position + site.size {
            self.note_jump(site.position, ended.resume_at);
        }
        Ok(())
    }

    /// Runs a raw callback, and leaves the top frame at its instruction.
    #[inline(always)]
    pub(super) fn lend_raw<R>(
        &mut self,
        site: Site,
        callback: impl FnOnce(&mut RawCall<H>) -> R,
    ) -> (R, RawCallback) {
        // A stack trace takes every frame to be just past a call.
        self.core.top_mut().position = site.position + WITH_WORD;
        self.raw.callback = Some(RawCallback {
            resume_at: site.position + site.size,
            floor: self.core.height().saturating_sub(site.pops),
            has_disturbed: false,
        });
        let result = in_host_float_mode(|| callback(RawCall::of(self)));
        self.core.top_mut().position = site.position;
        (result, self.raw.callback.take().expect("a nested run puts it back"))
    }

    /// Must come before the host pushes an entry.
    #[inline]
    pub(crate) fn prepare_raw_push(&mut self) {
        if self.raw.callback.is_none() {
            self.disturb();
        }
    }

    /// Must come before the host pops an entry.
    #[inline]
    pub(crate) fn prepare_raw_pop(&mut self) {
        if self.raw.callback.is_none_or(|callback| self.core.height() <= callback.floor) {
            self.disturb();
        }
    }

    /// Must come before a change of the host's that native code does not expect.
    #[inline(never)]
    pub(crate) fn disturb(&mut self) {
        self.core.invalidate_native_frames();
        if let Some(callback) = &mut self.raw.callback {
            callback.has_disturbed = true;
            return;
        }
        self.is_ready_to_run = false;
        let depth = self.core.depth();
        let is_noted = self.raw.typed_calls.last().is_some_and(|call| call.depth == depth);
        if self.calling.is_some() && !is_noted {
            let (base, current) = (self.core.height(), self.core.registers.current);
            self.raw.typed_calls.push(TypedCall { depth, base, current });
        }
    }

    /// Ends a typed host function that has used raw access, as a script function returns. Its result has been pushed.
    #[cold]
    pub(super) fn return_from_typed_call(
        &mut self,
        call: TypedCall,
        routine: u32,
        result: Option<Type>,
    ) -> Result<(), FaultKind> {
        self.core.registers.current = call.current;
        // An override has disturbed native code, which then needs an entry after it. Externals do so whenever they
        // make an object, mostly in code that runs once.
        if routine < self.program.bodies {
            self.note_unbalanced(self.core.top().position - WITH_WORD);
        }
        self.bring_back_popped_slots(call.base, result.is_some())?;
        let height = self.core.height() as usize;
        let repaired = ops::repair(&mut self.stack, height, call.base as usize, result)?;
        self.core.set_height(repaired as u32);
        Ok(())
    }

    /// The number of frames in the innermost run.
    pub(crate) fn innermost_depth(&self) -> u32 {
        self.core.depth() - self.floor
    }

    /// The address of the instruction that the innermost script is in, if one is running.
    #[inline]
    pub(crate) fn instruction_address(&self) -> Option<u32> {
        let top = self.core.frames().last()?;
        Some(self.raw.reading_at.unwrap_or(top.position.wrapping_sub(WITH_WORD)))
    }
}
