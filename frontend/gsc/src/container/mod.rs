//! Reads the header and the tables of a compiled module, in either byte order.
//!
//! The code has only *filler* where it uses a string, a function or an animation. The tables of string *fixups*,
//! imports and animation trees list the *sites* to fill in, which are offsets in the file. Strings are in the *pool*,
//! after the header.

mod code;
mod flaw;
mod walk;
pub(crate) mod write;

use hashbrown::HashMap;
use scriptlift_common::{LoadError, LoadLimits, Reader};

pub(crate) use self::code::{Case, Instruction, Operand, Spare, Table};
pub(crate) use self::flaw::Flaw;
pub(crate) use self::walk::{Reached, Walker};

pub(crate) const MAGIC: [u8; 8] = *b"\x80GSC\r\n\0\x06";
pub(crate) const HEADER_BYTES: u32 = 64;
/// The most bytes in all of a file's strings. They start in its first 64 KiB, but could overlap and run on.
const MAX_STRING_BYTES: usize = 1 << 20;
/// The flag of an export that runs before any other function.
pub(crate) const AUTOEXEC: u8 = 2;
/// The flag of an import that is used in a developer block.
pub(crate) const IN_DEVELOPER_BLOCK: u8 = 0x10;

/// A string, and its offset in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Str<'a> {
    pub(crate) offset: u32,
    pub(crate) text: &'a [u8],
}

/// An entry of the table of exports: a function that the module defines.
pub(crate) struct Export<'a> {
    pub(crate) crc: u32,
    /// The file offset of the function's first instruction.
    pub(crate) start_offset: u32,
    pub(crate) name: Str<'a>,
    pub(crate) parameters: u8,
    pub(crate) flags: u8,
}

/// An entry of the table of imports: a function that the module refers to. `sites` has the file offsets of the
/// instructions that use it.
pub(crate) struct Import<'a> {
    pub(crate) name: Str<'a>,
    pub(crate) namespace: Str<'a>,
    pub(crate) arguments: u8,
    pub(crate) flags: u8,
    pub(crate) sites: Vec<u32>,
}

/// An entry of the table of animation trees, with the file offsets of the operands that refer to it.
pub(crate) struct Tree<'a> {
    pub(crate) name: Str<'a>,
    /// Each site, with its animation's name unless it stands for the tree itself.
    pub(crate) sites: Vec<(u32, Option<Str<'a>>)>,
}

/// A string, and the sites in the code that refer to it.
pub(crate) struct Fixup<'a> {
    pub(crate) string: Str<'a>,
    pub(crate) kind: u8,
    pub(crate) sites: Vec<u32>,
}

/// A module's file, with its header and tables read.
#[derive(Default)]
pub(crate) struct Container<'a> {
    pub(crate) file: &'a [u8],
    limits: LoadLimits,
    pub(crate) is_big_endian: bool,
    pub(crate) source_crc: u32,
    /// Whether the header has the size of the code. The old community compiler leaves it out.
    pub(crate) has_code_size: bool,
    pub(crate) name: Str<'a>,
    /// The string pool: the bytes from the header to the includes.
    pub(crate) pool: &'a [u8],
    /// What the old community compiler leaves before the string fixups.
    pub(crate) gap: &'a [u8],
    pub(crate) code: std::ops::Range<u32>,
    pub(crate) includes: Vec<Str<'a>>,
    pub(crate) exports: Vec<Export<'a>>,
    pub(crate) imports: Vec<Import<'a>>,
    pub(crate) trees: Vec<Tree<'a>>,
    pub(crate) fixups: Vec<Fixup<'a>>,
    /// For each site of an import, the index of that import. The next three maps index the other tables by site too.
    import_at: HashMap<u32, u32>,
    fixup_at: HashMap<u32, u32>,
    tree_at: HashMap<u32, Str<'a>>,
    animation_at: HashMap<u32, [Str<'a>; 2]>,
}

/// Returns whether a file is text, as the source files are, which have the same extensions as compiled ones.
pub(crate) fn is_source(file: &[u8]) -> bool {
    !file.starts_with(&MAGIC[..1]) && scriptlift_common::is_text(file)
}

