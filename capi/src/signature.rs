//! The signatures of host functions, which C writes as a string with a letter for each type.

use scriptlift::{Answer, HostError, Parameter, Text, TextArgument, daedalus, pathologic};
use scriptlift_common::host::HostCall;

use crate::borrowed::{Arena, sl_string};
use crate::call::Describe;
use crate::handle::{Daedalus, I76, Pathologic, Pxd, Vm};
use crate::status::{Failure, Outcome, SL_ERROR_ARGUMENT};
use crate::untagged::sl_untagged;
use crate::value::{
    FromC, SL_ARRAY, SL_BOOL, SL_FLOAT, SL_FUNCTION, SL_INT, SL_OBJECT, SL_TEXT, SL_VECTOR,
    SL_VOID, ToC, sl_type, sl_value,
};

pub(crate) type Type<V> = <<V as Vm>::Call as HostCall>::Type;
/// The outcome of passing a host function's result to the machine.
pub(crate) type Written<V> =
    Result<<<V as Vm>::Call as HostCall>::Raw, <<V as Vm>::Call as HostCall>::Failure>;

/// The type of one parameter, and the functions that read its argument as an `sl_value` or an
/// `sl_untagged`.
pub(crate) struct Reader<V: Letters> {
    pub(crate) ty: Type<V>,
    pub(crate) tagged: fn(&V::Call, usize, &mut Arena) -> sl_value,
    pub(crate) untagged: fn(&V::Call, usize, &mut Arena) -> sl_untagged,
}

/// The type of a result, and the function that passes the result to the machine.
pub(crate) struct Writer<V: Letters> {
    pub(crate) ty: Option<Type<V>>,
    pub(crate) write: fn(&sl_value, &mut V::Call) -> Written<V>,
}

/// A VM's meaning for the letters of a signature. Each method returns `None` for a letter that the
/// VM lacks.
pub(crate) trait Letters: Vm<Call: HostCall<Type: Send + Sync>> + Describe + Sized {
    /// Returns the reader for a parameter with this letter. `is_optional` says that a `?` precedes the letter. Returns
    /// `None` if the VM has no such parameter.
    fn parameter(letter: u8, is_optional: bool) -> Option<Reader<Self>>;
    /// Returns the writer for a result with this letter, where `None` stands for no result. Returns `None` if the VM
    /// has no such result.
    fn result(letter: Option<u8>) -> Option<Writer<Self>>;
}

/// An argument that can be lent to C until the host function returns.
pub(crate) trait Lend<V: Vm> {
    /// Converts this argument of `call` to an `sl_value`. Any text either stays in the machine or is copied into
    /// `arena`.
    fn lend(self, call: &V::Call, arena: &mut Arena) -> sl_value;
}

impl<V: Vm, T: ToC> Lend<V> for T {
    #[inline(always)]
    fn lend(self, _: &V::Call, arena: &mut Arena) -> sl_value {
        self.to_c(arena)
    }
}

/// Makes a [`Reader`], as in `reader!(ty, |call, index, arena| value)`. `ty` is the parameter's type in the VM, and
/// `value` reads argument `index` of `call` as an `sl_value`. The expression is compiled twice, for the tagged and the
/// untagged function.
macro_rules! reader {
    ($ty:expr, |$call:ident, $index:ident, $arena:ident| $value:expr) => {
        $crate::signature::Reader {
            ty: $ty,
            tagged: |$call, $index, $arena| $value,
            untagged: |$call, $index, $arena| $crate::untagged::sl_untagged::of(&$value),
        }
    };
}
pub(crate) use reader;

/// Returns a [`Reader`] that reads an argument as a `T`.
pub(crate) fn parameter<V: Letters, T: Parameter<V::Call> + Lend<V>>() -> Reader<V> {
    reader!(T::TYPE, |call, index, arena| T::read(call, index).lend(call, arena))
}

/// Returns a [`Writer`] that converts a C host function's result to a `T`, and passes that to the script.
fn writer<V: Letters, T: Answer<V::Call> + FromC>() -> Writer<V> {
    Writer {
        ty: T::TYPE,
        write: |value, call| T::from_c(value).map_err(HostError::from)?.write(call),
    }
}

