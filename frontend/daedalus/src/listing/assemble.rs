//! Builds a file from its listing.

use scriptlift_common::LoadLimits;
use scriptlift_common::listing::{CodeWriter, Line, Names, SyntaxError, Target};
use scriptlift_runtime::{Escaped, in_default_float_mode};

use super::{FLAGS, SPARE, TYPES};
use crate::SymbolType;
use crate::container::{
    COUNT, Container, Header, MIN_SYMBOL_BYTES, NO_PARENT, RETURNS, RawSymbol, TYPE_SHIFT, VERSION,
    sorted_order,
};
use crate::opcode::{Opcode, OperandKind};

/// A symbol as a line of the listing refers to it.
enum SymbolOperand {
    Index(u32),
    /// The symbol's name, and the position of the line for errors.
    Name(Vec<u8>, usize),
}

/// A parsed symbol declaration, with the parts that cannot be resolved until all lines have been read.
struct Declaration {
    symbol: RawSymbol<'static>,
    parent: SymbolOperand,
    address: Option<Target>,
}

/// Assembles a listing into a file. Symbols are declared in the order of the table, and may be used before their
/// declarations.
pub(crate) fn assemble(
    lines: &mut [Line],
    limits: LoadLimits,
) -> Result<Container<'static>, SyntaxError> {
    let mut version = VERSION;
    let mut order = Vec::new();
    let mut declarations = Vec::new();
    let mut order_line = 0;
    let mut bytes = 0;
    let mut missing = 0_u32;
    let mut missing_line = 0;
    let mut trailer = Vec::new();
    for line in lines.iter_mut() {
        if let Some(ty) = line.take_word(|word| type_number(word.strip_prefix('.')?)) {
            let declaration = declare(line, ty)?;
            // A short line can declare a long array.
            let RawSymbol { name, payload, .. } = &declaration.symbol;
            bytes += MIN_SYMBOL_BYTES + name.len() + payload.len();
            limits.check_size(bytes as u64).map_err(|error| line.error(error.cause()))?;
            declarations.push(declaration);
        } else if line.keyword(".version") {
            version = line.number("a version up to 255")?;
            line.finish()?;
        } else if line.keyword(".missing") {
            missing_line = line.position();
            missing = line.number("a number of bytes")?;
            line.finish()?;
        } else if line.keyword(".trailer") {
            trailer.extend(line.text("a string")?);
            line.finish()?;
        } else if line.keyword(".order") {
            order_line = line.position();
            while !line.is_done() {
                order.push(line.number("a symbol's index")?);
            }
        }
    }
    let mut names = Names::default();
    for (declaration, index) in declarations.iter().zip(0..) {
        names.insert(&declaration.symbol.name, index);
    }

    let mut code = CodeWriter::default();
    for line in lines {
        if !code.labels_and_bytes(line)? {
            instruction(line, &mut code, &names)?;
        }
    }
    let mut symbols = Vec::with_capacity(declarations.len());
    for Declaration { mut symbol, parent, address } in declarations {
        symbol.header.parent = parent.resolve(&names)?;
        if let Some(address) = address {
            symbol.payload = code.resolve(&address)?.to_le_bytes().to_vec().into();
        }
        symbols.push(symbol);
    }
    if order.is_empty() {
        order = sorted_order(&symbols);
    } else if order.len() != symbols.len() {
        return Err(SyntaxError::new(order_line, "`.order` needs one index for each symbol"));
    }
    let code = code.finish()?;
    if missing > 0 && !trailer.is_empty() {
        return Err(SyntaxError::new(
            missing_line,
            "a file with `.missing` code has no `.trailer`",
        ));
    } else if missing.checked_add(code.len() as u32).is_none() {
        return Err(SyntaxError::new(missing_line, "the size of the code does not fit in 32 bits"));
    }
    Ok(Container { version, order, symbols, code: code.into(), missing, trailer: trailer.into() })
}

/// Returns the number in the file of the symbol type named `word`, ignoring case.
fn type_number(word: &str) -> Option<u32> {
    (0..).zip(TYPES).find(|(_, name)| name.eq_ignore_ascii_case(word)).map(|(number, _)| number)
}

/// Reads a symbol's name. In a name without quotes, a leading `$` stands for 0xFF.
fn name(line: &mut Line) -> Result<Vec<u8>, SyntaxError> {
    let is_bare = !line.is_at_string();
    let mut name = line.text_without(b'\n', "a symbol's name")?;
    if is_bare && name.starts_with(b"$") {
        name[0] = 0xff;
    }
    Ok(name)
}

impl SymbolOperand {
    /// Parses a reference to a symbol, which is `#INDEX` or a name.
    fn read(line: &mut Line) -> Result<Self, SyntaxError> {
        match line.index() {
            Some(index) => Ok(Self::Index(index)),
            None => Ok(Self::Name(name(line)?, line.position())),
        }
    }

