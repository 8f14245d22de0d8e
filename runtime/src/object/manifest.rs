//! What an object file holds, as plain data.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Platform;
use crate::{Fingerprint, LoadedUnit, Shape};

/// All of an object file but its code.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The stamp of the sources of the compiler that has written the file.
    pub compiler_stamp: String,
    /// The target, for messages.
    pub triple: String,
    /// What matters of it.
    pub platform: Platform,
    /// The features of the processor that the code needs, as Cranelift names them.
    pub features: Vec<String>,
    /// Those that the units' upgrades need.
    pub upgrade_features: Vec<String>,
    /// Whether the code counts each function's instructions.
    pub is_profiled: bool,
    /// The VMs that it has code for.
    pub vms: Vec<VmStamp>,
    /// Each body of code, however many functions share it.
    pub bodies: Vec<Body>,
    /// In order of VM and fingerprint.
    pub parts: Vec<PartCode>,
    /// The files that have been put in too.
    pub scripts: Vec<Embedded>,
}

/// A front end, as it was built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VmStamp {
    /// Its format's name.
    pub name: String,
    /// Of its sources, and of the layouts that native code relies on.
    pub stamp: Fingerprint,
}

/// Where some code lies in the text section.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Body {
    /// Its first byte.
    pub offset: usize,
    /// Its size.
    pub length: usize,
}

/// The code of a [`Part`](crate::Part).
#[derive(Debug, Serialize, Deserialize)]
pub struct PartCode {
    /// The index of its VM, and its fingerprint.
    pub key: (usize, Fingerprint),
    /// By function.
    pub functions: Vec<Code>,
}

/// One function's.
#[derive(Debug, Serialize, Deserialize)]
pub enum Code {
    /// It is left to the interpreter, for this reason.
    Refused(String),
    /// The optimistic variant, and then the plain one if that has assumptions.
    Compiled(Vec<Unit>),
}

/// One variant of a function.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unit {
    body: usize,
    upgrade: Option<usize>,
    shape: Shape,
    #[serde(skip)]
    loaded: OnceLock<Arc<LoadedUnit>>,
}

/// A script file inside an object file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Embedded {
    /// The name that it was given. From the command line, that is its path under the folder or the
    /// archive that was named, with forward slashes.
    pub name: String,
    /// Its bytes.
    pub file: Vec<u8>,
}

impl Unit {
    /// One whose code is the body of this index, or `upgrade` on a processor that can run that.
    pub fn new(body: usize, upgrade: Option<usize>, shape: Shape) -> Self {
        Self { body, upgrade, shape, loaded: OnceLock::new() }
    }

    /// `load` gets the index of the body, and is called at most once.
    pub(super) fn loaded(
        &self,
        is_upgraded: bool,
        load: impl FnOnce(usize, Shape) -> LoadedUnit,
    ) -> Arc<LoadedUnit> {
        let body = self.upgrade.filter(|_| is_upgraded).unwrap_or(self.body);
        self.loaded.get_or_init(|| Arc::new(load(body, self.shape.clone()))).clone()
    }
}

impl Embedded {
    #[doc(hidden)]
    pub fn new(name: String, file: Vec<u8>) -> Self {
        Self { name, file }
    }
}
