//! The compile-time model of a stack entry.

use scriptlift_ssa::{Builder, Join, Place, Slot, Value};

use super::{CELLS, Lifter, register};
use crate::Type;
use crate::stack_entry::{Head, StackEntry};

/// What the lifter knows of one stack entry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    /// The stack entry is only in its slot in memory.
    InMemory,
    /// The stack entry's words are SSA values.
    Known(Words),
}

/// The SSA values of a stack entry's two words. `head` says what kind of entry it is (see [`Head`]), and `data` is the
/// value or what is referred to. The head is nearly always a constant, and then reading needs no tests.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Words {
    pub(super) head: Value,
    pub(super) data: Value,
    /// The result of reading the stack entry as an int, valid until something is written. It avoids the tests for a
    /// result that is a value on one path and a reference on another.
    pub(super) int: Option<Value>,
}

impl Words {
    /// Returns the two words in their order in memory.
    pub(super) fn words(self) -> [Value; 2] {
        [self.head, self.data]
    }

    /// Returns the word that says what kind of stack entry this is, if it is a compile-time constant.
    pub(super) fn known_head(self, builder: &Builder) -> Option<Head> {
        builder.as_const(self.head).map(|head| Head(head as u32))
    }

    /// Returns whether reading or writing the stack entry as `ty` may access a member. No member holds an object.
    pub(super) fn may_be_member(self, builder: &Builder, ty: Type) -> bool {
        let is_known_int = ty == Type::Int && self.int.is_some();
        ty != Type::Object
            && !is_known_int
            && self.known_head(builder).is_none_or(|head| head.is_member_of(ty))
    }
}

impl Operand {
    /// Creates an operand from the SSA values of a stack entry's two words.
    pub(super) fn new(head: Value, data: Value) -> Self {
        Self::Known(Words { head, data, int: None })
    }

    /// Returns the operand without its cached int, for use after a variable that it refers to may have changed.
    pub(super) fn after_write(self) -> Self {
        match self {
            Self::InMemory => self,
            Self::Known(words) => Self::new(words.head, words.data),
        }
    }

    /// Returns the SSA value of word 0 (the kind) or word 1 (the data), or `None` if the stack entry is only in memory.
    fn word(self, word: usize) -> Option<Value> {
        match self {
            Self::InMemory => None,
            Self::Known(words) => Some(words.words()[word]),
        }
    }

    /// Returns the stack entry's words as SSA values, and emits loads from `slot` if they are only in memory.
    fn load(self, builder: &mut Builder, slot: Slot) -> Words {
        match self {
            Self::Known(words) => words,
            Self::InMemory => Words {
                head: builder.load(slot.word(0)),
                data: builder.load(slot.word(1)),
                int: None,
            },
        }
    }

    /// Returns whether the stack entry can be read as an int without any test.
    fn is_plain_int(self, builder: &Builder) -> bool {
        let is_int = |head: Head| head.is_value_of(Type::Int) || head.is_cell_of(Type::Int);
        match self {
            Self::Known(words) => {
                words.int.is_some() || words.known_head(builder).is_some_and(is_int)
            }
            Self::InMemory => false,
        }
    }
}

impl scriptlift_ssa::Operand for Operand {
    const IN_MEMORY: Self = Self::InMemory;
    const SIZE: u32 = size_of::<StackEntry>() as u32;

    fn words(self) -> impl IntoIterator<Item = Option<Value>> + use<> {
        [0, 1].map(|word| self.word(word))
    }

    /// Returns what is still known of an operand once it has to be reloaded from `slot`. A result is whatever the
    /// callee or its override has left there, and an override's int is a value and not a reference.
    fn reload(self, builder: &mut Builder, slot: Slot, is_result: bool) -> Self {
        let head = match self {
            _ if is_result && self.is_plain_int(builder) => builder.word(Head::value(Type::Int).0),
            Self::Known(words) if !is_result && words.known_head(builder).is_some() => words.head,
            _ => return Self::InMemory,
        };
        let constant = self.word(1).filter(|&data| !is_result && builder.as_const(data).is_some());
        Self::new(head, constant.unwrap_or_else(|| builder.load(slot.word(1))))
    }

    fn merge(operands: &[Self], join: &mut Join<'_>) -> Self {
        let [head, data] = [0, 1].map(|word| match operands[0].word(word) {
            Some(same) if operands.iter().all(|operand| operand.word(word) == Some(same)) => same,
            _ => join.value(|builder, path, slot| operands[path].load(builder, slot).words()[word]),
        });
        let int = operands.iter().all(|operand| operand.is_plain_int(join.builder())).then(|| {
            join.value(|builder, path, slot| {
                let words = operands[path].load(builder, slot);
                words.int.unwrap_or_else(|| read_plain_int(builder, words))
            })
        });
        Self::Known(Words { head, data, int })
    }
}

/// Emits the read of a stack entry that is known to be an int value or a reference to an int variable.
fn read_plain_int(builder: &mut Builder, words: Words) -> Value {
    if words.known_head(builder) == Some(Head::value(Type::Int)) {
        return words.data;
    }
    let place = cell_place(builder, words.data);
    builder.load(place)
}

/// Returns the words of the stack entry `depth` below the top.
pub(super) fn peek(lifter: &mut Lifter, depth: u32) -> Words {
    let (operand, slot) = lifter.stack.peek(depth);
    operand.load(lifter, slot)
}

/// Returns the memory place of a cell, the word that stores one element of a variable. `index` must be known to be
/// valid.
pub(super) fn cell_place(builder: &mut Builder, index: Value) -> Place {
    let cells = builder.context_address(register!(cells));
    match builder.as_const(index) {
        Some(index) => Place::new(CELLS, cells, index as usize * 4),
        None => Place::new(CELLS, builder.element(cells, index, 4), 0).guarded(),
    }
}
