//! What a front end's analysis finds out about a function.

use std::fmt;

/// The shape of a function that can be compiled.
#[derive(Clone, Debug, Default)]
pub struct FlowSummary {
    /// The number of instructions that can be reached.
    pub instructions: u32,
    /// The target of every backward jump.
    pub loops: Vec<LoopHeader>,
    /// The function that each call goes to.
    pub callees: Vec<u32>,
    /// Whether one of its own instructions suspends the script.
    pub suspends: bool,
    /// Whether one of its own instructions may call the host.
    pub calls_host: bool,
    /// Whether each of its loops can be entered only at its header, where the height is exact.
    pub has_natural_loops: bool,
}

/// What keeps a function from being compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at {position}")]
pub struct Irregular {
    /// The bytecode position concerned.
    pub position: u32,
    /// What is wrong there.
    pub cause: &'static str,
}

/// The height of the slot stack above a frame's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Height {
    /// The same on every path.
    Exactly(u32),
    /// Dependent on the path.
    AtLeast(u32),
}

impl Height {
    /// The lowest height possible.
    pub fn lowest(self) -> u32 {
        let (Self::Exactly(height) | Self::AtLeast(height)) = self;
        height
    }

    /// The height after the stack has grown by `slots`, unless that is below the base.
    pub fn plus(self, slots: i32) -> Option<Self> {
        match self {
            Self::Exactly(height) => height.checked_add_signed(slots).map(Self::Exactly),
            Self::AtLeast(height) => height.checked_add_signed(slots).map(Self::AtLeast),
        }
    }

    /// The height where two paths meet.
    pub fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::AtLeast(self.lowest().min(other.lowest())) }
    }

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

/// The target of a backward jump. Native code has an entry there, unless the loop has been inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopHeader {
    /// Its bytecode position.
    pub position: u32,
    /// The position of the last instruction that jumps back to it.
    pub last_jump: u32,
    /// The height there.
    pub height: Height,
    /// Whether the loop may run many times without a pause. One that suspends the script runs about once in a frame.
    pub is_busy: bool,
}
