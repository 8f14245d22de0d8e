//! A folder of object files that fills by itself.

#[cfg(feature = "compiler")]
mod filler;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use scriptlift_runtime::object::{Image, VmStamp};
use scriptlift_runtime::{Fingerprint, Part};

use super::Object;
use crate::Loadable;

/// A folder with an object file for each script that has been loaded. What is missing, damaged or
/// stale is compiled in the background for the next start, if the build has a compiler.
///
/// A file appears whole or not at all, so processes can share the folder, and can be killed. Any file
/// may be deleted at any time. Dropping the last clone abandons what has not been compiled.
#[derive(Clone, Debug)]
pub struct Cache(Arc<Shared>);

/// The settings that change a script's object file.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub(crate) profile: bool,
    pub(crate) largest_function: Option<u32>,
}

#[derive(Debug)]
struct Shared {
    folder: PathBuf,
    #[cfg(feature = "compiler")]
    filler: filler::Filler,
}

#[expect(unsafe_code, reason = "admits native code")]
impl Cache {
    /// A cache in a folder, which is made when it is first written.
    ///
    /// # Safety
    /// The folder's files are run as native code, so whoever can write there must be [trusted](super).
    pub unsafe fn new(folder: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Shared {
            folder: folder.into(),
            #[cfg(feature = "compiler")]
            filler: filler::Filler::default(),
        }))
    }

    /// Waits for all that is being compiled. Gives the first error in writing since the last call.
    pub fn wait(&self) -> io::Result<()> {
        #[cfg(feature = "compiler")]
        self.0.filler.wait()?;
        Ok(())
    }

    fn path(&self, vm: &VmStamp, fingerprint: Fingerprint, recipe: Recipe) -> PathBuf {
        let profile = if recipe.profile { "-profile" } else { "" };
        let largest = recipe.largest_function.map(|most| format!("-{most}")).unwrap_or_default();
        self.0.folder.join(format!("{}-{fingerprint}{profile}{largest}.o", vm.name))
    }

    /// The code for a part. If there is none, there will be at the next start.
    #[cfg_attr(not(feature = "compiler"), expect(unused_variables))]
    pub(crate) fn find<P: Loadable>(
        &self,
        program: &Arc<P>,
        part: &Part,
        recipe: Recipe,
    ) -> Option<Arc<Image>> {
        let (vm, path) = (P::stamp(), self.path(&P::stamp(), part.fingerprint, recipe));
        // SAFETY: whoever made the cache vouches for the folder.
        let object = unsafe { Object::open(&path) }.ok();
        let image = object.map(|object| object.0).filter(|image| {
            image.manifest().is_profiled == recipe.profile && image.find(&vm, part).is_some()
        });
        #[cfg(feature = "compiler")]
        if image.is_none() {
            self.0.filler.order(filler::Order {
                path,
                vm,
                program: program.clone(),
                part: part.clone(),
                recipe,
            });
        }
        image
    }
}
