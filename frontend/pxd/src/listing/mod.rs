//! The text form of a file. `docs/listings.md` describes it.

mod assemble;
mod print;

pub(crate) use self::assemble::assemble;
pub(crate) use self::print::print;

/// The names of the triggers, indexed by their numbers in a file.
const TRIGGERS: [&str; 5] = ["never", "on_init", "on_click", "on_collide", "on_pickup"];
