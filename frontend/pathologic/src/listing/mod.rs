//! The text form of a script. `docs/listings.md` describes it.

mod assemble;
mod pool;
mod print;

use std::fmt;

pub(crate) use self::assemble::assemble;
pub(crate) use self::print::print;
use crate::container::Place;

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_task { 't' } else { 's' }, self.number)
    }
}

impl Place {
    /// Parses `sN`, which is a stack slot, or `tN`, which is a task's variable. The letter may be in either case.
    fn parse(word: &str) -> Option<Self> {
        let number = word.strip_prefix(['s', 'S', 't', 'T'])?.parse().ok()?;
        Some(Self { is_task: word.starts_with(['t', 'T']), number })
    }
}
