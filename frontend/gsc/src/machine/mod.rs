//! A machine's state, and its side of the contract with the driver.
//!
//! [`State`] is the whole machine, and [`World`] is the part that does not depend on the host's type. The running
//! thread's frames and slots are in the execution state; every other thread is *parked* in a
//! [`ScriptThread`](crate::world::ScriptThread).
//!
//! An endon, the error policy or the budget can end frames of a thread that is in the middle of an instruction. Those
//! frames are then only *marked*, and are unwound when the instruction has finished. F and R are the VM's two
//! registers, which [`crate::script`] describes.

mod helpers;
mod hooks;
mod leaves;
mod record;
mod replay;
mod save;
mod schedule;

use std::convert::Infallible;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::TextBuffer;
use scriptlift_common::recording::Recorded;
use scriptlift_runtime::abi::{Address, ExitReason, Frame};
use scriptlift_runtime::{
    Binding, BoundFunction, Core, HostTable, Limits, Mode, Module, Pause, StackTrace, Text, Vm,
    lend, slots_by_frame,
};

#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
use self::hooks::{Callbacks, HostHooks};
pub(crate) use self::record::Action;
pub(crate) use self::replay::{recorded_program, replay};
use crate::cause::Complaint;
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{self, Exec, Interp};
use crate::slot::{Slot, Tag, Types};
use crate::world::{Done, Fatal, HostCall, Request, Route, World};
use crate::{Call, Program, Value, ValueRef, work};

/// The most frames that may be active by default, as in the game.
const CALL_DEPTH: u32 = 31;
/// The default limit on the number of threads.
const THREADS: usize = 1 << 18;
/// More slots than a regular function has operands. A `Room` side exit does not grow a stack that has this many free.
const MAX_ROOM: u32 = 1024;

/// The value in place of a builtin's number when the callee is a script function that the host has overridden.
const OVERRIDE: u32 = u32::MAX;

/// A host function as the machine calls it. It stores its result in the slot under its arguments, or reports its error.
pub(crate) type HostFn<H> = dyn Fn(&mut Call<H>) + Send + Sync;

/// The reason why a thread has stopped running, other than an ordinary return.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// The thread waits or starts another, as [`World::intent`] says.
    Yield,
    /// The thread's first function was overridden by the host, and has returned.
    Returned,
    /// The thread has been killed, or an endon has ended all its frames.
    Ended,
}

/// All the state of a machine whose host has data of type `H`.
#[repr(C)]
pub(crate) struct State<H> {
    pub(crate) core: Core<World>,
    pub(crate) program: Arc<Program>,
    pub(crate) data: H,
    pub(crate) callbacks: Callbacks<H>,
    /// The host functions, whose imports are the builtins. Each reports its own failure.
    pub(crate) host: HostTable<BoundFunction<HostFn<H>>, Infallible>,
    /// The types of the parameters of each builtin that the host has bound, by its name and whether it is a method.
    pub(crate) signatures: HashMap<(Text, bool), Box<[Types]>>,
    /// The innermost call of the host that is in progress.
    pub(crate) call: ActiveHostCall,
    /// The memory for the next string that a host function builds.
    pub(crate) spare_text: TextBuffer,
    /// The threads that are parked until a thread that they have started has waited or ended, outermost first.
    starters: Vec<u32>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// Whether a helper has ended the thread.
    has_ended: bool,
}

/// A call of a host function that is in progress.
#[derive(Clone, Copy, Default)]
pub(crate) struct ActiveHostCall {
    /// The builtin's number, or [`OVERRIDE`].
    pub(crate) builtin: u32,
    /// The index of the slot under the arguments, which reach to the top of the stack. It holds `self` or a marker.
    pub(crate) base: u32,
    /// The index of the slot of the host function's first parameter. For a method, that is the receiver's slot.
    pub(crate) first: u32,
}

