//! Recordings: those of earlier releases, damaged ones, and what a host can do while it is recorded.
#![expect(unsafe_code, reason = "lends the machine a struct")]

use std::io::{self, Cursor, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use scriptlift::daedalus::{Call, Machine};
use scriptlift::tools::{Ending, Log, Registry, ReplayOptions, Script, alter_events};
use scriptlift::{Config, Engine, RecordError, Text};
use scriptlift_difftest::Rng;
use serde_json::Value;

use crate::cli::Folder;
use crate::daedalus_backing::{GAME, Npc, layout, machines};
use crate::{COUNTDOWN, DUEL, EXAMPLES, assemble, jit};

/// The recordings in `tests/recordings`, each with its script.
const RECORDED: [(&str, &str); 5] = [
    ("daedalus", "examples/scripts/duel.lst"),
    ("gsc", "tests/files/gsc/kept.lst"),
    ("i76", "tests/files/i76/call_yield.lst"),
    ("pathologic", "tests/files/pathologic/events.lst"),
    ("pxd", "tests/files/pxd/sleeping.lst"),
];

/// A log in memory, which refuses any write that would take it past its capacity.
#[derive(Clone)]
struct MemoryLog {
    bytes: Arc<Mutex<Vec<u8>>>,
    capacity: usize,
}

impl MemoryLog {
    fn new() -> Self {
        Self { bytes: Arc::default(), capacity: usize::MAX }
    }

    fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }
}

impl Write for MemoryLog {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock().unwrap();
        if bytes.len() + more.len() > self.capacity {
            return Err(io::ErrorKind::StorageFull.into());
        }
        bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// Returns each recording in the first version of the format, with the file of its script.
fn fixtures() -> [(Vec<u8>, Vec<u8>); 5] {
    RECORDED.map(|(vm, listing)| {
        (
            read(&format!("tests/recordings/v1/{vm}.log")),
            scriptlift::assemble(&read(listing)).unwrap(),
        )
    })
}

/// Replays a recording. Returns how the replay ended and after how many events, or an error if it cannot start.
fn replay(log: &[u8], file: &[u8], config: &Config) -> Result<(Ending, u64), String> {
    let log = Log::open(Cursor::new(log.to_vec())).map_err(|error| error.to_string())?;
    let registry = Registry::default();
    let format = registry.detect(file).unwrap().0;
    let script: Box<dyn Script> = format.load_for_recording(log.header(), &[file])?;
    let report = script.replay(config, log, ReplayOptions::default())?.report;
    Ok((report.ending, report.events))
}

fn interpreter() -> Config {
    Config::new().engine(Engine::Interpreter)
}

fn assert_replays_whole(log: &[u8], file: &[u8]) {
    for config in [interpreter(), jit()] {
        let (ending, events) = replay(log, file, &config).unwrap();
        assert!(matches!(ending, Ending::Whole) && events > 5, "{ending:?} after {events} events");
    }
}

#[test]
fn a_recording_of_the_first_format_replays() {
    for (log, file) in fixtures() {
        assert_replays_whole(&log, &file);
    }
    assert_replays_whole(&read("tests/recordings/v1/daedalus-structs.log"), &assemble(GAME));
}

/// Plays a game that is recorded from partway through, and returns the recording. The host writes its struct without
/// telling the machine, calls scripts from an external, overrides a function, and restores a save.
fn play_with_a_struct(mut machine: Machine<Vec<u64>>) -> Vec<u8> {
    machine.bind_class("npc", layout()).unwrap();
    let (npc, diego) =
        (NonNull::from(Box::leak(Box::<Npc>::default())), machine.create_object("diego").unwrap());
    // SAFETY: the struct has the bound layout, and is never freed.
    unsafe { machine.attach_struct(diego, npc.cast()) }.unwrap();
    machine.initialise("diego", diego).unwrap();
    machine.set("self", diego).unwrap();
    assert_eq!(machine.call::<i32>("heal", ()).unwrap(), 45);

    let log = MemoryLog::new();
    machine.record(log.clone()).unwrap();
    assert_eq!(machine.call::<i32>("heal", ()).unwrap(), 50);
    // SAFETY: no script is running.
    unsafe { (*npc.as_ptr()).hp = 7 };
    assert_eq!(machine.call::<i32>("heal", ()).unwrap(), 12);
    assert_eq!(machine.call::<Text>("name", ()).unwrap(), Text::from("Diego"));

    let save = machine.save().unwrap();
    machine
        .bind("tick", |call: &mut Call<_>| assert_eq!(call.call::<i32>("twice", (4,)).unwrap(), 8))
        .unwrap();
    assert_eq!(machine.call::<i32>("nest", ()).unwrap(), 0);
    machine.bind("address", |_: &mut Call<_>, x: i32| x + 1000).unwrap();
    assert_eq!(machine.call::<i32>("raw", ()).unwrap(), 1000);

    machine.restore(&save).unwrap();
    // SAFETY: the struct has the bound layout, and is never freed.
    unsafe { machine.attach_struct(diego, npc.cast()) }.unwrap();
    assert_eq!(machine.call::<i32>("heal", ()).unwrap(), 17);
    machine.stop_recording().unwrap();
    log.bytes()
}

#[test]
fn a_recording_has_all_that_the_host_did_from_the_middle_of_a_game() {
    for machine in machines() {
        let log = play_with_a_struct(machine);
        assert_replays_whole(&log, &assemble(GAME));
    }
}

#[test]
fn a_recording_goes_on_after_a_panic_of_the_hosts() {
    for mut machine in machines() {
        let log = MemoryLog::new();
        machine.record(log.clone()).unwrap();
        machine
            .bind("tick", |_: &mut Call<_>| -> () { std::panic::resume_unwind(Box::new(())) })
            .unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| machine.call::<i32>("nest", ()))).is_err());
        assert_eq!(machine.call::<i32>("twice", (21,)).unwrap(), 42);
        drop(machine);
        assert_replays_whole(&log.bytes(), &assemble(GAME));
    }
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_game() {
    let [mut machine, ..] = machines();
    let log = MemoryLog { capacity: 200_000, ..MemoryLog::new() };
    machine.record(log.clone()).unwrap();
    assert!(matches!(machine.record(MemoryLog::new()), Err(RecordError::AlreadyRecording)));
    for number in 0..50_000 {
        assert_eq!(machine.call::<i32>("twice", (number,)).unwrap(), 2 * number);
    }
    assert!(matches!(machine.stop_recording(), Err(RecordError::Write(_))));
    let (ending, events) = replay(&log.bytes(), &assemble(GAME), &jit()).unwrap();
    assert!(
        matches!(ending, Ending::CutShort) && events > 1000,
        "{ending:?} after {events} events"
    );
}

