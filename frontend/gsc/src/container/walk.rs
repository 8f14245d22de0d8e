//! Finds a function's instructions. It has no stored length, so they are those that it can reach.

use std::mem::discriminant;

use hashbrown::HashMap;
use scriptlift_common::LoadError;

use super::{Case, Container, Export, Instruction, Operand, Table};
use crate::opcode::Opcode;

/// What a function can reach.
pub(crate) struct Reached<'a> {
    /// From the entry on, and then any that lie before it.
    pub(crate) instructions: Vec<Instruction<'a>>,
    /// By offset.
    pub(crate) tables: HashMap<u32, Table>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Unseen,
    /// The start of an instruction, and the last function that has reached it.
    Instruction(u16),
    Table,
    Inside,
}

pub(crate) struct Walker<'c, 'a> {
    container: &'c Container<'a>,
    bytes: Vec<Byte>,
    functions: u16,
    /// The instructions and cases so far. Code that functions share counts for each.
    work: usize,
}

impl<'c, 'a> Walker<'c, 'a> {
    pub(crate) fn new(container: &'c Container<'a>) -> Self {
        Self { container, bytes: vec![Byte::Unseen; container.code.len()], functions: 0, work: 0 }
    }

    pub(crate) fn walk(&mut self, export: &Export<'_>) -> Result<Reached<'a>, LoadError> {
        self.functions += 1;
        let (entry, mine) = (export.entry, Byte::Instruction(self.functions));
        if !self.container.code.contains(&entry) {
            return Err(LoadError::new(
                self.container.code.end as usize,
                format!("an export starts at {entry}, outside the code"),
            ));
        }
        let (mut reached, mut pending) =
            (Reached { instructions: Vec::new(), tables: HashMap::new() }, vec![entry]);
        while let Some(offset) = pending.pop() {
            let is_known =
                self.bytes.get((offset - self.container.code.start) as usize) == Some(&mine);
            if is_known && offset != entry {
                continue;
            }
            let instruction = self.container.instruction(offset, None)?;
            if instruction.opcode.is_prologue() != reached.instructions.is_empty() {
                return Err(LoadError::new(
                    offset as usize,
                    "a function must run one prologue, at its start",
                ));
            }
            self.claim(offset..instruction.end, mine, 1)?;
            match (instruction.opcode, &instruction.operand) {
                (Opcode::End | Opcode::Return, _) => {}
                (Opcode::EndSwitch, _) => {
                    pending.push(self.table(&mut reached, instruction.end)?.end)
                }
                (Opcode::Switch, &Operand::Target(offset)) => {
                    let table = self.table(&mut reached, offset)?;
                    pending.extend(table.cases.iter().map(|&(_, target)| target));
                    pending.push(table.otherwise());
                }
                (Opcode::Jump | Opcode::JumpBack, &Operand::Target(target)) => pending.push(target),
                (_, &Operand::Target(target)) => pending.extend([target, instruction.end]),
                _ => pending.push(instruction.end),
            }
            reached.instructions.push(instruction);
        }
        reached
            .instructions
            .sort_unstable_by_key(|instruction| instruction.offset.wrapping_sub(entry));
        Ok(reached)
    }

    fn table<'r>(
        &mut self,
        reached: &'r mut Reached<'a>,
        offset: u32,
    ) -> Result<&'r Table, LoadError> {
        let table = self.container.table(offset, None)?;
        self.claim(offset..table.end, Byte::Table, table.cases.len())?;
        Ok(reached.tables.entry(offset).or_insert(table))
    }

    /// Notes what some bytes are. They can be only one thing, so that a listing can show them.
    fn claim(
        &mut self,
        range: std::ops::Range<u32>,
        kind: Byte,
        work: usize,
    ) -> Result<(), LoadError> {
        let bytes =
            &mut self.bytes[(range.start - self.container.code.start) as usize..][..range.len()];
        self.work += work + bytes.len() / 16;
        let is_again = discriminant(&bytes[0]) == discriminant(&kind);
        let most = self.container.limits.items;
        let cause = if self.work > most as usize {
            format!("the code is over the limit of {most} instructions")
        } else if !is_again && bytes.iter().any(|&byte| byte != Byte::Unseen) {
            "a jump leads into the middle of an instruction or a table".into()
        } else {
            bytes.fill(Byte::Inside);
            bytes[0] = kind;
            return Ok(());
        };
        Err(LoadError::new(range.start as usize, cause))
    }
}

impl Table {
    /// Where a key goes that matches no case.
    pub(crate) fn otherwise(&self) -> u32 {
        let default = self.cases.iter().find(|(case, _)| matches!(case, Case::Default));
        default.map_or(self.end, |&(_, target)| target)
    }
}
