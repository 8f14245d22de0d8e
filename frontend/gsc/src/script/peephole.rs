//! Tells each instruction what those right after it do.

use super::Op;

/// How far a value's consumer is looked for.
const LOOKAHEAD: usize = 16;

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
            | Op::Field { is_borrowed, .. } => *is_borrowed = only_looks(after),
            Op::WaitTill(takes) => {
                let is_receiver = |op: &&Op| matches!(op, Op::Receive(_) | Op::Discard);
                let count = after.iter().take(u8::MAX.into()).take_while(is_receiver).count();
                *takes = matches!(after.get(count), Some(Op::ClearOperands)).then_some(count as u8);
            }
            _ => {}
        }
    }
}

/// Whether the code uses up the top operand without keeping it, and before it writes anything.
fn only_looks(code: &[Op]) -> bool {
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
