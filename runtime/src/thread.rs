//! The registers and call frames of the script that is running.

use crate::Work;
use crate::abi::{Address, Context, Frame, MAX_FRAMES_ABOVE};

/// More fuel than any run can use.
const ENDLESS_FUEL: i64 = i64::MAX;

/// The work that a run may do however small its budget is: a few hundredths of a second. So a budget
/// that is a game's length of a turn still ends that turn on the game's instruction.
const LEAST_WORK: i64 = 1 << 24;

#[inline]
pub(crate) fn fuel_for(budget: Option<u64>) -> i64 {
    budget.and_then(|n| i64::try_from(n).ok()).unwrap_or(ENDLESS_FUEL)
}

/// The registers and frames that the interpreter and native code share. `X` holds the registers
/// that only this VM has.
#[derive(Debug)]
#[repr(C)]
pub struct Thread<X> {
    /// The registers that every VM has.
    pub context: Context,
    /// The VM's own registers.
    pub extension: X,
    /// The first `context.depth` records are active; the others are room for native code.
    records: Box<[Frame]>,
    depth_limit: u32,
    /// The frames of other scripts that count against that limit, and what they leave of it.
    frames_under: u32,
    depth_room: u32,
    /// All fuel ever issued, modulo 2^64.
    issued: u64,
    /// The work that may still be [charged](Self::charge) in this call from the host.
    pub work: Work,
    least_work: i64,
    disturbances: u64,
}

/// The frames of a script that is not running.
#[derive(Clone, Debug, Default)]
// Side by side, the depth and the height would be read as one, which stalls after native code has
// stored them apart.
#[repr(C)]
pub struct Parked {
    depth: u32,
    records: Box<[Frame]>,
    height: u32,
}

impl Parked {
    /// A script about to run its first frame.
    pub fn new(frame: Frame, height: u32) -> Self {
        Self { records: Box::new([frame]), depth: 1, height }
    }

    /// A script with these frames, oldest first.
    pub fn of(frames: Vec<Frame>, height: u32) -> Self {
        Self { depth: frames.len() as u32, records: frames.into(), height }
    }

    /// The active frames, oldest first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.depth as usize]
    }

    /// The top of the slot stack.
    #[inline]
    pub fn height(&self) -> u32 {
        self.height
    }

    /// Makes it a script about to run its first frame, and keeps its room.
    #[inline]
    pub fn restart(&mut self, frame: Frame, height: u32) {
        match self.records.first_mut() {
            Some(first) => (*first, self.depth, self.height) = (frame, 1, height),
            None => *self = Self::new(frame, height),
        }
    }

    /// Drops all frames but the first `depth`, and moves the top of the slot stack.
    #[inline]
    pub fn cut(&mut self, depth: u32, height: u32) {
        (self.depth, self.height) = (self.depth.min(depth), height);
    }

    #[inline(always)]
    fn exchange(&mut self, records: &mut Box<[Frame]>, context: &mut Context) {
        std::mem::swap(&mut self.records, records);
        std::mem::swap(&mut self.depth, &mut context.depth);
        std::mem::swap(&mut self.height, &mut context.height);
    }
}

impl<X> Thread<X> {
    pub(crate) fn new(extension: X, depth_limit: u32) -> Self {
        Self {
            context: Context::default(),
            extension,
            records: Box::default(),
            depth_limit,
            frames_under: 0,
            depth_room: depth_limit,
            issued: 0,
            work: Work::new(LEAST_WORK),
            least_work: LEAST_WORK,
            disturbances: 0,
        }
    }

