//! Tally's host functions: the `print` import, and an optional override of the script's only function.

use scriptlift_runtime::{BoundFunction, ExecutionState, HostTable};

use crate::machine::Cells;

/// A host function. Its arguments are the output list, the value to print, and the number of instructions run so far.
type HostFn = dyn Fn(&mut Vec<(i32, u64)>, i32, u64) + Send + Sync;

/// Returns a host function that appends the value and the instruction count to the output list.
pub fn printer() -> BoundFunction<HostFn> {
    let function: Box<HostFn> = Box::new(|printed, value, count| printed.push((value, count)));
    BoundFunction { parameters: 1, has_result: false, function }
}

/// The host functions of one machine, and their output.
pub struct Host {
    /// The bound imports and the overrides. The only import is `print`, with index 0.
    pub table: HostTable<BoundFunction<HostFn>, ()>,
    /// Each value that has been printed, with the number of instructions that had run by then.
    pub printed: Vec<(i32, u64)>,
}

impl Host {
    pub fn new() -> Self {
        let mut table = HostTable::new(1, 1);
        table.bind(0, Some(printer()));
        Self { table, printed: Vec::new() }
    }

    /// Calls the host function that is bound to `print`, if there is one.
    pub fn print(&mut self, execution: &ExecutionState<Cells>, value: i32) {
        if let Some(bound) = self.table.import(0).get() {
            (bound.function)(&mut self.printed, value, execution.instructions());
        }
    }

    /// Completes a call of an overridden function: pops the frame that the call has just pushed, and runs the override
    /// with the value 0.
    pub fn call_override(&mut self, execution: &mut ExecutionState<Cells>) {
        if let Some(bound) = self.table.override_of(execution.pop().function).get() {
            (bound.function)(&mut self.printed, 0, execution.instructions());
        }
    }
}
