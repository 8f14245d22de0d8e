//! Lays bodies of code and their manifest out as an object file.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{DataDescription, Linkage, Module, default_libcall_names};
use cranelift_object::object::write::Symbol;
use cranelift_object::object::{
    self, BinaryFormat, Object, ObjectSection, SectionKind, SymbolFlags, macho,
};
use cranelift_object::{ObjectBuilder, ObjectModule, ObjectProduct};
use hashbrown::HashMap;
use scriptlift_runtime::FUNCTION_ALIGNMENT;
use scriptlift_runtime::object::{Manifest, RecordsWriter, checksums, compress, descriptor};
use scriptlift_runtime::unwind::windows_function_range;

use super::sections;
use crate::target;

/// The alignment of code that is not likely to be hot. Its constants need this much.
const COLD_ALIGNMENT: usize = 16;
/// The most bytes of a name that go in a symbol.
const MAX_NAME_BYTES: usize = 100;

/// The distinct bodies of code, in order of first use.
#[derive(Default)]
pub(super) struct TextSection {
    bytes: Vec<u8>,
    /// The range of `bytes` that each body occupies.
    places: HashMap<Arc<[u8]>, Range<usize>>,
    /// Each body's symbol, and its range of `bytes`.
    symbols: Vec<(String, Range<usize>)>,
    /// How many bodies have asked for each symbol. All but the first get a numeric suffix.
    uses: HashMap<String, u32>,
}

/// Returns a name in a form that is safe in a symbol: truncated, and with `_` for every byte but a letter or a digit.
pub(super) fn symbol_safe(name: &[u8]) -> String {
    name.iter()
        .take(MAX_NAME_BYTES)
        .map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' })
        .collect()
}

impl TextSection {
    /// Adds a function's machine code unless equal code is already there, and returns its range in the section. The
    /// code is named after the first function that has it. New code gets `FUNCTION_ALIGNMENT` if `may_be_hot`, and
    /// otherwise the smaller `COLD_ALIGNMENT`.
    pub(super) fn add(
        &mut self,
        code: Arc<[u8]>,
        may_be_hot: bool,
        symbol: impl FnOnce() -> String,
    ) -> Range<usize> {
        let place = self.places.entry(code).or_insert_with_key(|code| {
            let alignment = if may_be_hot { FUNCTION_ALIGNMENT } else { COLD_ALIGNMENT };
            let start = self.bytes.len().next_multiple_of(alignment);
            self.bytes.resize(start, 0);
            self.bytes.extend_from_slice(code);

            let symbol = symbol();
            let count =
                self.uses.entry(symbol.clone()).and_modify(|count| *count += 1).or_insert(1);
            let symbol = if *count == 1 { symbol } else { format!("{symbol}.{count}") };
            self.symbols.push((symbol, start..self.bytes.len()));
            start..self.bytes.len()
        });
        place.clone()
    }

    /// Returns the number of distinct bodies of code in the section.
    pub(super) fn bodies(&self) -> usize {
        self.symbols.len()
    }

    /// Returns the size of the section in bytes.
    pub(super) fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Returns, for each body in order, the range that Windows' unwind tables describe.
    fn windows_functions(&self) -> Vec<Range<u32>> {
        let range = |(_, place): &(String, Range<usize>)| {
            windows_function_range(place.start, &self.bytes[place.clone()])
        };
        self.symbols.iter().map(range).collect()
    }
}

/// Returns the bytes of the object file, which exports its descriptor as `name`.
pub(super) fn file(
    isa: OwnedTargetIsa,
    name: &str,
    mut manifest: Manifest,
    text: TextSection,
    records: RecordsWriter,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let (records, site_tables) = records.finish().ok_or("its tables take over 4 GiB")?;
    let (records, record_blocks) = compress(&records);
    manifest.site_tables = site_tables;
    manifest.record_blocks = record_blocks;
    manifest.text_checksums = checksums(&text.bytes);
    manifest.record_checksums = checksums(&records);

    let code_size = u32::try_from(text.bytes()).map_err(|_| "its code takes over 4 GiB")?;
    if target::has_windows_unwind_info(isa.triple()) {
        manifest.windows_functions = text.windows_functions();
    }

    // To a linker all the code is one function, so that it needs one relocation and stays in one piece.
    let mut module =
        ObjectModule::new(ObjectBuilder::new(isa, "scriptlift", default_libcall_names())?);
    let code =
        module.declare_function("scriptlift.code", Linkage::Local, &module.make_signature())?;
    let mut data = DataDescription::new();
    data.define(descriptor::new(&manifest, &records).into());
    data.set_align(size_of::<u64>() as u64);
    let reference = module.declare_func_in_data(code, &mut data);
    data.write_function_addr(descriptor::TEXT_ADDRESS as u32, reference);
    // The descriptor goes first, so that it is the first thing in the file to look like one.
    let exported = module.declare_data(name, Linkage::Export, false, false)?;
    module.define_data(exported, &data)?;
    module.define_function_bytes(code, FUNCTION_ALIGNMENT as u64, &text.bytes, &[])?;

    let mut product = module.finish();
    let code = product.function_symbol(code);
    name_bodies(&mut product, code, text.symbols);
    if product.object.format() == BinaryFormat::Elf {
        sections::add_control_flow_note(&mut product.object);
        if code_size > 0 {
            sections::add_eh_frame(&mut product.object, code, code_size)?;
        }
    } else if !manifest.windows_functions.is_empty() {
        sections::add_pdata(&mut product.object, code, &manifest.windows_functions)?;
    }
    let mut file = product.emit()?;
    let section = object::File::parse(&*file)?
        .sections()
        .find(|section| section.kind() == SectionKind::Text)
        .and_then(|section| section.file_range());
    let start = section.map_or(0, |(start, _)| start as usize);
    descriptor::seal(&mut file, start..start + text.bytes.len());
    Ok(file)
}

/// Gives each body a local symbol inside the function that holds them all.
fn name_bodies(
    product: &mut ObjectProduct,
    all: object::write::SymbolId,
    symbols: Vec<(String, Range<usize>)>,
) {
    let flags = match product.object.format() {
        // Any other kind of symbol would let the linker split the code there.
        BinaryFormat::MachO => SymbolFlags::MachO { n_desc: macho::N_ALT_ENTRY },
        _ => SymbolFlags::None,
    };
    let whole = product.object.symbol_mut(all);
    // With a size of 0 for the whole, a profiler uses the names of the bodies.
    whole.size = 0;
    let Symbol { kind, scope, section, .. } = *whole;
    for (name, place) in symbols {
        let name = name.into_bytes();
        let value = place.start as u64;
        let size = place.len() as u64;
        product.object.add_symbol(Symbol {
            name,
            value,
            size,
            kind,
            scope,
            weak: false,
            section,
            flags,
        });
    }
}
