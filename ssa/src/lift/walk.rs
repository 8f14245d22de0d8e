//! Visits a frame's instructions in order of position, merging the paths that meet.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;

use scriptlift_runtime::abi::Context;
use scriptlift_runtime::{DEFAULT_FUNCTION_INSTRUCTIONS, Height, Irregular, LoopHeader};

use super::entries::FuelTest;
use super::{Dialect, Flow, Lifter, Operand, Path, context_field};
use crate::{Block, Edge, Function, Terminator};

/// A function may have one entry point for this many of the instructions that it may have. Register allocation takes
/// time and memory that grow with the square of their number.
const INSTRUCTIONS_PER_ENTRY: u32 = 8;
/// A function may have this many SSA values and blocks for each of the instructions that it may have. Each takes about
/// a kilobyte and ten microseconds to compile. They count what instructions do not: the cases of a switch, the cases
/// for unknown types, and inlined callees.
const NODES_PER_INSTRUCTION: usize = 3;

/// The state of one walk over a frame's bytecode.
struct Walk<O> {
    /// The paths that wait to be merged at each position. A loop header has an element even if no path waits there.
    waiting: BTreeMap<u32, Vec<Path<O>>>,
    /// Each loop header by its position, with the block that a jump to it now leads to.
    headers: BTreeMap<u32, (LoopHeader, Block)>,
    /// The headers that a path has jumped to.
    reached: BTreeSet<u32>,
    /// The last position of each loop.
    last_jumps: BTreeSet<u32>,
    /// The paths that return from an inlined frame.
    returns: Vec<Path<O>>,
}

impl<O> Walk<O> {
    /// Returns whether `position` is outside the arms of any branch in its loop: no other path waits to be merged
    /// before the loop ends.
    fn is_between_arms(&self, position: u32) -> bool {
        let waiting = self.waiting.iter().find(|(_, paths)| !paths.is_empty());
        let loop_end = self.last_jumps.range(position..).next();
        match (waiting, loop_end) {
            (Some((other, _)), Some(end)) => other > end,
            _ => true,
        }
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

    /// Lifts the function, which starts at the position `start`, as [`Self::run`] does, but from a [`Height`] that may
    /// be only a lower bound. It is for a function whose callers may give it any number of slots.
    pub fn run_from<D: Dialect<Operand = O>>(
        mut self,
        dialect: &mut D,
        start: u32,
        height: Height,
        headers: &[LoopHeader],
    ) -> Result<Function, Irregular> {
        self.open_entry(start, height, &[], FuelTest::WhenExact);
        self.walk(dialect, start, headers);
        self.add_retry_entries();
        if let Some(cause) = self.exceeded_limit() {
            return Err(Irregular { position: start, cause });
        }
        let entries = self.cost_limit() / INSTRUCTIONS_PER_ENTRY;
        match self.builder.function.entries.get(entries.min(u16::MAX.into()) as usize) {
            Some(entry) => Err(Irregular {
                position: entry.position,
                cause: "exceeds the entries that the limit `largest_function` allows",
            }),
            None => {
                self.guard_entries(dialect);
                Ok(self.finish())
            }
        }
    }

    /// Returns the most bytecode instructions that the function may have, not counting inlined callees.
    fn largest_function(&self) -> u32 {
        self.options.largest_function.unwrap_or(DEFAULT_FUNCTION_INSTRUCTIONS)
    }

    /// Returns the number of instructions that the limits on entry points and on SSA are in proportion to.
    fn cost_limit(&self) -> u32 {
        self.largest_function().max(DEFAULT_FUNCTION_INSTRUCTIONS)
    }

    /// Returns the message for a limit on size that the function has exceeded so far, if any.
    fn exceeded_limit(&self) -> Option<&'static str> {
        let nodes = self.builder.function.value_count() + self.builder.function.block_count();
        if self.own_instructions > self.largest_function() {
            Some("exceeds the instructions that the limit `largest_function` allows")
        } else if nodes > self.cost_limit() as usize * NODES_PER_INSTRUCTION {
            Some("exceeds the size of code that the limit `largest_function` allows")
        } else {
            None
        }
    }

