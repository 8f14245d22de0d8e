//! Finds how many arguments each function has. Only its `RET`s say.

use crate::Program;
use crate::program::Op;

/// What the `RET`s that can be reached from a position, in its own function, do with the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Returns {
    /// No `RET` can be reached.
    Never,
    /// Every reachable `RET` drops this many arguments.
    Dropping(u32),
    /// The reachable `RET`s drop different numbers of arguments.
    Variously,
}

impl Returns {
    /// Returns whether the function can be started with this many arguments.
    pub(super) fn admits(self, arguments: u32) -> bool {
        self == Self::Never || self == Self::Dropping(arguments)
    }

    /// Combines what two paths do: `Never` gives way to the other, and two different counts give `Variously`.
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, one) | (one, Self::Never) => one,
            _ if self == other => self,
            _ => Self::Variously,
        }
    }
}

/// Returns what each function's `RET`s drop. It works backwards from the `RET`s, so that code which functions share is
/// visited once for all of them.
pub(super) fn of_functions(program: &Program) -> Vec<Returns> {
    let Program { ops, starts, .. } = program;
    let start_of = |op| if let Op::Call(f) = op { Some(starts[f as usize]) } else { None };
    // Each edge is a position, and another position whose result depends on it.
    let mut edges = Vec::new();
    for (&op, position) in ops.iter().zip(0..) {
        let inputs = op.successors(position).into_iter().flatten().chain(start_of(op));
        edges.extend(inputs.map(|input| (input, position)));
    }
    edges.sort_unstable();

    let mut found = vec![Returns::Never; ops.len()];
    let is_return = |&position: &u32| matches!(ops[position as usize], Op::Return(_));
    let mut pending: Vec<_> = (0..ops.len() as u32).filter(is_return).collect();
    while let Some(position) = pending.pop() {
        let op = ops[position as usize];
        let at = |position: u32| found.get(position as usize).copied().unwrap_or(Returns::Never);
        let returns = match op {
            Op::Return(count) => Returns::Dropping(count as u32),
            _ if start_of(op).is_some_and(|start| at(start) == Returns::Never) => Returns::Never,
            _ => op
                .successors(position)
                .into_iter()
                .flatten()
                .map(at)
                .fold(Returns::Never, Returns::join),
        };
        if std::mem::replace(&mut found[position as usize], returns) != returns {
            let from = &edges[edges.partition_point(|&(input, _)| input < position)..];
            pending.extend(
                from.iter().map_while(|&(input, user)| (input == position).then_some(user)),
            );
        }
    }
    starts.iter().map(|&start| found[start as usize]).collect()
}
