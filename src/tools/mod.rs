//! Scripts of any format, for the command line and the tests. None of this is a stable API.

mod registry;
mod script;
#[cfg(feature = "fuzz")]
mod target;

pub use scriptlift_common::Origin;
pub use scriptlift_common::listing::is_listing;
pub use scriptlift_common::recording::{Ending, Log, ReplayOptions, alter_events};
pub use scriptlift_common::standin::{
    LimitChange, Output, RunError, RunOptions, RunReport, Sink, Word,
};
pub use scriptlift_runtime::save::seal as seal_save;

pub use self::registry::{Format, Registered, Registry};
pub use self::script::{Library, Outcome, Script};
#[cfg(feature = "compiler")]
pub use crate::aot::guide::Guide;
#[cfg(any(feature = "cli", feature = "compiler"))]
pub use crate::replace::{Access, check_replaceable, folder_of, replace_file};
