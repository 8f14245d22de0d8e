//! Lays out a file, and makes its tables from its code.

use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::HashMap;

use super::code::int_case_word;
use super::{Case, HEADER_BYTES, MAGIC};

/// A string of the pool.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pooled {
    pub(crate) text: Vec<u8>,
    /// The offset at which to find the string, if that is not its first place in the pool. It is used only if the
    /// string is really there.
    pub(crate) at: Option<u32>,
}

/// A namespace, a name, a count of arguments and flags.
pub(crate) type ImportKey = (Vec<u8>, Vec<u8>, u8, u8);
/// A string and its kind.
pub(crate) type FixupKey = (Vec<u8>, u8);

/// One field of the code.
pub(crate) enum Piece {
    Bytes(Vec<u8>),
    /// A number, as its size in bytes and its value. It is aligned to its size.
    Number(u32, u32),
    Align(u32),
    /// Defines the mark of this number at the current offset. Jumps and exports refer to marks.
    Mark(u32),
    /// The distance to a mark: its size in bytes, the mark's number, and the listing's line to blame for an error.
    Target(u32, u32, usize),
    String(FixupKey),
    Case(Case<FixupKey>),
    Tree(Vec<u8>),
    Animation(Vec<u8>, Vec<u8>),
    /// An instruction that uses an import: its opcode, whether a byte of filler follows that, and the import.
    Import(u8, bool, ImportKey),
    /// This many bytes of padding.
    Padding(u32),
    /// A site that a table lists and no instruction uses, at this distance from the current offset.
    Stray(u32, Site),
}

/// What a table says of an offset in the code.
pub(crate) enum Site {
    Import(ImportKey),
    String(FixupKey),
    Tree(Vec<u8>),
    /// A tree and a name.
    Animation(Vec<u8>, Vec<u8>),
}

/// A function to export. `mark` is the number of the [`Piece::Mark`] at which its code starts.
pub(crate) struct Export {
    pub(crate) name: Pooled,
    pub(crate) mark: u32,
    pub(crate) parameters: u8,
    pub(crate) flags: u8,
    pub(crate) crc: u32,
}

/// A file to be written. Its `imports`, `trees` and `fixups` only say how the tables are ordered.
#[derive(Default)]
pub(crate) struct FilePlan {
    pub(crate) is_big_endian: bool,
    pub(crate) source_crc: u32,
    pub(crate) lacks_code_size: bool,
    pub(crate) name: Pooled,
    pub(crate) pool: Pool,
    pub(crate) includes: Vec<Pooled>,
    pub(crate) code: Vec<Piece>,
    pub(crate) exports: Vec<Export>,
    /// The imports in the order of their table, each with its namespace and its name.
    pub(crate) imports: Vec<(ImportKey, [Pooled; 2])>,
    pub(crate) trees: Vec<Pooled>,
    /// The string fixups in the order of their table. Each has its string, its kind, and which of the string's uses it
    /// lists, counted in order of offset.
    pub(crate) fixups: Vec<(Pooled, u8, Vec<u32>)>,
    pub(crate) gap: Vec<u8>,
    pub(crate) padding: VecDeque<u8>,
    pub(crate) filler: VecDeque<u8>,
    pub(crate) fills_with_offsets: bool,
}

/// The string pool of a file that is being written, with the first offset of each string.
#[derive(Default)]
pub(crate) struct Pool {
    bytes: Vec<u8>,
    firsts: HashMap<Vec<u8>, u32>,
}

impl Pool {
    /// Appends a string and a NUL to the pool, even if it is there already.
    pub(crate) fn push(&mut self, text: &[u8]) {
        self.firsts.entry_ref(text).or_insert(HEADER_BYTES + self.bytes.len() as u32);
        self.bytes.extend(text.iter().chain(&[0]));
    }

    /// Adds a string, unless it is in the pool already or can be found at the offset `at`.
    pub(crate) fn need(&mut self, text: &[u8], at: Option<u32>) {
        if self.first(text).is_none() && at.is_none_or(|at| !self.spells(at, text)) {
            self.push(text);
        }
    }

