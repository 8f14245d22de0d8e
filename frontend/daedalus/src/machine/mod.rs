//! A machine's state, and its implementation of the driver's [`Vm`] trait. The submodules execute whatever the
//! interpreter and native code leave to the machine: host calls, faults, collections and saves.

mod access;
mod call_outs;
mod collect;
mod detours;
mod entering;
mod exit_rate;
mod externals;
mod helpers;
mod locals;
mod raw;
mod record;
mod recovery;
mod replay;
mod save;
mod step;
mod traps;
mod underflow;
mod work;

use std::sync::Arc;

use scriptlift_common::TextBuffer;
use scriptlift_runtime::abi::{Address, ExitReason};
use scriptlift_runtime::{
    Assumption, Binding, Core, DirectImport, FaultPolicy, HostTable, Limits, Mode, Module, Pause,
    Slots, StackTrace, Vm, slots_by_frame,
};

pub(crate) use self::access::Accessors;
use self::access::HostStorage;
use self::detours::Detours;
use self::entering::OuterState;
use self::exit_rate::ExitWindow;
pub(crate) use self::externals::host_function;
use self::locals::Locals;
use self::raw::Raw;
pub(crate) use self::record::Action;
pub(crate) use self::replay::replay;
use self::traps::Traps;
#[cfg(feature = "lift")]
pub(crate) use self::{call_outs::NO_JUMP, helpers::HelperId};
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::memory::Memory;
use crate::program::{MAX_ARGUMENTS, Op, WITH_WORD};
use crate::registers::Registers;
use crate::stack_entry::{STACK_SIZE, StackEntry};
use crate::{FaultKind, Object, Operand, Program};

/// A host function. It finds its arguments in the registers. A failure is left pending in the host table, so that the
/// function's result fits in one processor register.
pub(crate) type HostFn<H> = dyn DirectImport<State<H>>;

/// The whole state of a machine. `H` is the host's own data.
#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) memory: Memory,
    /// Memory in which a host function or an accessor can build a string.
    pub(crate) spare_text: TextBuffer,
    stack: Box<[StackEntry; STACK_SIZE]>,
    /// The stack entries that have been saved for outer runs. They are roots for collections.
    outer_entries: Vec<StackEntry>,
    /// The number of frames that belong to the runs outside the innermost one.
    floor: u32,
    /// The highest base of a frame under the innermost run, if that run shares its stack with them. Otherwise 0.
    outer_base: u32,
    /// Whether the run that is ending keeps its changes to the stack.
    keeps_stack: bool,
    /// The state that the host had left between runs by raw access, while a run has it saved.
    idle_state: Option<OuterState>,
    /// Whether a function may return after it has popped stack entries that are its callers'.
    pub(crate) allows_underflow: bool,
    exit_window: ExitWindow,
    detours: Detours,
    /// A scratch vector for a collection's roots.
    roots: Vec<u32>,
    /// The objects that have been freed but not yet reported to the host, each with its tag.
    freed: Vec<(Object, u64)>,
    /// The cells' values at the host's last `mark_variables`. It is empty if there has been none.
    pub(crate) marked: Vec<u32>,

    /// The host functions. An import has the number of its routine.
    pub(crate) host: HostTable<HostFn<H>, Failure>,
    /// For each routine, 1 if a call of it reaches a host function. Native code reads this.
    bound: Vec<u32>,
    pub(crate) host_storage: HostStorage<H>,
    pub(crate) raw: Raw<H>,
    traps: Traps<H>,
    locals: Locals,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// Whether native code has been told which externals were unbound at the first run.
    has_run: bool,
    /// Whether a run can start at once: it is not the first, and the host has left nothing on the stack.
    is_ready_to_run: bool,
    pub(crate) on_fault: FaultPolicy<H, FaultKind>,
    /// The routine whose host function is running.
    pub(crate) calling: Option<u32>,
}

