//! Translates a function's bytecode to SSA, with the front end translating one instruction at a time.
//!
//! A front end makes a [`Lifter`], and calls [`Lifter::run`] with its [`Dialect`]. The lifter calls
//! [`Dialect::instruction`] for each reachable instruction. That emits SSA through the lifter, pushes and pops
//! operands, and returns a [`Flow`] that says where control goes next.
//!
//! Instructions are visited in order of position, so all paths into one are known when it is reached, except backward
//! jumps. The targets of those become entry points, as do the places where a script resumes and where most calls
//! return. At an entry point the whole machine is in memory and no SSA value is live, so the driver can start there
//! too. The passes later move values back into registers.
//!
//! The modules are:
//!
//! - `walk`: the order of visits, and the limits on a function's size.
//! - `operands`: the virtual operand stack, whose pushes and pops generate no code.
//! - `paths`: branches and merges within one bytecode instruction.
//! - `entries`: entry points, and the tests for room.
//! - `exits`: guards, snapshots and host calls.
//! - `calls` and `inlining`: script calls.
//! - `table`: the table of constants, by which copies of a function share their code.
//!
//! An *activation* is a frame that is being lifted: the function's own, or an inlined callee's. A *span* is the stretch
//! of bytecode instructions between two tests of the fuel. An *unnumbered* function is one whose number differs between
//! the programs that share its code.

mod calls;
mod entries;
mod exits;
mod inlining;
mod operands;
mod paths;
mod table;
mod walk;

use std::any::Any;
use std::mem::offset_of;
use std::num::NonZeroU32;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use scriptlift_runtime::abi::{Context, Frame};
use scriptlift_runtime::{
    Assumption, Assumptions, Bytecode, EntryPoint, FlowSummary, Height, Irregular,
};

pub use self::calls::Callee;
use self::exits::Checkpoint;
use self::operands::Anchor;
pub use self::operands::{Join, Operand, OperandStack, Slot, Words};
pub use self::paths::Path;
use self::table::Table;
pub use self::table::Varying;
use crate::{BinaryOp, Builder, Def, Edge, Function, Helper, Place, Region, Type, Value};

/// A program whose functions can be lifted.
///
/// # Safety
/// When a lifted function runs on its own VM's machine, from any entry point whose position and height fit, it must
/// touch only that machine's memory, and must call helpers only as they are declared.
#[expect(unsafe_code, reason = "what is lifted becomes native code")]
pub unsafe trait Lift: Bytecode {
    /// Lifts one function to SSA, or returns the reason why it must be interpreted.
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular>;

    /// Notes that a machine wants code for a hot function. Returns whether the interpreter is now gathering type
    /// feedback on the function, in which case compiling should wait.
    fn gather_feedback(&self, _function: u32, _allowed: &Assumptions) -> bool {
        false
    }

    /// Makes the interpreter gather type feedback on every function from now on, for [guided](LiftOptions::is_guided)
    /// code.
    fn gather_all_feedback(&self) {}

    /// Adds to a function's type feedback the feedback of the same function in another program.
    fn add_feedback(&self, _function: u32, _other: &dyn Lift, _function_in_other: u32) {}

    /// Estimates how long a function takes to compile. The estimate must be quick to compute.
    fn compile_time(&self, _function: u32) -> Duration {
        typical_compile_time(100)
    }

    /// Returns the part of the program that a function's code depends on, such as its module, and the function's number
    /// in that part. Programs that have a part in common can share its code. `None` means that the code is not shared.
    fn shared_part(&self, _function: u32) -> Option<(Arc<dyn Any + Send + Sync>, u32)> {
        None
    }

    /// Returns whether the VM's scripts each have a copy of one library, so that it pays to let the copies of a
    /// function share their code.
    fn repeats_code(&self) -> bool {
        false
    }
}

/// Estimates how long a function of so many bytecode instructions takes to compile, in a VM with static types.
pub fn typical_compile_time(instructions: u32) -> Duration {
    Duration::from_micros(150 + 20 * u64::from(instructions))
}

