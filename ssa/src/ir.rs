//! Functions, blocks, values and instructions.

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

use hashbrown::HashMap;
pub use scriptlift_runtime::abi::Helper;
use scriptlift_runtime::abi::{ExitReason, PackedState, Room};
use scriptlift_runtime::sites::SiteTable;
use scriptlift_runtime::{Assumption, EntryPoint};
use smallvec::SmallVec;

use crate::{BinaryOp, Comparison, Place, Region, Regions, UnaryOp};

/// A constant, an input, a block parameter or an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

/// A straight run of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(u32);

impl Value {
    /// Its place in a side table of [`Function::value_count`] elements.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    /// Its place in a side table of [`Function::block_count`] elements.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Integers, handles, truth values, and floats that are only copied.
    I32,
    /// Addresses and counters.
    I64,
    /// Floats.
    F32,
    /// Sixteen bytes that are only copied. Only the last passes see it.
    I128,
}

impl Type {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::I32 | Self::F32 => 32,
            Self::I64 => 64,
            Self::I128 => 128,
        }
    }

    /// Constants are kept sign-extended, and so are the bits of a float.
    pub(crate) fn wrap(self, constant: i64) -> i64 {
        match self {
            Self::I32 | Self::F32 => i64::from(constant as i32),
            Self::I64 | Self::I128 => constant,
        }
    }
}

/// What a value is.
#[derive(Clone, Debug, Hash)]
pub enum Def {
    /// A constant. It belongs to no block.
    Const(i64),
    /// Something that the function is given. It belongs to no block.
    Input(Input),
    /// A block's parameter.
    Param,
    /// An instruction, and its result if it has one.
    Inst(Inst),
    /// Another value, which a pass has put in this one's place. None is in use between passes.
    Alias(Value),
}

/// The arguments of a compiled function that the IR can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The address of the context.
    Context,
    /// The address of the function's frame record.
    Frame,
    /// The address of the slot at the base of the function's frame.
    Slots,
    /// The index of that slot on the slot stack.
    Base,
    /// The native stack pointer.
    StackPointer,
}

/// An instruction. A condition is an `i32`, and holds if it is not 0.
#[derive(Clone, Debug, Hash)]
pub enum Inst {
    /// An operator and its left and right operands.
    Binary(BinaryOp, Value, Value),
    /// A comparison and its left and right operands.
    Compare(Comparison, Value, Value),
    /// A condition, the result if it holds, and the result if not.
    Select(Value, Value, Value),
    /// An operator and its only operand.
    Unary(UnaryOp, Value),
    /// Reads memory.
    Load(Place),
    /// Writes memory.
    Store(Place, Value),
    /// Takes the exit unless the condition holds.
    Guard(Value, Box<Exit>),
    /// Counts bytecode instructions as started.
    Charge(i32),
    /// Takes back so many of those that the block has counted, or is about to.
    Refund(Value),
    /// Takes the exit unless there is this much fuel. The fuel pass works out the amount.
    CheckFuel(i32, Box<Exit>),
    /// Calls a helper that runs no script, and needs no exact machine. It may write the given regions.
    /// If it has an exit, the helper may ask for that to be taken.
    Helper(Helper, SmallVec<[Value; 4]>, Option<Box<Exit>>, Regions),
    /// Calls a helper that calls the host.
    HostCall(Box<HostCall>),
    /// Calls a script function.
    Call(Box<Call>),
    /// A [host call](Self::HostCall) whose last stores, with the helper's arguments, are the row of this site.
    HostCallAtSite(Helper, u32),
    /// An ordinary [call](Self::Call) whose last stores, with the callee's frame, are the row of this site. The machine
    /// is exact when it returns.
    CallAtSite(u32),
    /// An ordinary [call](Self::Call) of the function with this number, whose frame is made from so many of the top
    /// slots once the state has been written. The machine is exact when it returns.
    PackedCall(Value, u8, PackedState),
}

