//! Prints a file as a listing.

use hashbrown::HashMap;
use scriptlift_common::Encoded;
use scriptlift_common::listing::{Labels, Name, Quoted};

use super::TRIGGERS;
use crate::container::{Body, BodyKind, Constant, Container};
use crate::opcode::{Opcode, OperandKind};

/// A string constant of more bytes than this is listed once, and instructions refer to it by its index.
const MAX_INLINE_TEXT: usize = 120;

/// Returns the listing of a file, or of just the body named `only`.
pub(crate) fn print(container: &Container, only: Option<&[u8]>) -> String {
    let Container { bodies, constants, code } = container;
    let lines = Opcode::sweep(code);
    let size = code.len() as u32;
    let mut labels = Labels::new(lines.iter().map(|&(address, _)| address).chain([size]).collect());
    for &(_, encoded) in &lines {
        if let Encoded::Known(opcode, target) = encoded
            && opcode.operand() == OperandKind::Target
        {
            labels.mention(target as u32);
        }
    }

    let mut out = String::new();
    let mut first_indices = HashMap::new();
    for (constant, index) in constants.iter().zip(0..) {
        first_indices.entry(constant).or_insert(index);
        if only.is_none() {
            out += &format!(".constant {}\n", literal(constant));
        }
    }
    let lister = Lister { container, labels, first_indices };
    // A compiler's bodies tile the code, so each header can be printed at its body's start, without `start=` and
    // `end=`.
    let ends = bodies.iter().skip(1).map(|body| body.start).chain([size]);
    let tiled = (bodies.iter().zip(ends)).all(|(body, end)| {
        body.end == end && body.start <= end && lister.labels.is_start(body.start)
    });
    let is_wanted = |body: &&Body| only.is_none_or(|name| body.name.eq_ignore_ascii_case(name));
    let mut headers = bodies.iter().filter(is_wanted).peekable();
    let range = match only {
        Some(_) => headers.peek().map_or(0..0, |body| body.start..body.end),
        None => 0..size,
    };
    for (address, encoded) in lines.into_iter().map(|(at, e)| (at, Some(e))).chain([(size, None)]) {
        while let Some(body) = headers.next_if(|body| !tiled || body.start == address) {
            out += &format!("\n{}", header(body));
            out += &if tiled {
                "\n".into()
            } else {
                format!(" start={} end={}\n", body.start, body.end)
            };
        }
        if range.contains(&address) || address == range.end {
            lister.labels.print_label(&mut out, address);
        }
        if range.contains(&address)
            && let Some(encoded) = encoded
        {
            Labels::print_instruction(&mut out, address, &lister.instruction(address, encoded));
        }
    }
    out
}

/// Returns the `.function` or `.program` line for a header, without `start=` and `end=`.
fn header(body: &Body) -> String {
    let name = Name(&body.name);
    let limits = format!("locals={} stack={}", body.local_limit, body.stack_limit);
    match &body.kind {
        BodyKind::Function { inputs, outputs } => {
            format!(".function {name} inputs={inputs} outputs={outputs} {limits}")
        }
        BodyKind::Program { trigger, argument } => {
            let trigger =
                TRIGGERS.get(usize::from(*trigger)).map_or(trigger.to_string(), |&t| t.into());
            let argument = if argument.is_empty() {
                String::new()
            } else {
                format!(" argument={}", Quoted(argument))
            };
            format!(".program {name} trigger={trigger}{argument} {limits}")
        }
    }
}

/// Returns a constant as a listing writes it: a number, a quoted string, or `type=` and an unknown type's number.
fn literal(constant: &Constant) -> String {
    match constant {
        Constant::Int(value) => value.to_string(),
        Constant::Text(text) => Quoted(text).to_string(),
        Constant::Unknown(ty) => format!("type={ty}"),
    }
}

/// The tables that are needed to print a file's instructions.
struct Lister<'a> {
    container: &'a Container,
    labels: Labels,
    /// The index that the assembler gives each constant when an instruction spells it out.
    first_indices: HashMap<&'a Constant, u32>,
}

impl Lister<'_> {
    /// Returns the text of the instruction at `address`, or a `.byte` directive if no whole instruction starts there.
    fn instruction(&self, address: u32, encoded: Encoded<Opcode>) -> String {
        let Encoded::Known(opcode, operand) = encoded else {
            return Labels::raw(self.container.code[address as usize]);
        };
        let operand = operand as u32;
        let operand = match opcode.operand() {
            OperandKind::None => String::new(),
            OperandKind::Local => operand.to_string(),
            OperandKind::Target => self.labels.target(operand),
            OperandKind::Constant => {
                self.constant(opcode, operand).unwrap_or_else(|| format!("#{operand}"))
            }
        };
        format!("{} {operand}", opcode.mnemonic())
    }

    /// Returns the constant `index` as an operand's text, or `None` if the instruction must refer to it by its index.
    fn constant(&self, opcode: Opcode, index: u32) -> Option<String> {
        let constant = self.container.constants.get(index as usize)?;
        let text = match constant {
            Constant::Unknown(_) => return None,
            Constant::Text(text) if text.len() > MAX_INLINE_TEXT => return None,
            Constant::Text(name) if opcode == Opcode::Call => Name(name).to_string(),
            _ => literal(constant),
        };
        (self.first_indices[constant] == index).then_some(text)
    }
}
