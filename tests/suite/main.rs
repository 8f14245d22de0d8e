//! Tests of the public API, the command line and the passes, in one program so that it links once.

mod aot;
mod archives;
mod cli;
mod daedalus;
mod damaged;
mod engines;
mod fuzz;
mod gsc;
mod i76;
mod linking;
mod passes;
mod pathologic;
mod pxd;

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

/// A module of the listing for each engine.
fn modules<P: Loadable>(listing: &str) -> [Module<P>; 3] {
    let configs = [
        Config::new().engine(Engine::Interpreter),
        jit(),
        Config::new().hot_threshold(2).background(false),
    ];
    configs.map(|config| config.load(&assemble(listing)).unwrap())
}

/// A stack trace as `name@position`, newest first.
fn sites(trace: &scriptlift::StackTrace) -> String {
    let sites =
        trace.frames().map(|frame| format!("{}@{}", frame.function.escape_ascii(), frame.position));
    sites.collect::<Vec<_>>().join(" ")
}
