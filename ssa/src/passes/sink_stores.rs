//! Store sinking (scalar promotion): in a loop, a store is delayed for as long as nothing can read its place.
//!
//! Such a store is *pending*. Each side exit on the way gets it in its snapshot, and another store to the same place
//! replaces it. A variable that the loop carries in a register stays pending across the back edge, so it is written
//! only when the loop is left.

use hashbrown::HashMap;

use crate::loops::Loop;
use crate::uses::IncomingEdges;
use crate::{Block, Def, Edge, Function, Inst, Place, Region, Terminator, Type, Value};

/// The most stores that are pending at once. Each may take a register, and adds to every snapshot.
const MAX_PENDING: usize = 10;
/// The most blocks in a loop whose stores are delayed. It keeps nested loops from taking quadratic time.
const MAX_BLOCKS: usize = 256;

/// Delayed stores, each a place and the value to write there.
type Pending = Vec<(Place, Value)>;

/// The state of store sinking for one function. `at_start` and `at_end` hold the stores that are still delayed at the
/// start and at the end of each block.
struct Sinking {
    incoming: Vec<IncomingEdges>,
    def_blocks: Vec<Option<Block>>,
    /// For each block, the index of the innermost loop that it lies in, if that is small enough.
    innermost: Vec<Option<usize>>,
    loops: Vec<LoopStores>,
    at_start: Vec<Pending>,
    at_end: Vec<Pending>,
}

/// What the warm blocks of a loop store.
struct LoopStores {
    header: Block,
    /// The stores that stay pending across the back edge.
    carried: Pending,
    /// The loop's last store instruction for each place.
    last: HashMap<Place, Value>,
}

/// Delays the stores in loops for as long as nothing can read their places, and adds them to the side exits on the way.
/// It does nothing in a function that is not likely to be hot.
pub(super) fn run(function: &mut Function) {
    if !function.may_be_hot {
        return;
    }
    let mut pass = Sinking {
        incoming: function.incoming(),
        def_blocks: function.def_blocks(),
        innermost: vec![None; function.block_count()],
        loops: Vec::new(),
        at_start: vec![Pending::new(); function.block_count()],
        at_end: vec![Pending::new(); function.block_count()],
    };
    for the_loop in function.loops() {
        if the_loop.ranks.clone().count() <= MAX_BLOCKS {
            pass.add_loop(function, &the_loop);
        }
    }
    for block in function.layout.clone() {
        let pending = pass.pending_at_start(function, block);
        // Memory no longer has what the forwarding pass has found for these places.
        let mut contents = std::mem::take(&mut function[block].contents);
        contents.retain(|&(place, _)| find(&pending, place).is_none());
        function[block].contents = contents;
        pass.at_start[block.index()] = pending.clone();
        pass.at_end[block.index()] = pass.sink(function, block, pending);
    }
    pass.store_on_edges(function);
}

/// Returns the value that `stores` has for exactly this place, if any.
fn find(stores: &[(Place, Value)], place: Place) -> Option<Value> {
    stores.iter().find(|&&(other, _)| other == place).map(|&(_, value)| value)
}

/// Appends to a block the delayed stores whose places `is_due` accepts, and removes them from `pending`.
fn flush(
    function: &mut Function,
    block: Block,
    pending: &mut Pending,
    is_due: impl Fn(Place) -> bool,
) {
    for (place, value) in pending.extract_if(.., |&mut (place, _)| is_due(place)) {
        function.append(block, Inst::Store(place, value), Type::I32);
    }
}

/// Returns whether an instruction calls a helper, the host or a script function, any of which may read memory.
fn is_call(inst: &Inst) -> bool {
    matches!(inst, Inst::Helper(..) | Inst::HostCall(_) | Inst::Call(_))
}

impl Sinking {
    /// Records what a loop stores, and chooses the stores that stay pending across its back edge.
    fn add_loop(&mut self, function: &Function, the_loop: &Loop) {
        let mut last = HashMap::new();
        let mut accessed = Vec::new();
        let mut has_call = false;
        for &block in &function.layout[the_loop.ranks.clone()] {
            self.innermost[block.index()] = Some(self.loops.len());
            if function[block].cold {
                continue;
            }
            for (value, inst) in function.insts(block) {
                has_call |= is_call(inst);
                match *inst {
                    Inst::Store(place, _) => {
                        last.insert(place, value);
                    }
                    Inst::Load(place) if place.region != Region::FIXED => accessed.push(place),
                    _ => {}
                }
            }
        }
        accessed.extend(last.keys());
        let mut carried = Pending::new();
        for &(place, value) in &function[the_loop.header].contents {
            let is_aliased = accessed.iter().any(|&other| other != place && other.may_alias(place));
            let is_worth_it = last.contains_key(&place) && !is_aliased && !has_call;
            if is_worth_it
                && self.may_delay(function, place, value)
                && find(&carried, place).is_none()
            {
                carried.push((place, value));
            }
        }
        carried.truncate(MAX_PENDING);
        self.loops.push(LoopStores { header: the_loop.header, carried, last });
    }

