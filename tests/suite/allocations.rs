//! Checks that, once a machine has warmed up, calls between scripts and the host allocate nothing.
#![expect(unsafe_code, reason = "wraps the allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use scriptlift::{HostError, TextArgument, daedalus, gsc};

use crate::modules;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: every request is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Calls `round` `rounds` times to warm up, and returns the number of allocations that this thread makes in as many
/// more calls.
fn in_steady_state(rounds: usize, mut round: impl FnMut()) -> u64 {
    for _ in 0..rounds {
        round();
    }
    let before = ALLOCATIONS.get();
    for _ in 0..rounds {
        round();
    }
    ALLOCATIONS.get() - before
}

/// A string that is too long for a `Text` to hold without allocating.
const LONG: &[u8] = &[b'x'; 100];

#[test]
fn the_allocator_counts() {
    assert_eq!(in_steady_state(3, || drop(std::hint::black_box(Box::new(1)))), 3);
}

#[test]
fn daedalus_allocates_nothing() {
    use daedalus::{Call, Machine, Program, StructLayout, ValueRef};

    let listing = r#".format daedalus
        .class NPC count=1 | .string NPC.NAME member parent=NPC | .instance SELF parent=NPC
        .func ECHO const external returns=string count=1 | .string ECHO.TEXT
        .func UNBOUND const external count=1 | .string UNBOUND.TEXT
        .func MAIN const count=1 | .string MAIN.TEXT
        MAIN: be ECHO | gmovi SELF | pushv NPC.NAME | movs | pushv NPC.NAME | be UNBOUND | rsr"#;
    for module in modules::<Program>(listing) {
        let mut machine = Machine::new(&module, 0);
        let echo = |call: &mut Call<usize>, text: TextArgument| {
            let mut copy = call.text_buffer();
            copy.extend_from_slice(call.text(text));
            copy
        };
        machine.bind("echo", echo).unwrap();
        machine.bind_default(|call: &mut Call<usize>| {
            let is_long = call.argument_refs().eq([ValueRef::Text(LONG)]);
            *call.data_mut() += usize::from(is_long);
            Ok(daedalus::Value::Void)
        });
        let set_name = |seen: &mut usize, _, _, text: &[u8]| {
            *seen += usize::from(text == LONG);
            Ok(())
        };
        let layout = StructLayout::new().borrowed_texts("name", 1, |_, _, _, _| Ok(LONG), set_name);
        machine.bind_class("npc", layout).unwrap();
        let npc = machine.create_object("self").unwrap();
        // SAFETY: the layout has no field in the struct itself.
        unsafe { machine.attach_struct(npc, std::ptr::NonNull::dangling()) }.unwrap();
        machine.set("self", npc).unwrap();
        let (main, rounds) = (machine.symbol("main").unwrap(), 20_000);
        *machine.data_mut() = 0;
        let allocations = in_steady_state(rounds, || {
            machine.call_ref::<()>(main, [ValueRef::Text(LONG)].into_iter()).unwrap();
        });
        assert_eq!((allocations, *machine.data()), (0, 2 * 2 * rounds));
    }
}

#[test]
fn gsc_allocates_nothing() {
    use gsc::{Call, FieldAccessor, Machine, Program, ValueRef};

    struct Name;

    impl FieldAccessor<usize> for Name {
        fn get<'a>(&'a mut self, _: &'a mut usize, _: u64) -> Result<ValueRef<'a>, HostError> {
            Ok(ValueRef::String(LONG))
        }

        fn set(&mut self, seen: &mut usize, _: u64, value: ValueRef<'_>) -> Result<(), HostError> {
            *seen += usize::from(value == ValueRef::String(LONG));
            Ok(())
        }
    }

    let listing = r#".format gsc | .function main params=1 | SafeCreateLocalVariables text
        GetString "stop" | GetSelf | EndOn
        PreScriptCall | EvalLocalVariableCached text | ScriptFunctionCall bound 1 | DecTop
        GetString "go" | GetSelf | WaitTill | SafeSetWaittillVariableFieldCached text | ClearParams
        PreScriptCall | EvalLocalVariableCached text | ScriptFunctionCall unbound 1 | DecTop
        GetSelfObject | EvalFieldVariable name | GetSelfObject | EvalFieldVariableRef name | SetVariableField | End"#;
    let look = |call: &mut Call<usize>| {
        let is_long = call.argument_refs().eq([ValueRef::String(LONG)]);
        *call.data_mut() += usize::from(is_long);
        ValueRef::String(LONG)
    };
    for module in modules::<Program>(listing) {
        let mut machine = Machine::new(&module, 0);
        machine.bind("bound", |call: &mut Call<usize>, text: TextArgument| {
            let mut copy = call.text_buffer();
            copy.extend_from_slice(call.text(text));
            *call.data_mut() += usize::from(*copy == LONG);
            copy
        });
        machine.bind_default(look);
        machine.bind_field_accessor("name", Name);
        let (main, entity) = (module.program().function("main").unwrap(), machine.new_entity(0));
        let (text, rounds) = (ValueRef::String(LONG), 5000);
        let allocations = in_steady_state(rounds, || {
            machine.start_ref(main, entity, &[text]).unwrap();
            machine.notify_ref(entity, "go", &[text]).unwrap();
            machine.tick().unwrap();
            machine.set_field_ref(entity, "Title", text).unwrap();
            assert_eq!(machine.field_ref(entity, "Title").unwrap(), text);
        });
        assert_eq!((allocations, *machine.data(), machine.errors()), (0, 2 * 3 * rounds, 0));
    }
}