    /// The active frames, oldest first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.context.depth as usize]
    }

    /// The same, together with the VM's own registers.
    #[inline]
    pub fn frames_and_extension(&mut self) -> (&[Frame], &mut X) {
        (&self.records[..self.context.depth as usize], &mut self.extension)
    }

    /// The newest frame. There must be one.
    #[inline]
    pub fn top(&self) -> Frame {
        self.records[self.context.depth as usize - 1]
    }

    /// The newest frame. There must be one.
    #[inline]
    pub fn top_mut(&mut self) -> &mut Frame {
        &mut self.records[self.context.depth as usize - 1]
    }

    /// The function of the newest frame, or of the last one if a helper has ended them all.
    #[inline]
    pub(crate) fn latest_function(&self) -> u32 {
        self.records[self.context.depth.saturating_sub(1) as usize].function
    }

    /// Whether one more frame is within the limit on call depth.
    #[inline]
    pub fn may_call(&self) -> bool {
        self.context.depth < self.depth_room
    }

    /// Counts more or fewer frames of other scripts against that limit, since they wait for this one.
    #[inline]
    pub fn add_frames_under(&mut self, frames: i32) {
        self.frames_under = self.frames_under.wrapping_add_signed(frames);
        self.depth_room = self.depth_limit.saturating_sub(self.frames_under);
    }

    /// Adds a frame.
    #[inline]
    pub fn push(&mut self, frame: Frame) {
        let depth = self.context.depth as usize;
        if depth >= self.records.len() {
            self.make_room();
        }
        self.records[depth] = frame;
        self.context.depth += 1;
    }

    /// Removes the newest frame. There must be one.
    #[inline]
    pub fn pop(&mut self) -> Frame {
        self.context.depth -= 1;
        self.records[self.context.depth as usize]
    }

    /// Exchanges the running script for a parked one.
    #[inline]
    pub fn swap(&mut self, parked: &mut Parked) {
        parked.exchange(&mut self.records, &mut self.context);
        self.disturb();
    }

    /// The VM's own registers, and a way to swap with a script that is parked in them.
    #[inline(always)]
    pub fn with_swap(&mut self) -> (&mut X, impl FnOnce(&mut Parked)) {
        self.disturb();
        let Self { extension, records, context, .. } = self;
        (extension, |parked: &mut Parked| parked.exchange(records, context))
    }

    /// Replaces the fuel by `budget` instructions, or by an endless supply.
    #[inline]
    pub fn refuel(&mut self, budget: Option<u64>) {
        self.set_fuel(fuel_for(budget));
    }

    #[inline]
    pub(crate) fn set_fuel(&mut self, fuel: i64) {
        self.issued = self.instructions().wrapping_add(fuel as u64);
        self.context.fuel = fuel;
    }

    #[inline]
    pub(crate) fn allow_work_for(&mut self, budget: i64) {
        self.work = Work::new(budget.max(self.least_work));
    }

    /// Counts work that takes much longer than an instruction, such as reporting an error or copying a
    /// long string. Returns whether the run is still within its budget. If it is not, the caller must
    /// stop the script with its VM's budget fault.
    ///
    /// After [`Core::refuel`](crate::Core::refuel), a run may use as many units of [`Work`] as its budget
    /// has instructions.
    #[inline]
    #[must_use]
    pub fn charge(&mut self, work: usize) -> bool {
        self.work.charge(work)
    }

    /// Whether the work that this run has been charged for is within its budget.
    #[inline]
    pub fn is_work_within_budget(&self) -> bool {
        !self.work.is_exhausted()
    }

    /// Sets the work that a run may do however small its budget is. A fuzzer lowers it, so that short
    /// runs reach it.
    pub fn set_least_work(&mut self, work: u32) {
        self.least_work = work.into();
    }

    /// How many instructions have been started on this machine.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.issued.wrapping_sub(self.context.fuel as u64)
    }

    /// Makes every host call in progress leave native code when it ends. Call this after changing
    /// anything that native code may hold in a register across a host call.
    #[inline]
    pub fn disturb(&mut self) {
        self.disturbances += 1;
    }

    /// A number that changes at each [`Self::disturb`].
    #[inline]
    pub fn disturbances(&self) -> u64 {
        self.disturbances
    }

    pub(crate) fn set_depth_limit(&mut self, limit: u32) {
        self.depth_limit = limit;
        self.add_frames_under(0);
        self.disturb();
    }

    /// Makes room for the frames that any compiled function may push.
    #[cold]
    pub(crate) fn make_room(&mut self) {
        let needed = (self.context.depth + MAX_FRAMES_ABOVE) as usize;
        if needed > self.records.len() {
            let mut records = std::mem::take(&mut self.records).into_vec();
            records.resize(needed.max(records.len() * 2), Frame::default());
            self.records = records.into();
            self.disturb();
        }
    }

    #[inline]
    pub(crate) fn expose(&mut self) {
        self.context.frames = Address::of_mut(&mut self.records);
        self.context.frame_room = (self.records.len() as u32).min(self.depth_room);
    }
}
