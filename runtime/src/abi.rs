//! The contract between native code and the runtime.
//!
//! Native code holds one pointer, to a [`Context`], and finds every other address there. It
//! therefore needs no relocations.

use std::fmt;

/// A compiled function.
///
/// It runs the frame at `depth - 1`, starting from its entry number `entry`; calls use entry 0.
/// When that frame returns, the result is the fuel that is left. Otherwise it is [`LEFT`], and the
/// context says why and holds the fuel, the depth and the height.
pub type NativeFn =
    unsafe extern "C" fn(context: *mut Context, fuel: i64, depth: u32, entry: u32) -> i64;

/// What a compiled function returns after an exit, and a helper returns to ask for one.
pub const LEFT: i64 = -1;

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
}

/// The offset from the [`Context`] of a field of a VM's own registers.
#[macro_export]
macro_rules! register_offset {
    ($Registers:ty, $($field:tt)+) => {
        $crate::Thread::<$Registers>::REGISTERS + ::std::mem::offset_of!($Registers, $($field)+)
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

/// The registers that every VM has. A VM's own follow at once: see [`crate::Thread`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct Context {
    /// Instructions that may still run. Never negative.
    pub fuel: i64,
    /// The number of active frames.
    pub depth: u32,
    /// The index of the first free slot.
    pub height: u32,
    /// The [`Frame`] records.
    pub frames: Address,
    /// The slot stack.
    pub slots: Address,
    /// How many frames fit, within the limit on call depth.
    pub frame_room: u32,
    /// How many slots fit.
    pub slot_room: u32,
    /// One [`NativeFn`] for each function.
    pub dispatch: Address,
    /// For each function, the address of its unit's table of constants.
    pub constants: Address,
    /// The VM's helper functions.
    pub helpers: Address,
    /// One `u64` for each function, to which profiling code adds its instructions.
    pub counters: Address,
    /// The lowest native stack pointer at which a call may be made.
    pub stack_limit: usize,
    /// The [`ExitReason`] of the latest exit.
    pub exit: u32,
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
    /// The host has handled a trap, and has moved the script to another instruction.
    Trap "trap",
}

impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
