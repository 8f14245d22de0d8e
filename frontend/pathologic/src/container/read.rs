//! Reads a script file, and checks every index in it.

use scriptlift_common::{LoadError, LoadLimits, Reader};

use super::{Container, Event, Global, Import, Instruction, Place, Pool, Task};
use crate::opcode::{Field, Opcode, Space};
use crate::{Numbering, Type};

/// The maximum number of globals, and of types in one list.
const MAX_SLOTS: usize = 1 << 16;

impl Container {
    /// Reads a file from any build of the game. Builds assign different numbers to opcodes, so this tries each
    /// [`Numbering`]. Only one ever fits each of the game's files.
    pub(crate) fn read(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::read_as(file, Numbering::Hd, limits).or_else(|hd| {
            // The reading that gets further is more likely to have met the real damage.
            let further = |alpha: LoadError| if alpha.offset() > hd.offset() { alpha } else { hd };
            Self::read_as(file, Numbering::Alpha, limits).map_err(further)
        })
    }

    /// Reads a file, and checks every index in it. `numbering` says which build of the game has assigned the numbers of
    /// its opcodes.
    pub(crate) fn read_as(
        file: &[u8],
        numbering: Numbering,
        limits: LoadLimits,
    ) -> Result<Self, LoadError> {
        let reader = &mut Reader::new(file, limits)?;
        let globals = (0..reader.count_up_to(MAX_SLOTS, 2, "globals")?).map(|_| {
            let ty = read_type(reader)?;
            let is_named = reader.u8("a global")? != 0;
            let name = if is_named { Some(name(reader)?) } else { None };
            Ok(Global { ty, name })
        });
        let globals = globals.collect::<Result<_, _>>()?;
        let size = reader.count(1, "bytes of strings")?;
        let pool = reader.bytes(size, "the pool")?.to_vec();
        let imports = reader.table(5, "imports", |reader| {
            Ok(Import { name: name(reader)?, arguments: reader.u32("an import")? })
        })?;

        let entry_offset = reader.offset();
        let [entry_task, entry] = reader.words("the entry point")?;
        let mut positions = vec![(entry_offset + 4, entry)];
        let tasks = reader.table(12, "tasks", |reader| {
            let variables = types(reader)?;
            let parameters = reader.u32("a task")?;
            Ok(Task { variables, parameters, events: events(reader, &mut positions)? })
        })?;
        let events = events(reader, &mut positions)?;
        let task = &tasks[within(entry_offset, "task", entry_task, tasks.len())? as usize];
        if task.parameters != 0 {
            return Err(LoadError::new(entry_offset, "the first task cannot have parameters"));
        }

        let length = reader.count_up_to(limits.items as usize, 2, "instructions")?;
        for (offset, position) in positions {
            within(offset, "instruction", position, length)?;
        }
        let code = Vec::new();
        let tables =
            Self { numbering, globals, pool, imports, entry_task, entry, tasks, events, code };
        let mut decoder =
            Decoder { reader, tables: &tables, pool: Pool::new(&tables.pool), length };
        let code = (0..length).map(|_| decoder.instruction()).collect::<Result<_, _>>()?;
        match reader.rest().len() {
            0 => Ok(Self { code, ..tables }),
            extra => {
                let cause = format!("{extra} bytes follow the last instruction");
                Err(LoadError::new(reader.offset(), cause))
            }
        }
    }
}

/// Returns `index` if it is below `count`. Otherwise returns an error at the file offset `offset` that names the
/// missing `thing`.
fn within(offset: usize, thing: &str, index: u32, count: usize) -> Result<u32, LoadError> {
    if (index as usize) < count {
        Ok(index)
    } else {
        Err(LoadError::new(offset, format!("there is no {thing} {index}, of {count}")))
    }
}

/// Reads a name, which follows its length of one or two bytes.
fn name(reader: &mut Reader) -> Result<Vec<u8>, LoadError> {
    let length = match usize::from(reader.u8("a name")?) {
        short @ ..128 => short,
        low => low - 128 + 128 * usize::from(reader.u8("a name")?),
    };
    Ok(reader.bytes(length, "a name")?.into())
}

/// Reads a type's one-byte number, which counts from 1.
fn read_type(reader: &mut Reader) -> Result<Type, LoadError> {
    let offset = reader.offset();
    let number = reader.u8("a type")?;
    let ty = Type::ALL.get(usize::from(number).wrapping_sub(1)).copied();
    ty.ok_or_else(|| LoadError::new(offset, format!("{number} is not a type")))
}

/// Reads a 32-bit count, and that many types.
fn types(reader: &mut Reader) -> Result<Vec<Type>, LoadError> {
    (0..reader.count_up_to(MAX_SLOTS, 1, "types")?).map(|_| read_type(reader)).collect()
}

/// Reads a table of handlers. For each one, adds to `positions` the file offset of its start position and that
/// position, to be checked later.
fn events(reader: &mut Reader, positions: &mut Vec<(usize, u32)>) -> Result<Vec<Event>, LoadError> {
    reader.table(12, "events", |reader| {
        let [id, position] = reader.words("an event")?;
        positions.push((reader.offset() - 4, position));
        Ok(Event { id, position, parameters: types(reader)? })
    })
}

