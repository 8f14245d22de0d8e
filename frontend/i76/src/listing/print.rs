//! Prints a mission script as a listing.

use hashbrown::HashMap;
use scriptlift_common::listing::{Float, Labels, Name, Quoted, print_bytes};

use super::stock_actions;
use crate::Program;
use crate::container::{Container, Mission, Record, Tables, text};
use crate::opcode::{Instruction, Opcode};

const CELLS_PER_LINE: usize = 16;

/// Returns the listing of a mission script, or of just the routine named `only`.
pub(crate) fn print(container: &Container, only: Option<&[u8]>) -> String {
    // Only the program's tables and function starts are needed, so it needs no fingerprint.
    let Program { tables, starts, .. } = Program::new(&[], container.clone());
    let mut labels = Labels::new((0..tables.code.len() as u32).collect());
    for start in &starts {
        labels.name(*start, format_args!("sub_{start}"));
    }
    for code in &tables.code {
        if Opcode::from_number(code.opcode).is_some_and(Opcode::has_target) {
            labels.mention(code.operand as u32);
        }
    }

    let mut out = String::new();
    let mut range = 0..tables.code.len() as u32;
    if let Some(name) = only {
        let is_named = |start: &u32| labels.target(*start).as_bytes().eq_ignore_ascii_case(name);
        let mut bounds = starts.iter().copied().skip_while(|start| !is_named(start));
        range = bounds.next().unwrap_or(range.end)..bounds.next().unwrap_or(range.end);
    } else {
        print_wrapping(&mut out, container);
        print_tables(&mut out, &tables, &labels);
    }
    let mut first_indices = HashMap::new();
    for (name, index) in tables.actions.iter().zip(0..) {
        first_indices.entry(text(name)).or_insert(index);
    }
    let action = |index: i32| {
        let name = tables.actions.get(index as usize).map(text);
        let name = name.filter(|name| first_indices[name] == index);
        name.map_or_else(|| format!("#{}", index as u32), |name| Name(name).to_string())
    };
    for position in range {
        let Instruction { opcode, operand } = tables.code[position as usize];
        let text = match Opcode::from_number(opcode) {
            None => format!(".op {opcode} {operand}"),
            Some(Opcode::Not) if operand == 0 => Opcode::Not.mnemonic().into(),
            Some(op @ Opcode::Action) => format!("{} {}", op.mnemonic(), action(operand)),
            Some(op) if op.has_target() => {
                format!("{} {}", op.mnemonic(), labels.target(operand as u32))
            }
            Some(op) => format!("{} {operand}", op.mnemonic()),
        };
        labels.print_label(&mut out, position);
        Labels::print_instruction(&mut out, position, &text);
    }
    out
}

/// Prints what a file has besides its tables, unless that is what the assembler would supply.
fn print_wrapping(out: &mut String, Container { mission, tables, padding }: &Container) {
    match mission {
        None => *out += ".bare\n",
        Some(mission) if *mission == Mission::minimal() => {}
        Some(Mission { head, before, tag_end, after, tail }) => {
            *out += &format!(".mission tag_end={tag_end}\n");
            for (part, bytes) in
                [(".head", head), (".before", before), (".after", after), (".tail", tail)]
            {
                print_bytes(out, part, bytes);
            }
        }
    }
    if tables.is_none() {
        *out += ".empty\n";
    }
    print_bytes(out, ".padding", padding);
}

/// Prints the directives for every table but the code: actions, entities, sounds, paths, cells (global ints) and state
/// machines. `labels` names the state machines' starts.
fn print_tables(out: &mut String, tables: &Tables, labels: &Labels) {
    if stock_actions().eq(tables.actions.iter().copied()) {
        *out += ".actions stock\n";
    } else {
        out.extend(tables.actions.iter().map(|name| format!(".action {}\n", Name(trimmed(name)))));
    }
    for entity in &tables.entities {
        let label = Quoted(trimmed(&entity.label));
        let key = Quoted(trimmed(&entity.key));
        *out += &format!(".entity {label} {key}\n");
    }
    out.extend(tables.sounds.iter().map(|name| format!(".sound {}\n", Quoted(trimmed(name)))));
    for path in &tables.paths {
        *out += &format!(".path {}\n", Quoted(trimmed(&path.name)));
        for [x, y, z] in path.points.iter().map(|point| point.map(|x| Float(x.to_bits()))) {
            *out += &format!(".point {x} {y} {z}\n");
        }
    }
    out.extend(
        tables.cells.chunks(CELLS_PER_LINE).map(|cells| format!(".cells{}\n", spaced(cells))),
    );
    for Record { start, arguments, words } in &tables.records {
        let (cells, spare) = words.split_at(*arguments as usize);
        *out += &format!(".machine {}{}", labels.target(*start), spaced(cells));
        *out += &match trimmed(spare) {
            [] => "\n".into(),
            spare => format!(" spare{}\n", spaced(spare)),
        };
    }
}

/// Returns a field without the zeros at its end.
fn trimmed<T: Default + PartialEq>(field: &[T]) -> &[T] {
    &field[..field.iter().rposition(|item| *item != T::default()).map_or(0, |last| last + 1)]
}

/// Formats numbers with a space before each.
fn spaced(numbers: &[i32]) -> String {
    numbers.iter().map(|number| format!(" {number}")).collect()
}
