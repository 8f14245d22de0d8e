//! The VM's own builtins, which need no game, and the opcodes that act like them.

mod arrays;
mod distinct;
mod dvars;
mod invocation;
mod maths;
mod sort;
mod strings;
mod system;

pub(crate) use self::invocation::Invocation;
use crate::ops::text;
use crate::slot::{Slot, Tag};
use crate::{FaultKind, work};

type Outcome = Result<Slot, FaultKind>;

/// Defines [`Builtin`] and its methods. A row has the form `Variant "name" -> TYPES = function,`: a variant, its name
/// in scripts, the `Types` constant for its result if it does not fail, and the function that runs it. Rows in the
/// `functions` block can be found by name, and those in the `opcodes` block cannot.
macro_rules! builtins {
    (
        opcodes { $($opcode:ident $opcode_name:literal -> $opcode_result:ident = $opcode_function:expr,)* }
        functions { $($variant:ident $name:literal -> $result:ident = $function:expr,)* }
    ) => {
        /// A builtin function that the VM implements itself, or an opcode that acts like one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub(crate) enum Builtin {
            $($opcode,)*
            $($variant,)*
        }

        impl Builtin {
            pub(crate) const COUNT: usize = [$($opcode_name,)* $($name,)*].len();

            #[cfg(feature = "generate")]
            pub(crate) const NAMES: &[&str] = &[$($name),*];

            /// Returns the builtin function of a name. Those that are opcodes cannot be found by name.
            pub(crate) fn named(name: &[u8]) -> Option<Self> {
                match str::from_utf8(name).ok()? {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Returns the builtin's name in scripts.
            pub(crate) fn name(self) -> &'static str {
                [$($opcode_name,)* $($name,)*][self as usize]
            }

            /// Returns the types that the result can have if the call does not fail.
            pub(crate) fn result(self) -> crate::slot::Types {
                [$(crate::slot::Types::$opcode_result,)* $(crate::slot::Types::$result,)*][self as usize]
            }

            /// Runs the builtin on the arguments of `call`, and returns its result.
            #[inline]
            pub(crate) fn run(self, call: &mut Invocation<'_, '_>) -> Outcome {
                const FUNCTIONS: &[fn(&mut Invocation<'_, '_>) -> Outcome] =
                    &[$($opcode_function,)* $($function,)*];
                FUNCTIONS[self as usize](call)
            }
        }
    };
}