/// How to lift a function.
#[derive(Clone, Debug, Default)]
pub struct LiftOptions {
    /// The assumptions that the code may make.
    pub allowed: Assumptions,
    /// Whether the code counts the instructions that each function runs.
    pub profile: bool,
    /// A replacement for the VM's [`Dialect::SPAN`], so that a test can have entry points everywhere.
    pub span: Option<NonZeroU32>,
    /// The most bytecode instructions that a function may have, without its inlined callees. `None` selects the
    /// default.
    pub largest_function: Option<u32>,
    /// Whether the numbers that differ between copies of a function ([`Varying`]) are loaded from a table, so that
    /// other scripts can share the code.
    pub is_shared: bool,
    /// Whether code that is not likely to be hot is to be small rather than fast. That is so in an object file, which
    /// has all the functions of a game, while the JIT gets only those that run.
    pub is_compact: bool,
    /// Whether the code is specialised for the type feedback gathered so far, even though it may assume nothing. It
    /// guards what it expects, so it stays correct on every machine.
    pub is_guided: bool,
}

/// The translation of one VM's instructions to SSA, and the facts about that VM which the [`Lifter`] needs.
pub trait Dialect: Sized {
    /// What is known of an operand at compile time.
    type Operand: Operand;

    /// The number of bytecode instructions in a row after which the lifter adds an entry point, where the fuel is
    /// tested again. It should be small in a VM whose budget is a short time slice.
    const SPAN: u32;

    /// Whether a function starts with as many slots as its caller gives it, and reads their number from the height.
    const READS_HEIGHT: bool = false;

    /// Whether the budget is a short time slice, so that scripts are suspended anywhere.
    const IS_PREEMPTIVE: bool = false;

    /// Returns the summary of a function's control flow and calls. If it is `None`, calls of the function are neither
    /// inlined nor deferred.
    fn flow_summary(&self, function: u32) -> Option<&FlowSummary>;

    /// Returns whether the VM allows a function to be inlined. The lifter applies its own limits besides.
    fn may_inline(&self, _function: u32) -> bool {
        true
    }

    /// Returns whether a function's code may call the host although its flow summary says that it does not.
    fn may_call_host(&self, _function: u32) -> bool {
        false
    }

    /// Emits the condition under which the runtime may use the entry point at a position, if the code there relies on
    /// more than the height.
    fn entry_condition(
        &self,
        _lifter: &mut Lifter<Self::Operand>,
        _position: u32,
    ) -> Option<Value> {
        None
    }

    /// Returns whether an entry point can be placed before the next instruction. It cannot while the front end keeps
    /// some of the machine's state at compile time only.
    fn admits_entry(&self) -> bool {
        true
    }

    /// Translates the instruction at `position`, and returns where control goes next.
    ///
    /// A side exit that leaves the instruction to the interpreter must be emitted before the instruction's first effect
    /// on memory or on the operand stack.
    fn instruction(&mut self, lifter: &mut Lifter<Self::Operand>, position: u32) -> Flow;
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Flow {
    /// Control goes to this position.
    To(u32),
    /// `Branch(condition, yes, no)` goes to the position `yes` if the condition holds, and otherwise to `no`.
    Branch(Value, u32, u32),
    /// The function returns. The operand stack must end with the results.
    Return,
    /// The path has ended, because it has left native code.
    Left,
}

/// The state of lifting one function. It dereferences to its [`Builder`].
pub struct Lifter<O> {
    builder: Builder,
    /// The operands of the frame that is being lifted.
    pub stack: OperandStack<O>,
    activation: Activation,
    options: LiftOptions,
    /// The state that side exits go back to. It is valid only while the builder has a checkpoint.
    checkpoint: Option<Checkpoint<O>>,
    /// The address of the slot stack.
    slots: Value,
    /// The position of the instruction being lifted.
    position: u32,
    /// Whether the instruction being lifted has been charged.
    charged: bool,
    /// The most instructions that can have run since the last test of the fuel.
    span: u32,
    /// The edges from the first block, one for each entry point.
    dispatch: Vec<Edge>,
    /// The retry entry points, each with its edge and the helper that it calls. They are numbered after all others.
    retries: Vec<(EntryPoint, Edge, Helper)>,
    /// The most slots that any path uses above the point where it last tested that the slot stack has room.
    reach: i32,
    /// A placeholder for the final `reach` in bytes, which guards use. It becomes a constant when lifting ends.
    reach_bytes: Value,
    /// The most frames that the function pushes.
    frames_above: u32,
    /// The number of script calls so far that are not inlined.
    calls: u32,
    /// The function that is being compiled.
    own_function: u32,
    /// The last position of any busy loop that the function's own frame has entered.
    loop_end: Option<u32>,
    /// The number of bytecode instructions lifted from the function itself.
    own_instructions: u32,
    /// The number of bytecode instructions lifted from inlined callees.
    inlined_instructions: u32,
    /// The number of inlined frames that start with a test for an override.
    guarded_bodies: u32,
    /// The paths that the instruction being lifted has sent elsewhere, each with its target position.
    forks: Vec<(Path<O>, u32)>,
    table: Option<Table>,
    /// In a function from [`Self::unnumbered`], the run-time number of the first function of its module.
    first_number: Option<Value>,
}

/// A frame that is being lifted: the function's own, or an inlined callee's.
struct Activation {
    function: u32,
    /// The number of inlined frames, this one included.
    inlined: u32,
    /// Whether the frame has been inlined together with everything that it calls.
    is_whole: bool,
    base: Anchor,
    /// The frame's `extra` word, if it is inlined.
    extra: Option<Value>,
    /// The stores that would write this frame's record, and the records and operands of the frames under it.
    pending_stores: Vec<(Place, Value)>,
}

impl<O: Operand> Lifter<O> {
    /// Starts lifting the function with this number. Until [`Self::run`] is called, instructions go to the first block,
    /// which runs before every entry point.
    pub fn new(function: u32, options: LiftOptions) -> Self {
        let mut builder = Builder::new(O::SIZE, options.profile);
        let slots = builder.context_address(offset_of!(Context, slots));
        let index = Function::BASE;
        let address = Function::SLOTS;
        let base = Anchor { index, address, height: Height::Exactly(0), ceiling: 0 };
        let table = options.is_shared.then(|| Table::new(&mut builder));
        let reach_bytes = builder.function.add_value(Def::Param, Type::I64);
        Self {
            builder,
            stack: OperandStack::at(base, 0),
            activation: Activation {
                function,
                inlined: 0,
                is_whole: false,
                base,
                extra: None,
                pending_stores: Vec::new(),
            },
            options,
            checkpoint: None,
            slots,
            position: 0,
            charged: false,
            span: 0,
            dispatch: Vec::new(),
            retries: Vec::new(),
            reach: 0,
            reach_bytes,
            frames_above: 0,
            calls: 0,
            own_function: function,
            loop_end: None,
            own_instructions: 0,
            inlined_instructions: 0,
            guarded_bodies: 0,
            forks: Vec::new(),
            table,
            first_number: None,
        }
    }