impl<H> State<H> {
    /// Creates the state of a machine with no threads and nothing bound, under this VM's default limits.
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let mut limits = Limits::default();
        limits.call_depth = CALL_DEPTH;
        limits.instances = THREADS;
        let core = Core::new(module, World::new(&program), limits, Self::HELPERS);
        Self {
            core,
            data,
            callbacks: Callbacks::default(),
            host: HostTable::new(program.builtins.len(), program.functions.len()),
            signatures: HashMap::new(),
            call: ActiveHostCall::default(),
            spare_text: TextBuffer::default(),
            starters: Vec::new(),
            on_break: Binding::default(),
            has_ended: false,
            program,
        }
    }

    /// Returns the part of the state that does not depend on the host's type.
    #[inline(always)]
    pub(crate) fn world(&self) -> &World {
        &self.core.registers
    }

    /// Returns the part of the state that does not depend on the host's type, for writing.
    #[inline(always)]
    pub(crate) fn world_mut(&mut self) -> &mut World {
        &mut self.core.registers
    }

    /// Overrides a function with a host function, or gives it back its own code for `None`. Either ends any redirection
    /// of it.
    pub(crate) fn set_override(
        &mut self,
        function: u32,
        replacement: Option<BoundFunction<HostFn<H>>>,
    ) {
        let mut route = Route::new(&self.program, function);
        if replacement.is_some() {
            route.admits = 0;
        }
        self.world_mut().set_route(function, route);
        self.host.set_override(&mut self.core, function, replacement);
    }

    /// Calls `work` with the interpreter's view of the machine. The view has not loaded any frame.
    #[inline(always)]
    pub(crate) fn with_exec<R>(&mut self, work: impl FnOnce(&mut Exec<'_>) -> R) -> R {
        let (execution, limits) = self.core.execution_and_limits();
        work(&mut Exec::new(
            execution,
            limits,
            &self.program,
            &mut HostHooks(&mut self.data, &mut self.callbacks),
        ))
    }

    /// Calls `work` with the interpreter's view of the machine, with the top frame loaded.
    #[inline(always)]
    fn in_frame<R>(&mut self, work: impl FnOnce(&mut Exec<'_>) -> R) -> R {
        self.with_exec(
            #[inline(always)]
            |exec| {
                exec.enter_frame();
                work(exec)
            },
        )
    }

    /// Returns the stack trace at a breakpoint, where the top frame is before its instruction and the others are past
    /// theirs.
    pub(crate) fn trace_at_break(&self) -> StackTrace {
        let frames = self.core.frames().iter().rev().enumerate();
        self.core.stack_trace(frames.map(|(index, frame)| {
            self.program.site(frame.function, frame.position + u32::from(index == 0))
        }))
    }

    /// Returns the values in the slots of one frame at a breakpoint, or `None` if there is no such frame.
    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<Value>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.world().stack[slots].iter().map(|&slot| self.world().value_of(slot)).collect())
    }

    /// Returns whether the error policy or the budget has marked frames to end, and they can be unwound now because the
    /// next instruction does not use an object or a variable that the last has selected.
    #[inline(always)]
    fn must_unwind(&self) -> bool {
        let execution = &self.core;
        let threads = &self.world().threads;
        let may_be = threads.is_marked()
            && (self.callbacks.on_fault.is_set() || !execution.is_work_within_budget());
        may_be && {
            let frame = execution.top();
            !interp::is_fed(
                &self.program.functions[frame.function as usize].body.ops,
                frame.position,
            )
        }
    }

    /// Finishes an instruction by doing what it has requested, and then unwinds any marked frames. Returns an error if
    /// the thread stops running. The native frames are invalidated if the top frame changes.
    fn handle_request(&mut self, request: Request) -> Result<(), Stop> {
        let outcome = match request {
            Request::Yield => return Err(Stop::Yield),
            Request::Kill(fatal) => return Err(self.kill(fatal)),
            Request::Unwind => Ok(()),
            Request::Builtin => self.call_builtin(self.world().host_call),
            Request::Override => self.call_override(),
        };
        outcome.or_else(|request| self.handle_request(request))?;
        self.unwind()
    }

    /// Calls the host function of a builtin whose arguments are arranged on the stack, or reports that it is unbound.
    #[inline(always)]
    fn call_builtin(&mut self, HostCall { builtin, base }: HostCall) -> Done {
        self.call = ActiveHostCall { builtin, base, first: base + 1 };
        match lend(self, |state| state.host.import(builtin), Self::call_bound) {
            Some(()) => self.end_host_call(),
            None => self.call_unbound_builtin(),
        }
    }

    /// Calls the host function for a builtin or an override, which then [stores its result](Self::store_host_result).
    #[inline(always)]
    fn call_bound(&mut self, bound: &BoundFunction<HostFn<H>>) {
        if self.recorder().is_on() {
            self.record_bound_call();
        }
        (bound.function)(Call::of(self));
    }

    /// Ends a call of a builtin that the host has not bound: pops the arguments, reports the error, and pushes
    /// undefined.
    #[cold]
    #[inline(never)]
    fn call_unbound_builtin(&mut self) -> Done {
        self.core.set_height(self.call.base);
        self.in_frame(|exec| exec.unbound_builtin())
    }

    /// Calls the host function that overrides the top frame's function, and then pops that frame.
    fn call_override(&mut self) -> Done {
        let Frame { function, base, .. } = self.core.top();
        self.call = ActiveHostCall { builtin: OVERRIDE, base, first: base + 1 };
        lend(self, |state| state.host.override_of(function), Self::call_bound)
            .expect("it has been replaced");
        self.end_host_call()?;
        // A marked frame is unwound later, along with the others.
        if !self.world().threads.is_marked() {
            self.core.pop();
        }
        self.core.invalidate_native_frames();
        Ok(())
    }

    /// Pops the arguments of a host function that has returned, and counts its work.
    #[inline(always)]
    fn end_host_call(&mut self) -> Done {
        let top = self.call.base + 1;
        let count = self.core.height() - top;
        self.core.set_height(top);
        self.charge(work::HOST_CALL + count as usize * work::HOST_ARGUMENT);
        self.collect_if_due()
    }

    /// Counts [work] against the budget. Past it, the running thread's frames are marked to end.
    #[inline(always)]
    fn charge(&mut self, work: usize) {
        if !self.core.charge(work) {
            self.kill_for_work();
        }
    }

    /// Reports that errors and slow operations have used up the budget, and marks all the running thread's frames to
    /// end.
    #[cold]
    #[inline(never)]
    fn kill_for_work(&mut self) {
        self.in_frame(|exec| exec.kill_for_work());
    }

    /// Returns the name of the builtin, or of the overridden function, that the host call in progress is for.
    pub(crate) fn callee_name(&self) -> &Text {
        match self.program.builtins.get(self.call.builtin as usize) {
            Some((name, ..)) => name,
            None => &self.program.functions[self.core.top().function as usize].body.name,
        }
    }

    /// Returns the receiver of the host call in progress, or its caller's `self` if it has none.
    #[inline]
    pub(crate) fn receiver(&self) -> ValueRef<'_> {
        let world = self.world();
        match world.stack[self.call.base as usize] {
            Slot { tag: Tag::Marker, .. } => {
                world.value_ref_of(world.stack[self.core.top().base as usize])
            }
            receiver => world.value_ref_of(receiver),
        }
    }

    /// Returns the arguments of the host call in progress.
    #[inline]
    pub(crate) fn arguments(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        let world = self.world();
        let slots = &world.stack[self.call.base as usize + 1..self.core.height() as usize];
        slots.iter().map(|&slot| world.value_ref_of(slot))
    }

    /// Stores the result of the host call in progress in the slot under its arguments. A failure is reported instead,
    /// and the result is then undefined.
    #[inline(always)]
    pub(crate) fn store_host_result(&mut self, result: Result<Slot, Failure>) {
        match result {
            Ok(result) => {
                if self.recorder().is_on() {
                    self.record_result(result);
                }
                let base = self.call.base;
                self.world_mut().stack[base as usize].set(result);
            }
            Err(failure) => self.fail(failure, None),
        }
    }

    /// Ends the host call in progress with an error, and with undefined as its result. `complaint` has the index of the
    /// argument to blame, and what is wrong with it.
    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&mut self, failure: Failure, complaint: Option<(u32, Complaint)>) {
        self.record_host_answer(&failure);
        let name = self.callee_name().clone();
        let base = self.call.base;
        self.in_frame(|exec| {
            exec.error_from_host(failure.kind(), failure.cause().cloned(), |exec| {
                let arguments = &exec.world().stack[base as usize + 1..exec.height() as usize];
                exec.failed_builtin(&name, arguments.iter().copied(), complaint)
            })
        });
        self.world_mut().stack[base as usize] = Slot::UNDEFINED;
    }

    /// Unwinds the running thread's marked frames, if there are any. Their caller gets undefined as the result. Returns
    /// [`Stop::Ended`] if no frame is left.
    #[inline]
    fn unwind(&mut self) -> Result<(), Stop> {
        let (frames, World { threads, stack, .. }) = self.core.frames_and_registers();
        let running = threads.running;
        let Some(frames_to_keep) = threads[running].take_mark() else { return Ok(()) };
        let base = frames[frames_to_keep as usize].base;
        stack[base as usize] = Slot::UNDEFINED;
        let execution = &mut self.core;
        execution.unwind_to(frames_to_keep, base + 1);
        execution.invalidate_native_frames();
        if frames_to_keep == 0 { Err(Stop::Ended) } else { Ok(()) }
    }

    /// Reports a fatal error of the running thread, and clears the registers that hold the selected object and
    /// variable. The caller must end the thread.
    #[cold]
    fn kill(&mut self, fatal: Fatal) -> Stop {
        let world = self.world_mut();
        (world.selected, world.reference) = Default::default();
        self.in_frame(|exec| exec.report_fatal(fatal));
        // The thread ends whether or not this is within the budget.
        let _ = self.core.charge(work::of_error(self.core.frames().len()));
        Stop::Ended
    }
}

