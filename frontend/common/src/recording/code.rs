//! The codes that say what each event of a recording is.

/// The VM, the scripts, and how they were loaded. It is the first event.
pub(super) const HEADER: u8 = 1;
/// The host has ended the recording.
pub(super) const END: u8 = 2;
pub(super) const OUTCOME: u8 = 3;
pub(super) const ANSWER: u8 = 4;
/// A callback's panic has ended the innermost run.
pub(super) const PANIC: u8 = 5;
/// A script has found a word of a struct changed. The items are the struct's owner, the word's slot, and its value.
pub(super) const HOST_WRITE: u8 = 6;
/// A script has written a word of a struct. The items are those of [`HOST_WRITE`].
pub(super) const SCRIPT_WRITE: u8 = 7;

// The actions that all VMs have.
pub(super) const SET_LIMITS: u8 = 16;
pub(super) const RESTORE: u8 = 17;
pub(super) const SET_FAULT_POLICY: u8 = 18;

/// The callback that all VMs have: the error policy.
pub(super) const FAULT_POLICY: u8 = 128;

/// Whether a code is that of an action. A VM's own actions start at 32.
pub(super) fn is_action(code: u8) -> bool {
    (SET_LIMITS..FAULT_POLICY).contains(&code)
}

/// The name of a code that all VMs share.
pub(super) fn name(code: u8) -> Option<&'static str> {
    Some(match code {
        OUTCOME => "outcome",
        ANSWER => "answer",
        PANIC => "panic",
        SET_LIMITS => "set limits",
        RESTORE => "restore",
        SET_FAULT_POLICY => "set error policy",
        FAULT_POLICY => "error policy",
        _ => return None,
    })
}

/// A VM's own actions, numbered from 32, or its own callbacks, numbered from 129. [`codes!`](crate::codes) declares
/// such a type.
pub trait Code: Copy + 'static {
    /// The number that stands for the code in a recording.
    fn number(self) -> u8;

    /// What a difference calls an event with this code.
    fn name(self) -> &'static str;

    /// The code that a number stands for.
    fn from_number(number: u8) -> Option<Self>;
}

/// Declares an enum that is a [`Code`](crate::recording::Code). Each variant has its number and its name.
#[macro_export]
macro_rules! codes {
    ($(#[$doc:meta])* enum $Codes:ident { $($(#[$own:meta])* $Code:ident = $number:literal, $name:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $Codes {
            $($(#[$own])* $Code = $number,)*
        }

        impl $crate::recording::Code for $Codes {
            #[inline(always)]
            fn number(self) -> u8 {
                self as u8
            }

            fn name(self) -> &'static str {
                match self {
                    $(Self::$Code => $name,)*
                }
            }

            fn from_number(number: u8) -> Option<Self> {
                match number {
                    $($number => Some(Self::$Code),)*
                    _ => None,
                }
            }
        }
    };
}