    /// Starts lifting a function whose module gets different function numbers in each program. The lifter then
    /// identifies that module's functions by their indices in it, and `function` is such an index.
    pub fn unnumbered(function: u32, options: LiftOptions) -> Self {
        let mut lifter = Self::new(function, options);
        let place = lifter.frame_field(0, offset_of!(Frame, function));
        let number = lifter.load(place);
        let first = lifter.binary_const(BinaryOp::Add, number, -i64::from(function));
        let counters = lifter.context_address(offset_of!(Context, counters));
        lifter.builder.counters = Some(lifter.element(counters, first, size_of::<u64>()));
        lifter.first_number = Some(first);
        lifter
    }

    /// Returns a value with the run-time number of `function`. It is a constant, unless the code is shared between
    /// scripts or programs that number the function differently.
    pub fn number_of(&mut self, function: u32) -> Value {
        match self.first_number {
            Some(first) => self.binary_const(BinaryOp::Add, first, function.into()),
            None => self.varying(Varying::Function, function),
        }
    }

    /// Returns the function whose frame is being lifted.
    pub fn function(&self) -> u32 {
        self.activation.function
    }

    /// Returns whether the code may rely on an assumption. If so, the assumption is recorded, and the code is valid
    /// only while it holds.
    #[must_use]
    pub fn try_assume(&mut self, assumption: Assumption) -> bool {
        let is_allowed = self.options.allowed.contains(assumption);
        if is_allowed {
            self.builder.function.assumptions.push(assumption);
        }
        is_allowed
    }

    /// Records an assumption without which the code is slow, but still correct.
    pub fn expect(&mut self, assumption: Assumption) {
        self.builder.function.assumptions.push(assumption);
    }

    /// Returns whether code that is not likely to be hot [is to be small](LiftOptions::is_compact).
    pub fn is_compact(&self) -> bool {
        self.options.is_compact
    }

    /// Returns the `extra` word of the frame that is being lifted.
    pub fn frame_extra(&mut self) -> Value {
        let place = self.frame_field(0, offset_of!(Frame, extra));
        self.activation.extra.unwrap_or_else(|| self.load(place))
    }

    /// Returns whether the frame that is being lifted is an inlined callee's.
    pub fn is_inlined(&self) -> bool {
        self.activation.inlined > 0
    }

