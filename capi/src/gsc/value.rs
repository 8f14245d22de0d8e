//! Converts GSC's values to and from `sl_value`.

use scriptlift::gsc::{Array, Function, Object, Value, ValueRef};
use smallvec::SmallVec;

use crate::borrowed::Arena;
use crate::call::{Describe, sl_call};
use crate::handle::Gsc;
use crate::status::Outcome;
use crate::value::{
    FromC, SL_ANIMATION, SL_ARRAY, SL_BOOL, SL_FLOAT, SL_FUNCTION, SL_HASH, SL_INT, SL_LOCALIZED,
    SL_OBJECT, SL_TEXT, SL_VECTOR, SL_VOID, ToC, sl_value, sl_values,
};

/// Converts a value that the machine has lent, for a callback, without copying a string's bytes.
#[inline(always)]
pub(super) fn in_place(value: ValueRef<'_>, arena: &mut Arena) -> sl_value {
    match value {
        ValueRef::String(text) => sl_value::lent_text(text),
        _ => value.to_c(arena),
    }
}

/// Converts a list of values without copying their text, which stays in C's memory.
pub(super) fn all_borrowed<'a>(values: sl_values) -> Outcome<SmallVec<[ValueRef<'a>; 16]>> {
    let mut all = SmallVec::new();
    for value in values.get()? {
        all.push(ValueRef::from_c(value)?);
    }
    Ok(all)
}

impl ToC for ValueRef<'_> {
    #[inline(always)]
    fn to_c(&self, arena: &mut Arena) -> sl_value {
        match *self {
            Self::Int(int) => int.to_c(arena),
            Self::Float(float) => float.to_c(arena),
            Self::Vector(vector) => vector.to_c(arena),
            Self::String(text) => sl_value::text(SL_TEXT, text, arena),
            Self::Localized(key) => sl_value::text(SL_LOCALIZED, key, arena),
            Self::Hash(hash) => sl_value::handle(SL_HASH, hash),
            Self::Function(function) => function.to_c(arena),
            Self::Animation { tree, name } => animation_to_c(tree, name, arena),
            Self::Object(object) => object.to_c(arena),
            Self::Array(array) => array.to_c(arena),
            _ => sl_value::default(),
        }
    }
}

/// Converts a GSC animation to an `SL_ANIMATION`, whose text is the tree's name, a NUL, and the animation's name.
#[inline(never)]
fn animation_to_c(tree: &[u8], name: &[u8], arena: &mut Arena) -> sl_value {
    let text: SmallVec<[u8; 128]> = [tree, &[0], name].into_iter().flatten().copied().collect();
    sl_value::text(SL_ANIMATION, &text, arena)
}

impl ToC for Value {
    fn to_c(&self, arena: &mut Arena) -> sl_value {
        ValueRef::from(self).to_c(arena)
    }
}

impl ToC for Object {
    #[inline]
    fn to_c(&self, _: &mut Arena) -> sl_value {
        sl_value::handle(SL_OBJECT, self.to_bits())
    }
}

impl ToC for Array {
    #[inline]
    fn to_c(&self, _: &mut Arena) -> sl_value {
        sl_value::handle(SL_ARRAY, self.to_bits())
    }
}

impl ToC for Function {
    #[inline]
    fn to_c(&self, _: &mut Arena) -> sl_value {
        sl_value::handle(SL_FUNCTION, self.to_bits())
    }
}

/// The converted value borrows C's text, which must be copied before a callback runs.
impl FromC for ValueRef<'_> {
    #[inline(always)]
    fn from_c(value: &sl_value) -> Outcome<Self> {
        Ok(match value.r#type {
            SL_VOID => Self::Undefined,
            SL_BOOL | SL_INT => Self::Int(value.integer),
            SL_FLOAT => Self::Float(value.real),
            SL_VECTOR => Self::Vector(value.vector),
            SL_TEXT => Self::String(value.text.get()?),
            SL_LOCALIZED => Self::Localized(value.text.get()?),
            SL_HASH => Self::Hash(value.handle as u32),
            SL_FUNCTION => Self::Function(super::function(value.handle)),
            SL_ANIMATION => {
                let mut parts = value.text.get()?.splitn(2, |&byte| byte == 0);
                let tree = parts.next().unwrap_or_default();
                let name = parts.next().unwrap_or_default();
                Self::Animation { tree, name }
            }
            SL_OBJECT => Self::Object(Object::from_bits(value.handle)),
            SL_ARRAY => Self::Array(Array::from_bits(value.handle)),
            _ => return value.type_mismatch(),
        })
    }
}

impl FromC for Value {
    #[inline]
    fn from_c(value: &sl_value) -> Outcome<Self> {
        ValueRef::from_c(value).map(Self::from)
    }
}

impl Describe for Gsc {
    fn arguments(call: &Self::Call, arena: &mut Arena) -> sl_values {
        arena.values(call.argument_refs())
    }

    fn describe(call: &Self::Call, arena: &mut Arena) -> sl_call {
        sl_call {
            name: arena.text(call.name()),
            is_method: call.is_method(),
            receiver: call.receiver_ref().to_c(arena),
            ..sl_call::default()
        }
    }
}
