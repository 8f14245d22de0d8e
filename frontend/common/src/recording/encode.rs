//! Turns events into bytes.
//!
//! An event is its code, its items, and [`END_OF_EVENT`]. An item is a tag and the numbers that the tag calls for.
//! A number is an unsigned LEB128, and a signed one is zigzag-encoded first.
//!
//! Hosts pass the same few texts again and again, so a recording has a *text table* of [`TEXT_SLOTS`] short texts. An
//! item can store its text in a slot, and later items then name only the slot. The writer alone chooses the slots.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::{Item, ItemSink, Lent, TextKind};

pub(super) const END_OF_EVENT: u8 = 0;
pub(super) const NOTHING: u8 = 1;
/// A signed number follows.
pub(super) const INT: u8 = 2;
/// Four bytes follow.
pub(super) const FLOAT: u8 = 3;
/// Twelve bytes follow.
pub(super) const VECTOR: u8 = 4;
pub(super) const SYMBOL: u8 = 5;
/// The low and then the high half of the handle follow.
pub(super) const OBJECT: u8 = 6;
/// The low and then the high half of the handle follow.
pub(super) const ARRAY: u8 = 7;
pub(super) const ID: u8 = 8;
pub(super) const POSITION: u8 = 9;
/// The increase since the last count follows.
pub(super) const COUNT: u8 = 10;
/// The signed decrease since the last amount of work follows.
pub(super) const WORK: u8 = 11;
pub(super) const FAILURE: u8 = 12;
pub(super) const HEAP_LIMIT: u8 = 13;
/// With a [`TextKind`] added: a length and the bytes follow.
pub(super) const TEXT: u8 = 16;
/// With a [`TextKind`] added: a slot, a length and the bytes for that slot follow.
pub(super) const STORED_TEXT: u8 = 20;
/// With a [`TextKind`] added: the slot that holds the bytes follows.
pub(super) const KNOWN_TEXT: u8 = 24;
/// With an int from 0 to 127 added: nothing follows.
pub(super) const SMALL_INT: u8 = 128;

pub(super) const TEXT_SLOTS: usize = 4096;
/// The longest text that a slot can hold.
pub(super) const MAX_STORED_TEXT: usize = 256;
/// A text that is shorter than this takes no more bytes than a slot's number.
const MIN_STORED_TEXT: usize = 2;

/// Appends events to a buffer.
pub(super) struct Encoder {
    pub(super) bytes: Vec<u8>,
    texts: Box<[Vec<u8>]>,
    count: u64,
    work: i64,
}

impl Encoder {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, texts: vec![Vec::new(); TEXT_SLOTS].into(), count: 0, work: 0 }
    }

    #[inline(always)]
    pub(super) fn begin_event(&mut self, code: u8) {
        self.bytes.push(code);
    }

    #[inline(always)]
    pub(super) fn end_event(&mut self) {
        self.bytes.push(END_OF_EVENT);
    }

    #[inline(always)]
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    #[inline(always)]
    fn tagged(&mut self, tag: u8, number: u64) {
        self.bytes.push(tag);
        self.number(number);
    }

    #[inline(always)]
    fn handle(&mut self, tag: u8, bits: u64) {
        self.tagged(tag, (bits as u32).into());
        self.number(bits >> 32);
    }

    fn text(&mut self, kind: TextKind, text: &[u8]) {
        if (MIN_STORED_TEXT..=MAX_STORED_TEXT).contains(&text.len()) {
            let slot = FixedState::default().hash_one(text) as usize % TEXT_SLOTS;
            if self.texts[slot] == text {
                return self.tagged(KNOWN_TEXT + kind as u8, slot as u64);
            }
            text.clone_into(&mut self.texts[slot]);
            self.tagged(STORED_TEXT + kind as u8, slot as u64);
        } else {
            self.bytes.push(TEXT + kind as u8);
        }
        self.number(text.len() as u64);
        self.bytes.extend_from_slice(text);
    }
}

impl ItemSink for Encoder {
    #[inline(always)]
    fn push(&mut self, item: Lent<'_>) {
        match item {
            Item::Nothing => self.bytes.push(NOTHING),
            Item::Int(small @ 0..128) => self.bytes.push(SMALL_INT + small as u8),
            Item::Int(int) => self.tagged(INT, zigzag(int)),
            Item::Float(bits) => {
                self.bytes.push(FLOAT);
                self.bytes.extend_from_slice(&bits.to_le_bytes());
            }
            Item::Vector(bits) => {
                self.bytes.push(VECTOR);
                self.bytes.extend_from_slice(bits.map(u32::to_le_bytes).as_flattened());
            }
            Item::Text(kind, text) => self.text(kind, text),
            Item::Symbol(symbol) => self.tagged(SYMBOL, symbol.into()),
            Item::Object(bits) => self.handle(OBJECT, bits),
            Item::Array(bits) => self.handle(ARRAY, bits),
            Item::Id(id) => self.tagged(ID, id),
            Item::Position(position) => self.tagged(POSITION, position.into()),
            Item::Count(count) => {
                self.tagged(COUNT, count.wrapping_sub(self.count));
                self.count = count;
            }
            Item::Work(work) => {
                self.tagged(WORK, zigzag(self.work.wrapping_sub(work)));
                self.work = work;
            }
            Item::Failure => self.bytes.push(FAILURE),
            Item::HeapLimit => self.bytes.push(HEAP_LIMIT),
        }
    }
}

/// Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3 and so on.
#[inline(always)]
fn zigzag(int: i64) -> u64 {
    ((int << 1) ^ (int >> 63)) as u64
}
