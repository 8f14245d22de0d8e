//! Executable memory, and the compiled code in it that several programs can share.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use scriptlift_runtime::{Assumptions, CodeMemory, CodeUnit, LoadedUnit};

use crate::CompileError;
use crate::sync::lock;

/// Executable memory, with an index of the code of every function that has a [shared part](scriptlift_ssa::Lift::shared_part).
/// Modules that use the same cache compile such a function only once.
#[derive(Default)]
pub struct CodeCache {
    units: Mutex<HashMap<CodeKey, Vec<Arc<LoadedUnit>>>>,
    memory: Mutex<CodeMemory>,
}

/// The key of a shared function in a [`CodeCache`]: everything that determines what its code does, except its
/// assumptions.
pub(crate) struct CodeKey {
    pub(crate) shared_part: (Arc<dyn Any + Send + Sync>, u32),
    pub(crate) profile: bool,
}

impl CodeKey {
    /// Returns what keys are compared by: the address of the shared part, the function's number there, and whether the code is
    /// profiled. The key keeps its shared part alive, so no other can get that address.
    fn identity(&self) -> (usize, u32, bool) {
        (Arc::as_ptr(&self.shared_part.0).addr(), self.shared_part.1, self.profile)
    }
}

impl PartialEq for CodeKey {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for CodeKey {}

impl std::hash::Hash for CodeKey {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl CodeCache {
    /// Returns a cached unit of the function that assumes no more than `allowed`, if there is one.
    pub(crate) fn find(&self, key: &CodeKey, allowed: &Assumptions) -> Option<Arc<LoadedUnit>> {
        lock(&self.units).get(key)?.iter().find(|unit| unit.is_within(allowed)).cloned()
    }

    /// Maps a unit's code into executable memory, where it stays for as long as the cache lives. With a `key`, other
    /// programs can find the unit. `is_for_perf` asks for memory whose functions Linux's `perf` can name from a perf
    /// map.
    pub(crate) fn load(
        &self,
        unit: CodeUnit,
        is_for_perf: bool,
        key: Option<CodeKey>,
    ) -> Result<Arc<LoadedUnit>, CompileError> {
        let loaded = lock(&self.memory).load(unit, is_for_perf);
        let unit = Arc::new(loaded.map_err(|error| CompileError::Unavailable(error.to_string()))?);
        if let Some(key) = key {
            lock(&self.units).entry(key).or_default().push(unit.clone());
        }
        Ok(unit)
    }
}
