//! One machine's view of native code: what is hot, what is installed, what no longer holds.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::abi::{Address, Context, ExitReason, Frame, LEFT, Link, NativeFn, Room};
use crate::landings::{Landing, Landings};
use crate::native_stack::stack_address;
use crate::stats::Ledger;
use crate::{Assumption, Assumptions, Availability, CodeSource, ExecutionState, LoadedUnit, Usage};

/// The calls, returns and loop iterations between two polls for code that is being compiled.
const POLL_INTERVAL: u32 = 256;
/// How many of the events that make a function hot one miss is worth.
const EVENTS_PER_MISS: u32 = 8;
/// The misses of a guided function in an object file after which any compiler takes that function over.
const GUIDED_MISSES: u32 = 2000;

pub(crate) struct Tier {
    source: Arc<dyn CodeSource>,
    /// For each function, the events left before the driver looks for its code; 0 once it has some.
    pub(crate) countdowns: Vec<u32>,
    /// The most instructions that any code installed so far runs between two tests of its fuel.
    pub(crate) longest_span: u32,
    units: Vec<Option<Arc<LoadedUnit>>>,
    landings: Landings,
    links: Box<[Link]>,
    /// The instructions, and the native ones, that the source has been told of.
    reported: (u64, u64),
    /// The [fuel issued](ExecutionState::fuel_issued) at the latest request, and the instructions at the first request with it.
    latest_run: (u64, u64),
    /// For how many reasons each function must be interpreted, if for any.
    held: HashMap<u32, u32>,
    /// The assumptions that this machine has not broken.
    allowed: Assumptions,
    misses: HashMap<Assumption, u32>,
    /// The functions whose installed code makes each assumption.
    dependents: HashMap<Assumption, Vec<u32>>,
}

