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
    /// What calls of imports reach. While calls are intercepted, that is only the interceptor, as the default.
    called: Imports<F>,
    /// The host's own imports, while calls are intercepted.
    intercepted: Option<Imports<F>>,
    overrides: Box<[Binding<F>]>,
    failure: Option<E>,
}

struct Imports<F: ?Sized> {
    own: Box<[Binding<F>]>,
    default: Binding<F>,
}

impl<F: ?Sized> Imports<F> {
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

fn binding<F: ?Sized>(function: Option<impl Into<Box<F>>>) -> Binding<F> {
    match function {
        Some(function) => Binding::new(function.into()),
        None => Binding::default(),
    }
}

/// The functions that are bound, each with its number.
fn functions_of<F: ?Sized>(bindings: &[Binding<F>]) -> impl Iterator<Item = (u32, &F)> {
    (0..).zip(bindings).filter_map(|(number, binding)| Some((number, binding.get()?)))
}

impl<F: ?Sized, E> HostTable<F, E> {
    /// An empty table for so many imports and script functions.
    pub fn new(imports: usize, functions: usize) -> Self {
        let unbound = |count| std::iter::repeat_with(Binding::default).take(count).collect();
        Self {
            called: Imports { own: unbound(imports), default: Binding::default() },
            intercepted: None,
            overrides: unbound(functions),
            failure: None,
        }
    }

    /// Binds an import, or unbinds it.
    pub fn bind(&mut self, import: u32, function: Option<impl Into<Box<F>>>) {
        self.imports_mut().own[import as usize] = binding(function);
    }

    /// Sets the function for the imports that are not bound.
    pub fn bind_default(&mut self, function: impl Into<Box<F>>) {
        self.imports_mut().default = Binding::new(function.into());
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
        self.own(import).is_bound()
    }

    /// An import's own function.
    #[inline]
    pub fn own(&self, import: u32) -> &Binding<F> {
        &self.imports().own[import as usize]
    }

    /// The function for the imports that are not bound.
    pub fn default_import(&self) -> &Binding<F> {
        &self.imports().default
    }

    /// The imports that have a function of their own, each with that function.
    pub fn bound(&self) -> impl Iterator<Item = (u32, &F)> {
        functions_of(&self.imports().own)
    }

    /// The script functions that are overridden, each with its override.
    pub fn overrides(&self) -> impl Iterator<Item = (u32, &F)> {
        functions_of(&self.overrides)
    }

    /// The imports that have no function of their own.
    pub fn unbound(&self) -> impl Iterator<Item = u32> {
        (0..self.imports().own.len() as u32).filter(|&import| !self.is_bound(import))
    }

    /// What a call of an import reaches: any interceptor, or else its own function, or else the default.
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

    /// What a call of an import would reach if it were not [intercepted](Self::intercept).
    #[inline(always)]
    pub fn intercepted(&self, import: u32) -> &Binding<F> {
        self.imports().get(import)
    }

    #[inline(always)]
    fn imports(&self) -> &Imports<F> {
        self.intercepted.as_ref().unwrap_or(&self.called)
    }

    fn imports_mut(&mut self) -> &mut Imports<F> {
        self.intercepted.as_mut().unwrap_or(&mut self.called)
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
