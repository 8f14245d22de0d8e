//! The instruction set, as it is encoded.

scriptlift_common::opcodes! {
    0 Nop "nop" None,
    1 Mul "imul" None,
    2 Neg "ineg" None,
    3 Rem "irem" None,
    4 Sub "isub" None,
    5 Div "idiv" None,
    6 Add "iadd" None,
    7 Concat "aadd" None,
    8 Goto "goto" Target,
    9 IfZero "ifeq" Target,
    10 IfNonZero "ifne" Target,
    11 IfSameText "if_acmpeq" Target,
    12 IfOtherText "if_acmpne" Target,
    13 IfEq "if_icmpeq" Target,
    14 IfGt "if_icmpgt" Target,
    15 IfLt "if_icmplt" Target,
    16 IfLe "if_icmple" Target,
    17 IfGe "if_icmpge" Target,
    18 IfNe "if_icmpne" Target,
    19 ReturnInt "ireturn" None,
    20 ReturnText "areturn" None,
    21 Return "return" None,
    22 LoadText "aload" Local,
    23 StoreText "astore" Local,
    24 LoadInt "iload" Local,
    25 StoreInt "istore" Local,
    26 PushInt "ldc_int" Constant,
    27 Push0 "iconst_0" None,
    28 Push1 "iconst_1" None,
    29 Push2 "iconst_2" None,
    30 Push3 "iconst_3" None,
    31 Push4 "iconst_4" None,
    32 Push5 "iconst_5" None,
    33 PushText "ldc_string" Constant,
    34 Dup "dup" None,
    35 Pop "pop" None,
    36 Call "call" Constant,
    37 SetModel "setint_mdl" None,
    38 SetParticle "setint_particle" None,
    39 SetPlayer "setint_ply" None,
    40 SetLight "setint_light" None,
    41 SetCamera "setint_cam" None,
    42 Sleep "sleep" None,
    43 SleepUntilTriggered "sleep_trig" None,
    44 IntToText "cast_inttostring" None,
    45 TextToInt "cast_stringtoint" None,
    46 BoolToText "cast_booltostring" None,
}

/// The kind of operand that follows an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OperandKind {
    None,
    /// A `u16` local, counted from 1.
    Local,
    /// A `u32` address.
    Target,
    /// A `u32` index of a constant.
    Constant,
}

impl OperandKind {
    /// Returns the operand's size in bytes.
    const fn size(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Local => 2,
            Self::Target | Self::Constant => 4,
        }
    }
}

/// The kind of thing that a `setint` addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A model: `TYPE_MDL` in the original.
    Model,
    /// A particle system: `TYPE_PARTICLE` in the original.
    Particle,
    /// A player: `TYPE_PLY` in the original.
    Player,
    /// A light: `TYPE_LIGHT` in the original.
    Light,
    /// A camera: `TYPE_CAMERA` in the original.
    Camera,
}

impl Target {
    /// All targets, in the order of their opcodes.
    pub(crate) const ALL: [Self; 5] =
        [Self::Model, Self::Particle, Self::Player, Self::Light, Self::Camera];

    /// Returns the `setint` opcode for this kind of target. Those opcodes are consecutive, in the order of the
    /// variants.
    pub(crate) fn opcode(self) -> Opcode {
        Opcode::ALL[Opcode::SetModel as usize + self as usize]
    }
}