    /// Loads the position from the record of the frame that is being lifted. A helper may have changed it.
    pub fn frame_position(&mut self) -> Value {
        let place = self.frame_field(self.activation.inlined, offset_of!(Frame, position));
        self.load(place)
    }

    /// Pushes an operand.
    pub fn push(&mut self, operand: O) {
        self.stack.push(&mut self.builder, operand);
        self.reach = self.reach.max(self.stack.ceiling());
    }

    /// Raises the stack by `count` slots without initialising them. The new slots keep their current contents in
    /// memory.
    pub fn grow(&mut self, count: u32) {
        self.stack.grow(&mut self.builder, count);
        self.reach = self.reach.max(self.stack.ceiling());
    }

    /// Returns the index on the slot stack of the base of the frame that is being lifted.
    pub fn base(&self) -> Value {
        self.activation.base.index
    }

    /// Returns the address of the slot at the base of the frame that is being lifted.
    pub fn base_address(&self) -> Value {
        self.activation.base.address
    }

    /// Returns the number of slots above the frame's base.
    pub fn height(&mut self) -> Value {
        if let Some(height) = self.stack.exact_height() {
            return self.int(height);
        }
        let top = self.stack.top(&mut self.builder);
        let base = self.base();
        self.binary(BinaryOp::Sub, top, base)
    }

    /// Sets the frame's height to `height` slots, and discards all operands that exist only at compile time. No store
    /// is emitted, so each slot keeps its current contents in memory.
    pub fn set_height(&mut self, height: u32) {
        self.leave_only([]);
        self.grow(height);
    }

    /// Emits the loads that lazy operands have deferred. Call it before writing to memory that they would read.
    pub fn materialize(&mut self) {
        self.stack.materialize(&mut self.builder);
    }

    /// Replaces all of the frame's slots by `results`, none of which may be [`Operand::IN_MEMORY`].
    pub fn leave_only(&mut self, results: impl IntoIterator<Item = O>) {
        self.stack = OperandStack::at(self.activation.base, 0);
        for result in results {
            self.push(result);
        }
    }

    /// Returns whether the instruction being lifted is in a loop that may run many times without a pause, or is
    /// inlined.
    pub fn is_in_hot_code(&self) -> bool {
        self.is_inlined() || self.loop_end.is_some_and(|end| self.position <= end)
    }

    /// Returns the number of slots above the frame's base, if it is the same on every path.
    pub fn known_height(&self) -> Option<u32> {
        u32::try_from(self.stack.exact_height()?).ok()
    }

    /// Returns a condition that holds if the frame has any slot above its base.
    pub fn has_operands(&mut self) -> Value {
        match self.stack.height() {
            Height::AtLeast(0) => {
                let top = self.stack.top(&mut self.builder);
                let base = self.activation.base.index;
                self.compare(crate::Comparison::Ugt, top, base)
            }
            height => self.int(i32::from(height.lowest() > 0)),
        }
    }

    /// Sets the slot at `index` from the frame's base, which may be negative. The frame's height must be known. If the
    /// slot is in memory rather than on the virtual stack, a store is emitted.
    pub fn set_local(&mut self, index: i32, operand: O) {
        self.stack.set(&mut self.builder, index, operand);
    }

    /// Returns the place of the field at byte `offset` in the frame record that is `above` frames over the function's
    /// own.
    fn frame_field(&self, above: u32, offset: usize) -> Place {
        Place::new(Region::FRAMES, Function::FRAME, above as usize * size_of::<Frame>() + offset)
    }

    /// Subtracts fuel for several bytecode instructions that are lifted as one. Call it in place of [`Self::charge`].
    pub fn charge_for(&mut self, instructions: u32) {
        for _ in 0..instructions {
            self.charged = false;
            self.charge();
        }
    }

    /// Subtracts fuel for the instruction being lifted, unless that has been done. Afterwards, no side exit may leave
    /// that instruction to the interpreter.
    pub fn charge(&mut self) {
        if !std::mem::replace(&mut self.charged, true) {
            self.builder.charge(self.activation.function);
            self.span += 1;
            if self.is_inlined() {
                self.inlined_instructions += 1;
            } else {
                self.own_instructions += 1;
            }
        }
    }
}

impl<O> Deref for Lifter<O> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl<O> DerefMut for Lifter<O> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

/// Returns the place of the context's field at byte `offset`, for a field that native code writes.
fn context_field(offset: usize) -> Place {
    Place::new(Region::CONTEXT, Function::CONTEXT, offset)
}
