//! Typed slots, and the stack that operands are found on.

use std::fmt;

use scriptlift_runtime::StringId;

use crate::{FaultKind, Object};

/// The type of a slot, which is fixed when the slot is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Type {
    /// True or false.
    Bool = 1,
    /// An `i32`.
    Int,
    /// An `f32`.
    Float,
    /// UTF-16 code units.
    String,
    /// One of the host's objects, or null.
    Object,
    /// Three `f32`s.
    Vector,
}

impl Type {
    /// All types, in the order of their numbers in a file, which start at 1.
    pub(crate) const ALL: [Self; 6] =
        [Self::Bool, Self::Int, Self::Float, Self::String, Self::Object, Self::Vector];

    /// Returns the type's name in listings and messages.
    pub(crate) fn name(self) -> &'static str {
        ["bool", "int", "float", "string", "object", "vector"][self as usize - 1]
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A value with its type. The words that the type does not use hold arbitrary bits.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Slot {
    pub(crate) ty: Type,
    pub(crate) words: [u32; 3],
}

impl Slot {
    /// Returns a slot with a type's default value: false, zero, the empty string or null.
    #[inline]
    pub(crate) const fn new(ty: Type) -> Self {
        Self::of(ty, 0)
    }

    /// Returns a slot of type `ty` whose first word is `word`, and whose other words are 0.
    #[inline]
    const fn of(ty: Type, word: u32) -> Self {
        Self { ty, words: [word, 0, 0] }
    }

    /// Returns a copy that is made word by word, for the reason given at [`Self::assign`].
    #[inline(always)]
    pub(crate) fn copied(&self) -> Self {
        let mut copy = Self::new(self.ty);
        copy.assign(self);
        copy
    }

    /// Copies another slot's value and type, word by word. A slot has usually just been written that way, and one wide
    /// load of several recent narrow stores stalls the processor.
    #[inline(always)]
    pub(crate) fn assign(&mut self, value: &Self) {
        self.ty = value.ty;
        self.words[0] = value.words[0];
        if matches!(value.ty, Type::Object | Type::Vector) {
            self.words[1] = value.words[1];
            self.words[2] = value.words[2];
        }
    }

    /// Returns the value of a bool or an int slot as an `i32`.
    #[inline]
    pub(crate) fn int(self) -> i32 {
        self.words[0] as i32
    }

    /// Returns the value of a bool, an int or a float slot as an `f32`.
    #[inline]
    pub(crate) fn float(self) -> f32 {
        if self.ty == Type::Float { f32::from_bits(self.words[0]) } else { self.int() as f32 }
    }

    /// Returns the handle that a string slot holds. The slot's type is not checked.
    #[inline]
    pub(crate) fn text(self) -> StringId {
        StringId(self.words[0])
    }

    /// Returns the object that an object slot holds in its first two words, or `None` for null. The slot's type is not
    /// checked.
    #[inline]
    pub(crate) fn object(self) -> Option<Object> {
        Object::new(u64::from(self.words[1]) << 32 | u64::from(self.words[0]))
    }

    /// Returns a vector slot's x, y and z. The slot's type is not checked.
    #[inline]
    pub(crate) fn vector(self) -> [f32; 3] {
        self.words.map(f32::from_bits)
    }
}

/// Implements `From<Type>` for [`Slot`], for each row `name: Type => slot,`. The expression `slot` makes the slot from
/// the value called `name`.
macro_rules! slots_from {
    ($($value:ident: $from:ty => $slot:expr,)*) => {
        $(impl From<$from> for Slot {
            #[inline]
            fn from($value: $from) -> Self {
                $slot
            }
        })*
    };
}

slots_from! {
    truth: bool => Self::of(Type::Bool, truth.into()),
    int: i32 => Self::of(Type::Int, int as u32),
    float: f32 => Self::of(Type::Float, float.to_bits()),
    text: StringId => Self::of(Type::String, text.0),
    vector: [f32; 3] => Self { ty: Type::Vector, words: vector.map(f32::to_bits) },
    object: Option<Object> => {
        let id = object.map_or(0, Object::id);
        Self { ty: Type::Object, words: [id as u32, (id >> 32) as u32, 0] }
    },
}

/// A reference to an operand's slot. The stack slot `sN` is stored as -N, and the task variable `tN` as N.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SlotRef(pub(crate) i32);

impl SlotRef {
    pub(crate) const TOP: Self = Self(-1);
    /// A reference that lies outside every stack.
    pub(crate) const NOWHERE: Self = Self(i32::MAX);

    /// Returns whether this refers to a variable of the newest task, and not to a slot counted from the stack's top.
    #[inline]
    pub(crate) fn is_task(self) -> bool {
        self.0 >= 0
    }

    /// Returns the slot's index on a stack of this height, whose newest task's variables start at `task_base`. Fails if
    /// the slot is outside the stack.
    #[inline(always)]
    pub(crate) fn index(self, height: u32, task_base: u32) -> Result<usize, FaultKind> {
        let index = self.unchecked_index(height, task_base);
        if index < height { Ok(index as usize) } else { Err(FaultKind::Slot) }
    }

    /// Returns the slot's index on a stack with this height and task base. The index may be past the top.
    #[inline(always)]
    pub(crate) fn unchecked_index(self, height: u32, task_base: u32) -> u32 {
        if self.is_task() { task_base } else { height }.wrapping_add_signed(self.0)
    }
}

/// Displays the operand as a listing writes it.
impl fmt::Display for SlotRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NOWHERE => f.write_str("an operand"),
            Self(number @ 0..) => write!(f, "t{number}"),
            Self(number) => write!(f, "s{}", number.unsigned_abs()),
        }
    }
}

/// The destination of an operator's result, and the number of slots that the operator pops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    /// The slot in which the result is stored, or `None` if it is pushed.
    pub(crate) to: Option<SlotRef>,
    pub(crate) pops: u8,
}

/// A view of one instance's slots.
pub(crate) struct Stack<'a> {
    pub(crate) slots: &'a mut [Slot],
    pub(crate) height: u32,
    /// The index of the slot that holds the newest task's first variable.
    pub(crate) task_base: u32,
}

impl Stack<'_> {
    /// Returns the slot that an operand refers to, or a fault if that is outside the stack.
    #[inline(always)]
    pub(crate) fn get(&mut self, at: SlotRef) -> Result<&mut Slot, FaultKind> {
        Ok(&mut self.slots[at.index(self.height, self.task_base)?])
    }

    /// Returns the height that the stack would have after `count` pops, or a fault if it has too few slots.
    #[inline(always)]
    pub(crate) fn lowered(&self, count: u32) -> Result<u32, FaultKind> {
        self.height.checked_sub(count).ok_or(FaultKind::Slot)
    }
}
