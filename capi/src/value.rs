//! `sl_value`, the one struct that holds a value of any VM, and the conversions to and from it.

use std::ffi::c_void;

use scriptlift::{CodePage, HostError, Text, daedalus, pathologic, pxd};
use smallvec::SmallVec;

use crate::borrowed::{Arena, give, sl_bytes, sl_list};
use crate::callback::Callback;
use crate::status::{
    Failure, Outcome, SL_ERROR_MISMATCH, SL_OK, guard, guard_without_floats, non_null, sl_status,
    unknown,
};

/// The type of an `sl_value`, which says which of its fields are used.
pub type sl_type = u32;
/// No value: the absence of a result, the default result, or GSC's undefined.
pub const SL_VOID: sl_type = 0;
/// A boolean, in `integer`, as 0 or 1. Only Pathologic distinguishes it from an int.
pub const SL_BOOL: sl_type = 1;
/// An int, in `integer`.
pub const SL_INT: sl_type = 2;
/// A float, in `real`.
pub const SL_FLOAT: sl_type = 3;
/// A vector of three floats, in `vector`.
pub const SL_VECTOR: sl_type = 4;
/// A string, in `text`. Pathologic reads it as UTF-8.
pub const SL_TEXT: sl_type = 5;
/// A Pathologic string of 16-bit units, in `wide`. In a value from the library, `text` also has the
/// string as UTF-8.
pub const SL_WIDE_TEXT: sl_type = 6;
/// An object, in `handle`, which is 0 for null. In Pathologic the handle is a number that the host
/// chooses.
pub const SL_OBJECT: sl_type = 7;
/// A GSC array, in `handle`.
pub const SL_ARRAY: sl_type = 8;
/// A function, in `handle`, which is a GSC function or the index of a Daedalus symbol.
pub const SL_FUNCTION: sl_type = 9;
/// A GSC localised string, whose key is in `text`.
pub const SL_LOCALIZED: sl_type = 10;
/// The GSC hash of a dvar's name, in `handle`.
pub const SL_HASH: sl_type = 11;
/// A GSC animation. `text` has the tree's name, a NUL, and the animation's name.
pub const SL_ANIMATION: sl_type = 12;
/// A reference on Daedalus's data stack. It refers to element `element` of the symbol whose index
/// is `integer`. If that symbol is a member, `handle` is the object.
pub const SL_REFERENCE: sl_type = 13;
/// A reference on Daedalus's data stack whose target cannot be read. In a value from an `sl_raw_`
/// function, the fields are those of an `SL_REFERENCE`.
pub const SL_UNREADABLE: sl_type = 14;
/// The result with which a Pathologic native makes its script wait. The native is then polled,
/// which means called again, and the next poll gets `handle` as its state.
pub const SL_WAIT: sl_type = 15;

/// A value of any VM. `type` says which of the other fields are used. A value that is all zeros is
/// `SL_VOID`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct sl_value {
    pub(crate) r#type: sl_type,
    pub(crate) integer: i32,
    pub(crate) element: u32,
    pub(crate) real: f32,
    pub(crate) vector: [f32; 3],
    pub(crate) handle: u64,
    pub(crate) text: sl_bytes,
    pub(crate) wide: sl_list<u16>,
}

/// A list of values.
pub type sl_values = sl_list<sl_value>;

/// The place for a callback's result, which the callback sets with `sl_answer_set`. The result is
/// `SL_VOID` by default.
#[derive(Default)]
pub struct sl_answer {
    pub(crate) value: Option<sl_value>,
    pub(crate) arena: Arena,
}

impl sl_answer {
    /// Returns the result that the callback has set, or an `SL_VOID` if it has set none.
    #[inline]
    pub(crate) fn value(&self) -> &sl_value {
        // SAFETY: all zeros is `SL_VOID`.
        const VOID: &sl_value = &unsafe { std::mem::zeroed() };
        self.value.as_ref().unwrap_or(VOID)
    }
}

/// Sets a callback's result to a copy of a value.
#[unsafe(no_mangle)]
pub extern "C" fn sl_answer_set(answer: Option<&mut sl_answer>, value: sl_value) -> sl_status {
    match answer {
        Some(answer) if matches!(value.r#type, SL_INT | SL_FLOAT) => {
            answer.value = Some(sl_value {
                integer: value.integer,
                real: value.real,
                ..sl_value::of(value.r#type)
            });
            SL_OK
        }
        _ => copy_answer(answer, &value),
    }
}

/// Implements the slow path of [`sl_answer_set`], which copies any text that the value has.
#[inline(never)]
fn copy_answer(answer: Option<&mut sl_answer>, &value: &sl_value) -> sl_status {
    guard_without_floats(|| {
        let sl_answer { value: own, arena } = non_null(answer, "answer")?;
        let own =
            own.insert(sl_value { text: sl_bytes::default(), wide: sl_list::default(), ..value });
        match value.r#type {
            SL_TEXT | SL_LOCALIZED | SL_ANIMATION => own.text = arena.text(value.text.get()?),
            SL_WIDE_TEXT => own.wide = arena.list(value.wide.get()?.iter().copied()),
            _ => {}
        }
        Ok(())
    })
}

