//! The values that the events of a recording are made of.

use std::rc::Rc;

use scriptlift_runtime::{Fault, HostError, Text};

use crate::host::{Failure, FaultKinds};

/// One value in an event. `T` holds the bytes of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<T> {
    /// No value: null, undefined, or an option that is not set.
    Nothing,
    /// An integer or a truth value.
    Int(i64),
    /// The bits of a float.
    Float(u32),
    /// The bits of a vector's three floats.
    Vector([u32; 3]),
    /// A string, a name or other bytes, with its kind.
    Text(TextKind, T),
    /// A number that the scripts' file has a name for.
    Symbol(u32),
    /// The bits of a handle to an object or an instance. A replay has other handles, and maps one to the other.
    Object(u64),
    /// The bits of a handle to an array. Arrays are values, so a replay maps their handles but never compares them.
    Array(u64),
    /// The host's own number for one of its objects.
    Id(u64),
    /// A bytecode position.
    Position(u32),
    /// The number of instructions that have been started since the recording began.
    Count(u64),
    /// The remaining *work* when the host hands control to scripts. Work is the machine's allowance for slow
    /// operations, such as host calls, and is counted apart from instructions. A replay sets the counter to this, so it
    /// need not repeat everything that the host was charged for.
    Work(i64),
    /// A marker that the items after it describe a failure.
    Failure,
    /// A marker that the failure is the heap limit, which engines may reach at different moments.
    HeapLimit,
}

/// What the bytes of an [`Item::Text`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// A script's string, or any other data.
    Bytes = 0,
    /// A string of little-endian UTF-16 units.
    Wide = 1,
    /// A name, which is shown without quotes.
    Word = 2,
    /// The name of the function that the next [`Item::Position`] is in.
    Function = 3,
}

/// An item of a recorded event that refers to the bytes of its text instead of owning a copy.
pub type BorrowedItem<'a> = Item<&'a [u8]>;
/// An item that has been read from a recording.
pub type OwnedItem = Item<Rc<[u8]>>;

impl OwnedItem {
    /// Returns a copy of the item that borrows its text.
    #[inline]
    pub fn lend(&self) -> BorrowedItem<'_> {
        match *self {
            Self::Nothing => Item::Nothing,
            Self::Int(int) => Item::Int(int),
            Self::Float(bits) => Item::Float(bits),
            Self::Vector(bits) => Item::Vector(bits),
            Self::Text(kind, ref bytes) => Item::Text(kind, bytes),
            Self::Symbol(symbol) => Item::Symbol(symbol),
            Self::Object(bits) => Item::Object(bits),
            Self::Array(bits) => Item::Array(bits),
            Self::Id(id) => Item::Id(id),
            Self::Position(position) => Item::Position(position),
            Self::Count(count) => Item::Count(count),
            Self::Work(work) => Item::Work(work),
            Self::Failure => Item::Failure,
            Self::HeapLimit => Item::HeapLimit,
        }
    }
}

/// A receiver of the items of an event, which encodes, compares or displays them.
pub trait ItemSink {
    /// Takes the next item.
    fn push(&mut self, item: BorrowedItem<'_>);

    /// Takes a text of the kind [`TextKind::Bytes`]. All texts to which a machine gives the same `key` must have the
    /// same bytes, so that a sink which has seen the key need not call `text`. The key must not be `u32::MAX`.
    #[inline(always)]
    fn push_keyed_text<'a>(&mut self, _key: u32, text: impl FnOnce() -> &'a [u8]) {
        self.push(Item::Text(TextKind::Bytes, text()));
    }
}

/// A value that can be part of an event, as any number of items.
pub trait Describe {
    /// Pushes the value's items to `sink`.
    fn describe(&self, sink: &mut impl ItemSink);
}

/// A name, which is shown without quotes.
#[derive(Clone, Copy, Debug)]
pub struct Word<T>(pub T);

