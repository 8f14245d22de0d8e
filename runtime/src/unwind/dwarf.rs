//! DWARF's call frame information for generated code, in the form of an `.eh_frame` section.

use gimli::write::{
    self, Address, CallFrameInstruction, CommonInformationEntry, EndianVec, FrameDescriptionEntry,
    FrameTable,
};
use gimli::{AArch64, Encoding, Format, LittleEndian, Register, X86_64};

/// A processor that code is generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// x86-64, also called AMD64.
    X86_64,
    /// 64-bit Arm.
    Aarch64,
}

/// An `.eh_frame` section with one frame description entry (FDE), and no terminator.
#[derive(Debug)]
pub struct EhFrame {
    /// The contents of the section.
    pub bytes: Vec<u8>,
    /// The offset of the FDE.
    pub entry: usize,
}

impl EhFrame {
    /// Returns the offset of the FDE's field for the address of the code, which follows two 32-bit words.
    pub fn address_field(&self) -> usize {
        self.entry + 8
    }
}

/// Builds an `.eh_frame` section that describes `size` bytes of generated functions at `address`. Without an `address`,
/// the field for it has 32 bits and is relative to itself, for a linker to fill in.
///
/// The unwind rule is that the frame pointer points to the caller's frame pointer and the return address. It holds at
/// every call, and fails only in the first and last few instructions of a function. Other saved registers are marked as
/// unknown. That is enough to walk a stack, and no exception is ever unwound through generated code.
pub fn eh_frame(processor: Processor, address: Option<u64>, size: u32) -> EhFrame {
    let (frame_pointer, return_address, callee_saved): (_, _, Vec<Register>) = match processor {
        Processor::X86_64 => {
            let callee_saved = [X86_64::RBX, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
            (X86_64::RBP, X86_64::RA, callee_saved.into())
        }
        Processor::Aarch64 => {
            let callee_saved = (AArch64::X19.0..=AArch64::X28.0).map(Register);
            (AArch64::X29, AArch64::X30, callee_saved.collect())
        }
    };
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, return_address);
    if address.is_none() {
        common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    }
    let mut entry = FrameDescriptionEntry::new(Address::Constant(address.unwrap_or(0)), size);
    entry.add_instruction(0, CallFrameInstruction::Cfa(frame_pointer, 16));
    entry.add_instruction(0, CallFrameInstruction::Offset(return_address, -8));
    entry.add_instruction(0, CallFrameInstruction::Offset(frame_pointer, -16));
    for register in callee_saved {
        entry.add_instruction(0, CallFrameInstruction::Undefined(register));
    }

    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    table.add_fde(common, entry);
    let mut section = write::EhFrame(EndianVec::new(LittleEndian));
    table.write_eh_frame(&mut section).expect("every field has a valid value");
    let bytes = section.0.into_vec();
    // The common entry comes first, and starts with the length of its other fields.
    let length = u32::from_le_bytes(*bytes.first_chunk().expect("the section has an entry"));
    EhFrame { entry: size_of::<u32>() + length as usize, bytes }
}
