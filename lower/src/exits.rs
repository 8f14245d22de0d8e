//! Lowers the paths that leave the function: side exits and returns.
//!
//! A side exit makes the stores that its site's row could not take, and then jumps to a *tail*: a block that it shares
//! with other exits. All paths end in one return, so that there is only one epilogue.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use scriptlift_runtime::abi::{Context, EXITED, FIRST_SITE_EXIT, Frame};
use scriptlift_ssa::Exit;

use crate::{Lowering, TRUSTED};

/// A kind of block that ends several paths out of the function. Each kind does its part, and jumps to a later kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tail {
    /// The tail for exits that have this number and no row, while the fuel is in the context. It has no parameters.
    Exact(u32),
    /// Takes the exit's number and the fuel, and stores the fuel in the context.
    ExitWithFuel,
    /// Takes the exit's number, and stores it in the context.
    Exit,
    /// Takes the site of a deferred call whose callee has exited, and records it for the driver in the frame's
    /// position.
    Unwind,
    /// Returns [`EXITED`], once the context has been filled in. It has no parameters.
    Left,
    /// Takes the function's result, and returns it.
    Return,
}

impl Tail {
    /// Returns the types of the parameters of this tail's block.
    fn parameters(self) -> &'static [ir::Type] {
        match self {
            Self::ExitWithFuel => &[types::I32, types::I64],
            Self::Exit | Self::Unwind => &[types::I32],
            Self::Exact(_) | Self::Left => &[],
            Self::Return => &[types::I64],
        }
    }
}

/// The blocks for a function's exits, which are filled after its body has been lowered.
#[derive(Default)]
pub(crate) struct Exits<'a> {
    /// The blocks of guards and deferred calls that are yet to be filled.
    pending: Vec<(ir::Block, Pending<'a>)>,
    /// The latest guard's exit and its block, which an equal exit can share as long as the fuel has not changed.
    latest: Option<(&'a Exit, ir::Block)>,
    tails: BTreeMap<Tail, ir::Block>,
}

/// What is still to be emitted in the block of a guard or of a deferred call.
enum Pending<'a> {
    /// A side exit, and whether the fuel is in the context when it is taken.
    Exit(&'a Exit, bool),
    /// The snapshot of a deferred call, for when its callee has exited.
    Unwind(&'a Exit),
}

impl Exits<'_> {
    /// Stops the next guard from sharing the latest guard's exit block.
    pub(crate) fn forget_latest(&mut self) {
        self.latest = None;
    }
}

/// Returns the number by which the runtime identifies an exit. It is derived from the exit's row in the site table if
/// it has one, and is otherwise the number of its reason.
fn exit_number(exit: &Exit) -> u32 {
    exit.site.map_or(exit.reason as u32, |site| FIRST_SITE_EXIT + site)
}

impl<'a> Lowering<'a> {
    /// Lowers a guard, which takes `exit` unless the condition that `holds` emits is true.
    pub(crate) fn guard(&mut self, exit: &'a Exit, holds: impl FnOnce(&mut Self) -> ir::Value) {
        // Outside loops, setting the exit's number before the test is worth the block and the jump that it saves.
        if !self.is_in_loop && exit.snapshot.is_empty() && exit.charge == 0 {
            let (tail, args) = self.tail_of(exit);
            let holds = holds(self);
            return self.continue_if(holds, tail, &args);
        }
        let otherwise = match self.exits.latest {
            Some((latest, block)) if latest == exit => block,
            _ => self.pending_block(Pending::Exit(exit, self.fuel.is_stored)),
        };
        self.exits.latest = Some((exit, otherwise));
        let holds = holds(self);
        self.continue_if(holds, otherwise, &[]);
    }

    /// Emits a test that returns from the function at once if a call's `result` says that native code must be left.
    pub(crate) fn return_if_exited(&mut self, result: ir::Value) {
        let stayed = self.is_not_left(result);
        let left = self.tail(Tail::Left);
        self.continue_if(stayed, left, &[]);
    }

    /// Emits the test after a deferred call. If `result` says that the callee has exited, the function stores the
    /// snapshot of `exit`, records the number of the call's row in the site table for the runtime to apply, and
    /// returns.
    pub(crate) fn unwind_if_left(&mut self, result: ir::Value, exit: &'a Exit) {
        let stayed = self.is_not_left(result);
        let unwind = self.pending_block(Pending::Unwind(exit));
        self.continue_if(stayed, unwind, &[]);
    }

    /// Emits a side exit in the current block: its stores, its charge, and the jump to its [`Tail`].
    pub(crate) fn exit(&mut self, exit: &Exit) {
        self.store_snapshot(exit);
        self.charge(exit.charge);
        let (tail, args) = self.tail_of(exit);
        self.builder.ins().jump(tail, &args);
    }

    /// Emits a normal return, whose result is the remaining fuel.
    pub(crate) fn return_fuel(&mut self) {
        let fuel = self.read_fuel();
        self.jump_to(Tail::Return, &[fuel.into()]);
    }

    /// Emits the stores of an exit's snapshot. Those that have moved to the site table are no longer in it.
    fn store_snapshot(&mut self, exit: &Exit) {
        for &(place, value) in &exit.snapshot {
            self.store(place, value);
        }
    }

    /// Returns the shared [`Tail`] block that an exit jumps to after its own code, and the arguments for that jump.
    fn tail_of(&mut self, exit: &Exit) -> (ir::Block, Vec<BlockArg>) {
        if exit.site.is_none() && self.fuel.is_stored {
            return (self.tail(Tail::Exact(exit_number(exit))), Vec::new());
        }
        let number = self.word(exit_number(exit)).into();
        if self.fuel.is_stored {
            (self.tail(Tail::Exit), vec![number])
        } else {
            (self.tail(Tail::ExitWithFuel), vec![number, self.read_fuel().into()])
        }
    }

    /// Creates a cold block, which [`Self::finish_exits`] will fill with the code for `pending`.
    fn pending_block(&mut self, pending: Pending<'a>) -> ir::Block {
        let block = self.cold_block();
        self.exits.pending.push((block, pending));
        block
    }

    /// Branches to `otherwise` with `args` unless `holds` is true, and continues in a new block.
    fn continue_if(&mut self, holds: ir::Value, otherwise: ir::Block, args: &[BlockArg]) {
        let next = self.following_block();
        self.builder.ins().brif(holds, next, &[], otherwise, args);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    /// Returns the block of a [`Tail`], the code that several exits share, which is created on first use.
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

    /// Emits a jump with `args` to the shared block for `tail`.
    fn jump_to(&mut self, tail: Tail, args: &[BlockArg]) {
        let block = self.tail(tail);
        self.builder.ins().jump(block, args);
    }

    /// Creates a block that only the current one leads to. It is cold if the current block is.
    pub(crate) fn following_block(&mut self) -> ir::Block {
        let current = self.builder.current_block().expect("a block is being filled");
        if self.builder.func.layout.is_cold(current) {
            self.cold_block()
        } else {
            self.builder.create_block()
        }
    }

    /// Creates an empty block that Cranelift places out of line.
    pub(crate) fn cold_block(&mut self) -> ir::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Fills the pending exit blocks, and then the [`Tail`] blocks that they share.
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

    /// Emits the code of a [`Tail`], a block that several exits share, into the current block. `params` are that
    /// block's parameters.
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
                let left = self.builder.ins().iconst(types::I64, EXITED);
                self.jump_to(Tail::Return, &[left.into()]);
            }
            Tail::Return => {
                self.builder.ins().return_(params);
            }
        }
    }
}
