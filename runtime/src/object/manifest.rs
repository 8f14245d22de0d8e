//! What an object file holds, as plain data.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Platform;
use crate::Fingerprint;

/// The part of an object file that is read when it is loaded.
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
    /// The [checksums](super::checksums) of the text section.
    pub text_checksums: Vec<Fingerprint>,
    /// The checksums of the records.
    pub record_checksums: Vec<Fingerprint>,
    /// Where each [compressed](super::compress) block of the records ends.
    pub record_blocks: Vec<usize>,
    /// Where the site tables start among the records, before compression.
    pub site_tables: usize,
    /// For Windows on x86-64, the [range](crate::unwind::windows_function_range) of each body in the text section.
    pub windows_functions: Vec<Range<u32>>,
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

/// The code of a [`Part`](crate::Part).
#[derive(Debug, Serialize, Deserialize)]
pub struct PartCode {
    /// The index of its VM, and its fingerprint.
    pub key: (usize, Fingerprint),
    /// The index of its first function's record. Those of the others follow.
    pub first_record: u32,
    /// How many of its functions have code.
    pub compiled: u32,
    /// The indices of the functions that a guide has left out, in order. The configured engine runs them.
    pub omitted: Vec<u32>,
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

impl Embedded {
    #[doc(hidden)]
    pub fn new(name: String, file: Vec<u8>) -> Self {
        Self { name, file }
    }
}
