//! The fuzzer's random host. It logs everything that it can observe, and interferes with scripts in every way that the
//! API allows.
//!
//! Unlike a real host it also reaches into the machine's state, to switch engines, force collections and count leaks.

use std::fmt::Write;

use hashbrown::HashMap;
use scriptlift_common::ScriptLocation;
use scriptlift_difftest::{Interference, Observation, RandomHost, Setup};
use scriptlift_runtime::{HostError, Module, Recovery};

use super::host_objects::{self, HostObjects};
use crate::standin::show::{assignment, elements, invocation, members, show};
use crate::{
    Call, Error, Fault, Machine, NullPolicy, Object, Program, Store, Symbol, SymbolInfo,
    SymbolType, Type, Value, ValueRef, Variable,
};

/// The most objects that the host holds.
const MAX_OBJECTS: usize = 12;

/// The random host's own data in the machine.
pub(super) struct Game {
    pub(super) random_host: RandomHost,
    /// The objects that the host holds.
    pub(super) objects: Vec<Object>,
    pub(super) host_objects: HostObjects,
    /// The members' values as they were last logged.
    seen: HashMap<(Object, Symbol, usize), String>,
}

/// Runs a program under the random host as `setup` describes, and returns everything that the host has observed.
pub(super) fn observe(module: &Module<Program>, setup: &Setup) -> Observation {
    let game = Game {
        random_host: RandomHost::new(setup),
        objects: Vec::new(),
        host_objects: HostObjects::default(),
        seen: HashMap::new(),
    };
    let mut machine = Machine::new(module, game);
    let program = module.program();
    machine.set_limits(setup.limits());
    machine.state_mut().core.count_hits();
    // In these cases a run can afford only a few faults and host calls, so that it reaches its limit.
    if setup.host % 5 == 4 {
        machine.state_mut().core.set_least_work(setup.host % 4000);
    }
    record_if_due(&mut machine);
    if setup.collects != 0 {
        machine.state_mut().memory.strings.collect_often();
    }
    machine.on_fault(on_fault);
    machine.on_break(|stop| {
        if !stop.data().random_host.logs_stops() {
            return stop.set_stepping(false);
        }
        let values: String = stop
            .values(0)
            .iter()
            .flatten()
            .map(|operand| host_objects::describe(stop, operand) + " ")
            .collect();
        let place =
            ScriptLocation(Some(stop.stats().instructions), &stop.stack_trace()).to_string();
        let steps = stop.data_mut().random_host.on_break(values, place);
        stop.set_stepping(steps);
    });
    if setup.keeps != 0 {
        host_objects::bind_classes(&mut machine);
        host_objects::set_first_callbacks(&mut machine);
    }
    if setup.fails == 0 {
        machine.bind_default(host_function);
    }
    for external in program.symbols().filter(|info| info.is_external()) {
        if !machine.data_mut().random_host.rng.one_in(4) {
            // A symbol can have the flag and be no function.
            let _ = machine.bind_untyped(external.symbol(), host_function);
        }
    }
    if machine.data_mut().random_host.rng.one_in(2) {
        machine.bind_pure_externals();
    }

    for instance in initialisers(program).take(MAX_OBJECTS / 2) {
        instantiate(&mut machine, instance);
    }
    for _ in 0..setup.rounds {
        record_if_due(&mut machine);
        if setup.saves != 0 {
            save_and_restore(&mut machine);
        }
        if setup.keeps != 0 && machine.data_mut().random_host.rng.one_in(3) {
            host_objects::interfere(&mut machine);
        }
        interfere(&mut machine);
        call_any(&mut machine);
    }
    machine.stop_recording().expect("memory takes any bytes");
    let leaked = release_everything(&mut machine);
    let state = machine.state_mut();
    state.data.random_host.finish(&state.core, leaked)
}

/// Returns the instances that have code, with or without a body.
fn initialisers(program: &Program) -> impl Iterator<Item = SymbolInfo<'_>> {
    program.symbols().filter(|info| info.ty() == SymbolType::Instance && info.address().is_some())
}

