//! Tests of what passes between Daedalus and its host: borrowed text, the library's own externals, and the accesses for
//! which native code calls a helper.
#![expect(unsafe_code, reason = "lends the machine a struct")]

use std::ptr::NonNull;
use std::sync::Arc;

use scriptlift::daedalus::{
    Call, FaultKind, Machine, Members, Program, RawCall, Store, StructLayout, Value, Variable,
};
use scriptlift::{HostError, Text, TextArgument};

use crate::daedalus::fault;
use crate::{assemble, jit, modules};

const PURE: &str = r#".format daedalus
    .func CONCATSTRINGS const external returns=string count=2 | .string CONCATSTRINGS.A | .string CONCATSTRINGS.B
    .func INTTOSTRING const external returns=string count=1 | .int INTTOSTRING.X
    .func FLOATTOSTRING const external returns=string count=1 | .float FLOATTOSTRING.X
    .func INTTOFLOAT const external returns=float count=1 | .int INTTOFLOAT.X
    .func FLOATTOINT const external returns=int count=1 | .float FLOATTOINT.X
    .func HLP_STRCMP const external returns=int count=2 | .string HLP_STRCMP.A | .string HLP_STRCMP.B
    .func JOIN const returns=string count=2 | .string JOIN.A | .string JOIN.B
    .func DIGITS const returns=string count=1 | .int DIGITS.X
    .func DECIMALS const returns=string count=1 | .float DECIMALS.X
    .func WIDEN const returns=float count=1 | .int WIDEN.X
    .func CUT const returns=int count=1 | .float CUT.X
    .func SAME const returns=int count=2 | .string SAME.A | .string SAME.B
    JOIN: be CONCATSTRINGS | rsr
    DIGITS: be INTTOSTRING | rsr
    DECIMALS: be FLOATTOSTRING | rsr
    WIDEN: be INTTOFLOAT | rsr
    CUT: be FLOATTOINT | rsr
    SAME: be HLP_STRCMP | rsr"#;

#[test]
fn the_library_supplies_the_pure_externals() {
    for module in modules::<Program>(PURE) {
        let mut machine = Machine::new(&module, ());
        assert_eq!(machine.bind_pure_externals().len(), 6);
        assert_eq!(machine.unbound().count(), 0);
        assert_eq!(machine.call::<Text>("join", ("Old ", "Camp")).unwrap(), Text::from("Old Camp"));
        let digits = machine.call::<Text>("digits", (i32::MIN,)).unwrap();
        assert_eq!(digits, Text::from("-2147483648"));
        let floats = [(0.1, "0.100000"), (-0.0, "-0.000000"), (f32::INFINITY, "inf")];
        for (float, text) in floats {
            assert_eq!(machine.call::<Text>("decimals", (float,)).unwrap(), Text::from(text));
        }
        assert_eq!(machine.call::<f32>("widen", (16_777_217,)).unwrap(), 16_777_216.0);
        for (float, int) in [(-2.9, -2), (3e9, i32::MIN), (f32::NAN, i32::MIN)] {
            assert_eq!(machine.call::<i32>("cut", (float,)).unwrap(), int);
        }
        for (other, is_same) in [("Diego", 1), ("DIEGO", 0), ("Dieg", 0)] {
            assert_eq!(machine.call::<i32>("same", ("Diego", other)).unwrap(), is_same);
        }

        let mut limits = machine.limits();
        limits.string_bytes = 7;
        machine.set_limits(limits);
        let too_long = machine.call::<Value>("join", ("Old ", "Camp"));
        assert_eq!(fault(too_long).kind(), FaultKind::StringLength);
    }
}

#[test]
fn an_external_with_another_signature_is_not_supplied() {
    let listing = ".format daedalus | .func INTTOSTRING const external returns=int count=1 | .int INTTOSTRING.X";
    let mut machine = Machine::new(&jit().load(&assemble(listing)).unwrap(), ());
    assert_eq!(machine.bind_pure_externals(), []);
}

#[test]
fn lent_text_outlasts_nested_calls_and_collections() {
    let listing = r#".format daedalus
        .func LOOK const external count=1 | .string LOOK.TEXT
        .func SHOW const count=1 | .string SHOW.TEXT
        .func KEEP const count=1 | .string KEEP.TEXT
        SHOW: be LOOK | rsr
        KEEP: pushv KEEP.TEXT | movs | rsr"#;
    for module in modules::<Program>(listing) {
        let mut machine = Machine::new(&module, 0);
        let look = |call: &mut Call<u32>, text: TextArgument| {
            let address = call.text(text).as_ptr();
            for round in 0..3000 {
                call.call::<()>("keep", (format!("garbage {round}"),)).unwrap();
            }
            call.collect();
            assert_eq!((call.text(text), call.text(text).as_ptr()), (&b"lent"[..], address));
            *call.data_mut() += 1;
        };
        machine.bind("look", look).unwrap();
        for _ in 0..3 {
            machine.call::<()>("show", ("lent",)).unwrap();
        }
        assert_eq!(*machine.data(), 3);
    }
}

