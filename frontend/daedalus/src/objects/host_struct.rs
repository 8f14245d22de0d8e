//! Members that live in the host's own memory.

#![expect(unsafe_code, reason = "reads and writes the host's structs")]

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift_runtime::abi::Address;

use super::records;
use crate::program::Layout;

/// Where a struct has one cell of its class.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    Absent,
    /// So many bytes in: a multiple of 4, under 2 GiB.
    Word(u32),
    /// Behind the accessors of this number.
    Text(u32),
}

/// Where a struct has each.
pub(crate) struct Placement {
    pub(crate) fields: Box<[Field]>,
    pub(super) table: Box<[i32]>,
    /// The offsets of its words, in ascending order and each once.
    pub(crate) offsets: Arc<[u32]>,
}

impl Placement {
    pub(crate) fn new(layout: &Layout, class: u32, fields: Box<[Field]>) -> Self {
        let offset =
            |field: &Field| if let Field::Word(offset) = *field { Some(offset) } else { None };
        let offsets: BTreeSet<u32> = fields.iter().filter_map(offset).collect();
        let table = records::table(layout, class, |cell| fields[cell as usize]);
        Self { fields, table, offsets: offsets.into_iter().collect() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct HostStruct(NonNull<c_void>);

// SAFETY: whoever makes one lets the machine use it on whichever thread has the machine.
unsafe impl Send for HostStruct {}

impl HostStruct {
    /// # Safety
    /// As for [`Store::attach_struct`](crate::Store::attach_struct). Only the offsets of the placement
    /// that is kept with it may be used.
    pub(crate) unsafe fn new(pointer: NonNull<c_void>) -> Self {
        Self(pointer)
    }

    pub(crate) fn pointer(self) -> NonNull<c_void> {
        self.0
    }

    pub(super) fn address(self) -> Address {
        Address::of_pointer(self.0.as_ptr())
    }

    /// The address of the byte at an offset, as a number.
    #[inline]
    pub(crate) fn address_of(self, offset: u32) -> usize {
        self.0.addr().get() + offset as usize
    }

    #[inline]
    pub(crate) fn read(self, offset: u32) -> u32 {
        // SAFETY: the host has vouched for a word at each offset of the placement.
        unsafe { self.0.byte_add(offset as usize).cast().read() }
    }

    #[inline]
    pub(crate) fn write(self, offset: u32, word: u32) {
        // SAFETY: the host has vouched for a word at each offset of the placement.
        unsafe { self.0.byte_add(offset as usize).cast().write(word) }
    }
}
