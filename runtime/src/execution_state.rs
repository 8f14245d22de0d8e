//! The registers and call frames of the script that is running.

use crate::abi::{Address, Context, Frame, Link, MAX_FRAMES_ABOVE};
use crate::{NativeFrames, Slots, Work};

/// More fuel than any run can use. Native code may add a little to its fuel for a while.
const ENDLESS_FUEL: i64 = i64::MAX / 2;

/// The default for the work that a run may do however small its budget is: a few hundredths of a second. With it, a
/// budget that equals a game's turn length still ends the turn on the same instruction as the game does.
const MIN_WORK: i64 = 1 << 24;

/// Converts a budget of instructions to fuel. `None` means no limit.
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
    /// The frame records. The first `context.depth` are active; the others are room for native code to push frames.
    records: Box<[Frame]>,
    /// The address of `records` when they were last [exposed](Self::expose).
    frames: Address,
    /// The number of slots that fit on the slot stack.
    slot_room: u32,
    /// The size of one slot in bytes.
    slot_bytes: u32,
    depth_limit: u32,
    /// The number of frames of waiting scripts, which also count against `depth_limit`.
    frames_under: u32,
    /// The depth that this script may reach: `depth_limit` minus `frames_under`.
    depth_room: u32,
    /// All fuel ever issued, modulo 2^64.
    issued: u64,
    /// The work that may still be [charged](Self::charge) in this call from the host.
    pub(crate) work: Work,
    /// The work that a run may do however small its budget is.
    least_work: i64,
    native_frames: NativeFrames,
    /// For each function, whether the host overrides it.
    pub(crate) overridden: Box<[bool]>,
}

/// The call frames and the stack height of a script that is not running, such as a coroutine that has yielded.
#[derive(Clone, Debug, Default)]
// Side by side, the depth and the height would be read as one, which stalls after native code has
// stored them apart.
#[repr(C)]
pub struct SuspendedFrames {
    depth: u32,
    records: Box<[Frame]>,
    height: u32,
}

impl SuspendedFrames {
    /// Creates the frames of a suspended script that is about to run its first frame. `height` is the number of slots
    /// that the script starts with.
    pub fn new(frame: Frame, height: u32) -> Self {
        Self { records: Box::new([frame]), depth: 1, height }
    }

    /// Creates the state of a suspended script from its frames, oldest first, and the height of its slot stack.
    pub fn of(frames: Vec<Frame>, height: u32) -> Self {
        Self { depth: frames.len() as u32, records: frames.into(), height }
    }

