//! The text form of a mission script. `docs/listings.md` describes it.

mod assemble;
mod print;

pub(crate) use self::assemble::assemble;
pub(crate) use self::print::print;
use crate::action::Action;
use crate::container::Name;

/// Returns `text` padded with zeros to `N` bytes, or `None` if it does not fit.
fn padded<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    let mut field = [0; N];
    field.get_mut(..text.len())?.copy_from_slice(text);
    Some(field)
}

/// Returns the table of actions that all of the game's own missions have.
fn stock_actions() -> impl Iterator<Item = Name> {
    Action::all().take(Action::STOCK).filter_map(|action| padded(action.name().as_bytes()))
}
