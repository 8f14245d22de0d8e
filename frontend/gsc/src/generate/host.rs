//! The fuzzer's random host. It logs all that it can see, and interferes with the machine in every way that the API
//! allows.

use std::ptr::NonNull;

use scriptlift_common::ScriptLocation;
use scriptlift_common::recording::unrecorded;
use scriptlift_difftest::{Interference, Observation, RandomHost, Setup};
use scriptlift_runtime::{Escaped, HostError, Module};

use super::expressions::{EVENTS, KINDS, Kind};
use crate::heap::{ANIM, LEVEL};
use crate::standin::Shown;
use crate::world::World;
use crate::{
    Call, Class, Function, Machine, Object, Program, Store, StructLayout, ThreadInfo, ThreadState,
    Value, ValueRef,
};

/// The random host's own data in the machine.
struct Host {
    random_host: RandomHost,
    /// The entities that the host has spawned. They are pinned.
    entities: Vec<Object>,
    /// The handles that were made between a save and its restore, which must stay stale.
    forgotten: Vec<Object>,
    /// The structs that entities may be attached to.
    classes: Vec<Class>,
    /// For each entity, its struct and the class that it was last attached with.
    structs: Vec<(Vec<u32>, Option<Class>)>,
}

/// The size of an entity's struct, in 32-bit words.
const STRUCT_WORDS: usize = 6;

/// Runs a program under the random host, and returns all that the host has seen.
pub(super) fn observe(module: &Module<Program>, setup: &Setup) -> Observation {
    let host = Host {
        random_host: RandomHost::new(setup),
        entities: Vec::new(),
        forgotten: Vec::new(),
        classes: Vec::new(),
        structs: Vec::new(),
    };
    let mut machine = Machine::new(module, host);
    machine.set_limits(setup.limits());
    let guard =
        machine.data_mut().random_host.rng.pick(&[Some(0), Some(3), Some(20), None, None, None]);
    machine.set_loop_guard(guard);
    machine.state_mut().core.count_hits();
    if setup.collects != 0 {
        machine.state_mut().world_mut().heap.collect_often();
    }
    // A restore forgets that garbage has held an array, which can spare a copy and its work.
    let compares_work = setup.saves == 0;
    if compares_work && setup.host % 3 == 1 {
        machine.state_mut().core.set_least_work(setup.host % 4000);
    }
    record_if_due(&mut machine);
    bind(&mut machine, setup);
    for object in [machine.level(), machine.anim(), spawn(&mut machine), spawn(&mut machine)] {
        // Each object has its fields in other places.
        let skipped = machine.data_mut().random_host.rng.below(3);
        for kind in KINDS.into_iter().cycle().skip(skipped).take(6) {
            set_field(&mut machine, object, kind);
        }
    }

    for round in 0..setup.rounds {
        record_if_due(&mut machine);
        if round % 3 == 0 {
            start(&mut machine, round == 0);
        }
        notify(&mut machine);
        let state = machine.state_mut();
        if state.data.random_host.wants_save(&state.core) {
            save_and_restore(&mut machine);
        }

        let outcome = machine.tick().map_err(|error| error.to_string());
        machine.data_mut().random_host.log(format_args!("tick {outcome:?}"));
        if compares_work {
            let state = machine.state_mut();
            state.data.random_host.log(format_args!("work left {}", state.core.work().left()));
        }
        let is_stale = |&object: &Object| machine.fields(object).is_err();
        assert!(machine.data().forgotten.iter().all(is_stale), "a stale handle has come to life");
        show(&mut machine);
        interfere(&mut machine);
    }
    machine.stop_recording().expect("memory takes any bytes");
    let leaked = count_leaks(&mut machine);
    let state = machine.state_mut();
    state.data.random_host.finish(&state.core, leaked)
}

/// Saves and restores the machine, and attaches the waiting entities again.
fn save_and_restore(machine: &mut Machine<Host>) {
    let save = machine.save();
    let later = machine.new_struct();
    let outcome = save.and_then(|save| machine.restore(&save));
    if outcome.is_ok() {
        machine.data_mut().forgotten.push(later);
        for entity in Vec::from_iter(machine.waiting_entities()) {
            let number = machine.entity_number(entity).expect("only an entity waits");
            let class = machine.data().structs[number as usize].1.expect("it was attached");
            attach(machine, entity, class);
        }
    }
    RandomHost::expect_restored(outcome);
}

