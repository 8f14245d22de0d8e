//! Waits and notifies.

use std::mem::offset_of;

use scriptlift_ssa::{Comparison, Flow, UnaryOp, Value};

use super::Lifter;
use super::cases::{Cases, OpGroup, Tests};
use super::heap::Memory;
use crate::machine::HelperId;
use crate::script::Op;
use crate::slot::Tag;
use crate::world::{Intent, Yield};

/// No wait up to this many seconds can fail, at any rate of ticks.
const SAFE_SECONDS: f32 = 16_384.0;

impl OpGroup<'_> {
    /// Continues with the next instruction, and makes that an entry point. The machine's state must be in memory.
    pub(super) fn resume(self, lifter: &mut Lifter) -> Flow {
        lifter.continue_at_entry(self.next, lifter.stack.height());
        self.fall_through()
    }

    /// Translates any kind of wait: stores what the thread waits for as its [`Intent`], and yields. Operands that fail
    /// the inline tests are delegated to the interpreter.
    pub(super) fn wait(self, lifter: &mut Lifter, op: Op) -> Flow {
        let (kind, pops, count) = match op {
            Op::Wait => (Yield::Seconds, 1, 0),
            Op::WaitTill(takes) => (Yield::Arguments, 2, takes.unwrap_or(0)),
            Op::WaitTillMatch(values) => (Yield::Match, 2, values),
            _ => (Yield::FrameEnd, 0, 0),
        };
        let pushes = if kind == Yield::Arguments { count.into() } else { 0 };
        let mut stack = lifter.stack.clone();
        let mut cases = Cases::new(lifter);
        cases.divert(lifter, |lifter, tests| {
            let mut fields = vec![
                (offset_of!(Intent, kind), lifter.word(kind as u32)),
                (offset_of!(Intent, number), lifter.word(count.into())),
            ];
            match pops {
                1 => fields[1].1 = self.safe_seconds(lifter, tests)?,
                2 => fields.extend(
                    [offset_of!(Intent, object), offset_of!(Intent, event)]
                        .into_iter()
                        .zip(self.event(lifter, tests)?),
                ),
                _ => {}
            }
            for (offset, value) in fields {
                lifter.store(Memory::intent(offset), value);
            }
            lifter.stack.discard(pops);
            lifter.suspend_to(self.next);
            Some(())
        });
        if cases.divert_rest(lifter, |lifter| _ = self.delegate(lifter, pops, pushes)) {
            return self.resume(lifter);
        }
        stack.discard(pops);
        let height = stack.height().plus(pushes as i32).expect("heights are small");
        lifter.open_for_driver(self.next, height);
        self.fall_through()
    }

    /// Tests that the top operand is a number of seconds for which a wait cannot fail, and returns its bits as a float.
    /// Returns `None` if the tests are known at compile time to fail.
    fn safe_seconds(self, lifter: &mut Lifter, tests: &mut Tests) -> Option<Value> {
        let seconds = self.peek(lifter, 0).as_number(lifter, tests)?;
        // The bits of floats that are not negative are in the same order as they are.
        let bits = lifter.unary(UnaryOp::ToBits, seconds);
        let is_safe = lifter.compare_const(Comparison::Ule, bits, SAFE_SECONDS.to_bits().into());
        tests.require(lifter, is_safe).map(|()| bits)
    }

    /// Tests that the top two operands are an object and an event's string, and returns their handles. Returns `None`
    /// if the tests are known at compile time to fail.
    fn event(self, lifter: &mut Lifter, tests: &mut Tests) -> Option<[Value; 2]> {
        Some([
            self.peek(lifter, 0).require(lifter, tests, Tag::Object)?,
            self.peek(lifter, 1).require(lifter, tests, Tag::String)?,
        ])
    }

    /// Translates `notify`. If the operands are an object and a string, it calls the helper that delivers the event.
    /// Otherwise the interpreter's code reports the error.
    pub(super) fn notify(self, lifter: &mut Lifter) -> Flow {
        let values = self.shape.above_marker().expect("analysis has found it");
        let mut cases = Cases::new(lifter);
        // What lies underneath is then the same on both paths.
        let mut stack = lifter.stack.clone();
        cases.add(lifter, |lifter, tests| {
            let [object, event] = self.event(lifter, tests)?;
            let count = lifter.word(values - 2);
            lifter.stack.discard(2);
            self.call_helper(lifter, HelperId::Notify, &[object, event, count], values - 1, 0);
            stack.discard(values + 1);
            lifter.stack = stack;
            Some(())
        });
        cases.or_delegate(lifter, self, values + 1, 0)
    }
}
