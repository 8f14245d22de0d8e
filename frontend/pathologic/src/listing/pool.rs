//! Prints and assembles the pool. In a listing it is a sequence of pool entries, which instructions name by their text.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use scriptlift_common::listing::{Line, Name, Quoted, SyntaxError, print_bytes};

use crate::Type;
use crate::container::{Container, Pool};
use crate::opcode::Field;

/// A pool entry of more bytes than this is listed once, and instructions refer to it by its offset.
const MAX_INLINE: usize = 240;

/// The kind of a pool entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum PoolEntry {
    /// A string literal, which is UTF-16 in the file and UTF-8 in a listing.
    String,
    /// A method's name.
    Name,
}

/// The first offset in the pool of each text.
type Offsets = HashMap<(PoolEntry, Vec<u8>), u32>;

/// The printer of a file's pool of string literals and method names, and of the operands that refer to it.
pub(super) struct PoolLister<'a> {
    bytes: &'a [u8],
    pool: Pool<'a>,
    offsets: Offsets,
}

impl<'a> PoolLister<'a> {
    /// Creates the lister for a file's pool, and prints the pool's directives to `out`.
    pub(super) fn new(container: &'a Container, out: &mut String) -> Self {
        let mut uses = BTreeMap::new();
        for instruction in &container.code {
            uses.extend(instruction.opcode.fields().into_iter().filter_map(|field| match field {
                Field::Literal(Type::String) => Some((instruction.words[0], PoolEntry::String)),
                Field::Method => Some((instruction.words[0], PoolEntry::Name)),
                _ => None,
            }));
        }
        let bytes = &container.pool[..];
        let mut lister = Self { bytes, pool: Pool::new(bytes), offsets: Offsets::new() };
        let mut printed = 0;
        for (offset, entry) in uses {
            if (offset as usize) < printed {
                continue;
            }
            let end = offset as usize + lister.size(entry, offset);
            match lister.text(entry, offset) {
                Some(text) => {
                    print_bytes(out, ".bytes", &bytes[printed..offset as usize]);
                    let directive = if entry == PoolEntry::String { ".string" } else { ".name" };
                    *out += &format!("{directive} {}\n", Quoted(&text));
                    lister.offsets.entry((entry, text)).or_insert(offset);
                }
                None => print_bytes(out, ".bytes", &bytes[printed..end]),
            }
            printed = end;
        }
        print_bytes(out, ".bytes", &bytes[printed..]);
        lister
    }

    /// Returns the size in bytes of the pool entry at `offset`, with its terminator.
    fn size(&self, entry: PoolEntry, offset: u32) -> usize {
        match entry {
            PoolEntry::String => self.pool.string(offset).map_or(0, |part| part.len() + 2),
            PoolEntry::Name => self.pool.name(offset).map_or(0, |name| name.len() + 1),
        }
    }

    /// Returns the text of the pool entry at `offset`, or `None` for a string that is not well formed.
    fn text(&self, entry: PoolEntry, offset: u32) -> Option<Vec<u8>> {
        if entry == PoolEntry::Name {
            return self.pool.name(offset).map(Vec::from);
        }
        let units = crate::WideText::from_bytes(&self.bytes[self.pool.string(offset)?]);
        String::from_utf16(&units).ok().map(String::into_bytes)
    }

    /// Returns how to print an operand that refers to `offset`, and an optional comment. The operand is its text if
    /// assembling that gives the same offset. Otherwise it is the offset, and the comment has any short text.
    pub(super) fn operand(&self, entry: PoolEntry, offset: u32) -> (String, Option<String>) {
        let text =
            if self.size(entry, offset) <= MAX_INLINE { self.text(entry, offset) } else { None };
        let Some(text) = text else {
            return (format!("#{offset}"), None);
        };
        let shown = if entry == PoolEntry::Name {
            Name(&text).to_string()
        } else {
            Quoted(&text).to_string()
        };
        if self.offsets.get(&(entry, text)) == Some(&offset) {
            (shown, None)
        } else {
            (format!("#{offset}"), Some(shown))
        }
    }
}

/// The pool of string literals and method names of a script that is being assembled, with the first offset of each
/// text.
#[derive(Default)]
pub(super) struct PoolWriter {
    pub(super) bytes: Vec<u8>,
    offsets: Offsets,
}

impl PoolWriter {
    /// Parses a pool entry, appends it to the pool, and returns its offset.
    pub(super) fn declare(
        &mut self,
        line: &mut Line,
        entry: PoolEntry,
    ) -> Result<u32, SyntaxError> {
        let text = read_text(line, entry)?;
        self.append(line, entry, text)
    }

    /// Parses an operand, and returns its offset in the pool. A text that the pool lacks is appended.
    pub(super) fn operand(
        &mut self,
        line: &mut Line,
        entry: PoolEntry,
    ) -> Result<u32, SyntaxError> {
        if let Some(offset) = line.index() {
            return Ok(offset);
        }
        let key = (entry, read_text(line, entry)?);
        self.offsets.get(&key).copied().map_or_else(|| self.append(line, entry, key.1), Ok)
    }

    /// Appends a text and its terminator to the pool, and returns its offset. A string is converted from UTF-8 to
    /// UTF-16, and a method's name is copied. `line` is only for the error.
    fn append(&mut self, line: &Line, entry: PoolEntry, text: Vec<u8>) -> Result<u32, SyntaxError> {
        let offset = self.bytes.len() as u32;
        if entry == PoolEntry::Name {
            self.bytes.extend(text.iter().chain(&[0]));
        } else {
            let string = str::from_utf8(&text).map_err(|_| line.error("a string must be UTF-8"))?;
            self.bytes.extend(string.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
        }
        self.offsets.entry((entry, text)).or_insert(offset);
        Ok(offset)
    }
}

/// Reads a method's name or a string literal, which must be quoted. Neither may contain a zero byte, which would end it
/// in the file.
fn read_text(line: &mut Line, entry: PoolEntry) -> Result<Vec<u8>, SyntaxError> {
    match entry {
        PoolEntry::Name => line.text_without(0, "a name"),
        PoolEntry::String if line.is_at_string() => line.text_without(0, "a string"),
        PoolEntry::String => Err(line.expected("a quoted string")),
    }
}
