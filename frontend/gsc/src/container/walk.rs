//! Finds a function's instructions. It has no stored length, so they are those that it can reach.
//!
//! Within one function a byte belongs to at most one instruction or table, so that an instruction
//! falls through to the one at the next offset. An instruction that would break this rule is
//! [flawed](Flaw), as is one that does not decode, and the walk ends there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use hashbrown::HashMap;
use scriptlift_common::LoadError;
use smallvec::SmallVec;

use super::{Case, Container, Export, Flaw, Instruction, Operand, Table};
use crate::opcode::Opcode;

/// The instructions and switch tables that a function can reach.
pub(crate) struct Reached<'a> {
    /// Each offset with its instruction: from the function's start on, and then any that lie before the start.
    pub(crate) instructions: Vec<(u32, Result<Instruction<'a>, Flaw>)>,
    /// The switch tables, by offset.
    pub(crate) tables: HashMap<u32, Table>,
}

/// What a byte of the code is to one function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Unseen,
    /// The start of an instruction, which may not have been decoded yet.
    Start,
    /// Part of an operand or of a table.
    Inside,
}

/// Finds the instructions of a module's functions, one function at a time.
pub(crate) struct Walker<'c, 'a> {
    container: &'c Container<'a>,
    /// For each byte of the code and for its end, the latest function that has given it a role.
    roles: Vec<(u16, Role)>,
    function: u16,
    /// The instructions that are still to be decoded. The lowest comes first, so the targets of forward
    /// jumps are known before an instruction that lacks its operand can swallow one.
    pending: BinaryHeap<Reverse<u32>>,
    /// A measure of the instructions and cases decoded so far, for the load limit. Code that functions share counts for
    /// each.
    work: usize,
}

impl<'c, 'a> Walker<'c, 'a> {
    /// Creates a walker that has seen none of the module's code.
    pub(crate) fn new(container: &'c Container<'a>) -> Self {
        let roles = vec![(0, Role::Unseen); container.code.len() + 1];
        Self { container, roles, function: 0, pending: BinaryHeap::new(), work: 0 }
    }

