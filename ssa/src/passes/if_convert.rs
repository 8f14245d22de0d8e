//! If-conversion: both short arms of a branch run, and selects choose between their results.
//!
//! A processor often mispredicts such a branch, and Cranelift never removes one. Branches are visited from the last to
//! the first, so that a converted one can be part of an arm of another.

use crate::{BinaryOp, Block, Def, Edge, Function, Inst, Place, Terminator, Type, Value};

/// The most operations in both arms together, including the selects. A misprediction costs about forty.
const MAX_COST: usize = 12;
/// The cost of a division by a constant, in operations.
const DIVISION_COST: usize = 3;

/// What one side of a branch does on its way to the block where the two meet.
struct Arm {
    /// The arm's block, unless the branch leads straight to where the arms meet.
    block: Option<Block>,
    computed: Vec<Value>,
    stores: Vec<(Place, Value)>,
    refunds: Vec<Value>,
    cost: usize,
    /// The edge to the block where the arms meet. Its charge includes all of the arm's charges.
    onward: Edge,
}

/// The state of if-conversion for one function.
struct Conversion {
    /// The number of edges that lead to each block.
    predecessor_counts: Vec<usize>,
    def_blocks: Vec<Option<Block>>,
}

/// Replaces branches with short arms by selects, except in cold blocks.
pub(super) fn run(function: &mut Function) {
    let predecessor_counts = function.incoming().iter().map(|edges| edges.len()).collect();
    let mut pass = Conversion { predecessor_counts, def_blocks: function.def_blocks() };
    let is_cold = function.cold_blocks();
    let mut has_converted = false;
    for block in function.layout.clone().into_iter().rev() {
        // Joining the next block may bring in another branch, which has been tried already.
        if !is_cold[block.index()] {
            has_converted |= pass.convert(function, block).is_some();
        }
    }
    if has_converted {
        let first = function.layout[0];
        function
            .layout
            .retain(|&block| block == first || pass.predecessor_counts[block.index()] > 0);
        function.resolve_aliases();
    }
}

impl Conversion {
    /// Converts the branch that ends `block`. Returns `None`, and changes nothing, if that is unsafe or not worthwhile.
    fn convert(&mut self, function: &mut Function, block: Block) -> Option<()> {
        let Terminator::Branch(condition, [ref yes, ref no]) = function[block].terminator else {
            return None;
        };
        let yes = self.arm(function, yes)?;
        let no = self.arm(function, no)?;
        let target = yes.onward.target;
        if target != no.onward.target || function[target].cold {
            return None;
        }
        let mut places: Vec<Place> = yes.stores.iter().map(|&(place, _)| place).collect();
        places.extend(
            no.stores.iter().map(|&(place, _)| place).filter(|&place| yes.stored(place).is_none()),
        );
        if !self.is_worthwhile(function, &yes, &no, &places) {
            return None;
        }

        function[block].body.extend(yes.computed.iter().chain(&no.computed));
        let select = |function: &mut Function, [a, b]: [Value; 2]| {
            if a == b {
                a
            } else {
                function.append(block, Inst::Select(condition, a, b), Type::I32)
            }
        };
        for place in places {
            // An arm that does not store to a place writes back what is there.
            let values = [&yes, &no].map(|arm| {
                arm.stored(place)
                    .unwrap_or_else(|| function.append(block, Inst::Load(place), Type::I32))
            });
            let value = select(function, values);
            function.append(block, Inst::Store(place, value), Type::I32);
        }
        let charge = yes.onward.charge.max(no.onward.charge);
        let unused = [&yes, &no].map(|arm| arm.unused(function, block, charge));
        if unused.map(|count| function.as_const(count)) != [Some(0); 2] {
            let count = select(function, unused);
            function.append(block, Inst::Refund(count), Type::I32);
        }
        let pairs = yes.onward.args.iter().zip(&no.onward.args);
        let args = pairs.map(|(&a, &b)| select(function, [a, b])).collect();
        function[block].terminator = Terminator::Jump(Edge { target, args, charge });

        for arm in [yes.block, no.block].into_iter().flatten() {
            self.predecessor_counts[arm.index()] = 0;
        }
        self.predecessor_counts[target.index()] -= 1;
        if self.predecessor_counts[target.index()] == 1 {
            self.join(function, block);
        }
        Some(())
    }

