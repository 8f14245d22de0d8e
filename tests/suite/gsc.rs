//! The Black Ops 2 host API, in every engine.

use std::panic::{AssertUnwindSafe, catch_unwind};

use scriptlift::gsc::{
    Array, Call, Error, FaultKind, Function, Machine, Object, Program, ThreadState, Value,
};
use scriptlift::{HostError, Recovery, Text};

use crate::{PATROL, modules};

const SCALE: &str = include_str!("../../benches/fixtures/gsc/scale.lst");

type Log = Vec<String>;

/// Returns one machine for each engine. Each machine logs its errors.
fn machines(listing: &str) -> [Machine<Log>; 4] {
    modules::<Program>(listing).map(|module| {
        let mut machine = Machine::new(&module, Log::new());
        machine.on_error(|log, fault| {
            let chain: Vec<_> = fault
                .trace()
                .frames()
                .map(|frame| Text::from(frame.function).to_string())
                .collect();
            log.push(format!("{:?} in {}", fault.kind(), chain.join(" ")));
        });
        machine
    })
}

fn start(machine: &mut Machine<Log>, name: &str, arguments: &[Value]) -> Result<Value, Error> {
    let (function, level) = (machine.program().function(name).unwrap(), machine.level());
    machine.start(function, level, arguments)
}

fn log(call: &mut Call<Log>, value: Value) {
    call.data_mut().push(format!("{value:?}"));
}

#[test]
fn the_order_of_threads_does_not_depend_on_an_entitys_earlier_events() {
    let listing = ".format gsc | .function wait_for params=1 | SafeCreateLocalVariables event
        EvalLocalVariableCached event | GetSelf | WaitTill | ClearParams | End";
    let orders = [["a", "b"], ["b", "a"]].map(|earlier| {
        let [mut machine, ..] = machines(listing);
        let (wait_for, entity) =
            (machine.program().function("wait_for").unwrap(), machine.new_entity(1));
        for event in earlier {
            machine.start(wait_for, entity, (event,)).unwrap();
            machine.notify(entity, event, ()).unwrap();
            machine.drain().unwrap();
        }
        for object in [entity, machine.level()] {
            for event in ["a", "b"] {
                machine.start(wait_for, object, (event,)).unwrap();
            }
            machine.remove_entity(entity);
            machine.tick().unwrap();
        }
        Vec::from_iter(machine.threads().map(|thread| format!("{:?}", thread.state)))
    });
    assert_eq!((orders[0].len(), &orders[0]), (2, &orders[1]));
}

#[test]
fn an_entity_keeps_a_field_in_the_host_and_its_threads_are_listed() {
    for module in modules::<Program>(PATROL) {
        let mut machine = Machine::new(&module, [0.0; 3]);
        let missing: Vec<_> = machine.unbound().map(ToString::to_string).collect();
        assert_eq!(missing, [".delete/0", "spawn/0"]);
        machine.bind("Spawn", |call: &mut Call<[f32; 3]>| call.new_entity(7));
        machine.bind_method("delete", |call: &mut Call<[f32; 3]>, entity: Object| {
            call.notify(entity, "death", ())
                .map(|()| call.remove_entity(entity))
                .map_err(HostError::from)
        });
        machine.bind_field(
            "Origin",
            |origin, _| Ok((*origin).into()),
            |origin, number, value| match (number, value) {
                (7, Value::Vector(vector)) => {
                    *origin = vector;
                    Ok(())
                }
                _ => Err(HostError::new("not a place")),
            },
        );
        let (main, level) = (module.program().function("MAIN").unwrap(), machine.level());
        assert_eq!(machine.start(main, level, ()).unwrap(), Value::Undefined);
        let states: Vec<_> = machine.threads().map(|thread| thread.state).collect();
        assert_eq!(states, [ThreadState::Event(level, "alarm".into()), ThreadState::Tick(1)]);

        while !machine.is_idle() {
            machine.tick().unwrap();
        }
        assert_eq!(
            (*machine.data(), machine.ticks(), machine.thread_count(), machine.errors()),
            ([3.0, 0.0, 0.0], 4, 0, 0)
        );
    }
}

