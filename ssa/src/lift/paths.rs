//! Control flow within one bytecode instruction: paths that split, and then merge again or go to other positions.

use super::{Join, Lifter, Operand, OperandStack};
use crate::{Block, Comparison, Value};

/// A path through the code whose last block has no terminator yet, with its operand stack.
#[must_use]
pub struct Path<O> {
    block: Block,
    stack: OperandStack<O>,
    span: u32,
}

impl<O: Operand> Lifter<O> {
    /// Returns the current path, so that it can be continued later. Nothing may be emitted until another path has been
    /// chosen.
    pub fn save_path(&self) -> Path<O> {
        Path { block: self.block, stack: self.stack.clone(), span: self.span }
    }

    /// Branches on `condition`, continues on the path where it holds, and returns the path where it does not. The
    /// instruction is charged first, since both paths run it.
    pub fn split(&mut self, condition: Value) -> Path<O> {
        self.charge();
        // Cranelift lets a branch fall through to its second target.
        let fails = self.compare_const(Comparison::Eq, condition, 0);
        let [no, yes] = self.branch(fails);
        self.switch_to(yes);
        Path { block: no, ..self.save_path() }
    }

    /// Makes `path`, which has finished the current instruction, continue at the bytecode position `target`. That
    /// position must come after the current one.
    pub fn send(&mut self, path: Path<O>, target: u32) {
        assert!(target > self.position, "only a flow may lead backward");
        self.forks.push((path, target));
    }

    /// Marks the current block as one that seldom runs.
    pub fn mark_cold(&mut self) {
        let block = self.block;
        self.builder.function[block].cold = true;
    }

    /// Makes `path` the current path.
    pub(super) fn switch_to_path(&mut self, path: Path<O>) {
        self.switch_to(path.block);
        self.stack = path.stack;
        self.span = path.span;
    }

    /// Merges `paths`, which must not be empty, and makes the result the current path.
    pub fn merge_paths(&mut self, mut paths: Vec<Path<O>>) {
        if paths.len() == 1
            && self.builder.function.layout.last() == Some(&paths[0].block)
            && let Some(path) = paths.pop()
        {
            return self.switch_to_path(path);
        }
        self.span = paths.iter().map(|path| path.span).max().unwrap_or(0);
        let paths = paths.into_iter().map(|path| (path.block, path.stack)).collect();
        self.stack = OperandStack::merge(&mut self.builder, self.slots, paths);
    }

    /// Returns the value that `usual` computes if the condition holds, and otherwise the one that `rare` does, in a
    /// cold block. `rare` may call the host, so the instruction is charged first. Neither may push or pop.
    pub fn unless_rare(
        &mut self,
        condition: Value,
        usual: impl FnOnce(&mut Self) -> Value,
        rare: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.unless_called_out(condition, true, usual, rare)
    }

    /// Returns the value that `usual` computes if the condition holds, and otherwise the one that `call_out` does,
    /// whose block is cold if `is_rare`. `call_out` may call the host, so the instruction is charged first. Neither may
    /// push or pop.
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

    /// Subtracts fuel for the instruction, and emits the loads that lazy operands have deferred. Call it before paths
    /// split, if one of them calls the host.
    pub fn prepare_for_rare_call(&mut self) {
        self.charge();
        self.materialize();
    }

    /// Returns the values that `yes` computes if the condition holds, and otherwise those that `no` does. Neither may
    /// change the operand stack.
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
