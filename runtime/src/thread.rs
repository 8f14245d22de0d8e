//! The registers and call frames of the script that is running.

use crate::abi::{Address, Context, Frame, MAX_FRAMES_ABOVE};

/// More fuel than any run can use.
const ENDLESS_FUEL: i64 = i64::MAX;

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
    /// All fuel ever issued, modulo 2^64.
    issued: u64,
    disturbances: u64,
}

/// The frames of a script that is not running.
#[derive(Clone, Debug, Default)]
pub struct Parked {
    records: Box<[Frame]>,
    depth: u32,
    height: u32,
}

impl Parked {
    /// A script about to run its first frame.
    pub fn new(frame: Frame, height: u32) -> Self {
        Self { records: Box::new([frame]), depth: 1, height }
    }

    /// The active frames, oldest first.
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.depth as usize]
    }

    /// The top of the slot stack.
    pub fn height(&self) -> u32 {
        self.height
    }
}

impl<X> Thread<X> {
    pub(crate) fn new(extension: X, depth_limit: u32) -> Self {
        Self {
            context: Context::default(),
            extension,
            records: Box::default(),
            depth_limit,
            issued: 0,
            disturbances: 0,
        }
    }

    /// The active frames, oldest first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.context.depth as usize]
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

    /// Whether one more frame is within the limit on call depth.
    #[inline]
    pub fn may_call(&self) -> bool {
        self.context.depth < self.depth_limit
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
        std::mem::swap(&mut self.records, &mut parked.records);
        std::mem::swap(&mut self.context.depth, &mut parked.depth);
        std::mem::swap(&mut self.context.height, &mut parked.height);
        self.disturb();
    }

    /// Replaces the fuel by `budget` instructions, or by an endless supply.
    #[inline]
    pub fn refuel(&mut self, budget: Option<u64>) {
        let fuel = budget.and_then(|n| i64::try_from(n).ok()).unwrap_or(ENDLESS_FUEL);
        self.issued = self.instructions().wrapping_add(fuel as u64);
        self.context.fuel = fuel;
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
        self.context.frame_room = self.records.len().min(self.depth_limit as usize) as u32;
    }
}
