//! Decides whether a function is regular, and what types its slots can have.
//!
//! A *shape* is the height of a frame, with the set of possible types of each slot. In a *regular* function the stack
//! has one height and one set of markers at each instruction, each call has its declared arguments, every local is
//! declared, and F and R are used only right after they are set. Only regular functions are compiled.

mod results;

use scriptlift_common::flow::{self, Cause, Fact, Solution};
use scriptlift_runtime::{Height, Irregular};
use smallvec::{SmallVec, smallvec};

use crate::builtins::Builtin;
use crate::feedback::Speculation;
use crate::ops::Unary;
use crate::program::{Kind, Part};
use crate::script::{Body, Call, Link, Local, Op, Selector, Variable};
use crate::slot::{Tag, Types};

const MAX_OPERANDS: usize = 256;
/// The most cases in a regular function's switch. Native code tests them one by one.
const MAX_CASES: usize = 1024;
const MARKER: Types = Types::of(&[Tag::Marker]);
/// The types that `self` can have.
pub(crate) const RECEIVER: Types = Types::of(&[Tag::Object, Tag::Array]);

/// The possible types of each of a frame's slots, before one instruction.
#[derive(Clone)]
pub(crate) struct Shape {
    pub(crate) slots: Vec<Types>,
    /// The index at which the operands start.
    floor: usize,
    /// After `&&` or `||`, the position of the successor that gets an int on top.
    kept_for: Option<u32>,
}

/// A function to analyse or compile, with the facts that its code may assume.
#[derive(Clone, Copy)]
pub(crate) struct FunctionContext<'a> {
    pub(crate) part: &'a Part,
    pub(crate) body: &'a Body,
    /// Whether the code may assume that the host has not replaced the VM's own builtins.
    pub(crate) has_own_builtins: bool,
    /// The type feedback that the code guards and then relies on, if there is any.
    pub(crate) speculation: Option<&'a Speculation>,
}

impl Fact for Shape {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        let markers = |shape: &Self| {
            shape.slots.iter().map(|&types| types == MARKER).collect::<SmallVec<[bool; 64]>>()
        };
        if markers(self) != markers(other) {
            return Err("has stacks of two shapes");
        }
        let mut has_changed = false;
        for (mine, &theirs) in self.slots.iter_mut().zip(&other.slots) {
            let joined = *mine | theirs;
            has_changed |= joined != *mine;
            *mine = joined;
        }
        Ok(has_changed)
    }

    fn toward(&self, successor: u32) -> Option<Self> {
        let kept = (self.kept_for? == successor).then_some(Types::INT);
        Some(Self {
            slots: self.slots.iter().copied().chain(kept).collect(),
            kept_for: None,
            ..*self
        })
    }

    fn height(&self) -> Height {
        Height::Exactly(self.slots.len() as u32)
    }
}

impl Shape {
    /// Returns the number of operands, which are the slots above `self` and the locals.
    pub(crate) fn operands(&self) -> u32 {
        (self.slots.len() - self.floor) as u32
    }

    /// Pops the top operand and returns its possible types. Fails if there is none, or if it is the marker that starts
    /// a call's arguments.
    fn pop(&mut self) -> Result<Types, Cause> {
        let has_any = self.operands() > 0;
        self.slots.pop_if(|top| has_any && *top != MARKER).ok_or("pops a value that is not there")
    }

    /// Pops `count` operands, and fails if one is missing or is a call's marker.
    fn discard(&mut self, count: u32) -> Result<(), Cause> {
        for _ in 0..count {
            self.pop()?;
        }
        Ok(())
    }

    /// Returns the number of values above the newest marker (the stack entry that starts a call's arguments), or `None`
    /// if there is no marker.
    pub(crate) fn above_marker(&self) -> Option<u32> {
        self.slots.iter().rev().position(|&types| types == MARKER).map(|count| count as u32)
    }

