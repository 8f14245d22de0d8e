//! The *baseline*: the findings that a user has accepted. Its file is the output of an earlier check, as text or as
//! JSON.
//!
//! A finding is known by its script, its kind and its subject. Its position is left out, so that it stays accepted when
//! the script is edited. A script is known by its path under the folder that was named, so that the folder can move.

use std::collections::HashMap;
use std::path::Path;

use scriptlift_common::check::Kind;

use super::report::Group;
use crate::cli::input::Input;
use crate::cli::output::escape_controls;
use crate::cli::{Error, read};

/// The findings that a user has accepted, which `check --baseline` does not report again.
#[derive(Default)]
pub(super) struct Baseline {
    /// The [`normalised`] paths of the scripts that have an accepted finding, by its kind, its subject and the script's
    /// file name.
    paths: HashMap<(Kind, String, String), Vec<String>>,
}

impl Baseline {
    /// Reads a baseline. Lines that are not findings, such as the list of host functions, are skipped.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let mut baseline = Self::default();
        for (number, line) in read::text_lines(path)? {
            let finding = if line.starts_with('{') {
                let object = serde_json::from_str(&line).map_err(|error| {
                    Error::in_file(path, format_args!("line {number} is not JSON: {error}"))
                })?;
                from_json(&object)
            } else if line.starts_with('#') {
                None
            } else {
                from_text(&line)
            };
            if let Some((script, kind, subject)) = finding {
                let script = normalised(&script);
                let key = (kind, subject, file_name(&script).to_owned());
                baseline.paths.entry(key).or_default().push(script);
            }
        }
        Ok(baseline)
    }

    /// Returns whether the baseline has a finding of the group's kind and subject for this script.
    pub(super) fn accepts(&self, input: &Input<'_>, group: &Group) -> bool {
        let script = normalised(&input.name);
        let subjects = [group.shown_subject(input), group.subject.to_string()];
        subjects.into_iter().any(|subject| {
            let paths = self.paths.get(&(group.kind, subject, file_name(&script).to_owned()));
            paths.is_some_and(|paths| paths.iter().any(|path| path.ends_with(&script)))
        })
    }
}

/// Parses the line `SCRIPT: KIND: SUBJECT: MESSAGE` into its script, its kind and its subject. Returns `None` if the
/// line has no known kind, or no subject after it.
fn from_text(line: &str) -> Option<(String, Kind, String)> {
    let parts: Vec<_> = line.split(": ").collect();
    let kind_at = |index: usize| Some((index, kind_named(parts[index])?));
    let (index, kind) = (1..parts.len()).find_map(kind_at)?;
    Some((parts[..index].join(": "), kind, (*parts.get(index + 1)?).to_owned()))
}

/// Extracts the script, the kind and the subject from one object of `check --json`. Returns `None` if the object is not
/// a finding.
fn from_json(object: &serde_json::Value) -> Option<(String, Kind, String)> {
    let kind = kind_named(object["kind"].as_str()?)?;
    Some((object["file"].as_str()?.to_owned(), kind, object["subject"].as_str()?.to_owned()))
}

/// Returns the kind of finding that reports call by this name, if there is one.
fn kind_named(name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name() == name)
}

/// Returns a path with its control characters escaped, with forward slashes, and with a slash in front.
fn normalised(path: &str) -> String {
    format!("/{}", escape_controls(path, &[]).replace('\\', "/"))
}

/// Returns the part of a path after its last forward slash.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
