//! Examines a script for `scriptlift check`.

mod writers;

use scriptlift_common::check::{Examination, HostName, Parameter, Rules, Signature, Types};
use scriptlift_common::{Frontend, MappedInstruction};

use self::writers::{TaskWriters, slot_writers};
use crate::analysis::Analysis;
use crate::program::{Op, Site};
use crate::slot::{Slot, SlotRef};
use crate::{Native, Program, Type, guesses, ops};

/// The rules for comparing a script with a host's bindings. A parameter accepts whatever a store would convert to its
/// type.
pub(crate) const RULES: Rules = Rules {
    accepts: |wanted, given| {
        let named = |name| Type::ALL.into_iter().find(|ty| ty.to_string() == name);
        named(wanted).zip(named(given)).is_some_and(|(wanted, given)| may_convert(given, wanted))
    },
    ..Rules::STRICT
};

/// Returns whether some value of type `from` converts to `to`. If any value does, the type's default does.
fn may_convert(from: Type, to: Type) -> bool {
    ops::fits(Slot::new(from), to)
}

impl Native {
    /// Returns the native's name in the form that a file of bindings uses.
    pub(crate) fn host_name(&self) -> HostName {
        HostName::new(&self.name, self.is_method, Some(self.arguments))
    }
}

/// Collects a script's calls of natives (host functions), and the instructions that are certain to have a type fault.
pub(crate) fn examine(program: &Program) -> Examination {
    let mut examination = Examination::default();
    let Ok(analysis) = program.analysis() else {
        // An irregular script shows neither its types nor what can be reached.
        for MappedInstruction { function, position, .. } in program.code_map() {
            if let Op::Native(site) = program.ops[position as usize] {
                let native = &program.natives[program.sites[site as usize].native as usize];
                let signature = Signature::of(vec![Types::ANY; native.arguments()]);
                examination.add_call(native.host_name(), (function, position), Some(signature));
            }
        }
        return examination;
    };
    let task_writers = TaskWriters::of(program, analysis);
    for function in 0..program.functions.len() as u32 {
        let frames = analysis.facts(program, function);
        let writers = slot_writers(program, analysis, function, &frames);
        for (&position, frame) in &frames {
            let op = program.ops[position as usize];
            let place = (function, position);
            if let Op::Native(site) = op {
                let site = &program.sites[site as usize];
                let type_at = |at| analysis.type_at(program, function, frame, at);
                let is_out = |at: SlotRef| {
                    if at.is_task() {
                        task_writers.is_written_only_by(analysis, function, at, site.native)
                    } else {
                        writers
                            .get(&position)
                            .is_some_and(|slots| slots.is_written_only_by(at, site.native))
                    }
                };
                let signature = signature(site, type_at, is_out);
                examination.add_call(
                    program.natives[site.native as usize].host_name(),
                    place,
                    Some(signature),
                );
            } else if let Some(message) = type_error(op, analysis, position) {
                let name = program.functions[function as usize].name.as_bytes();
                examination.add_fault(name, place, "type", message);
            }
        }
    }
    examination
}

/// Builds the signature that a call implies, without a method's receiver. `type_at` returns an operand's type, and
/// `is_out` whether it is an out-parameter.
fn signature(
    site: &Site,
    type_at: impl Fn(SlotRef) -> Option<Type>,
    is_out: impl Fn(SlotRef) -> bool,
) -> Signature {
    let parameter = |&at: &SlotRef| Parameter {
        types: type_at(at).map_or(Types::ANY, |ty| Types::named(&ty.to_string())),
        is_out: is_out(at),
        is_optional: false,
    };
    let arguments = site.operands.iter().skip(site.is_method.into());
    Signature { parameters: arguments.map(parameter).collect(), ..Signature::default() }
}

/// Returns a message if the types of an instruction's operands make it fault.
fn type_error(op: Op, analysis: &Analysis, position: u32) -> Option<String> {
    let typing = analysis.typings[position as usize];
    let (from, to) = match op {
        Op::Operate { operator, .. } => {
            let [a, b] = typing.sources;
            let fails = guesses::overload(operator, a, b).is_none();
            return fails.then(|| format!("its operator takes no {a} and {b}"));
        }
        Op::Move { .. } => (typing.sources[0], typing.destination),
        Op::Set { value, .. } => (value.ty, typing.destination),
        _ => return None,
    };
    (!may_convert(from, to)).then(|| format!("no {from} converts to {to}"))
}
