//! Short, seeded runs of the fuzzer.

use std::process::Command;

use scriptlift::fuzz::{Fuzzer, Report};

use crate::{AMBUSH, COUNTDOWN, DOOR, DUEL, PATROL, assemble};

fn instructions(report: &Report) -> u64 {
    report.tallies.iter().map(|tally| tally.instructions).sum()
}

fn finds_nothing_and_reaches_everything(format: &str, corpus: &str) {
    let report = Fuzzer::new(1)
        .format(format)
        .cases(900)
        .jobs(2)
        .corpus_file(assemble(corpus))
        .run()
        .unwrap();
    if let Some(finding) = report.findings.first() {
        panic!("{}\n{}", finding.description(), finding.listing());
    }
    let tally = &report.tallies[0];
    assert_eq!(tally.cases, 900);
    assert!(
        tally.opcodes_never_reached.is_empty() && tally.exits_never_reached.is_empty(),
        "{tally:?}"
    );
    assert!(tally.median_regular_native_percent >= 50, "{tally:?}");
}

#[test]
fn daedalus() {
    finds_nothing_and_reaches_everything("daedalus", DUEL);
}

#[test]
fn gsc() {
    finds_nothing_and_reaches_everything("gsc", PATROL);
}

#[test]
fn i76() {
    finds_nothing_and_reaches_everything("i76", AMBUSH);
}

#[test]
fn pathologic() {
    finds_nothing_and_reaches_everything("pathologic", DOOR);
}

#[test]
fn pxd() {
    finds_nothing_and_reaches_everything("pxd", COUNTDOWN);
}

#[test]
fn jobs_and_shards_do_not_change_the_cases() {
    let run = |fuzzer: Fuzzer| instructions(&fuzzer.run().unwrap());
    let fuzzer = || Fuzzer::new(5).cases(30);
    let whole = run(fuzzer());
    assert_eq!(run(fuzzer().jobs(3)), whole);
    assert_eq!((1..=3).map(|part| run(fuzzer().shard(part, 3))).sum::<u64>(), whole);
    assert_ne!(run(Fuzzer::new(6).cases(30)), whole);
}

#[test]
fn a_worker_that_cannot_serve_is_an_error_and_no_finding() {
    let worker = || Command::new(env!("CARGO_BIN_EXE_scriptlift"));
    let error = Fuzzer::new(1).cases(1).isolated(worker).run().unwrap_err();
    assert_eq!(error.to_string(), "the worker process did not start serving");
}

#[test]
#[cfg(unix)]
fn a_worker_that_dies_is_a_finding_like_any_other() {
    let worker = || {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo '"Ready"'; read -r request; exit 9"#]);
        command
    };
    let report = Fuzzer::new(1).format("pxd").cases(5).isolated(worker).run().unwrap();
    let [finding] = &report.findings[..] else { panic!("{report:?}") };
    assert_eq!(finding.description(), "an engine crashed: exit status: 9");
    assert_eq!((finding.number, finding.size), (0, 0));
}
