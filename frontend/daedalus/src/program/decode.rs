//! Decodes the code once, with every operand looked up.

use hashbrown::HashMap;
use scriptlift_common::Encoded;

use super::Program;
use crate::opcode::{Opcode, OperandKind};
use crate::stack_entry::Head;
use crate::{FaultKind, Type};

/// The length in bytes of an instruction without an operand.
pub(crate) const BARE: u32 = Opcode::Nop.size();
/// The length in bytes of an instruction with a 32-bit operand.
pub(crate) const WITH_WORD: u32 = Opcode::Push.size();
/// The length in bytes of an instruction with a symbol and an element's index.
pub(crate) const WITH_ELEMENT: u32 = Opcode::PushElement.size();

/// A decoded instruction, with its operand resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// There is no whole instruction at this address, or control cannot reach it.
    OffEnd,
    Nop,
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    BitOr,
    BitAnd,
    Shl,
    Sar,
    Or,
    And,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
    Plus,
    Negate,
    Not,
    Complement,
    StoreInt,
    Store(Type),
    AddTo,
    SubFrom,
    MulBy,
    DivBy,
    /// Pushes an int or a reference to a cell. The fields are the stack entry's [`Head`], which says its kind and here
    /// fits in a byte, and its data.
    Push(u8, u32),
    /// Pushes a reference to a cell as `Push` does, but is encoded with an element's index and so is longer.
    PushElement(u8, u32),
    /// Pushes a reference to a member of the current object.
    PushMember(Head),
    /// Pushes a reference to a member as `PushMember` does, but is encoded with an element's index and so is longer.
    PushMemberElement(Head),
    /// Makes the object in this cell current.
    SetCurrent(u32),
    Jump(u32),
    JumpIfZero(u32),
    /// Calls the body with this routine number.
    Call(u32),
    /// Calls the external with this routine number.
    CallExternal(u32),
    Return,
    /// Calls the host's trap for this symbol, instead of pushing it. Only a machine's own copy of the code has these.
    Trap(u32),
    /// An instruction that can only fault.
    Invalid(FaultKind, Opcode),
}

impl Op {
    /// Returns the instruction's encoded length in bytes.
    pub(crate) fn size(self) -> u32 {
        match self {
            Self::Push(..) | Self::PushMember(_) | Self::Trap(_) | Self::SetCurrent(_) => WITH_WORD,
            Self::Jump(_) | Self::JumpIfZero(_) | Self::Call(_) | Self::CallExternal(_) => {
                WITH_WORD
            }
            Self::PushElement(..) | Self::PushMemberElement(_) => WITH_ELEMENT,
            Self::Invalid(_, opcode) => opcode.size(),
            _ => BARE,
        }
    }

    /// Returns how many ints an operator or a push pops before it pushes one stack entry. Returns `None` for any other
    /// instruction.
    pub(crate) fn operands(self) -> Option<u32> {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Mod => Some(2),
            Self::BitOr | Self::BitAnd | Self::Shl | Self::Sar | Self::Or | Self::And => Some(2),
            Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne => Some(2),
            Self::Plus | Self::Negate | Self::Not | Self::Complement => Some(1),
            Self::Push(..) | Self::PushElement(..) => Some(0),
            Self::PushMember(_) | Self::PushMemberElement(_) => Some(0),
            Self::Invalid(_, Opcode::Push | Opcode::PushInstance | Opcode::PushElement) => Some(0),
            _ => None,
        }
    }
}

/// Decodes every address that control can reach. A jump may land inside another instruction, and
/// a fault that is continued from runs on past any instruction.
pub(super) fn decode(program: &Program, code: &[u8]) -> Vec<Op> {
    let bodies = &program.routines[..program.bodies as usize];
    // Of two bodies at one address, the last is called.
    let by_address = bodies.iter().map(|body| body.start).zip(0..).collect();
    let mut decoder = Decoder { program, by_address, pushes: Vec::new() };
    decoder.pushes = (0..program.symbols.len() as u32)
        .map(|symbol| decoder.op(Opcode::Push, symbol, 0))
        .collect();

    let mut ops = vec![Op::OffEnd; code.len()];
    let mut starts: Vec<u32> = bodies.iter().rev().map(|body| body.start).collect();
    while let Some(start) = starts.pop() {
        let mut address = start as usize;
        while let Some(slot @ Op::OffEnd) = ops.get_mut(address) {
            let (opcode, operand) = match Opcode::read(&code[address..]) {
                Encoded::Known(opcode, operand) => (opcode, operand),
                Encoded::Unknown => (Opcode::Nop, 0),
                Encoded::Truncated => break,
            };
            *slot = match decoder.pushes.get(operand as usize) {
                Some(&push) if matches!(opcode, Opcode::Push | Opcode::PushInstance) => push,
                _ => decoder.op(opcode, operand as u32, (operand >> 32) as u8),
            };
            if matches!(opcode, Opcode::Jump | Opcode::JumpIfZero) {
                starts.push(operand as u32);
            }
            address += opcode.size() as usize;
        }
    }
    ops
}

