//! Traversals of operands and edges, side tables of the control-flow graph, and the means by which passes rewrite
//! instructions.

use crate::{Block, Def, Exit, Function, Inst, Place, Terminator, Value};

/// Defines the methods that visit the operands of exits, instructions and terminators.
///
/// `$visit` names the new method that visits every operand, and `$visit_own` the one that visits a terminator's
/// operands without the arguments of its edges. `$edges` is the existing method that returns a terminator's edges. A
/// final `mut` makes the new methods use mutable references.
macro_rules! visitors {
    ($visit:ident, $visit_own:ident, $edges:ident $(, $mut:tt)?) => {
        impl Exit {
            fn $visit(&$($mut)? self, visit: &mut impl FnMut(&$($mut)? Value)) {
                for (place, value) in &$($mut)? self.snapshot {
                    visit(&$($mut)? place.base);
                    visit(value);
                }
            }
        }

        impl Inst {
            /// Visits every operand, those of its snapshot included.
            pub(crate) fn $visit(&$($mut)? self, mut visit: impl FnMut(&$($mut)? Value)) {
                match self {
                    Self::Binary(_, left, right) | Self::Compare(_, left, right) => {
                        visit(left);
                        visit(right);
                    }
                    Self::Select(condition, yes, no) => {
                        visit(condition);
                        visit(yes);
                        visit(no);
                    }
                    Self::Unary(_, value) => visit(value),
                    Self::Load(place) => visit(&$($mut)? place.base),
                    Self::Store(place, value) => {
                        visit(&$($mut)? place.base);
                        visit(value);
                    }
                    Self::Guard(condition, exit) => {
                        visit(condition);
                        exit.$visit(&mut visit);
                    }
                    Self::CheckFuel(_, exit) => exit.$visit(&mut visit),
                    Self::Helper(_, args, exit, _) => {
                        for arg in args {
                            visit(arg);
                        }
                        if let Some(exit) = exit {
                            exit.$visit(&mut visit);
                        }
                    }
                    Self::HostCall(call) => {
                        for arg in &$($mut)? call.args {
                            visit(arg);
                        }
                    }
                    Self::PackedCall(function, ..) => visit(function),
                    Self::Call(call) => {
                        visit(&$($mut)? call.function);
                        visit(&$($mut)? call.slots);
                        if let Some(exit) = &$($mut)? call.deferred {
                            exit.$visit(&mut visit);
                        }
                    }
                    Self::Refund(value) => visit(value),
                    Self::Charge(_) | Self::HostCallAtSite(..) | Self::CallAtSite(_) => {}
                }
            }
        }

        impl Terminator {
            /// Visits every operand but the arguments of edges.
            pub(crate) fn $visit_own(&$($mut)? self, mut visit: impl FnMut(&$($mut)? Value)) {
                match self {
                    Self::Branch(condition, _) => visit(condition),
                    Self::Exit(exit) => exit.$visit(&mut visit),
                    _ => {}
                }
            }

            /// Visits every operand.
            pub(crate) fn $visit(&$($mut)? self, mut visit: impl FnMut(&$($mut)? Value)) {
                self.$visit_own(&mut visit);
                for edge in self.$edges() {
                    for arg in &$($mut)? edge.args {
                        visit(arg);
                    }
                }
            }
        }
    };
}

visitors!(operands, own_operands, edges);
visitors!(operands_mut, own_operands_mut, edges_mut, mut);

/// An edge, identified by the block that it leaves and its index among that block's edges.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Incoming {
    pub(crate) from: Block,
    pub(crate) edge: usize,
}

/// The edges that lead to one block. Few blocks have more than two.
pub(crate) type IncomingEdges = smallvec::SmallVec<[Incoming; 2]>;

