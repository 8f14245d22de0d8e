//! The first place at which two runs differ, and how it is shown.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first event on which two runs differ. Each event is one line of text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// The event's number, from 1.
    pub line: u64,
    /// The last few events before it.
    pub before: Vec<String>,
    /// The event of the reference run and that of the run under test. A run that has ended has none.
    pub lines: [Option<String>; 2],
}

impl Difference {
    /// How many of the events before a difference are kept.
    pub const CONTEXT_LINES: usize = 4;

    /// The function and the bytecode position that the line, or else one before it, is about. A
    /// line says so with a tab and `in FUNCTION at POSITION`.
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
