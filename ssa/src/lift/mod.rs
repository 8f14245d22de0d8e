//! Turns a function's bytecode into SSA, with the front end translating one instruction at a time.
//!
//! Instructions are visited in order of position, so all paths into one are known when it is
//! reached, except backward jumps. Their targets are *entries*, as are the places where a call
//! returns or a script resumes. At an entry the whole machine is in memory and no SSA value is
//! live, so the driver can start there too. The passes then move values back into registers.

mod calls;
mod entries;
mod exits;
mod operands;
mod paths;
mod table;
mod walk;

use std::any::Any;
use std::mem::offset_of;
use std::num::NonZeroU32;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use scriptlift_runtime::abi::{Context, Frame};
use scriptlift_runtime::{Bytecode, Height, Irregular, Outline, Variant};

pub use self::calls::Callee;
use self::operands::Anchor;
pub use self::operands::{Join, Operand, OperandStack, Slot, Words};
pub use self::paths::Path;
use self::table::Table;
pub use self::table::Varying;
use crate::{BinaryOp, Builder, Def, Edge, Function, Place, Region, Type, Value};

/// A program whose functions can be lifted.
///
/// # Safety
/// Run on its own VM's machine, from any entry whose position and height fit, a lifted function
/// must touch only that machine's memory, and must call helpers only as they are declared.
#[expect(unsafe_code, reason = "what is lifted becomes native code")]
pub unsafe trait Lift: Bytecode {
    /// Lifts one function, or says why it must be interpreted.
    fn lift(&self, function: u32, options: LiftOptions) -> Result<Function, Irregular>;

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

/// How to lift a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiftOptions {
    /// Whether the code may make assumptions.
    pub variant: Variant,
    /// Whether it counts each function's instructions.
    pub profile: bool,
    /// Replaces the VM's [`Dialect::SPAN`], so that a test can have entries everywhere.
    pub span: Option<NonZeroU32>,
    /// The most instructions of its own that it may have, if not the default.
    pub largest_function: Option<u32>,
    /// Whether what is [`Varying`] is read from a table, so that other scripts can share the code.
    pub is_shared: bool,
}

/// One VM's instructions.
pub trait Dialect: Sized {
    /// What is known of an operand at compile time.
    type Operand: Operand;

    /// The instructions in a row after which the fuel is tested again, at an entry. A VM whose
    /// budget is a short time slice wants few.
    const SPAN: u32;

    /// A function's outline, unless the VM has its own reason not to inline it.
    fn inlinable(&self, function: u32) -> Option<&Outline>;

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
    /// The address of the function's own frame record.
    frame: Value,
    /// The address of the slot stack.
    slots: Value,
    /// The instruction being lifted, and whether it has been charged.
    position: u32,
    charged: bool,
    /// The most instructions that can have run since the last test of the fuel.
    span: u32,
    /// The edges from the first block, one for each entry.
    dispatch: Vec<Edge>,
    /// The most slots that any path takes above its last test for room. Guards use `reach_value`,
    /// which becomes a constant when the number is known.
    reach: i32,
    reach_value: Value,
    /// The most frames that the function pushes.
    frames_above: u32,
    /// The last position of a loop that the function's own frame has entered.
    loop_end: Option<u32>,
    /// The number of instructions lifted from the function itself, and from inlined callees.
    own_instructions: u32,
    inlined_instructions: u32,
    /// The paths that the instruction being lifted has sent elsewhere, and where to.
    forks: Vec<(Path<O>, u32)>,
    table: Option<Table>,
    /// The function's number, if that is known only when it runs.
    number: Option<Value>,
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
    /// What is owed for this frame's record and for the frames under it.
    owed: Vec<(Place, Value)>,
}

impl<O: Operand> Lifter<O> {
    /// Starts on a function. Until [`Self::run`], instructions go to the first block, which every
    /// entry passes through.
    pub fn new(function: u32, options: LiftOptions) -> Self {
        let mut builder = Builder::new(options.profile);
        let frames = builder.context_address(offset_of!(Context, frames));
        let frame = builder.element(frames, Function::DEPTH, size_of::<Frame>());
        let frame = builder.whole(frame);
        let frame = builder.binary_const(BinaryOp::Add, frame, -(size_of::<Frame>() as i64));
        let base = builder.load(Place::new(Region::FRAMES, frame, offset_of!(Frame, base)));
        let slots = builder.context_address(offset_of!(Context, slots));
        let base = Anchor::new::<O>(&mut builder, slots, base, Height::Exactly(0), 0);
        let base = Anchor { address: builder.whole(base.address), ..base };
        let table = options.is_shared.then(|| Table::new(&mut builder, frame));
        let reach_value = builder.function.add_value(Def::Param, Type::I64);
        Self {
            builder,
            stack: OperandStack::at(base, 0),
            activation: Activation {
                function,
                inlined: 0,
                is_whole: false,
                base,
                extra: None,
                owed: Vec::new(),
            },
            options,
            frame,
            slots,
            position: 0,
            charged: false,
            span: 0,
            dispatch: Vec::new(),
            reach: 0,
            reach_value,
            frames_above: 0,
            loop_end: None,
            own_instructions: 0,
            inlined_instructions: 0,
            forks: Vec::new(),
            table,
            number: None,
        }
    }

    /// The same, for code that runs under another number in each program. Gives that number too.
    /// Such a function is known as 0, and inlines nothing but [itself](Self::unroll).
    pub fn unnumbered(options: LiftOptions) -> (Self, Value) {
        let mut lifter = Self::new(0, options);
        let place = lifter.frame_field(0, offset_of!(Frame, function));
        let number = lifter.load(place);
        let counters = lifter.context_address(offset_of!(Context, counters));
        lifter.builder.counters = Some(lifter.element(counters, number, size_of::<u64>()));
        lifter.number = Some(number);
        (lifter, number)
    }

    /// The function whose frame is being lifted.
    pub fn function(&self) -> u32 {
        self.activation.function
    }

    /// Whether the code may make assumptions.
    pub fn is_optimistic(&self) -> bool {
        self.options.variant == Variant::Optimistic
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
        let (top, base) = (self.stack.top(&mut self.builder), self.base());
        self.binary(BinaryOp::Sub, top, base)
    }

    /// Makes the frame `height` slots high, with whatever memory holds there.
    pub fn set_height(&mut self, height: u32) {
        self.leave_only([]);
        self.grow(height);
    }

    /// Does the loads that operands have put off, before what they would read is written.
    pub fn settle(&mut self) {
        self.stack.settle(&mut self.builder);
    }

    /// Replaces all of the frame's slots by `results`, which must not be in memory.
    pub fn leave_only(&mut self, results: impl IntoIterator<Item = O>) {
        self.stack = OperandStack::at(self.activation.base, 0);
        results.into_iter().for_each(|result| self.push(result));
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
        Place::new(Region::FRAMES, self.frame, above as usize * size_of::<Frame>() + offset)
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
