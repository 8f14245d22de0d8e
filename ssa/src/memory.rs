//! How the IR names memory, and what may alias what.

use crate::Value;

/// A kind of memory. Accesses in different regions never alias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    bit: u8,
    name: &'static &'static str,
}

impl Region {
    /// Memory that does not change while the function runs. A load from it is a pure operation.
    pub const FIXED: Self = Self { bit: 0, name: &"fixed" };
    /// The fields of the context that native code writes, such as the height.
    pub const CONTEXT: Self = Self { bit: 1, name: &"context" };
    /// The frame records.
    pub const FRAMES: Self = Self { bit: 2, name: &"frames" };
    /// The slot stack.
    pub const SLOTS: Self = Self { bit: 3, name: &"slots" };
    /// The profile's counters.
    pub const COUNTERS: Self = Self { bit: 4, name: &"counters" };

    /// Returns a region of a VM's own. The VM numbers its regions from 0, and `name` appears in dumps.
    pub const fn of_vm(number: u8, name: &'static &'static str) -> Self {
        Self { bit: Self::COUNTERS.bit + 1 + number, name }
    }

    /// Returns the name that dumps use.
    pub fn name(self) -> &'static str {
        self.name
    }
}

/// A set of regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Regions(u32);

impl Regions {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Every region that can be written.
    pub const ALL: Self = Self(!(1 << Region::FIXED.bit));

    /// Returns this set with `region` added.
    pub const fn with(self, region: Region) -> Self {
        Self(self.0 | 1 << region.bit)
    }

    /// Returns the union of the two sets.
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Returns whether `region` is in the set.
    pub fn contains(self, region: Region) -> bool {
        self.0 & 1 << region.bit != 0
    }
}

/// An address: a base value and a constant offset, in a region.
///
/// Two places with one base are the same or do not overlap at all. Unless it is guarded, a place
/// whose base is defined in the function's first block may be read anywhere after that block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The kind of memory.
    pub region: Region,
    /// An `i64` address.
    pub base: Value,
    /// The offset from the base, in bytes.
    pub offset: i32,
    /// Whether the address is valid only because of a test that comes before its use.
    pub guarded: bool,
    /// The place's alias class, or 0. Places of two different classes do not overlap, whatever their bases.
    pub class: u16,
}

impl Place {
    /// Returns the place `offset` bytes after `base`.
    pub fn new(region: Region, base: Value, offset: usize) -> Self {
        let offset = i32::try_from(offset).expect("loaders keep all storage under 2 GiB");
        Self { region, base, offset, guarded: false, class: 0 }
    }

    /// Returns this place marked as guarded, so that no pass may read it earlier than the lifter does.
    pub fn guarded(self) -> Self {
        Self { guarded: true, ..self }
    }

    /// Returns whether a write to one of the two places can change the other.
    pub(crate) fn may_alias(self, other: Self) -> bool {
        self.region == other.region
            && (self.base != other.base || self.offset == other.offset)
            && (self.class == other.class || self.class == 0 || other.class == 0)
    }
}