    /// Pops the newest marker (the stack entry that starts a call's arguments) and all above it, and returns the number
    /// of values that were above it.
    fn pop_through_marker(&mut self) -> Result<u32, Cause> {
        let count = self.above_marker().ok_or("finds no marker")?;
        self.slots.truncate(self.slots.len() - 1 - count as usize);
        Ok(count)
    }

    /// Returns the possible types of a local, for updating. Fails if the function has not declared it.
    fn local(&mut self, local: Local) -> Result<&mut Types, Cause> {
        Ok(&mut self.slots
            [usize::from(local.ok_or("uses a local that it has not declared")?.get())])
    }
}

impl FunctionContext<'_> {
    /// Computes the stack's height and the possible types of its slots before each reachable instruction, or says why
    /// the function cannot be compiled.
    pub(crate) fn solve(self) -> Result<Solution<Shape>, Irregular> {
        // Surplus arguments can be in any local.
        let mut slots = vec![Types::ANY; 1 + self.body.locals.len()];
        slots[0] = RECEIVER;
        flow::solve(0, Shape { floor: slots.len(), slots, kept_for: None }, |position, shape| {
            self.narrow(position, shape);
            let successors = self.step(position, shape)?;
            if shape.operands() as usize > MAX_OPERANDS {
                return Err("exceeds the limit of 256 operands");
            }
            Ok(successors.into_iter().map(Some))
        })
    }

    /// Returns what an import has resolved to. `word` is the import's index in the module's table of link words, which
    /// the linker fills in.
    pub(crate) fn kind(self, word: u32) -> Kind {
        match self.part.script.links[word as usize] {
            Link::Import(import) => self.part.kinds[import as usize],
            _ => unreachable!("an import's word is one"),
        }
    }

    /// Returns the builtin that a call is sure to go to, if that is one which the VM implements itself, and the host is
    /// assumed not to have replaced it.
    pub(crate) fn builtin(self, call: Call) -> Option<Builtin> {
        match self.kind(call.import?) {
            Kind::Builtin(own) if self.has_own_builtins => own,
            _ => None,
        }
    }

    /// Returns the index of the function of the same module that a call names, if it names one.
    #[cfg(feature = "lift")]
    pub(crate) fn callee_in_module(self, call: Call) -> Option<u32> {
        let script = &self.part.script;
        let word = call.import?;
        let Link::Import(import) = script.links[word as usize] else { return None };
        let import = &script.imports[import as usize].import;
        let is_local = import.namespace.is_empty() && self.kind(word) == Kind::Script;
        if is_local { script.export(&import.name, import.arguments) } else { None }
    }

    /// Returns the index of the function of the same module that the call at a position names, or that feedback shows
    /// its pointer to reach. Returns `None` if no single such function is known. Feedback is only used if speculation
    /// is aggressive.
    #[cfg(feature = "lift")]
    pub(crate) fn likely_callee(self, call: Call, position: u32) -> Option<u32> {
        match call.import {
            Some(_) => self.callee_in_module(call),
            None => self.speculation.filter(|seen| seen.is_aggressive())?.only_function(position),
        }
    }

    /// Returns whether feedback has seen the top slot undefined before an instruction.
    #[cfg(feature = "lift")]
    pub(crate) fn has_seen_undefined(self, position: u32) -> bool {
        self.speculation.is_some_and(|seen| seen.has_seen(position, Tag::Undefined))
    }

    /// Returns whether an instruction gets no code, because feedback shows that it has never been reached.
    #[cfg(feature = "lift")]
    pub(crate) fn is_pruned(self, position: u32) -> bool {
        self.speculation.is_some_and(|seen| seen.is_aggressive() && !seen.has_reached(position))
    }

    /// Returns whether the code may guess at the usual case. It may if it has type feedback, and has not yet been
    /// recompiled too often for failed guards.
    pub(crate) fn is_aggressive(self) -> bool {
        self.speculation.is_some_and(Speculation::is_aggressive)
    }

    /// Returns the types that type feedback expects the top operand to have before the instruction at `position`, or
    /// all types if nothing is to be guarded there.
    pub(crate) fn expected(self, position: u32) -> Types {
        match (self.speculation, self.body.ops.get(position as usize)) {
            // Nothing is guarded without feedback, or for an instruction that handles every type equally well.
            (None, _) | (_, None | Some(Op::Pop | Op::Unary(Unary::IsDefined))) => Types::ANY,
            (Some(speculation), _) => speculation.expected(position),
        }
    }

    /// Narrows the types of the slots that an instruction uses to those that type feedback expects. The instruction's
    /// code must guard each slot that this changes.
    pub(crate) fn narrow(self, position: u32, shape: &mut Shape) {
        if self.speculation.is_none() {
            return;
        }
        if shape.operands() > 0
            && let Some(top) = shape.slots.last_mut().filter(|top| **top != MARKER)
        {
            *top = *top & self.expected(position);
        }
        let (slot, expected) = match *self.chain(position) {
            [Op::Local { local: Some(local), .. }] => (local.get(), self.expected(position + 1)),
            [Op::Select { object: Selector::This, .. }, ..] if self.is_aggressive() => {
                (0, Types::OBJECT)
            }
            [Op::Refer { variable: Variable::Local(Some(local)), .. }, Op::Step(_)]
                if self.is_aggressive() =>
            {
                (local.get(), Types::INT)
            }
            _ => return,
        };
        let types = &mut shape.slots[usize::from(slot)];
        *types = *types & expected;
    }

    /// Returns the instructions from `position` on that form one [chain](crate::script): each but the last selects an
    /// object or a variable for the next one to use. Most chains are a single instruction.
    pub(crate) fn chain(&self, position: u32) -> &[Op] {
        let rest = &self.body.ops[position as usize..];
        let feeding = rest.iter().take_while(|op| op.feeds());
        &rest[..=feeding.count()]
    }

    /// Applies the [chain](Self::chain) of instructions at `position` to the slots' types in `shape`, and returns the
    /// positions that can follow it. This is the transfer function of the flow analysis.
    fn step(self, position: u32, shape: &mut Shape) -> Result<SmallVec<[u32; 2]>, Cause> {
        let chain = self.chain(position);
        let next = position + chain.len() as u32;
        match chain[0] {
            Op::Flawed(flaw) => return Err(flaw.description()),
            Op::End => return Ok(SmallVec::new()),
            Op::Return => return shape.pop().map(|_| SmallVec::new()),
            Op::Jump(target) => return Ok(smallvec![target.position]),
            Op::Branch { keeps: true, target, .. }
                if target.is_back || target.position <= position + 1 =>
            {
                return Err("keeps a condition across a jump that does not lead forward");
            }
            Op::Branch { keeps, target, .. } => {
                shape.pop()?;
                shape.kept_for = keeps.then_some(target.position);
                return Ok(smallvec![target.position, next]);
            }

            Op::Switch(table) => {
                let table = &self.body.tables[table as usize];
                let targets =
                    || table.cases.iter().map(|&(.., target)| target).chain([table.otherwise]);
                if table.cases.len() > MAX_CASES {
                    return Err("exceeds the limit of 1,024 cases");
                } else if targets().any(|target| target.is_back || target.position <= position) {
                    return Err("has a case that lies before its switch");
                }
                return shape.pop().map(|_| targets().map(|target| target.position).collect());
            }
            op if op.uses_object() => return Err("uses a field of no object"),
            op if op.uses_reference() => return Err("uses a reference that it has not set"),
            _ => {}
        }
        // The local that R refers to, for as long as it refers to one.
        let mut root = None;
        for &op in chain {
            match (op, root) {
                (Op::Refer { variable: Variable::Local(local), .. }, _) => {
                    root = Some(shape.local(local).map(|_| local)?)
                }
                (Op::Refer { variable: Variable::Element, .. }, Some(local)) => {
                    let types = shape.local(local)?;
                    *types = (*types - Types::UNDEFINED) | Types::ARRAY;
                    root = shape.pop().map(|_| None)?;
                }
                (Op::Store, Some(local)) => *shape.local(local)? = shape.pop()?,
                _ => self.apply(op, shape)?,
            }
        }
        Ok(smallvec![next])
    }

    /// Applies one instruction to the slots' types in `shape`. The instruction must fall through, and must not write a
    /// local through the reference register R.
    fn apply(self, op: Op, shape: &mut Shape) -> Result<(), Cause> {
        let (pops, result) = match op {
            Op::Constant(tag, _) | Op::Linked(tag, _) => (0, Some(tag.into())),
            Op::Vector(_) => (0, Some(Types::VECTOR)),
            Op::Function(_) => (0, Some(Types::of(&[Tag::Function, Tag::Undefined]))),
            Op::UnlistedAnimation => (0, Some(Types::UNDEFINED)),
            Op::This => (0, Some(RECEIVER)),
            Op::EmptyArray => (0, Some(Types::ARRAY)),
            Op::Local { local, .. } => (0, Some(*shape.local(local)?)),
            Op::Game { .. } | Op::Field { .. } => (0, Some(Types::ANY)),
            Op::Element { .. } => (1, Some(results::of_element(shape.pop()?))),
            Op::Unary(operator) => (0, Some(results::of_unary(operator, shape.pop()?))),
            Op::Binary(operator) => {
                let right = shape.pop()?;
                let left = shape.pop()?;
                (0, Some(results::of_binary(operator, left, right)))
            }
            Op::Intrinsic(builtin, arguments) => {
                (arguments.into(), Some(builtin.result() | Types::UNDEFINED))
            }
            Op::Call(call) => {
                shape.discard(u32::from(call.import.is_none()) + u32::from(call.is_method))?;
                if shape.pop_through_marker()? != u32::from(call.arguments) {
                    return Err("passes other arguments than it declares");
                }
                (
                    0,
                    Some(
                        self.builtin(call)
                            .map_or(Types::ANY, |builtin| builtin.result() | Types::UNDEFINED),
                    ),
                )
            }
            Op::WaitTill(takes) => {
                shape.discard(2)?;
                let (Some(takes), 0) = (takes, shape.operands()) else {
                    return Err("waits for arguments that it does not take");
                };
                shape.slots.extend((0..takes).map(|_| Types::ANY));
                (0, None)
            }
            Op::WaitTillMatch(values) => {
                // The values to match must be there too, but they stay on the stack.
                shape.clone().discard(2 + u32::from(values))?;
                (2, None)
            }
            Op::Receive(local) => {
                *shape.local(local)? =
                    if shape.operands() > 0 { shape.pop()? } else { Types::UNDEFINED };
                (0, None)
            }
            Op::Discard => (shape.operands().min(1), None),
            Op::ClearOperands => {
                shape.slots.truncate(shape.floor);
                (0, None)
            }
            Op::Notify => {
                shape.discard(2)?;
                shape.pop_through_marker()?;
                (0, None)
            }
            Op::EndOn => (2, None),
            Op::Pop | Op::Wait => (1, None),
            op => (op.chain_pops(), None),
        };
        shape.discard(pops)?;
        shape.slots.extend(result);
        Ok(())
    }
}

impl Op {
    /// Returns the number of operands that the instruction pops, if it is one that selects or uses an object's field or
    /// a variable to write, and otherwise 0.
    pub(crate) fn chain_pops(self) -> u32 {
        matches!(
            self,
            Self::Select { object: Selector::Operand, .. }
                | Self::Refer { variable: Variable::Element, .. }
                | Self::Store
                | Self::ClearElement
        )
        .into()
    }
}