/// Binds the random host's callbacks and builtins. Depending on `setup`, it also binds an error policy, structs, a
/// default builtin and fields.
fn bind(machine: &mut Machine<Host>, setup: &Setup) {
    machine.on_error(|host, fault| {
        let cause = fault.explanation().unwrap_or_default();
        let place = ScriptLocation(None, fault.trace());
        host.random_host.log(format_args!("error {}: {cause}{place}", fault.kind()))
    });
    machine.on_print(|host, text| host.random_host.log(format_args!("print {}", Escaped(text))));
    machine.on_break(|stop| {
        if !stop.data().random_host.logs_stops() {
            return stop.set_stepping(false);
        }
        let values = Shown(stop, &stop.values(0).unwrap_or_default(), 1).to_string();
        let place =
            ScriptLocation(Some(stop.stats().instructions), &stop.stack_trace()).to_string();
        let steps = stop.data_mut().random_host.on_break(values, place);
        stop.set_stepping(steps);
    });
    if setup.policy != 0 && setup.fails != 0 {
        machine.on_fault(|host, fault| host.random_host.on_fault(fault.kind(), ""));
    }
    machine.bind("look", look);
    machine.bind_method("look", look);
    machine.bind("spawn", |call: &mut Call<Host>| spawn(call));
    machine.bind_method("delete", |call: &mut Call<Host>, entity: Object| {
        call.notify(entity, "death", ())?;
        Ok(call.remove_entity(entity))
    });
    if setup.declares != 0 {
        bind_classes(machine);
        machine.bind_default(look);
        machine.on_unset_field(|host, entity, name| {
            host.random_host.log(format_args!("unset {entity} {}", Escaped(name)));
            host.random_host.rng.pick(&[Value::Undefined, 1.into(), "go".into()])
        });
        let get = |host: &mut Host, entity: u64| {
            let origin = if entity == 1 { Value::Int(1) } else { [entity as f32, 0.0, 0.0].into() };
            host.random_host.maybe_fail().map(|()| origin)
        };
        machine.bind_field("origin", get, |host, entity, value| {
            host.random_host
                .log(format_args!("origin {entity} {}", matches!(value, Value::Int(_))));
            host.random_host.maybe_fail()
        });
    }
}

/// Registers two layouts for the entities' structs, which have the same fields in different places and types.
fn bind_classes(machine: &mut Machine<Host>) {
    let [int, float, vector] = [Kind::Int, Kind::Float, Kind::Vector].map(Kind::name);
    // No int shares a place with a float, since that would show the payload of a NaN.
    let layouts = [
        StructLayout::new().int(int, 0).float(float, 4).vector(vector, 8),
        // One name is bound, and one has a type that scripts do not expect.
        StructLayout::new().vector("origin", 12).vector(vector, 12).int(float, 0),
    ];
    for layout in layouts {
        let class = machine.bind_class(layout).expect("the offsets are aligned");
        machine.data_mut().classes.push(class);
    }
}

/// Implements the builtin `look`: logs the call, perhaps interferes or fails, and returns a random value.
fn look(call: &mut Call<Host>) -> Result<Value, HostError> {
    let values: Vec<_> = [call.receiver()].into_iter().chain(call.arguments()).collect();
    let place = ScriptLocation(Some(call.stats().instructions), &call.stack_trace()).to_string();
    let line = format!(
        "{} {}({}){place}",
        Shown(call, &values[..1], 0),
        Escaped(call.name()),
        Shown(call, &values[1..], 2)
    );
    call.data_mut().random_host.log(line);
    interfere(call);
    // Scripts may have run, and the heap may have been collected.
    let texts = call.argument_refs().zip(&values[1..]);
    for (now, before) in texts.filter(|(_, before)| matches!(before, Value::String(_))) {
        assert_eq!(now, before.into(), "an argument's text has not lasted");
    }
    call.data_mut().random_host.maybe_fail()?;
    let rng = &mut call.data_mut().random_host.rng;
    let kind = if rng.one_in(3) { rng.pick(&KINDS) } else { Kind::Int };
    Ok(value(call, kind))
}

/// Creates and pins an entity with a blank struct, and usually attaches it if there are classes.
fn spawn(store: &mut Store<Host>) -> Object {
    let entity = store.new_entity(store.data().entities.len() as u64);
    store.pin(entity).expect("it is new");
    let host = store.data_mut();
    host.entities.push(entity);
    host.structs.push((vec![0; STRUCT_WORDS], None));
    if !host.classes.is_empty() && !host.random_host.rng.one_in(4) {
        let class = host.random_host.rng.pick(&host.classes);
        attach(store, entity, class);
    }
    entity
}

