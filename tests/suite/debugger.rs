//! Breakpoints and single steps, in every VM and every engine.

use scriptlift::{daedalus, gsc, i76, pathologic, pxd};

use crate::{AMBUSH, COUNTDOWN, DOOR, DUEL, PATROL, modules, sites};

type Log = Vec<String>;

/// Stops once at a breakpoint and then takes one step, logging the calls and the newest one's values.
macro_rules! stop_at {
    ($machine:ident, $function:expr, $position:expr, $show:expr) => {
        $machine.on_break(move |stop| {
            let values: Vec<_> = stop.values(0).unwrap().into_iter().map($show).collect();
            let line = format!("{} {}", sites(&stop.stack_trace()), values.join(" "));
            stop.data_mut().push(line);
            stop.clear_breakpoint($function, $position);
            stop.set_stepping(stop.data().len() == 1);
        });
        assert!($machine.set_breakpoint($function, $position));
        assert!(!$machine.set_breakpoint($function, 9999) && !$machine.set_breakpoint("none", 0));
    };
}

#[test]
fn daedalus_stops_in_an_inlined_function() {
    for module in modules(DUEL) {
        let mut machine = daedalus::Machine::new(&module, Log::new());
        machine.bind_default(|_| Ok(daedalus::Value::Void));
        machine.call::<i32>("duel", ()).unwrap();
        stop_at!(machine, "hit", 127, |operand| format!("{operand:?}"));
        assert_eq!(machine.call::<i32>("duel", ()).unwrap(), 1);
        assert_eq!(machine.data()[0], "HIT@127 DUEL@166 Value(Int(0))");
        assert!(machine.data()[1].starts_with("HIT@132 DUEL@166 Value(Int(0)) Reference("));
    }
}

#[test]
fn gsc_stops_in_a_thread_that_has_waited() {
    for module in modules::<gsc::Program>(PATROL) {
        let mut machine = gsc::Machine::new(&module, Log::new());
        machine.bind("spawn", |call: &mut gsc::Call<Log>| call.new_entity(0));
        let (main, level) = (module.program().function("main").unwrap(), machine.level());
        machine.start(main, level, ()).unwrap();
        let waiting = machine.threads().last().unwrap().trace.frames().next().unwrap().position;
        stop_at!(machine, "patrol", waiting, |value| match value {
            gsc::Value::Object(_) => "self".into(),
            other => format!("{other:?}"),
        });
        for _ in 0..3 {
            machine.tick().unwrap();
        }
        assert_eq!(machine.data().len(), 2);
        assert_eq!(
            machine.data()[0],
            format!("patrol@{waiting} self Vector([1.0, 0.0, 0.0]) Float(0.05)")
        );
    }
}

#[test]
fn i76_stops_and_shows_slots() {
    for module in modules(AMBUSH) {
        let mut machine = i76::Machine::new(&module, Log::new()).unwrap();
        stop_at!(machine, "sub_0", 2, |slot| format!("{slot:x}"));
        machine.run_frame(0.0);
        let [before, after] = &machine.data()[..] else { panic!("{:?}", machine.data()) };
        assert!(before.starts_with("sub_0@2 10000004 10000000"), "{before}");
        assert_eq!(*after, before.replace("@2", "@3") + " 96");
    }
}

#[test]
fn pathologic_stops_and_shows_slots() {
    for module in modules(DOOR) {
        let mut machine = pathologic::Machine::new(&module, Log::new());
        machine.bind_default(|_| ());
        let door = machine.spawn().unwrap();
        stop_at!(machine, "main", 4, |value| format!("{value:?}"));
        machine.run(door, 0.0).unwrap();
        let text = r#"Int(0) String("uses: ")"#;
        assert_eq!(*machine.data(), [format!("main@4 {text}"), format!("main@5 {text} Int(0)")]);
    }
}

#[test]
fn only_the_function_with_a_breakpoint_leaves_native_code() {
    for module in modules(COUNTDOWN) {
        let mut machine = pxd::Machine::new(&module, Log::new());
        machine.set_turn_length(None);
        stop_at!(machine, "countdown", 3, |(int, _)| int.to_string());
        machine.call::<i32>("fibonacci", (15,)).unwrap();
        let stats = machine.stats();
        assert_eq!(
            stats.native_instructions * 10 > stats.instructions * 9,
            stats.native_instructions > 0
        );
        machine.run_frame(0);
        assert_eq!(machine.data().len(), 2);
        assert!(
            machine.data()[0].starts_with("countdown@3 launch@")
                && machine.data()[0].ends_with(" 3")
        );
    }
}
