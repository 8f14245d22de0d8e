//! The layout of a program's data: where each variable and member is stored, and the variables' initial values.

use std::ops::Range;
use std::sync::Arc;

use scriptlift_common::LoadError;

use crate::container::{CONST, MEMBER, RawSymbol};
use crate::stack_entry::{Head, StackEntry};
use crate::strings::Constants;
use crate::{Symbol, SymbolType, Type};

/// The most cells in an object. The games' largest class has a few hundred.
const MAX_OBJECT_CELLS: u32 = 1 << 16;

/// Where a symbol's values are stored.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage {
    /// The symbol has no values.
    None,
    /// The values are in `count` of the machine's cells, from `first` on.
    Cells { ty: Type, first: u32, count: u16, is_const: bool },
    /// The values are in each object of the symbol's class. `number` is the index in `Layout::members`. A member of a
    /// type that members cannot have has no `ty` and no cells.
    Member { ty: Option<Type>, number: u16, count: u16 },
}

/// The layout of one member of a class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) symbol: u32,
    /// The number of the member's class, or `u32::MAX`, which no object has, if it has no class.
    pub(crate) class: u32,
    /// The index of the member's first cell in an object.
    pub(crate) offset: u32,
    /// The number of the member's first element, counting the elements of all the program's members in order.
    pub(crate) first: u32,
}

/// The layout of one class's objects.
#[derive(Debug)]
pub(crate) struct Class {
    pub(crate) symbol: u32,
    /// The number of cells in one object.
    pub(crate) size: u32,
    /// The ranges of an object's cells that hold strings.
    pub(crate) texts: Vec<Range<u32>>,
    /// The symbols of the class's members.
    pub(crate) members: Vec<u32>,
}

/// The layout of all of a program's variables and classes.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// For each symbol, where its values are stored.
    pub(crate) storage: Vec<Storage>,
    /// For each symbol, its cell if it holds an object, or else `u32::MAX`. A port sets `self` around each call,
    /// and this is quicker than `storage`.
    pub(crate) object_cell_of: Vec<u32>,
    /// For each symbol, the number of the class that it is or that its parents lead to.
    pub(crate) class_of_symbol: Vec<Option<u32>>,
    pub(crate) members: Vec<Member>,
    /// The total number of elements of all the members.
    pub(crate) elements: u32,
    pub(crate) classes: Vec<Class>,

    /// The initial value of every cell.
    pub(crate) cells: Vec<u32>,
    /// The symbols that have storage in `cells`, in order, each with the index of its first word there.
    owners: Vec<(u32, u32)>,
    /// The cells that hold strings.
    pub(crate) text_cells: Vec<u32>,
    /// The cells that hold strings and are not constant.
    pub(crate) text_variables: Vec<u32>,
    /// The cells that hold objects.
    pub(crate) object_cells: Vec<u32>,
    pub(crate) strings: Arc<Constants>,
}

