//! Examines a script for `scriptlift check`.
//!
//! A native has no result, and writes its arguments instead. The file does not say which. An argument is taken to be an
//! *out-parameter* where its slot is *blank*: it has been pushed with its type's default, and nothing has written it.

use std::collections::BTreeMap;

use scriptlift_common::check::{Examination, HostName, Parameter, Rules, Signature, Types};
use scriptlift_common::flow::{self, Cause, Fact, Successors};
use scriptlift_common::{Frontend, MappedInstruction};
use scriptlift_runtime::Height;

use crate::analysis::{Analysis, Frame};
use crate::program::{Op, Site};
use crate::slot::{At, Slot};
use crate::{Native, Program, Type, guesses, ops};

/// A parameter takes whatever a store would convert to its type.
pub(crate) const RULES: Rules = Rules {
    accepts: |wanted, given| {
        let named = |name| Type::ALL.into_iter().find(|ty| ty.to_string() == name);
        named(wanted).zip(named(given)).is_some_and(|(wanted, given)| may_convert(given, wanted))
    },
    ..Rules::STRICT
};

/// Whether some value of one type converts to another. If any does, the type's default does.
fn may_convert(from: Type, to: Type) -> bool {
    ops::fits(Slot::new(from), to)
}

impl Native {
    /// The native's name, as a file of bindings has it.
    pub(crate) fn host_name(&self) -> HostName {
        HostName::new(&self.name, self.is_method, Some(self.arguments))
    }
}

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
    for function in 0..program.functions.len() as u32 {
        let frames = analysis.facts(program, function);
        let blanks = blank_slots(program, analysis, function, &frames);
        for (&position, frame) in &frames {
            let (op, place) = (program.ops[position as usize], (function, position));
            if let Op::Native(site) = op {
                let site = &program.sites[site as usize];
                let type_at = |at| analysis.type_at(program, function, frame, at);
                let signature = signature(site, type_at, blanks.get(&position));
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

fn signature(
    site: &Site,
    type_at: impl Fn(At) -> Option<Type>,
    blanks: Option<&Blanks>,
) -> Signature {
    let parameter = |&at: &At| Parameter {
        types: type_at(at).map_or(Types::ANY, |ty| Types::named(&ty.to_string())),
        is_out: blanks.is_some_and(|blanks| blanks.index(at).is_some_and(|index| blanks.0[index])),
        is_optional: false,
    };
    let arguments = site.operands.iter().skip(site.is_method.into());
    Signature { parameters: arguments.map(parameter).collect(), ..Signature::default() }
}

/// Why the types of an instruction's operands make it fault, if they do.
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

/// For each of a function's own slots, whether it is blank on every path.
#[derive(Clone, Default)]
struct Blanks(Vec<bool>);

impl Fact for Blanks {
    fn join(&mut self, other: &Self) -> Result<bool, Cause> {
        let before = self.0.clone();
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own &= other;
        }
        Ok(self.0 != before)
    }

    fn height(&self) -> Height {
        Height::Exactly(self.0.len() as u32)
    }
}

impl Blanks {
    /// The index of a slot, if it is one of the function's own.
    fn index(&self, at: At) -> Option<usize> {
        self.0.len().checked_sub(at.0.unsigned_abs() as usize).filter(|_| !at.is_task())
    }

    fn write(&mut self, at: At) {
        if let Some(index) = self.index(at) {
            self.0[index] = false;
        }
    }
}

/// By position, the blank slots before each of a function's instructions. `frames` has their types.
fn blank_slots(
    program: &Program,
    analysis: &Analysis,
    function: u32,
    frames: &BTreeMap<u32, Frame>,
) -> BTreeMap<u32, Blanks> {
    let step = |position: u32, blanks: &mut Blanks| -> Result<Successors, Cause> {
        let (op, mut successors) = (program.ops[position as usize], [Some(position + 1), None]);
        match op {
            Op::Move { to, .. }
            | Op::Set { to, .. }
            | Op::SetNull(to)
            | Op::SetComponent { to, .. } => {
                blanks.write(to);
            }
            Op::Operate { output, .. } | Op::HasMethod { output, .. } => match output.to {
                Some(to) => blanks.write(to),
                None => blanks.0.truncate(blanks.0.len().saturating_sub(output.pops.into())),
            },
            Op::Native(site) => {
                for &at in &program.sites[site as usize].operands {
                    blanks.write(at);
                }
            }
            Op::Call { function: callee, .. } => {
                for depth in 1..=analysis.routines[callee as usize].reach {
                    blanks.write(At(-(depth as i32)));
                }
            }
            // A task's variables are put in among the slots.
            Op::EnterTask(_) | Op::LeaveTask => blanks.0.fill(false),
            Op::Jump(target) => successors = [Some(target), None],
            Op::JumpIf { target, .. } => successors[1] = Some(target),
            Op::Return(_) => return Ok([None; 2]),
            _ => {}
        }
        let next =
            successors[0].and_then(|next| frames.get(&next)).ok_or("the script is irregular")?;
        blanks.0.resize(next.types.len(), matches!(op, Op::PushNew(_)));
        Ok(successors)
    };
    let start = program.functions[function as usize].start;
    flow::solve(start, Blanks::default(), step).map(|solution| solution.facts).unwrap_or_default()
}
