//! The fuzzer's random host. It logs everything that it can observe, and interferes with the machine in every way that
//! the API allows.

use std::sync::{Arc, Mutex};

use scriptlift_common::host::Answer;
use scriptlift_common::{ScriptLocation, TextArgument, TextBuffer};
use scriptlift_difftest::{Interference, Observation, RandomHost, Setup};
use scriptlift_runtime::{Escaped, HostError, Module, Text};

use crate::{Call, Error, Instance, Machine, Program, Store, Trigger, Value};

/// Numbers instances in the order in which the log first mentions them. Their handles cannot be logged, since a
/// restored machine creates other handles than the reference machine, which is never restored.
#[derive(Clone, Default)]
struct SeenInstances(Arc<Mutex<Vec<Instance>>>);

impl SeenInstances {
    /// Returns the number that the log uses for an instance. One that has not been seen gets the next number.
    fn number(&self, instance: Instance) -> usize {
        let mut seen = self.0.lock().expect("nothing panics while it is locked");
        seen.iter().position(|&known| known == instance).unwrap_or_else(|| {
            seen.push(instance);
            seen.len() - 1
        })
    }
}

/// Runs a module against the random host that `setup` describes, and returns what the host has observed.
pub(super) fn observe(module: &Module<Program>, setup: &Setup) -> Observation {
    let mut machine = Machine::new(module, RandomHost::new(setup));
    machine.set_limits(setup.limits());
    machine.set_turn_length(Some(setup.budget.into()));
    machine.state_mut().core.count_hits();
    record_if_due(&mut machine);
    if setup.collects != 0 {
        machine.state_mut().strings.collect_often();
    }
    let setint = |call: &mut Call<RandomHost>, target, name: Text, number, value| {
        host_function(call, format!("setint {target:?} {number} {value} {name:?}"))
    };
    if setup.host.is_multiple_of(2) {
        machine.on_setint(setint);
    } else {
        machine.on_setint_borrowed(move |call, target, name, number, value| {
            setint(call, target, name.into(), number, value)
        });
    }
    machine.bind_default(|call: &mut Call<RandomHost>| host_function(call, "unbound".into()));
    machine.on_fault(|host, fault| host.on_fault(fault, ScriptLocation(None, fault.trace())));
    let seen = SeenInstances::default();
    let seen_in_turns = seen.clone();
    machine.on_turn(move |host, turn| {
        let instance = seen_in_turns.number(turn.instance);
        let function = Escaped(turn.function);
        let numbers =
            format!("n={} depth={} sp={}", turn.instructions, turn.depth, turn.stack_pointer);
        host.log(format_args!(
            "turn {instance} {numbers} {:?}\tin {function} at {}",
            turn.state, turn.position
        ));
    });

    // Only the number of slots is logged, since their stale fields differ between engines.
    machine.on_break(|stop| {
        if !stop.data().logs_stops() {
            return stop.set_stepping(false);
        }
        let values = stop.values(0).map_or(0, |values| values.len());
        let place =
            ScriptLocation(Some(stop.stats().instructions), &stop.stack_trace()).to_string();
        let steps = stop.data_mut().on_break(values, place);
        stop.set_stepping(steps);
    });

    for frame in 0..u64::from(setup.rounds) {
        record_if_due(&mut machine);
        let state = machine.state_mut();
        if state.data.wants_save(&state.core) {
            RandomHost::expect_restored(machine.save().and_then(|save| machine.restore(&save)));
        }

        interfere(&mut machine);
        let stopped = machine.run_frame(frame * 4).len();
        machine.data_mut().log(format_args!("frame {frame} stopped {stopped}"));
        for instance in machine.instances().collect::<Vec<_>>() {
            let trace = machine.trace_of(instance).expect("it is alive");
            let instance = seen.number(instance);
            machine.data_mut().log(format_args!("{instance}{}", ScriptLocation(None, &trace)));
        }
    }
    machine.stop_recording().expect("memory takes any bytes");
    machine.reset();
    let state = machine.state_mut();
    let leaked = state.collect_all().map_or(usize::MAX, |()| state.strings.live_strings());
    state.data.finish(&state.core, leaked)
}

/// Logs a host call described by `event`. It then may interfere with the machine, and may fail.
fn host_function(call: &mut Call<RandomHost>, event: String) -> Result<(), HostError> {
    let instructions = call.stats().instructions;
    let trace = call.stack_trace();
    let function = Text::from(call.name());
    call.data_mut()
        .log(format_args!("{event} {function}{}", ScriptLocation(Some(instructions), &trace)));
    interfere(call);
    call.data_mut().maybe_fail()
}

