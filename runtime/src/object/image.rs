//! An object file's code, where it can run.
#![expect(unsafe_code, reason = "turns bytes into functions")]

use std::sync::Arc;

use memmap2::{Mmap, MmapMut};

use super::descriptor::{ADDRESS_BYTES, HEADER_BYTES, Header};
use super::platform::has_feature;
use super::{Code, Manifest, ObjectError, Platform, Unit, VmStamp};
use crate::abi::NativeFn;
use crate::{LoadedUnit, Part};

/// An object file that has been loaded or linked.
#[derive(Debug)]
pub struct Image {
    manifest: Manifest,
    /// By body.
    addresses: Vec<usize>,
    /// Where they lead, unless a linker has placed the code.
    _memory: Option<Mmap>,
}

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

impl Image {
    /// Copies a file's code to executable memory.
    ///
    /// # Safety
    /// If the file passes its checksum, the compiler must have written it.
    pub unsafe fn from_file(file: &[u8]) -> Result<Self, ObjectError> {
        let (header, start) = Header::in_file(file)?;
        let manifest = decode(file[start..].get(header.manifest()))?;
        let text = file.get(header.text()).ok_or(ObjectError::Altered)?;
        let mut memory = MmapMut::map_anon(text.len().max(1))?;
        memory[..text.len()].copy_from_slice(text);
        let memory = memory.make_exec()?;
        let addresses = manifest
            .bodies
            .iter()
            .map(|body| memory.as_ptr().expose_provenance() + body.offset)
            .collect();
        Ok(Self { manifest, addresses, _memory: Some(memory) })
    }

    /// Reads a descriptor that a linker has placed.
    ///
    /// # Safety
    /// It must be one, and must stay mapped with its code while the image lives.
    pub unsafe fn linked(descriptor: *const u8) -> Result<Self, ObjectError> {
        // SAFETY: in every version, a descriptor is at least this long.
        let header = Header::new(
            unsafe { descriptor.cast::<[u8; HEADER_BYTES]>().as_ref() }
                .ok_or(ObjectError::Foreign)?,
        )?;
        // SAFETY: one of this version ends with its manifest.
        let bytes = unsafe { std::slice::from_raw_parts(descriptor, header.manifest().end) };
        let manifest = decode(bytes.get(header.manifest()))?;
        let addresses =
            bytes[HEADER_BYTES..header.manifest().start].as_chunks::<ADDRESS_BYTES>().0.iter();
        Ok(Self {
            manifest,
            addresses: addresses.map(|&address| u64::from_le_bytes(address) as usize).collect(),
            _memory: None,
        })
    }

    /// What it holds.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The index in the manifest of the code for a part.
    pub fn find(&self, vm: &VmStamp, part: &Part) -> Option<usize> {
        let vm = self.manifest.vms.iter().position(|known| known == vm)?;
        part.fingerprints().find_map(|fingerprint| {
            self.manifest.parts.binary_search_by_key(&(vm, fingerprint), |code| code.key).ok()
        })
    }

    pub(super) fn code(&self, part: usize, function: u32) -> &Code {
        &self.manifest.parts[part].functions[function as usize]
    }

    pub(super) fn load(&self, unit: &Unit) -> Arc<LoadedUnit> {
        let is_upgraded = self.manifest.upgrade_features.iter().all(|feature| has_feature(feature));
        unit.loaded(is_upgraded, |body, shape| {
            let address = std::ptr::with_exposed_provenance(self.addresses[body]);
            // SAFETY: the compiler has put a function of this signature there, for this platform.
            let function = unsafe { std::mem::transmute::<*const u8, NativeFn>(address) };
            LoadedUnit::new(shape, function, self.manifest.bodies[body].length)
        })
    }
}
