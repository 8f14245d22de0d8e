//! Breaks each of the verifier's rules once.

use scriptlift_runtime::abi::ExitReason;
use smallvec::smallvec;

use super::*;
use crate::sketch::{blocks, diamond, jump};
use crate::{BinaryOp, Comparison, Edge, Exit, Helper, Place, Regions, UnaryOp};

const INT: Value = Function::BASE;
const ADDRESS: Value = Function::CONTEXT;
const WRONG_TYPE: &str = "an operand has the wrong type";
const UNAVAILABLE: &str = "an operand does not dominate its use";

fn exit() -> Box<Exit> {
    Box::new(Exit::without_snapshot(ExitReason::Budget))
}

fn double(function: &mut Function, block: Block, value: Value) -> Value {
    function.append(block, Inst::Binary(BinaryOp::Add, value, value), Type::I32)
}

fn problem(function: &Function) -> Option<&'static str> {
    verify(function).err().map(|error| error.problem)
}

#[test]
fn instructions_need_their_types() {
    let helper = Helper { index: 0, name: "helper" };
    let place = |region, base| Place::new(region, base, 0);
    let cases = [
        (Inst::Binary(BinaryOp::Add, INT, INT), None),
        (Inst::Binary(BinaryOp::Add, ADDRESS, INT), Some(WRONG_TYPE)),
        (Inst::Binary(BinaryOp::Add, INT, ADDRESS), Some(WRONG_TYPE)),
        (Inst::Binary(BinaryOp::FAdd, INT, INT), Some("an operator has the wrong type")),
        (Inst::Compare(Comparison::Eq, ADDRESS, ADDRESS), None),
        (Inst::Compare(Comparison::Eq, ADDRESS, INT), Some(WRONG_TYPE)),
        (Inst::Compare(Comparison::FEq, INT, INT), Some("a test has the wrong type")),
        (Inst::Select(ADDRESS, INT, INT), Some(WRONG_TYPE)),
        (Inst::Select(INT, ADDRESS, INT), Some(WRONG_TYPE)),
        (Inst::Select(INT, INT, ADDRESS), Some(WRONG_TYPE)),
        (Inst::Unary(UnaryOp::ToInt, INT), Some(WRONG_TYPE)),
        (Inst::Guard(ADDRESS, exit()), Some(WRONG_TYPE)),
        (Inst::Load(place(Region::SLOTS, INT)), Some(WRONG_TYPE)),
        (Inst::Store(place(Region::SLOTS, ADDRESS), INT), None),
        (Inst::Store(place(Region::SLOTS, INT), INT), Some(WRONG_TYPE)),
        (Inst::Store(place(Region::FIXED, ADDRESS), INT), Some("a store to fixed memory")),
        (Inst::Helper(helper, smallvec![INT, ADDRESS], None, Regions::NONE), Some(WRONG_TYPE)),
        (crate::sketch::host_call(&[ADDRESS], Regions::ALL), Some(WRONG_TYPE)),
    ];
    for (inst, expected) in cases {
        let (mut function, [_, start]) = blocks();
        function.append(start, inst.clone(), Type::I32);
        assert_eq!(problem(&function), expected, "{inst:?}");
    }
}

#[test]
fn a_result_is_available_only_where_it_dominates() {
    let [top, left, right, join] = [1, 2, 3, 4];
    let cases = [
        (top, left, None),
        (top, right, None),
        (top, join, None),
        (left, left, None),
        (left, right, Some(UNAVAILABLE)),
        (left, join, Some(UNAVAILABLE)),
        (right, join, Some(UNAVAILABLE)),
        (join, top, Some(UNAVAILABLE)),
    ];
    for (defined, used, expected) in cases {
        let (mut function, blocks) = diamond();
        let value = double(&mut function, blocks[defined], INT);
        double(&mut function, blocks[used], value);
        assert_eq!(problem(&function), expected, "from b{defined} to b{used}");
    }

    let (mut function, [_, top, left, ..]) = diamond();
    let late = double(&mut function, left, INT);
    function[top].terminator = Terminator::Branch(late, [left, left].map(Edge::to));
    assert_eq!(problem(&function), Some("an operand does not dominate the end of the block"));
}

#[test]
fn aliases_and_effects_are_not_operands() {
    for def in [Def::Alias(INT), Def::Inst(Inst::Charge(1))] {
        let (mut function, [_, start]) = blocks();
        let operand = match def {
            Def::Inst(inst) => function.append(start, inst, Type::I32),
            _ => function.add_value(def, Type::I32),
        };
        double(&mut function, start, operand);
        assert_eq!(problem(&function), Some(UNAVAILABLE));
    }
}

#[test]
fn blocks_and_edges_are_well_formed() {
    type Damage = fn(&mut Function, [Block; 5]);
    let cases: [(Damage, &str); 10] = [
        (|f, b| f[b[4]].terminator = Terminator::Open, "the block is open"),
        (|f, b| f[b[0]].terminator = jump(b[1]), "the first block must dispatch"),
        (|f, b| f[b[0]].terminator = f[b[1]].terminator.clone(), "the first block must dispatch"),
        (
            |f, b| f[b[4]].terminator = f[b[0]].terminator.clone(),
            "only the first block may dispatch",
        ),
        (|f, _| f.entries.clear(), "an entry has no edge"),
        (|f, b| f[b[1]].terminator = jump(b[2]), "no earlier block leads here"),
        (|f, _| _ = f.layout.pop(), "an edge leaves the layout"),
        (|f, b| _ = f.add_param(b[4], Type::I32), "an edge has the wrong number of arguments"),
        (|f, b| f[b[2]].body.push(INT), "the body holds a non-instruction"),
        (
            |f, b| f[b[1]].terminator = Terminator::Branch(ADDRESS, [b[2], b[3]].map(Edge::to)),
            WRONG_TYPE,
        ),
    ];
    for (damage, expected) in cases {
        let (mut function, blocks) = diamond();
        assert_eq!(problem(&function), None);
        damage(&mut function, blocks);
        assert_eq!(problem(&function), Some(expected));
    }
}

#[test]
fn a_loop_tests_its_fuel_first() {
    let test = Inst::CheckFuel(0, exit());
    let charge = Inst::Charge(1);
    let untested = Some("a loop does not test its fuel");
    let cases =
        [(vec![&test, &charge], None), (vec![&charge, &test], untested), (vec![], untested)];
    for (body, expected) in cases {
        let (mut function, [_, entry_block, header]) = blocks();
        function[entry_block].terminator = jump(header);
        function[header].terminator = jump(header);
        for inst in body {
            function.append(header, inst.clone(), Type::I32);
        }
        assert_eq!(problem(&function), expected);
    }
}

#[test]
fn a_loop_that_is_far_from_an_entry_must_be_natural() {
    for (has_side_entrance, expected) in
        [(false, None), (true, Some("a loop is neither natural nor an entry"))]
    {
        let (mut function, chain) = blocks::<6>();
        for pair in chain[1..].windows(2) {
            function[pair[0]].terminator = jump(pair[1]);
        }
        function[chain[5]].terminator = jump(chain[4]);
        function.append(chain[4], Inst::CheckFuel(0, exit()), Type::I32);
        if has_side_entrance {
            function[chain[3]].terminator =
                Terminator::Branch(INT, [chain[4], chain[5]].map(Edge::to));
        }
        assert_eq!(problem(&function), expected);
    }
}