/// A call of a helper for which the machine must be exact in memory. If the helper asks to leave, the function
/// returns at once.
#[derive(Clone, Debug, Hash)]
pub struct HostCall {
    /// The helper that is called.
    pub helper: Helper,
    /// The helper's arguments after the context.
    pub args: SmallVec<[Value; 4]>,
    /// The regions that it may write anywhere in.
    pub writes: Regions,
    /// The number of inlined frames above the function's own.
    pub inlined: u32,
    /// What the helper writes before it starts, if the call is packed.
    pub packed: Option<PackedState>,
}

/// A call of a script function. If the callee exits, the caller returns.
#[derive(Clone, Debug, Hash)]
pub struct Call {
    /// The callee's number.
    pub function: Value,
    /// The address of the slot at the base of the callee's frame.
    pub slots: Value,
    /// The number of inlined frames between the function's own and the callee's.
    pub inlined: u32,
    /// For a *deferred* call, what makes the machine exact once the callee has exited. Before any other call, the
    /// machine must be exact in memory, with the callee's frame.
    pub deferred: Option<Exit>,
}

/// A side exit: a way out of native code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exit {
    /// What the driver is told.
    pub reason: ExitReason,
    /// The number of frames that are active above the function's own.
    pub frames_above: u32,
    /// The stores that make the machine exact: operands, inlined frames, the position and the height.
    pub snapshot: Vec<(Place, Value)>,
    /// Instructions started and not yet taken from the fuel. The fuel pass works it out.
    pub charge: i32,
    /// The site whose row does part of this. The other fields then have only what is left for code to do.
    pub site: Option<u32>,
}

impl Exit {
    /// An exit at which the machine is exact already.
    pub fn exact(reason: ExitReason) -> Self {
        Self { reason, frames_above: 0, snapshot: Vec::new(), charge: 0, site: None }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default, Hash)]
pub enum Terminator {
    /// The block is still being built.
    #[default]
    Open,
    /// Goes on in another block.
    Jump(Edge),
    /// Takes the first edge if the condition holds, else the second.
    Branch(Value, [Edge; 2]),
    /// Goes to the block for the entry that the function was entered by. Ends the first block.
    Dispatch(Vec<Edge>),
    /// Returns from the function's frame. Its results and their height must be in memory.
    Return,
    /// Leaves native code.
    Exit(Box<Exit>),
}

/// A transfer to a block.
#[derive(Clone, Debug, Hash)]
pub struct Edge {
    /// Where it goes.
    pub target: Block,
    /// The values of the target's parameters.
    pub args: SmallVec<[Value; 4]>,
    /// Instructions charged on the way. After the fuel pass, an edge from a cold block may give some back.
    pub charge: i32,
}

impl Edge {
    /// An edge with no arguments.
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
    /// How it ends.
    pub terminator: Terminator,
    /// Whether it seldom runs. A cold block may be given work to spare the others.
    pub cold: bool,
    /// Whether it is the header of a loop that can run many times without a pause.
    pub is_busy: bool,
    /// Some values that memory is known to hold at its start. The forwarding pass finds them.
    pub contents: Vec<(Place, Value)>,
}

/// The *retry entries* of a function. Each is at a host call that has suspended the script and must be made again. They
/// share one call of a helper, which finds the instruction from the frame's position, and then go on after their own.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Retries {
    /// How many there are. They are the function's last entries.
    pub count: u32,
    /// The helper, which takes no arguments.
    pub helper: Helper,
}