/// Reads instructions, and checks their indices against the file's tables.
struct Decoder<'a, 'file> {
    reader: &'a mut Reader<'file>,
    tables: &'a Container,
    pool: Pool<'a>,
    /// The number of instructions.
    length: usize,
}

impl Decoder<'_, '_> {
    const WHAT: &'static str = "an instruction";

    /// Reads one instruction: its 16-bit opcode, and then the fields that the opcode has.
    fn instruction(&mut self) -> Result<Instruction, LoadError> {
        let offset = self.reader.offset();
        let number = self.reader.u16(Self::WHAT)?;
        let opcode = Opcode::from_number(number, self.tables.numbering)
            .ok_or_else(|| LoadError::new(offset, format!("{number:#x} is not an opcode")))?;
        let mut instruction = Instruction::new(opcode);
        for field in opcode.fields() {
            self.field(field, &mut instruction)?;
        }
        Ok(instruction)
    }

    /// Reads one encoded field of an instruction into `out`.
    fn field(&mut self, field: Field, out: &mut Instruction) -> Result<(), LoadError> {
        let offset = self.reader.offset();
        match field {
            Field::Source(space) => out.sources.push(self.place(space)?),
            Field::Destination(space) => out.destination = Some(self.place(space)?),
            Field::Literal(Type::Bool) => out.words[0] = (self.byte()? != 0).into(),
            Field::Literal(Type::Vector) => out.words = self.reader.words(Self::WHAT)?,
            Field::Literal(Type::String) => {
                out.words[0] = self.word()?;
                self.pool.string(out.words[0]).ok_or_else(|| {
                    LoadError::new(
                        offset,
                        format!("the pool has no whole string at {}", out.words[0]),
                    )
                })?;
            }
            Field::Literal(_) | Field::Number => out.words[0] = self.word()?,
            Field::Target => out.words[0] = self.index("instruction", self.length)?,
            Field::Global => out.words[0] = self.index("global", self.tables.globals.len())?,
            Field::Task => out.words[0] = self.index("task", self.tables.tasks.len())?,
            Field::Component => out.words[0] = self.index("component", 3)?,
            Field::Types => out.types = types(self.reader)?,
            Field::Import => {
                out.words[0] = self.index("import", self.tables.imports.len())?;
                self.arguments(self.tables.imports[out.words[0] as usize].arguments, out)?;
            }
            Field::Method => {
                out.words[0] = self.word()?;
                self.pool.name(out.words[0]).ok_or_else(|| {
                    let cause =
                        format!("the pool has no name of up to 255 bytes at {}", out.words[0]);
                    LoadError::new(offset, cause)
                })?;
                let count = self.word()?;
                self.arguments(count, out)?;
            }
            Field::Condition => {
                out.condition = self.byte()? != 0;
                out.pops = self.reader.u16(Self::WHAT)?.into();
            }
            Field::SourceFlag => out.sources[0].is_task = self.byte()? != 0,
            Field::ComponentFlags => {
                let flags = self.byte()?;
                if let Some(place) = &mut out.destination {
                    place.is_task = flags & 1 != 0;
                }
                out.pops = (flags & 2 == 0).into();
            }
            Field::GlobalFlags => out.pops = (self.byte()? & 1 == 0).into(),
            Field::Flags => {
                let flags = self.byte()?;
                for (index, place) in out.sources.iter_mut().chain(&mut out.destination).enumerate()
                {
                    place.is_task = flags & 0x80 >> index != 0;
                }
                out.pops = (flags & out.pop_mask()).into();
            }
        }
        Ok(())
    }

    /// Reads one byte of an instruction.
    fn byte(&mut self) -> Result<u8, LoadError> {
        self.reader.u8(Self::WHAT)
    }

    /// Reads a little-endian `u32` of an instruction.
    fn word(&mut self) -> Result<u32, LoadError> {
        self.reader.u32(Self::WHAT)
    }

    /// Reads an index, and checks that it is below `count`. `thing` names what it refers to, for the error.
    fn index(&mut self, thing: &str, count: usize) -> Result<u32, LoadError> {
        within(self.reader.offset(), thing, self.word()?, count)
    }

    /// Reads the number of an operand, which is a stack slot or a task's variable as `space` says. For `Space::Either`
    /// it is marked as a stack slot until a later flag is read.
    fn place(&mut self, space: Space) -> Result<Place, LoadError> {
        Ok(Place { is_task: space == Space::Task, number: self.word()? })
    }

    /// Reads the `count` arguments of a host call, and appends them to `out.sources`. Each is a number, and a byte that
    /// says whether it names a task's variable or a stack slot.
    fn arguments(&mut self, count: u32, out: &mut Instruction) -> Result<(), LoadError> {
        for _ in 0..count {
            out.sources.push(Place { number: self.word()?, is_task: self.byte()? != 0 });
        }
        Ok(())
    }
}
