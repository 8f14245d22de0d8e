//! Dead-code elimination, by mark and sweep: removes the instructions and block parameters that no side effect or
//! terminator depends on.

use crate::{Function, Inst, Value};

/// Removes the instructions and block parameters that no side effect or terminator depends on.
pub(super) fn run(function: &mut Function) {
    let incoming = function.incoming();
    let def_blocks = function.def_blocks();
    let mut needed: Vec<Value> = Vec::new();
    for &block in &function.layout {
        let effects = function
            .insts(block)
            .filter(|(_, inst)| !inst.is_pure() && !matches!(inst, Inst::Load(_)));
        needed.extend(effects.map(|(value, _)| value));
        function[block].terminator.own_operands(|&operand| needed.push(operand));
    }

    let mut live = vec![false; function.value_count()];
    while let Some(value) = needed.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        if let Some(inst) = function.as_inst(value) {
            inst.operands(|&operand| needed.push(operand));
        } else if let Some(def_block) = def_blocks[value.index()]
            && let Some(index) = function[def_block].params.iter().position(|&param| param == value)
        {
            for source in &incoming[def_block.index()] {
                needed.push(function[source.from].terminator.edges()[source.edge].args[index]);
            }
        }
    }

    for block in function.layout.clone() {
        function[block].body.retain(|value| live[value.index()]);
        function.retain_params(block, &incoming[block.index()], |_, param| live[param.index()]);
    }
}
