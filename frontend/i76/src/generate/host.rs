//! The fuzzer's random host. It logs everything that it can observe, and interferes with the machine in every way that
//! the API allows.

use scriptlift_common::ScriptLocation;
use scriptlift_difftest::{Interference, Observation, RandomHost, Setup};
use scriptlift_runtime::{HostError, Module};

use crate::{Call, Machine, Program, Store, Watchdog};

/// Runs a module against the random host that `setup` describes, and returns what the host has observed.
pub(super) fn observe(module: &Module<Program>, setup: &Setup) -> Observation {
    let mut machine = match Machine::new(module, RandomHost::new(setup)) {
        Ok(machine) => machine,
        Err(error) => return Observation { log: error.to_string(), ..Observation::default() },
    };
    machine.set_limits(setup.limits());
    machine.state_mut().core.count_hits();
    record_if_due(&mut machine);
    machine.bind_default(host_function);
    machine.on_fault(|host, fault| host.on_fault(fault, ScriptLocation(None, fault.trace())));
    machine.on_turn(|host, turn| host.log(format_args!("{turn:?}")));
    machine.on_break(|stop| {
        if !stop.data().logs_stops() {
            return stop.set_stepping(false);
        }
        let values = format!("{:?}", stop.values(0));
        let place =
            ScriptLocation(Some(stop.stats().instructions), &stop.stack_trace()).to_string();
        let steps = stop.data_mut().on_break(values, place);
        stop.set_stepping(steps);
    });
    if setup.declares != 0 {
        machine.set_watchdog(Watchdog::Suspend);
    }

    for frame in 0..setup.rounds {
        record_if_due(&mut machine);
        let state = machine.state_mut();
        if state.data.wants_save(&state.core) {
            RandomHost::expect_restored(machine.save().and_then(|save| machine.restore(&save)));
        }

        interfere(&mut machine);
        let clock = frame as f32 * 0.75;
        let stopped = machine.run_frame(clock).len();
        let outcome = machine.outcome(clock);
        let cells = machine.cells();
        let line = format!("frame {frame} stopped {stopped} {outcome:?} {cells:?}");
        machine.data_mut().log(line);
        for instance in machine.instances().collect::<Vec<_>>() {
            let trace = machine.trace_of(instance).expect("it is alive");
            let slots = machine.state().instances[instance.index()].live_slots();
            let line = format!("{instance:?} {slots:?}{}", ScriptLocation(None, &trace));
            machine.data_mut().log(line);
        }
    }
    machine.stop_recording().expect("memory takes any bytes");
    let state = machine.state_mut();
    state.data.finish(&state.core, 0)
}

/// Implements every action and override: logs the call, may interfere with the machine, and then fails or returns a
/// random result.
fn host_function(call: &mut Call<RandomHost>) -> Result<i32, HostError> {
    let instructions = call.stats().instructions;
    let trace = call.stack_trace();
    let place = ScriptLocation(Some(instructions), &trace);
    let action = scriptlift_runtime::Text::from(call.name());
    let arguments = call.arguments();
    let cells = call.cells();
    let line = format!("{action} {arguments:?} {cells:?} {}{place}", call.is_slow());
    call.data_mut().log(line);
    interfere(call);
    let host = call.data_mut();
    host.maybe_fail().map(|()| host.rng.pick(&[0, 0, 0, 1, 1, 4]))
}

/// Makes the random host's next change to the machine, if one is due.
fn interfere(store: &mut Store<RandomHost>) {
    let Some(interference) = store.data_mut().next_interference() else {
        return;
    };
    match interference {
        Interference::Switch(native) => return store.state_mut().core.allow_native(native),
        Interference::Debug => {
            let state = store.state_mut();
            return state.data.debug(&mut state.core, &*state.program);
        }
        Interference::Write => write(store),
        Interference::Override if store.data_mut().rng.one_in(2) => rebind(store),
        Interference::Override if store.data_mut().rng.one_in(2) => {
            store.on_rand(|host| host.rng.int() as u16);
        }
        Interference::Override => {
            store.on_action(|host, event| host.log(format_args!("{event:?}")))
        }
        Interference::Reenter => {
            let instances: Vec<_> = store.instances().collect();
            let outcome = store
                .data_mut()
                .rng
                .choose(instances)
                .map(|instance| store.run_turn(instance).map_err(|error| error.to_string()));
            store.data_mut().log(format_args!("{outcome:?}"));
        }
    }
    store.data_mut().log(format_args!("{interference:?}"));
}

/// Overrides a random routine, or removes its override.
fn rebind(store: &mut Store<RandomHost>) {
    let program = store.program().clone();
    let Some(routine) = store.data_mut().rng.choose(program.routines()) else { return };
    // Not every routine can be overridden.
    let _ = if store.data_mut().rng.one_in(4) {
        store.remove_override(routine)
    } else {
        store.bind(routine, |call: &mut Call<RandomHost>| {
            let index = call.data_mut().rng.below(3);
            let value = call.data_mut().rng.int();
            call.set_argument(index, value);
            host_function(call)
        })
    };
}

/// Makes a random change: kills an instance, sets an option, seeds `rand` or writes a cell (a global int).
fn write(store: &mut Store<RandomHost>) {
    let instances = store.instances().collect::<Vec<_>>();
    let cells = store.cells().len();
    let rng = &mut store.data_mut().rng;
    let value = rng.int();
    match rng.below(12) {
        0 => {
            if let Some(instance) = rng.choose(instances) {
                store.kill(instance);
            }
        }
        1 => store.set_dec_adds(value % 2 == 0),
        2 => store.seed_rand(value as u32),
        3 => store.set_fault_ends_frame(value % 2 == 0),
        _ => {
            if let Some(cell) = rng.choose(0..cells) {
                store.cells_mut()[cell] = value;
            }
        }
    }
}

/// Starts a recording if the random host wants one now.
fn record_if_due(machine: &mut Machine<RandomHost>) {
    let state = machine.state_mut();
    if let Some(log) = state.data.log_to_record(&state.core) {
        machine.record(log).expect("no script is running");
    }
}
