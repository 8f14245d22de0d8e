//! An *image*: an object file that is in memory, with its code executable.
#![expect(unsafe_code, reason = "turns bytes into functions")]

use std::fs::File;
use std::io::Read;

use memmap2::{Mmap, MmapMut, MmapOptions};

use super::compressed::Compressed;
use super::descriptor::{HEADER_BYTES, Header};
use super::platform::has_feature;
use super::section::Section;
use super::{Manifest, ObjectError, Platform, VmStamp, records};
use crate::abi::NativeFn;
use crate::code_memory::Region;
use crate::unwind::UnwindTable;
use crate::{LoadedUnit, Part};

/// A file of up to this size is read and checked whole, which takes under a millisecond.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// Whether code is run from a mapping of its file. Apple's systems can kill a process that runs an unsigned file, and
/// Windows would not let a mapped file be replaced.
const RUNS_MAPPED_FILES: bool = cfg!(all(unix, not(target_vendor = "apple")));
/// The alignment in bytes that the constants in machine code need.
const CODE_ALIGNMENT: usize = 16;

/// An object file that has been loaded or linked.
#[derive(Debug)]
pub struct Image {
    manifest: Manifest,
    text: Section,
    records: Compressed,
    /// Whether this processor can run the functions' upgrades.
    is_upgraded: bool,
    /// `None` if a linker has placed the sections.
    _memory: Option<Memory>,
}

/// The memory that holds the sections of a loaded file.
#[derive(Debug)]
struct Memory {
    /// This field is first so that the table is withdrawn before the code is unmapped.
    _unwind_table: UnwindTable,
    /// The code, unless it is run from a mapping of the file.
    _copied_code: Option<Region>,
    _mappings: Vec<Mmap>,
}

impl Memory {
    /// Takes over the memory that `text` lies in, and registers that code for unwinding.
    ///
    /// # Safety
    /// `text` must be the text section of the file with this manifest, and must lie in that memory.
    unsafe fn new(
        manifest: &Manifest,
        text: &Section,
        copied_code: Option<Region>,
        mappings: Vec<Mmap>,
    ) -> std::io::Result<Self> {
        let functions = &manifest.windows_functions;
        // SAFETY: the section has only generated functions, and the table is dropped before their memory.
        let mut table =
            unsafe { UnwindTable::register(text.start(), text.length().max(1), functions.len()) }?;
        table.add_windows_functions(functions);
        Ok(Self { _unwind_table: table, _copied_code: copied_code, _mappings: mappings })
    }
}

/// Decodes a manifest, and checks that its code can run on this platform and processor. `encoded` is `None` if the file
/// is too short to hold the manifest.
fn decode(encoded: Option<&[u8]>) -> Result<Manifest, ObjectError> {
    let manifest: Manifest =
        encoded.and_then(|bytes| postcard::from_bytes(bytes).ok()).ok_or(ObjectError::Altered)?;
    if manifest.platform != Platform::here() {
        return Err(ObjectError::Target(manifest.triple.escape_debug().to_string()));
    }
    match manifest.features.iter().find(|feature| !has_feature(feature)) {
        Some(feature) => Err(ObjectError::Cpu(feature.escape_debug().to_string())),
        None => Ok(manifest),
    }
}

/// Copies bytes to pages of their own.
fn copy(bytes: &[u8]) -> std::io::Result<MmapMut> {
    let mut memory = MmapMut::map_anon(bytes.len().max(1))?;
    memory[..bytes.len()].copy_from_slice(bytes);
    Ok(memory)
}

/// Wraps bytes in a [`Section`] that trusts them.
///
/// # Safety
/// The bytes must stay mapped and unchanged for as long as the section lives.
unsafe fn section(bytes: &[u8]) -> Section {
    // SAFETY: the caller vouches for the bytes.
    unsafe { Section::new(bytes.as_ptr().expose_provenance(), bytes.len()) }
}

impl Image {
    /// Assembles an image from its sections, and decides whether this processor can run the functions'
    /// [upgrades](super::Body::upgrade). `memory` owns the sections, or is `None` if a linker has placed them.
    fn new(manifest: Manifest, text: Section, records: Section, memory: Option<Memory>) -> Self {
        let is_upgraded = manifest.upgrade_features.iter().all(|feature| has_feature(feature));
        let records = Compressed::new(records, &manifest.record_blocks);
        Self { manifest, text, records, is_upgraded, _memory: memory }
    }