impl<'a> Container<'a> {
    /// Reads a compiled module's header and tables, but does not decode its code. The byte order is taken to be
    /// little-endian if that puts the code's offset inside the file.
    pub(crate) fn read(file: &'a [u8], limits: LoadLimits) -> Result<Self, LoadError> {
        if is_source(file) {
            return Err(LoadError::new(
                0,
                "this is GSC source, which must be compiled first, as with gsc-tool",
            ));
        }
        let header: [u8; HEADER_BYTES as usize] = Reader::new(file, limits)?.array("its header")?;
        if !header.starts_with(&MAGIC) {
            return Err(LoadError::new(
                0,
                "it does not start as a compiled Black Ops 2 script does",
            ));
        }
        let code_offset = u32::from_le_bytes(header.as_chunks().0[5]);
        let is_big_endian = !(HEADER_BYTES..=file.len() as u32).contains(&code_offset);
        let mut tables = Tables {
            cursor: Cursor::new(file, is_big_endian),
            strings: HashMap::new(),
            string_bytes: 0,
        };
        tables.read(Self { file, limits, is_big_endian, ..Self::default() })
    }

    /// Returns whether the imports, the string fixups or the animation trees list this file offset as a place that uses
    /// them.
    pub(crate) fn lists(&self, offset: u32) -> bool {
        self.import_at.contains_key(&offset)
            || self.fixup_at.contains_key(&offset)
            || self.tree_at.contains_key(&offset)
            || self.animation_at.contains_key(&offset)
    }
}

/// Reads numbers in the file's byte order.
struct Cursor<'a> {
    bytes: &'a [u8],
    is_big_endian: bool,
    offset: u32,
    /// What is being read, for messages.
    inside: &'static str,
}

impl<'a> Cursor<'a> {
    fn new(bytes: &'a [u8], is_big_endian: bool) -> Self {
        Self { bytes, is_big_endian, offset: 0, inside: "its header" }
    }

    /// Reads the next `count` bytes, or returns `None` if there are fewer.
    fn take(&mut self, count: u32) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.offset as usize..)?.get(..count as usize)?;
        self.offset += count;
        Some(taken)
    }

    /// Reads an unsigned number of `size` bytes, or returns `None` at the end of the bytes.
    fn try_number(&mut self, size: u32) -> Option<u32> {
        let (bytes, append) =
            (self.take(size)?.iter(), |number, &byte| number << 8 | u32::from(byte));
        Some(if self.is_big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) })
    }

    /// Reads an unsigned number of `size` bytes, and fails at the end of the file.
    fn number(&mut self, size: u32) -> Result<u32, LoadError> {
        self.try_number(size)
            .ok_or_else(|| self.error(format!("the file ends inside {}", self.inside)))
    }

    /// Reads consecutive unsigned numbers, whose sizes in bytes are `sizes`.
    fn numbers<const N: usize>(&mut self, sizes: [u32; N]) -> Result<[u32; N], LoadError> {
        let mut numbers = [0; N];
        for (number, size) in numbers.iter_mut().zip(sizes) {
            *number = self.number(size)?;
        }
        Ok(numbers)
    }

    /// Creates an error at the current offset.
    #[cold]
    fn error(&self, cause: impl Into<String>) -> LoadError {
        LoadError::new((self.offset as usize).min(self.bytes.len()), cause)
    }
}

/// Reads a file's tables, and caches the strings that they refer to.
struct Tables<'a> {
    cursor: Cursor<'a>,
    strings: HashMap<u32, &'a [u8]>,
    string_bytes: usize,
}

