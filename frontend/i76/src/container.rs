//! Reads and writes the script's seven tables, and the mission file around them.

use std::ops::Range;

use scriptlift_common::{LoadError, LoadLimits, Reader};
use scriptlift_runtime::Escaped;

use crate::guesses::MAX_INSTANCES;
use crate::opcode::Instruction;

/// The first chunk of every mission.
pub(crate) const MAGIC: &[u8] = b"BWD2\x08\0\0\0";
/// The size in bytes of a chunk's header, which has its tag and its size.
const CHUNK_HEADER: usize = 8;
/// The number of words in a state machine's record after its start and its count of arguments.
pub(crate) const RECORD_WORDS: usize = 40;
const NAME_BYTES: usize = 40;

/// A fixed-size field that holds a name, and whatever follows its NUL.
pub(crate) type Name = [u8; NAME_BYTES];

/// Returns the bytes of a name before its NUL.
pub(crate) fn text(name: &Name) -> &[u8] {
    name.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// An object of the world, which scripts name by its index.
#[derive(Clone, Debug)]
pub struct Entity {
    pub(crate) label: Name,
    pub(crate) key: [u8; 8],
}

impl Entity {
    /// Returns the name that the mission's author gave the entity.
    pub fn label(&self) -> &[u8] {
        text(&self.label)
    }

    /// Returns the key of the entity's object in the mission's `ODEF` chunk.
    pub fn key(&self) -> [u8; 8] {
        self.key
    }
}

/// A path through the world, which scripts name by its index.
#[derive(Clone, Debug)]
pub struct Path {
    pub(crate) name: Name,
    pub(crate) points: Vec<[f32; 3]>,
}

impl Path {
    /// Returns the name that the mission's author gave the path.
    pub fn name(&self) -> &[u8] {
        text(&self.name)
    }

    /// Returns the path's points, each as x, y and z.
    pub fn points(&self) -> &[[f32; 3]] {
        &self.points
    }
}

/// The record of one state machine, which says where it starts and what its stack first holds.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) start: u32,
    /// The number of leading `words` that are indices of cells. The other words stay on the stack, where uninitialised
    /// locals can read them.
    pub(crate) arguments: u32,
    pub(crate) words: [i32; RECORD_WORDS],
}

/// The seven tables that make up a mission's script, in the order of the file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    pub(crate) actions: Vec<Name>,
    pub(crate) entities: Vec<Entity>,
    pub(crate) sounds: Vec<Name>,
    pub(crate) paths: Vec<Path>,
    pub(crate) records: Vec<Record>,
    pub(crate) cells: Vec<i32>,
    pub(crate) code: Vec<Instruction>,
}

/// The bytes of a mission around its script.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mission {
    /// The chunks before `ADEF`.
    pub(crate) head: Vec<u8>,
    /// The chunks of `ADEF` before `FSM`.
    pub(crate) before: Vec<u8>,
    /// The byte after the letters `FSM`.
    pub(crate) tag_end: u8,
    /// The rest of `ADEF`.
    pub(crate) after: Vec<u8>,
    /// The rest of the file.
    pub(crate) tail: Vec<u8>,
}

impl Mission {
    /// A mission with a script and no world.
    pub(crate) fn minimal() -> Self {
        let exit = chunk(b"EXIT", &[]);
        Self {
            head: [MAGIC, &chunk(b"REV\0", &2u32.to_le_bytes())].concat(),
            before: chunk(b"AREV", &1u32.to_le_bytes()),
            tag_end: 0,
            after: exit.clone(),
            tail: exit,
        }
    }
}

/// A parsed mission file, with all that is needed to write the same bytes again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Container {
    /// The bytes around the script, or `None` for a bare payload.
    pub(crate) mission: Option<Mission>,
    /// The script's tables, or `None` for an empty payload, as a multiplayer map has.
    pub(crate) tables: Option<Tables>,
    /// The bytes of the payload after its tables.
    pub(crate) padding: Vec<u8>,
}

