//! An object file that is ready to run.
#![expect(unsafe_code, reason = "admits native code")]

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use scriptlift_runtime::object::Image;

use super::{COMPILER_STAMP, Embedded, ObjectError};
use crate::Loadable;
use crate::tools::Registry;

/// The opaque type of the symbol that an object file exports. Pass the symbol's address to [`Object::linked`].
#[derive(Debug)]
#[repr(C)]
pub struct Descriptor {
    _opaque: [u8; 0],
}

/// The code of an object file. Clones share it, and it is freed with the last module that uses it.
#[derive(Clone, Debug)]
pub struct Object(pub(crate) Arc<Image>);

impl Object {
    /// Maps an object file, with no linker. Only the parts that are used are read.
    ///
    /// A file that is for another target, processor or build of scriptlift is refused, and so is a damaged one. In a
    /// file of over 1 MiB, damage to a function is found only before that function first runs. It is then left to the
    /// configured engine, and [`Module::compile_report`](crate::Module::compile_report) says so.
    ///
    /// # Safety
    /// The file must be [trusted](super). As with a shared library, it may be replaced or deleted while it is in use,
    /// but must not be written in place.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self, ObjectError> {
        // SAFETY: the caller vouches for the file.
        unsafe { Image::map(&File::open(path)?) }.and_then(Self::if_current)
    }

    /// Checks all the bytes of an object file, and copies its code.
    ///
    /// # Safety
    /// The bytes must be [trusted](super).
    pub unsafe fn from_bytes(file: &[u8]) -> Result<Self, ObjectError> {
        // SAFETY: the caller vouches for the file.
        unsafe { Image::from_bytes(file) }.and_then(Self::if_current)
    }

    /// Returns the code of an object file that has been linked into the program, or into one of its libraries.
    ///
    /// # Safety
    /// `descriptor` must be null or the address of the file's exported symbol. A library must stay
    /// loaded for as long as this, its clones, or any module or machine made with it lives.
    pub unsafe fn linked(descriptor: *const Descriptor) -> Result<Self, ObjectError> {
        // SAFETY: the caller vouches for the address.
        unsafe { Image::linked(descriptor.cast()) }.and_then(Self::if_current)
    }

    /// Wraps a loaded object file. Fails with [`ObjectError::Stale`] if another build of the compiler or of a front end
    /// has written it.
    fn if_current(image: Image) -> Result<Self, ObjectError> {
        let manifest = image.manifest();
        if manifest.compiler_stamp != COMPILER_STAMP {
            return Err(ObjectError::Stale);
        }
        let registry = Registry::default();
        for vm in &manifest.vms {
            // The stamp of a VM that the registry lacks is compared when its code is looked up.
            if registry.require(&vm.name).is_ok_and(|format| format.stamp() != *vm) {
                return Err(ObjectError::Stale);
            }
        }
        Ok(Self(Arc::new(image)))
    }

    /// Returns whether this object file was compiled from exactly this program. For GSC, only the program's first
    /// module is compared.
    pub fn holds<P: Loadable>(&self, program: &P) -> bool {
        program.parts().first().is_some_and(|part| self.0.find(&P::stamp(), part).is_some())
    }

    /// Returns whether this object file's code counts instructions for a [profile](crate::Config::profile). The code is
    /// used only by a `Config` with the same setting.
    pub fn is_profiled(&self) -> bool {
        self.0.manifest().is_profiled
    }

    /// Returns the script files that were embedded in this object file.
    pub fn scripts(&self) -> &[Embedded] {
        &self.0.manifest().scripts
    }
}

#[cfg(all(test, feature = "compiler"))]
mod tests {
    use super::*;
    use crate::aot::Options;

    #[test]
    fn an_object_from_another_build_of_the_compiler_is_refused() {
        let load = |options: &Options| {
            let pack = options.builder().unwrap().finish().unwrap();
            // SAFETY: the compiler has just written it.
            unsafe { Object::from_bytes(&pack.file) }
        };
        let mut options = Options::new();
        assert!(load(&options).is_ok());
        options.0.compiler_stamp = "0123456789abcdef";
        assert!(matches!(load(&options), Err(ObjectError::Stale)));
    }
}
