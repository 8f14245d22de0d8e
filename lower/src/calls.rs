//! Calls of script functions, helpers and the host, all through tables in the context.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use scriptlift_runtime::abi::{Context, Frame, Link, PackedState};
use scriptlift_ssa::{Call, Exit, Helper, HostCall, Value};

use crate::{Lowering, TRUSTED, signature};

impl<'a> Lowering<'a> {
    /// Lowers an ordinary or a deferred script call. The callee takes the fuel in a register, and returns what is left.
    pub(crate) fn call(&mut self, call: &'a Call) {
        let frames = i64::from(call.inlined) + 1;
        let (counted, field) = match call.deferred {
            Some(_) => (0, offset_of!(Link, deferred_call)),
            None => (frames, offset_of!(Link, call)),
        };
        self.add_to_depth(counted);
        let callee = self.link_field(call.function, field);
        let frame = self.builder.ins().iadd_imm_s(self.frame, frames * size_of::<Frame>() as i64);
        let args = [self.context, self.read_fuel(), frame, self.value(call.slots)];
        let fuel = self.call_address(callee, &args);
        match &call.deferred {
            Some(exit) => self.unwind_if_left(fuel, exit),
            None => self.return_if_exited(fuel),
        }
        self.write_fuel(fuel, false);
        self.add_to_depth(-counted);
    }

    /// Lowers a helper call, and returns its `i32` result. If there is an `exit`, it is taken when the helper asks to
    /// leave.
    pub(crate) fn helper(
        &mut self,
        helper: Helper,
        args: &[Value],
        exit: Option<&'a Exit>,
    ) -> ir::Value {
        let result = self.call_helper(helper, args);
        if let Some(exit) = exit {
            self.guard(exit, |this| this.is_not_left(result));
        }
        self.builder.ins().ireduce(types::I32, result)
    }

    /// Lowers a host call, and returns its `i32` result. The fuel is stored in the context first, because the host may
    /// read the instruction count, and a nested run may use fuel.
    pub(crate) fn host_call(&mut self, call: &HostCall) -> ir::Value {
        self.move_fuel(0, true);
        self.add_to_depth(call.inlined.into());
        let result = match call.packed {
            Some(state) => self.call_packed_helper(call.helper, &call.args, state),
            None => self.call_helper(call.helper, &call.args),
        };
        self.return_if_exited(result);
        self.add_to_depth(-i64::from(call.inlined));
        self.builder.ins().ireduce(types::I32, result)
    }

    /// Lowers a call whose preceding stores are in the [site table](scriptlift_runtime::sites), by calling the stub
    /// whose address the context holds at byte offset `field`. The stub applies row `site` and makes the call. It takes
    /// the fuel from the context, and leaves it there.
    pub(crate) fn call_at_site(&mut self, field: usize, site: u32) -> ir::Value {
        self.move_fuel(0, true);
        let stub = self.field(types::I64, field);
        let args = [self.context, self.word(site)];
        let result = self.call_address(stub, &args);
        self.return_if_exited(result);
        self.builder.ins().ireduce(types::I32, result)
    }

    /// Lowers a packed call of the function with this number, whose frame is made from the top `slots` slots.
    pub(crate) fn packed_call(&mut self, function: Value, slots: u8, state: PackedState) {
        self.move_fuel(0, true);
        let stub = self.field(types::I64, offset_of!(Context, call_function_packed));
        let args =
            [self.context, self.value(function), self.word(slots.into()), self.word(state.bits())];
        let result = self.call_address(stub, &args);
        self.return_if_exited(result);
    }

    /// Adds `frames`, which may be negative, to the context's call depth.
    fn add_to_depth(&mut self, frames: i64) {
        if frames != 0 {
            self.add_to_field(offset_of!(Context, depth), frames);
        }
    }

    /// Calls a helper with the context and `args`, and returns its raw `i64` result.
    pub(crate) fn call_helper(&mut self, helper: Helper, args: &[Value]) -> ir::Value {
        let args = self.helper_arguments(args);
        self.call_in_table(offset_of!(Context, helpers), helper, &args)
    }

    /// Calls the variant of a helper that first applies the packed `state`, and returns its raw `i64` result.
    fn call_packed_helper(
        &mut self,
        helper: Helper,
        args: &[Value],
        state: PackedState,
    ) -> ir::Value {
        let mut args = self.helper_arguments(args);
        args.push(self.word(state.bits()));
        self.call_in_table(offset_of!(Context, packed_helpers), helper, &args)
    }

    /// Returns the lowered arguments of a helper call: the context, and then `args`.
    fn helper_arguments(&mut self, args: &[Value]) -> Vec<ir::Value> {
        let mut lowered = vec![self.context];
        lowered.extend(args.iter().map(|&arg| self.value(arg)));
        lowered
    }

    /// Calls a helper through the table whose address the context holds at byte offset `field`.
    fn call_in_table(&mut self, field: usize, helper: Helper, args: &[ir::Value]) -> ir::Value {
        let table = self.field(types::I64, field);
        let callee = self.builder.ins().load(types::I64, TRUSTED, table, helper.index as i32 * 8);
        self.call_address(callee, args)
    }

    /// Loads the address at byte offset `field` in the [`Link`] of the function with this number.
    fn link_field(&mut self, function: Value, field: usize) -> ir::Value {
        let links = self.field(types::I64, offset_of!(Context, links));
        let size = size_of::<Link>();
        let known = self.source.as_const(function);
        if let Some(Ok(offset)) = known.map(|number| i32::try_from(number as usize * size + field))
        {
            return self.builder.ins().load(types::I64, TRUSTED, links, offset);
        }
        let function = self.value(function);
        let index = self.builder.ins().uextend(types::I64, function);
        let offset = self.builder.ins().imul_imm_u(index, size as i64);
        let link = self.builder.ins().iadd(links, offset);
        self.builder.ins().load(types::I64, TRUSTED, link, field as i32)
    }

    /// Emits an indirect call of a C function, and returns its `i64` result.
    fn call_address(&mut self, callee: ir::Value, args: &[ir::Value]) -> ir::Value {
        self.exits.forget_latest();
        let types: Vec<_> = args.iter().map(|&arg| self.builder.func.dfg.value_type(arg)).collect();
        let signature = *self
            .signatures
            .entry(types)
            .or_insert_with_key(|types| self.builder.import_signature(signature(self.isa, types)));
        let call = self.builder.ins().call_indirect(signature, callee, args);
        self.builder.inst_results(call)[0]
    }

    /// Returns a condition that holds unless a call's `result` is negative, which means that native code must be left.
    pub(crate) fn is_not_left(&mut self, result: ir::Value) -> ir::Value {
        self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, result, 0)
    }
}
