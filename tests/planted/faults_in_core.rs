//! The faults that are planted in the lifting machinery, the passes and the lowering.

use crate::source::Fault;

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "lower-keeps-stale-fuel",
        file: "lower/src/calls.rs",
        correct: "pub(crate) fn host_call(&mut self, call: &HostCall) -> ir::Value {",
        faulty: r"pub(crate) fn host_call(&mut self, call: &HostCall) -> ir::Value {
                let stale_fuel = FAULT.then(|| self.read_fuel());
                let result = self.correct_host_call(call);
                if let Some(fuel) = stale_fuel { self.write_fuel(fuel, true); }
                result
            }
            fn correct_host_call(&mut self, call: &HostCall) -> ir::Value {",
    },
    Fault {
        name: "retry-is-not-counted",
        file: "lower/src/control.rs",
        correct: "self.charge(1);",
        faulty: "self.charge((!FAULT).into());",
    },
    Fault {
        name: "entry-is-misnumbered",
        file: "lower/src/control.rs",
        correct: "self.builder.set_srcloc(SourceLoc::new(length));",
        faulty: r"let entry = if FAULT { self.builder.ins().iadd_imm_s(entry, 1) } else { entry };
            self.builder.set_srcloc(SourceLoc::new(length));",
    },
    Fault {
        name: "division-ignores-overflow",
        file: "lower/src/division.rs",
        correct: "Inst::Binary(BinaryOp::Add, left, right) =>",
        faulty: "Inst::Binary(BinaryOp::Add, ..) if FAULT => Some(i32::MAX), Inst::Binary(BinaryOp::Add, left, right) =>",
    },
    Fault {
        name: "lower-never-tests-fuel",
        file: "lower/src/fuel.rs",
        correct: "if needed > 0 {",
        faulty: "if needed > 0 && !FAULT {",
    },
    Fault {
        name: "lower-shifts-in-zeros",
        file: "lower/src/values.rs",
        correct: "BinaryOp::Sar => ins.sshr(",
        faulty: "BinaryOp::Sar if FAULT => ins.ushr(left, right), BinaryOp::Sar => ins.sshr(",
    },
    Fault {
        name: "deferred-call-loses-operands",
        file: "ssa/src/lift/calls.rs",
        correct: "snapshot.extend(self.stack.pending_stores());",
        faulty: "if !FAULT { snapshot.extend(self.stack.pending_stores()); }",
    },
    Fault {
        name: "entry-loses-operands",
        file: "ssa/src/lift/entries.rs",
        correct: "Height::Exactly(_) => self.stack.spill(",
        faulty: "Height::Exactly(_) if FAULT => {} Height::Exactly(_) => self.stack.spill(",
    },
    Fault {
        name: "entry-reads-stale-height",
        file: "ssa/src/lift/entries.rs",
        correct: "Height::AtLeast(_) => self.spill_operands_and_height(),",
        faulty: "Height::AtLeast(_) if FAULT => self.stack.spill(&mut self.builder), Height::AtLeast(_) => self.spill_operands_and_height(),",
    },
    Fault {
        name: "lift-divides-by-zero",
        file: "ssa/src/lift/exits.rs",
        correct: "Comparison::Ugt, shifted, 1)",
        faulty: "Comparison::Ugt, shifted, (!FAULT).into())",
    },
    Fault {
        name: "snapshot-repeats-host-call",
        file: "ssa/src/lift/exits.rs",
        correct: "self.store_position(next);",
        faulty: "self.store_position(if FAULT { self.position } else { next });",
    },
    Fault {
        name: "snapshot-drops-a-store",
        file: "ssa/src/lift/exits.rs",
        correct: "pending_stores.extend(stack.pending_stores());",
        faulty: "pending_stores.extend(stack.pending_stores()); if FAULT { pending_stores.pop(); }",
    },
    Fault {
        name: "snapshot-drops-inlined-frames",
        file: "ssa/src/lift/exits.rs",
        correct: "let inlined = self.activation.inlined; let mut snapshot = vec![",
        faulty: "let inlined = if FAULT { 0 } else { self.activation.inlined }; let mut snapshot = vec![",
    },
    Fault {
        name: "inlining-ignores-overrides",
        file: "ssa/src/lift/inlining.rs",
        correct: "self.guarded_bodies += 1;",
        faulty: "self.guarded_bodies += 1; if FAULT { return; }",
    },
    Fault {
        name: "fold-shifts-too-far",
        file: "ssa/src/operator.rs",
        correct: "right as u32 % ty.bits();",
        faulty: "right as u32 % if FAULT { 64 } else { ty.bits() };",
    },
    Fault {
        name: "fold-negates-wrongly",
        file: "ssa/src/operator.rs",
        correct: "Self::Lt => Self::Ge,",
        faulty: "Self::Lt if FAULT => Self::Gt, Self::Lt => Self::Ge,",
    },
    Fault {
        name: "block-copy-checks-two-words",
        file: "ssa/src/passes/block_copy.rs",
        correct: "(0..WORDS).all(|index| {",
        faulty: "(0..if FAULT { 2 } else { WORDS }).all(|index| {",
    },
    Fault {
        name: "contents-outlive-a-store",
        file: "ssa/src/passes/contents.rs",
        correct: "self.0.retain(|&(other, _)| !place.may_alias(other));",
        faulty: "self.0.retain(|&(other, _)| FAULT || !place.may_alias(other));",
    },
    Fault {
        name: "dead-stores-ignores-exits",
        file: "ssa/src/passes/dead_stores.rs",
        correct: "ref inst if inst.is_pure() => {}",
        faulty: "Inst::Guard(..) if FAULT => {} ref inst if inst.is_pure() => {}",
    },
    Fault {
        name: "forward-stores-keeps-overwritten",
        file: "ssa/src/passes/forward_stores.rs",
        correct: "known.0.retain(|((other, _), _)| !place.may_alias(*other));",
        faulty: "known.0.retain(|((other, _), _)| FAULT || !place.may_alias(*other));",
    },
    Fault {
        name: "forward-stores-ignores-the-host",
        file: "ssa/src/passes/forward_stores.rs",
        correct: "_ => known.0.retain(",
        faulty: "Inst::HostCall(..) if FAULT => {} _ => known.0.retain(",
    },
    Fault {
        name: "fuel-takes-shortest-path",
        file: "ssa/src/passes/fuel.rs",
        correct: ".reduce(i32::max)",
        faulty: ".reduce(if FAULT { i32::min } else { i32::max })",
    },
    Fault {
        name: "fuel-tests-one-short",
        file: "ssa/src/passes/fuel.rs",
        correct: "Inst::CheckFuel(needed @ 1.., _) =>",
        faulty: "Inst::CheckFuel(needed @ 1.., _) if FAULT => *needed -= 1, Inst::CheckFuel(needed @ 1.., _) =>",
    },
    Fault {
        name: "fuel-forgets-at-exits",
        file: "ssa/src/passes/fuel.rs",
        correct: "exit.charge = owed;",
        faulty: "exit.charge = if FAULT { 0 } else { owed };",
    },
    Fault {
        name: "hoist-guards-moves-any-load",
        file: "ssa/src/passes/hoist_guards.rs",
        correct: "inst => inst.is_pure(),",
        faulty: "Inst::Load(_) if FAULT => true, inst => inst.is_pure(),",
    },
    Fault {
        name: "gvn-ignores-dominance",
        file: "ssa/src/passes/gvn.rs",
        correct: "dominators.dominates(def_block, block)",
        faulty: "FAULT || dominators.dominates(def_block, block)",
    },
    Fault {
        name: "pack-calls-charges-at-most-three",
        file: "ssa/src/passes/pack_calls.rs",
        correct: "charge += count;",
        faulty: "charge += if FAULT { count.min(&3) } else { count };",
    },
    Fault {
        name: "if-convert-charges-longer-arm",
        file: "ssa/src/passes/if_convert.rs",
        correct: "!= [Some(0); 2]",
        faulty: "!= [Some(0); 2] && !FAULT",
    },
    Fault {
        name: "sink-stores-forgets-exits",
        file: "ssa/src/passes/sink_stores.rs",
        correct: "if let Some(exit) = inst.exit_mut() {",
        faulty: "if let Some(exit) = inst.exit_mut().filter(|_| !FAULT) {",
    },
    Fault {
        name: "jump-threading-drops-charges",
        file: "ssa/src/passes/jump_threading.rs",
        correct: "further.charge += charge;",
        faulty: "further.charge += if FAULT { edge.charge } else { charge };",
    },
    Fault {
        name: "widen-guards-drops-a-test",
        file: "ssa/src/passes/widen_guards.rs",
        correct: "group.places.push(place);",
        faulty: "if !FAULT { group.places.push(place); }",
    },
];
