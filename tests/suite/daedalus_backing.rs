//! Tests of Daedalus objects whose *backing* (the storage of their members) is in the host, and of the raw access that
//! Ikarus mods need.
#![expect(unsafe_code, reason = "lends the machine a struct")]

use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use scriptlift::daedalus::{
    Call, Error, Machine, Members, Object, Operand, RawCall, Store, StructLayout, Type, Value,
    Variable,
};
use scriptlift::{HostError, Text};

use crate::daedalus::fault;
use crate::modules;

pub(crate) const GAME: &str = r#".format daedalus
    .class NPC count=4
    .string NPC.NAME member parent=NPC | .int NPC.HP member parent=NPC
    .int NPC.SKILL member parent=NPC count=7 | .int NPC.MODDED member parent=NPC
    .instance SELF parent=NPC | .instance DIEGO const parent=NPC
    .string $1 const values="Diego" | .int TOTAL | .int WATCHED
    .func TICK const external
    .func HEAL const returns=int | .func NAME const returns=string
    .func TWICE const returns=int count=1 | .int TWICE.X
    .func ADDRESS const returns=int count=1 | .int ADDRESS.X | .func RAW const returns=int
    .func NEST const returns=int | .int NEST.MINE
    DIEGO: pushv $1 | pushv NPC.NAME | movs | pushi 40 | pushv NPC.HP | movi
        pushi 6 | pushvv NPC.SKILL 5 | movi | pushi 7 | pushvv NPC.SKILL 6 | movi | rsr
    HEAL: gmovi SELF | pushi 5 | pushv NPC.HP | addmovi | pushi 1 | pushv TOTAL | addmovi
        pushv NPC.HP | rsr
    NAME: gmovi SELF | pushv NPC.NAME | rsr
    TWICE: pushv TWICE.X | movi | pushv TWICE.X | pushi 2 | mul | rsr
    ADDRESS: pushi 0 | rsr
    RAW: pushv TOTAL | bl ADDRESS | pushv WATCHED | add | rsr
    ; MINE = TOTAL; TICK(); if (TOTAL) { TOTAL -= 1; NEST() }; return MINE
    NEST: pushv TOTAL | pushv NEST.MINE | movi | be TICK | pushv TOTAL | bz end
        pushi 1 | pushv TOTAL | submovi | bl NEST | pushv WATCHED | addmovi
    end: pushv NEST.MINE | plus | rsr"#;

pub(crate) fn machines() -> [Machine<Vec<u64>>; 4] {
    modules(GAME).map(|module| Machine::new(&module, Vec::new()))
}

#[derive(Default)]
pub(crate) struct Npc {
    name: Text,
    pub(crate) hp: i32,
    skill: [i32; 6],
}

pub(crate) fn layout<H>() -> StructLayout<H> {
    StructLayout::new()
        .ints("hp", offset_of!(Npc, hp), 1)
        .ints("skill", offset_of!(Npc, skill), 6)
        .texts(
            "name",
            1,
            // SAFETY: only an `Npc` is attached.
            |_, npc, _| unsafe { npc.cast::<Npc>().as_ref() }.name.clone(),
            // SAFETY: only an `Npc` is attached.
            |_, npc, _, text| unsafe { npc.cast::<Npc>().as_mut() }.name = text.into(),
        )
}

#[test]
fn an_object_lives_in_a_struct_that_fits_only_in_part() {
    for mut machine in machines() {
        let mismatches = machine.bind_class("npc", layout()).unwrap();
        assert_eq!(
            Vec::from_iter(mismatches.iter().map(ToString::to_string)),
            [
                "`NPC.skill` has 7 elements in the scripts, and 6 in the struct",
                "`NPC.MODDED` is not in the struct"
            ]
        );
        let (npc, diego) = (
            NonNull::from(Box::leak(Box::<Npc>::default())),
            machine.create_object("diego").unwrap(),
        );
        // SAFETY: the struct has the bound layout, and is detached before it is dropped.
        unsafe { machine.attach_struct(diego, npc.cast()) }.unwrap();
        machine.initialise("diego", diego).unwrap();
        machine.set("self", diego).unwrap();
        assert_eq!([(); 4].map(|()| machine.call::<i32>("heal", ()).unwrap()), [45, 50, 55, 60]);
        assert_eq!(machine.call::<Text>("name", ()).unwrap(), Text::from("Diego"));

        let (copy, skill) =
            (machine.create_object("diego").unwrap(), machine.symbol("npc.skill").unwrap());
        machine.copy_members(diego, copy).unwrap();
        assert_eq!([5, 6].map(|at| machine.get::<i32>(copy.member(skill).at(at)).unwrap()), [6, 7]);

        machine.detach(diego).unwrap();
        // SAFETY: the pointer came from a box, and the machine has released it.
        let npc = unsafe { Box::from_raw(npc.as_ptr()) };
        assert_eq!(machine.call::<i32>("heal", ()).unwrap(), 65);
        assert_eq!((npc.name, npc.hp, npc.skill[5]), (Text::from("Diego"), 60, 6));
    }
}

#[test]
fn a_struct_is_only_for_objects_of_its_class() {
    let mut machine = machines().into_iter().next().unwrap();
    machine.bind_class("npc", layout()).unwrap();
    let mut npc = Npc::default();
    let pointer = NonNull::from(&mut npc).cast();
    let diego = machine.create_object("diego").unwrap();
    // SAFETY: the struct has the bound layout, and the machine never uses it.
    let mut attach = |class| unsafe { machine.attach_struct_of_class(diego, class, pointer) };
    let error = attach("total").unwrap_err();
    assert_eq!(error.to_string(), "`TOTAL` is not the class of this object of `DIEGO`");
    attach("npc").unwrap();
    assert_eq!(machine.struct_of_class(diego, "npc").unwrap(), Some(pointer));
    assert_eq!(machine.struct_of_class(diego, "total").unwrap(), None);
}

