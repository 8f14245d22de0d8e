//! A machine's state, and its side of the contract with the driver.

mod events;
mod fields;
mod helpers;
mod hooks;
mod leaves;
mod lists;
mod record;
mod replay;
mod routes;
mod save;
mod schedule;
mod strand;
mod threads;
mod world;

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

pub(crate) use self::events::{Intent, Yield};
pub(crate) use self::fields::{FieldAccess, Location};
#[cfg(feature = "lift")]
pub(crate) use self::helpers::HelperId;
pub(crate) use self::hooks::Hooks;
use self::hooks::{Callbacks, Hooked};
pub(crate) use self::record::Action;
pub(crate) use self::replay::{recorded_program, replay};
pub(crate) use self::routes::Route;
pub(crate) use self::strand::{Status, Strand, Wants};
pub(crate) use self::threads::{Registration, Registrations, Threads};
pub(crate) use self::world::{HostCall, LAYOUT, LOOP_GUARD, World};
use crate::cause::Complaint;
use crate::fault::Failure;
use crate::host::BreakFn;
use crate::interp::{self, Done, Exec, Fatal, Interp, Request};
use crate::slot::{Slot, Tag, Types};
use crate::{Call, Program, Value, ValueRef, work};

/// The most frames that may be active, as in the game.
const CALL_DEPTH: u32 = 31;
const THREADS: usize = 1 << 18;
/// More slots than a regular function has operands. Beyond them, room is no reason to grow a stack.
const MAX_ROOM: u32 = 1024;

/// In place of a builtin's number, for a function that the host has replaced.
const OVERRIDE: u32 = u32::MAX;

/// It stores its result under its arguments, or reports its error.
pub(crate) type HostFn<H> = dyn Fn(&mut Call<H>) + Send + Sync;

/// What ends a stretch of running, apart from a return.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    Yield,
    /// The thread's first function was the host's, and has returned.
    Returned,
    /// The thread has been killed, or an endon has ended all its frames.
    Ended,
}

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
    pub(crate) call: Caller,
    /// The memory for the next string that a host function builds.
    pub(crate) spare_text: TextBuffer,
    /// The threads that are in the middle of starting the running one.
    starters: Vec<u32>,
    pub(crate) on_break: Binding<BreakFn<H>>,
    /// Whether a helper has ended the thread.
    has_ended: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Caller {
    /// The builtin's number, or [`OVERRIDE`].
    pub(crate) builtin: u32,
    /// The slot under the arguments, which reach to the top of the stack. It has `self`, or else a marker.
    pub(crate) base: u32,
    /// The slot of the first parameter, which may be `self`.
    pub(crate) first: u32,
}

impl<H> State<H> {
    pub(crate) fn new(module: &Module<Program>, data: H) -> Self {
        let program = module.program().clone();
        let mut limits = Limits::default();
        (limits.call_depth, limits.instances) = (CALL_DEPTH, THREADS);
        let core = Core::new(module, World::new(&program), limits, Self::HELPERS);
        Self {
            core,
            data,
            callbacks: Callbacks::default(),
            host: HostTable::new(program.builtins.len(), program.functions.len()),
            signatures: HashMap::new(),
            call: Caller::default(),
            spare_text: TextBuffer::default(),
            starters: Vec::new(),
            on_break: Binding::default(),
            has_ended: false,
            program,
        }
    }

    #[inline(always)]
    pub(crate) fn world(&self) -> &World {
        &self.core.registers
    }

    #[inline(always)]
    pub(crate) fn world_mut(&mut self) -> &mut World {
        &mut self.core.registers
    }

