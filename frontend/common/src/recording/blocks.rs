//! The outer layer of a recording: a version, and checksummed blocks of events.
//!
//! | bytes | hold |
//! |--:|---|
//! | 8 | [`MAGIC`] |
//! | 4 | the version. Everything after it may change with that |
//! | 4 | the length of the first block's events |
//! | 4 | the CRC-32 of all events up to the end of that block |
//! | 4 | the CRC-32 of the eight bytes before |
//! | any | that block's events, and then the next block's length and so on |
//!
//! Numbers are little-endian. No event is split between blocks. The length has a checksum of its own, so that a
//! recording which a crash has cut short can be told from one that is damaged.

use std::io::{self, Read, Write};

const MAGIC: [u8; 8] = *b"\x89SLLOG\r\n";
/// The version of the format that this release writes.
pub(super) const VERSION: u32 = 1;
/// The bytes before each block's events.
pub(super) const BLOCK_HEADER: usize = 12;

/// Why a recording cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// It does not start as a recording does.
    #[error("this is not a recording of scriptlift's")]
    Foreign,
    /// It has the format of this number, from a later scriptlift.
    #[error("the recording has format {0}, which needs a newer scriptlift")]
    Newer(u32),
    /// It ends before it has said which scripts it is of.
    #[error("the recording has been cut short before its first event")]
    Empty,
    /// The block at this offset fails its checksum, or does not hold events.
    #[error("the recording is damaged in the block at byte {0}")]
    Damaged(u64),
    /// No machine could have recorded the event of this number there.
    #[error("the recording is damaged: event {0} cannot come where it does")]
    Impossible(u64),
    /// The file cannot be read.
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
}

/// Whether a file starts as a recording does.
pub fn is_recording(file: &[u8]) -> bool {
    file.starts_with(&MAGIC)
}

/// Writes blocks to the host's log.
pub(super) struct BlockWriter {
    log: Box<dyn Write + Send>,
    checksum: crc32fast::Hasher,
}

impl BlockWriter {
    pub(super) fn new(mut log: Box<dyn Write + Send>) -> io::Result<Self> {
        log.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { log, checksum: crc32fast::Hasher::new() })
    }

    /// Writes a block whose events follow [`BLOCK_HEADER`] spare bytes, in one call of the log.
    pub(super) fn write(&mut self, block: &mut [u8]) -> io::Result<()> {
        let (header, events) = block.split_at_mut(BLOCK_HEADER);
        let length = u32::try_from(events.len())
            .map_err(|_| io::Error::other("one event is over the limit of 4 GiB"))?;
        self.checksum.update(events);
        header[..4].copy_from_slice(&length.to_le_bytes());
        header[4..8].copy_from_slice(&self.checksum.clone().finalize().to_le_bytes());
        let own_checksum = crc32fast::hash(&header[..8]);
        header[8..].copy_from_slice(&own_checksum.to_le_bytes());
        self.log.write_all(block)?;
        self.log.flush()
    }
}

/// Reads the blocks of a recording.
pub(super) struct BlockReader {
    log: Box<dyn Read>,
    checksum: crc32fast::Hasher,
    /// The offset in the file of the latest block, and of the next.
    offset: u64,
    next_offset: u64,
}

impl BlockReader {
    pub(super) fn new(mut log: Box<dyn Read>) -> Result<Self, LogError> {
        let mut start = Vec::new();
        log.by_ref().take(MAGIC.len() as u64 + 4).read_to_end(&mut start)?;
        let version = start.strip_prefix(&MAGIC).ok_or(LogError::Foreign)?;
        match u32::from_le_bytes(version.try_into().map_err(|_| LogError::Empty)?) {
            0 => Err(LogError::Damaged(0)),
            VERSION => {
                let offset = start.len() as u64;
                Ok(Self { log, checksum: crc32fast::Hasher::new(), offset, next_offset: offset })
            }
            later => Err(LogError::Newer(later)),
        }
    }

    /// Replaces `events` by those of the next block. Returns whether the block is whole. If it is not, the recording
    /// ends in it or before it, and `events` has as much as there is.
    pub(super) fn read(&mut self, events: &mut Vec<u8>) -> Result<bool, LogError> {
        self.offset = self.next_offset;
        self.fill(events, BLOCK_HEADER as u32)?;
        let ([length, checksum, own_checksum], []) = events.as_chunks() else {
            events.clear();
            return Ok(false);
        };
        let [length, checksum, own_checksum] =
            [*length, *checksum, *own_checksum].map(u32::from_le_bytes);
        if crc32fast::hash(&events[..8]) != own_checksum {
            return Err(self.damage());
        }
        self.fill(events, length)?;
        if events.len() < length as usize {
            return Ok(false);
        }
        self.checksum.update(events);
        if self.checksum.clone().finalize() != checksum {
            return Err(self.damage());
        }
        Ok(true)
    }

    /// The error for damage in the latest block.
    pub(super) fn damage(&self) -> LogError {
        LogError::Damaged(self.offset)
    }

    /// Replaces `bytes` by the next `count` of the file, or by all that are left.
    fn fill(&mut self, bytes: &mut Vec<u8>, count: u32) -> io::Result<()> {
        bytes.clear();
        self.next_offset += self.log.by_ref().take(count.into()).read_to_end(bytes)? as u64;
        Ok(())
    }
}
