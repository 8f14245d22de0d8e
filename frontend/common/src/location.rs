//! The text that says where a script was when something happened.

use std::fmt;

use scriptlift_runtime::StackTrace;

/// The number of instructions that had run at an event, if it is to be shown, and the call stack. It prints as
/// tab-separated fields that follow the event's own text, in the traces that compare engines and in a replay's report.
pub struct ScriptLocation<'a>(pub Option<u64>, pub &'a StackTrace);

impl fmt::Display for ScriptLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(instructions) = self.0 {
            write!(f, "\tafter {instructions}")?;
        }
        let frames: Vec<_> = self.1.frames().collect();
        for run in frames.chunk_by(PartialEq::eq) {
            match run.len() {
                1 => write!(f, "\tin {}", run[0])?,
                times => write!(f, "\tin {}\t{times} times", run[0])?,
            }
        }
        Ok(())
    }
}
