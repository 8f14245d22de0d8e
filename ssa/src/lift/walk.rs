//! Visits a frame's instructions in order of position, merging the paths that meet.

use std::collections::BTreeMap;

use scriptlift_runtime::{Height, Irregular, LoopHeader};

use super::{Dialect, Flow, Join, Lifter, Operand, OperandStack};
use crate::{Block, Edge, Function, Terminator, Value};

/// The most entries in one function. Register allocation takes time and memory that grow with the
/// square of their number.
const MAX_ENTRIES: usize = 4096;

/// A way through the code whose last block is still open.
pub(super) struct Path<O> {
    block: Block,
    stack: OperandStack<O>,
    span: u32,
}

/// One walk over a frame's code.
struct Walk<O> {
    /// The paths that wait at each position. A loop header is here even if none does.
    waiting: BTreeMap<u32, Vec<Path<O>>>,
    headers: BTreeMap<u32, (LoopHeader, Block)>,
    /// The paths that return from an inlined frame.
    returns: Vec<Path<O>>,
}

impl<O: Operand> Lifter<O> {
    /// Lifts the function, which starts at `start` with `height` slots above its base. `headers`
    /// must hold the target of every backward jump.
    pub fn run<D: Dialect<Operand = O>>(
        mut self,
        dialect: &mut D,
        start: u32,
        height: u32,
        headers: &[LoopHeader],
    ) -> Result<Function, Irregular> {
        self.open_entry(start, Height::Exactly(height), None);
        self.walk(dialect, start, headers);
        match self.builder.function.entries.get(MAX_ENTRIES) {
            Some(entry) => Err(Irregular {
                position: entry.position,
                cause: "exceeds the limit of 4,096 entries",
            }),
            None => Ok(self.finish()),
        }
    }

    /// Follows the current path from `start`. Gives the paths that return, if the frame is inlined.
    pub(super) fn walk<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        start: u32,
        headers: &[LoopHeader],
    ) -> Vec<Path<O>> {
        let mut walk =
            Walk { waiting: BTreeMap::new(), headers: BTreeMap::new(), returns: Vec::new() };
        for &header in headers {
            walk.headers.insert(header.position, (header, self.builder.function.add_block()));
            walk.waiting.insert(header.position, Vec::new());
        }
        self.go_to(&mut walk, start);
        while let Some((position, paths)) = walk.waiting.pop_first() {
            if let Some(&(header, block)) = walk.headers.get(&position) {
                self.loop_end = self.loop_end.max(Some(header.last_jump));
                self.open_entry(position, header.height, Some(block));
            } else {
                self.resume_paths(paths);
            }
            self.follow(dialect, &mut walk, position);
        }
        walk.returns
    }

    /// Lifts instructions until the path ends, forks or has to wait for others.
    fn follow<D: Dialect<Operand = O>>(&mut self, dialect: &mut D, walk: &mut Walk<O>, start: u32) {
        let (mut position, span) = (start, self.options.span.map_or(D::SPAN, u32::from));
        loop {
            // An entry is cheapest between statements, so one that is due waits a while for that.
            let due = if self.stack.is_all_in_memory() { span } else { span.saturating_mul(2) };
            if self.span >= due && self.activation.inlined == 0 && dialect.admits_entry() {
                self.pass_through_entry(position);
            }
            (self.position, self.charged) = (position, false);
            let flow = match dialect.instruction(self, position) {
                Flow::Left => return,
                Flow::Branch(condition, yes, no) => match self.as_const(condition) {
                    Some(constant) => Flow::To(if constant != 0 { yes } else { no }),
                    None => Flow::Branch(condition, yes, no),
                },
                flow => flow,
            };
            self.charge();
            let others_first = |next| walk.waiting.range(..=next).next().is_some();
            match flow {
                Flow::To(next) if next > position && !others_first(next) => position = next,
                Flow::To(next) => return self.go_to(walk, next),
                Flow::Branch(condition, yes, no) => {
                    let stack = self.stack.clone();
                    for (arm, target) in self.branch(condition).into_iter().zip([yes, no]) {
                        self.switch_to(arm);
                        self.stack = stack.clone();
                        self.go_to(walk, target);
                    }
                    return;
                }
                Flow::Return if self.activation.inlined > 0 => {
                    return walk.returns.push(self.current_path());
                }
                Flow::Return | Flow::Left => {
                    self.spill_operands_and_height();
                    return self.terminate(Terminator::Return);
                }
            }
        }
    }

    fn go_to(&mut self, walk: &mut Walk<O>, target: u32) {
        let Some(&(header, block)) = walk.headers.get(&target) else {
            return walk.waiting.entry(target).or_default().push(self.current_path());
        };
        self.spill_for_entry(header.height);
        self.terminate(Terminator::Jump(Edge::to(block)));
    }

    fn current_path(&self) -> Path<O> {
        Path { block: self.block, stack: self.stack.clone(), span: self.span }
    }

    /// Makes one current path of `paths`, of which there must be some.
    pub(super) fn resume_paths(&mut self, mut paths: Vec<Path<O>>) {
        self.span = paths.iter().map(|path| path.span).max().unwrap_or(0);
        if paths.len() == 1
            && self.builder.function.layout.last() == Some(&paths[0].block)
            && let Some(path) = paths.pop()
        {
            self.switch_to(path.block);
            self.stack = path.stack;
        } else {
            let paths = paths.into_iter().map(|path| (path.block, path.stack)).collect();
            self.stack = OperandStack::merge(&mut self.builder, self.slots, paths);
        }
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
