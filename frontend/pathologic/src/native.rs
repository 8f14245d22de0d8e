//! The natives that a script calls, and what a host can promise of them.

/// A function that a script calls and the host supplies: an import or a method. One name with two different numbers of
/// arguments is two natives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Native {
    pub(crate) name: Box<[u8]>,
    pub(crate) arguments: u32,
    pub(crate) is_method: bool,
}

impl Native {
    /// Returns the native's name.
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Returns the number of the native's arguments, without a method's receiver.
    pub fn arguments(&self) -> usize {
        self.arguments as usize
    }

    /// Returns whether the native is a method, which is called on an object.
    pub fn is_method(&self) -> bool {
        self.is_method
    }
}

/// Displays the name and the number of arguments, as `name/2`, or `.name/2` for a method.
impl std::fmt::Display for Native {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}/{}",
            if self.is_method { "." } else { "" },
            scriptlift_runtime::Escaped(&self.name),
            self.arguments
        )
    }
}

/// A host's promises about a native, which make calling it cheaper. The default promises nothing.
///
/// A native that breaks its promise faults its script, in every engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Declaration {
    never_waits: bool,
    is_leaf: bool,
    /// One bit for each argument that is only read. Those past the 64th may always be written.
    read_only: u64,
}

impl Declaration {
    /// Adds the promise that the native never waits. Functions that call only such natives can be inlined.
    pub fn never_waits(self) -> Self {
        Self { never_waits: true, ..self }
    }

    /// Adds the promise that the native is a *leaf*: it never waits, and does not use the machine. It runs no instance,
    /// sends no event, sets no global, and asks for no stack trace, [`stats`](crate::Store::stats) or profile. Inside a
    /// leaf, those calls return an error or an empty answer.
    ///
    /// Native code then writes only the call's arguments to memory, and keeps globals in registers.
    pub fn leaf(self) -> Self {
        Self { never_waits: true, is_leaf: true, ..self }
    }

    /// Adds the promise that the native writes only the arguments with these indices, counted from 0 and without a
    /// method's receiver. The other arguments can stay in registers.
    pub fn writes_only(self, arguments: &[usize]) -> Self {
        let mut writable = 0_u64;
        for &index in arguments {
            if index < 64 {
                writable |= 1 << index;
            }
        }
        Self { read_only: !writable, ..self }
    }

    /// Encodes the declaration in 10 bytes, for fingerprints and recordings.
    pub(crate) fn bytes(self) -> impl Iterator<Item = u8> {
        self.read_only
            .to_le_bytes()
            .into_iter()
            .chain([self.never_waits.into(), self.is_leaf.into()])
    }

    /// Decodes what [`bytes`](Self::bytes) has encoded. Returns the declaration and the bytes after it, or `None` if
    /// there are too few.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (&[ref read_only @ .., never_waits, is_leaf], rest) =
            bytes.split_first_chunk::<10>()?;
        let read_only = u64::from_le_bytes(*read_only);
        let is_leaf = is_leaf != 0;
        Some((Self { never_waits: never_waits != 0 || is_leaf, is_leaf, read_only }, rest))
    }

    /// Returns whether the host function has promised neither to wait nor to use the machine.
    #[inline]
    pub(crate) fn is_leaf(self) -> bool {
        self.is_leaf
    }

    /// Returns whether the host function is allowed to suspend its script.
    #[inline]
    pub(crate) fn may_wait(self) -> bool {
        !self.never_waits
    }

    /// Returns whether the host function is allowed to write the argument with this index, which does not count a
    /// method's receiver. The mask has 64 bits, so any later argument may be written.
    #[inline]
    pub(crate) fn may_write(self, argument: usize) -> bool {
        argument >= 64 || self.read_only >> argument & 1 == 0
    }
}
