//! Parses the command line, and turns each command's outcome into an exit status.

#[cfg(feature = "compiler")]
mod aot_compile;
mod assemble;
mod check;
mod code_page;
mod coverage;
#[cfg(feature = "compiler")]
mod depfile;
mod destination;
#[cfg(feature = "fuzz")]
mod diff;
mod engine;
mod flame_graph;
mod foreign_files;
#[cfg(feature = "fuzz")]
mod fuzz;
mod input;
mod inspect;
mod limits;
mod loader;
mod narrow;
mod output;
mod output_checker;
mod progress;
mod read;
mod recording;
mod replay;
mod run;
mod search;
mod summary;
mod traced;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

const EXAMPLES: [(&str, &[&str]); 9] = [
    (
        "run",
        &[
            "GOTHIC.DAT --call B_GiveXP 100",
            "--code-page 1250 GOTHIC.DAT --call B_GiveXP 100",
            "--engine jit --profile level.cde",
            "--limit call_depth=5000 --limit heap_bytes=1G level.cde",
            "level.cde --frames 2 --save level.save",
            "level.cde --restore level.save --trace",
            "level.cde --record level.log --flamegraph level.svg",
        ],
    ),
    (
        "replay",
        &[
            "level.log Scripts/_compiled level.cde",
            "level.log level.cde --engine jit --narrow",
            "level.log level.cde --flamegraph level.svg --coverage level.info",
        ],
    ),
    (
        "check",
        &[
            "Scripts/_compiled",
            "Scripts/_compiled --only host > bindings.txt",
            "GOTHIC.DAT --bindings bindings.txt --json",
        ],
    ),
    ("diff", &["Scripts/_compiled", "--narrow --budget 0 level.cde"]),
    (
        "fuzz",
        &[
            "--seed 1 --seconds 60",
            "--seed 1 --cases 200000 --format daedalus --corpus Scripts/_compiled",
        ],
    ),
    (
        "aot-compile",
        &[
            "Scripts/_compiled -o pack.o",
            "level.cde --embed -o level.o --header level.h --name level",
            "level.cde --target x86_64-pc-windows-msvc -o level.obj",
        ],
    ),
    (
        "inspect",
        &[
            "GOTHIC.DAT --emit listing > gothic.lst",
            "--json Scripts/_compiled",
            "GOTHIC.DAT --function B_GiveXP --emit ssa",
        ],
    ),
    ("assemble", &["gothic.lst -o GOTHIC.DAT"]),
    ("completions", &["bash > scriptlift.bash"]),
];

const STATUSES: &str =
    "Exit status: 0; 1 for a fault, a difference or a finding; 2 for bad usage or input.";

/// Runs the script bytecode of game engines as native code.
#[derive(Parser)]
#[command(name = "scriptlift", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script against its stand-in host
    Run(run::Args),
    /// Run a recording of a game again without the game, and show the first difference
    Replay(replay::Args),
    /// List what scripts need of their host, and find what is wrong with them
    Check(check::Args),
    /// Run scripts in the interpreter and the JIT, and show the first difference
    #[cfg(feature = "fuzz")]
    Diff(diff::Args),
    /// Run random programs under a random host, in the interpreter and the JIT
    #[cfg(feature = "fuzz")]
    Fuzz(fuzz::Args),
    /// Examine cases for another scriptlift process
    #[cfg(feature = "fuzz")]
    #[command(hide = true)]
    FuzzWorker,
    /// Compile scripts to one object file
    #[cfg(feature = "compiler")]
    AotCompile(aot_compile::Args),
    /// Show what scripts hold, or any stage of their compilation
    Inspect(inspect::Args),
    /// Build a script file from its listing
    Assemble(assemble::Args),
    /// Print a shell's completions for this command
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// Returns the definition of the command line. Each subcommand's help ends with its examples, and the main help with
/// the first example of each.
fn command() -> clap::Command {
    let mut command = Cli::command();
    let mut firsts = String::new();
    for (name, examples) in EXAMPLES {
        if command.find_subcommand(name).is_some() {
            let lines: Vec<_> =
                examples.iter().map(|rest| format!("\n  scriptlift {name} {rest}")).collect();
            firsts += &lines[0];
            command = command
                .mut_subcommand(name, |own| own.after_help(format!("Examples:{}", lines.concat())));
        }
    }
    command.after_help(format!("Examples:{firsts}\n\n{STATUSES}"))
}

/// Runs `scriptlift completions`: prints the script with which `shell` completes this command's arguments.
fn print_completions(shell: clap_complete::Shell) -> Result<Status, Error> {
    // The generator would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "scriptlift", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::Success)
}

/// The exit status of a command that ran to its end. A worse status compares as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    /// A script faulted, engines disagreed, or a check has a finding.
    Failed = 1,
    BadInput = 2,
}

/// The reason why a command, or its work on one file, was abandoned.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Message(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    /// Returns an error whose message is `PATH: CAUSE`.
    fn in_file(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self::Message(format!("{}: {cause}", output::shown(path)))
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    let outcome = match cli.command {
        Command::Run(args) => run::run(args),
        Command::Replay(args) => replay::run(&args),
        Command::Check(args) => check::run(&args),
        #[cfg(feature = "fuzz")]
        Command::Diff(args) => diff::run(&args),
        #[cfg(feature = "fuzz")]
        Command::Fuzz(args) => fuzz::run(&args),
        #[cfg(feature = "fuzz")]
        Command::FuzzWorker => {
            scriptlift::fuzz::serve().map(|()| Status::Success).map_err(Error::from)
        }
        #[cfg(feature = "compiler")]
        Command::AotCompile(args) => aot_compile::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Assemble(args) => assemble::run(&args),
        Command::Completions { shell } => print_completions(shell),
    };
    let status = outcome.unwrap_or_else(|error| match error {
        // The reader has closed the pipe, as `head` does, which is not a failure.
        Error::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => Status::Success,
        error => {
            output::note(format_args!("error: {error}"));
            Status::BadInput
        }
    });
    ExitCode::from(status as u8)
}
