//! Values and types as messages show them.

use std::fmt;

use scriptlift_runtime::Text;

use crate::heap::{Heap, Life};
use crate::ops::text::general;
use crate::slot::{Slot, Tag, Types};

/// The most bytes of a string that a message shows.
const BYTES_SHOWN: usize = 40;

/// What a message says of a value. It holds no handle, so it can outlive the value.
pub(crate) enum Described {
    Int(i32),
    Float(f32),
    /// The start of a string, and whether there is more.
    String(Text, bool),
    /// The name of any other type.
    Other(&'static str),
}

impl Described {
    /// Captures what a message shows of a value: a number, the start of a string, or else the name of its type.
    pub(crate) fn new(heap: &Heap, value: Slot) -> Self {
        match value.tag {
            Tag::Int => Self::Int(value.word.cast_signed()),
            Tag::Float => Self::Float(f32::from_bits(value.word)),
            Tag::String => {
                let text = heap.strings.get(value.word);
                Self::String(text[..text.len().min(BYTES_SHOWN)].into(), text.len() > BYTES_SHOWN)
            }
            _ => Self::Other(heap.type_name(value)),
        }
    }
}

impl fmt::Display for Described {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => write!(f, "int {int}"),
            Self::Float(float) => write!(f, "float {}", general(*float)),
            Self::String(start, false) => write!(f, "string \"{start}\""),
            Self::String(start, true) => write!(f, "string \"{start}\"..."),
            Self::Other(name) => f.write_str(name),
        }
    }
}

impl Heap {
    /// Returns the name of a value's type, which tells structs and entities apart.
    pub(crate) fn type_name(&self, value: Slot) -> &'static str {
        if value.tag != Tag::Object {
            return value.tag.name();
        }
        match self.objects[value.word].life {
            Life::Struct => "struct",
            Life::Entity => "entity",
            Life::Removed | Life::Gone => "removed entity",
        }
    }
}

impl Tag {
    const OF_VALUES: [Self; 11] = [
        Self::Int,
        Self::Float,
        Self::Vector,
        Self::String,
        Self::Localized,
        Self::Hash,
        Self::Function,
        Self::Animation,
        Self::Object,
        Self::Array,
        Self::Undefined,
    ];

    /// Returns the type's name in messages.
    fn name(self) -> &'static str {
        match self {
            Self::Undefined | Self::Marker => "undefined",
            Self::Int => "int",
            Self::Float => "float",
            Self::Vector => "vector",
            Self::String => "string",
            Self::Localized => "istring",
            Self::Hash => "hash",
            Self::Function => "function",
            Self::Animation => "animation",
            Self::Object => "object",
            Self::Array => "array",
        }
    }
}

/// Shows the types as alternatives: `int, float or string`.
impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> =
            Tag::OF_VALUES.into_iter().filter(|&tag| self.has(tag)).map(Tag::name).collect();
        match names.split_last() {
            Some((last, others @ [_, ..])) => write!(f, "{} or {last}", others.join(", ")),
            _ => f.write_str(&names.concat()),
        }
    }
}
