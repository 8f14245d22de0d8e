//! The stand-in host, against which the command line runs missions. It runs four frames a second, and a random
//! generator answers the scripts' questions about the world.

use std::fmt;

use scriptlift_common::standin::{Faults, Output, Printer, RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, ScriptLocation};
use scriptlift_runtime::{HostError, Module};
use serde::{Deserialize, Serialize};

use crate::action::{Action, Kind};
use crate::{ActionEvent, Call, Error, InstanceState, Machine, Outcome, Program, Turn};

const DEFAULT_FRAMES: u64 = 1000;
const DEFAULT_SEED: u32 = 1;
const DEFAULT_RATE: u32 = 40;
const FRAME_SECONDS: f64 = 0.25;

/// The stand-in host's data.
struct World {
    printer: Printer,
    output: Output,
    rng_state: u32,
    /// The probability that a predicate holds, in 256ths.
    rate: u32,
    /// The index of the instance whose turn ended last.
    instance: usize,
    has_shown_slow: bool,
    totals: Totals,
}

/// The counts and the checksum on the last line of a digest.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    turns: u64,
    actions: u64,
    game_actions: u64,
    sum: u32,
}

/// The stand-in host's state in a save, from which a run can be resumed.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    frames: u64,
    /// The state of the random generator.
    rng_state: u32,
    has_faulted: bool,
    /// Whether the mission was won, or `None` if its end has not been noticed yet.
    is_won: Option<bool>,
    totals: Totals,
}

/// Runs a module against the stand-in host, which is the command line's substitute for the game, and prints its output
/// to `sink`.
pub(crate) fn run(
    module: &Module<Program>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    if options.call.is_some() {
        return Err(RunError::Unable("--call does not apply to Interstate '76".into()));
    }
    let mut printer = Printer::new(sink);
    let output = options.output;
    if let Err(error) = module.program().link() {
        if output == Output::Trace {
            printer.line(format_args!("X load abort"));
            printer.finish()?;
        }
        return Err(unable(error));
    }
    let (options, resumed) = &options.resumed::<Progress>(Program::NAME)?;
    let fresh = Progress {
        frames: 0,
        rng_state: options.seed.unwrap_or(DEFAULT_SEED),
        has_faulted: false,
        is_won: None,
        totals: Totals::default(),
    };
    let (earlier, Progress { mut frames, rng_state, has_faulted, mut is_won, totals }) =
        resumed.as_ref().map_or((0, fresh), |run| (run.instructions, run.host));
    let world = World {
        printer,
        output,
        rng_state,
        rate: options.rate.unwrap_or(DEFAULT_RATE),
        instance: 0,
        has_shown_slow: false,
        totals,
    };
    let mut machine = Machine::new(module, world).map_err(unable)?;
    if let Some(log) = &options.record {
        machine.record(log.clone())?;
    }
    let mut limits = machine.limits();
    limits.budget = options.budget_or(limits.budget);
    machine.set_limits(options.limits_over(limits));
    machine.set_fault_ends_frame(true);
    bind(&mut machine, options).map_err(unable)?;
    if let Some(run) = resumed {
        machine.restore(&run.machine)?;
    }
    machine.data_mut().has_shown_slow = machine.is_slow();

    let last = frames.saturating_add(options.frames.unwrap_or(DEFAULT_FRAMES));
    let mut faults = Faults::default();
    let mut shown_cells = machine.cells().to_vec();
    let is_tracing = matches!(output, Output::Trace | Output::Contract);
    while frames < last && !has_faulted && faults.count() == 0 {
        let clock = f64::from(options.clock) + FRAME_SECONDS * frames as f64;
        let ended = match machine.outcome(clock as f32) {
            Some(end) if is_won.is_none() => Some(end == Outcome::Won),
            _ => None,
        };
        is_won = is_won.or(ended);
        if is_tracing {
            let printer = &mut machine.data_mut().printer;
            printer.line(format_args!("F {frames} {clock:?}"));
            if let Some(end) = ended {
                printer.line(format_args!("E {}", u8::from(end)));
            }
        }
        for fault in machine.run_frame(clock as f32) {
            faults.add(&fault);
            if output != Output::Plain {
                let World { printer, instance, .. } = machine.data_mut();
                let position = fault.position().unwrap_or_default() as i32;
                printer.line(format_args!("X {instance} {position} {}", fault.kind()));
            }
        }
        if is_tracing && machine.cells() != shown_cells {
            shown_cells.copy_from_slice(machine.cells());
            machine.data_mut().printer.line(format_args!("C{}", Numbers(&shown_cells)));
        }
        machine.data_mut().printer.check()?;
        frames += 1;
    }

    let stats = machine.stats();
    let profile = machine.profile();
    let live = machine.instances().count();
    shown_cells.copy_from_slice(machine.cells());
    let World { rng_state, totals, .. } = machine.data();
    let all = earlier.wrapping_add(stats.instructions);
    let progress = Progress {
        frames,
        rng_state: *rng_state,
        has_faulted: has_faulted || faults.count() > 0,
        is_won,
        totals: *totals,
    };
    let save = options.save(Program::NAME, all, progress, || machine.save())?;
    machine.stop_recording()?;
    let World { mut printer, totals, .. } = machine.into_data();
    if output == Output::Digest {
        let Totals { turns, actions, game_actions, sum } = totals;
        printer.line(format_args!("C{}", Numbers(&shown_cells)));
        printer.line(format_args!(
            "T frames={frames} turns={turns} instructions={all} actions={actions} \
             game={game_actions} live={live} sum={sum}"
        ));
    }
    printer.finish()?;
    let ending = match is_won {
        Some(true) => ", mission won",
        Some(false) => ", mission lost",
        None => "",
    };
    let summary = format!("frames {frames}, machines left {live}{ending}");
    Ok(RunReport { summary, faults, stats, profile, save, ..RunReport::default() })
}

