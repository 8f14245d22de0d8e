//! Printing, assertions, the loop guard, and functions by name.

use scriptlift_runtime::Text;

use super::{Invocation, Outcome};
use crate::cause::Cause;
use crate::heap::Heap;
use crate::ops::text;
use crate::slot::{Slot, Tag};
use crate::{FaultKind, work};

/// Returns the text that `print` writes for a value.
fn shown(heap: &Heap, value: Slot) -> Text {
    match value.tag {
        Tag::Localized => heap.strings.get(value.word).into(),
        _ => text::of(heap, value).unwrap_or_else(|_| heap.type_name(value).into()),
    }
}

/// Implements `print` and `println`: passes the texts of all the arguments, followed by `end`, to the host's callback.
pub(super) fn print(call: &mut Invocation<'_, '_>, end: &[u8]) -> Outcome {
    let heap = &call.exec.world().heap;
    let mut line = Text::default();
    call.add_work(work::HOST_CALL);
    for value in call.all() {
        call.add_work(work::STRING + work::of_text(heap, value));
        line.push(&shown(heap, value));
    }
    line.push(end);
    call.exec.hooks.print(&call.exec.execution.registers.recorder, &line);
    Ok(Slot::UNDEFINED)
}

/// Implements `assert`: fails if the first argument is 0, with the second as the message.
pub(super) fn assert(call: &mut Invocation<'_, '_>) -> Outcome {
    if call.int(0)? == 0 { fail(call, 1) } else { Ok(Slot::UNDEFINED) }
}

/// Reports a failed assertion, with the text of the argument at index `message` if that has any.
pub(super) fn fail(call: &mut Invocation<'_, '_>, message: u32) -> Outcome {
    let message = call.text_or_key(message).ok();
    call.exec.error(FaultKind::Assertion, move |_| Cause::Assertion(message));
    Ok(Slot::UNDEFINED)
}

/// Implements `resettimeout`: gives scripts the full number of backward jumps again before a loop is taken to be
/// infinite.
pub(super) fn reset_loop_guard(call: &mut Invocation<'_, '_>) -> Outcome {
    let world = call.exec.world_mut();
    world.jumps_left = world.loop_guard;
    Ok(Slot::UNDEFINED)
}

/// Implements `getfunction`, which looks a function up by its module's path and its name. Mods test the result, so a
/// missing function gives undefined and is no error.
pub(super) fn get_function(call: &mut Invocation<'_, '_>) -> Outcome {
    let program = call.exec.program;
    let function = program.function_in(&call.text(0)?, &call.text(1)?);
    call.add_work(work::ALLOCATION + program.modules.len());
    Ok(function.map_or(Slot::UNDEFINED, |function| Slot::new(Tag::Function, function.0)))
}

/// Implements `replacefunc`: sends later calls of the first argument, a function, to the second.
pub(super) fn replace_function(call: &mut Invocation<'_, '_>) -> Outcome {
    let old = call.word(0, Tag::Function)?;
    let new = call.word(1, Tag::Function)?;
    call.exec.world_mut().redirect(old, new);
    Ok(Slot::UNDEFINED)
}

/// Implements `disabledetouronce`: lets the next call of a function that `replacefunc` has redirected reach the
/// function itself.
pub(super) fn bypass_once(call: &mut Invocation<'_, '_>) -> Outcome {
    let function = call.word(0, Tag::Function)?;
    call.exec.world_mut().bypass_once(function);
    Ok(Slot::UNDEFINED)
}