/// Attaches an object to its struct, if it is an entity.
fn attach(store: &mut Store<Host>, entity: Object, class: Class) {
    let Some(number) = store.entity_number(entity) else { return };
    let (words, latest) = &mut store.data_mut().structs[number as usize];
    *latest = Some(class);
    let pointer = NonNull::new(words.as_mut_ptr()).expect("a vector's address is not null");
    #[expect(unsafe_code, reason = "gives the machine a struct")]
    // SAFETY: both classes fit in the words, which never move and last as long as the machine.
    unsafe { store.attach_struct(entity, class, pointer.cast()) }.expect("it is an entity");
}

/// Returns `level` or one of the host's entities, at random.
fn object(store: &mut Store<Host>) -> Object {
    let level = store.level();
    let Host { random_host, entities, .. } = store.data_mut();
    if random_host.rng.one_in(2) { level } else { random_host.rng.pick(entities) }
}

/// Returns one of the program's functions, at random.
fn function(store: &mut Store<Host>) -> Function {
    let count = store.program().functions.len();
    Function(store.data_mut().random_host.rng.below(count.max(1)) as u32)
}

/// Returns a random value of the type `kind`.
fn value(store: &mut Store<Host>, kind: Kind) -> Value {
    let rng = &mut store.data_mut().random_host.rng;
    match kind {
        Kind::Int if rng.one_in(4) => rng.int().into(),
        Kind::Int => (rng.below(3) as i32).into(),
        Kind::Float => rng.float().into(),
        Kind::Vector => [(); 3].map(|()| rng.float()).into(),
        Kind::String => rng.pick(&EVENTS).into(),
        Kind::Array => {
            let entries = [(0, 7), (1, 8), (rng.pick(&[2, 2, 5]), 9)];
            store.new_array(entries).ok().into()
        }
        Kind::Object => object(store).into(),
        Kind::Function => function(store).into(),
        Kind::Other => Value::Undefined,
    }
}

/// Returns up to four random arguments, whose types are those that generated functions expect.
fn arguments(store: &mut Store<Host>) -> Vec<Value> {
    let count = store.data_mut().random_host.rng.pick(&[0, 1, 3, 3, 3, 4]);
    KINDS[..count].iter().map(|&kind| value(store, kind)).collect()
}

/// Stores a random value of the type `kind` in the field that is named after that kind, and ignores any error.
fn set_field(store: &mut Store<Host>, object: Object, kind: Kind) {
    let value = value(store, kind);
    let _ = store.set_field(object, kind.name(), value);
}

/// Starts a thread with a random receiver and arguments, and logs the outcome. It runs function 0 if `is_first`, and
/// otherwise a random function.
fn start(store: &mut Store<Host>, is_first: bool) {
    let function = if is_first { Function(0) } else { function(store) };
    let receiver = object(store);
    let arguments = arguments(store);
    let outcome = if arguments.len().is_multiple_of(2) {
        store.start(function, receiver, &arguments[..])
    } else {
        let borrowed = Vec::from_iter(arguments.iter().map(ValueRef::from));
        store.start_ref(function, receiver, &borrowed).map(Value::from)
    };
    let outcome = outcome
        .map_or_else(|error| error.to_string(), |result| Shown(store, &[result], 2).to_string());
    store.data_mut().random_host.log(format_args!("start {outcome}"));
}

/// Sends a random event with random arguments to a random object.
fn notify(store: &mut Store<Host>) {
    let object = object(store);
    let event = store.data_mut().random_host.rng.pick(&EVENTS);
    let arguments = arguments(store);
    let _ = store.notify(object, event, &arguments[..]);
}

/// Logs the globals, and the state and the slots of every thread.
fn show(store: &mut Store<Host>) {
    let globals =
        [store.level().into(), store.anim().into(), store.game(), store.data().entities[0].into()];
    let mut text = Shown(store, &globals, 2).to_string();
    let threads = Vec::from_iter(store.threads());
    // No host can get at a thread's slots, so a replay would not know their handles.
    unrecorded(store.state_mut(), |state| text += &shown_threads(Store::of(state), threads));
    for name in EVENTS {
        if let Some(value) = store.dvar(name) {
            text += &format!("\ndvar {name} {value}");
        }
    }
    // The fields in a struct are not among those that are listed.
    for &entity in store.data().entities.iter().take(2 * store.data().classes.len()) {
        let field = |kind: Kind| store.field(entity, kind.name()).unwrap_or_default();
        let values = [Kind::Int, Kind::Float, Kind::Vector].map(field);
        text += &format!("\nentity {}", Shown(store, &values, 0));
    }
    store.data_mut().random_host.log(text);
}

