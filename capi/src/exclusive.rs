//! Protects the contents of a handle that calls callbacks, such as a linker, so that a callback
//! cannot use or free it.

use std::cell::{RefCell, RefMut};

use crate::handle::busy;
use crate::status::Outcome;

/// A value that one C function at a time may use. It is empty while its handle is being freed.
pub(crate) struct Exclusive<T>(RefCell<Option<T>>);

const IN_USE: &str = "this handle cannot be used or freed in its own callback";

impl<T> Exclusive<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(RefCell::new(Some(value)))
    }

    /// Borrows the value. Fails if a function further up the stack is using it.
    pub(crate) fn borrow(&self) -> Outcome<RefMut<'_, T>> {
        let Ok(place) = self.0.try_borrow_mut() else { return busy(IN_USE) };
        RefMut::filter_map(place, Option::as_mut).or_else(|_| busy(IN_USE))
    }

    /// Takes the value out permanently. Fails if a function further up the stack is using it.
    pub(crate) fn take(&self) -> Outcome<T> {
        match self.0.try_borrow_mut().ok().and_then(|mut place| place.take()) {
            Some(value) => Ok(value),
            None => busy(IN_USE),
        }
    }
}
