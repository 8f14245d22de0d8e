//! One machine's view of native code: what is hot, what is installed, what no longer holds.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::abi::{Address, Context, ExitReason, LEFT, NativeFn};
use crate::landings::Landings;
use crate::{Assumption, Availability, CodeSource, LoadedUnit, Variant};

/// The calls, returns and loop iterations between two polls for code that is being compiled.
const POLL_INTERVAL: u32 = 64;

pub(crate) struct Tier {
    source: Arc<dyn CodeSource>,
    /// For each function, the events left before the driver looks for its code; 0 once it has some.
    pub(crate) countdowns: Vec<u32>,
    /// The most instructions that any code installed so far runs between two tests of its fuel.
    pub(crate) longest_span: u32,
    units: Vec<Option<Arc<LoadedUnit>>>,
    /// The code of each, without the loads that lead to it.
    starts: Vec<Option<NativeFn>>,
    landings: Landings,
    dispatch: Vec<NativeFn>,
    constants: Vec<Address>,
    /// For how many reasons each function must be interpreted, if for any.
    held: HashMap<u32, u32>,
    broken: HashSet<Assumption>,
    /// The functions whose installed code makes each assumption.
    dependents: HashMap<Assumption, Vec<u32>>,
}

impl Tier {
    pub(crate) fn new(source: Arc<dyn CodeSource>, functions: usize) -> Self {
        Self {
            countdowns: (0..functions as u32).map(|function| source.threshold(function)).collect(),
            longest_span: 0,
            units: vec![None; functions],
            dispatch: vec![UNCOMPILED; functions],
            constants: vec![Address::default(); functions],
            starts: vec![None; functions],
            landings: Landings::new(),
            held: HashMap::new(),
            broken: HashSet::new(),
            dependents: HashMap::new(),
            source,
        }
    }

    /// Gives native code its tables, which never move.
    pub(crate) fn expose(&self, context: &mut Context) {
        (context.dispatch, context.constants) =
            (Address::of(&self.dispatch), Address::of(&self.constants));
    }

    #[inline]
    pub(crate) fn unit(&self, function: u32) -> Option<&LoadedUnit> {
        self.units[function as usize].as_deref()
    }

    /// Notes that a frame is about to run, and gives its code and its entry if it has or now gets some.
    #[inline(always)]
    pub(crate) fn visit(
        &mut self,
        function: u32,
        position: u32,
        height: u32,
        overridden: &[bool],
    ) -> Option<(NativeFn, u32)> {
        match self.landings.find([function, position, height]) {
            None => match &mut self.countdowns[function as usize] {
                0 => self.search(function, position, height, overridden),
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
        self.starts[function as usize]
    }

    #[inline(never)]
    fn search(
        &mut self,
        function: u32,
        position: u32,
        height: u32,
        overridden: &[bool],
    ) -> Option<(NativeFn, u32)> {
        if self.unit(function).is_none() {
            self.request(function, overridden);
        }
        let unit = self.unit(function)?;
        let (code, entry) = (unit.function, unit.entry(position, height)?);
        self.landings.add([function, position, height], code, entry);
        Some((code, entry))
    }

    #[cold]
    fn request(&mut self, function: u32, overridden: &[bool]) {
        let source = &self.source;
        let optimistic = (!self.held.contains_key(&function))
            .then(|| source.request(function, Variant::Optimistic));
        let answer = match optimistic.unwrap_or(Availability::Refused) {
            Availability::Ready(unit)
                if unit.assumptions.iter().any(|assumption| self.broken.contains(assumption)) =>
            {
                source.request(function, Variant::Plain)
            }
            answer => answer,
        };
        match answer {
            Availability::Ready(unit) => {
                for &assumption in &unit.assumptions {
                    self.dependents.entry(assumption).or_default().push(function);
                }
                self.longest_span = self.longest_span.max(unit.longest_span);
                self.install(function, Some(unit), overridden);
            }
            Availability::Pending => self.countdowns[function as usize] = POLL_INTERVAL,
            Availability::Refused => self.countdowns[function as usize] = u32::MAX,
        }
    }

    fn install(&mut self, function: u32, unit: Option<Arc<LoadedUnit>>, overridden: &[bool]) {
        self.constants[function as usize] =
            unit.as_ref().map(|unit| Address::of(&unit.constants)).unwrap_or_default();
        self.starts[function as usize] = unit.as_ref().map(|unit| unit.function);
        if std::mem::replace(&mut self.units[function as usize], unit).is_some() {
            self.landings = Landings::new();
        }
        self.route(function, overridden);
    }

    /// Decides where native calls of a function go. `overridden` has a flag for each function.
    pub(crate) fn route(&mut self, function: u32, overridden: &[bool]) {
        self.dispatch[function as usize] = if overridden[function as usize] {
            OVERRIDDEN
        } else {
            self.unit(function).map_or(UNCOMPILED, |unit| unit.function)
        };
    }

    /// Drops the code that relies on `assumption`. Returns whether there was any.
    pub(crate) fn invalidate(&mut self, assumption: Assumption, overridden: &[bool]) -> bool {
        self.broken.insert(assumption);
        let Some(dependents) = self.dependents.remove(&assumption) else {
            return false;
        };
        for function in dependents {
            self.install(function, None, overridden);
        }
        true
    }

    /// Drops a function's code, and takes none until it has been released as often.
    pub(crate) fn hold(&mut self, function: u32, overridden: &[bool]) {
        *self.held.entry(function).or_default() += 1;
        self.install(function, None, overridden);
    }

    pub(crate) fn release(&mut self, function: u32) {
        let holds = self.held.remove(&function).unwrap_or(1) - 1;
        self.held.extend((holds > 0).then_some((function, holds)));
        self.countdowns[function as usize] = self.source.threshold(function);
    }
}

const UNCOMPILED: NativeFn = exit_at_once::<{ ExitReason::Uncompiled as u32 }>;
const OVERRIDDEN: NativeFn = exit_at_once::<{ ExitReason::Override as u32 }>;

/// Stands in the dispatch table for a function that native code must not run. The caller has made
/// the callee's frame, so the machine is exact as it is.
#[expect(unsafe_code, reason = "entered from native code")]
unsafe extern "C" fn exit_at_once<const REASON: u32>(
    context: *mut Context,
    fuel: i64,
    depth: u32,
    _entry: u32,
) -> i64 {
    // SAFETY: native code passes on the pointer from the driver, which holds no other borrow.
    let context = unsafe { &mut *context };
    context.fuel = fuel;
    context.depth = depth;
    context.exit = REASON;
    LEFT
}
