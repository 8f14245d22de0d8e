//! What the front ends share: reading containers, the syntax of listings, control-flow analysis,
//! typed host functions, recording and replay, and the [`Frontend`] trait through which tools reach any of them.

pub mod archive;
pub mod check;
mod code_map;
mod debugging;
pub mod flow;
mod frontend;
mod handles;
pub mod host;
mod limits;
pub mod listing;
mod location;
mod opcodes;
mod reader;
pub mod recording;
pub mod standin;
mod text;

pub use crate::code_map::{MappedInstruction, map_by_starts};
pub use crate::frontend::{Frontend, LinkState, Origin};
pub use crate::limits::{LoadLimits, MAX_FILE_BYTES};
pub use crate::location::ScriptLocation;
pub use crate::opcodes::Encoded;
pub use crate::reader::{LoadError, Reader, fill, is_text};
pub use crate::text::{TextArgument, TextBuffer};
