//! Makes a function a state machine that the driver can enter in the middle.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, ExitReason};
use scriptlift_runtime::{EntryPoint, Height, planted};

use super::{Anchor, Lifter, Operand, OperandStack, context_field};
use crate::{
    BinaryOp, Block, Comparison, Def, Edge, Exit, Function, Place, Region, Terminator, UnaryOp,
    Value,
};

impl<O: Operand> Lifter<O> {
    /// Goes on at a new entry, with the machine in memory. It leads through `blocks`, to which
    /// other paths may jump.
    pub(super) fn open_entry(&mut self, position: u32, height: Height, blocks: &[Block]) {
        let landing = self.builder.function.add_block();
        self.builder.function.entries.push(EntryPoint { position, height });
        self.dispatch.push(Edge::to(landing));
        self.start(landing);
        for &block in blocks {
            // The passes reload here what the other paths bring in registers.
            self.builder.function[landing].cold = true;
            self.terminate(Terminator::Jump(Edge::to(block)));
            self.start(block);
        }

        self.position = position;
        self.stack = match height {
            Height::Exactly(height) => OperandStack::at(self.activation.base, height as i32),
            Height::AtLeast(_) => {
                let top = self.load(context_field(offset_of!(Context, height)));
                OperandStack::at(Anchor::new::<O>(&mut self.builder, self.slots, top, height, 0), 0)
            }
        };
        self.reach = self.reach.max(self.stack.ceiling());
        self.check_fuel();
        if let Height::AtLeast(_) = height {
            let top = self.stack.top(&mut self.builder);
            let fits = self.slots_fit_above(top);
            self.guard(fits, ExitReason::Room);
        }
    }

    /// Goes on at a new entry that only the driver comes to. Every path so far must have ended.
    pub fn open_for_driver(&mut self, position: u32, height: Height) {
        self.open_entry(position, height, &[]);
    }

    /// Lets the driver start at the instruction being lifted. Must come before any of its code.
    pub fn ensure_entry(&mut self) {
        assert_eq!(self.activation.inlined, 0, "a function that suspends is not inlined");
        let latest = self.builder.function.entries.last().map(|entry| entry.position);
        if latest != Some(self.position) {
            self.pass_through_entry(self.position);
        }
    }

    /// Leads the current path through a new entry.
    pub(super) fn pass_through_entry(&mut self, position: u32) {
        let height = self.stack.height();
        self.spill_for_entry(height);
        self.continue_at_entry(position, height);
    }

    /// Ends the current path, whose machine is in memory, in a new entry.
    pub fn continue_at_entry(&mut self, position: u32, height: Height) {
        let block = self.builder.function.add_block();
        self.terminate(Terminator::Jump(Edge::to(block)));
        self.open_entry(position, height, &[block]);
    }

    /// Puts in memory what an entry that expects `height` will read.
    pub(super) fn spill_for_entry(&mut self, height: Height) {
        match height {
            Height::Exactly(_) if planted("entry-loses-operands") => {}
            Height::Exactly(_) => self.stack.spill(&mut self.builder),
            Height::AtLeast(_) if planted("entry-reads-stale-height") => {
                self.stack.spill(&mut self.builder)
            }
            Height::AtLeast(_) => self.spill_operands_and_height(),
        }
    }

    fn slots_fit_above(&mut self, index: Value) -> Value {
        let room = self.context_room(offset_of!(Context, slot_room));
        let index = self.unary(UnaryOp::Extend, index);
        let reach = self.reach_value;
        let needed = self.binary(BinaryOp::Add, index, reach);
        let room = self.unary(UnaryOp::Extend, room);
        self.compare(Comparison::Ule, needed, room)
    }

    fn context_room(&mut self, offset: usize) -> Value {
        self.load(Place::new(Region::FIXED, Function::CONTEXT, offset))
    }

    /// Completes the first block, now that the function's needs and entries are known.
    pub(super) fn finish(mut self) -> Function {
        self.builder.function[self.reach_value] = Def::Const(self.reach.into());
        let first = self.builder.function.layout[0];
        self.switch_to(first);
        let no_room = Exit { reason: ExitReason::Room, snapshot: None, charge: 0 };
        let slots_fit = self.slots_fit_above(self.activation.base.index);
        self.builder.guard(slots_fit, no_room.clone());
        if self.frames_above > 0 {
            let room = self.context_room(offset_of!(Context, frame_room));
            let above = self.frames_above.into();
            let needed = self.binary_const(BinaryOp::Add, Function::DEPTH, above);
            let frames_fit = self.compare(Comparison::Ule, needed, room);
            self.builder.guard(frames_fit, no_room);
        }
        self.builder.terminate(Terminator::Dispatch(self.dispatch));

        let mut function = self.builder.function;
        function.assumptions.sort_unstable();
        function.assumptions.dedup();
        function
    }
}
