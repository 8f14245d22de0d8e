//! Values whose text is borrowed, so that they cross between the host and the machine without a copy.

use scriptlift_common::host::{Answer, Parameter};
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::HostError;
use smallvec::SmallVec;

use crate::fault::Failure;
use crate::slot::{Slot, Tag, Types};
use crate::world::World;
use crate::{Animation, Array, Call, Error, Function, Object, Value};

/// A script's value. Unlike a [`Value`], it refers to a string's bytes instead of owning a copy.
///
/// Text that a machine lends has a NUL after its end. The text of a call's arguments and receiver stays where it is
/// until the host function returns, even if that function runs scripts meanwhile.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ValueRef<'a> {
    /// What an unset variable holds.
    #[default]
    Undefined,
    /// An int. Booleans are the ints 0 and 1.
    Int(i32),
    /// A float.
    Float(f32),
    /// A vector.
    Vector([f32; 3]),
    /// A string.
    String(&'a [u8]),
    /// The key of a localised string: `&"KEY"`.
    Localized(&'a [u8]),
    /// The [`hash`](crate::hash) of a dvar's name.
    Hash(u32),
    /// A function.
    Function(Function),
    /// An animation.
    Animation {
        /// The name of the animation tree that lists the animation.
        tree: &'a [u8],
        /// The animation's own name.
        name: &'a [u8],
    },
    /// A struct or an entity.
    Object(Object),
    /// An array.
    Array(Array),
}

impl<'a> From<&'a Value> for ValueRef<'a> {
    #[inline]
    fn from(value: &'a Value) -> Self {
        match *value {
            Value::Undefined => Self::Undefined,
            Value::Int(int) => Self::Int(int),
            Value::Float(float) => Self::Float(float),
            Value::Vector(vector) => Self::Vector(vector),
            Value::String(ref text) => Self::String(text),
            Value::Localized(ref key) => Self::Localized(key),
            Value::Hash(hash) => Self::Hash(hash),
            Value::Function(function) => Self::Function(function),
            Value::Animation(ref clip) => Self::Animation { tree: &clip.tree, name: &clip.name },
            Value::Object(object) => Self::Object(object),
            Value::Array(array) => Self::Array(array),
        }
    }
}

impl From<ValueRef<'_>> for Value {
    #[inline]
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Undefined => Self::Undefined,
            ValueRef::Int(int) => Self::Int(int),
            ValueRef::Float(float) => Self::Float(float),
            ValueRef::Vector(vector) => Self::Vector(vector),
            ValueRef::String(text) => Self::String(text.into()),
            ValueRef::Localized(key) => Self::Localized(key.into()),
            ValueRef::Hash(hash) => Self::Hash(hash),
            ValueRef::Function(function) => Self::Function(function),
            ValueRef::Animation { tree, name } => {
                Self::Animation(Box::new(Animation { tree: tree.into(), name: name.into() }))
            }
            ValueRef::Object(object) => Self::Object(object),
            ValueRef::Array(array) => Self::Array(array),
        }
    }
}

impl<H> Answer<Call<H>> for ValueRef<'_> {
    const TYPE: Option<Types> = None;

    #[inline(always)]
    fn write(self, call: &mut Call<H>) -> Result<Slot, Failure> {
        Ok(call.state_mut().world_mut().slot_of(self).map_err(HostError::from)?)
    }
}

impl<H> Parameter<Call<H>> for TextArgument {
    const TYPE: Types = Types::STRING;

    #[inline]
    fn read(_: &Call<H>, index: usize) -> Self {
        Self(index)
    }
}

impl<H> Answer<Call<H>> for TextBuffer {
    const TYPE: Option<Types> = None;

    #[inline]
    fn write(self, call: &mut Call<H>) -> Result<Slot, Failure> {
        let string = call.state_mut().world_mut().heap.string(&self);
        call.state_mut().spare_text = self;
        Ok(string)
    }
}

impl World {
    /// Converts a slot to the value that the host sees, borrowing any text from the heap.
    #[inline(always)]
    pub(crate) fn value_ref_of(&self, slot: Slot) -> ValueRef<'_> {
        let text = || self.heap.strings.get(slot.word);
        match slot.tag {
            Tag::Undefined | Tag::Marker => ValueRef::Undefined,
            Tag::Int => ValueRef::Int(slot.word as i32),
            Tag::Float => ValueRef::Float(f32::from_bits(slot.word)),
            Tag::Vector => ValueRef::Vector(slot.as_vector().unwrap_or_default()),
            Tag::String => ValueRef::String(text()),
            Tag::Localized => ValueRef::Localized(text()),
            Tag::Hash => ValueRef::Hash(slot.word),
            Tag::Function => ValueRef::Function(Function(slot.word)),
            Tag::Animation => split_animation(text()),
            Tag::Object => ValueRef::Object(self.object(slot.word)),
            Tag::Array => ValueRef::Array(self.array(slot.word)),
        }
    }

    /// Converts a host's value to a slot, interning any text. Fails if the value is a stale handle. The slot is not a
    /// root, so it must be stored before the next collection.
    #[inline(always)]
    pub(crate) fn slot_of(&mut self, value: ValueRef<'_>) -> Result<Slot, Error> {
        Ok(match value {
            ValueRef::Undefined => Slot::UNDEFINED,
            ValueRef::Int(int) => int.into(),
            ValueRef::Float(float) => float.into(),
            ValueRef::Vector(vector) => vector.into(),
            ValueRef::String(text) => self.heap.string(text),
            ValueRef::Localized(key) => Slot { tag: Tag::Localized, ..self.heap.string(key) },
            ValueRef::Hash(hash) => Slot::new(Tag::Hash, hash),
            ValueRef::Function(function) => Slot::new(Tag::Function, self.find_function(function)?),
            ValueRef::Animation { tree, name } => self.animation(tree, name),
            ValueRef::Object(object) => Slot::new(Tag::Object, self.find_object(object)?),
            ValueRef::Array(array) => {
                let slot = Slot::new(Tag::Array, self.find_array(array)?);
                self.heap.share(slot);
                slot
            }
        })
    }

    /// Converts a host's values to slots. The slots are not roots, so they must be stored before the next collection.
    pub(crate) fn slots_of<'a>(
        &mut self,
        values: impl Iterator<Item = ValueRef<'a>>,
    ) -> Result<SmallVec<[Slot; 16]>, Error> {
        let mut slots = SmallVec::new();
        for value in values {
            slots.push(self.slot_of(value)?);
        }
        Ok(slots)
    }

    /// Returns the slot of an animation, whose interned string is the tree, a NUL and the name, in lower case.
    #[inline(never)]
    fn animation(&mut self, tree: &[u8], name: &[u8]) -> Slot {
        let mut text = std::mem::take(&mut self.heap.scratch);
        text.clear();
        text.extend([tree, &[0], name].into_iter().flatten().map(u8::to_ascii_lowercase));
        let string = self.heap.string(&text);
        self.heap.scratch = text;
        Slot { tag: Tag::Animation, ..string }
    }
}

/// Splits an animation's interned string, which is its tree, a NUL and its name, into those two parts.
#[inline(never)]
fn split_animation(text: &[u8]) -> ValueRef<'_> {
    match memchr::memchr(0, text) {
        Some(end) => ValueRef::Animation { tree: &text[..end], name: &text[end + 1..] },
        None => ValueRef::Animation { tree: text, name: &text[text.len()..] },
    }
}
