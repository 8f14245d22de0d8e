//! Generates irregular programs, whose instructions are in any order.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use super::values::{literal, names, types};
use crate::Type;
use crate::opcode::{Field, Opcode, Space};

/// Returns the listing of a random program whose instructions are in any order, so that it is unlikely to pass the
/// analysis and be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("pathologic");
    let labels: Vec<_> = (0..5).map(|_| out.new_label()).collect();
    out.directive(format_args!(".global {} g0", rng.pick(&Type::ALL)));
    for task in 0..2 {
        let variables = names(&types(rng, 4));
        let parameters = task * rng.below(3);
        out.directive(format_args!(".task int{variables} params={parameters}"));
        out.directive(format_args!(".event {task} {}{}", rng.pick(&labels), names(&types(rng, 2))));
    }
    for label in &labels {
        out.label(label);
        // Without more slots and natives than chance gives, little would be seen.
        out.op(format_args!("PushV int float int{}", names(&types(rng, 3))));
        for _ in 0..rng.within(2..=14) {
            out.op(if rng.one_in(5) {
                "Func wait s1 s2".into()
            } else {
                instruction(rng, &labels)
            });
        }
    }
    out.finish()
}

/// Returns the text of a random instruction, whose target is one of `labels` if it has one.
pub(super) fn instruction(rng: &mut Rng, labels: &[String]) -> String {
    let is_control = |opcode: &Opcode| {
        ["Jump", "Call", "Return", "Task"].iter().any(|m| opcode.mnemonic().contains(m))
    };
    let wants_control = rng.one_in(4);
    let opcode = rng.choose(Opcode::all().filter(|opcode| !wants_control || is_control(opcode)));
    let opcode = opcode.expect("there are such opcodes");
    let mut before = opcode.mnemonic().to_owned();
    let mut after = String::new();
    for field in opcode.fields() {
        match field {
            Field::Source(space) => after += &place(rng, space),
            Field::Destination(space) => after += &format!(" ->{}", place(rng, space)),
            Field::Literal(ty) => before += &format!(" {}", literal(rng, ty)),
            Field::Target => before += &format!(" {}", rng.pick(labels)),
            Field::Number | Field::Component => before += &format!(" {}", rng.below(3)),
            Field::Global => before += " 0",
            Field::Task => before += &format!(" {}", rng.below(2)),
            Field::Types => before += &names(&types(rng, 2)),
            Field::Import | Field::Method => {
                before += rng.pick(&[" get", " wait", " look"]);
                after += &place(rng, Space::Either);
            }
            Field::Condition => after += &format!(" if={} pop={}", rng.one_in(2), rng.below(3)),
            Field::SourceFlag => {}
            Field::ComponentFlags | Field::GlobalFlags | Field::Flags => {
                after += &format!(" pop={}", rng.below(2));
            }
        }
    }
    before + &after
}

/// Returns the text of a random slot operand in `space`, after a blank.
fn place(rng: &mut Rng, space: Space) -> String {
    let is_task = space == Space::Task || space == Space::Either && rng.one_in(4);
    let number =
        if rng.one_in(40) { rng.int() as u32 } else { rng.within(0..=3) + u32::from(!is_task) };
    format!(" {}{number}", if is_task { 't' } else { 's' })
}
