//! Tests of what a restore does to handles, and to Daedalus objects that were backed by the host. Such an object
//! *waits* after a restore, until the host attaches its backing again.
#![expect(unsafe_code, reason = "lends the machine a struct")]

use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift::Recovery;
use scriptlift::daedalus::{Error, FaultKind, Machine, Object};

use crate::daedalus::fault;
use crate::daedalus_backing::{Npc, Word, layout, machines};

const TAG: u64 = 7;

/// A machine, and a struct for its class. The struct is dropped after the machine.
struct Game {
    machine: Machine<Vec<u64>>,
    npc: Box<Npc>,
}

fn games() -> [Game; 4] {
    machines().map(|mut machine| {
        machine.bind_class("npc", layout()).unwrap();
        Game { machine, npc: Box::default() }
    })
}

impl Game {
    fn attach(&mut self, object: Object) {
        // SAFETY: the struct has the layout, is boxed, and outlives the machine.
        unsafe { self.machine.attach_struct(object, NonNull::from(&mut *self.npc).cast()) }
            .unwrap();
    }

    /// Creates the object in `SELF`, which is backed by the struct and has 40 hit points.
    fn make_diego(&mut self) -> Object {
        let diego = self.machine.create_object("diego").unwrap();
        self.attach(diego);
        self.machine.initialise("diego", diego).unwrap();
        self.machine.set("self", diego).unwrap();
        self.machine.set_tag(diego, TAG).unwrap();
        diego
    }

    /// Checks that the object in `SELF` is the only one that waits, and then attaches it.
    fn expect_waiting(&mut self) {
        let machine = &mut self.machine;
        let diego = machine.get::<Option<Object>>("self").unwrap().unwrap();
        assert_eq!(Vec::from_iter(machine.waiting_objects()), [diego]);
        assert_eq!(machine.tag(diego).unwrap(), TAG);

        machine.on_fault(|_, _| Recovery::Continue);
        assert_eq!(
            fault(machine.call("heal", ())).to_string(),
            "waiting in HEAL at 62: `NPC.HP` is used on an object of `DIEGO` that lived in the \
             host, and has not been attached again"
        );
        assert_eq!(fault(machine.call("name", ())).kind(), FaultKind::Waiting);
        let hp = diego.member(machine.symbol("npc.hp").unwrap());
        let copy = machine.create_object("diego").unwrap();
        for outcome in [
            machine.get::<i32>(hp).map(drop),
            machine.set(hp, 1),
            machine.copy_members(diego, copy),
            machine.detach(diego),
        ] {
            assert!(matches!(outcome, Err(Error::WaitingObject)), "{outcome:?}");
        }

        self.npc.hp = 90;
        self.attach(diego);
        assert_eq!(self.machine.waiting_objects().count(), 0);
        assert_eq!(self.machine.call::<i32>("heal", ()).unwrap(), 95);
    }
}

#[test]
fn an_object_from_a_struct_waits_through_any_number_of_restores() {
    for mut game in games() {
        let diego = game.make_diego();
        game.machine.instantiate("diego").unwrap();
        for expected in [45, 50, 55, 60] {
            assert_eq!(game.machine.call::<i32>("heal", ()).unwrap(), expected);
        }
        for _ in 0..2 {
            let save = game.machine.save().unwrap();
            game.machine.restore(&save).unwrap();
        }
        game.expect_waiting();
        let past_the_struct = diego.member(game.machine.symbol("npc.skill").unwrap()).at(6);
        assert_eq!(game.machine.get::<i32>(past_the_struct).unwrap(), 7);
    }
}

#[test]
fn an_object_behind_callbacks_waits_too() {
    for mut machine in machines() {
        let object = machine.create_classless_object("self").unwrap();
        let word = Arc::new(Word(1.into()));
        machine.attach_callbacks(object, word.clone()).unwrap();
        machine.set("self", object).unwrap();
        let save = machine.save().unwrap();
        machine.restore(&save).unwrap();
        assert_eq!(fault(machine.call("heal", ())).kind(), FaultKind::Waiting);
        machine.attach_callbacks(object, word).unwrap();
        assert_eq!(machine.call::<i32>("heal", ()).unwrap(), 6);
    }
}

/// The fixtures have the state that `make_diego` leaves. Version 1 does not record an object's backing.
#[test]
fn an_object_from_a_struct_waits_in_each_version_of_a_save() {
    let saves: [&[u8]; 2] = [
        include_bytes!("../saves/v1/daedalus-struct.save"),
        include_bytes!("../saves/v2/daedalus-struct.save"),
    ];
    for save in saves {
        for mut game in games() {
            game.machine.restore(save).unwrap();
            game.expect_waiting();
        }
    }
}

#[test]
fn a_save_of_globals_makes_a_blank_object_wait() {
    let [mut first, ..] = games();
    first.make_diego();
    let fixture = include_bytes!("../saves/v2/daedalus-struct-globals.save");
    for save in [&first.machine.save_globals()[..], fixture] {
        for mut game in games() {
            let diego = game.machine.create_object("diego").unwrap();
            game.machine.set_tag(diego, TAG).unwrap();
            assert!(game.machine.restore_globals(save).unwrap().is_empty());
            game.expect_waiting();

            // An object that has been given members, in the host or in the machine, keeps them.
            game.machine.restore_globals(save).unwrap();
            game.machine.detach(diego).unwrap();
            game.machine.restore_globals(save).unwrap();
            assert_eq!(game.machine.call::<i32>("heal", ()).unwrap(), 100);
        }
    }
}

#[test]
fn a_handle_from_after_a_save_never_means_another_object() {
    let mut all = machines();
    let kept = all[0].instantiate("diego").unwrap();
    let save = all[0].save().unwrap();
    let first_later = all[0].instantiate("diego").unwrap();
    // The machine that has saved and three others each restore three times.
    for machine in &mut all {
        let mut later = vec![first_later];
        for _ in 0..3 {
            machine.restore(&save).unwrap();
            for _ in 0..3 {
                let object = machine.create_object("diego").unwrap();
                assert!(later.iter().all(|&stale| machine.origin(stale).is_err()));
                machine.release(object).unwrap();
                machine.collect();
                later.push(object);
            }
            assert_eq!(machine.get::<Option<Object>>("diego").unwrap(), Some(kept));
        }
    }
}
