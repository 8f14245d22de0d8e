//! The instruction set, as it is encoded.

/// The opcodes, numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opcode {
    Push = 1,
    PushRef,
    PushVal,
    ArgRef,
    ArgVal,
    Alloc,
    Pop,
    Jump,
    JumpIfZero,
    Yield,
    Call,
    Return,
    Action,
    Not,
}

impl Opcode {
    /// Each opcode with its mnemonic, in order of number.
    pub(crate) const ALL: [(Self, &str); 14] = [
        (Self::Push, "PUSH"),
        (Self::PushRef, "PUSH_REF"),
        (Self::PushVal, "PUSH_VAL"),
        (Self::ArgRef, "ARG_REF"),
        (Self::ArgVal, "ARG_VAL"),
        (Self::Alloc, "ALLOC"),
        (Self::Pop, "POP"),
        (Self::Jump, "JMP"),
        (Self::JumpIfZero, "JZ"),
        (Self::Yield, "YIELD"),
        (Self::Call, "CALL"),
        (Self::Return, "RET"),
        (Self::Action, "ACTION"),
        (Self::Not, "NOT"),
    ];

    /// Returns the opcode that a file encodes as `number`, if there is one.
    pub(crate) fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number.wrapping_sub(1) as usize).map(|&(opcode, _)| opcode)
    }

    /// Returns the opcode whose name in listings is `word`, in any letter case.
    pub(crate) fn from_mnemonic(word: &str) -> Option<Self> {
        let found = Self::ALL.iter().find(|(_, mnemonic)| mnemonic.eq_ignore_ascii_case(word));
        found.map(|&(opcode, _)| opcode)
    }

    /// Returns the opcode's name in listings.
    pub(crate) fn mnemonic(self) -> &'static str {
        Self::ALL[self as usize - 1].1
    }

    /// Returns whether the opcode's operand is a position in the code.
    pub(crate) fn has_target(self) -> bool {
        matches!(self, Self::Jump | Self::JumpIfZero | Self::Yield | Self::Call)
    }
}

/// An instruction as a file holds it. Any opcode loads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) opcode: u32,
    pub(crate) operand: i32,
}
