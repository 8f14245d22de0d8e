//! Storage for one host function, and the only way to call it. A *loan* is a temporary reference count that keeps the
//! function alive while it runs.
#![expect(unsafe_code, reason = "an atomic count would double the cost of a host call")]

use std::rc::Rc;

use crate::Vm;

/// An optional host function that can be [lent out](lend) while it runs. The function has access to the whole machine
/// meanwhile, so it may be called again, or replaced, before it returns.
pub struct Binding<F: ?Sized>(pub(crate) Option<Rc<F>>);

// SAFETY: the only other references are loans, which end while their machine is still borrowed exclusively.
// By the contract of `Vm`, the binding stays in that machine meanwhile.
unsafe impl<F: ?Sized + Send + Sync> Send for Binding<F> {}

impl<F: ?Sized> Binding<F> {
    /// Creates a binding that holds `function`.
    pub fn new(function: Box<F>) -> Self {
        Self(Some(function.into()))
    }

    /// Returns whether the binding holds a function.
    #[inline]
    pub fn is_bound(&self) -> bool {
        self.0.is_some()
    }

    /// Returns the function for inspection. Use [`lend`] to call it. Returns `None` if the binding is empty.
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

/// Calls `call` with the machine and with the function in the binding that `choose` selects from the machine. The
/// function stays alive even if the call replaces it. Returns `None` if that binding is empty.
#[inline(always)]
pub fn lend<V: Vm, F: ?Sized, R>(
    vm: &mut V,
    choose: impl FnOnce(&V) -> &Binding<F>,
    call: impl FnOnce(&mut V, &F) -> R,
) -> Option<R> {
    let loan = choose(vm).0.clone()?;
    Some(call(vm, &loan))
}
