//! What the language's own actions compute, and what a reference refers to.

use crate::action::Language;
use crate::guesses::{CELLS, word_index};
use crate::memory::Stack;
use crate::registers::Registers;

/// The constants of the C library's `rand`.
pub(crate) const RANDOM_FACTOR: u32 = 214_013;
pub(crate) const RANDOM_INCREMENT: u32 = 2_531_011;
pub(crate) const RANDOM_MASK: u32 = 0x7fff;

/// The effect of an action that the VM computes itself, such as `inc` or `isEqual`.
pub(crate) enum Effect {
    None,
    Flag(bool),
    /// The action writes this value to its first argument.
    Write(i32),
}

/// Returns the effect of an action whose first two arguments refer to the values `a` and `b`.
#[inline(always)]
pub(crate) fn evaluate(action: Language, a: i32, b: i32, registers: &Registers) -> Effect {
    match action {
        Language::Null => Effect::None,
        Language::Set => Effect::Write(b),
        Language::Inc => Effect::Write(a.wrapping_add(1)),
        Language::Dec => Effect::Write(a.wrapping_add(registers.dec_step)),
        Language::StartTimer => Effect::Write(registers.nearest_second),
        Language::True => Effect::Flag(true),
        Language::False => Effect::Flag(false),
        Language::IsEqual => Effect::Flag(a == b),
        Language::IsGreater => Effect::Flag(a > b),
        Language::IsLesser => Effect::Flag(a < b),
        Language::TimeGreater => Effect::Flag(a.wrapping_add(b) <= registers.second),
        Language::TimeLesser => Effect::Flag(a.wrapping_add(b) > registers.second),
    }
}

/// Advances the built-in random generator, and returns its next number.
pub(crate) fn next_random(state: &mut u32) -> u16 {
    *state = state.wrapping_mul(RANDOM_FACTOR).wrapping_add(RANDOM_INCREMENT);
    (*state >> 16 & RANDOM_MASK) as u16
}

/// Returns the cell (a global int) or the stack slot at `address`, if there is one. `origin` is the address of the
/// stack's first slot.
#[inline(always)]
pub(crate) fn referent<'a>(
    address: i32,
    cells: &'a mut [i32],
    stack: &'a mut Stack,
    origin: u32,
) -> Option<&'a mut i32> {
    let slot = stack.get_mut(word_index(origin, address) as usize);
    slot.or_else(|| cells.get_mut(word_index(CELLS, address) as usize))
}
