//! The codes that say what each event of a recording is. The [parent module](super) defines the kinds of event.

/// The first event, which names the VM and the scripts, and says how they were loaded.
pub(super) const HEADER: u8 = 1;
/// The host has ended the recording.
pub(super) const END: u8 = 2;
/// What the latest action has returned to the host.
pub(super) const OUTCOME: u8 = 3;
/// How the latest callback has ended.
pub(super) const ANSWER: u8 = 4;
/// A callback's panic has ended the innermost run.
pub(super) const PANIC: u8 = 5;
/// A script has read a word of a struct that the host has changed. The items are the index of the script object that is
/// attached to the struct, the word's number in order of address, and its value.
pub(super) const HOST_WRITE: u8 = 6;
/// A script has written a word of a struct. The items are those of [`HOST_WRITE`].
pub(super) const SCRIPT_WRITE: u8 = 7;

// The actions that all VMs have.
pub(super) const SET_LIMITS: u8 = 16;
pub(super) const RESTORE: u8 = 17;
pub(super) const SET_FAULT_POLICY: u8 = 18;

/// The callback that all VMs have: the error policy.
pub(super) const FAULT_POLICY: u8 = 128;

/// Returns whether an event's code is that of an action: something that the host has done to the machine, such as a
/// call or a write. A VM's own actions start at 32.
pub(super) fn is_action(code: u8) -> bool {
    (SET_LIMITS..FAULT_POLICY).contains(&code)
}

/// Returns the name of a code that all VMs share, or `None` if it has no name here.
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

/// An enum of the kinds of event that one VM adds to a recording. They are either its actions (the host's uses of the
/// machine), numbered from 32, or its callbacks (the machine's calls of the host), numbered from 129.
/// [`codes!`](crate::codes) declares such a type.
pub trait Code: Copy + 'static {
    /// Returns the number that stands for the code in a recording.
    fn number(self) -> u8;

    /// Returns the name of an event with this code, for the report of a difference.
    fn name(self) -> &'static str;

    /// Returns the code that a number stands for, if there is one.
    fn from_number(number: u8) -> Option<Self>;
}

/// Declares an enum of the kinds of event in a recording, and implements [`Code`](crate::recording::Code) for it. The
/// input is `enum Name { .. }`, with rows such as `RunFrame = 32, "run frame";`. Each row has a variant, the number
/// that encodes it, and its printed name. Doc comments on the enum and on its rows are kept.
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