impl Layout {
    /// Lays out the variables and the classes of a symbol table, and collects the variables' initial values. Fails if
    /// the classes are over a limit.
    pub(super) fn new(symbols: &[RawSymbol<'_>]) -> Result<Self, LoadError> {
        let mut layout = Self::default();
        layout.storage.reserve(symbols.len());
        layout.object_cell_of.reserve(symbols.len());
        layout.find_classes(symbols);
        let mut strings = Constants::default();
        for (raw, symbol) in symbols.iter().zip(0..) {
            let storage = if raw.header.has(MEMBER) {
                layout.add_member(symbols, symbol)?
            } else {
                layout.add_cells(raw, symbol, &mut strings)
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

    /// Returns the symbol and the type of the variable that `cell` belongs to. A cell is the word that stores one
    /// element of a variable.
    pub(crate) fn cell(&self, cell: u32) -> (u32, Type) {
        let (symbol, _) = self.owners[self.owners.partition_point(|&(_, first)| first <= cell) - 1];
        match self.storage[symbol as usize] {
            Storage::Cells { ty, .. } => (symbol, ty),
            _ => unreachable!("an owner has cells"),
        }
    }

    /// Returns the index in `cells` of a variable's first element, or `None` if the symbol is a member or holds no
    /// value.
    pub(crate) fn first_cell(&self, symbol: u32) -> Option<u32> {
        if let Storage::Cells { first, .. } = self.storage[symbol as usize] {
            Some(first)
        } else {
            None
        }
    }

    /// Numbers the classes, and finds the class that each symbol's chain of parents leads to.
    fn find_classes(&mut self, symbols: &[RawSymbol<'_>]) {
        let mut is_visited = Vec::with_capacity(symbols.len());
        for (raw, symbol) in symbols.iter().zip(0..) {
            let is_class = raw.header.ty() == SymbolType::Class;
            is_visited.push(is_class);
            self.class_of_symbol.push(is_class.then_some(self.classes.len() as u32));
            if is_class {
                self.classes.push(Class {
                    symbol,
                    size: 0,
                    texts: Vec::new(),
                    members: Vec::new(),
                });
            }
        }
        // Each symbol is visited once. A cycle of parents ends at a symbol that has no class yet, and so gets none.
        let mut chain = Vec::new();
        for mut symbol in 0..symbols.len() {
            while is_visited.get(symbol) == Some(&false) {
                is_visited[symbol] = true;
                chain.push(symbol);
                symbol = symbols[symbol].header.parent as usize;
            }
            let class = self.class_of_symbol.get(symbol).copied().flatten();
            for descendant in chain.drain(..) {
                self.class_of_symbol[descendant] = class;
            }
        }
    }

    /// Numbers a member, and allocates its cells (one word for each element) in the objects of its class.
    fn add_member(&mut self, symbols: &[RawSymbol<'_>], symbol: u32) -> Result<Storage, LoadError> {
        let RawSymbol { header, offset, .. } = symbols[symbol as usize];
        let number = u16::try_from(self.members.len()).map_err(|_| {
            LoadError::new(offset, "the classes are over the limit of 65,536 members")
        })?;
        let ty = header.ty().value_type().filter(|&ty| ty != Type::Object);
        let count = if ty.is_some() { header.count() as u16 } else { 0 };

        let mut member = Member { symbol, class: u32::MAX, offset: 0, first: self.elements };
        self.elements += u32::from(count);
        if let Some(number) = self.class_of_symbol[symbol as usize] {
            let class = &mut self.classes[number as usize];
            member.class = number;
            member.offset = class.size;
            class.size += u32::from(count);
            class.members.push(symbol);
            if ty == Some(Type::Text) {
                class.texts.push(member.offset..class.size);
            }
            if class.size > MAX_OBJECT_CELLS {
                return Err(LoadError::new(offset, "a class is over the limit of 65,536 cells"));
            }
        }
        self.members.push(member);
        Ok(Storage::Member { ty, number, count })
    }

    /// Allocates the cells (one word for each element) of a symbol that is no member, and gives them their initial
    /// values.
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
        if count > 0 {
            self.owners.push((symbol, first));
        }
        let Some(ty) = raw.header.ty().value_type() else { return Storage::None };
        // An object's cell is never constant, whatever its flag says.
        let is_const = raw.header.has(CONST) && ty != Type::Object;
        Storage::Cells { ty, first, count, is_const }
    }
}

/// Replaces the escapes `\n` and `\t` in a string from the file by a line break and a tab. Any other backslash stays.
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
    /// Returns the symbol and the element that a reference names.
    pub(crate) fn referent(&self, StackEntry { head, data }: StackEntry) -> (Symbol, u32) {
        if head.is_member() {
            (Symbol(self.layout.members[head.member()].symbol), head.element())
        } else if head.ty().is_some() && head.is_in_range() {
            let (symbol, _) = self.layout.cell(data);
            (Symbol(symbol), data - self.layout.first_cell(symbol).unwrap_or(data))
        } else {
            (Symbol(data >> 8), data & 0xff)
        }
    }

    /// Returns the reference that a push of this symbol and element creates, with null as a member's object. Returns
    /// `None` if the symbol does not exist.
    #[inline]
    pub(crate) fn reference(&self, symbol: u32, element: u8) -> Option<StackEntry> {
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
                let data = if in_range { first + u32::from(index) } else { no_cell };
                (Some(ty), None, in_range, data)
            }
            // A function has no storage. With an index past its count, it is treated as an int array that lacks the
            // element, so reading it as an int is an `index` fault and not a `type` fault.
            Storage::None
                if header.ty() == SymbolType::Function && usize::from(index) >= header.count() =>
            {
                (Some(Type::Int), None, false, no_cell)
            }
            Storage::None => (None, None, true, no_cell),
        };
        Some(StackEntry {
            head: Head::reference(ty, number, element, in_range, header.has(CONST)),
            data,
        })
    }
}
