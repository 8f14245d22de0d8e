//! The first event of a recording, which names its VM and its scripts.

use std::io::Read;

use scriptlift_runtime::{Fingerprint, Text};

use super::decode::{Decoder, Event};
use super::{Describe, Item, ItemSink, LogError, OwnedItem, Word, code};

/// The VM and the scripts that a recording is of.
#[derive(Clone, Debug)]
pub struct Header {
    /// The name of the VM.
    pub vm: Text,
    /// The files that the program was made of.
    pub scripts: Vec<LoggedScript>,
    /// What else the VM needs in order to make the same program of those files.
    pub options: Vec<Text>,
}

/// One of the files that a recorded program was made of.
#[derive(Clone, Debug)]
pub struct LoggedScript {
    /// The name by which the program knows the file. It is empty in a VM whose programs are one file.
    pub name: Text,
    /// The BLAKE3 hash of the file's bytes.
    pub hash: [u8; 32],
}

impl Header {
    /// Creates the header for a program that is one file.
    pub fn of_file(vm: &str, file: Fingerprint) -> Self {
        let script = LoggedScript { name: Text::default(), hash: *file.as_bytes() };
        Self { vm: vm.into(), scripts: vec![script], options: Vec::new() }
    }

    /// Decodes the values of a recording's first event: the VM's name, the number of scripts, each script's name and
    /// hash, and then the options. Returns `None` if they are malformed.
    fn decode(items: &[OwnedItem]) -> Option<Self> {
        let [Item::Text(_, vm), Item::Int(count), rest @ ..] = items else { return None };
        let text = |item: &OwnedItem| match item {
            Item::Text(_, text) => Some(Text::from(&text[..])),
            _ => None,
        };
        let texts: Vec<Text> = rest.iter().map(text).collect::<Option<_>>()?;
        let count = usize::try_from(*count).ok().filter(|&count| count > 0)?;
        let (scripts, options) = texts.split_at_checked(count.checked_mul(2)?)?;
        let script = |pair: &[Text]| {
            Some(LoggedScript { name: pair[0].clone(), hash: pair[1].as_bytes().try_into().ok()? })
        };
        let scripts = scripts.chunks(2).map(script).collect::<Option<_>>()?;
        Some(Self { vm: vm[..].into(), scripts, options: options.into() })
    }
}

impl Describe for Header {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Word(&self.vm), self.scripts.len()).describe(sink);
        for LoggedScript { name, hash } in &self.scripts {
            (name, &hash[..]).describe(sink);
        }
        for option in &self.options {
            option.describe(sink);
        }
    }
}

/// A recording whose header has been read.
pub struct Log {
    header: Header,
    pub(super) events: Decoder,
}

impl Log {
    /// Reads the start of a recording. The rest is read in blocks, as it is replayed.
    pub fn open(log: impl Read + 'static) -> Result<Self, LogError> {
        let mut events = Decoder::new(Box::new(log))?;
        let mut first = Event::default();
        if !events.read(&mut first)? {
            return Err(LogError::Empty);
        }
        match Header::decode(&first.items) {
            Some(header) if first.code == code::HEADER => Ok(Self { header, events }),
            _ => Err(LogError::Impossible(0)),
        }
    }

    /// Returns the header, which names the recording's VM and scripts.
    pub fn header(&self) -> &Header {
        &self.header
    }
}
