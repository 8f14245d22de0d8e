//! A place for a host function.

use std::sync::Arc;

/// A host function that can be lent out while it runs. It gets the whole machine meanwhile, so it
/// may be called again, or replaced, before it is handed back.
pub struct Binding<F: ?Sized> {
    function: Option<Arc<F>>,
    /// A second reference, so that lending needs no atomic operation unless calls nest.
    spare: Option<Arc<F>>,
}

impl<F: ?Sized> Binding<F> {
    /// A place that holds `function`.
    pub fn new(function: Arc<F>) -> Self {
        Self { function: Some(function), spare: None }
    }

    /// Whether there is a function.
    #[inline]
    pub fn is_bound(&self) -> bool {
        self.function.is_some()
    }

    /// Lends the function out.
    #[inline]
    pub fn lend(&mut self) -> Option<Arc<F>> {
        self.spare.take().or_else(|| self.function.clone())
    }

    /// Takes back what [`Self::lend`] gave, unless it has been replaced since.
    #[inline]
    pub fn take_back(&mut self, lent: Arc<F>) {
        if self.function.as_ref().is_some_and(|function| Arc::ptr_eq(function, &lent)) {
            self.spare = Some(lent);
        }
    }
}

impl<F: ?Sized> Default for Binding<F> {
    fn default() -> Self {
        Self { function: None, spare: None }
    }
}
