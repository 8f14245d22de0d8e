//! Access to the code as the file encodes it, and searches of the decoded code.

use std::ops::Range;

use scriptlift_common::Encoded;

use super::{Op, Program, Storage};
use crate::opcode::Opcode;
use crate::stack_entry::Head;
use crate::{Symbol, Type};

/// The most instructions that are searched for one that pops a pushed constant.
const LOOK_AHEAD: usize = 64;

/// An instruction, as it is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// The instruction's first byte.
    pub opcode: u8,
    /// The instruction's name in listings. A byte that is no opcode does nothing, and is called `.byte`.
    pub mnemonic: &'static str,
    /// The instruction's operand: an int, an address or a symbol's index. It is 0 if there is none.
    pub operand: u32,
    /// The index of the element that `pushvv` pushes. It is 0 for any other instruction.
    pub element: u8,
    /// The instruction's length in bytes.
    pub size: u32,
}

impl Program {
    /// Returns the length of the code that the file holds, in bytes.
    pub fn code_size(&self) -> u32 {
        self.code.len() as u32
    }

    /// Returns the length that the file states for its code, in bytes. It is more than [`code_size`](Self::code_size)
    /// if the file ends early.
    pub fn stated_code_size(&self) -> u32 {
        self.code_size() + self.missing_code
    }

    /// Returns the bytes of the code that the file holds.
    pub fn code(&self) -> &[u8] {
        &self.file[self.code.clone()]
    }

    /// Decodes the instruction at an address. Returns `None` if the code ends before the instruction does.
    pub fn instruction_at(&self, address: u32) -> Option<Instruction> {
        let code = self.code().get(address as usize..)?;
        let (mnemonic, operand, size) = match Opcode::read(code) {
            Encoded::Known(opcode, operand) => (opcode.mnemonic(), operand, opcode.size()),
            Encoded::Unknown => (".byte", 0, 1),
            Encoded::Truncated => return None,
        };
        Some(Instruction {
            opcode: code[0],
            mnemonic,
            operand: operand as u32,
            element: (operand >> 32) as u8,
            size,
        })
    }

    /// Returns the function, prototype or instance whose code holds an address: the last that starts at or before it.
    /// Returns `None` if the address is past the end of the code, or before the first of them.
    pub fn symbol_at_address(&self, address: u32) -> Option<Symbol> {
        if address >= self.code_size() {
            return None;
        }
        let starts = self.starts();
        let &(_, body) = starts[..starts.partition_point(|&(start, _)| start <= address)].last()?;
        Some(Symbol(self.routines[body as usize].symbol))
    }

    /// Returns each body's start address and number, sorted.
    pub(crate) fn starts(&self) -> &[(u32, u32)] {
        self.starts.get_or_init(|| {
            let addresses = self.routines.iter().map(|body| body.start);
            let mut starts: Vec<_> = addresses.zip(0..self.bodies).collect();
            starts.sort_unstable();
            starts
        })
    }

    /// Returns whether an instruction has been decoded at an address, which means that control can reach it.
    pub(crate) fn is_decoded(&self, address: u32) -> bool {
        self.ops.get(address as usize).is_some_and(|&op| op != Op::OffEnd)
    }

    /// Returns the address and the symbol of each `pushv` and `pushvi`.
    pub(crate) fn plain_pushes(&self) -> impl Iterator<Item = (u32, u32)> {
        let pushes =
            (0..).zip(&self.ops).filter(|(_, op)| matches!(op, Op::Push(..) | Op::PushMember(_)));
        let encoded =
            pushes.filter_map(|(address, _)| Some((address, self.instruction_at(address)?)));
        encoded
            .filter(|(_, push)| push.opcode != Opcode::PushInt as u8)
            .map(|(address, push)| (address, push.operand))
    }

