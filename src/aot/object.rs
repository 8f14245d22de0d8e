//! An object file that is ready to run.
#![expect(unsafe_code, reason = "admits native code")]

use std::path::Path;
use std::sync::Arc;

use scriptlift_runtime::object::Image;

use super::{Embedded, ObjectError};
use crate::Loadable;
use crate::tools::Registry;

/// The symbol that an object file exports. Only its address is of use.
#[derive(Debug)]
#[repr(C)]
pub struct Descriptor {
    _opaque: [u8; 0],
}

/// The code of an object file. Clones share it, and it is freed with the last module that uses it.
#[derive(Clone, Debug)]
pub struct Object(pub(crate) Arc<Image>);

impl Object {
    /// Loads an object file, with no linker.
    ///
    /// # Safety
    /// The file must be [trusted](super). One that is damaged, or for another target, processor or
    /// version of scriptlift, is refused.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self, ObjectError> {
        // SAFETY: the caller vouches for the file.
        unsafe { Self::from_bytes(&std::fs::read(path)?) }
    }

    /// The same, from the file's bytes.
    ///
    /// # Safety
    /// As for [`open`](Self::open).
    pub unsafe fn from_bytes(file: &[u8]) -> Result<Self, ObjectError> {
        // SAFETY: the caller vouches for the file.
        unsafe { Image::from_file(file) }.and_then(Self::if_current)
    }

    /// Takes an object file that has been linked into the program, or into a library of it.
    ///
    /// # Safety
    /// `descriptor` must be null or the address of the file's exported symbol. A library must stay
    /// loaded for as long as this, its clones, or any module or machine made with it lives.
    pub unsafe fn linked(descriptor: *const Descriptor) -> Result<Self, ObjectError> {
        // SAFETY: the caller vouches for the address.
        unsafe { Image::linked(descriptor.cast()) }.and_then(Self::if_current)
    }

    fn if_current(image: Image) -> Result<Self, ObjectError> {
        let (registry, vms) = (Registry::default(), &image.manifest().vms);
        match vms
            .iter()
            .all(|vm| registry.require(&vm.name).ok().is_none_or(|format| format.stamp() == *vm))
        {
            true => Ok(Self(Arc::new(image))),
            false => Err(ObjectError::Stale),
        }
    }

    /// Whether it was compiled from this very program. For GSC, that is from its first module.
    pub fn holds<P: Loadable>(&self, program: &P) -> bool {
        program.parts().first().is_some_and(|part| self.0.find(&P::stamp(), part).is_some())
    }

    /// Whether its code counts instructions. It is used only where a profile is wanted, and the other
    /// kind only where none is.
    pub fn is_profiled(&self) -> bool {
        self.0.manifest().is_profiled
    }

    /// The script files that have been put in it.
    pub fn scripts(&self) -> &[Embedded] {
        &self.0.manifest().scripts
    }
}
