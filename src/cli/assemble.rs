//! `scriptlift assemble`, which builds a script file from its listing.

use std::path::PathBuf;

use super::code_page::CodePageArg;
use super::limits::LimitArg;
use super::output_checker::{Kind, OutputChecker};
use super::{Error, Status, read};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A listing, as `inspect --emit listing` prints it
    listing: PathBuf,
    /// The script file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    code_page: CodePageArg,
    #[command(flatten)]
    limits: LimitArg,
}

/// Runs `scriptlift assemble`: assembles a listing, checks that the result loads, and writes it to the output file.
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let mut checker = OutputChecker::new(registry);
    checker.add_input(&args.listing);
    let output = checker.check(&args.output, Kind::Script)?;

    let text = read::script(&args.listing, registry.limits())?;
    let (format, file) = args.code_page.assemble(registry, &args.listing, &text)?;
    let unloadable =
        |error| Error::in_file(&args.listing, format_args!("the result would not load: {error}"));
    format.load(&file).map_err(unloadable)?;
    output.write(&file)?;
    Ok(Status::Success)
}
