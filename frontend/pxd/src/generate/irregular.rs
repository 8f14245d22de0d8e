//! Generates irregular programs, with arbitrary headers and instructions in any order.

use scriptlift_common::listing::{Draft, Quoted};
use scriptlift_difftest::Rng;

use crate::opcode::{Opcode, OperandKind};

/// Returns the listing of a random program whose instructions are in any order, so that it is unlikely to pass the
/// analysis and be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("pxd");
    let functions = rng.within(0..=3);
    let programs = rng.within(1..=2);
    let labels: Vec<_> = (0..6).map(|_| out.new_label()).collect();
    let mut unplaced = labels.clone();
    for body in 0..functions + programs {
        let end = if rng.one_in(6) { format!(" end={}", rng.below(400)) } else { String::new() };
        let locals = rng.below(5);
        let inputs = rng.below(3);
        let outputs = rng.below(2);
        out.directive(match body.checked_sub(functions) {
            None => {
                format!(".function f{body} outputs={outputs} inputs={inputs}{end} locals={locals}")
            }
            Some(index) => format!(".program p{index}{end} locals={locals}"),
        });
        for _ in 0..rng.within(15..=60) {
            if rng.one_in(12)
                && let Some(label) = unplaced.pop()
            {
                out.label(&label);
            }
            instruction(&mut out, rng, &labels);
        }
    }
    for label in &unplaced {
        out.label(label);
    }
    out.finish()
}

/// Emits one random instruction, occasionally with an extreme operand or as an arbitrary byte. A jump usually goes to
/// one of `labels`.
fn instruction(out: &mut Draft, rng: &mut Rng, labels: &[String]) {
    // Without more pushes than chance gives, every stack would soon run out.
    let pushes = [Opcode::PushInt, Opcode::PushText, Opcode::LoadInt, Opcode::Push1, Opcode::Dup];
    let opcode = if rng.one_in(3) { rng.pick(&pushes) } else { rng.pick(Opcode::ALL) };
    let is_wild = rng.one_in(12);
    let operand = match (opcode.operand(), opcode) {
        (OperandKind::None, _) if is_wild => {
            return out.op(format_args!(".byte {}", rng.below(256)));
        }
        (OperandKind::None, _) => return out.op(opcode.mnemonic()),
        (OperandKind::Local, _) if is_wild => rng.pick(&[0, 1020, 1024, 65_535]).to_string(),
        (OperandKind::Local, _) => rng.below(5).to_string(),
        (OperandKind::Target, _) if is_wild => (rng.int() as u32).to_string(),
        (OperandKind::Target, _) => rng.pick(labels),
        (OperandKind::Constant, _) if is_wild => format!("#{}", rng.below(24)),
        (OperandKind::Constant, Opcode::Call) => format!("f{}", rng.below(4)),
        (OperandKind::Constant, Opcode::PushInt) => rng.int().to_string(),
        (OperandKind::Constant, _) => Quoted(rng.text()).to_string(),
    };
    out.op(format_args!("{} {operand}", opcode.mnemonic()));
}
