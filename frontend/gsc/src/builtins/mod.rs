//! The builtins that need no game, and the opcodes that act like them.

mod arrays;
mod maths;
mod strings;
mod system;

use scriptlift_runtime::Text;

use crate::FaultKind;
use crate::heap::Heap;
use crate::interp::Exec;
use crate::ops::text;
use crate::slot::{Slot, Tag};

type Outcome = Result<Slot, FaultKind>;

/// A call whose arguments are on top of the stack, the first uppermost.
pub(crate) struct Invocation<'a, 'e> {
    pub(crate) exec: &'a mut Exec<'e>,
    pub(crate) count: u32,
}

impl Invocation<'_, '_> {
    #[inline]
    fn get(&self, index: u32) -> Slot {
        if index < self.count { self.exec.peek(index) } else { Slot::UNDEFINED }
    }

    fn all(&self) -> Vec<Slot> {
        (0..self.count).map(|index| self.get(index)).collect()
    }

    #[inline]
    fn number(&self, index: u32) -> Result<f32, FaultKind> {
        self.get(index).as_number()
    }

    #[inline]
    fn int(&self, index: u32) -> Result<i32, FaultKind> {
        self.get(index).as_int()
    }

    /// An int that may be left out.
    fn int_or(&self, index: u32, default: i32) -> Result<i32, FaultKind> {
        if index < self.count { self.int(index) } else { Ok(default) }
    }

    #[inline]
    fn vector(&self, index: u32) -> Result<[f32; 3], FaultKind> {
        self.get(index).as_vector()
    }

    #[inline]
    fn array(&self, index: u32) -> Result<u32, FaultKind> {
        self.get(index).expect(Tag::Array)
    }

    fn text(&self, index: u32) -> Result<Text, FaultKind> {
        text::of(&self.exec.world().heap, self.get(index))
    }

    #[inline]
    fn heap(&mut self) -> &mut Heap {
        &mut self.exec.world_mut().heap
    }

    /// Whether the first argument has a tag.
    fn is(&self, tag: Tag) -> Outcome {
        if self.count > 0 { Ok((self.get(0).tag == tag).into()) } else { Err(FaultKind::Type) }
    }
}

