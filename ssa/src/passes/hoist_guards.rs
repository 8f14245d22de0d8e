//! Loop-invariant code motion for guards: moves a guard to its loop's preheader, if every iteration runs it and its
//! condition never changes.
//!
//! The guard then exits at the position of the loop's header. Cranelift hoists pure instructions by itself, but never a
//! branch.

use crate::dominators::Dominators;
use crate::loops::Loop;
use crate::{BinaryOp, Block, Def, Exit, Function, Inst, Terminator, Value};

/// The most blocks in a loop that is searched. It keeps nested loops from taking quadratic time.
const MAX_BLOCKS: usize = 256;
/// The longest chain of instructions that a hoisted condition may depend on.
const MAX_DEPTH: u32 = 12;

/// The analyses that guard hoisting uses: dominators, each block's index in the layout, and each value's defining
/// block.
struct Hoisting {
    dominators: Dominators,
    ranks: Vec<usize>,
    def_blocks: Vec<Option<Block>>,
}

/// Moves each guard whose condition is loop-invariant, and which runs in every iteration, to its loop's preheader. It
/// does nothing in a function that is not likely to be hot.
pub(super) fn run(function: &mut Function) {
    if !function.may_be_hot {
        return;
    }
    let incoming = function.incoming();
    let mut pass = Hoisting {
        dominators: Dominators::new(function),
        ranks: function.ranks(),
        def_blocks: function.def_blocks(),
    };
    // Inner loops come first, so that their guards can move on.
    for the_loop in function.loops().iter().rev() {
        let sources = &incoming[the_loop.header.index()];
        let preheader = sources[0].from;
        let is_simple = sources.len() == the_loop.latches.len() + 1
            && matches!(function[preheader].terminator, Terminator::Jump(_))
            && the_loop.ranks.clone().count() <= MAX_BLOCKS;
        if is_simple {
            pass.hoist_guards(function, the_loop, preheader);
        }
    }
}

impl Hoisting {
    /// Moves the invariant guards of one loop, with the instructions that they depend on, to its preheader.
    fn hoist_guards(&mut self, function: &mut Function, the_loop: &Loop, preheader: Block) {
        let Some(exit) = self.exit_at_header(function, the_loop) else { return };
        for rank in the_loop.ranks.clone() {
            let block = function.layout[rank];
            let is_in_every_iteration = self.dominators.dominates(the_loop.header, block)
                && the_loop.latches.iter().all(|&latch| self.dominators.dominates(block, latch));
            if !is_in_every_iteration {
                continue;
            }
            for value in function[block].body.clone() {
                let Some(&Inst::Guard(condition, ref own)) = function.as_inst(value) else {
                    continue;
                };
                if self.is_invariant(function, the_loop, condition, MAX_DEPTH) {
                    let exit = Exit { reason: own.reason, ..exit.clone() };
                    function[value] = Def::Inst(Inst::Guard(condition, Box::new(exit)));
                    self.move_out(function, the_loop, value, preheader);
                }
            }
        }
        for rank in the_loop.ranks.clone() {
            let block = function.layout[rank];
            function[block].body.retain(|value| self.def_blocks[value.index()] == Some(block));
        }
    }

    /// Returns the side exit of the fuel test in the loop's header, if that exit can also be taken before the loop.
    fn exit_at_header(&self, function: &Function, the_loop: &Loop) -> Option<Exit> {
        let (_, first) = function.insts(the_loop.header).find(|(_, inst)| !inst.is_pure())?;
        let Inst::CheckFuel(_, exit) = first else { return None };
        let mut values = exit.snapshot.iter().flat_map(|&(place, value)| [place.base, value]);
        let is_usable = values.all(|value| self.is_invariant(function, the_loop, value, MAX_DEPTH));
        is_usable.then(|| (**exit).clone())
    }

    /// Returns whether `value` is defined in one of the loop's blocks.
    fn is_inside(&self, the_loop: &Loop, value: Value) -> bool {
        self.def_blocks[value.index()]
            .is_some_and(|def_block| the_loop.ranks.contains(&self.ranks[def_block.index()]))
    }

    /// Returns whether `value` can be computed before the loop, by moving a chain of at most `depth` instructions.
    fn is_invariant(&self, function: &Function, the_loop: &Loop, value: Value, depth: u32) -> bool {
        if !self.is_inside(the_loop, value) {
            return true;
        }
        if depth == 0 {
            return false;
        }
        let Some(inst) = function.as_inst(value) else { return false };
        let mut is_invariant = match inst {
            // A division and a guarded load are safe only after their tests.
            Inst::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => false,
            Inst::Load(place) if place.guarded => false,
            inst => inst.is_pure(),
        };
        inst.operands(|&operand| {
            is_invariant =
                is_invariant && self.is_invariant(function, the_loop, operand, depth - 1);
        });
        is_invariant
    }

    /// Appends an instruction to the preheader, after any of its operands that are still in the loop.
    fn move_out(
        &mut self,
        function: &mut Function,
        the_loop: &Loop,
        value: Value,
        preheader: Block,
    ) {
        if !self.is_inside(the_loop, value) {
            return;
        }
        let mut operands = Vec::new();
        function
            .as_inst(value)
            .expect("it is invariant")
            .operands(|&operand| operands.push(operand));
        for operand in operands {
            self.move_out(function, the_loop, operand, preheader);
        }
        function[preheader].body.push(value);
        self.def_blocks[value.index()] = Some(preheader);
    }
}
