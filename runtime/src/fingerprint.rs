//! Content hashes that identify scripts and their compiled code.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A cryptographic hash (BLAKE3) that identifies some content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint([u8; 32]);

/// A range of a program's functions whose native code depends on nothing outside them.
#[derive(Clone, Debug)]
pub struct Part {
    /// The indices of the functions.
    pub functions: Range<u32>,
    /// The fingerprint of the functions' bytecode, and of everything else that it is compiled against.
    pub fingerprint: Fingerprint,
    /// The fingerprint of the same bytecode compiled with fewer assumptions. Code with that fingerprint is usable too.
    pub fallback: Option<Fingerprint>,
}

impl Fingerprint {
    /// Returns the fingerprint of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Returns a new fingerprint that covers both this one's content and the given bytes.
    #[must_use]
    pub fn and(self, bytes: &[u8]) -> Self {
        Self(blake3::keyed_hash(&self.0, bytes).into())
    }

    /// Returns the bytes of the hash.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl Part {
    /// Returns a part that covers all of a program's functions.
    pub fn whole(program: &impl crate::Bytecode, fingerprint: Fingerprint) -> Self {
        Self { functions: 0..program.function_count(), fingerprint, fallback: None }
    }

    /// Returns the fingerprints under which this part's code may be found, the preferred one first.
    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        [self.fingerprint].into_iter().chain(self.fallback)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
