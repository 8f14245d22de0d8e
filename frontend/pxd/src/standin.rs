//! The stand-in host, against which the command line runs scripts. It imitates the demo of the PxdScript tutorial, with
//! a clock of 16 ms a frame.

use std::fmt::Display;

use scriptlift_common::listing::Quoted;
use scriptlift_common::standin::{Faults, Output, Printer, RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, ScriptLocation};
use scriptlift_runtime::{Escaped, HostError, Module, Recovery, Text};

use crate::{Call, Fault, FaultKind, InstanceState, Machine, Program, Target, Turn};

const DEFAULT_FRAMES: u64 = 1000;
const FRAME_MS: u64 = 16;

/// The stand-in host's data.
struct World {
    printer: Printer,
    output: Output,
    frame: u64,
    /// Whether the trace has a line for this frame yet.
    frame_is_announced: bool,
    turns: u64,
}

/// Runs a module against the stand-in host, and prints its output to `sink`.
pub(crate) fn run(
    module: &Module<Program>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    if options.call.is_some() {
        return Err(RunError::Unable("--call does not apply to PxdScript".into()));
    }
    let (options, resumed) = &options.resumed::<(u64, u64)>(Program::NAME)?;
    let (earlier, (first, turns)) =
        resumed.as_ref().map_or((0, (0, 0)), |run| (run.instructions, run.host));
    let printer = Printer::new(sink);
    let output = options.output;
    let world = World { printer, output, frame: 0, frame_is_announced: false, turns };
    let mut machine = Machine::new(module, world);
    if let Some(log) = &options.record {
        machine.record(log.clone())?;
    }
    let mut limits = machine.limits();
    // The user's budget is the length of a turn, which the limit on work must leave room for.
    limits.budget =
        options.budget_or(limits.budget).map(|turn| turn.max(limits.budget.unwrap_or(0)));
    machine.set_limits(options.limits_over(limits));
    if options.budget.is_some() {
        machine.set_turn_length(options.budget_or(None));
    }
    machine.on_setint(setint);
    if output != Output::Plain || options.saves {
        machine.on_turn(World::turn);
    }
    if output != Output::Plain {
        machine.on_fault(World::fault);
    }
    if let Some(run) = resumed {
        machine.restore(&run.machine)?;
    }

    let mut frames = first;
    let mut faults = Faults::default();
    let last = first.saturating_add(options.frames.unwrap_or(DEFAULT_FRAMES));
    while frames < last && machine.instances().next().is_some() {
        let world = machine.data_mut();
        world.frame = frames;
        world.frame_is_announced = false;
        for fault in &machine.run_frame(frames.wrapping_mul(FRAME_MS)) {
            faults.add(fault);
        }
        machine.data_mut().printer.check()?;
        frames += 1;
    }

    let stats = machine.stats();
    let profile = machine.profile();
    let live = machine.instances().count();
    let instructions = earlier.wrapping_add(stats.instructions);
    let save = options
        .save(Program::NAME, instructions, (frames, machine.data().turns), || machine.save())?;
    machine.stop_recording()?;
    let World { mut printer, turns, .. } = machine.into_data();
    if output != Output::Plain {
        printer.line(format_args!(
            "end frames={frames} slices={turns} instructions={instructions} live={live}"
        ));
    }
    printer.finish()?;
    Ok(RunReport {
        summary: format!("frames {frames}, instances left {live}"),
        faults,
        stats,
        profile,
        save,
        ..RunReport::default()
    })
}

/// Handles a `setint`, by which a script sets a property in the game. Plain output prints only the player's properties
/// 0, 1 and 2, as `hp:`, `score:` and the text of `name`. Every other output has a line for each call. Fails if the
/// output cannot be written. `number` says which property is set to `value`.
fn setint(
    call: &mut Call<World>,
    target: Target,
    name: Text,
    number: i32,
    value: i32,
) -> Result<(), HostError> {
    let is_exact = call.data().output == Output::Contract;
    let place = is_exact
        .then(|| ScriptLocation(Some(call.stats().instructions), &call.stack_trace()).to_string());
    let world = call.data_mut();
    match (world.output, target, number) {
        (Output::Plain, Target::Player, 0) => world.printer.line(format_args!("hp: {value}")),
        (Output::Plain, Target::Player, 1) => world.printer.line(format_args!("score: {value}")),
        (Output::Plain, Target::Player, 2) => {
            world.printer.bytes(&name);
            world.printer.bytes(b"\n");
        }
        (Output::Plain, ..) => {}
        _ => {
            let kind = ["mdl", "particle", "ply", "light", "cam"][target as usize];
            world.announce_frame();
            let name = Quoted(&name);
            let place = place.unwrap_or_default();
            world.printer.line(format_args!("setint {kind} {number} {value} {name}{place}"));
        }
    }
    call.data().printer.stop_if_failed()
}

impl World {
    /// Returns whether the output has a line for every frame and for each instance's turn in it.
    fn is_tracing(&self) -> bool {
        matches!(self.output, Output::Trace | Output::Contract)
    }

    /// Returns `place` as text when engines are compared, and otherwise an empty string.
    fn place(&self, place: impl Display) -> String {
        if self.output == Output::Contract { place.to_string() } else { String::new() }
    }

    /// Prints the current frame's line in the trace, unless it has been printed.
    fn announce_frame(&mut self) {
        if self.is_tracing() && !std::mem::replace(&mut self.frame_is_announced, true) {
            let frame = self.frame;
            let time = self.frame.wrapping_mul(FRAME_MS);
            self.printer.line(format_args!("frame {frame} {time}"));
        }
    }

    /// Counts a finished turn, which is one instance's share of a frame, and prints its `slice` line in a trace.
    fn turn(&mut self, turn: &Turn<'_>) {
        self.turns = self.turns.wrapping_add(1);
        if !self.is_tracing() {
            return;
        }
        self.announce_frame();
        let state = match turn.state {
            InstanceState::Ready => "budget".into(),
            InstanceState::Asleep(wake) => format!("sleep {}", wake as i64),
            InstanceState::Waiting => "sleep 0".into(),
            InstanceState::Ended => "done".into(),
            InstanceState::Faulted => "fault".to_owned(),
        };
        let Turn { instructions, position, depth, stack_pointer, .. } = turn;
        let place = self.place(format_args!("\tin {} at {position}", Escaped(turn.function)));
        self.printer.line(format_args!(
            "slice {} n={instructions} pc={position} depth={depth} sp={stack_pointer} \
             {state}{place}",
            Escaped(turn.program),
        ));
    }

    /// Acts as the error policy: prints the fault, and always stops its instance.
    fn fault(&mut self, fault: &Fault) -> Recovery {
        if fault.kind() == FaultKind::Memory {
            self.printer.heap_limit_met(self.output);
        }
        self.announce_frame();
        let site =
            fault.trace().frames().next().map(|frame| format!(" in {frame}")).unwrap_or_default();
        let explanation = fault.explanation().unwrap_or_default();
        let place =
            self.place(format_args!("\t{explanation}{}", ScriptLocation(None, fault.trace())));
        self.printer.line(format_args!("fault {}{site}{place}", fault.kind()));
        Recovery::Fail
    }
}