    /// Lends the machine out as the interpreter sees it, with no frame taken up.
    #[inline(always)]
    pub(crate) fn with_exec<R>(&mut self, work: impl FnOnce(&mut Exec<'_>) -> R) -> R {
        let (thread, limits) = self.core.execution_and_limits();
        work(&mut Exec::new(
            thread,
            limits,
            &self.program,
            &mut Hooked(&mut self.data, &mut self.callbacks),
        ))
    }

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

    pub(crate) fn trace_at_break(&self) -> StackTrace {
        let frames = self.core.frames().iter().rev().enumerate();
        self.core.stack_trace(frames.map(|(index, frame)| {
            self.program.site(frame.function, frame.position + u32::from(index == 0))
        }))
    }

    pub(crate) fn values_at_break(&self, frame: usize) -> Option<Vec<Value>> {
        let slots = slots_by_frame(self.core.frames(), 0..self.core.height()).nth(frame)?;
        Some(self.world().stack[slots].iter().map(|&slot| self.world().value_of(slot)).collect())
    }

    /// Whether the error policy or the budget has ended frames, and the statement in progress has let go of F and R.
    #[inline(always)]
    fn is_cut_short(&self) -> bool {
        let (thread, threads) = (&self.core, &self.world().threads);
        let may_be = threads.is_marked()
            && (self.callbacks.on_fault.is_set() || !thread.is_work_within_budget());
        may_be && {
            let frame = thread.top();
            !interp::is_fed(
                &self.program.functions[frame.function as usize].body.ops,
                frame.position,
            )
        }
    }

    /// Finishes an instruction. It invalidates the native frames if the top frame changes.
    fn serve(&mut self, request: Request) -> Result<(), Stop> {
        let outcome = match request {
            Request::Yield => return Err(Stop::Yield),
            Request::Kill(fatal) => return Err(self.kill(fatal)),
            Request::Unwind => Ok(()),
            Request::Builtin => self.call_builtin(self.world().host_call),
            Request::Override => self.call_override(),
        };
        outcome.or_else(|request| self.serve(request))?;
        self.unwind()
    }

    #[inline(always)]
    fn call_builtin(&mut self, HostCall { builtin, base }: HostCall) -> Done {
        self.call = Caller { builtin, base, first: base + 1 };
        match lend(self, |state| state.host.import(builtin), Self::call_bound) {
            Some(()) => self.end_host_call(),
            None => self.call_unbound_builtin(),
        }
    }

    /// Calls the host function for a builtin or an override, which then [settles](Self::settle) the call.
    #[inline(always)]
    fn call_bound(&mut self, bound: &BoundFunction<HostFn<H>>) {
        if self.recorder().is_on() {
            self.record_bound_call();
        }
        (bound.function)(Call::of(self));
    }

    #[cold]
    #[inline(never)]
    fn call_unbound_builtin(&mut self) -> Done {
        self.core.set_height(self.call.base);
        self.in_frame(|exec| exec.unbound_builtin())
    }

    fn call_override(&mut self) -> Done {
        let Frame { function, base, .. } = self.core.top();
        self.call = Caller { builtin: OVERRIDE, base, first: base + 1 };
        lend(self, |state| state.host.override_of(function), Self::call_bound)
            .expect("it has been replaced");
        self.end_host_call()?;
        // Otherwise the frame goes with the others that are marked.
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

    #[cold]
    #[inline(never)]
    fn kill_for_work(&mut self) {
        self.in_frame(|exec| exec.kill_for_work());
    }

    /// The name of the builtin, or of the replaced function, that the host's call in progress is for.
    pub(crate) fn callee_name(&self) -> &Text {
        match self.program.builtins.get(self.call.builtin as usize) {
            Some((name, ..)) => name,
            None => &self.program.functions[self.core.top().function as usize].body.name,
        }
    }

    /// The receiver of the host's call in progress, or else its caller's `self`.
    #[inline]
    pub(crate) fn receiver(&self) -> ValueRef<'_> {
        let world = self.world();
        match world.stack[self.call.base as usize] {
            Slot { tag: Tag::Marker, .. } => world.lend(world.stack[self.core.top().base as usize]),
            receiver => world.lend(receiver),
        }
    }

    /// The arguments of the host's call in progress.
    #[inline]
    pub(crate) fn arguments(&self) -> impl ExactSizeIterator<Item = ValueRef<'_>> {
        let world = self.world();
        let slots = &world.stack[self.call.base as usize + 1..self.core.height() as usize];
        slots.iter().map(|&slot| world.lend(slot))
    }

