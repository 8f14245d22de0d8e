//! The entries of the data stack. A *stack entry* is a value, or a reference that is read when it is popped. It has two
//! words: the *head* says what kind of entry it is, and the *data* is the value or what is referred to.

use std::fmt;

/// The capacity of the data stack, in stack entries.
pub(crate) const STACK_SIZE: usize = 2048;

/// The type of a value. A function is an int, the index of its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// A 32-bit signed integer.
    Int,
    /// A 32-bit float. Scripts only pass these on.
    Float,
    /// A string of bytes.
    Text,
    /// An object, or null.
    Object,
}

impl Type {
    /// All types, indexed by their discriminant.
    pub(crate) const ALL: [Self; 4] = [Self::Int, Self::Float, Self::Text, Self::Object];
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "string",
            Self::Object => "instance",
        })
    }
}

/// One entry of the data stack. Every value is a 32-bit word, in which 0 is the default of each type. Strings and
/// objects are handles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct StackEntry {
    pub(crate) head: Head,
    /// The value itself, the index of the cell that is referred to, or the object whose member is referred to. A
    /// reference to a cell that does not exist has `symbol << 8 | element` here.
    pub(crate) data: u32,
}

/// The word that says what kind a stack entry is. The low byte holds a type and flags. For a reference to a member, the
/// next byte is the element's index, and the upper two are the member's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Head(pub(crate) u32);

impl Head {
    const TYPE: u32 = 7;
    /// The type of a symbol that has no cells, such as a class.
    const UNTYPED: u32 = 7;
    const CELL: u32 = 1 << 3;
    const MEMBER: u32 = 1 << 4;
    const OUT_OF_RANGE: u32 = 1 << 5;
    const CONST: u32 = 1 << 6;
    /// The bits that decide how a stack entry is read.
    pub(crate) const READING: u32 = Self::CONST - 1;

    /// Returns the head of a stack entry that is itself a value of the type `ty`.
    pub(crate) const fn value(ty: Type) -> Self {
        Self(ty as u32)
    }

    /// Returns the head of a reference to an existing element of a writable variable of the type `ty`.
    pub(crate) const fn cell(ty: Type) -> Self {
        Self(ty as u32 | Self::CELL)
    }

    /// Returns the head (the word that gives a stack entry's kind) of a reference. With a `number` it refers to
    /// `element` of that member, and otherwise to a variable. `ty` is `None` for a symbol that holds no value, and
    /// `in_range` says whether the element exists. `is_const` marks the reference as one to a constant.
    pub(crate) fn reference(
        ty: Option<Type>,
        number: Option<u16>,
        element: u8,
        in_range: bool,
        is_const: bool,
    ) -> Self {
        let member = |number| Self::MEMBER | u32::from(element) << 8 | u32::from(number) << 16;
        Self(
            ty.map_or(Self::UNTYPED, |ty| ty as u32)
                | number.map_or(Self::CELL, member)
                | if in_range { 0 } else { Self::OUT_OF_RANGE }
                | if is_const { Self::CONST } else { 0 },
        )
    }

    /// Returns whether the stack entry's data is itself a value of the type `ty`. An int counts as a float, because a
    /// float literal is pushed as an int.
    #[inline]
    pub(crate) fn is_value_of(self, ty: Type) -> bool {
        self == Self::value(ty) || (ty == Type::Float && self == Self::value(Type::Int))
    }

    /// Returns whether the stack entry refers to an existing element of a variable, not a member, of the type `ty`.
    #[inline]
    pub(crate) fn is_cell_of(self, ty: Type) -> bool {
        self.0 & Self::READING == Self::cell(ty).0
    }

    /// Returns whether the stack entry refers to an element of a member of this type that exists.
    #[inline]
    pub(crate) fn is_member_of(self, ty: Type) -> bool {
        self.0 & Self::READING == ty as u32 | Self::MEMBER
    }

    /// Returns whether the stack entry refers to a variable or a member, as opposed to being a value.
    #[inline]
    pub(crate) fn is_reference(self) -> bool {
        self.0 & (Self::CELL | Self::MEMBER) != 0
    }

    /// Returns whether the stack entry refers to a member of an object.
    #[inline]
    pub(crate) fn is_member(self) -> bool {
        self.0 & Self::MEMBER != 0
    }

    /// Returns whether the stack entry refers to a symbol that is flagged constant.
    #[inline]
    pub(crate) fn is_const(self) -> bool {
        self.0 & Self::CONST != 0
    }

    /// Returns false if the stack entry refers past the end of an array, and otherwise true.
    pub(crate) fn is_in_range(self) -> bool {
        self.0 & Self::OUT_OF_RANGE == 0
    }

    /// Returns the stack entry's type, unless it refers to a symbol that holds no value.
    pub(crate) fn ty(self) -> Option<Type> {
        Type::ALL.get((self.0 & Self::TYPE) as usize).copied()
    }

    /// Returns whether the stack entry, or what it refers to, has exactly the type `ty`.
    pub(crate) fn has_type(self, ty: Type) -> bool {
        self.0 & Self::TYPE == ty as u32
    }

    /// Returns the number of the member that the stack entry refers to.
    #[inline]
    pub(crate) fn member(self) -> usize {
        (self.0 >> 16) as usize
    }

    /// Returns the index of the element, for a stack entry that refers to a member.
    #[inline]
    pub(crate) fn element(self) -> u32 {
        self.0 >> 8 & 0xff
    }
}

impl StackEntry {
    /// Creates a stack entry that is a value. `data` is an int, a float's bits, or the handle of a string or an object.
    #[inline]
    pub(crate) fn value(ty: Type, data: u32) -> Self {
        Self { head: Head::value(ty), data }
    }
}