/// Serves as the error policy: lets the random host log the fault and choose the recovery.
pub(super) fn on_fault(game: &mut Game, fault: &Fault) -> Recovery {
    game.random_host.on_fault(describe(fault), ScriptLocation(None, fault.trace()))
}

/// Formats a fault's kind and explanation for the log.
fn describe(fault: &Fault) -> String {
    format!("{} ({})", fault.kind(), fault.explanation().unwrap_or_default())
}

/// Saves and restores the machine if the setup asks for that, or if scripts or the log could notice a restore.
fn save_and_restore(store: &mut Store<Game>) {
    log(store, "save".into(), "");
    clear_raw_state(store);
    // A restore ends all watching, which is part of what the host logs.
    let was_watching = !std::mem::take(&mut store.data_mut().host_objects.watched).is_empty();
    // Scripts can tell that an object has not been attached again, so the reference restores then too.
    let is_noticeable =
        store.data().random_host.setup().keeps != 0 && host_objects::choose_left_waiting(store);
    let state = store.state_mut();
    if state.data.random_host.wants_save(&state.core) || is_noticeable || was_watching {
        let save = store.save().expect("no script is running");
        let later = store.create_classless_object(Symbol(0));
        RandomHost::expect_restored(store.restore(&save));
        host_objects::attach_all(store);
        store.mark_variables();
        if let Ok(later) = later {
            expect_stale(store, later);
        }
    }
}

/// Empties the data stack, and sets the current object to null, as a restore does.
fn clear_raw_state(store: &mut Store<Game>) {
    let raw = store.raw();
    while raw.height() > 0 {
        raw.discard();
    }
    if raw.current().is_some() {
        raw.set_current(None).expect("null can always be current");
    }
}

/// Panics if `later`, a handle that was created after the restored save, is valid, even once its index has been reused.
fn expect_stale(store: &mut Store<Game>, later: Object) {
    let objects: Vec<_> =
        (0..2).filter_map(|_| store.create_classless_object(Symbol(0)).ok()).collect();
    assert!(store.origin(later).is_err(), "a handle has come to mean another object");
    for object in objects {
        store.release(object).expect("the host holds it");
    }
}

/// Logs an event, with every change since the last one.
pub(super) fn log(store: &mut Store<Game>, mut line: String, place: &str) {
    store.data_mut().host_objects.is_logging = true;
    for variable in store.changed_variables() {
        write!(line, "; {}", assignment(store, variable)).expect("a string takes any text");
    }
    store.mark_variables();
    let waiting: Vec<_> = store.waiting_objects().collect();
    for (index, object) in store.data().objects.clone().into_iter().enumerate() {
        if waiting.contains(&object) {
            line += &format!("; object {index} waits");
            continue;
        }
        for member in members(store, object).collect::<Vec<_>>() {
            let key = (object, member.symbol(), member.element());
            let text = assignment(store, member).to_string();
            if store.data_mut().seen.insert(key, text.clone()).is_some_and(|before| before != text)
            {
                line += &format!("; object {index} {text}");
            }
        }
    }
    store.data_mut().host_objects.is_logging = false;
    // The objects come in the order of their handles, which a restore changes for those that are created after it.
    let unreferenced = host_objects::take_unreferenced(store).into_iter();
    let mut names: Vec<_> =
        unreferenced.map(|object| show(store, &object.into()).to_string()).collect();
    names.sort();
    for name in names {
        line += &format!("; unreferenced {name}");
    }
    for access in store.take_null_accesses() {
        line += &format!("; null {} at {}", store.program().info(access.member), access.position);
    }
    let instructions = store.stats().instructions;
    store.data_mut().random_host.log(format_args!("{line}\tafter {instructions}{place}"));
}

/// Serves as every typed host function: logs the call, may interfere or fail, and returns a random result.
fn host_function(call: &mut Call<Game>) -> Result<Value, HostError> {
    let trace = call.stack_trace();
    let newest = trace.frames().next().map(|frame| frame.position);
    assert_eq!(call.instruction_address(), newest, "the position is not that of the call");
    let place = ScriptLocation(None, &trace).to_string();
    let log_call = |call: &mut Call<Game>| {
        let line = invocation(call, "host", call.function(), &call.arguments().collect::<Vec<_>>());
        log(call, line, &place);
    };
    log_call(call);
    // Whatever the host has done meanwhile, its arguments must still be there.
    let lent = lent_texts(call);
    if interfere(call) {
        log_call(call);
        assert_eq!(lent_texts(call), lent, "text that is lent to the host has moved");
    }
    call.data_mut().random_host.maybe_fail()?;
    let result = call.program().info(call.function()).result();
    Ok(result.map_or(Value::Void, |ty| make(call, ty)))
}

