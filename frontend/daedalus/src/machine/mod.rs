//! A machine's state, and its side of the contract with the driver.

mod access;
mod churn;
mod collect;
mod entering;
mod externals;
mod helpers;
mod raw;
mod recovery;
mod save;
mod step;
mod underflow;
mod work;

use std::sync::Arc;

use scriptlift_runtime::abi::{Address, ExitReason};
use scriptlift_runtime::{
    Binding, Core, Limits, Mode, Module, Pause, Recovery, Slots, StackTrace, StringHeap, Vm,
    slots_by_frame,
};

pub(crate) use self::access::Accessors;
use self::access::Keepers;
use self::churn::Churn;
#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
use self::raw::Raw;
use crate::entry::{Entry, STACK_SIZE};
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{Interp, Request};
use crate::memory::Memory;
use crate::program::{MAX_ARGUMENTS, Op, WITH_WORD};
use crate::{Call, Fault, FaultKind, Operand, Program};

/// The registers that only this VM has.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Registers {
    pub(crate) cells: Address,
    /// The objects' records.
    pub(crate) records: Address,
    /// For each routine, a `u32` that is 1 if a call of it reaches a host function.
    pub(crate) bound: Address,
    /// The object whose members are pushed.
    pub(crate) current: u32,
    /// The arguments of the host call in progress, already read.
    pub(crate) arguments: [u32; MAX_ARGUMENTS],
}

/// A host function. It finds its arguments in the registers. A failure is left pending, so that its
/// result fits in one.
pub(crate) type HostFn<H> = dyn Fn(&mut Call<H>) -> Option<u32> + Send + Sync;
type FaultFn<H> = dyn FnMut(&mut H, &Fault) -> Recovery + Send;

#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<Registers>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) memory: Memory,
    pub(crate) strings: StringHeap,
    stack: Box<[Entry; STACK_SIZE]>,
    /// What the runs under a nested one will want back, kept where collections see it.
    shelved: Vec<Entry>,
    /// The frames that belong to the runs under the innermost one.
    floor: u32,
    churn: Churn,
    /// The cells as the host last marked them, or nothing.
    pub(crate) marked: Vec<u32>,

    /// For each routine.
    bindings: Vec<Binding<HostFn<H>>>,
    bound: Vec<u32>,
    pub(crate) keepers: Keepers<H>,
    pub(crate) raw: Raw<H>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    default: Binding<HostFn<H>>,
    /// Whether native code has been told which externals were unbound at the first run.
    has_run: bool,
    pub(crate) on_fault: Option<Box<FaultFn<H>>>,
    /// The routine whose host function is running.
    pub(crate) calling: Option<u32>,
    /// The fault that a host call has ended in.
    pub(crate) pending: Option<Failure>,
}

impl<H> State<H> {
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let (mut memory, bound) = (Memory::new(&program.layout), vec![0; program.routines.len()]);
        let mut stack = Box::new([Entry::default(); STACK_SIZE]);
        let registers = Registers {
            cells: Address::of_mut(&mut memory.cells),
            records: Address::default(),
            bound: Address::of(&bound),
            current: 0,
            arguments: [0; MAX_ARGUMENTS],
        };
        let mut core = Core::new(module, registers, Limits::default(), Self::HELPERS);
        core.set_slots(Slots::of(&mut stack[..]));
        Self {
            core,
            data,
            memory,
            strings: StringHeap::new(program.layout.strings.clone()),
            stack,
            shelved: Vec::new(),
            floor: 0,
            churn: Churn::default(),
            marked: Vec::new(),
            bindings: std::iter::repeat_with(Binding::default)
                .take(program.routines.len())
                .collect(),
            bound,
            keepers: Keepers::default(),
            raw: Raw::default(),
            on_break: Binding::default(),
            default: Binding::default(),
            has_run: false,
            on_fault: None,
            calling: None,
            pending: None,
            program,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: Entry) -> Result<(), FaultKind> {
        let height = self.core.height();
        *self.stack.get_mut(height as usize).ok_or(FaultKind::Overflow)? = entry;
        self.core.set_height(height + 1);
        Ok(())
    }

    /// The data stack, from the bottom.
    pub(crate) fn entries(&self) -> &[Entry] {
        &self.stack[..self.core.height() as usize]
    }

    pub(crate) fn trace_at_break(&self) -> StackTrace {
        self.stack_trace(true)
    }

    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<Operand>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.stack[slots].iter().map(|&entry| self.operand(entry)).collect())
    }

    /// The active calls. Each frame is just past a call, unless the newest `is_at_fault`.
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
        let Self { program, stack, memory, raw, .. } = self;
        let code = raw.code.as_ref().unwrap_or(&program.ops);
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
        served.map_or_else(Pause::Stopped, |()| Pause::Handover)
    }

    #[inline]
    fn expose(&mut self) {
        self.core.registers.records = Address::of(&self.memory.objects.records.all);
    }

    #[inline]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Failure> {
        match reason {
            ExitReason::Override => self.begin_special_call().err(),
            ExitReason::Host => self.pending.take(),
            _ => {
                self.churn.exits = self.churn.exits.saturating_add(1);
                None
            }
        }
    }

    fn stop_for_debugger(&mut self) {
        self.call_debugger();
    }
}
