//! A VM's helpers: the Rust functions that native code calls.
#![expect(unsafe_code, reason = "entered from native code")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Vm;
use crate::abi::{Address, Context, EXITED, ExitReason};
use crate::packed::call_function_packed;
use crate::sites::apply::{call_function_at_site, call_helper_at_site};

/// Makes some safe methods of a machine callable from native code.
///
/// It generates the `extern "C"` trampolines that native code calls, the enum `HelperId` for the lifter, and the
/// machine's constant `HELPERS` for [`Core::new`](crate::Core::new). The first line of the input names the machine's
/// type. Each later line has a kind, a variant of `HelperId`, and a method with its parameters, which the lifter must
/// pass.
///
/// - A `plain` method returns `Option<u32>`. Native code gets the result, or [`EXITED`] if the method returns `None`. The
///   method neither calls the host nor panics, and changes only the regions that the lifter names.
/// - A `step` method executes whole instructions, and returns `Result<(), ExitReason>`. Native code exits after an
///   error, or if its frames were invalidated.
/// - A `call` method calls the host, and returns the host's answer as `Option<u32>`. Native code gets that answer. If
///   there is none, or the native frames were invalidated, the method after `else` gets the same arguments and the
///   answer, finishes the instruction, and returns the reason for the exit.
/// - An `import` has no method, only a name. Native code gets the answer of one of the
///   [`DirectImports`](crate::DirectImports), as for `call`.
///
/// A panic in a `step`, a `call` or an `import` is carried past the native frames, and resumed.
///
/// ```text
/// helpers! {
///     State<H>;
///     plain Concat concat(left: StringId, right: StringId);
///     step Print print(value: i32);
///     call Native native(site: u32) else finish_native;
///     import External external(routine: u32);
/// }
/// ```
#[macro_export]
macro_rules! helpers {
    (
        $State:ident $(<$H:ident>)?;
        $($kind:ident $Id:ident $method:ident($($name:ident: $Type:ty),*) $(else $finish:ident)?;)*
    ) => {
        /// The names of the VM's helpers. Each variant's number is its index in the tables of helpers.
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code, reason = "a build may have no lifter")]
        pub(crate) enum HelperId {
            $($Id,)*
        }

        impl From<HelperId> for $crate::abi::Helper {
            fn from(id: HelperId) -> Self {
                Self { index: id as u32, name: [$(stringify!($method)),*][id as usize] }
            }
        }

        /// The trampolines of packed calls. Each has the name of the ordinary trampoline that it calls.
        #[allow(unsafe_code, non_snake_case, reason = "native code enters these trampolines")]
        trait PackedHelpers {
            $(unsafe extern "C" fn $Id(
                context: *mut $crate::abi::Context,
                $($name: $Type,)*
                state: $crate::abi::PackedState,
            ) -> i64;)*
        }

        #[allow(unsafe_code, reason = "native code enters these trampolines")]
        impl$(<$H>)? PackedHelpers for $State$(<$H>)? {
            $(unsafe extern "C" fn $Id(
                context: *mut $crate::abi::Context,
                $($name: $Type,)*
                state: $crate::abi::PackedState,
            ) -> i64 {
                // SAFETY: native code passes the pointer that it was entered with, and has the top frame.
                unsafe {
                    state.apply::<Self>(context);
                    Self::$Id(context, $($name),*)
                }
            })*
        }

        #[allow(unsafe_code, non_snake_case, reason = "native code enters these trampolines")]
        impl$(<$H>)? $State$(<$H>)? {
            pub(crate) const HELPERS: $crate::helpers::Helpers =
                // SAFETY: they are this machine's trampolines, in the order of `HelperId`.
                unsafe {
                    $crate::helpers::Helpers::new::<Self>(
                        &[$(Self::$Id as *const ()),*],
                        &[$(<Self as PackedHelpers>::$Id as *const ()),*],
                        &[$(<[&str]>::len(&[$(stringify!($name)),*]) as u8),*],
                    )
                };

            // A copy in the packed trampoline would keep the method from being inlined in either.
            $(#[inline(never)]
            unsafe extern "C" fn $Id(context: *mut $crate::abi::Context, $($name: $Type),*) -> i64 {
                // SAFETY: native code passes the pointer that it was entered with.
                let machine = unsafe { $crate::context_pointer::machine::<Self>(context) };
                $crate::helpers!(@body $kind machine $method($($name),*) $($finish)?)
            })*
        }
    };
    (@body plain $machine:ident $method:ident($($name:ident),*)) => {
        $machine.$method($($name),*).map_or($crate::abi::EXITED, |result: u32| result.into())
    };
    (@body step $machine:ident $method:ident($($name:ident),*)) => {
        $crate::helpers::step($machine, |machine| machine.$method($($name),*))
    };
    (@body import $machine:ident $method:ident($import:ident)) => {
        $crate::call_import($machine, $import)
    };
    (@body call $machine:ident $method:ident($($name:ident),*) $finish:ident) => {
        $crate::helpers::call(
            $machine,
            |machine| machine.$method($($name),*),
            |machine, answer| machine.$finish($($name,)* answer),
        )
    };
}

