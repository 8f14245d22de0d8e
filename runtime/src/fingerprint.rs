//! Tells one script from another by its content.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A cryptographic hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint([u8; 32]);

/// Some functions of a program whose native code depends on nothing outside them.
#[derive(Clone, Debug)]
pub struct Part {
    /// Their numbers.
    pub functions: Range<u32>,
    /// That of their bytecode, and of all else that it is compiled against.
    pub fingerprint: Fingerprint,
    /// That of the same bytecode with less taken for granted. Its code will do too.
    pub fallback: Option<Fingerprint>,
}

impl Fingerprint {
    /// Of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Of what this is of, followed by some bytes.
    #[must_use]
    pub fn and(self, bytes: &[u8]) -> Self {
        Self(blake3::keyed_hash(&self.0, bytes).into())
    }

    /// The hash's bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl Part {
    /// A whole program.
    pub fn whole(program: &impl crate::Bytecode, fingerprint: Fingerprint) -> Self {
        Self { functions: 0..program.function_count(), fingerprint, fallback: None }
    }

    /// Those under which its code may be found, the best first.
    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        [self.fingerprint].into_iter().chain(self.fallback)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
