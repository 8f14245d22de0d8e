//! Tally's bytecode: the opcodes, the file format, the listing (its text form), and the stand-in host against which
//! tools run it.

use scriptlift::{LoadError, Module, SyntaxError, Text};
use scriptlift_common::listing::{LabelTable, Labels, Line};
use scriptlift_common::standin::{Printer, RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LoadLimits, Reader};
use scriptlift_runtime::{Bytecode, Fingerprint, Part};

use crate::machine::{CELLS, Machine, Stop};

const MAGIC: &[u8] = b"TALLY";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Push,
    Load,
    Store,
    Add,
    Mul,
    Div,
    Less,
    Branch,
    Print,
    Wait,
    Call,
}

/// The opcode table, indexed by the opcode's byte. A row has the opcode, its mnemonic, the number of slots that it
/// pops, and the number that it pushes.
pub const OPCODES: [(Opcode, &str, u32, u32); 11] = [
    (Opcode::Push, "push", 0, 1),
    (Opcode::Load, "load", 0, 1),
    (Opcode::Store, "store", 1, 0),
    (Opcode::Add, "add", 2, 1),
    (Opcode::Mul, "mul", 2, 1),
    (Opcode::Div, "div", 2, 1),
    (Opcode::Less, "less", 2, 1),
    (Opcode::Branch, "branch", 1, 0),
    (Opcode::Print, "print", 1, 0),
    (Opcode::Wait, "wait", 0, 0),
    (Opcode::Call, "call", 0, 0),
];

/// A loaded Tally file. It has one function, which can call itself. A position is an index into `code`, and the
/// function returns when it reaches a position past the end.
pub struct Program {
    /// The instructions, each as an opcode and its operand.
    pub code: Vec<(Opcode, u32)>,
    /// The hash of the file, by which an object file identifies the program.
    fingerprint: Fingerprint,
}

impl Bytecode for Program {
    fn function_count(&self) -> u32 {
        1
    }

    fn function_name(&self, _function: u32) -> &[u8] {
        b"main"
    }

    fn locate(&self, _function: u32, shown: u32) -> Option<u32> {
        if (shown as usize) < self.code.len() { Some(shown) } else { None }
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::whole(self, self.fingerprint)]
    }
}

impl Frontend for Program {
    const NAME: &'static str = "tally";
    const EXTENSIONS: &'static [&'static str] = &["tly"];
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");

    /// Decodes a file. After the magic bytes, each instruction is a one-byte opcode and a 32-bit operand.
    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        let mut reader = Reader::new(file, limits)?;
        let mut code = Vec::new();
        if reader.bytes(MAGIC.len(), "its magic")? != MAGIC {
            return Err(LoadError::new(0, "it does not start with `TALLY`"));
        }
        while !reader.rest().is_empty() {
            let offset = reader.offset();
            let byte = reader.u8("an opcode")?;
            let operand = reader.u32("an operand")?;
            code.push(match OPCODES.get(usize::from(byte)) {
                None => return Err(LoadError::new(offset, "there is no such opcode")),
                Some((Opcode::Load | Opcode::Store, ..)) if operand >= CELLS as u32 => {
                    return Err(LoadError::new(offset, "there is no such cell"));
                }
                Some(&(opcode, ..)) => (opcode, operand),
            });
        }
        Ok(Self { code, fingerprint: Fingerprint::of(file) })
    }

    fn list(
        file: &[u8],
        limits: LoadLimits,
        _function: Option<&[u8]>,
    ) -> Result<String, LoadError> {
        let mut listing = String::new();
        for (position, (opcode, operand)) in (0..).zip(Self::load(file, limits)?.code) {
            let text = format!("{} {operand}", OPCODES[opcode as usize].1);
            Labels::print_instruction(&mut listing, position, &text);
        }
        Ok(listing)
    }

    fn assemble(lines: &mut [Line], _limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
        let mut labels = LabelTable::default();
        let mut instructions = Vec::new();
        for line in lines {
            labels.define(line, instructions.len() as u32)?;
            if !line.is_done() {
                instructions.push(line);
            }
        }
        let mut file = MAGIC.to_vec();
        for line in instructions {
            let byte = OPCODES.iter().position(|(_, mnemonic, ..)| line.keyword(mnemonic));
            file.push(byte.ok_or_else(|| line.expected("an instruction"))? as u8);
            let operand = match line.try_number::<i32>() {
                Some(number) => number as u32,
                None if line.is_done() => 0,
                None => labels.resolve(&line.target()?)?,
            };
            file.extend(operand.to_le_bytes());
            line.finish()?;
        }
        Ok(file)
    }

    fn host_calls(&self) -> Vec<Text> {
        let prints = self.code.iter().any(|&(opcode, _)| opcode == Opcode::Print);
        if prints { vec!["print".into()] } else { Vec::new() }
    }

    /// Runs a module against the stand-in host, which gives the script one turn in each frame.
    fn run(module: &Module<Self>, options: &RunOptions, sink: Sink) -> Result<RunReport, RunError> {
        let mut machine = Machine::new(module);
        let mut printer = Printer::new(sink);
        let mut report = RunReport::default();
        for _ in 0..options.frames.unwrap_or(1000) {
            let stop = machine.turn(options.budget_or(Some(1000)));
            for (value, _) in machine.host.printed.drain(..) {
                printer.line(format_args!("{value}"));
            }
            if let Some(Stop::Fault(cause)) = stop {
                report.faults.add_error(&cause);
            }
            if matches!(stop, None | Some(Stop::Fault(_))) {
                break;
            }
        }
        printer.finish()?;
        Ok(RunReport { stats: machine.core.stats(), ..report })
    }
}
