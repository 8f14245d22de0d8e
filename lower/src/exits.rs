//! The cold paths that make the machine exact and return to the driver.
//!
//! Each exit makes its own snapshot's stores, and then jumps to a tail that it shares with others.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use scriptlift_runtime::abi::{Context, ExitReason, Frame, LEFT};
use scriptlift_ssa::Exit;

use crate::{Lowering, TRUSTED};

/// The shared end of some exits. Each kind does its part and goes on to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tail {
    /// Takes nothing, for a call from so many inlined frames that finds the native stack too deep.
    Call(u32),
    /// Takes fuel, reason, position and height, for a top frame this far above the function's own.
    Snapshot(u32),
    /// Takes fuel, reason and depth.
    Exact,
    /// Takes nothing: a callee or a helper has filled in the context.
    Left,
}

#[derive(Default)]
pub(crate) struct Exits<'a> {
    /// The exits of guards, whose blocks are yet to be filled.
    pending: Vec<(ir::Block, &'a Exit)>,
    tails: BTreeMap<Tail, ir::Block>,
}

impl<'a> Lowering<'a> {
    pub(crate) fn guard(&mut self, holds: ir::Value, exit: &'a Exit) {
        let otherwise = self.cold_block();
        self.exits.pending.push((otherwise, exit));
        self.go_on_if(holds, otherwise);
    }

    /// Exits unless the native stack has room, with a callee's frame on top of so many inlined ones.
    pub(crate) fn guard_call(&mut self, has_room: ir::Value, inlined: u32) {
        let tail = self.tail(Tail::Call(inlined));
        self.go_on_if(has_room, tail);
    }

    pub(crate) fn go_on_if(&mut self, holds: ir::Value, otherwise: ir::Block) {
        let next = self.following_block();
        self.builder.ins().brif(holds, next, &[], otherwise, &[]);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    pub(crate) fn exit(&mut self, exit: &Exit) {
        let (fuel, reason) = (self.fuel_less(exit.charge), self.word(exit.reason as u32));
        let Some(snapshot) = &exit.snapshot else {
            return self.jump_to(Tail::Exact, &[fuel, reason, self.depth]);
        };
        for &(place, value) in &snapshot.stores {
            self.store(place, value);
        }
        let (position, height) = (self.value(snapshot.position), self.value(snapshot.height));
        self.jump_to(Tail::Snapshot(snapshot.inlined), &[fuel, reason, position, height]);
    }

    pub(crate) fn tail(&mut self, tail: Tail) -> ir::Block {
        if let Some(&block) = self.exits.tails.get(&tail) {
            return block;
        }
        let block = self.cold_block();
        let params: &[_] = match tail {
            Tail::Snapshot(_) => &[types::I64, types::I32, types::I32, types::I32],
            Tail::Exact => &[types::I64, types::I32, types::I32],
            Tail::Call(_) | Tail::Left => &[],
        };
        for &ty in params {
            self.builder.append_block_param(block, ty);
        }
        self.exits.tails.insert(tail, block);
        block
    }

    fn jump_to(&mut self, tail: Tail, args: &[ir::Value]) {
        let args: Vec<BlockArg> = args.iter().map(|&arg| arg.into()).collect();
        let block = self.tail(tail);
        self.builder.ins().jump(block, &args);
    }

    /// Makes a block that only the current one leads to, and that is cold if that is.
    pub(crate) fn following_block(&mut self) -> ir::Block {
        let current = self.builder.current_block().expect("a block is being filled");
        if self.builder.func.layout.is_cold(current) {
            self.cold_block()
        } else {
            self.builder.create_block()
        }
    }

    pub(crate) fn cold_block(&mut self) -> ir::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    pub(crate) fn finish_exits(&mut self) {
        for (block, exit) in std::mem::take(&mut self.exits.pending) {
            self.builder.switch_to_block(block);
            self.builder.seal_block(block);
            self.exit(exit);
        }
        // A tail only leads to later kinds, so each is filled after its last use.
        while let Some((tail, block)) = self.exits.tails.pop_first() {
            self.builder.switch_to_block(block);
            let params = self.builder.block_params(block).to_vec();
            self.fill_tail(tail, &params);
        }
    }

    fn fill_tail(&mut self, tail: Tail, params: &[ir::Value]) {
        match (tail, params) {
            (Tail::Call(inlined), []) => {
                let (fuel, reason) = (self.fuel_less(0), self.word(ExitReason::NativeStack as u32));
                let depth = self.builder.ins().iadd_imm_u(self.depth, i64::from(inlined) + 1);
                self.jump_to(Tail::Exact, &[fuel, reason, depth]);
            }
            (Tail::Snapshot(inlined), &[fuel, reason, position, height]) => {
                let depth = self.builder.ins().iadd_imm_u(self.depth, i64::from(inlined));
                let frames = self.field(types::I64, offset_of!(Context, frames));
                let count = self.builder.ins().uextend(types::I64, depth);
                let bytes = self.builder.ins().imul_imm_u(count, size_of::<Frame>() as i64);
                let end = self.builder.ins().iadd(frames, bytes);
                let offset = offset_of!(Frame, position) as i32 - size_of::<Frame>() as i32;
                self.builder.ins().store(TRUSTED, position, end, offset);
                self.set_field(offset_of!(Context, height), height);
                self.jump_to(Tail::Exact, &[fuel, reason, depth]);
            }
            (Tail::Exact, &[fuel, reason, depth]) => {
                self.set_field(offset_of!(Context, fuel), fuel);
                self.set_field(offset_of!(Context, exit), reason);
                self.set_field(offset_of!(Context, depth), depth);
                self.jump_to(Tail::Left, &[]);
            }
            _ => {
                let left = self.builder.ins().iconst(types::I64, LEFT);
                self.builder.ins().return_(&[left]);
            }
        }
    }
}
