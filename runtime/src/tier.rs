//! Tiering for one machine: which functions are hot, which have native code installed, and which assumptions no longer
//! hold.
//!
//! An *event* is a call, a return or a loop iteration. A function is *hot* once it has had its threshold of events. A
//! function is *held* while it must stay in the interpreter, as for a breakpoint. A *miss* is a side exit for a case
//! that type feedback had not seen.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::abi::{Address, Context, EXITED, ExitReason, Frame, Link, NativeFn, Room};
use crate::entry_cache::{EntryCache, ResolvedEntryPoint};
use crate::native_stack::stack_address;
use crate::stats::Accounting;
use crate::{Assumption, Assumptions, Availability, CodeSource, ExecutionState, LoadedUnit, Usage};

/// The number of events between two polls for code that is being compiled.
const POLL_INTERVAL: u32 = 256;
/// The ratio of a function's hotness threshold to the number of misses that break one of its assumptions.
const EVENTS_PER_MISS: u32 = 8;
/// The number of misses after which a profile-guided function in an object file is handed to the JIT, if there is one.
const GUIDED_MISSES: u32 = 2000;

/// One machine's tiering state. The code itself belongs to the [`CodeSource`], which machines share.
pub(crate) struct Tier {
    source: Arc<dyn CodeSource>,
    /// For each function, the number of events left before its code is requested. It is 0 once there is code.
    pub(crate) countdowns: Vec<u32>,
    /// The most instructions that any code installed so far runs between two tests of its fuel.
    pub(crate) longest_span: u32,
    /// For each function, its installed code.
    units: Vec<Option<Arc<LoadedUnit>>>,
    entry_cache: EntryCache,
    /// For each function, the [`Link`] through which native code calls it.
    links: Box<[Link]>,
    /// The total and the native instruction counts that were last reported to the source.
    reported: (u64, u64),
    /// The [fuel issued](ExecutionState::fuel_issued) at the latest request, which identifies a run, and the
    /// instruction count at that run's first request.
    latest_run: (u64, u64),
    /// For each held function, the number of [holds](Self::hold) that have not been released.
    held: HashMap<u32, u32>,
    /// The assumptions that this machine has not broken.
    allowed: Assumptions,
    /// The number of misses counted against each assumption.
    misses: HashMap<Assumption, u32>,
    /// The functions whose installed code makes each assumption.
    dependents: HashMap<Assumption, Vec<u32>>,
}

impl Tier {
    /// Creates the tiering state for a program with `functions` functions, none of which has code installed yet.
    pub(crate) fn new(source: Arc<dyn CodeSource>, functions: usize) -> Self {
        let link = Link {
            call: UNCOMPILED,
            deferred_call: UNCOMPILED,
            constants: Address::default(),
            sites: Address::default(),
            may_inline: 1,
            room: Room::default(),
            code: None,
        };
        Self {
            countdowns: (0..functions as u32).map(|function| source.threshold(function)).collect(),
            longest_span: 0,
            units: vec![None; functions],
            links: vec![link; functions].into(),
            entry_cache: EntryCache::new(),
            reported: (0, 0),
            latest_run: (0, 0),
            held: HashMap::new(),
            allowed: Assumptions::all(),
            misses: HashMap::new(),
            dependents: HashMap::new(),
            source,
        }
    }

    /// Stores the address of the table of links in the context. The table never moves.
    pub(crate) fn expose(&self, context: &mut Context) {
        context.links = Address::of(&self.links);
    }

    /// Returns a function's installed code, if it has any.
    #[inline]
    pub(crate) fn unit(&self, function: u32) -> Option<&LoadedUnit> {
        self.units[function as usize].as_deref()
    }

    /// Counts an event (a call, a return or a loop iteration) for a frame that is about to run, and returns the entry
    /// point that matches the frame, if there is one. Requests the function's code if it is hot. `height` is relative
    /// to the frame's base.
    #[inline(always)]
    pub(crate) fn visit<X>(
        &mut self,
        function: u32,
        position: u32,
        height: u32,
        execution: &ExecutionState<X>,
        accounting: &Accounting,
    ) -> Option<ResolvedEntryPoint> {
        match self.entry_cache.find([function, position, height]) {
            None => match &mut self.countdowns[function as usize] {
                0 => self.resolve_uncached(function, position, height, execution, accounting),
                countdown => {
                    *countdown -= 1;
                    None
                }
            },
            known => known,
        }
    }

    /// Returns a function's installed code, for entering a new frame at entry point 0. Returns `None` if no code is
    /// installed for that.
    #[inline(always)]
    pub(crate) fn installed_code(&self, function: u32) -> Option<NativeFn> {
        self.links[function as usize].code
    }

