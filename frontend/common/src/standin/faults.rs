//! Counts the faults of a run by site: the instruction at which they happened, and their kind.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::{BuildHasher, Hash};

use scriptlift_runtime::Fault;

/// The most sites that a report describes. Faults at further sites are only counted.
const SITES_KEPT: usize = 256;

/// The key by which faults are grouped in a report: where they happened, and their kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Site {
    /// A function's number and a position, if a script was running, and the hash of a kind.
    Script(Option<(u32, u32)>, u64),
    /// An error that the host was given, by its message.
    Host(String),
}

/// The faults of a run, grouped by instruction and kind. Each group, or *site*, has a count and the message of its
/// first fault.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    count: u64,
    /// A message and a count for each site, in the order in which they first faulted.
    rows: Vec<(String, u64)>,
    row_of_site: HashMap<Site, usize>,
}

impl Faults {
    /// Counts a script's fault. Only the first fault of each kind at each instruction is formatted as a message.
    pub fn add<K: Copy + Display + Hash>(&mut self, fault: &Fault<K>) {
        let kind = self.row_of_site.hasher().hash_one(fault.kind());
        self.count_at(Site::Script(fault.trace().site(), kind), || format!("{fault:#}"));
    }

    /// Counts an error that has no place in a script, such as a limit that the host has reached.
    pub fn add_error(&mut self, error: &impl Display) {
        self.count_at(Site::Host(error.to_string()), || error.to_string());
    }

    /// Counts one fault in the group `site`. `message` is called only for the first fault of a group. Once
    /// [`SITES_KEPT`] groups exist, a fault of a new one only adds to the total.
    fn count_at(&mut self, site: Site, message: impl FnOnce() -> String) {
        self.count += 1;
        if let Some(&row) = self.row_of_site.get(&site) {
            self.rows[row].1 += 1;
        } else if self.rows.len() < SITES_KEPT {
            self.row_of_site.insert(site, self.rows.len());
            self.rows.push((message(), 1));
        }
    }

    /// Returns the total number of faults.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Returns a message for each group of faults with the same instruction and kind, with its count if that is more
    /// than one, and its stack trace.
    pub fn messages(&self) -> Vec<String> {
        let mut messages = Vec::new();
        for (message, count) in &self.rows {
            let mut message = message.clone();
            if *count > 1 {
                let end_of_line = message.find('\n').unwrap_or(message.len());
                message.insert_str(end_of_line, &format!(" ({count} times)"));
            }
            messages.push(message);
        }
        let elsewhere = self.count - self.rows.iter().map(|(_, count)| count).sum::<u64>();
        if elsewhere > 0 {
            messages.push(format!("{elsewhere} more, at other sites"));
        }
        messages
    }
}
