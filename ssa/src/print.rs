//! The text form of a function. Values and blocks are numbered afresh, so that diffs stay small.

use std::fmt::{self, Display, Formatter};

use scriptlift_runtime::Assumption;

use crate::{Def, Edge, Exit, Function, Input, Inst, Place, Retries, Terminator, Type, Value};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut numbers = vec![usize::MAX; self.value_count()];
        let results = self.layout.iter().flat_map(|&block| {
            let results = self.insts(block).filter(|(_, inst)| inst.has_result());
            self[block].params.iter().copied().chain(results.map(|(value, _)| value))
        });
        for (number, value) in results.enumerate() {
            numbers[value.index()] = number;
        }
        Printer { function: self, numbers, ranks: self.ranks() }.function(f)
    }
}

/// A formatter of one function. `numbers` has the number that is shown for each value, and `ranks` that for each block.
struct Printer<'a> {
    function: &'a Function,
    numbers: Vec<usize>,
    ranks: Vec<usize>,
}

/// Returns the name of an enum's variant, in lower case.
fn lowercase_name(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// Joins items with commas.
fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    /// Writes the whole function: its assumptions, its blocks, and the rows of its site table.
    fn function(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(Retries { count, helper }) = self.function.retries {
            writeln!(f, "the last {count} entries first call {}", helper.name)?;
        }
        for assumption in &self.function.assumptions {
            match assumption {
                Assumption::Body(function) => writeln!(f, "assume body of f{function}")?,
                Assumption::Constant(constant) => writeln!(f, "assume constant {constant}")?,
                Assumption::Bound(import) => writeln!(f, "assume import {import} is bound")?,
                Assumption::Quiet(function) => writeln!(f, "assume f{function} is quiet")?,
                Assumption::DistinctMembers => writeln!(f, "assume members are distinct")?,
                Assumption::Types(_) | Assumption::GuidedTypes(_) => {
                    writeln!(f, "assume the types seen")?
                }
                Assumption::PlainCall(callee) => writeln!(f, "assume plain calls of f{callee}")?,
                Assumption::NoJump { from, to } => {
                    writeln!(f, "assume no jump from {from} to {to}")?
                }
                Assumption::Balanced(position) => writeln!(f, "assume {position} is balanced")?,
                Assumption::Detours { function, count } => {
                    writeln!(f, "assume {count} detours in f{function}")?
                }
                Assumption::Uncounted => writeln!(f, "assume objects are not counted")?,
                Assumption::Unobserved => writeln!(f, "assume nobody observes")?,
                Assumption::DirectAccess(function) => {
                    writeln!(f, "assume direct access in f{function}")?
                }
            }
        }
        for (rank, &block) in self.function.layout.iter().enumerate() {
            let data = &self.function[block];
            let params = self.arguments(&data.params);
            writeln!(f, "b{rank}{params}:{}", if data.cold { " cold" } else { "" })?;
            for (value, inst) in self.function.insts(block) {
                f.write_str("    ")?;
                if inst.has_result() {
                    write!(
                        f,
                        "{}: {} = ",
                        self.value(value),
                        lowercase_name(self.function.type_of(value))
                    )?;
                }
                writeln!(f, "{}", self.inst(inst))?;
            }
            writeln!(f, "    {}", self.terminator(&data.terminator))?;
        }
        for (number, row) in self.function.sites.rows().enumerate() {
            let stores = list(row.stores.iter().map(|(to, from)| format!("{to} = {from}")));
            let header = charge(row.charge) + &frames_above(row.frames_above.into());
            writeln!(f, "site {number}:{header} {{{stores}}}")?;
        }
        Ok(())
    }

    /// Formats an instruction, without the name of its result.
    fn inst(&self, inst: &Inst) -> String {
        match inst {
            Inst::Binary(op, a, b) => format!("{} {}", lowercase_name(op), self.values(&[*a, *b])),
            Inst::Compare(op, a, b) => format!("{} {}", lowercase_name(op), self.values(&[*a, *b])),
            Inst::Select(c, yes, no) => format!("select {}", self.values(&[*c, *yes, *no])),
            Inst::Unary(op, value) => format!("{} {}", lowercase_name(op), self.value(*value)),
            Inst::Load(place) => self.place(*place),
            Inst::Store(place, value) => self.store(*place, *value),
            Inst::Guard(c, exit) => format!("guard {} else {}", self.value(*c), self.exit(exit)),
            Inst::Charge(count) => format!("charge {count}"),
            Inst::CheckFuel(needed, exit) => format!("fuel {needed} else {}", self.exit(exit)),
            Inst::Helper(helper, args, exit, _) => {
                let exit = exit.as_ref().map(|exit| format!(" else {}", self.exit(exit)));
                format!("helper {}({}){}", helper.name, self.values(args), exit.unwrap_or_default())
            }
            Inst::HostCall(call) => {
                let name = call.helper.name;
                let args = self.values(&call.args);
                match call.packed {
                    Some(state) => format!("host {name}({args}) {state}"),
                    None => format!("host {name}({args}){}", frames_above(call.inlined)),
                }
            }
            Inst::PackedCall(function, slots, state) => {
                format!("call {} with {slots} slots {state}", self.value(*function))
            }
            Inst::HostCallAtSite(helper, site) => format!("host {} site {site}", helper.name),
            Inst::CallAtSite(site) => format!("call site {site}"),
            Inst::Refund(count) => format!("refund {}", self.value(*count)),
            Inst::Call(call) => {
                let callee = match self.function.as_const(call.function) {
                    Some(number) => format!("f{number}"),
                    None => self.value(call.function),
                };
                let text = format!("call {callee} on {}", self.value(call.slots));
                match &call.deferred {
                    Some(exit) => format!("{text} deferring{}", self.snapshot(exit)),
                    None => text + &frames_above(call.inlined),
                }
            }
        }
    }

    /// Formats the terminator of a block.
    fn terminator(&self, terminator: &Terminator) -> String {
        match terminator {
            Terminator::Open => "open".into(),
            Terminator::Jump(edge) => format!("jump {}", self.edge(edge)),
            Terminator::Branch(condition, [yes, no]) => {
                format!("branch {}, {}, {}", self.value(*condition), self.edge(yes), self.edge(no))
            }
            Terminator::Dispatch(edges) => {
                let entries = self.function.entries.iter().zip(edges).map(|(entry, edge)| {
                    let fuel = if entry.fuel > 0 {
                        format!(" fuel {}", entry.fuel)
                    } else {
                        String::new()
                    };
                    format!(
                        "@{} height {}{fuel} -> {}",
                        entry.position,
                        entry.height,
                        self.edge(edge)
                    )
                });
                format!("dispatch {}", list(entries))
            }
            Terminator::Return => "return".into(),
            Terminator::Exit(exit) => self.exit(exit),
        }
    }

    /// Formats an edge as its target, its arguments and the fuel that it charges.
    fn edge(&self, edge: &Edge) -> String {
        let rank = self.ranks[edge.target.index()];
        let args = self.arguments(&edge.args);
        format!("b{rank}{args}{}", charge(edge.charge))
    }

    /// Formats a side exit as its reason and its snapshot.
    fn exit(&self, exit: &Exit) -> String {
        format!("exit {}{}", exit.reason, self.snapshot(exit))
    }

    /// Formats all of a side exit but its reason: its fuel charge, frames, row of the site table, and stores.
    fn snapshot(&self, exit: &Exit) -> String {
        let mut text = charge(exit.charge) + &frames_above(exit.frames_above) + &site(exit.site);
        if !exit.snapshot.is_empty() {
            let stores = exit.snapshot.iter().map(|&(place, value)| self.store(place, value));
            text += &format!(" {{{}}}", list(stores));
        }
        text
    }

    /// Formats a store as `place = value`.
    fn store(&self, place: Place, value: Value) -> String {
        format!("{} = {}", self.place(place), self.value(value))
    }

    /// Formats a place as `region[base+offset]`.
    fn place(&self, place: Place) -> String {
        format!("{}[{}{:+}]", place.region.name(), self.value(place.base), place.offset)
    }

    /// Formats values as a list in parentheses, or as nothing if there are none.
    fn arguments(&self, values: &[Value]) -> String {
        if values.is_empty() { String::new() } else { format!("({})", self.values(values)) }
    }

    /// Formats values as a list with commas.
    fn values(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value)))
    }

    /// Formats an operand: a constant as its number, an input by its name, and any other value as `v` and its number.
    fn value(&self, value: Value) -> String {
        match (&self.function[value], self.numbers[value.index()]) {
            (&Def::Const(bits), _) if self.function.type_of(value) == Type::F32 => {
                format!("{:?}", f32::from_bits(bits as u32))
            }
            (Def::Const(constant), _) => constant.to_string(),
            (Def::Input(Input::Context), _) => "ctx".into(),
            (Def::Input(Input::StackPointer), _) => "sp".into(),
            (Def::Input(input), _) => lowercase_name(input),
            (_, usize::MAX) => "undefined".into(),
            (_, number) => format!("v{number}"),
        }
    }
}

/// Formats a count of frames above the function's own as a suffix, which is empty for 0.
fn frames_above(count: u32) -> String {
    if count == 0 { String::new() } else { format!(" frames +{count}") }
}

/// Formats the number of a row of the site table as a suffix, which is empty for `None`.
fn site(number: Option<u32>) -> String {
    number.map(|number| format!(" site {number}")).unwrap_or_default()
}

/// Formats a subtraction from the fuel as a suffix, which is empty for 0.
fn charge(count: i32) -> String {
    if count == 0 { String::new() } else { format!(" charge {count}") }
}