/// Returns its string argument, which it reads only after it has had the chance to interfere with the machine.
fn echo(call: &mut Call<RandomHost>, text: TextArgument) -> Result<TextBuffer, HostError> {
    host_function(call, "echo".into())?;
    let mut result = call.text_buffer();
    result.extend_from_slice(call.text(text));
    Ok(result)
}

/// Makes the random host's next change to the machine, if one is due.
fn interfere(store: &mut Store<RandomHost>) {
    let Some(interference) = store.data_mut().next_interference() else {
        return;
    };
    let program = store.program().clone();
    let rng = &mut store.data_mut().rng;
    let function = rng.choose(program.bodies.iter().filter(|body| body.is_function()));
    let outcome = match (interference, function) {
        (Interference::Switch(native), _) => return store.state_mut().core.allow_native(native),
        (Interference::Debug, _) => {
            let state = store.state_mut();
            return state.data.debug(&mut state.core, &*state.program);
        }
        (Interference::Write, _) => write(store),
        (Interference::Reenter, Some(function)) => {
            reenter(store, &function.name, function.inputs())
        }
        (Interference::Override, Some(function)) if rng.one_in(3) => {
            format!("{:?}", store.remove_override(&function.name).is_ok())
        }
        (Interference::Override, Some(function)) => {
            let name = &function.name;
            let is_bound = store.bind(name, echo).is_ok()
                || bind(store, name, |_| ())
                || bind(store, name, |host| host.rng.int())
                || bind(store, name, |host| Text::from(host.rng.text()));
            format!("{} {is_bound}", Escaped(name))
        }
        (_, None) => return,
    };
    store.data_mut().log(format_args!("{interference:?} {outcome}"));
}

/// Kills an instance, changes the limit on call depth or fires a trigger, at random. Returns the outcome for the log.
fn write(store: &mut Store<RandomHost>) -> String {
    let instances = store.instances().collect::<Vec<_>>();
    let mut limits = store.limits();
    let rng = &mut store.data_mut().rng;
    match rng.below(8) {
        0 => format!("{:?}", rng.choose(instances).map(|instance| store.kill(instance))),
        1 => {
            limits.call_depth = rng.within(1..=40);
            store.set_limits(limits);
            format!("depth {}", limits.call_depth)
        }
        2..=4 => format!("{:?}", store.fire(Trigger::Init, "").ok()),
        _ => format!("{:?}", store.fire(Trigger::Click, "a").ok()),
    }
}

/// Calls the script function `name` with `inputs` random arguments. Returns the outcome for the log.
fn reenter(store: &mut Store<RandomHost>, name: &[u8], inputs: u32) -> String {
    let rng = &mut store.data_mut().rng;
    let mut argument =
        || if rng.one_in(4) { Value::from(rng.text()) } else { Value::from(rng.int()) };
    let arguments: Vec<_> = (0..inputs).map(|_| argument()).collect();
    let is_mismatch =
        |result: &Result<String, Error>| matches!(result, Err(Error::Signature { .. }));
    let mut result = store.call::<i32>(name, &arguments[..]).map(|int| int.to_string());
    if is_mismatch(&result) {
        result = store.call::<Text>(name, &arguments[..]).map(|text| format!("{text:?}"));
    }
    if is_mismatch(&result) {
        result = store.call::<()>(name, &arguments[..]).map(|()| "nothing".into());
    }
    format!("{} {}", Escaped(name), result.unwrap_or_else(|error| error.to_string()))
}

/// Overrides the function `name` with the first list of parameters that fits it. `answer` makes the override's result.
/// Returns whether any list fits.
fn bind<R: Answer<Call<RandomHost>> + 'static>(
    store: &mut Store<RandomHost>,
    name: &[u8],
    answer: fn(&mut RandomHost) -> R,
) -> bool {
    /// Tries to bind an override with each parenthesised list of parameters in turn, such as `(a: i32, b: Text)`, until
    /// one fits. Evaluates to whether one does.
    macro_rules! attempt {
        ($(($($parameter:ident: $ty:ty),*))*) => {
            $(store.bind(name, move |call: &mut Call<RandomHost>, $($parameter: $ty),*| {
                let event = format!("override {:?}", ($($parameter,)*));
                host_function(call, event).map(|()| answer(call.data_mut()))
            }).is_ok())||*
        };
    }
    attempt!(
        () (a: i32) (a: Text)
        (a: i32, b: i32) (a: i32, b: Text) (a: Text, b: i32) (a: i32, b: i32, c: i32)
    )
}

/// Starts a recording if the random host wants one now.
fn record_if_due(machine: &mut Machine<RandomHost>) {
    let state = machine.state_mut();
    if let Some(log) = state.data.log_to_record(&state.core) {
        machine.record(log).expect("no script is running");
    }
}
