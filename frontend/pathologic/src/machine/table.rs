//! The table of instances.

use std::ops::{Index, IndexMut};

use scriptlift_runtime::GenerationFloor;

use super::{Instance, Script};
use crate::Program;

/// No place has this number.
const NOWHERE: usize = usize::MAX;

/// The instances by their places. One of them is *selected*, and is reached without a look-up: the one that runs
/// innermost, or else the one that ran last.
pub(crate) struct Scripts {
    /// The place of the selected instance holds a stand-in.
    #[expect(clippy::vec_box, reason = "selecting an instance moves only its pointer")]
    places: Vec<Box<Script>>,
    pub(super) selected: Box<Script>,
    selected_place: usize,
    /// The places whose instances have been removed.
    pub(super) vacancies: Vec<u32>,
    generation_floor: GenerationFloor,
}

impl Scripts {
    /// A table with these instances, each at the place that its handle names.
    pub(super) fn new(program: &Program, scripts: Vec<Script>, vacancies: Vec<u32>) -> Self {
        Self {
            places: scripts.into_iter().map(Box::new).collect(),
            selected: Box::new(Script::vacant(program, Instance::from_bits(u64::MAX))),
            selected_place: NOWHERE,
            vacancies,
            generation_floor: GenerationFloor::default(),
        }
    }

    /// Keeps the handles that `replaced` has given out since this table was saved from ever meaning anything.
    pub(super) fn succeed(&mut self, replaced: &Self) {
        let generation = |script: &Script| script.instance.generation;
        self.generation_floor = replaced
            .generation_floor
            .after_restore(replaced.iter().map(generation), self.iter().map(generation));
    }

    /// The number of places, vacant ones included.
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Script> {
        (0..self.len()).map(|place| &self[place])
    }

    /// Makes an instance.
    pub(super) fn add(&mut self, program: &Program) -> Instance {
        let Some(index) = self.vacancies.pop() else {
            let generation = self.generation_floor.raise(0);
            let instance = Instance { index: self.len() as u32, generation };
            self.places.push(Box::new(Script::new(program, instance)));
            return instance;
        };
        let generation = self.generation_floor.raise(self[index as usize].instance.generation + 1);
        let instance = Instance { index, generation };
        self[index as usize] = Script::new(program, instance);
        instance
    }

    #[inline(always)]
    pub(super) fn get(&self, place: usize) -> Option<&Script> {
        let script = self.places.get(place)?;
        Some(if place == self.selected_place { &self.selected } else { script })
    }

    #[inline(always)]
    pub(crate) fn selected_place(&self) -> usize {
        self.selected_place
    }

    #[inline(always)]
    pub(super) fn select(&mut self, place: usize) {
        if let Some(previous) = self.places.get_mut(self.selected_place) {
            std::mem::swap(previous, &mut self.selected);
        }
        std::mem::swap(&mut self.places[place], &mut self.selected);
        self.selected_place = place;
    }
}

impl Index<usize> for Scripts {
    type Output = Script;

    #[inline(always)]
    fn index(&self, place: usize) -> &Script {
        if place == self.selected_place { &self.selected } else { &self.places[place] }
    }
}

impl IndexMut<usize> for Scripts {
    #[inline(always)]
    fn index_mut(&mut self, place: usize) -> &mut Script {
        if place == self.selected_place { &mut self.selected } else { &mut self.places[place] }
    }
}
