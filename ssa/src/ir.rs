//! The IR's data structures: functions, blocks, values and instructions. The crate's root defines the terms.

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

use hashbrown::HashMap;
pub use scriptlift_runtime::abi::Helper;
use scriptlift_runtime::abi::{ExitReason, PackedState, Room};
use scriptlift_runtime::sites::SiteTable;
use scriptlift_runtime::{Assumption, EntryPoint};
use smallvec::SmallVec;

use crate::{BinaryOp, Comparison, Place, Region, Regions, UnaryOp};

/// The identifier of a constant, an input, a block parameter or an instruction in one [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

/// The identifier of a basic block in one [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(u32);

impl Value {
    /// Returns this value's index in a side table of [`Function::value_count`] elements.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    /// Returns this block's index in a side table of [`Function::block_count`] elements.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A 32-bit word: an integer, a handle, a truth value, or a float that is only copied.
    I32,
    /// A 64-bit integer: an address or a counter.
    I64,
    /// A 32-bit float.
    F32,
    /// Sixteen bytes that are only copied. Only the last passes see this type.
    I128,
}

impl Type {
    /// Returns the type's width in bits.
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::I32 | Self::F32 => 32,
            Self::I64 => 64,
            Self::I128 => 128,
        }
    }

    /// Truncates a constant to this type's width, and sign-extends it. All constants are kept in that form, the bits of
    /// floats included.
    pub(crate) fn wrap(self, constant: i64) -> i64 {
        match self {
            Self::I32 | Self::F32 => i64::from(constant as i32),
            Self::I64 | Self::I128 => constant,
        }
    }
}

/// The definition of a [`Value`].
#[derive(Clone, Debug, Hash)]
pub enum Def {
    /// A constant. It belongs to no block.
    Const(i64),
    /// An input of the function. It belongs to no block.
    Input(Input),
    /// A block's parameter.
    Param,
    /// An instruction, and its result if it has one.
    Inst(Inst),
    /// Another value, by which a pass has replaced this one. No alias is used as an operand between passes.
    Alias(Value),
}

/// The inputs of a compiled function: the values that are available everywhere in it without being computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The address of the context.
    Context,
    /// The address of the function's frame record.
    Frame,
    /// The address of the slot at the base of the function's frame.
    Slots,
    /// The index on the slot stack of the slot at the base of the function's frame.
    Base,
    /// The native stack pointer.
    StackPointer,
}

/// An instruction. The documentation of each variant names its fields in order.
///
/// A condition is an `i32`, and holds if it is not 0.
#[derive(Clone, Debug, Hash)]
pub enum Inst {
    /// `Binary(op, left, right)` computes `left op right`. Both operands have the type of the result.
    Binary(BinaryOp, Value, Value),
    /// `Compare(comparison, left, right)` gives the `i32` 1 if the comparison holds, and otherwise 0.
    Compare(Comparison, Value, Value),
    /// `Select(condition, yes, no)` gives `yes` if `condition` holds, and otherwise `no`.
    Select(Value, Value, Value),
    /// `Unary(op, operand)` computes `op operand`.
    Unary(UnaryOp, Value),
    /// `Load(place)` reads a value of the result's type from `place`.
    Load(Place),
    /// `Store(place, value)` writes `value` to `place`.
    Store(Place, Value),
    /// `Guard(condition, exit)` takes the side exit unless `condition` holds.
    Guard(Value, Box<Exit>),
    /// `Charge(count)` subtracts `count` bytecode instructions from the fuel, without testing it.
    Charge(i32),
    /// `Refund(count)` adds the `i32` value `count` to the fuel. If-conversion charges for the longer arm of a branch,
    /// and refunds the instructions that the chosen arm would not have run. The charge may come after the refund.
    Refund(Value),
    /// `CheckFuel(needed, exit)` takes the side exit unless the fuel is at least `needed`. The lifter emits it with 0,
    /// and the pass `fuel` fills in the amount.
    CheckFuel(i32, Box<Exit>),
    /// `Helper(helper, args, exit, writes)` calls a helper that runs no script and does not need the machine's memory
    /// to be up to date. The helper gets the context and then `args`, may write anywhere in the regions `writes`, and
    /// gives an `i32`. If there is an `exit`, it is taken when the helper asks for that.
    Helper(Helper, SmallVec<[Value; 4]>, Option<Box<Exit>>, Regions),
    /// `HostCall(call)` calls a helper that calls the host, and gives the helper's `i32` result.
    HostCall(Box<HostCall>),
    /// `Call(call)` calls a script function. Its arguments and results are in slots.
    Call(Box<Call>),
    /// `HostCallAtSite(helper, site)` is a [host call](Self::HostCall) in cold code. Row `site` of the [site
    /// table](scriptlift_runtime::sites) holds the stores that precede the call, including those of the helper's
    /// arguments.
    HostCallAtSite(Helper, u32),
    /// `CallAtSite(site)` is an ordinary [call](Self::Call) in cold code. Row `site` of the [site
    /// table](scriptlift_runtime::sites) holds the stores that precede the call, including those of the callee's frame.
    /// The machine's memory is up to date when the call returns.
    CallAtSite(u32),
    /// `PackedCall(function, slots, state)` is an ordinary [call](Self::Call) of the function whose number is
    /// `function`. A stub applies `state`, which packs the position, the height and the charge, and then makes the
    /// callee's frame from the top `slots` slots. The machine's memory is up to date when the call returns.
    PackedCall(Value, u8, PackedState),
}