/// Implements [`Letters`] for each VM. An entry is `Vm { parameters; results }`, where both are lists of
/// `pattern => RustType`.
///
/// A parameter's pattern matches `(letter, is_optional)`. A result's pattern matches `Some(letter)`, or `None` for a
/// function without a result.
macro_rules! letters {
    ($($Vm:ident { $($letter:pat => $parameter:ty),* ; $($gives:pat => $result:ty),* })*) => {$(
        impl Letters for $Vm {
            fn parameter(letter: u8, is_optional: bool) -> Option<Reader<Self>> {
                match (letter, is_optional) {
                    $($letter => Some(parameter::<Self, $parameter>()),)*
                    _ => None,
                }
            }

            fn result(letter: Option<u8>) -> Option<Writer<Self>> {
                match letter {
                    $($gives => Some(writer::<Self, $result>()),)*
                    _ => None,
                }
            }
        }
    )*};
}

letters! {
    Daedalus {
        (b'b', false) => bool, (b'i', false) => i32, (b'f', false) => f32, (b's', false) => TextArgument,
        (b'o', _) => Option<daedalus::Object>, (b'F', _) => Option<daedalus::Symbol>;
        None => (), Some(b'b' | b'i' | b'F') => i32, Some(b'f') => f32, Some(b's') => &[u8],
        Some(b'o') => Option<daedalus::Object>, Some(b'O') => daedalus::HandOver
    }
    I76 {
        (b'b', false) => bool, (b'i', false) => i32;
        None => (), Some(b'b' | b'i') => i32
    }
    Pathologic {
        (b'b', false) => bool, (b'i', false) => i32, (b'f', false) => f32, (b's', false) => pathologic::WideText,
        (b'v', false) => [f32; 3], (b'o', false) => pathologic::Object, (b'o', true) => Option<pathologic::Object>,
        (b'*', _) => pathologic::Value;
        None | Some(b'*') => pathologic::Progress
    }
    Pxd {
        (b'b', false) => bool, (b'i', false) => i32, (b's', false) => Text;
        None => (), Some(b'b' | b'i') => i32, Some(b's') => Text
    }
}

/// A parsed signature.
pub(crate) struct Signature<V: Letters> {
    pub(crate) parameters: Vec<Reader<V>>,
    pub(crate) result: Writer<V>,
    /// The types of the parameters and of the result, or `None` if some letter allows several
    /// types.
    pub(crate) fixed_types: Option<(Vec<sl_type>, sl_type)>,
}

impl<V: Letters> Signature<V> {
    /// Parses a signature such as `si:b`. It has a letter for each parameter, with `?` before an optional one, and then
    /// `:` and a letter if there is a result. Fails if the signature is null, or has a letter that the VM `V` lacks.
    pub(crate) fn parse(signature: sl_string) -> Outcome<Self> {
        let text = signature
            .optional()
            .ok_or_else(|| Failure::new(SL_ERROR_ARGUMENT, "this VM needs a signature"))?;
        let bad = || {
            Failure::new(
                SL_ERROR_ARGUMENT,
                format_args!("\"{}\" is no signature of this VM's", text.escape_ascii()),
            )
        };
        let mut rest = text;
        let mut parameters = Vec::new();
        let mut types = Vec::new();
        let result = loop {
            let (letter, is_optional);
            (letter, is_optional, rest) = match rest {
                [] => break None,
                [b':', letter] => break Some(*letter),
                [b'?', letter, rest @ ..] => (*letter, true, rest),
                [letter, rest @ ..] => (*letter, false, rest),
            };
            parameters.push(V::parameter(letter, is_optional).ok_or_else(bad)?);
            types.push(if is_optional { None } else { type_of(letter) });
        };
        let types: Option<Vec<_>> = types.into_iter().collect();
        Ok(Self {
            parameters,
            result: V::result(result).ok_or_else(bad)?,
            fixed_types: types.zip(result.map_or(Some(SL_VOID), type_of)),
        })
    }

    /// Calls `check` with each parameter's index and type, and stops at the first error.
    #[inline]
    pub(crate) fn check<E>(
        &self,
        check: impl Fn(usize, Type<V>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.parameters
            .iter()
            .enumerate()
            .try_for_each(|(index, parameter)| check(index, parameter.ty))
    }

    /// Returns the VM's types of the parameters, and the type of the result if the signature fixes one.
    pub(crate) fn types(&self) -> (Vec<Type<V>>, Option<Type<V>>) {
        (self.parameters.iter().map(|parameter| parameter.ty).collect(), self.result.ty)
    }
}

/// Returns the one type that a signature's letter stands for, or `None` for `*` or an unknown
/// letter.
fn type_of(letter: u8) -> Option<sl_type> {
    Some(match letter {
        b'b' => SL_BOOL,
        b'i' => SL_INT,
        b'f' => SL_FLOAT,
        b's' => SL_TEXT,
        b'v' => SL_VECTOR,
        b'o' | b'O' => SL_OBJECT,
        b'a' => SL_ARRAY,
        b'F' => SL_FUNCTION,
        _ => return None,
    })
}
