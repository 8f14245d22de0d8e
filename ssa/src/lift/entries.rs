//! Entry points, which make a function a state machine that the driver can enter in the middle.
//!
//! The function's first block dispatches to one *entry block* for each entry point. Other paths join the code after
//! that block, so what they have in registers is loaded only when the driver enters.

use std::mem::offset_of;

use scriptlift_runtime::abi::{Context, ExitReason, Frame, Room};
use scriptlift_runtime::{EntryPoint, Height};

use super::{Anchor, Dialect, Lifter, Operand, OperandStack, context_field};
use crate::{
    BinaryOp, Block, Comparison, Def, Edge, Exit, Function, Helper, Place, Region, Retries,
    Terminator, Type, Value,
};

/// Whether the code at an entry point tests the fuel.
#[derive(Clone, Copy)]
pub(super) enum FuelTest {
    /// The fuel is not tested.
    None,
    /// The fuel is tested, and the side exit needs no snapshot, because every way in has left the machine's memory up
    /// to date.
    WhenExact,
    /// The fuel is tested, and the side exit has a snapshot.
    Needed,
}

impl<O: Operand> Lifter<O> {
    /// Adds an entry point for a frame at `position` with this height, and continues lifting there, with all of the
    /// machine's state in memory. The entry point's own block jumps through `blocks` in order, and other paths may jump
    /// to those too. The runtime tests the fuel before it enters native code, so only those other paths may need the
    /// fuel `test`.
    pub(super) fn open_entry(
        &mut self,
        position: u32,
        height: Height,
        blocks: &[Block],
        test: FuelTest,
    ) {
        let entry_block = self.open_entry_block(position, height);
        for &block in blocks {
            // The passes reload here what the other paths bring in registers.
            self.builder.function[entry_block].cold = true;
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
        match test {
            FuelTest::None if blocks.is_empty() => self.span = 0,
            FuelTest::None => {}
            FuelTest::WhenExact => self.check_fuel_when_exact(),
            FuelTest::Needed => self.check_fuel(),
        }
        if let Height::AtLeast(_) = height {
            let top = self.stack.address(&mut self.builder, 0);
            let fits = self.slots_fit_above(top);
            self.guard(fits, ExitReason::Room);
        }
    }

    /// Adds an entry point for a frame at `position` with this height, and continues in its entry block, which is
    /// returned.
    fn open_entry_block(&mut self, position: u32, height: Height) -> Block {
        let entry_block = self.builder.function.add_block();
        self.builder.function.entries.push(EntryPoint { position, height, fuel: 0 });
        self.dispatch.push(Edge::to(entry_block));
        self.start(entry_block);
        entry_block
    }

    /// Adds an entry point at which the runtime can join the current path at `position`, just after a call that has
    /// left `results` operands. Such a *side entry point* loads the operands from memory, and costs the current path no
    /// stores.
    pub(super) fn open_side_entry(&mut self, position: u32, results: u32) {
        if !self.stack.is_at_fixed_place(&self.builder.function) {
            return self.pass_through_entry(position, FuelTest::None);
        }
        self.materialize();
        let main = self.save_path();
        self.open_entry_block(position, self.stack.height());
        self.mark_cold();
        let (stack, conditions) = self.stack.reloaded(&mut self.builder, results);
        self.stack = stack;
        for condition in conditions {
            self.builder.guard(condition, Exit::without_snapshot(ExitReason::Rare));
        }
        let side = self.save_path();
        self.merge_paths(vec![main, side]);
    }

    /// Continues at the header of a loop in an inlined frame, which has no entry point. `blocks` are the preheader and
    /// the header.
    pub(super) fn open_inlined_loop(&mut self, position: u32, height: u32, blocks: [Block; 2]) {
        self.start(blocks[0]);
        self.terminate(Terminator::Jump(Edge::to(blocks[1])));
        self.start(blocks[1]);
        self.position = position;
        self.stack = OperandStack::at(self.activation.base, height as i32);
        self.check_fuel();
    }

    /// Adds an entry point for a frame at `position` with this height, and continues lifting there. No other native
    /// code leads to it: only the [driver](scriptlift_runtime::drive) enters there, as when a script resumes. Every
    /// path so far must have ended.
    pub fn open_for_driver(&mut self, position: u32, height: Height) {
        self.open_entry(position, height, &[], FuelTest::None);
    }

    /// Lifts a host call that may suspend the script, and is then made again when the script resumes. `call` emits it,
    /// and must leave the height as it is. `retry` is a helper without arguments that does the same.
    pub fn repeatable_call(&mut self, retry: impl Into<Helper>, call: impl FnOnce(&mut Self)) {
        assert_eq!(self.activation.inlined, 0, "a function that suspends is not inlined");
        let position = self.position;
        if self.builder.function.entries.last().is_some_and(|entry| entry.position == position) {
            return call(self);
        }
        // An entry point before the call would keep its stores out of the site table. A profile needs one, to count the
        // call.
        if !self.builder.function.is_cold || self.options.profile {
            self.pass_through_entry(position, FuelTest::None);
            return call(self);
        }
        call(self);
        self.pass_through_entry(position, FuelTest::None);
        let entry = self.builder.function.entries.pop().expect("it has just been made");
        let edge = self.dispatch.pop().expect("it has just been made");
        self.retries.push((entry, edge, retry.into()));
    }

    /// Appends the [retry entry points](Retries), which repeat a suspended host call, to the function's entry points,
    /// after all others.
    pub(super) fn add_retry_entries(&mut self) {
        let function = &mut self.builder.function;
        for (entry, edge, helper) in std::mem::take(&mut self.retries) {
            function.retries.get_or_insert(Retries { count: 0, helper }).count += 1;
            function.entries.push(entry);
            self.dispatch.push(edge);
        }
    }

    /// Spills the operands, and leads the current path through a new entry point at `position`.
    pub(super) fn pass_through_entry(&mut self, position: u32, test: FuelTest) {
        let height = self.stack.height();
        self.spill_for_entry(height);
        self.jump_to_entry(position, height, test);
    }

    /// Finishes the instruction, and leads the current path through a new entry point at `next` that admits any height.
    pub fn forget_height(&mut self, next: u32) {
        assert_eq!(self.activation.inlined, 0, "an inlined frame has no entries");
        self.charge();
        self.spill_operands_and_height();
        self.continue_at_entry(next, Height::AtLeast(0));
    }

    /// Leads the current path through a new entry point that tests the fuel. The machine must be in memory already.
    pub fn continue_at_entry(&mut self, position: u32, height: Height) {
        self.jump_to_entry(position, height, FuelTest::Needed);
    }

    /// Ends the current path with a jump to the code after a new entry point for `position` and `height`, and continues
    /// there. The operands must be in memory already. `test` says whether that code tests the fuel.
    fn jump_to_entry(&mut self, position: u32, height: Height, test: FuelTest) {
        let block = self.builder.function.add_block();
        self.terminate(Terminator::Jump(Edge::to(block)));
        self.open_entry(position, height, &[block], test);
    }

    /// Spills what an entry point that expects `height` will load.
    pub(super) fn spill_for_entry(&mut self, height: Height) {
        match height {
            Height::Exactly(_) => self.stack.spill(&mut self.builder),
            Height::AtLeast(_) => self.spill_operands_and_height(),
        }
    }

    /// Returns a condition that holds if the function's slots fit above an address.
    fn slots_fit_above(&mut self, address: Value) -> Value {
        let reach = self.reach_bytes;
        let needed = self.binary(BinaryOp::Add, address, reach);
        let end = self.limit(offset_of!(Context, slots_end));
        self.compare(Comparison::Ule, needed, end)
    }

    /// Loads one of the context's limits, which is the address in the field at byte `offset`.
    fn limit(&mut self, offset: usize) -> Value {
        self.load_as(Place::new(Region::FIXED, Function::CONTEXT, offset), Type::I64)
    }

    /// Makes entry point 0, which calls use, test that the function's slots and frames fit. That is faster than the
    /// stub that would otherwise do so. If the function makes calls, it tests the native stack too. The runtime then
    /// gets a second entry point without any test, since entering from the runtime does not nest on the native stack.
    fn test_room_in_calls(&mut self) {
        let block = self.builder.function.add_block();
        let start = self.dispatch[0].target;
        self.builder.function.layout.insert(1, block);
        self.switch_to(block);
        let slots_fit = self.slots_fit_above(Function::SLOTS);
        self.builder.guard(slots_fit, Exit::without_snapshot(ExitReason::Room));
        if self.frames_above > 0 {
            let bytes = self.builder.function.room.frames.into();
            let needed = self.binary_const(BinaryOp::Add, Function::FRAME, bytes);
            let end = self.limit(offset_of!(Context, frames_end));
            let frames_fit = self.compare(Comparison::Ule, needed, end);
            self.builder.guard(frames_fit, Exit::without_snapshot(ExitReason::Room));
        }
        if self.calls > 0 {
            let limit = self.limit(offset_of!(Context, stack_limit));
            let has_room = self.compare(Comparison::Ugt, Function::STACK_POINTER, limit);
            self.builder.guard(has_room, Exit::without_snapshot(ExitReason::NativeStack));
            let entries = &mut self.builder.function.entries;
            entries.insert(0, entries[0]);
            self.dispatch.insert(0, Edge::to(block));
        }
        self.terminate(Terminator::Jump(Edge::to(start)));
        self.dispatch[0] = Edge::to(block);
        self.builder.function.tests_room = true;
    }

    /// Starts each entry point but the first with a guard on the front end's [condition](Dialect::entry_condition).
    pub(super) fn guard_entries(&mut self, dialect: &impl Dialect<Operand = O>) {
        for index in 1..self.dispatch.len() {
            let entry_block = self.dispatch[index].target;
            let entry = self.builder.function.entries[index];
            self.switch_to(entry_block);
            let rest = std::mem::take(&mut self.builder.function[entry_block].body);
            self.stack = OperandStack::at(self.activation.base, entry.height.lowest() as i32);
            if let Some(condition) = dialect.entry_condition(self, entry.position) {
                self.builder.guard(condition, Exit::without_snapshot(ExitReason::Miss));
            }
            self.builder.function[entry_block].body.extend(rest);
        }
    }

    /// Completes the first block, now that the function's needs and entry points are known.
    pub(super) fn finish(mut self) -> Function {
        let slots = self.reach as u32 * O::SIZE;
        let frames = if self.frames_above > 0 {
            (self.frames_above + 1) * size_of::<Frame>() as u32
        } else {
            0
        };
        self.builder.function.room = Room { slots, frames };
        self.builder.function[self.reach_bytes] = Def::Const(slots.into());
        if !self.options.is_compact || self.builder.function.may_be_hot {
            self.test_room_in_calls();
        }
        let first = self.builder.function.layout[0];
        self.switch_to(first);
        self.builder.terminate(Terminator::Dispatch(self.dispatch));

        let mut function = self.builder.function;
        function.assumptions.sort_unstable();
        function.assumptions.dedup();
        function
    }
}
