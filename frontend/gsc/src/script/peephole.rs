//! Annotates each instruction with what the instructions right after it do with its result.

use super::Op;

/// The most instructions that are searched for a value's consumer.
const LOOKAHEAD: usize = 16;

/// Fills in the `feeds` and `is_borrowed` flags, and the number of arguments that each `waittill` takes.
pub(super) fn annotate(ops: &mut [Op]) {
    for position in 0..ops.len() {
        let (op, after) = ops[position..].split_first_mut().expect("the position is in range");
        let next = after.first().copied().unwrap_or(Op::End);
        match op {
            Op::Select { feeds, .. } => *feeds = next.uses_object(),
            Op::Refer { feeds, .. } => *feeds = next.uses_reference(),
            // A local that is returned moves out of its frame.
            Op::Local { is_borrowed, .. } if matches!(next, Op::Return) => *is_borrowed = true,
            Op::Local { is_borrowed, .. }
            | Op::Game { is_borrowed }
            | Op::Element { is_borrowed }
            | Op::Field { is_borrowed, .. } => *is_borrowed = consumes_without_keeping(after),
            Op::WaitTill(takes) => {
                let is_receiver = |op: &&Op| matches!(op, Op::Receive(_) | Op::Discard);
                let count = after.iter().take(u8::MAX.into()).take_while(is_receiver).count();
                *takes = matches!(after.get(count), Some(Op::ClearOperands)).then_some(count as u8);
            }
            _ => {}
        }
    }
}

/// Returns whether `code` consumes the top operand without keeping it, and before it writes anything.
fn consumes_without_keeping(code: &[Op]) -> bool {
    let mut above = 0;
    for &op in code.iter().take(LOOKAHEAD) {
        match op.pure_effect() {
            Some((pops, _)) if pops > above => return true,
            Some((pops, pushes)) => above = above - pops + pushes,
            None => return above == 0 && matches!(op, Op::Branch { .. } | Op::Switch(_)),
        }
    }
    false
}
