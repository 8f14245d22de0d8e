//! Model-written scripts of the shapes that Ikarus and LeGo mods have, under a small emulation of those libraries.
//! Each gives one result in every engine, and stays in native code where that is compiled as it runs.

use std::sync::Arc;

use scriptlift::HostError;
use scriptlift::daedalus::{
    Call, HandOver, Machine, Members, RawCall, Store, Symbol, Type, Value, Variable,
};

use crate::modules;

const MOD: &str = r#".format daedalus
    .class NODE | .int NODE.DATA member parent=NODE | .int NODE.NEXT member parent=NODE
    .class PARSER | .int PARSER.POSITION member parent=PARSER
    .instance AT | .instance NOW | .int END const | .int CALLS const
    .func DEREF const returns=instance count=1 | .int DEREF.0
    .func WHILE const count=1 | .int WHILE.0
    .func REPEAT const count=2 | .int REPEAT.0 | .int REPEAT.1
    .func SUM const returns=int count=1 | .int SUM.LIST | .int SUM.TOTAL
    .func SQUARES const returns=int count=1 | .int SQUARES.N | .int SQUARES.I | .int SQUARES.TOTAL
    .func COUNT const returns=int count=1 | .int COUNT.N | .int COUNT.I | .int COUNT.LABEL
    .func FIBONACCI const returns=int count=1 | .int FIBONACCI.N | .int FIBONACCI.OWN
    DEREF: rsr | WHILE: rsr | REPEAT: rsr
    ; while (LIST); NOW = DEREF(LIST); TOTAL += NOW.DATA / 2; LIST = NOW.NEXT; END;
    SUM: pushv SUM.LIST | movi | pushi 0 | pushv SUM.TOTAL | movi
        pushv SUM.LIST | bl WHILE | pushv SUM.LIST | bl DEREF | pushvi NOW | movvi
        pushi 2 | gmovi NOW | pushv NODE.DATA | div | pushv SUM.TOTAL | addmovi
        pushv NODE.NEXT | pushv SUM.LIST | movi | pushv END | pushv SUM.TOTAL | rsr
    ; repeat (I, N); TOTAL += I * I; CALLS += 1; END;
    SQUARES: pushv SQUARES.N | movi | pushi 0 | pushv SQUARES.TOTAL | movi
        pushv SQUARES.I | pushv SQUARES.N | bl REPEAT
        pushv SQUARES.I | pushv SQUARES.I | mul | pushv SQUARES.TOTAL | addmovi
        pushi 1 | pushv CALLS | addmovi | pushv END | pushv SQUARES.TOTAL | rsr
    ; LABEL = AT.POSITION; I += 1; if (I < N) { AT.POSITION = LABEL; };
    COUNT: pushv COUNT.N | movi | pushi 0 | pushv COUNT.I | movi
        gmovi AT | pushv PARSER.POSITION | pushv COUNT.LABEL | movi
        pushi 1 | pushv COUNT.I | addmovi | pushv COUNT.N | pushv COUNT.I | lt | bz counted
        pushv COUNT.LABEL | gmovi AT | pushv PARSER.POSITION | movi
    counted: pushv COUNT.I | rsr
    FIBONACCI: pushv FIBONACCI.N | movi | pushv FIBONACCI.N | pushv FIBONACCI.OWN | movi
        pushi 1 | pushv FIBONACCI.OWN | gt | bz small
        pushi 1 | pushv FIBONACCI.OWN | sub | bl FIBONACCI
        pushi 2 | pushv FIBONACCI.OWN | sub | bl FIBONACCI | add | rsr
    small: pushv FIBONACCI.OWN | plus | rsr"#;

/// The length in bytes of a call instruction, and also of a push.
const CALL_SIZE: u32 = 5;
/// The number of nodes in the list. The node at the address N holds 2 × N, and leads to N - 1.
const NODES: i32 = 500;

#[derive(Default)]
struct Emulation {
    /// The address at which the running loop continues after its `END`.
    loop_start: u32,
    /// The counter and the limit of a `repeat` loop.
    repeat: Option<(Variable, i32)>,
}

/// The backing of objects that stand for pointers. An object's tag is the address that it points to.
struct Pointers {
    next: Symbol,
    position: Symbol,
}

impl Members<Emulation> for Pointers {
    fn get(&self, store: &Store<Emulation>, member: Variable) -> Result<Value, HostError> {
        let address = store.tag(member.object().unwrap())? as i32;
        Ok(Value::Int(if member.symbol() == self.position {
            store.instruction_address().unwrap() as i32 + 1
        } else if member.symbol() == self.next {
            address - 1
        } else {
            2 * address
        }))
    }

    fn set(
        &self,
        call: &mut RawCall<Emulation>,
        member: Variable,
        value: Value,
    ) -> Result<(), HostError> {
        assert_eq!(member.symbol(), self.position);
        let Value::Int(address) = value else { panic!("the position is an int") };
        Ok(call.set_position(address as u32)?)
    }
}

