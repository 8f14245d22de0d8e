//! Saves: those of earlier releases, damaged ones, and Daedalus's variables by name.

use std::path::Path;

use scriptlift::daedalus::{Machine, Object};
use scriptlift::tools::{Output, Registry, RunOptions, Script, seal_save};
use scriptlift::{Config, Engine, SaveError, Text, pxd};
use scriptlift_difftest::Rng;

use crate::{COUNTDOWN, DUEL, assemble, jit, modules};

/// File tests that have a save in `tests/saves`, with the frame at which it was made.
const SAVED: [(&str, u64); 7] = [
    ("gsc/endon", 1),
    ("gsc/kept", 1),
    ("gsc/notify", 2),
    ("gsc/waits", 2),
    ("i76/call_yield", 2),
    ("pathologic/events", 8),
    ("pxd/sleeping", 2),
];

fn read(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)).unwrap()
}

fn script(name: &str) -> Box<dyn Script> {
    let registry = Registry::default();
    let (format, file) = registry.assemble(&read(&format!("files/{name}.lst"))).unwrap();
    format.load(&file).unwrap().for_standin()
}

fn fixture(name: &str) -> Vec<u8> {
    read(&format!("saves/v1/{}.save", name.replace('/', "-")))
}

/// Runs a script, and returns its output, or the reason why the run is refused.
fn printed(script: &dyn Script, config: &Config, options: &RunOptions) -> Result<String, String> {
    let mut file = tempfile::tempfile().unwrap();
    let sink = Box::new(file.try_clone().unwrap());
    script.run(config, options, sink).map_err(|error| error.to_string())?;
    std::io::Seek::rewind(&mut file).unwrap();
    Ok(std::io::read_to_string(file).unwrap_or_default())
}

#[test]
fn a_save_of_the_first_format_gives_the_rest_of_its_run() {
    for (name, frame) in SAVED {
        let (script, all) = (script(name), 12);
        let traced = |frames, restore| RunOptions {
            output: Output::Trace,
            frames: Some(frames),
            restore,
            ..RunOptions::default()
        };
        for config in [Config::new().engine(Engine::Interpreter), jit()] {
            let whole = printed(&*script, &config, &traced(all, None)).unwrap();
            let rest = printed(&*script, &config, &traced(all - frame, Some(fixture(name))));
            let rest = rest.unwrap();
            assert!(whole.ends_with(&rest) && whole != rest, "{name}");
            assert!(rest.lines().count() > 2, "{name} had ended");
        }
    }
}

/// Returns a machine after a duel that the knight (tag 1) has lost to the troll (tag 2).
fn fought_duel() -> Machine<()> {
    let mut machine = Machine::new(&jit().load(&assemble(DUEL)).unwrap(), ());
    for (name, tag) in [("knight", 1), ("troll", 2)] {
        let object = machine.instantiate(name).unwrap();
        machine.set_tag(object, tag).unwrap();
    }
    machine.bind_default(|_| Ok(scriptlift::daedalus::Value::Void));
    machine.call::<i32>("duel", ()).unwrap();
    machine
}

#[test]
fn a_daedalus_save_has_the_variables_and_the_objects() {
    for save in [fixture("daedalus"), fought_duel().save().unwrap()] {
        for module in modules(DUEL) {
            let mut machine = Machine::new(&module, ());
            machine.restore(&save).unwrap();
            let troll = machine.get::<Option<Object>>("hit.victim").unwrap().unwrap();
            let [name, health] =
                ["fighter.name", "fighter.health"].map(|name| machine.symbol(name).unwrap());
            assert_eq!(machine.get::<Text>(troll.member(name)).unwrap(), Text::from("the troll"));
            assert_eq!(machine.get::<i32>(troll.member(health)).unwrap(), -5);
            assert_eq!(machine.tag(troll).unwrap(), 2);
        }
    }
}

