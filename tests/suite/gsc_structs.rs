//! Entities that keep fields in the host's structs, and values with borrowed text, in every engine.
#![expect(unsafe_code, reason = "gives machines the tests' structs")]

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use scriptlift::gsc::{
    Call, Class, Error, FaultKind, Machine, Object, Program, StructLayout, Value, ValueRef,
};

use crate::modules;

/// Each access runs three times, so that native code meets both a missed hint and one that holds.
const FIELDS: &str = ".format gsc
    .function move params=1 | SafeCreateLocalVariables step n | GetByte 3 | EvalLocalVariableRefCached n | SetVariableField
    top: GetSelfObject | EvalFieldVariable origin | EvalLocalVariableCached step | Plus
    GetSelfObject | EvalFieldVariableRef origin | SetVariableField
    GetSelfObject | EvalFieldVariable health | GetByte 10 | Minus | GetSelfObject | EvalFieldVariableRef health | SetVariableField
    GetSelfObject | EvalFieldVariableRef health | Dec
    EvalLocalVariableCached n | GetSelfObject | EvalFieldVariableRef speed | SetVariableField
    EvalLocalVariableRefCached n | Dec | EvalLocalVariableCached n | JumpOnTrue top | End
    .function get_health | CheckClearParams | GetSelfObject | EvalFieldVariable health | Return
    .function set_health params=1 | SafeCreateLocalVariables value
    EvalLocalVariableCached value | GetSelfObject | EvalFieldVariableRef health | SetVariableField | End";

#[derive(Default)]
#[repr(C)]
struct Player {
    health: Cell<i32>,
    speed: Cell<f32>,
    origin: Cell<[f32; 3]>,
}

type Errors = Vec<String>;

fn players() -> StructLayout {
    StructLayout::new()
        .int("Health", offset_of!(Player, health))
        .float("speed", offset_of!(Player, speed))
        .vector("origin", offset_of!(Player, origin))
}

fn machines() -> [(Machine<Errors>, Class); 4] {
    modules::<Program>(FIELDS).map(|module| {
        let mut machine = Machine::new(&module, Errors::new());
        machine.on_error(|errors, fault| errors.push(fault.explanation().unwrap_or_default()));
        let class = machine.bind_class(players()).unwrap();
        (machine, class)
    })
}

/// Attaches a struct to an entity. The struct must have the fields of the class, and must live as long as the machine
/// uses it.
fn attach<T>(machine: &mut Machine<Errors>, entity: Object, class: Class, host_struct: &T) {
    // SAFETY: every field of the tests' structs is a `Cell`, and each test meets this function's other requirements.
    unsafe { machine.attach_struct(entity, class, NonNull::from(host_struct).cast()) }.unwrap();
}

fn run(machine: &mut Machine<Errors>, name: &str, entity: Object, arguments: &[Value]) -> Value {
    let function = machine.program().function(name).unwrap();
    machine.start(function, entity, arguments).unwrap()
}

#[test]
fn one_function_serves_two_layouts_and_the_machines_own_fields() {
    for (mut machine, class) in machines() {
        let (player, other) = (Player::default(), [const { Cell::new(0u32) }; 5]);
        player.health.set(100);
        other[4].set(50);
        let entities = [0, 1, 2].map(|number| machine.new_entity(number));
        let reversed = StructLayout::new().vector("origin", 0).int("health", 16);
        let reversed = machine.bind_class(reversed).unwrap();
        attach(&mut machine, entities[0], class, &player);
        attach(&mut machine, entities[1], reversed, &other);
        machine.set_field(entities[2], "origin", [0.0; 3]).unwrap();
        machine.set_field(entities[2], "health", 40).unwrap();
        for entity in entities {
            run(&mut machine, "move", entity, &[[1.0, 2.0, 3.0].into()]);
        }

        let moved = [3.0, 6.0, 9.0];
        assert_eq!(
            (player.health.get(), player.speed.get(), player.origin.get()),
            (67, 1.0, moved)
        );
        let [x, y, z] = moved.map(f32::to_bits);
        assert_eq!(other.each_ref().map(Cell::get), [x, y, z, 0, 17]);
        let health = entities.map(|entity| machine.field(entity, "health").unwrap());
        assert_eq!(health, [67, 17, 7].map(Value::Int));
        assert_eq!(
            Vec::from_iter(machine.fields(entities[1]).unwrap()),
            [("speed".into(), 1.into())]
        );
        assert_eq!(machine.errors(), 0);
    }
}

#[test]
fn a_value_of_another_type_leaves_the_struct_alone() {
    for (mut machine, class) in machines() {
        let (player, entity) = (Player::default(), machine.new_entity(0));
        attach(&mut machine, entity, class, &player);
        for value in [5.into(), [1.0; 3].into(), Value::Undefined] {
            run(&mut machine, "set_health", entity, &[value]);
        }
        assert_eq!((player.health.get(), player.speed.get()), (5, 0.0));
        assert_eq!(machine.errors(), 2);
        assert_eq!(
            machine.data()[1],
            "storing undefined in the field `health`, which the host keeps as int"
        );
        let refusal = machine.set_field(entity, "origin", 1);
        assert!(matches!(refusal, Err(Error::Refused(FaultKind::Type))));
    }
}