    /// Describes the arm that starts with `edge`. Returns `None` if the arm cannot be run speculatively.
    fn arm(&self, function: &Function, edge: &Edge) -> Option<Arm> {
        let mut arm = Arm {
            block: None,
            computed: Vec::new(),
            stores: Vec::new(),
            refunds: Vec::new(),
            cost: 0,
            onward: edge.clone(),
        };
        let data = &function[edge.target];
        if self.predecessor_counts[edge.target.index()] > 1 {
            return Some(arm);
        }
        let Terminator::Jump(onward) = &data.terminator else { return None };
        if data.cold || !data.params.is_empty() || data.body.len() > 4 * MAX_COST {
            return None;
        }
        arm.block = Some(edge.target);
        arm.onward = Edge { charge: edge.charge + onward.charge, ..onward.clone() };
        for (value, inst) in function.insts(edge.target) {
            let cost = match *inst {
                Inst::Charge(count) => {
                    arm.onward.charge += count;
                    continue;
                }
                Inst::Refund(count) => {
                    arm.refunds.push(count);
                    continue;
                }
                Inst::Store(place, stored) if arm.stored(place).is_none() => {
                    arm.stores.push((place, stored));
                    continue;
                }
                _ if function.type_of(value) != Type::I32 => return None,
                Inst::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                    if function.as_const(divisor)? <= 0 {
                        return None;
                    }
                    DIVISION_COST
                }
                Inst::Binary(..) | Inst::Compare(..) | Inst::Select(..) => 1,
                Inst::Load(place)
                    if arm.stores.is_empty()
                        && function.is_always_accessible(place, &self.def_blocks) =>
                {
                    1
                }
                _ => return None,
            };
            arm.cost += cost;
            arm.computed.push(value);
        }
        Some(arm)
    }

    /// Returns whether the arms, which store to these places, can be converted and are short enough.
    fn is_worthwhile(&self, function: &Function, yes: &Arm, no: &Arm, places: &[Place]) -> bool {
        let is_int = |value: Value| function.type_of(value) == Type::I32;
        let mut cost = yes.cost + no.cost;
        for (&a, &b) in yes.onward.args.iter().zip(&no.onward.args) {
            if a != b {
                if !is_int(a) {
                    return false;
                }
                cost += 1;
            }
        }
        for &place in places {
            let is_distinct = places.iter().all(|&other| other == place || !other.may_alias(place));
            cost += match (yes.stored(place), no.stored(place)) {
                _ if !is_distinct => return false,
                (Some(a), Some(b)) if is_int(a) && is_int(b) => 1,
                // The place is the machine's own memory, so nobody can see that it is rewritten with its old value.
                (Some(only), None) | (None, Some(only))
                    if is_int(only) && function.is_always_accessible(place, &self.def_blocks) =>
                {
                    3
                }
                _ => return false,
            };
        }
        cost <= MAX_COST
    }

    /// Merges `block` with the block that it jumps to, which has no other predecessor.
    fn join(&mut self, function: &mut Function, block: Block) {
        let Terminator::Jump(edge) = std::mem::take(&mut function[block].terminator) else {
            unreachable!("the block has just been converted");
        };
        let next = std::mem::take(&mut function[edge.target]);
        for (&param, &arg) in next.params.iter().zip(&edge.args) {
            function[param] = Def::Alias(arg);
        }
        if edge.charge > 0 {
            function.append(block, Inst::Charge(edge.charge), Type::I32);
        }
        function[block].body.extend(next.body);
        function[block].terminator = next.terminator;
        self.predecessor_counts[edge.target.index()] = 0;
    }
}

impl Arm {
    /// Returns the value that this arm stores to `place`, if it stores there.
    fn stored(&self, place: Place) -> Option<Value> {
        self.stores.iter().find(|&&(other, _)| other == place).map(|&(_, value)| value)
    }

    /// Appends to `block` the computation of how many of the `charged` bytecode instructions this arm does not run, and
    /// returns that count.
    fn unused(&self, function: &mut Function, block: Block, charged: i32) -> Value {
        let mut count = function.constant((charged - self.onward.charge).into(), Type::I32);
        for &refund in &self.refunds {
            count = match function.as_const(count) {
                Some(0) => refund,
                _ => function.append(block, Inst::Binary(BinaryOp::Add, refund, count), Type::I32),
            };
        }
        count
    }
}