/// Each row has a variant, a name unless it is an opcode, the types of its result if it does not
/// fail, and its function.
macro_rules! builtins {
    ($($variant:ident $($name:literal)? -> $result:ident = $function:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Builtin {
            $($variant,)*
        }

        impl Builtin {
            #[cfg(feature = "generate")]
            pub(crate) const NAMES: &[&str] = &[$($($name,)?)*];

            pub(crate) fn named(name: &[u8]) -> Option<Self> {
                match str::from_utf8(name).ok()? {
                    $($($name => Some(Self::$variant),)?)*
                    _ => None,
                }
            }

            pub(crate) fn result(self) -> crate::slot::Types {
                [$(crate::slot::Types::$result),*][self as usize]
            }

            #[inline]
            pub(crate) fn run(self, call: &mut Invocation<'_, '_>) -> Outcome {
                const FUNCTIONS: &[fn(&mut Invocation<'_, '_>) -> Outcome] = &[$($function),*];
                FUNCTIONS[self as usize](call)
            }
        }
    };
}

builtins! {
    Vector -> VECTOR = |call| Ok([call.number(0)?, call.number(1)?, call.number(2)?].into()),
    VectorScale -> VECTOR = |call| Ok(maths::scaled(call.vector(0)?, call.number(1)?).into()),
    Forward -> VECTOR = |call| Ok(maths::axes(call.vector(0)?)[0].into()),
    Right -> VECTOR = |call| Ok(maths::axes(call.vector(0)?)[1].into()),
    Up -> VECTOR = |call| Ok(maths::axes(call.vector(0)?)[2].into()),
    Angles -> VECTOR = maths::angles,
    ClampAngle -> FLOAT = maths::clamp_angle,
    Abs -> FLOAT = |call| Ok(crate::guesses::extreme(call.number(0)?.abs())),
    Time -> INT = |call| Ok(call.exec.world().milliseconds().into()),
    Dvar -> STRING = |call| system::dvar(call).map(|text| call.heap().string(&text)),
    DvarInt -> INT = |call| Ok(text::to_int(&system::dvar(call)?).into()),
    DvarFloat -> FLOAT = |call| Ok(text::to_float(&system::dvar(call)?).into()),
    DvarVector -> VECTOR = |call| Ok(system::dvar_floats::<3>(call)?.into()),
    DvarRed -> FLOAT = |call| Ok(system::dvar_floats::<4>(call)?[0].into()),
    DvarGreen -> FLOAT = |call| Ok(system::dvar_floats::<4>(call)?[1].into()),
    DvarBlue -> FLOAT = |call| Ok(system::dvar_floats::<4>(call)?[2].into()),
    DvarAlpha -> FLOAT = |call| Ok(system::dvar_floats::<4>(call)?[3].into()),
    FirstKey -> TEXT = arrays::first_key,
    NextKey -> TEXT = arrays::next_key,

    Print "print" -> UNDEFINED = |call| system::print(call, b""),
    PrintLine "println" -> UNDEFINED = |call| system::print(call, b"\n"),
    Assert "assert" -> UNDEFINED = |call| if call.int(0)? == 0 { system::fail(call, 1) } else { Ok(Slot::UNDEFINED) },
    AssertMessage "assertmsg" -> UNDEFINED = |call| system::fail(call, 0),
    SetDvar "setdvar" -> UNDEFINED = system::set_dvar,
    GetFunction "getfunction" -> ANY = system::get_function,
    ReplaceFunction "replacefunc" -> UNDEFINED = system::replace_function,
    SpawnStruct "spawnstruct" -> OBJECT = |call| Ok(call.heap().new_object(Default::default(), 0)),
    IsString "isstring" -> INT = |call| call.is(Tag::String),
    IsInt "isint" -> INT = |call| call.is(Tag::Int),
    IsFloat "isfloat" -> INT = |call| call.is(Tag::Float),
    IsVector "isvec" -> INT = |call| call.is(Tag::Vector),
    IsArray "isarray" -> INT = |call| call.is(Tag::Array),

    Int "int" -> INT = maths::int,
    Float "float" -> FLOAT = maths::float,
    Min "min" -> FLOAT = |call| maths::pick(call, |a, b| b < a),
    Max "max" -> FLOAT = |call| maths::pick(call, |a, b| a < b),
    Floor "floor" -> FLOAT = |call| Ok(call.number(0)?.floor().into()),
    Ceiling "ceil" -> FLOAT = |call| Ok(call.number(0)?.ceil().into()),
    SquareRoot "sqrt" -> FLOAT = |call| Ok(call.number(0)?.sqrt().into()),
    Power "pow" -> FLOAT = |call| Ok((f64::from(call.number(0)?).powf(call.number(1)?.into()) as f32).into()),
    Logarithm "log" -> FLOAT = |call| Ok(maths::through(f64::ln, call.number(0)?).into()),
    Sine "sin" -> FLOAT = |call| Ok(maths::sine_and_cosine(call.number(0)?).0.into()),
    Cosine "cos" -> FLOAT = |call| Ok(maths::sine_and_cosine(call.number(0)?).1.into()),
    Tangent "tan" -> FLOAT = maths::tangent,
    ArcSine "asin" -> FLOAT = |call| maths::inverse(call, f64::asin, 1.0),
    ArcCosine "acos" -> FLOAT = |call| maths::inverse(call, f64::acos, 1.0),
    ArcTangent "atan" -> FLOAT = |call| maths::inverse(call, f64::atan, f32::INFINITY),
    Dot "vectordot" -> FLOAT = |call| Ok(maths::dot(call.vector(0)?, call.vector(1)?).into()),
    Cross "vectorcross" -> VECTOR = maths::cross,
    Length "length" -> FLOAT = |call| Ok(maths::square(call.vector(0)?).sqrt().into()),
    LengthSquared "lengthsquared" -> FLOAT = |call| Ok(maths::square(call.vector(0)?).into()),
    Distance "distance" -> FLOAT = |call| Ok(maths::square_between(call, 3)?.sqrt().into()),
    DistanceSquared "distancesquared" -> FLOAT = |call| Ok(maths::square_between(call, 3)?.into()),
    FlatDistance "distance2d" -> FLOAT = |call| Ok(maths::square_between(call, 2)?.sqrt().into()),
    FlatDistanceSquared "distance2dsquared" -> FLOAT = |call| Ok(maths::square_between(call, 2)?.into()),
    Normalize "vectornormalize" -> VECTOR = maths::normalize,
    RandomInt "randomint" -> INT = |call| maths::random_int(call, 0, call.int(0)?),
    RandomIntRange "randomintrange" -> INT = |call| maths::random_int(call, call.int(0)?, call.int(1)?),
    RandomFloat "randomfloat" -> FLOAT = |call| maths::random_float(call, 0.0, call.number(0)?),
    RandomFloatRange "randomfloatrange" -> FLOAT = maths::random_float_range,

    IsSubstring "issubstr" -> INT = strings::contains,
    Lower "tolower" -> STRING = |call| call.text(0).map(|text| call.heap().string(&text.to_ascii_lowercase())),
    Upper "toupper" -> STRING = |call| call.text(0).map(|text| call.heap().string(&text.to_ascii_uppercase())),
    Substring "getsubstr" -> STRING = strings::part,
    Tokens "strtok" -> ARRAY = strings::tokens,

    Array "array" -> ARRAY = arrays::of_arguments,
    Keys "getarraykeys" -> ARRAY = arrays::keys,
    Copy "arraycopy" -> ARRAY = arrays::copy,
    IsInArray "isinarray" -> INT = arrays::contains,
    RemoveValue "arrayremovevalue" -> UNDEFINED = arrays::remove_value,
    RemoveIndex "arrayremoveindex" -> UNDEFINED = arrays::remove_index,
    Insert "arrayinsert" -> UNDEFINED = arrays::insert,
    Combine "arraycombine" -> ARRAY = arrays::combine,
}