const CALLS: &str = ".format gsc
    .function outer params=1 | SafeCreateLocalVariables x
    PreScriptCall | EvalLocalVariableCached x | ScriptFunctionCall inner 1 | Return
    .function inner params=1 | SafeCreateLocalVariables x
    PreScriptCall | GetFunction twice 0 | EvalLocalVariableCached x | ScriptFunctionCall host 2 | Return
    .function twice params=1 | SafeCreateLocalVariables x
    PreScriptCall | EvalLocalVariableCached x | ScriptFunctionCall sqrt 1 | GetByte 2 | Multiply | Return";

#[test]
fn an_error_has_its_call_chain_and_the_thread_goes_on() {
    for mut machine in machines(CALLS) {
        assert_eq!(start(&mut machine, "outer", &[]).unwrap(), Value::Undefined);
        machine.bind("host", |_: &mut Call<Log>, x: i32, _: Function, absent: Option<f32>| match (
            x, absent,
        ) {
            (0, None) => Err(HostError::new("zero")),
            _ => Ok(x),
        });
        let results = [0.into(), "text".into(), 5.into()]
            .map(|x| start(&mut machine, "outer", &[x]).unwrap());
        assert_eq!(results, [Value::Undefined, Value::Undefined, 5.into()]);
        assert_eq!(
            *machine.data(),
            ["Unresolved in inner outer", "Host in inner outer", "Type in inner outer"]
        );
    }
}

#[test]
fn a_builtin_starts_a_thread_and_a_panic_leaves_the_machine_usable() {
    for mut machine in machines(CALLS) {
        machine.bind("host", |call: &mut Call<Log>, x: f32, function: Function| {
            assert!(matches!(call.tick(), Err(Error::Running)));
            let level = call.level();
            call.start(function, level, (x,)).map_err(HostError::from)
        });
        assert_eq!(start(&mut machine, "outer", &[9.into()]).unwrap(), 6.0.into());
        machine.bind(
            "sqrt",
            |_: &mut Call<Log>, x: f32| if x < 0.0 { panic!("negative") } else { 21 },
        );
        assert!(
            catch_unwind(AssertUnwindSafe(|| start(&mut machine, "outer", &[(-1).into()])))
                .is_err()
        );
        assert_eq!(machine.thread_count(), 0);
        assert_eq!(start(&mut machine, "outer", &[9.into()]).unwrap(), 42.into());
    }
}

#[test]
fn the_host_replaces_redirects_and_restores_a_function() {
    for mut machine in machines(CALLS) {
        let [inner, twice] =
            ["inner", "twice"].map(|name| machine.program().function(name).unwrap());
        machine.bind("host", |_: &mut Call<Log>| "script");
        let outer = |machine: &mut Machine<Log>| {
            [(); 4].map(|()| start(machine, "outer", &[4.into()]).unwrap())[3].clone()
        };
        assert_eq!(outer(&mut machine), "script".into());
        machine.replace(inner, |_: &mut Call<Log>, x: i32| x + 1).unwrap();
        assert_eq!(outer(&mut machine), 5.into());
        assert_eq!(start(&mut machine, "inner", &[1.into()]).unwrap(), 2.into());
        machine.redirect(inner, twice).unwrap();
        assert_eq!(outer(&mut machine), 4.0.into());
        machine.remove_override(inner).unwrap();
        assert_eq!(outer(&mut machine), "script".into());
    }
}

#[test]
fn a_notify_wakes_waiters_and_a_removed_entity_takes_them_with_it() {
    let listing = ".format gsc
        .function wait params=1 | SafeCreateLocalVariables on got
        GetString go | EvalLocalVariableCached on | WaitTill | SafeSetWaittillVariableFieldCached got | ClearParams
        PreScriptCall | EvalLocalVariableCached got | ScriptFunctionCall log 1 | End";
    for mut machine in machines(listing) {
        machine.bind("log", log);
        let [kept, removed] = [1, 2].map(|number| machine.new_entity(number));
        for entity in [kept, removed] {
            drop(start(&mut machine, "wait", &[entity.into()]));
        }
        assert!(machine.remove_entity(removed) && !machine.remove_entity(removed));
        machine.notify(kept, "go", (1.5, "surplus")).unwrap();
        assert!(machine.data().is_empty());
        machine.drain().unwrap();
        assert_eq!((machine.thread_count(), machine.ticks()), (1, 0));
        machine.tick().unwrap();
        assert_eq!(
            (machine.thread_count(), &machine.data()[..]),
            (0, &["Float(1.5)".to_owned()][..])
        );
    }
}

