//! Differential fuzzing.

#![cfg_attr(not(feature = "fuzz"), expect(unused_variables, dead_code))]

use crate::borrowed::{sl_bytes, sl_list, sl_string, sl_texts};
use crate::status::{guard, sl_status};

/// The options of a fuzzing campaign. The same seed, format and corpus give the same cases. A
/// number that is 0 takes its default.
#[repr(C)]
pub struct sl_fuzz_options {
    seed: u64,
    /// The name of one format, or null for all.
    format: sl_string,
    /// The most cases to run. The campaign ends when it reaches `cases`, `seconds` or
    /// `max_failures`. By default it ends only at its first failure.
    cases: u64,
    seconds: u64,
    max_failures: usize,
    /// The number of jobs that run cases in parallel. The default is 1.
    jobs: usize,
    /// The part of the campaign to run, counted from 0, when it is divided into `shards` parts.
    shard: u64,
    shards: u64,
    /// Whether every case goes through an object file.
    all_objects: bool,
    /// The contents of files from which further cases are taken.
    corpus: sl_texts,
}

/// A case on which the engines disagree.
#[repr(C)]
pub struct sl_finding {
    description: sl_bytes,
    /// The shrunk case, as a listing that `scriptlift diff` replays.
    listing: sl_bytes,
}

/// The totals and the findings of a fuzzing campaign.
#[repr(C)]
pub struct sl_fuzz_report {
    cases: u64,
    instructions: u64,
    native_instructions: u64,
    findings: sl_list<sl_finding>,
}

/// Runs random scripts in the interpreter and as native code, and compares the runs. The library
/// must have been built with the feature `fuzz`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_fuzz(
    options: Option<&sl_fuzz_options>,
    report: Option<&mut sl_fuzz_report>,
) -> sl_status {
    #[cfg(feature = "fuzz")]
    return guard(|| run(crate::status::non_null(options, "options")?, report));
    #[cfg(not(feature = "fuzz"))]
    return guard(|| crate::status::unsupported("fuzz"));
}

/// Implements `sl_fuzz`: runs the campaign that `options` describes, and writes its totals and findings to `report`,
/// unless that is null.
#[cfg(feature = "fuzz")]
fn run(options: &sl_fuzz_options, report: Option<&mut sl_fuzz_report>) -> crate::status::Outcome {
    use scriptlift::fuzz::{Fuzzer, Tally};

    let mut fuzzer = Fuzzer::new(options.seed)
        .jobs(options.jobs.max(1))
        .max_failures(options.max_failures.max(1))
        .shard(options.shard, options.shards.max(1))
        .all_objects(options.all_objects);
    if options.cases > 0 {
        fuzzer = fuzzer.cases(options.cases);
    }
    if options.seconds > 0 {
        fuzzer = fuzzer.duration(std::time::Duration::from_secs(options.seconds));
    }
    if options.format.optional().is_some() {
        fuzzer = fuzzer.format(options.format.str()?);
    }
    for file in options.corpus.get()? {
        fuzzer = fuzzer.corpus_file(file.get()?.into());
    }
    let done = fuzzer.run()?;
    let total = |count: fn(&Tally) -> u64| done.tallies.iter().map(count).sum();
    crate::borrowed::give(report, |arena| sl_fuzz_report {
        cases: total(|tally| tally.cases),
        instructions: total(|tally| tally.instructions),
        native_instructions: total(|tally| tally.native_instructions),
        findings: arena.each(&done.findings, |finding, arena| sl_finding {
            description: arena.text(finding.description()),
            listing: arena.text(finding.listing()),
        }),
    })
}
