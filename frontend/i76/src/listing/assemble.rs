//! Builds a mission from its listing.

use hashbrown::HashMap;
use scriptlift_common::listing::{LabelTable, Line, SyntaxError, Target};

use super::{padded, stock_actions};
use crate::container::{Container, Mission, Name, RECORD_WORDS, Record, Tables, text};
use crate::guesses::MAX_INSTANCES;
use crate::opcode::{Instruction, Opcode};
use crate::{Entity, Path};

/// The parts of a mission that have been assembled so far, and the labels that have yet to be resolved.
#[derive(Default)]
struct Assembler {
    mission: Option<Mission>,
    padding: Vec<u8>,
    /// The line of `.empty`, if there is one.
    empty: Option<usize>,
    tables: Tables,
    labels: LabelTable,
    /// The position of each jump, yield or call whose target has yet to be resolved, with that target.
    jumps: Vec<(usize, Target)>,
    /// The start of each record.
    starts: Vec<Target>,
    first_indices: HashMap<Vec<u8>, u32>,
}

/// Assembles a mission from the lines of a listing that follow its `.format` line.
pub(crate) fn assemble(lines: &mut [Line]) -> Result<Container, SyntaxError> {
    let mut assembler = Assembler { mission: Some(Mission::minimal()), ..Assembler::default() };
    for line in lines {
        assembler.labels.define(line, assembler.tables.code.len() as u32)?;
        if !line.is_done() {
            assembler.line(line)?;
            line.finish()?;
        }
    }
    let Assembler { mission, padding, empty, mut tables, labels, jumps, starts, .. } = assembler;
    for (position, target) in &jumps {
        tables.code[*position].operand = labels.resolve(target)? as i32;
    }
    for (record, start) in tables.records.iter_mut().zip(&starts) {
        record.start = labels.resolve(start)?;
    }
    match empty {
        Some(line) if !tables.is_empty() => {
            Err(SyntaxError::new(line, "a script that is `.empty` cannot have tables or code"))
        }
        _ => Ok(Container { mission, tables: empty.is_none().then_some(tables), padding }),
    }
}

impl Assembler {
    /// Assembles the instruction or the directive on a line whose labels have been read.
    fn line(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        if let Some(opcode) = line.take_word(Opcode::from_mnemonic) {
            return self.instruction(line, opcode);
        }
        let tables = &mut self.tables;
        if line.keyword(".op") {
            let opcode = line.bits("an opcode")?;
            tables.code.push(Instruction { opcode, operand: line.bits("an operand")? as i32 });
        } else if line.keyword(".actions") {
            if !line.keyword("stock") {
                return Err(line.expected("`stock`"));
            }
            for name in stock_actions() {
                self.add_action(name);
            }
        } else if line.keyword(".action") {
            self.add_action(field(line, "a name")?);
        } else if line.keyword(".entity") {
            tables
                .entities
                .push(Entity { label: field(line, "a label")?, key: field(line, "a key")? });
        } else if line.keyword(".sound") {
            tables.sounds.push(field(line, "a name")?);
        } else if line.keyword(".path") {
            tables.paths.push(Path { name: field(line, "a name")?, points: Vec::new() });
        } else if line.keyword(".point") {
            let path =
                tables.paths.last_mut().ok_or_else(|| line.error("no `.path` comes first"))?;
            let point = [line.float("x")?, line.float("y")?, line.float("z")?];
            path.points.push(point.map(f32::from_bits));
        } else if line.keyword(".cells") {
            while !line.is_done() {
                tables.cells.push(line.bits("a 32-bit number")? as i32);
            }
        } else if line.keyword(".machine") {
            self.record(line)?;
        } else {
            self.wrapping(line)?;
        }
        Ok(())
    }

    /// Reads the operand for `opcode`, and appends the instruction. An action's name is added to the table of actions
    /// if it is new. A jump's target is resolved after the last line.
    fn instruction(&mut self, line: &mut Line, opcode: Opcode) -> Result<(), SyntaxError> {
        let operand = match opcode {
            Opcode::Not if line.is_done() => 0,
            Opcode::Action => match line.index() {
                Some(index) => index,
                None => {
                    let name = field(line, "an action's name")?;
                    let known = self.first_indices.get(text(&name)).copied();
                    known.unwrap_or_else(|| self.add_action(name))
                }
            },
            _ if opcode.has_target() => {
                self.jumps.push((self.tables.code.len(), line.target()?));
                0
            }
            _ => line.bits("a 32-bit number")?,
        };
        self.tables.code.push(Instruction { opcode: opcode as u32, operand: operand as i32 });
        Ok(())
    }

    /// Appends a name to the table of actions, and returns its index. If the table has a name twice, instructions that
    /// use the name get the first index.
    fn add_action(&mut self, name: Name) -> u32 {
        let index = self.tables.actions.len() as u32;
        self.first_indices.entry(text(&name).into()).or_insert(index);
        self.tables.actions.push(name);
        index
    }

    /// Parses the rest of a `.machine` line, and adds the state machine's record.
    fn record(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        if self.starts.len() == MAX_INSTANCES {
            return Err(line.error(format!("it is past the limit of {MAX_INSTANCES} machines")));
        }
        self.starts.push(line.target()?);
        let mut words: Vec<i32> = std::iter::from_fn(|| line.try_number()).collect();
        let arguments = words.len() as u32;
        if line.keyword("spare") {
            words.extend(std::iter::from_fn(|| line.try_number::<i32>()));
        }
        if words.len() > RECORD_WORDS {
            return Err(line.error(format!("a machine has room for {RECORD_WORDS} numbers")));
        }
        let words = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
        self.tables.records.push(Record { start: 0, arguments, words });
        Ok(())
    }

    /// Reads a directive that describes the file around the script's tables: the mission's other chunks, the padding,
    /// or the absence of the mission or the tables. Fails for any other text.
    fn wrapping(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        let part = match &mut self.mission {
            _ if line.keyword(".padding") => &mut self.padding,
            Some(mission) if line.keyword(".head") => &mut mission.head,
            Some(mission) if line.keyword(".before") => &mut mission.before,
            Some(mission) if line.keyword(".after") => &mut mission.after,
            Some(mission) if line.keyword(".tail") => &mut mission.tail,
            mission => {
                if line.keyword(".bare") {
                    *mission = None;
                } else if line.keyword(".mission") {
                    let tag_end = if line.key("tag_end") { line.number("a byte")? } else { 0 };
                    *mission = Some(Mission { tag_end, ..Mission::default() });
                } else if line.keyword(".empty") {
                    self.empty = Some(line.position());
                } else {
                    return Err(line.expected("an instruction or a directive"));
                }
                return Ok(());
            }
        };
        part.extend(line.text("a quoted string")?);
        Ok(())
    }
}

/// Parses a text, and pads it with zeros to a field of `N` bytes. `what` names it in errors.
fn field<const N: usize>(line: &mut Line, what: &str) -> Result<[u8; N], SyntaxError> {
    padded(&line.text(what)?).ok_or_else(|| line.error(format!("{what} has room for {N} bytes")))
}
