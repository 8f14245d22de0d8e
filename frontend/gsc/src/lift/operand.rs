//! What is known of a value at compile time.
//!
//! An [`Operand`] is a stack entry of the lifter's virtual stack. A [`Cell`] is a slot in memory. A [`View`] is either
//! of those together with its possible types, and is what type tests are emitted on.

use scriptlift_ssa::{BinaryOp, Builder, Comparison, Join, Place, Type, UnaryOp, Value};

use super::Lifter;
use super::cases::Tests;
use crate::heap::Key;
use crate::slot::{Tag, Types};

/// The types whose words are not handles.
const SCALARS: Types = Types::of(&[Tag::Undefined, Tag::Int, Tag::Float, Tag::Vector]);

/// A value on the virtual stack: where its tag and each of its three words are.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Operand([Word; 4]);

/// Where one word of a value is.
#[derive(Clone, Copy, PartialEq)]
enum Word {
    Value(Value),
    /// The word is in the operand's own stack slot.
    InSlot,
    /// The word is at another place in memory. Only the paths that need it load it, and most never need a vector's last
    /// two.
    At(Place),
    Unused,
}

/// A value, wherever it is, and the types that analysis allows it.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) types: Types,
    /// The tag and the three words. None of them is [`Word::InSlot`].
    words: [Word; 4],
}

/// A slot in memory, given by the place of its tag.
#[derive(Clone, Copy)]
pub(super) struct Cell(pub(super) Place);

/// Returns an SSA constant for a float.
pub(super) fn float(builder: &mut Builder, float: f32) -> Value {
    builder.constant(float.to_bits(), Type::F32)
}

impl Word {
    /// Returns the word as an SSA value of type `ty`, emitting a load or a bit cast if need be.
    fn read(self, builder: &mut Builder, ty: Type) -> Value {
        match self {
            Self::Value(value) if builder.type_of(value) == ty => value,
            Self::Value(value) => builder
                .unary(if ty == Type::F32 { UnaryOp::FromBits } else { UnaryOp::ToBits }, value),
            Self::At(place) => builder.load_as(place, ty),
            Self::InSlot | Self::Unused => builder.constant(0, ty),
        }
    }

    /// Replaces [`Word::InSlot`] by the actual place of that word, and leaves any other as it is.
    fn in_slot(self, place: Place) -> Self {
        if self == Self::InSlot { Self::At(place) } else { self }
    }
}

impl scriptlift_ssa::Operand for Operand {
    const IN_MEMORY: Self = Self([Word::InSlot; 4]);
    const SIZE: u32 = 16;

    fn words(self) -> impl IntoIterator<Item = Option<Value>> + use<> {
        self.0.map(|word| if let Word::Value(value) = word { Some(value) } else { None })
    }

    fn materialize(mut self, builder: &mut Builder) -> Self {
        for (word, ty) in self.0.iter_mut().zip([Type::I32, Type::I32, Type::F32, Type::F32]) {
            if let Word::At(_) = word {
                *word = Word::Value(word.read(builder, ty));
            }
        }
        self
    }

    fn merge(operands: &[Self], join: &mut Join<'_>) -> Self {
        Self(std::array::from_fn(|index| {
            let mut words = operands.iter().map(|operand| operand.0[index]);
            if words.clone().all(|word| word == operands[0].0[index]) {
                return operands[0].0[index];
            } else if words.clone().all(|word| matches!(word, Word::InSlot | Word::Unused)) {
                return Word::InSlot;
            }
            let known = words
                .find_map(|word| if let Word::Value(value) = word { Some(value) } else { None });
            let ty = known.map_or(Type::I32, |value| join.builder().type_of(value));
            Word::Value(join.value(|builder, path, slot| {
                operands[path].0[index].in_slot(slot.word(index)).read(builder, ty)
            }))
        }))
    }
}

impl Operand {
    /// Returns an operand with a constant tag and one word.
    pub(super) fn of(builder: &mut Builder, tag: Tag, word: Value) -> Self {
        Self([Word::Value(builder.word(tag as u32)), Word::Value(word), Word::Unused, Word::Unused])
    }

    /// Returns an operand with a constant tag, whose word is at a place that does not change.
    pub(super) fn at(builder: &mut Builder, tag: Tag, place: Place) -> Self {
        Self([Word::Value(builder.word(tag as u32)), Word::At(place), Word::Unused, Word::Unused])
    }

