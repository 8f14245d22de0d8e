//! Access to members that are stored in the host's own structs.

#![expect(unsafe_code, reason = "reads and writes the host's structs")]

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift_runtime::abi::Address;

use super::records;
use crate::program::Layout;

/// Where a host's struct stores one cell of its class.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    /// The struct has no field for the cell.
    Absent,
    /// The cell is a word at this offset in bytes, which is a multiple of 4 and under 2 GiB.
    Word(u32),
    /// The cell is a string behind the accessors with this index.
    Text(u32),
}

/// The mapping from a class's cells to the fields of a host's struct.
pub(crate) struct Placement {
    /// For each cell of the class, where the struct stores it.
    pub(crate) fields: Box<[Field]>,
    /// The offset table by which native code reaches the fields; see [`records`].
    pub(super) table: Box<[i32]>,
    /// The byte offsets of the struct's words, in ascending order and without duplicates.
    pub(crate) offsets: Arc<[u32]>,
}

impl Placement {
    /// Creates the placement of the class with the number `class`. `fields` says where the host's struct stores each
    /// word of the class's members.
    pub(crate) fn new(layout: &Layout, class: u32, fields: Box<[Field]>) -> Self {
        let offset =
            |field: &Field| if let Field::Word(offset) = *field { Some(offset) } else { None };
        let offsets: BTreeSet<u32> = fields.iter().filter_map(offset).collect();
        let table = records::table(layout, class, |cell| fields[cell as usize]);
        Self { fields, table, offsets: offsets.into_iter().collect() }
    }
}

/// A pointer to a host's struct that an object is attached to.
#[derive(Clone, Copy)]
pub(crate) struct HostStruct(NonNull<c_void>);

// SAFETY: the caller of `new` allows the machine to use the struct on whichever thread owns the machine.
unsafe impl Send for HostStruct {}

impl HostStruct {
    /// Wraps a pointer to a host's struct.
    ///
    /// # Safety
    /// As for [`Store::attach_struct`](crate::Store::attach_struct). Only the offsets of the placement
    /// that is kept with it may be used.
    pub(crate) unsafe fn new(pointer: NonNull<c_void>) -> Self {
        Self(pointer)
    }

    pub(crate) fn pointer(self) -> NonNull<c_void> {
        self.0
    }

    /// Returns the struct's address in the form that native code uses.
    pub(super) fn address(self) -> Address {
        Address::of_pointer(self.0.as_ptr())
    }

    /// Returns the address of the byte at an offset, as a number.
    #[inline]
    pub(crate) fn address_of(self, offset: u32) -> usize {
        self.0.addr().get() + offset as usize
    }

    /// Reads the word at a byte `offset`, which must be one of those in the struct's [`Placement`].
    #[inline]
    pub(crate) fn read(self, offset: u32) -> u32 {
        // SAFETY: the host has guaranteed that there is a word at each offset of the placement.
        unsafe { self.0.byte_add(offset as usize).cast().read() }
    }

    /// Writes the word at a byte `offset`, which must be one of those in the struct's [`Placement`].
    #[inline]
    pub(crate) fn write(self, offset: u32, word: u32) {
        // SAFETY: the host has guaranteed that there is a word at each offset of the placement.
        unsafe { self.0.byte_add(offset as usize).cast().write(word) }
    }
}