/// One call of the script fills many blocks, which the recording's own thread writes. Each answer is the next argument.
#[test]
fn a_long_call_is_written_whole_and_in_order() {
    let file = assemble(
        ".format daedalus | .int N | .string S
        .func ECHO const external returns=string count=1 | .string ECHO.TEXT | .func MAIN const
        MAIN: pushv S | be ECHO | pushv S | movs | pushi 1 | pushv N | addmovi
        pushi 60000 | pushv N | gte | bz MAIN | rsr",
    );
    let (mut machine, log) = (Machine::new(&jit().load(&file).unwrap(), 0), MemoryLog::new());
    let echo = |call: &mut Call<usize>, _: Text| {
        *call.data_mut() += 1;
        Text::from(format!("{} {}", call.data(), "x".repeat(call.data() % 300)))
    };
    machine.bind("echo", echo).unwrap();
    machine.record(log.clone()).unwrap();
    machine.call::<()>("main", ()).unwrap();
    machine.stop_recording().unwrap();
    let (ending, events) = replay(&log.bytes(), &file, &interpreter()).unwrap();
    assert!(
        matches!(ending, Ending::Whole) && events > 120_000,
        "{ending:?} after {events} events"
    );
}

#[test]
fn a_recording_that_is_cut_anywhere_replays_up_to_the_cut() {
    for (log, file) in fixtures() {
        let mut events_before = 0;
        for length in (0..log.len()).step_by(log.len() / 200 + 1) {
            match replay(&log[..length], &file, &interpreter()) {
                Ok((Ending::CutShort, events)) if events >= events_before => events_before = events,
                Err(_) if events_before == 0 => {}
                other => panic!("at {length}: {other:?}"),
            }
        }
        assert!(events_before > 5);
    }
}

#[test]
fn a_flipped_bit_is_damage_and_never_a_difference() {
    for (log, file) in fixtures() {
        for offset in (0..log.len()).step_by(log.len() / 200 + 1) {
            let mut log = log.clone();
            log[offset] ^= 1 << (offset % 8);
            let outcome = replay(&log, &file, &interpreter());
            assert!(
                matches!(outcome, Ok((Ending::Damaged(_), _)) | Err(_)),
                "at {offset}: {outcome:?}"
            );
        }
    }
}

