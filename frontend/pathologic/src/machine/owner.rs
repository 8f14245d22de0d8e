//! Releases a machine's objects when the machine is dropped.

use std::ops::{Deref, DerefMut};

use super::State;

/// The owner of a machine's state. It is empty only while the state is being taken apart.
pub(crate) struct Owner<H>(Option<Box<State<H>>>);

const IS_OWNED: &str = "the state is taken only when its owner goes";

impl<H> Owner<H> {
    /// Moves a machine's state into a box that releases the host's objects when it is dropped.
    pub(crate) fn new(state: State<H>) -> Self {
        Self(Some(Box::new(state)))
    }

    /// Releases every object, and returns the host's data.
    pub(crate) fn into_data(mut self) -> H {
        let mut state = self.0.take().expect(IS_OWNED);
        state.release_all();
        state.data
    }
}

impl<H> Drop for Owner<H> {
    fn drop(&mut self) {
        if let Some(state) = &mut self.0 {
            state.release_all();
        }
    }
}

impl<H> Deref for Owner<H> {
    type Target = State<H>;

    #[inline]
    fn deref(&self) -> &State<H> {
        self.0.as_deref().expect(IS_OWNED)
    }
}

impl<H> DerefMut for Owner<H> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State<H> {
        self.0.as_deref_mut().expect(IS_OWNED)
    }
}
