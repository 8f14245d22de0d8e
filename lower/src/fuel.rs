//! Tracks where the fuel is kept, and lowers the instructions that use it.
//!
//! The fuel lives in a register, but a host call needs it in the context. It then stays there, and is counted down in
//! place, until a script call, a return or a loop needs it in the register again.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_frontend::{FunctionBuilder, Variable};
use scriptlift_runtime::abi::Context;
use scriptlift_ssa::{Block, Exit, Function, Inst, UnaryOp, Value};

use crate::Lowering;

/// The byte offset of the fuel in the context.
const FIELD: usize = offset_of!(Context, fuel);

/// The location of the fuel throughout one function.
pub(crate) struct Fuel {
    register: Variable,
    /// Whether the fuel is in the context, rather than in the register, at the point that is being lowered.
    pub(crate) is_stored: bool,
    /// For each block, whether the fuel is in the context at its start.
    is_stored_at: Vec<bool>,
}

impl Fuel {
    /// Decides where the fuel is at the start of each block, and puts `initial` in the register.
    pub(crate) fn new(
        source: &Function,
        builder: &mut FunctionBuilder,
        initial: ir::Value,
    ) -> Self {
        let register = builder.declare_var(types::I64);
        builder.def_var(register, initial);

        // A block finds the fuel in the context if all its warm predecessors leave it there. Each predecessor votes
        // with `(is_cold, is_stored)`, and the least vote wins.
        let headers = source.loop_headers();
        let mut votes: Vec<Option<(bool, bool)>> = vec![None; source.block_count()];
        let mut is_stored_at = vec![false; source.block_count()];
        // Only the driver uses an entry point other than the first, and it has the fuel in the context too.
        let entry_edges = source[source.layout[0]].terminator.edges();
        for edge in entry_edges {
            if source.is_compact && edge.target != entry_edges[0].target {
                votes[edge.target.index()] = Some((false, true));
            }
        }
        votes[entry_edges[0].target.index()] = Some((false, false));
        for &block in &source.layout[1..] {
            let mut is_stored = votes[block.index()].is_some_and(|(_, is_stored)| is_stored)
                && !headers[block.index()];
            is_stored_at[block.index()] = is_stored;
            for (_, inst) in source.insts(block) {
                match inst {
                    Inst::HostCall(_)
                    | Inst::HostCallAtSite(..)
                    | Inst::CallAtSite(_)
                    | Inst::PackedCall(..) => is_stored = true,
                    Inst::Call(_) => is_stored = false,
                    _ => {}
                }
            }
            let vote = (source[block].cold, is_stored);
            for edge in source[block].terminator.edges() {
                let least = &mut votes[edge.target.index()];
                *least = Some(least.map_or(vote, |other| other.min(vote)));
            }
        }
        Self { register, is_stored: false, is_stored_at }
    }

    /// Notes that lowering has reached the start of `block`.
    pub(crate) fn enter(&mut self, block: Block) {
        self.is_stored = self.is_stored_at(block);
    }

    /// Returns whether the fuel is in the context, rather than in its register, at the start of `block`.
    pub(crate) fn is_stored_at(&self, block: Block) -> bool {
        self.is_stored_at[block.index()]
    }
}

impl<'a> Lowering<'a> {
    /// Returns the fuel, from the context or from the register.
    pub(crate) fn read_fuel(&mut self) -> ir::Value {
        if self.fuel.is_stored {
            self.field(types::I64, FIELD)
        } else {
            self.builder.use_var(self.fuel.register)
        }
    }

    /// Sets the fuel to a new value, which goes in the context if `is_stored`, and otherwise in the register.
    pub(crate) fn write_fuel(&mut self, fuel: ir::Value, is_stored: bool) {
        self.exits.forget_latest();
        self.fuel.is_stored = is_stored;
        if is_stored {
            self.set_field(FIELD, fuel);
        } else {
            self.builder.def_var(self.fuel.register, fuel);
        }
    }

    /// Subtracts `count` from the fuel, and leaves the fuel in the context if `is_stored`, and otherwise in the
    /// register.
    pub(crate) fn move_fuel(&mut self, count: i32, is_stored: bool) {
        if count != 0 || is_stored != self.fuel.is_stored {
            let mut fuel = self.read_fuel();
            if count != 0 {
                fuel = self.builder.ins().iadd_imm_s(fuel, -i64::from(count));
            }
            self.write_fuel(fuel, is_stored);
        }
    }

    /// Emits the subtraction of `count` instructions from the fuel, wherever the fuel is kept at this point.
    pub(crate) fn charge(&mut self, count: i32) {
        self.move_fuel(count, self.fuel.is_stored);
    }

    /// Emits the addition of the unsigned `i32` value `count` to the fuel, wherever the fuel is kept at this point.
    pub(crate) fn refund(&mut self, count: Value) {
        let count = self.unary(UnaryOp::Extend, count);
        let fuel = self.read_fuel();
        let fuel = self.builder.ins().iadd(fuel, count);
        self.write_fuel(fuel, self.fuel.is_stored);
    }

    /// Emits a guard that takes `exit` unless the fuel is at least `needed`.
    pub(crate) fn check_fuel(&mut self, needed: i32, exit: &'a Exit) {
        if needed > 0 {
            self.guard(exit, |this| {
                let fuel = this.read_fuel();
                let code = IntCC::SignedGreaterThanOrEqual;
                this.builder.ins().icmp_imm_s(code, fuel, i64::from(needed))
            });
        }
    }
}
