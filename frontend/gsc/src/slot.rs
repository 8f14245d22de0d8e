//! A value as both engines store it, and sets of types.

use std::ops::{BitAnd, BitOr, Sub};

use crate::FaultKind;

/// The type of the value in a [`Slot`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u32)]
pub(crate) enum Tag {
    #[default]
    Undefined,
    Int,
    Float,
    Vector,
    /// Strings are interned, so equal ones have one handle.
    String,
    Localized,
    Hash,
    Function,
    /// An animation. Its word is a string that holds its tree, a NUL, and its name.
    Animation,
    Object,
    Array,
    /// The marker that is pushed before a call's arguments, to show where they start. It is not a script value.
    Marker,
}

/// A value as both engines store it: a tag and three words. Only a vector uses more than the first word.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Slot {
    pub(crate) tag: Tag,
    pub(crate) word: u32,
    pub(crate) rest: [u32; 2],
}

impl Slot {
    pub(crate) const UNDEFINED: Self = Self::new(Tag::Undefined, 0);

    /// Creates a value from its tag and its first word, which is all that any type but a vector has.
    #[inline]
    pub(crate) const fn new(tag: Tag, word: u32) -> Self {
        Self { tag, word, rest: [0; 2] }
    }

    /// Copies the slot, reading only the words that are in use. One wide load would have to wait for the narrow stores
    /// that have just made the value.
    #[inline(always)]
    pub(crate) fn get(&self) -> Self {
        if self.tag == Tag::Vector { *self } else { Self::new(self.tag, self.word) }
    }

    /// Overwrites the slot, writing only the words that `value` uses.
    #[inline(always)]
    pub(crate) fn set(&mut self, value: Self) {
        self.tag = value.tag;
        self.word = value.word;
        if value.tag == Tag::Vector {
            self.rest = value.rest;
        }
    }

    /// Returns whether the value is other than undefined. Unlike the scripts' `isdefined`, this holds for a removed
    /// entity.
    #[inline]
    pub(crate) fn is_defined(self) -> bool {
        self.tag != Tag::Undefined
    }

    /// Returns the first word if the value has this tag, and otherwise a type error.
    #[inline]
    pub(crate) fn expect(self, tag: Tag) -> Result<u32, FaultKind> {
        if self.tag == tag { Ok(self.word) } else { Err(FaultKind::Type) }
    }

    /// Returns the value if it is an int, and otherwise a type error.
    #[inline]
    pub(crate) fn as_int(self) -> Result<i32, FaultKind> {
        self.expect(Tag::Int).map(u32::cast_signed)
    }

    /// Returns a float, or an int converted to a float.
    #[inline]
    pub(crate) fn as_number(self) -> Result<f32, FaultKind> {
        self.expect(Tag::Float).map(f32::from_bits).or_else(|_| self.as_int().map(|int| int as f32))
    }

    /// Returns the axes if the value is a vector, and otherwise a type error.
    #[inline]
    pub(crate) fn as_vector(self) -> Result<[f32; 3], FaultKind> {
        self.expect(Tag::Vector).map(|x| [x, self.rest[0], self.rest[1]].map(f32::from_bits))
    }

    /// Returns a vector as it is, or a number repeated on all three axes.
    #[inline]
    pub(crate) fn widened(self) -> Result<[f32; 3], FaultKind> {
        self.as_vector().or_else(|_| self.as_number().map(|number| [number; 3]))
    }
}

impl From<i32> for Slot {
    #[inline]
    fn from(int: i32) -> Self {
        Self::new(Tag::Int, int as u32)
    }
}

impl From<bool> for Slot {
    #[inline]
    fn from(truth: bool) -> Self {
        i32::from(truth).into()
    }
}

impl From<f32> for Slot {
    #[inline]
    fn from(float: f32) -> Self {
        Self::new(Tag::Float, float.to_bits())
    }
}

impl From<[f32; 3]> for Slot {
    #[inline]
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self { tag: Tag::Vector, word: x.to_bits(), rest: [y.to_bits(), z.to_bits()] }
    }
}

/// A set of tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(pub(crate) u16);

impl Types {
    pub(crate) const UNDEFINED: Self = Self::of(&[Tag::Undefined]);
    pub(crate) const INT: Self = Self::of(&[Tag::Int]);
    pub(crate) const FLOAT: Self = Self::of(&[Tag::Float]);
    pub(crate) const VECTOR: Self = Self::of(&[Tag::Vector]);
    pub(crate) const STRING: Self = Self::of(&[Tag::String]);
    pub(crate) const LOCALIZED: Self = Self::of(&[Tag::Localized]);
    pub(crate) const FLOAT_OR_VECTOR: Self = Self::of(&[Tag::Float, Tag::Vector]);
    pub(crate) const OBJECT: Self = Self::of(&[Tag::Object]);
    pub(crate) const ARRAY: Self = Self::of(&[Tag::Array]);
    pub(crate) const NUMBER: Self = Self::of(&[Tag::Int, Tag::Float]);
    /// The types that can be converted to text.
    pub(crate) const TEXT: Self = Self::of(&[Tag::Int, Tag::Float, Tag::Vector, Tag::String]);
    /// The types for which two values of the same type are equal exactly if their first words are.
    pub(crate) const IDENTITY: Self = Self::of(&[
        Tag::Int,
        Tag::String,
        Tag::Localized,
        Tag::Hash,
        Tag::Function,
        Tag::Animation,
        Tag::Object,
    ]);
    pub(crate) const ANY: Self = Self((1 << Tag::Marker as u16) - 1);

    /// Returns the set of these tags.
    pub(crate) const fn of(tags: &[Tag]) -> Self {
        match tags {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u16 | Self::of(rest).0),
        }
    }

    /// Returns whether the set contains `tag`.
    #[inline]
    pub(crate) fn has(self, tag: Tag) -> bool {
        self.0 & 1 << tag as u16 != 0
    }
}

impl From<Tag> for Types {
    fn from(tag: Tag) -> Self {
        Self::of(&[tag])
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Types {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
