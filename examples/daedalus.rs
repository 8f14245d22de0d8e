//! Runs a Daedalus duel between two fighters that live in the host's own structs.
#![expect(unsafe_code, reason = "lends the machine some structs")]

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use scriptlift::Config;
use scriptlift::daedalus::{Call, Machine, Object, StructLayout};

#[derive(Default)]
struct Fighter {
    health: Cell<i32>,
    strength: Cell<i32>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = scriptlift::assemble(include_bytes!("scripts/duel.lst"))?;
    let fighters: [Fighter; 2] = Default::default();
    let mut machine = Machine::new(&Config::new().load(&file)?, ());
    machine
        .bind("Report", |_: &mut Call<()>, _: Option<Object>, left: i32| println!("{left} left"))?;

    let fields = StructLayout::new().ints("health", offset_of!(Fighter, health), 1).ints(
        "strength",
        offset_of!(Fighter, strength),
        1,
    );
    for mismatch in machine.bind_class("Fighter", fields)? {
        println!("{mismatch}, so it lives in the machine");
    }
    for (name, fighter) in ["Knight", "Troll"].into_iter().zip(&fighters) {
        let object = machine.create_object(name)?;
        // SAFETY: the fields are `Cell`s, so the machine may write them, and the fighters outlive the machine.
        unsafe { machine.attach_struct(object, NonNull::from(fighter).cast()) }?;
        machine.initialise(name, object)?;
    }

    fighters[0].strength.set(35);
    assert_eq!(machine.call::<i32>("Duel", ())?, 2);
    assert_eq!(fighters[0].health.get(), 28);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
