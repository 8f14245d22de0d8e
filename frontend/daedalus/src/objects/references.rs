//! Finds the moment at which scripts cease to refer to an object that the host *watches*.
//!
//! Once the host watches any object, the machine counts the variables that refer to each. The stack and the frames are
//! not counted. A watched object that no variable refers to is a *candidate*, and only candidates are searched for in
//! the stack and the frames.

use super::Objects;

/// The reference count of one object.
#[derive(Clone, Copy, Default)]
struct Count {
    /// The number of variables that refer to the object.
    variables: u32,
    is_watched: bool,
}

impl Count {
    /// Returns whether the host watches the object and no variable refers to it. The stack or a frame still may.
    #[inline]
    fn is_candidate(self) -> bool {
        self.is_watched && self.variables == 0
    }
}

/// The reference counts from variables to objects, and the set of watched objects.
#[derive(Default)]
pub(crate) struct References {
    /// The counts, by object index. The vector is empty until counting starts, and then has at least null's count.
    counts: Vec<Count>,
    /// The watched objects whose count is 0, in any order.
    candidates: Vec<u32>,
}

impl References {
    /// Returns whether counting has started, which it does when the host first watches an object.
    #[inline(always)]
    pub(crate) fn are_counted(&self) -> bool {
        !self.counts.is_empty()
    }

    /// Starts counting, or recounts. `held` gives the object that each variable refers to.
    pub(crate) fn count(&mut self, held: impl Iterator<Item = u32>) {
        self.count_mut(0);
        for count in &mut self.counts {
            count.variables = 0;
        }
        for object in held {
            self.count_mut(object).variables += 1;
        }
        self.find_candidates();
    }

    /// Notes that a variable which held `old` now holds `new`.
    #[inline]
    pub(crate) fn replace(&mut self, old: u32, new: u32) {
        let count = self.count_mut(new);
        let was_candidate = count.is_candidate();
        count.variables += 1;
        if was_candidate {
            self.remove_candidate(new);
        }
        let count = self.count_mut(old);
        count.variables -= 1;
        if count.is_candidate() {
            self.candidates.push(old);
        }
    }

    /// Marks an object as watched, and makes it a candidate for being unreferenced if no variable refers to it.
    #[inline]
    pub(crate) fn watch(&mut self, object: u32) {
        let count = self.count_mut(object);
        if !std::mem::replace(&mut count.is_watched, true) && count.is_candidate() {
            self.candidates.push(object);
        }
    }

    /// Returns the objects that are being watched.
    pub(crate) fn watched(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.counts).filter(|(_, count)| count.is_watched).map(|(object, _)| object)
    }

    /// Stops watching `candidate`, a watched object that no variable refers to.
    #[inline]
    pub(crate) fn stop_watching(&mut self, candidate: u32) {
        self.counts[candidate as usize].is_watched = false;
        self.remove_candidate(candidate);
    }

    /// Returns the watched objects that no variable refers to, in any order. The stack or a frame still may.
    #[inline]
    pub(crate) fn candidates(&self) -> &[u32] {
        &self.candidates
    }

    /// Returns whether the host watches `object` and no variable refers to it.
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

    /// Rebuilds the list of the watched objects that no variable refers to.
    fn find_candidates(&mut self) {
        let objects = 0..self.counts.len() as u32;
        self.candidates = objects.filter(|&object| self.is_candidate(object)).collect();
    }

    /// Removes an object from the candidates. The search starts at the newest, which is usually the one to remove.
    #[inline]
    fn remove_candidate(&mut self, object: u32) {
        if let Some(place) = self.candidates.iter().rposition(|&other| other == object) {
            self.candidates.swap_remove(place);
        }
    }

    /// Returns an object's count, and grows the vector if it has none yet.
    #[inline]
    fn count_mut(&mut self, object: u32) -> &mut Count {
        if object as usize >= self.counts.len() {
            scriptlift_runtime::cold_path();
            self.counts.resize(object as usize + 1, Count::default());
        }
        &mut self.counts[object as usize]
    }
}