    /// Looks up an entry point after a cache miss, and caches it. Requests the function's code first if it has none.
    #[inline(never)]
    fn resolve_uncached<X>(
        &mut self,
        function: u32,
        position: u32,
        height: u32,
        execution: &ExecutionState<X>,
        accounting: &Accounting,
    ) -> Option<ResolvedEntryPoint> {
        if self.unit(function).is_none() {
            self.request(function, execution, accounting);
        }
        let entry_point = self.unit(function)?.resolve_entry_point(position, height)?;
        self.entry_cache.add([function, position, height], entry_point);
        Some(entry_point)
    }

    /// Asks the source for a function's code. Installs the code if it is ready, and otherwise sets the countdown to the
    /// next request.
    #[cold]
    fn request<X>(
        &mut self,
        function: u32,
        execution: &ExecutionState<X>,
        accounting: &Accounting,
    ) {
        let total = execution.instructions();
        let native = accounting.native_instructions(total);
        if self.latest_run.0 != execution.fuel_issued() {
            self.latest_run = (execution.fuel_issued(), total);
        }
        let usage = Usage {
            run_length: total.wrapping_sub(self.latest_run.1),
            events: POLL_INTERVAL,
            instructions: total.wrapping_sub(self.reported.0),
            native_instructions: native.wrapping_sub(self.reported.1),
        };
        let answer = if self.held.contains_key(&function) {
            Availability::Refused
        } else {
            self.source.request(function, &self.allowed, usage)
        };
        match answer {
            Availability::Ready(unit) => {
                self.longest_span = self.longest_span.max(unit.longest_span);
                self.install(function, unit.clone(), execution);
                for &assumption in &unit.assumptions {
                    self.dependents.entry(assumption).or_default().push(function);
                }
                for &assumption in unit.assumptions.iter().chain(&[Assumption::Quiet(function)]) {
                    self.check_quiet(assumption, execution);
                }
            }
            Availability::Pending => {
                // A source takes note of the usage only while it has something to decide.
                self.reported = (total, native);
                self.countdowns[function as usize] = POLL_INTERVAL;
            }
            Availability::Observing => {
                self.countdowns[function as usize] = self.source.threshold(function)
            }
            Availability::Refused => {
                self.invalidate(Assumption::Quiet(function), execution);
                self.countdowns[function as usize] = u32::MAX;
            }
        }
    }

    /// Invalidates `assumption` if it says that a function is [quiet](crate::CodeMetadata::is_quiet), installed code relies on
    /// it, and that function's installed code is not quiet. Ignores other kinds of assumption.
    fn check_quiet<X>(&mut self, assumption: Assumption, execution: &ExecutionState<X>) {
        if let Assumption::Quiet(function) = assumption
            && self.unit(function).is_some_and(|unit| !unit.is_quiet)
            && self.dependents.contains_key(&assumption)
        {
            self.invalidate(assumption, execution);
        }
    }

    /// Makes `unit` the code that is entered, from the interpreter and by native calls, for `function`.
    fn install<X>(&mut self, function: u32, unit: Arc<LoadedUnit>, execution: &ExecutionState<X>) {
        let link = &mut self.links[function as usize];
        link.constants = Address::of(&unit.constants);
        link.sites = unit.sites.address();
        link.room = unit.room;
        link.code = Some(unit.function);
        self.units[function as usize] = Some(unit);
        self.update_call_targets(function, execution);
    }

    /// Stops using a function's code. Its link keeps the tables, which the source keeps alive, since a native frame
    /// of it may have yet to exit.
    fn uninstall<X>(&mut self, function: u32, execution: &ExecutionState<X>) {
        if self.units[function as usize].take().is_some() {
            self.links[function as usize].code = None;
            self.entry_cache = EntryCache::new();
            self.update_call_targets(function, execution);
            execution.invalidate_native_frames();
        }
    }

    /// Points a function's link at its code, or at a stub that exits or checks for room first.
    fn update_call_targets<X>(&mut self, function: u32, execution: &ExecutionState<X>) {
        let (call, deferred_call) = match self.unit(function) {
            _ if execution.is_overridden(function) => (OVERRIDDEN, OVERRIDDEN),
            Some(unit) => {
                let call = if unit.tests_room { unit.function } else { enter_if_room };
                (call, if unit.is_quiet { call } else { UNCOMPILED })
            }
            None => (UNCOMPILED, UNCOMPILED),
        };
        let link = &mut self.links[function as usize];
        link.call = call;
        link.deferred_call = deferred_call;
    }

