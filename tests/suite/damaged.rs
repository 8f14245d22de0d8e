//! Tests of files and listings that are truncated, damaged, or written in an unusual way.

use scriptlift::tools::{Registry, RunOptions};
use scriptlift::{Config, Engine};
use scriptlift_difftest::Rng;

use crate::{EXAMPLES, assemble};

#[test]
fn every_truncation_is_refused_at_an_offset_inside_the_file() {
    let registry = Registry::default();
    for (format, listing) in EXAMPLES {
        let file = assemble(listing);
        // A mission's last chunk is optional, and so is the code of a Daedalus file.
        let mut required = file.strip_suffix(b"EXIT\x08\0\0\0").unwrap_or(&file).len();
        if format == "daedalus" {
            required -= scriptlift::daedalus::Program::load(&file).unwrap().code_size() as usize;
        }
        for length in 0..required {
            let error = registry
                .require(format)
                .unwrap()
                .load(&file[..length])
                .err()
                .expect("it is cut short");
            assert!(error.offset() <= length, "{error}");
        }
    }
}

#[test]
fn a_damaged_file_is_refused_or_runs_alike_in_both_engines() {
    let (registry, mut loaded) = (Registry::default(), 0);
    let options =
        RunOptions { budget: Some(500), frames: Some(20), lenient: true, ..RunOptions::default() };
    for seed in 0..1000 {
        let rng = &mut Rng::new(seed, 0);
        let (format, listing) = rng.pick(&EXAMPLES);
        let mut file = assemble(listing);
        for _ in 0..rng.within(1..=4) {
            let at = rng.below(file.len());
            file[at] = rng.int() as u8;
        }
        let Ok(script) = registry.require(format).unwrap().load(&file) else { continue };
        let [interpreted, native] = [Engine::Interpreter, Engine::Jit].map(|engine| {
            // A mission that loads may still fail to link.
            let outcome = script
                .run(&Config::new().engine(engine), &options, Box::new(std::io::sink()))
                .ok()?;
            Some((outcome.report.stats.instructions, outcome.report.faults.messages()))
        });
        assert_eq!(interpreted, native, "seed {seed}");
        loaded += usize::from(interpreted.is_some());
    }
    assert!(loaded > 250, "only {loaded} files loaded");
}

#[test]
fn a_count_that_the_file_cannot_hold_is_refused() {
    let daedalus = scriptlift::daedalus::Program::load(b"\x32\xff\xff\xff\xff....").unwrap_err();
    assert_eq!(
        daedalus.to_string(),
        "at offset 1: 4294967295 symbols cannot fit in the 4 bytes that are left"
    );
    let pxd = scriptlift::pxd::Program::load(b"\x03\xff\xff\xff\x7f").unwrap_err();
    assert_eq!(
        pxd.to_string(),
        "at offset 1: 2147483647 constants cannot fit in the 0 bytes that are left"
    );
}

#[test]
fn constants_past_their_limit_are_refused() {
    let file = [&b"\x03\x01\x00\x10\x00"[..], &vec![9; 0x10_0001]].concat();
    let error = scriptlift::pxd::Program::load(&file).unwrap_err();
    assert_eq!(error.to_string(), "at offset 1: 1048577 constants are over the limit of 1048576");
}

#[test]
fn a_literal_that_ends_in_a_real_line_break_loads() {
    let file = assemble(
        r#".format daedalus | .string $1 const stray="\x0a" values="text" | .int AFTER values=7"#,
    );
    let machine = scriptlift::daedalus::Machine::new(&Config::new().load(&file).unwrap(), ());
    assert_eq!(machine.get::<i32>(machine.symbol("after").unwrap()).unwrap(), 7);
}

#[test]
fn a_listing_may_be_typed_in_other_ways() {
    for (_, listing) in EXAMPLES {
        let keywords = listing
            .replace("push", "PUSH")
            .replace("iload", "ILoad")
            .replace(".format", ".FORMAT")
            .replace("ARG_", "arg_")
            .replace("Func", "FUNC");
        let variants = [
            listing.replace('\n', "\r\n"),
            listing.replace('\n', "\r"),
            format!("\u{feff}\n\n{listing}"),
            listing.replace("    ", "\t").replace('=', " = "),
            keywords.replace("bl HIT", "bl hit").replace("ifeq done", "ifeq Done"),
        ];
        for variant in variants {
            assert!(assemble(&variant) == assemble(listing), "{variant}");
        }
    }
}

#[test]
fn a_bad_listing_names_its_line_and_its_cause() {
    for (listing, message) in [
        ("pushi 1", "line 1: a listing starts with `.format NAME`"),
        (
            ".format lua",
            "line 1: the format \"lua\" is not one of daedalus, gsc, i76, pathologic, pxd",
        ),
        (".format pxd 2", "line 1: this listing is from a newer version of scriptlift"),
        (".format pxd\n\n goto nowhere", "line 3: there is no label `nowhere`"),
        (".format pxd\na:\na:", "line 3: the label `a` is defined twice"),
        (
            ".format pxd\n ldc_int 3000000000",
            "line 2: expected a 32-bit number or a quoted string, not `3000000000`",
        ),
        (".format pxd\n ldc_string \"a\\x00\"", "line 2: a string cannot hold the byte \\x00"),
        (".format daedalus\n pushv GHOST", "line 2: there is no symbol `GHOST`"),
        (".format daedalus\n jump 3", "line 2: expected an instruction or a directive, not `jump`"),
        (".format i76\n.point 1 2 3", "line 2: no `.path` comes first"),
        (".format pathologic\n Push t0", "line 2: expected a slot such as `s1`, not `t0`"),
        (".format daedalus\n.int A count=5000", "line 2: the count must be from 0 to 4095"),
    ] {
        assert_eq!(scriptlift::assemble(listing.as_bytes()).unwrap_err().to_string(), message);
    }
}