    /// Returns an operand whose tag is not a constant, and that is not a vector.
    pub(super) fn tagged(tag: Value, word: Value) -> Self {
        Self([Word::Value(tag), Word::Value(word), Word::Unused, Word::Unused])
    }

    /// Returns an operand whose tag is not a constant, and that may be a vector.
    pub(super) fn of_words(tag: Value, [x, y, z]: [Value; 3]) -> Self {
        Self([tag, x, y, z].map(Word::Value))
    }

    /// Returns an operand for a constant with this tag and first word. Undefined and a call's marker have no word.
    pub(super) fn constant(builder: &mut Builder, tag: Tag, word: u32) -> Self {
        let word = builder.constant(word, if tag == Tag::Float { Type::F32 } else { Type::I32 });
        let mut operand = Self::of(builder, tag, word);
        if matches!(tag, Tag::Undefined | Tag::Marker) {
            operand.0[1] = Word::Unused;
        }
        operand
    }

    /// Returns an operand for a vector with these three axes.
    pub(super) fn vector(builder: &mut Builder, [x, y, z]: [Value; 3]) -> Self {
        Self([builder.word(Tag::Vector as u32), x, y, z].map(Word::Value))
    }

    /// Returns a view of the operand, given its own stack slot and its possible types.
    pub(super) fn view(self, slot: Cell, types: Types) -> View {
        View { types, words: std::array::from_fn(|index| self.0[index].in_slot(slot.word(index))) }
    }
}

impl Cell {
    /// Returns the place of one 32-bit word of the slot: 0 is the tag, and 1 to 3 are the value.
    pub(super) fn word(self, index: usize) -> Place {
        Place { offset: self.0.offset + index as i32 * 4, ..self.0 }
    }

    /// Returns a view of the value in this slot, which is taken to have one of `types`.
    pub(super) fn view(self, types: Types) -> View {
        Operand([Word::InSlot; 4]).view(self, types)
    }

    /// Stores an operand that has been [loaded](View::loaded).
    pub(super) fn store(self, builder: &mut Builder, operand: Operand) {
        for (index, word) in operand.0.into_iter().enumerate() {
            if let Word::Value(value) = word {
                builder.store(self.word(index), value);
            }
        }
    }
}

impl View {
    /// Returns a view of a value of any type, of which only the tag and the first word are ever used.
    pub(super) fn of(tag: Value, word: Value) -> Self {
        Self { types: Types::ANY, words: Operand::tagged(tag, word).0 }
    }

    /// Makes the tag a constant if the value can have only one type. Guards must have made sure of its types.
    pub(super) fn with_constant_tag(mut self, builder: &mut Builder) -> Self {
        if self.types.0.is_power_of_two() {
            self.words[0] = Word::Value(builder.word(self.types.0.trailing_zeros()));
        }
        self
    }

    /// Returns the value's tag, if analysis knows it and it is not that of a handle. Analysis is never trusted for a
    /// handle, so that no frame from a save can make one out of a number.
    fn known_tag(self) -> Option<Tag> {
        [Tag::Undefined, Tag::Int, Tag::Float, Tag::Vector]
            .into_iter()
            .find(|&tag| self.types == tag.into())
    }

    /// Returns the value's tag as an SSA value, which is a constant if [`Self::known_tag`] knows it.
    pub(super) fn tag(self, builder: &mut Builder) -> Value {
        match self.known_tag() {
            Some(tag) => builder.word(tag as u32),
            None => self.words[0].read(builder, Type::I32),
        }
    }

    /// Returns the value's first word as an `i32`: an int, a float's bits or a handle.
    pub(super) fn word(self, builder: &mut Builder) -> Value {
        self.words[1].read(builder, Type::I32)
    }

    /// Returns whether the value is still to be read from `slot`, and so is that slot's value.
    pub(super) fn is_read_from(self, slot: Cell) -> bool {
        self.words[1] == Word::At(slot.word(1))
    }

    /// Returns the value's three words. The last two mean nothing unless it is a vector.
    pub(super) fn axes(self, builder: &mut Builder) -> [Value; 3] {
        [1, 2, 3].map(|index| self.words[index].read(builder, Type::I32))
    }

