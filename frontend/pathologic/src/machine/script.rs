//! One instance's own state.

use std::collections::VecDeque;

use hashbrown::HashMap;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Parked, Storage};

use super::Registers;
use super::natives::Waiting;
use super::objects::Held;
use crate::slot::Slot;
use crate::{Program, Value};

/// A handle to one running copy of a program. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    pub(super) index: u32,
    pub(super) generation: u32,
}

scriptlift_common::handle_bits!(Instance);

/// What an instance does when it is next run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceState {
    /// It starts, or goes on from where its budget ran out.
    Ready,
    /// It polls a native.
    Waiting,
    /// Nothing: it has come to its end.
    Ended,
    /// Nothing: a fault has stopped it.
    Faulted,
}

impl InstanceState {
    #[inline]
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Ready | Self::Waiting)
    }
}

pub(crate) struct Script {
    pub(crate) instance: Instance,
    pub(crate) state: InstanceState,
    /// Whether a run of it is in progress, perhaps under others.
    pub(super) is_running: bool,
    /// Whether the host has removed it. One that is running keeps its place until it stops.
    pub(super) is_removed: bool,

    /// Whether it is the innermost that runs. The registers then hold its frames and its height.
    pub(super) is_current: bool,
    pub(super) frames: Parked,
    /// They grow as they are used. Those above the height hold anything.
    pub(super) slots: Storage<Slot>,
    pub(crate) globals: Box<[Slot]>,
    /// Oldest first. There is always one.
    pub(super) tasks: Vec<Task>,
    /// The handlers that are active, oldest first.
    pub(super) interruptions: Vec<Interruption>,
    pub(super) waiting: Option<Waiting>,
    /// The events that were sent to it while it ran.
    pub(super) queue: VecDeque<(u32, Vec<Value>)>,
    pub(super) held: Held,
}

/// A task that has been entered.
pub(crate) struct Task {
    pub(crate) index: u32,
    /// The slot of its first variable.
    pub(super) base: u32,
    /// The frames that were there before it.
    pub(super) depth: u32,
    /// How often each event has been disabled, if at all.
    pub(crate) disabled: HashMap<u32, u64>,
}

/// What a handler runs on top of.
pub(super) struct Interruption {
    /// The frames under the handler's.
    pub(super) depth: u32,
    /// The slots that were pushed for it.
    pub(super) parameters: u32,
    pub(super) waiting: Option<Waiting>,
}

impl Script {
    pub(super) fn new(program: &Program, instance: Instance) -> Self {
        let (function, variables) =
            (program.entry_function, &program.tasks[program.entry_task as usize].variables);
        let (position, base) = (program.functions[function as usize].start, variables.len() as u32);
        Self {
            state: InstanceState::Ready,
            is_removed: false,
            frames: Parked::new(Frame { function, position, base, extra: 0 }, base),
            slots: variables.iter().copied().map(Slot::new).collect::<Vec<_>>().into(),
            globals: program.globals.iter().map(|global| Slot::new(global.ty)).collect(),
            ..Self::vacant(program, instance)
        }
    }

    /// One that has been removed.
    pub(super) fn vacant(program: &Program, instance: Instance) -> Self {
        Self {
            instance,
            state: InstanceState::Ended,
            is_running: false,
            is_current: false,
            is_removed: true,
            frames: Parked::default(),
            slots: Storage::default(),
            globals: Box::default(),
            tasks: vec![Task {
                index: program.entry_task,
                base: 0,
                depth: 0,
                disabled: HashMap::new(),
            }],
            interruptions: Vec::new(),
            waiting: None,
            queue: VecDeque::new(),
            held: Held::default(),
        }
    }

    /// The instance's slots that are in use, and its globals.
    pub(super) fn live_slots(
        &self,
        thread: &ExecutionState<Registers>,
    ) -> impl Iterator<Item = &Slot> + use<'_> {
        let height = if self.is_current { thread.height() } else { self.frames.height() };
        self.slots[..height as usize].iter().chain(&self.globals)
    }

    /// The depth at which the newest handler, or else the script, has returned.
    #[inline]
    pub(super) fn floor(&self) -> u32 {
        self.interruptions.last().map_or(0, |handler| handler.depth)
    }

    /// The newest task.
    #[inline]
    pub(crate) fn task(&self) -> &Task {
        self.tasks.last().expect("the first task is never left")
    }

    /// Drops all but its globals, once it will never run again.
    #[cold]
    pub(super) fn wind_up(&mut self) {
        (self.frames, self.slots, self.queue) = Default::default();
        (self.interruptions, self.waiting) = Default::default();
        self.tasks.truncate(1);
        self.tasks[0].disabled.clear();
    }
}
