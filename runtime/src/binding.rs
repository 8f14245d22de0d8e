//! A place for a host function, and the one way to call it.
#![expect(unsafe_code, reason = "an atomic count would double the cost of a host call")]

use std::rc::Rc;

use crate::Vm;

/// A host function that can be [lent out](lend) while it runs. It gets the whole machine meanwhile, so it
/// may be called again, or replaced, before it returns.
pub struct Binding<F: ?Sized>(pub(crate) Option<Rc<F>>);

// SAFETY: the only other references are loans, which end while their machine is still borrowed exclusively.
// By the contract of `Vm`, the binding stays in that machine meanwhile.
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

    /// The function, for a look that does not call it.
    #[inline]
    pub fn get(&self) -> Option<&F> {
        self.0.as_deref()
    }
}

impl<F: ?Sized> Default for Binding<F> {
    fn default() -> Self {
        Self(None)
    }
}

/// Gives `call` the machine together with the function in the binding that `choose` picks from it. Returns
/// `None` if nothing is bound there.
#[inline(always)]
pub fn lend<V: Vm, F: ?Sized, R>(
    vm: &mut V,
    choose: impl FnOnce(&V) -> &Binding<F>,
    call: impl FnOnce(&mut V, &F) -> R,
) -> Option<R> {
    let loan = choose(vm).0.clone()?;
    Some(call(vm, &loan))
}
