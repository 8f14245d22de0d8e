//! Differential fuzzing.

#![cfg_attr(not(feature = "fuzz"), expect(unused_variables, dead_code))]

use crate::borrowed::{sl_bytes, sl_list, sl_string, sl_texts};
use crate::status::{guard, sl_status};

/// A campaign of fuzzing. The same seed, format and corpus give the same cases. A number that is 0 takes its
/// default.
#[repr(C)]
pub struct sl_fuzz_options {
    seed: u64,
    /// The name of one format, or null for all.
    format: sl_string,
    /// It ends at the first of these; by default, only at its first failure.
    cases: u64,
    seconds: u64,
    max_failures: usize,
    jobs: usize,
    /// It runs only part `shard`, from 0, of so many.
    shard: u64,
    shards: u64,
    /// Whether every case goes through an object file.
    all_objects: bool,
    /// Files to take cases from too.
    corpus: sl_texts,
}

/// A case on which the engines disagree.
#[repr(C)]
pub struct sl_finding {
    description: sl_bytes,
    /// It, shrunk, as `scriptlift diff` replays it.
    listing: sl_bytes,
}

/// What a campaign has done.
#[repr(C)]
pub struct sl_fuzz_report {
    cases: u64,
    instructions: u64,
    native_instructions: u64,
    findings: sl_list<sl_finding>,
}

/// Runs random scripts in the interpreter and as native code, and compares. It needs the feature `fuzz`.
#[unsafe(no_mangle)]
pub extern "C" fn sl_fuzz(
    options: Option<&sl_fuzz_options>,
    report: Option<&mut sl_fuzz_report>,
) -> sl_status {
    #[cfg(feature = "fuzz")]
    return guard(|| run(crate::status::given(options, "options")?, report));
    #[cfg(not(feature = "fuzz"))]
    return guard(|| crate::status::unsupported("fuzz"));
}

#[cfg(feature = "fuzz")]
fn run(options: &sl_fuzz_options, report: Option<&mut sl_fuzz_report>) -> crate::status::Outcome {
    use scriptlift::fuzz::{Fuzzer, Tally};

    let mut fuzzer = Fuzzer::new(options.seed)
        .jobs(options.jobs.max(1))
        .max_failures(options.max_failures.max(1))
        .shard(options.shard, options.shards.max(1))
        .all_objects(options.all_objects);
    fuzzer = if options.cases > 0 { fuzzer.cases(options.cases) } else { fuzzer };
    fuzzer = if options.seconds > 0 {
        fuzzer.duration(std::time::Duration::from_secs(options.seconds))
    } else {
        fuzzer
    };
    fuzzer = if options.format.optional().is_some() {
        fuzzer.format(options.format.str()?)
    } else {
        fuzzer
    };
    for file in options.corpus.get()? {
        fuzzer = fuzzer.corpus_file(file.get()?.into());
    }
    let done = fuzzer.run()?;
    let total = |count: fn(&Tally) -> u64| done.tallies.iter().map(count).sum();
    crate::borrowed::give(report, |keep| sl_fuzz_report {
        cases: total(|tally| tally.cases),
        instructions: total(|tally| tally.instructions),
        native_instructions: total(|tally| tally.native_instructions),
        findings: keep.each(&done.findings, |finding, keep| sl_finding {
            description: keep.text(finding.description()),
            listing: keep.text(finding.listing()),
        }),
    })
}
