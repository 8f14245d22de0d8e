//! Once a machine has warmed up, crossing between it and the host allocates nothing.
#![expect(unsafe_code, reason = "wraps the allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use scriptlift::{HostError, TextArgument, gsc};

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

/// The number of allocations that this thread makes in many rounds, after as many to warm up.
fn in_steady_state(rounds: usize, mut round: impl FnMut()) -> u64 {
    (0..rounds).for_each(|_| round());
    let before = ALLOCATIONS.get();
    (0..rounds).for_each(|_| round());
    ALLOCATIONS.get() - before
}

/// Longer than any `Text` that allocates nothing.
const LONG: &[u8] = &[b'x'; 100];

#[test]
fn the_allocator_counts() {
    assert_eq!(in_steady_state(3, || drop(std::hint::black_box(Box::new(1)))), 3);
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