    /// Returns the offset of the first copy of a string. Returns `None` if the file has no copy of it.
    pub(crate) fn first(&self, text: &[u8]) -> Option<u32> {
        // The old community compiler can give a string the offset 0, where the magic spells this.
        let is_magic = MAGIC.split(|&byte| byte == 0).next() == Some(text);
        self.firsts.get(text).copied().or(is_magic.then_some(0))
    }

    /// Returns whether the file will have `text` and a NUL at the offset `at`.
    pub(crate) fn spells(&self, at: u32, text: &[u8]) -> bool {
        match at.checked_sub(HEADER_BYTES) {
            Some(start) => {
                let rest =
                    self.bytes.get(start as usize..).and_then(|rest| rest.strip_prefix(text));
                rest.is_some_and(|rest| rest.starts_with(&[0]))
            }
            // Compilers take an empty string from the zeros that end the header.
            None => text.is_empty() && matches!(at, 56..=59 | 62 | 63),
        }
    }

    /// Returns a string's file offset: the one that it asks for if the text is there, and otherwise that of its first
    /// copy.
    fn offset(&self, pooled: &Pooled) -> u32 {
        let at = pooled.at.filter(|&at| self.spells(at, &pooled.text));
        at.or_else(|| self.first(&pooled.text)).expect("every string has been added")
    }
}

/// The uses of each key, with the keys in order of first use.
struct Uses<K, V> {
    order: Vec<K>,
    uses: HashMap<K, Vec<V>>,
}

impl<K, V> Default for Uses<K, V> {
    fn default() -> Self {
        Self { order: Vec::new(), uses: HashMap::new() }
    }
}

impl<K: Clone + Eq + Hash, V> Uses<K, V> {
    /// Returns the list of a key's uses, after adding the key if it is new.
    fn of(&mut self, key: &K) -> &mut Vec<V> {
        self.uses.entry(key.clone()).or_insert_with(|| {
            self.order.push(key.clone());
            Vec::new()
        })
    }
}

