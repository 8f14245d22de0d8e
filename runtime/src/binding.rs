//! A place for a host function.

use std::rc::Rc;

/// A host function that can be lent out while it runs. It gets the whole machine meanwhile, so it
/// may be called again, or replaced, before it returns.
pub struct Binding<F: ?Sized>(Option<Rc<F>>);

#[expect(unsafe_code, reason = "an atomic count would double the cost of a host call")]
// SAFETY: the only other references are loans. A machine holds one only during a call for which it
// is borrowed exclusively, so no two threads ever reach the count at once.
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

    /// Lends the function out, for one call. The loan must end while the machine is still borrowed.
    #[inline]
    pub fn lend(&self) -> Option<Rc<F>> {
        self.0.clone()
    }
}

impl<F: ?Sized> Default for Binding<F> {
    fn default() -> Self {
        Self(None)
    }
}
