//! Reads the events of a recording, in the encoding that [`encode`](super::encode) describes.

use std::io::Read;
use std::rc::Rc;

use smallvec::SmallVec;

use super::blocks::BlockReader;
use super::encode::{
    ARRAY, COUNT, END_OF_EVENT, FAILURE, FLOAT, HEAP_LIMIT, ID, INT, KNOWN_TEXT, MAX_STORED_TEXT,
    NOTHING, OBJECT, POSITION, SMALL_INT, STORED_TEXT, SYMBOL, TEXT, TEXT_SLOTS, VECTOR, WORK,
};
use super::{Item, LogError, Owned, TextKind};

const TEXT_KINDS: [TextKind; 4] =
    [TextKind::Bytes, TextKind::Wide, TextKind::Word, TextKind::Function];

/// One event of a recording.
#[derive(Clone, Debug, Default)]
pub(super) struct Event {
    pub(super) code: u8,
    pub(super) items: SmallVec<[Owned; 6]>,
}

/// Gives a recording's events one at a time. It holds only one block.
pub(super) struct Decoder {
    blocks: BlockReader,
    block: Vec<u8>,
    /// The bytes of the block that have been read.
    position: usize,
    /// Whether the block is whole. If not, it is the last.
    is_whole: bool,
    texts: Box<[Option<Rc<[u8]>>]>,
    count: u64,
    work: i64,
}

impl Decoder {
    pub(super) fn new(log: Box<dyn Read>) -> Result<Self, LogError> {
        Ok(Self {
            blocks: BlockReader::new(log)?,
            block: Vec::new(),
            position: 0,
            is_whole: true,
            texts: vec![None; TEXT_SLOTS].into(),
            count: 0,
            work: 0,
        })
    }

    /// Replaces `event` by the next. Returns false if there is no other whole event.
    pub(super) fn read(&mut self, event: &mut Event) -> Result<bool, LogError> {
        while self.position == self.block.len() && self.is_whole {
            self.is_whole = self.blocks.read(&mut self.block)?;
            self.position = 0;
        }
        match self.event(event) {
            Some(()) => Ok(true),
            None if self.is_whole => Err(self.blocks.damage()),
            None => Ok(false),
        }
    }

    fn event(&mut self, event: &mut Event) -> Option<()> {
        event.code = self.byte()?;
        event.items.clear();
        loop {
            match self.byte()? {
                END_OF_EVENT => return Some(()),
                tag => event.items.push(self.item(tag)?),
            }
        }
    }

    #[inline(always)]
    fn item(&mut self, tag: u8) -> Option<Owned> {
        Some(match tag {
            NOTHING => Item::Nothing,
            SMALL_INT.. => Item::Int((tag - SMALL_INT).into()),
            INT => Item::Int(self.signed()?),
            FLOAT => Item::Float(self.word()?),
            VECTOR => Item::Vector([self.word()?, self.word()?, self.word()?]),
            SYMBOL => Item::Symbol(self.small_number()?),
            OBJECT => Item::Object(self.handle()?),
            ARRAY => Item::Array(self.handle()?),
            ID => Item::Id(self.number()?),
            POSITION => Item::Position(self.small_number()?),
            COUNT => {
                self.count = self.count.wrapping_add(self.number()?);
                Item::Count(self.count)
            }
            WORK => {
                self.work = self.work.wrapping_sub(self.signed()?);
                Item::Work(self.work)
            }
            FAILURE => Item::Failure,
            HEAP_LIMIT => Item::HeapLimit,
            _ => {
                let kind = usize::from(tag) % TEXT_KINDS.len();
                Item::Text(TEXT_KINDS[kind], self.text(tag - kind as u8)?)
            }
        })
    }

    fn text(&mut self, form: u8) -> Option<Rc<[u8]>> {
        match form {
            TEXT => self.bytes(),
            STORED_TEXT => {
                let slot = self.small_number()? as usize;
                let text = self.bytes().filter(|text| text.len() <= MAX_STORED_TEXT)?;
                *self.texts.get_mut(slot)? = Some(text.clone());
                Some(text)
            }
            KNOWN_TEXT => {
                let slot = self.small_number()? as usize;
                self.texts.get(slot)?.clone()
            }
            _ => None,
        }
    }

    /// Reads a length, and that many bytes.
    fn bytes(&mut self) -> Option<Rc<[u8]>> {
        let length = self.small_number()? as usize;
        let bytes = self.block[self.position..].get(..length)?;
        self.position += length;
        Some(bytes.into())
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.block.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    fn word(&mut self) -> Option<u32> {
        let bytes = *self.block[self.position..].first_chunk()?;
        self.position += 4;
        Some(u32::from_le_bytes(bytes))
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn small_number(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    fn signed(&mut self) -> Option<i64> {
        let zigzag = self.number()?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    fn handle(&mut self) -> Option<u64> {
        let (low, high) = (self.small_number()?, self.small_number()?);
        Some(u64::from(high) << 32 | u64::from(low))
    }
}
