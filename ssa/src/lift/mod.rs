//! Turns a function's bytecode into SSA, with the front end translating one instruction at a time.
//!
//! Instructions are visited in order of position, so all paths into one are known when it is
//! reached, except backward jumps. Their targets are *entries*, as are the places where a script resumes and
//! where most calls return. At an entry the whole machine is in memory and no SSA value is
//! live, so the driver can start there too. The passes then move values back into registers.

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
/// Run on its own VM's machine, from any entry whose position and height fit, a lifted function
/// must touch only that machine's memory, and must call helpers only as they are declared.
#[expect(unsafe_code, reason = "what is lifted becomes native code")]
pub unsafe trait Lift: Bytecode {
    /// Lifts one function, or says why it must be interpreted.
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular>;

    /// Is told that a hot function is wanted. Returns whether the interpreter now gathers feedback on it, for which
    /// compiling should wait.
    fn gather_feedback(&self, _function: u32, _allowed: &Assumptions) -> bool {
        false
    }

    /// Has the interpreter gather feedback on every function from now on, for [guided](LiftOptions::is_guided) code.
    fn gather_all_feedback(&self) {}

    /// Adds to a function's feedback that of the same function in another program.
    fn add_feedback(&self, _function: u32, _other: &dyn Lift, _function_in_other: u32) {}

    /// Roughly how long a function takes to compile. It must be quick to tell.
    fn compile_time(&self, _function: u32) -> Duration {
        typical_compile_time(100)
    }

    /// The part of the program that a function's code depends on, and its number there. Programs
    /// that have a part in common can share its code.
    fn home(&self, _function: u32) -> Option<(Arc<dyn Any + Send + Sync>, u32)> {
        None
    }

    /// Whether the VM's scripts each have a copy of one library, so that it pays to look for twins.
    fn repeats_code(&self) -> bool {
        false
    }
}

/// Roughly how long so many instructions of a VM with static types take to compile.
pub fn typical_compile_time(instructions: u32) -> Duration {
    Duration::from_micros(150 + 20 * u64::from(instructions))
}

/// How to lift a function.
#[derive(Clone, Debug, Default)]
pub struct LiftOptions {
    /// The assumptions that the code may make.
    pub allowed: Assumptions,
    /// Whether it counts each function's instructions.
    pub profile: bool,
    /// Replaces the VM's [`Dialect::SPAN`], so that a test can have entries everywhere.
    pub span: Option<NonZeroU32>,
    /// The most instructions of its own that it may have, if not the default.
    pub largest_function: Option<u32>,
    /// Whether what is [`Varying`] is read from a table, so that other scripts can share the code.
    pub is_shared: bool,
    /// Whether code that is not likely to be hot is to be small rather than fast. That is so in an object file, which
    /// has all the functions of a game, while the JIT gets only those that run.
    pub is_compact: bool,
    /// Whether the code uses the feedback that has been gathered although it may assume nothing. It guards what it
    /// expects, so it stays right on every machine.
    pub is_guided: bool,
}

/// One VM's instructions.
pub trait Dialect: Sized {
    /// What is known of an operand at compile time.
    type Operand: Operand;

    /// The instructions in a row after which the fuel is tested again, at an entry. A VM whose
    /// budget is a short time slice wants few.
    const SPAN: u32;

    /// Whether a function starts with as many slots as its caller gives it, and reads their number from the height.
    const READS_HEIGHT: bool = false;

    /// Whether the budget is a short time slice, so that scripts are suspended anywhere.
    const IS_PREEMPTIVE: bool = false;

    /// A function's flow_summary, unless calls of it are neither inlined nor deferred.
    fn flow_summary(&self, function: u32) -> Option<&FlowSummary>;

    /// Whether the VM has no reason of its own against inlining a function.
    fn may_inline(&self, _function: u32) -> bool {
        true
    }

    /// Whether the code of a function may call the host although its flow_summary says that it does not.
    fn may_call_out(&self, _function: u32) -> bool {
        false
    }

    /// A condition on which the driver may take an entry, if the code there relies on more than the height.
    fn entry_condition(
        &self,
        _lifter: &mut Lifter<Self::Operand>,
        _position: u32,
    ) -> Option<Value> {
        None
    }

    /// Whether the machine can be entered before the next instruction. It cannot while the front end
    /// keeps some of its state at compile time only.
    fn admits_entry(&self) -> bool {
        true
    }