#[test]
fn a_struct_is_let_go_when_its_entity_is_detached_or_removed() {
    for (mut machine, class) in machines() {
        for removes in [false, true] {
            let (player, entity) = (Player::default(), machine.new_entity(0));
            attach(&mut machine, entity, class, &player);
            player.health.set(9);
            assert_eq!(run(&mut machine, "get_health", entity, &[]), 9.into());
            if removes {
                machine.remove_entity(entity);
            } else {
                machine.detach(entity).unwrap();
            }
            player.health.set(-1);
            assert_eq!(run(&mut machine, "get_health", entity, &[]), 9.into());
        }
    }
}

#[test]
fn a_restored_entity_waits_for_its_struct() {
    for (mut machine, class) in machines() {
        let (player, entity) = (Player::default(), machine.new_entity(0));
        attach(&mut machine, entity, class, &player);
        run(&mut machine, "set_health", entity, &[9.into()]);
        // An entity that is waiting for its struct is saved in the same way as one that is attached.
        for _ in 0..2 {
            let save = machine.save().unwrap();
            machine.restore(&save).unwrap();
        }
        assert_eq!(Vec::from_iter(machine.waiting_entities()), [entity]);
        run(&mut machine, "set_health", entity, &[1.into()]);
        assert_eq!(run(&mut machine, "get_health", entity, &[]), Value::Undefined);
        assert_eq!((player.health.get(), machine.errors()), (9, 2));
        assert!(matches!(machine.field(entity, "speed"), Err(Error::Refused(FaultKind::Waiting))));

        attach(&mut machine, entity, class, &player);
        assert_eq!(machine.waiting_entities().count(), 0);
        assert_eq!(run(&mut machine, "get_health", entity, &[]), 9.into());
    }
}

#[test]
fn a_bound_name_stays_with_its_callbacks() {
    for (mut machine, class) in machines() {
        let (player, entities) =
            (Player::default(), [0, 1].map(|number| machine.new_entity(number)));
        attach(&mut machine, entities[0], class, &player);
        machine.bind_field("health", |_, _| Ok("fine".into()), |_, _, _| Ok(()));
        attach(&mut machine, entities[1], class, &player);
        for entity in entities {
            assert_eq!(run(&mut machine, "get_health", entity, &[]), "fine".into());
        }
    }
}

#[test]
fn only_an_entity_and_an_aligned_field_are_accepted() {
    let [(mut machine, class), ..] = machines();
    let misplaced = machine.bind_class(StructLayout::new().int("health", 2));
    assert!(matches!(misplaced, Err(Error::Offset(name)) if name == "health"));
    let (player, entity) = (Player::default(), machine.new_entity(0));
    let (level, pointer) = (machine.level(), NonNull::from(&player).cast());
    // SAFETY: the struct has the fields of the only class.
    let refusals = unsafe {
        [
            machine.attach_struct(level, class, pointer),
            machine.attach_struct(entity, Class::from_bits(7), pointer),
        ]
    };
    assert!(matches!(refusals, [Err(Error::Refused(FaultKind::Type)), Err(Error::Stale)]));
}

#[test]
fn an_arguments_text_stays_put_while_scripts_make_garbage() {
    let listing = r#".format gsc
        .function main params=1 | SafeCreateLocalVariables n
        PreScriptCall | GetString "kept " | EvalLocalVariableCached n | Plus | ScriptFunctionCall host 1 | Return
        .function churn params=1 | SafeCreateLocalVariables n
        top: GetString "garbage " | EvalLocalVariableCached n | Plus | DecTop
        EvalLocalVariableRefCached n | Dec | EvalLocalVariableCached n | JumpOnTrue top | End"#;
    for module in modules::<Program>(listing) {
        let mut machine = Machine::new(&module, ());
        machine.bind("host", |call: &mut Call<()>| {
            let Some(ValueRef::String(text)) = call.argument_refs().next() else { panic!() };
            let (address, churn) = (text.as_ptr(), call.program().function("churn").unwrap());
            let level = call.level();
            call.start(churn, level, (20_000,)).unwrap();
            // SAFETY: this is what `ValueRef` promises.
            assert_eq!(unsafe { std::slice::from_raw_parts(address, 7) }, b"kept 7\0");
            ValueRef::Localized(b"DONE")
        });
        let (main, level) = (module.program().function("main").unwrap(), machine.level());
        let result = machine.start_ref(main, level, &[ValueRef::Int(7)]);
        assert_eq!(result.unwrap(), ValueRef::Localized(b"DONE"));
    }
}
