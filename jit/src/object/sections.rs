//! The sections of an object file that only a linker and the system read: unwind tables and notes.

use std::ops::Range;

use cranelift_object::object::write::{self, Object, Relocation, StandardSection, SymbolId};
use cranelift_object::object::{
    Architecture, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, elf,
};
use scriptlift_runtime::unwind::{Processor, eh_frame};

/// The flag which says that the code is compatible with aarch64's guarded control stack, a shadow stack.
const GNU_PROPERTY_AARCH64_FEATURE_1_GCS: u32 = 1 << 2;

/// Adds an ELF file's `.eh_frame`, for `size` bytes of functions at the symbol `code`.
pub(super) fn add_eh_frame(
    object: &mut Object<'_>,
    code: SymbolId,
    size: u32,
) -> write::Result<()> {
    let processor = match object.architecture() {
        Architecture::X86_64 => Processor::X86_64,
        _ => Processor::Aarch64,
    };
    let table = eh_frame(processor, None, size);
    let section = object.section_id(StandardSection::EhFrame);
    let offset =
        object.append_section_data(section, &table.bytes, 8) + table.address_field() as u64;
    let flags = word_relocation(RelocationKind::Relative);
    object.add_relocation(section, Relocation { offset, symbol: code, addend: 0, flags })
}

/// Adds the note by which an ELF file says that its code is fit for the processor's protection of control flow: CET on
/// x86-64, and BTI on aarch64. A linker turns that off for a program if any of its objects lacks the note.
pub(super) fn add_control_flow_note(object: &mut Object<'_>) {
    match object.architecture() {
        Architecture::X86_64 => object.add_elf_gnu_property_u32(
            elf::GNU_PROPERTY_X86_FEATURE_1_AND,
            elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
        ),
        _ => object.add_elf_gnu_property_u32(
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI | GNU_PROPERTY_AARCH64_FEATURE_1_GCS,
        ),
    }
}

/// Adds a COFF file's `.pdata`, for functions at these offsets from the symbol `code`. Each function's `UNWIND_INFO` is
/// at the end of its range.
pub(super) fn add_pdata(
    object: &mut Object<'_>,
    code: SymbolId,
    functions: &[Range<u32>],
) -> write::Result<()> {
    let section = object.add_section(Vec::new(), b".pdata".to_vec(), SectionKind::ReadOnlyData);
    let flags = word_relocation(RelocationKind::ImageOffset);
    for function in functions {
        for field in [function.start, function.end, function.end] {
            let offset = object.append_section_data(section, &[0; 4], 4);
            let relocation = Relocation { offset, symbol: code, addend: field.into(), flags };
            object.add_relocation(section, relocation)?;
        }
    }
    Ok(())
}

/// Returns the flags of a relocation that fills in a 32-bit word.
fn word_relocation(kind: RelocationKind) -> RelocationFlags {
    RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: 32 }
}
