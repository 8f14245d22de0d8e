//! Reads and writes through entries. A reference is read when it is popped, never earlier.

use std::mem::offset_of;

use scriptlift_runtime::abi::ExitReason;
use scriptlift_runtime::{Assumption, planted};
use scriptlift_ssa::{BinaryOp, Comparison, Place, Region, Value};

use super::operand::{Operand, Words, cell_place, peek};
use super::{CELLS, Declined, Lifter, MEMBERS, Translator, register};
use crate::Type;
use crate::entry::Head;
use crate::machine::HelperId;
use crate::objects::{MAX_DIRECT, Record};

impl Translator<'_> {
    /// Reads the entry `depth` below the top as `ty`, and leaves it there.
    pub(super) fn read(
        &self,
        lifter: &mut Lifter,
        depth: u32,
        ty: Type,
    ) -> Result<Value, Declined> {
        let entry = peek(lifter, depth);
        if let (Type::Int, Some(int)) = (ty, entry.int) {
            return Ok(int);
        }
        let Some(head) = entry.known_head(lifter) else {
            return Ok(self.read_unknown(lifter, entry, ty));
        };
        let place = if head.is_value_of(ty) {
            return Ok(entry.data);
        } else if head.is_cell_of(ty) {
            if let Some(constant) = self.fold(lifter, head, entry.data, ty) {
                return Ok(constant);
            }
            cell_place(lifter, entry.data)
        } else if head.is_member_of(ty) {
            self.member_places(lifter, head, entry.data)?.0
        } else {
            return Err(Declined::Fault);
        };
        Ok(lifter.load(place))
    }

    /// A constant's value in the file. An object's cell is never constant, whatever its flag says.
    fn fold(&self, lifter: &mut Lifter, head: Head, cell: Value, ty: Type) -> Option<Value> {
        let foldable = head.is_const() && ty != Type::Object && lifter.is_optimistic();
        let cell = lifter.as_const(cell).filter(|_| foldable)? as u32;
        if !planted("lift-folds-without-assuming") {
            lifter.assume(Assumption::Constant(cell));
        }
        Some(lifter.word(self.program.layout.cells[cell as usize]))
    }

    /// Reads an argument or a result that came through memory.
    fn read_unknown(&self, lifter: &mut Lifter, entry: Words, ty: Type) -> Value {
        let is_value = match ty {
            Type::Float => lifter.compare_const(Comparison::Ule, entry.head, ty as i64),
            _ => lifter.compare_const(Comparison::Eq, entry.head, ty as i64),
        };
        let read_cell = |lifter: &mut Lifter| {
            let cells = lifter.context_address(register!(cells));
            let address = lifter.element(cells, entry.data, 4);
            [lifter.load(Place::new(CELLS, address, 0).guarded())]
        };
        let read_member = |lifter: &mut Lifter| {
            let args = [entry.head, entry.data, lifter.word(ty as u32)];
            [lifter.try_helper(HelperId::ReadMember, &args, ExitReason::Fault)]
        };
        let read_reference = |lifter: &mut Lifter| {
            let shape = lifter.binary_const(BinaryOp::And, entry.head, Head::READING.into());
            let is_cell = lifter.compare_const(Comparison::Eq, shape, Head::cell(ty).0.into());
            lifter.choose(is_cell, read_cell, read_member)
        };
        lifter.choose(is_value, |_| [entry.data], read_reference)[0]
    }

    /// Checks that an object has a member in memory, and gives the places in which to read and to write it.
    fn member_places(
        &self,
        lifter: &mut Lifter,
        head: Head,
        object: Value,
    ) -> Result<(Place, Place), Declined> {
        let number = self.program.layout.members[head.member()].first + head.element();
        if number >= MAX_DIRECT {
            return Err(Declined::Fault);
        }
        // Every handle has a record and every table has every number, so these can be read at any time.
        let records = lifter.context_address(register!(records));
        let record = lifter.element(records, object, size_of::<Record>());
        let [read, write, table] =
            [offset_of!(Record, read), offset_of!(Record, write), offset_of!(Record, table)].map(
                |field| {
                    lifter.load_as(
                        Place::new(Region::FIXED, record, field),
                        scriptlift_ssa::Type::I64,
                    )
                },
            );
        let mut offset = lifter.load(Place::new(Region::FIXED, table, number as usize * 4));
        let is_direct = lifter.compare_const(Comparison::Ge, offset, 0);
        if planted("lift-skips-class-check") {
            offset = lifter.binary(BinaryOp::Mul, offset, is_direct);
        } else {
            lifter.guard(is_direct, ExitReason::Fault);
        }
        Ok([read, write]
            .map(|base| Place::new(MEMBERS, lifter.element(base, offset, 1), 0).guarded())
            .into())
    }

    /// Pops a target and a value, and stores the value, or what `op` makes of the old one and it.
    pub(super) fn assign(
        &self,
        lifter: &mut Lifter,
        ty: Type,
        op: Option<BinaryOp>,
    ) -> Result<(), Declined> {
        let target = peek(lifter, 0);
        let head = target.known_head(lifter).filter(|head| !head.is_const() || ty == Type::Object);
        let head = head.ok_or(Declined::RareStore)?;
        let (read, write) = if head.is_cell_of(ty) {
            [cell_place(lifter, target.data); 2].into()
        } else if head.is_member_of(ty) {
            self.member_places(lifter, head, target.data)?
        } else {
            return Err(Declined::Fault);
        };
        let mut value = self.read(lifter, 1, ty)?;
        if let Some(op) = op {
            let old = lifter.load(read);
            value = match op {
                BinaryOp::Div => lifter.divide(op, old, value),
                _ => lifter.binary(op, old, value),
            };
        }
        lifter.store(write, value);
        lifter.stack.discard(2);
        lifter.stack.revise(Operand::after_write);
        Ok(())
    }
}
