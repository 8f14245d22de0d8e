//! Appends instructions to a function, folding constants on the way.

use std::mem::offset_of;

use hashbrown::HashMap;
use scriptlift_runtime::abi::{Context, Link};

use crate::passes::fold;
use crate::{
    BinaryOp, Block, Comparison, Edge, Exit, Function, Helper, Inst, Place, Region, Regions,
    Terminator, Type, UnaryOp, Value,
};

/// Appends instructions to one block of a function at a time.
pub struct Builder {
    pub(crate) function: Function,
    pub(crate) block: Block,
    /// Bytecode instructions that no `Charge` has counted yet, and the function they belong to.
    uncharged: (u32, u32),
    /// How many of those came before the checkpoint, as long as nothing since then has had an effect.
    checkpoint: Option<u32>,
    profile: bool,
    /// The address of the counter for function 0, if that is not the first of the profile.
    pub(crate) counters: Option<Value>,
    /// The addresses read from the context, by offset.
    addresses: HashMap<usize, Value>,
}

impl Builder {
    pub(crate) fn new(slot_bytes: u32, profile: bool) -> Self {
        let mut function = Function::new(slot_bytes);
        let block = function.add_block();
        function.layout.push(block);
        Self {
            function,
            block,
            uncharged: (0, 0),
            checkpoint: None,
            profile,
            counters: None,
            addresses: HashMap::new(),
        }
    }

    /// An `i32` constant.
    pub fn int(&mut self, constant: i32) -> Value {
        self.function.constant(constant.into(), Type::I32)
    }

    /// An `i32` constant with these bits.
    pub fn word(&mut self, bits: u32) -> Value {
        self.int(bits as i32)
    }

    /// A constant of any type, from its bits.
    pub fn constant(&mut self, bits: u32, ty: Type) -> Value {
        self.function.constant(bits.into(), ty)
    }

    /// The number that `value` stands for, if it is a constant.
    pub fn as_const(&self, value: Value) -> Option<i64> {
        self.function.as_const(value)
    }

