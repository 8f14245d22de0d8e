//! The functions that one unit of code is made from: the one that is compiled, and those that it may inline.
//!
//! Only functions of the same module are inlined, since a unit depends on nothing else. They are known by their
//! indices in that module.

use std::collections::BTreeMap;

use scriptlift_common::flow::Solution;
use scriptlift_runtime::{Assumption, FlowSummary, Irregular};
use scriptlift_ssa::LiftOptions;

use crate::analysis::{FunctionContext, Shape};
use crate::feedback::Speculation;
use crate::program::Part;
use crate::script::{Body, Op};

/// The most instructions in a function that is inlined.
const MAX_INLINED: usize = 160;
/// The most instructions in all the functions that are analysed as candidates for inlining.
const MAX_ANALYSED: usize = 1200;

/// A function that has been analysed.
pub(super) struct Analysed<'a> {
    part: &'a Part,
    body: &'a Body,
    has_own_builtins: bool,
    pub(super) speculation: Option<Speculation>,
    pub(super) shapes: Solution<Shape>,
    pub(super) flow_summary: FlowSummary,
}

impl<'a> Analysed<'a> {
    /// Analyses the function at `index` of a module, with the type feedback and the assumptions that `options` allow.
    /// Fails if the function cannot be compiled.
    pub(super) fn new(
        part: &'a Part,
        index: u32,
        options: &LiftOptions,
    ) -> Result<Self, Irregular> {
        let body = &*part.script.functions[index as usize];
        let allowed = &options.allowed;
        let speculation = if options.is_guided {
            body.feedback.guided_speculation(part.script.guided_types(index))
        } else {
            body.feedback.speculation(allowed)
        };
        let mut context = FunctionContext {
            part,
            body,
            has_own_builtins: true,
            speculation: speculation.as_ref(),
        };
        let is_own = |builtin| allowed.contains(Assumption::Constant(builtin as u32));
        context.has_own_builtins = body.ops.iter().all(|op| match *op {
            Op::Call(call) => context.builtin(call).is_none_or(is_own),
            _ => true,
        });
        let shapes = context.solve()?;
        let callee = |position: u32| match body.ops[position as usize] {
            Op::Call(call) if !call.is_thread && !context.is_pruned(position) => {
                context.likely_callee(call, position)
            }
            _ => None,
        };
        let flow_summary =
            shapes.flow_summary(callee, |position| body.ops[position as usize].may_switch());
        Ok(Self {
            part,
            body,
            has_own_builtins: context.has_own_builtins,
            speculation,
            shapes,
            flow_summary,
        })
    }

    /// Returns the function together with the facts that its code may assume.
    pub(super) fn context(&self) -> FunctionContext<'_> {
        let Self { part, body, has_own_builtins, .. } = *self;
        FunctionContext { part, body, has_own_builtins, speculation: self.speculation.as_ref() }
    }
}

/// Analyses a function, and those that it may inline, which are the small ones whose calls have been seen. Returns them
/// by their indices in the module.
pub(super) fn analyse<'a>(
    part: &'a Part,
    index: u32,
    options: &LiftOptions,
) -> Result<BTreeMap<u32, Analysed<'a>>, Irregular> {
    let own = Analysed::new(part, index, options)?;
    let mut pending =
        if own.context().is_aggressive() { own.flow_summary.callees.clone() } else { Vec::new() };
    let mut bodies = BTreeMap::from([(index, own)]);
    let mut instructions = 0;
    while let Some(callee) = pending.pop() {
        let size = part.script.functions[callee as usize].ops.len();
        if bodies.contains_key(&callee) || size > MAX_INLINED || instructions + size > MAX_ANALYSED
        {
            continue;
        }
        instructions += size;
        if let Ok(analysed) = Analysed::new(part, callee, options)
            && analysed
                .speculation
                .as_ref()
                .is_some_and(|seen| seen.has_reached(0) && seen.is_aggressive())
        {
            pending.extend(&analysed.flow_summary.callees);
            bodies.insert(callee, analysed);
        }
    }
    Ok(bodies)
}

impl Op {
    /// Returns whether other threads can run before the next instruction.
    pub(super) fn may_switch(self) -> bool {
        matches!(
            self,
            Self::Wait | Self::WaitForFrameEnd | Self::WaitTill(_) | Self::WaitTillMatch(_)
        ) || matches!(self, Self::Call(call) if call.is_thread)
    }
}
