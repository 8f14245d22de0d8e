//! Forward data-flow analysis of a function's bytecode, which iterates to a fixed point.
//!
//! A *fact* is what is known before an instruction, such as the stack's height. A function whose facts cannot be found
//! is *irregular*, and is left to the interpreter.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use scriptlift_runtime::{FlowSummary, Height, Irregular, LoopHeader, MAX_FUNCTION_INSTRUCTIONS};

/// The most slots in all of a function's facts, which bounds their memory.
const MAX_SLOTS: usize = 1 << 25;
/// How often an instruction may be visited, on average. Compilers' loops need two or three.
const MAX_VISITS: usize = 32;

/// The most control-flow edges that are kept. A function with more is too large to be inlined anyway.
const MAX_EDGES: usize = 2048;

/// Why a function is irregular, in words that can be followed by "at" and a position.
pub type Cause = &'static str;

/// What is known before an instruction.
pub trait Fact: Clone {
    /// Merges in the fact from another path to the same instruction. Returns whether `self` has changed, or an error if
    /// the two conflict.
    fn join(&mut self, other: &Self) -> Result<bool, Cause>;

    /// Returns the fact on the edge to one successor, or `None` if that is `self` unchanged.
    fn toward(&self, _successor: u32) -> Option<Self> {
        None
    }

    /// Returns the height of the stack above the frame's base.
    fn height(&self) -> Height;

    /// Returns the number of stack slots that the fact describes individually, as a measure of its memory.
    fn slots(&self) -> usize {
        self.height().lowest() as usize
    }
}

impl Fact for Height {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        let joined = Height::join(*self, *other);
        Ok(std::mem::replace(self, joined) != joined)
    }

    fn height(&self) -> Height {
        *self
    }

    fn slots(&self) -> usize {
        0
    }
}

/// The positions that can follow an instruction.
pub type Successors = [Option<u32>; 2];

/// What is known before each instruction that can be reached.
pub struct Solution<F> {
    /// The fact before each reachable instruction, by position.
    pub facts: BTreeMap<u32, F>,
    /// For each target of a backward jump, the position of the last jump to it.
    loops: BTreeMap<u32, u32>,
    /// The control-flow edges, as a position and its successor. The list is incomplete if it is longer than
    /// [`MAX_EDGES`].
    edges: Vec<(u32, u32)>,
}

/// Computes the facts of the function that starts at `start` with the fact `initial`. `step` turns the fact before the
/// instruction at a position into the fact after it, and returns the instruction's successors.
///
/// An error says where and why the function is irregular, which means that it cannot be analysed and is only
/// interpreted. The host's limit on a function's size is checked later, during the translation to SSA, so that the
/// result here does not depend on it.
pub fn solve<F: Fact, S: IntoIterator<Item = Option<u32>>>(
    start: u32,
    initial: F,
    mut step: impl FnMut(u32, &mut F) -> Result<S, Cause>,
) -> Result<Solution<F>, Irregular> {
    let mut facts = BTreeMap::from([(start, initial)]);
    let mut loops = BTreeMap::new();
    let mut edges = vec![(u32::MAX, start)];
    let mut pending = BTreeSet::from([start]);
    let mut visits = 0;
    let mut slots = 0;
    while let Some(position) = pending.pop_first() {
        let here = |cause| Irregular { position, cause };
        visits += 1;
        if facts.len() > MAX_FUNCTION_INSTRUCTIONS as usize || slots > MAX_SLOTS {
            return Err(here("is too large to analyse"));
        }
        if visits > facts.len() * MAX_VISITS {
            return Err(here("has loops too tangled to analyse"));
        }
        let mut fact = facts[&position].clone();
        for next in step(position, &mut fact).map_err(here)?.into_iter().flatten() {
            if edges.len() <= MAX_EDGES {
                edges.push((position, next));
            }
            if next <= position {
                let last_jump = loops.entry(next).or_insert(position);
                *last_jump = position.max(*last_jump);
            }
            let own = fact.toward(next);
            let fact = own.as_ref().unwrap_or(&fact);
            let changed = match facts.entry(next) {
                Entry::Vacant(unseen) => {
                    slots += unseen.insert(fact.clone()).slots();
                    true
                }
                Entry::Occupied(mut seen) => {
                    let joined = seen.get_mut().join(fact);
                    joined.map_err(|cause| Irregular { position: next, cause })?
                }
            };
            if changed {
                pending.insert(next);
            }
        }
    }
    Ok(Solution { facts, loops, edges })
}