/// Why a file cannot be written: the listing's line to blame, if there is one, and a message.
pub(crate) type WriteError = (Option<usize>, &'static str);

/// The bytes of a file that is being written, with the uses of strings, imports and trees that its tables must list.
#[derive(Default)]
struct Writer {
    out: Vec<u8>,
    is_big_endian: bool,
    /// Whether some number has not fitted its field.
    has_overflowed: bool,
    marks: HashMap<u32, u32>,
    strings: Uses<FixupKey, Option<u32>>,
    imports: Uses<ImportKey, u32>,
    /// Each use's site, and its animation's name unless it is the tree itself.
    trees: Uses<Vec<u8>, (u32, Option<u32>)>,
}

impl FilePlan {
    /// Lays out the strings, the code and the tables, and returns the file's bytes. Fails if a jump or a number does
    /// not fit its field.
    pub(crate) fn write(mut self) -> Result<Vec<u8>, WriteError> {
        let mut writer = Writer { is_big_endian: self.is_big_endian, ..Writer::default() };
        writer.out = [&[0; HEADER_BYTES as usize][..], &self.pool.bytes].concat();
        let includes_at = writer.here();
        for path in &self.includes {
            writer.put([(4, self.pool.offset(path))]);
        }
        let code_at = writer.here();
        writer.code(&mut self)?;
        let exports_at = writer.here();
        for export in &self.exports {
            let start_offset = *writer
                .marks
                .get(&export.mark)
                .ok_or((None, "a function starts outside the code"))?;
            let name = self.pool.offset(&export.name);
            let parameters = export.parameters.into();
            writer.put([
                (4, export.crc),
                (4, start_offset),
                (2, name),
                (1, parameters),
                (1, export.flags.into()),
            ]);
        }
        let imports_at = writer.here();
        let imports = writer.imports(&self);
        let trees_at = writer.here();
        let trees = writer.trees(&self);
        writer.out.extend(&self.gap);
        let fixups_at = writer.here();
        let fixups = writer.fixups(&self);

        let end = writer.here();
        let mut file = std::mem::replace(&mut writer.out, MAGIC.into());
        let code_size = if self.lacks_code_size { 0 } else { exports_at - code_at };
        let words = [
            self.source_crc,
            includes_at,
            trees_at,
            code_at,
            fixups_at,
            exports_at,
            imports_at,
            end,
            end,
            code_size,
        ];
        writer.put(words.map(|word| (4, word)));
        writer.put(
            [self.pool.offset(&self.name), fixups, self.exports.len() as u32, imports, 0, 0]
                .map(|short| (2, short)),
        );
        writer.put([(1, self.includes.len() as u32), (1, trees)]);
        file[..writer.out.len()].copy_from_slice(&writer.out);
        if writer.has_overflowed {
            Err((None, "a table has too many entries, or the strings pass 64 KiB"))
        } else {
            Ok(file)
        }
    }
}

impl Writer {
    /// Returns the file offset of the next byte to be written.
    fn here(&self) -> u32 {
        self.out.len() as u32
    }

    /// Appends numbers, each given as its size in bytes and its value.
    fn put(&mut self, numbers: impl IntoIterator<Item = (u32, u32)>) {
        for (size, number) in numbers {
            self.has_overflowed |= u64::from(number) >> (8 * size) != 0;
            if self.is_big_endian {
                self.out.extend(&number.to_be_bytes()[4 - size as usize..])
            } else {
                self.out.extend(&number.to_le_bytes()[..size as usize])
            }
        }
    }

    /// Appends `count` bytes taken from the front of `from`, and zeros once that is empty.
    fn append_from(&mut self, count: u32, from: &mut VecDeque<u8>) {
        self.out.extend((0..count).map(|_| from.pop_front().unwrap_or(0)));
    }

    /// Pads the output to a multiple of `size` bytes with the plan's padding, and returns the new offset.
    fn align(&mut self, size: u32, plan: &mut FilePlan) -> u32 {
        self.append_from(self.here().wrapping_neg() & (size - 1), &mut plan.padding);
        self.here()
    }

    /// Appends the filler that stands in for a string: its offset, or the listing's own filler bytes.
    fn fill(&mut self, size: u32, text: &[u8], plan: &mut FilePlan) {
        match plan.pool.first(text) {
            Some(offset) if plan.fills_with_offsets => self.put([(size, offset)]),
            _ => self.append_from(size, &mut plan.filler),
        }
    }

    /// Writes the code, notes the sites that the tables must list, and then patches the jumps.
    fn code(&mut self, plan: &mut FilePlan) -> Result<(), WriteError> {
        let mut jumps = Vec::new();
        for piece in std::mem::take(&mut plan.code) {
            let here = self.here();
            match piece {
                Piece::Bytes(bytes) => self.out.extend(bytes),
                Piece::Number(size, number) => {
                    self.align(size, plan);
                    self.put([(size, number)]);
                }
                Piece::Align(size) => drop(self.align(size, plan)),
                Piece::Mark(mark) => drop(self.marks.insert(mark, here)),
                Piece::Target(size, mark, line) => {
                    jumps.push((self.align(size, plan), size, mark, line));
                    self.put([(size, 0)]);
                }
                Piece::String(key) => {
                    let site = self.align(2, plan);
                    self.strings.of(&key).push(Some(site));
                    self.fill(2, &key.0, plan);
                }
                Piece::Case(Case::String(key)) => {
                    self.strings.of(&key).push(Some(here + 2));
                    self.fill(4, &key.0, plan);
                }
                Piece::Case(Case::Int(int)) => self.put([(4, int_case_word(int))]),
                Piece::Case(Case::Default) => self.put([(4, 0)]),
                Piece::Tree(tree) => {
                    let site = self.align(4, plan);
                    self.trees.of(&tree).push((site, None));
                }
                Piece::Animation(tree, name) => {
                    let site = self.align(4, plan);
                    self.trees.of(&tree).push((site, plan.pool.first(&name)));
                    self.append_from(4, &mut plan.padding);
                }
                Piece::Import(opcode, has_byte, key) => {
                    self.imports.of(&key).push(here);
                    self.out.push(opcode);
                    self.append_from(has_byte.into(), &mut plan.filler);
                    self.align(4, plan);
                    self.fill(4, &key.1, plan);
                }
                Piece::Padding(count) => self.append_from(count, &mut plan.padding),
                Piece::Stray(distance, site) => {
                    let offset = here.wrapping_add(distance);
                    match site {
                        Site::Import(key) => self.imports.of(&key).push(offset),
                        Site::String(key) => self.strings.of(&key).push(Some(offset)),
                        Site::Tree(tree) => self.trees.of(&tree).push((offset, None)),
                        Site::Animation(tree, name) => {
                            self.trees.of(&tree).push((offset, plan.pool.first(&name)))
                        }
                    }
                }
            }
        }
        for (site, size, mark, line) in jumps {
            let target =
                *self.marks.get(&mark).ok_or((Some(line), "the target is outside the code"))?;
            let distance = target.wrapping_sub(site + size);
            if size == 2 && i16::try_from(distance as i32).is_err() {
                return Err((Some(line), "the jump is further than 32,767 bytes"));
            }
            let end = self.out.len();
            self.put([(size, distance & u32::MAX >> (32 - 8 * size))]);
            self.out.copy_within(end.., site as usize);
            self.out.truncate(end);
        }
        Ok(())
    }

    /// Writes the table of imports, and returns the number of its table entries.
    fn imports(&mut self, plan: &FilePlan) -> u32 {
        let plain =
            |key: &ImportKey| [&key.0, &key.1].map(|text| Pooled { text: text.clone(), at: None });
        let used: Vec<_> = self.imports.order.iter().map(|key| (key.clone(), plain(key))).collect();
        let mut count = 0;
        for (key, [namespace, name]) in plan.imports.iter().chain(&used) {
            let Some(sites) = self.imports.uses.remove(key) else { continue };
            self.put(
                [plan.pool.offset(name), plan.pool.offset(namespace), sites.len() as u32]
                    .map(|short| (2, short)),
            );
            self.out.extend([key.2, key.3]);
            self.put(sites.into_iter().map(|site| (4, site)));
            count += 1;
        }
        count
    }

    /// Writes the table of animation trees, and returns the number of trees.
    fn trees(&mut self, plan: &FilePlan) -> u32 {
        for tree in &plan.trees {
            self.trees.of(&tree.text);
        }
        let used: Vec<_> =
            self.trees.order.iter().map(|text| Pooled { text: text.clone(), at: None }).collect();
        for tree in plan.trees.iter().chain(&used) {
            let Some(uses) = self.trees.uses.remove(&tree.text) else { continue };
            let (animations, plain): (Vec<_>, Vec<_>) =
                uses.into_iter().partition(|(_, name)| name.is_some());
            self.put(
                [plan.pool.offset(tree), plain.len() as u32, animations.len() as u32, 0]
                    .map(|short| (2, short)),
            );
            let sites = plain.into_iter().chain(animations);
            self.put(
                sites.flat_map(|(site, name)| name.into_iter().chain([site])).map(|word| (4, word)),
            );
        }
        used.len() as u32
    }

    /// Writes the table of string fixups, and returns the number of its table entries.
    fn fixups(&mut self, plan: &FilePlan) -> u32 {
        let mut entries = Vec::new();
        for (string, kind, ranks) in &plan.fixups {
            let sites = self.strings.of(&(string.text.clone(), *kind));
            let taken = ranks.iter().filter_map(|&rank| sites.get_mut(rank as usize)?.take());
            entries.push((plan.pool.offset(string), *kind, taken.collect::<Vec<_>>()));
        }
        for key in &self.strings.order {
            let sites: Vec<_> = self.strings.uses[key].iter().flatten().copied().collect();
            entries.extend(plan.pool.first(&key.0).map(|offset| (offset, key.1, sites)));
        }
        let mut count = 0;
        for (offset, kind, sites) in entries {
            for sites in sites.chunks(255) {
                self.put([(2, offset), (1, sites.len() as u32), (1, kind.into())]);
                self.put(sites.iter().map(|&site| (4, site)));
                count += 1;
            }
        }
        count
    }
}
