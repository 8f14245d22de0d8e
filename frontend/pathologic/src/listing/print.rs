//! Prints a script as a listing.

use hashbrown::HashMap;
use scriptlift_common::listing::{Float, Labels, Name};

use super::pool::{PoolEntry, PoolLister};
use crate::container::{Container, Event, Import, Instruction};
use crate::opcode::Field;
use crate::program::function_names;
use crate::{Numbering, Type};

/// An instruction refers to an import by its index if the name has more bytes than this.
const MAX_INLINE_NAME: usize = 120;

/// Returns the listing of a script, or of just the function named `only`.
pub(crate) fn print(container: &Container, only: Option<&[u8]>) -> String {
    let code = &container.code;
    let names = function_names(container);
    let mut labels = Labels::new((0..code.len() as u32).collect());
    for (&start, name) in &names {
        labels.name(start, name);
    }
    for instruction in code.iter().filter(|code| code.opcode.fields().contains(&Field::Target)) {
        labels.mention(instruction.words[0]);
    }

    let mut out = tables(container, &labels);
    let pool = PoolLister::new(container, &mut out);
    let mut range = 0..code.len() as u32;
    if let Some(wanted) = only {
        let from =
            names.iter().skip_while(|(_, name)| !name.as_bytes().eq_ignore_ascii_case(wanted));
        let mut bounds = from.map(|(&start, _)| start);
        range = bounds.next().unwrap_or(range.end)..bounds.next().unwrap_or(range.end);
        out.clear();
    }
    let mut first_indices = HashMap::new();
    let is_first = |(import, index)| *first_indices.entry(import).or_insert(index) == index;
    let imports_are_first = container.imports.iter().zip(0..).map(is_first).collect();
    let lister = Lister { container, labels, pool, imports_are_first };
    for position in range {
        lister.labels.print_label(&mut out, position);
        Labels::print_instruction(
            &mut out,
            position,
            &lister.instruction(&code[position as usize]),
        );
    }
    out
}

/// Returns the directives for all of a script's tables except the pool.
fn tables(container: &Container, labels: &Labels) -> String {
    let mut out = String::new();
    let mut line = |text: String| out += &(text + "\n");
    let event = |Event { id, position, parameters }: &Event| {
        format!("{id} {}{}", labels.target(*position), types(parameters))
    };
    if container.numbering == Numbering::Alpha {
        line(".numbering alpha".into());
    }
    for global in &container.globals {
        let name = global.name.as_ref().map(|name| format!(" {}", Name(name)));
        line(format!(".global {}{}", global.ty, name.unwrap_or_default()));
    }
    for Import { name, arguments } in &container.imports {
        line(format!(".import {} {arguments}", Name(name)));
    }
    line(format!(".entry {} task={}", labels.target(container.entry), container.entry_task));
    for task in &container.tasks {
        line(format!(".task{} params={}", types(&task.variables), task.parameters));
        for handler in &task.events {
            line(format!(".event {}", event(handler)));
        }
    }
    for handler in &container.events {
        line(format!(".global_event {}", event(handler)));
    }
    out
}

/// Returns the names of `types`, each after a space.
fn types(types: &[Type]) -> String {
    types.iter().map(|ty| format!(" {ty}")).collect()
}

/// The tables that are needed to print a script's instructions.
struct Lister<'a> {
    container: &'a Container,
    labels: Labels,
    pool: PoolLister<'a>,
    /// For each import, whether it is the first with its name and number of arguments, so that the name identifies it.
    imports_are_first: Vec<bool>,
}

impl Lister<'_> {
    /// Returns an instruction's text: its mnemonic, immediates, source operands and destination, and then any `if=` and
    /// `pop=`.
    fn instruction(&self, instruction: &Instruction) -> String {
        let Instruction { opcode, sources, destination, words, condition, pops, .. } = instruction;
        let [x, y, z] = words.map(Float);
        let number = words[0];
        let mut text = opcode.mnemonic().to_owned();
        let mut comment = None;
        for field in opcode.fields() {
            let immediate = match field {
                Field::Literal(Type::Bool) => (number != 0).to_string(),
                Field::Literal(Type::Float) => x.to_string(),
                Field::Literal(Type::Vector) => format!("{x} {y} {z}"),
                Field::Literal(Type::String) | Field::Method => {
                    let entry =
                        if field == Field::Method { PoolEntry::Name } else { PoolEntry::String };
                    let operand;
                    (operand, comment) = self.pool.operand(entry, number);
                    operand
                }
                Field::Literal(_) => (number as i32).to_string(),
                Field::Target => self.labels.target(number),
                Field::Number | Field::Global | Field::Task | Field::Component => {
                    number.to_string()
                }
                Field::Import => match &self.container.imports[number as usize].name {
                    name if name.len() <= MAX_INLINE_NAME
                        && self.imports_are_first[number as usize] =>
                    {
                        Name(name).to_string()
                    }
                    _ => format!("#{number}"),
                },
                _ => continue,
            };
            text += &format!(" {immediate}");
        }
        text += &types(&instruction.types);
        text.extend(sources.iter().map(|source| format!(" {source}")));
        if let Some(destination) = destination {
            text += &format!(" -> {destination}");
        }
        if opcode.fields().contains(&Field::Condition) {
            text += &format!(" if={condition}");
        }
        if *pops > 0 {
            text += &format!(" pop={pops}");
        }
        if let Some(comment) = comment {
            text += &format!(" ; {comment}");
        }
        text
    }
}
