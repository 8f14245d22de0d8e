//! What a front end's analysis finds out about a function.

use std::fmt;

/// A summary of the control flow of a *regular* function: one whose stack heights and types are known statically, so
/// that it can be compiled.
#[derive(Clone, Debug, Default)]
pub struct FlowSummary {
    /// The number of instructions that can be reached.
    pub instructions: u32,
    /// The target of every backward jump.
    pub loops: Vec<LoopHeader>,
    /// The function that each call goes to.
    pub callees: Vec<u32>,
    /// Whether one of the function's own instructions suspends the script.
    pub suspends: bool,
    /// Whether one of the function's own instructions may call the host.
    pub calls_host: bool,
    /// Whether each loop can be entered only at its header, and has an exact height there.
    pub has_natural_loops: bool,
}

/// The reason why a function is *irregular*, and so cannot be compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at {position}")]
pub struct Irregular {
    /// The bytecode position concerned.
    pub position: u32,
    /// A description of what is wrong at that position.
    pub cause: &'static str,
}

/// The height of the slot stack above a frame's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Height {
    /// The height is this on every path.
    Exactly(u32),
    /// The height depends on the path, and is at least this.
    AtLeast(u32),
}

impl Height {
    /// Returns the lowest possible height.
    pub fn lowest(self) -> u32 {
        let (Self::Exactly(height) | Self::AtLeast(height)) = self;
        height
    }

    /// Returns the height after the stack has grown by `slots`, which may be negative. Returns `None` if that could be
    /// below the frame's base.
    pub fn plus(self, slots: i32) -> Option<Self> {
        match self {
            Self::Exactly(height) => height.checked_add_signed(slots).map(Self::Exactly),
            Self::AtLeast(height) => height.checked_add_signed(slots).map(Self::AtLeast),
        }
    }

    /// Returns the height at a point where paths with these two heights merge.
    pub fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::AtLeast(self.lowest().min(other.lowest())) }
    }

    /// Returns the range of possible heights.
    pub(crate) fn range(self) -> std::ops::Range<u32> {
        match self {
            Self::Exactly(height) => height..height + 1,
            Self::AtLeast(lowest) => lowest..u32::MAX,
        }
    }
}

impl fmt::Display for Height {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(height) => write!(f, "{height}"),
            Self::AtLeast(height) => write!(f, "{height}+"),
        }
    }
}

/// The target of a backward jump. Native code has an entry point there, unless the loop has been inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopHeader {
    /// The bytecode position of the header.
    pub position: u32,
    /// The position of the last instruction that jumps back to the header.
    pub last_jump: u32,
    /// The stack height at the header.
    pub height: Height,
    /// Whether the loop may run many times without suspending. A loop that suspends the script runs about once per game
    /// frame.
    pub is_busy: bool,
}
