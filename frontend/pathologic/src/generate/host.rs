//! The fuzzer's random host. It logs everything that it can observe, and interferes with the machine in every way that
//! the API allows.

use std::collections::BTreeMap;

use scriptlift_common::ScriptLocation;
use scriptlift_difftest::{Interference, Observation, RandomHost, Setup};
use scriptlift_runtime::{HostError, Module};

use super::values::value;
use crate::standin::Shown;
use crate::{
    Argument, Call, Declaration, Instance, Machine, Native, Object, Program, Progress, Store, Type,
    Value,
};

/// The data of the fuzzer's random host.
struct Host {
    random_host: RandomHost,
    /// The reference count of each object: the number of retains minus the number of releases.
    counts: BTreeMap<Object, i64>,
    instances: Vec<Instance>,
}

/// Returns the random host's declaration of a native. `look` only reads, `get` writes its first argument, and the other
/// natives may do anything. With an even number of arguments, `look` and `get` are leaves, which promise not to use the
/// machine.
pub(super) fn declaration(native: &Native) -> Declaration {
    let mut immediate = Declaration::default().never_waits();
    if native.arguments().is_multiple_of(2) {
        immediate = immediate.leaf();
    }
    match native.name() {
        b"look" => immediate.writes_only(&[]),
        b"get" => immediate.writes_only(&[0]),
        _ => Declaration::default(),
    }
}

/// Runs a module against the random host that `setup` describes, and returns what the host has observed.
pub(super) fn observe(module: &Module<Program>, setup: &Setup) -> Observation {
    let host = Host {
        random_host: RandomHost::new(setup),
        counts: BTreeMap::new(),
        instances: Vec::new(),
    };
    let mut machine = Machine::new(module, host);
    machine.set_limits(setup.limits());
    machine.state_mut().core.count_hits();
    record_if_due(&mut machine);
    if setup.collects != 0 {
        machine.state_mut().strings.heap.collect_often();
    }
    machine.bind_default(native);
    machine.on_has_method(|call, object, name, count| {
        event(call, format!("exists {object:?} {name:?} {count}"))?;
        Ok(call.data_mut().random_host.rng.one_in(2))
    });
    machine.count_objects(
        |host, object| *host.counts.entry(object).or_default() += 1,
        |host, object| *host.counts.entry(object).or_default() -= 1,
    );
    machine.on_fault(|host, fault| {
        host.random_host.on_fault(fault, ScriptLocation(None, fault.trace()))
    });
    machine.on_break(|stop| {
        if !stop.data().random_host.logs_stops() {
            return stop.set_stepping(false);
        }
        let values = Shown(&stop.values(0).unwrap_or_default()).to_string();
        let place =
            ScriptLocation(Some(stop.stats().instructions), &stop.stack_trace()).to_string();
        let steps = stop.data_mut().random_host.on_break(values, place);
        stop.set_stepping(steps);
    });
    spawn(&mut machine);

    for _ in 0..setup.rounds {
        record_if_due(&mut machine);
        for instance in machine.instances().collect::<Vec<_>>() {
            let state = machine.state_mut();
            if state.data.random_host.wants_save(&state.core) {
                RandomHost::expect_restored(machine.save().and_then(|save| machine.restore(&save)));
            }
            let outcome = machine.run(instance, 0.5).map_err(|error| error.to_string());
            machine.data_mut().random_host.log(format_args!("run {outcome:?}"));
            show(&mut machine, instance);
            if machine.data_mut().random_host.rng.one_in(2) {
                send(&mut machine, instance);
                show(&mut machine, instance);
            }
        }
        interfere(&mut machine);
    }
    for instance in machine.instances().collect::<Vec<_>>() {
        machine.remove(instance);
    }
    machine.stop_recording().expect("memory takes any bytes");
    let state = machine.state_mut();
    let strings =
        state.collect_all().map_or(usize::MAX / 2, |()| state.strings.heap.live_strings());
    let objects = state.data.counts.values().filter(|&&count| count != 0).count();
    state.data.random_host.finish(&state.core, strings + objects)
}

/// Creates an instance, and adds it to those that the random host may interfere with. Reaching the limit on instances
/// is ignored.
fn spawn(store: &mut Store<Host>) {
    let instance = store.spawn();
    store.data_mut().instances.extend(instance);
}

/// Logs all of an instance's state.
fn show(store: &mut Store<Host>, instance: Instance) {
    let (state, Some(trace)) = (store.state(), store.trace_of(instance)) else {
        return;
    };
    let slots = state.find(instance).into_iter().flat_map(|index| state.live_slots(index));
    let values: Vec<_> = slots.map(|&slot| state.value(slot)).collect();
    let newest = Shown(&values[values.len().saturating_sub(40)..]);
    let waits: Vec<_> = store.waits(instance).map(|wait| (wait.state, wait.is_cancelled)).collect();
    let line =
        format!("{} slots: {newest} {waits:?}{}", values.len(), ScriptLocation(None, &trace));
    store.data_mut().random_host.log(line);
}

/// Logs a host call described by `what`. It then may interfere with the machine, and may fail.
fn event(call: &mut Call<Host>, what: String) -> Result<(), HostError> {
    // A leaf usually keeps its promise, and breaks it in one call out of 20.
    if call.state().core.is_in_leaf() && !call.data_mut().random_host.rng.one_in(20) {
        call.data_mut().random_host.log(what);
        return call.data_mut().random_host.maybe_fail();
    }
    let instructions = call.stats().instructions;
    let trace = call.stack_trace();
    call.data_mut()
        .random_host
        .log(format_args!("{what}{}", ScriptLocation(Some(instructions), &trace)));
    interfere(call);
    call.data_mut().random_host.maybe_fail()
}

