//! Shows an event of a recording as one line of text.

use std::fmt::Write;

use scriptlift_runtime::{Escaped, Text};

use super::{BorrowedItem, Item, ItemSink, TextKind, code};

/// The most bytes of a text that a line shows.
const TEXT_SHOWN: usize = 200;
/// The length at which a line leaves the rest of its items out.
const LINE_SHOWN: usize = 2000;

/// A VM's names for the numbers in its events.
pub(super) struct Names {
    pub(super) of_code: fn(u8) -> Option<&'static str>,
    pub(super) of_symbol: Box<dyn Fn(u32) -> Option<Text>>,
}

/// The line for one event. As in a trace, a tab comes before the count of instructions and before each place.
pub(super) struct Line<'a> {
    pub(super) text: String,
    names: &'a Names,
    is_cut: bool,
}

impl<'a> Line<'a> {
    /// Starts the line for an event with the name of its code.
    pub(super) fn new(code: u8, names: &'a Names) -> Self {
        let text = match code::name(code).or_else(|| (names.of_code)(code)) {
            Some(name) => name.into(),
            None => format!("event of kind {code}"),
        };
        Self { text, names, is_cut: false }
    }

    /// Appends one of the event's values to the line. The work counter and the marker of the heap limit are not shown.
    fn write(&mut self, item: BorrowedItem<'_>) -> std::fmt::Result {
        let line = &mut self.text;
        match item {
            Item::Nothing => write!(line, " none"),
            Item::Int(int) => write!(line, " {int}"),
            Item::Float(bits) => write!(line, " {:?}", f32::from_bits(bits)),
            Item::Vector(bits) => write!(line, " {:?}", bits.map(f32::from_bits)),
            Item::Text(TextKind::Word, name) => write!(line, " {}", Escaped(name)),
            Item::Text(TextKind::Function, name) => write!(line, "\tin {}", Escaped(name)),
            Item::Text(kind, text) => write_text(line, kind, text),
            Item::Symbol(symbol) => match (self.names.of_symbol)(symbol) {
                Some(name) => write!(line, " {name}"),
                None => write!(line, " symbol {symbol}"),
            },
            Item::Object(bits) => write!(line, " #{}", bits as u32),
            Item::Array(_) => write!(line, " (an array)"),
            Item::Id(id) => write!(line, " #{id}"),
            Item::Position(position) => write!(line, " at {position}"),
            Item::Count(count) => write!(line, "\tafter {count}"),
            Item::Failure => write!(line, " failed:"),
            Item::Work(_) | Item::HeapLimit => Ok(()),
        }
    }
}

/// Appends a text in quotes. A long text is cut short, and is followed by its length and its checksum so that a
/// difference in the rest still shows.
fn write_text(line: &mut String, kind: TextKind, text: &[u8]) -> std::fmt::Result {
    let shown = &text[..text.len().min(TEXT_SHOWN)];
    if kind == TextKind::Wide {
        let units: Vec<u16> = shown.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        write!(line, " \"{}\"", String::from_utf16_lossy(&units).escape_default())?;
    } else {
        write!(line, " \"{}\"", Escaped(shown))?;
    }
    if shown.len() < text.len() {
        write!(line, "... ({} bytes, CRC {:08x})", text.len(), crc32fast::hash(text))?;
    }
    Ok(())
}

impl ItemSink for Line<'_> {
    fn push(&mut self, item: BorrowedItem<'_>) {
        if self.text.len() < LINE_SHOWN || matches!(item, Item::Count(_)) {
            self.write(item).expect("a string takes any text");
        } else if !self.is_cut {
            self.text += " ...";
            self.is_cut = true;
        }
    }
}
