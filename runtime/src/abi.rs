//! The contract between native code and the runtime.
//!
//! Native code holds one pointer, to a [`Context`], and finds every other address there. It
//! therefore needs no relocations.

use std::fmt;

use serde::{Deserialize, Serialize};

pub use crate::packed::PackedState;

/// A compiled function.
///
/// It runs the frame whose record is at `frame` and whose slots start at `base`, from the entry that
/// [`Context::entry`] names. When that frame returns, the result is the fuel that is left. Otherwise it is
/// [`LEFT`], and the context says why and holds the fuel.
pub type NativeFn =
    unsafe extern "C" fn(context: *mut Context, fuel: i64, frame: Address, base: Address) -> i64;

/// What a compiled function returns after an exit, and a helper returns to ask for one.
pub const LEFT: i64 = -1;

/// What is added to the number of an exit's [site](crate::sites) in [`Context::exit`]. Every reason is lower.
pub const FIRST_SITE_EXIT: u32 = ExitReason::ALL.len() as u32;

/// The most arguments that a helper takes after the context.
pub const MAX_HELPER_ARGUMENTS: usize = 5;

/// The most frames that a compiled function places above its own.
pub const MAX_FRAMES_ABOVE: u32 = 8;

/// The address of storage that native code uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(usize);

impl Address {
    /// The address of storage that native code may write.
    #[inline]
    pub fn of_mut<T>(storage: &mut [T]) -> Self {
        Self(storage.as_mut_ptr().expose_provenance())
    }

    /// The address of the host's own storage.
    pub fn of_pointer<T>(storage: *mut T) -> Self {
        Self(storage.expose_provenance())
    }

    /// The address of storage that native code only reads.
    #[inline]
    pub fn of<T>(storage: &[T]) -> Self {
        Self(storage.as_ptr().expose_provenance())
    }

    /// The address so many bytes further on.
    #[inline(always)]
    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    #[inline(always)]
    pub(crate) fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// The offset from the [`Context`] of a field of a VM's own registers.
#[macro_export]
macro_rules! register_offset {
    ($Registers:ty, $($field:tt)+) => {
        $crate::ExecutionState::<$Registers>::REGISTERS + ::std::mem::offset_of!($Registers, $($field)+)
    };
}

/// An entry in a VM's table of [helpers](crate::helpers!). It takes the context and `i32` arguments, and
/// returns an `i64`: an unsigned `i32` result, or [`LEFT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Helper {
    /// The helper's index in the context's table.
    pub index: u32,
    /// The helper's name, for listings of SSA.
    pub name: &'static str,
}

/// The registers that every VM has. A VM's own follow at once: see [`crate::ExecutionState`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct Context {
    /// Instructions that may still run. Never negative.
    pub fuel: i64,
    /// The number of active frames. It leaves out those of deferred calls, and inlined ones except in a call.
    pub depth: u32,
    /// The index of the first free slot. Native code writes it only for a call and at an exit.
    pub height: u32,
    /// Why native code has last been left: an [`ExitReason`], or [`FIRST_SITE_EXIT`] plus a site's number.
    pub exit: u32,
    /// The entry at which the driver starts a function. That function puts it back to 0, which calls use.
    pub entry: u32,
    /// How far the stack reaches above the base of the frame that has last returned.
    pub returned_height: i32,
    /// The deferred calls that the latest exit has returned through. A call is *deferred* if its frames are
    /// written only when the callee exits. The caller then leaves the number of its site as its position.
    pub deferred_calls: u32,
    /// The end of the [`Frame`] records that fit, within the limit on call depth.
    pub frames_end: Address,
    /// The slot stack.
    pub slots: Address,
    /// The end of the slots that fit.
    pub slots_end: Address,
    /// One [`Link`] for each function.
    pub links: Address,
    /// The VM's helper functions.
    pub helpers: Address,
    /// The VM's helper functions, for packed calls. Each takes a [`PackedState`] after its own arguments.
    pub packed_helpers: Address,
    /// The function that makes a frame from a [`PackedState`] and runs it.
    pub call_function_packed: Address,
    /// The function that applies a site's row and calls its helper.
    pub call_helper_at_site: Address,
    /// The function that applies a site's row and runs the frame that it makes.
    pub call_function_at_site: Address,
    /// One `u64` for each function, to which profiling code adds its instructions.
    pub counters: Address,
    /// The lowest native stack pointer at which a call may be made.
    pub stack_limit: usize,
    /// The arguments of a helper that is called through a site.
    pub arguments: [u32; MAX_HELPER_ARGUMENTS],
}

/// What native code knows of one function on one machine.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Link {
    /// Where an ordinary call goes: to the function's code, to a stub that tests for room first, or to one that exits.
    pub call: NativeFn,
    /// Where a deferred call goes. That is a stub unless the code is [quiet](crate::Shape::is_quiet).
    pub deferred_call: NativeFn,
    /// The table of constants of the function's code.
    pub constants: Address,
    /// The site table of the function's code.
    pub sites: Address,
    /// 1 unless the host overrides or debugs the function, so that an inlined copy of it must not run.
    pub may_inline: u32,
    /// What the function's code needs before it is entered.
    pub room: Room,
    /// The function's code, if it has any.
    pub code: Option<NativeFn>,
}

/// The memory that a function's code may use, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(C)]
pub struct Room {
    /// The bytes on the slot stack, from the base of the function's frame.
    pub slots: u32,
    /// The bytes of frame records, from the start of the function's own. It is 0 if the function makes no frames.
    pub frames: u32,
}

impl Room {
    /// Whether a frame whose record and base have these addresses has this room.
    #[inline(always)]
    pub(crate) fn is_free(self, context: &Context, frame: Address, base: Address) -> bool {
        base.0 + self.slots as usize <= context.slots_end.0
            && (frame.0 + self.frames as usize <= context.frames_end.0 || self.frames == 0)
    }
}

/// One active call, in bytecode terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Frame {
    /// The function's index.
    pub function: u32,
    /// The bytecode position of the next instruction that this frame will run.
    pub position: u32,
    /// Where the frame starts on the slot stack.
    pub base: u32,
    /// A word for the VM's own use.
    pub extra: u32,
}

macro_rules! exit_reasons {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// Why native code handed control back.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        #[non_exhaustive]
        pub enum ExitReason {
            $($(#[$doc])* $variant,)*
        }

        impl ExitReason {
            /// Every reason, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that reports use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

exit_reasons! {
    /// The fuel may not last to the next test, so the interpreter uses up the rest.
    Budget "budget",
    /// The next instruction may fault, which the interpreter decides.
    Fault "fault",
    /// The next instruction is a case too rare to compile.
    Rare "rare",
    /// The next instruction needs a collection, or meets a limit on strings.
    Heap "heap",
    /// The frames or slots that the function may need do not fit.
    Room "room",
    /// A call has been made, and the native stack is too deep to go on.
    NativeStack "native_stack",
    /// A call has been made to a function that has no native code.
    Uncompiled "uncompiled",
    /// A call has been made to a function that the host overrides.
    Override "override",
    /// A host call has ended, and has faulted or changed something that native code relies on.
    Host "host",
    /// The script has suspended itself.
    Yield "yield",
    /// The script has ended without returning.
    Finish "finish",
    /// The next instruction uses a member that native code cannot reach, such as one behind a callback.
    Member "member",
    /// A callback of the host's has moved the script to an instruction that native code did not expect.
    Trap "trap",
    /// The script has come to a type or an instruction that it had not when its code was compiled.
    Miss "miss",
}

impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
