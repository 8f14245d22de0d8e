//! Builds a file from its listing.

use hashbrown::HashMap;
use scriptlift_common::listing::{CodeWriter, Line, SyntaxError, Target};

use super::TRIGGERS;
use crate::container::{Body, BodyKind, Constant, Container};
use crate::opcode::{Opcode, OperandKind};

/// The code, the headers and the constants that have been assembled so far.
#[derive(Default)]
struct Assembler {
    code: CodeWriter,
    /// Each body, with its start and its end if its line gives them.
    bodies: Vec<(Body, Option<Target>, Option<Target>)>,
    constants: Vec<Constant>,
    first_indices: HashMap<Constant, u32>,
}

/// Assembles a file from the lines of a listing that follow its `.format` line.
pub(crate) fn assemble(lines: &mut [Line]) -> Result<Container, SyntaxError> {
    let mut assembler = Assembler::default();
    for line in lines {
        assembler.line(line)?;
        line.finish()?;
    }
    let Assembler { code, mut bodies, constants, .. } = assembler;
    // By default a body ends where the next one's line stands.
    let mut next = code.address();
    for (body, start, end) in bodies.iter_mut().rev() {
        body.end = end.as_ref().map_or(Ok(next), |end| code.resolve(end))?;
        next = body.start;
        body.start = start.as_ref().map_or(Ok(body.start), |start| code.resolve(start))?;
    }
    let bodies = bodies.into_iter().map(|(body, ..)| body).collect();
    Ok(Container { bodies, constants, code: code.finish()? })
}

impl Assembler {
    /// Assembles one line: its labels, and then any directive or instruction.
    fn line(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        if self.code.labels_and_bytes(line)? {
            Ok(())
        } else if line.keyword(".function") {
            self.body(line, BodyKind::Function { inputs: 0, outputs: 0 })
        } else if line.keyword(".program") {
            self.body(line, BodyKind::Program { trigger: 1, argument: Vec::new() })
        } else if line.keyword(".constant") {
            let constant = if line.key("type") {
                match line.number("a type from 2 to 255")? {
                    0 | 1 => return Err(line.error("types 0 and 1 are written as their values")),
                    ty => Constant::Unknown(ty),
                }
            } else {
                literal(line, true)?
            };
            self.add(constant);
            Ok(())
        } else {
            self.instruction(line)
        }
    }

    /// Parses the rest of a `.function` or `.program` line, and adds the body.
    fn body(&mut self, line: &mut Line, kind: BodyKind) -> Result<(), SyntaxError> {
        let name = line.text_without(0, "a name")?;
        let start = self.code.address();
        let mut body = Body { name, kind, local_limit: 0, stack_limit: 0, start, end: start };
        if body.is_function() && body.name.is_empty() {
            return Err(line.error("a function needs a name"));
        }
        let mut start = None;
        let mut end = None;
        let mut locals = None;
        while !line.is_done() {
            match &mut body.kind {
                _ if line.key("locals") => locals = Some(line.number("a number up to 255")?),
                _ if line.key("stack") => body.stack_limit = line.number("a number up to 65535")?,
                _ if line.key("start") => start = Some(line.target()?),
                _ if line.key("end") => end = Some(line.target()?),
                BodyKind::Function { inputs, .. } if line.key("inputs") => {
                    *inputs = line.number("a number up to 255")?;
                }
                BodyKind::Function { outputs, .. } if line.key("outputs") => {
                    *outputs = line.number("0 or 1")?;
                }
                BodyKind::Program { trigger, .. } if line.key("trigger") => {
                    let named = (0..).zip(TRIGGERS).find(|(_, name)| line.keyword(name));
                    *trigger = named.map_or_else(|| line.number("a trigger"), |(n, _)| Ok(n))?;
                }
                BodyKind::Program { argument, .. } if line.key("argument") => {
                    *argument = line.text_without(0, "a name")?;
                }
                _ => return Err(line.expected("an attribute")),
            }
        }
        body.local_limit = locals.unwrap_or((body.inputs() as u8).saturating_add(1));
        self.bodies.push((body, start, end));
        Ok(())
    }

    /// Reads a mnemonic and its operand, and appends the instruction. A constant that is spelled out is added to the
    /// table if it is new.
    fn instruction(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        let opcode = line.take_word(Opcode::from_mnemonic);
        let opcode = opcode.ok_or_else(|| line.expected("an instruction or a directive"))?;
        self.code.push(&[opcode as u8]);
        match opcode.operand() {
            OperandKind::None => {}
            OperandKind::Local => {
                self.code.push(&line.number::<u16>("a local's number")?.to_le_bytes())
            }
            OperandKind::Target => self.code.push_target(line.target()?),
            OperandKind::Constant => {
                let index = match line.index() {
                    Some(index) => index,
                    None => self.intern(literal(line, opcode != Opcode::Call)?),
                };
                self.code.push(&index.to_le_bytes());
            }
        }
        Ok(())
    }

    /// Returns the first index of a constant in the table, and appends it if it is not there.
    fn intern(&mut self, constant: Constant) -> u32 {
        self.first_indices.get(&constant).copied().unwrap_or_else(|| self.add(constant))
    }

    /// Appends a constant to the table, even if it is there already, and returns its index.
    fn add(&mut self, constant: Constant) -> u32 {
        let index = self.constants.len() as u32;
        self.first_indices.entry(constant.clone()).or_insert(index);
        self.constants.push(constant);
        index
    }
}

/// Parses a number or a string constant. `needs_quotes` is false only for a function's name, so that a mistyped number
/// is caught.
fn literal(line: &mut Line, needs_quotes: bool) -> Result<Constant, SyntaxError> {
    if let Some(value) = line.try_number() {
        return Ok(Constant::Int(value));
    }
    if needs_quotes && !line.is_at_string() {
        return Err(line.expected("a 32-bit number or a quoted string"));
    }
    line.text_without(0, "a string").map(Constant::Text)
}
