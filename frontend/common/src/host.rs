//! Turns a closure with typed parameters into a host function of any VM.

use scriptlift_runtime::{BoundFunction, Fault, HostError, StackTrace, in_host_float_mode};

/// A VM's kinds of fault.
pub trait FaultKinds: Copy + Eq + std::fmt::Display + 'static {
    /// The kind of fault that a host function's error causes.
    const HOST: Self;
    /// The kind of fault for reaching the heap limit, in a VM that has a heap.
    const HEAP_LIMIT: Option<Self>;
    /// The kinds other than [`HOST`](Self::HOST) with which a call of a host function can fail.
    const OF_HOST_CALLS: &'static [Self];
}

/// A fault before it has a stack trace.
#[derive(Debug)]
pub struct Failure<K> {
    kind: K,
    cause: Option<HostError>,
}

impl<K: FaultKinds> Failure<K> {
    /// Returns the kind of fault.
    pub fn kind(&self) -> K {
        self.kind
    }

    /// Returns the host's error, if one caused the failure.
    pub fn cause(&self) -> Option<&HostError> {
        self.cause.as_ref()
    }

    /// Turns the failure into a fault, by adding the stack trace of where it happened.
    pub fn traced(self, trace: StackTrace) -> Fault<K> {
        Fault::new(self.kind, trace, self.cause)
    }
}

impl<K: FaultKinds> From<K> for Failure<K> {
    fn from(kind: K) -> Self {
        Self { kind, cause: None }
    }
}

impl<K: FaultKinds> From<HostError> for Failure<K> {
    fn from(cause: HostError) -> Self {
        Self { kind: K::HOST, cause: Some(cause) }
    }
}

/// A VM's view of a host call in progress.
pub trait HostCall {
    /// The description of a parameter's or a result's type in this VM.
    type Type: Copy;
    /// A host function's result, as the VM stores it.
    type Raw;
    /// The error with which a host call can fail.
    type Failure: From<HostError>;
}

/// A type that a host function can take as a parameter.
pub trait Parameter<C: HostCall + ?Sized>: Sized {
    #[doc(hidden)]
    const TYPE: C::Type;

    /// Converts the argument at `index` of the host call in progress. The VM must have checked its type.
    #[doc(hidden)]
    fn read(call: &C, index: usize) -> Self;
}

/// A type that a host function can return, alone or in a `Result` with a [`HostError`].
pub trait Answer<C: HostCall + ?Sized> {
    #[doc(hidden)]
    const TYPE: Option<C::Type>;

    /// Converts a host function's result to the form in which the VM stores it, or to the call's failure.
    #[doc(hidden)]
    fn write(self, call: &mut C) -> Result<C::Raw, C::Failure>;
}

impl<C: HostCall + ?Sized, T: Answer<C>> Answer<C> for Result<T, HostError> {
    const TYPE: Option<C::Type> = T::TYPE;

    #[inline]
    fn write(self, call: &mut C) -> Result<C::Raw, C::Failure> {
        self?.write(call)
    }
}

/// A closure that can be bound as a host function. It takes the VM's `&mut Call` and up to twelve [`Parameter`]s, and
/// returns an [`Answer`]. `Signature` is inferred from the closure.
pub trait HostFunction<C: HostCall + ?Sized, Signature>: Send + Sync + 'static {
    /// Returns the parameters' types, and the result's type if there is a result.
    #[doc(hidden)]
    fn signature(&self) -> (Vec<C::Type>, Option<C::Type>);

    /// Calls `check` with each parameter's index and type, which are constants after inlining. Stops at the first
    /// error.
    #[doc(hidden)]
    fn check<E>(&self, check: impl Fn(usize, C::Type) -> Result<(), E>) -> Result<(), E>;

    /// Reads the arguments from `call`, runs the closure in the host's floating-point mode, and converts its result.
    #[doc(hidden)]
    fn invoke(&self, call: &mut C) -> Result<C::Raw, C::Failure>;
}

/// The arguments of a call into a script: a tuple of up to twelve things that convert to the VM's
/// value `V`, or a slice of such values.
pub trait Arguments<V> {
    /// Converts the arguments to the VM's values, and passes them to `receive` as a slice. Returns its result.
    #[doc(hidden)]
    fn with<R>(self, receive: impl FnOnce(&[V]) -> R) -> R;
}

impl<V> Arguments<V> for &[V] {
    #[inline]
    fn with<R>(self, receive: impl FnOnce(&[V]) -> R) -> R {
        receive(self)
    }
}

/// Implements [`HostFunction`] and [`Arguments`] for the parameters in brackets, and then again with each further
/// parameter added.
///
/// Each parameter is written as a type parameter's name and its index, as in `arities!([] P0 0 P1 1)`. The internal
/// `@grow` rules move the next parameter into the brackets.
macro_rules! arities {
    ([$($param:ident $index:tt)*] $($next:ident $next_index:tt $($rest:tt)*)?) => {
        impl<C, F, R, $($param),*> HostFunction<C, fn($($param),*) -> R> for F
        where
            C: HostCall + ?Sized,
            F: Fn(&mut C, $($param),*) -> R + Send + Sync + 'static,
            R: Answer<C>,
            $($param: Parameter<C>,)*
        {
            fn signature(&self) -> (Vec<C::Type>, Option<C::Type>) {
                (vec![$($param::TYPE),*], R::TYPE)
            }

            #[inline(always)]
            fn check<E>(&self, _check: impl Fn(usize, C::Type) -> Result<(), E>) -> Result<(), E> {
                $(_check($index, $param::TYPE)?;)*
                Ok(())
            }

            #[inline(always)]
            fn invoke(&self, call: &mut C) -> Result<C::Raw, C::Failure> {
                let _arguments = ($($param::read(call, $index),)*);
                in_host_float_mode(|| self(call, $(_arguments.$index),*)).write(call)
            }
        }

        impl<V, $($param: Into<V>),*> Arguments<V> for ($($param,)*) {
            #[inline]
            fn with<R>(self, receive: impl FnOnce(&[V]) -> R) -> R {
                receive(&[$(self.$index.into()),*])
            }
        }

        arities!(@grow [$($param $index)*] $($next $next_index $($rest)*)?);
    };
    (@grow [$($done:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        arities!([$($done)* $next $index] $($rest)*);
    };
    (@grow [$($done:tt)*]) => {};
}

arities!([] P0 0 P1 1 P2 2 P3 3 P4 4 P5 5 P6 6 P7 7 P8 8 P9 9 P10 10 P11 11);

/// Converts a typed host function to the form that a machine's table of host functions stores: a boxed closure, the
/// number of its parameters, and whether it has a result. `erase` boxes it as the type of closure that the VM calls.
pub fn bound<C: HostCall + ?Sized, S, F: HostFunction<C, S>, Erased: ?Sized>(
    function: F,
    erase: impl FnOnce(F) -> Box<Erased>,
) -> BoundFunction<Erased> {
    let (parameters, result) = function.signature();
    BoundFunction {
        parameters: parameters.len() as u32,
        has_result: result.is_some(),
        function: erase(function),
    }
}

/// Formats a signature as messages show it: `(int, string) -> int`.
pub fn describe<T: std::fmt::Display>(parameters: &[T], result: Option<T>) -> String {
    let parameters: Vec<_> = parameters.iter().map(T::to_string).collect();
    let result = result.map(|ty| format!(" -> {ty}")).unwrap_or_default();
    format!("({}){result}", parameters.join(", "))
}