    /// Returns whether lifting is to be given up. An inlined frame is always lifted to its end, since its caller goes
    /// on from there.
    fn is_too_large(&self) -> bool {
        self.activation.inlined == 0 && self.exceeded_limit().is_some()
    }

    /// Lifts a frame's code, continuing the current path at `start`. Returns the paths that return, if the frame is
    /// inlined.
    pub(super) fn walk<D: Dialect<Operand = O>>(
        &mut self,
        dialect: &mut D,
        start: u32,
        headers: &[LoopHeader],
    ) -> Vec<Path<O>> {
        let mut walk = Walk {
            waiting: BTreeMap::new(),
            headers: BTreeMap::new(),
            reached: BTreeSet::new(),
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
                    self.switch_to_path(path);
                    self.go_to(&mut walk, position);
                }
                if self.is_inlined() && !walk.reached.contains(&position) {
                    continue;
                }
                self.builder.function.may_be_hot |= header.is_busy;
                // All paths from outside the loop merge first, so that anything that the loop does not change is one
                // value.
                let top = self.builder.function.add_block();
                self.builder.function[top].is_busy = header.is_busy;
                walk.headers.insert(position, (header, top));
                if self.is_inlined() {
                    self.open_inlined_loop(position, header.height.lowest(), [block, top]);
                } else {
                    if header.is_busy {
                        self.loop_end = self.loop_end.max(Some(header.last_jump));
                    }
                    self.open_entry(position, header.height, &[block, top], FuelTest::Needed);
                }
            } else {
                self.merge_paths(paths);
            }
            self.follow(dialect, &mut walk, position);
        }
        walk.returns
    }

    /// Lifts instructions from the position `start` until the current path ends, forks, or has to wait for other paths
    /// to merge with it.
    fn follow<D: Dialect<Operand = O>>(&mut self, dialect: &mut D, walk: &mut Walk<O>, start: u32) {
        let mut position = start;
        let span = self.options.span.map_or(D::SPAN, u32::from);
        while !self.is_too_large() {
            // An entry point is cheapest between statements and where paths have merged, so one that is due waits a
            // while for such a place. Just before a loop's own test of the fuel it would be wasted.
            let is_good = || {
                self.stack.is_all_in_memory()
                    && !walk.last_jumps.contains(&position)
                    && walk.is_between_arms(position)
            };
            let is_due = self.span >= span && (self.span / 2 >= span || is_good());
            if is_due && self.activation.inlined == 0 && dialect.admits_entry() {
                self.pass_through_entry(position, FuelTest::Needed);
            }
            self.position = position;
            self.charged = false;
            // The interpreter runs what is left of a short turn, so recursion must not lengthen the spans.
            let is_unrolled = self.is_inlined() && self.function() == self.own_function;
            if D::IS_PREEMPTIVE && is_unrolled && self.span >= span {
                self.check_fuel();
            }
            if dialect.admits_entry() {
                self.renew_checkpoint();
            }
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
                    return walk.returns.push(self.save_path());
                }
                Flow::Return | Flow::Left => {
                    self.stack.spill(&mut self.builder);
                    let height = self.height();
                    self.store(context_field(offset_of!(Context, returned_height)), height);
                    return self.terminate(Terminator::Return);
                }
            }
        }
    }

    /// Sends the current path to the position `target`. It jumps there if that is a loop header, and otherwise waits to
    /// be merged.
    fn go_to(&mut self, walk: &mut Walk<O>, target: u32) {
        let Some(&(header, block)) = walk.headers.get(&target) else {
            return walk.waiting.entry(target).or_default().push(self.save_path());
        };
        walk.reached.insert(target);
        self.spill_for_entry(header.height);
        self.terminate(Terminator::Jump(Edge::to(block)));
    }
}
