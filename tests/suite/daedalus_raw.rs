//! Raw access to Daedalus's data stack outside naked functions, and the other queries that a drop-in VM needs.

use scriptlift::daedalus::{
    Call, FaultKind, HandOver, Machine, Object, Operand, Program, Type, Value, culprit,
};
use scriptlift::{HostError, LoadLimits, Recovery};

use crate::daedalus::fault;
use crate::{assemble, modules};

const GAME: &str = r#".format daedalus
    .class NPC | .int NPC.HP member parent=NPC | .instance SELF parent=NPC | .int ARRAY count=2
    .func SPAWN const external returns=instance | .func LOOK const external returns=int
    .func LESS const returns=int count=2 | .int LESS.A | .int LESS.B
    .func REPLACE const returns=int | .func HEALTH const returns=int | .func PAST const returns=int
    .func STEAL const | .func ROBBED const returns=int
    LESS: sub | rsr
    REPLACE: be SPAWN | pushvi SELF | movvi | be LOOK | rsr
    HEALTH: gmovi SELF | pushi 100 | be LOOK | add | pushv NPC.HP | add | rsr
    PAST: pushvv ARRAY 2 | not | pushi 1 | add | rsr
    STEAL: pushv ARRAY | movi | rsr
    ROBBED: pushi 6 | bl STEAL | rsr"#;

fn machines() -> [Machine<Vec<Object>>; 4] {
    modules(GAME).map(|module| Machine::new(&module, Vec::new()))
}

#[test]
fn the_stack_lasts_between_runs() {
    for mut machine in machines() {
        for int in [5, 2, 9] {
            machine.raw().push(int).unwrap();
        }
        assert_eq!(machine.call::<i32>("Less", (1, 3)).unwrap(), 2);
        machine.raw().call_stacked("Less").unwrap();
        assert_eq!(machine.raw().height(), 2);
        assert_eq!(machine.raw().pop(Type::Int).unwrap(), Value::Int(7));
        assert_eq!(machine.raw().pop_operand(), Some(Operand::Value(Value::Int(5))));
        assert_eq!((machine.instruction_address(), machine.raw().position()), (None, None));
    }
}

#[test]
fn a_typed_function_has_raw_access_until_it_returns() {
    for mut machine in machines() {
        let npc = machine.create_object("Npc").unwrap();
        let health = npc.member(machine.symbol("Npc.Hp").unwrap());
        machine.set(health, 20).unwrap();
        machine.set("Self", npc).unwrap();
        let look = move |call: &mut Call<Vec<Object>>| -> Result<i32, HostError> {
            let address = call.instruction_address().unwrap();
            assert_eq!(call.program().symbol_at_address(address), call.symbol("Health").ok());
            assert_eq!(call.program().instruction_at(address).unwrap().mnemonic, "be");
            let raw = call.raw();
            assert_eq!((raw.current(), raw.depth()), (Some(npc), 1));
            assert_eq!(raw.peek(0), Some(Operand::Value(Value::Int(100))));
            raw.set_current(None)?;
            raw.push("left behind")?;
            Ok(3)
        };
        machine.bind("Look", look).unwrap();
        for _ in 0..4 {
            assert_eq!(machine.call::<i32>("Health", ()).unwrap(), 123);
        }
    }
}

#[test]
fn a_host_hears_when_scripts_let_go_of_an_object_that_it_has_handed_over() {
    for mut machine in machines() {
        let spawn = |call: &mut Call<Vec<Object>>| -> Result<_, HostError> {
            let npc = call.create_object("Npc")?;
            call.watch(npc)?;
            call.data_mut().push(npc);
            Ok(HandOver(Some(npc)))
        };
        let look = |call: &mut Call<Vec<Object>>| -> Result<i32, HostError> {
            let made = call.data().clone();
            let (&latest, earlier) = made.split_last().unwrap();
            assert!(call.is_referenced(latest)?);
            assert_eq!(call.next_unreferenced(), earlier.last().copied());
            assert_eq!(call.next_unreferenced(), None);
            Ok(0)
        };
        machine.bind("Spawn", spawn).unwrap();
        machine.bind("Look", look).unwrap();
        for _ in 0..5 {
            machine.call::<i32>("Replace", ()).unwrap();
        }
        machine.collect();
        assert_eq!(Vec::from_iter(machine.objects()), machine.data()[4..]);
    }
}

#[test]
fn a_naked_policy_learns_the_culprit_and_pushes_the_result() {
    for mut machine in machines() {
        let array = machine.symbol("Array").unwrap();
        machine.on_fault_naked(move |call, fault| {
            assert_eq!(culprit(fault).unwrap().reference, Some((array, 2)));
            call.push(40).unwrap();
            Recovery::Continue
        });
        assert_eq!(machine.call::<i32>("Past", ()).unwrap(), 41);
    }
}

#[test]
fn a_return_from_below_the_callers_entries_can_be_allowed() {
    for mut machine in machines() {
        assert_eq!(fault(machine.call("Robbed", ())).kind(), FaultKind::Frame);
        machine.set_allow_underflow(true);
        assert_eq!(machine.call::<i32>("Robbed", ()).unwrap(), 6);
    }
}

#[test]
fn a_trap_is_sprung_in_code_that_only_a_jump_of_the_hosts_leads_to() {
    let listing = ".format daedalus | .int G values=1 | .func LEAVE const
        .func F const returns=int | .func OTHER const returns=int
        LEAVE: rsr | F: bl LEAVE | pushi 0 | rsr | OTHER: pushv G | plus | rsr";
    for is_trapped_first in [false, true] {
        for module in modules::<Program>(listing) {
            let mut machine = Machine::new(&module, ());
            let other = machine.symbol("Other").unwrap();
            let other = machine.program().info(other).address().unwrap();
            machine.bind_naked("Leave", move |call, _| Ok(call.set_position(other)?)).unwrap();
            for _ in 0..if is_trapped_first { 0 } else { 4 } {
                assert_eq!(machine.call::<i32>("F", ()).unwrap(), 1);
            }
            machine.set_trap(["G"], |call, _| Ok(call.push(7)?)).unwrap();
            for _ in 0..4 {
                assert_eq!(machine.call::<i32>("F", ()).unwrap(), 7);
            }
        }
    }
}

#[test]
fn a_program_gives_its_code_and_headers_as_the_file_has_them() {
    let file = assemble(&format!("{GAME} | .missing 10"));
    let program = Program::load_owned(file.clone(), LoadLimits::default()).unwrap();
    assert!(file.ends_with(program.code()));
    assert_eq!(program.stated_code_size(), program.code_size() + 10);
    let replace = program.info(program.find("Replace").unwrap()).encoded();
    assert_eq!((replace.address, replace.extra, replace.parent), (2, 2, u32::MAX));
    assert_eq!(program.symbol_at_address(1), program.find("Less"));
    assert_eq!(program.symbol_at_address(program.code_size()), None);
}