impl Tier {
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
            landings: Landings::new(),
            reported: (0, 0),
            latest_run: (0, 0),
            held: HashMap::new(),
            allowed: Assumptions::all(),
            misses: HashMap::new(),
            dependents: HashMap::new(),
            source,
        }
    }

    /// Gives native code its table of links, which never moves.
    pub(crate) fn expose(&self, context: &mut Context) {
        context.links = Address::of(&self.links);
    }

    #[inline]
    pub(crate) fn unit(&self, function: u32) -> Option<&LoadedUnit> {
        self.units[function as usize].as_deref()
    }

    /// Notes that a frame is about to run, and gives its code and its entry if it has or now gets some.
    #[inline(always)]
    pub(crate) fn visit<X>(
        &mut self,
        function: u32,
        position: u32,
        height: u32,
        thread: &ExecutionState<X>,
        ledger: &Ledger,
    ) -> Option<Landing> {
        match self.landings.find([function, position, height]) {
            None => match &mut self.countdowns[function as usize] {
                0 => self.search(function, position, height, thread, ledger),
                countdown => {
                    *countdown -= 1;
                    None
                }
            },
            known => known,
        }
    }

    /// The code of a function, for a frame that is as a call makes it.
    #[inline(always)]
    pub(crate) fn start(&self, function: u32) -> Option<NativeFn> {
        self.links[function as usize].code
    }

    #[inline(never)]
    fn search<X>(
        &mut self,
        function: u32,
        position: u32,
        height: u32,
        thread: &ExecutionState<X>,
        ledger: &Ledger,
    ) -> Option<Landing> {
        if self.unit(function).is_none() {
            self.request(function, thread, ledger);
        }
        let landing = self.unit(function)?.landing(position, height)?;
        self.landings.add([function, position, height], landing);
        Some(landing)
    }

    #[cold]
    fn request<X>(&mut self, function: u32, thread: &ExecutionState<X>, ledger: &Ledger) {
        let now = (thread.instructions(), ledger.native_instructions(thread.instructions()));
        if self.latest_run.0 != thread.fuel_issued() {
            self.latest_run = (thread.fuel_issued(), now.0);
        }
        let usage = Usage {
            run_length: now.0.wrapping_sub(self.latest_run.1),
            events: POLL_INTERVAL,
            instructions: now.0.wrapping_sub(self.reported.0),
            native_instructions: now.1.wrapping_sub(self.reported.1),
        };
        let answer = if self.held.contains_key(&function) {
            Availability::Refused
        } else {
            self.source.request(function, &self.allowed, usage)
        };
        match answer {
            Availability::Ready(unit) => {
                self.longest_span = self.longest_span.max(unit.longest_span);
                self.install(function, unit.clone(), thread);
                for &assumption in &unit.assumptions {
                    self.dependents.entry(assumption).or_default().push(function);
                }
                for &assumption in unit.assumptions.iter().chain(&[Assumption::Quiet(function)]) {
                    self.check_quiet(assumption, thread);
                }
            }
            Availability::Pending => {
                // A source takes note of the usage only while it has something to decide.
                self.reported = now;
                self.countdowns[function as usize] = POLL_INTERVAL;
            }
            Availability::Observing => {
                self.countdowns[function as usize] = self.source.threshold(function)
            }
            Availability::Refused => {
                self.invalidate(Assumption::Quiet(function), thread);
                self.countdowns[function as usize] = u32::MAX;
            }
        }
    }

    /// Breaks an assumption that some code makes, if it is that a function is quiet whose code is not.
    fn check_quiet<X>(&mut self, assumption: Assumption, thread: &ExecutionState<X>) {
        if let Assumption::Quiet(function) = assumption
            && self.unit(function).is_some_and(|unit| !unit.is_quiet)
            && self.dependents.contains_key(&assumption)
        {
            self.invalidate(assumption, thread);
        }
    }

    fn install<X>(&mut self, function: u32, unit: Arc<LoadedUnit>, thread: &ExecutionState<X>) {
        let link = &mut self.links[function as usize];
        (link.constants, link.sites) = (Address::of(&unit.constants), unit.sites.address());
        (link.room, link.code) = (unit.room, Some(unit.function));
        self.units[function as usize] = Some(unit);
        self.route(function, thread);
    }

    /// Stops using a function's code. Its link keeps the tables, which the source keeps alive, since a native frame
    /// of it may have yet to exit.
    fn uninstall<X>(&mut self, function: u32, thread: &ExecutionState<X>) {
        if self.units[function as usize].take().is_some() {
            self.links[function as usize].code = None;
            self.landings = Landings::new();
            self.route(function, thread);
            thread.invalidate_native_frames();
        }
    }

    /// Decides where native calls of a function go.
    fn route<X>(&mut self, function: u32, thread: &ExecutionState<X>) {
        let (call, deferred_call) = match self.unit(function) {
            _ if thread.is_overridden(function) => (OVERRIDDEN, OVERRIDDEN),
            Some(unit) => {
                let call = if unit.tests_room { unit.function } else { enter_if_room };
                (call, if unit.is_quiet { call } else { UNCOMPILED })
            }
            None => (UNCOMPILED, UNCOMPILED),
        };
        let link = &mut self.links[function as usize];
        (link.call, link.deferred_call) = (call, deferred_call);
    }

    /// Must follow a change in whether a function is overridden or held.
    pub(crate) fn review<X>(&mut self, function: u32, thread: &ExecutionState<X>) {
        let may_inline = !thread.is_overridden(function) && !self.held.contains_key(&function);
        let link = &mut self.links[function as usize];
        if std::mem::replace(&mut link.may_inline, may_inline.into()) == 1 && !may_inline {
            // Native frames may have tested the flag already.
            thread.invalidate_native_frames();
            self.invalidate(Assumption::Body(function), thread);
            self.invalidate(Assumption::Quiet(function), thread);
        }
        self.route(function, thread);
    }

    pub(crate) fn allowed(&self) -> &Assumptions {
        &self.allowed
    }

    /// Counts an exit from a function against an assumption, which is broken after a few hundred. A lower threshold
    /// for compiling lowers that number too.
    pub(crate) fn count_miss<X>(
        &mut self,
        function: u32,
        assumption: Assumption,
        thread: &ExecutionState<X>,
    ) {
        let misses = self.misses.entry(assumption).or_default();
        *misses += 1;
        let allowed_misses = match assumption {
            // A function in an object file has no threshold.
            Assumption::GuidedTypes(_) => GUIDED_MISSES,
            _ => self.source.threshold(function) / EVENTS_PER_MISS,
        };
        if *misses > allowed_misses {
            self.invalidate(assumption, thread);
        }
    }

    /// Drops the code that relies on `assumption`.
    pub(crate) fn invalidate<X>(&mut self, assumption: Assumption, thread: &ExecutionState<X>) {
        // An object file's code may have been installed with an expectation that is known to fail.
        if !self.allowed.contains(assumption) {
            return;
        }
        self.allowed.remove(assumption);
        for function in self.dependents.remove(&assumption).unwrap_or_default() {
            // The function may have got other code since.
            if self.unit(function).is_some_and(|unit| unit.assumptions.contains(&assumption)) {
                self.uninstall(function, thread);
            }
        }
    }

    /// Drops a function's code, and takes none until it has been released as often.
    pub(crate) fn hold<X>(&mut self, function: u32, thread: &ExecutionState<X>) {
        *self.held.entry(function).or_default() += 1;
        self.uninstall(function, thread);
        self.review(function, thread);
    }

    pub(crate) fn release<X>(&mut self, function: u32, thread: &ExecutionState<X>) {
        let holds = self.held.remove(&function).unwrap_or(1) - 1;
        if holds > 0 {
            self.held.insert(function, holds);
        }
        self.countdowns[function as usize] = self.source.threshold(function);
        self.review(function, thread);
    }
}

const UNCOMPILED: NativeFn = exit_at_once::<{ ExitReason::Uncompiled as u32 }>;
const OVERRIDDEN: NativeFn = exit_at_once::<{ ExitReason::Override as u32 }>;

/// Stands in a link for a function that native code must not run. The caller makes the callee's frame.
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
    LEFT
}

/// Stands in a link for code that does not test for its room by itself.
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
