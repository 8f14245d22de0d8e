//! Turns events into bytes.
//!
//! An event is its code, its items, and [`END_OF_EVENT`]. An item is a *field*, and whatever the field's tag calls for
//! after it. A field is four bytes: a tag, and a number of 24 bits. A larger number takes ten: [`WIDE`], the tag, and
//! 64 bits. Numbers are little-endian, and signed ones are zigzag-encoded.
//!
//! Encoding happens on the game's thread, so this form is designed to be quick to write rather than short.
//! [Blocks](super::blocks) are compressed afterwards.
//!
//! Scripts pass the same literals again and again, so a recording has a *text table* of [`TEXT_SLOTS`] texts. An item
//! can store its text in a slot, and later items then name only the slot. Every slot starts with the empty text.

use super::{BorrowedItem, Describe, Item, ItemSink};

pub(super) const END_OF_EVENT: u8 = 0;
pub(super) const WIDE: u8 = 1;

// The tags. Unless its comment says otherwise, a tag's number is the item's value.
pub(super) const NOTHING: u8 = 2;
pub(super) const INT: u8 = 3;
/// Four bytes follow.
pub(super) const FLOAT: u8 = 4;
/// Twelve bytes follow.
pub(super) const VECTOR: u8 = 5;
pub(super) const SYMBOL: u8 = 6;
/// The number is the low half of the handle. The four bytes of the high half follow.
pub(super) const OBJECT: u8 = 7;
/// The number is the low half of the handle. The four bytes of the high half follow.
pub(super) const ARRAY: u8 = 8;
pub(super) const ID: u8 = 9;
pub(super) const POSITION: u8 = 10;
/// The number is the increase since the last count.
pub(super) const COUNT: u8 = 11;
/// The number is the signed decrease since the last amount of work.
pub(super) const WORK: u8 = 12;
pub(super) const FAILURE: u8 = 13;
pub(super) const HEAP_LIMIT: u8 = 14;
/// The number is a slot, plus a length times [`TEXT_SLOTS`]. That many bytes follow, and are stored in the slot.
pub(super) const STORED_TEXT: u8 = 15;
/// The number is the slot that has the text.
pub(super) const KNOWN_TEXT: u8 = 16;
/// A [`TextKind`](super::TextKind) is added to this tag. The number is a length, and that many bytes follow.
pub(super) const TEXT: u8 = 20;

pub(super) const TEXT_SLOTS: usize = 4096;
/// The longest text that a slot can hold.
pub(super) const MAX_STORED_TEXT: usize = 4095;
/// The key of a slot of the text table that has never been filled.
const NO_KEY: u32 = u32::MAX;

/// The size of the buffer that events are first written to.
const STAGE_BYTES: usize = 4096;

/// Appends events to a block.
///
/// The block's memory was last used by another thread, so each small write to it would wait for that processor's cache.
/// Events are therefore written to a staging buffer, the *stage*, which stays in this processor's cache, and are copied
/// to the block in bulk.
#[repr(C)]
pub(super) struct Encoder {
    /// The number of bytes of the staging buffer that are in use.
    staged: usize,
    /// The latest [`Item::Count`], from which the next is stored as a difference.
    count: u64,
    /// The latest [`Item::Work`], from which the next is stored as a difference.
    work: i64,
    block: Vec<u8>,
    /// For each slot of the text table, the [key](ItemSink::push_keyed_text) of its text.
    keys: Box<[u32; TEXT_SLOTS]>,
    stage: [u8; STAGE_BYTES],
}

impl Encoder {
    pub(super) fn new() -> Self {
        let keys = vec![NO_KEY; TEXT_SLOTS].try_into().expect("it has that length");
        Self { staged: 0, count: 0, work: 0, block: Vec::new(), keys, stage: [0; STAGE_BYTES] }
    }

    /// Encodes one event: its code, its values, and the end marker.
    #[inline(always)]
    pub(super) fn append(&mut self, code: u8, items: impl Describe) {
        self.put(&[code]);
        items.describe(self);
        self.put(&[END_OF_EVENT]);
    }

    /// Returns the length of the block, not counting the bytes that are still in the staging buffer.
    #[inline(always)]
    pub(super) fn block_length(&self) -> usize {
        self.block.len()
    }

    /// Flushes the staging buffer, and returns the block with all the events so far, for the caller to empty.
    pub(super) fn block(&mut self) -> &mut Vec<u8> {
        self.put_in_block(&[]);
        &mut self.block
    }