/// A sequence of values in an event. The closure returns an iterator over them.
#[derive(Clone, Copy, Debug)]
pub struct Each<F>(pub F);

/// The failure of a callback: its kind of fault, and any error of the host's.
#[derive(Clone, Copy, Debug)]
pub struct Failed<'a, K>(pub K, pub Option<&'a HostError>);

/// The outcome of an action that has failed for a reason other than a fault.
#[derive(Clone, Copy, Debug)]
pub struct Refused;

impl Describe for BorrowedItem<'_> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(*self);
    }
}

/// Implements [`Describe`] for each type in a comma-separated list. A value is cast to `i64`, and becomes one
/// [`Item::Int`].
macro_rules! describe_integers {
    ($($ty:ty),*) => {$(
        impl Describe for $ty {
            #[inline(always)]
            fn describe(&self, sink: &mut impl ItemSink) {
                sink.push(Item::Int(*self as i64));
            }
        }
    )*};
}

describe_integers!(bool, u16, i32, u32, u64, usize);

impl Describe for f32 {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Float(self.to_bits()));
    }
}

impl Describe for [u8] {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Text(TextKind::Bytes, self));
    }
}

impl Describe for Text {
    fn describe(&self, sink: &mut impl ItemSink) {
        self.as_bytes().describe(sink);
    }
}

impl<T: AsRef<[u8]>> Describe for Word<T> {
    #[inline]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Text(TextKind::Word, self.0.as_ref()));
    }
}

impl<T: Describe + ?Sized> Describe for &T {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        T::describe(self, sink);
    }
}

impl<T: Describe> Describe for Option<T> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Some(value) => value.describe(sink),
            None => sink.push(Item::Nothing),
        }
    }
}

impl<T: Describe, E: Describe> Describe for Result<T, E> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        match self {
            Ok(value) => value.describe(sink),
            Err(error) => error.describe(sink),
        }
    }
}

impl<F: Fn() -> I, I: IntoIterator<Item: Describe>> Describe for Each<F> {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        for value in self.0() {
            value.describe(sink);
        }
    }
}

/// Implements [`Describe`] for tuples, which describe their fields in order. Each parenthesised group is one tuple,
/// with a type parameter and an index for each field, as in `(A 0 B 1)`.
macro_rules! describe_tuples {
    ($(($($Part:ident $index:tt)*))*) => {$(
        impl<$($Part: Describe),*> Describe for ($($Part,)*) {
            #[inline(always)]
            fn describe(&self, _sink: &mut impl ItemSink) {
                $(self.$index.describe(_sink);)*
            }
        }
    )*};
}

describe_tuples!(() (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4));

/// A fault's explanation is left out, since its wording may change in any release.
impl<K: FaultKinds> Describe for Fault<K> {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Item::Failure, Word(self.kind().to_string())).describe(sink);
        if Some(self.kind()) == K::HEAP_LIMIT {
            sink.push(Item::HeapLimit);
        }
        if let Some(frame) = self.trace().frames().next() {
            (Word("depth"), self.trace().frames().len()).describe(sink);
            sink.push(Item::Text(TextKind::Function, frame.function));
            sink.push(Item::Position(frame.position));
        }
    }
}

impl<K: FaultKinds> Describe for Failed<'_, K> {
    fn describe(&self, sink: &mut impl ItemSink) {
        let message = self.1.map(|error| Text::from(error.to_string()));
        (Item::Failure, Word(self.0.to_string()), message).describe(sink);
    }
}

impl<K: FaultKinds> Describe for Failure<K> {
    fn describe(&self, sink: &mut impl ItemSink) {
        Failed(self.kind(), self.cause()).describe(sink);
    }
}

impl Describe for HostError {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Item::Failure, Text::from(self.to_string())).describe(sink);
    }
}

impl Describe for Refused {
    fn describe(&self, sink: &mut impl ItemSink) {
        (Item::Failure, Word("refused")).describe(sink);
    }
}
