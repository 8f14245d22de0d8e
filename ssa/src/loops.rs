//! Finds a function's loops from the back edges in its layout, and classifies blocks as hot or cold.

use std::ops::RangeInclusive;

use crate::{Block, Function};

/// The most blocks that a loop which is not busy may have, and still be taken to run often.
const MAX_SHORT_LOOP: usize = 32;

/// A loop: a header that back edges lead to, and the blocks in the layout up to the last of those edges.
pub(crate) struct Loop {
    pub(crate) header: Block,
    /// The blocks that jump back.
    pub(crate) latches: Vec<Block>,
    /// The indices in the layout from the header to the last latch.
    pub(crate) ranks: RangeInclusive<usize>,
}

impl Function {
    /// Returns the function's loops, in the order of their headers.
    pub(crate) fn loops(&self) -> Vec<Loop> {
        let ranks = self.ranks();
        let incoming = self.incoming();
        let mut loops = Vec::new();
        for (rank, &header) in self.layout.iter().enumerate() {
            let sources = incoming[header.index()].iter().map(|edge| edge.from);
            let latches: Vec<Block> = sources.filter(|from| ranks[from.index()] >= rank).collect();
            if let Some(last) = latches.last() {
                loops.push(Loop { header, ranks: rank..=ranks[last.index()], latches });
            }
        }
        loops
    }

    /// Returns, for each block, whether it lies between a loop's header and the last block that jumps back there.
    pub fn blocks_in_loops(&self) -> Vec<bool> {
        let ranks = self.ranks();
        let mut is_in_loop = vec![false; self.block_count()];
        let mut first_header = usize::MAX;
        for (rank, &block) in self.layout.iter().enumerate().rev() {
            for edge in self[block].terminator.edges() {
                first_header = first_header.min(ranks[edge.target.index()]);
            }
            is_in_loop[block.index()] = first_header <= rank;
        }
        is_in_loop
    }

    /// Returns, for each block, whether an edge leads back to it.
    pub fn loop_headers(&self) -> Vec<bool> {
        let ranks = self.ranks();
        let mut is_header = vec![false; self.block_count()];
        for (rank, &block) in self.layout.iter().enumerate() {
            for edge in self[block].terminator.edges() {
                is_header[edge.target.index()] |= ranks[edge.target.index()] <= rank;
            }
        }
        is_header
    }

    /// Returns, for each block, whether it may run many times without a pause, so that its speed matters more than its
    /// size.
    pub(crate) fn hot_blocks(&self) -> Vec<bool> {
        let mut is_hot = vec![false; self.block_count()];
        let mut end = 0;
        for the_loop in self.loops().into_iter().filter(|the_loop| self[the_loop.header].is_busy) {
            // Each block is visited once, however deeply loops nest.
            for rank in end.max(*the_loop.ranks.start())..=*the_loop.ranks.end() {
                let block = self.layout[rank];
                is_hot[block.index()] = !self[block].cold;
            }
            end = end.max(the_loop.ranks.end() + 1);
        }
        is_hot
    }

    /// Returns, for each block, whether its size matters more than its speed.
    pub(crate) fn cold_blocks(&self) -> Vec<bool> {
        let mut is_cold = vec![self.is_cold; self.block_count()];
        if self.is_cold {
            let mut end = 0;
            for the_loop in self.loops() {
                if self[the_loop.header].is_busy || the_loop.ranks.clone().count() <= MAX_SHORT_LOOP
                {
                    // Each block is visited once, however deeply loops nest.
                    for rank in end.max(*the_loop.ranks.start())..=*the_loop.ranks.end() {
                        is_cold[self.layout[rank].index()] = false;
                    }
                    end = end.max(the_loop.ranks.end() + 1);
                }
            }
        }
        for &block in &self.layout {
            is_cold[block.index()] |= self[block].cold;
        }
        is_cold
    }
}
