//! Reading and writing dvars: the game's settings, which are strings known by the hash of a name.

use scriptlift_runtime::Text;

use super::{Invocation, Outcome, maths};
use crate::ops::text;
use crate::slot::{Slot, Tag};
use crate::{FaultKind, hash, work};

/// Returns the hash of the dvar (a named setting of the game) that the first argument names. That argument may be a
/// hash already.
fn name(call: &Invocation<'_, '_>) -> Result<u32, FaultKind> {
    match call.get(0) {
        Slot { tag: Tag::Hash, word, .. } => Ok(word),
        _ => call.with_text(0, |name| hash(name)),
    }
}

/// Returns the value of the dvar (a named setting of the game) that the first argument names: the host's if it has one,
/// and otherwise the VM's own.
pub(super) fn text(call: &mut Invocation<'_, '_>) -> Result<Text, FaultKind> {
    let name = name(call)?;
    let hosts = call.exec.hooks.dvar(&call.exec.execution.registers.recorder, name);
    let value = hosts.or_else(|| call.exec.world().dvars.get(&name).cloned()).unwrap_or_default();
    call.add_work(work::HOST_CALL + value.len());
    Ok(value)
}

/// Implements `getdvar`: returns, as a string, the game setting that the first argument names.
pub(super) fn get(call: &mut Invocation<'_, '_>) -> Outcome {
    let value = text(call)?;
    Ok(call.heap().string(&value))
}

/// Implements `getdvarint`: returns the game setting that the first argument names, parsed as an int.
pub(super) fn get_int(call: &mut Invocation<'_, '_>) -> Outcome {
    Ok(text::to_int(&text(call)?).into())
}

/// Parses the first `N` floats of the game setting that the first argument names, which are separated by spaces.
/// Missing ones are 0.
pub(super) fn floats<const N: usize>(call: &mut Invocation<'_, '_>) -> Result<[f32; N], FaultKind> {
    let value = text(call)?;
    call.add_work(N * work::STRING);
    let mut words = value.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    Ok(std::array::from_fn(|_| words.next().map_or(0.0, text::to_float)))
}

/// Sets the dvar (a named setting of the game) that the first argument names to what `value` makes of the second.
pub(super) fn set(
    call: &mut Invocation<'_, '_>,
    value: fn(&Invocation<'_, '_>) -> Result<Text, FaultKind>,
) -> Outcome {
    let name = name(call)?;
    let value = value(call)?;
    call.exec.world_mut().set_dvar(name, value);
    Ok(Slot::UNDEFINED)
}

/// Converts the second argument of `setdvarbool` to the text to store: "0" for zero, and otherwise "1".
pub(super) fn truth(call: &Invocation<'_, '_>) -> Result<Text, FaultKind> {
    Ok(if maths::to_float(call, 1)? != 0.0 { "1" } else { "0" }.into())
}

/// Converts the second argument of `setdvarint` to an int, and returns that in decimal.
pub(super) fn int(call: &Invocation<'_, '_>) -> Result<Text, FaultKind> {
    Ok(itoa::Buffer::new().format(maths::to_int(call, 1)?).into())
}

/// Converts the second argument of `setdvarfloat` to a float, and formats that as C's `%g` does.
pub(super) fn float(call: &Invocation<'_, '_>) -> Result<Text, FaultKind> {
    call.add_work(work::FLOAT_TEXT);
    Ok(text::general(maths::to_float(call, 1)?).into())
}
