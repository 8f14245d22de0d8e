//! Generates irregular programs, whose instructions come in any order.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use super::world::{self, FAULTING_PUSHES, INITIALISERS};
use crate::opcode::{Opcode, OperandKind};

/// Returns the listing of a random program whose instructions come in any order, so that many of its functions fault or
/// cannot be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("daedalus");
    let routines = world::declare(&mut out, rng);
    let names = |is_external| {
        routines.iter().filter(move |r| r.is_external == is_external).map(|r| r.name.clone())
    };
    let bodies: Vec<_> = INITIALISERS.map(String::from).into_iter().chain(names(false)).collect();
    let externals: Vec<_> = names(true).collect();
    let labels: Vec<_> = (0..8).map(|_| out.new_label()).collect();
    let mut unplaced = labels.clone();

    for (index, body) in bodies.iter().enumerate() {
        out.label(body);
        let length =
            if index < INITIALISERS.len() { rng.within(0..=6) } else { rng.within(15..=50) };
        for _ in 0..length {
            if rng.one_in(12)
                && let Some(label) = unplaced.pop()
            {
                out.label(&label);
            }
            instruction(&mut out, rng, [&labels, &bodies, &externals]);
        }
        if !rng.one_in(8) {
            out.op("rsr");
        }
    }
    for label in &unplaced {
        out.label(label);
    }
    match rng.below(12) {
        0 => out.directive(format_args!(".missing {}", rng.within(1..=200))),
        1 => out.directive(r#".trailer "\x40\x01\x00\x00\x00\x3c""#),
        _ => {}
    }
    out.finish()
}

/// Emits one random instruction. Its operand is usually one of the `labels`, `bodies`, `externals` or variables.
fn instruction(out: &mut Draft, rng: &mut Rng, [labels, bodies, externals]: [&[String]; 3]) {
    let ty = world::any_type(rng);
    let (variables, constants) = world::variables(ty);
    let name = rng.pick(
        &[variables, variables, constants, world::members(ty), &FAULTING_PUSHES[..3]].concat(),
    );
    // Without more pushes than chance gives, few bodies would stay above their base.
    let opcode = if rng.one_in(2) {
        rng.pick(&[Opcode::Push, Opcode::Push, Opcode::PushInt])
    } else {
        rng.pick(Opcode::ALL)
    };
    let is_wild = rng.one_in(16);
    let operand = match (opcode.operand(), opcode) {
        (OperandKind::None, _) if is_wild => {
            return out.op(format_args!(".byte {}", rng.below(256)));
        }
        (OperandKind::None, _) => return out.op(opcode.mnemonic()),
        (OperandKind::Int, _) => rng.int().to_string(),
        (OperandKind::Address, _) if is_wild => rng.below(700).to_string(),
        (OperandKind::Address, Opcode::Call) => rng.pick(bodies),
        (OperandKind::Address, _) => rng.pick(labels),
        (OperandKind::Symbol, _) if is_wild => format!("#{}", rng.below(64)),
        (_, Opcode::CallExternal) => rng.pick(externals),
        (_, Opcode::SetCurrent | Opcode::PushInstance) => {
            rng.pick(&["A", "B", "C", "P", "SELF"]).into()
        }
        _ => return out.op(world::push(name)),
    };
    out.op(format_args!("{} {operand}", opcode.mnemonic()));
}