#[test]
fn a_pinned_value_is_held_and_any_other_handle_goes_stale() {
    let listing = format!(
        "{SCALE} | .function poke params=1 | SafeCreateLocalVariables a
        GetByte 9 | GetZero | EvalLocalVariableRefCached a | EvalArrayRef | SetVariableField | End"
    );
    for mut machine in machines(&listing) {
        let (array, loose) =
            (machine.new_array([(0, "first"), (-1, "second")]).unwrap(), machine.new_struct());
        machine.pin(array).unwrap();
        start(&mut machine, "poke", &[array.into()]).unwrap();
        start(&mut machine, "nested", &[5000.into()]).unwrap();
        let entries =
            |machine: &Machine<Log>, array: Array| machine.entries(array).map(Vec::from_iter);
        assert_eq!(
            entries(&machine, array).unwrap(),
            [(0.into(), "first".into()), ((-1).into(), "second".into())]
        );
        assert!(matches!(machine.set_field(loose, "x", 1), Err(Error::Stale)));
        assert!(matches!(machine.new_array([(0.5, 1)]), Err(Error::Refused(FaultKind::Type))));
    }
}

#[test]
fn scripts_that_run_away_are_stopped_and_the_rest_go_on() {
    let listing = format!(
        "{SCALE} | .function fork | CheckClearParams | GetZero | Wait
        PreScriptCall | ScriptThreadCall fork 0 | End"
    );
    for mut machine in machines(&listing) {
        let mut limits = machine.limits();
        (limits.budget, limits.heap_bytes) = (Some(1_000_000), 1 << 20);
        machine.set_limits(limits);
        start(&mut machine, "fork", &[]).unwrap();
        assert!(
            matches!(machine.tick(), Err(Error::Fault(fault)) if fault.kind() == FaultKind::Budget)
        );
        assert!(
            matches!(start(&mut machine, "nested", &[20_000.into()]), Err(Error::Fault(fault)) if fault.kind() == FaultKind::Memory)
        );
        machine.set_loop_guard(Some(9));
        assert!(start(&mut machine, "nested", &[9.into()]).is_ok());
        assert!(
            matches!(start(&mut machine, "nested", &[10.into()]), Err(Error::Fault(fault)) if fault.kind() == FaultKind::Loop)
        );
    }
}

/// These scripts would not finish if the work were quadratic, or if garbage collection were recursive.
#[test]
fn a_hundred_thousand_threads_elements_or_levels_are_no_trouble() {
    for mut machine in machines(SCALE) {
        for name in ["threads", "elements", "passed", "nested", "nested"] {
            let level = machine.level();
            machine.set_field(level, "n", ()).unwrap();
            start(&mut machine, name, &[100_000.into()]).unwrap();
            while !machine.is_idle() {
                machine.tick().unwrap();
            }
            assert_eq!(
                (machine.field(level, "n").unwrap(), machine.errors()),
                (100_000.into(), 0),
                "{name}"
            );
        }
    }
}

#[test]
fn what_each_tick_leaves_behind_is_freed() {
    for mut machine in machines(SCALE) {
        let mut limits = machine.limits();
        (limits.heap_bytes, limits.instances) = (4096, 3);
        machine.set_limits(limits);
        start(&mut machine, "ticks", &[50_000.into()]).unwrap();
        while !machine.is_idle() {
            machine.tick().unwrap();
        }
        assert_eq!((machine.ticks(), machine.errors()), (50_001, 0));
    }
}

#[test]
fn each_error_policy_is_followed() {
    let listing = ".format gsc
        .function main | CheckClearParams | GetByte 7 | PreScriptCall | ScriptFunctionCall broken 0 | IsDefined | Plus | Return
        .function broken | CheckClearParams | GetByte 1 | GetZero | Divide | DecTop | GetByte 5 | Return";
    for (recovery, result) in
        [(Recovery::Continue, Some(8)), (Recovery::Return, Some(7)), (Recovery::Fail, None)]
    {
        for mut machine in machines(listing) {
            machine.on_fault(move |_, _| recovery);
            for _ in 0..4 {
                assert_eq!(start(&mut machine, "main", &[]).ok(), result.map(Value::Int));
            }
        }
    }
}
