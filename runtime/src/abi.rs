//! The contract between native code and the runtime.
//!
//! Native code holds one pointer, to a [`Context`], and finds every other address there. It
//! therefore needs no relocations.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The signature of a compiled function.
///
/// The function runs the frame whose record is at `frame` and whose slots start at `base`, from the entry point that
/// [`Context::entry`] names. If that frame returns, the result is the remaining fuel. After a side exit the result is
/// [`EXITED`], and the context holds the reason and the fuel.
pub type NativeFn =
    unsafe extern "C" fn(context: *mut Context, fuel: i64, frame: Address, base: Address) -> i64;

/// The value that a compiled function returns after a side exit, and that a helper returns to request one.
pub const EXITED: i64 = -1;

/// The offset that is added to the number of an exit's [site](crate::sites) in [`Context::exit`]. The number of every
/// [`ExitReason`] is lower.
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
    /// Returns the address of storage that native code may write.
    #[inline]
    pub fn of_mut<T>(storage: &mut [T]) -> Self {
        Self(storage.as_mut_ptr().expose_provenance())
    }

    /// Returns the address in a raw pointer, such as one to the host's own storage.
    pub fn of_pointer<T>(storage: *mut T) -> Self {
        Self(storage.expose_provenance())
    }

    /// Returns the address of storage that native code only reads.
    #[inline]
    pub fn of<T>(storage: &[T]) -> Self {
        Self(storage.as_ptr().expose_provenance())
    }

    /// Returns the address that is `bytes` higher.
    #[inline(always)]
    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// Converts the address to a raw pointer to a `T`.
    #[inline(always)]
    pub(crate) fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Computes the byte offset from the [`Context`] to a field of a VM's own registers. In
/// `register_offset!(Registers, field)`, `Registers` is the VM's struct of registers, and `field` is a field or a path
/// of fields, as for `offset_of!`.
#[macro_export]
macro_rules! register_offset {
    ($Registers:ty, $($field:tt)+) => {
        $crate::ExecutionState::<$Registers>::REGISTERS + ::std::mem::offset_of!($Registers, $($field)+)
    };
}

/// A reference to one of a VM's [helpers](crate::helpers!), the Rust functions that native code calls. A helper takes
/// the context and `i32` arguments, and returns an `i64`: an unsigned `i32` result, or [`EXITED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Helper {
    /// The helper's index in the context's table.
    pub index: u32,
    /// The helper's name, for listings of SSA.
    pub name: &'static str,
}

/// The registers that every VM has, and the addresses that native code needs. A VM's own registers follow directly in
/// memory: see [`crate::ExecutionState`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct Context {
    /// The number of instructions that may still run. It is never negative.
    pub fuel: i64,
    /// The number of active frames. It excludes the frames of [deferred calls](Self::deferred_calls), and includes
    /// inlined frames only during a call.
    pub depth: u32,
    /// The index of the first free slot. Native code writes it only for a call and at an exit.
    pub height: u32,
    /// The cause of the latest side exit: an [`ExitReason`], or [`FIRST_SITE_EXIT`] plus the number of a row in the
    /// function's [site table](crate::sites).
    pub exit: u32,
    /// The number of the entry point at which the [driver](crate::drive) enters a function. The function resets it to
    /// 0, which is the entry point that calls use.
    pub entry: u32,
    /// The stack height after the latest return, relative to the base of the frame that returned.
    pub returned_height: i32,
    /// The number of deferred calls that the latest side exit has returned through. A call is *deferred* if its frames
    /// are written only when the callee exits. The caller then stores the number of the call's site as its position.
    pub deferred_calls: u32,
    /// The end of the [`Frame`] records that fit, within the limit on call depth.
    pub frames_end: Address,
    /// The start of the slot stack.
    pub slots: Address,
    /// The end of the slots that fit.
    pub slots_end: Address,
    /// An array with one [`Link`] for each function.
    pub links: Address,
    /// The table of the VM's helpers.
    pub helpers: Address,
    /// The table of the VM's helpers for packed calls. Each takes a [`PackedState`] after its own arguments.
    pub packed_helpers: Address,
    /// The function that makes a frame from a [`PackedState`] and runs it.
    pub call_function_packed: Address,
    /// The address of the stub that performs the stores in one row of the [site table](crate::sites), and then calls
    /// the helper that the row names.
    pub call_helper_at_site: Address,
    /// The address of the stub that performs the stores in one row of the [site table](crate::sites), which push a
    /// callee's frame, and then runs that frame.
    pub call_function_at_site: Address,
    /// One `u64` for each function, to which profiling code adds its instructions.
    pub counters: Address,
    /// The lowest native stack pointer at which a call may be made.
    pub stack_limit: usize,
    /// The arguments of a helper that is called through [`Self::call_helper_at_site`].
    pub arguments: [u32; MAX_HELPER_ARGUMENTS],
}