/// A call of a helper that calls the host, before which the frames, the operands and the stack height must all be in
/// memory. If the helper asks to leave native code, the compiled function returns at once.
#[derive(Clone, Debug, Hash)]
pub struct HostCall {
    /// The helper that is called.
    pub helper: Helper,
    /// The helper's arguments after the context.
    pub args: SmallVec<[Value; 4]>,
    /// The regions in which the call may write anywhere.
    pub writes: Regions,
    /// The number of inlined frames above the function's own.
    pub inlined: u32,
    /// The position, height and charge that the helper applies before it starts, if the call is packed.
    pub packed: Option<PackedState>,
}

/// A call of a script function. If the callee takes a side exit, the caller returns too.
#[derive(Clone, Debug, Hash)]
pub struct Call {
    /// The callee's number.
    pub function: Value,
    /// The address of the slot at the base of the callee's frame.
    pub slots: Value,
    /// The number of inlined frames between the function's own and the callee's.
    pub inlined: u32,
    /// For a *deferred* call, the snapshot that brings the machine's memory up to date if the callee takes a side exit.
    /// For an ordinary call it is `None`, and that memory must be up to date beforehand, including the callee's frame.
    pub deferred: Option<Exit>,
}

/// A side exit (deoptimisation): native code returns to the runtime in mid-function, usually so that the interpreter
/// can continue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exit {
    /// The reason that is reported to the runtime.
    pub reason: ExitReason,
    /// The number of frames that are active above the function's own.
    pub frames_above: u32,
    /// The stores that put the interpreter's state in memory: operands, inlined frames, the position and the height.
    pub snapshot: Vec<(Place, Value)>,
    /// The number of bytecode instructions that have started but are not yet subtracted from the fuel. The pass `fuel`
    /// computes it.
    pub charge: i32,
    /// The number of the site table's row that does part of this exit's work, if any. The other fields then hold only
    /// what is left for code to do.
    pub site: Option<u32>,
}

impl Exit {
    /// Returns a side exit with an empty snapshot, for a point where all of the interpreter's state is in memory
    /// already.
    pub fn without_snapshot(reason: ExitReason) -> Self {
        Self { reason, frames_above: 0, snapshot: Vec::new(), charge: 0, site: None }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default, Hash)]
