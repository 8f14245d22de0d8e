//! The text form of a file. `docs/listings.md` describes it.

mod assemble;
#[cfg(feature = "generate")]
mod excerpt;
mod notes;
mod print;

pub(crate) use self::assemble::assemble;
#[cfg(feature = "generate")]
pub(crate) use self::excerpt::excerpts;
pub(crate) use self::print::print;
use crate::SymbolType;
use crate::container::{CONST, EXTERNAL, Header, MEMBER, MERGED, RETURNS};

/// The names of the types, by number.
const TYPES: [&str; 8] =
    ["void", "float", "int", "string", "class", "func", "prototype", "instance"];

const FLAGS: [(&str, u32); 5] = [
    ("const", CONST),
    ("member", MEMBER),
    ("external", EXTERNAL),
    ("merged", MERGED),
    ("returns", RETURNS),
];

/// The bits of a header that mean nothing.
const SPARE: u32 = !(2 * MERGED - 1);

impl Header {
    /// Returns whether the payload is a list of values.
    fn has_values(&self) -> bool {
        !self.has(MEMBER)
            && matches!(self.ty(), SymbolType::Int | SymbolType::Float | SymbolType::String)
    }

    /// Returns whether the payload is one word.
    fn has_address(&self) -> bool {
        !self.has(MEMBER) && !self.has_values() && self.ty() != SymbolType::Void
    }

    /// Returns the count that a declaration has by default, if it lists no values.
    fn usual_count(&self) -> usize {
        usize::from(self.has(MEMBER) || self.has_values())
    }
}