    /// Returns the active frames, oldest first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.depth as usize]
    }

    /// Returns the index of the first free slot on the script's slot stack.
    #[inline]
    pub fn height(&self) -> u32 {
        self.height
    }

    /// Resets the script so that it is about to run `frame` as its first frame. The allocation is reused.
    #[inline]
    pub fn restart(&mut self, frame: Frame, height: u32) {
        match self.records.first_mut() {
            Some(first) => {
                *first = frame;
                self.depth = 1;
                self.height = height;
            }
            None => *self = Self::new(frame, height),
        }
    }

    /// Drops all frames but the first `depth`, and sets the height of the slot stack.
    #[inline]
    pub fn cut(&mut self, depth: u32, height: u32) {
        self.depth = self.depth.min(depth);
        self.height = height;
    }

    /// Swaps this script's frames, depth and height with those of the running script.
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

    /// Creates a state with no frames and no fuel. `registers` are the VM's own, `depth_limit` is the most frames that
    /// may be active, and `functions` is the number of functions in the program.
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
            work: Work::new(MIN_WORK),
            least_work: MIN_WORK,
            native_frames: NativeFrames::new(),
            overridden: vec![false; functions].into(),
        }
    }

    /// Returns the height of the slot stack, which is the index of the first free slot.
    #[inline(always)]
    pub fn height(&self) -> u32 {
        self.context.height
    }

    /// Sets the height of the slot stack, which is the index of the first free slot.
    #[inline(always)]
    pub fn set_height(&mut self, height: u32) {
        self.context.height = height;
    }

    /// Returns the number of active frames.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.context.depth
    }

    /// Drops all frames but the first `depth`, which must be active, and sets the height of the slot stack.
    #[inline(always)]
    pub fn unwind_to(&mut self, depth: u32, height: u32) {
        debug_assert!(depth <= self.context.depth);
        self.context.depth = depth;
        self.context.height = height;
    }

    /// Returns the number of instructions that may still run.
    #[inline(always)]
    pub fn fuel(&self) -> i64 {
        self.context.fuel
    }

    /// Stores the fuel that an interpreter has left. The fuel that it has used counts as instructions started.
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
        self.slot_room = slots.room;
        self.slot_bytes = slots.slot_bytes;
        self.context.slots = slots.address;
        self.context.slots_end = self.slot_address(slots.room);
    }

    /// Returns the address of the slot with this index.
    #[inline(always)]
    pub fn slot_address(&self, index: u32) -> Address {
        self.context.slots.plus(index as usize * self.slot_bytes as usize)
    }

    /// Returns the address of the newest frame's record. The execution state must be [exposed](Self::expose).
    #[inline(always)]
    pub(crate) fn top_frame_address(&self) -> Address {
        self.frames.plus((self.context.depth as usize).wrapping_sub(1) * size_of::<Frame>())
    }

    /// Returns a function's entry in the table through which native code calls it.
    ///
    /// # Safety
    /// The machine must have [tiering state](crate::tier::Tier), which owns the table, and the function must be one of
    /// its program's.
    #[inline(always)]
    #[expect(unsafe_code, reason = "reads the table that native code reads")]
    pub(crate) unsafe fn link(&self, function: u32) -> &Link {
        // SAFETY: the tier's table has a link for each function, and never moves.
        unsafe { &*self.context.links.pointer::<Link>().add(function as usize) }
    }

    /// Returns how many frames fit in the allocated records, within the limit on call depth.
    #[inline(always)]
    pub(crate) fn frame_room(&self) -> u32 {
        (self.records.len() as u32).min(self.depth_room)
    }

    /// Returns how many slots fit on the stack that was last passed to [`Self::set_slots`].
    #[inline(always)]
    pub fn slot_room(&self) -> u32 {
        self.slot_room
    }

    /// Returns the counter of the [`Work`] (slow operations, as opposed to instructions) that this call from the host
    /// may still do.
    #[inline(always)]
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// Returns whether the host overrides `function`. A call of such a function pushes its frame as usual, and then
    /// goes to the machine instead of the function's code.
    #[inline(always)]
    pub fn is_overridden(&self, function: u32) -> bool {
        self.overridden[function as usize]
    }

    /// Returns the active frames, oldest first.
    #[inline]
    pub fn frames(&self) -> &[Frame] {
        &self.records[..self.context.depth as usize]
    }

    /// Returns the active frames and the VM's own registers, borrowed together.
    #[inline]
    pub fn frames_and_registers(&mut self) -> (&[Frame], &mut X) {
        (&self.records[..self.context.depth as usize], &mut self.registers)
    }

    /// Returns a copy of the newest frame. There must be one.
    #[inline]
    pub fn top(&self) -> Frame {
        self.records[self.context.depth as usize - 1]
    }

    /// Returns the newest frame for modification. There must be one.
    #[inline]
    pub fn top_mut(&mut self) -> &mut Frame {
        &mut self.records[self.context.depth as usize - 1]
    }

    /// Returns the function of the newest frame. If a helper has popped every frame, returns that of the bottom one.
    #[inline]
    pub(crate) fn latest_function(&self) -> u32 {
        self.records[self.context.depth.saturating_sub(1) as usize].function
    }

    /// Returns whether one more frame is within the limit on call depth.
    #[inline]
    pub fn may_call(&self) -> bool {
        self.context.depth < self.depth_room
    }

    /// Adjusts the number of frames that belong to scripts waiting for this one. Those frames count against the limit
    /// on call depth. `frames` is negative to remove some.
    #[inline]
    pub fn add_frames_under(&mut self, frames: i32) {
        self.frames_under = self.frames_under.wrapping_add_signed(frames);
        self.depth_room = self.depth_limit.saturating_sub(self.frames_under);
    }

    /// Pushes a frame, and grows the records if necessary. It does not check the limit: see [`Self::may_call`].
    #[inline]
    pub fn push(&mut self, frame: Frame) {
        let depth = self.context.depth as usize;
        if depth >= self.records.len() {
            self.make_room();
        }
        self.records[depth] = frame;
        self.context.depth += 1;
    }

    /// Removes and returns the newest frame. There must be one.
    #[inline]
    pub fn pop(&mut self) -> Frame {
        self.context.depth -= 1;
        self.records[self.context.depth as usize]
    }

    /// Exchanges the frames and the stack height of the running script with those of the suspended script `parked`.
    #[inline]
    pub fn swap(&mut self, parked: &mut SuspendedFrames) {
        parked.exchange(&mut self.records, &mut self.context);
        self.invalidate_native_frames();
    }

    /// Returns the VM's own registers, and a closure that does what [`Self::swap`] does. This allows a swap with a
    /// script that is parked inside those registers. The native frames are invalidated at once.
    #[inline(always)]
    pub fn with_swap(&mut self) -> (&mut X, impl FnOnce(&mut SuspendedFrames)) {
        self.invalidate_native_frames();
        let Self { registers, records, context, .. } = self;
        (registers, |parked: &mut SuspendedFrames| parked.exchange(records, context))
    }

    /// Sets the fuel to `budget` instructions, or to an endless supply for `None`.
    #[inline]
    pub fn refuel_with(&mut self, budget: Option<u64>) {
        self.replace_fuel(fuel_for(budget));
    }

    /// Sets the fuel without changing the [instruction count](Self::instructions).
    #[inline]
    pub(crate) fn replace_fuel(&mut self, fuel: i64) {
        self.issued = self.instructions().wrapping_add(fuel as u64);
        self.context.fuel = fuel;
    }

    /// Resets the remaining [`Work`] to `budget` units, or to [`Self::least_work`] if that is more.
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

    /// Returns whether the [`Work`] that this run has been charged for is within its budget.
    #[inline]
    pub fn is_work_within_budget(&self) -> bool {
        !self.work.is_exhausted()
    }

    /// Returns the units of [`Work`] that a run may do however small its budget is.
    pub fn least_work(&self) -> u32 {
        self.least_work as u32
    }

    /// Sets the units of [`Work`] that a run may do however small its budget is. A fuzzer lowers it, so that short runs
    /// reach it.
    pub fn set_least_work(&mut self, work: u32) {
        self.least_work = work.into();
    }

    /// Returns all fuel ever issued, modulo 2^64. The value changes whenever a run gets a new budget.
    pub(crate) fn fuel_issued(&self) -> u64 {
        self.issued
    }

    /// Returns how many instructions have been started on this machine.
    #[inline]
    pub fn instructions(&self) -> u64 {
        self.issued.wrapping_sub(self.context.fuel as u64)
    }

    /// Returns the machine's native frames, which a [`Storage`](crate::Storage) must invalidate when it reallocates.
    #[inline(always)]
    pub fn native_frames(&self) -> &NativeFrames {
        &self.native_frames
    }

    /// Returns the VM's own registers and the native frames, borrowed together, for growing a
    /// [`Storage`](crate::Storage) that is inside the registers.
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

    /// Sets the most frames that may be active at once. Native code that is running must then exit, because it may hold
    /// the old limit in a register.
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

    /// Publishes the address and the end of the frame records to native code.
    #[inline]
    pub(crate) fn expose(&mut self) {
        self.frames = Address::of_mut(&mut self.records);
        self.context.frames_end = self.frames.plus(self.frame_room() as usize * size_of::<Frame>());
    }
}