#[test]
fn daedalus_globals_survive_a_patch() {
    let patched = ".format daedalus | .int NEW values=4 | .class FIGHTER
        .instance TROLL parent=FIGHTER | .float HIT.VICTIM | .int DUEL.ROUNDS";
    for save in [fixture("daedalus-globals"), fought_duel().save_globals()] {
        let mut machine = Machine::new(&jit().load(&assemble(patched)).unwrap(), ());
        let troll = machine.create_object("troll").unwrap();
        machine.set_tag(troll, 2).unwrap();
        let skipped = machine.restore_globals(&save).unwrap();
        assert!(skipped.contains(&"KNIGHT".into()) && skipped.contains(&"HIT.VICTIM".into()));
        assert_eq!(machine.get::<Option<Object>>("troll").unwrap(), Some(troll));
        assert_eq!(["duel.rounds", "new"].map(|name| machine.get::<i32>(name).unwrap()), [3, 4]);
    }
}

#[test]
fn a_refused_save_names_its_cause_and_changes_nothing() {
    let mut machine = pxd::Machine::new(&jit().load(&assemble(COUNTDOWN)).unwrap(), ());
    let early = machine.save().unwrap();
    machine.run_frame(0);
    let before = machine.save().unwrap();

    let mut newer = early.clone();
    newer[40] += 1;
    seal_save(&mut newer);
    let other = jit().load(&assemble(&COUNTDOWN.replace("18", "19"))).unwrap();
    for (save, message) in [
        (Vec::new(), "this is not a save of scriptlift's"),
        (early[..early.len() - 1].into(), "the save has been truncated or altered"),
        (newer, "the save has format 2, which needs a newer scriptlift"),
        (fixture("daedalus"), "this is a save of a daedalus machine, not of a pxd machine"),
        (pxd::Machine::new(&other, ()).save().unwrap(), "the save was made with other scripts"),
    ] {
        assert_eq!(machine.restore(&save).unwrap_err().to_string(), message);
        assert_eq!(machine.save().unwrap(), before);
    }

    machine.on_setint(|call, _, _, _, _| assert_eq!(call.save(), Err(SaveError::Running)));
    machine.run_frame(100);
    assert_ne!(machine.save().unwrap(), before);
}

/// Returns the byte range of the machine's own save within the save of a whole run.
fn inner_save(save: &[u8]) -> std::ops::Range<usize> {
    let start = 8 + save[8..].windows(8).position(|bytes| bytes == &save[..8]).unwrap();
    let is_sealed = |end: &usize| {
        let mut copy = save[start..*end].to_vec();
        seal_save(&mut copy);
        copy == save[start..*end]
    };
    start..(start..save.len()).rev().find(is_sealed).unwrap()
}

#[test]
fn a_forged_save_is_refused_or_runs_alike_in_both_engines() {
    for (name, _) in SAVED {
        let (script, original, mut accepted) = (script(name), fixture(name), 0);
        let (inner, native) = (inner_save(&original), jit());
        for seed in 0..300 {
            let (rng, mut save) = (&mut Rng::new(seed, 0), original.clone());
            for _ in 0..rng.within(1..=2) {
                let byte = &mut save[inner.start + 80 + rng.below(inner.len() - 80)];
                *byte = rng.pick(&[byte.wrapping_add(1), byte.wrapping_sub(1), 0, 2, 127]);
            }
            seal_save(&mut save[inner.clone()]);
            seal_save(&mut save);
            let options = RunOptions {
                output: Output::Contract,
                frames: Some(6),
                budget: Some(1000),
                restore: Some(save),
                ..RunOptions::default()
            };
            let expected = printed(&*script, &Config::new().engine(Engine::Interpreter), &options);
            // Compiling takes most of the time.
            if expected.is_ok() && accepted < 40 {
                assert_eq!(printed(&*script, &native, &options), expected, "{name}, seed {seed}");
                accepted += 1;
            }
        }
        assert!(accepted > 10, "only {accepted} saves of {name} were accepted");
    }
}
