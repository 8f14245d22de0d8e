//! Reads one instruction or one switch table, and looks its operands up in the file's tables.

use super::{Container, Cursor, Flaw, Str};
use crate::opcode::{Layout, Opcode};

/// What is added to an int case, which has 24 bits.
const CASE_BIAS: i32 = 0x80_0000;

/// An instruction as the file encodes it, with its offset in the file.
pub(crate) struct Instruction<'a> {
    pub(crate) offset: u32,
    /// The offset after the instruction. For `EndSwitch`, that is the offset of its table.
    pub(crate) end: u32,
    pub(crate) opcode: Opcode,
    pub(crate) operand: Operand<'a>,
}

/// An instruction's operand, after it has been looked up in the file's tables.
pub(crate) enum Operand<'a> {
    None,
    Number(u32),
    Vector([u32; 3]),
    /// The index of a fixup.
    String(u32),
    Names(Vec<u32>),
    /// A tree, and the number that stands in for it.
    Tree(Str<'a>, u32),
    /// A tree and a name, unless no tree lists the animation.
    Animation(Option<[Str<'a>; 2]>),
    Import(u32),
    /// The offset of an instruction or a table.
    Target(u32),
}

/// The key of one case of a switch. `S` is the way in which a string is given.
#[derive(Clone, Copy)]
pub(crate) enum Case<S> {
    Int(i32),
    String(S),
    Default,
}

/// A switch table as the file encodes it. `end` is the file offset after it.
#[derive(Default)]
pub(crate) struct Table {
    /// Each case and its target. A string is the index of a fixup.
    pub(crate) cases: Vec<(Case<u32>, u32)>,
    pub(crate) end: u32,
    /// Whether the unused top byte of some int case is other than an assembler would write.
    pub(crate) has_stray_bits: bool,
}

/// Returns the word that encodes an int case. The top byte keeps the lowest int apart from the default.
pub(super) fn int_case_word(int: i32) -> u32 {
    if int == -CASE_BIAS { 1 << 24 } else { (int + CASE_BIAS) as u32 }
}

/// The bytes of the code that mean nothing, which only a listing keeps.
#[derive(Default)]
pub(crate) struct Spare {
    /// The bytes that align operands, and those that stand in for animations.
    pub(crate) padding: Vec<u8>,
    /// The bytes that stand in for strings and functions.
    pub(crate) filler: Vec<u8>,
    /// Whether some filler is other than the offset of its string or of its function's name.
    pub(crate) is_odd: bool,
    /// The site and the fixup's index of each operand that has a string fixup, in order.
    pub(crate) sites: Vec<(u32, u32)>,
}

/// A reader of the code from one offset on. If it has `spare`, it collects the padding and the placeholder bytes there.
struct Decoder<'c, 'a> {
    container: &'c Container<'a>,
    cursor: Cursor<'a>,
    spare: Option<&'c mut Spare>,
}

impl<'a> Container<'a> {
    /// Decodes the instruction at an offset. Its meaningless bytes are added to `spare`, if that is given.
    pub(crate) fn instruction(
        &self,
        offset: u32,
        spare: Option<&mut Spare>,
    ) -> Result<Instruction<'a>, Flaw> {
        let mut decoder = Decoder::new(self, offset, spare);
        let opcode = Opcode::from_byte(decoder.number(1)? as u8).ok_or(Flaw::UnknownOpcode)?;
        let operand = decoder.operand(opcode, offset)?;
        Ok(Instruction { offset, end: decoder.cursor.offset, opcode, operand })
    }

    /// Decodes the switch table at a file offset. Its meaningless bytes are added to `spare`, if that is given.
    pub(crate) fn table(&self, offset: u32, spare: Option<&mut Spare>) -> Result<Table, Flaw> {
        let mut table = Table::default();
        self.read_table(offset, &mut table, spare)?;
        Ok(table)
    }

    /// Reads a switch table into `table`, which keeps the cases before any flaw.
    pub(super) fn read_table(
        &self,
        offset: u32,
        table: &mut Table,
        spare: Option<&mut Spare>,
    ) -> Result<(), Flaw> {
        let mut decoder = Decoder::new(self, offset, spare);
        if !offset.is_multiple_of(4) {
            return Err(Flaw::MisalignedTable);
        }
        for _ in 0..decoder.number(4)? {
            decoder.add_case(table)?;
        }
        table.end = decoder.cursor.offset;
        Ok(())
    }
}

impl<'c, 'a> Decoder<'c, 'a> {
    /// Creates a decoder that starts at the file offset `offset`, and cannot read past the end of the code.
    fn new(container: &'c Container<'a>, offset: u32, spare: Option<&'c mut Spare>) -> Self {
        let code =
            Cursor::new(&container.file[..container.code.end as usize], container.is_big_endian);
        Self { container, cursor: Cursor { offset, ..code }, spare }
    }

    /// Reads an unsigned number of `size` bytes, without aligning first.
    fn number(&mut self, size: u32) -> Result<u32, Flaw> {
        self.cursor.try_number(size).ok_or(Flaw::Truncated)
    }

    /// Reads the operand of `opcode`, which has just been read. `offset` is the opcode's own, by which the table of
    /// imports lists it.
    fn operand(&mut self, opcode: Opcode, offset: u32) -> Result<Operand<'a>, Flaw> {
        let container = self.container;
        Ok(match opcode.layout() {
            Layout::Bare if opcode == Opcode::EndSwitch => self.align(4).map(|_| Operand::None)?,
            Layout::Bare => Operand::None,
            Layout::Byte | Layout::Local => Operand::Number(self.aligned(1)?),
            Layout::Short => Operand::Number(self.aligned(2)?),
            Layout::Float | Layout::Hash => Operand::Number(self.aligned(4)?),
            Layout::Int => match (container.tree_at.get(&self.align(4)?), self.aligned(4)?) {
                (Some(&tree), number) => Operand::Tree(tree, number),
                (None, number) => Operand::Number(number),
            },
            Layout::Vector => {
                Operand::Vector([self.aligned(4)?, self.aligned(4)?, self.aligned(4)?])
            }
            Layout::Literal | Layout::Field => Operand::String(self.string()?),
            Layout::Names => Operand::Names(
                (0..self.aligned(1)?).map(|_| self.string()).collect::<Result<_, _>>()?,
            ),
            Layout::Animation => {
                let animation = container.animation_at.get(&self.align(4)?).copied();
                self.pad(4)?;
                Operand::Animation(animation)
            }
            layout @ (Layout::Function | Layout::Call) => {
                let import = *container.import_at.get(&offset).ok_or(Flaw::UnlistedImport)?;
                self.fill((layout == Layout::Call).into(), 0)?;
                self.align(4)?;
                self.fill(4, container.imports[import as usize].name.offset)?;
                Operand::Import(import)
            }
            Layout::Jump => Operand::Target(self.target(2)?),
            Layout::Switch => Operand::Target(self.target(4)?),
        })
    }

    /// Reads one case of a switch, a key and a target, and appends it to `table`. The key is a string if the table of
    /// string fixups lists its offset.
    fn add_case(&mut self, table: &mut Table) -> Result<(), Flaw> {
        let site = self.cursor.offset + 2;
        let case = match self.container.fixup_at.get(&site) {
            Some(&fixup) => Case::String(self.fill_string(4, site, fixup)?),
            None => match self.aligned(4)? {
                0 => Case::Default,
                word => {
                    let int = (word & 0xff_ffff) as i32 - CASE_BIAS;
                    table.has_stray_bits |= word != int_case_word(int);
                    Case::Int(int)
                }
            },
        };
        table.cases.push((case, self.target(4)?));
        Ok(())
    }

    /// Reads a signed distance of `size` bytes, and returns the offset that it leads to.
    fn target(&mut self, size: u32) -> Result<u32, Flaw> {
        let distance = self.aligned(size)?;
        let distance = if size == 2 { (distance as i16).into() } else { distance as i32 };
        let target = self.cursor.offset.checked_add_signed(distance);
        target.filter(|target| self.container.code.contains(target)).ok_or(Flaw::JumpOutside)
    }

    /// Reads a string operand, and returns the index of its fixup.
    fn string(&mut self) -> Result<u32, Flaw> {
        let site = self.align(2)?;
        let fixup = *self.container.fixup_at.get(&site).ok_or(Flaw::UnlistedString)?;
        self.fill_string(2, site, fixup)
    }

    /// Skips the `size` placeholder bytes of a string operand, and returns `fixup`, the index of its string's table
    /// entry. For a listing, it notes that the operand at the file offset `site` uses that entry.
    fn fill_string(&mut self, size: u32, site: u32, fixup: u32) -> Result<u32, Flaw> {
        if let Some(spare) = &mut self.spare {
            spare.sites.push((site, fixup));
        }
        self.fill(size, self.container.fixups[fixup as usize].string.offset).map(|()| fixup)
    }

    /// Skips the `size` placeholder bytes that stand for a string or a function, and notes whether they differ from the
    /// `usual` number that compilers write there.
    fn fill(&mut self, size: u32, usual: u32) -> Result<(), Flaw> {
        let start = self.cursor.offset as usize;
        let number = self.number(size)?;
        if let Some(spare) = &mut self.spare {
            spare.filler.extend(&self.cursor.bytes[start..][..size as usize]);
            spare.is_odd |= number != usual;
        }
        Ok(())
    }

    /// Skips `count` bytes of padding, and keeps them if a listing needs them.
    fn pad(&mut self, count: u32) -> Result<(), Flaw> {
        let bytes = self.cursor.take(count).ok_or(Flaw::Truncated)?;
        if let Some(spare) = &mut self.spare {
            spare.padding.extend(bytes);
        }
        Ok(())
    }

    /// Skips padding up to a multiple of `size`, and returns the new offset.
    fn align(&mut self, size: u32) -> Result<u32, Flaw> {
        self.pad(self.cursor.offset.wrapping_neg() & (size - 1)).map(|()| self.cursor.offset)
    }

    /// Reads a number of `size` bytes, after aligning to that size.
    fn aligned(&mut self, size: u32) -> Result<u32, Flaw> {
        self.align(size).and_then(|_| self.number(size))
    }
}
