//! Checks a thread from a save against the types that analysis has found, since native code does not test the types
//! that it knows statically.

use hashbrown::HashMap;
use scriptlift_common::flow::Solution;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{BAD_FRAME, BAD_SLOTS, SaveError, require};

use crate::Program;
use crate::analysis::{FunctionContext, RECEIVER, Shape};
use crate::script::Op;
use crate::slot::{Slot, Types};
use crate::world::{ScriptThread, Status, Wants};

/// Which native code may safely run a restored thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AllowedCode {
    Any,
    /// Only code that makes no assumption about the VM's own builtins may run the thread. The thread holds a value that
    /// only a host's replacement for one of them could have returned.
    WithoutBuiltinAssumptions,
}

/// Checks restored threads, and caches the analysis of their functions.
pub(super) struct Inspector<'a> {
    program: &'a Program,
    /// The result of analysis, by function and by whether the VM's own builtins are assumed. It is `None` for an
    /// irregular function.
    shapes: HashMap<(u32, bool), Option<Solution<Shape>>>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self { program, shapes: HashMap::new() }
    }

    /// Checks that each of a thread's frames has stopped where a frame can, with slots of the types that its code
    /// expects. Returns which native code may run the thread.
    pub(super) fn check(&mut self, script_thread: &ScriptThread) -> Result<AllowedCode, SaveError> {
        let frames = script_thread.frames.frames();
        let mut allowed = AllowedCode::Any;
        require(frames.first().is_some_and(|first| first.base == 0), BAD_FRAME)?;
        for (index, &frame) in frames.iter().enumerate() {
            let body = &self.program.functions[frame.function as usize].body;
            let callee = frames.get(index + 1);
            let top = callee.map_or(script_thread.frames.height(), |callee| callee.base);
            let slots =
                script_thread.values().get(frame.base as usize..top as usize).unwrap_or_default();
            let Some([receiver, locals @ ..]) = slots.get(..=body.locals.len()) else {
                return Err(SaveError::Impossible(BAD_SLOTS));
            };
            require(
                RECEIVER.has(receiver.tag) && locals.iter().all(|local| Types::ANY.has(local.tag)),
                BAD_SLOTS,
            )?;

            // The number of values that the frame will be given before it continues, if that is fixed.
            let awaited = match (
                body.ops.get(frame.position.wrapping_sub(1) as usize),
                callee,
                script_thread.status,
            ) {
                (Some(Op::Call(_)), Some(_), _) => Some(1),
                (
                    Some(&Op::WaitTill(Some(takes))),
                    None,
                    Status::Waiting { wants: Wants::Exactly(count), .. },
                ) if takes == count => Some(count.into()),
                (Some(Op::WaitTill(_)), None, Status::Waiting { wants: Wants::All, .. }) => None,
                (
                    Some(Op::WaitTillMatch(_)),
                    None,
                    Status::Waiting { wants: Wants::Matching(_), .. },
                ) => Some(0),
                (
                    Some(
                        Op::Call(_)
                        | Op::Wait
                        | Op::WaitForFrameEnd
                        | Op::WaitTill(_)
                        | Op::WaitTillMatch(_),
                    ),
                    None,
                    Status::Queued(_),
                ) => Some(0),
                _ => return Err(SaveError::Impossible(BAD_FRAME)),
            };
            if !self.admits(frame, slots, awaited, true) {
                require(self.admits(frame, slots, awaited, false), BAD_SLOTS)?;
                allowed = AllowedCode::WithoutBuiltinAssumptions;
            }
        }
        Ok(allowed)
    }

    /// Returns whether `slots`, followed by `awaited` values of any type, are what a frame's code expects at its
    /// position. An irregular function is never compiled, so it accepts anything. `has_own_builtins` says whether the
    /// analysis may assume that the host has not replaced the VM's own builtins.
    fn admits(
        &mut self,
        frame: Frame,
        slots: &[Slot],
        awaited: Option<usize>,
        has_own_builtins: bool,
    ) -> bool {
        let routine = &self.program.functions[frame.function as usize];
        let context = FunctionContext {
            part: &self.program.modules[routine.module as usize].part,
            body: &routine.body,
            has_own_builtins,
            speculation: None,
        };
        let Some(shapes) = self
            .shapes
            .entry((frame.function, has_own_builtins))
            .or_insert_with(|| context.solve().ok())
        else {
            return true;
        };
        let expected = shapes
            .facts
            .get(&frame.position)
            .and_then(|shape| shape.slots.split_at_checked(slots.len()));
        expected.is_some_and(|(present, rest)| {
            present.iter().zip(slots).all(|(types, slot)| types.has(slot.tag))
                && Some(rest.len()) == awaited
                && rest.iter().all(|&types| types == Types::ANY)
        })
    }
}
