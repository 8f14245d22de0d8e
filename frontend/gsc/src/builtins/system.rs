//! Printing, assertions, dvars, and functions by name.

use scriptlift_runtime::{HostError, Text};

use super::{Invocation, Outcome};
use crate::heap::{ENTRY_BYTES, Heap, Life};
use crate::ops::text;
use crate::slot::{Slot, Tag};
use crate::{FaultKind, hash};

/// What `print` writes for a value.
fn shown(heap: &Heap, value: Slot) -> Text {
    let word = match value.tag {
        Tag::Localized => return heap.strings.get(value.word).into(),
        Tag::Array => "array",
        Tag::Function => "function",
        Tag::Animation => "animation",
        Tag::Hash => "hash",
        Tag::Object => match heap.objects[value.word].life {
            Life::Struct => "struct",
            Life::Entity => "entity",
            Life::Removed | Life::Gone => "removed entity",
        },
        _ => "undefined",
    };
    text::of(heap, value).unwrap_or_else(|_| word.into())
}

pub(super) fn print(call: &mut Invocation<'_, '_>, end: &[u8]) -> Outcome {
    let mut line = Text::default();
    call.all().into_iter().for_each(|value| line.push(&shown(call.heap(), value)));
    line.push(end);
    call.exec.hooks.print(&line);
    Ok(Slot::UNDEFINED)
}

/// Reports a failed assertion, with the text of one argument if it has any.
pub(super) fn fail(call: &mut Invocation<'_, '_>, message: u32) -> Outcome {
    let message = call.text(message).ok();
    call.exec
        .error_with(FaultKind::Assertion, &|| Some(HostError::new(message.as_ref()?.to_string())));
    Ok(Slot::UNDEFINED)
}

pub(super) fn dvar(call: &mut Invocation<'_, '_>) -> Result<Text, FaultKind> {
    let name = call.get(0).expect(Tag::Hash).or_else(|_| call.text(0).map(hash))?;
    let own = call.exec.hooks.dvar(name);
    Ok(own.or_else(|| call.exec.world().dvars.get(&name).cloned()).unwrap_or_default())
}

pub(super) fn dvar_floats<const N: usize>(
    call: &mut Invocation<'_, '_>,
) -> Result<[f32; N], FaultKind> {
    let text = dvar(call)?;
    let mut words = text.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    Ok(std::array::from_fn(|_| words.next().map_or(0.0, text::to_float)))
}

pub(super) fn set_dvar(call: &mut Invocation<'_, '_>) -> Outcome {
    let (name, value) = (hash(call.text(0)?), call.text(1)?);
    call.heap().charge(ENTRY_BYTES + value.len());
    call.exec.world_mut().dvars.insert(name, value);
    Ok(Slot::UNDEFINED)
}

/// Mods test the result, so a function that is not there is no error.
pub(super) fn get_function(call: &mut Invocation<'_, '_>) -> Outcome {
    let function = call.exec.program.function_in(&call.text(0)?, &call.text(1)?);
    Ok(function.map_or(Slot::UNDEFINED, |function| Slot::new(Tag::Function, function.0)))
}

pub(super) fn replace_function(call: &mut Invocation<'_, '_>) -> Outcome {
    let (old, new) = (call.get(0).expect(Tag::Function)?, call.get(1).expect(Tag::Function)?);
    call.exec.world_mut().routes[old as usize].target = new;
    Ok(Slot::UNDEFINED)
}
