//! The stand-in host that `scriptlift run` uses, and its trace. The corpus's expected outputs were made with it.

mod shown;
mod stubs;

use hashbrown::HashMap;
use scriptlift_common::standin::{
    Faults, Output, Printer, RunError, RunOptions, RunReport, Sink, Word,
};
use scriptlift_common::{Frontend, ScriptLocation};
use scriptlift_runtime::{Escaped, HostError, Module};
use serde::{Deserialize, Serialize};

pub(crate) use self::shown::Shown;
use self::stubs::{Guesses, SavedStubs, Stubs};
use crate::world::LOOP_GUARD;
use crate::{Call, Error, Fault, FaultKind, Function, Machine, Object, Program, Store, Value};

/// The most ticks that a run lasts by default.
const TICKS: u64 = 10_000;

/// The stand-in host's own data in the machine.
struct Host {
    printer: Printer,
    output: Output,
    /// The errors that have killed a thread.
    faults: Faults,
    /// The errors after which their thread has continued.
    errors: Faults,
    /// The number of entities that have been spawned.
    entities: u64,
    stubs: Option<Stubs>,
    guesses: Guesses,
}

impl Host {
    /// Creates the host's data, without stubs. It writes the kind of trace that `output` names to `sink`.
    fn new(sink: Sink, output: Output) -> Self {
        let (faults, errors, guesses) = Default::default();
        Self {
            printer: Printer::new(sink),
            output,
            faults,
            errors,
            entities: 0,
            stubs: None,
            guesses,
        }
    }
}

/// The stand-in host's part of a saved run.
#[derive(Serialize, Deserialize)]
struct Progress {
    is_over: bool,
    entities: u64,
    stubs: Option<SavedStubs>,
}

/// Runs a program under the stand-in host, and writes its output to `sink`. It resumes a save, or starts the autoexec
/// functions and those that `options` choose. It then runs ticks until the scripts are idle or the number of ticks is
/// reached.
pub(crate) fn run(
    module: &Module<Program>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    let program = module.program();
    let output = options.output;
    let (options, resumed) = &options.resumed::<Progress>(Program::NAME)?;
    let first_call = if resumed.is_some() { None } else { first_call(program, options)? };
    let mut machine = Machine::new(module, Host::new(sink, output));
    if let Some(log) = &options.record {
        machine.record(log.clone())?;
    }
    prepare(&mut machine, options);
    let mut notes: Vec<_> = program.problems().iter().map(ToString::to_string).collect();
    if options.stubs {
        stubs::install(&mut machine, options);
    } else {
        notes.extend(missing_builtins(&machine));
    }

    let mut earlier = 0;
    let mut is_over = false;
    if let Some(run) = resumed {
        machine.restore(&run.machine)?;
        earlier = run.instructions;
        is_over = run.host.is_over;
        machine.data_mut().entities = run.host.entities;
        if let Some(stubs) = run.host.stubs {
            machine.data_mut().stubs = Some(Stubs::restore(stubs));
        }
    } else {
        let level = machine.level();
        for &function in program.autoexec() {
            start(&mut machine, function, level, &[]);
        }
        match first_call {
            Some((function, arguments)) => start(&mut machine, function, level, &arguments),
            None => stubs::start_exports(&mut machine),
        }
    }

    let last = machine.ticks().saturating_add(options.frames.unwrap_or(TICKS));
    while !is_over && machine.ticks() < last {
        // A fault has been reported where it happened.
        let _ = machine.tick();
        machine.data_mut().printer.check()?;
        if options.stubs {
            stubs::notify_some(&mut machine);
        }
        is_over = machine.is_idle() && (!options.stubs || machine.thread_count() == 0);
    }

    let stats = machine.stats();
    let profile = machine.profile();
    let ticks = machine.ticks();
    let errors = machine.errors();
    let live = machine.thread_count();
    let reached = stubs::reached(&machine);
    let host = machine.data();
    let instructions = earlier.wrapping_add(stats.instructions);
    let progress =
        Progress { is_over, entities: host.entities, stubs: host.stubs.as_ref().map(Stubs::save) };
    let save = options.save(Program::NAME, instructions, progress, || machine.save())?;
    machine.stop_recording()?;
    let mut host = machine.into_data();
    if output != Output::Plain {
        host.printer.line(format_args!(
            "!end ticks={ticks} instructions={instructions} errors={errors} live={live}"
        ));
    }
    host.printer.finish()?;
    let summary = format!("{ticks} ticks, threads left {live}, errors {errors}");
    Ok(RunReport {
        summary,
        faults: host.faults,
        passed_over: host.errors,
        stats,
        profile,
        notes,
        reached,
        save,
    })
}

/// Returns a note for each builtin that nobody supplies. If the call only has too many arguments for a script function,
/// the note says so.
fn missing_builtins(store: &Store<Host>) -> Vec<String> {
    let mut overfull_calls = HashMap::new();
    for shadowing in store.program().shadowings() {
        if let Some(namesake) = shadowing.namesake() {
            let note = format!("{} in {}: {namesake}", shadowing.import, shadowing.module);
            overfull_calls.entry(shadowing.import).or_insert(note);
        }
    }
    let note = |import| {
        overfull_calls.remove(import).unwrap_or_else(|| format!("missing builtin {import}"))
    };
    store.unbound().map(note).collect()
}