/// Converts a script's text to UTF-8, from the Windows code page 1250, 1251, 1252 or 65001.
#[unsafe(no_mangle)]
pub extern "C" fn sl_decode(
    text: sl_bytes,
    code_page: u32,
    utf8: Option<&mut sl_bytes>,
) -> sl_status {
    guard(|| {
        let page = match code_page {
            1250 => CodePage::CentralEuropean,
            1251 => CodePage::Cyrillic,
            1252 => CodePage::Western,
            65001 => CodePage::Utf8,
            _ => return unknown("code page of a game", code_page),
        };
        let decoded = Text::from(text.get()?).decode(page);
        give(utf8, |arena| arena.text(decoded))
    })
}

impl<F: Copy> Callback<F> {
    /// Calls a callback that leaves its result in an [`sl_answer`], and converts that result to a
    /// `T`.
    #[inline]
    pub(crate) fn ask<T: FromC>(
        &self,
        call: impl FnOnce(F, *mut c_void, &mut sl_answer) -> sl_status,
    ) -> Result<T, HostError> {
        let mut answer = sl_answer::default();
        self.call(|function, user| call(function, user, &mut answer))?;
        Ok(T::from_c(answer.value())?)
    }
}

/// A Rust value that can be converted to an [`sl_value`]. Any text is copied into `arena`.
pub(crate) trait ToC {
    /// Converts this value for C. Any text is copied into `arena`.
    fn to_c(&self, arena: &mut Arena) -> sl_value;
}

/// A Rust value that can be converted from an [`sl_value`]. The conversion fails if the type does
/// not match.
pub(crate) trait FromC: Sized {
    /// Converts a value from C. Fails with `SL_ERROR_MISMATCH` if its type does not fit.
    fn from_c(value: &sl_value) -> Outcome<Self>;

    /// Converts each value of a list from C, and stops at the first error.
    #[inline]
    fn all_from_c(values: sl_values) -> Outcome<SmallVec<[Self; 12]>> {
        let mut all = SmallVec::new();
        for value in values.get()? {
            all.push(Self::from_c(value)?);
        }
        Ok(all)
    }
}

impl Arena {
    /// Converts values to a list for C, and stores the list and any text in this arena.
    pub(crate) fn values<T: ToC>(&mut self, values: impl IntoIterator<Item = T>) -> sl_values {
        self.each(values, |value, arena| value.to_c(arena))
    }
}

impl sl_value {
    /// Returns a string value that points to `text` without copying it. The conditions of
    /// [`sl_bytes::terminated`] apply.
    #[inline(always)]
    pub(crate) fn lent_text(text: &[u8]) -> Self {
        Self { text: sl_bytes::terminated(text), ..Self::of(SL_TEXT) }
    }