    /// Ends the host's call that is in progress.
    #[inline(always)]
    pub(crate) fn settle(&mut self, result: Result<Slot, Failure>) {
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

    /// Ends the host's call in progress with an error, and with undefined as its result.
    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&mut self, failure: Failure, complaint: Option<(u32, Complaint)>) {
        self.record_host_answer(&failure);
        let (name, base) = (self.callee_name().clone(), self.call.base);
        self.in_frame(|exec| {
            exec.error_from_host(failure.kind(), failure.cause().cloned(), |exec| {
                let arguments = &exec.world().stack[base as usize + 1..exec.height() as usize];
                exec.failed_builtin(&name, arguments.iter().copied(), complaint)
            })
        });
        self.world_mut().stack[base as usize] = Slot::UNDEFINED;
    }

    /// Ends the running thread's frames that an endon has marked, and any thread that has none.
    #[inline]
    fn unwind(&mut self) -> Result<(), Stop> {
        let (frames, World { threads, stack, .. }) = self.core.frames_and_registers();
        let running = threads.running;
        let Some(spared) = threads[running].take_mark() else { return Ok(()) };
        let base = frames[spared as usize].base;
        stack[base as usize] = Slot::UNDEFINED;
        let thread = &mut self.core;
        thread.unwind_to(spared, base + 1);
        thread.invalidate_native_frames();
        if spared == 0 { Err(Stop::Ended) } else { Ok(()) }
    }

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
        let hooks = &mut Hooked(&mut self.data, &mut self.callbacks);
        let pause = match self.core.interpret(mode, Interp { program: &self.program, hooks }) {
            Pause::Handover if self.is_cut_short() => Pause::Stopped(Request::Unwind),
            pause => pause,
        };
        match pause {
            Pause::Handover => Pause::Handover,
            Pause::Returned => Pause::Returned,
            Pause::Stopped(request) => match self.serve(request) {
                Err(stop) => Pause::Stopped(stop),
                Ok(()) if self.core.depth() == 0 => Pause::Returned,
                Ok(()) => Pause::Handover,
            },
        }
    }

    #[inline(always)]
    fn expose(&mut self) {
        let (thread, limits) = self.core.execution_and_limits();
        World::expose(thread, limits);
    }

    /// The link words of the function's module.
    #[inline(always)]
    fn data_address(&self, function: u32) -> Address {
        let world = self.world();
        Address::of(&world.links[world.routes[function as usize].links as usize..])
    }

    #[inline(always)]
    fn after_exit(&mut self, reason: ExitReason) -> Option<Stop> {
        let (thread, limits) = self.core.execution_and_limits();
        match reason {
            ExitReason::Yield => Some(Stop::Yield),
            ExitReason::Room => {
                let room = thread.registers.stack.len() as u32;
                // At the limit it stays as it is, and the interpreter goes on.
                let _ = room < thread.height() + MAX_ROOM && World::grow(thread, limits, room + 1);
                None
            }
            ExitReason::Miss => {
                let function = thread.top().function;
                let routine = &self.program.functions[function as usize];
                let module = &self.program.modules[routine.module as usize];
                let guided = module.part.script.guided_types(function - module.functions.start);
                self.core.count_miss(|allowed| routine.body.feedback.miss(allowed, guided));
                None
            }
            _ if std::mem::take(&mut self.has_ended) => Some(Stop::Ended),
            _ => (thread.depth() == 0).then_some(Stop::Returned),
        }
    }

    fn stop_for_debugger(&mut self) {
        self.call_debugger();
    }
}
