//! Saves and restores a machine's instances. A save identifies a function by the position of its start.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{
    self, BAD_FRAME, BAD_SLOTS, SaveError, SavedFrame, SavedStrings, require,
};
use scriptlift_runtime::{StringId, SuspendedFrames};
use serde::{Deserialize, Serialize};

use super::inspect::SaveValidator;
use super::instance::{InstanceData, Interruption, Task};
use super::natives::Waiting;
use super::table::InstanceTable;
use super::{Instance, InstanceState, State};
use crate::program::Op;
use crate::slot::Slot;
use crate::{Object, Program, Type, Value, WideText};

const KIND: &str = "a pathologic machine";

/// The serialised state of a machine: its strings, its table of instances, and the indices in that table that are free.
#[derive(Serialize, Deserialize)]
struct Saved {
    strings: SavedStrings,
    /// Each table entry's generation, and its instance unless that has been removed.
    instances: Vec<(u32, Option<SavedInstance>)>,
    vacancies: Vec<u32>,
}

/// The serialised state of one instance. Its globals are kept even after it has stopped, since the host can still read
/// them.
#[derive(Serialize, Deserialize)]
struct SavedInstance {
    globals: Vec<SavedValue>,
    life: Life,
}

/// Whether a saved instance has stopped, and the state that it needs if it has not.
#[derive(Serialize, Deserialize)]
enum Life {
    Ended,
    Faulted,
    Live(Live),
}

/// The saved state of an instance that can still run.
#[derive(Serialize, Deserialize)]
struct Live {
    frames: Vec<SavedFrame>,
    slots: Vec<SavedValue>,
    tasks: Vec<SavedTask>,
    /// For each active handler: the number of frames below it, the number of its parameters, and the wait below it.
    interruptions: Vec<(u32, u32, Option<SavedWait>)>,
    wait: Option<SavedWait>,
    queue: Vec<(u32, Vec<Queued>)>,
}

/// A saved task that has been entered: its index in the program, the slot of its first variable, and the number of
/// frames when it was entered.
#[derive(Serialize, Deserialize)]
struct SavedTask {
    index: u32,
    base: u32,
    depth: u32,
    /// Each disabled event, and how many times it has been disabled.
    disabled: Vec<(u32, u64)>,
}

/// A saved wait. Its native is the one at its frame's position.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct SavedWait {
    state: u64,
    is_cancelled: bool,
}

/// A saved value. A string is stored as its number in the save's table of strings.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum SavedValue {
    Bool(bool),
    Int(i32),
    Float(f32),
    String(u32),
    /// The host's id, or 0 for null.
    Object(u64),
    Vector([f32; 3]),
}

/// A value of an event that has not been delivered.
#[derive(Serialize, Deserialize)]
enum Queued {
    Plain(SavedValue),
    String(Vec<u16>),
}

impl<H> State<H> {
    /// Serialises all instances. `id_of` returns the number under which one of the host's objects is saved. Fails if a
    /// script is running.
    pub(crate) fn save(
        &self,
        id_of: &mut dyn FnMut(&H, Object) -> u64,
    ) -> Result<Vec<u8>, SaveError> {
        self.core.require_idle()?;
        let mut strings = SavedStrings::default();
        let mut value = |slot: Slot| match slot.ty {
            Type::Bool => SavedValue::Bool(slot.int() != 0),
            Type::Int => SavedValue::Int(slot.int()),
            Type::Float => SavedValue::Float(slot.float()),
            Type::String => {
                SavedValue::String(strings.add(slot.text().0, self.strings.heap.get(slot.text())))
            }
            Type::Object => {
                SavedValue::Object(slot.object().map_or(0, |object| id_of(&self.data, object)))
            }
            Type::Vector => SavedValue::Vector(slot.vector()),
        };
        let instance = |instance_data: &InstanceData| {
            let saved = (!instance_data.is_removed).then(|| SavedInstance {
                globals: instance_data.globals.iter().copied().map(&mut value).collect(),
                life: match instance_data.state {
                    InstanceState::Ended => Life::Ended,
                    InstanceState::Faulted => Life::Faulted,
                    InstanceState::Ready | InstanceState::Waiting => {
                        Life::Live(describe(&self.program, instance_data, &mut value))
                    }
                },
            });
            (instance_data.instance.generation, saved)
        };
        let instances = self.instances.iter().map(instance).collect();
        let saved = Saved { strings, instances, vacancies: self.instances.vacancies.clone() };
        Ok(save::write(KIND, &[self.program.fingerprint], &saved))
    }

