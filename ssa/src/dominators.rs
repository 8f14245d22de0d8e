//! The dominator tree, computed as by Cooper, Harvey and Kennedy, but in a single pass over the layout.
//!
//! Back edges are ignored. That loses nothing, because the target of each either is an entry point, which only the
//! first block dominates, or dominates the whole loop.

use crate::{Block, Function};

/// A function's dominator tree, in a form that answers queries in constant time.
pub(crate) struct Dominators {
    /// For each block, the interval that its subtree takes in a preorder walk of the tree.
    intervals: Vec<(u32, u32)>,
}

impl Dominators {
    /// Computes the dominator tree of the blocks in a function's layout.
    pub(crate) fn new(function: &Function) -> Self {
        let ranks = function.ranks();
        let incoming = function.incoming();
        let count = function.layout.len();

        // The immediate dominators, by rank. Meeting the nearest predecessors first keeps the time linear for long
        // chains of branches.
        let mut parents = vec![0; count];
        for (rank, block) in function.layout.iter().enumerate().skip(1) {
            let sources = incoming[block.index()].iter().map(|edge| ranks[edge.from.index()]);
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    (a, b) = (parents[a.max(b)], a.min(b));
                }
                a
            };
            parents[rank] = sources.rev().filter(|&source| source < rank).reduce(meet).unwrap_or(0);
        }

        let mut sizes = vec![1; count];
        for rank in (1..count).rev() {
            sizes[parents[rank]] += sizes[rank];
        }
        let mut intervals = vec![(0, 0); function.block_count()];
        let mut next_child = vec![0; count];
        for (rank, block) in function.layout.iter().enumerate() {
            let start = next_child[parents[rank]];
            next_child[parents[rank]] += sizes[rank];
            next_child[rank] = start + 1;
            intervals[block.index()] = (start, start + sizes[rank]);
        }
        Self { intervals }
    }

    /// Returns whether every path to `block` passes through `dominator`. A block dominates itself.
    pub(crate) fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (start, end) = self.intervals[dominator.index()];
        (start..end).contains(&self.intervals[block.index()].0)
    }
}
