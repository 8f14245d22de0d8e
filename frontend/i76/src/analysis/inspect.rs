//! Validates an instance that is restored from a save against the analysis, since native code follows references
//! without checking them.

use hashbrown::HashMap;
use scriptlift_common::flow::Solution;
use scriptlift_runtime::SuspendedFrames;
use scriptlift_runtime::save::{BAD_FRAME, BAD_SLOTS, SaveError, require};

use super::frame::Frame;
use super::{Analyser, Kind};
use crate::Program;
use crate::guesses::{CELLS, code_address, stack_of, word_address, word_index};
use crate::memory::Memory;
use crate::program::Op;

const BAD_REFERENCE: &str = "a reference leads where none can";

/// Checks restored instances against a program's analysis.
pub(crate) struct SaveValidator<'a> {
    analyser: Analyser<'a>,
    solutions: HashMap<u32, Solution<Frame>>,
}

impl<'a> SaveValidator<'a> {
    /// Creates a validator from the program's finished analysis. It recomputes a function's static frames when they are
    /// first needed, with no limit on steps, since the analysis has already succeeded once.
    pub(crate) fn new(program: &'a Program) -> Self {
        let analysis = program.analysis();
        let returns = analysis.returns.clone();
        let arguments = analysis.arguments.clone();
        let analyser = Analyser {
            program,
            returns,
            arguments,
            pending: Default::default(),
            steps_left: usize::MAX,
        };
        Self { analyser, solutions: HashMap::new() }
    }

    /// Checks that a restored instance's frames, saved frame pointers, return addresses and references match the static
    /// analysis, which native code relies on. `instance` is its index, `parked` has its frames, and `memory` its stack
    /// and its queue of arguments. An instance that starts in an irregular (not compilable) function is only
    /// interpreted, and may hold anything.
    pub(crate) fn check(
        &mut self,
        instance: u32,
        parked: &SuspendedFrames,
        memory: &Memory,
    ) -> Result<(), SaveError> {
        let program = self.analyser.program;
        let frames = parked.frames();
        let origin = stack_of(instance);
        let record = &program.tables.records[instance as usize];
        let root = program.function_at(record.start);
        if program.analysis().verdicts[root as usize].is_err() {
            return Ok(());
        }
        require(frames[0].function == root, BAD_FRAME)?;

        // What each slot must hold. A link has no kind.
        let mut kinds = vec![Some(Kind::Cell); record.arguments as usize];
        let mut queued = 0;
        let mut pinned = 0;
        for (index, frame) in frames.iter().enumerate() {
            kinds.extend([None; 2]);
            require(frame.base as usize + 1 == kinds.len(), BAD_SLOTS)?;
            let callee = frames.get(index + 1);
            let position = frame.position - u32::from(callee.is_some());
            let fact =
                self.fact(frame.function, position).ok_or(SaveError::Impossible(BAD_FRAME))?;
            kinds.extend(fact.locals.iter().copied().map(Some));
            queued = fact.queued;
            pinned = frame.base as usize + fact.pinned;

            if let Some(callee) = callee {
                require(
                    matches!(program.ops[position as usize], Op::Call(function) if function == callee.function),
                    BAD_FRAME,
                )?;
                let link = [word_address(origin, frame.base), code_address(frame.position)];
                require(memory.stack[callee.base as usize - 1..][..2] == link, BAD_FRAME)?;
            }
        }
        require((parked.height() as usize, memory.queued) == (kinds.len(), queued), BAD_SLOTS)?;

        // A reference in the slot `place` may lead only to a slot that will outlive it.
        let is_valid = |word: i32, kind: Kind, place: usize| {
            let is_cell = (word_index(CELLS, word) as usize) < program.tables.cells.len();
            let is_slot = matches!(
                kinds[..place].get(word_index(origin, word) as usize),
                Some(Some(Kind::Int | Kind::Mixed))
            );
            match kind {
                Kind::Int | Kind::Mixed => true,
                Kind::Cell => is_cell,
                Kind::Slot => is_slot,
                Kind::Reference => is_cell || is_slot,
            }
        };
        let mut slots = kinds.iter().zip(memory.stack).enumerate();
        require(
            slots.all(|(place, (kind, word))| kind.is_none_or(|kind| is_valid(word, kind, place))),
            BAD_REFERENCE,
        )?;
        require(
            memory.queue[..queued].iter().all(|&word| is_valid(word, Kind::Reference, pinned + 1)),
            BAD_REFERENCE,
        )
    }

    /// Returns the static frame of a regular (compilable) function before `position`, or `None` if that cannot be
    /// reached.
    fn fact(&mut self, function: u32, position: u32) -> Option<&Frame> {
        let solve =
            || self.analyser.solve(function).expect("a regular function calls no other kind");
        self.solutions.entry(function).or_insert_with(solve).facts.get(&position)
    }
}