    /// Replaces all instances by those of a save, after validating all of it, so an error changes nothing. `object_of`
    /// returns the host's object for a saved number, or `None` to make it null.
    pub(crate) fn restore(
        &mut self,
        save: &[u8],
        object_of: &mut dyn FnMut(&H, u64) -> Option<Object>,
    ) -> Result<(), SaveError> {
        self.core.require_idle()?;
        let Saved { strings, instances, vacancies } =
            save::read(save, KIND, &[self.program.fingerprint])?;
        self.core.require_room_for(instances.len().saturating_sub(vacancies.len()))?;
        let mut is_vacant: Vec<_> = instances
            .iter()
            .map(|(generation, saved)| saved.is_none() && *generation < u32::MAX)
            .collect();
        let mut places = vacancies
            .iter()
            .map(|&index| is_vacant.get_mut(index as usize).is_some_and(std::mem::take));
        require(places.all(|is_vacant| is_vacant), "an instance's place is both free and taken")?;

        let mut heap = self.strings.heap.emptied();
        let texts = strings.restore(self.core.limits(), |text| {
            text.len().is_multiple_of(2).then(|| heap.add(text))
        })?;
        let mut slot = |value: SavedValue| {
            Ok(match value {
                SavedValue::Bool(truth) => truth.into(),
                SavedValue::Int(int) => int.into(),
                SavedValue::Float(float) => float.into(),
                SavedValue::String(number) => Slot::from(
                    texts
                        .get(number)?
                        .ok_or(SaveError::Impossible("a string has half a character"))?,
                ),
                SavedValue::Object(0) => Slot::new(Type::Object),
                SavedValue::Object(id) => object_of(&self.data, id).into(),
                SavedValue::Vector(vector) => vector.into(),
            })
        };

        let program = &*self.program;
        let mut restored = Vec::new();
        let mut validator = SaveValidator::new(program);
        for ((generation, saved), index) in instances.into_iter().zip(0..) {
            let mut instance_data = InstanceData::vacant(program, Instance { index, generation });
            if let Some(SavedInstance { globals, life }) = saved {
                instance_data.is_removed = false;
                instance_data.globals =
                    globals.into_iter().map(&mut slot).collect::<Result<_, _>>()?;
                let types = instance_data.globals.iter().map(|global| global.ty);
                require(
                    types.eq(program.globals.iter().map(|global| global.ty)),
                    "its globals have other types",
                )?;
                match life {
                    Life::Ended => {}
                    Life::Faulted => instance_data.state = InstanceState::Faulted,
                    Life::Live(live) => restore_live(program, &mut instance_data, live, &mut slot)
                        .and_then(|()| validator.check(&instance_data))?,
                }
            }
            restored.push(instance_data);
        }
        let mut instances = InstanceTable::new(program, restored, vacancies);
        instances.supersede(&self.instances);
        heap.make_all_old();
        self.strings.heap = heap;
        self.replace_instances(instances);
        Ok(())
    }
}

