//! Parses the command line, and turns each command's outcome into an exit status.

#[cfg(feature = "compiler")]
mod aot_compile;
mod assemble;
#[cfg(feature = "compiler")]
mod depfile;
#[cfg(feature = "fuzz")]
mod diff;
#[cfg(feature = "fuzz")]
mod fuzz;
mod input;
mod inspect;
mod output;
mod run;
mod search;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use scriptlift::tools::Registry;

const EXAMPLES: &str = "\
Examples:
  scriptlift run GOTHIC.DAT --call B_GiveXP 100
  scriptlift run --engine jit --profile level.cde
  scriptlift diff Scripts/_compiled
  scriptlift fuzz --seed 1 --seconds 60
  scriptlift aot-compile Scripts/_compiled -o pack.o
  scriptlift run --aot pack.o Scripts/_compiled/GOTHIC.DAT
  scriptlift inspect MENU.DAT --emit listing > menu.lst
  scriptlift assemble menu.lst -o MENU.DAT

Exit status: 0; 1 if a script faulted or engines disagreed; 2 for bad usage or input.";

/// Runs the script bytecode of game engines as native code.
#[derive(Parser)]
#[command(name = "scriptlift", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script against its stand-in host
    Run(run::Args),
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
}

/// How a command that ran to its end went. Worse is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    /// A script faulted, or engines disagreed.
    Failed = 1,
    BadInput = 2,
}

/// Why a command, or its work on one file, was given up.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Message(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    fn in_file(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self::Message(format!("{}: {cause}", output::shown(path)))
    }
}

pub fn main() -> ExitCode {
    let registry = Registry::default();
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(&registry, args),
        #[cfg(feature = "fuzz")]
        Command::Diff(args) => diff::run(&registry, &args),
        #[cfg(feature = "fuzz")]
        Command::Fuzz(args) => fuzz::run(&registry, &args),
        #[cfg(feature = "fuzz")]
        Command::FuzzWorker => {
            scriptlift::fuzz::serve().map(|()| Status::Success).map_err(Error::from)
        }
        #[cfg(feature = "compiler")]
        Command::AotCompile(args) => aot_compile::run(&registry, &args),
        Command::Inspect(args) => inspect::run(&registry, &args),
        Command::Assemble(args) => assemble::run(&registry, &args),
    };
    let status = outcome.unwrap_or_else(|error| match error {
        // Whoever was reading has seen enough.
        Error::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => Status::Success,
        error => {
            output::note(format_args!("error: {error}"));
            Status::BadInput
        }
    });
    ExitCode::from(status as u8)
}
