//! Builds a script from its listing.

use hashbrown::HashMap;
use scriptlift_common::listing::{LabelTable, Line, SyntaxError, Target};

use super::pool::{PoolEntry, PoolWriter};
use crate::container::{Container, Event, Global, Import, Instruction, MAX_NAME, Place, Task};
use crate::opcode::{Field, Opcode, Space};
use crate::{Numbering, Type};

/// A field of the file that holds a position, and is filled in once all labels are known.
enum Fixup {
    Entry,
    /// A handler's start, given by its task (`None` if it is global) and its index.
    Event(Option<usize>, usize),
    Instruction(usize),
}

/// The parts of a script that have been assembled so far, and the labels that have yet to be resolved.
#[derive(Default)]
struct Assembler {
    out: Container,
    pool: PoolWriter,
    labels: LabelTable,
    fixups: Vec<(Fixup, Target)>,
    first_indices: HashMap<Import, u32>,
}

/// Assembles a script from the lines of a listing that follow its `.format` line. A listing that declares no task gets
/// an empty one, since a script must start in a task.
pub(crate) fn assemble(lines: &mut [Line]) -> Result<Container, SyntaxError> {
    let mut assembler = Assembler::default();
    for line in lines {
        assembler.labels.define(line, assembler.out.code.len() as u32)?;
        match line.take_word(Opcode::from_mnemonic) {
            Some(opcode) => assembler.instruction(line, opcode)?,
            None if line.is_done() => {}
            None => assembler.directive(line)?,
        }
        line.finish()?;
    }
    let Assembler { mut out, pool, labels, fixups, .. } = assembler;
    for (fixup, target) in &fixups {
        let field = match *fixup {
            Fixup::Entry => &mut out.entry,
            Fixup::Event(Some(task), index) => &mut out.tasks[task].events[index].position,
            Fixup::Event(None, index) => &mut out.events[index].position,
            Fixup::Instruction(position) => &mut out.code[position].words[0],
        };
        *field = labels.resolve(target)?;
    }
    if out.tasks.is_empty() {
        out.tasks.push(Task { variables: Vec::new(), parameters: 0, events: Vec::new() });
    }
    Ok(Container { pool: pool.bytes, ..out })
}

impl Assembler {
    /// Assembles a line that is not an instruction: one that chooses the opcodes' numbers, sets where the script
    /// starts, or adds to one of the file's tables or to its pool of strings.
    fn directive(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        let out = &mut self.out;
        if line.keyword(".numbering") {
            if !out.code.is_empty() {
                return Err(line.error("it must come before the code"));
            }
            out.numbering = if line.keyword("alpha") {
                Numbering::Alpha
            } else if line.keyword("hd") {
                Numbering::Hd
            } else {
                return Err(line.expected("`alpha` or `hd`"));
            };
        } else if line.keyword(".global") {
            let ty = read_type(line).ok_or_else(|| line.expected("a type"))?;
            let name = if line.is_done() { None } else { Some(name(line)?) };
            out.globals.push(Global { ty, name });
        } else if line.keyword(".import") {
            self.add_import(Import { name: name(line)?, arguments: line.number("a count")? });
        } else if line.keyword(".entry") {
            self.fixups.push((Fixup::Entry, line.target()?));
            out.entry_task = if line.key("task") { line.number("a task's index")? } else { 0 };
        } else if line.keyword(".task") {
            let variables = types(line);
            let parameters = if line.key("params") { line.number("a count")? } else { 0 };
            out.tasks.push(Task { variables, parameters, events: Vec::new() });
        } else if line.keyword(".event") {
            let task = out
                .tasks
                .len()
                .checked_sub(1)
                .ok_or_else(|| line.error("no `.task` comes first"))?;
            self.event(line, Some(task))?;
        } else if line.keyword(".global_event") {
            self.event(line, None)?;
        } else if line.keyword(".string") {
            self.pool.declare(line, PoolEntry::String)?;
        } else if line.keyword(".name") {
            self.pool.declare(line, PoolEntry::Name)?;
        } else if line.keyword(".bytes") {
            self.pool.bytes.extend(line.text("a quoted string")?);
        } else {
            return Err(line.expected("an instruction or a directive"));
        }
        Ok(())
    }

    /// Reads an event's id, its handler's label and its parameters' types. Adds the handler to `task`, or to the global
    /// handlers if that is `None`.
    fn event(&mut self, line: &mut Line, task: Option<usize>) -> Result<(), SyntaxError> {
        let events = task.map_or(&mut self.out.events, |task| &mut self.out.tasks[task].events);
        let id = line.bits("an event's id")?;
        self.fixups.push((Fixup::Event(task, events.len()), line.target()?));
        events.push(Event { id, position: 0, parameters: types(line) });
        Ok(())
    }

    /// Appends a host function to the table of imports, and returns its index. If the table has it twice, calls by name
    /// get the first index.
    fn add_import(&mut self, import: Import) -> u32 {
        let index = self.out.imports.len() as u32;
        self.first_indices.entry(import.clone()).or_insert(index);
        self.out.imports.push(import);
        index
    }