impl Container {
    /// Reads a mission, or else a bare payload.
    pub(crate) fn read(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        if file.starts_with(&MAGIC[..4]) {
            Self::read_mission(file, limits)
        } else {
            Self::read_payload(Reader::new(file, limits)?, None)
        }
    }

    /// Reads a whole mission file, whose script is in the `FSM` chunk inside its `ADEF` chunk. The bytes around the
    /// script are kept unparsed.
    pub(crate) fn read_mission(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        if Reader::new(file, limits)?.bytes(MAGIC.len(), "its header")? != MAGIC {
            return Err(LoadError::new(0, "it does not start with the `BWD2` chunk of a mission"));
        }
        let adef = find_chunk(file, 0..file.len(), "ADEF")?;
        let fsm = find_chunk(file, adef.clone(), "FSM")?;
        let mission = Mission {
            head: file[..adef.start - CHUNK_HEADER].into(),
            before: file[adef.start..fsm.start - CHUNK_HEADER].into(),
            tag_end: file[fsm.start - CHUNK_HEADER + 3],
            after: file[fsm.end..adef.end].into(),
            tail: file[adef.end..].into(),
        };
        Self::read_payload(Reader::part(file, fsm, "the `FSM` chunk"), Some(mission))
    }

    /// Reads the script's tables from the contents of an `FSM` chunk, which may be empty. `mission` has the bytes
    /// around that chunk, or is `None` if the file is only its contents.
    fn read_payload(mut reader: Reader<'_>, mission: Option<Mission>) -> Result<Self, LoadError> {
        let tables = if reader.rest().is_empty() { None } else { Some(Tables::read(&mut reader)?) };
        Ok(Self { mission, tables, padding: reader.rest().into() })
    }

    /// Returns the bytes of the file: a whole mission, or only the contents of its `FSM` chunk if `mission` is `None`.
    pub(crate) fn write(&self) -> Vec<u8> {
        let mut payload = self.tables.as_ref().map(Tables::write).unwrap_or_default();
        payload.extend(&self.padding);
        let Some(Mission { head, before, tag_end, after, tail }) = &self.mission else {
            return payload;
        };
        let fsm = chunk(&[b'F', b'S', b'M', *tag_end], &payload);
        [head, &chunk(b"ADEF", &[before, &fsm[..], after].concat())[..], tail].concat()
    }
}

/// Encodes a chunk: its tag, its size including this header, and its payload.
fn chunk(tag: &[u8; 4], payload: &[u8]) -> Vec<u8> {
    [tag, &((CHUNK_HEADER + payload.len()) as u32).to_le_bytes(), payload].concat()
}

/// Searches the chunks in the byte range `list` for the first whose tag starts with `wanted`, and returns the range of
/// its payload.
fn find_chunk(file: &[u8], list: Range<usize>, wanted: &str) -> Result<Range<usize>, LoadError> {
    let mut reader = Reader::part(file, list, "a list of chunks");
    loop {
        let start = reader.offset();
        if reader.rest().is_empty() || reader.rest().starts_with(b"EXIT") {
            let cause =
                format!("the list of chunks ends with no `{wanted}`, so there is no script");
            return Err(LoadError::new(start, cause));
        }
        let tag = reader.bytes(4, "a chunk's tag")?;
        let size = reader.u32("a chunk's size")? as usize;
        let room = CHUNK_HEADER + reader.rest().len();
        if !(CHUNK_HEADER..=room).contains(&size) {
            let tag = Escaped(tag);
            let cause = format!("the chunk `{tag}` has the size {size}, not one from 8 to {room}");
            return Err(LoadError::new(start + 4, cause));
        }
        reader.bytes(size - CHUNK_HEADER, "a chunk")?;
        if tag.starts_with(wanted.as_bytes()) {
            return Ok(start + CHUNK_HEADER..start + size);
        }
    }
}

impl Tables {
    const RECORD_BYTES: usize = 8 + 4 * RECORD_WORDS;

