//! Values as the host holds them.

use scriptlift_common::host::{Answer, HostCall, Parameter};
use scriptlift_runtime::Text;

use crate::fault::Failure;
use crate::slot::{Slot, Tag, Types};
use crate::world::World;
use crate::{Call, Error, Function, ValueRef, ops};

/// A script's value.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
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
    String(Text),
    /// The key of a localised string: `&"KEY"`.
    Localized(Text),
    /// The [`hash`](crate::hash) of a dvar's name.
    Hash(u32),
    /// A function.
    Function(Function),
    /// An animation.
    Animation(Box<Animation>),
    /// A struct or an entity.
    Object(Object),
    /// An array.
    Array(Array),
}

/// An animation, which scripts only pass around.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Animation {
    /// The name of the animation tree that lists the animation.
    pub tree: Text,
    /// The animation's own name.
    pub name: Text,
}

/// A handle to a struct or an entity of one machine.
///
/// A handle does not keep a struct alive once scripts run again, unless it is [pinned](crate::Store::pin). Using a
/// handle whose object has been freed gives [`Error::Stale`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    index: u32,
    generation: u32,
}

/// A handle to an array of one machine. Unless the array is [pinned](crate::Store::pin), scripts that run later may
/// change it or free it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Array {
    index: u32,
    generation: u32,
}

scriptlift_common::handle_bits!(Object);
scriptlift_common::handle_bits!(Array);

impl World {
    /// Returns the host's handle for the object at a heap index.
    #[inline]
    pub(crate) fn object(&self, index: u32) -> Object {
        Object { index, generation: self.heap.objects.generation(index) }
    }

    /// Returns the host's handle for the array at a heap index.
    #[inline]
    pub(crate) fn array(&self, index: u32) -> Array {
        Array { index, generation: self.heap.arrays.generation(index) }
    }

    /// Returns the heap index of the object that a handle refers to, unless the handle is stale.
    #[inline]
    pub(crate) fn find_object(&self, object: Object) -> Result<u32, Error> {
        let is_live = self.heap.objects.holds(object.index) && self.object(object.index) == object;
        if is_live { Ok(object.index) } else { Err(Error::Stale) }
    }

    /// Returns the heap index of the array that a handle refers to, unless the handle is stale.
    pub(crate) fn find_array(&self, array: Array) -> Result<u32, Error> {
        let is_live = self.heap.arrays.holds(array.index) && self.array(array.index) == array;
        if is_live { Ok(array.index) } else { Err(Error::Stale) }
    }

    /// Returns a function's number, unless the program has no such function.
    pub(crate) fn find_function(&self, Function(function): Function) -> Result<u32, Error> {
        if (function as usize) < self.routes.len() { Ok(function) } else { Err(Error::Stale) }
    }

    /// Converts a slot to the value that the host sees, copying any text.
    #[inline]
    pub(crate) fn value_of(&self, slot: Slot) -> Value {
        self.value_ref_of(slot).into()
    }
}

impl<H> HostCall for Call<H> {
    type Type = Types;
    type Raw = Slot;
    type Failure = Failure;
}

impl<H> Parameter<Call<H>> for Value {
    const TYPE: Types = Types::ANY;

    fn read(call: &Call<H>, index: usize) -> Self {
        call.state().world().value_of(call.parameter(index))
    }
}

/// Makes Rust types usable as values, parameters and results. Each row has a Rust type, its variant of [`Value`], the
/// script types that such a parameter accepts, and the code that reads it from a slot. A row is written
/// `Type, Variant, types, |world, slot| value;`. `Option<Type>` also becomes a parameter, which accepts undefined, and
/// a result.
macro_rules! conversions {
    ($($ty:ty, $variant:ident, $types:expr, |$world:pat_param, $slot:ident| $read:expr;)*) => {$(
        impl From<$ty> for Value {
            #[inline]
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }

        impl<H> Parameter<Call<H>> for $ty {
            const TYPE: Types = $types;

            #[inline]
            fn read(call: &Call<H>, index: usize) -> Self {
                let ($world, $slot) = (call.state().world(), call.parameter(index));
                $read
            }
        }

        impl<H> Parameter<Call<H>> for Option<$ty> {
            const TYPE: Types = Types($types.0 | Types::UNDEFINED.0);

            #[inline]
            fn read(call: &Call<H>, index: usize) -> Self {
                call.parameter(index).is_defined().then(|| <$ty>::read(call, index))
            }
        }

        answers!($ty, Option<$ty>);
    )*};
}

/// Makes Rust types that convert to [`Value`] usable as the results of host functions. It implements [`Answer`] for
/// each type in a comma-separated list.
macro_rules! answers {
    ($($ty:ty),*) => {$(
        impl<H> Answer<Call<H>> for $ty {
            const TYPE: Option<Types> = None;

            #[inline]
            fn write(self, call: &mut Call<H>) -> Result<Slot, Failure> {
                ValueRef::from(&Value::from(self)).write(call)
            }
        }
    )*};
}

conversions! {
    bool, Int, Types::NUMBER, |_, slot| ops::truth(slot).unwrap_or_default();
    i32, Int, Types::INT, |_, slot| slot.word as i32;
    f32, Float, Types::NUMBER, |_, slot| slot.as_number().unwrap_or_default();
    [f32; 3], Vector, Types::VECTOR, |_, slot| slot.as_vector().unwrap_or_default();
    Text, String, Types::TEXT, |world, slot| ops::text::of(&world.heap, slot).unwrap_or_default();
    Function, Function, Types::of(&[Tag::Function]), |_, slot| Function(slot.word);
    Object, Object, Types::OBJECT, |world, slot| world.object(slot.word);
    Array, Array, Types::ARRAY, |world, slot| world.array(slot.word);
}

impl<H> Answer<Call<H>> for () {
    const TYPE: Option<Types> = None;

    #[inline]
    fn write(self, _: &mut Call<H>) -> Result<Slot, Failure> {
        Ok(Slot::UNDEFINED)
    }
}

answers!(Value, String);

impl<H> Answer<Call<H>> for &'static str {
    const TYPE: Option<Types> = None;

    #[inline]
    fn write(self, call: &mut Call<H>) -> Result<Slot, Failure> {
        ValueRef::String(self.as_bytes()).write(call)
    }
}

impl From<()> for Value {
    #[inline]
    fn from((): ()) -> Self {
        Self::Undefined
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Undefined, Into::into)
    }
}
