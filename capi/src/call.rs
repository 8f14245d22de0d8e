//! The functions with which a host function inspects its call and writes its arguments.

use crate::borrowed::{Arena, give, sl_bytes};
use crate::handle::{Daedalus, I76, Pathologic, Pxd, Vm, each_vm, sl_machine};
use crate::status::{Failure, SL_ERROR_MISMATCH, found, sl_status};
use crate::value::{FromC, ToC, sl_value, sl_values};

/// A description of a script's call to a host function.
#[derive(Default)]
#[repr(C)]
pub struct sl_call {
    /// The name that the script has called.
    pub(crate) name: sl_bytes,
    /// In Daedalus, the index of the symbol that the script has called.
    pub(crate) symbol: u32,
    /// The instance that is calling, if `has_instance` is true.
    pub(crate) instance: u64,
    pub(crate) has_instance: bool,
    pub(crate) is_method: bool,
    /// The receiver, if `is_method` is true. Otherwise, in GSC, the caller's `self`.
    pub(crate) receiver: sl_value,
    /// All the arguments except the receiver, whatever the signature says. The list is empty in
    /// PxdScript, whose files do not say how many arguments a call has.
    pub(crate) arguments: sl_values,
    /// In Pathologic, whether this is a poll: the native has answered `SL_WAIT`, and is being
    /// called again. In a poll, `state` is the state that it answered with, `seconds` is the time
    /// that has passed, and `is_cancelled` says whether the wait ends whatever the native answers
    /// now.
    pub(crate) is_poll: bool,
    pub(crate) state: u64,
    pub(crate) seconds: f32,
    pub(crate) is_cancelled: bool,
}

/// A VM whose host calls can be described as an [`sl_call`].
pub(crate) trait Describe: Vm {
    /// Converts the arguments of a call to a list for C. The list and any text are stored in `arena`.
    fn arguments(call: &Self::Call, arena: &mut Arena) -> sl_values;
    /// Describes a call, apart from its arguments.
    fn describe(call: &Self::Call, arena: &mut Arena) -> sl_call;
}

impl Describe for Daedalus {
    fn arguments(call: &Self::Call, arena: &mut Arena) -> sl_values {
        arena.values(call.argument_refs())
    }

    fn describe(call: &Self::Call, arena: &mut Arena) -> sl_call {
        sl_call {
            name: arena.text(call.name()),
            symbol: call.function().index(),
            ..sl_call::default()
        }
    }
}

impl Describe for I76 {
    fn arguments(call: &Self::Call, arena: &mut Arena) -> sl_values {
        arena.values(call.arguments().iter().copied())
    }

    fn describe(call: &Self::Call, arena: &mut Arena) -> sl_call {
        sl_call {
            name: arena.text(call.name()),
            instance: call.instance().index() as u64,
            has_instance: true,
            ..sl_call::default()
        }
    }
}

impl Describe for Pathologic {
    fn arguments(call: &Self::Call, arena: &mut Arena) -> sl_values {
        arena.values(call.arguments().map(|argument| call.get(argument)))
    }

    fn describe(call: &Self::Call, arena: &mut Arena) -> sl_call {
        let poll = call.poll().map(|poll| (poll.state, poll.seconds, poll.is_cancelled));
        let (state, seconds, is_cancelled) = poll.unwrap_or_default();
        sl_call {
            name: arena.text(call.name()),
            instance: call.instance().to_bits(),
            has_instance: true,
            is_method: call.receiver().is_some(),
            receiver: call.receiver().to_c(arena),
            is_poll: poll.is_some(),
            state,
            seconds,
            is_cancelled,
            ..sl_call::default()
        }
    }
}

impl Describe for Pxd {
    fn arguments(_: &Self::Call, _: &mut Arena) -> sl_values {
        sl_values::default()
    }

    fn describe(call: &Self::Call, arena: &mut Arena) -> sl_call {
        let instance = call.instance().map(|instance| instance.to_bits());
        sl_call {
            name: arena.text(call.name()),
            instance: instance.unwrap_or(0),
            has_instance: instance.is_some(),
            ..sl_call::default()
        }
    }
}

/// Gets a description of the call in progress. Only a host function may call this.
#[unsafe(no_mangle)]
pub extern "C" fn sl_current_call(
    machine: Option<&sl_machine>,
    call: Option<&mut sl_call>,
) -> sl_status {
    each_vm!(machine, |view| {
        let current = view.call()?;
        give(call, |arena| sl_call {
            arguments: V::arguments(current, arena),
            ..V::describe(current, arena)
        })
    })
}

/// Writes the argument at `index` of the call in progress, in a Pathologic native or override. A
/// method's receiver is not counted. In an Interstate '76 override, it writes the value that the
/// argument refers to.
#[unsafe(no_mangle)]
pub extern "C" fn sl_set_argument(
    machine: Option<&sl_machine>,
    index: usize,
    value: sl_value,
) -> sl_status {
    each_vm!(machine, |view| {
        I76 => if view.call()?.set_argument(index, i32::from_c(&value)?) {
            Ok(())
        } else {
            Err(Failure::new(SL_ERROR_MISMATCH, "the argument is no reference of an override's"))
        },
        Pathologic => {
            let call = view.call()?;
            let value = scriptlift::pathologic::Value::from_c(&value)?;
            found(call.arguments().nth(index), "such argument").map(|argument| call.set(argument, value))
        },
    })
}