    /// A value's type.
    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    /// `op value`.
    pub fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        self.emit(Inst::Unary(op, value), op.types().1)
    }

    /// `left op right`.
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Inst::Binary(op, left, right), self.function.type_of(left))
    }

    /// `left op right`, for a constant `right`.
    pub fn binary_const(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.function.constant(right, self.function.type_of(left));
        self.binary(op, left, right)
    }

    /// `-value`, for an `i32`.
    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.int(0);
        self.binary(BinaryOp::Sub, zero, value)
    }

    /// 1 if the comparison holds, else 0.
    pub fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        self.emit(Inst::Compare(comparison, left, right), Type::I32)
    }

    /// 1 if the comparison with a constant holds, else 0.
    pub fn compare_const(&mut self, comparison: Comparison, left: Value, right: i64) -> Value {
        let right = self.function.constant(right, self.function.type_of(left));
        self.compare(comparison, left, right)
    }

    /// `yes` if the condition holds, else `no`.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Inst::Select(condition, yes, no), self.function.type_of(yes))
    }

    /// The address of element `index` of an array, whose elements have `size` bytes.
    pub fn element(&mut self, array: Value, index: Value, size: usize) -> Value {
        let index = self.unary(UnaryOp::Extend, index);
        let offset = match size.is_power_of_two() {
            true => self.binary_const(BinaryOp::Shl, index, size.ilog2().into()),
            false => self.binary_const(BinaryOp::Mul, index, size as i64),
        };
        self.binary(BinaryOp::Add, array, offset)
    }

    /// The same address, which must be aligned, in a form that Cranelift keeps in one register. It would
    /// keep the parts of a sum in two.
    pub fn whole(&mut self, address: Value) -> Value {
        self.binary_const(BinaryOp::And, address, -4)
    }

    /// Reads an `i32`.
    pub fn load(&mut self, place: Place) -> Value {
        self.load_as(place, Type::I32)
    }

    /// Reads a value of any type.
    pub fn load_as(&mut self, place: Place, ty: Type) -> Value {
        self.emit(Inst::Load(place), ty)
    }

    /// An address that the context holds `offset` bytes in. It is read once, in the first block, so
    /// places in the same storage share their base.
    pub fn context_address(&mut self, offset: usize) -> Value {
        *self.addresses.entry(offset).or_insert_with(|| {
            let place = Place::new(Region::FIXED, Function::CONTEXT, offset);
            self.function.append(self.function.layout[0], Inst::Load(place), Type::I64)
        })
    }

    /// Says that an address is the one that the machine gives as its
    /// [`data_address`](scriptlift_runtime::Vm::data_address), so that rows of the site table can name it.
    pub fn set_data_address(&mut self, address: Value) {
        self.function.data_address = Some(address);
    }

    /// Says that the function is to be small rather than fast, except in its loops.
    pub fn mark_function_cold(&mut self) {
        (self.function.is_cold, self.function.is_compact) = (true, true);
    }

    /// Says that the function is to be small except in its loops, where that costs little speed.
    pub fn mark_function_compact(&mut self) {
        self.function.is_compact = true;
    }

    /// Says that the function is likely to run often.
    pub fn mark_function_hot(&mut self) {
        let function = &mut self.function;
        (function.may_be_hot, function.is_cold, function.is_compact) = (true, false, false);
    }

    /// The address of the [`Link`] of the function with this number.
    pub(crate) fn link_of(&mut self, function: Value) -> Value {
        let links = self.context_address(offset_of!(Context, links));
        self.element(links, function, size_of::<Link>())
    }

    /// Writes a value.
    pub fn store(&mut self, place: Place, value: Value) {
        self.emit(Inst::Store(place, value), Type::I32);
    }

    /// Calls a helper that cannot decline.
    pub fn helper(&mut self, helper: impl Into<Helper>, args: &[Value]) -> Value {
        self.emit(Inst::Helper(helper.into(), args.into(), None, Regions::NONE), Type::I32)
    }

    /// Calls a helper that may write some regions, and gives its result. That is -1 if it has declined.
    pub fn writing_helper(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        writes: Regions,
    ) -> Value {
        self.emit(Inst::Helper(helper.into(), args.into(), None, writes), Type::I32)
    }

    pub(crate) fn guard(&mut self, condition: Value, exit: Exit) {
        self.emit(Inst::Guard(condition, Box::new(exit)), Type::I32);
    }

    /// Counts one instruction of `function` as started.
    pub(crate) fn charge(&mut self, function: u32) {
        if self.profile && self.uncharged.1 != function {
            self.flush_charges();
        }
        self.uncharged = (self.uncharged.0 + 1, function);
    }

    /// Notes that an exit can go back to this point, until something has an effect or the block ends.
    pub(crate) fn set_checkpoint(&mut self) {
        self.checkpoint = Some(self.uncharged.0);
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub(crate) fn drop_checkpoint(&mut self) {
        self.checkpoint = None;
    }

    /// Emits an instruction whose exit goes back to the checkpoint, if there is one. The instructions since then
    /// are counted only after it.
    pub(crate) fn emit_at_checkpoint(&mut self, inst: Inst, ty: Type) -> Value {
        let Some(before) = self.checkpoint else { return self.emit(inst, ty) };
        let since = std::mem::replace(&mut self.uncharged.0, before) - before;
        let has_effect = !matches!(inst, Inst::Guard(..));
        let value = self.emit(inst, ty);
        self.checkpoint = (!has_effect).then_some(self.uncharged.0);
        self.uncharged.0 += since;
        value
    }

    fn flush_charges(&mut self) {
        self.checkpoint = None;
        let (count, function) = (std::mem::take(&mut self.uncharged.0), self.uncharged.1);
        if count == 0 {
            return;
        }
        self.function.append(self.block, Inst::Charge(count as i32), Type::I32);
        if self.profile {
            let counters = self
                .counters
                .unwrap_or_else(|| self.context_address(offset_of!(Context, counters)));
            let place = Place::new(Region::COUNTERS, counters, function as usize * 8);
            let before = self.load_as(place, Type::I64);
            let after = self.binary_const(BinaryOp::Add, before, count.into());
            self.store(place, after);
        }
    }

    pub(crate) fn emit(&mut self, mut inst: Inst, ty: Type) -> Value {
        if let Some(known) = fold::simplify(&mut self.function, &mut inst, ty) {
            return known;
        }
        if inst.exit_mut().is_some() || matches!(inst, Inst::HostCall(..) | Inst::Call(..)) {
            self.flush_charges();
        } else if matches!(inst, Inst::Store(..) | Inst::Helper(..)) {
            self.checkpoint = None;
        }
        self.function.append(self.block, inst, ty)
    }

    /// Goes on in a block that has not been started, placing it after all others.
    pub(crate) fn start(&mut self, block: Block) {
        self.function.layout.push(block);
        self.switch_to(block);
    }

    /// Goes on in a block that is open.
    pub(crate) fn switch_to(&mut self, block: Block) {
        self.flush_charges();
        self.block = block;
    }

    pub(crate) fn terminate(&mut self, mut terminator: Terminator) {
        self.flush_charges();
        fold::simplify_terminator(&self.function, &mut terminator);
        self.function[self.block].terminator = terminator;
    }

    /// Ends the block with a branch to two new ones, and gives them: taken, then not taken.
    pub(crate) fn branch(&mut self, condition: Value) -> [Block; 2] {
        let arms = [(); 2].map(|()| self.function.add_block());
        arms.into_iter().for_each(|arm| self.function[arm].cold = self.function[self.block].cold);
        self.terminate(Terminator::Branch(condition, arms.map(Edge::to)));
        self.function.layout.extend(arms);
        arms
    }
}
