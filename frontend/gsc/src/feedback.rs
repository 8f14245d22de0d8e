//! Type feedback: what the interpreter has seen of a hot function, for the compiler to speculate on.
//!
//! Before each instruction, the interpreter notes that it was reached, the type of the top slot, and any function that
//! this slot points to. The compiler makes code only for those instructions and types, and guards them. A guard that
//! fails is a *miss*: the interpreter takes over, and notes what was new. After enough misses the function is compiled
//! again, in its next *generation*.
//!
//! Feedback belongs to a function's bytecode, so all machines add to the same record. It never changes what a script
//! does.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, Ordering::Relaxed};

use scriptlift_runtime::{Assumption, Assumptions};

use crate::slot::{Tag, Types};

/// How often a function is compiled with feedback. After that, it gets code for all types.
const GENERATIONS: u32 = 6;
/// The number of early generations whose code leaves out the instructions that have not been reached.
const PRUNING_GENERATIONS: u32 = 4;
/// The most types that one guard allows. An instruction that has seen more is likely to see others still.
const MAX_TYPES: u32 = 2;

/// The value in place of a function's index when no function pointer has been seen.
const NO_FUNCTION: u32 = u32::MAX;
/// The value in place of a function's index when several functions have been seen, or one of another module.
const OTHER_FUNCTIONS: u32 = u32::MAX - 1;

/// The number of the next function to get feedback, in the whole process. Code is shared between programs, which number
/// their functions differently.
#[cfg(feature = "lift")]
static NEXT_NUMBER: AtomicU32 = AtomicU32::new(0);

/// One function's type feedback. The record is allocated when recording first starts.
#[derive(Default)]
pub(crate) struct Feedback {
    is_recording: AtomicBool,
    record: OnceLock<Box<Record>>,
}

/// The type feedback that has been collected for one function. `number` identifies the function in the assumptions of
/// its code.
struct Record {
    number: u32,
    /// The number of generations for which recording has been started.
    #[cfg(feature = "lift")]
    generations: AtomicU32,
    /// For each instruction, the set of the top slot's tags. It is empty if the instruction has not been reached.
    seen: Box<[AtomicU16]>,
    /// For each instruction, the index in this module of the one function that the top slot has pointed to. Otherwise
    /// it is [`NO_FUNCTION`] or [`OTHER_FUNCTIONS`].
    functions: Box<[AtomicU32]>,
}

/// A function's feedback as it was when its compilation began.
#[cfg_attr(not(feature = "lift"), expect(dead_code))]
pub(crate) struct Speculation {
    /// The assumption that code must make in order to rely on this feedback.
    pub(crate) assumption: Assumption,
    generation: u32,
    seen: Vec<Types>,
    functions: Vec<u32>,
}

impl Record {
    /// Copies the feedback for one compilation. `generation` counts the earlier compilations with feedback, and
    /// `assumption` is the one that the new code will make.
    #[cfg(feature = "lift")]
    fn speculation(&self, generation: u32, assumption: Assumption) -> Speculation {
        let seen = self.seen.iter().map(|seen| Types(seen.load(Relaxed))).collect();
        let functions = self.functions.iter().map(|index| index.load(Relaxed)).collect();
        Speculation { assumption, generation, seen, functions }
    }

    /// Returns the function's current generation, which is the number of times that failed guards have invalidated its
    /// code, and the assumption that code of this generation makes. Returns `None` once all `GENERATIONS` are used up.
    fn generation(&self, allowed: &Assumptions) -> Option<(u32, Assumption)> {
        let assumption = |generation| {
            Assumption::Types(self.number.wrapping_mul(GENERATIONS).wrapping_add(generation))
        };
        let mut all = (0..GENERATIONS).map(|generation| (generation, assumption(generation)));
        all.find(|&(_, assumption)| allowed.contains(assumption))
    }
}

impl Feedback {
    /// Returns whether the interpreter is collecting type feedback for the function.
    #[inline(always)]
    pub(crate) fn is_recording(&self) -> bool {
        self.is_recording.load(Relaxed)
    }

    /// Notes the tag of the top slot before an instruction.
    #[inline(always)]
    pub(crate) fn note(&self, position: u32, tag: Tag) {
        if let Some(record) = self.record.get() {
            let seen = &record.seen[position as usize];
            let bit = Types::from(tag).0;
            if seen.load(Relaxed) & bit == 0 {
                seen.fetch_or(bit, Relaxed);
            }
        }
    }