/// Returns the function that the run starts with, and its arguments, or `None` if it starts every export.
fn first_call(
    program: &Program,
    options: &RunOptions,
) -> Result<Option<(Function, Vec<Value>)>, RunError> {
    let (name, encoded, arguments) = match &options.call {
        Some((name, arguments)) => (name.typed.trim(), name.encoded.trim_ascii(), &arguments[..]),
        None if options.stubs => return Ok(None),
        None => ("main", &b"main"[..], &[][..]),
    };
    let hint = if options.call.is_none() {
        "; name another with --call, or start them all with --stubs"
    } else {
        ""
    };
    let function = program
        .function(encoded)
        .ok_or_else(|| RunError::Unable(format!("there is no function {name:?}{hint}")))?;
    let value = |Word { typed: text, encoded }: &Word| {
        let float = || text.parse().ok().filter(|float: &f32| float.is_finite()).map(Value::Float);
        text.parse().ok().map(Value::Int).or_else(float).unwrap_or_else(|| encoded.clone().into())
    };
    Ok(Some((function, arguments.iter().map(value).collect())))
}

/// Sets the machine's limits from the options, and binds the callbacks and the three builtins that every run has.
fn prepare(machine: &mut Machine<Host>, options: &RunOptions) {
    let guard = options.budget_or(Some(LOOP_GUARD));
    let mut limits = machine.limits();
    // The guard does not see a script that recurses or starts threads for ever, so a guard that the user
    // has chosen has a budget to match.
    if options.budget.is_some() {
        limits.budget = guard.map(|jumps| {
            if options.stubs {
                jumps.saturating_mul(100).max(100_000)
            } else {
                jumps.saturating_mul(1000).max(limits.budget.unwrap_or_default())
            }
        });
    }
    machine.set_limits(options.limits_over(limits));
    machine.set_loop_guard(guard);
    machine.set_seed(options.seed.unwrap_or(1));
    machine.on_error(on_error);
    machine.on_print(|host, text| match host.output {
        Output::Plain | Output::Trace => host.printer.bytes(text),
        Output::Contract => host.printer.line(format_args!("print {}", Escaped(text))),
        Output::Digest => {}
    });
    machine.bind("spawn", |call: &mut Call<Host>| {
        let entity = spawn(call);
        logged(call, entity.into())
    });
    machine.bind_method("getentitynumber", |call: &mut Call<Host>, entity: Object| {
        let number = call.entity_number(entity).map(|number| number as i32);
        logged(call, number.into())
    });
    machine.bind_method("delete", |call: &mut Call<Host>, entity: Object| {
        let result = logged(call, Value::Undefined);
        call.notify(entity, "death", ())?;
        call.remove_entity(entity);
        result
    });
}

/// Counts a script's error, and prints it if the kind of output includes errors.
fn on_error(host: &mut Host, fault: &Fault) {
    if fault.kind() == FaultKind::Memory {
        host.printer.heap_limit_met(host.output);
    }
    if fault.kind().is_fatal() {
        host.faults.add(fault);
    } else {
        host.errors.add(fault);
    }
    match (host.output, fault.trace().frames().next()) {
        (Output::Contract, _) => host.printer.line(format_args!(
            "!error {}: {}{}",
            fault.kind(),
            fault.explanation().unwrap_or_default(),
            ScriptLocation(None, fault.trace())
        )),
        (Output::Trace, Some(frame)) => {
            // A function of another module is named without its path.
            let start = frame
                .function
                .windows(2)
                .position(|pair| pair == b"::")
                .map_or(0, |colons| colons + 2);
            host.printer.line(format_args!(
                "!error {} {}",
                Escaped(&frame.function[start..]),
                frame.position
            ));
        }
        _ => {}
    }
}

/// Starts a thread, and notes a failure to do so. A fault in the thread has already been reported where it happened.
fn start(store: &mut Store<Host>, function: Function, receiver: Object, arguments: &[Value]) {
    if let Err(error @ Error::TooMany(_)) = store.start(function, receiver, arguments) {
        store.data_mut().faults.add_error(&error);
    }
}

/// Creates an entity with the next unused number.
fn spawn(store: &mut Store<Host>) -> Object {
    store.data_mut().entities += 1;
    let number = store.data().entities - 1;
    store.new_entity(number)
}

/// Prints a builtin's call, if the kind of output includes calls, and returns its result.
fn logged(call: &mut Call<Host>, result: Value) -> Result<Value, HostError> {
    let Host { output, ref stubs, .. } = *call.data();
    if output == Output::Contract || output == Output::Trace && stubs.is_some() {
        let receiver = call.is_method().then(|| format!("{} ", Shown(call, &[call.receiver()], 0)));
        let arguments: Vec<_> = call.arguments().collect();
        let arguments = Shown(call, &arguments, 1);
        let shown = Shown(call, std::slice::from_ref(&result), 1);
        let mut line = format!(
            "!call {}{}({arguments}) = {shown}",
            receiver.unwrap_or_default(),
            Escaped(call.name())
        );
        if output == Output::Contract {
            line +=
                &ScriptLocation(Some(call.stats().instructions), &call.stack_trace()).to_string();
        }
        call.data_mut().printer.line(format_args!("{line}"));
    }
    Ok(result)
}
