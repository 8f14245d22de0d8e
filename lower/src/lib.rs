//! Lowers the SSA form to Cranelift's IR.
//!
//! The result has the signature of a [`NativeFn`](scriptlift_runtime::abi::NativeFn). It names no symbol and calls no
//! library, so its machine code needs no relocations.
//!
//! A compiled function returns the remaining fuel, or a negative number if it has *left* native code by a side exit.
//! Helpers likewise return a negative number to make their caller leave. [`scriptlift_ssa`] defines the other terms.
#![cfg(feature = "cranelift")]

mod calls;
mod control;
mod division;
mod exits;
mod fuel;
mod values;

use std::collections::HashMap;
use std::mem::offset_of;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use scriptlift_runtime::abi::Context;
use scriptlift_ssa::{Block, Function, Inst, Type, Value};

use crate::exits::Exits;
use crate::fuel::Fuel;

/// The flags for accesses to the machine's memory, which is always valid and aligned.
const TRUSTED: MemFlagsData = MemFlagsData::trusted();

/// Lowers a function that has been through [`scriptlift_ssa::passes::pipeline`]. The `isa` must
/// be a 64-bit one.
pub fn lower(
    source: &Function,
    isa: &dyn TargetIsa,
    scratch: &mut FunctionBuilderContext,
) -> ir::Function {
    let signature = signature(isa, &[types::I64; 4]);
    let mut target = ir::Function::with_name_signature(ir::UserFuncName::default(), signature);
    let mut builder = FunctionBuilder::new(&mut target, scratch);

    let mut values = vec![None; source.value_count()];
    let mut blocks = vec![None; source.block_count()];
    for &block in &source.layout {
        let lowered = builder.create_block();
        for &param in &source[block].params {
            let ty = lower_type(source.type_of(param));
            values[param.index()] = Some(builder.append_block_param(lowered, ty));
        }
        if source[block].cold {
            builder.set_cold_block(lowered);
        }
        blocks[block.index()] = Some(lowered);
    }

    let first = blocks[source.layout[0].index()].expect("the first block is in the layout");
    builder.append_block_params_for_function_params(first);
    builder.switch_to_block(first);
    let &[context, initial_fuel, frame, slots] = builder.block_params(first) else {
        unreachable!("the signature has four parameters");
    };
    values[Function::CONTEXT.index()] = Some(context);
    values[Function::FRAME.index()] = Some(frame);
    values[Function::SLOTS.index()] = Some(slots);
    let fuel = Fuel::new(source, &mut builder, initial_fuel);

    let mut lowering = Lowering {
        source,
        isa,
        builder,
        values,
        blocks,
        context,
        frame,
        is_quiet: source.is_quiet(),
        is_in_loop: false,
        fuel,
        exits: Exits::default(),
        signatures: HashMap::new(),
    };
    let in_loops = source.blocks_in_loops();
    for &block in &source.layout {
        lowering.is_in_loop = in_loops[block.index()];
        lowering.block(block);
    }
    lowering.finish_exits();
    lowering.builder.seal_all_blocks();
    lowering.builder.finalize(isa.frontend_config());
    target
}

/// The state of lowering one function.
struct Lowering<'a> {
    source: &'a Function,
    isa: &'a dyn TargetIsa,
    builder: FunctionBuilder<'a>,
    /// Cranelift's value for each SSA value that has been lowered. A rematerialised value has none.
    values: Vec<Option<ir::Value>>,
    /// Cranelift's block for each SSA block in the layout.
    blocks: Vec<Option<ir::Block>>,
    context: ir::Value,
    frame: ir::Value,
    /// Whether the function is quiet, and so can be called with its frame record unwritten.
    is_quiet: bool,
    /// Whether the block that is being lowered is in a loop.
    is_in_loop: bool,
    fuel: Fuel,
    exits: Exits<'a>,
    /// The imported signatures of calls, by their parameter types.
    signatures: HashMap<Vec<ir::Type>, ir::SigRef>,
}

impl<'a> Lowering<'a> {
    /// Lowers a block's instructions and its terminator.
    fn block(&mut self, block: Block) {
        if block != self.source.layout[0] {
            self.builder.switch_to_block(self.lowered(block));
        }
        self.fuel.enter(block);
        self.exits.forget_latest();
        for (value, inst) in self.source.insts(block) {
            if !self.is_rematerialised(inst) {
                self.values[value.index()] = self.inst(value, inst);
            }
        }
        self.terminator(&self.source[block].terminator);
    }

    /// Lowers the instruction that defines `value`, and returns its result if it has one.
    fn inst(&mut self, value: Value, inst: &'a Inst) -> Option<ir::Value> {
        match *inst {
            Inst::Binary(op, left, right) => return Some(self.binary(op, left, right)),
            Inst::Compare(..) => unreachable!("a comparison is rematerialised"),
            Inst::Select(condition, yes, no) => {
                let condition = self.condition(condition);
                let yes = self.value(yes);
                let no = self.value(no);
                return Some(self.builder.ins().select(condition, yes, no));
            }
            Inst::Unary(op, operand) => return Some(self.unary(op, operand)),
            Inst::Load(place) => return Some(self.load(place, self.source.type_of(value))),
            Inst::Helper(helper, ref args, ref exit, _) => {
                return Some(self.helper(helper, args, exit.as_deref()));
            }
            Inst::HostCall(ref call) => return Some(self.host_call(call)),
            Inst::HostCallAtSite(_, site) => {
                return Some(self.call_at_site(offset_of!(Context, call_helper_at_site), site));
            }
            Inst::CallAtSite(site) => {
                self.call_at_site(offset_of!(Context, call_function_at_site), site);
            }
            Inst::PackedCall(function, slots, state) => self.packed_call(function, slots, state),
            Inst::Store(place, stored) => self.store(place, stored),
            Inst::Guard(condition, ref exit) => self.guard(exit, |this| this.condition(condition)),
            Inst::Charge(count) => self.charge(count),
            Inst::CheckFuel(needed, ref exit) => self.check_fuel(needed, exit),
            Inst::Refund(count) => self.refund(count),
            Inst::Call(ref call) => self.call(call),
        }
        None
    }

    /// Returns Cranelift's block for an SSA block.
    fn lowered(&self, block: Block) -> ir::Block {
        self.blocks[block.index()].expect("edges stay in the layout")
    }
}

/// Returns Cranelift's type for an SSA type. Sixteen bytes that are only copied become a vector, so that they take one
/// register.
fn lower_type(ty: Type) -> ir::Type {
    match ty {
        Type::I32 => types::I32,
        Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::I128 => types::F32X4,
    }
}

/// Returns the signature of a C function that takes `params` and returns an `i64`.
fn signature(isa: &dyn TargetIsa, params: &[ir::Type]) -> Signature {
    Signature {
        params: params.iter().map(|&ty| AbiParam::new(ty)).collect(),
        returns: vec![AbiParam::new(types::I64)],
        call_conv: isa.default_call_conv(),
    }
}
