//! The host functions of one machine.
//!
//! An *import* is a function that scripts call and the host supplies; the VM numbers its imports. An
//! *override* is a host function that runs in place of one of the script's own.

use crate::{Binding, Core};

/// A host function, with the signature that its caller needs in order to keep the stack balanced.
pub struct BoundFunction<F: ?Sized> {
    /// The number of arguments that the function takes.
    pub parameters: u32,
    /// Whether the function returns a result.
    pub has_result: bool,
    /// The function, which reads its arguments from the machine.
    pub function: Box<F>,
}

/// A machine's host functions: its imports, the default for unbound imports, and its overrides. Each is called through
/// [`lend`](crate::lend). `F` is a [`BoundFunction`], unless the VM's files declare the signatures.
///
/// A host function can store its failure, of type `E`, in the table, so that its result fits in registers.
pub struct HostTable<F: ?Sized, E> {
    /// The functions that calls of imports reach. While calls are intercepted, this has only the interceptor, as the
    /// default.
    called: Imports<F>,
    /// The host's own imports, while calls are intercepted.
    intercepted: Option<Imports<F>>,
    overrides: Box<[Binding<F>]>,
    failure: Option<E>,
}

/// The host functions that are bound to a program's imports, with the default for the others.
struct Imports<F: ?Sized> {
    /// For each import, the function that is bound to it specifically.
    own: Box<[Binding<F>]>,
    /// The function for imports that are not bound.
    default: Binding<F>,
}

impl<F: ?Sized> Imports<F> {
    /// Returns the import's own binding if it is bound, and otherwise the default.
    #[inline(always)]
    fn get(&self, import: u32) -> &Binding<F> {
        match self.own.get(import as usize) {
            Some(own) if own.is_bound() => own,
            _ => {
                crate::cold_path();
                &self.default
            }
        }
    }
}

/// Wraps a host function in a [`Binding`]. `None` gives an empty binding.
fn binding<F: ?Sized>(function: Option<impl Into<Box<F>>>) -> Binding<F> {
    match function {
        Some(function) => Binding::new(function.into()),
        None => Binding::default(),
    }
}

/// Returns the functions that are bound in `bindings`, each with its index.
fn functions_of<F: ?Sized>(bindings: &[Binding<F>]) -> impl Iterator<Item = (u32, &F)> {
    (0..).zip(bindings).filter_map(|(number, binding)| Some((number, binding.get()?)))
}

impl<F: ?Sized, E> HostTable<F, E> {
    /// Creates an empty table for the given numbers of imports and script functions.
    pub fn new(imports: usize, functions: usize) -> Self {
        let unbound = |count| std::iter::repeat_with(Binding::default).take(count).collect();
        Self {
            called: Imports { own: unbound(imports), default: Binding::default() },
            intercepted: None,
            overrides: unbound(functions),
            failure: None,
        }
    }

    /// Binds an import to `function`, or unbinds it for `None`.
    pub fn bind(&mut self, import: u32, function: Option<impl Into<Box<F>>>) {
        self.imports_mut().own[import as usize] = binding(function);
    }

    /// Sets the function for the imports that are not bound.
    pub fn bind_default(&mut self, function: impl Into<Box<F>>) {
        self.imports_mut().default = Binding::new(function.into());
    }

    /// Overrides a script function, or removes its override for `None`. In every engine, the change applies from the
    /// next call on.
    pub fn set_override<X>(
        &mut self,
        core: &mut Core<X>,
        function: u32,
        replacement: Option<impl Into<Box<F>>>,
    ) {
        core.set_overridden(function, replacement.is_some());
        self.overrides[function as usize] = binding(replacement);
    }

    /// Returns whether a function is bound to this import specifically. The default does not count.
    #[inline]
    pub fn is_bound(&self, import: u32) -> bool {
        self.own(import).is_bound()
    }

    /// Returns the binding of this import specifically, ignoring the default and any interceptor.
    #[inline]
    pub fn own(&self, import: u32) -> &Binding<F> {
        &self.imports().own[import as usize]
    }

    /// Returns the binding that is used for imports that are not bound.
    pub fn default_import(&self) -> &Binding<F> {
        &self.imports().default
    }

    /// Returns the number and the function of each import that is bound.
    pub fn bound(&self) -> impl Iterator<Item = (u32, &F)> {
        functions_of(&self.imports().own)
    }

    /// Returns the index and the override of each script function that is overridden.
    pub fn overrides(&self) -> impl Iterator<Item = (u32, &F)> {
        functions_of(&self.overrides)
    }

    /// Returns the numbers of the imports that have no function of their own.
    pub fn unbound(&self) -> impl Iterator<Item = u32> {
        (0..self.imports().own.len() as u32).filter(|&import| !self.is_bound(import))
    }

    /// Returns the binding that a call of an import reaches: any interceptor, or else the import's own function, or
    /// else the default.
    #[inline(always)]
    pub fn import(&self, import: u32) -> &Binding<F> {
        self.called.get(import)
    }

    /// Sends the calls of all imports to one function. Calls that are not intercepted pay nothing for this.
    pub fn intercept(&mut self, interceptor: Box<F>) {
        self.stop_intercepting();
        let called = Imports { own: Box::default(), default: Binding::new(interceptor) };
        self.intercepted = Some(std::mem::replace(&mut self.called, called));
    }

    /// Undoes [`intercept`](Self::intercept).
    pub fn stop_intercepting(&mut self) {
        if let Some(imports) = self.intercepted.take() {
            self.called = imports;
        }
    }

    /// Returns the binding that a call of an import would reach if it were not [intercepted](Self::intercept).
    #[inline(always)]
    pub fn intercepted(&self, import: u32) -> &Binding<F> {
        self.imports().get(import)
    }

    /// Returns the host's own imports, whether or not calls are intercepted.
    #[inline(always)]
    fn imports(&self) -> &Imports<F> {
        self.intercepted.as_ref().unwrap_or(&self.called)
    }

    /// Returns the host's own imports for modification, whether or not calls are intercepted.
    fn imports_mut(&mut self) -> &mut Imports<F> {
        self.intercepted.as_mut().unwrap_or(&mut self.called)
    }

    /// Returns the binding for a script function's override. It is empty if there is no override.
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

    /// Returns the pending failure of a host call, if there is one.
    #[inline]
    pub fn failure(&self) -> Option<&E> {
        self.failure.as_ref()
    }

    /// Removes and returns the pending failure of a host call, so that it can be reported. Returns `None` if no failure
    /// is pending.
    #[inline]
    pub fn take_failure(&mut self) -> Option<E> {
        self.failure.take()
    }
}
