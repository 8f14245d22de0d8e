//! The state that belongs to one instance, and the handle to an instance.

use std::collections::VecDeque;

use hashbrown::HashMap;
use scriptlift_runtime::abi::Frame;
use scriptlift_runtime::{ExecutionState, Storage, SuspendedFrames};

use super::natives::Waiting;
use super::objects::Held;
use crate::registers::Registers;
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
    /// The instance starts, or goes on from where its budget ran out.
    Ready,
    /// The instance polls the native that it waits for.
    Waiting,
    /// The instance does nothing, because it has come to its end.
    Ended,
    /// The instance does nothing, because a fault has stopped it.
    Faulted,
}

impl InstanceState {
    /// Returns whether the instance can still run, because it has neither ended nor faulted.
    #[inline]
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Ready | Self::Waiting)
    }
}

/// The state of one instance.
pub(crate) struct InstanceData {
    pub(crate) instance: Instance,
    pub(crate) state: InstanceState,
    /// Whether a run of the instance is in progress, possibly below nested runs.
    pub(super) is_running: bool,
    /// Whether the host has removed the instance. A running instance keeps its table entry until it stops.
    pub(super) is_removed: bool,

    /// Whether this is the innermost running instance. The execution state then holds its frames and its height.
    pub(super) is_current: bool,
    pub(super) frames: SuspendedFrames,
    /// The stack, which grows as it is used. The slots above the height hold arbitrary values.
    pub(super) slots: Storage<Slot>,
    pub(crate) globals: Box<[Slot]>,
    /// The tasks that have been entered, oldest first. There is always at least one.
    pub(super) tasks: Vec<Task>,
    /// The handlers that are active, oldest first.
    pub(super) interruptions: Vec<Interruption>,
    pub(super) waiting: Option<Waiting>,
    /// The events that were sent to the instance while it ran, each with its values.
    pub(super) queue: VecDeque<(u32, Vec<Value>)>,
    pub(super) held: Held,
}

/// A task that has been entered.
pub(crate) struct Task {
    pub(crate) index: u32,
    /// The index of the slot that holds the task's first variable.
    pub(super) base: u32,
    /// The number of frames that existed when the task was entered.
    pub(super) depth: u32,
    /// How many times each event has been disabled. An enabled event is absent.
    pub(crate) disabled: HashMap<u32, u64>,
}

/// The state that an active handler has interrupted.
pub(super) struct Interruption {
    /// The number of frames below the handler's.
    pub(super) depth: u32,
    /// The number of slots that were pushed as the handler's parameters.
    pub(super) parameters: u32,
    pub(super) waiting: Option<Waiting>,
}

impl InstanceData {
    /// Creates the state of an instance that is about to start the script's first function. Its globals and the first
    /// task's variables have their types' default values.
    pub(super) fn new(program: &Program, instance: Instance) -> Self {
        let function = program.entry_function;
        let variables = &program.tasks[program.entry_task as usize].variables;
        let position = program.functions[function as usize].start;
        let base = variables.len() as u32;
        Self {
            state: InstanceState::Ready,
            is_removed: false,
            frames: SuspendedFrames::new(Frame { function, position, base, extra: 0 }, base),
            slots: variables.iter().copied().map(Slot::new).collect::<Vec<_>>().into(),
            globals: program.globals.iter().map(|global| Slot::new(global.ty)).collect(),
            ..Self::vacant(program, instance)
        }
    }

    /// Returns the table entry for an instance that has been removed.
    pub(super) fn vacant(program: &Program, instance: Instance) -> Self {
        Self {
            instance,
            state: InstanceState::Ended,
            is_running: false,
            is_current: false,
            is_removed: true,
            frames: SuspendedFrames::default(),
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

    /// Returns the instance's slots that are in use, and its globals.
    pub(super) fn live_slots(
        &self,
        execution: &ExecutionState<Registers>,
    ) -> impl Iterator<Item = &Slot> + use<'_> {
        let height = if self.is_current { execution.height() } else { self.frames.height() };
        self.slots[..height as usize].iter().chain(&self.globals)
    }

    /// Returns the call depth at which the newest handler has returned, or 0 if no handler is active.
    #[inline]
    pub(super) fn floor(&self) -> u32 {
        self.interruptions.last().map_or(0, |handler| handler.depth)
    }

    /// Returns the newest task.
    #[inline]
    pub(crate) fn task(&self) -> &Task {
        self.tasks.last().expect("the first task is never left")
    }

    /// Drops all of the instance's state but its globals, once it will never run again.
    #[cold]
    pub(super) fn discard_stack(&mut self) {
        self.frames = SuspendedFrames::default();
        self.slots = Storage::default();
        self.queue = VecDeque::new();
        self.interruptions = Vec::new();
        self.waiting = None;
        self.tasks.truncate(1);
        self.tasks[0].disabled.clear();
    }
}
