//! Tests of the public API, the command line and the passes, in one program so that it links once.

mod allocations;
mod aot;
mod archives;
mod cache;
mod check;
mod cli;
mod code_pages;
mod code_size;
mod daedalus;
mod daedalus_backing;
mod daedalus_crossings;
mod daedalus_faults;
mod daedalus_ikarus;
mod daedalus_raw;
mod daedalus_restore;
mod damaged;
mod debugger;
mod engines;
mod float_mode;
mod fuzz;
mod generic;
mod gsc;
mod gsc_builtins;
mod gsc_errors;
mod gsc_feedback;
mod gsc_structs;
mod handles;
mod i76;
mod limits;
mod linking;
#[cfg(unix)]
mod manual;
mod messages;
mod outputs;
mod passes;
mod pathologic;
mod platforms;
mod profiles;
mod pxd;
mod recordings;
mod runaway;
mod saves;
mod vdfs;

use scriptlift::aot::{Object, Options};
use scriptlift::{Config, Engine, Loadable, Module};

const COUNTDOWN: &str = include_str!("../../examples/scripts/countdown.lst");
const DUEL: &str = include_str!("../../examples/scripts/duel.lst");
const AMBUSH: &str = include_str!("../../examples/scripts/ambush.lst");
const DOOR: &str = include_str!("../../examples/scripts/door.lst");
const PATROL: &str = include_str!("../../examples/scripts/patrol.lst");
const EXAMPLES: [(&str, &str); 5] = [
    ("daedalus", DUEL),
    ("gsc", PATROL),
    ("i76", AMBUSH),
    ("pathologic", DOOR),
    ("pxd", COUNTDOWN),
];

/// Assembles a listing in which `|` also ends a line.
fn assemble(listing: &str) -> Vec<u8> {
    scriptlift::assemble(listing.replace('|', "\n").as_bytes()).unwrap()
}

fn jit() -> Config {
    Config::new().engine(Engine::Jit)
}

/// Loads a listing once for each engine, in this order: the interpreter, the JIT, `auto`, and an object file.
#[expect(unsafe_code, reason = "admits native code")]
fn modules<P: Loadable>(listing: &str) -> [Module<P>; 4] {
    let (file, interpreter) = (assemble(listing), Config::new().engine(Engine::Interpreter));
    let mut builder = Options::new().builder().unwrap();
    builder.add("test", interpreter.load::<P>(&file).unwrap().program().clone());
    // SAFETY: the compiler has just written this object file.
    let object = unsafe { Object::from_bytes(&builder.finish().unwrap().file) }.unwrap();
    let auto = Config::new().hot_threshold(2).background(false);
    let configs = [interpreter.clone(), jit(), auto, interpreter.object(object)];
    configs.map(|config| config.load(&file).unwrap())
}

/// Formats a stack trace with each frame as `name@position`, newest first.
fn sites(trace: &scriptlift::StackTrace) -> String {
    let sites =
        trace.frames().map(|frame| format!("{}@{}", frame.function.escape_ascii(), frame.position));
    sites.collect::<Vec<_>>().join(" ")
}