impl<F: Fact> Solution<F> {
    /// Summarises the function's control flow. `callee` returns the function that the instruction at a position calls,
    /// and `suspends` whether that instruction suspends the script.
    ///
    /// The summary always says that the function may call the host, which a VM that knows better can correct.
    pub fn flow_summary(
        &self,
        callee: impl Fn(u32) -> Option<u32>,
        suspends: impl Fn(u32) -> bool,
    ) -> FlowSummary {
        let suspending: BTreeSet<u32> =
            self.facts.keys().copied().filter(|&at| suspends(at)).collect();
        let header = |(&position, &last_jump)| LoopHeader {
            position,
            last_jump,
            height: self.facts[&position].height(),
            is_busy: suspending.range(position..=last_jump).next().is_none(),
        };
        FlowSummary {
            instructions: self.facts.len() as u32,
            loops: self.loops.iter().map(header).collect(),
            callees: self.facts.keys().copied().filter_map(callee).collect(),
            suspends: !suspending.is_empty(),
            calls_host: true,
            has_natural_loops: self.edges.len() <= MAX_EDGES
                && self
                    .loops
                    .iter()
                    .all(|(&header, &last_jump)| self.is_natural(header, last_jump)),
        }
    }

    /// Returns whether the loop from `header` to `last_jump` is entered only at its header, and with an exact stack
    /// height.
    fn is_natural(&self, header: u32, last_jump: u32) -> bool {
        let is_inside = |position: u32| (header..=last_jump).contains(&position);
        let is_side_entrance =
            |&(from, to): &(u32, u32)| to != header && is_inside(to) && !is_inside(from);
        matches!(self.facts[&header].height(), Height::Exactly(_))
            && !self.edges.iter().any(is_side_entrance)
    }
}

/// The cause that [`mark_callers_irregular`] gives.
pub const CALLS_IRREGULAR: Cause = "calls an irregular function";

/// Marks as irregular (not compilable) every function that calls an irregular one, directly or indirectly. `verdicts`
/// has each function's analysis. `callers` has, for each function, the caller and the position of each call of it.
pub fn mark_callers_irregular<T>(
    verdicts: &mut [Result<T, Irregular>],
    callers: &[Vec<(u32, u32)>],
) {
    let mut condemned: Vec<_> = (0..verdicts.len()).filter(|&i| verdicts[i].is_err()).collect();
    while let Some(callee) = condemned.pop() {
        for &(caller, position) in &callers[callee] {
            if verdicts[caller as usize].is_ok() {
                verdicts[caller as usize] = Err(Irregular { position, cause: CALLS_IRREGULAR });
                condemned.push(caller as usize);
            }
        }
    }
}

/// Returns the targets of the calls that can be reached from `roots`, in code of `len` instructions. `step` returns an
/// instruction's successors, and its target if it is a call.
pub fn reachable_callees(
    len: usize,
    roots: impl IntoIterator<Item = u32>,
    step: impl Fn(u32) -> (Successors, Option<u32>),
) -> BTreeSet<u32> {
    let mut unseen = vec![true; len];
    let mut callees = BTreeSet::new();
    let mut pending: Vec<u32> = roots.into_iter().collect();
    while let Some(position) = pending.pop() {
        if unseen.get_mut(position as usize).is_some_and(std::mem::take) {
            let (successors, callee) = step(position);
            callees.extend(callee.filter(|&target| (target as usize) < len));
            pending.extend(successors.into_iter().flatten().chain(callee));
        }
    }
    callees
}
