//! Guides for ahead-of-time compilation. A *guide* collects which functions ran in some recordings, and how much, so
//! that an object file can hold only those.

use std::collections::HashMap;
use std::sync::Arc;

use scriptlift_common::recording::{Ending, Log, ReplayOptions};
use scriptlift_jit::Guidance;
use scriptlift_runtime::object::VmStamp;
use scriptlift_runtime::{Fingerprint, Part};
use scriptlift_ssa::Lift;

use crate::{Loadable, Module};

/// A function is optimised for speed rather than size once it has run this many times as many instructions as it has.
const HOT_RUNS: u64 = 32;

/// The parts of programs that some recordings have run, in the order in which they were first met.
pub struct Guide {
    pub(crate) parts: Vec<GuidedPart>,
    /// The index in `parts` of each part, by its fingerprint.
    indices: HashMap<Fingerprint, usize>,
    /// The threshold for fast code, which is [`HOT_RUNS`] by default.
    hot_runs: u64,
}

/// One part of a program, with the counts of all the recordings that include it.
pub(crate) struct GuidedPart {
    pub(crate) vm: VmStamp,
    /// The first added program that has the part. Its functions have the type feedback of all recordings.
    pub(crate) program: Arc<dyn Lift>,
    pub(crate) part: Part,
    /// The counts for each function of the part.
    counts: Vec<Count>,
}

/// The size of one function, and how much it has run in the recordings.
#[derive(Clone, Copy, Default)]
struct Count {
    /// The number of instructions in the function.
    size: u64,
    /// The number of instructions that the function has run.
    hits: u64,
}

impl Default for Guide {
    fn default() -> Self {
        Self::with_hot_runs(HOT_RUNS)
    }
}

impl Guide {
    /// Creates an empty guide, under which a function gets fast code once it has run `hot_runs` times its own size.
    pub(crate) fn with_hot_runs(hot_runs: u64) -> Self {
        Self { parts: Vec::new(), indices: HashMap::new(), hot_runs }
    }

    /// Replays a recording of a program in the interpreter, and adds what runs to the guide. Returns how the replay
    /// ended.
    pub fn add<P: Loadable>(&mut self, program: Arc<P>, log: Log) -> Result<Ending, String> {
        program.gather_all_feedback();
        let module = Module::interpreted(program.clone(), false);
        let report = P::replay(&module, log, ReplayOptions { traces: true })?;
        let mut counts = vec![Count::default(); program.function_count() as usize];
        for instruction in program.code_map() {
            let count = &mut counts[instruction.function as usize];
            count.size += 1;
            count.hits += instruction.hits_in(&report.hits);
        }

        for part in program.parts() {
            let own = &counts[part.functions.start as usize..part.functions.end as usize];
            let Some(&index) = self.indices.get(&part.fingerprint) else {
                self.indices.insert(part.fingerprint, self.parts.len());
                let vm = P::stamp();
                let program = program.clone();
                self.parts.push(GuidedPart { vm, program, part, counts: own.into() });
                continue;
            };
            let known = &mut self.parts[index];
            for (sum, count) in known.counts.iter_mut().zip(own) {
                sum.hits += count.hits;
            }
            for (into, from) in known.part.functions.clone().zip(part.functions) {
                known.program.add_feedback(into, &*program, from);
            }
        }
        Ok(report.ending)
    }

    /// Returns, for each function of a part, whether to omit it or to optimise it for size or for speed.
    pub(crate) fn guidance(&self, part: &GuidedPart) -> Vec<Guidance> {
        let guidance = |&Count { size, hits }: &Count| match hits {
            0 => Guidance::Omit,
            _ if hits >= self.hot_runs * size => Guidance::Fast,
            _ => Guidance::Small,
        };
        part.counts.iter().map(guidance).collect()
    }
}
