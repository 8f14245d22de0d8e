//! The stand-in host, against which the command line runs scripts. Every native exists and fills its arguments with
//! random values, and every fourth frame brings an event.

mod events;
mod world;

use scriptlift_common::standin::{Faults, Output, RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, ScriptLocation};
use scriptlift_runtime::{Escaped, HostError, Module};

use self::events::Literals;
pub(crate) use self::world::Shown;
use self::world::World;
use crate::fault::STRINGS;
use crate::{
    Call, Declaration, Error, FaultKind, Instance, InstanceState, Machine, Native, Program,
    Progress, Value,
};

const DEFAULT_FRAMES: u64 = 200;
/// The duration in seconds that is reported for each frame. Waits count frames instead.
const FRAME_SECONDS: f32 = 0.04;

/// The imports that wait.
const LATENT: [&str; 19] = [
    "sync",
    "UISync",
    "Sleep",
    "GameSleep",
    "Hold",
    "ProcessEvents",
    "WaitForAnimEnd",
    "lshWaitForAnimEnd",
    "CameraWaitForPlayFinish",
    "WaitForCameraMotionEnd",
    "WaitForMusicEnd1",
    "WaitForMusicEnd2",
    "WaitForSoundToLoad",
    "WaitFor3DSoundToLoad",
    "MovePoint",
    "Rotate",
    "RotatePath",
    "FollowPath",
    "ChangeWeather",
];

/// Returns whether a host function is one of the game's imports that suspend their script.
fn is_latent(native: &Native) -> bool {
    !native.is_method() && LATENT.iter().any(|name| name.as_bytes() == native.name())
}

/// Returns the stand-in host's declaration of a native. Only those in [`LATENT`] wait, and any native may write any
/// argument.
pub(crate) fn declaration(native: &Native) -> Declaration {
    if is_latent(native) { Declaration::default() } else { Declaration::default().never_waits() }
}

/// Runs one instance of a module against the stand-in host, and prints its output to `sink`.
pub(crate) fn run(
    module: &Module<Program>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    if options.call.is_some() {
        return Err(RunError::Unable("--call does not apply to Pathologic".into()));
    }
    let (options, resumed) = &options.resumed::<world::Progress>(Program::NAME)?;
    let mut machine = Machine::new(module, World::new(sink, options));
    if let Some(log) = &options.record {
        machine.record(log.clone())?;
    }
    let mut limits = machine.limits();
    limits.budget = options.budget_or(limits.budget);
    machine.set_limits(options.limits_over(limits));
    machine.bind_default(native);
    machine.on_has_method(|call, object, name, count| {
        call.data_mut().count_call()?;
        let exists = call.data_mut().draw() % 4 != 0;
        log(call, |_| format!("exist #{} {name:?} {count} {exists}", object.id()));
        Ok(exists)
    });
    let instance = machine.spawn().map_err(|error| RunError::Unable(error.to_string()))?;

    let literals = Literals::new(module.program());
    let mut faults = Faults::default();
    let mut frames = 0;
    let mut earlier = 0;
    let mut ended = None;
    if let Some(run) = resumed {
        machine.restore(&run.machine)?;
        machine.data_mut().resume(&run.host);
        earlier = run.instructions;
        frames = run.host.frames;
        ended = ["budget", "done", "calls", "fault"]
            .into_iter()
            .find(|&end| run.host.end.as_deref() == Some(end));
    }
    let last = frames.saturating_add(options.frames.unwrap_or(DEFAULT_FRAMES));
    let end = loop {
        if let Some(end) = ended {
            break end;
        }
        if frames == last {
            break "frames";
        }
        let outcome = frame(&mut machine, instance, frames, &literals);
        frames += 1;
        let world = machine.data_mut();
        world.printer.check()?;
        match outcome {
            Ok(InstanceState::Waiting) => {}
            Ok(InstanceState::Ready) => break "budget",
            Ok(_) => break "done",
            Err(_) if world.is_out_of_calls => break "calls",
            Err(Error::Fault(fault)) => {
                if fault.kind() == FaultKind::Memory {
                    world.printer.heap_limit_met(world.output);
                }
                let place = world.place(fault.trace());
                world.line(format_args!(
                    "fault {} {}{place}",
                    fault.kind(),
                    fault.position().unwrap_or(0)
                ));
                faults.add(&fault);
                break "fault";
            }
            // The handlers that never return have piled up to a limit.
            Err(error) => {
                if matches!(error, Error::TooMany(STRINGS)) {
                    world.printer.heap_limit_met(world.output);
                }
                let position =
                    machine.trace_of(instance).and_then(|t| Some(t.frames().next()?.position));
                machine.data_mut().line(format_args!("fault limit {}", position.unwrap_or(0)));
                faults.add_error(&error);
                break "fault";
            }
        }
    };

    let stats = machine.stats();
    let profile = machine.profile();
    let state = machine.state();
    let executed = earlier.wrapping_add(stats.instructions);
    let progress = machine.data().progress(frames, Some(end).filter(|&end| end != "frames"));
    let save = options.save(Program::NAME, executed, progress, || machine.save())?;
    let globals: Vec<_> = state
        .instances
        .iter()
        .take(1)
        .flat_map(|instance_data| &instance_data.globals)
        .map(|&slot| state.value(slot))
        .collect();
    machine.stop_recording()?;
    let mut world = machine.into_data();
    if matches!(end, "done" | "frames") {
        world.line(format_args!("globals({})", Shown(&globals)));
    }
    world.line(format_args!("end {end}"));
    let World { mut printer, calls, events, lines, hash, .. } = world;
    if options.output == Output::Digest {
        printer.line(format_args!(
            "{end}\t{frames}\t{calls}\t{events}\t{executed}\t{lines}\t{hash:016x}"
        ));
    }
    printer.finish()?;
    let summary = format!("end {end}, frames {frames}, calls {calls}, events {events}");
    Ok(RunReport { summary, faults, stats, profile, save, ..RunReport::default() })
}