    /// Returns the symbol's index, or an error if no symbol has its name.
    fn resolve(self, names: &Names) -> Result<u32, SyntaxError> {
        match self {
            Self::Index(index) => Ok(index),
            Self::Name(name, line) => names.get(&name).ok_or_else(|| {
                SyntaxError::new(line, format!("there is no symbol `{}`", Escaped(&name)))
            }),
        }
    }
}

/// Parses the rest of a line that declares a symbol whose type has the number `ty`.
fn declare(line: &mut Line, ty: u32) -> Result<Declaration, SyntaxError> {
    let name = name(line)?;
    let mut header = Header { extra: 0, bits: ty << TYPE_SHIFT, source: [0; 5], parent: NO_PARENT };
    let mut named = 1;
    let mut parent = SymbolOperand::Index(NO_PARENT);
    let mut stray = Vec::new();
    let mut count = None;
    let mut address = None;
    let mut values = Vec::new();
    while !line.is_done() {
        if line.key("returns") {
            header.bits |= RETURNS;
            header.extra = line.take_word(type_number).ok_or_else(|| line.expected("a type"))?;
        } else if let Some((_, flag)) = FLAGS.iter().find(|(word, _)| line.keyword(word)) {
            header.bits |= flag;
        } else if line.key("count") {
            count = Some(line.number("a count")?);
        } else if line.key("parent") {
            parent = SymbolOperand::read(line)?;
        } else if line.key("extra") {
            header.extra = line.bits("a number")?;
        } else if header.has_address() && line.key("at") {
            address = Some(line.target()?);
        } else if line.key("source") {
            for word in &mut header.source {
                *word = line.bits("five numbers")?;
            }
        } else if line.key("spare") {
            header.bits |= line.bits("a number")? & SPARE;
        } else if line.key("named") {
            named = line.bits("a number")?;
        } else if header.ty() == SymbolType::String && line.key("stray") {
            stray = line.text("a string")?;
        } else if header.has_values() && line.key("values") {
            while !line.is_done() {
                values.push(value(line, header.ty())?);
            }
        } else {
            return Err(line.expected("an attribute of this kind of symbol"));
        }
    }

    let count = count.unwrap_or(values.len().max(header.usual_count()));
    if count > COUNT as usize || count < values.len() {
        return Err(line.error(format!("the count must be from {} to {COUNT}", values.len())));
    }
    header.bits |= count as u32;
    let mut payload = Vec::new();
    if header.has_values() {
        values.resize(
            count,
            if header.ty() == SymbolType::String { vec![b'\n'] } else { vec![0; 4] },
        );
        payload = [values.concat(), stray].concat();
    }
    let usual = if header.has_code() {
        Target::Label(name.clone(), line.position())
    } else {
        Target::Address(0)
    };
    let symbol = RawSymbol { offset: 0, named, name: name.into(), header, payload: payload.into() };
    Ok(Declaration {
        symbol,
        parent,
        address: header.has_address().then(|| address.unwrap_or(usual)),
    })
}

/// Parses one value and returns its encoding. A float is written in decimal, or as its bits in hexadecimal.
fn value(line: &mut Line, ty: SymbolType) -> Result<Vec<u8>, SyntaxError> {
    let word = match ty {
        SymbolType::String if !line.is_at_string() => return Err(line.expected("a quoted string")),
        SymbolType::String => {
            return Ok([line.text_without(b'\n', "a string")?, vec![b'\n']].concat());
        }
        SymbolType::Float => {
            let parse = |word: &str| in_default_float_mode(|| word.parse().ok().map(f32::to_bits));
            match line.take_word(parse) {
                Some(bits) => bits,
                None => line.bits("a float")?,
            }
        }
        _ => line.bits("a 32-bit number")?,
    };
    Ok(word.to_le_bytes().to_vec())
}

/// Parses one instruction and appends it to `code`.
fn instruction(line: &mut Line, code: &mut CodeWriter, names: &Names) -> Result<(), SyntaxError> {
    let opcode = line.take_word(Opcode::from_mnemonic);
    let opcode = opcode.ok_or_else(|| line.expected("an instruction or a directive"))?;
    code.push(&[opcode as u8]);
    match opcode.operand() {
        OperandKind::None => {}
        OperandKind::Int => code.push(&line.bits("a 32-bit number")?.to_le_bytes()),
        OperandKind::Address => code.push_target(line.target()?),
        OperandKind::Symbol | OperandKind::Element => {
            code.push(&SymbolOperand::read(line)?.resolve(names)?.to_le_bytes())
        }
    }
    if opcode.operand() == OperandKind::Element {
        code.push(&[line.number("an index up to 255")?]);
    }
    line.finish()
}
