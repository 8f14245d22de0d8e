//! Calls of script functions, helpers and the host, all through tables in the context.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use scriptlift_runtime::abi::Context;
use scriptlift_runtime::planted;
use scriptlift_ssa::{Exit, Helper, Value};

use crate::exits::Tail;
use crate::{Lowering, TRUSTED, signature};

impl<'a> Lowering<'a> {
    pub(crate) fn call(&mut self, function: Value, inlined: u32) {
        let depth = self.builder.ins().iadd_imm_u(self.depth, i64::from(inlined) + 1);
        let stack_pointer = self.builder.ins().get_stack_pointer(types::I64);
        let limit = self.field(types::I64, offset_of!(Context, stack_limit));
        let has_room = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, stack_pointer, limit);
        self.guard_call(has_room, inlined);

        let args = [self.context, self.fuel_less(0), depth, self.word(0)];
        let function = self.value(function);
        let fuel = self.call_through(offset_of!(Context, dispatch), function, &args);
        self.return_if_left(fuel);
        self.builder.def_var(self.fuel, fuel);
    }

    pub(crate) fn helper(
        &mut self,
        helper: Helper,
        args: &[Value],
        exit: Option<&'a Exit>,
    ) -> ir::Value {
        let result = self.call_helper(helper, args);
        if let Some(exit) = exit {
            let done = self.is_not_left(result);
            self.guard(done, exit);
        }
        self.builder.ins().ireduce(types::I32, result)
    }

    /// The host may read the instruction count, and a nested run may use fuel.
    pub(crate) fn host_call(&mut self, helper: Helper, args: &[Value]) -> ir::Value {
        let fuel = self.fuel_less(0);
        self.set_field(offset_of!(Context, fuel), fuel);
        let result = self.call_helper(helper, args);
        self.return_if_left(result);
        let fuel = if planted("lower-keeps-stale-fuel") {
            fuel
        } else {
            self.field(types::I64, offset_of!(Context, fuel))
        };
        self.builder.def_var(self.fuel, fuel);
        self.builder.ins().ireduce(types::I32, result)
    }

    fn call_helper(&mut self, helper: Helper, args: &[Value]) -> ir::Value {
        let mut lowered = vec![self.context];
        lowered.extend(args.iter().map(|&arg| self.value(arg)));
        let index = self.word(helper.index);
        self.call_through(offset_of!(Context, helpers), index, &lowered)
    }

    /// Calls function `index` of the table whose address the context holds at `table`.
    fn call_through(&mut self, table: usize, index: ir::Value, args: &[ir::Value]) -> ir::Value {
        let table = self.field(types::I64, table);
        let index = self.builder.ins().uextend(types::I64, index);
        let offset = self.builder.ins().imul_imm_u(index, 8);
        let address = self.builder.ins().iadd(table, offset);
        let callee = self.builder.ins().load(types::I64, TRUSTED, address, 0);
        let types: Vec<_> = args.iter().map(|&arg| self.builder.func.dfg.value_type(arg)).collect();
        let signature = *self
            .signatures
            .entry(types)
            .or_insert_with_key(|types| self.builder.import_signature(signature(self.isa, types)));
        let call = self.builder.ins().call_indirect(signature, callee, args);
        self.builder.inst_results(call)[0]
    }

    fn is_not_left(&mut self, result: ir::Value) -> ir::Value {
        self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, result, 0)
    }

    fn return_if_left(&mut self, result: ir::Value) {
        let (stayed, left) = (self.is_not_left(result), self.tail(Tail::Left));
        self.go_on_if(stayed, left);
    }
}
