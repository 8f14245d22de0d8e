//! Branches, the dispatch to resume entries, and fuel.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, JumpTableData};
use scriptlift_runtime::planted;
use scriptlift_ssa::{Edge, Exit, Terminator, UnaryOp, Value};

use crate::Lowering;

impl<'a> Lowering<'a> {
    pub(crate) fn terminator(&mut self, terminator: &'a Terminator) {
        match terminator {
            Terminator::Open => unreachable!("no block is open after lifting"),
            Terminator::Jump(edge) => self.jump(edge),
            Terminator::Branch(condition, edges) => {
                let condition = self.condition(*condition);
                self.branch(condition, edges);
            }
            Terminator::Dispatch(edges) => self.dispatch(edges),
            Terminator::Return => {
                let fuel = self.builder.use_var(self.fuel);
                self.builder.ins().return_(&[fuel]);
            }
            Terminator::Exit(exit) => self.exit(exit),
        }
    }

    fn jump(&mut self, edge: &Edge) {
        self.charge(edge.charge);
        let (target, args) = (self.lowered(edge.target), self.arguments(edge));
        self.builder.ins().jump(target, &args);
    }

    fn arguments(&mut self, edge: &Edge) -> Vec<BlockArg> {
        edge.args.iter().map(|&arg| self.value(arg).into()).collect()
    }

    /// An edge that charges fuel or carries values gets a block of its own to do that in.
    fn branch(&mut self, condition: ir::Value, edges: &[Edge; 2]) {
        let is_bare = |edge: &Edge| edge.charge == 0 && edge.args.is_empty();
        let [yes, no] = edges.each_ref().map(|edge| {
            if is_bare(edge) {
                self.lowered(edge.target)
            } else if self.source[edge.target].cold {
                self.cold_block()
            } else {
                self.following_block()
            }
        });
        self.builder.ins().brif(condition, yes, &[], no, &[]);
        for (edge, block) in edges.iter().zip([yes, no]).filter(|(edge, _)| !is_bare(edge)) {
            self.builder.switch_to_block(block);
            self.jump(edge);
        }
    }

    /// Calls use entry 0, so that is tested before the table of the others.
    fn dispatch(&mut self, edges: &[Edge]) {
        let start = self.lowered(edges[0].target);
        let [others @ .., last] = &edges[1..] else {
            self.builder.ins().jump(start, &[]);
            return;
        };
        let resume = self.cold_block();
        self.builder.ins().brif(self.entry, resume, &[], start, &[]);

        self.builder.switch_to_block(resume);
        let last = self.lowered(last.target);
        if others.is_empty() {
            self.builder.ins().jump(last, &[]);
            return;
        }
        let targets: Vec<_> = others.iter().map(|edge| self.lowered(edge.target)).collect();
        let dfg = &mut self.builder.func.dfg;
        let table: Vec<_> = targets.into_iter().map(|block| dfg.block_call(block, &[])).collect();
        let table = JumpTableData::new(dfg.block_call(last, &[]), &table);
        let table = self.builder.create_jump_table(table);
        let index = self
            .builder
            .ins()
            .iadd_imm_s(self.entry, if planted("entry-is-misnumbered") { 0 } else { -1 });
        self.builder.ins().br_table(index, table);
    }

    pub(crate) fn charge(&mut self, count: u32) {
        if count > 0 {
            let fuel = self.fuel_less(count);
            self.builder.def_var(self.fuel, fuel);
        }
    }

    pub(crate) fn refund(&mut self, count: Value) {
        let (fuel, count) = (self.fuel_less(0), self.unary(UnaryOp::Extend, count));
        let fuel = self.builder.ins().iadd(fuel, count);
        self.builder.def_var(self.fuel, fuel);
    }

    pub(crate) fn fuel_less(&mut self, count: u32) -> ir::Value {
        let fuel = self.builder.use_var(self.fuel);
        if count == 0 { fuel } else { self.builder.ins().iadd_imm_s(fuel, -i64::from(count)) }
    }

    pub(crate) fn check_fuel(&mut self, needed: u32, exit: &'a Exit) {
        if needed > 0 && !planted("lower-never-tests-fuel") {
            let fuel = self.builder.use_var(self.fuel);
            let code = IntCC::SignedGreaterThanOrEqual;
            let enough = self.builder.ins().icmp_imm_s(code, fuel, i64::from(needed));
            self.guard(enough, exit);
        }
    }
}