builtins! {
    opcodes {
        Vector "vector" -> VECTOR = |call| Ok([call.number(0)?, call.number(1)?, call.number(2)?].into()),
        VectorScale "vectorscale" -> VECTOR = |call| Ok(maths::scaled(call.vector(0)?, call.number(1)?).into()),
        Forward "anglestoforward" -> VECTOR = |call| Ok(maths::axes(call.vector(0)?)[0].into()),
        Right "anglestoright" -> VECTOR = |call| Ok(maths::axes(call.vector(0)?)[1].into()),
        Up "anglestoup" -> VECTOR = |call| Ok(maths::axes(call.vector(0)?)[2].into()),
        Angles "vectortoangles" -> VECTOR = maths::angles,
        ClampAngle "angleclamp180" -> FLOAT = |call| Ok(maths::signed_angle(call.number(0)?).into()),
        Abs "abs" -> FLOAT = |call| Ok(crate::guesses::extreme(call.number(0)?.abs())),
        Time "gettime" -> INT = |call| Ok(call.exec.world().milliseconds.into()),
        Dvar "getdvar" -> STRING = dvars::get,
        DvarInt "getdvarint" -> INT = dvars::get_int,
        DvarFloat "getdvarfloat" -> FLOAT = |call| Ok(text::to_float(&dvars::text(call)?).into()),
        DvarVector "getdvarvector" -> VECTOR = |call| Ok(dvars::floats::<3>(call)?.into()),
        DvarRed "getdvarcolorred" -> FLOAT = |call| Ok(dvars::floats::<4>(call)?[0].into()),
        DvarGreen "getdvarcolorgreen" -> FLOAT = |call| Ok(dvars::floats::<4>(call)?[1].into()),
        DvarBlue "getdvarcolorblue" -> FLOAT = |call| Ok(dvars::floats::<4>(call)?[2].into()),
        DvarAlpha "getdvarcoloralpha" -> FLOAT = |call| Ok(dvars::floats::<4>(call)?[3].into()),
        FirstKey "getfirstarraykey" -> TEXT = arrays::first_key,
        NextKey "getnextarraykey" -> TEXT = arrays::next_key,
    }
    functions {
        Print "print" -> UNDEFINED = |call| system::print(call, b""),
        PrintLine "println" -> UNDEFINED = |call| system::print(call, b"\n"),
        Assert "assert" -> UNDEFINED = system::assert,
        AssertMessage "assertmsg" -> UNDEFINED = |call| system::fail(call, 0),
        GetFunction "getfunction" -> ANY = system::get_function,
        ReplaceFunction "replacefunc" -> UNDEFINED = system::replace_function,
        BypassOnce "disabledetouronce" -> UNDEFINED = system::bypass_once,
        ResetTimeout "resettimeout" -> UNDEFINED = system::reset_loop_guard,
        SpawnStruct "spawnstruct" -> OBJECT = |call| Ok(call.heap().new_object(Default::default(), 0)),
        IsString "isstring" -> INT = |call| call.is(Tag::String),
        IsInt "isint" -> INT = |call| call.is(Tag::Int),
        IsFloat "isfloat" -> INT = |call| call.is(Tag::Float),
        IsVector "isvec" -> INT = |call| call.is(Tag::Vector),
        IsArray "isarray" -> INT = |call| call.is(Tag::Array),

        SetDvar "setdvar" -> UNDEFINED = |call| dvars::set(call, |call| call.text_or_key(1)),
        SetDvarBool "setdvarbool" -> UNDEFINED = |call| dvars::set(call, dvars::truth),
        SetDvarInt "setdvarint" -> UNDEFINED = |call| dvars::set(call, dvars::int),
        SetDvarFloat "setdvarfloat" -> UNDEFINED = |call| dvars::set(call, dvars::float),
        DebugDvar "getdebugdvar" -> STRING = dvars::get,
        DebugDvarInt "getdebugdvarint" -> INT = dvars::get_int,

        Int "int" -> INT = |call| Ok(maths::to_int(call, 0)?.into()),
        Float "float" -> FLOAT = |call| Ok(maths::to_float(call, 0)?.into()),
        BitCount "getminbitcountfornum" -> INT = maths::bit_count,
        Lerp "lerpfloat" -> FLOAT = maths::lerp,
        Track "difftrack" -> FLOAT_OR_VECTOR = maths::track,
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
        NearestOnSegment "pointonsegmentnearesttopoint" -> VECTOR = maths::nearest_on_segment,
        Rotate "rotatepoint" -> VECTOR = maths::rotate,
        AngleFromZero "absangleclamp180" -> FLOAT = maths::angle_from_zero,
        PositiveAngle "absangleclamp360" -> FLOAT = |call| Ok(maths::positive_angle(call.number(0)?).into()),
        LerpAngle "anglelerp" -> FLOAT = maths::lerp_angle,
        RandomInt "randomint" -> INT = maths::random_int,
        RandomIntRange "randomintrange" -> INT = maths::random_int_range,
        RandomFloat "randomfloat" -> FLOAT = |call| maths::random_float(call, 0.0, call.number(0)?),
        RandomFloatRange "randomfloatrange" -> FLOAT = maths::random_float_range,

        IsSubstring "issubstr" -> INT = strings::contains,
        Lower "tolower" -> STRING = |call| call.text(0).map(|text| call.heap().string(&text.to_ascii_lowercase())),
        Upper "toupper" -> STRING = |call| call.text(0).map(|text| call.heap().string(&text.to_ascii_uppercase())),
        Substring "getsubstr" -> STRING = strings::part,
        Tokens "strtok" -> ARRAY = strings::tokens,
        Split "splitargs" -> ARRAY = strings::split_at_spaces,
        Localize "istring" -> LOCALIZED = strings::localize,

        Array "array" -> ARRAY = arrays::of_arguments,
        Keys "getarraykeys" -> ARRAY = arrays::keys,
        Copy "arraycopy" -> ARRAY = arrays::copy,
        IsInArray "isinarray" -> INT = arrays::contains,
        RemoveValue "arrayremovevalue" -> UNDEFINED = arrays::remove_value,
        RemoveIndex "arrayremoveindex" -> UNDEFINED = arrays::remove_index,
        Insert "arrayinsert" -> UNDEFINED = arrays::insert,
        Combine "arraycombine" -> ARRAY = arrays::combine,
        Sort "arraysort" -> ARRAY = sort::by_distance,
    }
}

impl Builtin {
    /// Returns the fixed cost of a call, in units of [work], which count against the run's budget. The cost of its
    /// strings and elements is added to that.
    #[inline(always)]
    pub(crate) fn base_work(self) -> usize {
        match self {
            // Native code has inline cases for these, which could not be charged.
            Self::Vector
            | Self::VectorScale
            | Self::Abs
            | Self::Time
            | Self::FirstKey
            | Self::NextKey
            | Self::IsString
            | Self::IsInt
            | Self::IsFloat
            | Self::IsVector
            | Self::IsArray
            | Self::Int
            | Self::Float
            | Self::Min
            | Self::Max
            | Self::SquareRoot
            | Self::Dot
            | Self::Length
            | Self::LengthSquared
            | Self::Distance
            | Self::DistanceSquared
            | Self::FlatDistance
            | Self::FlatDistanceSquared => 0,
            Self::Forward | Self::Right | Self::Up | Self::Rotate => 6 * work::TRANSCENDENTAL,
            Self::Angles | Self::Sine | Self::Cosine | Self::Tangent | Self::Power => {
                work::BUILTIN + 2 * work::TRANSCENDENTAL
            }
            // The remainder of a huge angle takes a step for each bit of its exponent.
            Self::ClampAngle | Self::LerpAngle => work::BUILTIN + 4 * work::TRANSCENDENTAL,
            Self::SpawnStruct
            | Self::Array
            | Self::Keys
            | Self::Copy
            | Self::Combine
            | Self::Sort
            | Self::Tokens
            | Self::Split => work::BUILTIN + work::ALLOCATION,
            _ => work::BUILTIN,
        }
    }
}