    /// Appends bytes to the staging buffer. If they do not fit, moves that buffer's contents and then the bytes to the
    /// block.
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        if bytes.len() <= STAGE_BYTES && self.staged <= STAGE_BYTES - bytes.len() {
            let start = self.staged;
            self.stage[start..start + bytes.len()].copy_from_slice(bytes);
            self.staged = start + bytes.len();
        } else {
            self.put_in_block(bytes);
        }
    }

    /// Moves the staging buffer's contents to the block, and appends `bytes` after them.
    #[cold]
    #[inline(never)]
    fn put_in_block(&mut self, bytes: &[u8]) {
        self.block.extend_from_slice(&self.stage[..self.staged]);
        self.block.extend_from_slice(bytes);
        self.staged = 0;
    }

    /// Appends the tag and the number that start an encoded value. They take four bytes if the number fits in 24 bits,
    /// and otherwise ten.
    #[inline(always)]
    fn field(&mut self, tag: u8, number: u64) {
        if number < 1 << 24 {
            self.put(&((number as u32) << 8 | u32::from(tag)).to_le_bytes());
        } else {
            self.wide_field(tag, number);
        }
    }

    /// Appends a tag and a number that needs more than 24 bits: the marker [`WIDE`], the tag, and all 64 bits.
    #[cold]
    #[inline(never)]
    fn wide_field(&mut self, tag: u8, number: u64) {
        self.put(&[WIDE, tag]);
        self.put(&number.to_le_bytes());
    }

    /// Appends a text, and tells the decoder to keep it at index `slot` of its table of texts, so that later events can
    /// name only that index. `key` is the machine's own identifier for the text. A text that is too long for the table
    /// is just appended.
    #[cold]
    #[inline(never)]
    fn store_text(&mut self, key: u32, slot: usize, text: &[u8]) {
        if text.len() > MAX_STORED_TEXT {
            return text.describe(self);
        }
        self.keys[slot] = key;
        self.field(STORED_TEXT, (text.len() * TEXT_SLOTS + slot) as u64);
        self.put(text);
    }

    /// Appends a 64-bit handle: its low half as the number that goes with `tag`, and then the four bytes of its high
    /// half.
    #[inline(always)]
    fn handle(&mut self, tag: u8, bits: u64) {
        self.field(tag, (bits as u32).into());
        self.put(&((bits >> 32) as u32).to_le_bytes());
    }
}

impl ItemSink for Encoder {
    #[inline(always)]
    fn push(&mut self, item: BorrowedItem<'_>) {
        match item {
            Item::Nothing => self.field(NOTHING, 0),
            Item::Int(int) => self.field(INT, zigzag(int)),
            Item::Float(bits) => {
                self.field(FLOAT, 0);
                self.put(&bits.to_le_bytes());
            }
            Item::Vector(bits) => {
                self.field(VECTOR, 0);
                self.put(bits.map(u32::to_le_bytes).as_flattened());
            }
            Item::Text(kind, text) => {
                self.field(TEXT + kind as u8, text.len() as u64);
                self.put(text);
            }
            Item::Symbol(symbol) => self.field(SYMBOL, symbol.into()),
            Item::Object(bits) => self.handle(OBJECT, bits),
            Item::Array(bits) => self.handle(ARRAY, bits),
            Item::Id(id) => self.field(ID, id),
            Item::Position(position) => self.field(POSITION, position.into()),
            Item::Count(count) => {
                self.field(COUNT, count.wrapping_sub(self.count));
                self.count = count;
            }
            Item::Work(work) => {
                self.field(WORK, zigzag(self.work.wrapping_sub(work)));
                self.work = work;
            }
            Item::Failure => self.field(FAILURE, 0),
            Item::HeapLimit => self.field(HEAP_LIMIT, 0),
        }
    }

    #[inline(always)]
    fn push_keyed_text<'a>(&mut self, key: u32, text: impl FnOnce() -> &'a [u8]) {
        let slot = key as usize % TEXT_SLOTS;
        if self.keys[slot] == key {
            self.field(KNOWN_TEXT, slot as u64);
        } else {
            self.store_text(key, slot, text());
        }
    }
}

/// Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3 and so on.
#[inline(always)]
fn zigzag(int: i64) -> u64 {
    ((int << 1) ^ (int >> 63)) as u64
}
