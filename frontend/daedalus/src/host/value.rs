//! The values that cross between scripts and the host.

use scriptlift_common::host::{Answer, HostCall, Parameter};
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::{HostError, Text};

use crate::fault::Failure;
use crate::{Call, Object, Symbol, Type};

/// A value of any type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// The result of a function that has none.
    Void,
    /// An int, a truth value, or the index of a symbol.
    Int(i32),
    /// A float.
    Float(f32),
    /// A string.
    Text(Text),
    /// An object, or null.
    Object(Option<Object>),
}

/// A script's value. Unlike a [`Value`], it refers to a string's bytes instead of owning a copy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ValueRef<'a> {
    /// The result of a function that has none.
    Void,
    /// An int, a truth value, or the index of a symbol.
    Int(i32),
    /// A float.
    Float(f32),
    /// A string.
    Text(&'a [u8]),
    /// An object, or null.
    Object(Option<Object>),
}

impl Value {
    /// Returns the value's type, unless it is void.
    #[inline]
    pub fn ty(&self) -> Option<Type> {
        self.as_ref().ty()
    }

    /// Borrows the value.
    #[inline(always)]
    pub fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Void => ValueRef::Void,
            Self::Int(int) => ValueRef::Int(*int),
            Self::Float(float) => ValueRef::Float(*float),
            Self::Text(text) => ValueRef::Text(text),
            Self::Object(object) => ValueRef::Object(*object),
        }
    }
}

impl ValueRef<'_> {
    /// Returns the value's type, unless it is void.
    #[inline(always)]
    pub fn ty(self) -> Option<Type> {
        match self {
            Self::Void => None,
            Self::Int(_) => Some(Type::Int),
            Self::Float(_) => Some(Type::Float),
            Self::Text(_) => Some(Type::Text),
            Self::Object(_) => Some(Type::Object),
        }
    }
}

impl From<ValueRef<'_>> for Value {
    #[inline(always)]
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Void => Self::Void,
            ValueRef::Int(int) => Self::Int(int),
            ValueRef::Float(float) => Self::Float(float),
            ValueRef::Text(text) => Self::Text(text.into()),
            ValueRef::Object(object) => Self::Object(object),
        }
    }
}

/// A type that a script's value can be read as: `i32`, `bool`, `f32`, [`Text`], `Option<Object>`,
/// [`Value`] for any, or `()` for none.
pub trait FromValue: Sized {
    #[doc(hidden)]
    const IS_WANTED: bool = true;

    /// The only script type that converts to this type, or `None` if any does.
    #[doc(hidden)]
    const ONLY: Option<Type> = None;

    /// Returns whether a script value of the type `ty` converts to this type. `None` stands for void.
    #[doc(hidden)]
    #[inline]
    fn accepts(ty: Option<Type>) -> bool {
        Self::ONLY.is_none() || ty == Self::ONLY
    }

    /// Converts a value whose type has been accepted.
    #[doc(hidden)]
    fn from_value(value: ValueRef<'_>) -> Self;
}

impl FromValue for () {
    const IS_WANTED: bool = false;

    #[inline]
    fn from_value(_: ValueRef<'_>) {}
}

impl FromValue for Value {
    #[inline]
    fn from_value(value: ValueRef<'_>) -> Self {
        value.into()
    }
}

impl<H> HostCall for Call<H> {
    type Type = Type;
    type Raw = u32;
    type Failure = Failure;
}

impl<H> Answer<Call<H>> for () {
    const TYPE: Option<Type> = None;

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<u32, Failure> {
        Ok(0)
    }
}

/// Implements the conversions of Rust types to [`Value`]s and to results of host functions. A row has the form
/// `Type: Variant, |value| contents;`, where the expression turns the Rust value into the contents of that variant of
/// [`ValueRef`].
macro_rules! into_values {
    ($($ty:ty: $variant:ident, |$value:ident| $lent:expr;)*) => {$(
        impl From<$ty> for Value {
            #[inline]
            fn from($value: $ty) -> Self {
                ValueRef::$variant($lent).into()
            }
        }

        impl<H> Answer<Call<H>> for $ty {
            const TYPE: Option<Type> = Some(Type::$variant);

            #[inline]
            fn write(self, call: &mut Call<H>) -> Result<u32, Failure> {
                let $value = self;
                word_of(ValueRef::$variant($lent), call)
            }
        }
    )*};
}

into_values! {
    i32: Int, |int| int;
    bool: Int, |truth| truth.into();
    Symbol: Int, |symbol| symbol.0 as i32;
    Option<Symbol>: Int, |symbol| symbol.map_or(-1, |symbol| symbol.0 as i32);
    f32: Float, |float| float;
    Text: Text, |text| &text;
    String: Text, |text| text.as_bytes();
    &str: Text, |text| text.as_bytes();
    &[u8]: Text, |text| text;
    Object: Object, |object| Some(object);
    Option<Object>: Object, |object| object;
}

/// A host function's result that hands an object over to the script: returning it also
/// [releases](crate::Store::release) one of the host's references to the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HandOver(pub Option<Object>);

impl<H: 'static> Answer<Call<H>> for HandOver {
    const TYPE: Option<Type> = Some(Type::Object);