    /// Decodes all the instructions and switch tables that an exported function can reach. Fails if the function does
    /// not start with a prologue inside the code, or if the module is over the limit on instructions.
    pub(crate) fn walk(&mut self, export: &Export<'_>) -> Result<Reached<'a>, LoadError> {
        self.function += 1;
        let start_offset = export.start_offset;
        if !self.container.code.contains(&start_offset) {
            return Err(LoadError::new(
                self.container.code.end as usize,
                format!("an export starts at {start_offset}, outside the code"),
            ));
        }
        let opcode = Opcode::from_byte(self.container.file[start_offset as usize]);
        if !opcode.is_some_and(Opcode::is_prologue) {
            return Err(LoadError::new(
                start_offset as usize,
                "a function must start with a prologue",
            ));
        }

        let mut reached = Reached { instructions: Vec::new(), tables: HashMap::new() };
        self.add_start(start_offset);
        while let Some(Reverse(offset)) = self.pending.pop() {
            let instruction = self.visit(offset, start_offset, &mut reached.tables);
            reached.instructions.push((offset, instruction));
            let most = self.container.limits.items;
            if self.work > most as usize {
                let cause = format!("the code is over the limit of {most} instructions");
                return Err(LoadError::new(offset as usize, cause));
            }
        }
        reached.instructions.sort_unstable_by_key(|(offset, _)| offset.wrapping_sub(start_offset));
        Ok(reached)
    }

    /// Decodes the instruction at `offset` in the function that starts at `start_offset`, claims its bytes, and queues
    /// the instructions that can follow it. A switch table that it uses is added to `tables`. An instruction that does
    /// not decode, or that overlaps another, gives a [`Flaw`] and claims nothing.
    fn visit(
        &mut self,
        offset: u32,
        start_offset: u32,
        tables: &mut HashMap<u32, Table>,
    ) -> Result<Instruction<'a>, Flaw> {
        self.work += 1;
        let instruction = self.container.instruction(offset, None)?;
        let operand = offset + 1..instruction.end;
        self.work += (1 + operand.len()) / 16;
        if instruction.opcode.is_prologue() && offset != start_offset {
            return Err(Flaw::SecondPrologue);
        }

        // Most instructions only fall through, to code that nothing else has reached.
        let may_leave =
            matches!(instruction.opcode, Opcode::End | Opcode::Return | Opcode::EndSwitch)
                || matches!(instruction.operand, Operand::Target(_));
        if !may_leave && self.is_unseen(operand.start..operand.end + 1) {
            for byte in operand {
                self.set_role(byte, Role::Inside);
            }
            self.add_start(instruction.end);
            return Ok(instruction);
        }

        let mut successors = SmallVec::<[u32; 2]>::new();
        let mut table = None;
        match (instruction.opcode, &instruction.operand) {
            (Opcode::End | Opcode::Return, _) => {}
            (Opcode::EndSwitch, _) => {
                let skipped = self.table(instruction.end)?;
                successors.push(skipped.end);
                table = Some((instruction.end, skipped));
            }
            (Opcode::Switch, &Operand::Target(start)) => {
                let searched = self.table(start)?;
                successors.extend(searched.cases.iter().map(|&(_, target)| target));
                successors.push(searched.otherwise());
                table = Some((start, searched));
            }
            (Opcode::Jump | Opcode::JumpBack, &Operand::Target(target)) => successors.push(target),
            (_, &Operand::Target(target)) => successors.extend([target, instruction.end]),
            _ => successors.push(instruction.end),
        }

        if successors.contains(&start_offset) {
            return Err(Flaw::SecondPrologue);
        }

        let new_table = table.filter(|(start, _)| !tables.contains_key(start));
        let table_bytes = new_table.as_ref().map_or(0..0, |(start, table)| *start..table.end);
        let claimed = [operand, table_bytes];
        let overlap_each_other = claimed[0].clone().any(|byte| claimed[1].contains(&byte));
        if overlap_each_other || !claimed.iter().all(|bytes| self.is_unseen(bytes.clone())) {
            return Err(Flaw::Overlap);
        }
        let is_inside = |target: &u32| {
            self.role(*target) == Role::Inside || claimed.iter().any(|bytes| bytes.contains(target))
        };
        if successors.iter().any(is_inside) {
            return Err(Flaw::JumpInside);
        }

        for byte in claimed.into_iter().flatten() {
            self.set_role(byte, Role::Inside);
        }
        for successor in successors {
            self.add_start(successor);
        }
        tables.extend(new_table);
        Ok(instruction)
    }

    /// Decodes the switch table at `offset`, and counts its cases against the load limit.
    fn table(&mut self, offset: u32) -> Result<Table, Flaw> {
        let mut table = Table::default();
        let outcome = self.container.read_table(offset, &mut table, None);
        // The cases before a flaw have taken time too.
        self.work += table.cases.len() + table.cases.len() / 2;
        outcome.map(|()| table)
    }

    /// Queues the instruction at `offset` to be decoded, unless this function has already reached that byte.
    fn add_start(&mut self, offset: u32) {
        if self.role(offset) == Role::Unseen {
            self.set_role(offset, Role::Start);
            self.pending.push(Reverse(offset));
        }
    }

    /// Returns whether the current function has reached none of these bytes.
    fn is_unseen(&self, mut bytes: Range<u32>) -> bool {
        bytes.all(|byte| self.role(byte) == Role::Unseen)
    }

    /// Returns what the byte at a file offset is to the current function. What earlier functions have made of it is
    /// ignored.
    fn role(&self, offset: u32) -> Role {
        let (function, role) = self.roles[(offset - self.container.code.start) as usize];
        if function == self.function { role } else { Role::Unseen }
    }

    /// Records what the byte at a file offset is to the current function.
    fn set_role(&mut self, offset: u32, role: Role) {
        self.roles[(offset - self.container.code.start) as usize] = (self.function, role);
    }
}

impl Table {
    /// Returns the offset to which a key that matches no case jumps.
    pub(crate) fn otherwise(&self) -> u32 {
        let default = self.cases.iter().find(|(case, _)| matches!(case, Case::Default));
        default.map_or(self.end, |&(_, target)| target)
    }
}