/// Returns the address after the next `END`.
fn after_end(call: &RawCall<Emulation>) -> u32 {
    let (mut address, end) = (call.position().unwrap(), call.symbol("End").unwrap().index());
    loop {
        let instruction = call.program().instruction_at(address).unwrap();
        address += instruction.size;
        if instruction.mnemonic == "pushv" && instruction.operand == end {
            return address;
        }
    }
}

/// Emulates Ikarus's `while`: notes where the loop starts, and skips past its `END` if the condition is 0.
fn start_while(call: &mut RawCall<Emulation>, _: Symbol) -> Result<(), HostError> {
    // The condition is one push.
    call.data_mut().loop_start = call.instruction_address().unwrap() - CALL_SIZE;
    if call.pop(Type::Int)? == Value::Int(0) {
        call.set_position(after_end(call))?;
    }
    Ok(())
}

/// Emulates Ikarus's `repeat`: sets the counter to 0, and notes the limit and where the loop starts.
fn start_repeat(call: &mut RawCall<Emulation>, _: Symbol) -> Result<(), HostError> {
    let Value::Int(limit) = call.pop(Type::Int)? else { panic!("the limit is an int") };
    let counter = call.peek_reference(0).unwrap();
    call.discard();
    call.set(counter, 0)?;
    *call.data_mut() =
        Emulation { loop_start: call.position().unwrap(), repeat: Some((counter, limit)) };
    Ok(())
}

/// Emulates Ikarus's `END`: jumps back to the start of the loop, unless a `repeat` has reached its limit.
fn end_loop(call: &mut RawCall<Emulation>, _: Symbol) -> Result<(), HostError> {
    if let Some((counter, limit)) = call.data().repeat {
        let next = call.get::<i32>(counter)? + 1;
        call.set(counter, next)?;
        if next == limit {
            call.data_mut().repeat = None;
            return Ok(());
        }
    }
    Ok(call.set_position(call.data().loop_start)?)
}

fn machines() -> [Machine<Emulation>; 4] {
    modules(MOD).map(|module| {
        let mut machine = Machine::new(&module, Emulation::default());
        let [next, position] = ["Node.Next", "Parser.Position"].map(|name| machine.symbol(name));
        let pointers = Pointers { next: next.unwrap(), position: position.unwrap() };
        machine.set_default_members(Arc::new(pointers));
        machine.set_ignore_const(true);

        // One object for each node is made first, since making one leaves native code.
        let nodes: Vec<_> = (0..=NODES)
            .map(|address| {
                let node = machine.create_classless_object("Now").unwrap();
                machine.set_tag(node, address as u64).unwrap();
                node
            })
            .collect();
        machine.set("At", nodes[0]).unwrap();
        let deref = move |call: &mut Call<Emulation>, address: i32| -> Result<_, HostError> {
            call.retain(nodes[address as usize])?;
            Ok(HandOver(Some(nodes[address as usize])))
        };
        machine.bind("Deref", deref).unwrap();
        machine.bind_naked("While", start_while).unwrap();
        machine.bind_naked("Repeat", start_repeat).unwrap();
        machine.set_trap(["End"], end_loop).unwrap();
        machine.save_locals("Fibonacci").unwrap();
        machine
    })
}

/// Calls a function until its code has been specialised for what the host does, and then once more. Every call must
/// return `expected`. Under `jit` and `auto`, the last must run natively, with at most `most_exits` side exits.
fn assert_native(function: &str, argument: i32, expected: i32, most_exits: u64) {
    for (engine, mut machine) in machines().into_iter().enumerate() {
        for _ in 0..4 {
            assert_eq!(machine.call::<i32>(function, (argument,)).unwrap(), expected);
        }
        let before = machine.stats();
        assert_eq!(machine.call::<i32>(function, (argument,)).unwrap(), expected);
        let after = machine.stats();

        // These engines are `jit` and `auto`. An object file's code cannot be recompiled.
        if engine == 1 || engine == 2 {
            let native = after.native_instructions - before.native_instructions;
            assert_eq!(native, after.instructions - before.instructions, "engine {engine}");
            let [earlier, later] = [before, after]
                .map(|stats| stats.exits.iter().map(|(_, count)| count).sum::<u64>());
            assert!(later - earlier <= most_exits, "{} exits", later - earlier);
        }
    }
}

#[test]
fn a_while_loop_over_pointers_is_a_native_loop() {
    assert_native("Sum", NODES, NODES * (NODES + 1) / 2, 0);
}

#[test]
fn a_repeat_loop_that_writes_a_constant_is_a_native_loop() {
    assert_native("Squares", 100, (0..100).map(|number| number * number).sum(), 0);
}

#[test]
fn a_jump_from_a_setter_is_a_native_loop() {
    assert_native("Count", 300, 300, 0);
}

#[test]
fn a_function_with_saved_locals_is_compiled() {
    // Each of its 176 calls goes through the machine, which saves the locals.
    assert_native("Fibonacci", 10, 55, 176);
}
