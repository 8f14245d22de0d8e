//! Code that several programs can share.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use scriptlift_runtime::{Assumptions, CodeMemory, CodeUnit, LoadedUnit};

use crate::CompileError;
use crate::cache::lock;

/// Executable memory, and in it the code of every function that has a
/// [`home`](scriptlift_ssa::Lift::home). Modules on one code_cache compile such a function once.
#[derive(Default)]
pub struct CodeCache {
    units: Mutex<HashMap<Label, Vec<Arc<LoadedUnit>>>>,
    memory: Mutex<CodeMemory>,
}

/// All that decides what a function's code does, but for its assumptions.
pub(crate) struct Label {
    pub(crate) home: (Arc<dyn Any + Send + Sync>, u32),
    pub(crate) profile: bool,
}

impl Label {
    /// The label keeps its home alive, so no other can come to have that address.
    fn key(&self) -> (usize, u32, bool) {
        (Arc::as_ptr(&self.home.0).addr(), self.home.1, self.profile)
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Label {}

impl std::hash::Hash for Label {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl CodeCache {
    pub(crate) fn find(&self, label: &Label, allowed: &Assumptions) -> Option<Arc<LoadedUnit>> {
        lock(&self.units).get(label)?.iter().find(|unit| unit.is_within(allowed)).cloned()
    }

    /// Maps a unit's code, for as long as the code_cache lives.
    pub(crate) fn load(
        &self,
        unit: CodeUnit,
        is_for_perf: bool,
        label: Option<Label>,
    ) -> Result<Arc<LoadedUnit>, CompileError> {
        let loaded = lock(&self.memory).load(unit, is_for_perf);
        let unit = Arc::new(loaded.map_err(|error| CompileError::Unavailable(error.to_string()))?);
        if let Some(label) = label {
            lock(&self.units).entry(label).or_default().push(unit.clone());
        }
        Ok(unit)
    }
}
