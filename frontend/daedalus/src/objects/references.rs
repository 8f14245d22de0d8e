//! Finds the moment at which scripts cease to refer to an object that the host *watches*.
//!
//! Once the host watches any object, the machine counts the variables that refer to each. The stack and the frames
//! are not counted. A watched object that no variable refers to is a *candidate*, and is looked for there.

use super::Objects;

#[derive(Clone, Copy, Default)]
struct Count {
    variables: u32,
    is_watched: bool,
    is_candidate: bool,
}

#[derive(Default)]
pub(crate) struct References {
    /// By object. It is empty until counting starts, and then has at least null's.
    counts: Vec<Count>,
    /// Each watched object whose count has been 0 since it was last looked at.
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
        for object in 0..self.counts.len() as u32 {
            self.nominate(object);
        }
    }

    /// Notes that a variable which held `old` now holds `new`.
    #[inline]
    pub(crate) fn replace(&mut self, old: u32, new: u32) {
        self.of(new).variables += 1;
        self.of(old).variables -= 1;
        self.nominate(old);
    }

    #[inline]
    pub(crate) fn watch(&mut self, object: u32) {
        self.of(object).is_watched = true;
        self.nominate(object);
    }

    #[inline]
    pub(crate) fn has_candidates(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// Takes a watched object that is neither in a variable nor among `uncounted`, and stops watching it. Of several
    /// it takes the lowest, since the order of the candidates depends on the engine.
    pub(crate) fn take_unreferenced(&mut self, uncounted: &[u32]) -> Option<u32> {
        self.candidates.retain(|&object| {
            let count = &mut self.counts[object as usize];
            count.is_candidate = count.is_watched && count.variables == 0;
            count.is_candidate
        });
        let unreferenced = self.candidates.iter().filter(|object| !uncounted.contains(object));
        let object = *unreferenced.min()?;
        self.candidates.retain(|&other| other != object);
        self.counts[object as usize] = Count::default();
        Some(object)
    }

    /// Stops watching the objects that have been freed.
    pub(crate) fn forget_freed(&mut self, objects: &Objects) {
        for (count, body) in self.counts.iter_mut().zip(&objects.bodies) {
            count.is_watched &= body.exists();
        }
    }

    /// Stops watching every object.
    pub(crate) fn forget_all(&mut self) {
        for count in &mut self.counts {
            count.is_watched = false;
        }
    }

    #[inline]
    fn nominate(&mut self, object: u32) {
        let count = &mut self.counts[object as usize];
        if count.variables == 0 && count.is_watched && !count.is_candidate {
            count.is_candidate = true;
            self.candidates.push(object);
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
