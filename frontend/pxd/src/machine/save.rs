//! Saves and restores a machine's instances. A save identifies a function by its index among the file's bodies.

use hashbrown::HashMap;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{
    self, BAD_FRAME, BAD_SLOTS, SaveError, SavedFrame, SavedStrings, require,
};
use scriptlift_runtime::{StringId, SuspendedFrames};
use serde::{Deserialize, Serialize};

use super::schedule::InstanceData;
use super::{Instance, InstanceState, MAX_SLOTS, Stack, State};
use crate::Program;
use crate::analysis::Heights;
use crate::ops::Slot;
use crate::program::{Op, SIZE_WITH_WORD};

const KIND: &str = "a pxd machine";
/// The assumed maximum number of instances that another machine has started after it wrote a save.
const STARTED_AFTER_A_SAVE: u64 = 1 << 32;

/// The serialised state of a machine: its strings, the number for its next instance, and its live instances.
#[derive(Serialize, Deserialize)]
struct Saved {
    strings: SavedStrings,
    next_instance: u64,
    instances: Vec<SavedInstance>,
}

/// The serialised state of one live instance. `number` is its handle.
#[derive(Serialize, Deserialize)]
struct SavedInstance {
    number: u64,
    sleep: Sleep,
    frames: Vec<SavedFrame>,
    height: u32,
    /// Each slot's int and string. Slots above the height are saved too, since scripts can read them.
    slots: Vec<(i32, u32)>,
}

/// Whether a saved instance is awake, sleeps until a time in milliseconds, or sleeps until its trigger fires.
#[derive(Serialize, Deserialize)]
enum Sleep {
    Awake,
    Until(u64),
    UntilTriggered,
}

impl<H> State<H> {
    /// Serialises the live instances and their strings. Fails if a script is running.
    pub(crate) fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.core.require_idle()?;
        let mut strings = SavedStrings::default();
        let mut slot =
            |&Slot { int, text }: &Slot| (int, strings.add(text.0, self.strings.get(text)));
        let instance = |InstanceData { instance, state, stack, .. }: &InstanceData| {
            let written = stack
                .slots
                .iter()
                .rposition(|slot| slot.int != 0 || slot.text != StringId::default());
            SavedInstance {
                number: instance.to_bits(),
                sleep: match *state {
                    InstanceState::Asleep(wake) => Sleep::Until(wake),
                    InstanceState::Waiting => Sleep::UntilTriggered,
                    _ => Sleep::Awake,
                },
                frames: stack.frames.frames().iter().map(|&frame| frame.into()).collect(),
                height: stack.frames.height(),
                slots: stack.slots[..written.map_or(0, |last| last + 1)]
                    .iter()
                    .map(&mut slot)
                    .collect(),
            }
        };
        let instances = self.live_instance_data().map(instance).collect();
        let saved = Saved { strings, next_instance: self.next_instance, instances };
        Ok(save::write(KIND, &[self.program.fingerprint], &saved))
    }

    /// Replaces all instances by those of a save, after validating all of it, so an error changes nothing. Later
    /// instances get numbers past any that the saving machine may have given out, so that its handles cannot name them.
    pub(crate) fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.core.require_idle()?;
        let Saved { strings, next_instance, instances } =
            save::read(save, KIND, &[self.program.fingerprint])?;
        self.core.require_room_for(instances.len())?;
        let numbers =
            instances.iter().map(|instance| instance.number).chain([next_instance, 1 << 63]);
        require(numbers.is_sorted_by(|a, b| a < b), "its instances are out of order")?;

        let mut heap = self.strings.emptied();
        let mut heights = HashMap::new();
        let texts = strings.restore(self.core.limits(), |text| heap.add(text))?;
        let mut restored = Vec::new();
        for SavedInstance { number, sleep, frames, height, slots } in instances {
            let frames = SuspendedFrames::of(frames.into_iter().map(Frame::from).collect(), height);
            check_frames(&self.program, &frames, &mut heights)?;
            require(slots.len() <= MAX_SLOTS, BAD_SLOTS)?;
            let slots =
                slots.into_iter().map(|(int, string)| Ok(Slot { int, text: texts.get(string)? }));
            let body = frames.frames()[0].function;
            restored.push(InstanceData {
                instance: Instance::from_bits(number),
                body,
                state: match sleep {
                    Sleep::Awake => InstanceState::Ready,
                    Sleep::Until(wake) => InstanceState::Asleep(wake),
                    Sleep::UntilTriggered => InstanceState::Waiting,
                },
                allows_native: self.allows_native(body),
                stack: Stack { frames, slots: slots.collect::<Result<_, _>>()? },
            });
        }
        let own = self.instance_floor.max(self.next_instance);
        self.instance_floor = own.max(next_instance + STARTED_AFTER_A_SAVE);
        self.instances = restored;
        self.strings = heap;
        self.next_instance = next_instance;
        self.strings.make_all_old();
        self.may_have_waiters = true;
        Ok(())
    }
}

/// Checks that each restored frame is in a call of the next, and in code that can be compiled that it has the stack
/// height that the analysis has found. No more is needed, since every slot has both a valid int and a valid string.
/// `heights` caches each body's heights.
fn check_frames(
    program: &Program,
    parked: &SuspendedFrames,
    heights: &mut HashMap<u32, Heights>,
) -> Result<(), SaveError> {
    let frames = parked.frames();
    let is_program = |first: &Frame| {
        program.bodies.get(first.function as usize).is_some_and(|body| !body.is_function())
    };
    require(frames.first().is_some_and(|first| is_program(first) && first.base == 1), BAD_FRAME)?;
    let is_regular = program.analysis().verdicts[frames[0].function as usize].is_ok();

    for (index, frame) in frames.iter().enumerate() {
        let (position, top) = match frames.get(index + 1) {
            None => (frame.position, parked.height()),
            Some(callee) => {
                let call = frame.position.wrapping_sub(SIZE_WITH_WORD);
                let op = program.ops.get(call as usize);
                require(
                    matches!(op, Some(&Op::Call(function)) if function == callee.function),
                    BAD_FRAME,
                )?;
                (call, callee.base.wrapping_add(program.bodies[callee.function as usize].inputs()))
            }
        };
        if is_regular {
            let heights = heights
                .entry(frame.function)
                .or_insert_with(|| program.analysis().heights(program, frame.function));
            let height = heights.get(&position).ok_or(SaveError::Impossible(BAD_FRAME))?;
            require(top.checked_sub(frame.base) == Some(*height), BAD_SLOTS)?;
        }
    }
    Ok(())
}
