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
    /// The number of bytecode instructions that no `Charge` has counted yet, and the function that they belong to.
    uncharged: (u32, u32),
    /// How many of the uncharged instructions came before the checkpoint. It is `None` once anything has had a side
    /// effect since the checkpoint.
    checkpoint: Option<u32>,
    /// Whether to emit code that counts each function's instructions.
    profile: bool,
    /// The address of the counter for function 0, if that is not the first of the profile.
    pub(crate) counters: Option<Value>,
    /// The addresses that have been loaded from the context, by the offset of their field.
    addresses: HashMap<usize, Value>,
}

impl Builder {
    /// Starts a function that has one empty block. `slot_bytes` is the size of the VM's stack slots. If `profile` is
    /// true, the code will count each function's instructions.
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

    /// Returns an `i32` constant.
    pub fn int(&mut self, constant: i32) -> Value {
        self.function.constant(constant.into(), Type::I32)
    }

    /// Returns an `i32` constant with these bits.
    pub fn word(&mut self, bits: u32) -> Value {
        self.int(bits as i32)
    }

    /// Returns the constant of type `ty` that has these bits.
    pub fn constant(&mut self, bits: u32, ty: Type) -> Value {
        self.function.constant(bits.into(), ty)
    }

    /// Returns the number that `value` stands for, if it is a constant.
    pub fn as_const(&self, value: Value) -> Option<i64> {
        self.function.as_const(value)
    }

