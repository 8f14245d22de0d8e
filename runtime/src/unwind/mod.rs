//! Unwind tables, by which a crash handler, a debugger or a profiler walks the stack through generated code.
//!
//! An `UnwindTable` tells the system about the code in one range of addresses, for as long as it lives. A linked
//! object file needs none, since it has the same data in its own sections.
//!
//! - Unix systems use DWARF's call frame information. Every generated function keeps a frame pointer, so one
//!   [frame description entry](eh_frame) describes any number of them.
//! - Windows on x86-64 needs an `UNWIND_INFO` for each function, since its exception handlers get their registers
//!   back by it. The compiler [appends](append_windows_unwind_info) that to the function's code.
//! - Other systems get no tables.

mod dwarf;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod gdb;

#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "register_unix.rs"]
mod register;
#[cfg(all(windows, target_arch = "x86_64"))]
#[path = "register_windows.rs"]
mod register;
#[cfg(not(any(
    all(unix, any(target_arch = "x86_64", target_arch = "aarch64")),
    all(windows, target_arch = "x86_64")
)))]
#[path = "register_nowhere.rs"]
mod register;

use std::ops::Range;

pub use self::dwarf::{EhFrame, Processor, eh_frame};
pub(crate) use self::register::UnwindTable;

/// Appends a function's `UNWIND_INFO` to its code, followed by the offset of that `UNWIND_INFO` as a little-endian
/// 32-bit word.
pub fn append_windows_unwind_info(code: &mut Vec<u8>, unwind_info: &[u8]) {
    let offset = code.len().next_multiple_of(size_of::<u32>());
    code.resize(offset, 0);
    code.extend(unwind_info);
    code.extend((offset as u32).to_le_bytes());
}

/// Returns the range to register with Windows for a function that lies at `offset` and has its `UNWIND_INFO`
/// [appended](append_windows_unwind_info). The `UNWIND_INFO` starts at the end of the range.
pub fn windows_function_range(offset: usize, code: &[u8]) -> Range<u32> {
    let length = u32::from_le_bytes(*code.last_chunk().expect("the code ends with an offset"));
    offset as u32..offset as u32 + length
}