    fn write(self, call: &mut Call<H>) -> Result<u32, Failure> {
        let word = self.0.write(call)?;
        if let Some(object) = self.0 {
            call.release(object).map_err(HostError::from)?;
        }
        Ok(word)
    }
}

impl<H> Answer<Call<H>> for TextBuffer {
    const TYPE: Option<Type> = Some(Type::Text);

    #[inline]
    fn write(self, call: &mut Call<H>) -> Result<u32, Failure> {
        let word = word_of(ValueRef::Text(&self), call);
        call.state_mut().spare_text = self;
        word
    }
}

impl<H> Parameter<Call<H>> for TextArgument {
    const TYPE: Type = Type::Text;

    #[inline]
    fn read(_: &Call<H>, index: usize) -> Self {
        Self(index)
    }
}

/// Implements the conversions of script values to Rust types, for parameters of host functions and for reading
/// variables and results. A row has the form `Type: Variant, |contents| value;`, where the expression turns the
/// contents of that variant of [`ValueRef`] into the Rust value.
macro_rules! from_values {
    ($($ty:ty: $variant:ident, |$value:ident| $from:expr;)*) => {$(
        impl FromValue for $ty {
            const ONLY: Option<Type> = Some(Type::$variant);

            #[inline]
            fn from_value(value: ValueRef<'_>) -> Self {
                if let ValueRef::$variant($value) = value { $from } else { Self::default() }
            }
        }

        impl<H> Parameter<Call<H>> for $ty {
            const TYPE: Type = Type::$variant;

            #[inline]
            fn read(call: &Call<H>, index: usize) -> Self {
                let word = call.state().core.registers.arguments[index];
                Self::from_value(call.charge_copy(call.state().lend(Type::$variant, word)))
            }
        }
    )*};
}

from_values! {
    i32: Int, |int| int;
    bool: Int, |int| int != 0;
    f32: Float, |float| float;
    Text: Text, |text| text.into();
    Option<Object>: Object, |object| object;
}

impl<H: 'static> Parameter<Call<H>> for Option<Symbol> {
    const TYPE: Type = Type::Int;

    fn read(call: &Call<H>, index: usize) -> Self {
        call.resolve_function(i32::read(call, index))
    }
}

/// Converts a host function's result to the 32-bit word that scripts hold. A string is copied into the heap, and gives
/// its handle.
#[inline(always)]
fn word_of<H>(value: ValueRef<'_>, call: &mut Call<H>) -> Result<u32, Failure> {
    match value {
        ValueRef::Text(text) => Ok(call.state_mut().add_text(text)?),
        _ => Ok(call.state_mut().import(value).map_err(HostError::from)?.data),
    }
}

/// A result of any type, which is checked against the one that the file declares.
impl<H: 'static> Answer<Call<H>> for ValueRef<'_> {
    const TYPE: Option<Type> = None;

    #[inline]
    fn write(self, call: &mut Call<H>) -> Result<u32, Failure> {
        let Some(given) = self.ty() else {
            return Ok(0);
        };
        let function = call.program().info(call.function());
        if function.result() != Some(given) {
            return Err(HostError::new(format!("`{function}` does not return {given}")).into());
        }
        word_of(self, call)
    }
}
