//! Lays bodies of code and their manifest out as an object file.

use std::error::Error;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::{DataDescription, Linkage, Module, default_libcall_names};
use cranelift_object::object::{self, Object, ObjectSection, SectionKind};
use cranelift_object::{ObjectBuilder, ObjectModule};
use hashbrown::HashMap;
use scriptlift_runtime::object::descriptor::{self, ADDRESS_BYTES, HEADER_BYTES};
use scriptlift_runtime::object::{Body, Manifest};

use crate::memory::ALIGNMENT;

/// The most bytes of a name that go in a symbol.
const MAX_NAME_BYTES: usize = 100;

/// The distinct bodies of code, in order of first use.
#[derive(Default)]
pub(super) struct Text<'a> {
    indices: HashMap<&'a [u8], usize>,
    /// Each with its symbol.
    bodies: Vec<(&'a [u8], String)>,
    /// How often each symbol has been wanted.
    symbols: HashMap<String, u32>,
}

/// A script's name as a part of a symbol. Nothing in it means anything to a tool.
pub(super) fn plain(name: &[u8]) -> String {
    name.iter()
        .take(MAX_NAME_BYTES)
        .map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' })
        .collect()
}

impl<'a> Text<'a> {
    /// The index of a body. It is named after the first function that has it.
    pub(super) fn add(&mut self, code: &'a [u8], symbol: impl FnOnce() -> String) -> usize {
        *self.indices.entry(code).or_insert_with(|| {
            let symbol = symbol();
            let count =
                self.symbols.entry(symbol.clone()).and_modify(|count| *count += 1).or_insert(1);
            self.bodies
                .push((code, if *count == 1 { symbol } else { format!("{symbol}.{count}") }));
            self.bodies.len() - 1
        })
    }

    pub(super) fn len(&self) -> usize {
        self.bodies.len()
    }

    /// The file, which exports the descriptor as `name`.
    pub(super) fn write(
        self,
        isa: OwnedTargetIsa,
        name: &str,
        mut manifest: Manifest,
    ) -> Result<Vec<u8>, Box<dyn Error>> {
        let mut end = 0_usize;
        for (code, _) in &self.bodies {
            let offset = end.next_multiple_of(ALIGNMENT as usize);
            manifest.bodies.push(Body { offset, length: code.len() });
            end = offset + code.len();
        }

        let mut module =
            ObjectModule::new(ObjectBuilder::new(isa, "scriptlift", default_libcall_names())?);
        let (signature, mut data) = (module.make_signature(), DataDescription::new());
        data.define(descriptor::new(&manifest).into());
        data.set_align(ADDRESS_BYTES as u64);
        let mut functions = Vec::new();
        for (index, (_, symbol)) in self.bodies.iter().enumerate() {
            let function = module.declare_function(symbol, Linkage::Local, &signature)?;
            let reference = module.declare_func_in_data(function, &mut data);
            data.write_function_addr(
                u32::try_from(HEADER_BYTES + index * ADDRESS_BYTES)?,
                reference,
            );
            functions.push(function);
        }
        // The descriptor goes first, so that it is the first thing in the file to look like one.
        let exported = module.declare_data(name, Linkage::Export, false, false)?;
        module.define_data(exported, &data)?;
        for (&function, (code, _)) in functions.iter().zip(&self.bodies) {
            module.define_function_bytes(function, ALIGNMENT, code, &[])?;
        }

        let product = module.finish();
        let offsets = functions
            .iter()
            .map(|&function| product.object.symbol(product.function_symbol(function)).value);
        if !offsets.eq(manifest.bodies.iter().map(|body| body.offset as u64)) {
            return Err("the code is not where the manifest says".into());
        }
        let mut file = product.emit()?;
        let text = object::File::parse(&*file)?
            .sections()
            .find(|section| section.kind() == SectionKind::Text)
            .and_then(|section| section.file_range());
        descriptor::seal(
            &mut file,
            text.map_or(0..0, |(start, length)| start as usize..(start + length) as usize),
        );
        Ok(file)
    }
}