/// A function in SSA form. [`verify`](crate::verify) lists its invariants.
#[derive(Clone, Debug)]
pub struct Function {
    /// The blocks in use. Every edge leads to a later one, except those that close loops.
    pub layout: Vec<Block>,
    /// The entries, in the order of the first block's edges.
    pub entries: Vec<EntryPoint>,
    /// Which of those entries repeat a host call, if any do.
    pub retries: Option<Retries>,
    /// What the code takes for granted.
    pub assumptions: Vec<Assumption>,
    /// The most instructions between two tests of the fuel. The fuel pass works it out.
    pub longest_span: u32,
    /// The words that it reads from its table, if it was lifted to be shared.
    pub table: Vec<u32>,
    /// The function's site table, which the pass `sites` makes.
    pub sites: SiteTable,
    /// The memory that it may use.
    pub room: Room,
    /// Whether entry 0 [tests for that room](scriptlift_runtime::Shape::tests_room).
    pub tests_room: bool,
    /// The size of a slot in bytes.
    pub slot_bytes: u32,
    /// Whether it is to be small outside its loops, where that costs little speed.
    pub is_compact: bool,
    /// Whether it is to be small outside its loops, even if that makes it slower.
    pub is_cold: bool,
    /// Whether it is recursive, or has a loop that can run without a pause.
    pub may_be_hot: bool,
    /// The address of its table of constants, if it has one.
    pub(crate) table_address: Option<Value>,
    /// The address of the VM's [`Area::Data`](scriptlift_runtime::sites::Area::Data), if it names one.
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
    /// The index of that slot on the slot stack.
    pub const BASE: Value = Value(3);
    /// The native stack pointer.
    pub const STACK_POINTER: Value = Value(4);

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

    /// Hashes all that decides its code, and so not its table, entries or assumptions.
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

    /// The number of its first [retry entry](Retries), or of its entries if it has none.
    pub fn first_retry(&self) -> u32 {
        self.entries.len() as u32 - self.retries.map_or(0, |retries| retries.count)
    }

    /// Whether its code is [quiet](scriptlift_runtime::Shape::is_quiet).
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

    /// Splits a value into another and a constant that is added to it.
    pub fn as_sum(&self, value: Value) -> Option<(Value, i64)> {
        match *self.as_inst(value)? {
            Inst::Binary(BinaryOp::Add, left, right) => Some((left, self.as_const(right)?)),
            _ => None,
        }
    }

    /// The size of a side table for values.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The size of a side table for blocks.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// A value's type. It means nothing for an instruction without a result.
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value.index()].1
    }

    /// The number that `value` stands for, if it is a constant.
    pub fn as_const(&self, value: Value) -> Option<i64> {
        match self[value] {
            Def::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// The instruction that defines `value`, if one does.
    pub fn as_inst(&self, value: Value) -> Option<&Inst> {
        match &self[value] {
            Def::Inst(inst) => Some(inst),
            _ => None,
        }
    }

    /// A block's instructions, each with its value.
    pub fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = (Value, &Inst)> {
        self[block].body.iter().filter_map(|&value| Some((value, self.as_inst(value)?)))
    }

    pub(crate) fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block(self.blocks.len() as u32 - 1)
    }

    pub(crate) fn add_value(&mut self, def: Def, ty: Type) -> Value {
        self.values.push((def, ty));
        Value(self.values.len() as u32 - 1)
    }

    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_value(Def::Param, ty);
        self[block].params.push(param);
        param
    }

    pub(crate) fn append(&mut self, block: Block, inst: Inst, ty: Type) -> Value {
        let value = self.add_value(Def::Inst(inst), ty);
        self[block].body.push(value);
        value
    }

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
    /// Whether its result depends on its operands alone, and it has no effect.
    pub(crate) fn is_pure(&self) -> bool {
        match self {
            Self::Binary(..) | Self::Compare(..) | Self::Select(..) | Self::Unary(..) => true,
            Self::Load(place) => place.region == Region::FIXED,
            _ => false,
        }
    }

    /// Whether it gives a value.
    pub fn has_result(&self) -> bool {
        self.is_pure()
            || matches!(
                self,
                Self::Load(_) | Self::Helper(..) | Self::HostCall(..) | Self::HostCallAtSite(..)
            )
    }

    /// The regions that it may write anywhere in.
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
    /// The edges that leave the block.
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
