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
    /// What native code writes in the context, such as the height.
    pub const CONTEXT: Self = Self { bit: 1, name: &"context" };
    /// The frame records.
    pub const FRAMES: Self = Self { bit: 2, name: &"frames" };
    /// The slot stack.
    pub const SLOTS: Self = Self { bit: 3, name: &"slots" };
    /// The profile's counters.
    pub const COUNTERS: Self = Self { bit: 4, name: &"counters" };

    /// A VM's own region. It numbers them from 0.
    pub const fn of_vm(number: u8, name: &'static &'static str) -> Self {
        Self { bit: Self::COUNTERS.bit + 1 + number, name }
    }

    /// The name that dumps use.
    pub fn name(self) -> &'static str {
        self.name
    }
}

/// A set of regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Regions(u32);

impl Regions {
    /// No region.
    pub const NONE: Self = Self(0);
    /// Every region that can be written.
    pub const ALL: Self = Self(!(1 << Region::FIXED.bit));

    /// This set and `region`.
    pub const fn with(self, region: Region) -> Self {
        Self(self.0 | 1 << region.bit)
    }

    /// The regions of both sets.
    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether `region` is in the set.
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
    /// Bytes from the base.
    pub offset: i32,
    /// Whether the address is valid only because of a test that comes before its use.
    pub guarded: bool,
    /// The place's alias class, or 0. Places of two different classes do not overlap, whatever their bases.
    pub class: u16,
}

impl Place {
    /// The place `offset` bytes after `base`.
    pub fn new(region: Region, base: Value, offset: usize) -> Self {
        let offset = i32::try_from(offset).expect("loaders keep all storage under 2 GiB");
        Self { region, base, offset, guarded: false, class: 0 }
    }

    /// The same place, which no pass may read earlier than the lifter does.
    pub fn guarded(self) -> Self {
        Self { guarded: true, ..self }
    }

    /// Whether a write to one of the two can change the other.
    pub(crate) fn may_alias(self, other: Self) -> bool {
        self.region == other.region
            && (self.base != other.base || self.offset == other.offset)
            && (self.class == other.class || self.class == 0 || other.class == 0)
    }
}
