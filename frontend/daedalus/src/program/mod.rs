//! A loaded file: its symbols, the layout of its cells and objects, and its decoded code.

#[cfg(feature = "lift")]
mod cache;
mod code;
mod decode;
mod layout;
mod operands;
mod symbol;

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::{DefaultHashBuilder, HashTable};
use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::{Bytecode, Fingerprint, Part};

pub use self::code::Instruction;
pub(crate) use self::decode::{BARE, Op, WITH_ELEMENT, WITH_WORD};
pub(crate) use self::layout::{Layout, Member, Storage};
pub(crate) use self::operands::Pushed;
pub use self::symbol::{EncodedSymbol, SourceSpan, Symbol, SymbolInfo};
use crate::container::{CONST, Container, EXTERNAL, Header, MEMBER, RETURNS, RawSymbol};
use crate::{SymbolType, Type};

/// The most parameters of a host function. The games' externals have at most 9.
pub(crate) const MAX_ARGUMENTS: usize = 64;

/// A loaded `.DAT` file.
#[derive(Debug)]
pub struct Program {
    /// The bytes of the file, from which the encoded code is read.
    file: Box<[u8]>,
    /// The symbols' names, each with a NUL after it.
    names: Vec<u8>,
    /// The file's fingerprint, computed on demand, since only saves, recordings and object files need it.
    fingerprint: OnceLock<Fingerprint>,
    pub(crate) symbols: Vec<SymbolData>,
    by_name: HashTable<u32>,
    hasher: DefaultHashBuilder,
    /// The symbol `SELF`'s cell, which holds an object while its initialiser runs.
    pub(crate) self_cell: Option<u32>,

    /// The bodies of code, which the runtime calls functions, and then the externals.
    pub(crate) routines: Vec<Routine>,
    /// The number of routines that are bodies.
    pub(crate) bodies: u32,
    /// Each body's address and number, sorted. It is computed on demand, since few hosts need it.
    starts: OnceLock<Vec<(u32, u32)>>,
    /// For each symbol, the type that it is passed as if it is a parameter. The vector is padded with ints, since a
    /// routine's parameters can run past the end of the symbol table.
    parameter_types: Vec<Type>,
    pub(crate) layout: Layout,
    /// The range of `file` that holds the code.
    code: Range<usize>,
    /// The number of bytes by which the file ends before the stated end of its code.
    pub(crate) missing_code: u32,
    /// The instruction at each address that control can reach.
    pub(crate) ops: Vec<Op>,
    #[cfg(feature = "lift")]
    pub(crate) analysis: cache::Analysis,
}

/// What a program keeps of one symbol.
#[derive(Debug)]
pub(crate) struct SymbolData {
    /// The range of `Program::names` that holds the name.
    name: Range<u32>,
    pub(crate) header: Header,
    /// The payload of a symbol that has no values.
    address: u32,
    /// The symbol's routine number, if it has code or is an external.
    pub(crate) routine: Option<u32>,
}

/// A function, a prototype, an instance's initialiser or an external.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Routine {
    pub(crate) symbol: u32,
    pub(crate) start: u32,
    pub(crate) parameters: u32,
    pub(crate) result: Option<Type>,
}

impl SymbolType {
    /// Returns the type of the values that a variable or a member of this type holds. Returns `None` for void, a class
    /// or a prototype, which hold no value.
    pub(crate) fn value_type(self) -> Option<Type> {
        match self {
            Self::Int | Self::Function => Some(Type::Int),
            Self::Float => Some(Type::Float),
            Self::String => Some(Type::Text),
            Self::Instance => Some(Type::Object),
            Self::Void | Self::Class | Self::Prototype => None,
        }
    }
}

impl Header {
    /// Returns whether the symbol is an external: a constant function, not a member, that the host supplies.
    fn is_external(&self) -> bool {
        self.ty() == SymbolType::Function
            && self.bits & (CONST | EXTERNAL | MEMBER) == CONST | EXTERNAL
    }

    /// Returns the type of a function's result, if it has one. A declared type that holds no value counts as an int.
    fn result(&self) -> Option<Type> {
        let declared = SymbolType::ALL.get(self.extra as usize).and_then(|ty| ty.value_type());
        self.has(RETURNS).then_some(declared.unwrap_or(Type::Int))
    }
}