pub enum Terminator {
    /// The block is still being built.
    #[default]
    Open,
    /// Continues in another block.
    Jump(Edge),
    /// Takes the first edge if the condition holds, else the second.
    Branch(Value, [Edge; 2]),
    /// Takes the edge of the entry point by which the function was entered. It ends the first block, and no other.
    Dispatch(Vec<Edge>),
    /// Returns from the function's frame. The results and their height must be in memory.
    Return,
    /// Takes a side exit.
    Exit(Box<Exit>),
}

/// An edge of the control-flow graph.
#[derive(Clone, Debug, Hash)]
pub struct Edge {
    /// The block that the edge leads to.
    pub target: Block,
    /// The values of the target's parameters.
    pub args: SmallVec<[Value; 4]>,
    /// The number of bytecode instructions that are charged on this edge. After the pass `fuel`, it may be negative on
    /// an edge from a cold block.
    pub charge: i32,
}

impl Edge {
    /// Returns an edge with no arguments.
    pub fn to(target: Block) -> Self {
        Self { target, args: SmallVec::new(), charge: 0 }
    }
}

/// A block's contents.
#[derive(Clone, Debug, Default, Hash)]
pub struct BlockData {
    /// The values that incoming edges supply.
    pub params: Vec<Value>,
    /// The instructions, in order.
    pub body: Vec<Value>,
    /// How the block ends.
    pub terminator: Terminator,
    /// Whether the block seldom runs. Passes may move work to a cold block to spare the others.
    pub cold: bool,
    /// Whether the block is the header of a loop that can run many times without a pause.
    pub is_busy: bool,
    /// Some places, each with the value that it is known to hold at the start of the block. The pass `forward_stores`
    /// finds them.
    pub contents: Vec<(Place, Value)>,
}

/// A function's *retry entry points*. Each is at a host call that has suspended the script, and must be made again when
/// the script resumes.
///
/// They all share one call of a helper, which finds the instruction from the frame's position. Each then continues
/// after its own instruction.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Retries {
    /// The number of retry entry points. They are the last of the function's entry points.
    pub count: u32,
    /// The helper that repeats the host call. It takes no arguments.
    pub helper: Helper,
}

/// A function in SSA form. [`verify`](crate::verify()) lists its invariants.
#[derive(Clone, Debug)]
pub struct Function {
    /// The blocks in use, in order. Every edge leads to a later block, except the back edges of loops.
    pub layout: Vec<Block>,
    /// The entry points, in the order of the first block's edges.
    pub entries: Vec<EntryPoint>,
    /// The entry points that repeat a host call, if there are any.
    pub retries: Option<Retries>,
    /// The facts that the code relies on without testing them.
    pub assumptions: Vec<Assumption>,
    /// The most bytecode instructions that can run between two tests of the fuel. The pass `fuel` computes it.
    pub longest_span: u32,
    /// The function's table of constants: the [`Varying`](crate::Varying) words that its code loads, if it was lifted
    /// to be shared.
    pub table: Vec<u32>,
    /// The function's site table, which the pass `sites` makes.
    pub sites: SiteTable,
    /// The memory that the function may use for slots and frame records.
    pub room: Room,
    /// Whether entry point 0 [tests that there is room](scriptlift_runtime::CodeMetadata::tests_room) for the function.
    pub tests_room: bool,
    /// The size of a slot in bytes.
    pub slot_bytes: u32,
    /// Whether the function is optimised for size outside its loops, where that costs little speed.
    pub is_compact: bool,
    /// Whether the function is optimised for size outside its loops, even if that makes it slower.
    pub is_cold: bool,
    /// Whether the function is likely to run for long, as when it is recursive or has a loop that can run without a
    /// pause.
    pub may_be_hot: bool,
    /// The address of the function's table of constants, if it has one.
    pub(crate) table_address: Option<Value>,
    /// The address of the VM's [`Area::Data`](scriptlift_runtime::sites::Area::Data), if the front end has named one.
    pub(crate) data_address: Option<Value>,
    blocks: Vec<BlockData>,
    values: Vec<(Def, Type)>,
    constants: HashMap<(i64, Type), Value>,
}

