//! The registers and call frames of the script that is running.

use crate::abi::{Address, Context, Frame, Link, MAX_FRAMES_ABOVE};
use crate::{NativeFrames, Slots, Work};

/// More fuel than any run can use. Native code may add a little to its fuel for a while.
const ENDLESS_FUEL: i64 = i64::MAX / 2;

/// The work that a run may do however small its budget is: a few hundredths of a second. So a budget
/// that is a game's length of a turn still ends that turn on the game's instruction.
const LEAST_WORK: i64 = 1 << 24;

#[inline]
pub(crate) fn fuel_for(budget: Option<u64>) -> i64 {
    budget.map_or(ENDLESS_FUEL, |budget| budget.min(ENDLESS_FUEL as u64) as i64)
}

/// The registers and frames that the interpreter and native code share. `X` holds the registers
/// that only this VM has.
#[derive(Debug)]
#[repr(C)]
pub struct ExecutionState<X> {
    /// The registers that every VM has.
    pub(crate) context: Context,
    /// The VM's own registers.
    pub registers: X,
    /// The first `context.depth` records are active; the others are room for native code.
    records: Box<[Frame]>,
    /// The address of the records, as native code was last told.
    frames: Address,
    /// How many slots fit, and the size of each.
    slot_room: u32,
    slot_bytes: u32,
    depth_limit: u32,
    /// The frames of other scripts that count against that limit, and what they leave of it.
    frames_under: u32,
    depth_room: u32,
    /// All fuel ever issued, modulo 2^64.
    issued: u64,
    /// The work that may still be [charged](Self::charge) in this call from the host.
    pub(crate) work: Work,
    least_work: i64,
    native_frames: NativeFrames,
    /// For each function, whether the host overrides it.
    pub(crate) overridden: Box<[bool]>,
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

impl<X> ExecutionState<X> {
    /// The offset of the VM's own registers from the context.
    pub const REGISTERS: usize = std::mem::offset_of!(Self, registers);

    pub(crate) fn new(registers: X, depth_limit: u32, functions: usize) -> Self {
        Self {
            context: Context::default(),
            registers,
            records: Box::default(),
            frames: Address::default(),
            slot_room: 0,
            slot_bytes: 0,
            depth_limit,
            frames_under: 0,
            depth_room: depth_limit,
            issued: 0,
            work: Work::new(LEAST_WORK),
            least_work: LEAST_WORK,
            native_frames: NativeFrames::new(),
            overridden: vec![false; functions].into(),
        }
    }

    /// The index of the first free slot.
    #[inline(always)]
    pub fn height(&self) -> u32 {
        self.context.height
    }

    /// Moves the top of the slot stack.
    #[inline(always)]
    pub fn set_height(&mut self, height: u32) {
        self.context.height = height;
    }

    /// The number of active frames.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.context.depth
    }

    /// Drops all frames but the first `depth`, which must be active, and moves the top of the slot stack.
    #[inline(always)]
    pub fn unwind_to(&mut self, depth: u32, height: u32) {
        debug_assert!(depth <= self.context.depth);
        (self.context.depth, self.context.height) = (depth, height);
    }

    /// The instructions that may still run.
    #[inline(always)]
    pub fn fuel(&self) -> i64 {
        self.context.fuel
    }

    /// Stores the fuel that an interpreter has left. What is gone counts as instructions started.
    #[inline(always)]
    pub fn set_fuel(&mut self, fuel: i64) {
        self.context.fuel = fuel;
    }

    /// Counts one instruction as started. There must be fuel for it.
    #[inline(always)]
    pub fn spend_fuel(&mut self) {
        self.context.fuel -= 1;
    }

    /// Tells native code where the slot stack is.
    #[inline(always)]
    pub fn set_slots(&mut self, slots: Slots) {
        (self.slot_room, self.slot_bytes) = (slots.room, slots.slot_bytes);
        self.context.slots = slots.address;
        self.context.slots_end = self.slot_address(slots.room);
    }

    /// The address of the slot with this index.
    #[inline(always)]
    pub fn slot_address(&self, index: u32) -> Address {
        self.context.slots.plus(index as usize * self.slot_bytes as usize)
    }

    /// The address of the newest frame's record. The thread must be [exposed](Self::expose).
    #[inline(always)]
    pub(crate) fn top_frame_address(&self) -> Address {
        self.frames.plus((self.context.depth as usize).wrapping_sub(1) * size_of::<Frame>())
    }

