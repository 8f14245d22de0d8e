//! Lowers terminators: jumps, branches, and the dispatch to entry points.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, JumpTableData, SourceLoc, types};
use scriptlift_runtime::abi::Context;
use scriptlift_ssa::{Edge, Helper, Terminator};

use crate::Lowering;

impl<'a> Lowering<'a> {
    /// Lowers the terminator of the current block.
    pub(crate) fn terminator(&mut self, terminator: &'a Terminator) {
        match terminator {
            Terminator::Open => unreachable!("no block is open after lifting"),
            Terminator::Jump(edge) => self.jump(edge),
            Terminator::Branch(condition, edges) => {
                let condition = self.condition(*condition);
                self.branch(condition, edges);
            }
            Terminator::Dispatch(edges) => self.dispatch(edges),
            Terminator::Return => self.return_fuel(),
            Terminator::Exit(exit) => self.exit(exit),
        }
    }

    /// Lowers an edge: applies its charge, moves the fuel to where the target expects it, and jumps.
    fn jump(&mut self, edge: &Edge) {
        self.move_fuel(edge.charge, self.fuel.is_stored_at(edge.target));
        let target = self.lowered(edge.target);
        let args = self.arguments(edge);
        self.builder.ins().jump(target, &args);
    }

    /// Returns the lowered arguments that an edge passes to its target's parameters.
    fn arguments(&mut self, edge: &Edge) -> Vec<BlockArg> {
        edge.args.iter().map(|&arg| self.value(arg).into()).collect()
    }

    /// Lowers a branch. An edge that changes or moves the fuel, or has arguments, gets a block of its own for that.
    fn branch(&mut self, condition: ir::Value, edges: &[Edge; 2]) {
        let is_stored = self.fuel.is_stored;
        let are_bare = edges.each_ref().map(|edge| {
            edge.charge == 0
                && edge.args.is_empty()
                && self.fuel.is_stored_at(edge.target) == is_stored
        });
        let [yes, no] = [0, 1].map(|index| {
            let target = edges[index].target;
            if are_bare[index] {
                self.lowered(target)
            } else if self.source[target].cold {
                self.cold_block()
            } else {
                self.following_block()
            }
        });
        self.builder.ins().brif(condition, yes, &[], no, &[]);
        for ((edge, block), is_bare) in edges.iter().zip([yes, no]).zip(are_bare) {
            if is_bare {
                continue;
            }
            self.builder.switch_to_block(block);
            self.fuel.is_stored = is_stored;
            self.jump(edge);
        }
    }

    /// Emits code that repeats the suspended host call if `entry` is the number of a [retry entry
    /// point](scriptlift_ssa::Retries). The runtime has left the fuel in the context.
    fn retry(&mut self, entry: ir::Value, helper: Helper) {
        let call = self.cold_block();
        let done = self.cold_block();
        let code = IntCC::UnsignedGreaterThanOrEqual;
        let is_retry =
            self.builder.ins().icmp_imm_u(code, entry, i64::from(self.source.first_retry()));
        self.builder.ins().brif(is_retry, call, &[], done, &[]);

        self.builder.switch_to_block(call);
        self.fuel.is_stored = true;
        self.charge(1);
        let result = self.call_helper(helper, &[]);
        self.return_if_exited(result);
        self.builder.ins().jump(done, &[]);
        self.builder.switch_to_block(done);
    }

    /// Lowers the jump to the entry point whose number is in the context. Calls use entry point 0, so that is tested
    /// first, and the others go through a jump table.
    fn dispatch(&mut self, edges: &[Edge]) {
        let start = self.lowered(edges[0].target);
        let [others @ .., last] = &edges[1..] else {
            self.builder.ins().jump(start, &[]);
            return;
        };
        let resume = self.cold_block();
        let entry = self.field(types::I32, offset_of!(Context, entry));
        self.builder.ins().brif(entry, resume, &[], start, &[]);

        self.builder.switch_to_block(resume);
        let zero = self.word(0);
        self.set_field(offset_of!(Context, entry), zero);
        if let Some(retries) = self.source.retries {
            self.retry(entry, retries.helper);
        }
        let last = self.lowered(last.target);
        if others.is_empty() {
            self.builder.ins().jump(last, &[]);
            return;
        }
        // Slot 0 of the table is never used, since entry point 0 has been handled above.
        let mut targets = vec![last];
        targets.extend(others.iter().map(|edge| self.lowered(edge.target)));
        let dfg = &mut self.builder.func.dfg;
        let table: Vec<_> = targets.into_iter().map(|block| dfg.block_call(block, &[])).collect();
        let table = JumpTableData::new(dfg.block_call(last, &[]), &table);
        let length = table.all_branches().len() as u32;
        let table = self.builder.create_jump_table(table);
        // The compiler finds the jump in the machine code by this location, to fit it to indirect branch tracking.
        self.builder.set_srcloc(SourceLoc::new(length));
        self.builder.ins().br_table(entry, table);
        self.builder.set_srcloc(SourceLoc::default());
    }
}
