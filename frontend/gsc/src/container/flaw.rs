//! Why some bytes of the code are not an instruction.
//!
//! The old community compiler leaves out the operand of a local that is not declared, so the bytes
//! after it decode wrongly. The game loads such a file, and so does this VM: the flawed instruction
//! is an error only for a thread that reaches it.

/// What is wrong with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    UnknownOpcode,
    Truncated,
    UnlistedImport,
    UnlistedString,
    JumpOutside,
    MisalignedTable,
    SecondPrologue,
    Overlap,
    JumpInside,
}

impl Flaw {
    /// Describes the flaw, as the rest of a sentence whose subject is the function.
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::UnknownOpcode => "reaches a byte that is not an opcode",
            Self::Truncated => "runs past the end of the code",
            Self::UnlistedImport => "uses a function that no import lists",
            Self::UnlistedString => "uses a string that no fixup lists",
            Self::JumpOutside => "jumps out of the code",
            Self::MisalignedTable => "has a switch table that is not aligned",
            Self::SecondPrologue => "reaches a second prologue",
            Self::Overlap => "has an operand that overlaps another instruction",
            Self::JumpInside => "jumps into the middle of an instruction or a table",
        }
    }
}