impl Function {
    /// The address of the context.
    pub const CONTEXT: Value = Value(0);
    /// The address of the function's frame record.
    pub const FRAME: Value = Value(1);
    /// The address of the slot at the base of the function's frame.
    pub const SLOTS: Value = Value(2);
    /// The index on the slot stack of the slot at the base of the function's frame.
    pub const BASE: Value = Value(3);
    /// The native stack pointer.
    pub const STACK_POINTER: Value = Value(4);

    /// Creates a function with no blocks, whose only values are the five [inputs](Input). `slot_bytes` is the size of
    /// the VM's stack slots.
    pub(crate) fn new(slot_bytes: u32) -> Self {
        Self {
            layout: Vec::new(),
            entries: Vec::new(),
            retries: None,
            assumptions: Vec::new(),
            longest_span: 0,
            table: Vec::new(),
            sites: SiteTable::default(),
            room: Room::default(),
            tests_room: false,
            slot_bytes,
            is_compact: false,
            is_cold: false,
            may_be_hot: false,
            table_address: None,
            data_address: None,
            blocks: Vec::new(),
            values: vec![
                (Def::Input(Input::Context), Type::I64),
                (Def::Input(Input::Frame), Type::I64),
                (Def::Input(Input::Slots), Type::I64),
                (Def::Input(Input::Base), Type::I32),
                (Def::Input(Input::StackPointer), Type::I64),
            ],
            constants: HashMap::new(),
        }
    }

    /// Hashes everything that determines the function's machine code. That leaves out its table of constants, the
    /// positions of its entry points, and its assumptions.
    pub fn hash_code(&self, hasher: &mut impl Hasher) {
        (&self.layout, &self.blocks, &self.values, self.slot_bytes, self.is_cold).hash(hasher);
        (
            self.retries,
            self.is_compact,
            self.room,
            self.tests_room,
            self.may_be_hot,
            self.table_address,
            self.data_address,
        )
            .hash(hasher);
    }

    /// Returns the number of the first [retry entry point](Retries). If there is none, it returns the count of all
    /// entry points.
    pub fn first_retry(&self) -> u32 {
        self.entries.len() as u32 - self.retries.map_or(0, |retries| retries.count)
    }

    /// Returns whether the code is [quiet](scriptlift_runtime::CodeMetadata::is_quiet): it has no yield, no host call and no
    /// ordinary script call.
    pub fn is_quiet(&self) -> bool {
        let is_quiet = |(_, inst): (Value, &Inst)| match inst {
            Inst::HostCall(_)
            | Inst::HostCallAtSite(..)
            | Inst::CallAtSite(_)
            | Inst::PackedCall(..) => false,
            Inst::Call(call) => call.deferred.is_some(),
            _ => true,
        };
        self.layout.iter().all(|&block| match &self[block].terminator {
            Terminator::Exit(exit) if exit.reason == ExitReason::Yield => false,
            _ => self.insts(block).all(is_quiet),
        })
    }

    /// Returns `(other, constant)` if `value` is defined as `other + constant`.
    pub fn as_sum(&self, value: Value) -> Option<(Value, i64)> {
        match *self.as_inst(value)? {
            Inst::Binary(BinaryOp::Add, left, right) => Some((left, self.as_const(right)?)),
            _ => None,
        }
    }

