//! The first place at which two runs differ, and how it is shown.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first event on which two runs differ. Each event is one line of text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// The number of the event that differs, counted from 1.
    pub line: u64,
    /// The last few events before the difference, on which both runs agree.
    pub before: Vec<String>,
    /// The event in the reference run and the event in the run under test. It is `None` for a run that has ended.
    pub lines: [Option<String>; 2],
}

impl Difference {
    /// How many of the events before a difference are kept.
    pub const CONTEXT_LINES: usize = 4;

    /// Returns the function name and the bytecode position of the differing event, or else of the nearest earlier event
    /// that has them. An event gives them in a tab-separated field of the form `in FUNCTION at POSITION`. Returns
    /// `None` if none of these events has such a field.
    pub fn place(&self) -> Option<(&str, u32)> {
        self.lines.iter().flatten().chain(self.before.iter().rev()).find_map(|line| {
            let (function, position) =
                line.split('\t').find_map(|part| part.strip_prefix("in "))?.rsplit_once(" at ")?;
            Some((function, position.parse().ok()?))
        })
    }

    /// Describes the difference on several lines. `heading` says who differs, and `runs` names the two runs.
    pub fn describe(&self, heading: &str, runs: [&str; 2]) -> String {
        let mut text = format!("{heading} at event {}", self.line);
        if let Some((function, position)) = self.place() {
            text += &format!(", in {function} at {position}");
        }
        let agreed = self.before.iter().map(|line| ("both", &line[..]));
        let lines =
            self.lines.each_ref().map(|line| line.as_deref().unwrap_or("(the run has ended)"));
        for (run, line) in agreed.chain(runs.into_iter().zip(lines)) {
            text += &format!("\n  {run:>6}: {}", line.replace('\t', ", "));
        }
        text
    }
}

/// Describes a difference between the interpreter and the JIT.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe("the engines differ", ["interp", "jit"]))
    }
}
