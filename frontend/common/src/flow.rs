//! Follows a function's control flow until what is known at each instruction stops changing.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use scriptlift_runtime::{FlowSummary, Height, Irregular, LoopHeader, MAX_FUNCTION_INSTRUCTIONS};

/// The most slots in all of a function's facts, which bounds their memory.
const MAX_SLOTS: usize = 1 << 25;
/// How often an instruction may be visited, on average. Compilers' loops need two or three.
const MAX_VISITS: usize = 32;

/// The most edges that are kept. A function with more is too large to be inlined anyway.
const MAX_EDGES: usize = 2048;

/// Why a function is irregular, in words that can be followed by "at" and a position.
pub type Cause = &'static str;

/// What is known before an instruction.
pub trait Fact: Clone {
    /// Takes in what another path knows. Returns whether anything changed.
    fn join(&mut self, other: &Self) -> Result<bool, Cause>;

    /// What holds on the way to one successor, if that is not the same for all.
    fn toward(&self, _successor: u32) -> Option<Self> {
        None
    }

    /// The height of the stack above the frame's base.
    fn height(&self) -> Height;

    /// The slots that it describes one by one.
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
    /// By position.
    pub facts: BTreeMap<u32, F>,
    /// For each target of a backward jump, the last jump to it.
    loops: BTreeMap<u32, u32>,
    /// Each position and a successor of it, unless there are more than [`MAX_EDGES`].
    edges: Vec<(u32, u32)>,
}

/// Solves a function that starts at `start`. `step` turns the fact before an instruction into the
/// fact after it.
///
/// The host's limit on a function's size is left to the lifter, so that no verdict depends on it.
pub fn solve<F: Fact, S: IntoIterator<Item = Option<u32>>>(
    start: u32,
    initial: F,
    mut step: impl FnMut(u32, &mut F) -> Result<S, Cause>,
) -> Result<Solution<F>, Irregular> {
    let mut facts = BTreeMap::from([(start, initial)]);
    let (mut loops, mut edges) = (BTreeMap::new(), vec![(u32::MAX, start)]);
    let mut pending = BTreeSet::from([start]);
    let (mut visits, mut slots) = (0, 0);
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
    /// The function's flow_summary, given what the instruction at each position calls, and whether it
    /// suspends. The flow_summary says that the function may call the host, which a VM that knows better can correct.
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

    /// Whether a loop is entered only at its header, from before that, and with an exact height.
    fn is_natural(&self, header: u32, last_jump: u32) -> bool {
        let is_inside = |position: u32| (header..=last_jump).contains(&position);
        let is_side_entrance =
            |&(from, to): &(u32, u32)| to != header && is_inside(to) && !is_inside(from);
        matches!(self.facts[&header].height(), Height::Exactly(_))
            && !self.edges.iter().any(is_side_entrance)
    }
}

/// The cause that [`condemn_callers`] gives.
pub const CALLS_IRREGULAR: Cause = "calls an irregular function";

/// Makes every function irregular that can reach an irregular one. `callers` has, for each
/// function, the function and the position of each call of it.
pub fn condemn_callers<T>(verdicts: &mut [Result<T, Irregular>], callers: &[Vec<(u32, u32)>]) {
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

/// The targets of the calls that can be reached from `roots`, in code of `len` instructions. `step`
/// gives an instruction's successors, and its target if it is a call.
pub fn reachable_callees(
    len: usize,
    roots: impl IntoIterator<Item = u32>,
    step: impl Fn(u32) -> (Successors, Option<u32>),
) -> BTreeSet<u32> {
    let (mut unseen, mut callees) = (vec![true; len], BTreeSet::new());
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
