//! Labels: choosing them for a listing, and resolving them when it is assembled.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use scriptlift_runtime::Escaped;

use super::{Line, Names, SyntaxError};

/// A reference to a place in the code, as a listing writes it.
#[derive(Clone, Debug)]
pub enum Target {
    /// An address that is written as a number.
    Address(u32),
    /// A label's name, and the number of the line that uses it.
    Label(Vec<u8>, usize),
}

/// The labels that a listing defines.
#[derive(Default)]
pub struct LabelTable(Names);

impl LabelTable {
    /// Reads the labels that start a line, and gives them `address`.
    pub fn define(&mut self, line: &mut Line, address: u32) -> Result<(), SyntaxError> {
        while let Some(label) = line.label() {
            if !self.0.insert(&label, address) {
                return Err(line.error(format!("the label `{}` is defined twice", Escaped(&label))));
            }
        }
        Ok(())
    }

    /// Returns a target's address, or an error if its label is not defined.
    pub fn resolve(&self, target: &Target) -> Result<u32, SyntaxError> {
        match target {
            Target::Address(address) => Ok(*address),
            Target::Label(label, line) => self.0.get(label).ok_or_else(|| {
                SyntaxError::new(*line, format!("there is no label `{}`", Escaped(label)))
            }),
        }
    }
}

/// Code that is being assembled, and whose addresses count bytes.
#[derive(Default)]
pub struct CodeWriter {
    bytes: Vec<u8>,
    labels: LabelTable,
    /// The byte offset and the target of each `u32` operand whose address is filled in at the end.
    fixups: Vec<(usize, Target)>,
}

impl CodeWriter {
    /// Returns the address of the next byte.
    pub fn address(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Appends bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Appends a placeholder for a target's little-endian `u32` address, which [`finish`](Self::finish) fills in.
    pub fn push_target(&mut self, target: Target) {
        self.fixups.push((self.bytes.len(), target));
        self.push(&[0; 4]);
    }

    /// Reads the labels that start a line, and the line's bytes if it is a `.byte` directive. Returns whether the line
    /// has nothing else.
    pub fn labels_and_bytes(&mut self, line: &mut Line) -> Result<bool, SyntaxError> {
        self.labels.define(line, self.bytes.len() as u32)?;
        if line.keyword(".byte") {
            while !line.is_done() {
                self.bytes.push(line.number("a byte")?);
            }
        }
        Ok(line.is_done())
    }

    /// Returns a target's address, or an error if its label is not defined.
    pub fn resolve(&self, target: &Target) -> Result<u32, SyntaxError> {
        self.labels.resolve(target)
    }

    /// Returns the code, with every address filled in.
    pub fn finish(&self) -> Result<Vec<u8>, SyntaxError> {
        let mut bytes = self.bytes.clone();
        for (offset, target) in &self.fixups {
            bytes[*offset..][..4].copy_from_slice(&self.resolve(target)?.to_le_bytes());
        }
        Ok(bytes)
    }
}

/// The labels of code that is being listed.
pub struct Labels {
    /// The addresses at which a line starts, in order. Only those can have a label.
    starts: Vec<u32>,
    names: BTreeMap<u32, String>,
}

impl Labels {
    /// Creates an empty set of labels, for code whose lines start at the ascending addresses `starts`.
    pub fn new(starts: Vec<u32>) -> Self {
        Self { starts, names: BTreeMap::new() }
    }

    /// Returns whether a line starts at `address`.
    pub fn is_start(&self, address: u32) -> bool {
        self.starts.binary_search(&address).is_ok()
    }

    /// Gives an address a label. Returns false, and does nothing, if the address already has one or no line starts
    /// there.
    pub fn name(&mut self, address: u32, name: impl Display) -> bool {
        let free = self.is_start(address) && !self.names.contains_key(&address);
        free && self.names.insert(address, name.to_string()).is_none()
    }

    /// Makes sure that the jump target at `address` has a label, if it can have one.
    pub fn mention(&mut self, address: u32) {
        self.name(address, format_args!("@{address}"));
    }

    /// Returns an address as an operand's text: its label if it has one, and otherwise its number.
    pub fn target(&self, address: u32) -> String {
        self.names.get(&address).cloned().unwrap_or_else(|| address.to_string())
    }

    /// Prints the label at `address`, if there is one.
    pub fn print_label(&self, out: &mut String, address: u32) {
        if let Some(name) = self.names.get(&address) {
            let gap = if name.starts_with('@') { "" } else { "\n" };
            *out += &format!("{gap}{name}:\n");
        }
    }

    /// Prints an instruction, with its address as a comment.
    pub fn print_instruction(out: &mut String, address: u32, text: &str) {
        writeln!(out, "    {:<39} ; {address}", text.trim_end()).expect("a string takes any text");
    }

    /// Prints an instruction, with its address and a note as a comment.
    pub fn print_noted_instruction(out: &mut String, address: u32, text: &str, note: &str) {
        Self::print_instruction(out, address, text);
        out.pop();
        *out += &format!(" {note}\n");
    }

    /// Returns the directive for a byte that is not part of an instruction.
    pub fn raw(byte: u8) -> String {
        format!(".byte {byte}")
    }
}

/// Splits a line that [`Labels::print_instruction`] wrote into its instruction and its address. Returns `None` if the
/// line has no comment that starts with an address.
fn split_address(line: &str) -> Option<(&str, u32)> {
    // The instruction and the note can both have a string, but a printed string escapes its quotes.
    let is_outside_strings = |&start: &usize| line[..start].matches('"').count().is_multiple_of(2);
    let start = line.match_indices(" ; ").map(|(start, _)| start).find(is_outside_strings)?;
    let address = line[start..].split_whitespace().nth(1)?;
    Some((line[..start].trim_end(), address.parse().ok()?))
}

/// Returns a listing without the comments that give its instructions' addresses.
pub fn without_addresses(listing: &str) -> String {
    let strip = |line| split_address(line).map_or(line, |(instruction, _)| instruction);
    listing.lines().flat_map(|line| [strip(line), "\n"]).collect()
}

/// Returns the lines of a listing around the instruction at `position`, with `=>` before that instruction.
pub fn around(listing: &str, position: u32) -> String {
    const REACH: usize = 6;
    let lines: Vec<_> = listing.lines().filter(|line| !line.is_empty()).collect();
    let here = lines
        .iter()
        .rposition(|line| split_address(line).is_some_and(|(_, at)| at <= position))
        .unwrap_or(0);
    let shown = lines.iter().enumerate().take(here + REACH + 1).skip(here.saturating_sub(REACH));
    let marked =
        shown.map(|(index, line)| format!("{} {line}", if index == here { "=>" } else { "  " }));
    marked.collect::<Vec<_>>().join("\n")
}
