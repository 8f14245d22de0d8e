//! A builder of listings, for the fuzzer's program generators.

use std::fmt::Display;

/// A listing under construction, with instructions indented and everything else not.
pub struct Draft {
    text: String,
    labels: u32,
}

impl Draft {
    /// Starts a listing in a format.
    pub fn new(format: &str) -> Self {
        Self { text: super::header(format), labels: 0 }
    }

    /// Adds a directive.
    pub fn directive(&mut self, directive: impl Display) {
        self.text += &format!("{directive}\n");
    }

    /// Adds an instruction.
    pub fn op(&mut self, instruction: impl Display) {
        self.directive(format_args!("    {instruction}"));
    }

    /// Adds some instructions.
    pub fn ops(&mut self, instructions: impl IntoIterator<Item: Display>) {
        for instruction in instructions {
            self.op(instruction);
        }
    }

    /// Returns a label name that has not been used yet.
    pub fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("@{}", self.labels)
    }

    /// Defines a label at the current place.
    pub fn label(&mut self, label: &str) {
        self.directive(format_args!("{label}:"));
    }

    /// Returns the text of the listing.
    pub fn finish(self) -> String {
        self.text
    }
}
