//! GSC's values, to and from `sl_value`.

use scriptlift::gsc::{Array, Function, Object, Value, ValueRef};
use smallvec::SmallVec;

use crate::borrowed::Keep;
use crate::call::{Describe, sl_call};
use crate::handle::Gsc;
use crate::status::Outcome;
use crate::value::{
    FromC, SL_ANIMATION, SL_ARRAY, SL_BOOL, SL_FLOAT, SL_FUNCTION, SL_HASH, SL_INT, SL_LOCALIZED,
    SL_OBJECT, SL_TEXT, SL_VECTOR, SL_VOID, ToC, sl_value, sl_values,
};

/// Gives a callback a value that the machine has lent, with a string's bytes left where they are.
#[inline(always)]
pub(super) fn in_place(value: ValueRef<'_>, keep: &mut Keep) -> sl_value {
    match value {
        ValueRef::String(text) => sl_value::lent_text(text),
        _ => value.to_c(keep),
    }
}

/// Converts all of a list, with any text left in C's memory.
pub(super) fn all_borrowed<'a>(values: sl_values) -> Outcome<SmallVec<[ValueRef<'a>; 16]>> {
    let mut all = SmallVec::new();
    for value in values.get()? {
        all.push(ValueRef::from_c(value)?);
    }
    Ok(all)
}

impl ToC for ValueRef<'_> {
    #[inline(always)]
    fn to_c(&self, keep: &mut Keep) -> sl_value {
        match *self {
            Self::Int(int) => int.to_c(keep),
            Self::Float(float) => float.to_c(keep),
            Self::Vector(vector) => vector.to_c(keep),
            Self::String(text) => sl_value::text(SL_TEXT, text, keep),
            Self::Localized(key) => sl_value::text(SL_LOCALIZED, key, keep),
            Self::Hash(hash) => sl_value::handle(SL_HASH, hash),
            Self::Function(function) => function.to_c(keep),
            Self::Animation { tree, name } => animation_to_c(tree, name, keep),
            Self::Object(object) => object.to_c(keep),
            Self::Array(array) => array.to_c(keep),
            _ => sl_value::default(),
        }
    }
}

#[inline(never)]
fn animation_to_c(tree: &[u8], name: &[u8], keep: &mut Keep) -> sl_value {
    let text: SmallVec<[u8; 128]> = [tree, &[0], name].into_iter().flatten().copied().collect();
    sl_value::text(SL_ANIMATION, &text, keep)
}

impl ToC for Value {
    fn to_c(&self, keep: &mut Keep) -> sl_value {
        ValueRef::from(self).to_c(keep)
    }
}

impl ToC for Object {
    #[inline]
    fn to_c(&self, _: &mut Keep) -> sl_value {
        sl_value::handle(SL_OBJECT, self.to_bits())
    }
}

impl ToC for Array {
    #[inline]
    fn to_c(&self, _: &mut Keep) -> sl_value {
        sl_value::handle(SL_ARRAY, self.to_bits())
    }
}

impl ToC for Function {
    #[inline]
    fn to_c(&self, _: &mut Keep) -> sl_value {
        sl_value::handle(SL_FUNCTION, self.to_bits())
    }
}

/// The value's text is C's, and must be copied before a callback runs.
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
                let [tree, name] = [(); 2].map(|()| parts.next().unwrap_or_default());
                Self::Animation { tree, name }
            }
            SL_OBJECT => Self::Object(Object::from_bits(value.handle)),
            SL_ARRAY => Self::Array(Array::from_bits(value.handle)),
            _ => return value.misfit(),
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
    fn arguments(call: &Self::Call, keep: &mut Keep) -> sl_values {
        keep.values(call.argument_refs())
    }

    fn describe(call: &Self::Call, keep: &mut Keep) -> sl_call {
        sl_call {
            name: keep.text(call.name()),
            is_method: call.is_method(),
            receiver: call.receiver_ref().to_c(keep),
            ..sl_call::default()
        }
    }
}
