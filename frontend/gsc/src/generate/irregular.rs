//! Programs with instructions in any order.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use super::expressions::EVENTS;
use crate::opcode::{Layout, Opcode};

/// Sequences that push operands or call the host. Without more of those than chance gives, little would be observed.
const USEFUL: &[&[&str]] = &[
    &["GetByte 1"],
    &["GetString go", "GetLevel"],
    &["EvalLocalVariableCached #0"],
    &["PreScriptCall", "GetSelf"],
    &["GetZero", "EvalLocalVariableRefCached #1", "EvalArrayRef"],
    &[
        "PreScriptCall",
        "EvalLocalVariableCached #0",
        "EvalLocalVariableCached #1",
        "ScriptFunctionCall look 2",
    ],
];

/// Bytes that decode wrongly or not at all. The first two are locals without their operands, as the old
/// community compiler writes them.
const FLAWS: &[&str] = &[r"\x19", r"\x27", r"\xff", r"\x2e", r"\x0a", r"\x26", r"\x3f\xff\x7f\x7f"];

/// Returns the listing of a program of two functions whose instructions come in any order, some of them undecodable.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("gsc");
    for function in 0..2 {
        let labels: Vec<_> = (0..3).map(|_| out.new_label()).collect();
        out.directive(format_args!(".function f{function} params=2"));
        out.ops(["SafeCreateLocalVariables n a u", "EmptyArray", "GetByte 2", "GetFloat 0.05"]);
        for label in &labels {
            out.label(label);
            for _ in 0..rng.within(1..=9) {
                if rng.one_in(60) {
                    out.op(format_args!(".bytes \"{}\"", rng.pick(FLAWS)))
                } else if rng.one_in(2) {
                    out.ops(rng.pick(USEFUL))
                } else {
                    out.op(instruction(rng, &labels))
                }
            }
        }
        out.op(if rng.one_in(2) { "Return" } else { "End" });
    }
    out.finish()
}

/// Returns a random instruction that assembles wherever it stands. It may jump to one of `labels`.
pub(super) fn instruction(rng: &mut Rng, labels: &[String]) -> String {
    let wants_jump = !labels.is_empty() && rng.one_in(8);
    let fits = |opcode: &Opcode| match opcode.layout() {
        Layout::Jump => wants_jump,
        Layout::Switch => false,
        _ => !wants_jump && !opcode.is_prologue() && *opcode != Opcode::EndSwitch,
    };
    let opcode =
        rng.choose(Opcode::ALL.iter().copied().filter(fits)).expect("there are such opcodes");
    let operand = match opcode.layout() {
        Layout::Bare | Layout::Names | Layout::Switch => return opcode.mnemonic().into(),
        Layout::Byte | Layout::Short => rng.below(3).to_string(),
        Layout::Local => format!("#{}", rng.below(4)),
        Layout::Int | Layout::Hash => rng.int().to_string(),
        Layout::Float => "0.05".into(),
        Layout::Vector => "1.0 0.5 0.0".into(),
        Layout::Literal => rng.pick(&EVENTS).into(),
        Layout::Field => rng.pick(&["n", "a", "origin"]).into(),
        Layout::Animation => "men run".into(),
        Layout::Function | Layout::Call => {
            format!("{} {}", rng.pick(&["f0", "f1", "f1", "look", "array", "min"]), rng.below(3))
        }
        Layout::Jump => rng.pick(labels),
    };
    format!("{} {operand}", opcode.mnemonic())
}