/// One function's entry in a machine's dispatch table, which native code reads in order to call the function.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Link {
    /// The target of an ordinary call: the function's code, a stub that checks for room first, or a stub that exits.
    pub call: NativeFn,
    /// The target of a [deferred call](Context::deferred_calls). It is a stub that exits unless the code is
    /// [quiet](crate::CodeMetadata::is_quiet).
    pub deferred_call: NativeFn,
    /// The table of constants of the function's code.
    pub constants: Address,
    /// The site table of the function's code.
    pub sites: Address,
    /// 1 if inlined copies of the function may run, or 0 if the host overrides or debugs the function.
    pub may_inline: u32,
    /// The memory that must be free before the function's code is entered.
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
    /// Returns whether this much room is free for a frame whose record is at `frame` and whose slots start at `base`.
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
    /// The index of the frame's first slot on the slot stack.
    pub base: u32,
    /// A word for the VM's own use.
    pub extra: u32,
}

/// Defines [`ExitReason`], with its `ALL` and `name`. Each row is a doc comment and `Variant "name",`, where the string
/// is what reports call the reason.
macro_rules! exit_reasons {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// The reason for a *side exit*: native code handing control back before its function has returned.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        #[non_exhaustive]
        pub enum ExitReason {
            $($(#[$doc])* $variant,)*
        }

        impl ExitReason {
            /// Every reason, in numeric order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the name that reports use for this reason, such as `native_stack`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

exit_reasons! {
    /// The remaining budget may not last until native code's next check of it, so the interpreter uses up the rest.
    Budget "budget",
    /// The next instruction may fault, so the interpreter runs it.
    Fault "fault",
    /// The next instruction is a case too rare to compile, so the interpreter runs it.
    Rare "rare",
    /// The next instruction needs a garbage collection, or reaches a limit on strings.
    Heap "heap",
    /// The frames or stack slots that the function may need do not fit in the memory allocated for them.
    Room "room",
    /// A call has been made, and the native stack is too deep to continue.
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
    /// A host callback has moved the script to an instruction that native code did not expect.
    Trap "trap",
    /// The script has met a type or an instruction that type feedback had not seen when the code was compiled.
    Miss "miss",
}

impl fmt::Display for ExitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The caller's position, stack height and fuel charge, packed into one word for the callee of a packed call to store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct PackedState(u32);

impl PackedState {
    /// Packs the state that a packed call passes in one word. `position` is the bytecode position of the caller's
    /// frame, `height` is the number of slots above that frame's base, and `charge` is the number of instructions to
    /// take from the fuel.
    pub fn new(position: u16, height: u8, charge: u8) -> Self {
        Self(u32::from(position) << 16 | u32::from(height) << 8 | u32::from(charge))
    }

    /// Returns the word that native code passes.
    pub fn bits(self) -> u32 {
        self.0
    }

    /// Returns the bytecode position for the caller's frame.
    pub(crate) fn position(self) -> u32 {
        self.0 >> 16
    }

    /// Returns the number of slots above the base of the caller's frame.
    pub(crate) fn height(self) -> u32 {
        self.0 >> 8 & 0xff
    }

    /// Returns the number of instructions to subtract from the fuel.
    pub(crate) fn charge(self) -> u32 {
        self.0 & 0xff
    }
}

impl fmt::Display for PackedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {} height {} charge {}", self.position(), self.height(), self.charge())
    }
}