/// Formats each thread on a line: what it waits for, its top 40 slots and its stack trace.
fn shown_threads(store: &Store<Host>, threads: Vec<ThreadInfo>) -> String {
    let world = store.state().world();
    let mut text = String::new();
    for (info, (_, thread)) in threads.into_iter().zip(world.threads.all()) {
        let slots = thread.values();
        let values: Vec<_> = slots[slots.len().saturating_sub(40)..]
            .iter()
            .map(|&slot| world.value_of(slot))
            .collect();
        let state = match info.state {
            ThreadState::Event(_, event) => event.to_string(),
            state => format!("{state:?}"),
        };
        text += &format!(
            "\n{state}: {}{}",
            Shown(store, &values, 1),
            ScriptLocation(None, &info.trace)
        );
    }
    text
}

/// Now and then does something at random to the machine, such as overriding a function or lowering a limit.
fn interfere(store: &mut Store<Host>) {
    let Some(interference) = store.data_mut().random_host.next_interference() else { return };
    let object = object(store);
    let old = function(store);
    let new = function(store);
    let mut limits = store.limits();
    let has_classes = !store.data().classes.is_empty();
    let rng = &mut store.data_mut().random_host.rng;
    match (interference, rng.below(8), rng.pick(&KINDS)) {
        (Interference::Switch(native), ..) => store.state_mut().core.allow_native(native),
        (Interference::Debug, ..) => {
            let state = store.state_mut();
            state.data.random_host.debug(&mut state.core, &*state.program);
        }
        (Interference::Reenter, ..) => start(store, false),
        (Interference::Override, 0..=2, _) => drop(store.replace(old, look)),
        (Interference::Override, 3, _) => drop(store.redirect(old, new)),
        (Interference::Override, 4 | 5, _) => drop(store.remove_override(old)),
        (Interference::Override, ..) => {
            for name in ["min", "int", "array", "length"] {
                _ = store.bind(name, look);
            }
        }
        (Interference::Write, 0, _) => {
            limits.call_depth = rng.within(1..=40);
            limits.stack_slots = rng.within(4..=200);
            store.set_limits(limits);
        }
        (Interference::Write, 1, _) => drop(store.remove_entity(object)),
        (Interference::Write, 2, kind) => {
            store.set_animation_tree("men", 77);
            store.set_dvar(EVENTS[kind as usize % EVENTS.len()], format!("{} 0.5", kind as u32));
        }
        (Interference::Write, 5, Kind::Int) if has_classes => drop(store.detach(object)),
        (Interference::Write, 5, kind) if has_classes => {
            let class = store.data().classes[kind as usize % 2];
            attach(store, object, class);
        }
        (Interference::Write, 3..=5, _) => notify(store),
        (Interference::Write, _, kind) => set_field(store, object, kind),
    }
}

/// Releases every root and collects garbage. Returns the number of things that have leaked, plus the arrays that were
/// ever counted wrongly.
fn count_leaks(machine: &mut Machine<Host>) -> usize {
    for entity in std::mem::take(&mut machine.data_mut().entities) {
        machine.remove_entity(entity);
        machine.unpin(entity).expect("it is pinned");
    }
    let (execution, limits) = machine.state_mut().core.execution_and_limits();
    let world = &mut execution.registers;
    let threads: Vec<_> = world.threads.all().map(|(number, _)| number).collect();
    for number in threads {
        world.threads.end_frames(&mut world.heap, number, 0);
    }
    world.advance();
    world.set_game(Default::default());
    for object in [LEVEL, ANIM] {
        world.heap.retain_fields(object, |_| false);
    }
    world.heap.pins.clear();
    World::collect(execution, limits);
    let World { heap, threads, .. } = &execution.registers;
    let built_in = ANIM as usize + 2;
    heap.objects.in_use() + heap.arrays.in_use() - built_in
        + heap.strings.in_use()
        + heap.miscounted
        + threads.live
        + threads.queued
}

/// Starts recording the machine, if the random host now has a log to record to.
fn record_if_due(machine: &mut Machine<Host>) {
    let state = machine.state_mut();
    if let Some(log) = state.data.random_host.log_to_record(&state.core) {
        machine.record(log).expect("no script is running");
    }
}
