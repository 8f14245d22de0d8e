//! Calls and returns.
//!
//! A call turns the marker into `self` and puts the arguments in order, so that they are the start
//! of the callee's frame. The result takes the place of `self`.

use scriptlift_runtime::HostError;
use scriptlift_runtime::abi::Frame;

use super::{Done, Exec, Moved, Request};
use crate::FaultKind;
use crate::builtins::{Builtin, Invocation};

use crate::machine::{HostCall, World, Yield};
use crate::program::{BUILTIN, MISSING};
use crate::script::{Call, Link};
use crate::slot::{Slot, Tag};

impl Exec<'_> {
    #[inline(always)]
    pub(super) fn prologue(&mut self) -> Done {
        if self.world().routes[self.function as usize].admits == 0 {
            return Err(Request::Override);
        }
        self.reserve(self.floor)?;
        if self.height() > self.floor {
            self.error(FaultKind::Arguments);
        }
        (self.height()..self.floor).for_each(|index| self.set_slot(index, Slot::UNDEFINED));
        self.thread.context.height = self.floor;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, result: Slot) -> Moved {
        self.thread.pop();
        self.finish_call(self.base, result);
        Moved::ToFrame
    }

    #[inline(always)]
    fn finish_call(&mut self, base: u32, result: Slot) {
        self.set_slot(base, result);
        self.thread.context.height = base + 1;
    }

    #[inline(always)]
    pub(crate) fn call(&mut self, call: Call) -> Done<Moved> {
        let callee = match call.import {
            Some(import) => Ok(self.link(import)),
            None => self.pop()?.expect(Tag::Function),
        };
        let receiver = if call.is_method { self.pop()? } else { self.slot(self.base) };
        let base = self.marker()?;
        let outcome = match (callee, call.import) {
            (Ok(MISSING), Some(import)) => {
                self.thread.context.height = base;
                return self.unresolved(import).map(|()| Moved::On);
            }
            (Ok(builtin @ BUILTIN..), Some(import)) => {
                let receiver = call.is_method.then_some(receiver);
                return self
                    .call_builtin(import, builtin - BUILTIN, receiver, base)
                    .map(|()| Moved::On);
            }
            _ if !matches!(receiver.tag, Tag::Object | Tag::Array) => Err(FaultKind::Type),
            _ if !self.thread.may_call() => Err(FaultKind::Depth),
            _ if call.is_thread && self.world().threads.live >= self.limits.instances => {
                Err(FaultKind::Depth)
            }
            _ => callee,
        };
        let Some(function) = self.check(outcome) else {
            self.finish_call(base, Slot::UNDEFINED);
            return Ok(Moved::On);
        };
        let function = self.world().routes[function as usize].target;
        self.arrange(base, receiver);
        if call.is_thread {
            return self.spawn(function, base);
        }
        self.thread.top_mut().position = self.position;
        self.thread.push(Frame { function, position: 0, base, extra: 0 });
        Ok(Moved::ToFrame)
    }

    #[inline(always)]
    fn arrange(&mut self, base: u32, receiver: Slot) {
        let (height, world) = (self.height(), self.world_mut());
        world.heap.share(receiver);
        world.stack[base as usize] = receiver;
        world.stack[base as usize + 1..height as usize].reverse();
    }

    /// Moves what has been arranged to a new thread. The scheduler puts any result in its place.
    fn spawn(&mut self, function: u32, base: u32) -> Done<Moved> {
        self.collect_if_due()?;
        let height = self.height();
        let World { stack, heap, threads, intent, .. } = self.world_mut();
        (intent.kind, intent.number) =
            (Yield::Start, threads.create(heap, function, &stack[base as usize..height as usize]));
        self.finish_call(base, Slot::UNDEFINED);
        Err(Request::Yield)
    }

    fn call_builtin(
        &mut self,
        import: u32,
        builtin: u32,
        receiver: Option<Slot>,
        base: u32,
    ) -> Done {
        let outcome = match (
            self.world().builtins[builtin as usize],
            receiver.map(|receiver| self.world().heap.require_entity(receiver)),
        ) {
            (Some(own), _) => self.run(own, self.height() - base - 1),
            (None, Some(Err(kind))) => Err(kind),
            (None, _) => {
                self.arrange(base, receiver.unwrap_or(self.slot(self.base)));
                self.world_mut().host_call = HostCall { import, builtin, base };
                return Err(Request::Builtin);
            }
        };
        let result = self.check(outcome).unwrap_or_default();
        self.finish_call(base, result);
        self.collect_if_due()
    }

    /// Reports the error of a builtin that cannot be called, and gives undefined.
    #[cold]
    pub(crate) fn fail_call(&mut self, base: u32, kind: FaultKind) -> Done {
        self.error(kind);
        self.finish_call(base, Slot::UNDEFINED);
        self.collect_if_due()
    }

    #[inline(always)]
    fn run(&mut self, builtin: Builtin, count: u32) -> Result<Slot, FaultKind> {
        builtin.run(&mut Invocation { exec: self, count })
    }

    #[inline]
    pub(crate) fn intrinsic(&mut self, builtin: Builtin, count: u32) -> Done {
        self.require(count)?;
        let outcome = self.run(builtin, count);
        self.thread.context.height -= count;
        self.push_outcome(outcome)?;
        self.collect_if_due()
    }

    /// Reports an import that is nothing, and pushes undefined.
    #[cold]
    pub(crate) fn unresolved(&mut self, word: u32) -> Done {
        let script = &self.program.modules[self.routine().module as usize].part.script;
        self.error_with(FaultKind::Unresolved, &|| match script.links[word as usize] {
            Link::Import(import) => {
                Some(HostError::new(script.imports[import as usize].import.to_string()))
            }
            _ => None,
        });
        self.push(Slot::UNDEFINED)
    }
}