    /// Updates the [`Link`] through which native code calls a function. It must be called after any change in whether
    /// the function is overridden or [held](Self::hold) in the interpreter. If the function may no longer be inlined,
    /// code that assumes its body or its quietness is dropped.
    pub(crate) fn refresh_link<X>(&mut self, function: u32, execution: &ExecutionState<X>) {
        let may_inline = !execution.is_overridden(function) && !self.held.contains_key(&function);
        let link = &mut self.links[function as usize];
        let could_inline = link.may_inline == 1;
        link.may_inline = may_inline.into();
        if could_inline && !may_inline {
            // Native frames may have tested the flag already.
            execution.invalidate_native_frames();
            self.invalidate(Assumption::Body(function), execution);
            self.invalidate(Assumption::Quiet(function), execution);
        }
        self.update_call_targets(function, execution);
    }

    /// Returns the assumptions that this machine has not broken.
    pub(crate) fn allowed(&self) -> &Assumptions {
        &self.allowed
    }

    /// Counts a miss (a side exit for a case that type feedback had not seen) in `function` against `assumption`, and
    /// invalidates the assumption after a few hundred misses. A lower threshold for compiling lowers that number too.
    pub(crate) fn count_miss<X>(
        &mut self,
        function: u32,
        assumption: Assumption,
        execution: &ExecutionState<X>,
    ) {
        let misses = self.misses.entry(assumption).or_default();
        *misses += 1;
        let allowed_misses = match assumption {
            // A function in an object file has no threshold.
            Assumption::GuidedTypes(_) => GUIDED_MISSES,
            _ => self.source.threshold(function) / EVENTS_PER_MISS,
        };
        if *misses > allowed_misses {
            self.invalidate(assumption, execution);
        }
    }

    /// Marks `assumption` as broken, and drops the installed code that relies on it.
    pub(crate) fn invalidate<X>(&mut self, assumption: Assumption, execution: &ExecutionState<X>) {
        // An object file's code may have been installed with an expectation that is known to fail.
        if !self.allowed.contains(assumption) {
            return;
        }
        self.allowed.remove(assumption);
        for function in self.dependents.remove(&assumption).unwrap_or_default() {
            // The function may have got other code since.
            if self.unit(function).is_some_and(|unit| unit.assumptions.contains(&assumption)) {
                self.uninstall(function, execution);
            }
        }
    }

    /// Drops a function's code, and installs none until [`Self::release`] has been called once for each hold.
    pub(crate) fn hold<X>(&mut self, function: u32, execution: &ExecutionState<X>) {
        *self.held.entry(function).or_default() += 1;
        self.uninstall(function, execution);
        self.refresh_link(function, execution);
    }

    /// Undoes one [`Self::hold`], and restarts the function's hotness countdown.
    pub(crate) fn release<X>(&mut self, function: u32, execution: &ExecutionState<X>) {
        let holds = self.held.remove(&function).unwrap_or(1) - 1;
        if holds > 0 {
            self.held.insert(function, holds);
        }
        self.countdowns[function as usize] = self.source.threshold(function);
        self.refresh_link(function, execution);
    }
}

const UNCOMPILED: NativeFn = exit_at_once::<{ ExitReason::Uncompiled as u32 }>;
const OVERRIDDEN: NativeFn = exit_at_once::<{ ExitReason::Override as u32 }>;

/// Exits with `REASON` without running anything. It is the call target for a function that native code must not run.
/// The caller pushes the callee's frame. Its parameters and result are those of a [`NativeFn`](crate::abi::NativeFn).
#[expect(unsafe_code, reason = "entered from native code")]
unsafe extern "C" fn exit_at_once<const REASON: u32>(
    context: *mut Context,
    fuel: i64,
    _frame: Address,
    _base: Address,
) -> i64 {
    // SAFETY: native code passes on the pointer from the driver, which holds no other borrow.
    let context = unsafe { &mut *context };
    context.fuel = fuel;
    context.exit = REASON;
    EXITED
}

/// Enters the frame's function if there is room for its slots and frames and on the native stack, and exits otherwise.
/// It is the call target for code that does not make those checks itself. Its parameters and result are those of a
/// [`NativeFn`](crate::abi::NativeFn).
#[expect(unsafe_code, reason = "entered from native code")]
unsafe extern "C" fn enter_if_room(
    context: *mut Context,
    fuel: i64,
    frame: Address,
    base: Address,
) -> i64 {
    // SAFETY: the caller has written the frame's function. That has a link, which has code while it leads here.
    unsafe {
        let function = (*frame.pointer::<Frame>()).function;
        let link = &*(*context).links.pointer::<Link>().add(function as usize);
        let next = if !link.room.is_free(&*context, frame, base) {
            exit_at_once::<{ ExitReason::Room as u32 }>
        } else if stack_address() <= (*context).stack_limit {
            exit_at_once::<{ ExitReason::NativeStack as u32 }>
        } else {
            link.code.unwrap_unchecked()
        };
        next(context, fuel, frame, base)
    }
}
