//! The API through which a native uses its call, and the types that a native can take and return.

use scriptlift_common::host::{Answer, HostCall, Parameter};
use scriptlift_runtime::{StackTrace, StringId};

use crate::fault::Failure;
use crate::machine::Wanted;
use crate::slot::Slot;
use crate::{Call, Instance, Native, Object, Poll, Progress, Type, Value, WideText, guesses, ops};

/// A reference to an argument of the native call in progress. It must not be kept past that call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument(usize);

impl<H: 'static> Call<H> {
    /// Returns the instance that is making this call.
    pub fn instance(&self) -> Instance {
        self.state().current().instance
    }

    /// Returns the native that is being called, or `None` in an override or a [query for a
    /// method](crate::Store::on_has_method).
    #[inline]
    pub fn native(&self) -> Option<&Native> {
        self.state().site().map(|site| &self.program().natives[site.native as usize])
    }

    /// Returns the name of the native that is being called. It is empty in an override, and in a query for a method.
    pub fn name(&self) -> &[u8] {
        self.native().map_or(&[], Native::name)
    }

    /// Returns the object whose method is being called, or `None` if this is not a call of a method.
    pub fn receiver(&self) -> Option<Object> {
        if self.native()?.is_method { self.state().operand(0).object() } else { None }
    }

    /// Returns the call's arguments, without a method's receiver.
    #[inline]
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Argument> + use<H> {
        let state = self.state();
        (state.site().is_some_and(|site| site.is_method).into()..state.operand_count())
            .map(Argument)
    }

    /// Returns an argument's type.
    #[inline]
    pub fn type_of(&self, argument: Argument) -> Type {
        self.state().operand(self.index_of(argument)).ty
    }

    /// Reads an argument.
    #[inline]
    pub fn get(&self, argument: Argument) -> Value {
        value_of(self, self.index_of(argument))
    }

    /// Writes an argument, converting the value to its type. If that cannot be done, the script
    /// faults when the native returns.
    #[inline]
    pub fn set(&mut self, argument: Argument, value: impl Into<Value>) {
        let operand = self.index_of(argument);
        self.state_mut().set_operand(operand, &value.into());
    }

    /// Returns the UTF-16 code units of a string argument without copying them, or `None` if the argument is not a
    /// string.
    #[inline]
    pub fn text(&self, argument: Argument) -> Option<impl ExactSizeIterator<Item = u16> + Clone> {
        let slot = self.state().operand(self.index_of(argument));
        if slot.ty != Type::String {
            return None;
        }
        let bytes = charged_bytes(self, slot.text());
        Some(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes))
    }

    /// Writes a string to an argument as [`set`](Self::set) does, without allocating one.
    pub fn set_text(&mut self, argument: Argument, units: impl IntoIterator<Item = u16>) {
        let operand = self.index_of(argument);
        self.state_mut().set_operand_text(operand, units.into_iter());
    }

    /// Returns an argument's index among the call's operands. Panics if the call has no such operand.
    #[inline]
    fn index_of(&self, Argument(index): Argument) -> usize {
        assert!(
            index < self.state().operand_count(),
            "an `Argument` belongs to the call that gave it"
        );
        index
    }

    /// Returns the state of the wait if the native is being called again after [`Progress::Wait`], or `None` in its
    /// first call.
    #[inline]
    pub fn poll(&self) -> Option<Poll> {
        self.state().poll()
    }

    /// Returns the calling instance's active calls and handlers.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(self.state().instances.selected_index())
    }
}

impl<H> HostCall for Call<H> {
    type Type = Wanted;
    type Raw = Progress;
    type Failure = Failure;
}

/// Returns the operand `index` converted to `ty`. The operand must have been checked against that type.
#[inline(always)]
fn converted<H>(call: &Call<H>, index: usize, ty: Type) -> Slot {
    let slot = call.state().operand(index);
    if slot.ty == ty { slot.copied() } else { convert(slot, ty) }
}

/// Converts an operand to `ty` as a store would, out of line because the types usually match. The caller has checked
/// that it converts, so the fallback to the type's default is not expected to be used.
#[cold]
fn convert(slot: &Slot, ty: Type) -> Slot {
    ops::convert_plain(*slot, ty).unwrap_or(Slot::new(ty))
}

/// Implements [`Parameter`] for the Rust types that a host function can take. A row has the form
/// `Type, wanted, |call, index| value;`, where `wanted` is the [`Wanted`] that the operand must satisfy, and the last
/// expression reads the operand at `index`.
macro_rules! parameters {
    ($($ty:ty, $wanted:expr, |$call:pat_param, $index:ident| $read:expr;)*) => {
        $(impl<H> Parameter<Call<H>> for $ty {
            const TYPE: Wanted = $wanted;

            #[inline(always)]
            fn read($call: &Call<H>, $index: usize) -> Self {
                $read
            }
        })*
    };
}

parameters! {
    Argument, Wanted::Anything, |_, index| Argument(index);
    Value, Wanted::Anything, |call, index| value_of(call, index);
    bool, Wanted::Type(Type::Bool), |call, index| converted(call, index, Type::Bool).int() != 0;
    i32, Wanted::Type(Type::Int), |call, index| converted(call, index, Type::Int).int();
    f32, Wanted::Type(Type::Float), |call, index| converted(call, index, Type::Float).float();
    [f32; 3], Wanted::Type(Type::Vector), |call, index| call.state().operand(index).vector();
    Option<Object>, Wanted::Type(Type::Object), |call, index| converted(call, index, Type::Object).object();
    Object, Wanted::Object, |call, index| call.state().operand(index).object().expect("it was checked");
    WideText, Wanted::Type(Type::String), |call, index| text_of(call, *call.state().operand(index));
}

/// Returns the operand `index` as a [`Value`], which has a copy of any string.
#[inline]
fn value_of<H>(call: &Call<H>, index: usize) -> Value {
    let slot = call.state().operand(index).copied();
    Value::of(slot).unwrap_or_else(|_| text_of(call, slot).into())
}

/// Returns the bytes of a string, and counts their length against the limit on work, which bounds a run's slow
/// operations. If that is exceeded, the script's next host call faults.
#[inline]
fn charged_bytes<H>(call: &Call<H>, text: StringId) -> &[u8] {
    let bytes = call.state().strings.heap.get(text);
    call.state().core.work().charge(bytes.len());
    bytes
}

/// Returns the text of an operand, which is formatted if it is not a string.
fn text_of<H>(call: &Call<H>, slot: Slot) -> WideText {
    if slot.ty == Type::String {
        return WideText::from_bytes(charged_bytes(call, slot.text()));
    }
    let mut text = String::new();
    guesses::write_text(&mut text, slot);
    text.as_str().into()
}

impl<H> Answer<Call<H>> for () {
    const TYPE: Option<Wanted> = None;

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<Progress, Failure> {
        Ok(Progress::Done)
    }
}

impl<H> Answer<Call<H>> for Progress {
    const TYPE: Option<Wanted> = None;

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<Progress, Failure> {
        Ok(self)
    }
}
