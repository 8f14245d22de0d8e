//! What a host function can ask about its call.

use crate::borrowed::{Keep, give, sl_bytes};
use crate::handle::{Daedalus, I76, Pathologic, Pxd, Vm, each_vm, sl_machine};
use crate::status::{Failure, SL_ERROR_MISMATCH, found, sl_status};
use crate::value::{FromC, ToC, sl_value, sl_values};

/// A script's call of the host.
#[derive(Default)]
#[repr(C)]
pub struct sl_call {
    /// What the script has called.
    pub(crate) name: sl_bytes,
    /// Daedalus: the index of its symbol.
    pub(crate) symbol: u32,
    /// The instance that is calling, if `has_instance`.
    pub(crate) instance: u64,
    pub(crate) has_instance: bool,
    pub(crate) is_method: bool,
    /// A method's receiver. In GSC it is otherwise the caller's `self`.
    pub(crate) receiver: sl_value,
    /// All the others, whatever the signature. PxdScript cannot tell.
    pub(crate) arguments: sl_values,
    /// Pathologic: whether the native has given `SL_WAIT`, and is called again. If so: the state that it
    /// gave, the seconds that have passed, and whether the wait ends whatever it gives now.
    pub(crate) is_poll: bool,
    pub(crate) state: u64,
    pub(crate) seconds: f32,
    pub(crate) is_cancelled: bool,
}

pub(crate) trait Describe: Vm {
    fn arguments(call: &Self::Call, keep: &mut Keep) -> sl_values;
    /// All but the arguments.
    fn describe(call: &Self::Call, keep: &mut Keep) -> sl_call;
}

impl Describe for Daedalus {
    fn arguments(call: &Self::Call, keep: &mut Keep) -> sl_values {
        keep.values(call.argument_refs())
    }

    fn describe(call: &Self::Call, keep: &mut Keep) -> sl_call {
        sl_call {
            name: keep.text(call.name()),
            symbol: call.function().index(),
            ..sl_call::default()
        }
    }
}

impl Describe for I76 {
    fn arguments(call: &Self::Call, keep: &mut Keep) -> sl_values {
        keep.values(call.arguments().iter().copied())
    }

    fn describe(call: &Self::Call, keep: &mut Keep) -> sl_call {
        sl_call {
            name: keep.text(call.name()),
            instance: call.instance().index() as u64,
            has_instance: true,
            ..sl_call::default()
        }
    }
}

impl Describe for Pathologic {
    fn arguments(call: &Self::Call, keep: &mut Keep) -> sl_values {
        keep.values(call.arguments().map(|argument| call.get(argument)))
    }

    fn describe(call: &Self::Call, keep: &mut Keep) -> sl_call {
        let poll = call.poll().map(|poll| (poll.state, poll.seconds, poll.is_cancelled));
        let (state, seconds, is_cancelled) = poll.unwrap_or_default();
        sl_call {
            name: keep.text(call.name()),
            instance: call.instance().to_bits(),
            has_instance: true,
            is_method: call.receiver().is_some(),
            receiver: call.receiver().to_c(keep),
            is_poll: poll.is_some(),
            state,
            seconds,
            is_cancelled,
            ..sl_call::default()
        }
    }
}

impl Describe for Pxd {
    fn arguments(_: &Self::Call, _: &mut Keep) -> sl_values {
        sl_values::default()
    }

    fn describe(call: &Self::Call, keep: &mut Keep) -> sl_call {
        let instance = call.instance().map(|instance| instance.to_bits());
        sl_call {
            name: keep.text(call.name()),
            instance: instance.unwrap_or(0),
            has_instance: instance.is_some(),
            ..sl_call::default()
        }
    }
}

/// In a host function, its call.
#[unsafe(no_mangle)]
pub extern "C" fn sl_current_call(
    machine: Option<&sl_machine>,
    call: Option<&mut sl_call>,
) -> sl_status {
    each_vm!(machine, |view| {
        let current = view.call()?;
        give(call, |keep| sl_call {
            arguments: V::arguments(current, keep),
            ..V::describe(current, keep)
        })
    })
}

/// In a Pathologic native or override, writes an argument; a method's receiver does not count. In an
/// Interstate '76 override, writes what one refers to.
#[unsafe(no_mangle)]
pub extern "C" fn sl_set_argument(
    machine: Option<&sl_machine>,
    index: usize,
    value: sl_value,
) -> sl_status {
    each_vm!(machine, |view| {
        I76 => match view.call()?.set_argument(index, i32::from_c(&value)?) {
            true => Ok(()),
            false => Err(Failure::new(SL_ERROR_MISMATCH, "the argument is no reference of an override's")),
        },
        Pathologic => {
            let (call, value) = (view.call()?, scriptlift::pathologic::Value::from_c(&value)?);
            found(call.arguments().nth(index), "such argument").map(|argument| call.set(argument, value))
        },
    })
}
