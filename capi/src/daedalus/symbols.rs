//! A Daedalus program's symbols and code.

use std::collections::HashMap;

use scriptlift::daedalus::{EncodedSymbol, Symbol, SymbolInfo, Type};

use super::symbol;
use crate::borrowed::{Arena, give, hand_over, put, sl_bytes, sl_list, sl_string};
use crate::module::{program, sl_module};
use crate::status::{found, guard, guard_without_floats, non_null, sl_status};
use crate::value::{SL_FLOAT, SL_INT, SL_OBJECT, SL_TEXT, SL_VOID, sl_type};

/// The value that stands for a missing symbol, address, offset or size.
pub const SL_NONE: u32 = 0xffff_ffff;

/// A list of symbol indices.
pub type sl_symbols = sl_list<u32>;

/// The decoded header of a Daedalus symbol.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct sl_symbol_info {
    name: sl_bytes,
    /// The symbol's kind, as in the file: void (0), float (1), int (2), string (3), class (4), func
    /// (5), prototype (6) or instance (7).
    kind: u32,
    /// An array's length, a function's number of parameters, or a class's number of members.
    count: usize,
    /// The number of values that can be read from the symbol.
    elements: usize,
    is_const: bool,
    is_member: bool,
    is_external: bool,
    is_merged: bool,
    /// Whether the symbol is a function with code.
    is_function: bool,
    /// Whether the symbol is a constant instance. An instance that is declared without a body is
    /// not constant, but it has an `address` and can be initialised.
    is_instance: bool,
    parent: u32,
    /// The symbol itself if it is a class, or else the class that its parents lead to, or
    /// `SL_NONE`.
    class_symbol: u32,
    /// The members of the class `class_symbol`.
    members: sl_symbols,
    parameters: sl_symbols,
    parameter_types: sl_list<sl_type>,
    result: sl_type,
    /// The address of the symbol's code, or `SL_NONE`.
    address: u32,
    /// The symbol's offset in the original engine's objects, or `SL_NONE`.
    original_offset: u32,
    /// The symbol's size in the original engine's objects, or `SL_NONE`.
    original_size: u32,
    /// Where the symbol is declared: the file, the first line, the number of lines, the first
    /// character and the number of characters.
    source: [u32; 5],
}

/// A symbol's header, as the file has it.
#[repr(C)]
pub struct sl_encoded_symbol {
    /// The symbol's name, which is valid for as long as the module.
    name: sl_bytes,
    /// A member's offset, a class's size, or the type of a function's result.
    extra: u32,
    /// The count in 12 bits, then the type in 4, then the flags.
    properties: u32,
    /// For a function, a prototype or an instance that is no member, the address. For a class, the offset.
    address: u32,
    /// The index of the parent, which need not exist.
    parent: u32,
    /// Where the symbol is declared: the file, the first line, the number of lines, the first
    /// character and the number of characters.
    source: [u32; 5],
}

/// An instruction, as it is encoded.
#[repr(C)]
pub struct sl_instruction {
    opcode: u8,
    mnemonic: sl_bytes,
    operand: u32,
    element: u8,
    size: u32,
}

/// Converts a Daedalus type to an `sl_type`. Every type but a float, a string and an object becomes `SL_INT`.
#[inline]
pub(super) fn type_of(ty: Type) -> sl_type {
    match ty {
        Type::Float => SL_FLOAT,
        Type::Text => SL_TEXT,
        Type::Object => SL_OBJECT,
        _ => SL_INT,
    }
}

/// Gets a Daedalus module's number of symbols, and the length of its code in bytes.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_sizes(
    module: Option<&sl_module>,
    symbols: Option<&mut u32>,
    code: Option<&mut u32>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Daedalus);
        put(symbols, program.symbols().len() as u32).and(put(code, program.code_size()))
    })
}

/// Finds the index of the symbol that has a name, in any letter case.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_find(
    module: Option<&sl_module>,
    name: sl_string,
    symbol: Option<&mut u32>,
) -> sl_status {
    guard(|| {
        let name = name.bytes()?;
        put(
            symbol,
            found(
                program!(module, Daedalus).find(name),
                format_args!("symbol `{}`", name.escape_ascii()),
            )?
            .index(),
        )
    })
}

/// Gets the decoded header of the symbol at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_symbol(
    module: Option<&sl_module>,
    index: u32,
    header: Option<&mut sl_symbol_info>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Daedalus);
        let info = program.info(symbol(program, index)?);
        give(header, |arena| sl_symbol_info::of(info, arena))
    })
}

/// Gets a symbol's header as the file has it, for a host that interprets the header itself. Nothing
/// is copied.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_encoded_symbol(
    module: Option<&sl_module>,
    index: u32,
    header: Option<&mut sl_encoded_symbol>,
) -> sl_status {
    guard_without_floats(|| {
        let program = program!(module, Daedalus);
        let info = program.info(symbol(program, index)?);
        let EncodedSymbol { extra, properties, address, parent, .. } = info.encoded();
        let name = sl_bytes::terminated(info.name());
        let source = source_of(info);
        put(header, sl_encoded_symbol { name, extra, properties, address, parent, source })
    })
}