impl Program {
    /// Loads a file. Bad code is no error here: it faults when it is reached.
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        Self::load_with_limits(file, LoadLimits::default())
    }

    /// Loads a file as [`load`](Self::load) does, but under `limits` instead of the default limits.
    pub fn load_with_limits(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        let program = Self::decode(file, limits)?;
        Ok(Self { file: file.into(), ..program })
    }

    /// Loads a file as [`load_with_limits`](Self::load_with_limits) does, but takes ownership of the bytes instead of
    /// copying them.
    pub fn load_owned(file: Vec<u8>, limits: LoadLimits) -> Result<Self, LoadError> {
        let program = Self::decode(&file, limits)?;
        Ok(Self { file: file.into(), ..program })
    }

    /// Decodes a file into a program whose `file` field is still empty. The caller fills it.
    fn decode(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        let container = Container::read(file, limits)?;
        let count = container.symbols.len();
        let code_end = file.len() - container.trailer.len();
        let mut program = Self {
            file: Box::default(),
            names: Vec::new(),
            fingerprint: OnceLock::new(),
            symbols: Vec::with_capacity(count),

            by_name: HashTable::with_capacity(count),
            hasher: DefaultHashBuilder::default(),
            self_cell: None,
            routines: Vec::new(),
            bodies: 0,
            starts: OnceLock::new(),
            parameter_types: Vec::with_capacity(count),
            layout: Layout::new(&container.symbols)?,
            code: code_end - container.code.len()..code_end,
            missing_code: container.missing,
            ops: Vec::new(),
            #[cfg(feature = "lift")]
            analysis: Default::default(),
        };
        for raw in &container.symbols {
            if raw.header.is_external() && raw.header.count() > MAX_ARGUMENTS {
                let cause = format!("an external is over the limit of {MAX_ARGUMENTS} parameters");
                return Err(LoadError::new(raw.offset, cause));
            }
            program.add_symbol(raw);
        }
        for (address, symbol) in container.code_addresses().into_iter().zip(0..) {
            if address.is_some() {
                program.add_routine(symbol);
            }
        }
        limits.check_functions(program.routines.len())?;
        program.bodies = program.routines.len() as u32;
        for (raw, symbol) in container.symbols.iter().zip(0..) {
            if raw.header.is_external() {
                program.add_routine(symbol);
            }
        }
        program.self_cell = program.find("SELF").and_then(|symbol| program.object_cell(symbol.0));
        program.ops = decode::decode(&program, &container.code);
        #[cfg(feature = "lift")]
        {
            program.analysis = cache::Analysis::new(program.bodies);
        }
        Ok(program)
    }

    /// Appends a symbol to the program's table, and indexes it by name.
    fn add_symbol(&mut self, raw: &RawSymbol<'_>) {
        let index = self.symbols.len() as u32;
        let name = &*raw.name;
        let header = raw.header;
        let start = self.names.len() as u32;
        let address = raw.words().next().unwrap_or(0);
        self.names.extend_from_slice(name);
        self.names.push(0);
        self.symbols.push(SymbolData {
            name: start..start + name.len() as u32,
            header,
            address,
            routine: None,
        });
        self.parameter_types.push(header.ty().value_type().unwrap_or(Type::Int));

        let Self { symbols, names, by_name, hasher, .. } = self;
        let name_of = |index: &u32| symbols[*index as usize].name_in(names);
        let is_same = |other: &u32| name_of(other).eq_ignore_ascii_case(name);
        // Of two symbols with one name, the last is found.
        by_name
            .entry(hash(hasher, name), is_same, |other| hash(hasher, name_of(other)))
            .insert(index);
    }

    /// Gives `symbol`, which has code or is an external, the next routine number.
    fn add_routine(&mut self, symbol: u32) {
        let data = &mut self.symbols[symbol as usize];
        let parameters = data.header.count() as u32;
        let result = data.header.result();
        let routine = Routine { symbol, start: data.address, parameters, result };
        data.routine = Some(self.routines.len() as u32);
        self.routines.push(routine);
        let end = (symbol + 1 + parameters) as usize;
        self.parameter_types.resize(end.max(self.parameter_types.len()), Type::Int);
    }

    /// Returns the index in `routines` of a function, a prototype or an instance, or `None` if the symbol has no code.
    #[inline]
    pub(crate) fn body_of(&self, symbol: Symbol) -> Option<u32> {
        self.symbols[symbol.0 as usize].routine.filter(|&routine| routine < self.bodies)
    }

    /// Finds a symbol by name, ignoring ASCII case. A leading `$` also matches the byte 0xFF, with which the game's
    /// compiler starts the names that it generates.
    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<Symbol> {
        let exactly = |name: &[u8]| {
            let is_same = |&index: &u32| self.name(index).eq_ignore_ascii_case(name);
            self.by_name.find(hash(&self.hasher, name), is_same).map(|&index| Symbol(index))
        };
        let name = name.as_ref();
        exactly(name).or_else(|| exactly(&[b"\xff", name.strip_prefix(b"$")?].concat()))
    }

    /// Returns the hash of the file, which is computed on first use.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        *self.fingerprint.get_or_init(|| Fingerprint::of(&self.file))
    }

    /// Returns the name of the symbol with this index.
    #[inline]
    pub(crate) fn name(&self, symbol: u32) -> &[u8] {
        self.symbols[symbol as usize].name_in(&self.names)
    }

    /// Returns the types of a routine's parameters, which are the symbols that follow its own.
    #[inline]
    pub(crate) fn parameter_types(&self, routine: Routine) -> &[Type] {
        &self.parameter_types[routine.symbol as usize + 1..][..routine.parameters as usize]
    }

    /// Returns the index of the word that stores an instance or an object variable, or `None` for any other symbol.
    pub(crate) fn object_cell(&self, symbol: u32) -> Option<u32> {
        self.layout.object_cell_of.get(symbol as usize).copied().filter(|&cell| cell != u32::MAX)
    }
}

impl SymbolData {
    /// Returns the symbol's name. `names` is `Program::names`.
    #[inline]
    fn name_in<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name.start as usize..self.name.end as usize]
    }
}

/// Hashes a name so that the case of its ASCII letters makes no difference.
#[inline]
fn hash(builder: &DefaultHashBuilder, name: &[u8]) -> u64 {
    const CASE: u64 = u64::from_ne_bytes([b'a' - b'A'; 8]);
    let (words, rest) = name.as_chunks();
    let mut hasher = builder.build_hasher();
    let last = name.last_chunk().map_or_else(
        || rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        |&last| u64::from_ne_bytes(last),
    );
    for &word in words {
        hasher.write_u64(u64::from_ne_bytes(word) | CASE);
    }
    hasher.write_u64(last | CASE);
    hasher.write_usize(name.len());
    hasher.finish()
}

impl Bytecode for Program {
    fn function_count(&self) -> u32 {
        self.bodies
    }

    fn locate(&self, _function: u32, shown: u32) -> Option<u32> {
        self.is_decoded(shown).then_some(shown)
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::whole(self, self.fingerprint())]
    }

    fn function_name(&self, function: u32) -> &[u8] {
        self.name(self.routines[function as usize].symbol)
    }
}
