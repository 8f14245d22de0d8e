//! The Pathologic host API, in every engine.

use std::sync::Arc;

use scriptlift::pathologic::{
    Argument, Call, Declaration, Delivery, Error, FaultKind, Instance, InstanceState, Machine,
    Numbering, Object, Program, Progress, Value, WideText,
};
use scriptlift::{Config, Engine, Recovery};

use crate::{DOOR, assemble, jit, modules, sites};

type Log = Vec<String>;

fn object(id: u64) -> Object {
    Object::new(id).unwrap()
}

/// Implements the native `Sleep`, which waits until the time has passed or the wait is cancelled. A second argument, if
/// there is one, is set to whether the wait completed.
fn sleep(call: &mut Call<Log>, seconds: f32) -> Progress {
    let Some(poll) = call.poll() else { return Progress::Wait(seconds.to_bits().into()) };
    let left = f32::from_bits(poll.state as u32) - poll.seconds;
    if left > 0.0 && !poll.is_cancelled {
        return Progress::Wait(left.to_bits().into());
    }
    if let Some(result) = call.arguments().nth(1) {
        call.set(result, !poll.is_cancelled);
    }
    Progress::Done
}

fn bind_and_spawn(mut machine: Machine<Log>) -> (Machine<Log>, Instance) {
    machine.bind("Trace", |call: &mut Call<Log>, text: WideText| {
        call.data_mut().push(text.to_string_lossy())
    });
    machine.bind("Sleep", sleep);
    machine.bind("Sleep", |call: &mut Call<Log>, seconds: f32, _: Argument| sleep(call, seconds));
    machine.bind_method("HasKey", |call: &mut Call<Log>, user: Object, has: Argument| {
        call.set(has, user.id() == 7);
    });
    let instance = machine.spawn().unwrap();
    (machine, instance)
}

fn machines(listing: &str) -> [(Machine<Log>, Instance); 4] {
    modules(listing).map(|module| bind_and_spawn(Machine::new(&module, Log::new())))
}

#[test]
fn events_run_on_top_of_a_wait_and_instances_share_nothing() {
    for (mut machine, door) in machines(DOOR) {
        assert_eq!(machine.unbound().count(), 0);
        let other = machine.spawn().unwrap();
        machine.set_global(other, "uses", 40.9).unwrap();
        while machine.run(door, 1.0).unwrap() == InstanceState::Waiting {
            for user in [7, 8] {
                assert_eq!(machine.send_event(door, 0, (object(user),)).unwrap(), Delivery::Ran);
            }
        }
        assert_eq!(machine.data(), &["uses: 2", "uses: 4", "uses: 6"]);
        assert_eq!(machine.global(other, "uses").unwrap(), Value::Int(40));
        assert_eq!(machine.send_event(door, 0, (object(7),)).unwrap(), Delivery::Unhandled);
        assert!(matches!(machine.send_event(other, 0, ([0.0; 3],)), Err(Error::Mismatch(_))));
        assert!(matches!(machine.global(other, "abuses"), Err(Error::UnknownGlobal(_))));
        assert!(
            machine.remove(door) && matches!(machine.run(door, 0.0), Err(Error::UnknownInstance))
        );
    }
}

#[test]
fn a_handler_waits_on_top_of_a_wait_that_is_then_cancelled() {
    let listing = ".format pathologic | .entry main | .task bool | .event 1 nap
        main: TMovB true -> t0 | PushF 100 | Func Sleep s1 t0 | Func Trace t0 | Return 1
        nap: EventDisable 1 | PushF 1 | Func Sleep s1 | PushS \"up\" | Func Trace s1
            EventEnable 1 | Return 2";
    for (mut machine, instance) in machines(listing) {
        machine.run(instance, 0.0).unwrap();
        let deliveries = [1, 1, 2].map(|event| machine.send_event(instance, event, ()).unwrap());
        assert_eq!(deliveries, [Delivery::Ran, Delivery::Disabled, Delivery::Unhandled]);
        assert_eq!(sites(&machine.trace_of(instance).unwrap()), "task0.event1@7 main@2");
        assert_eq!(machine.waits(instance).count(), 2);
        assert_eq!(machine.cancel(instance, |wait| wait.native.arguments() == 2), 1);
        assert_eq!(machine.run(instance, 1.0).unwrap(), InstanceState::Ended);
        assert_eq!(machine.data(), &["up", "false"]);
    }
}

#[test]
fn an_event_from_inside_a_native_waits_for_the_run_to_end() {
    let listing = ".format pathologic | .entry main | .task | .event 1 told int
        main: Func Tell | PushF 9 | Func Trace s1 | Func Sleep s1 | Return 1
        told: Func Trace s1 | Return 0";
    for (mut machine, instance) in machines(listing) {
        machine.bind("Tell", |call: &mut Call<Log>| {
            let caller = call.instance();
            assert_eq!(call.send_event(caller, 1, (5,)).unwrap(), Delivery::Queued);
            assert!(matches!(call.run(caller, 0.0), Err(Error::Running)));
        });
        machine.run(instance, 0.0).unwrap();
        assert_eq!(machine.data(), &["9.000000", "5"]);
    }
}

