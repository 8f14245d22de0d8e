//! Store-to-load forwarding and redundant-load elimination, by which a VM's variables become SSA values.
//!
//! A load from a place whose contents are known is replaced by that value. Stores stay, so that memory is always exact,
//! unless they write what is already there. Where paths merge, known contents become block parameters: the block
//! *carries* those places. A loop header carries the places that its loop reads, and an edge on which one is not known
//! loads it. That hoists the load out of the loop, and is how an entry point reloads its registers.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use crate::uses::{Incoming, IncomingEdges, Rewrite};
use crate::{Block, Function, Inst, Place, Region, Regions, Type, Value};

/// The most places whose contents are tracked at once. The oldest are forgotten.
const MAX_KNOWN: usize = 48;
/// The most places that a loop keeps in parameters. More would only be spilled.
const MAX_CARRIED: usize = 16;
/// The most blocks and instructions of a loop that are searched for places to carry.
const MAX_SEARCHED: usize = 2048;

/// A place, and the type that it is accessed as. A slot may hold an int and later a float.
type Access = (Place, Type);

/// The known contents of some places.
#[derive(Clone, Default)]
struct Known(Vec<(Access, Value)>);

impl Known {
    /// Returns the value that a place is known to hold when it is read as the given type. Returns `None` if that value
    /// is not known.
    fn get(&self, access: Access) -> Option<Value> {
        self.0.iter().find(|(known, _)| *known == access).map(|&(_, value)| value)
    }

    /// Records the value that a place holds, and forgets the oldest place if too many are tracked.
    fn insert(&mut self, access: Access, value: Value) {
        if self.0.len() == MAX_KNOWN {
            self.0.remove(0);
        }
        self.0.push((access, value));
    }
}

/// The state of the pass.
struct Forwarding {
    incoming: Vec<IncomingEdges>,
    ranks: Vec<usize>,
    def_blocks: Vec<Option<Block>>,
    /// What is known at the end of each block that has been visited.
    at_end: Vec<Known>,
    /// The parameters added, in order: each is the contents of a place at the start of a block.
    carried: Vec<(Block, Access)>,
}

/// Replaces loads by the values of earlier stores or loads, and removes stores that write what is already there. Adds
/// block parameters to carry known values across merges and around loops.
pub(super) fn run(function: &mut Function) {
    let mut pass = Forwarding {
        incoming: function.incoming(),
        ranks: function.ranks(),
        def_blocks: function.def_blocks(),
        at_end: vec![Known::default(); function.block_count()],
        carried: Vec::new(),
    };
    for block in function.layout.clone() {
        let mut known = pass.at_start(function, block);
        if pass.incoming[block.index()].len() > 1 {
            function[block].contents =
                known.0.iter().map(|&((place, _), value)| (place, value)).collect();
        }
        function.rewrite(block, |function, value, inst| forward(function, &mut known, value, inst));
        pass.at_end[block.index()] = known;
    }
    pass.supply_arguments(function);
}

/// Returns whether a value of type `ty` is to be forgotten at the instruction `across`. No register keeps a float
/// across a host call, and the register allocator would spill it for its whole live range.
fn is_forgotten(ty: Type, across: &Inst) -> bool {
    ty == Type::F32 && matches!(across, Inst::HostCall(..))
}

/// Updates `known` for one instruction, whose result is `value`, and returns what becomes of the instruction.
fn forward(function: &Function, known: &mut Known, value: Value, inst: &Inst) -> Rewrite {
    match *inst {
        Inst::Load(place) if place.region != Region::FIXED => {
            let access = (place, function.type_of(value));
            match known.get(access) {
                Some(contents) => return Rewrite::Replace(contents),
                None => known.insert(access, value),
            }
        }
        Inst::Store(place, stored) => {
            let access = (place, function.type_of(stored));
            if known.get(access) == Some(stored) {
                return Rewrite::Remove;
            }
            known.0.retain(|((other, _), _)| !place.may_alias(*other));
            known.insert(access, stored);
        }
        _ => known.0.retain(|&((place, ty), _)| {
            !inst.clobbers().contains(place.region) && !is_forgotten(ty, inst)
        }),
    }
    Rewrite::Keep
}

