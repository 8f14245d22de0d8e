//! The format of a save: a machine as plain data.
//!
//! A function is its number among the exports of all the modules, in the order of their hashes. A position is an offset
//! in the file. Objects, arrays and threads keep their indices, so that the host's handles mean the same after a
//! restore.

mod inspect;
mod read;
mod write;

use scriptlift_runtime::Fingerprint;
use scriptlift_runtime::save::{SavedFrame, SavedStrings};
use serde::{Deserialize, Serialize};

use crate::Program;

const KIND: &str = "a gsc machine";

/// Returns the fingerprint of each module, which must match when a save is restored.
fn scripts(program: &Program) -> Vec<Fingerprint> {
    program.modules.iter().map(|module| module.part.script.fingerprint).collect()
}

/// The whole contents of a save.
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
    /// The keys and values of each array, in order of insertion.
    arrays: Records<Vec<(Value, Value)>>,
    /// The pinned objects and arrays, each with its count of pins.
    pins: Vec<(Value, u32)>,
    /// The entities that have been removed in this tick.
    removed: Vec<u32>,
    threads: Vec<Option<Thread>>,
    /// The free thread numbers. The next new thread takes the last one.
    free_threads: Vec<u32>,
    /// The threads that wait for a tick, in the order in which they will run, each with the ticks to go.
    turns: Vec<(u32, u32)>,
}

/// The records of an arena: for each index, its generation, and the record if it is in use.
type Records<T> = Vec<(u32, Option<T>)>;

/// A value in a save. A string is its number in [`Saved::strings`], and an object or an array is its heap index.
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
    /// An animation, by the string that holds its tree, a NUL, and its name.
    Animation(u32),
    Object(u32),
    Array(u32),
    Marker,
    /// The placeholder for the value of a field that is in the host's struct.
    InStruct,
}

/// A struct or an entity in a save. Fields and events are keyed by the numbers of their names in [`Saved::strings`].
#[derive(Serialize, Deserialize)]
struct Object {
    life: Life,
    number: u64,
    fields: Vec<(u32, Value)>,
    events: Vec<(u32, Vec<Listener>)>,
}

/// The saved form of [`crate::heap::Life`]: whether an object is a struct or an entity, and whether it has been
/// removed.
#[derive(Serialize, Deserialize)]
enum Life {
    Struct,
    Entity,
    Removed,
    Gone,
}

/// A waiter or an endon in an object's list for an event.
#[derive(Serialize, Deserialize)]
enum Listener {
    Waiter {
        thread: u32,
        wants: Wants,
    },
    /// An endon for the frame of `thread` that has `frames_under` frames under it.
    Endon {
        thread: u32,
        frames_under: u32,
    },
}

/// The saved form of [`super::Wants`]: what a waiting thread does with the arguments of a notify.
#[derive(Serialize, Deserialize)]
enum Wants {
    All,
    Exactly(u8),
    Matching(u8),
}

/// A suspended script thread in a save.
#[derive(Serialize, Deserialize)]
struct Thread {
    frames: Vec<SavedFrame>,
    slots: Vec<Value>,
}
