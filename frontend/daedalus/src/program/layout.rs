//! Where each variable and member is stored, and what the variables hold at first.

use std::ops::Range;
use std::sync::Arc;

use scriptlift_common::LoadError;

use crate::container::{CONST, MEMBER, RawSymbol};
use crate::entry::{Entry, Head};
use crate::strings::Constants;
use crate::{Symbol, SymbolType, Type};

/// The most cells in an object. The games' largest class has a few hundred.
const MAX_OBJECT_CELLS: u32 = 1 << 16;

/// Where a symbol's values are.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage {
    /// It has none.
    None,
    /// In `count` of the machine's cells.
    Cells { ty: Type, first: u32, count: u16, is_const: bool },
    /// In each object of its class. A member of a type that members cannot have has no cells.
    Member { ty: Option<Type>, number: u16, count: u16 },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) symbol: u32,
    /// The number of its class, or one that no object has.
    pub(crate) class: u32,
    /// Its first cell in an object.
    pub(crate) offset: u32,
    /// The elements of all the members before it.
    pub(crate) first: u32,
}

#[derive(Debug)]
pub(crate) struct Class {
    pub(crate) symbol: u32,
    /// The cells in one object.
    pub(crate) size: u32,
    /// Those that hold strings.
    pub(crate) texts: Vec<Range<u32>>,
    /// The symbols of its members.
    pub(crate) members: Vec<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// For each symbol.
    pub(crate) storage: Vec<Storage>,
    /// For each symbol, its cell if it holds an object, or else `u32::MAX`. A port sets `self` around each call,
    /// and this is quicker than `storage`.
    pub(crate) object_cell_of: Vec<u32>,
    /// For each symbol, the number of the class that it is or that its parents lead to.
    pub(crate) lineage: Vec<Option<u32>>,
    pub(crate) members: Vec<Member>,
    /// Those of all the members.
    pub(crate) elements: u32,
    pub(crate) classes: Vec<Class>,

    /// The initial value of every cell.
    pub(crate) cells: Vec<u32>,
    /// The symbols that have cells, in order, each with its first.
    owners: Vec<(u32, u32)>,
    /// The cells that hold strings, and those of them that are not constant.
    pub(crate) text_cells: Vec<u32>,
    pub(crate) text_variables: Vec<u32>,
    pub(crate) object_cells: Vec<u32>,
    pub(crate) strings: Arc<Constants>,
}

