//! The outer layer of a recording: a version, and checksummed blocks of events.
//!
//! | bytes | hold |
//! |--:|---|
//! | 8 | [`MAGIC`] |
//! | 4 | the version. Everything after it may change with that |
//! | 4 | the length of the first block's body |
//! | 4 | the length of that block's events |
//! | 4 | the CRC-32 of all bodies up to the end of that block |
//! | 4 | the CRC-32 of the twelve bytes before |
//! | any | the body, which is the events in LZ4's block format. Then comes the next block's length, and so on |
//!
//! Numbers are little-endian. No event is split between blocks. The lengths have a checksum of their own, so that a
//! recording which a crash has cut short can be told from one that is damaged.

use std::io::{self, Read, Write};

const MAGIC: [u8; 8] = *b"\x89SLLOG\r\n";
/// The version of the format that this release writes.
pub(super) const VERSION: u32 = 1;
/// The size of the header before each block's body, in bytes.
const BLOCK_HEADER: usize = 16;
/// The most bytes of events in one block.
const MAX_BLOCK_BYTES: usize = i32::MAX as usize;
/// The most bytes of events that one byte of a body can stand for in LZ4's format.
const MAX_EXPANSION: u64 = 255;

/// Why a recording cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// The file does not start as a recording does.
    #[error("this is not a recording of scriptlift's")]
    Foreign,
    /// The recording has this format version, which is from a later scriptlift.
    #[error("the recording has format {0}, which needs a newer scriptlift")]
    Newer(u32),
    /// The recording ends before its header, which names its scripts.
    #[error("the recording has been cut short before its first event")]
    Empty,
    /// The block at this offset fails its checksum, or does not hold events.
    #[error("the recording is damaged in the block at byte {0}")]
    Damaged(u64),
    /// The event with this number is one that no machine could have recorded at that point.
    #[error("the recording is damaged: event {0} cannot come where it does")]
    Impossible(u64),
    /// The file cannot be read.
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
}

/// Returns whether a file starts as a recording does.
pub fn is_recording(file: &[u8]) -> bool {
    file.starts_with(&MAGIC)
}

/// Returns a copy of a recording whose encoded events `alter` has changed. The copy has valid checksums, so a test can
/// get damaged events past them. Whatever cannot be read is left out.
pub fn alter_events(log: &[u8], alter: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut events = Vec::new();
    let mut block = Vec::new();
    if let Ok(mut blocks) = BlockReader::new(log) {
        while let Ok(true) = blocks.read(&mut block) {
            events.extend_from_slice(&block);
        }
    }
    alter(&mut events);
    let mut altered = Vec::new();
    let written = BlockWriter::new(&mut altered).and_then(|mut blocks| blocks.write(&events));
    written.expect("a vector takes any write");
    altered
}

/// Writes blocks to a log.
pub(super) struct BlockWriter<W = Box<dyn Write + Send>> {
    log: W,
    checksum: crc32fast::Hasher,
    /// A reused buffer for one compressed block and its header.
    block: Vec<u8>,
}

impl<W: Write> BlockWriter<W> {
    /// Writes the magic number and the format's version to `log`, and returns a writer for the blocks that follow.
    pub(super) fn new(mut log: W) -> io::Result<Self> {
        log.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { log, checksum: crc32fast::Hasher::new(), block: Vec::new() })
    }

    /// Writes some events as one block, in one call of the log.
    pub(super) fn write(&mut self, events: &[u8]) -> io::Result<()> {
        if events.len() > MAX_BLOCK_BYTES {
            return Err(io::Error::other("one event is over the limit of 2 GiB"));
        }
        let room = BLOCK_HEADER + lz4_flex::block::get_maximum_output_size(events.len());
        if self.block.len() < room {
            self.block.resize(room, 0);
        }
        let (header, body) = self.block.split_at_mut(BLOCK_HEADER);
        let length = lz4_flex::block::compress_into(events, body).map_err(io::Error::other)?;
        self.checksum.update(&body[..length]);
        let words = [length as u32, events.len() as u32, self.checksum.clone().finalize()];
        let (fields, own_checksum) = header.split_at_mut(size_of_val(&words));
        fields.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        own_checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
        self.log.write_all(&self.block[..BLOCK_HEADER + length])?;
        self.log.flush()
    }
}

/// Reads the blocks of a recording.
pub(super) struct BlockReader<R = Box<dyn Read>> {
    log: R,
    checksum: crc32fast::Hasher,
    /// The bytes that have been read last.
    bytes: Vec<u8>,
    /// The offset in the file of the latest block.
    offset: u64,
    /// The offset in the file of the next byte to be read.
    next_offset: u64,
}

impl<R: Read> BlockReader<R> {
    /// Reads and checks the magic number and the format's version, and returns a reader for the blocks that follow.
    pub(super) fn new(log: R) -> Result<Self, LogError> {
        let checksum = crc32fast::Hasher::new();
        let mut reader = Self { log, checksum, bytes: Vec::new(), offset: 0, next_offset: 0 };
        reader.fill(MAGIC.len() as u32 + 4)?;
        let version = reader.bytes.strip_prefix(&MAGIC).ok_or(LogError::Foreign)?;
        match u32::from_le_bytes(version.try_into().map_err(|_| LogError::Empty)?) {
            0 => Err(LogError::Damaged(0)),
            VERSION => Ok(reader),
            later => Err(LogError::Newer(later)),
        }
    }

    /// Replaces `events` by those of the next block. Returns false if the recording has no other whole block.
    pub(super) fn read(&mut self, events: &mut Vec<u8>) -> Result<bool, LogError> {
        self.offset = self.next_offset;
        self.fill(BLOCK_HEADER as u32)?;
        let Ok(words) = <[[u8; 4]; 4]>::try_from(self.bytes.as_chunks().0) else {
            return Ok(false);
        };
        let [length, events_length, checksum, own_checksum] = words.map(u32::from_le_bytes);
        let is_possible = events_length as usize <= MAX_BLOCK_BYTES
            && u64::from(events_length) <= u64::from(length) * MAX_EXPANSION;
        if crc32fast::hash(words[..3].as_flattened()) != own_checksum || !is_possible {
            return Err(self.damage());
        }
        self.fill(length)?;
        if self.bytes.len() < length as usize {
            return Ok(false);
        }
        self.checksum.update(&self.bytes);
        if self.checksum.clone().finalize() != checksum {
            return Err(self.damage());
        }
        events.resize(events_length as usize, 0);
        match lz4_flex::block::decompress_into(&self.bytes, events) {
            Ok(written) if written == events.len() => Ok(true),
            _ => Err(self.damage()),
        }
    }

    /// Returns the error for damage in the latest block.
    pub(super) fn damage(&self) -> LogError {
        LogError::Damaged(self.offset)
    }

    /// Replaces `bytes` by the next `count` of the file, or by all that are left.
    fn fill(&mut self, count: u32) -> io::Result<()> {
        self.bytes.clear();
        let read = self.log.by_ref().take(count.into()).read_to_end(&mut self.bytes)?;
        self.next_offset += read as u64;
        Ok(())
    }
}