impl Function {
    /// Follows aliases from `value`, and returns the value that has replaced it, or else `value` itself.
    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while let Def::Alias(other) = self[value] {
            value = other;
        }
        value
    }

    /// Takes the instruction that defines `value` out of the function, with aliases among its operands resolved. The
    /// caller must give `value` a new definition.
    pub(crate) fn take_inst(&mut self, value: Value) -> Inst {
        let Def::Inst(mut inst) = std::mem::replace(&mut self[value], Def::Param) else {
            unreachable!("a block's body holds only instructions");
        };
        inst.operands_mut(|operand| *operand = self.resolve(*operand));
        inst
    }

    /// Runs `edit` on each instruction of `block`, with aliases among its operands resolved, and keeps or removes the
    /// instruction as `edit` says.
    pub(crate) fn rewrite(
        &mut self,
        block: Block,
        mut edit: impl FnMut(&mut Self, Value, &mut Inst) -> Rewrite,
    ) {
        let mut body = std::mem::take(&mut self[block].body);
        body.retain(|&value| {
            let mut inst = self.take_inst(value);
            let rewrite = edit(self, value, &mut inst);
            self[value] = match rewrite {
                Rewrite::Replace(other) => Def::Alias(other),
                Rewrite::Keep | Rewrite::Remove => Def::Inst(inst),
            };
            matches!(rewrite, Rewrite::Keep)
        });
        let mut terminator = std::mem::take(&mut self[block].terminator);
        terminator.operands_mut(|operand| *operand = self.resolve(*operand));
        self[block].body = body;
        self[block].terminator = terminator;
    }

    /// Replaces every use of an alias.
    pub(crate) fn resolve_aliases(&mut self) {
        for block in self.layout.clone() {
            self.rewrite(block, |_, _, _| Rewrite::Keep);
            let mut contents = std::mem::take(&mut self[block].contents);
            for (place, value) in &mut contents {
                place.base = self.resolve(place.base);
                *value = self.resolve(*value);
            }
            self[block].contents = contents;
        }
    }

    /// Returns whether a place can be read and written anywhere after the first block. `def_blocks` is the result of
    /// [`Self::def_blocks`].
    pub(crate) fn is_always_accessible(&self, place: Place, def_blocks: &[Option<Block>]) -> bool {
        let def_block = def_blocks.get(place.base.index()).copied().flatten();
        !place.guarded
            && (matches!(self[place.base], Def::Input(_)) || def_block == Some(self.layout[0]))
    }

    /// Returns, for each block, the edges that lead to it, in layout order.
    pub(crate) fn incoming(&self) -> Vec<IncomingEdges> {
        let mut incoming = vec![IncomingEdges::new(); self.block_count()];
        for &from in &self.layout {
            for (edge, data) in self[from].terminator.edges().iter().enumerate() {
                incoming[data.target.index()].push(Incoming { from, edge });
            }
        }
        incoming
    }

    /// Returns, for each block, its rank: its index in the layout, or `usize::MAX` if it is not in the layout.
    pub(crate) fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![usize::MAX; self.block_count()];
        for (rank, block) in self.layout.iter().enumerate() {
            ranks[block.index()] = rank;
        }
        ranks
    }

    /// Returns, for each value, the block that defines it, if one does.
    pub(crate) fn def_blocks(&self) -> Vec<Option<Block>> {
        let mut def_blocks = vec![None; self.value_count()];
        for &block in &self.layout {
            for value in self[block].params.iter().chain(&self[block].body) {
                def_blocks[value.index()] = Some(block);
            }
        }
        def_blocks
    }

    /// Drops the parameters of `block` that `keep` rejects, and their arguments.
    pub(crate) fn retain_params(
        &mut self,
        block: Block,
        incoming: &[Incoming],
        keep: impl Fn(&Self, Value) -> bool,
    ) {
        let kept: Vec<bool> = self[block].params.iter().map(|&param| keep(self, param)).collect();
        let mut flags = kept.iter();
        self[block].params.retain(|_| flags.next() == Some(&true));
        for &Incoming { from, edge } in incoming {
            let mut flags = kept.iter();
            self[from].terminator.edges_mut()[edge].args.retain(|_| flags.next() == Some(&true));
        }
    }
}

/// What becomes of an instruction in [`Function::rewrite`].
#[derive(Clone, Copy)]
pub(crate) enum Rewrite {
    Keep,
    /// The instruction is removed. Nothing may use its result.
    Remove,
    /// The instruction is removed, and this value replaces its result.
    Replace(Value),
}
