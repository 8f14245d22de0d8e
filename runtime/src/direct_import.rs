//! Imports that native code reaches in one native frame.
//!
//! A helper that calls a host function through its vtable costs two frames, and the registers that each saves. A
//! [`DirectImport`] has the helper's work compiled into it, so the helper only jumps there.

use std::rc::Rc;

use crate::abi::ExitReason;
use crate::helpers::catching_panics;
use crate::{Binding, Vm};

/// A machine whose imports are [`DirectImport`]s.
pub trait DirectImports: Vm {
    /// Returns the binding that a call of `import` reaches.
    fn binding(&self, import: u32) -> &Binding<dyn DirectImport<Self>>;

    /// Finishes the top frame's call of an import (a host function that scripts call) when native code cannot continue
    /// after it. `answer` is the host function's result, or `None` if it failed or is not bound. Returns the reason for
    /// the side exit.
    fn finish_import(&mut self, answer: Option<u32>) -> ExitReason;
}

/// A host function that native code can reach in one native frame. It is a closure that takes the machine and the
/// import's number, and returns its result, or `None` if it has failed.
pub trait DirectImport<V>: Sealed<V> + Send + Sync {
    /// Calls the host function from an interpreter, for the import with the number `import`. Returns its result, or
    /// `None` if it has failed.
    fn call(&self, vm: &mut V, import: u32) -> Option<u32>;

    /// Calls the host function from native code, for the import with the number `import`. Returns its result, or
    /// [`EXITED`](crate::abi::EXITED) if native code must take a side exit. The C convention promises that this method
    /// does not unwind, which lets the calling helper jump to it.
    #[doc(hidden)]
    extern "C" fn call_for_native_code(self: Rc<Self>, vm: &mut V, import: u32) -> i64;
}

/// Keeps other crates from implementing [`DirectImport`], and so from keeping the `Rc` that a call receives.
pub trait Sealed<V> {}

impl<V, F: Fn(&mut V, u32) -> Option<u32>> Sealed<V> for F {}

impl<V: DirectImports, F: Fn(&mut V, u32) -> Option<u32> + Send + Sync> DirectImport<V> for F {
    fn call(&self, vm: &mut V, import: u32) -> Option<u32> {
        self(vm, import)
    }

    #[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
    extern "C" fn call_for_native_code(self: Rc<Self>, vm: &mut V, import: u32) -> i64 {
        catching_panics(
            vm,
            #[inline(always)]
            move |vm| {
                let epoch = vm.core().native_frames().epoch();
                let Some(answer) = self(vm, import) else {
                    return Err(finish_for_exit(self, vm, None));
                };
                // If the function has been replaced meanwhile, this is the last reference to it.
                if vm.core().native_frames().epoch() != epoch || Rc::strong_count(&self) == 1 {
                    return Err(finish_for_exit(self, vm, Some(answer)));
                }
                Ok(answer)
            },
        )
    }
}

/// Releases the reference to the host function, and finishes the instruction so that native code can exit.
#[cold]
#[inline(never)]
fn finish_for_exit<V: DirectImports, F>(
    loan: Rc<F>,
    vm: &mut V,
    answer: Option<u32>,
) -> ExitReason {
    drop(loan);
    vm.finish_import(answer)
}

/// Implements a helper of the kind `import`: calls the function that is bound to `import`, or exits if there is none.
#[doc(hidden)]
#[inline(always)]
pub fn call_import<V: DirectImports>(vm: &mut V, import: u32) -> i64 {
    /// Finishes the call of an import that has no host function, and asks native code to exit.
    #[cold]
    #[inline(never)]
    extern "C" fn unbound<V: DirectImports>(vm: &mut V) -> i64 {
        catching_panics(vm, |vm| Err(vm.finish_import(None)))
    }

    match vm.binding(import).0.clone() {
        Some(loan) => loan.call_for_native_code(vm, import),
        None => unbound(vm),
    }
}
