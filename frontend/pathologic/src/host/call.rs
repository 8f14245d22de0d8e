//! What a native sees of its call, and the types that it can take and return.

use scriptlift_common::host::{Answer, HostCall, Parameter};
use scriptlift_runtime::{StackTrace, StringId};

use crate::fault::Failure;
use crate::machine::Wanted;
use crate::slot::Slot;
use crate::{Call, Instance, Native, Object, Poll, Progress, Type, Value, WideText, guesses, ops};

/// An argument of the native call in progress, by reference. It must not be kept past that call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument(usize);

impl<H: 'static> Call<H> {
    /// The instance that is calling.
    pub fn instance(&self) -> Instance {
        self.state().script().instance
    }

    /// The native that it calls; none in an override, or in a [query for a method](crate::Store::on_has_method).
    #[inline]
    pub fn native(&self) -> Option<&Native> {
        self.state().site().map(|site| &self.program().natives[site.native as usize])
    }

    /// The name of that native. It is empty in an override, and in a query for a method.
    pub fn name(&self) -> &[u8] {
        self.native().map_or(&[], Native::name)
    }

    /// The object whose method it calls.
    pub fn receiver(&self) -> Option<Object> {
        self.native()
            .filter(|native| native.is_method)
            .and_then(|_| self.state().operand(0).object())
    }

    /// The arguments, without a method's receiver.
    #[inline]
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Argument> + use<H> {
        let state = self.state();
        (state.site().is_some_and(|site| site.is_method).into()..state.operand_count())
            .map(Argument)
    }

    /// An argument's type.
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

    /// The UTF-16 units of an argument that is a string, without a copy.
    #[inline]
    pub fn text(&self, argument: Argument) -> Option<impl ExactSizeIterator<Item = u16> + Clone> {
        let slot = self.state().operand(self.index_of(argument));
        let bytes = (slot.ty == Type::String).then(|| charged_bytes(self, slot.text()))?;
        Some(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes))
    }

    /// Writes a string to an argument as [`set`](Self::set) does, without allocating one.
    pub fn set_text(&mut self, argument: Argument, units: impl IntoIterator<Item = u16>) {
        let operand = self.index_of(argument);
        self.state_mut().set_operand_text(operand, units.into_iter());
    }

    #[inline]
    fn index_of(&self, Argument(index): Argument) -> usize {
        assert!(
            index < self.state().operand_count(),
            "an `Argument` belongs to the call that gave it"
        );
        index
    }

    /// None the first time; after [`Progress::Wait`], how the wait stands.
    #[inline]
    pub fn poll(&self) -> Option<Poll> {
        self.state().poll()
    }

    /// The instance's active calls and handlers.
    pub fn stack_trace(&self) -> StackTrace {
        self.state().stack_trace(self.state().scripts.selected_place())
    }
}

impl<H> HostCall for Call<H> {
    type Type = Wanted;
    type Raw = Progress;
    type Failure = Failure;
}

/// An operand that has been checked against `ty`, as that type.
#[inline(always)]
fn converted<H>(call: &Call<H>, index: usize, ty: Type) -> Slot {
    let slot = call.state().operand(index);
    if slot.ty == ty { slot.copied() } else { convert(slot, ty) }
}

#[cold]
fn convert(slot: &Slot, ty: Type) -> Slot {
    ops::convert_plain(*slot, ty).unwrap_or(Slot::new(ty))
}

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

#[inline]
fn value_of<H>(call: &Call<H>, index: usize) -> Value {
    let slot = call.state().operand(index).copied();
    Value::of(slot).unwrap_or_else(|_| text_of(call, slot).into())
}

/// The bytes of a string. The script's next host call faults if reading them takes the work past its limit.
#[inline]
fn charged_bytes<H>(call: &Call<H>, text: StringId) -> &[u8] {
    let bytes = call.state().strings.heap.get(text);
    call.state().core.work().charge(bytes.len());
    bytes
}

/// The text of an operand.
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