    /// Reads the rest of an instruction, and appends it. A listing has the immediates first, then the slot operands,
    /// and then any `if=` and `pop=`, whatever their order in the file.
    fn instruction(&mut self, line: &mut Line, opcode: Opcode) -> Result<(), SyntaxError> {
        if opcode.number(self.out.numbering).is_none() {
            return Err(line.error(format!("the Alpha numbering has no `{}`", opcode.mnemonic())));
        }
        let mut out = Instruction::new(opcode);
        let fields = opcode.fields();
        for &field in &fields {
            self.immediate(line, field, &mut out)?;
        }
        for &field in &fields {
            match field {
                Field::Source(space) => out.sources.push(place(line, space)?),
                Field::Destination(space) => {
                    if !line.keyword("->") {
                        return Err(line.expected("`->`"));
                    }
                    out.destination = Some(place(line, space)?);
                }
                Field::Method => out.sources.extend(arguments(line)),
                Field::Condition => {
                    if !line.key("if") {
                        return Err(line.expected("`if=`"));
                    }
                    out.condition = truth(line)?;
                }
                _ => {}
            }
        }
        let most = match fields.last() {
            Some(Field::Condition) => u16::MAX.into(),
            Some(Field::Flags) => out.pop_mask().into(),
            Some(Field::ComponentFlags | Field::GlobalFlags) => 1,
            _ => 0,
        };
        if most > 0 && line.key("pop") {
            out.pops = line.number("a count")?;
            if out.pops > most {
                return Err(line.error(format!("`{}` can pop at most {most}", opcode.mnemonic())));
            }
        }
        self.out.code.push(out);
        Ok(())
    }

    /// Parses `field` into `out` if it is an immediate, which a listing has before the slot operands.
    fn immediate(
        &mut self,
        line: &mut Line,
        field: Field,
        out: &mut Instruction,
    ) -> Result<(), SyntaxError> {
        let word = &mut out.words[0];
        match field {
            Field::Literal(Type::Bool) => *word = truth(line)?.into(),
            Field::Literal(Type::Float) => *word = line.float("a float")?,
            Field::Literal(Type::Vector) => {
                out.words = [line.float("x")?, line.float("y")?, line.float("z")?]
            }
            Field::Literal(Type::String) => *word = self.pool.operand(line, PoolEntry::String)?,
            Field::Literal(_) | Field::Number => *word = line.bits("a 32-bit number")?,
            Field::Global | Field::Task | Field::Component => *word = line.number("an index")?,
            Field::Target => {
                self.fixups.push((Fixup::Instruction(self.out.code.len()), line.target()?))
            }
            Field::Types => out.types = types(line),
            Field::Method => *word = self.pool.operand(line, PoolEntry::Name)?,
            Field::Import => (*word, out.sources) = self.import(line)?,
            _ => {}
        }
        Ok(())
    }

    /// Parses an import, by index or by name, and its arguments. Returns the import's index and the arguments. A new
    /// name is added to the table.
    fn import(&mut self, line: &mut Line) -> Result<(u32, Vec<Place>), SyntaxError> {
        if let Some(index) = line.index() {
            let import = self.out.imports.get(index as usize);
            let given = arguments(line);
            return if import.is_some_and(|import| import.arguments as usize == given.len()) {
                Ok((index, given))
            } else {
                Err(line.error(format!("no import {index} has {} arguments", given.len())))
            };
        }
        let name = name(line)?;
        let given = arguments(line);
        let import = Import { name, arguments: given.len() as u32 };
        let known = self.first_indices.get(&import).copied();
        Ok((known.unwrap_or_else(|| self.add_import(import)), given))
    }
}

/// Reads the name of a global or an import, and fails if it is too long for the file's format.
fn name(line: &mut Line) -> Result<Vec<u8>, SyntaxError> {
    let name = Some(line.text("a name")?).filter(|name| name.len() <= MAX_NAME);
    name.ok_or_else(|| line.error(format!("a name has room for {MAX_NAME} bytes")))
}

/// Reads `true` or `false`.
fn truth(line: &mut Line) -> Result<bool, SyntaxError> {
    let found = [false, true].into_iter().find(|truth| line.keyword(&truth.to_string()));
    found.ok_or_else(|| line.expected("`true` or `false`"))
}

/// Reads a type's name, if one is next.
fn read_type(line: &mut Line) -> Option<Type> {
    Type::ALL.into_iter().find(|ty| line.keyword(ty.name()))
}

/// Reads types' names for as long as one is next.
fn types(line: &mut Line) -> Vec<Type> {
    std::iter::from_fn(|| read_type(line)).collect()
}

/// Reads slot operands, such as `s1` and `t0`, for as long as one is next.
fn arguments(line: &mut Line) -> Vec<Place> {
    std::iter::from_fn(|| line.take_word(Place::parse)).collect()
}

/// Reads one slot operand, and fails unless it is of a kind that `space` allows: `sN` for the stack, or `tN` for a
/// task's variable.
fn place(line: &mut Line, space: Space) -> Result<Place, SyntaxError> {
    let (wrong, what) = match space {
        Space::Stack => (Some(true), "a slot such as `s1`"),
        Space::Task => (Some(false), "a task's slot such as `t0`"),
        Space::Either => (None, "a slot such as `s1` or `t0`"),
    };
    let place =
        line.take_word(|word| Place::parse(word).filter(|place| Some(place.is_task) != wrong));
    place.ok_or_else(|| line.expected(what))
}
