//! Who uses which value and which block, and how passes rewrite those uses.

use crate::{Block, Def, Exit, Function, Inst, Place, Terminator, Value};

/// Writes one traversal of operands, for shared or for exclusive access.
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
                        [left, right].into_iter().for_each(visit);
                    }
                    Self::Select(condition, yes, no) => {
                        [condition, yes, no].into_iter().for_each(visit);
                    }
                    Self::Unary(_, value) => visit(value),
                    Self::Load(place) => visit(&$($mut)? place.base),
                    Self::Store(place, value) => {
                        [&$($mut)? place.base, value].into_iter().for_each(visit);
                    }
                    Self::Guard(condition, exit) => {
                        visit(condition);
                        exit.$visit(&mut visit);
                    }
                    Self::CheckFuel(_, exit) => exit.$visit(&mut visit),
                    Self::Helper(_, args, exit, _) => {
                        args.into_iter().for_each(&mut visit);
                        exit.into_iter().for_each(|exit| exit.$visit(&mut visit));
                    }
                    Self::HostCall(call) => (&$($mut)? call.args).into_iter().for_each(visit),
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
                    (&$($mut)? edge.args).into_iter().for_each(&mut visit);
                }
            }
        }
    };
}

visitors!(operands, own_operands, edges);
visitors!(operands_mut, own_operands_mut, edges_mut, mut);

/// An edge, named by the block that it leaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Incoming {
    pub(crate) from: Block,
    pub(crate) edge: usize,
}

/// The edges that lead to one block. Few blocks have more than two.
pub(crate) type IncomingEdges = smallvec::SmallVec<[Incoming; 2]>;

impl Function {
    /// The value that stands in `value`'s place.
    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while let Def::Alias(other) = self[value] {
            value = other;
        }
        value
    }

    /// Takes an instruction out, with its operands resolved. The caller gives `value` a new
    /// definition.
    pub(crate) fn take_inst(&mut self, value: Value) -> Inst {
        let Def::Inst(mut inst) = std::mem::replace(&mut self[value], Def::Param) else {
            unreachable!("a block's body holds only instructions");
        };
        inst.operands_mut(|operand| *operand = self.resolve(*operand));
        inst
    }

    /// Runs `edit` on each instruction of `block`, with its operands resolved.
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
        (self[block].body, self[block].terminator) = (body, terminator);
    }

    /// Replaces every use of an alias.
    pub(crate) fn resolve_aliases(&mut self) {
        for block in self.layout.clone() {
            self.rewrite(block, |_, _, _| Rewrite::Keep);
            let mut contents = std::mem::take(&mut self[block].contents);
            for (place, value) in &mut contents {
                (place.base, *value) = (self.resolve(place.base), self.resolve(*value));
            }
            self[block].contents = contents;
        }
    }

    /// Whether a place can be read and written anywhere after the first block. `homes` is from [`Self::homes`].
    pub(crate) fn is_everywhere(&self, place: Place, homes: &[Option<Block>]) -> bool {
        let home = homes.get(place.base.index()).copied().flatten();
        !place.guarded
            && (matches!(self[place.base], Def::Input(_)) || home == Some(self.layout[0]))
    }

    /// For each block, the edges that lead to it, in layout order.
    pub(crate) fn incoming(&self) -> Vec<IncomingEdges> {
        let mut incoming = vec![IncomingEdges::new(); self.block_count()];
        for &from in &self.layout {
            for (edge, data) in self[from].terminator.edges().iter().enumerate() {
                incoming[data.target.index()].push(Incoming { from, edge });
            }
        }
        incoming
    }

    /// For each block, its place in the layout; `usize::MAX` if it has none.
    pub(crate) fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![usize::MAX; self.block_count()];
        for (rank, block) in self.layout.iter().enumerate() {
            ranks[block.index()] = rank;
        }
        ranks
    }

    /// For each value, the block that defines it, if one does.
    pub(crate) fn homes(&self) -> Vec<Option<Block>> {
        let mut homes = vec![None; self.value_count()];
        for &block in &self.layout {
            for value in self[block].params.iter().chain(&self[block].body) {
                homes[value.index()] = Some(block);
            }
        }
        homes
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
    /// It goes, and nothing uses its result.
    Remove,
    /// It goes, and this value takes its place.
    Replace(Value),
}