/// Converts an instance that can still run to its saved form. `value` converts one slot.
fn describe(
    program: &Program,
    instance_data: &InstanceData,
    value: &mut impl FnMut(Slot) -> SavedValue,
) -> Live {
    let frame = |&frame: &Frame| SavedFrame {
        function: program.functions[frame.function as usize].start,
        ..frame.into()
    };
    let wait = |Waiting { state, is_cancelled, .. }| SavedWait { state, is_cancelled };
    let task = |&Task { index, base, depth, ref disabled }| {
        let mut disabled: Vec<_> = disabled.clone().into_iter().collect();
        disabled.sort_unstable();
        SavedTask { index, base, depth, disabled }
    };
    let slots = instance_data.slots[..instance_data.frames.height() as usize]
        .iter()
        .copied()
        .map(&mut *value)
        .collect();
    let mut queued = |given: &Value| {
        given
            .plain()
            .map_or_else(|text| Queued::String(text.to_vec()), |slot| Queued::Plain(value(slot)))
    };
    Live {
        frames: instance_data.frames.frames().iter().map(frame).collect(),
        slots,
        tasks: instance_data.tasks.iter().map(task).collect(),
        interruptions: instance_data
            .interruptions
            .iter()
            .map(|under| (under.depth, under.parameters, under.waiting.map(wait)))
            .collect(),
        wait: instance_data.waiting.map(wait),
        queue: instance_data
            .queue
            .iter()
            .map(|(event, values)| (*event, values.iter().map(&mut queued).collect()))
            .collect(),
    }
}

/// Fills in `instance_data` from the saved state of an instance that can still run. `slot` converts one saved value.
fn restore_live(
    program: &Program,
    instance_data: &mut InstanceData,
    Live { frames, slots, tasks, interruptions, wait, queue }: Live,
    slot: &mut impl FnMut(SavedValue) -> Result<Slot, SaveError>,
) -> Result<(), SaveError> {
    let frame = |saved: &SavedFrame| {
        let function = program
            .functions
            .binary_search_by_key(&saved.function, |function| function.start)
            .ok()? as u32;
        Some(Frame { function, ..(*saved).into() })
    };
    let frames: Vec<_> =
        frames.iter().map(frame).collect::<Option<_>>().ok_or(SaveError::Impossible(BAD_FRAME))?;
    let waiting = |depth: u32, wait: Option<SavedWait>| {
        let op = frames
            .get(depth.wrapping_sub(1) as usize)
            .and_then(|frame| program.ops.get(frame.position as usize));
        match (wait, op) {
            (None, _) => Ok(None),
            (Some(SavedWait { state, is_cancelled }), Some(&Op::Native(site))) => {
                Ok(Some(Waiting {
                    native: program.sites[site as usize].native,
                    state,
                    is_cancelled,
                    is_cancelled_in_poll: false,
                }))
            }
            _ => Err(SaveError::Impossible("a frame waits where there is no native")),
        }
    };
    for (depth, parameters, wait) in interruptions {
        instance_data.interruptions.push(Interruption {
            depth,
            parameters,
            waiting: waiting(depth, wait)?,
        });
    }
    instance_data.waiting = waiting(frames.len() as u32, wait)?;
    instance_data.state =
        if instance_data.waiting.is_some() { InstanceState::Waiting } else { InstanceState::Ready };

    instance_data.slots = slots.into_iter().map(&mut *slot).collect::<Result<Vec<_>, _>>()?.into();
    require(instance_data.slots.len() <= super::MAX_SLOTS, BAD_SLOTS)?;
    instance_data.frames = SuspendedFrames::of(frames, instance_data.slots.len() as u32);
    let task = |SavedTask { index, base, depth, disabled }| Task {
        index,
        base,
        depth,
        disabled: disabled.into_iter().collect(),
    };
    instance_data.tasks = tasks.into_iter().map(task).collect();

    let mut value = |queued| match queued {
        Queued::String(units) => Ok(WideText::from(&units[..]).into()),
        Queued::Plain(saved) => {
            Value::of(slot(saved)?).map_err(|_: StringId| SaveError::Impossible(BAD_SLOTS))
        }
    };
    for (event, values) in queue {
        instance_data
            .queue
            .push_back((event, values.into_iter().map(&mut value).collect::<Result<_, _>>()?));
    }
    Ok(())
}