    /// Returns whether all seven tables are empty.
    pub(crate) fn is_empty(&self) -> bool {
        self.write() == Self::default().write()
    }

    /// Reads the seven tables, and checks that each state machine names only code and cells (global ints) that exist.
    fn read(reader: &mut Reader<'_>) -> Result<Self, LoadError> {
        let actions = reader.table(NAME_BYTES, "actions", |r| r.array("an action"))?;
        let entities = reader.table(NAME_BYTES + 8, "entities", |r| {
            Ok(Entity { label: r.array("an entity")?, key: r.array("an entity")? })
        })?;
        let sounds = reader.table(NAME_BYTES, "sounds", |r| r.array("a sound"))?;
        let paths = reader.table(NAME_BYTES + 4, "paths", |r| {
            let point = |r: &mut Reader<'_>| Ok(r.words("a point")?.map(f32::from_bits));
            Ok(Path { name: r.array("a path")?, points: r.table(12, "points", point)? })
        })?;
        let records_offset = reader.offset();
        let records = reader.table(Self::RECORD_BYTES, "machines", |r| {
            let [start, arguments] = r.words("a machine")?;
            Ok(Record { start, arguments, words: r.words("a machine")?.map(|word| word as i32) })
        })?;
        let cells = reader.table(4, "cells", |r| Ok(r.u32("a cell")? as i32))?;
        let code = reader.table(8, "instructions", |r| {
            let [opcode, operand] = r.words("an instruction")?;
            Ok(Instruction { opcode, operand: operand as i32 })
        })?;

        let tables = Self { actions, entities, sounds, paths, records, cells, code };
        for (index, record) in tables.records.iter().enumerate() {
            tables.check(index, record).map_err(|cause| {
                let offset = records_offset + 4 + index * Self::RECORD_BYTES;
                LoadError::new(offset, format!("machine {index} {cause}"))
            })?;
        }
        Ok(tables)
    }

    /// Checks that the state machine `index` is within the limit, and that its record names only code and cells (global
    /// ints) that exist.
    fn check(&self, index: usize, record: &Record) -> Result<(), String> {
        let Record { start, arguments, words } = record;
        if index >= MAX_INSTANCES {
            return Err(format!("is past the limit of {MAX_INSTANCES} machines"));
        }
        if *start as usize >= self.code.len() {
            return Err(format!("starts at {start}, outside the {} instructions", self.code.len()));
        }
        let Some(cells) = words.get(..*arguments as usize) else {
            return Err(format!("has {arguments} arguments, and there is room for {RECORD_WORDS}"));
        };
        match cells.iter().find(|&&cell| cell as usize >= self.cells.len()) {
            Some(cell) => Err(format!("is given cell {cell}, of {} cells", self.cells.len())),
            None => Ok(()),
        }
    }

    /// Encodes the seven tables, in the order of the file.
    fn write(&self) -> Vec<u8> {
        /// Encodes a table: a 32-bit count, and then each item as `write` encodes it.
        fn table<T>(items: &[T], write: impl Fn(&T) -> Vec<u8>) -> Vec<u8> {
            let count = (items.len() as u32).to_le_bytes();
            count.into_iter().chain(items.iter().flat_map(write)).collect()
        }
        /// Encodes 32-bit words in little-endian order.
        fn words(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
            words.into_iter().flat_map(u32::to_le_bytes).collect()
        }
        let points = |path: &Path| table(&path.points, |point| words(point.map(f32::to_bits)));
        [
            table(&self.actions, |name| name.into()),
            table(&self.entities, |entity| [&entity.label[..], &entity.key].concat()),
            table(&self.sounds, |name| name.into()),
            table(&self.paths, |path| [&path.name[..], &points(path)].concat()),
            table(&self.records, |record| {
                let rest = record.words.map(|word| word as u32);
                words([record.start, record.arguments].into_iter().chain(rest))
            }),
            table(&self.cells, |&cell| words([cell as u32])),
            table(&self.code, |code| words([code.opcode, code.operand as u32])),
        ]
        .concat()
    }
}
