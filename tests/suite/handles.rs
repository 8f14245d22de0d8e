//! What handles, objects and the clock mean after a restore, and after their machine has gone.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use scriptlift::{i76, pathologic, pxd};

use crate::{DOOR, modules};

#[test]
fn a_pathologic_instance_from_after_a_save_never_means_another() {
    for module in modules(DOOR) {
        let mut machine = pathologic::Machine::new(&module, ());
        let [kept, removed] = [(); 2].map(|()| machine.spawn().unwrap());
        machine.set_global(kept, "uses", 7).unwrap();
        machine.remove(removed);
        let save = machine.save().unwrap();

        // One new instance reuses the removed instance's table entry, and the other gets a new one.
        let mut stale = HashSet::from([removed]);
        let mut spawn_two = |machine: &mut pathologic::Machine<()>| {
            let made = [(); 2].map(|()| machine.spawn().unwrap());
            for &instance in &stale {
                assert!(machine.global(instance, "uses").is_err());
            }
            assert_eq!(machine.global(kept, "uses").unwrap(), 7.into());
            stale.extend(made);
        };
        spawn_two(&mut machine);
        let mut other = pathologic::Machine::new(&module, ());
        for _ in 0..3 {
            other.restore(&save).unwrap();
            assert_eq!(other.save().unwrap(), save);
            spawn_two(&mut other);
        }
    }
}

#[test]
fn a_pxd_instance_from_after_a_save_never_means_another() {
    let listing = ".format pxd | .program first trigger=on_init | sleep_trig
        .program later trigger=on_click argument=\"a\" | sleep_trig";
    for module in modules(listing) {
        let mut machine = pxd::Machine::new(&module, ());
        let kept = machine.instances().next().unwrap();
        let save = machine.save().unwrap();

        let mut made = HashSet::new();
        let mut start_one = |machine: &mut pxd::Machine<()>| {
            machine.fire(pxd::Trigger::Click, "a").unwrap();
            let instances: Vec<_> = machine.instances().collect();
            assert_eq!((instances.len(), instances[0]), (2, kept));
            assert!(made.insert(instances[1]));
        };
        start_one(&mut machine);
        let mut other = pxd::Machine::new(&module, ());
        for _ in 0..3 {
            other.restore(&save).unwrap();
            assert_eq!(other.save().unwrap(), save);
            start_one(&mut other);
        }
    }
}

const TIMER: &str = ".format i76 | .cells 0 | .machine main 0
    main: ARG_VAL -2 | ACTION startTimer | YIELD main";

#[test]
fn a_restored_mission_has_the_time_of_its_latest_frame() {
    for module in modules(TIMER) {
        let mut saved = i76::Machine::new(&module, ()).unwrap();
        saved.run_frame(41.75);
        saved.cells_mut()[0] = -1;
        let fixture = include_bytes!("../saves/v2/i76-clock.save");
        for save in [&saved.save().unwrap()[..], fixture] {
            let mut machine = i76::Machine::new(&module, ()).unwrap();
            machine.restore(save).unwrap();
            assert_eq!(machine.cells(), [-1]);
            machine.run_turn(i76::Instance::from_index(0)).unwrap();
            assert_eq!(machine.cells(), [42]);
        }
    }
}

#[test]
fn a_pathologic_machine_releases_its_objects_when_it_goes() {
    use pathologic::{Argument, Call, Machine, Object, Progress};
    let listing = ".format pathologic | .entry main | .task
        main: PushV object | Func Get s1 | Func Sleep | Return 1";
    for module in modules(listing) {
        let holding = |held: &Arc<AtomicI32>| {
            let mut machine = Machine::new(&module, held.clone());
            machine.count_objects(
                |held, _| _ = held.fetch_add(1, Relaxed),
                |held, _| _ = held.fetch_sub(1, Relaxed),
            );
            machine.bind("Get", |call: &mut Call<_>, result: Argument| {
                call.set(result, Object::new(42))
            });
            machine.bind_default(|_| Progress::Wait(0));
            for _ in 0..2 {
                let instance = machine.spawn().unwrap();
                machine.run(instance, 0.0).unwrap();
            }
            let save = machine.save().unwrap();
            machine.restore(&save).unwrap();
            assert_eq!(held.load(Relaxed), 2);
            machine
        };
        let held = Arc::new(AtomicI32::new(0));
        drop(holding(&held));
        assert_eq!(held.load(Relaxed), 0);
        assert_eq!(holding(&held).into_data().load(Relaxed), 0);
    }
}
