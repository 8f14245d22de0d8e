//! Registers generated code with gdb, through the "JIT Compilation Interface" of its manual.
//!
//! gdb reads neither what is registered with the unwinder, nor frame pointers in code that it does not know. It reads a
//! list of small ELF files in the process's memory, and has a breakpoint in the function that announces a change.
#![expect(unsafe_code, reason = "keeps a list that the debugger reads")]

use std::ptr::{NonNull, null_mut};
use std::sync::{Mutex, PoisonError};

use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

// gdb finds the list and the function by name. Those names are local here, so that they do not clash with another JIT's
// in the same program. The list starts with the version of the interface, which is 1.
std::arch::global_asm!(
    ".globl scriptlift_debugger_list, scriptlift_notify_debugger",
    ".hidden scriptlift_debugger_list, scriptlift_notify_debugger",
    ".pushsection .text",
    ".balign 4",
    ".type __jit_debug_register_code, STT_FUNC",
    "__jit_debug_register_code:",
    "scriptlift_notify_debugger:",
    "ret",
    ".popsection",
    ".pushsection .data",
    ".balign 8",
    ".type __jit_debug_descriptor, STT_OBJECT",
    "__jit_debug_descriptor:",
    "scriptlift_debugger_list:",
    ".long 1, 0",
    ".quad 0, 0",
    ".popsection",
);

unsafe extern "C" {
    static mut scriptlift_debugger_list: List;
    /// Does nothing. gdb has a breakpoint here, at which it reads the list's latest change.
    fn scriptlift_notify_debugger();
}

/// The lock that protects gdb's list and all its nodes.
static LOCK: Mutex<()> = Mutex::new(());

const ACTION_REGISTER: u32 = 1;
const ACTION_UNREGISTER: u32 = 2;

/// gdb's `jit_descriptor`.
#[repr(C)]
struct List {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

/// gdb's `jit_code_entry`.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_size: u64,
}

/// The registration of one range of generated code with gdb. Dropping it unregisters the code.
#[derive(Debug)]
pub(super) struct Registration {
    entry: NonNull<Entry>,
    _file: Vec<u8>,
}

// SAFETY: the entry is used only under the lock.
unsafe impl Send for Registration {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Registration {}

impl Registration {
    /// Announces the `size` bytes of code at `address` to debuggers, with the code's `.eh_frame` section.
    pub(super) fn new(address: u64, size: u64, eh_frame: &[u8]) -> Self {
        let file = elf_file(address, size, eh_frame);
        let (next, previous, file_size) = (null_mut(), null_mut(), file.len() as u64);
        let entry = Box::new(Entry { next, previous, file: file.as_ptr(), file_size });
        let mut entry = NonNull::from(Box::leak(entry));

        let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and every entry in the list is alive.
        unsafe {
            let first = scriptlift_debugger_list.first;
            entry.as_mut().next = first;
            if let Some(first) = first.as_mut() {
                first.previous = entry.as_ptr();
            }
            scriptlift_debugger_list.first = entry.as_ptr();
            announce(ACTION_REGISTER, entry);
        }
        Self { entry, _file: file }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and every entry in the list is alive. This one came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry.as_ptr();
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => scriptlift_debugger_list.first = next,
            }
            announce(ACTION_UNREGISTER, self.entry);
            drop(Box::from_raw(self.entry.as_ptr()));
        }
    }
}

/// Notifies gdb that `entry` has been added to the list or removed from it, as `action` says.
///
/// # Safety
/// The lock must be held.
unsafe fn announce(action: u32, entry: NonNull<Entry>) {
    // SAFETY: the caller holds the lock, and the function only returns.
    unsafe {
        scriptlift_debugger_list.action = action;
        scriptlift_debugger_list.changed = entry.as_ptr();
        scriptlift_notify_debugger();
    }
}

/// Returns an ELF file that describes the `size` bytes of code at `address` to a debugger. It has a symbol for the
/// code, and the code's `.eh_frame` section.
fn elf_file(address: u64, size: u64, eh_frame: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let (text_name, text) = (writer.add_section_name(b".text"), writer.reserve_section_index());
    let eh_frame_name = writer.add_section_name(b".eh_frame");
    writer.reserve_section_index();
    let eh_frame_offset = writer.reserve(eh_frame.len(), 8);
    let symbol_name = writer.add_string(b"scriptlift_native_code");
    writer.reserve_symbol_index(Some(text));
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab();
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let header = FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: if cfg!(target_arch = "x86_64") { elf::EM_X86_64 } else { elf::EM_AARCH64 },
        e_entry: 0,
        e_flags: 0,
    };
    writer.write_file_header(&header).expect("the file is small");
    writer.write_align(8);
    writer.write(eh_frame);
    writer.write_null_symbol();
    writer.write_symbol(&Sym {
        name: Some(symbol_name),
        section: Some(text),
        st_info: (elf::STB_GLOBAL << 4) | elf::STT_FUNC,
        st_other: elf::STV_DEFAULT,
        st_shndx: 0,
        st_value: address,
        st_size: size,
    });
    writer.write_strtab();
    writer.write_shstrtab();

    let text_header = SectionHeader {
        name: Some(text_name),
        sh_type: elf::SHT_NOBITS,
        sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into(),
        sh_addr: address,
        sh_offset: 0,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    };
    writer.write_null_section_header();
    writer.write_section_header(&text_header);
    writer.write_section_header(&SectionHeader {
        name: Some(eh_frame_name),
        sh_type: elf::SHT_PROGBITS,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset: eh_frame_offset as u64,
        sh_size: eh_frame.len() as u64,
        ..text_header
    });
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}
