//! Checks what every pass may rely on and must keep:
//!
//! - The first block, and no other, ends in a dispatch, with one edge for each entry point.
//! - Every other block is reached from an earlier one, and none is open.
//! - An edge gives its target's parameters their number and types.
//! - An operand is a constant, an input, or a result that dominates its use. None is an alias.
//! - Operands have the types that their instructions need.
//! - A backward edge leads to a block that tests the fuel before it charges any. So no loop can outlast its budget.
//! - That block is an entry point, or else the loop can be entered nowhere but there.
//! - Nothing is stored in the fixed region.

use scriptlift_runtime::abi::MAX_HELPER_ARGUMENTS;

use crate::dominators::Dominators;
use crate::{Block, Def, Function, Inst, Region, Terminator, Type, Value};

/// A broken invariant: a bug in a lifter or a pass.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid SSA in b{block}: {problem}")]
pub struct VerifyError {
    /// The block's number in a dump.
    block: usize,
    problem: &'static str,
}

/// Checks a function's invariants, which this module's source lists.
pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let mut verifier = Verifier {
        function,
        dominators: Dominators::new(function),
        ranks: function.ranks(),
        def_blocks: vec![None; function.value_count()],
        reached: vec![false; function.block_count()],
    };
    for (rank, &block) in function.layout.iter().enumerate() {
        verifier.block(block, rank).map_err(|problem| VerifyError { block: rank, problem })?;
    }
    Ok(())
}

type Checked = Result<(), &'static str>;

/// Returns `problem` as an error unless `holds` is true.
fn require(holds: bool, problem: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(problem) }
}

/// The state of verifying one function, whose blocks are visited in layout order.
struct Verifier<'a> {
    function: &'a Function,
    dominators: Dominators,
    ranks: Vec<usize>,
    /// For each result that has been visited so far, the block that defines it.
    def_blocks: Vec<Option<Block>>,
    reached: Vec<bool>,
}

impl Verifier<'_> {
    /// Checks one block. `rank` is its index in the function's layout.
    fn block(&mut self, block: Block, rank: usize) -> Checked {
        let data = &self.function[block];
        require(rank == 0 || self.reached[block.index()], "no earlier block leads here")?;
        for param in &data.params {
            self.def_blocks[param.index()] = Some(block);
        }
        for &value in &data.body {
            let inst = self.function.as_inst(value).ok_or("the body holds a non-instruction")?;
            let mut available = true;
            inst.operands(|&operand| available &= self.is_available(operand, block));
            require(available, "an operand does not dominate its use")?;
            self.types(inst, self.function.type_of(value))?;
            self.def_blocks[value.index()] = inst.has_result().then_some(block);
        }

        let mut available = true;
        data.terminator.operands(|&operand| available &= self.is_available(operand, block));
        require(available, "an operand does not dominate the end of the block")?;
        match &data.terminator {
            Terminator::Open => return Err("the block is open"),
            Terminator::Dispatch(edges) => {
                require(rank == 0, "only the first block may dispatch")?;
                require(edges.len() == self.function.entries.len(), "an entry has no edge")?;
            }
            Terminator::Branch(condition, _) if rank > 0 => {
                self.require_type(*condition, Type::I32)?
            }
            _ => require(rank > 0, "the first block must dispatch")?,
        }
        for edge in data.terminator.edges() {
            let target = edge.target;
            require(self.ranks[target.index()] != usize::MAX, "an edge leaves the layout")?;
            let params = &self.function[target].params;
            require(params.len() == edge.args.len(), "an edge has the wrong number of arguments")?;
            for (&param, &arg) in params.iter().zip(&edge.args) {
                self.require_type(arg, self.function.type_of(param))?;
            }
            if self.ranks[target.index()] <= rank {
                self.loop_header(target, block)?;
            }
            self.reached[target.index()] = true;
        }
        Ok(())
    }

    /// Checks the back edge from `from` to `header`: the loop must be natural or have an entry point, and must test the
    /// fuel first.
    fn loop_header(&self, header: Block, from: Block) -> Checked {
        let entries = self.function[self.function.layout[0]].terminator.edges();
        let after = |block: Block| self.function[block].terminator.edges().iter().map(|e| e.target);
        // An entry block leads to the header, or to the block in front of it.
        let leads_to_header = |entry_block: Block| {
            after(entry_block).any(|next| next == header || after(next).any(|next| next == header))
        };
        let has_entry = || entries.iter().any(|entry| leads_to_header(entry.target));
        let is_natural = self.dominators.dominates(header, from);
        require(is_natural || has_entry(), "a loop is neither natural nor an entry")?;
        let mut insts = self.function.insts(header).map(|(_, inst)| inst);
        let first = insts.find(|inst| matches!(inst, Inst::Charge(_) | Inst::CheckFuel(..)));
        require(matches!(first, Some(Inst::CheckFuel(..))), "a loop does not test its fuel")
    }

    /// Returns whether `operand` may be used in `block`: it is a constant or an input, or its definition has been
    /// visited and dominates the block.
    fn is_available(&self, operand: Value, block: Block) -> bool {
        match self.function[operand] {
            Def::Const(_) | Def::Input(_) => true,
            Def::Alias(_) => false,
            Def::Param | Def::Inst(_) => self.def_blocks[operand.index()]
                .is_some_and(|def_block| self.dominators.dominates(def_block, block)),
        }
    }

    /// Checks the types of an instruction's operands, given that of its result.
    fn types(&self, inst: &Inst, result: Type) -> Checked {
        match *inst {
            Inst::Binary(op, left, right) => {
                require(op.is_float() == (result == Type::F32), "an operator has the wrong type")?;
                self.require_type(left, result).and(self.require_type(right, result))
            }
            Inst::Compare(comparison, left, right) => {
                let ty = self.function.type_of(left);
                require(comparison.is_float() == (ty == Type::F32), "a test has the wrong type")?;
                self.require_type(right, ty)
            }
            Inst::Select(condition, yes, no) => self
                .require_type(condition, Type::I32)
                .and(self.require_type(yes, result))
                .and(self.require_type(no, result)),
            Inst::Unary(op, operand) => self.require_type(operand, op.types().0),
            Inst::Guard(operand, _) | Inst::Refund(operand) => {
                self.require_type(operand, Type::I32)
            }
            Inst::Call(ref call) => self
                .require_type(call.function, Type::I32)
                .and(self.require_type(call.slots, Type::I64)),
            Inst::Load(place) => self.require_type(place.base, Type::I64),
            Inst::Store(place, _) => {
                require(place.region != Region::FIXED, "a store to fixed memory")?;
                self.require_type(place.base, Type::I64)
            }
            Inst::Helper(_, ref args, _, _) => self.arguments(args),
            Inst::PackedCall(function, ..) => self.require_type(function, Type::I32),
            Inst::HostCall(ref call) => self.arguments(&call.args),
            Inst::Charge(_)
            | Inst::CheckFuel(..)
            | Inst::HostCallAtSite(..)
            | Inst::CallAtSite(_) => Ok(()),
        }
    }

    /// Checks that a helper's arguments are all `i32`, and that there are not too many.
    fn arguments(&self, args: &[Value]) -> Checked {
        require(args.len() <= MAX_HELPER_ARGUMENTS, "a helper has too many arguments")?;
        args.iter().try_for_each(|&arg| self.require_type(arg, Type::I32))
    }

    /// Checks that `value` has the type `ty`.
    fn require_type(&self, value: Value, ty: Type) -> Checked {
        require(self.function.type_of(value) == ty, "an operand has the wrong type")
    }
}

#[cfg(test)]
mod tests;
