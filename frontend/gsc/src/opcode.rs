//! The opcodes that compilers write. The numbers in between never occur in a file.

/// What follows an opcode. Every field is aligned to its size, counting from the file's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Bare,
    Byte,
    /// A byte that counts a function's locals from the last.
    Local,
    Short,
    /// A 32-bit int. If an animation tree lists its offset, it stands for that tree's number instead.
    Int,
    Float,
    Hash,
    Vector,
    /// Two bytes of filler, which the string fixups list.
    Literal,
    /// Two bytes of filler for a field's name, which the string fixups list.
    Field,
    /// A count, and that many names.
    Names,
    /// A word of filler, which an animation tree lists.
    Animation,
    /// A word of filler. The imports list the opcode.
    Function,
    /// A byte of filler and then a word of filler. The imports list the opcode.
    Call,
    /// A signed 16-bit distance, counted from the operand's end.
    Jump,
    /// Four bytes that lead to a table.
    Switch,
}

/// Declares [`Opcode`] and its methods. A row such as `0x00 End Bare,` has the opcode's byte, its variant, which is
/// also its mnemonic, and the variant of [`Layout`] that describes its operand.
macro_rules! opcodes {
    ($($byte:literal $name:ident $layout:ident,)*) => {
        /// An opcode, as the file encodes it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        #[allow(non_camel_case_types, reason = "the names that every GSC tool uses")]
        pub(crate) enum Opcode {
            $($name = $byte,)*
        }

        impl Opcode {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            /// Returns the opcode that a byte encodes, if any.
            pub(crate) fn from_byte(byte: u8) -> Option<Self> {
                match byte {
                    $($byte => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// Returns the opcode's name in listings.
            pub(crate) fn mnemonic(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// Returns the form of the operand that follows the opcode.
            pub(crate) fn layout(self) -> Layout {
                match self {
                    $(Self::$name => Layout::$layout,)*
                }
            }
        }
    };
}

opcodes! {
    0x00 End Bare,
    0x01 Return Bare,
    0x02 GetUndefined Bare,
    0x03 GetZero Bare,
    0x04 GetByte Byte,
    0x05 GetNegByte Byte,
    0x06 GetUnsignedShort Short,
    0x07 GetNegUnsignedShort Short,
    0x08 GetInteger Int,
    0x09 GetFloat Float,
    0x0a GetString Literal,
    0x0b GetIString Literal,
    0x0c GetVector Vector,
    0x0d GetLevelObject Bare,
    0x0e GetAnimObject Bare,
    0x0f GetSelf Bare,
    0x10 GetLevel Bare,
    0x11 GetGame Bare,
    0x12 GetAnim Bare,
    0x13 GetAnimation Animation,
    0x14 GetGameRef Bare,
    0x15 GetFunction Function,
    0x17 SafeCreateLocalVariables Names,
    0x19 EvalLocalVariableCached Local,
    0x1a EvalArray Bare,
    0x1c EvalArrayRef Bare,
    0x1d ClearArray Bare,
    0x1e EmptyArray Bare,
    0x1f GetSelfObject Bare,
    0x20 EvalFieldVariable Field,
    0x21 EvalFieldVariableRef Field,
    0x22 ClearFieldVariable Field,
    0x24 SafeSetWaittillVariableFieldCached Local,
    0x25 ClearParams Bare,
    0x26 CheckClearParams Bare,
    0x27 EvalLocalVariableRefCached Local,
    0x28 SetVariableField Bare,
    0x2b Wait Bare,
    0x2c WaitTillFrameEnd Bare,
    0x2d PreScriptCall Bare,
    0x2e ScriptFunctionCall Call,
    0x2f ScriptFunctionCallPointer Byte,
    0x30 ScriptMethodCall Call,
    0x31 ScriptMethodCallPointer Byte,
    0x32 ScriptThreadCall Call,
    0x33 ScriptThreadCallPointer Byte,
    0x34 ScriptMethodThreadCall Call,
    0x35 ScriptMethodThreadCallPointer Byte,
    0x36 DecTop Bare,
    0x37 CastFieldObject Bare,
    0x38 CastBool Bare,
    0x39 BoolNot Bare,
    0x3a BoolComplement Bare,
    0x3b JumpOnFalse Jump,
    0x3c JumpOnTrue Jump,
    0x3d JumpOnFalseExpr Jump,
    0x3e JumpOnTrueExpr Jump,
    0x3f Jump Jump,
    0x40 JumpBack Jump,
    0x41 Inc Bare,
    0x42 Dec Bare,
    0x43 Bit_Or Bare,
    0x44 Bit_Xor Bare,
    0x45 Bit_And Bare,
    0x46 Equal Bare,
    0x47 NotEqual Bare,
    0x48 LessThan Bare,
    0x49 GreaterThan Bare,
    0x4a LessThanOrEqualTo Bare,
    0x4b GreaterThanOrEqualTo Bare,
    0x4c ShiftLeft Bare,
    0x4d ShiftRight Bare,
    0x4e Plus Bare,
    0x4f Minus Bare,
    0x50 Multiply Bare,
    0x51 Divide Bare,
    0x52 Modulus Bare,
    0x53 SizeOf Bare,
    0x54 WaitTillMatch Byte,
    0x55 WaitTill Bare,
    0x56 Notify Bare,
    0x57 EndOn Bare,
    0x58 VoidCodePos Bare,
    0x59 Switch Switch,
    0x5a EndSwitch Bare,
    0x5b Vector Bare,
    0x5c GetHash Hash,
    0x5d RealWait Bare,
    0x5e VectorConstant Byte,
    0x5f IsDefined Bare,
    0x60 VectorScale Bare,
    0x61 AnglesToUp Bare,
    0x62 AnglesToRight Bare,
    0x63 AnglesToForward Bare,
    0x64 AngleClamp180 Bare,
    0x65 VectorToAngles Bare,
    0x66 Abs Bare,
    0x67 GetTime Bare,
    0x68 GetDvar Bare,
    0x69 GetDvarInt Bare,
    0x6a GetDvarFloat Bare,
    0x6b GetDvarVector Bare,
    0x6c GetDvarColorRed Bare,
    0x6d GetDvarColorGreen Bare,
    0x6e GetDvarColorBlue Bare,
    0x6f GetDvarColorAlpha Bare,
    0x70 FirstArrayKey Bare,
    0x71 NextArrayKey Bare,
    0x74 SafeDecTop Bare,
    0x75 Nop Bare,
    0x7b DevblockBegin Jump,
}

impl Opcode {
    /// Finds an opcode by its name in listings, ignoring case.
    pub(crate) fn from_mnemonic(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|opcode| opcode.mnemonic().eq_ignore_ascii_case(word))
    }

    /// Returns whether this is one of the two opcodes with which a function must start.
    pub(crate) fn is_prologue(self) -> bool {
        matches!(self, Self::SafeCreateLocalVariables | Self::CheckClearParams)
    }

    /// Returns the flags of the import that goes with this opcode, outside a developer block.
    pub(crate) fn import_flags(self) -> u8 {
        match self {
            Self::ScriptFunctionCall => 2,
            Self::ScriptThreadCall => 3,
            Self::ScriptMethodCall => 4,
            Self::ScriptMethodThreadCall => 5,
            _ => 1,
        }
    }
}
