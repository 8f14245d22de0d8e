//! Fuel placement: exact instruction counts for few subtractions and fewer tests.
//!
//! Each test asks for enough fuel for the longest path to the next one, so nothing in between can
//! run out. Charges are put off along a path until someone else needs the true figure: a callee,
//! the host, the driver, or a merge with a path that owes less.

use scriptlift_runtime::planted;

use crate::{Block, Def, Function, Inst, Terminator, Type};

pub(super) fn run(function: &mut Function) {
    look_ahead(function);
    defer_charges(function);
}

/// Sets each test to the longest path that follows it.
fn look_ahead(function: &mut Function) {
    // The target of a backward edge still has 0 here, which is right: it starts with a test.
    let mut longest = vec![0; function.block_count()];
    for block in function.layout.clone().into_iter().rev() {
        let edges = function[block].terminator.edges().iter();
        let mut ahead = edges
            .map(|e| e.charge + longest[e.target.index()])
            .reduce(if planted("fuel-takes-shortest-path") { u32::min } else { u32::max })
            .unwrap_or(0);
        for value in function[block].body.clone().into_iter().rev() {
            match &mut function[value] {
                Def::Inst(Inst::Charge(count)) => ahead += *count,
                Def::Inst(Inst::CheckFuel(needed, _)) => {
                    *needed = ahead;
                    function.longest_span = function.longest_span.max(std::mem::take(&mut ahead));
                }
                _ => {}
            }
        }
        longest[block.index()] = ahead;
    }
}

fn defer_charges(function: &mut Function) {
    // What is owed on entry to each block: the least that any edge to it owes. An entry owes
    // nothing, and so neither does the target of a backward edge.
    let mut owed_at = vec![u32::MAX; function.block_count()];
    owed_at[function.layout[0].index()] = 0;
    for block in function.layout.clone() {
        let mut owed = owed_at[block.index()];
        for value in std::mem::take(&mut function[block].body) {
            let mut inst = function.take_inst(value);
            if let Some(exit) = inst.exit_mut() {
                exit.charge = if planted("fuel-forgets-at-exits") { 0 } else { owed };
            }
            match &mut inst {
                Inst::Charge(count) => {
                    owed += *count;
                    continue;
                }
                Inst::CheckFuel(needed @ 1.., _) if planted("fuel-tests-one-short") => *needed -= 1,
                Inst::CheckFuel(needed @ 1.., _) => *needed += owed,
                Inst::Call(..) | Inst::HostCall(..) => settle(function, block, &mut owed),
                _ => {}
            }
            function[value] = Def::Inst(inst);
            function[block].body.push(value);
        }
        match &mut function[block].terminator {
            Terminator::Return => settle(function, block, &mut owed),
            Terminator::Exit(exit) => exit.charge = owed,
            terminator => {
                for edge in terminator.edges_mut() {
                    edge.charge += owed;
                    let least = &mut owed_at[edge.target.index()];
                    *least = edge.charge.min(*least);
                }
            }
        }
    }
    for block in function.layout.clone() {
        for edge in function[block].terminator.edges_mut() {
            edge.charge -= owed_at[edge.target.index()];
        }
    }
}

fn settle(function: &mut Function, block: Block, owed: &mut u32) {
    if *owed > 0 {
        function.append(block, Inst::Charge(std::mem::take(owed)), Type::I32);
    }
}
