//! Moves a guard out of its loop, if every iteration makes it and its condition never changes.
//!
//! The guard then exits at the loop's header. Cranelift hoists what is pure by itself, but never a branch.

use crate::dominators::Dominators;
use crate::loops::Loop;
use crate::{BinaryOp, Block, Def, Exit, Function, Inst, Terminator, Value};

/// The most blocks in a loop that is searched. It keeps nested loops from taking quadratic time.
const MAX_BLOCKS: usize = 256;
/// The most instructions in a row that a hoisted condition depends on.
const MAX_DEPTH: u32 = 12;

struct Hoisting {
    dominators: Dominators,
    ranks: Vec<usize>,
    homes: Vec<Option<Block>>,
}

pub(super) fn run(function: &mut Function) {
    if !function.may_be_hot {
        return;
    }
    let incoming = function.incoming();
    let mut pass = Hoisting {
        dominators: Dominators::new(function),
        ranks: function.ranks(),
        homes: function.homes(),
    };
    // Inner loops come first, so that their guards can move on.
    for found in function.loops().iter().rev() {
        let sources = &incoming[found.header.index()];
        let preheader = sources[0].from;
        let is_simple = sources.len() == found.latches.len() + 1
            && matches!(function[preheader].terminator, Terminator::Jump(_))
            && found.ranks.clone().count() <= MAX_BLOCKS;
        if is_simple {
            pass.hoist_guards(function, found, preheader);
        }
    }
}

impl Hoisting {
    fn hoist_guards(&mut self, function: &mut Function, found: &Loop, preheader: Block) {
        let Some(exit) = self.exit_at_header(function, found) else { return };
        for rank in found.ranks.clone() {
            let block = function.layout[rank];
            let is_in_every_iteration = self.dominators.dominates(found.header, block)
                && found.latches.iter().all(|&latch| self.dominators.dominates(block, latch));
            if !is_in_every_iteration {
                continue;
            }
            for value in function[block].body.clone() {
                let Some(&Inst::Guard(condition, ref own)) = function.as_inst(value) else {
                    continue;
                };
                if self.is_invariant(function, found, condition, MAX_DEPTH) {
                    let exit = Exit { reason: own.reason, ..exit.clone() };
                    function[value] = Def::Inst(Inst::Guard(condition, Box::new(exit)));
                    self.move_out(function, found, value, preheader);
                }
            }
        }
        for rank in found.ranks.clone() {
            let block = function.layout[rank];
            function[block].body.retain(|value| self.homes[value.index()] == Some(block));
        }
    }

    /// The exit of the header's test of the fuel, if it can be taken before the loop too.
    fn exit_at_header(&self, function: &Function, found: &Loop) -> Option<Exit> {
        let (_, first) = function.insts(found.header).find(|(_, inst)| !inst.is_pure())?;
        let Inst::CheckFuel(_, exit) = first else { return None };
        let mut values = exit.snapshot.iter().flat_map(|&(place, value)| [place.base, value]);
        let is_usable = values.all(|value| self.is_invariant(function, found, value, MAX_DEPTH));
        is_usable.then(|| (**exit).clone())
    }

    fn is_inside(&self, found: &Loop, value: Value) -> bool {
        self.homes[value.index()]
            .is_some_and(|home| found.ranks.contains(&self.ranks[home.index()]))
    }

    /// Whether a value can be computed before the loop.
    fn is_invariant(&self, function: &Function, found: &Loop, value: Value, depth: u32) -> bool {
        if !self.is_inside(found, value) {
            return true;
        }
        let Some(inst) = function.as_inst(value).filter(|_| depth > 0) else { return false };
        let mut is_invariant = match inst {
            // These are safe only after their tests.
            Inst::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => false,
            Inst::Load(place) if place.guarded => false,
            inst => inst.is_pure(),
        };
        inst.operands(|&operand| {
            is_invariant = is_invariant && self.is_invariant(function, found, operand, depth - 1);
        });
        is_invariant
    }

    /// Appends an instruction to the preheader, after any of its operands that are still in the loop.
    fn move_out(&mut self, function: &mut Function, found: &Loop, value: Value, preheader: Block) {
        if !self.is_inside(found, value) {
            return;
        }
        let mut operands = Vec::new();
        function
            .as_inst(value)
            .expect("it is invariant")
            .operands(|&operand| operands.push(operand));
        for operand in operands {
            self.move_out(function, found, operand, preheader);
        }
        function[preheader].body.push(value);
        self.homes[value.index()] = Some(preheader);
    }
}
