//! Prints findings, with one line for all those of a script that have the same kind and subject.

use std::collections::BTreeMap;
use std::io::{self, Write};

use scriptlift::Text;
use scriptlift_common::check::{Finding, Kind, Place};
use serde_json::json;

use crate::cli::input::Input;
use crate::cli::output::shown;

/// The findings in one script that have one kind and one subject.
pub(super) struct Group {
    pub(super) kind: Kind,
    pub(super) subject: Text,
    /// The message of the first finding.
    message: String,
    places: Vec<Place>,
}

/// Groups a script's findings, in the order of their kinds and their subjects.
pub(super) fn grouped(findings: Vec<Finding>) -> impl Iterator<Item = Group> {
    let mut groups = BTreeMap::new();
    for Finding { kind, subject, place, message } in findings {
        let key = (kind, subject.clone());
        let group =
            groups.entry(key).or_insert(Group { kind, subject, message, places: Vec::new() });
        group.places.extend(place);
    }
    groups.into_values()
}

impl Group {
    /// Returns the subject as the text report prints it. Spaces are escaped, so `: ` always ends it.
    pub(super) fn shown_subject(&self, input: &Input<'_>) -> String {
        input.codec.readable(&self.subject).replace(' ', r"\x20")
    }

    /// Writes the group as one line of text, or of JSON if `is_json`. The text names only the first place, and the JSON
    /// lists them all. `input` is the script that the findings are in.
    pub(super) fn write(
        &self,
        out: &mut impl Write,
        input: &Input<'_>,
        is_json: bool,
    ) -> io::Result<()> {
        let function_name = |function| input.script.name_in_file(function);
        if is_json {
            let place = |&(function, position): &Place| {
                let name = function_name(function).to_string();
                json!({ "function": name, "position": position })
            };
            let object = json!({
                "file": input.path.to_string_lossy(),
                "kind": self.kind.name(),
                "subject": self.subject.to_string(),
                "message": self.message,
                "places": self.places.iter().map(place).collect::<Vec<_>>(),
            });
            return writeln!(out, "{object}");
        }
        let path = shown(&input.path);
        let message = input.codec.readable(&self.message);
        write!(out, "{path}: {}: {}: {message}", self.kind.name(), self.shown_subject(input))?;
        if let Some(&(function, position)) = self.places.first() {
            write!(out, " (in {} at {position}", input.codec.readable(function_name(function)))?;
            match self.places.len() {
                1 => write!(out, ")")?,
                count => write!(out, ", the first of {count} places)")?,
            }
        }
        writeln!(out)
    }
}
