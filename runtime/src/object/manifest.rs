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
    /// The target triple, for messages.
    pub triple: String,
    /// The properties of the target that must match the loading process.
    pub platform: Platform,
    /// The features of the processor that the code needs, as Cranelift names them.
    pub features: Vec<String>,
    /// The processor features that the functions' [upgrades](super::Body::upgrade) need.
    pub upgrade_features: Vec<String>,
    /// Whether the code counts each function's instructions.
    pub is_profiled: bool,
    /// The VMs that the file has code for.
    pub vms: Vec<VmStamp>,
    /// The [checksums](super::checksums) of the text section.
    pub text_checksums: Vec<Fingerprint>,
    /// The checksums of the records.
    pub record_checksums: Vec<Fingerprint>,
    /// The offset at which each [compressed](super::compress) block of the records ends.
    pub record_blocks: Vec<usize>,
    /// The offset of the site tables in the uncompressed records section.
    pub site_tables: usize,
    /// For Windows on x86-64, the [range](crate::unwind::windows_function_range) of each body in the text section.
    pub windows_functions: Vec<Range<u32>>,
    /// The parts that the file has code for, sorted by VM and fingerprint.
    pub parts: Vec<PartCode>,
    /// The script files that are embedded in the object file.
    pub scripts: Vec<Embedded>,
}

/// The identity of one build of a front end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VmStamp {
    /// The name of the front end's script format.
    pub name: String,
    /// A hash of the front end's sources, and of the layouts that native code relies on.
    pub stamp: Fingerprint,
}

/// The code of a [`Part`](crate::Part).
#[derive(Debug, Serialize, Deserialize)]
pub struct PartCode {
    /// The index of the part's VM in [`Manifest::vms`], and the part's fingerprint.
    pub key: (usize, Fingerprint),
    /// The index of the record of the part's first function. The other functions' records follow it.
    pub first_record: u32,
    /// The number of the part's functions that have code.
    pub compiled: u32,
    /// The sorted indices, within the part, of the functions that profile-guided compilation has left out. The
    /// configured engine runs them.
    pub omitted: Vec<u32>,
}

/// A script file that is embedded in an object file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Embedded {
    /// The name under which the file was embedded. The command line uses the file's path relative to the folder or the
    /// archive that was named, with forward slashes.
    pub name: String,
    /// The contents of the script file.
    pub file: Vec<u8>,
}

impl Embedded {
    #[doc(hidden)]
    pub fn new(name: String, file: Vec<u8>) -> Self {
        Self { name, file }
    }
}
