//! The paths that leave the function.
//!
//! An exit makes the stores that its site's row could not take, and then jumps to a tail that it shares with others.
//! All paths end in one return, so that the epilogue is there only once.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use scriptlift_runtime::abi::{Context, FIRST_SITE_EXIT, Frame, LEFT};
use scriptlift_ssa::Exit;

use crate::{Lowering, TRUSTED};

/// The shared end of some paths. Each kind does its part and goes on to a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tail {
    /// Takes nothing, for an exit with this number and no row while the fuel is in the context.
    Exact(u32),
    /// Takes the exit's number and the fuel.
    ExitWithFuel,
    /// Takes the exit's number.
    Exit,
    /// Takes the site of a deferred call whose callee has exited.
    Unwind,
    /// Takes nothing: the context has been filled in.
    Left,
    /// Takes the function's result.
    Return,
}

impl Tail {
    fn parameters(self) -> &'static [ir::Type] {
        match self {
            Self::ExitWithFuel => &[types::I32, types::I64],
            Self::Exit | Self::Unwind => &[types::I32],
            Self::Exact(_) | Self::Left => &[],
            Self::Return => &[types::I64],
        }
    }
}

#[derive(Default)]
pub(crate) struct Exits<'a> {
    /// The blocks of guards and deferred calls that are yet to be filled.
    pending: Vec<(ir::Block, Pending<'a>)>,
    /// The latest guard's exit and its block, as long as the fuel has not changed since.
    latest: Option<(&'a Exit, ir::Block)>,
    tails: BTreeMap<Tail, ir::Block>,
}

enum Pending<'a> {
    /// With whether the fuel is in the context.
    Exit(&'a Exit, bool),
    Unwind(&'a Exit),
}

impl Exits<'_> {
    pub(crate) fn forget_latest(&mut self) {
        self.latest = None;
    }
}

fn number_of(exit: &Exit) -> u32 {
    exit.site.map_or(exit.reason as u32, |site| FIRST_SITE_EXIT + site)
}

impl<'a> Lowering<'a> {
    /// Takes the exit unless the condition holds.
    pub(crate) fn guard(&mut self, exit: &'a Exit, holds: impl FnOnce(&mut Self) -> ir::Value) {
        // Outside loops, setting the exit's number before the test is worth the block and the jump that it saves.
        if !self.is_in_loop && exit.snapshot.is_empty() && exit.charge == 0 {
            let (tail, args) = self.tail_of(exit);
            let holds = holds(self);
            return self.go_on_if(holds, tail, &args);
        }
        let otherwise = match self.exits.latest {
            Some((latest, block)) if latest == exit => block,
            _ => self.pending_block(Pending::Exit(exit, self.fuel.is_stored)),
        };
        self.exits.latest = Some((exit, otherwise));
        let holds = holds(self);
        self.go_on_if(holds, otherwise, &[]);
    }

    pub(crate) fn return_if_left(&mut self, result: ir::Value) {
        let (stayed, left) = (self.is_not_left(result), self.tail(Tail::Left));
        self.go_on_if(stayed, left, &[]);
    }

    /// Returns if a deferred call has, and leaves the call's site for the driver.
    pub(crate) fn unwind_if_left(&mut self, result: ir::Value, exit: &'a Exit) {
        let (stayed, unwind) =
            (self.is_not_left(result), self.pending_block(Pending::Unwind(exit)));
        self.go_on_if(stayed, unwind, &[]);
    }

    pub(crate) fn exit(&mut self, exit: &Exit) {
        self.store_snapshot(exit);
        self.charge(exit.charge);
        let (tail, args) = self.tail_of(exit);
        self.builder.ins().jump(tail, &args);
    }

    pub(crate) fn return_fuel(&mut self) {
        let fuel = self.read_fuel();
        self.jump_to(Tail::Return, &[fuel.into()]);
    }

    fn store_snapshot(&mut self, exit: &Exit) {
        for &(place, value) in &exit.snapshot {
            self.store(place, value);
        }
    }

    /// The tail that an exit jumps to once its code is done, and the arguments.
    fn tail_of(&mut self, exit: &Exit) -> (ir::Block, Vec<BlockArg>) {
        if exit.site.is_none() && self.fuel.is_stored {
            return (self.tail(Tail::Exact(number_of(exit))), Vec::new());
        }
        let number = self.word(number_of(exit)).into();
        if self.fuel.is_stored {
            (self.tail(Tail::Exit), vec![number])
        } else {
            (self.tail(Tail::ExitWithFuel), vec![number, self.read_fuel().into()])
        }
    }

    fn pending_block(&mut self, pending: Pending<'a>) -> ir::Block {
        let block = self.cold_block();
        self.exits.pending.push((block, pending));
        block
    }

    fn go_on_if(&mut self, holds: ir::Value, otherwise: ir::Block, args: &[BlockArg]) {
        let next = self.following_block();
        self.builder.ins().brif(holds, next, &[], otherwise, args);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    fn tail(&mut self, tail: Tail) -> ir::Block {
        if let Some(&block) = self.exits.tails.get(&tail) {
            return block;
        }
        let block =
            if tail == Tail::Return { self.builder.create_block() } else { self.cold_block() };
        for &ty in tail.parameters() {
            self.builder.append_block_param(block, ty);
        }
        self.exits.tails.insert(tail, block);
        block
    }

    fn jump_to(&mut self, tail: Tail, args: &[BlockArg]) {
        let block = self.tail(tail);
        self.builder.ins().jump(block, args);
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
        for (block, pending) in std::mem::take(&mut self.exits.pending) {
            self.builder.switch_to_block(block);
            self.builder.seal_block(block);
            match pending {
                Pending::Exit(exit, is_stored) => {
                    self.fuel.is_stored = is_stored;
                    self.exit(exit);
                }
                Pending::Unwind(exit) => {
                    self.store_snapshot(exit);
                    let site = self.word(exit.site.expect("a deferred call has a site"));
                    self.jump_to(Tail::Unwind, &[site.into()]);
                }
            }
        }
        // A tail only leads to later kinds, so each is filled after its last use.
        while let Some((tail, block)) = self.exits.tails.pop_first() {
            self.builder.switch_to_block(block);
            let params = self.builder.block_params(block).to_vec();
            self.fill_tail(tail, &params);
        }
    }

    fn fill_tail(&mut self, tail: Tail, params: &[ir::Value]) {
        match tail {
            Tail::Exact(number) => {
                let number = self.word(number);
                self.jump_to(Tail::Exit, &[number.into()]);
            }
            Tail::ExitWithFuel => {
                self.set_field(offset_of!(Context, fuel), params[1]);
                self.jump_to(Tail::Exit, &[params[0].into()]);
            }
            Tail::Exit => {
                self.set_field(offset_of!(Context, exit), params[0]);
                self.jump_to(Tail::Left, &[]);
            }
            Tail::Unwind => {
                let position = offset_of!(Frame, position) as i32;
                self.builder.ins().store(TRUSTED, params[0], self.frame, position);
                self.add_to_field(offset_of!(Context, deferred_calls), 1);
                self.jump_to(Tail::Left, &[]);
            }
            Tail::Left => {
                let left = self.builder.ins().iconst(types::I64, LEFT);
                self.jump_to(Tail::Return, &[left.into()]);
            }
            Tail::Return => _ = self.builder.ins().return_(params),
        }
    }
}
