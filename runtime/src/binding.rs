//! A place for a host function.
#![expect(unsafe_code, reason = "an atomic count would double the cost of a host call")]

use std::rc::Rc;

/// A host function that can be lent out while it runs. It gets the whole machine meanwhile, so it
/// may be called again, or replaced, before it returns.
pub struct Binding<F: ?Sized>(Option<Rc<F>>);

// SAFETY: the only other references are loans. By the contract of `lend`, no other thread can reach the
// binding while a loan is made or dropped.
unsafe impl<F: ?Sized + Send + Sync> Send for Binding<F> {}

impl<F: ?Sized> Binding<F> {
    /// A place that holds `function`.
    pub fn new(function: Box<F>) -> Self {
        Self(Some(function.into()))
    }

    /// Whether there is a function.
    #[inline]
    pub fn is_bound(&self) -> bool {
        self.0.is_some()
    }

    /// Lends the function out, for one call.
    ///
    /// # Safety
    /// The loan shares a count with the binding that is not atomic. So it must be dropped before the
    /// caller's exclusive borrow of the machine that owns the binding ends, and the binding must not be
    /// moved out of that machine meanwhile.
    #[inline]
    pub unsafe fn lend(&self) -> Option<Rc<F>> {
        self.0.clone()
    }
}

impl<F: ?Sized> Default for Binding<F> {
    fn default() -> Self {
        Self(None)
    }
}
