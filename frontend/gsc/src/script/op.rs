//! Instructions as both engines take them. A position is an index into one function's.
//!
//! What differs from one program to another is in a *link word*, which an instruction names by its
//! number in the module.

use crate::builtins::Builtin;
use crate::container::Flaw;
use crate::ops::{Binary, Unary};
use crate::slot::Tag;

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Op {
    Prologue,
    End,
    Return,
    Nop,
    /// Bytes that are no instruction. A thread that reaches them is killed.
    Flawed(Flaw),

    Constant(Tag, u32),
    Vector([f32; 3]),
    /// A constant that is in a link word.
    Linked(Tag, u32),
    /// The function that an import refers to.
    Function(u32),
    /// An animation that no tree lists. It is an error, and gives undefined.
    UnlistedAnimation,
    This,
    EmptyArray,
    Pop,

    /// A read *is borrowed* if the value is never stored or passed on, so an array stays unshared.
    Local {
        local: Local,
        is_borrowed: bool,
    },
    Game {
        is_borrowed: bool,
    },
    Element {
        is_borrowed: bool,
    },
    /// A site is two link words: the field's name, and where it was last found.
    Field {
        site: u32,
        is_borrowed: bool,
    },
    ClearField(u32),

    /// Sets F. An instruction *feeds* if the next one uses its register, which is otherwise fresh.
    Select {
        object: Selector,
        feeds: bool,
    },
    /// Sets R.
    Refer {
        variable: Variable,
        feeds: bool,
    },
    Store,
    ClearElement,
    Step(i32),

    Unary(Unary),
    Binary(Binary),
    /// An opcode that acts as a builtin of so many arguments.
    Intrinsic(Builtin, u8),

    Jump(Target),
    /// Jumps if the condition's truth is `when`, and then pushes that if it `keeps` it.
    Branch {
        when: bool,
        keeps: bool,
        target: Target,
    },
    /// The number of one of the function's tables.
    Switch(u32),
    Call(Call),

    Wait,
    WaitForFrameEnd,
    /// Has the number of arguments that the code after it takes, if it then drops the rest.
    WaitTill(Option<u8>),
    WaitTillMatch(u8),
    Receive(Local),
    Discard,
    ClearOperands,
    Notify,
    EndOn,
}

/// A slot of the frame, unless the function has no such local. Slot 0 is `self`.
pub(crate) type Local = Option<std::num::NonZeroU8>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Selector {
    Global(u32),
    This,
    Operand,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Variable {
    Local(Local),
    Game,
    Field(u32),
    Element,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) position: u32,
    /// Whether the loop guard counts the jump.
    pub(crate) is_back: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    /// A link word, unless the function is an operand.
    pub(crate) import: Option<u32>,
    pub(crate) is_method: bool,
    pub(crate) is_thread: bool,
    /// What the file declares. The callee gets all that is above the marker.
    pub(crate) arguments: u8,
}

pub(crate) struct Table {
    /// Each case is an int, or a string's link word.
    pub(crate) cases: Vec<(Tag, u32, Target)>,
    pub(crate) otherwise: Target,
}

impl Op {
    /// Whether it leaves F or R for the next instruction.
    pub(crate) fn feeds(self) -> bool {
        matches!(self, Self::Select { feeds: true, .. } | Self::Refer { feeds: true, .. })
    }

    pub(crate) fn uses_object(self) -> bool {
        matches!(
            self,
            Self::Field { .. }
                | Self::ClearField(_)
                | Self::Refer { variable: Variable::Field(_), .. }
        )
    }

    pub(crate) fn uses_reference(self) -> bool {
        matches!(
            self,
            Self::Store
                | Self::ClearElement
                | Self::Step(_)
                | Self::Refer { variable: Variable::Element, .. }
        )
    }

    /// What it pops and pushes, if it writes no variable, keeps no operand, and leads on.
    pub(crate) fn pure_effect(self) -> Option<(u32, u32)> {
        Some(match self {
            Self::Nop | Self::Select { object: Selector::Global(_) | Selector::This, .. } => (0, 0),
            Self::Constant(..)
            | Self::Vector(_)
            | Self::Linked(..)
            | Self::Function(_)
            | Self::UnlistedAnimation
            | Self::This
            | Self::EmptyArray
            | Self::Local { .. }
            | Self::Game { .. }
            | Self::Field { .. } => (0, 1),
            Self::Pop | Self::Select { object: Selector::Operand, .. } => (1, 0),
            Self::Unary(_) => (1, 1),
            Self::Binary(_) | Self::Element { .. } => (2, 1),
            Self::Intrinsic(_, arguments) => (arguments.into(), 1),
            _ => return None,
        })
    }
}