    /// Returns how many stack entries an instruction pops, and how many it then pushes.
    pub(crate) fn stack_effect(&self, op: Op) -> (u32, u32) {
        match op {
            Op::JumpIfZero(_) => (1, 0),
            Op::StoreInt | Op::Store(_) | Op::AddTo | Op::SubFrom | Op::MulBy | Op::DivBy => (2, 0),
            Op::Call(routine) | Op::CallExternal(routine) => {
                let callee = self.routines[routine as usize];
                (callee.parameters, callee.result.is_some().into())
            }
            _ => op.operands().map_or((0, 0), |operands| (operands, 1)),
        }
    }

    /// Returns whether the instruction at `position` is a *trap site*: a push of a constant int that nothing uses.
    /// `has_result` says whether the body returns a value, which could be that constant. Ikarus writes `end`, `break`
    /// and `continue` as such pushes, for the host to trap, which means to run a callback in place of the push. Native
    /// code tests for a trap only at trap sites.
    pub(crate) fn is_trap_site(&self, mut position: u32, has_result: bool) -> bool {
        let Some(&Op::Push(head, _)) = self.ops.get(position as usize) else { return false };
        let head = Head(head.into());
        if !head.is_cell_of(Type::Int) || !head.is_const() {
            return false;
        }
        position += super::WITH_WORD;
        let mut entries_above = 0;
        for _ in 0..LOOK_AHEAD {
            match self.ops.get(position as usize) {
                None | Some(Op::OffEnd | Op::Invalid(..)) => return false,
                Some(Op::Return) => return entries_above > 0 || !has_result,
                Some(&Op::Jump(target)) => position = target,
                Some(&op) => {
                    let (pops, pushes) = self.stack_effect(op);
                    if pops > entries_above {
                        return false;
                    }
                    entries_above = entries_above - pops + pushes;
                    position += op.size();
                }
            }
        }
        true
    }

    /// Returns, for each address, whether control can get from there to one of the `pending` addresses without a call.
    /// Control may also take the `host_jumps`, which are pairs of source and target.
    pub(crate) fn addresses_that_reach(
        &self,
        mut pending: Vec<u32>,
        host_jumps: impl Iterator<Item = (u32, u32)>,
    ) -> Vec<bool> {
        let jump = |(op, from): (&Op, u32)| {
            if let Op::Jump(to) | Op::JumpIfZero(to) = *op { Some((to, from)) } else { None }
        };
        let mut jumps: Vec<_> = self.ops.iter().zip(0..).filter_map(jump).collect();
        jumps.extend(host_jumps.map(|(from, to)| (to, from)));
        jumps.sort_unstable();

        let mut reaches = vec![false; self.ops.len()];
        while let Some(address) = pending.pop() {
            if !std::mem::replace(&mut reaches[address as usize], true) {
                let leads_on = |&from: &u32| match self.ops[from as usize] {
                    Op::OffEnd | Op::Jump(_) | Op::Return => false,
                    op => from + op.size() == address,
                };
                pending.extend(
                    (address.saturating_sub(super::WITH_ELEMENT)..address).filter(leads_on),
                );
                let from_afar = &jumps[jumps.partition_point(|&(to, _)| to < address)..];
                pending.extend(
                    from_afar.iter().map_while(|&(to, from)| (to == address).then_some(from)),
                );
            }
        }
        reaches
    }

    /// Returns the range of `Memory::cells` that stores the locals of the script function `body`. The locals are the
    /// symbols that follow its parameters and whose names start with the body's name and a dot.
    pub(crate) fn local_cells(&self, body: u32) -> Range<u32> {
        let routine = self.routines[body as usize];
        let is_local = |&symbol: &u32| {
            self.name(symbol)
                .strip_prefix(self.name(routine.symbol))
                .is_some_and(|rest| rest.starts_with(b"."))
        };
        let locals = (routine.symbol + 1 + routine.parameters..self.symbols.len() as u32)
            .take_while(is_local);
        let cells = locals.filter_map(|symbol| match self.layout.storage[symbol as usize] {
            Storage::Cells { first, count, .. } => Some(first..first + u32::from(count)),
            _ => None,
        });
        cells.reduce(|all, next| all.start..next.end).unwrap_or_default()
    }
}