impl Layout {
    pub(super) fn new(symbols: &[RawSymbol<'_>]) -> Result<Self, LoadError> {
        let mut layout = Self::default();
        layout.storage.reserve(symbols.len());
        layout.object_cell_of.reserve(symbols.len());
        layout.find_classes(symbols);
        let mut strings = Constants::default();
        for (raw, symbol) in symbols.iter().zip(0..) {
            let storage = match raw.header.has(MEMBER) {
                true => layout.add_member(symbols, symbol)?,
                false => layout.add_cells(raw, symbol, &mut strings),
            };
            layout.storage.push(storage);
            layout.object_cell_of.push(match storage {
                Storage::Cells { ty: Type::Object, first, .. } => first,
                _ => u32::MAX,
            });
        }
        layout.strings = Arc::new(strings);
        Ok(layout)
    }

    /// The symbol that a cell belongs to, and its type.
    pub(crate) fn cell(&self, cell: u32) -> (u32, Type) {
        let (symbol, _) = self.owners[self.owners.partition_point(|&(_, first)| first <= cell) - 1];
        match self.storage[symbol as usize] {
            Storage::Cells { ty, .. } => (symbol, ty),
            _ => unreachable!("an owner has cells"),
        }
    }

    pub(crate) fn first_cell(&self, symbol: u32) -> Option<u32> {
        if let Storage::Cells { first, .. } = self.storage[symbol as usize] {
            Some(first)
        } else {
            None
        }
    }

    fn find_classes(&mut self, symbols: &[RawSymbol<'_>]) {
        let mut settled = Vec::with_capacity(symbols.len());
        for (raw, symbol) in symbols.iter().zip(0..) {
            let is_class = raw.header.ty() == SymbolType::Class;
            settled.push(is_class);
            self.lineage.push(is_class.then_some(self.classes.len() as u32));
            if is_class {
                self.classes.push(Class {
                    symbol,
                    size: 0,
                    texts: Vec::new(),
                    members: Vec::new(),
                });
            }
        }
        // Each symbol is climbed through once. A cycle meets itself, and so has no class.
        let mut chain = Vec::new();
        for mut symbol in 0..symbols.len() {
            while settled.get(symbol) == Some(&false) {
                settled[symbol] = true;
                chain.push(symbol);
                symbol = symbols[symbol].header.parent as usize;
            }
            let class = self.lineage.get(symbol).copied().flatten();
            chain.drain(..).for_each(|descendant| self.lineage[descendant] = class);
        }
    }

    fn add_member(&mut self, symbols: &[RawSymbol<'_>], symbol: u32) -> Result<Storage, LoadError> {
        let RawSymbol { header, offset, .. } = symbols[symbol as usize];
        let number = u16::try_from(self.members.len()).map_err(|_| {
            LoadError::new(offset, "the classes are over the limit of 65,536 members")
        })?;
        let ty = header.ty().value_type().filter(|&ty| ty != Type::Object);
        let count = if ty.is_some() { header.count() as u16 } else { 0 };

        let mut member = Member { symbol, class: u32::MAX, offset: 0, first: self.elements };
        self.elements += u32::from(count);
        if let Some(number) = self.lineage[symbol as usize] {
            let class = &mut self.classes[number as usize];
            (member.class, member.offset) = (number, class.size);
            class.size += u32::from(count);
            class.members.push(symbol);
            class.texts.extend((ty == Some(Type::Text)).then_some(member.offset..class.size));
            if class.size > MAX_OBJECT_CELLS {
                return Err(LoadError::new(offset, "a class is over the limit of 65,536 cells"));
            }
        }
        self.members.push(member);
        Ok(Storage::Member { ty, number, count })
    }

    fn add_cells(&mut self, raw: &RawSymbol<'_>, symbol: u32, strings: &mut Constants) -> Storage {
        let first = self.cells.len() as u32;
        match raw.header.ty() {
            SymbolType::Int | SymbolType::Float => self.cells.extend(raw.words()),
            SymbolType::String => {
                let lines = raw.lines().take(raw.header.count());
                self.cells.extend(lines.map(|line| strings.add(&unescape(line))));
                self.text_cells.extend(first..self.cells.len() as u32);
                if !raw.header.has(CONST) {
                    self.text_variables.extend(first..self.cells.len() as u32);
                }
            }
            SymbolType::Instance => {
                self.cells.push(0);
                self.object_cells.push(first);
            }
            SymbolType::Function if !raw.header.has(CONST) => self.cells.push(0),
            _ => return Storage::None,
        }
        let count = (self.cells.len() as u32 - first) as u16;
        self.owners.extend((count > 0).then_some((symbol, first)));
        let Some(ty) = raw.header.ty().value_type() else { return Storage::None };
        // An object's cell is never constant, whatever its flag says.
        let is_const = raw.header.has(CONST) && ty != Type::Object;
        Storage::Cells { ty, first, count, is_const }
    }
}

/// Backslash and `n` is a line break, and backslash and `t` a tab. Any other backslash stays.
fn unescape(mut line: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    if memchr::memchr(b'\\', line).is_none() {
        return line.into();
    }
    let mut text = Vec::with_capacity(line.len());
    loop {
        let byte;
        (byte, line) = match line {
            [] => return text.into(),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        text.push(byte);
    }
}

impl super::Program {
    /// The symbol and the element that a reference names.
    pub(crate) fn referent(&self, Entry { head, data }: Entry) -> (Symbol, u32) {
        if head.is_member() {
            (Symbol(self.layout.members[head.member()].symbol), head.element())
        } else if head.ty().is_some() && head.is_in_range() {
            let (symbol, _) = self.layout.cell(data);
            (Symbol(symbol), data - self.layout.first_cell(symbol).unwrap_or(data))
        } else {
            (Symbol(data >> 8), data & 0xff)
        }
    }

    /// The reference that a push makes, with null for a member's object.
    #[inline]
    pub(crate) fn reference(&self, symbol: u32, element: u8) -> Option<Entry> {
        let header = &self.symbols.get(symbol as usize)?.header;
        let index = u16::from(element);
        // A reference to no cell keeps what it has named, for the fault's message. The limit on a
        // file's size keeps a symbol's index within 24 bits.
        let no_cell = symbol << 8 | u32::from(element);
        let (ty, number, in_range, data) = match self.layout.storage[symbol as usize] {
            Storage::Member { ty, number, count } => (ty, Some(number), index < count, 0),
            Storage::Cells { ty: Type::Object, first, .. } => {
                (Some(Type::Object), None, true, first)
            }
            Storage::Cells { ty, first, count, .. } => {
                let in_range = index < count;
                (
                    Some(ty),
                    None,
                    in_range,
                    if in_range { first + u32::from(index) } else { no_cell },
                )
            }
            // A function passes for an int until its cell is needed.
            Storage::None
                if header.ty() == SymbolType::Function && usize::from(index) >= header.count() =>
            {
                (Some(Type::Int), None, false, no_cell)
            }
            Storage::None => (None, None, true, no_cell),
        };
        Some(Entry {
            head: Head::reference(ty, number, element, in_range, header.has(CONST)),
            data,
        })
    }
}
