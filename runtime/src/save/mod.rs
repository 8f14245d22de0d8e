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

/// Why a save cannot be made or restored. The machine is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// It does not start as a save does.
    #[error("this is not a save of scriptlift's")]
    Foreign,
    /// Its checksum is wrong.
    #[error("the save has been truncated or altered")]
    Damaged,
    /// It has the format of this number, from a later scriptlift.
    #[error("the save has format {0}, which needs a newer scriptlift")]
    Newer(u32),
    /// It is of another VM, or holds something else.
    #[error("this is a save of {found}, not of {expected}")]
    #[non_exhaustive]
    OtherKind {
        /// What it is of.
        found: String,
        /// What was wanted.
        expected: String,
    },
    /// The scripts are not those that it was made with.
    #[error("the save was made with other scripts")]
    OtherScripts,
    /// It describes a state that the scripts cannot be in.
    #[error("the save does not fit the scripts: {0}")]
    Impossible(&'static str),
    /// It holds more of these than the machine's limits allow.
    #[error(
        "the save is past the limit on {0}; raise it with `set_limits`, `sl_set_limit` or `--limit`"
    )]
    Limit(&'static str),
    /// A host function or a callback has asked.
    #[error("a machine cannot be saved or restored while a script runs")]
    Running,
}

/// Refuses a save unless something holds of it. `otherwise` says what is wrong.
pub fn require(holds: bool, otherwise: &'static str) -> Result<(), SaveError> {
    holds.then_some(()).ok_or(SaveError::Impossible(otherwise))
}

/// One active call. Each VM says how it numbers functions and positions in a save.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SavedFrame {
    /// Its function.
    pub function: u32,
    /// Its next instruction.
    pub position: u32,
    /// Where it starts on the slot stack.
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

/// The cause for a frame that is in no function, at no instruction, or not in its caller's call.
pub const BAD_FRAME: &str = "a frame is where no call can be";
/// The cause for a frame with other slots than its code has there.
pub const BAD_SLOTS: &str = "a frame's slots are not those of its code";