/// A number of rounds whose strings are enough to cause several garbage collections.
const ROUNDS: usize = 2000;

#[test]
fn pxd_allocates_nothing() {
    use scriptlift::pxd::{Call, Machine};
    let listing = format!(
        ".format pxd | .function twice inputs=1 outputs=1 | iload 1 | iload 1 | iadd | ireturn
        .program main trigger=on_init | top: ldc_string \"{}\" | call echo | iconst_1 | iconst_1
        setint_ply | call unbound | iconst_0 | sleep | goto top",
        LONG.escape_ascii()
    );
    for module in modules(&listing.replace('|', "\n")) {
        let mut machine = Machine::new(&module, 0);
        let echo = |call: &mut Call<u32>, text: TextArgument| {
            assert_eq!(call.call::<i32>("twice", (4,)).unwrap(), 8);
            let mut result = call.text_buffer();
            result.extend_from_slice(call.text(text));
            result
        };
        machine.bind("echo", echo).unwrap();
        machine.on_setint_borrowed(|_, _, name, _, _| assert_eq!(name, LONG));
        machine.bind_default(|call: &mut Call<u32>| *call.data_mut() += 1);
        let allocations = in_steady_state(ROUNDS, || {
            assert!(machine.run_frame(1).is_empty());
            assert_eq!(machine.call::<i32>("twice", (1,)).unwrap(), 2);
        });
        assert_eq!((allocations, *machine.data()), (0, 2 * ROUNDS as u32));
    }
}

#[test]
fn i76_allocates_nothing() {
    use scriptlift::i76::{Call, Instance, Machine};
    let listing = ".format i76 | .cells 0 | .machine main | .machine other
        main: PUSH 1 | ARG_REF 1 | ARG_REF 1 | ACTION isEqualId | POP 1 | YIELD main
        other: PUSH 1 | ARG_REF 1 | ACTION isDead | POP 1 | YIELD other";
    for module in modules(&listing.replace('|', "\n")) {
        let mut machine = Machine::new(&module, 0).unwrap();
        let run_other = |call: &mut Call<u32>| call.run_turn(Instance::from_index(1)).is_ok();
        machine.bind("isEqualId", run_other).unwrap();
        machine.bind_default(|call: &mut Call<u32>| *call.data_mut() += 1);
        let allocations = in_steady_state(ROUNDS, || {
            assert!(machine.run_frame(0.0).is_empty());
            machine.cells_mut()[0] += 1;
        });
        assert_eq!((allocations, *machine.data()), (0, 4 * ROUNDS as u32));
    }
}

#[test]
fn pathologic_allocates_nothing() {
    use scriptlift::pathologic::{Argument, Call, Delivery, Machine, Object, Progress};
    let listing = ".format pathologic | .global int count | .entry main | .task | .event 1 hit int
        main: PushV string object | top: Func name s2 s1 | Func length s2 | Func unbound | Func sync | Jump top
        hit: Return 0";
    for module in modules(&listing.replace('|', "\n")) {
        let mut machine = Machine::new(&module, 0);
        let (first, second) = (machine.spawn().unwrap(), machine.spawn().unwrap());
        machine.count_objects(|_, _| {}, |_, _| {});
        machine.bind("name", move |call: &mut Call<u32>, text: Argument, object: Argument| {
            call.set_text(text, LONG.iter().map(|&byte| byte.into()));
            call.set(object, Object::new(1 + u64::from(*call.data() % 5)));
            if call.instance() == first {
                call.run(second, 0.0).unwrap();
            }
        });
        machine.bind("length", |call: &mut Call<u32>, text: Argument| {
            assert!(call.text(text).unwrap().eq(LONG.iter().map(|&byte| u16::from(byte))));
        });
        machine.bind("sync", |call: &mut Call<u32>| {
            call.poll().map_or(Progress::Wait(0), |_| Progress::Done)
        });
        machine.bind_default(|call: &mut Call<u32>| *call.data_mut() += 1);
        let allocations = in_steady_state(ROUNDS, || {
            machine.run(first, 0.0).unwrap();
            assert_eq!(machine.send_event(second, 1, (7,)).unwrap(), Delivery::Ran);
            machine.set_global(first, "count", 3).unwrap();
            assert_eq!(machine.global(first, "count").unwrap(), 3.into());
        });
        assert_eq!((allocations, *machine.data()), (0, 6 * ROUNDS as u32));
    }
}
