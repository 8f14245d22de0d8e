//! A listing that a generator is writing.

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
        instructions.into_iter().for_each(|instruction| self.op(instruction));
    }

    /// A name for a label that has not been used.
    pub fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("@{}", self.labels)
    }

    /// Places a label.
    pub fn label(&mut self, label: &str) {
        self.directive(format_args!("{label}:"));
    }

    /// The listing.
    pub fn finish(self) -> String {
        self.text
    }
}
