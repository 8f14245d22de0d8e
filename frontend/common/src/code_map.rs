//! Says which function each instruction belongs to, for coverage and for guided compilation.

/// One instruction of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MappedInstruction {
    /// The number of the function that the instruction belongs to.
    pub function: u32,
    /// The instruction's bytecode position, as listings and stack traces show it.
    pub position: u32,
    /// The instruction's index in a machine's [hits](scriptlift_runtime::Core::hits).
    pub index: u32,
}

impl MappedInstruction {
    /// Returns how often the instruction has run. `hits` is a machine's table of execution counts, one for each
    /// instruction.
    pub fn hits_in(self, hits: &[u64]) -> u64 {
        hits.get(self.index as usize).copied().unwrap_or(0)
    }
}

/// Maps the instructions of a VM whose functions share one block of code. Each belongs to the function that starts
/// nearest before it. `starts` has each function's start in order of number.
pub fn map_by_starts(
    starts: impl Iterator<Item = u32>,
    positions: impl Iterator<Item = u32>,
) -> Vec<MappedInstruction> {
    let mut starts: Vec<(u32, u32)> = starts.zip(0..).collect();
    starts.sort_unstable();
    let map = |position| {
        let earlier = starts.partition_point(|&(start, _)| start <= position);
        let &(_, function) = starts[..earlier].last()?;
        Some(MappedInstruction { function, position, index: position })
    };
    positions.filter_map(map).collect()
}
