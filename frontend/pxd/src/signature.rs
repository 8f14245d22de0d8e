//! The types of host functions' parameters and results, and the form in which a result reaches the machine.

use std::fmt;

use crate::ops::{Field, Slot};

/// The type of a parameter or a result. Files do not store these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type(pub(crate) Field);

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Field::Int => "int",
            Field::Text => "string",
        })
    }
}

/// A host function's result, converted to a slot.
pub struct Raw(pub(crate) Slot);
