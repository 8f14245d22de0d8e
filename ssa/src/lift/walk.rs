//! Visits a frame's instructions in order of position, merging the paths that meet.

use std::collections::{BTreeMap, BTreeSet};

use scriptlift_runtime::{DEFAULT_FUNCTION_INSTRUCTIONS, Height, Irregular, LoopHeader};

use super::{Dialect, Flow, Lifter, Operand, Path};
use crate::{Block, Edge, Function, Terminator};

/// A function may have one entry for this many of the instructions that it may have. Register
/// allocation takes time and memory that grow with the square of their number.
const INSTRUCTIONS_PER_ENTRY: u32 = 8;

/// One walk over a frame's code.
struct Walk<O> {
    /// The paths that wait at each position. A loop header is here even if none does.
    waiting: BTreeMap<u32, Vec<Path<O>>>,
    headers: BTreeMap<u32, (LoopHeader, Block)>,
    /// The last position of each loop.
    last_jumps: BTreeSet<u32>,
    /// The paths that return from an inlined frame.
    returns: Vec<Path<O>>,
}

impl<O> Walk<O> {
    /// Whether no other path waits to meet this one before its loop ends.
    fn is_between_arms(&self, position: u32) -> bool {
        let waiting = self.waiting.iter().find(|(_, paths)| !paths.is_empty());
        waiting
            .zip(self.last_jumps.range(position..).next())
            .is_none_or(|((other, _), end)| other > end)
    }
}

impl<O: Operand> Lifter<O> {
    /// Lifts the function, which starts at `start` with `height` slots above its base. `headers`
    /// must hold the target of every backward jump.
    pub fn run<D: Dialect<Operand = O>>(
        self,
        dialect: &mut D,
        start: u32,
        height: u32,
        headers: &[LoopHeader],
    ) -> Result<Function, Irregular> {
        self.run_from(dialect, start, Height::Exactly(height), headers)
    }

    /// The same, for a function that its callers may give any number of slots.
    pub fn run_from<D: Dialect<Operand = O>>(
        mut self,
        dialect: &mut D,
        start: u32,
        height: Height,
        headers: &[LoopHeader],
    ) -> Result<Function, Irregular> {
        self.open_entry(start, height, &[]);
        self.walk(dialect, start, headers);
        if self.is_too_large() {
            let cause = "exceeds the instructions that the limit `largest_function` allows";
            return Err(Irregular { position: start, cause });
        }
        let entries =
            self.largest_function().max(DEFAULT_FUNCTION_INSTRUCTIONS) / INSTRUCTIONS_PER_ENTRY;
        match self.builder.function.entries.get(entries.min(u16::MAX.into()) as usize) {
            Some(entry) => Err(Irregular {
                position: entry.position,
                cause: "exceeds the entries that the limit `largest_function` allows",
            }),
            None => Ok(self.finish()),
        }
    }

    fn largest_function(&self) -> u32 {
        self.options.largest_function.unwrap_or(DEFAULT_FUNCTION_INSTRUCTIONS)
    }

    /// An inlined frame is always lifted to its end, since its caller goes on from there.
    fn is_too_large(&self) -> bool {
        self.activation.inlined == 0 && self.own_instructions > self.largest_function()
    }

    /// Follows the current path from `start`. Gives the paths that return, if the frame is inlined.
    pub(super) fn walk<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        start: u32,
        headers: &[LoopHeader],
    ) -> Vec<Path<O>> {
        let mut walk = Walk {
            waiting: BTreeMap::new(),
            headers: BTreeMap::new(),
            last_jumps: headers.iter().map(|header| header.last_jump).collect(),
            returns: Vec::new(),
        };
        for &header in headers {
            walk.headers.insert(header.position, (header, self.builder.function.add_block()));
            walk.waiting.insert(header.position, Vec::new());
        }
        self.go_to(&mut walk, start);
        while let Some((position, paths)) = walk.waiting.pop_first()
            && !self.is_too_large()
        {
            if let Some(&(header, block)) = walk.headers.get(&position) {
                for path in paths {
                    self.take_up(path);
                    self.go_to(&mut walk, position);
                }
                self.loop_end = self.loop_end.max(Some(header.last_jump));
                // All that come from outside meet first, so that what the loop does not change is one value.
                let top = self.builder.function.add_block();
                walk.headers.insert(position, (header, top));
                self.open_entry(position, header.height, &[block, top]);
            } else {
                self.rejoin(paths);
            }
            self.follow(dialect, &mut walk, position);
        }
        walk.returns
    }

    /// Lifts instructions until the path ends, forks or has to wait for others.
    fn follow<D: Dialect<Operand = O>>(&mut self, dialect: &mut D, walk: &mut Walk<O>, start: u32) {
        let (mut position, span) = (start, self.options.span.map_or(D::SPAN, u32::from));
        while !self.is_too_large() {
            // An entry is cheapest between statements and where paths have met, so one that is due waits a
            // while for that. Just before a loop's own test it would be wasted.
            let is_good = || {
                self.stack.is_all_in_memory()
                    && !walk.last_jumps.contains(&position)
                    && walk.is_between_arms(position)
            };
            let is_due = self.span >= span && (self.span / 2 >= span || is_good());
            if is_due && self.activation.inlined == 0 && dialect.admits_entry() {
                self.pass_through_entry(position);
            }
            (self.position, self.charged) = (position, false);
            let flow = dialect.instruction(self, position);
            for (path, target) in std::mem::take(&mut self.forks) {
                walk.waiting.entry(target).or_default().push(path);
            }
            let flow = match flow {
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
                    return walk.returns.push(self.set_aside());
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
            return walk.waiting.entry(target).or_default().push(self.set_aside());
        };
        self.spill_for_entry(header.height);
        self.terminate(Terminator::Jump(Edge::to(block)));
    }
}