/// The tables of a VM's helpers, as generated by [`helpers!`](crate::helpers!).
#[derive(Clone, Copy, Debug)]
pub struct Helpers {
    table: &'static [*const ()],
    packed_table: &'static [*const ()],
    /// For each helper, the number of arguments that it takes after the context.
    arities: &'static [u8],
    call_helper_at_site: *const (),
    call_function_at_site: *const (),
    call_function_packed: *const (),
}

// SAFETY: the pointers are those of functions.
unsafe impl Send for Helpers {}
// SAFETY: the pointers are those of functions.
unsafe impl Sync for Helpers {}

impl Helpers {
    /// Wraps the helper tables of the machine type `V`.
    ///
    /// # Safety
    /// Each table entry must be an `extern "C"` function that takes the context and the arguments which the
    /// VM's lifter passes for its index, and in `packed_table` a `PackedState` after them. `arities` must have the
    /// numbers of those arguments.
    #[doc(hidden)]
    pub const unsafe fn new<V: Vm>(
        table: &'static [*const ()],
        packed_table: &'static [*const ()],
        arities: &'static [u8],
    ) -> Self {
        Self {
            table,
            packed_table,
            call_function_packed: call_function_packed::<V> as *const (),
            arities,
            call_helper_at_site: call_helper_at_site::<V> as *const (),
            call_function_at_site: call_function_at_site::<V> as *const (),
        }
    }

    /// Tells native code where the helpers are.
    pub(crate) fn expose(self, context: &mut Context) {
        context.helpers = Address::of(self.table);
        context.packed_helpers = Address::of(self.packed_table);
        context.call_function_packed = Address::of_pointer(self.call_function_packed.cast_mut());
        context.call_helper_at_site = Address::of_pointer(self.call_helper_at_site.cast_mut());
        context.call_function_at_site = Address::of_pointer(self.call_function_at_site.cast_mut());
    }

    /// Calls the helper with this index as native code would. It passes as many of [`Context::arguments`] as the helper
    /// takes.
    ///
    /// # Safety
    /// The machine and the arguments must be as that helper expects them from native code.
    #[inline(always)]
    pub(crate) unsafe fn call(self, index: usize, context: *mut Context) -> i64 {
        // SAFETY: the caller vouches for the pointer.
        let [a, b, c, d, e] = unsafe { (*context).arguments };
        // Calls helper `index` with the context and the listed `variable: Type` arguments, after casting its address to
        // a function of those types.
        macro_rules! call {
            ($($argument:ident: $Type:ty),*) => {{
                type Helper = unsafe extern "C" fn(*mut Context, $($Type),*) -> i64;
                // SAFETY: the helper takes so many arguments, and the C convention passes each as a `u32`.
                unsafe { std::mem::transmute::<*const (), Helper>(self.table[index])(context, $($argument),*) }
            }};
        }
        match self.arities[index] {
            0 => call!(),
            1 => call!(a: u32),
            2 => call!(a: u32, b: u32),
            3 => call!(a: u32, b: u32, c: u32),
            4 => call!(a: u32, b: u32, c: u32, d: u32),
            _ => call!(a: u32, b: u32, c: u32, d: u32, e: u32),
        }
    }
}

/// Implements a [helper](crate::helpers!) of the kind `step`, whose `method` executes whole instructions. Returns 0, or
/// [`EXITED`] if `method` fails, panics or [invalidates the native frames](crate::NativeFrames::invalidate).
#[doc(hidden)]
#[inline(always)]
pub fn step<V: Vm>(vm: &mut V, method: impl FnOnce(&mut V) -> Result<(), ExitReason>) -> i64 {
    catching_panics(vm, |vm| {
        let epoch = vm.core().native_frames().epoch();
        method(vm)?;
        if vm.core().native_frames().epoch() == epoch { Ok(0) } else { Err(ExitReason::Host) }
    })
}

/// Implements a [helper](crate::helpers!) of the kind `call`, whose `method` calls the host. Returns the answer of
/// `method`. If there is none, or the native frames have been invalidated, calls `finish` to complete the instruction
/// and returns [`EXITED`].
#[doc(hidden)]
#[inline(always)]
pub fn call<V: Vm>(
    vm: &mut V,
    method: impl FnOnce(&mut V) -> Option<u32>,
    finish: impl FnOnce(&mut V, Option<u32>) -> ExitReason,
) -> i64 {
    catching_panics(
        vm,
        #[inline(always)]
        |vm| {
            let epoch = vm.core().native_frames().epoch();
            let Some(answer) = method(vm) else {
                crate::cold_path();
                return Err(finish(vm, None));
            };
            if vm.core().native_frames().epoch() != epoch {
                crate::cold_path();
                return Err(finish(vm, Some(answer)));
            }
            Ok(answer)
        },
    )
}

/// Calls `body`, and converts its result for native code. After an error or a panic, stores the exit reason and returns
/// [`EXITED`]. A panic is kept in the core, and is resumed once native code has returned.
#[inline(always)]
pub(crate) fn catching_panics<V: Vm>(
    vm: &mut V,
    body: impl FnOnce(&mut V) -> Result<u32, ExitReason>,
) -> i64 {
    let reason = match catch_unwind(AssertUnwindSafe(|| body(vm))) {
        Ok(Ok(result)) => return i64::from(result),
        Ok(Err(reason)) => reason,
        Err(panic) => {
            vm.core().panic = Some(panic);
            ExitReason::Host
        }
    };
    vm.core().execution.context.exit = reason as u32;
    EXITED
}