#[test]
fn an_object_is_retained_once_and_released_when_no_slot_holds_it() {
    let listing = ".format pathologic | .entry main | .task object
        main: PushV object | Func Find s1 | TMov s1 -> t0 | PushF 1 | Func Sleep s1
            SetNull -> s2 | Func Sleep s1 | Func Find t0 | Func Sleep s1 | Return 2";
    for (mut machine, instance) in machines(listing) {
        machine.count_objects(
            |log, object| log.push(format!("+{}", object.id())),
            |log, object| log.push(format!("-{}", object.id())),
        );
        machine.bind("Find", |call: &mut Call<Log>, found: Argument| {
            call.set(found, object(call.data().len() as u64 + 1));
        });
        let logs =
            [(); 3].map(|()| machine.run(instance, 1.0).map(|_| machine.data().join("")).unwrap());
        assert_eq!(logs, ["+1", "+1", "+1+2-1"]);
        machine.remove(instance);
        assert_eq!(machine.data().join(""), "+1+2-1-2");
    }
}

#[test]
fn a_declaration_changes_no_result_and_a_broken_one_is_a_fault() {
    let file = assemble(
        ".format pathologic | .entry main
        main: PushI 4 | PushI 0 | Func Double s2 s1 | Add s2 s1 | Func Trace s1 | Return 3",
    );
    for config in [Config::new().engine(Engine::Interpreter), jit()] {
        for (written, expected) in [(1, Ok("12".into())), (0, Err(FaultKind::Host))] {
            let declare = |_: &_| Declaration::default().never_waits().writes_only(&[written]);
            let module = config.module(Arc::new(Program::load(&file).unwrap().declare(declare)));
            let (mut machine, instance) = bind_and_spawn(Machine::new(&module, Log::new()));
            machine.bind("Double", |call: &mut Call<Log>, int: i32, out: Argument| {
                call.set(out, int * 2)
            });
            let result = match machine.run(instance, 0.0) {
                Err(Error::Fault(fault)) => Err(fault.kind()),
                _ => Ok(machine.data().join("")),
            };
            assert_eq!(result, expected);
        }
    }
}

#[test]
fn a_fault_stops_its_instance_or_is_passed_over() {
    for (recovery, survives) in
        [(Recovery::Fail, false), (Recovery::Return, true), (Recovery::Continue, true)]
    {
        for (mut machine, door) in machines(DOOR) {
            machine.on_fault(move |log, fault| {
                log.push(format!("{} {}", fault.kind(), sites(fault.trace())));
                recovery
            });
            machine.run(door, 0.0).unwrap();
            assert_eq!(machine.send_event(door, 0, (None::<Object>,)).is_ok(), survives);
            assert_eq!(machine.data(), &["null task0.event0@15 main@1"]);
            assert_eq!(machine.state_of(door) == InstanceState::Waiting, survives);
        }
    }
}

#[test]
fn the_numbering_is_detected() {
    let alpha = DOOR.replace(".global", ".numbering alpha | .global");
    for (listing, numbering) in [(DOOR, Numbering::Hd), (&alpha, Numbering::Alpha)] {
        assert_eq!(Program::load(&assemble(listing)).unwrap().numbering(), numbering);
    }
    assert!(Program::load_as(&assemble(&alpha), Numbering::Hd, Default::default()).is_err());
}

#[test]
fn a_function_is_overridden_and_a_native_runs_another_instance() {
    let listing = ".format pathologic | .entry main | .task
        main: PushI 1 | Call plus | Func Trace s1 | Func Sleep s1 | Pop 1 | Jump main
        plus: PushI 1 | Add2 s2 s1 -> s2 pop=1 | Return 0";
    for (mut machine, instance) in machines(listing) {
        for _ in 0..3 {
            drop(machine.run(instance, 9.0));
        }
        let other = machine.spawn().unwrap();
        let plus = move |call: &mut Call<Log>, number: Argument| {
            let is_nested = call.run(other, 9.0).is_err();
            call.set(number, if is_nested { 7 } else { 8 });
        };
        assert!(machine.replace("sub_6", plus));
        machine.run(instance, 9.0).unwrap();
        assert!(machine.remove_override("sub_6"));
        machine.run(instance, 9.0).unwrap();
        assert_eq!(machine.data(), &["2", "2", "2", "7", "8", "2"]);
    }
}

#[test]
fn a_leaf_that_uses_the_machine_faults_and_is_refused() {
    let listing = ".format pathologic\n.global int count\n.entry main\n.task
        main: PushI 5\nPushI 6\nFunc Double s1\nFunc Touch s2 s1\nReturn 2";
    let program = Program::load(&assemble(listing)).unwrap();
    let program = Arc::new(program.declare(|_| Declaration::default().leaf()));
    let touches: [fn(&mut Call<Log>, Instance) -> bool; 5] = [
        |call, _| call.stack_trace().frames().len() == 0,
        |call, _| call.stats().instructions == 0,
        |call, _| matches!(call.spawn().and_then(|other| call.run(other, 0.0)), Err(Error::InLeaf)),
        |call, own| matches!(call.send_event(own, 0, ()), Err(Error::InLeaf)),
        |call, own| matches!(call.set_global(own, "count", 1), Err(Error::InLeaf)),
    ];
    for config in [Config::new().engine(Engine::Interpreter), jit()] {
        for is_refused in touches {
            let mut machine = Machine::new(&config.module(program.clone()), Log::new());
            machine.bind("Double", |call: &mut Call<Log>, argument: Argument| {
                let Value::Int(int) = call.get(argument) else { panic!() };
                call.set(argument, 2 * int);
            });
            machine.bind("Touch", move |call: &mut Call<Log>, a: i32, b: i32| {
                let own = call.instance();
                assert!((a, b) == (5, 12) && is_refused(call, own));
            });
            let instance = machine.spawn().unwrap();
            let Err(Error::Fault(fault)) = machine.run(instance, 0.0) else { panic!() };
            assert!(fault.to_string().contains("was declared a leaf"), "{fault}");
            assert_eq!((fault.position(), machine.stats().instructions), (Some(3), 4));
        }
    }
}