/// Finds the function, prototype or instance whose code contains an address. That is the last one
/// that starts at or before the address.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_symbol_at_address(
    module: Option<&sl_module>,
    address: u32,
    symbol: Option<&mut u32>,
) -> sl_status {
    guard(|| {
        let holder = program!(module, Daedalus).symbol_at_address(address);
        put(symbol, found(holder, format_args!("code at the address {address}"))?.index())
    })
}

/// Gets the bytes of the code, which are valid for as long as the module. `stated_size` is set to
/// the length that the file states for the code, which is greater if the file ends early.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_code(
    module: Option<&sl_module>,
    code: Option<&mut sl_list<u8>>,
    stated_size: Option<&mut u32>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Daedalus);
        put(code, sl_list::over(program.code())).and(put(stated_size, program.stated_code_size()))
    })
}

/// Returns where a symbol is declared: the file, the first line, the number of lines, the first character and the
/// number of characters.
#[inline]
fn source_of(info: SymbolInfo<'_>) -> [u32; 5] {
    let source = info.source();
    [source.file, source.first_line, source.lines, source.first_char, source.chars]
}

impl sl_symbol_info {
    /// Converts a symbol's header for C. Its name and its lists are stored in `arena`.
    fn of(info: SymbolInfo<'_>, arena: &mut Arena) -> Self {
        let members = arena.list(info.members().map(Symbol::index));
        Self::with_members(info, members, arena)
    }

    /// Converts a symbol's header for C, with an existing list of its class's `members`, so that several symbols can
    /// share that list. The name and the other lists are stored in `arena`.
    fn with_members(info: SymbolInfo<'_>, members: sl_symbols, arena: &mut Arena) -> Self {
        let index = |symbol: Option<Symbol>| symbol.map_or(SL_NONE, Symbol::index);
        Self {
            name: arena.text(info.name()),
            kind: info.ty() as u32,
            count: info.count(),
            elements: info.elements(),
            is_const: info.is_const(),
            is_member: info.is_member(),
            is_external: info.is_external(),
            is_merged: info.is_merged(),
            is_function: info.is_function(),
            is_instance: info.is_instance(),
            parent: index(info.parent()),
            class_symbol: index(info.class()),
            members,
            parameters: arena.list(info.parameters().map(Symbol::index)),
            parameter_types: arena.list(info.parameter_types().iter().copied().map(type_of)),
            result: info.result().map_or(SL_VOID, type_of),
            address: info.address().unwrap_or(SL_NONE),
            original_offset: info.original_offset().unwrap_or(SL_NONE),
            original_size: info.original_size().unwrap_or(SL_NONE),
            source: source_of(info),
        }
    }
}

/// The headers of all of a program's symbols.
pub struct sl_symbol_table {
    headers: Vec<sl_symbol_info>,
    _arena: Arena,
}

/// Creates a table of all the symbols' headers, for a host that asks about many. The table may
/// outlive the module.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_symbol_table_new(
    module: Option<&sl_module>,
    table: Option<&mut *mut sl_symbol_table>,
) -> sl_status {
    guard(|| {
        hand_over(table, || {
            let program = program!(module, Daedalus);
            let mut arena = Arena::default();
            // The symbols of one class share its list of members.
            let mut members_by_class = HashMap::new();
            let mut headers = Vec::with_capacity(program.symbols().len());
            for info in program.symbols() {
                let members = *members_by_class
                    .entry(info.class())
                    .or_insert_with(|| arena.list(info.members().map(Symbol::index)));
                headers.push(sl_symbol_info::with_members(info, members, &mut arena));
            }
            Ok(sl_symbol_table { headers, _arena: arena })
        })
    })
}

/// Gets the headers in a table, in the order of the symbols' indices. They and their text and lists
/// are valid until the table is freed, and all threads may read them.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_symbol_table_headers(
    table: Option<&sl_symbol_table>,
    headers: Option<&mut sl_list<sl_symbol_info>>,
) -> sl_status {
    guard(|| put(headers, sl_list::over(&non_null(table, "table")?.headers)))
}

/// Frees a table of symbols.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_symbol_table_free(_table: Option<Box<sl_symbol_table>>) {}

/// Gets the constant instances of the class whose symbol has the index `class_symbol`, as ZenKit enumerates them.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_instances_of(
    module: Option<&sl_module>,
    class_symbol: u32,
    instances: Option<&mut sl_symbols>,
) -> sl_status {
    guard(|| {
        let program = program!(module, Daedalus);
        let all = program.instances_of(symbol(program, class_symbol)?);
        give(instances, |arena| arena.list(all.map(Symbol::index)))
    })
}

/// Decodes the instruction at an address.
#[unsafe(no_mangle)]
pub extern "C" fn sl_daedalus_instruction_at(
    module: Option<&sl_module>,
    address: u32,
    instruction: Option<&mut sl_instruction>,
) -> sl_status {
    guard(|| {
        let at =
            found(program!(module, Daedalus).instruction_at(address), "whole instruction there")?;
        give(instruction, |arena| sl_instruction {
            opcode: at.opcode,
            mnemonic: arena.text(at.mnemonic),
            operand: at.operand,
            element: at.element,
            size: at.size,
        })
    })
}
