//! The table of instances.

use std::ops::{Index, IndexMut};

use scriptlift_runtime::GenerationFloor;

use super::{Instance, InstanceData};
use crate::Program;

/// The value of `selected_index` while no instance is selected.
const NONE_SELECTED: usize = usize::MAX;

/// The instances, by index. One of them is *selected*, and is reached without a look-up: the one that runs innermost,
/// or else the one that ran last.
pub(crate) struct InstanceTable {
    /// The table entries. The selected instance's table entry holds a placeholder.
    #[expect(clippy::vec_box, reason = "selecting an instance moves only its pointer")]
    entries: Vec<Box<InstanceData>>,
    pub(super) selected: Box<InstanceData>,
    selected_index: usize,
    /// The indices whose instances have been removed, and which can be reused.
    pub(super) vacancies: Vec<u32>,
    generation_floor: GenerationFloor,
}

impl InstanceTable {
    /// Creates a table of these instances. Each must be at the index that its handle names.
    pub(super) fn new(
        program: &Program,
        instances: Vec<InstanceData>,
        vacancies: Vec<u32>,
    ) -> Self {
        Self {
            entries: instances.into_iter().map(Box::new).collect(),
            selected: Box::new(InstanceData::vacant(program, Instance::from_bits(u64::MAX))),
            selected_index: NONE_SELECTED,
            vacancies,
            generation_floor: GenerationFloor::default(),
        }
    }

    /// Prepares this restored table to take the place of `replaced`, so that handles which were created after the save
    /// never become valid.
    pub(super) fn supersede(&mut self, replaced: &Self) {
        let generation = |instance_data: &InstanceData| instance_data.instance.generation;
        self.generation_floor = replaced
            .generation_floor
            .after_restore(replaced.iter().map(generation), self.iter().map(generation));
    }

    /// Returns the number of table entries, including vacant ones.
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Returns every table entry in order of index, including those of removed instances.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &InstanceData> {
        (0..self.len()).map(|index| &self[index])
    }

    /// Creates an instance, in a vacant table entry if there is one, and returns its handle.
    pub(super) fn add(&mut self, program: &Program) -> Instance {
        let Some(index) = self.vacancies.pop() else {
            let generation = self.generation_floor.raise(0);
            let instance = Instance { index: self.len() as u32, generation };
            self.entries.push(Box::new(InstanceData::new(program, instance)));
            return instance;
        };
        let generation = self.generation_floor.raise(self[index as usize].instance.generation + 1);
        let instance = Instance { index, generation };
        self[index as usize] = InstanceData::new(program, instance);
        instance
    }

    /// Returns the table entry at `index`, which may be that of a removed instance, or `None` past the table's end.
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<&InstanceData> {
        let instance_data = self.entries.get(index)?;
        Some(if index == self.selected_index { &self.selected } else { instance_data })
    }

    /// Returns the index of the instance that runs innermost or ran last, or [`NONE_SELECTED`] if none has run.
    #[inline(always)]
    pub(crate) fn selected_index(&self) -> usize {
        self.selected_index
    }

    /// Moves the instance at `index` into the field `selected`, where it is reached without a look-up, and puts the
    /// previous one back in its table entry.
    #[inline(always)]
    pub(super) fn select(&mut self, index: usize) {
        if let Some(previous) = self.entries.get_mut(self.selected_index) {
            std::mem::swap(previous, &mut self.selected);
        }
        std::mem::swap(&mut self.entries[index], &mut self.selected);
        self.selected_index = index;
    }
}

impl Index<usize> for InstanceTable {
    type Output = InstanceData;

    #[inline(always)]
    fn index(&self, index: usize) -> &InstanceData {
        if index == self.selected_index { &self.selected } else { &self.entries[index] }
    }
}

impl IndexMut<usize> for InstanceTable {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut InstanceData {
        if index == self.selected_index { &mut self.selected } else { &mut self.entries[index] }
    }
}
