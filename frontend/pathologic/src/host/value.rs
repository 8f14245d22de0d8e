//! The values that cross between scripts and the host.

use std::num::NonZeroU64;

use scriptlift_runtime::{StringId, in_default_float_mode};

use crate::machine::State;
use crate::slot::Slot;
use crate::{FaultKind, Type, WideText, ops};

/// A handle to one of the host's objects. It is a nonzero number that the host chooses, such as an index or an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object(NonZeroU64);

impl Object {
    /// Returns the object with this number, or `None` for 0, which stands for null.
    #[inline]
    pub fn new(id: u64) -> Option<Self> {
        NonZeroU64::new(id).map(Self)
    }

    /// Returns the number that the host has chosen for the object.
    #[inline]
    pub fn id(self) -> u64 {
        self.0.get()
    }
}

/// The value of a slot or a global, as the host sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A bool.
    Bool(bool),
    /// An int.
    Int(i32),
    /// A float.
    Float(f32),
    /// A string.
    String(WideText),
    /// An object, or null.
    Object(Option<Object>),
    /// A vector's x, y and z.
    Vector([f32; 3]),
}

impl Value {
    /// Returns the value's type.
    pub fn ty(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Float(_) => Type::Float,
            Self::String(_) => Type::String,
            Self::Object(_) => Type::Object,
            Self::Vector(_) => Type::Vector,
        }
    }

    /// Returns the size in bytes of a string value, or 0 for any other value.
    pub(crate) fn string_bytes(&self) -> usize {
        if let Self::String(text) = self { size_of_val::<[u16]>(text) } else { 0 }
    }

    /// Converts a slot to a value. For a string, returns its handle as the error, since the text is in the heap.
    #[inline]
    pub(crate) fn of(slot: Slot) -> Result<Self, StringId> {
        Ok(match slot.ty {
            Type::Bool => (slot.int() != 0).into(),
            Type::Int => slot.int().into(),
            Type::Float => slot.float().into(),
            Type::String => return Err(slot.text()),
            Type::Object => slot.object().into(),
            Type::Vector => slot.vector().into(),
        })
    }

    /// Converts the value to a slot. For a string, returns its text as the error, since that must first be added to the
    /// heap.
    #[inline]
    pub(crate) fn plain(&self) -> Result<Slot, &WideText> {
        Ok(match *self {
            Self::Bool(truth) => truth.into(),
            Self::Int(int) => int.into(),
            Self::Float(float) => float.into(),
            Self::String(ref text) => return Err(text),
            Self::Object(object) => object.into(),
            Self::Vector(vector) => vector.into(),
        })
    }
}

/// Implements `From<Type>` for [`Value`], for each row `Type => Variant,`. The variant's contents are made with `into`.
macro_rules! values_from {
    ($($from:ty => $variant:ident,)*) => {
        $(impl From<$from> for Value {
            #[inline]
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

values_from! {
    bool => Bool,
    i32 => Int,
    f32 => Float,
    WideText => String,
    &str => String,
    Object => Object,
    Option<Object> => Object,
    [f32; 3] => Vector,
}

impl<H> State<H> {
    /// Converts a slot to a value, and copies a string's text from the heap.
    #[inline]
    pub(crate) fn value(&self, slot: Slot) -> Value {
        Value::of(slot)
            .unwrap_or_else(|text| WideText::from_bytes(self.strings.heap.get(text)).into())
    }

    /// Converts a value to a slot of type `ty`, which may add a string to the heap. The caller is responsible for
    /// collecting garbage.
    #[inline]
    pub(crate) fn converted(&mut self, value: &Value, ty: Type) -> Result<Slot, FaultKind> {
        let strings = &mut self.strings;
        let limits = self.core.limits();
        let given = value.plain().or_else(|text| strings.add(text, limits).map(Slot::from))?;
        if given.ty == ty {
            return Ok(given);
        }
        // The caller may be a host function or the host itself, in its own floating-point mode.
        in_default_float_mode(|| ops::convert(given, ty, strings, limits))
    }
}
