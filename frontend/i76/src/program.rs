//! A loaded mission, with its instructions decoded once.

use std::sync::OnceLock;

use scriptlift_common::flow::{Successors, reachable_callees};
use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::{Bytecode, Fingerprint, Part};

use crate::action::{Action, Kind, Language};
use crate::analysis::Analysis;
use crate::container::{Container, Tables, text};
use crate::opcode::{Instruction, Opcode};
use crate::{Entity, Error, Path};

/// A loaded mission script.
#[derive(Debug)]
pub struct Program {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) tables: Tables,
    pub(crate) ops: Vec<Op>,
    /// The position at which each function starts, in ascending order. A function starts where a state machine does, or
    /// at the target of a call that one can reach. Files also hold routines that nothing uses.
    pub(crate) starts: Vec<u32>,
    pub(crate) names: Vec<String>,
    analysis: OnceLock<Analysis>,
}

/// An instruction with its operand looked up.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Push(i32),
    PushRef(i32),
    PushVal(i32),
    ArgRef(i32),
    ArgVal(i32),
    Alloc(i32),
    Pop(i32),
    Jump(u32),
    JumpIfZero(u32),
    Yield(u32),
    /// A call of a function, by its index.
    Call(u32),
    /// A call of a position that starts no function.
    CallElsewhere(u32),
    Return(i32),
    Not,
    /// An action that the engines compute inline.
    Language(Language, Action),
    /// An action that the machine performs.
    Action(Action),
    /// An action that is missing from the file's table, or that the game does not know.
    BadAction(i32),
    /// An unknown opcode, which does nothing and does not advance the position.
    Spin,
}

impl Op {
    /// Returns the positions that can follow this instruction, which is at `position`, in its own function.
    pub(crate) fn successors(self, position: u32) -> Successors {
        match self {
            Self::Jump(target) | Self::Yield(target) => [Some(target), None],
            Self::JumpIfZero(target) => [Some(position + 1), Some(target)],
            Self::Return(_) | Self::Spin => [None, None],
            _ => [Some(position + 1), None],
        }
    }
}

impl Program {
    /// Loads a mission file, or the bare payload of its `FSM` chunk. Bad code is no error here: it
    /// faults when it is reached. An unknown action is an error of [`crate::Machine::new`].
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        Self::load_with_limits(file, LoadLimits::default())
    }

    /// Loads a mission as [`load`](Self::load) does, with the given limits instead of the defaults.
    pub fn load_with_limits(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        limits.admit(Self::new(file, Container::read(file, limits)?))
    }

    /// Decodes a parsed mission's instructions, and finds its functions: the state machines' starts, and the targets of
    /// the calls that they can reach. `file` is used only for the fingerprint.
    pub(crate) fn new(file: &[u8], container: Container) -> Self {
        let tables = container.tables.unwrap_or_default();
        let actions: Vec<_> = tables.actions.iter().map(|name| Action::named(text(name))).collect();
        let mut ops: Vec<_> = tables.code.iter().map(|&code| decode(code, &actions)).collect();

        let roots = || tables.records.iter().map(|record| record.start);
        let mut starts = reachable_callees(ops.len(), roots(), |position| {
            let op = ops[position as usize];
            let callee = if let Op::CallElsewhere(target) = op { Some(target) } else { None };
            (op.successors(position), callee)
        });
        starts.extend(roots());
        let starts = Vec::from_iter(starts);
        for op in &mut ops {
            if let Op::CallElsewhere(target) = *op
                && let Ok(function) = starts.binary_search(&target)
            {
                *op = Op::Call(function as u32);
            }
        }
        let names = starts.iter().map(|start| format!("sub_{start}")).collect();
        Self {
            fingerprint: Fingerprint::of(file),
            tables,
            ops,
            starts,
            names,
            analysis: OnceLock::new(),
        }
    }

    /// Returns the names in the file's table of actions.
    pub fn actions(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.tables.actions.iter().map(text)
    }

    /// Returns the entities, in the order of the indices by which scripts name them.
    pub fn entities(&self) -> &[Entity] {
        &self.tables.entities
    }

    /// Returns the file names of the sounds and films, in the order of the indices by which scripts name them.
    pub fn sounds(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.tables.sounds.iter().map(text)
    }

    /// Returns the paths, in the order of the indices by which scripts name them.
    pub fn paths(&self) -> &[Path] {
        &self.tables.paths
    }

    /// Checks that the game knows every name in the table of actions.
    pub(crate) fn link(&self) -> Result<(), Error> {
        let unknown = self.actions().enumerate().find(|(_, name)| Action::named(name).is_none());
        unknown.map_or(Ok(()), |(index, name)| Err(Error::Link { index, name: name.into() }))
    }

    /// Returns the actions that the code uses and the host performs, each once, in order of name.
    pub(crate) fn game_actions(&self) -> Vec<Action> {
        let mut is_used = [false; Action::COUNT];
        for op in &self.ops {
            if let Op::Action(action) = op {
                is_used[action.number()] = action.kind().is_bindable();
            }
        }
        let mut actions: Vec<_> = Action::all().filter(|action| is_used[action.number()]).collect();
        actions.sort_by_key(|action| action.name());
        actions
    }

    /// Returns the names of the routines. Each is `sub_` and the position of the routine's start.
    pub fn routines(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Returns the index of the function at `start`, which must be a state machine's start.
    pub(crate) fn function_at(&self, start: u32) -> u32 {
        self.starts.binary_search(&start).expect("every machine's start is a function's") as u32
    }

    /// Returns the static analysis of all functions, which is computed on first use.
    pub(crate) fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| Analysis::new(self))
    }
}

impl Bytecode for Program {
    fn function_count(&self) -> u32 {
        self.starts.len() as u32
    }

    fn locate(&self, _function: u32, shown: u32) -> Option<u32> {
        ((shown as usize) < self.ops.len()).then_some(shown)
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::whole(self, self.fingerprint)]
    }

    fn function_name(&self, function: u32) -> &[u8] {
        self.names[function as usize].as_bytes()
    }
}

/// Decodes an instruction. `actions` is the file's table, with `None` for an unknown name. Every call becomes a
/// `CallElsewhere`, since the functions are not known yet.
fn decode(Instruction { opcode, operand }: Instruction, actions: &[Option<Action>]) -> Op {
    let Some(opcode) = Opcode::from_number(opcode) else {
        return Op::Spin;
    };
    match opcode {
        Opcode::Push => Op::Push(operand),
        Opcode::PushRef => Op::PushRef(operand),
        Opcode::PushVal => Op::PushVal(operand),
        Opcode::ArgRef => Op::ArgRef(operand),
        Opcode::ArgVal => Op::ArgVal(operand),
        Opcode::Alloc => Op::Alloc(operand),
        Opcode::Pop => Op::Pop(operand),
        Opcode::Jump => Op::Jump(operand as u32),
        Opcode::JumpIfZero => Op::JumpIfZero(operand as u32),
        Opcode::Yield => Op::Yield(operand as u32),
        Opcode::Call => Op::CallElsewhere(operand as u32),
        Opcode::Return => Op::Return(operand),
        Opcode::Not => Op::Not,
        Opcode::Action => match actions.get(operand as usize).copied().flatten() {
            Some(action) => match action.kind() {
                Kind::Language(language) => Op::Language(language, action),
                _ => Op::Action(action),
            },
            None => Op::BadAction(operand),
        },
    }
}