#[test]
fn a_forged_recording_never_panics() {
    let (mut rng, mut differences) = (Rng::new(1, 0), 0);
    for (log, file) in fixtures() {
        for _ in 0..400 {
            let log = alter_events(&log, |events| {
                let offset = rng.below(events.len());
                events[offset] = rng.below(256) as u8;
            });
            differences += u32::from(matches!(
                replay(&log, &file, &interpreter()),
                Ok((Ending::Differs(_), _))
            ));
        }
    }
    assert!(differences > 100, "only {differences} forgeries were noticed as differences");
}

#[test]
fn every_stand_in_replays_in_every_engine() {
    let folder = Folder::new();
    for (vm, listing) in EXAMPLES {
        folder.write("script.lst", listing);
        folder.run("run script.lst --frames 20 --record run.log", 0);
        folder.run("aot-compile script.lst -o whole.o", 0);
        folder.run("aot-compile script.lst --guide run.log -o guided.o", 0);
        for engine in
            ["--engine interp", "--engine jit", "--engine auto", "--aot whole.o", "--aot guided.o"]
        {
            let (out, _) = folder.run(&format!("replay run.log script.lst {engine}"), 0);
            assert!(out.starts_with("run.log: no difference in "), "{vm}: {out}");
        }
    }
}

#[test]
fn a_difference_gives_status_1_and_its_place() {
    let folder = Folder::new();
    folder.run("run countdown.cde --record run.log", 0);
    let log = alter_events(&folder.read("run.log"), |events| {
        let text = events.windows(8).position(|bytes| bytes == b"lift-off").unwrap();
        events[text] = b'L';
    });
    folder.write("run.log", log);
    let (out, _) = folder.run("replay run.log . --engine jit --narrow", 1);
    for expected in [
        "the replay differs from the recording",
        ", in launch at ",
        "\"Lift-off\"",
        "\"lift-off\"",
        "=>     setint_ply",
        "in the same way",
    ] {
        assert!(out.contains(expected), "{expected:?} is not in:\n{out}");
    }
}

#[test]
fn a_recording_that_is_damaged_or_of_other_scripts_gives_status_2() {
    let folder = Folder::new();
    folder.run("run countdown.cde --record run.log", 0);
    let log = folder.read("run.log");
    let altered = |offset: usize| {
        let mut log = log.clone();
        log[offset] = log[offset].wrapping_add(1);
        log
    };
    folder.write("newer.log", altered(8));
    folder.write("damaged.log", altered(log.len() - 1));
    folder.write("empty.log", "");
    folder.write("patched.cde", assemble(&COUNTDOWN.replace("18", "19")));
    for (arguments, message) in [
        (
            "newer.log countdown.cde",
            "newer.log: the recording has format 2, which needs a newer scriptlift",
        ),
        (
            "damaged.log countdown.cde",
            "damaged.log: the recording is damaged in the block at byte ",
        ),
        ("empty.log countdown.cde", "empty.log: this is not a recording"),
        ("DUEL.DAT countdown.cde", "DUEL.DAT: this is not a recording"),
        ("run.log patched.cde", "run.log: the recording is of other scripts"),
    ] {
        let (_, err) = folder.run(&format!("replay {arguments}"), 2);
        assert!(err.starts_with(&format!("error: {message}")), "{err}");
    }
}

#[test]
fn a_guided_object_has_only_what_the_recording_ran_and_runs_the_rest_too() {
    let folder = Folder::new();
    folder.write("duel.lst", DUEL);
    folder.run("run duel.lst --call hit knight troll --record hit.log", 0);
    folder.run("aot-compile duel.lst -o whole.o", 0);
    folder.run("aot-compile duel.lst --guide hit.log -o guided.o", 0);
    assert!(folder.read("guided.o").len() < folder.read("whole.o").len());

    let native_and_all = |call: &str| {
        folder.run(&format!("run duel.lst --aot guided.o --stats s.json --call {call}"), 0);
        let stats: Value = serde_json::from_slice(&folder.read("s.json")).unwrap();
        ["native_instructions", "instructions"].map(|key| stats[key].as_u64().unwrap())
    };
    let [native, all] = native_and_all("hit troll knight");
    assert_eq!(native, all);
    let [native, all] = native_and_all("duel");
    assert!(0 < native && native < all, "{native} of {all}");
    folder.run("diff duel.lst --aot guided.o", 0);

    let (_, err) = folder.run("aot-compile countdown.cde --guide hit.log -o other.o", 2);
    assert!(err.contains("hit.log: the recording is of other scripts"), "{err}");
}
