//! Finds the moment at which scripts cease to refer to an object that the host *watches*.
//!
//! Once the host watches any object, the machine counts the variables that refer to each. The stack and the frames
//! are not counted. A watched object that no variable refers to is a *candidate*, and is looked for there.

use super::Objects;

#[derive(Clone, Copy, Default)]
struct Count {
    variables: u32,
    is_watched: bool,
}

impl Count {
    #[inline]
    fn is_candidate(self) -> bool {
        self.is_watched && self.variables == 0
    }
}

#[derive(Default)]
pub(crate) struct References {
    /// By object. It is empty until counting starts, and then has at least null's.
    counts: Vec<Count>,
    /// The watched objects whose count is 0, in any order.
    candidates: Vec<u32>,
}

impl References {
    #[inline(always)]
    pub(crate) fn are_counted(&self) -> bool {
        !self.counts.is_empty()
    }

    /// Starts counting, or counts afresh, given the object that each variable holds.
    pub(crate) fn count(&mut self, held: impl Iterator<Item = u32>) {
        self.of(0);
        for count in &mut self.counts {
            count.variables = 0;
        }
        for object in held {
            self.of(object).variables += 1;
        }
        self.find_candidates();
    }

    /// Notes that a variable which held `old` now holds `new`.
    #[inline]
    pub(crate) fn replace(&mut self, old: u32, new: u32) {
        let count = self.of(new);
        let was_candidate = count.is_candidate();
        count.variables += 1;
        if was_candidate {
            self.remove_candidate(new);
        }
        let count = self.of(old);
        count.variables -= 1;
        if count.is_candidate() {
            self.candidates.push(old);
        }
    }

    #[inline]
    pub(crate) fn watch(&mut self, object: u32) {
        let count = self.of(object);
        if !std::mem::replace(&mut count.is_watched, true) && count.is_candidate() {
            self.candidates.push(object);
        }
    }

    /// The objects that are being watched.
    pub(crate) fn watched(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.counts).filter(|(_, count)| count.is_watched).map(|(object, _)| object)
    }

    /// Stops watching a candidate.
    #[inline]
    pub(crate) fn stop_watching(&mut self, candidate: u32) {
        self.counts[candidate as usize].is_watched = false;
        self.remove_candidate(candidate);
    }

    #[inline]
    pub(crate) fn candidates(&self) -> &[u32] {
        &self.candidates
    }

    #[inline]
    pub(crate) fn is_candidate(&self, object: u32) -> bool {
        self.counts.get(object as usize).is_some_and(|count| count.is_candidate())
    }

    /// Stops watching the objects that have been freed.
    pub(crate) fn forget_freed(&mut self, objects: &Objects) {
        for (count, body) in self.counts.iter_mut().zip(&objects.bodies) {
            count.is_watched &= body.exists();
        }
        self.find_candidates();
    }

    /// Stops watching every object.
    pub(crate) fn forget_all(&mut self) {
        for count in &mut self.counts {
            count.is_watched = false;
        }
        self.candidates.clear();
    }

    fn find_candidates(&mut self) {
        let objects = 0..self.counts.len() as u32;
        self.candidates = objects.filter(|&object| self.is_candidate(object)).collect();
    }

    /// It searches from the newest, which is mostly the one.
    #[inline]
    fn remove_candidate(&mut self, object: u32) {
        if let Some(place) = self.candidates.iter().rposition(|&other| other == object) {
            self.candidates.swap_remove(place);
        }
    }

    #[inline]
    fn of(&mut self, object: u32) -> &mut Count {
        if object as usize >= self.counts.len() {
            scriptlift_runtime::cold_path();
            self.counts.resize(object as usize + 1, Count::default());
        }
        &mut self.counts[object as usize]
    }
}