const MEMBERS: &str = r#".format daedalus
    .class NPC count=2 | .string NPC.NAME member parent=NPC | .int NPC.HP member parent=NPC
    .instance SELF parent=NPC | .int END const values=-72 | .int TOTAL | .string SEEN
    .func RENAME const count=1 | .string RENAME.TO | .func HEAL const returns=int | .func LOOP const
    RENAME: pushv RENAME.TO | movs | gmovi SELF | pushv NPC.NAME | pushv SEEN | movs
        pushv RENAME.TO | pushv NPC.NAME | movs | rsr
    HEAL: gmovi SELF | pushi 5 | pushv NPC.HP | addmovi | pushi 0 | pushv NPC.HP | add | rsr
    LOOP: pushv END | pushi 1 | pushv TOTAL | addmovi | rsr"#;

/// Returns a machine that uses the JIT, and the object in its `self`.
fn native_machine<H: 'static>(data: H) -> (Machine<H>, scriptlift::daedalus::Object) {
    let mut machine = Machine::new(&jit().load(&assemble(MEMBERS)).unwrap(), data);
    let npc = machine.create_object("self").unwrap();
    machine.set("self", npc).unwrap();
    (machine, npc)
}

/// Calls `round` 100 times to warm up, and returns the number of instructions that are interpreted in 100 more calls.
fn interpreted<H>(machine: &mut Machine<H>, mut round: impl FnMut(&mut Machine<H>)) -> u64 {
    let mut run = |machine: &mut Machine<H>| {
        for _ in 0..100 {
            round(machine);
        }
        machine.stats().instructions - machine.stats().native_instructions
    };
    let before = run(machine);
    run(machine) - before
}

#[test]
fn native_code_calls_out_for_a_string_in_a_struct() {
    let (mut machine, npc) = native_machine(Text::from("Diego"));
    let layout = StructLayout::<Text>::new().borrowed_texts(
        "name",
        1,
        |name, _, _, _| Ok(name),
        |name, _, _, text| {
            *name = text.into();
            Ok(())
        },
    );
    machine.bind_class("npc", layout).unwrap();
    // SAFETY: the layout has no field in the struct itself.
    unsafe { machine.attach_struct(npc, NonNull::dangling()) }.unwrap();
    let rename = |machine: &mut Machine<Text>| {
        *machine.data_mut() = "Diego".into();
        machine.call::<()>("rename", ("Gorn",)).unwrap();
        assert_eq!(machine.get::<Text>("seen").unwrap(), Text::from("Diego"));
        assert_eq!(*machine.data(), Text::from("Gorn"));
    };
    assert_eq!(interpreted(&mut machine, rename), 0);
}

#[test]
fn native_code_calls_out_for_a_member_behind_callbacks() {
    struct Health;

    impl Members<i32> for Health {
        fn get(&self, store: &Store<i32>, _: Variable) -> Result<Value, HostError> {
            Ok((*store.data()).into())
        }

        fn set(&self, call: &mut RawCall<i32>, _: Variable, value: Value) -> Result<(), HostError> {
            if let Value::Int(health) = value {
                *call.data_mut() = health;
            }
            Ok(())
        }
    }

    let (mut machine, npc) = native_machine(0);
    machine.attach_callbacks(npc, Arc::new(Health)).unwrap();
    let heal = |machine: &mut Machine<i32>| {
        *machine.data_mut() = 40;
        assert_eq!((machine.call::<i32>("heal", ()).unwrap(), *machine.data()), (45, 45));
    };
    assert_eq!(interpreted(&mut machine, heal), 0);
}

#[test]
fn native_code_calls_out_for_a_trap_that_stands_alone() {
    let (mut machine, _) = native_machine(0);
    let count = |call: &mut RawCall<u32>, _| {
        *call.data_mut() += 1;
        Ok(())
    };
    machine.set_trap(["end"], count).unwrap();
    assert_eq!(interpreted(&mut machine, |machine| machine.call::<()>("loop", ()).unwrap()), 0);
    assert_eq!((*machine.data(), machine.get::<i32>("total").unwrap()), (200, 200));
}