    /// Returns whether a store of `value` to `place` can be made at any later point.
    fn may_delay(&self, function: &Function, place: Place, value: Value) -> bool {
        // The runtime reads the context and the frames before it applies an exit's row of the site table.
        function.is_always_accessible(place, &self.def_blocks)
            && ![Region::CONTEXT, Region::FRAMES].contains(&place.region)
            && function.type_of(value) != Type::I64
    }

    /// Returns the stores that are still delayed at the start of `block`. At a loop header they are those that the loop
    /// carries. At any other merge in a loop, they are those whose values are known there.
    fn pending_at_start(&self, function: &Function, block: Block) -> Pending {
        let innermost = self.innermost[block.index()].map(|index| &self.loops[index]);
        if let Some(stores) = innermost.filter(|stores| stores.header == block) {
            return stores.carried.clone();
        }
        let sources = &self.incoming[block.index()];
        if let [only] = sources[..] {
            return self.at_end[only.from.index()].clone();
        }
        // Where paths meet, a store stays pending if the value of its place is known there.
        let mut pending = Pending::new();
        if innermost.is_none() {
            return pending;
        }
        for source in sources {
            for &(place, _) in &self.at_end[source.from.index()] {
                if let Some(value) = find(&function[block].contents, place)
                    && find(&pending, place).is_none()
                    && pending.len() < MAX_PENDING
                {
                    pending.push((place, value));
                }
            }
        }
        pending
    }

    /// Delays the stores in a block, given those that are `pending` at its start. Returns those that are pending at its
    /// end.
    fn sink(&self, function: &mut Function, block: Block, mut pending: Pending) -> Pending {
        let innermost = self.innermost[block.index()].map(|index| &self.loops[index]);
        let body = std::mem::take(&mut function[block].body);
        let Some(stores) = innermost else {
            flush(function, block, &mut pending, |_| true);
            function[block].body.extend(body);
            return pending;
        };
        for value in body {
            let mut inst = function.take_inst(value);
            match inst {
                Inst::Store(place, stored) => {
                    pending.retain(|&(other, _)| other != place);
                    flush(function, block, &mut pending, |other| other.may_alias(place));
                    let is_overwritten = find(&stores.carried, place).is_some()
                        || stores.last.get(&place).is_some_and(|&last| last != value);
                    if is_overwritten
                        && pending.len() < MAX_PENDING
                        && self.may_delay(function, place, stored)
                    {
                        pending.push((place, stored));
                        continue;
                    }
                }
                Inst::Load(place) => {
                    flush(function, block, &mut pending, |other| other.may_alias(place))
                }
                _ if is_call(&inst) => flush(function, block, &mut pending, |_| true),
                _ => {}
            }
            if let Some(exit) = inst.exit_mut() {
                exit.snapshot.splice(..0, pending.iter().copied());
            }
            function[value] = Def::Inst(inst);
            function[block].body.push(value);
        }
        if function[block].terminator.edges().is_empty() {
            flush(function, block, &mut pending, |_| true);
        }
        pending
    }

    /// Emits, on each edge, the stores that are pending at the end of its source but not at the start of its target.
    fn store_on_edges(&self, function: &mut Function) {
        for from in std::mem::take(&mut function.layout) {
            function.layout.push(from);
            for index in 0..function[from].terminator.edges().len() {
                let target = function[from].terminator.edges()[index].target;
                let mut due = self.at_end[from.index()].clone();
                due.retain(|&(place, _)| find(&self.at_start[target.index()], place).is_none());
                if due.is_empty() {
                    continue;
                }
                let is_jump = matches!(function[from].terminator, Terminator::Jump(_));
                let block = if is_jump { from } else { split_edge(function, from, index) };
                flush(function, block, &mut due, |_| true);
            }
        }
    }
}

/// Splits the edge of `from` that has this index, and returns the new block, which is appended to the layout.
fn split_edge(function: &mut Function, from: Block, index: usize) -> Block {
    let block = function.add_block();
    let edge =
        std::mem::replace(&mut function[from].terminator.edges_mut()[index], Edge::to(block));
    function[block].cold = function[from].cold || function[edge.target].cold;
    function[block].terminator = Terminator::Jump(edge);
    function.layout.push(block);
    block
}
