//! The stand-in host's state: its random generator, its counters and its trace.

use std::fmt::{self, Write};

use scriptlift_common::ScriptLocation;
use scriptlift_common::standin::{Output, Printer, RunOptions, Sink};
use scriptlift_runtime::{HostError, StackTrace};
use serde::{Deserialize, Serialize};

use crate::guesses::write_text;
use crate::{Object, Type, Value};

/// The number of native calls after which a run ends.
const MAX_CALLS: u64 = 1000;
/// The constants of the 64-bit FNV-1a hash.
const HASH_START: u64 = 0xcbf2_9ce4_8422_2325;
const HASH_FACTOR: u64 = 0x100_0000_01b3;

/// The stand-in host's state in a save, from which a run can be resumed.
#[derive(Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) frames: u64,
    /// The reason why the run has ended, if it has.
    pub(super) end: Option<String>,
    /// The state of the random generator.
    rng_state: u32,
    objects: u64,
    calls: u64,
    events: u64,
    lines: u64,
    hash: u64,
}

/// The stand-in host's data.
pub(super) struct World {
    pub(super) printer: Printer,
    pub(super) output: Output,
    /// Whether the trace is hashed, as it is for a digest and for a save.
    pub(super) hashes: bool,
    pub(super) frame: u64,
    rng_state: u32,
    objects: u64,
    pub(super) calls: u64,
    pub(super) is_out_of_calls: bool,
    pub(super) events: u64,
    /// The number of lines in the trace. It is part of a digest, as is the trace's `hash`.
    pub(super) lines: u64,
    pub(super) hash: u64,
}

impl World {
    /// Creates the stand-in host's state at the start of a run. It prints to `sink`.
    pub(super) fn new(sink: Sink, &RunOptions { output, saves, .. }: &RunOptions) -> Self {
        Self {
            printer: Printer::new(sink),
            output,
            hashes: saves || output == Output::Digest,
            frame: 0,
            rng_state: 1,
            objects: 0,
            calls: 0,
            is_out_of_calls: false,
            events: 0,
            lines: 0,
            hash: HASH_START,
        }
    }

    /// Returns the state that a save needs. `frames` is the number of frames that have run, and `end` is the reason why
    /// the run has ended, if it has.
    pub(super) fn progress(&self, frames: u64, end: Option<&str>) -> Progress {
        let Self { rng_state, objects, calls, events, lines, hash, .. } = *self;
        Progress {
            frames,
            end: end.map(String::from),
            rng_state,
            objects,
            calls,
            events,
            lines,
            hash,
        }
    }

    /// Restores the random generator, the counters and the trace's hash from a save.
    pub(super) fn resume(&mut self, saved: &Progress) {
        Progress {
            rng_state: self.rng_state,
            objects: self.objects,
            calls: self.calls,
            events: self.events,
            lines: self.lines,
            hash: self.hash,
            ..
        } = *saved;
    }

    /// Returns the random generator's next 16-bit number.
    pub(super) fn draw(&mut self) -> u32 {
        self.rng_state = self.rng_state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.rng_state >> 16
    }

    /// Returns a value of type `ty` that is derived from the random number `roll`. An object is always a new one.
    pub(super) fn random_value(&mut self, ty: Type, roll: u32) -> Value {
        match ty {
            Type::Bool => (roll % 2 == 1).into(),
            Type::Int => (roll as i32 % 4).into(),
            Type::Float => ((roll % 1024) as f32 / 4.0).into(),
            Type::String => ["s0", "s1", "s2", "s3"][roll as usize % 4].into(),
            Type::Object => {
                self.objects += 1;
                Object::new(self.objects).into()
            }
            Type::Vector => {
                [0, 4, 8].map(|shift| ((roll >> shift & 15) as f32 - 8.0) * 16.0).into()
            }
        }
    }

    /// Counts a native call, or fails if there have already been [`MAX_CALLS`].
    pub(super) fn count_call(&mut self) -> Result<(), HostError> {
        self.is_out_of_calls = self.calls >= MAX_CALLS;
        if self.is_out_of_calls {
            return Err(HostError::new("there have been enough calls"));
        }
        self.calls += 1;
        Ok(())
    }

    /// Adds a line to the trace.
    pub(super) fn line(&mut self, line: fmt::Arguments<'_>) {
        if self.hashes {
            self.lines += 1;
            writeln!(self, "{line}").expect("hashing cannot fail");
        }
        if matches!(self.output, Output::Trace | Output::Contract) {
            self.printer.line(line);
        }
    }

    /// Returns the location that is added to a fault's line when engines are compared, and otherwise an empty string.
    pub(super) fn place(&self, trace: &StackTrace) -> String {
        if self.output == Output::Contract {
            ScriptLocation(None, trace).to_string()
        } else {
            String::new()
        }
    }

    /// Prints what a script gives to `Trace`.
    pub(super) fn print(&mut self, values: &[Value]) {
        let mut text = String::new();
        for value in values {
            match value.plain() {
                Ok(slot) => write_text(&mut text, slot),
                Err(string) => text += &string.to_string_lossy(),
            }
        }
        self.printer.line(format_args!("{text}"));
    }
}

/// Writing to the world hashes the text.
impl Write for World {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(HASH_FACTOR);
        self.hash = text.bytes().fold(self.hash, mix);
        Ok(())
    }
}

/// Displays values in the format of a trace.
pub(crate) struct Shown<'a>(pub(crate) &'a [Value]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, value) in self.0.iter().enumerate() {
            f.write_str(if index > 0 { ", " } else { "" })?;
            match value {
                Value::Bool(truth) => write!(f, "{truth}"),
                Value::Int(int) => write!(f, "{int}"),
                Value::Float(float) => write!(f, "f{}", Bits(*float)),
                Value::String(text) => write!(f, "{text:?}"),
                Value::Object(Some(object)) => write!(f, "#{}", object.id()),
                Value::Object(None) => f.write_str("null"),
                Value::Vector([x, y, z]) => write!(f, "v{}{}{}", Bits(*x), Bits(*y), Bits(*z)),
            }?;
        }
        Ok(())
    }
}

/// Displays a colon and a float's bits. A NaN is shown as `nan`, since engines may differ in its bits.
struct Bits(f32);

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_nan() { f.write_str(":nan") } else { write!(f, ":{:08x}", self.0.to_bits()) }
    }
}
