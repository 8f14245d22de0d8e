//! The values that cross between scripts and the host.

use scriptlift_common::host::{Answer, HostCall, Parameter};
use scriptlift_common::{TextArgument, TextBuffer};
use scriptlift_runtime::Text;

use crate::Call;
use crate::fault::Failure;
use crate::ops::{Field, Slot};
use crate::signature::{Raw, Type};

/// An argument of a call into a script.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// An int or a bool.
    Int(i32),
    /// A string.
    Text(Text),
}

/// Implements `From` for [`Value`]. A row such as `Int: i32, bool;` has a variant, and the Rust types that convert to
/// it.
macro_rules! value_from {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

value_from! {
    Int: i32, bool;
    Text: Text, &str, &[u8], String;
}

impl<H> HostCall for Call<H> {
    type Type = Type;
    type Raw = Raw;
    type Failure = Failure;
}

/// A type that [`Store::call`](crate::Store::call) can return: `()`, `i32`, `bool` or [`Text`].
pub trait Returned: Sized {
    #[doc(hidden)]
    const TYPE: Option<Type>;

    /// Converts a script's result, which is `None` if there is none. Returns `None` if the result is missing or has
    /// another type than this one needs.
    #[doc(hidden)]
    fn from_value(value: Option<Value>) -> Option<Self>;
}

impl Returned for () {
    const TYPE: Option<Type> = None;

    fn from_value(_: Option<Value>) -> Option<Self> {
        Some(())
    }
}

impl<H> Answer<Call<H>> for () {
    const TYPE: Option<Type> = None;

    fn write(self, _: &mut Call<H>) -> Result<Raw, Failure> {
        Ok(Raw(Slot::default()))
    }
}

/// Implements the traits that make types usable as parameters and results, given how each is read from a value and
/// written to a slot.
///
/// A row has the form `Type: Variant, |contents| value, |value, state| slot;`. `Variant` is the script type, as both
/// `Value` and `Field` name it. The first expression reads that variant's contents, and the second makes the slot.
macro_rules! typed {
    ($(
        $ty:ty: $field:ident,
        |$read:ident| $from:expr,
        |$written:ident, $state:pat_param| $slot:expr;
    )*) => {$(
        impl Returned for $ty {
            const TYPE: Option<Type> = Some(Type(Field::$field));

            #[inline]
            fn from_value(value: Option<Value>) -> Option<Self> {
                if let Value::$field($read) = value? { Some($from) } else { None }
            }
        }

        impl<H> Parameter<Call<H>> for $ty {
            const TYPE: Type = Type(Field::$field);

            fn read(call: &Call<H>, index: usize) -> Self {
                let state = call.state();
                let value = state.value(state.argument(index), Field::$field);
                Self::from_value(Some(value)).unwrap_or_default()
            }
        }

        impl<H> Answer<Call<H>> for $ty {
            const TYPE: Option<Type> = Some(Type(Field::$field));

            fn write(self, call: &mut Call<H>) -> Result<Raw, Failure> {
                let $written = self;
                let $state = call.state_mut();
                Ok(Raw($slot))
            }
        }
    )*};
}

typed! {
    i32: Int, |int| int, |int, _| Slot { int, ..Slot::default() };
    bool: Int, |int| int != 0, |truth, _| Slot { int: truth.into(), ..Slot::default() };
    Text: Text, |text| text, |text, state| Slot { int: 0, text: state.add_text(&text)? };
}

impl<H> Parameter<Call<H>> for TextArgument {
    const TYPE: Type = Type(Field::Text);

    #[inline]
    fn read(call: &Call<H>, index: usize) -> Self {
        call.state().charge_text(call.state().argument(index).text);
        TextArgument(index)
    }
}

impl<H> Answer<Call<H>> for &str {
    const TYPE: Option<Type> = Some(Type(Field::Text));

    fn write(self, call: &mut Call<H>) -> Result<Raw, Failure> {
        Ok(Raw(Slot { int: 0, text: call.state_mut().add_text(self.as_bytes())? }))
    }
}

impl<H> Answer<Call<H>> for TextBuffer {
    const TYPE: Option<Type> = Some(Type(Field::Text));

    fn write(self, call: &mut Call<H>) -> Result<Raw, Failure> {
        let state = call.state_mut();
        let text = state.add_text(&self);
        state.spare_text = self;
        Ok(Raw(Slot { int: 0, text: text? }))
    }
}
