//! Executable memory, for the JIT's functions and for the code of loaded object files.
//!
//! A *region* is a range of executable addresses. No thread can both write and execute any of them. A *sealed* region
//! gets all its code when it is made. An *open* region takes more while other threads run what it has, so the JIT can
//! pack functions side by side. With a page each, their starts would compete for the same few lines of the processor's
//! caches.
//!
//! Each system has a module that defines `Region`, with the same functions.
#![expect(unsafe_code, reason = "maps memory, and turns bytes into functions")]

#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(all(unix, not(target_vendor = "apple")), path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(
    any(all(target_vendor = "apple", not(target_os = "macos")), not(any(unix, windows))),
    path = "forbidden.rs"
)]
mod system;

use std::io;

pub(crate) use self::system::Region;
use crate::abi::NativeFn;
use crate::unwind::UnwindTable;
use crate::{CodeUnit, LoadedUnit};

/// The alignment of a function that may be hot. It is a cache line, so that a function's speed does not depend on what
/// was compiled before it.
pub const FUNCTION_ALIGNMENT: usize = 64;

/// The size of the first chunk. Every size is a multiple of it, and so of any system's page size.
const FIRST_CHUNK_BYTES: usize = 64 << 10;
/// The size at which chunks stop doubling. They grow because each is an item in a list that the system's unwinder
/// searches.
const LARGEST_CHUNK_BYTES: usize = 4 << 20;

/// The executable memory for the functions that the JIT compiles. Dropping it frees them all.
#[derive(Debug, Default)]
pub struct CodeMemory {
    /// The chunks, oldest first. Only the last one takes new functions.
    chunks: Vec<Chunk>,
}

/// A region that is filled with functions from its start.
#[derive(Debug)]
struct Chunk {
    /// This field is first so that the table is withdrawn before the code is unmapped.
    unwind_table: UnwindTable,
    region: Region,
    used_bytes: usize,
    is_for_perf: bool,
}

impl CodeMemory {
    /// Copies a unit's code to executable memory. It fails if the system does not let this process generate code.
    ///
    /// `is_for_perf` asks for memory in which Linux's `perf` looks up names in a [map](crate::note_in_perf_map).
    pub fn load(&mut self, unit: CodeUnit, is_for_perf: bool) -> io::Result<LoadedUnit> {
        let address = match self.chunks.last_mut() {
            Some(chunk) if chunk.accepts(&unit.code, is_for_perf) => chunk.append(&unit.code),
            _ => self.start_chunk(&unit.code, is_for_perf)?,
        };
        // SAFETY: the address is that of the unit's code, now executable, which starts with a
        // function of this signature.
        let function = unsafe { std::mem::transmute::<*const u8, NativeFn>(address) };
        Ok(LoadedUnit::new(unit.shape, function, unit.code.len()))
    }

    /// Adds a chunk whose first function is `code`, and returns that function's address. `is_for_perf` asks for memory
    /// whose functions Linux's `perf` can name from a perf map.
    fn start_chunk(&mut self, code: &[u8], is_for_perf: bool) -> io::Result<*const u8> {
        let mut size = FIRST_CHUNK_BYTES;
        if let Some(last) = self.chunks.last_mut() {
            last.region.seal();
            size = (2 * last.region.size()).min(LARGEST_CHUNK_BYTES);
        }
        let size = size.max(code.len()).next_multiple_of(FIRST_CHUNK_BYTES);

        // Where the system has no open regions, each function gets pages of its own.
        let region = match Region::open(size, is_for_perf) {
            Ok(mut region) => {
                region.write(0, code);
                region
            }
            Err(_) => Region::sealed(code)?,
        };
        let (start, size) = (region.start(), region.size());
        // SAFETY: the region holds only generated functions, and the chunk drops the table first.
        let mut unwind_table =
            unsafe { UnwindTable::register(start, size, size.div_ceil(FUNCTION_ALIGNMENT)) }?;
        unwind_table.add_function(0, code);
        let used_bytes = code.len().next_multiple_of(FUNCTION_ALIGNMENT);
        self.chunks.push(Chunk { unwind_table, region, used_bytes, is_for_perf });
        Ok(start)
    }
}

impl Chunk {
    /// Returns whether `code` can be appended: the region is open and has room, and, if `is_for_perf`, it was mapped so
    /// that Linux's `perf` can name its functions.
    fn accepts(&self, code: &[u8], is_for_perf: bool) -> bool {
        self.region.is_open()
            && self.used_bytes + code.len() <= self.region.size()
            && (self.is_for_perf || !is_for_perf)
    }

    /// Adds a function that the chunk [accepts](Self::accepts), and returns its address.
    fn append(&mut self, code: &[u8]) -> *const u8 {
        let offset = self.used_bytes;
        self.region.write(offset, code);
        self.unwind_table.add_function(offset, code);
        self.used_bytes += code.len().next_multiple_of(FUNCTION_ALIGNMENT);
        self.region.start().wrapping_add(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(region: &Region, length: usize) -> &[u8] {
        // SAFETY: a region can be read, and no test writes it meanwhile.
        unsafe { std::slice::from_raw_parts(region.start(), length) }
    }

    #[test]
    fn a_sealed_region_has_its_code_and_takes_no_more() {
        let region = Region::sealed(b"code").unwrap();
        assert!(!region.is_open() && contents(&region, 4) == b"code");
        assert!(Region::sealed(b"").is_ok());
    }

    #[test]
    #[cfg(any(target_os = "linux", windows))]
    fn an_open_region_keeps_what_was_written_before() {
        let mut region = Region::open(FIRST_CHUNK_BYTES, false).unwrap();
        region.write(0, b"one");
        region.write(3, b"two");
        assert!(region.is_open());
        region.seal();
        assert!(!region.is_open() && contents(&region, 6) == b"onetwo");
    }

    /// A parent and its child share an open region's pages, and would otherwise write over each other's code.
    #[test]
    #[cfg(target_os = "linux")]
    fn a_region_is_not_open_in_a_forked_child() {
        let region = Region::open(FIRST_CHUNK_BYTES, false).unwrap();
        let mut status = -1;
        // SAFETY: the child only asks for its process's number, and ends.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::_exit(region.is_open().into());
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert!(status == 0 && region.is_open());
    }
}