/// Returns the addresses of a call's text arguments, which C may hold until the call ends.
fn lent_texts(call: &Call<Game>) -> Vec<*const u8> {
    let address = |argument: ValueRef<'_>| match argument {
        ValueRef::Text(text) => Some(text.as_ptr()),
        _ => None,
    };
    call.argument_refs().filter_map(address).collect()
}

/// Returns a random value of the type `ty`.
pub(super) fn make(store: &mut Store<Game>, ty: Type) -> Value {
    let Game { random_host: RandomHost { rng, .. }, objects, .. } = store.data_mut();
    match ty {
        Type::Int => rng.int().into(),
        Type::Float => f32::from_bits(rng.int() as u32).into(),
        Type::Text => rng.text().into(),
        Type::Object => rng.choose(objects.iter().copied()).filter(|_| !rng.one_in(5)).into(),
    }
}

/// Logs how a call of the script code `body` has ended: with a result, a fault or another error.
fn log_outcome(store: &mut Store<Game>, body: SymbolInfo<'_>, outcome: Result<Value, Error>) {
    let start = format!("\tin {body} at {}", body.address().unwrap_or(0));
    match outcome {
        Ok(value) => log(store, format!("return {}", show(store, &value)), &start),
        Err(Error::Fault(fault)) => {
            let place =
                fault.position().map_or(start, |_| ScriptLocation(None, fault.trace()).to_string());
            log(store, format!("stop {}", describe(&fault)), &place);
        }
        Err(error) => log(store, format!("error {error}"), &start),
    }
}

/// Creates an object for `instance`, adds it to those that the host holds, runs the instance's code on it, and logs the
/// outcome.
fn instantiate(store: &mut Store<Game>, instance: SymbolInfo<'_>) {
    let create = if store.data().random_host.setup().keeps != 0 {
        host_objects::create
    } else {
        Store::create_object
    };
    let outcome = create(store, instance.symbol()).and_then(|object| {
        store.data_mut().objects.push(object);
        log(store, format!("init {instance}"), "");
        store.initialise(instance.symbol(), object)
    });
    log_outcome(store, instance, outcome.map(|()| Value::Void));
}

/// Runs any instance's code on an object that exists, whatever its class.
fn initialise_again(store: &mut Store<Game>, program: &Program) {
    let Game { random_host: RandomHost { rng, .. }, objects, .. } = store.data_mut();
    let object = rng.choose(objects.iter().copied());
    if let (Some(object), Some(instance)) = (object, rng.choose(initialisers(program))) {
        let outcome = store.initialise(instance.symbol(), object);
        // Another call may have released the object meanwhile.
        let is_held = store.data().objects.contains(&object);
        log_outcome(store, instance, outcome.map(|()| is_held.then_some(object).into()));
    }
}

/// Calls a random script function with random arguments, and logs the outcome.
fn call_any(store: &mut Store<Game>) {
    let program = store.program().clone();
    let Some(function) = store
        .data_mut()
        .random_host
        .rng
        .choose(program.symbols().filter(|info| info.is_function()))
    else {
        return;
    };
    let arguments: Vec<_> = function.parameter_types().iter().map(|&ty| make(store, ty)).collect();
    log(store, invocation(store, "call", function.symbol(), &arguments), "");
    let outcome = store.call(function.symbol(), &arguments[..]);
    log_outcome(store, function, outcome);
}

