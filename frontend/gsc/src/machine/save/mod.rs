//! A machine as plain data.
//!
//! A function is its number among the exports of all the modules, in the order of their hashes. A
//! position is an offset in the file. Objects, arrays and threads keep their places, so that the
//! host's handles mean the same afterwards.

mod inspect;
mod read;
mod write;

use scriptlift_runtime::Fingerprint;
use scriptlift_runtime::save::{SavedFrame, SavedStrings};
use serde::{Deserialize, Serialize};

use crate::Program;

const KIND: &str = "a gsc machine";

fn scripts(program: &Program) -> Vec<Fingerprint> {
    program.modules.iter().map(|module| module.part.script.fingerprint).collect()
}

#[derive(Serialize, Deserialize)]
struct Saved {
    strings: SavedStrings,
    ticks: u64,
    errors: u64,
    seed: u32,
    jumps_left: u64,
    dvars: Vec<(u32, Vec<u8>)>,
    /// Each function whose calls go to another. If the next call is to bypass that, the function is then
    /// listed again, with itself.
    redirects: Vec<(u32, u32)>,
    /// Each animation tree's name and number.
    trees: Vec<(u32, u32)>,
    game: Value,
    objects: Records<Object>,
    /// Each has its keys and values, oldest first.
    arrays: Records<Vec<(Value, Value)>>,
    /// Each with its count.
    pins: Vec<(Value, u32)>,
    /// The entities that have been removed in this tick.
    removed: Vec<u32>,
    threads: Vec<Option<Thread>>,
    /// The places that new threads take, the next one last.
    free_threads: Vec<u32>,
    /// The threads that wait for a tick, in the order of their turns, each with the ticks to go.
    turns: Vec<(u32, u32)>,
}

/// Each with its generation.
type Records<T> = Vec<(u32, Option<T>)>;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Value {
    Undefined,
    Int(i32),
    Float(f32),
    Vector([f32; 3]),
    String(u32),
    Localized(u32),
    Hash(u32),
    Function(u32),
    /// The string of its tree, a NUL, and its name.
    Animation(u32),
    Object(u32),
    Array(u32),
    Marker,
    /// In place of the value of a field that is in the host's struct.
    InStruct,
}

#[derive(Serialize, Deserialize)]
struct Object {
    life: Life,
    number: u64,
    fields: Vec<(u32, Value)>,
    events: Vec<(u32, Vec<Listener>)>,
}

#[derive(Serialize, Deserialize)]
enum Life {
    Struct,
    Entity,
    Removed,
    Gone,
}

#[derive(Serialize, Deserialize)]
enum Listener {
    Waiter {
        thread: u32,
        wants: Wants,
    },
    /// For the frame that has so many under it.
    Endon {
        thread: u32,
        frames_under: u32,
    },
}

#[derive(Serialize, Deserialize)]
enum Wants {
    All,
    Exactly(u8),
    Matching(u8),
}

#[derive(Serialize, Deserialize)]
struct Thread {
    frames: Vec<SavedFrame>,
    slots: Vec<Value>,
}
