//! Values as traces show them.

use std::fmt;

use scriptlift_runtime::Bytecode;

use crate::{Store, Value};

/// The most elements or fields that are shown of one value.
const MAX_SHOWN: usize = 12;

/// Displays a list of values of a machine. The last field is the depth to which their fields and elements are shown.
pub(crate) struct Shown<'a, H>(pub(crate) &'a Store<H>, pub(crate) &'a [Value], pub(crate) u32);

impl<H> Shown<'_, H> {
    /// Writes the first few fields or elements as `key: value`, or `..` if the depth is used up.
    fn members(
        &self,
        f: &mut fmt::Formatter<'_>,
        members: impl Iterator<Item = (Value, Value)>,
    ) -> fmt::Result {
        let Some(depth) = self.2.checked_sub(1) else { return f.write_str("..") };
        members.take(MAX_SHOWN).enumerate().try_for_each(|(index, (key, value))| {
            write!(
                f,
                "{}{}: {}",
                if index == 0 { "" } else { ", " },
                Shown(self.0, &[key], 0),
                Shown(self.0, &[value], depth)
            )
        })
    }

    /// Writes one value, with its fields or elements as far as the depth allows.
    fn value(&self, f: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
        match value {
            Value::Undefined => f.write_str("undefined"),
            Value::Int(int) => write!(f, "{int}"),
            Value::Float(float) => write!(f, "{float:?}"),
            Value::Vector([x, y, z]) => write!(f, "({x:?}, {y:?}, {z:?})"),
            Value::String(text) => write!(f, "{text:?}"),
            Value::Localized(text) => write!(f, "&{text:?}"),
            Value::Hash(hash) => write!(f, "#{hash:08x}"),
            Value::Function(function) => write!(
                f,
                "::{}",
                scriptlift_runtime::Escaped(self.0.program().function_name(function.to_bits()))
            ),
            Value::Animation(animation) => write!(f, "%{}::{}", animation.tree, animation.name),
            Value::Object(object) => {
                match self.0.entity_number(*object) {
                    Some(number) => write!(f, "entity {number} {{")?,
                    None => f.write_str("{")?,
                }
                let fields = self.0.fields(*object).into_iter().flatten();
                self.members(f, fields.map(|(name, value)| (name.into(), value)))
                    .and_then(|()| f.write_str("}"))
            }
            Value::Array(array) => {
                f.write_str("[")?;
                self.members(f, self.0.entries(*array).into_iter().flatten())
                    .and_then(|()| f.write_str("]"))
            }
        }
    }
}

impl<H> fmt::Display for Shown<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.iter().enumerate().try_for_each(|(index, value)| {
            f.write_str(if index == 0 { "" } else { ", " }).and_then(|()| self.value(f, value))
        })
    }
}
