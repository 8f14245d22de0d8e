//! The text form of a module. `docs/listings.md` describes it.

mod assemble;
mod items;
mod print;
mod strays;

pub(crate) use self::assemble::assemble;
pub(crate) use self::print::print;
use crate::opcode::Layout;

/// Returns the kind that compilers give the fixup of a string: 1 for a name, and 0 for a literal.
fn usual_kind(layout: Layout) -> u8 {
    matches!(layout, Layout::Field | Layout::Names).into()
}