/// Implements every native: logs the call, writes random values to its arguments, and sometimes waits.
fn native(call: &mut Call<Host>) -> Result<Progress, HostError> {
    let native = call.native().expect("only natives are bound").clone();
    let values: Vec<_> = call.arguments().map(|argument| call.get(argument)).collect();
    let receiver = call.receiver();
    let poll = call.poll();
    let name = scriptlift_runtime::Escaped(native.name());
    event(call, format!("{receiver:?} {name}({}) {poll:?}", Shown(&values)))?;

    // Occasionally the native breaks its declaration, or writes a type that does not fit.
    let promise = declaration(&native);
    let is_wild = call.data_mut().random_host.rng.one_in(100);
    for (index, (argument, old)) in call.arguments().zip(values).enumerate() {
        let rng = &mut call.data_mut().random_host.rng;
        if (is_wild || promise.may_write(index)) && !rng.one_in(4) {
            let ty = if rng.one_in(50) { rng.pick(&Type::ALL) } else { old.ty() };
            let new = value(rng, ty);
            match new {
                Value::String(text) if rng.one_in(2) => {
                    call.set_text(argument, text.iter().copied())
                }
                new => call.set(argument, new),
            }
            let length = call.text(argument).map(|units| units.len());
            call.data_mut().random_host.log(format_args!("written {length:?}"));
        }
    }
    let rng = &mut call.data_mut().random_host.rng;
    let waits =
        (is_wild || promise.may_wait()) && rng.one_in(if native.name() == b"wait" { 2 } else { 8 });
    Ok(if waits { Progress::Wait(rng.below(100) as u64) } else { Progress::Done })
}

/// Sends an instance a random event that it has a handler for, with random values.
fn send(store: &mut Store<Host>, instance: Instance) {
    let handlers: Vec<_> = store.handlers(instance).cloned().collect();
    let rng = &mut store.data_mut().random_host.rng;
    let Some(handler) = rng.choose(handlers) else {
        return;
    };
    let mut argument = |&ty| {
        let ty = if rng.one_in(10) { rng.pick(&Type::ALL) } else { ty };
        value(rng, ty)
    };
    let values: Vec<_> = handler.parameters().iter().map(&mut argument).collect();
    let outcome =
        store.send_event(instance, handler.event(), &values[..]).map_err(|e| e.to_string());
    store.data_mut().random_host.log(format_args!("event {} {outcome:?}", handler.event()));
}

/// Makes the random host's next change to the machine, if one is due.
fn interfere(store: &mut Store<Host>) {
    let Host { random_host, instances, .. } = store.data_mut();
    let (Some(interference), Some(&instance)) =
        (random_host.next_interference(), random_host.rng.choose(&*instances))
    else {
        return;
    };
    match interference {
        Interference::Switch(native) => store.state_mut().core.allow_native(native),
        Interference::Debug => {
            let state = store.state_mut();
            state.data.random_host.debug(&mut state.core, &*state.program);
        }
        Interference::Write => write(store, instance),
        Interference::Override if random_host.rng.one_in(2) => replace(store),
        Interference::Override => {
            store.bind("look", |call: &mut Call<Host>, float: f32, rest: Argument| {
                event(call, format!("typed {}", Shown(&[float.into(), call.get(rest)])))
            });
        }
        Interference::Reenter if random_host.rng.one_in(3) => {
            let outcome = store.run(instance, 1.0).map_err(|error| error.to_string());
            store.data_mut().random_host.log(format_args!("nested run {outcome:?}"));
        }
        Interference::Reenter => send(store, instance),
    }
}

/// Overrides a random script function, or removes its override.
fn replace(store: &mut Store<Host>) {
    let program = store.program().clone();
    let Some(function) = store.data_mut().random_host.rng.choose(program.functions()) else {
        return;
    };
    match store.data_mut().random_host.rng.below(4) {
        0 => store.remove_override(function),
        1 => store.replace(function, |call: &mut Call<Host>| event(call, "replaced".into())),
        _ => store.replace(function, |call: &mut Call<Host>, result: Argument, given: Value| {
            let ty = call.get(result).ty();
            let new = value(&mut call.data_mut().random_host.rng, ty);
            call.set(result, new);
            event(call, format!("replaced {}", Shown(&[given])))
        }),
    };
}

/// Makes a random change: removes or spawns an instance, changes the limits, cancels waits or writes a global.
fn write(store: &mut Store<Host>, instance: Instance) {
    let program = store.program().clone();
    let mut limits = store.limits();
    let count = store.instances().count();
    let rng = &mut store.data_mut().random_host.rng;
    match (rng.below(12), rng.choose(program.globals())) {
        (0, _) if count > 1 => drop(store.remove(instance)),
        (1 | 2, _) if count < 3 => spawn(store),
        (3, _) => {
            limits.call_depth = rng.within(1..=40);
            limits.stack_slots = rng.within(4..=200);
            store.set_limits(limits);
        }
        (4 | 5, _) => drop(store.cancel(instance, |wait| wait.state % 2 == 0)),
        (_, Some((name, ty))) => {
            let new: Value = value(rng, ty);
            let outcome = store.set_global(instance, name, new).is_ok();
            store.data_mut().random_host.log(format_args!("global {outcome}"));
        }
        (_, None) => {}
    }
}

/// Starts a recording if the random host wants one now.
fn record_if_due(machine: &mut Machine<Host>) {
    let state = machine.state_mut();
    if let Some(log) = state.data.random_host.log_to_record(&state.core) {
        machine.record(log).expect("no script is running");
    }
}