    /// Returns a value of the type `ty` whose other fields are all zero or empty.
    #[inline]
    pub(crate) fn of(ty: sl_type) -> Self {
        Self { r#type: ty, ..Self::default() }
    }

    /// Returns a value of a type that is held in the field `handle`, such as an object or a function.
    #[inline]
    pub(crate) fn handle(ty: sl_type, handle: impl Into<u64>) -> Self {
        Self { handle: handle.into(), ..Self::of(ty) }
    }

    /// Returns a value of a type that is held in the field `text`. The text is copied into `arena`.
    pub(crate) fn text(ty: sl_type, text: &[u8], arena: &mut Arena) -> Self {
        Self { text: arena.text(text), ..Self::of(ty) }
    }

    /// Fails with `SL_ERROR_MISMATCH`, because this value's type is not the expected one.
    #[cold]
    pub(crate) fn type_mismatch<T>(&self) -> Outcome<T> {
        Err(Failure::new(
            SL_ERROR_MISMATCH,
            format_args!("a value of the type {} does not fit here", self.r#type),
        ))
    }
}

/// Implements [`ToC`] for each listed type. A row is `Type: |value, arena| body;`, where the two patterns bind `&self`
/// and the [`Arena`], and `body` gives the `sl_value`.
macro_rules! to_c {
    ($($ty:ty: |$value:pat_param, $arena:pat_param| $body:expr;)*) => {$(
        impl ToC for $ty {
            #[inline]
            fn to_c(&self, $arena: &mut Arena) -> sl_value {
                let $value = self;
                $body
            }
        }
    )*};
}

to_c! {
    bool: |&truth, _| sl_value { integer: truth.into(), ..sl_value::of(SL_BOOL) };
    i32: |&integer, _| sl_value { integer, ..sl_value::of(SL_INT) };
    f32: |&real, _| sl_value { real, ..sl_value::of(SL_FLOAT) };
    [f32; 3]: |&vector, _| sl_value { vector, ..sl_value::of(SL_VECTOR) };
    Text: |text, arena| sl_value::text(SL_TEXT, text, arena);
    (i32, Text): |(integer, text), arena| sl_value { text: arena.text(text), ..integer.to_c(arena) };

    daedalus::Symbol: |symbol, _| sl_value::handle(SL_FUNCTION, symbol.index());
    Option<daedalus::Object>: |object, _| sl_value::handle(SL_OBJECT, object.map_or(0, daedalus::Object::to_bits));
    daedalus::Value: |value, arena| value.as_ref().to_c(arena);
    daedalus::ValueRef<'_>: |&value, arena| match value {
        daedalus::ValueRef::Int(int) => int.to_c(arena),
        daedalus::ValueRef::Float(float) => float.to_c(arena),
        daedalus::ValueRef::Text(text) => sl_value::text(SL_TEXT, text, arena),
        daedalus::ValueRef::Object(object) => object.to_c(arena),
        _ => sl_value::default(),
    };
    daedalus::Operand: |operand, arena| match operand {
        daedalus::Operand::Value(value) => value.to_c(arena),
        daedalus::Operand::Reference(variable) => sl_value {
            r#type: SL_REFERENCE,
            integer: variable.symbol().index() as i32,
            element: variable.element() as u32,
            ..variable.object().to_c(arena)
        },
        _ => sl_value::of(SL_UNREADABLE),
    };

    pathologic::Object: |object, _| sl_value::handle(SL_OBJECT, object.id());
    pathologic::WideText: |text, arena| sl_value {
        wide: arena.list(text.iter().copied()),
        ..sl_value::text(SL_WIDE_TEXT, text.to_string_lossy().as_bytes(), arena)
    };
    pathologic::Value: |value, arena| match value {
        pathologic::Value::Bool(truth) => truth.to_c(arena),
        pathologic::Value::Int(int) => int.to_c(arena),
        pathologic::Value::Float(float) => float.to_c(arena),
        pathologic::Value::String(text) => text.to_c(arena),
        pathologic::Value::Object(object) => sl_value { r#type: SL_OBJECT, ..object.to_c(arena) },
        pathologic::Value::Vector(vector) => vector.to_c(arena),
    };
}

impl<T: ToC> ToC for Option<T> {
    fn to_c(&self, arena: &mut Arena) -> sl_value {
        self.as_ref().map(|value| value.to_c(arena)).unwrap_or_default()
    }
}

impl FromC for daedalus::Value {
    fn from_c(value: &sl_value) -> Outcome<Self> {
        daedalus::ValueRef::from_c(value).map(Self::from)
    }
}

/// Implements [`FromC`] for each listed type. An entry is `Type: |value| { tag => result, ... }`, where `value` names
/// the `sl_value`, and the arms match its type tag, such as `SL_INT`. A tag without an arm gives `SL_ERROR_MISMATCH`.
macro_rules! from_c {
    ($($ty:ty: |$value:ident| { $($pattern:pat => $result:expr,)* })*) => {$(
        impl FromC for $ty {
            #[inline]
            fn from_c($value: &sl_value) -> Outcome<Self> {
                Ok(match $value.r#type {
                    $($pattern => $result,)*
                    _ => return $value.type_mismatch(),
                })
            }
        }
    )*};
}

from_c! {
    (): |value| { SL_VOID => (), }
    i32: |value| {
        SL_VOID => 0,
        SL_BOOL | SL_INT => value.integer,
        SL_FUNCTION => value.handle as i32,
    }
    f32: |value| { SL_VOID => 0.0, SL_FLOAT => value.real, }
    Text: |value| { SL_VOID => Self::default(), SL_TEXT => value.text.get()?.into(), }
    &[u8]: |value| { SL_VOID => &[], SL_TEXT => value.text.get()?, }
    Option<Text>: |value| { SL_VOID => None, SL_TEXT => Some(Text::from_c(value)?), }
    Option<daedalus::Object>: |value| {
        SL_VOID => None,
        SL_OBJECT => (value.handle != 0).then(|| daedalus::Object::from_bits(value.handle)),
    }
    daedalus::HandOver: |value| { SL_VOID | SL_OBJECT => Self(FromC::from_c(value)?), }
    daedalus::ValueRef<'_>: |value| {
        SL_VOID => Self::Void,
        SL_BOOL | SL_INT | SL_FUNCTION => Self::Int(i32::from_c(value)?),
        SL_FLOAT => Self::Float(value.real),
        SL_TEXT => Self::Text(value.text.get()?),
        SL_OBJECT => Self::Object(FromC::from_c(value)?),
    }
    pathologic::Value: |value| {
        SL_BOOL => (value.integer != 0).into(),
        SL_INT => value.integer.into(),
        SL_FLOAT => value.real.into(),
        SL_VECTOR => value.vector.into(),
        SL_TEXT => String::from_utf8_lossy(value.text.get()?).as_ref().into(),
        SL_WIDE_TEXT => Self::String(value.wide.get()?.into()),
        SL_OBJECT => pathologic::Object::new(value.handle).into(),
    }
    pathologic::Progress: |value| { SL_VOID => Self::Done, SL_WAIT => Self::Wait(value.handle), }
    pxd::Value: |value| { SL_BOOL | SL_INT => value.integer.into(), SL_TEXT => value.text.get()?.into(), }
}
