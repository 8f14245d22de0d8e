//! The `.DAT` file: a table of symbols, and one block of code.

use std::borrow::Cow;

use hashbrown::HashSet;
use scriptlift_common::{LoadError, LoadLimits, Reader};

/// The format's version, which is the first byte of every known file.
pub(crate) const VERSION: u8 = 50;

/// The fewest bytes that a symbol takes in the file: its place in the sort table, and its fixed fields.
pub(crate) const MIN_SYMBOL_BYTES: usize = 4 + 9 * 4;

/// The mask of the count in a symbol's `bits`. The constants below are the other parts of that word. Its remaining bits
/// are garbage in files that the game's engine has written.
pub(crate) const COUNT: u32 = 0xfff;
pub(crate) const TYPE_SHIFT: u32 = 12;
pub(crate) const CONST: u32 = 1 << 16;
pub(crate) const RETURNS: u32 = 1 << 17;
pub(crate) const MEMBER: u32 = 1 << 18;
pub(crate) const EXTERNAL: u32 = 1 << 19;
pub(crate) const MERGED: u32 = 1 << 20;

/// The parent index of a symbol that has no parent.
pub(crate) const NO_PARENT: u32 = u32::MAX;

/// The type in a symbol's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SymbolType {
    /// A symbol without a value.
    Void,
    /// A float variable, constant or member.
    Float,
    /// An int variable, constant or member.
    Int,
    /// A string variable, constant, literal or member.
    String,
    /// A class. Its members have it as their parent.
    Class,
    /// A function if it is constant; otherwise a variable or member that holds a symbol's index.
    Function,
    /// Code that instances call first.
    Prototype,
    /// A variable that holds an object. One that is declared with `instance` also has code that
    /// initialises an object, and is constant unless it is declared without a body.
    Instance,
}

impl SymbolType {
    /// All symbol types, indexed by their number in the file.
    pub(crate) const ALL: [Self; 8] = [
        Self::Void,
        Self::Float,
        Self::Int,
        Self::String,
        Self::Class,
        Self::Function,
        Self::Prototype,
        Self::Instance,
    ];
}

/// A file's tables and code, as they are stored.
#[derive(Clone, Debug)]
pub(crate) struct Container<'a> {
    pub(crate) version: u8,
    /// The symbols' indices in order of name. Nothing relies on it.
    pub(crate) order: Vec<u32>,
    pub(crate) symbols: Vec<RawSymbol<'a>>,
    pub(crate) code: Cow<'a, [u8]>,
    /// The number of bytes by which the file ends before the stated end of its code.
    pub(crate) missing: u32,
    /// The bytes after the code, which mean nothing.
    pub(crate) trailer: Cow<'a, [u8]>,
}

/// A symbol as the file stores it.
#[derive(Clone, Debug)]
pub(crate) struct RawSymbol<'a> {
    /// The symbol's offset in the file, in bytes.
    pub(crate) offset: usize,
    /// The word that says whether a name follows. The symbol has a name unless this is 0.
    pub(crate) named: u32,
    pub(crate) name: Cow<'a, [u8]>,
    pub(crate) header: Header,
    /// The values or the address, still encoded. A string may be followed by stray white space.
    pub(crate) payload: Cow<'a, [u8]>,
}

/// The fixed fields of a symbol.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    /// A member's offset or a class's size in the original engine, or a function's return type.
    pub(crate) extra: u32,
    /// The symbol's count, type and flags.
    pub(crate) bits: u32,
    /// File number, first line, line count, first character, character count.
    pub(crate) source: [u32; 5],
    pub(crate) parent: u32,
}

impl Header {
    /// Returns the symbol's count: an array's length, or the number of a function's parameters or of a class's members.
    pub(crate) fn count(&self) -> usize {
        (self.bits & COUNT) as usize
    }

    /// Returns the symbol's type. Reading the file has rejected the type numbers above 7.
    pub(crate) fn ty(&self) -> SymbolType {
        SymbolType::ALL[(self.bits >> TYPE_SHIFT & 7) as usize]
    }

    /// Returns whether `flag` is set. If it combines several flags, returns whether any of them is.
    pub(crate) fn has(&self, flag: u32) -> bool {
        self.bits & flag != 0
    }

    /// Returns whether the flags say that the payload is the address of code. An instance without a body has code too,
    /// which [`Container::code_addresses`] finds.
    pub(crate) fn has_code(&self) -> bool {
        !self.has(MEMBER)
            && match self.ty() {
                SymbolType::Function => self.has(CONST) && !self.has(EXTERNAL),
                SymbolType::Instance => self.has(CONST),
                ty => ty == SymbolType::Prototype,
            }
    }
}

impl RawSymbol<'_> {
    /// Returns the payload as 32-bit words, for a symbol that is no string.
    pub(crate) fn words(&self) -> impl Iterator<Item = u32> {
        self.payload.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
    }

    /// Returns the payload of a string symbol: each of its values, and then the stray bytes that follow them.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let ends = memchr::memchr_iter(b'\n', &self.payload).take(self.header.count());
        let mut start = 0;
        ends.chain([self.payload.len()])
            .map(move |end| &self.payload[std::mem::replace(&mut start, end + 1)..end])
    }
}

