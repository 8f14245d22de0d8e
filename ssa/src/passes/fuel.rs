//! Fuel placement: keeps instruction counts exact, with few subtractions and fewer tests.
//!
//! Each test asks for enough fuel for the longest path to the next test, so nothing in between can run out. Charges are
//! deferred along a path, which then *owes* them, until the true figure is needed: by a callee, the host, the driver,
//! or a merge with a path that owes less. A cold path does not count at a merge. It refunds what it has paid too much,
//! so that the warm paths pay nothing for it.

use crate::{Block, Def, Function, Inst, Terminator, Type};

/// Fills in how much fuel each test needs, and then merges the subtractions from the fuel by moving them as late as
/// possible.
pub(super) fn run(function: &mut Function) {
    set_fuel_tests(function);
    defer_charges(function);
}

/// Sets the amount of each fuel test, and of each entry point, to the length of the longest path to the next test.
fn set_fuel_tests(function: &mut Function) {
    // The target of a backward edge still has 0 here, which is right: it starts with a test.
    let mut longest = vec![0; function.block_count()];
    for block in function.layout.clone().into_iter().rev() {
        let edges = function[block].terminator.edges().iter();
        let mut ahead =
            edges.map(|e| e.charge + longest[e.target.index()]).reduce(i32::max).unwrap_or(0);
        for value in function[block].body.clone().into_iter().rev() {
            match &mut function[value] {
                Def::Inst(Inst::Charge(count)) => ahead += *count,
                Def::Inst(Inst::CheckFuel(needed, _)) => {
                    *needed = std::mem::take(&mut ahead);
                    let span = needed.unsigned_abs();
                    function.longest_span = function.longest_span.max(span);
                }
                _ => {}
            }
        }
        longest[block.index()] = ahead;
    }
    // The driver makes the test for an entry point.
    let entry_edges = function[function.layout[0]].terminator.edges().to_vec();
    let first_retry = function.first_retry();
    for ((entry, edge), number) in function.entries.iter_mut().zip(entry_edges).zip(0..) {
        entry.fuel = longest[edge.target.index()].unsigned_abs();
        if number >= first_retry {
            // The host call that is repeated counts as one more instruction.
            entry.fuel += 1;
        }
        function.longest_span = function.longest_span.max(entry.fuel);
    }
}

/// Moves each charge (a subtraction from the fuel) forward, to the next call, return, side exit or edge that needs the
/// true figure.
fn defer_charges(function: &mut Function) {
    let incoming = function.incoming();
    let headers = function.loop_headers();
    let is_cold = function.cold_blocks();
    let mut owed_at = vec![0; function.block_count()];
    for block in function.layout.clone() {
        // A block owes the least that a warm edge to it owes. A loop's header owes nothing.
        let edges = incoming[block.index()].iter().map(|source| {
            let from = &function[source.from];
            (is_cold[source.from.index()], from.terminator.edges()[source.edge].charge)
        });
        if !headers[block.index()] {
            owed_at[block.index()] = edges.min().map_or(0, |(_, owed)| owed);
        }
        let mut owed = owed_at[block.index()];
        for value in std::mem::take(&mut function[block].body) {
            let mut inst = function.take_inst(value);
            match &mut inst {
                Inst::Charge(count) => {
                    owed += *count;
                    continue;
                }
                Inst::CheckFuel(needed @ 1.., _) => *needed += owed,
                Inst::Call(..) | Inst::HostCall(..) => emit_charge(function, block, &mut owed),
                _ => {}
            }
            if let Some(exit) = inst.exit_mut() {
                exit.charge = owed;
            }
            function[value] = Def::Inst(inst);
            function[block].body.push(value);
        }
        match &mut function[block].terminator {
            Terminator::Return => emit_charge(function, block, &mut owed),
            Terminator::Exit(exit) => exit.charge = owed,
            terminator => {
                for edge in terminator.edges_mut() {
                    edge.charge += owed;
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

/// Appends a `Charge` for the `owed` instructions to `block`, if there are any, and resets `owed`.
fn emit_charge(function: &mut Function, block: Block, owed: &mut i32) {
    if *owed > 0 {
        function.append(block, Inst::Charge(std::mem::take(owed)), Type::I32);
    }
}