/// Runs the instance for one frame, sends it an event if one is due, and returns its state.
fn frame(
    machine: &mut Machine<World>,
    instance: Instance,
    frame: u64,
    literals: &Literals,
) -> Result<InstanceState, Error> {
    let world = machine.data_mut();
    world.frame = frame;
    world.line(format_args!("frame {frame}"));
    if machine.run(instance, FRAME_SECONDS)? == InstanceState::Waiting && frame % 4 == 3 {
        events::send(machine, instance, literals)?;
    }
    Ok(machine.state_of(instance))
}

/// Implements every native: logs the call, waits some frames if the native is one that waits, and fills in its
/// arguments.
fn native(call: &mut Call<World>) -> Result<Progress, HostError> {
    let native = call.native().expect("only natives are bound");
    let name = native.name();
    let is_import = !native.is_method();
    let is_random = matches!(name, b"rand" | b"irand");
    let is_trace = is_import && name == b"Trace";
    let least_wait = is_latent(native).then_some(if name == b"ProcessEvents" { 150 } else { 1 });
    match call.poll() {
        Some(poll) if call.data().frame < poll.state => return Ok(Progress::Wait(poll.state)),
        Some(_) => log(call, |call| format!("resume {}", name_of(call))),
        None => {
            call.data_mut().count_call()?;
            log(call, |call| {
                let receiver = call.receiver().map(|object| format!("#{}.", object.id()));
                format!(
                    "call {}{}({})",
                    receiver.unwrap_or_default(),
                    name_of(call),
                    Shown(&values(call))
                )
            });
            if is_trace && call.data().output == Output::Plain {
                let values = values(call);
                call.data_mut().print(&values);
            }
            if let Some(frames) = least_wait {
                let world = call.data_mut();
                return Ok(Progress::Wait(world.frame + frames + u64::from(world.draw() % 3)));
            }
        }
    }
    fill(call, is_random);
    call.data().printer.stop_if_failed().map(|()| Progress::Done)
}

/// Writes random values to the arguments that are bools or have their type's default value. If `is_random` is true, the
/// first argument is always written.
fn fill(call: &mut Call<World>, is_random: bool) {
    for (index, argument) in call.arguments().enumerate() {
        let old = call.get(argument);
        let roll = call.data_mut().draw();
        let is_drawn = is_random && index == 0;
        let is_blank = match old {
            Value::Bool(_) => true,
            Value::Int(int) => int == 0,
            Value::Float(float) => float == 0.0,
            Value::String(ref text) => text.is_empty(),
            Value::Object(object) => object.is_none(),
            Value::Vector(vector) => vector == [0.0; 3],
        };
        if is_drawn && matches!(old, Value::Float(_)) {
            call.set(argument, (roll % 256) as f32 / 256.0);
        } else if is_drawn || is_blank {
            let random_value = call.data_mut().random_value(old.ty(), roll);
            call.set(argument, random_value);
        }
    }
}

/// Returns the name of the host function that is being called, escaped for a trace.
fn name_of(call: &Call<World>) -> Escaped<'_> {
    Escaped(call.name())
}

/// Returns the values of the call's arguments, without a method's receiver.
fn values(call: &Call<World>) -> Vec<Value> {
    call.arguments().map(|argument| call.get(argument)).collect()
}

/// Adds a line about a host call to the trace, if one is being made.
fn log(call: &mut Call<World>, line: impl FnOnce(&Call<World>) -> String) {
    let line = match call.data().output {
        Output::Plain if !call.data().hashes => return,
        Output::Contract => {
            line(call)
                + &ScriptLocation(Some(call.stats().instructions), &call.stack_trace()).to_string()
        }
        _ => line(call),
    };
    call.data_mut().line(format_args!("{line}"));
}