/// Converts a machine's error to the error which says that the run cannot be made.
fn unable(error: Error) -> RunError {
    RunError::Unable(error.to_string())
}

/// Binds all of the game's actions, and the callbacks that the chosen output needs.
fn bind(
    machine: &mut Machine<World>,
    &RunOptions { output, saves, .. }: &RunOptions,
) -> Result<(), Error> {
    for action in Action::all() {
        match (action.name(), action.kind()) {
            ("test" | "isLit", _) => answer(machine, action, |_| 0)?,
            ("isEqualId", _) => {
                answer(machine, action, |call| {
                    (call.arguments()[0] == call.arguments()[1]).into()
                })?;
            }
            ("isAirborne", _) => answer(machine, action, |call| call.data_mut().holds() * 4)?,
            (_, Kind::Predicate) => answer(machine, action, |call| call.data_mut().holds())?,
            (_, Kind::Finder) => answer(machine, action, |call| call.data_mut().draw() as i32 % 8)?,
            (name, Kind::Order | Kind::End(_)) => machine.bind(name, show_call)?,
            _ => {}
        }
    }
    // A comparison of engines must test the code that a game would run, which reports no actions.
    if saves || matches!(output, Output::Trace | Output::Digest) {
        machine.on_action(World::action);
    }
    if saves || output != Output::Plain {
        machine.on_turn(World::turn);
    }
    Ok(())
}

/// Binds an action that has a result to a function that traces the call and returns the result of `answer`.
fn answer(
    machine: &mut Machine<World>,
    action: Action,
    answer: impl Fn(&mut Call<World>) -> i32 + Send + Sync + 'static,
) -> Result<(), Error> {
    machine
        .bind(action.name(), move |call: &mut Call<World>| show_call(call).map(|()| answer(call)))
}

/// Prints a line about a host call if engines are being compared.
#[inline]
fn show_call(call: &mut Call<World>) -> Result<(), HostError> {
    /// Prints the instance, the callee, the arguments, the instruction count and the call stack. It is out of line so
    /// that a timed run stays fast. Fails if the output cannot be written.
    #[cold]
    fn show(call: &mut Call<World>) -> Result<(), HostError> {
        let instructions = call.stats().instructions;
        let trace = call.stack_trace();
        let instance = call.instance().index();
        let arguments = Numbers(call.arguments());
        let place = ScriptLocation(Some(instructions), &trace);
        let line =
            format!("A {instance} {}{arguments}{place}", scriptlift_runtime::Escaped(call.name()));
        call.data_mut().printer.line(format_args!("{line}"));
        call.data().printer.stop_if_failed()
    }
    if call.data().output == Output::Contract { show(call) } else { Ok(()) }
}

impl World {
    /// Returns the random generator's next 8-bit number.
    fn draw(&mut self) -> u32 {
        self.rng_state = self.rng_state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.rng_state >> 24
    }

    /// Returns a predicate's random answer, which is 1 or 0.
    fn holds(&mut self) -> i32 {
        (self.draw() < self.rate).into()
    }

    /// Counts a finished action, and prints its line in a trace. One that the host has performed also goes into the
    /// digest's checksum, with its arguments.
    fn action(&mut self, event: &ActionEvent<'_>) {
        let ActionEvent { instance, position, name, arguments, flag, written, .. } = event;
        let totals = &mut self.totals;
        totals.actions += 1;
        if !event.is_language {
            totals.game_actions += 1;
            for &word in [event.number as i32].iter().chain(*arguments) {
                totals.sum = totals.sum.wrapping_mul(31).wrapping_add_signed(word);
            }
        }
        if self.output == Output::Trace {
            let arguments = Numbers(arguments);
            let written = Numbers(written.as_slice());
            let instance = instance.index();
            self.printer
                .line(format_args!("A {instance} {position} {name}{arguments} = {flag}{written}"));
        }
    }

    /// Counts a finished turn, which is one instance's execution until it yields or stops. In a trace, prints `W` for
    /// the first slow turn, `Y` if the instance will go on, and `R` if it has ended.
    fn turn(&mut self, turn: &Turn) {
        let instance = turn.instance.index();
        let position = turn.position as i32;
        let count = turn.instructions;
        self.instance = instance;
        self.totals.turns += 1;
        if matches!(self.output, Output::Plain | Output::Digest) {
            return;
        }
        if turn.is_slow && !std::mem::replace(&mut self.has_shown_slow, true) {
            self.printer.line(format_args!("W"));
        }
        match turn.state {
            InstanceState::Ready | InstanceState::Interrupted => {
                self.printer.line(format_args!("Y {instance} {position} {count}"));
            }
            InstanceState::Ended => self.printer.line(format_args!("R {instance} {count}")),
            InstanceState::Faulted => {}
        }
    }
}

/// Displays numbers, each after a space.
struct Numbers<'a>(&'a [i32]);

impl fmt::Display for Numbers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for number in self.0 {
            write!(f, " {number}")?;
        }
        Ok(())
    }
}
