//! Lifts reads and writes through stack entries. A reference is read when it is popped, never earlier.
//!
//! A member is *indirect* if native code cannot reach it: it is behind an accessor or a callback, or of another class.
//! Native code then either takes a side exit before the instruction, or *calls out* to the machine for that one access
//! and continues. A call-out may reach the host, so after one no side exit may go back to the start of the instruction.
//! Each instruction therefore uses the same strategy for all its operands.

use std::mem::offset_of;

use scriptlift_runtime::Assumption;
use scriptlift_runtime::abi::ExitReason;
use scriptlift_ssa::{BinaryOp, Comparison, Flow, Function, Place, Region, Regions, Value};

use super::callbacks::follow;
use super::operand::{Operand, Words, cell_place, peek};
use super::{CELLS, Declined, HOST_WRITES, Lifter, MEMBERS, Translator, register};
use crate::machine::HelperId;
use crate::objects::{MAX_DIRECT, NULL, Record};
use crate::program::BARE;
use crate::stack_entry::Head;
use crate::{Symbol, Type};

/// The strategy for a member that native code cannot reach directly.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Indirect {
    /// Native code takes a side exit before the instruction.
    Exit,
    /// Native code calls a helper for the access, and continues.
    CallOut,
}

/// The regions that a getter can write: the host's structs, and nothing in the machine.
const GETTER_WRITES: Regions = Regions::NONE.with(MEMBERS);

/// The arguments that a call-out for a read passes to the machine, besides the stack entry.
#[derive(Clone, Copy)]
struct CallOut {
    /// The number of stack entries that the interpreter would have popped when it reads this one.
    pops: u32,
    /// Whether the helper may collect strings, which it may not once the instruction holds one in a register.
    may_collect: bool,
}

/// The place of a member, which is valid only if the condition `is_direct` holds at run time.
struct MemberPlace {
    is_direct: Value,
    place: Place,
}

