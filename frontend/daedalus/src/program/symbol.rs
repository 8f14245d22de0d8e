//! Handles to symbols, and what their headers say.

use std::fmt;

use scriptlift_runtime::Escaped;

use super::{Program, Storage, SymbolData};
use crate::container::{CONST, EXTERNAL, MEMBER, MERGED};
use crate::{SymbolType, Type};

/// A handle to a symbol of a program. Scripts pass functions and instances as such indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub(crate) u32);

impl Symbol {
    /// Returns the symbol's index in the program's symbol table.
    #[inline]
    pub fn index(self) -> u32 {
        self.0
    }
}

/// A view of one symbol of a program: its name, type, flags and relations to other symbols.
#[derive(Clone, Copy)]
pub struct SymbolInfo<'a> {
    pub(crate) program: &'a Program,
    symbol: Symbol,
}

/// The place in the source code at which a symbol is declared, as the script compiler has recorded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceSpan {
    /// The source file's number.
    pub file: u32,
    /// The first line.
    pub first_line: u32,
    /// The number of lines.
    pub lines: u32,
    /// The first character.
    pub first_char: u32,
    /// The number of characters.
    pub chars: u32,
}

impl SourceSpan {
    /// Returns the span that the five words of a symbol's header hold.
    pub(crate) fn of(words: [u32; 5]) -> Self {
        let [file, first_line, lines, first_char, chars] = words;
        let [file, first_line, lines] = [file, first_line, lines].map(|word| word & 0x7_ffff);
        let [first_char, chars] = [first_char, chars].map(|word| word & 0xff_ffff);
        Self { file, first_line, lines, first_char, chars }
    }
}

/// The raw words of a symbol's header, as the file stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EncodedSymbol {
    /// A member's offset, a class's size, or the type of a function's result.
    pub extra: u32,
    /// The count in 12 bits, then the type in 4, then the flags.
    pub properties: u32,
    /// The address of a function, a prototype or an instance that is no member, or the offset of a class.
    pub address: u32,
    /// The index of the parent, which need not exist.
    pub parent: u32,
}

impl Program {
    /// Returns the symbol with this index, if there is one.
    #[inline]
    pub fn symbol_at(&self, index: u32) -> Option<Symbol> {
        ((index as usize) < self.symbols.len()).then_some(Symbol(index))
    }

    /// Returns a view of a symbol's name, type and other properties.
    ///
    /// # Panics
    /// If the symbol is from another program, and this one has fewer.
    #[inline]
    pub fn info(&self, symbol: Symbol) -> SymbolInfo<'_> {
        assert!(self.symbol_at(symbol.0).is_some(), "{symbol:?} is from another program");
        SymbolInfo { program: self, symbol }
    }

    /// Returns a view of every symbol, in order of index.
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = SymbolInfo<'_>> {
        (0..self.symbols.len() as u32)
            .map(|index| SymbolInfo { program: self, symbol: Symbol(index) })
    }

    /// Returns the constant instances of a class, as ZenKit enumerates them. Instances that are declared without a body
    /// are left out.
    pub fn instances_of(&self, class: Symbol) -> impl Iterator<Item = Symbol> {
        let instances = self.symbols().filter(|info| info.is_instance());
        instances.filter(move |info| info.class() == Some(class)).map(SymbolInfo::symbol)
    }
}