impl<'a> Tables<'a> {
    /// Reads the header's fields and all the tables into `out`, and returns it.
    fn read(&mut self, mut out: Container<'a>) -> Result<Container<'a>, LoadError> {
        self.cursor.offset = MAGIC.len() as u32;
        let [
            crc,
            includes_at,
            trees_at,
            code_at,
            fixups_at,
            exports_at,
            imports_at,
            _,
            _,
            code_size,
        ] = self.cursor.numbers([4; 10])?;
        let [name, fixups, exports, imports, unknown, includes, trees] =
            self.cursor.numbers([2, 2, 2, 2, 4, 1, 1])?;
        if unknown != 0 {
            return Err(LoadError::new(
                56,
                "it has general fixups or a profile, as no known file does",
            ));
        }
        if code_at < HEADER_BYTES || code_at > exports_at || exports_at as usize > out.file.len() {
            return Err(LoadError::new(
                20,
                "its code does not lie between its header and its exports",
            ));
        }
        out.source_crc = crc;
        out.has_code_size = code_size != 0;
        out.code = code_at..exports_at;
        out.pool = out
            .file
            .get(HEADER_BYTES as usize..includes_at.min(code_at) as usize)
            .unwrap_or_default();
        out.name = self.string(name)?;

        self.cursor.offset = includes_at;
        self.cursor.inside = "its includes";
        for _ in 0..includes {
            let path = self.cursor.number(4)?;
            out.includes.push(self.string(path)?);
        }
        self.cursor.offset = exports_at;
        self.cursor.inside = "its exports";
        for _ in 0..exports {
            let [crc, start_offset, name, parameters, flags] =
                self.cursor.numbers([4, 4, 2, 1, 1])?;
            let name = self.string(name)?;
            let parameters = parameters as u8;
            let flags = flags as u8;
            out.exports.push(Export { crc, start_offset, name, parameters, flags });
        }
        self.cursor.offset = imports_at;
        self.cursor.inside = "its imports";
        for index in 0..imports {
            let [name, namespace, sites, arguments, flags] =
                self.cursor.numbers([2, 2, 2, 1, 1])?;
            let name = self.string(name)?;
            let namespace = self.string(namespace)?;
            let sites = self.sites(sites)?;
            out.import_at.extend(sites.iter().map(|&site| (site, index)));
            out.imports.push(Import {
                name,
                namespace,
                arguments: arguments as u8,
                flags: flags as u8,
                sites,
            });
        }
        self.cursor.offset = trees_at;
        self.cursor.inside = "its animation trees";
        for _ in 0..trees {
            let [name, sites, animations, _] = self.cursor.numbers([2; 4])?;
            let mut tree = Tree { name: self.string(name)?, sites: Vec::new() };
            for site in self.sites(sites)? {
                out.tree_at.insert(site, tree.name);
                tree.sites.push((site, None));
            }
            for _ in 0..animations {
                let [name, site] = self.cursor.numbers([4; 2])?;
                let name = self.string(name)?;
                out.animation_at.insert(site, [tree.name, name]);
                tree.sites.push((site, Some(name)));
            }
            out.trees.push(tree);
        }
        out.gap = out.file.get(self.cursor.offset as usize..fixups_at as usize).unwrap_or_default();
        self.cursor.offset = fixups_at;
        self.cursor.inside = "its string fixups";
        for index in 0..fixups {
            let [string, sites, kind] = self.cursor.numbers([2, 1, 1])?;
            let string = self.string(string)?;
            let sites = self.sites(sites)?;
            out.fixup_at.extend(sites.iter().map(|&site| (site, index)));
            out.fixups.push(Fixup { string, kind: kind as u8, sites });
        }
        Ok(out)
    }

    /// Reads `count` file offsets: the places in the code that use a table entry.
    fn sites(&mut self, count: u32) -> Result<Vec<u32>, LoadError> {
        (0..count).map(|_| self.cursor.number(4)).collect()
    }

    /// Returns the NUL-terminated string at a file offset. Each distinct offset counts once against the limit on the
    /// strings' size.
    fn string(&mut self, offset: u32) -> Result<Str<'a>, LoadError> {
        if let Some(&text) = self.strings.get(&offset) {
            return Ok(Str { offset, text });
        }
        let rest = self.cursor.bytes.get(offset as usize..).unwrap_or_default();
        let Some(length) = rest.iter().position(|&byte| byte == 0) else {
            return Err(self
                .cursor
                .error(format!("the string at {offset} does not end inside the file")));
        };
        self.string_bytes += length;
        if self.string_bytes > MAX_STRING_BYTES {
            return Err(self.cursor.error("its strings are over the limit of 1 MiB"));
        }
        self.strings.insert(offset, &rest[..length]);
        Ok(Str { offset, text: &rest[..length] })
    }
}
