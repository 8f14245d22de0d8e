//! `scriptlift check`: what scripts need of their host, and what is wrong with them, found without running them.

mod baseline;
mod bindings_file;
mod compare;
mod host_list;
mod report;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use scriptlift_common::check::Kind;

use self::baseline::Baseline;
use self::bindings_file::BindingsFile;
use self::host_list::HostList;
use super::limits::LimitArg;
use super::loader::{LoadArgs, Loader};
use super::output::note;
use super::{Error, Status};

/// What `--only` and `--json` call the list of host functions.
const HOST_LIST: &str = "host";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scripts, listings, archives, or folders to search for scripts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    limits: LimitArg,
    /// The host's functions, one on each line [default: list those that the scripts call]
    #[arg(long, value_name = "FILE")]
    bindings: Option<PathBuf>,
    /// Report only these kinds of finding; `host` is the list of host functions
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = kinds())]
    only: Vec<String>,
    /// Accept the findings in this file, which holds the output of an earlier check
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

/// Returns the parser for `--only`, which accepts each kind of finding and `host`.
fn kinds() -> PossibleValuesParser {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name).into_iter().chain([HOST_LIST]))
}

impl Args {
    /// Returns whether `--only` names this kind.
    fn names_kind(&self, kind: &str) -> bool {
        self.only.iter().any(|named| named.eq_ignore_ascii_case(kind))
    }

    /// Returns whether findings of this kind are reported: `--only` is absent, or names the kind.
    fn wants(&self, kind: Kind) -> bool {
        self.only.is_empty() || self.names_kind(kind.name())
    }

    /// Returns whether the list of host functions is printed: `--only` names it, or neither `--only` nor `--bindings`
    /// is given.
    fn wants_host_list(&self) -> bool {
        self.names_kind(HOST_LIST) || self.only.is_empty() && self.bindings.is_none()
    }
}

/// Runs `scriptlift check`: examines scripts without running them, and prints the findings and any list of host
/// functions. A finding that the baseline does not accept makes the status at least [`Status::Failed`].
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    for kind in [Kind::Unbound, Kind::Signature, Kind::Class] {
        if args.bindings.is_none() && args.names_kind(kind.name()) {
            return Err(Error::Message(format!("--only {} needs --bindings", kind.name())));
        }
    }
    let mut file = args.bindings.as_deref().map(BindingsFile::read).transpose()?;
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?.unwrap_or_default();
    let registry = &args.limits.registry();
    let loader = Loader::new(registry, &args.load)?;

    let mut host_list = HostList::default();
    let mut reported = 0;
    let mut accepted = 0;
    let checked = loader.for_each(loader.search(&args.paths), |input, bar| {
        let bindings = file.as_mut().map(|file| file.bindings_for(&input)).transpose()?;
        let examination = input.script.examine(bindings);
        let rules = input.script.check_rules();
        if args.wants_host_list() {
            host_list.add(&input, &examination.uses, &rules);
        }
        let mut findings = examination.findings;
        if let Some(bindings) = bindings {
            findings.extend(compare::uses_with_bindings(&examination.uses, bindings, &rules));
        }
        findings.retain(|finding| args.wants(finding.kind));

        bar.suspend(|| {
            let mut out = BufWriter::new(io::stdout().lock());
            for group in report::grouped(findings) {
                if baseline.accepts(&input, &group) {
                    accepted += 1;
                } else {
                    reported += 1;
                    group.write(&mut out, &input, args.json)?;
                }
            }
            out.flush()?;
            Ok(Status::Success)
        })
    });
    let listed = checked.and_then(|status| {
        host_list.write(&mut BufWriter::new(io::stdout().lock()), args.json)?;
        Ok(status)
    });
    let status = match listed {
        // Findings fail a build even if nobody reads them all.
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Status::Success,
        outcome => outcome?,
    };
    match args.baseline {
        Some(_) => note(format_args!("findings: {reported}; accepted by the baseline: {accepted}")),
        None => note(format_args!("findings: {reported}")),
    }
    Ok(status.max(if reported > 0 { Status::Failed } else { Status::Success }))
}