impl<'a> SymbolInfo<'a> {
    /// Returns the symbol's entry in the program's table.
    #[inline]
    fn data(self) -> &'a SymbolData {
        &self.program.symbols[self.symbol.0 as usize]
    }

    /// Returns the symbol's handle.
    pub fn symbol(self) -> Symbol {
        self.symbol
    }

    /// Returns the symbol's name. A member's name is `CLASS.FIELD`, and a parameter's or a local's is `FUNCTION.NAME`.
    #[inline]
    pub fn name(self) -> &'a [u8] {
        self.program.name(self.symbol.0)
    }

    /// Returns the symbol's type.
    pub fn ty(self) -> SymbolType {
        self.data().header.ty()
    }

    /// Returns the count in the symbol's header: an array's length, a function's number of parameters, or a class's
    /// number of members.
    pub fn count(self) -> usize {
        self.data().header.count()
    }

    /// Returns the number of values that can be read from the symbol. It is 0 for one that holds no value, such as a
    /// class.
    pub fn elements(self) -> usize {
        match self.program.layout.storage[self.symbol.0 as usize] {
            Storage::None => 0,
            Storage::Cells { count, .. } | Storage::Member { count, .. } => count.into(),
        }
    }

    /// Returns whether the symbol has the flag `const`.
    pub fn is_const(self) -> bool {
        self.data().header.has(CONST)
    }

    /// Returns whether the symbol is a member of a class.
    pub fn is_member(self) -> bool {
        self.data().header.has(MEMBER)
    }

    /// Returns whether the symbol has the flag `external`, which means that the host supplies it.
    pub fn is_external(self) -> bool {
        self.data().header.has(EXTERNAL)
    }

    /// Returns whether the symbol has the flag `merged`, which nothing uses.
    pub fn is_merged(self) -> bool {
        self.data().header.has(MERGED)
    }

    /// Returns whether the symbol is a function with code, as opposed to an external or a `func` variable.
    pub fn is_function(self) -> bool {
        self.ty() == SymbolType::Function && self.data().header.has_code()
    }

    /// Returns whether the symbol is a constant instance, and not just a variable for an object.
    ///
    /// An instance that is declared without a body is not constant. It has an [`address`](Self::address) nevertheless,
    /// and can be initialised.
    pub fn is_instance(self) -> bool {
        self.ty() == SymbolType::Instance && self.data().header.has_code()
    }

    /// Returns the symbol's parent: a member's class, or an instance's class or prototype. Returns `None` if the symbol
    /// has no parent.
    pub fn parent(self) -> Option<Symbol> {
        self.program.symbol_at(self.data().header.parent)
    }

    /// Returns the symbol itself if it is a class, or else the class that its chain of parents leads to, if any.
    pub fn class(self) -> Option<Symbol> {
        let layout = &self.program.layout;
        layout.class_of_symbol[self.symbol.0 as usize]
            .map(|class| Symbol(layout.classes[class as usize].symbol))
    }

    /// Returns the members of the symbol's [`class`](Self::class).
    pub fn members(self) -> impl Iterator<Item = Symbol> + use<'a> {
        let layout = &self.program.layout;
        let class = layout.class_of_symbol[self.symbol.0 as usize].into_iter();
        class
            .flat_map(|class| &layout.classes[class as usize].members)
            .map(|&member| Symbol(member))
    }

    /// Returns the symbols of a function's or an external's parameters.
    pub fn parameters(self) -> impl Iterator<Item = Symbol> + use<'a> {
        let following = (self.symbol.0 + 1..).take(self.parameter_types().len());
        following.map_while(|index| self.program.symbol_at(index))
    }

    /// Returns the types of a function's or an external's parameters.
    #[inline]
    pub fn parameter_types(self) -> &'a [Type] {
        let routine = self.data().routine.map(|routine| self.program.routines[routine as usize]);
        routine.map_or(&[], |routine| self.program.parameter_types(routine))
    }

    /// Returns the type of a function's or an external's result, if it has one.
    pub fn result(self) -> Option<Type> {
        self.data().header.result()
    }

    /// Returns the address of the symbol's code, if it has any.
    pub fn address(self) -> Option<u32> {
        self.program.body_of(self.symbol).map(|_| self.data().address)
    }

    /// Returns a member's or a class's offset in bytes, in the original engine's objects. Returns `None` for any other
    /// kind of symbol.
    pub fn original_offset(self) -> Option<u32> {
        if self.is_member() {
            Some(self.data().header.extra)
        } else if self.ty() == SymbolType::Class {
            Some(self.data().address)
        } else {
            None
        }
    }

    /// Returns a class's size in bytes in the original engine, or `None` if the symbol is no class.
    pub fn original_size(self) -> Option<u32> {
        (self.ty() == SymbolType::Class).then_some(self.data().header.extra)
    }

    /// Returns the raw words of the symbol's header, for a host that interprets them itself.
    #[inline]
    pub fn encoded(self) -> EncodedSymbol {
        let SymbolData { header, address, .. } = *self.data();
        EncodedSymbol {
            extra: header.extra,
            properties: header.bits,
            address,
            parent: header.parent,
        }
    }

    /// Returns the place in the source code at which the symbol is declared.
    pub fn source(self) -> SourceSpan {
        SourceSpan::of(self.data().header.source)
    }
}

/// Writes the symbol's name, escaped, with `$` for a leading 0xFF.
impl fmt::Display for SymbolInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            [0xff, rest @ ..] => write!(f, "${}", Escaped(rest)),
            name => Escaped(name).fmt(f),
        }
    }
}

impl fmt::Debug for SymbolInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {self}", self.ty())
    }
}
