//! Scripts of any format, for the command line and the tests. None of this is a stable API.

mod registry;
mod script;
#[cfg(feature = "fuzz")]
mod target;

pub use scriptlift_common::Origin;
pub use scriptlift_common::listing::is_listing;
pub use scriptlift_common::standin::{Output, RunError, RunOptions, RunReport, Sink};

pub use self::registry::{Format, Registered, Registry};
pub use self::script::{Library, Outcome, Script};