    /// What native code knows of a function.
    ///
    /// # Safety
    /// The machine must have a tier, and the function must be one of its program's.
    #[inline(always)]
    #[expect(unsafe_code, reason = "reads the table that native code reads")]
    pub(crate) unsafe fn link(&self, function: u32) -> &Link {
        // SAFETY: the tier's table has a link for each function, and never moves.
        unsafe { &*self.context.links.pointer::<Link>().add(function as usize) }
    }

    /// How many frames fit, within the limit on call depth.
    #[inline(always)]
    pub(crate) fn frame_room(&self) -> u32 {
        (self.records.len() as u32).min(self.depth_room)
    }

    /// How many slots fit, as [`Self::set_slots`] was last told.
    #[inline(always)]
    pub fn slot_room(&self) -> u32 {
        self.slot_room
    }

    /// The work that this call from the host may still do.
    #[inline(always)]
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// Whether a call of `function` goes to the machine, once its frame is made.
    #[inline(always)]
    pub fn is_overridden(&self, function: u32) -> bool {
        self.overridden[function as usize]
    }

    /// The active frames, oldest first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.context.depth as usize]
    }

    /// The active frames, together with the VM's own registers.
    #[inline]
    pub fn frames_and_registers(&mut self) -> (&[Frame], &mut X) {
        (&self.records[..self.context.depth as usize], &mut self.registers)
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
        self.invalidate_native_frames();
    }

    /// The VM's own registers, and a way to swap with a script that is parked in them.
    #[inline(always)]
    pub fn with_swap(&mut self) -> (&mut X, impl FnOnce(&mut Parked)) {
        self.invalidate_native_frames();
        let Self { registers, records, context, .. } = self;
        (registers, |parked: &mut Parked| parked.exchange(records, context))
    }

    /// Replaces the fuel by `budget` instructions, or by an endless supply.
    #[inline]
    pub fn refuel_with(&mut self, budget: Option<u64>) {
        self.replace_fuel(fuel_for(budget));
    }

    #[inline]
    pub(crate) fn replace_fuel(&mut self, fuel: i64) {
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
    /// With [`Budget::Shared`](crate::Budget::Shared), a run may use as many units of [`Work`] as its budget
    /// has instructions.
    #[inline]
    #[must_use]
    pub fn charge(&self, work: usize) -> bool {
        self.work.charge(work)
    }

    /// Whether the work that this run has been charged for is within its budget.
    #[inline]
    pub fn is_work_within_budget(&self) -> bool {
        !self.work.is_exhausted()
    }

    /// The work that a run may do however small its budget is.
    pub fn least_work(&self) -> u32 {
        self.least_work as u32
    }

    /// Sets the work that a run may do however small its budget is. A fuzzer lowers it, so that short
    /// runs reach it.
    pub fn set_least_work(&mut self, work: u32) {
        self.least_work = work.into();
    }

    /// All fuel ever issued, modulo 2^64. It changes whenever a run gets a new budget.
    pub(crate) fn fuel_issued(&self) -> u64 {
        self.issued
    }

    /// How many instructions have been started on this machine.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.issued.wrapping_sub(self.context.fuel as u64)
    }

    /// The machine's native frames, which [`Storage`](crate::Storage) needs in order to move.
    #[inline(always)]
    pub fn native_frames(&self) -> &NativeFrames {
        &self.native_frames
    }

    /// The VM's own registers together with the native frames, for storage that is in the registers.
    #[inline(always)]
    pub fn registers_and_native_frames(&mut self) -> (&mut X, &NativeFrames) {
        (&mut self.registers, &self.native_frames)
    }

    /// Makes every host call in progress leave native code when it ends. A VM calls this when it changes a
    /// value that native code may hold in a register. Storage that moves does so by itself.
    #[inline]
    pub fn invalidate_native_frames(&self) {
        self.native_frames.invalidate();
    }

    pub(crate) fn set_depth_limit(&mut self, limit: u32) {
        self.depth_limit = limit;
        self.add_frames_under(0);
        self.invalidate_native_frames();
    }

    /// Makes room for the frames that any compiled function may push.
    #[cold]
    pub(crate) fn make_room(&mut self) {
        let needed = (self.context.depth + MAX_FRAMES_ABOVE) as usize;
        if needed > self.records.len() {
            let mut records = std::mem::take(&mut self.records).into_vec();
            records.resize(needed.max(records.len() * 2), Frame::default());
            self.records = records.into();
            self.invalidate_native_frames();
        }
    }

    /// Tells native code where the frames are.
    #[inline]
    pub(crate) fn expose(&mut self) {
        self.frames = Address::of_mut(&mut self.records);
        self.context.frames_end = self.frames.plus(self.frame_room() as usize * size_of::<Frame>());
    }
}
