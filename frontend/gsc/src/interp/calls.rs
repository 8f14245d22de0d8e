//! Calls and returns.
//!
//! A call turns the marker into `self` and puts the arguments in order, so that they are the start
//! of the callee's frame. The result takes the place of `self`.

use scriptlift_runtime::Limit;
use scriptlift_runtime::abi::Frame;

use super::{Exec, Moved};
use crate::builtins::{Builtin, Invocation};
use crate::cause::{ARGUMENTS_SHOWN, BuiltinCall, Cause, Complaint};
use crate::program::{BUILTIN, Kind, MISSING};
use crate::script::{Call, Link, Op};
use crate::slot::{Slot, Tag};
use crate::world::{Done, HostCall, Request, World, Yield};
use crate::{FaultKind, work};

impl Exec<'_> {
    /// Starts a function: hands it to any override, reports and drops surplus arguments, and clears the other locals.
    #[inline(always)]
    pub(super) fn prologue(&mut self) -> Done {
        let function = self.function;
        if self.world().routes[function as usize].admits == 0 {
            self.world_mut().end_bypass(function);
            if self.execution.is_overridden(function) {
                return Err(Request::Override);
            }
        }
        self.reserve(self.floor)?;
        if self.height() > self.floor {
            self.error(FaultKind::Arguments, |exec| Cause::Arguments {
                given: exec.height() - exec.base - 1,
                locals: exec.floor - exec.base - 1,
            });
        }
        let work = work::of_prologue((self.floor - self.base - 1) as usize);
        if work > 0 {
            self.charge(work);
        }
        for index in self.height()..self.floor {
            self.set_slot(index, Slot::UNDEFINED);
        }
        self.execution.set_height(self.floor);
        Ok(())
    }

    /// Returns from the top frame with a result.
    #[inline(always)]
    pub(super) fn leave(&mut self, result: Slot) -> Moved {
        self.execution.pop();
        self.finish_call(self.base, result);
        Moved::ToFrame
    }

    /// Puts a call's result in the slot `base`, and pops all that is above it.
    #[inline(always)]
    fn finish_call(&mut self, base: u32, result: Slot) {
        self.set_slot(base, result);
        self.execution.set_height(base + 1);
    }

    /// Carries out a call of any form: of a script function or a builtin, by name or by pointer, perhaps as a new
    /// thread.
    #[inline(always)]
    pub(crate) fn call(&mut self, call: Call) -> Done<Moved> {
        let callee = match call.import {
            Some(import) => Slot::new(Tag::Function, self.link(import)),
            None => self.pop()?,
        };
        let receiver = if call.is_method { self.pop()? } else { self.slot(self.base) };
        let base = self.marker()?;
        let outcome = match (callee.expect(Tag::Function), call.import) {
            (Ok(MISSING), Some(import)) => {
                self.execution.set_height(base);
                return self.unresolved(import).map(|()| Moved::On);
            }
            (Ok(builtin @ BUILTIN..), Some(_)) => {
                let receiver = call.is_method.then_some(receiver);
                return self.call_builtin(builtin - BUILTIN, receiver, base).map(|()| Moved::On);
            }
            _ if !matches!(receiver.tag, Tag::Object | Tag::Array) => Err(FaultKind::Type),
            _ if !self.execution.may_call() => Err(FaultKind::Depth),
            _ if call.is_thread && self.world().threads.live >= self.limits.instances => {
                Err(FaultKind::Depth)
            }
            (function, _) => function,
        };
        let Some(function) =
            self.check(outcome, move |exec| exec.failed_call(callee, receiver, call))
        else {
            self.finish_call(base, Slot::UNDEFINED);
            return Ok(Moved::On);
        };
        let function = self.world().routes[function as usize].target;
        self.arrange(base, receiver);
        if call.is_thread {
            return self.spawn(function, base);
        }
        self.execution.top_mut().position = self.position;
        self.execution.push(Frame { function, position: 0, base, extra: 0 });
        Ok(Moved::ToFrame)
    }

    /// Says why a script function cannot be called.
    fn failed_call(&self, callee: Slot, receiver: Slot, call: Call) -> Cause {
        if !matches!(receiver.tag, Tag::Object | Tag::Array) {
            Cause::Receiver(self.describe(receiver))
        } else if !self.execution.may_call() {
            Cause::Limit(Limit::CallDepth.reached(self.limits))
        } else if call.is_thread && self.world().threads.live >= self.limits.instances {
            Cause::Limit(Limit::Instances.reached(self.limits))
        } else {
            Cause::Pointer(self.describe(callee))
        }
    }

    /// Turns a call's operands into the start of a frame: puts `receiver` in the marker's slot, `base`, and reverses
    /// the arguments into their order.
    #[inline(always)]
    fn arrange(&mut self, base: u32, receiver: Slot) {
        let height = self.height();
        let world = self.world_mut();
        world.heap.share(receiver);
        world.stack[base as usize] = receiver;
        world.stack[base as usize + 1..height as usize].reverse();
    }

    /// Moves `self` and the arguments, from the slot `base` up, to a new thread, and yields to it. The scheduler puts
    /// any result in their place.
    fn spawn(&mut self, function: u32, base: u32) -> Done<Moved> {
        if !self.charge(work::ALLOCATION) {
            self.finish_call(base, Slot::UNDEFINED);
            return Ok(Moved::On);
        }
        self.collect_if_due()?;
        let height = self.height();
        let World { stack, heap, threads, intent, .. } = self.world_mut();
        intent.kind = Yield::Start;
        intent.number = threads.create(heap, function, &stack[base as usize..height as usize]);
        self.finish_call(base, Slot::UNDEFINED);
        Err(Request::Yield)
    }

    /// Calls the builtin with the number `builtin`. One that the VM implements itself runs at once. For one of the
    /// host's, this arranges the stack and asks the machine to make the call. `base` is the stack index of the marker
    /// under the arguments.
    fn call_builtin(&mut self, builtin: u32, receiver: Option<Slot>, base: u32) -> Done {
        if let Some(own) = self.world().builtins[builtin as usize] {
            let pops = self.height() - base;
            return self.run_builtin(own, pops - 1, pops);
        }
        if let Some(receiver) = receiver
            && let Err(kind) = self.world().heap.require_entity(receiver)
        {
            return self.fail_method_call(builtin, receiver, base, kind);
        }
        // A function's `self` stays in the caller's frame.
        self.arrange(base, receiver.unwrap_or(Slot::new(Tag::Marker, 0)));
        self.world_mut().host_call = HostCall { builtin, base };
        Err(Request::Builtin)
    }

    /// Reports that the receiver of a builtin method is not a live entity, and gives undefined. `builtin` is the
    /// method's index in the program's builtins. `base` is the stack index of the marker under the arguments, where the
    /// result goes.
    #[cold]
    pub(crate) fn fail_method_call(
        &mut self,
        builtin: u32,
        receiver: Slot,
        base: u32,
        kind: FaultKind,
    ) -> Done {
        self.error(kind, move |exec| Cause::MethodReceiver {
            name: exec.program.builtins[builtin as usize].0.clone(),
            receiver: exec.describe(receiver),
        });
        self.finish_call(base, Slot::UNDEFINED);
        self.collect_if_due()
    }

    /// Runs a builtin that the VM implements itself on the top `count` operands, without popping them. It charges the
    /// cost to the budget, and returns the result, which is undefined after an error has been reported.
    #[inline(always)]
    fn run(&mut self, builtin: Builtin, count: u32) -> Slot {
        let mut call = Invocation::new(self, builtin, count);
        let outcome = builtin.run(&mut call);
        let (work, complaint) = call.finish();
        let result = self.check(outcome, move |exec| {
            let arguments = (0..count).map(|index| exec.peek(index));
            exec.failed_builtin(builtin.name().as_bytes(), arguments, complaint)
        });
        if work > 0 {
            self.charge(work);
        }
        result.unwrap_or_default()
    }

    /// Executes an opcode that acts like a builtin, such as `GetTime`, and replaces its `count` operands by the result.
    /// Unlike a call, it has no marker under its arguments.
    #[inline]
    pub(super) fn intrinsic(&mut self, builtin: Builtin, count: u32) -> Done {
        self.require(count)?;
        self.run_builtin(builtin, count, count)
    }

    /// Runs one of the VM's own builtins, and replaces `pops` slots by its result. They are its arguments, and
    /// any marker under those.
    #[inline(always)]
    pub(crate) fn run_builtin(&mut self, builtin: Builtin, count: u32, pops: u32) -> Done {
        let result = self.run(builtin, count);
        self.execution.set_height(self.execution.height() - pops);
        self.push(result)?;
        self.collect_if_due()
    }

    /// Describes a call of a builtin, the VM's own or the host's, that has failed.
    pub(crate) fn failed_builtin(
        &self,
        name: &[u8],
        arguments: impl ExactSizeIterator<Item = Slot>,
        complaint: Option<(u32, Complaint)>,
    ) -> Cause {
        let count = arguments.len() as u32;
        let arguments = arguments.take(ARGUMENTS_SHOWN).map(|value| self.describe(value)).collect();
        Cause::Builtin(BuiltinCall { name: name.into(), arguments, count, complaint })
    }

    /// Reports that the host has not bound the builtin that the last instruction calls, and pushes undefined.
    #[cold]
    pub(crate) fn unbound_builtin(&mut self) -> Done {
        match self.routine().body.ops[self.position as usize - 1] {
            Op::Call(Call { import: Some(import), .. }) => self.unresolved(import),
            _ => unreachable!("a builtin is called through an import"),
        }
    }

    /// Reports that an import is unresolved, and pushes undefined. `word` is the import's index among the module's link
    /// words.
    #[cold]
    pub(crate) fn unresolved(&mut self, word: u32) -> Done {
        self.error(FaultKind::Unresolved, move |exec| {
            let module = exec.routine().module;
            let part = &exec.program.modules[module as usize].part;
            let Link::Import(index) = part.script.links[word as usize] else {
                unreachable!("only an import can be unresolved")
            };
            let import = &part.script.imports[index as usize].import;
            Cause::Unresolved {
                import: import.clone(),
                namesake: exec.program.exports.namesake(module, import),
                is_builtin: part.kinds[index as usize] != Kind::Missing,
            }
        });
        self.push(Slot::UNDEFINED)
    }
}
