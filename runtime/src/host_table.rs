//! The host functions of one machine.
//!
//! An *import* is a function that scripts call and the host supplies; the VM numbers its imports. An
//! *override* is a host function that runs in place of one of the script's own.

use crate::{Binding, Core};

/// A host function, with what its caller must know to keep the stack in order.
pub struct BoundFunction<F: ?Sized> {
    /// The number of arguments that it takes.
    pub parameters: u32,
    /// Whether it gives a result.
    pub has_result: bool,
    /// The function, which reads its arguments from the machine.
    pub function: Box<F>,
}

/// The imports, the default for those that are unbound, and the overrides. Each is called through
/// [`lend`](crate::lend). `F` is a [`BoundFunction`], unless the VM's files declare the signatures.
///
/// A function of type `F` can leave its failure `E` here, so that its result fits in registers.
pub struct HostTable<F: ?Sized, E> {
    imports: Box<[Binding<F>]>,
    default: Binding<F>,
    overrides: Box<[Binding<F>]>,
    failure: Option<E>,
}

fn binding<F: ?Sized>(function: Option<impl Into<Box<F>>>) -> Binding<F> {
    match function {
        Some(function) => Binding::new(function.into()),
        None => Binding::default(),
    }
}

impl<F: ?Sized, E> HostTable<F, E> {
    /// An empty table for so many imports and script functions.
    pub fn new(imports: usize, functions: usize) -> Self {
        let unbound = |count| std::iter::repeat_with(Binding::default).take(count).collect();
        Self {
            imports: unbound(imports),
            default: Binding::default(),
            overrides: unbound(functions),
            failure: None,
        }
    }

    /// Binds an import, or unbinds it.
    pub fn bind(&mut self, import: u32, function: Option<impl Into<Box<F>>>) {
        self.imports[import as usize] = binding(function);
    }

    /// Unbinds an import.
    pub fn unbind(&mut self, import: u32) {
        self.imports[import as usize] = Binding::default();
    }

    /// Sets the function for the imports that are not bound.
    pub fn bind_default(&mut self, function: impl Into<Box<F>>) {
        self.default = Binding::new(function.into());
    }

    /// Overrides a script function, or removes its override. Every engine heeds that from the next call on.
    pub fn set_override<X>(
        &mut self,
        core: &mut Core<X>,
        function: u32,
        replacement: Option<impl Into<Box<F>>>,
    ) {
        core.set_overridden(function, replacement.is_some());
        self.overrides[function as usize] = binding(replacement);
    }

    /// Whether an import has a function of its own.
    #[inline]
    pub fn is_bound(&self, import: u32) -> bool {
        self.imports[import as usize].is_bound()
    }

    /// The imports that have no function of their own.
    pub fn unbound(&self) -> impl Iterator<Item = u32> {
        (0..self.imports.len() as u32).filter(|&import| !self.is_bound(import))
    }

    /// What a call of an import reaches: its own function, or else the default.
    #[inline(always)]
    pub fn import(&self, import: u32) -> &Binding<F> {
        match self.imports.get(import as usize) {
            Some(own) if own.is_bound() => own,
            _ => {
                crate::cold_path();
                &self.default
            }
        }
    }

    /// The override of a script function.
    #[inline]
    pub fn override_of(&self, function: u32) -> &Binding<F> {
        &self.overrides[function as usize]
    }

    /// Makes the host call in progress fail, unless it has failed already.
    #[cold]
    #[inline(never)]
    pub fn fail(&mut self, failure: impl Into<E>) {
        if self.failure.is_none() {
            self.failure = Some(failure.into());
        }
    }

    /// The failure that has not been taken yet.
    #[inline]
    pub fn failure(&self) -> Option<&E> {
        self.failure.as_ref()
    }

    /// Takes the failure, in order to report it.
    #[inline]
    pub fn take_failure(&mut self) -> Option<E> {
        self.failure.take()
    }
}
