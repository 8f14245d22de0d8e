//! Reads the events of a recording, in the encoding that [`encode`](super::encode) describes.

use std::io::Read;
use std::rc::Rc;

use smallvec::SmallVec;

use super::blocks::BlockReader;
use super::encode::{
    ARRAY, COUNT, END_OF_EVENT, FAILURE, FLOAT, HEAP_LIMIT, ID, INT, KNOWN_TEXT, MAX_STORED_TEXT,
    NOTHING, OBJECT, POSITION, STORED_TEXT, SYMBOL, TEXT, TEXT_SLOTS, VECTOR, WIDE, WORK,
};
use super::{Item, LogError, OwnedItem, TextKind};

const TEXT_KINDS: [TextKind; 4] =
    [TextKind::Bytes, TextKind::Wide, TextKind::Word, TextKind::Function];

/// One event of a recording.
#[derive(Clone, Debug, Default)]
pub(super) struct Event {
    pub(super) code: u8,
    pub(super) items: SmallVec<[OwnedItem; 6]>,
}

/// A reader that returns a recording's events one at a time. It holds only one block in memory.
pub(super) struct Decoder {
    blocks: BlockReader,
    block: Vec<u8>,
    /// The number of bytes of the block that have been read.
    position: usize,
    /// The text table, which [`encode`](super::encode) describes.
    texts: Box<[Rc<[u8]>]>,
    /// The latest [`Item::Count`], from which the next is stored as a difference.
    count: u64,
    /// The latest [`Item::Work`], from which the next is stored as a difference.
    work: i64,
}

impl Decoder {
    /// Creates a decoder at the first event of a recording. Fails if the magic number or the version is wrong.
    pub(super) fn new(log: Box<dyn Read>) -> Result<Self, LogError> {
        Ok(Self {
            blocks: BlockReader::new(log)?,
            block: Vec::new(),
            position: 0,
            texts: vec![Rc::default(); TEXT_SLOTS].into(),
            count: 0,
            work: 0,
        })
    }

    /// Reads the next event into `event`. Returns false if the recording has no further whole block.
    pub(super) fn read(&mut self, event: &mut Event) -> Result<bool, LogError> {
        while self.position == self.block.len() {
            if !self.blocks.read(&mut self.block)? {
                return Ok(false);
            }
            self.position = 0;
        }
        self.event(event).ok_or_else(|| self.blocks.damage())?;
        Ok(true)
    }

    /// Decodes one event from the current block. Returns `None` if it is malformed.
    fn event(&mut self, event: &mut Event) -> Option<()> {
        [event.code] = self.array()?;
        event.items.clear();
        loop {
            let (tag, number) = match self.array()? {
                [END_OF_EVENT] => return Some(()),
                [WIDE] => (u8::from_le_bytes(self.array()?), u64::from_le_bytes(self.array()?)),
                [tag] => {
                    let [low, middle, high] = self.array()?;
                    (tag, u32::from_le_bytes([low, middle, high, 0]).into())
                }
            };
            event.items.push(self.item(tag, number)?);
        }
    }

    /// Decodes one value of an event. Its leading `tag` and `number` have been read, and this reads any bytes that the
    /// tag says follow. Returns `None` if the item is malformed.
    #[inline(always)]
    fn item(&mut self, tag: u8, number: u64) -> Option<OwnedItem> {
        Some(match tag {
            NOTHING => Item::Nothing,
            INT => Item::Int(signed(number)),
            FLOAT => Item::Float(self.word()?),
            VECTOR => Item::Vector([self.word()?, self.word()?, self.word()?]),
            SYMBOL => Item::Symbol(number.try_into().ok()?),
            OBJECT => Item::Object(self.handle(number)?),
            ARRAY => Item::Array(self.handle(number)?),
            ID => Item::Id(number),
            POSITION => Item::Position(number.try_into().ok()?),
            COUNT => {
                self.count = self.count.wrapping_add(number);
                Item::Count(self.count)
            }
            WORK => {
                self.work = self.work.wrapping_sub(signed(number));
                Item::Work(self.work)
            }
            FAILURE => Item::Failure,
            HEAP_LIMIT => Item::HeapLimit,
            STORED_TEXT => {
                let number = usize::try_from(number).ok()?;
                let length = number / TEXT_SLOTS;
                if length > MAX_STORED_TEXT {
                    return None;
                }
                let text = self.text(length)?;
                self.texts[number % TEXT_SLOTS] = text.clone();
                Item::Text(TextKind::Bytes, text)
            }
            KNOWN_TEXT => {
                Item::Text(TextKind::Bytes, self.texts.get(usize::try_from(number).ok()?)?.clone())
            }
            _ => {
                let kind = *TEXT_KINDS.get(usize::from(tag.checked_sub(TEXT)?))?;
                Item::Text(kind, self.text(number.try_into().ok()?)?)
            }
        })
    }

    /// Reads `length` bytes from the current block, or returns `None` if it has too few left.
    fn text(&mut self, length: usize) -> Option<Rc<[u8]>> {
        let bytes = self.block[self.position..].get(..length)?;
        self.position += length;
        Some(bytes.into())
    }

    /// Reads `N` bytes from the current block, or returns `None` if it has too few left.
    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.block[self.position..].first_chunk()?;
        self.position += N;
        Some(bytes)
    }

    /// Reads a little-endian `u32` from the current block, or returns `None` if too few bytes are left.
    fn word(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Reads the high half of a handle, and combines it with the low half. Returns `None` if `low` does not fit in 32
    /// bits, or if too few bytes are left in the block.
    fn handle(&mut self, low: u64) -> Option<u64> {
        let low = u32::try_from(low).ok()?;
        Some(u64::from(self.word()?) << 32 | u64::from(low))
    }
}

/// Undoes the zigzag encoding of a signed number.
fn signed(zigzag: u64) -> i64 {
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}