    /// Verifies a whole object file, and copies its code and records into memory that the image owns.
    ///
    /// # Safety
    /// If the file passes its checksum, the compiler must have written it.
    pub unsafe fn from_bytes(file: &[u8]) -> Result<Self, ObjectError> {
        let (header, start) = Header::in_file(file, true)?;
        let manifest = decode(file[start..].get(header.manifest()))?;
        let text = file.get(header.text()).ok_or(ObjectError::Altered)?;
        let records = file[start..].get(header.records()).ok_or(ObjectError::Altered)?;
        let code = Region::sealed(text)?;
        let mapping = copy(records)?.make_read_only()?;
        // SAFETY: the image keeps both copies, which cannot be written.
        unsafe {
            let text = Section::new(code.start().expose_provenance(), text.len());
            let records = section(&mapping[..records.len()]);
            let memory = Memory::new(&manifest, &text, Some(code), vec![mapping])?;
            Ok(Self::new(manifest, text, records, Some(memory)))
        }
    }

    /// Maps a large file where the system allows that, and otherwise reads it. Of a mapped file only the manifest is
    /// checked now, and each function when it is first used.
    ///
    /// # Safety
    /// If the file passes its checksums, the compiler must have written it. It must not be changed in place while the
    /// image lives.
    pub unsafe fn map(mut file: &File) -> Result<Self, ObjectError> {
        // A pipe has no length either.
        if file.metadata()?.len() <= SMALL_FILE_BYTES || !RUNS_MAPPED_FILES {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            // SAFETY: the caller vouches for the file.
            return unsafe { Self::from_bytes(&bytes) };
        }
        // SAFETY: the caller vouches that the file does not change.
        let whole = unsafe { Mmap::map(file) }?;
        let (header, start) = Header::in_file(&whole, false)?;
        let manifest = decode(whole[start..].get(header.manifest()))?;
        let text = header.text();
        let records = whole[start..].get(header.records()).ok_or(ObjectError::Altered)?;
        let mut options = MmapOptions::new();
        // SAFETY: the caller vouches that the file does not change, and the header has been checked.
        let code = match unsafe { options.offset(text.start as u64).len(text.len()).map_exec(file) }
        {
            Ok(code) if text.start.is_multiple_of(CODE_ALIGNMENT) => code,
            // A file system may forbid running its files.
            // SAFETY: the caller vouches for the file.
            _ => return unsafe { Self::from_bytes(&whole) },
        };
        // SAFETY: the image keeps both mappings.
        let (mut text, mut records) = unsafe { (section(&code), section(records)) };
        text.check_against(&manifest.text_checksums);
        records.check_against(&manifest.record_checksums);
        // SAFETY: the text section is the second mapping.
        let memory = unsafe { Memory::new(&manifest, &text, None, vec![whole, code]) }?;
        Ok(Self::new(manifest, text, records, Some(memory)))
    }

    /// Creates an image from the descriptor of an object file that has been linked into the program.
    ///
    /// # Safety
    /// `descriptor` must point to such a descriptor, which must stay mapped with its code while the image lives.
    pub unsafe fn linked(descriptor: *const u8) -> Result<Self, ObjectError> {
        // SAFETY: in every version, a descriptor is at least this long.
        let header = Header::new(
            unsafe { descriptor.cast::<[u8; HEADER_BYTES]>().as_ref() }
                .ok_or(ObjectError::Foreign)?,
        )?;
        // SAFETY: one of this version ends with its records.
        let bytes = unsafe { std::slice::from_raw_parts(descriptor, header.records().end) };
        let manifest = decode(bytes.get(header.manifest()))?;
        // SAFETY: the caller vouches that the descriptor and its code stay mapped.
        let (text, records) = unsafe {
            (
                Section::new(header.text_address(), header.text().len()),
                section(&bytes[header.records()]),
            )
        };
        Ok(Self::new(manifest, text, records, None))
    }

    /// Returns the manifest, which lists what the file holds.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Returns the index in [`Manifest::parts`] of the code for `part`, if the file has it for this build of the VM.
    pub fn find(&self, vm: &VmStamp, part: &Part) -> Option<usize> {
        let vm = self.manifest.vms.iter().position(|known| known == vm)?;
        part.fingerprints().find_map(|fingerprint| {
            self.manifest.parts.binary_search_by_key(&(vm, fingerprint), |code| code.key).ok()
        })
    }

    /// Verifies and loads one function. `part` is an index into [`Manifest::parts`], and `function` is relative to that
    /// part. The outer error means that the file is damaged. The inner error is the reason why the function is left to
    /// the interpreter.
    pub(super) fn load(
        &self,
        part: usize,
        function: u32,
    ) -> Result<Result<LoadedUnit, String>, ObjectError> {
        let index = self.manifest.parts[part].first_record + function;
        let body = match records::read(&self.records, self.manifest.site_tables, index)? {
            Ok(body) => body,
            Err(reason) => return Ok(Err(reason)),
        };
        let range = if self.is_upgraded { body.upgrade.unwrap_or(body.code) } else { body.code };
        let code = self.text.get(range)?;
        // SAFETY: the compiler has put a function of this signature there, for this platform.
        let function = unsafe { std::mem::transmute::<*const u8, NativeFn>(code.as_ptr()) };
        Ok(Ok(LoadedUnit::new(body.shape, function, code.len())))
    }
}