    /// Returns the number of values, including unused ones. That is the size of a side table for values.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Returns the number of blocks, including those outside the layout. That is the size of a side table for blocks.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Returns a value's type. It means nothing for an instruction without a result.
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value.index()].1
    }

    /// Returns the number that `value` stands for, if it is a constant.
    pub fn as_const(&self, value: Value) -> Option<i64> {
        match self[value] {
            Def::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// Returns the instruction that defines `value`, if one does.
    pub fn as_inst(&self, value: Value) -> Option<&Inst> {
        match &self[value] {
            Def::Inst(inst) => Some(inst),
            _ => None,
        }
    }

    /// Returns a block's instructions, each with its value.
    pub fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = (Value, &Inst)> {
        self[block].body.iter().filter_map(|&value| Some((value, self.as_inst(value)?)))
    }

    /// Creates an empty block. The caller must add it to the layout.
    pub(crate) fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block(self.blocks.len() as u32 - 1)
    }

    /// Creates a value with this definition and type, without placing it in a block.
    pub(crate) fn add_value(&mut self, def: Def, ty: Type) -> Value {
        self.values.push((def, ty));
        Value(self.values.len() as u32 - 1)
    }

    /// Appends a parameter of type `ty` to `block`, and returns it. The caller must add an argument to each incoming
    /// edge.
    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_value(Def::Param, ty);
        self[block].params.push(param);
        param
    }

    /// Appends an instruction to `block` without simplifying it, and returns its value. `ty` is the type of the result,
    /// and means nothing if there is none.
    pub(crate) fn append(&mut self, block: Block, inst: Inst, ty: Type) -> Value {
        let value = self.add_value(Def::Inst(inst), ty);
        self[block].body.push(value);
        value
    }

    /// Returns the value for a constant. Equal constants of one type share a value.
    pub(crate) fn constant(&mut self, constant: i64, ty: Type) -> Value {
        let key = (ty.wrap(constant), ty);
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.add_value(Def::Const(key.0), ty);
        self.constants.insert(key, value);
        value
    }
}

/// Implements `Index` and `IndexMut` on [`Function`] for one type of key. In
/// `index!(Key => Element, |function, index| place)`, `place` is the element's place expression, in terms of the
/// function and the key's `usize` index.
macro_rules! index {
    ($key:ty => $element:ty, |$function:ident, $index:ident| $($access:tt)*) => {
        impl Index<$key> for Function {
            type Output = $element;

            fn index(&self, key: $key) -> &$element {
                let ($function, $index) = (self, key.index());
                &$($access)*
            }
        }

        impl IndexMut<$key> for Function {
            fn index_mut(&mut self, key: $key) -> &mut $element {
                let ($function, $index) = (self, key.index());
                &mut $($access)*
            }
        }
    };
}

index!(Value => Def, |function, index| function.values[index].0);
index!(Block => BlockData, |function, index| function.blocks[index]);

impl Inst {
    /// Returns whether the instruction has no side effect, and its result depends only on its operands.
    pub(crate) fn is_pure(&self) -> bool {
        match self {
            Self::Binary(..) | Self::Compare(..) | Self::Select(..) | Self::Unary(..) => true,
            Self::Load(place) => place.region == Region::FIXED,
            _ => false,
        }
    }

    /// Returns whether the instruction has a result.
    pub fn has_result(&self) -> bool {
        self.is_pure()
            || matches!(
                self,
                Self::Load(_) | Self::Helper(..) | Self::HostCall(..) | Self::HostCallAtSite(..)
            )
    }

    /// Returns the regions in which the instruction may write anywhere. A store has none, since it names its place.
    pub(crate) fn clobbers(&self) -> Regions {
        match self {
            Self::Helper(.., regions) => *regions,
            Self::HostCall(call) => call.writes,
            Self::Call(_)
            | Self::HostCallAtSite(..)
            | Self::CallAtSite(_)
            | Self::PackedCall(..) => Regions::ALL,
            _ => Regions::NONE,
        }
    }

    /// Returns the instruction's side exit, if it has one. For a deferred call, that is the snapshot for when the
    /// callee exits.
    pub(crate) fn exit_mut(&mut self) -> Option<&mut Exit> {
        match self {
            Self::Guard(_, exit) | Self::CheckFuel(_, exit) => Some(exit),
            Self::Helper(_, _, exit, _) => exit.as_deref_mut(),
            Self::Call(call) => call.deferred.as_mut(),
            _ => None,
        }
    }
}

impl Terminator {
    /// Returns the edges that leave the block.
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Dispatch(edges) => edges,
            Self::Open | Self::Return | Self::Exit(_) => &[],
        }
    }

    pub(crate) fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Dispatch(edges) => edges,
            Self::Open | Self::Return | Self::Exit(_) => &mut [],
        }
    }
}