#[test]
fn an_error_of_a_string_accessor_is_reported_on_every_path() {
    for mut machine in machines() {
        let failing = StructLayout::new().try_texts(
            "name",
            1,
            |_, _, _| Err(HostError::new("unreadable")),
            |_, _, _, _| Err(HostError::new("unwritable")),
        );
        machine.bind_class("npc", failing).unwrap();
        let [diego, copy] = [(); 2].map(|()| machine.create_object("diego").unwrap());
        // SAFETY: the layout has no field that the machine reads or writes itself.
        unsafe { machine.attach_struct(diego, NonNull::dangling()) }.unwrap();
        machine.set("self", diego).unwrap();
        let name = diego.member(machine.symbol("npc.name").unwrap());

        let written = fault(machine.initialise("diego", diego).map(|()| Value::Void));
        assert_eq!(
            written.to_string(),
            "host in DIEGO at 10: the host's access to `NPC.NAME` failed: unwritable"
        );
        let read = fault(machine.call("name", ()));
        assert_eq!(read.to_string(), "host: the host's access to `NPC.NAME` failed: unreadable");

        let pop_name = move |call: &mut RawCall<_>, _| {
            call.push_reference(name)?;
            Ok(call.pop(Type::Text).map(drop)?)
        };
        machine.bind_naked("address", pop_name).unwrap();
        assert!(fault(machine.call("raw", ())).to_string().ends_with(": unreadable"));

        let errors = [
            (machine.get::<Text>(name).map(drop), "unreadable"),
            (machine.set(name, "Gorn"), "unwritable"),
            (machine.copy_members(diego, copy), "unreadable"),
            (machine.copy_members(copy, diego), "unwritable"),
            (machine.detach(diego), "unreadable"),
        ];
        for (outcome, message) in errors {
            assert!(matches!(outcome, Err(Error::Host(error)) if error.to_string() == message));
        }
        assert_eq!(Vec::from_iter(machine.waiting_objects()), [diego]);
    }
}

/// A backing that stores every member in one word. Writing it skips the script's next three instructions.
pub(crate) struct Word(pub(crate) AtomicI32);

impl<H: 'static> Members<H> for Word {
    fn get(&self, _: &Store<H>, _: Variable) -> Result<Value, HostError> {
        Ok(self.0.load(Relaxed).into())
    }

    fn set(&self, call: &mut RawCall<H>, _: Variable, value: Value) -> Result<(), HostError> {
        let Value::Int(int) = value else { return Err(HostError::new("not an int")) };
        self.0.store(int, Relaxed);
        let next = |at: u32, _| at + call.program().instruction_at(at).unwrap().size;
        let past = (0..3).fold(call.position().unwrap(), next);
        Ok(call.set_position(past)?)
    }
}

#[test]
fn a_classless_object_has_callbacks_that_move_the_position() {
    for mut machine in machines() {
        let object = machine.create_classless_object("self").unwrap();
        machine.attach_callbacks(object, Arc::new(Word(1.into()))).unwrap();
        machine.set("self", object).unwrap();
        assert_eq!([(); 4].map(|()| machine.call::<i32>("heal", ()).unwrap()), [6, 11, 16, 21]);
        assert_eq!(machine.get::<i32>("total").unwrap(), 0);

        machine.on_free(|freed, _, tag| freed.push(tag));
        machine.set_tag(object, 77).unwrap();
        machine.release(object).unwrap();
        machine.collect();
        assert!(machine.data().is_empty());
        machine.set("self", None::<Object>).unwrap();
        machine.collect();
        assert_eq!(*machine.data(), [77]);
    }
}

#[test]
fn a_naked_override_pops_a_reference_and_a_trap_calls_a_body() {
    for mut machine in machines() {
        let total = machine.symbol("total").unwrap();
        assert_eq!([(); 4].map(|()| machine.call::<i32>("raw", ()).unwrap()), [0; 4]);
        let address = move |call: &mut RawCall<_>, _| {
            assert_eq!(call.pop_operand(), Some(Operand::Reference(total.into())));
            Ok(call.push(21)?)
        };
        machine.bind_naked("address", address).unwrap();
        let trap = |call: &mut RawCall<_>, _| {
            call.call_stacked("twice")?;
            let twice = call.pop(Type::Int)?;
            call.push(twice)?;
            Ok(call.push(100)?)
        };
        machine.set_trap(["watched"], trap).unwrap();
        assert_eq!(machine.call::<i32>("raw", ()).unwrap(), 142);
        machine.remove_trap(["watched"]).unwrap();
        assert_eq!(machine.call::<i32>("raw", ()).unwrap(), 21);
    }
}

#[test]
fn saved_locals_are_switched_on_in_mid_call() {
    for mut machine in machines() {
        let nest = |machine: &mut Machine<_>| {
            machine.set("total", 4).unwrap();
            machine.call::<i32>("nest", ()).unwrap()
        };
        machine.bind("tick", |_: &mut Call<_>| ()).unwrap();
        assert_eq!(nest(&mut machine), 0);
        machine
            .bind("tick", |call: &mut Call<_>| call.save_locals("nest").map_err(HostError::from))
            .unwrap();
        assert_eq!(nest(&mut machine), 4);
    }
}
