//! The natives that a script calls, and what a host can promise of them.

/// An import or a method. One name with two counts of arguments is two natives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Native {
    pub(crate) name: Box<[u8]>,
    pub(crate) arguments: u32,
    pub(crate) is_method: bool,
}

impl Native {
    /// Its name.
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// The number of its arguments, without a method's receiver.
    pub fn arguments(&self) -> usize {
        self.arguments as usize
    }

    /// Whether it is called on an object.
    pub fn is_method(&self) -> bool {
        self.is_method
    }
}

/// As `name/2`, or `.name/2` for a method.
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

/// What a host promises of a native, so that calling it is cheaper. The default promises nothing.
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
    /// It finishes at once. Functions that call only such natives can be inlined.
    pub fn never_waits(self) -> Self {
        Self { never_waits: true, ..self }
    }

    /// It finishes at once, and does not touch the machine: it runs no instance, sends no event, sets no
    /// global, and asks for no stack trace, [`stats`](crate::Store::stats) or profile. Native code then writes
    /// only its arguments to memory, and keeps globals in registers.
    ///
    /// Those calls give an error or an empty answer inside it.
    pub fn leaf(self) -> Self {
        Self { never_waits: true, is_leaf: true, ..self }
    }

    /// It writes no arguments but these, counted from 0 and without a method's receiver. The others
    /// can stay in registers.
    pub fn writes_only(self, arguments: &[usize]) -> Self {
        let bits = arguments.iter().filter(|&&index| index < 64).map(|index| 1 << index);
        Self { read_only: !bits.fold(0, |all, bit| all | bit), ..self }
    }

    pub(crate) fn bytes(self) -> impl Iterator<Item = u8> {
        self.read_only
            .to_le_bytes()
            .into_iter()
            .chain([self.never_waits.into(), self.is_leaf.into()])
    }

    /// The inverse of [`bytes`](Self::bytes). Gives the bytes after its own too.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (&[ref read_only @ .., never_waits, is_leaf], rest) =
            bytes.split_first_chunk::<10>()?;
        let (read_only, is_leaf) = (u64::from_le_bytes(*read_only), is_leaf != 0);
        Some((Self { never_waits: never_waits != 0 || is_leaf, is_leaf, read_only }, rest))
    }

    #[inline]
    pub(crate) fn is_leaf(self) -> bool {
        self.is_leaf
    }

    #[inline]
    pub(crate) fn may_wait(self) -> bool {
        !self.never_waits
    }

    #[inline]
    pub(crate) fn may_write(self, argument: usize) -> bool {
        argument >= 64 || self.read_only >> argument & 1 == 0
    }
}
