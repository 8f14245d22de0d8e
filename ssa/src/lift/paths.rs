//! Ways through one instruction that part, and meet again or go elsewhere.

use super::{Join, Lifter, Operand, OperandStack};
use crate::{Block, Comparison, Value};

/// A way through the code whose last block is still open.
#[must_use]
pub struct Path<O> {
    block: Block,
    stack: OperandStack<O>,
    span: u32,
}

impl<O: Operand> Lifter<O> {
    /// Gives up the current path. Nothing may be emitted until another has been chosen.
    pub fn set_aside(&self) -> Path<O> {
        Path { block: self.block, stack: self.stack.clone(), span: self.span }
    }

    /// Goes on where the condition holds, and gives the path on which it does not. The instruction
    /// is charged first, since both paths run it.
    pub fn split(&mut self, condition: Value) -> Path<O> {
        self.charge();
        // Cranelift lets a branch fall through to its second target.
        let fails = self.compare_const(Comparison::Eq, condition, 0);
        let [no, yes] = self.branch(fails);
        self.switch_to(yes);
        Path { block: no, ..self.set_aside() }
    }

    /// Sends a path that has finished the instruction on to a later position.
    pub fn send(&mut self, path: Path<O>, target: u32) {
        assert!(target > self.position, "only a flow may lead backward");
        self.forks.push((path, target));
    }

    /// Says that the current block seldom runs.
    pub fn mark_cold(&mut self) {
        let block = self.block;
        self.builder.function[block].cold = true;
    }

    pub(super) fn take_up(&mut self, path: Path<O>) {
        self.switch_to(path.block);
        (self.stack, self.span) = (path.stack, path.span);
    }

    /// Makes one current path of `paths`, of which there must be some.
    pub fn rejoin(&mut self, mut paths: Vec<Path<O>>) {
        if paths.len() == 1
            && self.builder.function.layout.last() == Some(&paths[0].block)
            && let Some(path) = paths.pop()
        {
            return self.take_up(path);
        }
        self.span = paths.iter().map(|path| path.span).max().unwrap_or(0);
        let paths = paths.into_iter().map(|path| (path.block, path.stack)).collect();
        self.stack = OperandStack::merge(&mut self.builder, self.slots, paths);
    }

    /// The value that `usual` computes if the condition holds, and otherwise the one that `rare` does, in a cold
    /// block. `rare` may call the host, so the instruction is charged first. Neither may push or pop.
    pub fn unless_rare(
        &mut self,
        condition: Value,
        usual: impl FnOnce(&mut Self) -> Value,
        rare: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.unless_called_out(condition, true, usual, rare)
    }

    /// Chooses as [`unless_rare`](Self::unless_rare) does, but the block of `call_out` is cold only if it `is_rare`.
    pub fn unless_called_out(
        &mut self,
        condition: Value,
        is_rare: bool,
        usual: impl FnOnce(&mut Self) -> Value,
        call_out: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if let Some(constant) = self.as_const(condition) {
            return if constant != 0 { usual(self) } else { call_out(self) };
        }
        self.prepare_for_rare_call();
        let stack = self.stack.clone();
        let call_out = |lifter: &mut Self| {
            if is_rare {
                lifter.mark_cold();
            }
            [call_out(lifter)]
        };
        let [result] = self.choose(condition, |lifter| [usual(lifter)], call_out);
        // The usual path has not spilled the operands.
        self.stack = stack;
        result
    }

    /// Does, before paths part, what all of them need if one calls the host.
    pub fn prepare_for_rare_call(&mut self) {
        self.charge();
        self.materialize();
    }

    /// The values that `yes` computes if the condition holds, and otherwise those that `no` does.
    /// Neither may change the operand stack.
    pub fn choose<const N: usize>(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self) -> [Value; N],
        no: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        if let Some(constant) = self.as_const(condition) {
            return if constant != 0 { yes(self) } else { no(self) };
        }
        let [yes_block, no_block] = self.branch(condition);
        self.switch_to(yes_block);
        let yes = (yes(self), self.block);
        self.switch_to(no_block);
        let no = (no(self), self.block);
        let mut join = Join::new(&mut self.builder, [yes.1, no.1].into_iter());
        let results = std::array::from_fn(|i| join.value(|_, path, _| [yes.0, no.0][path][i]));
        join.finish();
        results
    }
}
