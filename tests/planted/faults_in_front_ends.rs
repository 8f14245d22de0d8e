//! The faults that are planted in the front ends.

use crate::source::Fault;

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "lift-fails-read-with-operand",
        file: "frontend/daedalus/src/lift/access.rs",
        correct: "entry.data, lifter.word(call_out.pops)]",
        faulty: "entry.data, lifter.word(call_out.pops - u32::from(FAULT))]",
    },
    Fault {
        name: "lift-folds-without-assuming",
        file: "frontend/daedalus/src/lift/access.rs",
        correct: "lifter.try_assume(Assumption::Constant(cell));",
        faulty: "FAULT || lifter.try_assume(Assumption::Constant(cell));",
    },
    Fault {
        name: "lift-skips-class-check",
        file: "frontend/daedalus/src/lift/access.rs",
        correct: "let is_direct = lifter.compare_const(Comparison::Ge, offset, 0);",
        faulty: r"let is_direct = lifter.compare_const(Comparison::Ge, offset, 0);
            let offset = if FAULT { lifter.binary(BinaryOp::Mul, offset, is_direct) } else { offset };
            let is_direct = if FAULT { lifter.int(1) } else { is_direct };",
    },
    Fault {
        name: "lift-writes-to-null",
        file: "frontend/daedalus/src/lift/access.rs",
        correct: "is_object = if head.is_cell_of(ty)",
        faulty: "is_object = if FAULT || head.is_cell_of(ty)",
    },
    Fault {
        name: "lift-miscounts-objects",
        file: "frontend/daedalus/src/lift/access.rs",
        correct: "if !lifter.try_assume(Assumption::Uncounted) {",
        faulty: "if !lifter.try_assume(Assumption::Uncounted) && !FAULT {",
    },
    Fault {
        name: "lift-ignores-host-jump",
        file: "frontend/daedalus/src/lift/callbacks.rs",
        correct: "Some(target) => Flow::Branch(has_jumped,",
        faulty: "Some(_) if FAULT => Flow::To(next), Some(target) => Flow::Branch(has_jumped,",
    },
    Fault {
        name: "lift-swaps-operands",
        file: "frontend/daedalus/src/lift/mod.rs",
        correct: "Op::Sub => self.operator(",
        faulty: "Op::Sub if FAULT => self.operator(lifter, |l, [a, b]| l.binary(Sub, b, a))?, Op::Sub => self.operator(",
    },
    Fault {
        name: "lift-ignores-leftovers",
        file: "frontend/daedalus/src/lift/mod.rs",
        correct: "let has_leftover = lifter.has_operands();",
        faulty: "let has_leftover = if FAULT { lifter.int(0) } else { lifter.has_operands() };",
    },
    Fault {
        name: "lift-keeps-current-object",
        file: "frontend/daedalus/src/lift/mod.rs",
        correct: "lifter.store(current(), caller_object);",
        faulty: "if !FAULT { lifter.store(current(), caller_object); }",
    },
    Fault {
        name: "heap-keeps-objects",
        file: "frontend/daedalus/src/objects/mod.rs",
        correct: ".map(|body| body.holds > 0)",
        faulty: ".map(|body| body.holds > 0 || FAULT)",
    },
    Fault {
        name: "heap-keeps-strings",
        file: "frontend/daedalus/src/strings.rs",
        correct: "self.release_buffer(index);",
        faulty: "if !FAULT { self.release_buffer(index); }",
    },
    Fault {
        name: "analysis-forgets-joined-strings",
        file: "frontend/gsc/src/analysis/results.rs",
        correct: "Types::STRING & either;",
        faulty: "Types::STRING.only_if(!FAULT) & either;",
    },
    Fault {
        name: "lift-leaves-a-local-stale",
        file: "frontend/gsc/src/lift/calls.rs",
        correct: "for _ in arguments..locals {",
        faulty: "for _ in arguments + u32::from(FAULT)..locals {",
    },
    Fault {
        name: "lift-inlines-replaced-function",
        file: "frontend/gsc/src/lift/calls.rs",
        correct: "= neighbour {",
        faulty: "= neighbour && !(FAULT && call.import.is_some()) {",
    },
    Fault {
        name: "lift-inlines-any-pointer",
        file: "frontend/gsc/src/lift/calls.rs",
        correct: "if let Some(callee) = neighbour",
        faulty: "if !(FAULT && call.import.is_none()) && let Some(callee) = neighbour",
    },
    Fault {
        name: "lift-ignores-replacement",
        file: "frontend/gsc/src/lift/calls.rs",
        correct: "lifter.call_indirect(target, callee, self.next)",
        faulty: "lifter.call_indirect(if FAULT { function } else { target }, callee, self.next)",
    },
    Fault {
        name: "lift-skips-loop-guard",
        file: "frontend/gsc/src/lift/control.rs",
        correct: "count_jump(lifter, jumps); } lifter.stack.discard(1);",
        faulty: "if !FAULT { count_jump(lifter, jumps); } } lifter.stack.discard(1);",
    },
    Fault {
        name: "lift-waits-for-any-time",
        file: "frontend/gsc/src/lift/events.rs",
        correct: "bits, SAFE_SECONDS.to_bits().into()",
        faulty: "bits, if FAULT { u32::MAX } else { SAFE_SECONDS.to_bits() }.into()",
    },
    Fault {
        name: "lift-adds-a-stale-value",
        file: "frontend/gsc/src/lift/fields.rs",
        correct: "Memory::give(lifter, value); tests.try_leaf(lifter, HelperId::AddField,",
        faulty: "if !FAULT { Memory::give(lifter, value); } tests.try_leaf(lifter, HelperId::AddField,",
    },
    Fault {
        name: "lift-loses-store-to-struct",
        file: "frontend/gsc/src/lift/fields.rs",
        correct: "for axis in (0..count).rev() {",
        faulty: "for axis in (FAULT.into()..count).rev() {",
    },
    Fault {
        name: "lift-reads-overwritten-local",
        file: "frontend/gsc/src/lift/heap.rs",
        correct: "lifter.materialize(); self.local(local",
        faulty: "if !FAULT { lifter.materialize(); } self.local(local",
    },
    Fault {
        name: "lift-keeps-array-exclusive",
        file: "frontend/gsc/src/lift/heap.rs",
        correct: "if !is_borrowed && value.types.has(Tag::Array) {",
        faulty: "if !is_borrowed && value.types.has(Tag::Array) && !FAULT {",
    },
    Fault {
        name: "lift-forgets-removed-entities",
        file: "frontend/gsc/src/lift/heap.rs",
        correct: "let is_defined = value.is_not(lifter, Tag::Undefined);",
        faulty: "let is_defined = value.is_not(lifter, Tag::Undefined); if FAULT { return is_defined; }",
    },
    Fault {
        name: "lift-trusts-field-hint",
        file: "frontend/gsc/src/lift/heap.rs",
        correct: "let is_right = lifter.compare(Comparison::Eq, self.key, self.name);",
        faulty: r"let any_name = lifter.binary_const(BinaryOp::And, self.key, (crate::heap::WAITING - 1).into());
            let is_right = lifter.compare(Comparison::Eq, self.key, if FAULT { any_name } else { self.name });",
    },
    Fault {
        name: "lift-trusts-types-at-entries",
        file: "frontend/gsc/src/lift/mod.rs",
        correct: "own.speculation.as_ref()?;",
        faulty: "own.speculation.as_ref().filter(|_| !FAULT)?;",
    },
    Fault {
        name: "lift-ignores-aliasing",
        file: "frontend/i76/src/lift.rs",
        correct: "Region::SLOTS, lifter.element(slots, offset, 1), 0).guarded()",
        faulty: "if FAULT { REGISTERS } else { Region::SLOTS }, lifter.element(slots, offset, 1), 0).guarded()",
    },
    Fault {
        name: "lift-negates-one-bit",
        file: "frontend/i76/src/lift.rs",
        correct: "let flag = lifter.compare_const(Comparison::Eq, flag, 0);",
        faulty: "let flag = if FAULT { lifter.binary_const(BinaryOp::Xor, flag, 1) } else { lifter.compare_const(Comparison::Eq, flag, 0) };",
    },
    Fault {
        name: "lift-keeps-written-argument",
        file: "frontend/pathologic/src/lift/mod.rs",
        correct: "operands.filter(|&(index, _)| site.may_write(index))",
        faulty: "operands.filter(|&(index, _)| site.may_write(index)).skip(FAULT.into())",
    },
    Fault {
        name: "lift-tests-half-an-object",
        file: "frontend/pathologic/src/lift/operators.rs",
        correct: "let word = match self.words[1] {",
        faulty: "let word = match self.words[1].filter(|_| !FAULT) {",
    },
    Fault {
        name: "lift-sums-backwards",
        file: "frontend/pathologic/src/lift/operators.rs",
        correct: "let partial = lifter.binary(BinaryOp::FAdd, x, y);",
        faulty: "let [x, z] = if FAULT { [z, x] } else { [x, z] }; let partial = lifter.binary(BinaryOp::FAdd, x, y);",
    },
    Fault {
        name: "lift-keeps-entered-task",
        file: "frontend/pathologic/src/lift/places.rs",
        correct: "if enters_tasks {",
        faulty: "if FAULT { return Self { variables: Some(variables(lifter, REGISTERS)) }; } if enters_tasks {",
    },
    Fault {
        name: "lift-compares-strictly",
        file: "frontend/pxd/src/lift.rs",
        correct: "Op::IfLe(target) =>",
        faulty: "Op::IfLe(target) if FAULT => return compare(lifter, Comparison::Lt, target), Op::IfLe(target) =>",
    },
    Fault {
        name: "lift-copies-no-field",
        file: "frontend/pxd/src/lift.rs",
        correct: "top @ (Fields::IN_MEMORY, _) =>",
        faulty: "top @ (Fields::IN_MEMORY, _) if !FAULT =>",
    },
];
