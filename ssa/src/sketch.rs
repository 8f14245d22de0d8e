//! Skeletons of functions, for tests to fill in.

use scriptlift_runtime::{EntryPoint, Height};

use crate::{Block, Edge, Function, Helper, HostCall, Inst, Regions, Terminator, Value};

/// Returns a function whose first block dispatches to the second, and whose other blocks return.
pub(crate) fn blocks<const N: usize>() -> (Function, [Block; N]) {
    let mut function = Function::new(4);
    let blocks = [(); N].map(|()| function.add_block());
    for block in blocks {
        function[block].terminator = Terminator::Return;
    }
    function.layout = blocks.into();
    function.entries.push(EntryPoint { position: 0, height: Height::Exactly(0), fuel: 0 });
    function[blocks[0]].terminator = Terminator::Dispatch(vec![Edge::to(blocks[1])]);
    (function, blocks)
}

/// Returns a function whose third and fourth blocks are the arms of the second, and meet in the fifth.
pub(crate) fn diamond() -> (Function, [Block; 5]) {
    let (mut function, all @ [_, top, left, right, join]) = blocks();
    function[top].terminator = Terminator::Branch(Function::BASE, [left, right].map(Edge::to));
    function[left].terminator = jump(join);
    function[right].terminator = jump(join);
    (function, all)
}

/// Returns a jump to `target` with no arguments.
pub(crate) fn jump(target: Block) -> Terminator {
    Terminator::Jump(Edge::to(target))
}

/// Returns a host call of a dummy helper, which may write anywhere in the regions `writes`.
pub(crate) fn host_call(args: &[Value], writes: Regions) -> Inst {
    let helper = Helper { index: 0, name: "helper" };
    Inst::HostCall(Box::new(HostCall {
        helper,
        args: args.into(),
        writes,
        inlined: 0,
        packed: None,
    }))
}
