//! Prologues, calls and returns.

use scriptlift_runtime::Assumption;
use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{Callee, Comparison, Dialect, Flow};

use super::cases::OpGroup;
use super::heap::Memory;
use super::operand::Operand;
use super::{Lifter, Translator};
use crate::analysis::RECEIVER;
use crate::machine::HelperId;
use crate::program::Kind;
use crate::script::Call;
use crate::slot::Tag;
use crate::work;

impl OpGroup<'_> {
    /// Translates a function's prologue, which sets the locals after the arguments to undefined. It takes a side exit
    /// if there are too many arguments, or if the function is overridden or its redirection is being bypassed.
    pub(super) fn prologue(self, lifter: &mut Lifter) -> Flow {
        let locals = self.context.body.locals.len() as u32;
        let height = lifter.height();
        let admits = Memory::admits(lifter);
        // The interpreter reports surplus arguments, and calls what has replaced the function.
        let fits = lifter.compare(Comparison::Ule, height, admits);
        lifter.guard(fits, ExitReason::Rare);
        self.charge_work(lifter, work::of_prologue(locals as usize));
        // However many arguments there are, this clears all the locals after them.
        let arguments = lifter.known_height().map_or(0, |height| height - 1);
        let undefined = Operand::constant(lifter, Tag::Undefined, 0);
        for _ in arguments..locals {
            lifter.push(undefined);
        }
        lifter.grow(0);
        lifter.set_height(1 + locals);
        self.fall_through()
    }

    /// Translates a return. Without `has_result`, the result is undefined.
    pub(super) fn leave(self, lifter: &mut Lifter, has_result: bool) -> Flow {
        let result = if has_result {
            self.peek(lifter, 0).loaded(lifter)
        } else {
            Operand::constant(lifter, Tag::Undefined, 0)
        };
        lifter.leave_only([result]);
        Flow::Return
    }

    /// Translates a call of any form. A likely callee in the same module is guarded, and then inlined or called
    /// directly.
    pub(super) fn call(self, lifter: &mut Lifter, translator: &mut Translator, call: Call) -> Flow {
        let pointers = u32::from(call.import.is_none());
        let arguments = u32::from(call.arguments);
        let above = pointers + u32::from(call.is_method);
        let pops = above + arguments + 1;
        if let Some(Kind::Builtin(Some(builtin))) =
            call.import.map(|import| self.context.kind(import))
        {
            let may_be_replaced = !lifter.try_assume(Assumption::Constant(builtin as u32));
            return self.intrinsic(lifter, builtin, arguments, pops, may_be_replaced);
        } else if call.is_thread {
            self.delegate(lifter, pops, 1);
            return self.resume(lifter);
        } else if let Some(import) = call.import
            && self.context.kind(import) == Kind::Builtin(None)
        {
            return self.call_host(lifter, call, import);
        }
        // A call that fails is left to the interpreter, which hands back where it would have returned.
        let function = match call.import {
            Some(import) if self.context.kind(import) != Kind::Script => {
                return self.delegate(lifter, pops, 1);
            }
            Some(import) => self.memory.link(lifter, import),
            None => {
                let pointer = self.peek(lifter, 0);
                let is_function = pointer.is(lifter, Tag::Function);
                lifter.guard(is_function, ExitReason::Fault);
                pointer.word(lifter)
            }
        };
        let target = Memory::target(lifter, function);
        // A function of the same module is inlined, or its call is deferred, if the call still goes there.
        let neighbour = self.context.likely_callee(call, self.first).filter(|&callee| {
            let is_quiet = translator
                .flow_summary(callee)
                .is_some_and(|flow_summary| !flow_summary.calls_host);
            is_quiet
                || lifter.should_unroll(translator, callee)
                || lifter.may_inline_alone(translator, callee)
        });
        if let Some(callee) = neighbour {
            let number = lifter.number_of(callee);
            let is_unreplaced = lifter.compare(Comparison::Eq, target, number);
            let reason =
                if self.context.is_aggressive() { ExitReason::Miss } else { ExitReason::Rare };
            lifter.guard(is_unreplaced, reason);
        }
        let mut receiver = self.local(lifter, 0);
        if call.is_method {
            receiver = self.peek(lifter, pointers);
            let is_receiver = receiver.is(lifter, RECEIVER);
            lifter.guard(is_receiver, ExitReason::Fault);
            // An array that is `self` has been shared by the call that made it so.
            let is_shared =
                receiver.is_read_from(self.memory.local(0)) || !receiver.types.has(Tag::Array);
            receiver.types = receiver.types & RECEIVER;
            self.memory.share_unless(lifter, is_shared, receiver);
        }

        let receiver = receiver.loaded(lifter);
        self.arrange(lifter, call, receiver);
        let height = arguments + 1;
        let extra = Some(lifter.int(0));
        let callee = Callee {
            function: neighbour.unwrap_or(0),
            start: 0,
            parameters: height,
            below: 0,
            height,
            results: 1,
            extra,
        };
        match neighbour {
            Some(function) if lifter.may_inline_alone(translator, function) => {
                return lifter.inline_alone(translator, callee, self.next);
            }
            Some(_) => return lifter.call_unrolled_or_deferred(translator, callee, self.next),
            None => {}
        }
        lifter.call_indirect(target, callee, self.next)
    }

    /// Replaces all that a call pops by `receiver` and then the arguments, in order.
    fn arrange(self, lifter: &mut Lifter, call: Call, receiver: Operand) {
        let above = u32::from(call.import.is_none()) + u32::from(call.is_method);
        let arguments = u32::from(call.arguments);
        let mut slots = vec![receiver];
        for depth in above..above + arguments {
            slots.push(self.peek(lifter, depth).loaded(lifter));
        }
        lifter.stack.discard(above + arguments + 1);
        for slot in slots {
            lifter.push(slot);
        }
    }

    /// Translates a call of the host's builtin or method whose number the linker has put in the module's link word with
    /// the index `import`.
    fn call_host(self, lifter: &mut Lifter, call: Call, import: u32) -> Flow {
        // A function's `self` stays in the caller's frame.
        let receiver = if call.is_method {
            self.peek(lifter, 0).loaded(lifter)
        } else {
            Operand::constant(lifter, Tag::Marker, 0)
        };
        self.arrange(lifter, call, receiver);
        let helper = if call.is_method { HelperId::Method } else { HelperId::Builtin };
        let arguments = [self.memory.link(lifter, import), lifter.word(call.arguments.into())];
        self.call_helper(lifter, helper, &arguments, u32::from(call.arguments) + 1, 1)
    }
}