    /// Returns an operand that defers loading the value for as long as it can. The value must be in a local.
    pub(super) fn deferred(self, builder: &mut Builder) -> Operand {
        let mut words = self.words;
        if self.known_tag().is_some() {
            words[0] = Word::Value(self.tag(builder));
        }
        if !self.types.has(Tag::Vector) {
            words[2..].fill(Word::Unused);
        }
        Operand(words)
    }

    /// Returns an operand with all its words loaded, so that it can be stored in any slot.
    pub(super) fn loaded(self, builder: &mut Builder) -> Operand {
        let mut operand = self.deferred(builder);
        if matches!(operand.0[1], Word::At(_))
            && !self.types.meets(Types::ANY - Types::FLOAT - Types::VECTOR - Types::UNDEFINED)
        {
            operand.0[1] = Word::Value(operand.0[1].read(builder, Type::F32));
        }
        scriptlift_ssa::Operand::materialize(operand, builder)
    }

    /// Returns a condition that holds if the value has one of `types`.
    pub(super) fn is(self, builder: &mut Builder, types: impl Into<Types>) -> Value {
        let types = types.into();
        let bits = (self.types & types).0;
        if bits == 0 || self.types.is_within(types & SCALARS) {
            return builder.int((bits != 0).into());
        }
        let tag = self.tag(builder);
        let lowest = bits.trailing_zeros();
        match bits >> lowest {
            1 => builder.compare_const(Comparison::Eq, tag, lowest.into()),
            run if (run + 1).is_power_of_two() => {
                let offset = builder.binary_const(BinaryOp::Add, tag, -i64::from(lowest));
                builder.compare_const(Comparison::Ule, offset, run.ilog2().into())
            }
            _ => {
                let set = builder.word(bits.into());
                let shifted = builder.binary(BinaryOp::Sar, set, tag);
                builder.binary_const(BinaryOp::And, shifted, 1)
            }
        }
    }

    /// Returns a condition that holds if the value does not have this tag.
    pub(super) fn is_not(self, builder: &mut Builder, tag: Tag) -> Value {
        let is = self.is(builder, tag);
        builder.compare_const(Comparison::Eq, is, 0)
    }

    /// Tests that the value has one of `types`, and returns its first word. The path on which the test fails at run
    /// time is added to `tests`. Returns `None` if the value is known at compile time to have none of `types`, so that
    /// the caller should abandon the case that it is emitting.
    pub(super) fn require(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        types: impl Into<Types>,
    ) -> Option<Value> {
        let is = self.is(lifter, types);
        tests.require(lifter, is).map(|()| self.word(lifter))
    }

    /// Returns the value if it is an int that is known at compile time.
    pub(super) fn constant_int(self, builder: &mut Builder) -> Option<i64> {
        let Word::Value(word) = self.words[1] else { return None };
        if self.types == Types::INT { builder.as_const(word) } else { None }
    }

    /// Tests that the value is an int or a float, and returns it as a float. Returns `None` if the value is known at
    /// compile time to be neither.
    pub(super) fn as_number(self, lifter: &mut Lifter, tests: &mut Tests) -> Option<Value> {
        self.require(lifter, tests, Types::NUMBER)?;
        let int = self.word(lifter);
        let float = self.words[1].read(lifter, Type::F32);
        let converted = lifter.unary(UnaryOp::ToFloat, int);
        let is_int = View { types: self.types & Types::NUMBER, ..self }.is(lifter, Tag::Int);
        Some(lifter.select(is_int, converted, float))
    }

    /// Tests that the value is a vector, and returns its axes. Returns `None` if the value is known at compile time not
    /// to be a vector.
    pub(super) fn as_vector(self, lifter: &mut Lifter, tests: &mut Tests) -> Option<[Value; 3]> {
        self.require(lifter, tests, Tag::Vector)?;
        Some([1, 2, 3].map(|index| self.words[index].read(lifter, Type::F32)))
    }

    /// Returns a condition that holds if the value can be an array's key.
    pub(super) fn is_key(self, builder: &mut Builder) -> Value {
        let is_int = self.is(builder, Tag::Int);
        let is_string = self.is(builder, Tag::String);
        let word = self.word(builder);
        let offset = builder.binary_const(BinaryOp::Add, word, -i64::from(*Key::INTS.start()));
        let is_in_range = builder.compare_const(
            Comparison::Ule,
            offset,
            (Key::INTS.end() - Key::INTS.start()).into(),
        );
        builder.select(is_int, is_in_range, is_string)
    }
}