impl Translator<'_> {
    /// Chooses what an instruction does if an operand turns out to be an indirect member, which is one that native code
    /// cannot load or store itself. It either takes a side exit, or calls a helper and continues (a call-out). `types`
    /// are the operands' types, from the top of the stack down.
    ///
    /// Strings in structs are common, so an instruction that may read one calls out. Other members are rarely indirect,
    /// and a side exit takes less code. A function that has taken such an exit is compiled again and then calls out,
    /// unless it is an initialiser, which runs only once for each object.
    pub(super) fn choose_indirect(
        &self,
        lifter: &mut Lifter,
        types: impl Iterator<Item = Type>,
    ) -> Indirect {
        let mut may_be_member = false;
        for (ty, depth) in types.zip(0..) {
            if peek(lifter, depth).may_be_member(lifter, ty) {
                if ty == Type::Text {
                    return Indirect::CallOut;
                }
                may_be_member = true;
            }
        }
        let function = lifter.function();
        let symbol = Symbol(self.program.routines[function as usize].symbol);
        if !may_be_member
            || !self.program.info(symbol).is_function()
            || lifter.try_assume(Assumption::DirectAccess(function))
        {
            Indirect::Exit
        } else if lifter.is_compact() && lifter.is_in_hot_code() {
            // A call-out in a loop keeps anything from being hoisted out of it.
            lifter.expect(Assumption::DirectAccess(function));
            Indirect::Exit
        } else {
            Indirect::CallOut
        }
    }

    /// Chooses whether a division takes a side exit or calls a helper (a call-out) for an operand that is a member
    /// which native code cannot load itself. Testing the divisor after a call-out takes more code, so a division exits
    /// unless the function is known to use members behind callbacks.
    pub(super) fn choose_indirect_for_division(
        &self,
        lifter: &mut Lifter,
        types: impl Iterator<Item = Type>,
    ) -> Indirect {
        let indirect = self.choose_indirect(lifter, types);
        if self.allowed.is_broken(Assumption::DirectAccess(lifter.function())) {
            indirect
        } else {
            Indirect::Exit
        }
    }

    /// Reads stack entries as these `types`, starting `first` places below the top and going down, without popping
    /// them. Declines if one of the reads is certain to fault. `indirect` says how to read a member that native code
    /// cannot load itself.
    pub(super) fn read_all(
        &self,
        lifter: &mut Lifter,
        first: u32,
        types: impl Iterator<Item = Type> + Clone,
        indirect: Indirect,
    ) -> Result<Vec<Value>, Declined> {
        for (ty, depth) in types.clone().zip(first..) {
            let head = peek(lifter, depth).known_head(lifter);
            let is_readable =
                |head: Head| head.is_value_of(ty) || head.is_cell_of(ty) || head.is_member_of(ty);
            if !head.is_none_or(is_readable) {
                return Err(Declined::Fault);
            }
        }
        // A string that has been read is held only in a register, where no collection would find it.
        let mut may_collect = true;
        let mut values = Vec::new();
        for (ty, depth) in types.zip(first..) {
            let entry = peek(lifter, depth);
            let call_out = if indirect == Indirect::CallOut {
                Some(CallOut { pops: depth + 1, may_collect })
            } else {
                None
            };
            values.push(self.read(lifter, entry, ty, call_out));
            if ty == Type::Text && entry.may_be_member(lifter, ty) {
                may_collect = false;
            }
        }
        Ok(values)
    }

    /// Emits the read of a stack entry as `ty`. If the entry's [`Head`], which says what kind of entry it is, is known
    /// at compile time, it must fit that type. A member that native code cannot load itself is read by a helper if
    /// `call_out` is given, and otherwise causes a side exit.
    fn read(
        &self,
        lifter: &mut Lifter,
        entry: Words,
        ty: Type,
        call_out: Option<CallOut>,
    ) -> Value {
        if let (Type::Int, Some(int)) = (ty, entry.int) {
            return int;
        }
        let Some(head) = entry.known_head(lifter) else {
            return self.read_unknown(lifter, entry, ty, call_out);
        };
        if head.is_value_of(ty) {
            return entry.data;
        } else if head.is_cell_of(ty) {
            return self.fold(lifter, head, entry.data, ty).unwrap_or_else(|| {
                let place = cell_place(lifter, entry.data);
                lifter.load(place)
            });
        }
        let Some(call_out) = call_out else {
            let member = self.member_place(lifter, head, entry.data);
            member.guard(lifter);
            return lifter.load(member.place);
        };
        // Ports keep strings in structs, so a test for one in the machine would mostly be wasted.
        if ty == Type::Text {
            return self.call_out_to_read(lifter, entry, ty, call_out);
        }
        let member = self.member_place(lifter, head, entry.data);
        self.unless_out_of_reach(
            lifter,
            member.is_direct,
            |lifter| lifter.load(member.place),
            |lifter| self.call_out_to_read(lifter, entry, ty, call_out),
        )
    }

    /// Emits a branch that yields the value of `direct` if `is_direct` holds, and otherwise that of `call_out`, which
    /// calls a helper for the access. The second path is marked cold unless the function is known to use members behind
    /// callbacks.
    fn unless_out_of_reach(
        &self,
        lifter: &mut Lifter,
        is_direct: Value,
        direct: impl FnOnce(&mut Lifter) -> Value,
        call_out: impl FnOnce(&mut Lifter) -> Value,
    ) -> Value {
        let is_rare = !self.allowed.is_broken(Assumption::DirectAccess(lifter.function()));
        lifter.unless_called_out(is_direct, is_rare, direct, call_out)
    }

    /// Emits the call of the helper that reads a stack entry as `ty`.
    fn call_out_to_read(
        &self,
        lifter: &mut Lifter,
        entry: Words,
        ty: Type,
        call_out: CallOut,
    ) -> Value {
        let mut args = vec![entry.head, entry.data, lifter.word(call_out.pops)];
        let helper = if ty == Type::Text {
            let number =
                entry.known_head(lifter).map_or(u32::MAX, |head| self.element_number(head));
            args.extend([lifter.word(call_out.may_collect.into()), lifter.word(number)]);
            HelperId::ReadText
        } else {
            args.push(lifter.word(ty as u32));
            HelperId::ReadWord
        };
        lifter.host_call(helper, &args, GETTER_WRITES, self.position)
    }

    /// Returns the index in the objects' offset tables of the member element that a reference names. `head` is the
    /// reference's first word, which holds the member's number and the element's index.
    fn element_number(&self, head: Head) -> u32 {
        self.program.layout.members[head.member()].first + head.element()
    }

    /// Folds the read of a script constant to its value in the file. `head` and `cell` are the two words of the
    /// reference to it. Returns `None` unless the constant is known at compile time, and the code may assume that it
    /// has not been written. A variable that holds an object is never constant, whatever its flag says.
    fn fold(&self, lifter: &mut Lifter, head: Head, cell: Value, ty: Type) -> Option<Value> {
        if !head.is_const() || ty == Type::Object {
            return None;
        }
        let cell = lifter.as_const(cell)? as u32;
        let may_fold = lifter.try_assume(Assumption::Constant(cell));
        if may_fold { Some(lifter.word(self.program.layout.cells[cell as usize])) } else { None }
    }

    /// Returns the initial value of the int constant that the stack entry `depth` places below the top refers to, or
    /// `None` if it is not known to refer to one.
    pub(super) fn value_in_file(&self, lifter: &mut Lifter, depth: u32) -> Option<i32> {
        let entry = peek(lifter, depth);
        let head = entry.known_head(lifter)?;
        if !head.is_const() || !head.is_cell_of(Type::Int) {
            return None;
        }
        Some(self.program.layout.cells[lifter.as_const(entry.data)? as usize] as i32)
    }

    /// Emits the read of a stack entry whose kind is known only at run time, such as an argument or a result that came
    /// through memory. The code tests for a value, then for a reference to a variable, and leaves the rest to a helper.
    /// With `call_out` that helper may call the host; without it, a read that needs the host causes a side exit.
    fn read_unknown(
        &self,
        lifter: &mut Lifter,
        entry: Words,
        ty: Type,
        call_out: Option<CallOut>,
    ) -> Value {
        let is_value = match ty {
            Type::Float => lifter.compare_const(Comparison::Ule, entry.head, ty as i64),
            _ => lifter.compare_const(Comparison::Eq, entry.head, ty as i64),
        };
        let read_cell = |lifter: &mut Lifter| {
            let cells = lifter.context_address(register!(cells));
            let address = lifter.element(cells, entry.data, 4);
            lifter.load(Place::new(CELLS, address, 0).guarded())
        };
        let read_member = |lifter: &mut Lifter| {
            let args = [entry.head, entry.data, lifter.word(ty as u32)];
            let reason = if ty == Type::Object { ExitReason::Fault } else { ExitReason::Member };
            [lifter.try_helper(HelperId::ReadMember, &args, reason)]
        };
        let read_reference = |lifter: &mut Lifter| {
            let shape = lifter.binary_const(BinaryOp::And, entry.head, Head::READING.into());
            let is_cell = lifter.compare_const(Comparison::Eq, shape, Head::cell(ty).0.into());
            match call_out {
                Some(call_out) => {
                    [self.unless_out_of_reach(lifter, is_cell, read_cell, |lifter| {
                        self.call_out_to_read(lifter, entry, ty, call_out)
                    })]
                }
                None => lifter.choose(is_cell, |lifter| [read_cell(lifter)], read_member),
            }
        };
        if call_out.is_some() {
            lifter.prepare_for_rare_call();
        }
        lifter.choose(is_value, |_| [entry.data], read_reference)[0]
    }

    /// Emits the look-up of a member in an object's offset table, and returns the member's place. `head` is the first
    /// word of a reference to the member, and `object` is the object's index.
    fn member_place(&self, lifter: &mut Lifter, head: Head, object: Value) -> MemberPlace {
        // Every handle has a record and every table has every number, so these can be read at any time.
        let records = lifter.context_address(register!(records));
        let record = lifter.element(records, object, size_of::<Record>());
        let [base, table] = [offset_of!(Record, base), offset_of!(Record, table)].map(|field| {
            lifter.load_as(Place::new(Region::FIXED, record, field), scriptlift_ssa::Type::I64)
        });
        let number = self.element_number(head);
        let offset = if number < MAX_DIRECT {
            lifter.load(Place::new(Region::FIXED, table, number as usize * 4))
        } else {
            lifter.int(-1)
        };
        let is_direct = lifter.compare_const(Comparison::Ge, offset, 0);
        let mut place = Place::new(MEMBERS, lifter.element(base, offset, 1), 0).guarded();
        if number < MAX_DIRECT
            && lifter.is_in_hot_code()
            && lifter.try_assume(Assumption::DistinctMembers)
        {
            place.class = number as u16 + 1;
        }
        MemberPlace { is_direct, place }
    }

    /// Returns whether a stack entry refers to an int constant that has been written. Ikarus keeps its state in such
    /// constants.
    fn is_written_constant(&self, lifter: &mut Lifter, entry: Words) -> bool {
        let (Some(head), Some(cell)) = (entry.known_head(lifter), lifter.as_const(entry.data))
        else {
            return false;
        };
        head.is_const()
            && head.is_cell_of(Type::Int)
            && self.allowed.is_broken(Assumption::Constant(cell as u32))
    }

    /// Lifts an assignment of an int to the script constant `target`. It pops both operands, and calls a helper for the
    /// write, which faults unless the host lets scripts write constants.
    fn assign_to_constant(&self, lifter: &mut Lifter, target: Words) -> Result<Flow, Declined> {
        let indirect = self.choose_indirect(lifter, [Type::Int; 2].into_iter());
        let value = self.read_all(lifter, 1, [Type::Int].into_iter(), indirect)?[0];
        lifter.stack.discard(2);
        lifter.stack.revise(Operand::after_write);
        let args = [target.head, target.data, value];
        lifter.host_call(HelperId::Write, &args, HOST_WRITES, self.position);
        Ok(Flow::To(self.position + BARE))
    }

    /// Lifts an assignment: pops a target and a value, and stores the value, or `op(old, value)` if there is an `op`.
    pub(super) fn assign(
        &self,
        lifter: &mut Lifter,
        ty: Type,
        op: Option<BinaryOp>,
    ) -> Result<Flow, Declined> {
        let target = peek(lifter, 0);
        if ty == Type::Int && self.is_written_constant(lifter, target) {
            return self.assign_to_constant(lifter, target);
        }
        let head = target.known_head(lifter).filter(|head| !head.is_const() || ty == Type::Object);
        let head = head.ok_or(Declined::RareStore)?;
        if !head.is_cell_of(ty) && !head.is_member_of(ty) {
            return Err(Declined::Fault);
        }
        let indirect = match op {
            Some(BinaryOp::Div) => self.choose_indirect_for_division(lifter, [ty; 2].into_iter()),
            _ => self.choose_indirect(lifter, [ty; 2].into_iter()),
        };
        let mut member = if head.is_cell_of(ty) {
            MemberPlace { is_direct: lifter.int(1), place: cell_place(lifter, target.data) }
        } else if ty == Type::Text {
            // The machine counts the references that members have to strings.
            MemberPlace { is_direct: lifter.int(0), ..self.member_place(lifter, head, target.data) }
        } else {
            self.member_place(lifter, head, target.data)
        };
        // The members of null can be read, and must stay 0.
        let is_object = if head.is_cell_of(ty) || ty == Type::Text {
            lifter.int(1)
        } else {
            lifter.compare_const(Comparison::Ne, target.data, NULL.into())
        };
        if indirect == Indirect::Exit {
            member.guard(lifter);
            lifter.guard(is_object, ExitReason::Rare);
        } else {
            member.is_direct = lifter.binary(BinaryOp::And, member.is_direct, is_object);
        }
        let value = self.read_all(lifter, 1, [ty].into_iter(), indirect)?[0];
        let place = member.place;
        let next = self.position + BARE;
        let store = |lifter: &mut Lifter| match op {
            None if ty == Type::Object => store_object(lifter, place, value),
            None => lifter.store(place, value),
            Some(op) => {
                let old = lifter.load(place);
                let new = match (op, indirect) {
                    (BinaryOp::Div, Indirect::Exit) => lifter.divide(op, old, value),
                    _ => lifter.binary(op, old, value),
                };
                lifter.store(place, new);
            }
        };
        let mut flow = Flow::To(next);
        if indirect == Indirect::Exit {
            store(lifter);
            lifter.stack.discard(2);
        } else {
            lifter.stack.discard(2);
            if op == Some(BinaryOp::Div) {
                let is_safe = lifter.is_safe_divisor(value);
                member.is_direct = lifter.binary(BinaryOp::And, member.is_direct, is_safe);
            }
            // Ikarus jumps by writing an int.
            let may_jump = head.is_member_of(Type::Int);
            let jump = if may_jump { self.jump_target(lifter) } else { None };
            let store_directly = |lifter: &mut Lifter| {
                store(lifter);
                lifter.int(0)
            };
            let has_jumped =
                self.unless_out_of_reach(lifter, member.is_direct, store_directly, |lifter| {
                    let mut args = vec![target.head, target.data, value];
                    if let Some(jump) = jump {
                        args.push(lifter.word(jump));
                    }
                    let helper =
                        if jump.is_some() { HelperId::WriteOrJump } else { HelperId::Write };
                    lifter.host_call(helper, &args, HOST_WRITES, self.position)
                });
            flow = follow(has_jumped, jump, next);
        }
        lifter.stack.revise(Operand::after_write);
        Ok(flow)
    }
}

/// Stores an object in a variable, and has the machine update its reference counts if the host watches objects.
fn store_object(lifter: &mut Lifter, place: Place, object: Value) {
    if !lifter.try_assume(Assumption::Uncounted) {
        let mut must_count =
            lifter.load(Place::new(Region::FIXED, Function::CONTEXT, register!(counts_objects)));
        // A parameter is often given the object that it holds already.
        if !lifter.is_compact() {
            let old = lifter.load(place);
            let has_changed = lifter.compare(Comparison::Ne, old, object);
            must_count = lifter.binary(BinaryOp::And, must_count, has_changed);
        }
        let count = |lifter: &mut Lifter| {
            let old = lifter.load(place);
            lifter.helper(HelperId::Recount, &[old, object]);
            []
        };
        lifter.choose(must_count, count, |_| []);
    }
    lifter.store(place, object);
}

impl MemberPlace {
    /// Emits a guard that takes a side exit unless native code can reach the member directly.
    fn guard(&self, lifter: &mut Lifter) {
        lifter.guard(self.is_direct, ExitReason::Member);
    }
}
