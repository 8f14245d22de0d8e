//! The host's functions, in the runtime's table.

use scriptlift_runtime::{BoundFunction, ExecutionState, HostTable};

use crate::machine::Cells;

/// A host function. It gets a list to add to, the value of a `print`, and the instructions so far.
type HostFn = dyn Fn(&mut Vec<(i32, u64)>, i32, u64) + Send + Sync;

/// The host function that notes what it is given.
pub fn printer() -> BoundFunction<HostFn> {
    let function: Box<HostFn> = Box::new(|printed, value, count| printed.push((value, count)));
    BoundFunction { parameters: 1, has_result: false, function }
}

pub struct Host {
    /// The only import is `print`.
    pub table: HostTable<BoundFunction<HostFn>, ()>,
    pub printed: Vec<(i32, u64)>,
}

impl Host {
    pub fn new() -> Self {
        let mut table = HostTable::new(1, 1);
        table.bind(0, Some(printer()));
        Self { table, printed: Vec::new() }
    }

    pub fn print(&mut self, thread: &ExecutionState<Cells>, value: i32) {
        if let Some(bound) = self.table.import(0).get() {
            (bound.function)(&mut self.printed, value, thread.instructions());
        }
    }

    /// Ends the call whose frame has just been made, by running its override with the value 0.
    pub fn call_override(&mut self, thread: &mut ExecutionState<Cells>) {
        if let Some(bound) = self.table.override_of(thread.pop().function).get() {
            (bound.function)(&mut self.printed, 0, thread.instructions());
        }
    }
}
