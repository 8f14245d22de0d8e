//! Saves and restores a mission in progress. A save identifies a function by the position of its start.

use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::save::{self, BAD_FRAME, BAD_SLOTS, SaveError, SavedFrame, require};
use scriptlift_runtime::{SuspendedFrames, in_default_float_mode};
use serde::{Deserialize, Serialize};

use super::schedule::InstanceData;
use super::{Instance, InstanceState, State};
use crate::Outcome;
use crate::analysis::SaveValidator;
use crate::guesses::UNWRITTEN;
use crate::memory::{QUEUE_ENTRIES, STACK_SLOTS};

const KIND: &str = "an i76 machine";
/// The current version of the save format. Version 1 is a [`Saved`]. In version 2 the time of the latest frame follows
/// that.
const VERSION: u32 = 2;

/// The serialised state of a machine, apart from the time of the latest frame.
#[derive(Serialize, Deserialize)]
struct Saved {
    cells: Vec<i32>,
    random: u32,
    is_slow: bool,
    /// Whether the mission is to be won, and when.
    ending: Option<(bool, f32)>,
    instances: Vec<SavedInstance>,
}

/// The serialised state of one instance. Only one that is alive has any data.
#[derive(Serialize, Deserialize)]
enum SavedInstance {
    Ended,
    Faulted,
    Live(Live),
}

/// The saved state of an instance that is alive.
#[derive(Serialize, Deserialize)]
struct Live {
    is_interrupted: bool,
    flag: i32,
    frames: Vec<SavedFrame>,
    height: u32,
    /// The stack up to its last written word, since scripts can read past its height. `queue` is saved in the same way.
    stack: Vec<i32>,
    queue: Vec<i32>,
    queued: u32,
}

/// Returns `words` without the unwritten ones at the end.
fn written(words: &[i32]) -> Vec<i32> {
    words[..words.iter().rposition(|&word| word != UNWRITTEN).map_or(0, |last| last + 1)].into()
}

impl<H> State<H> {
    /// Serialises the machine's state. Fails if a script is running.
    pub(crate) fn save(&self) -> Result<Vec<u8>, SaveError> {
        self.core.require_idle()?;
        let frame = |&frame: &Frame| SavedFrame {
            function: self.program.starts[frame.function as usize],
            ..frame.into()
        };
        let instance = |InstanceData { state, flag, frames, memory, .. }: &InstanceData| match state
        {
            InstanceState::Ended => SavedInstance::Ended,
            InstanceState::Faulted => SavedInstance::Faulted,
            InstanceState::Ready | InstanceState::Interrupted => SavedInstance::Live(Live {
                is_interrupted: *state == InstanceState::Interrupted,
                flag: *flag,
                frames: frames.frames().iter().map(frame).collect(),
                height: frames.height(),
                stack: written(&memory.stack),
                queue: written(&memory.queue),
                queued: memory.queued as u32,
            }),
        };
        let saved = Saved {
            cells: self.cells.to_vec(),
            random: self.core.registers.random,
            is_slow: self.is_slow,
            ending: self.ending.map(|(outcome, time)| (outcome == Outcome::Won, time)),
            instances: self.instances.iter().map(instance).collect(),
        };
        Ok(save::write_version(VERSION, KIND, &[self.program.fingerprint], &(saved, self.clock)))
    }

    /// Replaces the machine's state by that of a save, after validating all of it, so an error changes nothing. A save
    /// of version 1 has no time, and leaves the clock as it is.
    pub(crate) fn restore(&mut self, save: &[u8]) -> Result<(), SaveError> {
        self.core.require_idle()?;
        let (saved, clock) = match save::open(save, VERSION, KIND, &[self.program.fingerprint])? {
            (1, state) => (save::decode(state)?, self.clock),
            (_, state) => save::decode(state)?,
        };
        let Saved { cells, random, is_slow, ending, instances } = saved;
        let counts = (self.cells.len(), self.instances.len());
        require(
            (cells.len(), instances.len()) == counts,
            "it has other numbers of cells or machines",
        )?;

        let mut validator = SaveValidator::new(&self.program);
        let mut restored = Vec::new();
        for (saved, instance) in instances.into_iter().zip((0..).map(Instance)) {
            let mut instance_data =
                InstanceData::new(&self.program, instance, self.core.is_tiered());
            match saved {
                SavedInstance::Ended => instance_data.state = InstanceState::Ended,
                SavedInstance::Faulted => instance_data.state = InstanceState::Faulted,
                SavedInstance::Live(live) => {
                    self.restore_live(&mut instance_data, live)?;
                    validator.check(instance.0, &instance_data.frames, &instance_data.memory)?;
                }
            }
            restored.push(instance_data);
        }

        in_default_float_mode(|| self.set_clock(clock));
        self.cells.copy_from_slice(&cells);
        self.live = (0..restored.len() as u32).map(Instance).collect();
        self.instances = restored;
        self.is_slow = is_slow;
        self.core.registers.random = random;
        self.ending =
            ending.map(|(is_won, time)| (if is_won { Outcome::Won } else { Outcome::Lost }, time));
        Ok(())
    }

    /// Fills in `instance_data` from the saved state of a live instance, and checks all that the interpreter relies on.
    fn restore_live(&self, instance_data: &mut InstanceData, live: Live) -> Result<(), SaveError> {
        let Live { is_interrupted, flag, frames, height, stack, queue, queued } = live;
        let frame = |saved: &SavedFrame| {
            let function = self.program.starts.binary_search(&saved.function).ok()? as u32;
            (1..STACK_SLOTS).contains(&saved.base).then(|| Frame { function, ..(*saved).into() })
        };
        let frames: Vec<_> = frames.iter().map(frame).collect::<Option<_>>().unwrap_or_default();
        let callers = frames.split_last().map(|(_, callers)| callers);
        require(
            callers.is_some_and(|callers| callers.iter().all(|caller| caller.position > 0)),
            BAD_FRAME,
        )?;
        require(stack.len().max(height as usize) <= STACK_SLOTS as usize, BAD_SLOTS)?;
        require(queue.len().max(queued as usize) <= QUEUE_ENTRIES, "a queue is too long")?;

        let memory = &mut *instance_data.memory;
        memory.stack.fill(UNWRITTEN);
        memory.stack[..stack.len()].copy_from_slice(&stack);
        memory.queue[..queue.len()].copy_from_slice(&queue);
        memory.queued = queued as usize;
        instance_data.flag = flag;
        instance_data.frames = SuspendedFrames::of(frames, height);
        instance_data.state =
            if is_interrupted { InstanceState::Interrupted } else { InstanceState::Ready };
        Ok(())
    }
}