#[expect(unsafe_code, reason = "native code runs on this state")]
// SAFETY: the state is `repr(C)` with its core first. The helpers, the link words and the routes are
// placed once. The stack moves only where native frames are invalidated, as by a change of thread or
// of limits.
unsafe impl<H> Vm for State<H> {
    type Registers = World;
    type Stop = Stop;

    const INTERPRETS_OVERRIDES: bool = true;

    #[inline]
    fn core(&mut self) -> &mut Core<World> {
        &mut self.core
    }

    fn interpret(&mut self, mode: Mode) -> Pause<Stop> {
        self.expose();
        let hooks = &mut HostHooks(&mut self.data, &mut self.callbacks);
        let pause = match self.core.interpret(mode, Interp { program: &self.program, hooks }) {
            Pause::Handover if self.must_unwind() => Pause::Stopped(Request::Unwind),
            pause => pause,
        };
        match pause {
            Pause::Handover => Pause::Handover,
            Pause::Returned => Pause::Returned,
            Pause::Stopped(request) => match self.handle_request(request) {
                Err(stop) => Pause::Stopped(stop),
                Ok(()) if self.core.depth() == 0 => Pause::Returned,
                Ok(()) => Pause::Handover,
            },
        }
    }

    #[inline(always)]
    fn expose(&mut self) {
        let (execution, limits) = self.core.execution_and_limits();
        World::expose(execution, limits);
    }

    /// Returns the address of the link words of the function's module.
    #[inline(always)]
    fn data_address(&self, function: u32) -> Address {
        let world = self.world();
        Address::of(&world.links[world.routes[function as usize].links as usize..])
    }

    #[inline(always)]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        let (execution, limits) = self.core.execution_and_limits();
        match reason {
            ExitReason::Yield => Some(Stop::Yield),
            ExitReason::Room => {
                let room = execution.registers.stack.len() as u32;
                if room < execution.height() + MAX_ROOM {
                    // At its limit the stack stays as it is, and the interpreter continues.
                    World::grow(execution, limits, room + 1);
                }
                None
            }
            ExitReason::Miss => {
                let function = execution.top().function;
                let routine = &self.program.functions[function as usize];
                let module = &self.program.modules[routine.module as usize];
                let guided = module.part.script.guided_types(function - module.functions.start);
                self.core.count_miss(|allowed| routine.body.feedback.miss(allowed, guided));
                None
            }
            _ if std::mem::take(&mut self.has_ended) => Some(Stop::Ended),
            _ => (execution.depth() == 0).then_some(Stop::Returned),
        }
    }

    fn stop_for_debugger(&mut self) {
        self.call_debugger();
    }
}