/// The look-up tables with which instructions' operands are resolved.
struct Decoder<'a> {
    program: &'a Program,
    /// The body that starts at each address.
    by_address: HashMap<u32, u32>,
    /// For each symbol, the decoded `pushv` of it. These are cached because they are a third of all instructions.
    pushes: Vec<Op>,
}

impl Decoder<'_> {
    /// Decodes one instruction. If its operand names nothing suitable, the result is `Op::Invalid`. `element` is the
    /// array index, for an instruction that pushes an element of the symbol `operand`.
    #[inline(always)]
    fn op(&self, opcode: Opcode, operand: u32, element: u8) -> Op {
        let symbol = || self.program.symbols.get(operand as usize);
        let no_target = Op::Invalid(FaultKind::Target, opcode);
        match opcode {
            Opcode::Nop => Op::Nop,
            Opcode::Add => Op::Add,
            Opcode::Sub => Op::Sub,
            Opcode::Mul => Op::Mul,
            Opcode::Div => Op::Div,
            Opcode::Mod => Op::Mod,
            Opcode::BitOr => Op::BitOr,
            Opcode::BitAnd => Op::BitAnd,
            Opcode::Shl => Op::Shl,
            Opcode::Sar => Op::Sar,
            Opcode::Or => Op::Or,
            Opcode::And => Op::And,
            Opcode::Lt => Op::Lt,
            Opcode::Le => Op::Le,
            Opcode::Gt => Op::Gt,
            Opcode::Ge => Op::Ge,
            Opcode::Eq => Op::Eq,
            Opcode::Ne => Op::Ne,
            Opcode::Plus => Op::Plus,
            Opcode::Negate => Op::Negate,
            Opcode::Not => Op::Not,
            Opcode::Complement => Op::Complement,
            Opcode::StoreInt | Opcode::StoreFunction => Op::StoreInt,
            Opcode::StoreFloat => Op::Store(Type::Float),
            Opcode::StoreText => Op::Store(Type::Text),
            Opcode::StoreObject => Op::Store(Type::Object),
            Opcode::StoreTextAddress => Op::Invalid(FaultKind::Opcode, opcode),
            Opcode::AddTo => Op::AddTo,
            Opcode::SubFrom => Op::SubFrom,
            Opcode::MulBy => Op::MulBy,
            Opcode::DivBy => Op::DivBy,
            Opcode::Return => Op::Return,
            Opcode::Jump => Op::Jump(operand),
            Opcode::JumpIfZero => Op::JumpIfZero(operand),
            Opcode::PushInt => Op::Push(Head::value(Type::Int).0 as u8, operand),
            Opcode::Push | Opcode::PushInstance | Opcode::PushElement => {
                let Some(entry) = self.program.reference(operand, element) else {
                    return no_target;
                };
                match (entry.head.is_member(), opcode.operand() == OperandKind::Element) {
                    (false, false) => Op::Push(entry.head.0 as u8, entry.data),
                    (false, true) => Op::PushElement(entry.head.0 as u8, entry.data),
                    (true, false) => Op::PushMember(entry.head),
                    (true, true) => Op::PushMemberElement(entry.head),
                }
            }
            Opcode::SetCurrent if symbol().is_none() => no_target,
            Opcode::SetCurrent => {
                let cell = self.program.object_cell(operand);
                cell.map_or(Op::Invalid(FaultKind::Type, opcode), Op::SetCurrent)
            }
            Opcode::Call => self.by_address.get(&operand).copied().map_or(no_target, Op::Call),
            Opcode::CallExternal => {
                let routine = symbol().and_then(|symbol| symbol.routine);
                routine
                    .filter(|&routine| routine >= self.program.bodies)
                    .map_or(no_target, Op::CallExternal)
            }
        }
    }
}