    /// Translates the instruction at `position`. Anything that can exit before the instruction
    /// must come before its first effect, on memory or on the operand stack.
    fn instruction(&mut self, lifter: &mut Lifter<Self::Operand>, position: u32) -> Flow;
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Flow {
    /// To this position.
    To(u32),
    /// To the first position if the condition holds, else to the second.
    Branch(Value, u32, u32),
    /// Back to the caller. The operand stack must end with the results.
    Return,
    /// Nowhere: native code has been left.
    Left,
}

/// The state of lifting one function. It dereferences to its [`Builder`].
pub struct Lifter<O> {
    builder: Builder,
    /// The operands of the frame that is being lifted.
    pub stack: OperandStack<O>,
    activation: Activation,
    options: LiftOptions,
    /// The state that exits go back to, while the builder has a checkpoint.
    checkpoint: Option<Checkpoint<O>>,
    /// The address of the slot stack.
    slots: Value,
    /// The instruction being lifted, and whether it has been charged.
    position: u32,
    charged: bool,
    /// The most instructions that can have run since the last test of the fuel.
    span: u32,
    /// The edges from the first block, one for each entry.
    dispatch: Vec<Edge>,
    /// The retry entries and their edges, which come after all others, and the helper that they call.
    retries: Vec<(EntryPoint, Edge, Helper)>,
    /// The most slots that any path takes above its last test for room. Guards use `reach_bytes`,
    /// which becomes a constant when the number is known.
    reach: i32,
    reach_bytes: Value,
    /// The most frames that the function pushes.
    frames_above: u32,
    /// The number of its calls that are not inlined.
    calls: u32,
    /// The function that is being compiled.
    own_function: u32,
    /// The last position of a loop that the function's own frame has entered, and that is busy.
    loop_end: Option<u32>,
    /// The number of instructions lifted from the function itself, and from inlined callees.
    own_instructions: u32,
    inlined_instructions: u32,
    /// The number of inlined frames that start with a test for an override.
    guarded_bodies: u32,
    /// The paths that the instruction being lifted has sent elsewhere, and where to.
    forks: Vec<(Path<O>, u32)>,
    table: Option<Table>,
    /// If functions get their numbers only when they run, the number of the one that is known as 0.
    first_number: Option<Value>,
}

/// A frame that is being lifted: the function's own, or an inlined callee's.
struct Activation {
    function: u32,
    /// The number of inlined frames, this one included.
    inlined: u32,
    /// Whether it has been inlined with all that it calls.
    is_whole: bool,
    base: Anchor,
    /// The frame's `extra` word, if it is inlined.
    extra: Option<Value>,
    /// What is pending_stores for this frame's record and for the frames under it.
    pending_stores: Vec<(Place, Value)>,
}

impl<O: Operand> Lifter<O> {
    /// Starts on a function. Until [`Self::run`], instructions go to the first block, which every
    /// entry passes through.
    pub fn new(function: u32, options: LiftOptions) -> Self {
        let mut builder = Builder::new(O::SIZE, options.profile);
        let slots = builder.context_address(offset_of!(Context, slots));
        let (index, address) = (Function::BASE, Function::SLOTS);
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

    /// Starts on a function whose module gets other numbers in each program. The functions of that module are known by
    /// their indices in it, and this one has the index `function`.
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

    /// The number that a function has when the code runs.
    pub fn number_of(&mut self, function: u32) -> Value {
        match self.first_number {
            Some(first) => self.binary_const(BinaryOp::Add, first, function.into()),
            None => self.varying(Varying::Function, function),
        }
    }

    /// The function whose frame is being lifted.
    pub fn function(&self) -> u32 {
        self.activation.function
    }

    /// Returns whether the code may rely on an assumption. If so, it is right only while that holds.
    #[must_use]
    pub fn try_assume(&mut self, assumption: Assumption) -> bool {
        let is_allowed = self.options.allowed.contains(assumption);
        if is_allowed {
            self.builder.function.assumptions.push(assumption);
        }
        is_allowed
    }

    /// Notes that the code is slow, but still right, unless an assumption holds.
    pub fn expect(&mut self, assumption: Assumption) {
        self.builder.function.assumptions.push(assumption);
    }

    /// Whether code that is not likely to be hot [is to be small](LiftOptions::is_compact).
    pub fn is_compact(&self) -> bool {
        self.options.is_compact
    }

    /// The `extra` word of the frame that is being lifted.
    pub fn frame_extra(&mut self) -> Value {
        let place = self.frame_field(0, offset_of!(Frame, extra));
        self.activation.extra.unwrap_or_else(|| self.load(place))
    }

    /// Whether the frame that is being lifted is an inlined callee's.
    pub fn is_inlined(&self) -> bool {
        self.activation.inlined > 0
    }

    /// The position in that frame's record, which a helper may have changed.
    pub fn frame_position(&mut self) -> Value {
        let place = self.frame_field(self.activation.inlined, offset_of!(Frame, position));
        self.load(place)
    }

    /// Pushes an operand.
    pub fn push(&mut self, operand: O) {
        self.stack.push(&mut self.builder, operand);
        self.reach = self.reach.max(self.stack.ceiling());
    }

    /// Makes the stack `count` slots higher, with whatever memory holds there.
    pub fn grow(&mut self, count: u32) {
        self.stack.grow(&mut self.builder, count);
        self.reach = self.reach.max(self.stack.ceiling());
    }

    /// The index on the slot stack of the base of the frame that is being lifted.
    pub fn base(&self) -> Value {
        self.activation.base.index
    }

    /// The address of the slot at that index.
    pub fn base_address(&self) -> Value {
        self.activation.base.address
    }

    /// The number of slots above the frame's base.
    pub fn height(&mut self) -> Value {
        if let Some(height) = self.stack.exact_height() {
            return self.int(height);
        }
        let (top, base) = (self.stack.top(&mut self.builder), self.base());
        self.binary(BinaryOp::Sub, top, base)
    }

    /// Makes the frame `height` slots high, with whatever memory holds there.
    pub fn set_height(&mut self, height: u32) {
        self.leave_only([]);
        self.grow(height);
    }

    /// Does the loads that operands have put off, before what they would read is written.
    pub fn materialize(&mut self) {
        self.stack.materialize(&mut self.builder);
    }

    /// Replaces all of the frame's slots by `results`, which must not be in memory.
    pub fn leave_only(&mut self, results: impl IntoIterator<Item = O>) {
        self.stack = OperandStack::at(self.activation.base, 0);
        results.into_iter().for_each(|result| self.push(result));
    }

    /// Whether the instruction being lifted is in a loop that may run many times without a pause, or is inlined.
    pub fn is_in_hot_code(&self) -> bool {
        self.is_inlined() || self.loop_end.is_some_and(|end| self.position <= end)
    }

    /// The number of slots above the frame's base, if it is the same on every path.
    pub fn known_height(&self) -> Option<u32> {
        u32::try_from(self.stack.exact_height()?).ok()
    }

    /// A condition that holds if the frame has any slot above its base.
    pub fn has_operands(&mut self) -> Value {
        match self.stack.height() {
            Height::AtLeast(0) => {
                let (top, base) = (self.stack.top(&mut self.builder), self.activation.base.index);
                self.compare(crate::Comparison::Ugt, top, base)
            }
            height => self.int(i32::from(height.lowest() > 0)),
        }
    }

    /// Writes the slot `index` above or below the frame's base, whose height must be known. A slot
    /// that is in memory is written through.
    pub fn set_local(&mut self, index: i32, operand: O) {
        self.stack.set(&mut self.builder, index, operand);
    }

    /// A field of the record of the frame `above` the function's own.
    fn frame_field(&self, above: u32, offset: usize) -> Place {
        Place::new(Region::FRAMES, Function::FRAME, above as usize * size_of::<Frame>() + offset)
    }

    /// Counts so many instructions that are lifted as one, in place of [`Self::charge`].
    pub fn charge_for(&mut self, instructions: u32) {
        for _ in 0..instructions {
            self.charged = false;
            self.charge();
        }
    }

    /// Counts the instruction being lifted, once. From then on nothing may exit before it.
    pub fn charge(&mut self) {
        if !std::mem::replace(&mut self.charged, true) {
            self.builder.charge(self.activation.function);
            self.span += 1;
            self.own_instructions += u32::from(self.activation.inlined == 0);
            self.inlined_instructions += u32::from(self.activation.inlined > 0);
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

/// A field of the context that native code writes.
fn context_field(offset: usize) -> Place {
    Place::new(Region::CONTEXT, Function::CONTEXT, offset)
}
