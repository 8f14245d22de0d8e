//! What `run` and `replay` say about the engine's work: the summary's end, the profile, and `--stats`.

use std::time::Duration;

use scriptlift::tools::Outcome;
use scriptlift::{CompileReport, FunctionProfile, Stats};
use serde_json::json;

use super::input::Input;
use super::output::{note, percent};

/// The most rows of a profile that are shown.
const PROFILE_ROWS: usize = 20;

/// Warns if a function has been left to the interpreter for a reason that `inspect` cannot know.
pub(super) fn warn_of_refusals(input: &Input<'_>, compiled: &CompileReport) {
    let mut refused = compiled.refused.iter();
    if let Some(refusal) = refused.find(|refusal| refusal.is_bug || refusal.is_unavailable) {
        let function = input.codec.readable(&refusal.function);
        note(format_args!("warning: {function}: {}", refusal.reason));
    }
}

/// Returns the end of a summary line: the instructions, the functions in each engine, and the time.
pub(super) fn counts<R>(stats: &Stats, outcome: &Outcome<R>) -> String {
    let CompileReport { compiled, precompiled, refused, .. } = &outcome.compiled;
    let ahead =
        if *precompiled > 0 { format!(", ahead of time {precompiled}") } else { String::new() };
    format!(
        "instructions {} ({} native), functions compiled {compiled}{ahead}, \
         left to the interpreter {}, {:.1} ms",
        stats.instructions,
        percent(stats.native_instructions, stats.instructions),
        refused.len(),
        milliseconds(outcome.time),
    )
}

/// Prints the table for `--profile` on standard error: the hottest functions, each with its instructions, its share of
/// native code, and its side exits. `profile` must be sorted hottest first.
pub(super) fn print_profile(input: &Input<'_>, profile: &[FunctionProfile]) {
    let total = profile.iter().map(|row| row.stats.instructions).sum();
    note(format_args!(
        "{:>14} {:>6} {:>6} {:>6}  {:<32} exits",
        "instructions", "share", "engine", "native", "function"
    ));
    for FunctionProfile { name, stats, .. } in profile.iter().take(PROFILE_ROWS) {
        let all = stats.instructions;
        let native = stats.native_instructions;
        let engine = match native {
            0 => "interp",
            _ if native == all => "native",
            _ => "mixed",
        };
        let exits: Vec<_> =
            stats.exits.iter().map(|(reason, count)| format!("{reason} {count}")).collect();
        let share = percent(all, total);
        let native = percent(native, all);
        let name = input.codec.readable(name);
        note(
            format!(
                "{all:>14} {share:>6} {engine:>6} {native:>6}  {name:<32} {}",
                exits.join(", ")
            )
            .trim_end(),
        );
    }
    if profile.len() > PROFILE_ROWS {
        note(format_args!("and {} more functions", profile.len() - PROFILE_ROWS));
    }
}

/// Returns the line of JSON that `--stats` writes. `load_time` is how long the scripts took to load.
pub(super) fn stats_line<R>(stats: &Stats, outcome: &Outcome<R>, load_time: Duration) -> String {
    let exits = stats.exits.iter().map(|(reason, count)| (reason.name(), count));
    let object = json!({
        "instructions": stats.instructions,
        "native_instructions": stats.native_instructions,
        "load_ms": milliseconds(load_time + outcome.load_time),
        "compile_ms": milliseconds(outcome.compiled.time),
        "run_ms": milliseconds(outcome.time),
        "exits": exits.collect::<serde_json::Value>(),
        "functions_compiled": outcome.compiled.compiled,
        "functions_precompiled": outcome.compiled.precompiled,
        "functions_interpreted": outcome.compiled.refused.len(),
    });
    format!("{object}\n")
}

/// Converts a duration to milliseconds, with the precision of a microsecond.
fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
