//! Decoded instructions, as both engines use them. A *position* is an index into one function's instructions.
//!
//! Whatever differs from one program to another is in a *link word*, which an instruction names by its number in the
//! module. The [parent module](super) defines the registers F and R.

use crate::builtins::Builtin;
use crate::container::Flaw;
use crate::ops::{Binary, Unary};
use crate::slot::Tag;

/// One decoded instruction.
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
    /// Pushes a constant whose word is in the link word of this number.
    Linked(Tag, u32),
    /// Pushes the function that is in the link word of this number.
    Function(u32),
    /// An animation that no tree lists. It is an error, and gives undefined.
    UnlistedAnimation,
    This,
    EmptyArray,
    Pop,

    /// Pushes a local. A read *is borrowed* if the value is never stored or passed on, so an array stays unshared.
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
    /// Pushes a field of the object in F. `site` is the first of two link words: the field's name, and the index at
    /// which it was last found.
    Field {
        site: u32,
        is_borrowed: bool,
    },
    /// Makes a field of the object in F undefined. The operand is the field's site.
    ClearField(u32),

    /// Sets F to an object. `feeds` says whether the next instruction uses F, which otherwise stays fresh.
    Select {
        object: Selector,
        feeds: bool,
    },
    /// Sets R to a variable. `feeds` says whether the next instruction uses R, which otherwise stays fresh.
    Refer {
        variable: Variable,
        feeds: bool,
    },
    /// Pops a value into the variable in R.
    Store,
    /// Pops a key, and removes that element from the array in the variable in R.
    ClearElement,
    /// Adds 1 or -1 to the variable in R.
    Step(i32),

    Unary(Unary),
    Binary(Binary),
    /// An opcode that acts as a builtin of so many arguments.
    Intrinsic(Builtin, u8),

    Jump(Target),
    /// Pops a condition, and jumps if its truth is `when`. If it jumps and `keeps` is set, it pushes that truth, as
    /// `&&` and `||` need.
    Branch {
        when: bool,
        keeps: bool,
        target: Target,
    },
    /// Pops a key, and jumps through the function's switch table of this number.
    Switch(u32),
    Call(Call),

    Wait,
    WaitForFrameEnd,
    /// Waits for a notify. The operand is the number of arguments that the following code takes, if that code then
    /// drops the rest.
    WaitTill(Option<u8>),
    /// Waits for a notify whose arguments match this many operands.
    WaitTillMatch(u8),
    /// Pops one of a notify's arguments into a local, which becomes undefined if none is left.
    Receive(Local),
    /// Pops an operand, if there is one.
    Discard,
    ClearOperands,
    Notify,
    EndOn,
}

/// A local's slot in the frame, or `None` if the function has not declared it. Slot 0 is `self`.
pub(crate) type Local = Option<std::num::NonZeroU8>;

/// The object that [`Op::Select`] puts in F: a global struct by its heap index, `self`, or a popped operand.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Selector {
    Global(u32),
    This,
    Operand,
}

/// The variable that [`Op::Refer`] puts in R.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Variable {
    Local(Local),
    Game,
    /// A field of the object in F, by its site.
    Field(u32),
    /// An element of the array in the variable that R refers to already. The key is popped.
    Element,
}

/// The destination of a jump, as an index into the function's instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) position: u32,
    /// Whether the loop guard counts the jump.
    pub(crate) is_back: bool,
}

/// A call instruction. `is_method` says that a receiver is on the stack, and `is_thread` that the call starts a new
/// thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    /// The number of the callee's link word, or `None` if the callee is a function pointer on the stack.
    pub(crate) import: Option<u32>,
    pub(crate) is_method: bool,
    pub(crate) is_thread: bool,
    /// The number of arguments that the file declares. The callee gets all that is above the marker.
    pub(crate) arguments: u8,
}

/// A decoded switch table. `otherwise` is the target for a key that matches no case.
pub(crate) struct Table {
    /// Each case's tag, value and target. The value is an int, or the number of a string's link word.
    pub(crate) cases: Vec<(Tag, u32, Target)>,
    pub(crate) otherwise: Target,
}

impl Op {
    /// Returns whether the instruction selects an object (in the register F) or a variable (in R) that the next one
    /// uses.
    pub(crate) fn feeds(self) -> bool {
        matches!(self, Self::Select { feeds: true, .. } | Self::Refer { feeds: true, .. })
    }

    /// Returns whether the instruction uses a field of the selected object, which is in the register F.
    pub(crate) fn uses_object(self) -> bool {
        matches!(
            self,
            Self::Field { .. }
                | Self::ClearField(_)
                | Self::Refer { variable: Variable::Field(_), .. }
        )
    }

    /// Returns whether the instruction uses the variable that has been selected for writing, which is in the register
    /// R.
    pub(crate) fn uses_reference(self) -> bool {
        matches!(
            self,
            Self::Store
                | Self::ClearElement
                | Self::Step(_)
                | Self::Refer { variable: Variable::Element, .. }
        )
    }

    /// Returns how many operands the instruction pops and pushes, if it writes no variable, keeps no operand, and
    /// always falls through. Returns `None` for any other instruction.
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