impl<'a> Container<'a> {
    /// Parses a `.DAT` file, and borrows its names, values and code. A file that ends inside its code is accepted, and
    /// the shortfall is kept in `missing`.
    pub(crate) fn read(file: &'a [u8], limits: LoadLimits) -> Result<Self, LoadError> {
        let mut reader = Reader::new(file, limits)?;
        let version = reader.u8("the version")?;
        let count = reader.count(MIN_SYMBOL_BYTES, "symbols")?;
        let order = reader.bytes(count * 4, "the sort table")?.as_chunks().0;
        let order = order.iter().map(|&index| u32::from_le_bytes(index)).collect();
        let mut symbols = Vec::with_capacity(count);
        for index in 0..count {
            let in_symbol = |error: LoadError| {
                LoadError::new(error.offset(), format!("symbol {index}: {}", error.cause()))
            };
            symbols.push(read_symbol(&mut reader).map_err(in_symbol)?);
        }
        let size_offset = reader.offset();
        let size = reader.u32("the size of the code")?;
        let rest = reader.rest();
        // Without symbols, the size is all that tells a script from any other file.
        if symbols.is_empty() && size as usize != rest.len() {
            let cause =
                format!("there are no symbols, and {} bytes of code, not {size}", rest.len());
            return Err(LoadError::new(size_offset, cause));
        }
        let (code, trailer) = rest.split_at(rest.len().min(size as usize));
        let missing = size - code.len() as u32;
        Ok(Self { version, order, symbols, code: code.into(), missing, trailer: trailer.into() })
    }

    /// Returns, for each symbol, the address of its code if it has any.
    ///
    /// The game's compiler gives `instance X(PARENT);` code, but flags it like an object variable. Its
    /// address tells it apart: an object variable has 0 there, and the count 1. An address that belongs
    /// to a function, a prototype or a constant instance is never taken for that of such an instance.
    pub(crate) fn code_addresses(&self) -> Vec<Option<u32>> {
        let mut addresses = Vec::with_capacity(self.symbols.len());
        for symbol in &self.symbols {
            addresses.push(symbol.words().next().filter(|_| symbol.header.has_code()));
        }
        let taken: HashSet<u32> = addresses.iter().flatten().copied().collect();
        let stated_size = self.code.len() + self.missing as usize;
        for (symbol, code_address) in self.symbols.iter().zip(&mut addresses) {
            let header = &symbol.header;
            if header.ty() == SymbolType::Instance
                && !header.has(CONST | MEMBER)
                && header.parent != NO_PARENT
                && let Some(address) = symbol.words().next()
                && (address != 0 || header.count() == 0)
                && (address as usize) < stated_size
                && !taken.contains(&address)
            {
                *code_address = Some(address);
            }
        }
        addresses
    }

    /// Encodes the container as the bytes of a `.DAT` file.
    pub(crate) fn write(&self) -> Vec<u8> {
        /// Appends `words` to `file` in little-endian order.
        fn words(file: &mut Vec<u8>, words: &[u32]) {
            file.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        }
        let mut file = vec![self.version];
        words(&mut file, &[self.symbols.len() as u32]);
        words(&mut file, &self.order);
        for RawSymbol { named, name, header, payload, .. } in &self.symbols {
            words(&mut file, &[*named]);
            if *named != 0 {
                file.extend(name.iter().chain(b"\n"));
            }
            words(&mut file, &[header.extra, header.bits]);
            words(&mut file, &header.source);
            file.extend_from_slice(payload);
            words(&mut file, &[header.parent]);
        }
        words(&mut file, &[self.code.len() as u32 + self.missing]);
        file.extend_from_slice(&self.code);
        file.extend_from_slice(&self.trailer);
        file
    }
}

/// Returns the sort table that a compiler writes for these symbols.
pub(crate) fn sorted_order(symbols: &[RawSymbol<'_>]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..symbols.len() as u32).collect();
    order.sort_by_key(|&index| &symbols[index as usize].name);
    order
}

/// Reads one entry of the symbol table: the name, the header, the values or address, and the parent's index.
fn read_symbol<'a>(reader: &mut Reader<'a>) -> Result<RawSymbol<'a>, LoadError> {
    let offset = reader.offset();
    let what = "its header";
    let named = reader.u32(what)?;
    let name = if named == 0 { &[] } else { reader.until(b'\n', "its name")? };
    let extra = reader.u32(what)?;
    let bits_offset = reader.offset();
    let bits = reader.u32(what)?;
    if let ty @ 8.. = bits >> TYPE_SHIFT & 15 {
        return Err(LoadError::new(bits_offset, format!("there is no type {ty}")));
    }
    let mut header = Header { extra, bits, source: [0; 5], parent: NO_PARENT };
    for word in &mut header.source {
        *word = reader.u32(what)?;
    }

    let start = reader.offset();
    match header.ty() {
        _ if header.has(MEMBER) => {}
        SymbolType::Void => {}
        SymbolType::Float | SymbolType::Int => {
            reader.bytes(header.count() * 4, "its values")?;
        }
        SymbolType::String => {
            for _ in 0..header.count() {
                reader.until(b'\n', "its text")?;
            }
            let stray = if header.has(CONST) { stray_bytes(reader.rest()) } else { 0 };
            reader.bytes(stray, "its text")?;
        }
        _ => {
            reader.u32("its address")?;
        }
    }
    let payload = reader.since(start).into();
    header.parent = reader.u32("its parent")?;
    Ok(RawSymbol { offset, named, name: name.into(), header, payload })
}

/// Returns the number of stray bytes at the start of `rest`, which follows a constant string's values. A literal that
/// ended in a real line break leaves white space before its parent, which is -1.
fn stray_bytes(rest: &[u8]) -> usize {
    let is_parent = |skip: &usize| rest.get(*skip..skip + 4) == Some(&NO_PARENT.to_le_bytes());
    match rest.first() {
        Some(9..=13 | b' ') => (1..=4).find(is_parent).unwrap_or(0),
        _ => 0,
    }
}