    /// Returns a value's type.
    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    /// Emits `op value`, and returns the result.
    pub fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        self.emit(Inst::Unary(op, value), op.types().1)
    }

    /// Emits `left op right`, and returns the result.
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Inst::Binary(op, left, right), self.function.type_of(left))
    }

    /// Emits `left op right` for a constant `right`, and returns the result.
    pub fn binary_const(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.function.constant(right, self.function.type_of(left));
        self.binary(op, left, right)
    }

    /// Emits `-value` for an `i32`, and returns the result.
    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.int(0);
        self.binary(BinaryOp::Sub, zero, value)
    }

    /// Emits a comparison, whose result is an `i32`: 1 if it holds, and otherwise 0.
    pub fn compare(&mut self, comparison: Comparison, left: Value, right: Value) -> Value {
        self.emit(Inst::Compare(comparison, left, right), Type::I32)
    }

    /// Emits a comparison with the constant `right`, whose result is an `i32`: 1 if it holds, and otherwise 0.
    pub fn compare_const(&mut self, comparison: Comparison, left: Value, right: i64) -> Value {
        let right = self.function.constant(right, self.function.type_of(left));
        self.compare(comparison, left, right)
    }

    /// Emits a select, whose result is `yes` if `condition` is not 0, and otherwise `no`.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Inst::Select(condition, yes, no), self.function.type_of(yes))
    }

    /// Returns the address of element `index` of an array, whose elements have `size` bytes.
    pub fn element(&mut self, array: Value, index: Value, size: usize) -> Value {
        let index = self.unary(UnaryOp::Extend, index);
        let offset = if size.is_power_of_two() {
            self.binary_const(BinaryOp::Shl, index, size.ilog2().into())
        } else {
            self.binary_const(BinaryOp::Mul, index, size as i64)
        };
        self.binary(BinaryOp::Add, array, offset)
    }

    /// Returns `address` in a form that Cranelift keeps in one register. It would keep the parts of a sum in two. The
    /// address must be a multiple of 4, since its low bits are masked to hide the sum.
    pub fn in_one_register(&mut self, address: Value) -> Value {
        self.binary_const(BinaryOp::And, address, -4)
    }

    /// Emits a load of an `i32`.
    pub fn load(&mut self, place: Place) -> Value {
        self.load_as(place, Type::I32)
    }

    /// Emits a load of a value of type `ty`.
    pub fn load_as(&mut self, place: Place, ty: Type) -> Value {
        self.emit(Inst::Load(place), ty)
    }

    /// Returns the address that the context holds in its field at byte `offset`. The field is loaded only once, in the
    /// first block, so that places in the same storage share their base.
    pub fn context_address(&mut self, offset: usize) -> Value {
        *self.addresses.entry(offset).or_insert_with(|| {
            let place = Place::new(Region::FIXED, Function::CONTEXT, offset);
            self.function.append(self.function.layout[0], Inst::Load(place), Type::I64)
        })
    }

    /// Declares that `address` is the machine's [`data_address`](scriptlift_runtime::Vm::data_address), so that rows of
    /// the site table can name places relative to it.
    pub fn set_data_address(&mut self, address: Value) {
        self.function.data_address = Some(address);
    }

    /// Marks the function to be optimised for size rather than speed, except in its loops.
    pub fn mark_function_cold(&mut self) {
        self.function.is_cold = true;
        self.function.is_compact = true;
    }

    /// Marks the function to be optimised for size outside its loops, but only where that costs little speed.
    pub fn mark_function_compact(&mut self) {
        self.function.is_compact = true;
    }

    /// Marks the function as likely to run often, so that it is optimised for speed.
    pub fn mark_function_hot(&mut self) {
        let function = &mut self.function;
        function.may_be_hot = true;
        function.is_cold = false;
        function.is_compact = false;
    }

    /// Returns the address of the [`Link`] of the function with this number.
    pub(crate) fn link_of(&mut self, function: Value) -> Value {
        let links = self.context_address(offset_of!(Context, links));
        self.element(links, function, size_of::<Link>())
    }

    /// Emits a store of `value` to `place`.
    pub fn store(&mut self, place: Place, value: Value) {
        self.emit(Inst::Store(place, value), Type::I32);
    }

    /// Emits a call of a helper that never asks for a side exit, and returns its `i32` result.
    pub fn helper(&mut self, helper: impl Into<Helper>, args: &[Value]) -> Value {
        self.emit(Inst::Helper(helper.into(), args.into(), None, Regions::NONE), Type::I32)
    }

    /// Emits a call of a helper that may write anywhere in the regions `writes`, and returns its result. The result is
    /// -1 if the helper has declined to do its work. No side exit is taken.
    pub fn writing_helper(
        &mut self,
        helper: impl Into<Helper>,
        args: &[Value],
        writes: Regions,
    ) -> Value {
        self.emit(Inst::Helper(helper.into(), args.into(), None, writes), Type::I32)
    }

    /// Emits a guard, which takes the side exit `exit` if `condition` is 0.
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

    /// Makes this point the *checkpoint*. A later guard may exit to this point, and leave the interpreter to repeat the
    /// instructions in between, until something has a side effect or the block ends.
    pub(crate) fn set_checkpoint(&mut self) {
        self.checkpoint = Some(self.uncharged.0);
    }

    /// Returns whether a side exit can still go back to the [checkpoint](Self::set_checkpoint).
    pub(crate) fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// Forgets the [checkpoint](Self::set_checkpoint), so that no later side exit goes back to it.
    pub(crate) fn drop_checkpoint(&mut self) {
        self.checkpoint = None;
    }

    /// Emits an instruction whose side exit goes back to the [checkpoint](Self::set_checkpoint), if there is one. The
    /// bytecode instructions since the checkpoint are charged only after it, since the interpreter repeats them if the
    /// exit is taken.
    pub(crate) fn emit_at_checkpoint(&mut self, inst: Inst, ty: Type) -> Value {
        let Some(before) = self.checkpoint else { return self.emit(inst, ty) };
        let since = std::mem::replace(&mut self.uncharged.0, before) - before;
        let has_effect = !matches!(inst, Inst::Guard(..));
        let value = self.emit(inst, ty);
        self.checkpoint = if has_effect { None } else { Some(self.uncharged.0) };
        self.uncharged.0 += since;
        value
    }

    /// Emits a `Charge` for the bytecode instructions that have not been subtracted from the fuel yet, and adds them to
    /// the profile if there is one. This drops the checkpoint.
    fn flush_charges(&mut self) {
        self.checkpoint = None;
        let count = std::mem::take(&mut self.uncharged.0);
        let function = self.uncharged.1;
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

    /// Appends an instruction whose result has type `ty`, unless it folds to an existing value, and returns the result.
    /// Uncharged bytecode instructions are charged before a side exit, a host call or a script call.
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

    /// Appends a new block to the layout, and continues emitting in it.
    pub(crate) fn start(&mut self, block: Block) {
        self.function.layout.push(block);
        self.switch_to(block);
    }

    /// Continues emitting in `block`, which is in the layout already.
    pub(crate) fn switch_to(&mut self, block: Block) {
        self.flush_charges();
        self.block = block;
    }

    /// Ends the current block with `terminator`, which is simplified first. Any bytecode instructions that have not
    /// been subtracted from the fuel yet are charged before it.
    pub(crate) fn terminate(&mut self, mut terminator: Terminator) {
        self.flush_charges();
        fold::simplify_terminator(&self.function, &mut terminator);
        self.function[self.block].terminator = terminator;
    }

    /// Ends the current block with a branch to two new blocks. Returns the block for a true condition, and then the
    /// block for a false one.
    pub(crate) fn branch(&mut self, condition: Value) -> [Block; 2] {
        let arms = [self.function.add_block(), self.function.add_block()];
        for arm in arms {
            self.function[arm].cold = self.function[self.block].cold;
        }
        self.terminate(Terminator::Branch(condition, arms.map(Edge::to)));
        self.function.layout.extend(arms);
        arms
    }
}