impl Forwarding {
    /// Returns what is known at the start of `block`, and adds the block parameters that this takes.
    fn at_start(&mut self, function: &mut Function, block: Block) -> Known {
        let sources: Vec<Block> = self.incoming[block.index()].iter().map(|s| s.from).collect();
        let rank = self.ranks[block.index()];
        let mut known = Known::default();
        if sources.iter().any(|source| self.ranks[source.index()] >= rank) {
            for access in self.read_in_loop(function, block) {
                known.insert(access, self.carry(function, block, access));
            }
            return known;
        }

        let Some(warm) = sources.iter().find(|&&source| !function[source].cold) else {
            return known;
        };
        for (access, value) in self.at_end[warm.index()].0.clone() {
            let contents = |source: &Block| self.at_end[source.index()].get(access);
            let is_accessible = function.is_always_accessible(access.0, &self.def_blocks);
            let may_load = |source: &Block| is_accessible && function[*source].cold;
            if sources.iter().all(|source| contents(source) == Some(value)) {
                known.insert(access, value);
            } else if sources.iter().all(|source| contents(source).is_some() || may_load(source)) {
                known.insert(access, self.carry(function, block, access));
            }
        }
        known
    }

    /// Returns the layout indices of the blocks that lead back to `header`. For a very large loop it returns only some
    /// of them.
    fn loop_body(&self, header: Block, layout: &[Block]) -> BTreeSet<usize> {
        let first = self.ranks[header.index()];
        let mut body = BTreeSet::from([first]);
        let mut pending = vec![header];
        while body.len() < MAX_SEARCHED
            && let Some(block) = pending.pop()
        {
            let sources = self.incoming[block.index()].iter().map(|s| self.ranks[s.from.index()]);
            pending.extend(sources.filter(|&r| r > first && body.insert(r)).map(|r| layout[r]));
        }
        body
    }

    /// Returns the places that a loop reads before it writes them, and that no call in it clobbers.
    fn read_in_loop(&self, function: &Function, header: Block) -> Vec<Access> {
        let mut read: Vec<Access> = Vec::new();
        let mut touched = HashSet::new();
        let mut clobbered = Regions::NONE.with(Region::FIXED);
        // What a cold block reads or clobbers, it can load for itself.
        let blocks = self
            .loop_body(header, &function.layout)
            .into_iter()
            .filter(|&rank| !function[function.layout[rank]].cold);
        for (value, inst) in
            blocks.flat_map(|rank| function.insts(function.layout[rank])).take(MAX_SEARCHED)
        {
            match *inst {
                Inst::Store(place, _) => {
                    touched.insert(place);
                }
                Inst::Load(place)
                    if function.is_always_accessible(place, &self.def_blocks)
                        && touched.insert(place) =>
                {
                    read.push((place, function.type_of(value)));
                }
                _ => clobbered = clobbered.union(inst.clobbers()),
            }
        }
        read.retain(|(place, _)| !clobbered.contains(place.region));
        read.truncate(MAX_CARRIED);
        read
    }

    /// Adds a parameter to `block` for the contents of a place, and returns it.
    fn carry(&mut self, function: &mut Function, block: Block, access: Access) -> Value {
        self.carried.push((block, access));
        function.add_param(block, access.1)
    }

    /// Gives every edge its arguments for the added parameters, loading those that are not known on the edge.
    fn supply_arguments(mut self, function: &mut Function) {
        for (block, access @ (place, ty)) in self.carried {
            for &Incoming { from, edge } in &self.incoming[block.index()] {
                let known = &mut self.at_end[from.index()];
                let contents = known.get(access).unwrap_or_else(|| {
                    let loaded = function.append(from, Inst::Load(place), ty);
                    known.0.push((access, loaded));
                    loaded
                });
                function[from].terminator.edges_mut()[edge].args.push(contents);
            }
        }
    }
}