    /// Notes the function that the top slot points to before an instruction, by its index if it is of this module.
    #[inline(never)]
    pub(crate) fn note_function(&self, position: u32, index: Option<u32>) {
        if let Some(record) = self.record.get() {
            let known = &record.functions[position as usize];
            let index = index.unwrap_or(OTHER_FUNCTIONS);
            match known.load(Relaxed) {
                NO_FUNCTION => known.store(index, Relaxed),
                other if other != index => known.store(OTHER_FUNCTIONS, Relaxed),
                _ => {}
            }
        }
    }

    /// Notes that a guard on the feedback has failed in native code (a miss), and resumes recording. Returns the
    /// assumption that the miss counts against. Without a record, the code came from an object file, and its assumption
    /// is `guided`. Returns `None` if `allowed` has none of the record's assumptions left, so that there is nothing to
    /// invalidate.
    pub(crate) fn miss(&self, allowed: &Assumptions, guided: Assumption) -> Option<Assumption> {
        let Some(record) = self.record.get() else { return Some(guided) };
        self.is_recording.store(true, Relaxed);
        Some(record.generation(allowed)?.1)
    }
}

#[cfg(feature = "lift")]
impl Feedback {
    /// Starts recording for a function of so many instructions, or stops if recording has already been started since
    /// its code was last invalidated. Returns whether it has started.
    pub(crate) fn toggle(&self, instructions: usize, allowed: &Assumptions) -> bool {
        let record = self.record.get_or_init(|| {
            let seen = (0..instructions).map(|_| AtomicU16::new(0)).collect();
            Box::new(Record {
                number: NEXT_NUMBER.fetch_add(1, Relaxed),
                generations: AtomicU32::new(0),
                seen,
                functions: (0..instructions).map(|_| AtomicU32::new(NO_FUNCTION)).collect(),
            })
        });
        let is_new =
            |(generation, _)| record.generations.fetch_max(generation + 1, Relaxed) <= generation;
        let starts = record.generation(allowed).is_some_and(is_new);
        self.is_recording.store(starts, Relaxed);
        starts
    }

    /// Adds what has been seen of the same function in another program.
    pub(crate) fn add(&self, other: &Self) {
        let (Some(own), Some(other)) = (self.record.get(), other.record.get()) else { return };
        for (own, other) in own.seen.iter().zip(&other.seen) {
            own.fetch_or(other.load(Relaxed), Relaxed);
        }
        for (index, position) in other.functions.iter().zip(0..) {
            let index = index.load(Relaxed);
            if index != NO_FUNCTION {
                self.note_function(position, Some(index));
            }
        }
    }

    /// Returns a copy of the feedback for the compiler, or `None` if there is none or failed guards have invalidated
    /// the function's code too often.
    pub(crate) fn speculation(&self, allowed: &Assumptions) -> Option<Speculation> {
        let record = self.record.get()?;
        let (generation, assumption) = record.generation(allowed)?;
        Some(record.speculation(generation, assumption))
    }

    /// Returns a copy of the feedback that came from a guide (a replayed recording), for code in an object file that
    /// expects `assumption`. Returns `None` if the function has no record of feedback.
    pub(crate) fn guided_speculation(&self, assumption: Assumption) -> Option<Speculation> {
        Some(self.record.get()?.speculation(0, assumption))
    }
}

impl Speculation {
    /// Returns the types that the top slot is expected to have before an instruction.
    pub(crate) fn expected(&self, position: u32) -> Types {
        let seen = self.seen[position as usize] & Types::ANY;
        if (1..=MAX_TYPES).contains(&seen.0.count_ones()) { seen } else { Types::ANY }
    }

    /// Returns whether the function has been recompiled only a few times for failed guards. Its code may then leave out
    /// instructions that were never reached, and guess at the usual case where there is no feedback.
    pub(crate) fn is_aggressive(&self) -> bool {
        self.generation < PRUNING_GENERATIONS
    }

    /// Returns the index in this module of the function that the top slot has pointed to before an instruction, if
    /// there has been exactly one.
    #[cfg(feature = "lift")]
    pub(crate) fn only_function(&self, position: u32) -> Option<u32> {
        Some(self.functions[position as usize]).filter(|&index| index < OTHER_FUNCTIONS)
    }

    /// Returns whether the top slot has ever had this tag before an instruction.
    #[cfg(feature = "lift")]
    pub(crate) fn has_seen(&self, position: u32, tag: Tag) -> bool {
        self.seen[position as usize].has(tag)
    }

    /// Returns whether an instruction has been reached.
    #[cfg(feature = "lift")]
    pub(crate) fn has_reached(&self, position: u32) -> bool {
        self.seen[position as usize].0 != 0
    }
}