impl<H> State<H> {
    /// Creates the state of a machine whose variables have their initial values, with no objects and nothing bound.
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let mut memory = Memory::new(&program.layout);
        let bound = vec![0; program.routines.len()];
        let mut stack = Box::new([StackEntry::default(); STACK_SIZE]);
        let traps = Traps::new(&program);
        let registers = Registers {
            cells: Address::of_mut(&mut memory.cells),
            records: Address::default(),
            bound: Address::of(&bound),
            trapped: Address::of(&traps.flags),
            counts_objects: 0,
            current: 0,
            arguments: [0; MAX_ARGUMENTS],
        };
        let mut core = Core::new(module, registers, Limits::default(), Self::HELPERS);
        core.set_slots(Slots::of(&mut stack[..]));
        Self {
            core,
            data,
            memory,
            spare_text: TextBuffer::default(),
            stack,
            outer_entries: Vec::new(),
            floor: 0,
            outer_base: 0,
            keeps_stack: false,
            idle_state: None,
            allows_underflow: false,
            exit_window: ExitWindow::default(),
            detours: Detours::default(),
            roots: Vec::new(),
            freed: Vec::new(),
            marked: Vec::new(),
            host: HostTable::new(program.routines.len(), program.bodies as usize),
            bound,
            host_storage: HostStorage::default(),
            raw: Raw::default(),
            traps,
            locals: Locals::default(),
            on_break: Binding::default(),
            has_run: false,
            is_ready_to_run: false,
            on_fault: FaultPolicy::default(),
            calling: None,
            program,
        }
    }

    /// Pushes an entry on the data stack, and fails if the stack is full.
    #[inline]
    pub(crate) fn push(&mut self, entry: StackEntry) -> Result<(), FaultKind> {
        let height = self.core.height();
        *self.stack.get_mut(height as usize).ok_or(FaultKind::Overflow)? = entry;
        self.core.set_height(height + 1);
        Ok(())
    }

    /// Returns the data stack, from the bottom.
    pub(crate) fn entries(&self) -> &[StackEntry] {
        &self.stack[..self.core.height() as usize]
    }

    /// Returns the stack trace for the debugger, with the newest frame at the instruction that it has stopped at.
    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(true)
    }

    /// Returns the stack entries of one frame, for the debugger, or `None` if there is no such frame.
    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<Operand>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.stack[slots].iter().map(|&entry| self.operand(entry)).collect())
    }

    /// Returns the stack trace of the active calls. Each frame's position is just past a call, and is shown as that of
    /// the call. If `is_at_fault`, the newest frame's position is that of its current instruction, and is shown as it
    /// is.
    pub(crate) fn stack_trace(&self, is_at_fault: bool) -> StackTrace {
        let frames = self.core.frames().iter().rev().enumerate();
        self.core.stack_trace(frames.map(|(index, frame)| {
            (frame.function, frame.position - if index == 0 && is_at_fault { 0 } else { WITH_WORD })
        }))
    }
}

#[expect(unsafe_code, reason = "native code runs on this state")]
// SAFETY: the state is `repr(C)` with its core first. The stack, the cells and the flags never
// move. Whatever moves the records, or changes a flag or the record of an object that exists,
// invalidates the native frames. A record leads to storage with a word at every offset of its table.
unsafe impl<H> Vm for State<H> {
    type Registers = Registers;
    /// A fault of the instruction that the top frame is at.
    type Stop = Failure;

    const COMPUTES_FLOATS: bool = false;

    #[inline]
    fn core(&mut self) -> &mut Core<Registers> {
        &mut self.core
    }

    #[inline]
    fn interpret(&mut self, mode: Mode) -> Pause<Failure> {
        let Self { program, stack, memory, traps, .. } = self;
        let code = traps.code.as_ref().unwrap_or(&program.ops);
        let served = match self.core.interpret(mode, Interp { program, code, stack, memory }) {
            Pause::Handover => return self.hand_over(),
            Pause::Returned => return Pause::Returned,
            Pause::Stopped(Request::Fault(kind)) => Err(kind.into()),
            Pause::Stopped(Request::External(routine)) => self.call_host(routine),
            Pause::Stopped(Request::Step(call @ Op::Call(_))) => self.step_into(call),
            Pause::Stopped(Request::Step(op)) => match self.step(op) {
                Ok(()) if self.core.depth() == mode.floor() => return Pause::Returned,
                outcome => outcome,
            },
        };
        match served {
            Ok(()) => Pause::Handover,
            Err(failure) => Pause::Stopped(failure),
        }
    }

    #[inline]
    fn expose(&mut self) {
        self.core.registers.records = self.memory.objects.records.all.address();
    }

    #[inline]
    fn data_address(&self, _function: u32) -> Address {
        self.core.registers.cells
    }

    #[inline]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Failure> {
        match reason {
            ExitReason::Override => self.begin_special_call().err(),
            ExitReason::Host => self.host.take_failure(),
            _ => {
                self.exit_window.exits = self.exit_window.exits.saturating_add(1);
                // Without this assumption, the function calls out for such members and stays native.
                let may_recur = self.host_storage.has_callbacks() || self.memory.recorder.is_on();
                if reason == ExitReason::Member && may_recur {
                    self.core.invalidate(Assumption::DirectAccess(self.core.top().function));
                }
                self.host.take_failure()
            }
        }
    }

    #[inline]
    fn before_caller_resumes(&mut self) {
        self.restore_locals();
    }

    fn stop_for_debugger(&mut self) {
        self.raw.reading_at = Some(self.core.top().position);
        self.call_debugger();
        self.raw.reading_at = None;
    }
}
