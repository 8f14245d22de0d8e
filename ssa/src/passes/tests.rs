//! Tests of single rules of the passes, which a lifted function seldom shows in isolation.

use smallvec::smallvec;

use super::*;
use crate::sketch::{blocks, diamond, host_call, jump};
use crate::{BinaryOp, Block, Comparison, Edge, Inst, Place, Region, Regions, Terminator, Type};

fn slot() -> Place {
    Place::new(Region::SLOTS, Function::CONTEXT, 0)
}

fn body(function: &Function, block: Block) -> Vec<&Inst> {
    function.insts(block).map(|(_, inst)| inst).collect()
}

#[test]
fn a_joined_block_keeps_the_charge_of_its_edge() {
    let (mut function, [_, first, second]) = blocks();
    function[first].terminator = Terminator::Jump(Edge { charge: 3, ..Edge::to(second) });
    simplify_cfg::run(&mut function);
    assert!(matches!(body(&function, first)[..], [Inst::Charge(3)]));
    assert!(!function.layout.contains(&second));
}

#[test]
fn a_jump_that_brings_a_constant_skips_the_test_of_it() {
    let (mut function, [_, from, test, yes, no]) = blocks();
    let zero = function.constant(0, Type::I32);
    let tested = function.add_param(test, Type::I32);
    function[from].terminator = Terminator::Jump(Edge { args: smallvec![zero], ..Edge::to(test) });
    function.append(test, Inst::Charge(2), Type::I32);
    function[test].terminator = Terminator::Branch(tested, [yes, no].map(Edge::to));
    jump_threading::run(&mut function);
    let [edge] = function[from].terminator.edges() else { panic!("it is still a jump") };
    assert_eq!((edge.target, edge.charge), (no, 2));
}

/// Returns how many places a loop carries, if its second block loads `read` and then makes a host call that clobbers
/// `writes`.
fn carried(read: Place, writes: Regions) -> usize {
    let (mut function, [_, before, header, inner, after]) = blocks();
    function[before].terminator = jump(header);
    function[header].terminator = Terminator::Branch(Function::BASE, [inner, after].map(Edge::to));
    function.append(inner, Inst::Load(read), Type::I32);
    function.append(inner, host_call(&[], writes), Type::I32);
    function[inner].terminator = jump(header);
    forward_stores::run(&mut function);
    function[header].params.len()
}

#[test]
fn a_loop_carries_what_any_of_its_blocks_reads_unless_a_call_writes_it() {
    assert_eq!(carried(slot(), Regions::NONE.with(Region::FRAMES)), 1);
    assert_eq!(carried(slot(), Regions::NONE.with(Region::SLOTS)), 0);
}

#[test]
fn a_guarded_place_is_not_read_ahead_of_its_loop() {
    assert_eq!(carried(slot().guarded(), Regions::NONE), 0);
}

#[test]
fn only_a_comparison_with_zero_is_a_test_of_truth() {
    for (constant, is_truth) in [(0, true), (1, false)] {
        let (mut function, [_, block]) = blocks();
        let constant = function.constant(constant, Type::I32);
        let less = Inst::Compare(Comparison::Lt, Function::BASE, constant);
        let less = function.append(block, less, Type::I32);
        let mut test = Inst::Compare(Comparison::Ne, less, constant);
        assert_eq!(fold::simplify(&mut function, &mut test, Type::I32), is_truth.then_some(less));
    }
}

#[test]
fn an_arm_runs_regardless_only_if_its_division_cannot_trap() {
    for (divisor, is_safe) in [(1, true), (0, false), (-1, false)] {
        let (mut function, [_, _, arm, ..]) = diamond();
        let divisor = function.constant(divisor, Type::I32);
        function.append(arm, Inst::Binary(BinaryOp::Div, Function::BASE, divisor), Type::I32);
        if_convert::run(&mut function);
        assert_eq!(function.layout.contains(&arm), !is_safe);
    }
}
