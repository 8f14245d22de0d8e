//! Checks a thread that comes from outside against what analysis has found, since native code does
//! not test the types that it knows.

use hashbrown::HashMap;
use scriptlift_common::flow::Solution;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{BAD_FRAME, BAD_SLOTS, SaveError, require};

use crate::Program;
use crate::analysis::{RECEIVER, Shape, Subject};
use crate::machine::{Status, Strand, Wants};
use crate::script::Op;
use crate::slot::{Slot, Types};

/// The native code that may run a thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    AllCode,
    /// It holds a value that only a host's version of one of the VM's own builtins could have given.
    PlainCode,
}

pub(super) struct Inspector<'a> {
    program: &'a Program,
    /// By function, and by whether the VM's own builtins are taken for granted. An irregular function
    /// has none.
    shapes: HashMap<(u32, bool), Option<Solution<Shape>>>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self { program, shapes: HashMap::new() }
    }

    pub(super) fn check(&mut self, strand: &Strand) -> Result<Fit, SaveError> {
        let (frames, mut fit) = (strand.frames.frames(), Fit::AllCode);
        require(frames.first().is_some_and(|first| first.base == 0), BAD_FRAME)?;
        for (index, &frame) in frames.iter().enumerate() {
            let (body, callee) =
                (&self.program.functions[frame.function as usize].body, frames.get(index + 1));
            let top = callee.map_or(strand.frames.height(), |callee| callee.base);
            let slots = strand.values().get(frame.base as usize..top as usize).unwrap_or_default();
            let Some([receiver, locals @ ..]) = slots.get(..=body.locals.len()) else {
                return Err(SaveError::Impossible(BAD_SLOTS));
            };
            require(
                RECEIVER.has(receiver.tag) && locals.iter().all(|local| Types::ANY.has(local.tag)),
                BAD_SLOTS,
            )?;

            // How many values it will be given before it goes on.
            let awaited = match (
                body.ops.get(frame.position.wrapping_sub(1) as usize),
                callee,
                strand.status,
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
                fit = Fit::PlainCode;
            }
        }
        Ok(fit)
    }

    /// Whether some slots, and then so many of any type, are what a frame's code expects.
    fn admits(
        &mut self,
        frame: Frame,
        slots: &[Slot],
        awaited: Option<usize>,
        has_own_builtins: bool,
    ) -> bool {
        let routine = &self.program.functions[frame.function as usize];
        let subject = Subject {
            part: &self.program.modules[routine.module as usize].part,
            body: &routine.body,
            has_own_builtins,
            speculation: None,
        };
        let Some(shapes) = self
            .shapes
            .entry((frame.function, has_own_builtins))
            .or_insert_with(|| subject.solve().ok())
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
