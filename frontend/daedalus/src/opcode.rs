//! The instruction set, as it is encoded.

scriptlift_common::opcodes! {
    0 Add "add" None,
    1 Sub "sub" None,
    2 Mul "mul" None,
    3 Div "div" None,
    4 Mod "mod" None,
    5 BitOr "or" None,
    6 BitAnd "andb" None,
    7 Lt "lt" None,
    8 Gt "gt" None,
    9 StoreInt "movi" None,
    11 Or "orr" None,
    12 And "and" None,
    13 Shl "lsl" None,
    14 Sar "lsr" None,
    15 Le "lte" None,
    16 Eq "eq" None,
    17 Ne "neq" None,
    18 Ge "gte" None,
    19 AddTo "addmovi" None,
    20 SubFrom "submovi" None,
    21 MulBy "mulmovi" None,
    22 DivBy "divmovi" None,
    30 Plus "plus" None,
    31 Negate "negate" None,
    32 Not "not" None,
    33 Complement "cmpl" None,
    45 Nop "nop" None,
    60 Return "rsr" None,
    61 Call "bl" Address,
    62 CallExternal "be" Symbol,
    64 PushInt "pushi" Int,
    65 Push "pushv" Symbol,
    67 PushInstance "pushvi" Symbol,
    70 StoreText "movs" None,
    71 StoreTextAddress "movss" None,
    72 StoreFunction "movvf" None,
    73 StoreFloat "movf" None,
    74 StoreObject "movvi" None,
    75 Jump "b" Address,
    76 JumpIfZero "bz" Address,
    80 SetCurrent "gmovi" Symbol,
    245 PushElement "pushvv" Element,
}

/// The kind of operand that follows an opcode in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OperandKind {
    None,
    /// An `i32`.
    Int,
    /// A `u32` address in the code.
    Address,
    /// A `u32` index of a symbol.
    Symbol,
    /// A symbol, and a `u8` index of one of its elements.
    Element,
}

impl OperandKind {
    /// Returns the operand's size in bytes.
    const fn size(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Int | Self::Address | Self::Symbol => 4,
            Self::Element => 5,
        }
    }
}
