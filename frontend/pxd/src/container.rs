//! Reads and writes the `.cde` file: a list of chunks that ends with the code.

use scriptlift_common::{LoadError, LoadLimits, Reader};

const FUNCTION: u8 = 0;
const PROGRAM: u8 = 1;
const CODE: u8 = 2;
const CONSTANTS: u8 = 3;

const INT: u8 = 0;
const TEXT: u8 = 1;

/// An event that starts or wakes programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// The machine has been created.
    Init = 1,
    /// Something has been clicked.
    Click = 2,
    /// Something has been hit.
    Collide = 3,
    /// Something has been picked up.
    Pickup = 4,
}

/// A file's tables and code, as they are stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Container {
    /// Functions and programs, in file order.
    pub(crate) bodies: Vec<Body>,
    pub(crate) constants: Vec<Constant>,
    pub(crate) code: Vec<u8>,
}

/// The header of a function or a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Body {
    pub(crate) name: Vec<u8>,
    pub(crate) kind: BodyKind,
    pub(crate) local_limit: u8,
    /// The stack size that the header declares. It is unreliable, and is kept only in order to write the file again.
    pub(crate) stack_limit: u16,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// Whether a header is that of a function, with its numbers of parameters and results, or that of a top-level program,
/// with the number of the [`Trigger`] that starts it and the name that the trigger must be fired for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum BodyKind {
    Function { inputs: u8, outputs: u8 },
    Program { trigger: u8, argument: Vec<u8> },
}

/// An entry of the file's table of constants. A string is also how a call names its function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Int(i32),
    Text(Vec<u8>),
    /// A constant with this unknown type number. It occupies an index and has no payload.
    Unknown(u8),
}

impl Container {
    /// Reads a file as leniently as the original VM does. The `bool` says whether the file is canonical: exactly what a
    /// compiler would write. That test takes the place of the magic number that the format lacks.
    pub(crate) fn read(file: &[u8], limits: LoadLimits) -> Result<(Self, bool), LoadError> {
        let mut reader = Reader::new(file, limits)?;
        let mut container = Self::default();
        let mut is_canonical = true;
        loop {
            if reader.rest().is_empty() {
                return Err(LoadError::new(file.len(), "the file ends without a code chunk"));
            }
            match reader.u8("a chunk's tag")? {
                tag @ (FUNCTION | PROGRAM) => container.bodies.push(read_body(&mut reader, tag)?),
                CONSTANTS => container.constants = read_constants(&mut reader, limits)?,
                CODE => break,
                _ => is_canonical = false,
            }
        }
        limits.check_functions(container.bodies.len())?;
        let size = reader.count(1, "bytes of code")?;
        container.code = reader.bytes(size, "the code")?.to_vec();
        let fits = |body: &Body| body.start <= body.end && body.end as usize <= size;
        is_canonical &= reader.rest().is_empty() && container.bodies.iter().all(fits);
        Ok((container, is_canonical))
    }

    /// Returns the bytes of the file: the headers, the constants, and then the code.
    pub(crate) fn write(&self) -> Vec<u8> {
        let mut file = Vec::new();
        for body in &self.bodies {
            write_body(&mut file, body);
        }
        file.push(CONSTANTS);
        file.extend((self.constants.len() as u32).to_le_bytes());
        for constant in &self.constants {
            match constant {
                Constant::Int(value) => file.extend([INT].into_iter().chain(value.to_le_bytes())),
                Constant::Text(text) => file.extend([&[TEXT], &text[..], &[0]].concat()),
                Constant::Unknown(ty) => file.push(*ty),
            }
        }
        file.push(CODE);
        file.extend((self.code.len() as u32).to_le_bytes());
        file.extend(&self.code);
        file
    }
}

/// Reads the header of a function or of a top-level program, as the chunk's `tag` says. The two have their fields in
/// different orders.
fn read_body(reader: &mut Reader<'_>, tag: u8) -> Result<Body, LoadError> {
    let what = if tag == FUNCTION { "a function's header" } else { "a program's header" };
    let offset = reader.offset();
    let name = reader.until(0, what)?.to_vec();
    let (kind, local_limit, stack_limit);
    if tag == FUNCTION {
        if name.is_empty() {
            return Err(LoadError::new(offset, "a function has no name"));
        }
        kind = BodyKind::Function { inputs: reader.u8(what)?, outputs: reader.u8(what)? };
        local_limit = reader.u8(what)?;
        stack_limit = reader.u16(what)?;
    } else {
        local_limit = reader.u8(what)?;
        stack_limit = reader.u16(what)?;
        let trigger = reader.u8(what)?;
        kind = BodyKind::Program { trigger, argument: reader.until(0, what)?.to_vec() };
    }
    let start = reader.u32(what)?;
    let end = reader.u32(what)?;
    Ok(Body { name, kind, local_limit, stack_limit, start, end })
}

/// Appends the chunk that holds the header of a function or of a top-level program.
fn write_body(file: &mut Vec<u8>, body: &Body) {
    let [low, high] = body.stack_limit.to_le_bytes();
    let limits = [body.local_limit, low, high];
    file.extend(match &body.kind {
        BodyKind::Function { inputs, outputs } => {
            [&[FUNCTION], &body.name[..], &[0, *inputs, *outputs], &limits].concat()
        }
        BodyKind::Program { trigger, argument } => {
            [&[PROGRAM], &body.name[..], &[0], &limits, &[*trigger], argument, &[0]].concat()
        }
    });
    file.extend(body.start.to_le_bytes());
    file.extend(body.end.to_le_bytes());
}

/// Reads the table of constants: a count, and then a type's number and a value for each.
fn read_constants(reader: &mut Reader<'_>, limits: LoadLimits) -> Result<Vec<Constant>, LoadError> {
    let what = "a constant";
    (0..reader.count_up_to(limits.items as usize, 1, "constants")?)
        .map(|_| {
            Ok(match reader.u8(what)? {
                INT => Constant::Int(reader.u32(what)? as i32),
                TEXT => Constant::Text(reader.until(0, what)?.to_vec()),
                other => Constant::Unknown(other),
            })
        })
        .collect()
}
