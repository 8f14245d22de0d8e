//! What the saves of all VMs have in common.
//!
//! A VM describes its state in types of its own that hold no handle of the interpreter's and no
//! number of the compiler's. Their fields and their order are the format: a change needs a new
//! version of that kind of save, and a way to read the old.

mod envelope;
mod strings;

use serde::{Deserialize, Serialize};

pub use self::envelope::{decode, open, read, seal, write, write_version};
pub use self::strings::{Restored, SavedStrings};
use crate::abi::Frame;

/// The reason why a machine cannot be saved or restored. After such an error the machine is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// The data does not start with the signature of a scriptlift save.
    #[error("this is not a save of scriptlift's")]
    Foreign,
    /// The save has been truncated or altered: its checksum is wrong, or it cannot be decoded.
    #[error("the save has been truncated or altered")]
    Damaged,
    /// The save has this format version, which needs a newer scriptlift.
    #[error("the save has format {0}, which needs a newer scriptlift")]
    Newer(u32),
    /// The save is from another VM, or holds another kind of state.
    #[error("this is a save of {found}, not of {expected}")]
    #[non_exhaustive]
    OtherKind {
        /// The kind that the save has.
        found: String,
        /// The kind that was expected.
        expected: String,
    },
    /// The save was made with other scripts than this machine's.
    #[error("the save was made with other scripts")]
    OtherScripts,
    /// The save describes a state that the scripts cannot be in. The text says what is wrong.
    #[error("the save does not fit the scripts: {0}")]
    Impossible(&'static str),
    /// The save exceeds one of the machine's limits. The text names what is limited.
    #[error(
        "the save is past the limit on {0}; raise it with `set_limits`, `sl_set_limit` or `--limit`"
    )]
    Limit(&'static str),
    /// A script is running: the request came from a host function or a callback.
    #[error("a machine cannot be saved or restored while a script runs")]
    Running,
}

/// Returns [`SaveError::Impossible`] with the message `otherwise`, unless `holds` is true.
pub fn require(holds: bool, otherwise: &'static str) -> Result<(), SaveError> {
    if holds { Ok(()) } else { Err(SaveError::Impossible(otherwise)) }
}

/// One active call. Each VM says how it numbers functions and positions in a save.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SavedFrame {
    /// The number of the frame's function.
    pub function: u32,
    /// The position of the frame's next instruction.
    pub position: u32,
    /// The index of the frame's first slot on the slot stack.
    pub base: u32,
}

impl From<Frame> for SavedFrame {
    fn from(Frame { function, position, base, .. }: Frame) -> Self {
        Self { function, position, base }
    }
}

impl From<SavedFrame> for Frame {
    fn from(SavedFrame { function, position, base }: SavedFrame) -> Self {
        Self { function, position, base, extra: 0 }
    }
}

/// The message for a saved frame that is in no function, at no instruction, or not the callee of its caller's call.
pub const BAD_FRAME: &str = "a frame is where no call can be";
/// The message for a saved frame whose slots do not match its code at its position.
pub const BAD_SLOTS: &str = "a frame's slots are not those of its code";
