//! Generates irregular programs, whose instructions are in any order.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use crate::action::Action;
use crate::guesses::{CELLS, STACKS};
use crate::opcode::Opcode;

/// Returns the listing of a random program whose instructions are in any order, so that it is unlikely to pass the
/// analysis and be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("i76");
    let labels: Vec<_> = (0..6).map(|_| out.new_label()).collect();
    out.directive(format_args!(".cells {} {} {}", rng.int(), rng.below(4), rng.below(4)));
    for _ in 0..rng.within(1..=3) {
        let cells = rng.pick(&["", "0", "1 1", "2 0 1", "0 spare 5 6 7 8"]);
        out.directive(format_args!(".machine {} {cells}", rng.pick(&labels)));
    }
    for label in &labels {
        out.label(label);
        for _ in 0..rng.within(2..=12) {
            instruction(&mut out, rng, &labels);
        }
    }
    out.finish()
}

/// Emits one random instruction with a plausible or an extreme operand. A jump or a call usually goes to one of
/// `labels`. A negative target is emitted as a raw `.op`, since the assembler would not take it as an address.
fn instruction(out: &mut Draft, rng: &mut Rng, labels: &[String]) {
    // Without more arguments than chance gives, nearly every action would fault.
    let argument_opcodes = [Opcode::Push, Opcode::ArgRef, Opcode::ArgRef, Opcode::Action];
    let opcode = if rng.one_in(2) { rng.pick(&argument_opcodes) } else { rng.pick(&Opcode::ALL).0 };
    let operand = match opcode {
        Opcode::Action if rng.one_in(12) => format!("#{}", rng.below(12)),
        Opcode::Action if rng.one_in(3) => {
            rng.choose(Action::all()).map_or("", Action::name).into()
        }
        Opcode::Action => rng.pick(&["set", "inc", "isEqual", "rand", "whoShot", "true"]).into(),
        _ if rng.one_in(20) => rng.pick(&[-1, 1020, 1023, i32::MIN, i32::MAX]).to_string(),
        _ if opcode.has_target() => rng.pick(labels),
        Opcode::Push => (rng.pick(&[0, CELLS, STACKS]) + rng.within(0..=12)).to_string(),
        Opcode::Alloc | Opcode::Pop | Opcode::Return => rng.below(3).to_string(),
        _ => (rng.below(8) as i32 - 4).to_string(),
    };
    if operand.starts_with('-') && opcode.has_target() {
        out.op(format_args!(".op {} {operand}", opcode as u32))
    } else {
        out.op(format_args!("{} {operand}", opcode.mnemonic()))
    }
}
