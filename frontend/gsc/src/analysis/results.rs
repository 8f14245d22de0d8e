//! The types that an operator's result can have, given the types of its operands. An operator that can fail can give
//! undefined.

use crate::ops::{Binary, Unary};
use crate::slot::{Tag, Types};

const NONE: Types = Types::of(&[]);
const NUMERIC: Types = Types::of(&[Tag::Int, Tag::Float, Tag::Vector]);

impl Types {
    /// Returns whether the two sets have a type in common.
    pub(crate) fn meets(self, other: Self) -> bool {
        self & other != NONE
    }

    /// Returns whether this set is a subset of `other`.
    pub(crate) fn is_within(self, other: Self) -> bool {
        self - other == NONE
    }

    /// Returns this set if `condition` holds, and otherwise the empty set.
    fn only_if(self, condition: bool) -> Self {
        if condition { self } else { NONE }
    }
}

/// Returns the possible types of `container[key]`. A vector gives a float, a string gives a string, and an error gives
/// undefined.
pub(super) fn of_element(container: Types) -> Types {
    Types::ANY.only_if(container.has(Tag::Array))
        | Types::of(&[Tag::Float, Tag::String, Tag::Undefined])
}

/// Returns the possible types of a unary operator's result: int, and also undefined if the operand may have a type that
/// is an error.
pub(super) fn of_unary(operator: Unary, operand: Types) -> Types {
    let accepted = match operator {
        Unary::Truth | Unary::Not => Types::NUMBER,
        Unary::Complement => Types::INT,
        Unary::IsDefined => Types::ANY,
        Unary::Size => Types::ARRAY | Types::STRING | Types::OBJECT,
    };
    Types::INT | Types::UNDEFINED.only_if(!operand.is_within(accepted))
}

/// Returns the possible types of a binary operator's result, given those of its operands. They include undefined if the
/// operands may have types that are an error.
pub(super) fn of_binary(operator: Binary, left: Types, right: Types) -> Types {
    let both = left & right;
    let either = left | right;
    let are_numbers = left.meets(Types::NUMBER) && right.meets(Types::NUMBER);
    let floats = Types::FLOAT.only_if(are_numbers && either.has(Tag::Float));
    let (result, is_sure) = match operator {
        Binary::Add => {
            let texts = Types::STRING & either;
            (
                both & (Types::INT | Types::VECTOR) | floats | texts | left & Tag::Hash.into(),
                either.is_within(Types::NUMBER) || either == Types::VECTOR,
            )
        }
        Binary::Subtract | Binary::Multiply => {
            (both & Types::INT | floats | either & Types::VECTOR, either.is_within(NUMERIC))
        }
        Binary::Divide => {
            (Types::FLOAT.only_if(are_numbers) | either & Types::VECTOR, either.is_within(NUMERIC))
        }
        Binary::Remainder
        | Binary::And
        | Binary::Or
        | Binary::Xor
        | Binary::ShiftLeft
        | Binary::ShiftRight => (Types::INT, either == Types::INT),
        _ => (Types::INT, either.is_within(Types::NUMBER)),
    };
    result | Types::UNDEFINED.only_if(!is_sure)
}