/// May interfere with the machine in one random way. Returns whether it has.
fn interfere(store: &mut Store<Game>) -> bool {
    let program = store.program().clone();
    let random_host = &mut store.data_mut().random_host;
    match random_host.next_interference() {
        None => return false,
        Some(Interference::Switch(native)) => store.state_mut().core.allow_native(native),
        Some(Interference::Debug) => {
            let state = store.state_mut();
            state.data.random_host.debug(&mut state.core, &*program);
        }
        Some(Interference::Write) => write(store, &program),
        Some(Interference::Reenter) if random_host.rng.one_in(3) => {
            let instance = random_host.rng.choose(initialisers(&program));
            let has_room = store.data().objects.len() < MAX_OBJECTS;
            if has_room && let Some(instance) = instance {
                instantiate(store, instance);
            }
        }
        Some(Interference::Reenter)
            if random_host.setup().writes != 0 && random_host.rng.one_in(6) =>
        {
            initialise_again(store, &program)
        }
        Some(Interference::Reenter) => call_any(store),
        Some(Interference::Override)
            if random_host.setup().keeps != 0 && random_host.rng.one_in(2) =>
        {
            host_objects::interfere(store)
        }
        Some(Interference::Override) => {
            let is_routine = |info: &SymbolInfo<'_>| info.address().is_some() || info.is_external();
            if let Some(routine) = random_host.rng.choose(program.symbols().filter(is_routine)) {
                let outcome = if random_host.rng.one_in(3) {
                    store.remove_override(routine.name())
                } else {
                    store.bind_untyped(routine.symbol(), host_function)
                };
                log(store, format!("rebind {routine} {}", outcome.is_ok()), "");
            }
        }
    }
    true
}

/// Makes one random change: sets an option or a limit, releases an object, collects, or writes a variable.
fn write(store: &mut Store<Game>, program: &Program) {
    let mut limits = store.limits();
    let Game { random_host: RandomHost { rng, .. }, objects, .. } = store.data_mut();
    match rng.below(12) {
        0 => {
            let policy = rng.pick(&[NullPolicy::Allow, NullPolicy::Log, NullPolicy::Fault]);
            store.set_null_policy(policy);
        }
        1 | 2 => {
            let ignore = !rng.one_in(4);
            store.set_ignore_const(ignore);
        }
        3 => {
            limits.call_depth = rng.within(1..=40);
            store.set_limits(limits);
        }
        4 if !objects.is_empty() => {
            let object = objects.remove(rng.below(objects.len()));
            store.release(object).expect("the host holds it");
        }
        5 => {
            store.collect();
            // A restored constant is one more string.
            let census = (store.data().random_host.setup().saves == 0)
                .then(|| store.state().live_allocations());
            log(store, format!("strings and objects {census:?}"), "");
        }
        _ => {
            let owner = rng.choose(objects.iter().copied());
            let Some(info) = rng.choose(program.symbols().filter(|info| info.elements() > 0))
            else {
                return;
            };
            let first = match owner {
                Some(owner) if info.is_member() => owner.member(info.symbol()),
                _ => info.symbol().into(),
            };
            let variable: Variable = first.at(rng.below(info.elements()));
            let value = info.ty().value_type().map_or(Value::Void, |ty| make(store, ty));
            // A member may be of another class, and a string may be too long.
            let _ = store.set(variable, value);
        }
    }
}

/// Releases every object and string that the host and the variables hold, and collects. Returns how many are left,
/// which have leaked.
fn release_everything(store: &mut Store<Game>) -> usize {
    let program = store.program().clone();
    clear_raw_state(store);
    for info in program.symbols().filter(|info| !info.is_member()) {
        let blank = match info.ty().value_type() {
            Some(Type::Text) => Value::from(""),
            Some(Type::Object) => Value::Object(None),
            _ => continue,
        };
        for cell in elements(store, info.symbol().into()) {
            store.set(cell, blank.clone()).expect("it exists");
        }
    }
    for object in std::mem::take(&mut store.data_mut().objects) {
        store.release(object).expect("the host holds it");
    }
    store.mark_variables();
    store.state_mut().collect();
    store.state().live_allocations()
}

/// Starts recording the machine, if the random host now has a log to record to.
fn record_if_due(machine: &mut Machine<Game>) {
    let state = machine.state_mut();
    if let Some(log) = state.data.random_host.log_to_record(&state.core) {
        machine.record(log).expect("no script is running");
    }
}
