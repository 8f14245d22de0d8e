//! `scriptlift assemble`.

use std::path::PathBuf;

use super::limits::LimitArg;
use super::{Error, Status, output, read};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A listing, as `inspect --emit listing` prints it
    listing: PathBuf,
    /// The script file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    limits: LimitArg,
}

pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let text = read::script(&args.listing, registry.limits())?;
    let (format, file) =
        registry.assemble(&text).map_err(|error| Error::in_file(&args.listing, error))?;
    let unloadable =
        |error| Error::in_file(&args.listing, format_args!("the result would not load: {error}"));
    format.load(&file).map_err(unloadable)?;
    output::write_file(&args.output, &file)?;
    Ok(Status::Success)
}
