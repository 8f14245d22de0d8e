//! A script file's tables and instructions, as they are stored. The *pool* is the file's block of string literals and
//! method names.

mod pool;
mod read;
mod write;

pub(crate) use self::pool::Pool;
use crate::opcode::Opcode;
use crate::{Numbering, Type};

/// The longest name that a two-byte length can give.
pub(crate) const MAX_NAME: usize = 127 + 128 * 255;

/// The contents of a script file, with the instructions parsed but their indices not yet looked up. Execution starts at
/// the position `entry`, in the task `entry_task`. `events` has the handlers that apply in every task.
#[derive(Clone, Debug, Default)]
pub(crate) struct Container {
    pub(crate) numbering: Numbering,
    pub(crate) globals: Vec<Global>,
    pub(crate) pool: Vec<u8>,
    pub(crate) imports: Vec<Import>,
    pub(crate) entry_task: u32,
    pub(crate) entry: u32,
    pub(crate) tasks: Vec<Task>,
    pub(crate) events: Vec<Event>,
    pub(crate) code: Vec<Instruction>,
}

/// The declaration of a global variable. The host can reach only one that has a name.
#[derive(Clone, Debug)]
pub(crate) struct Global {
    pub(crate) ty: Type,
    pub(crate) name: Option<Vec<u8>>,
}

/// A host function that the file names, with the number of arguments that every call of it passes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Import {
    pub(crate) name: Vec<u8>,
    pub(crate) arguments: u32,
}

/// The declaration of a task: a scope that a script enters and leaves, with its own variables and event handlers.
/// `parameters` is the number of stack slots that are passed to it.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub(crate) variables: Vec<Type>,
    pub(crate) parameters: u32,
    pub(crate) events: Vec<Event>,
}

/// The declaration of an event's handler: the event's id, the position at which the handler starts, and the types of
/// the values that it takes.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub(crate) id: u32,
    pub(crate) position: u32,
    pub(crate) parameters: Vec<Type>,
}

/// A slot operand: `sN` on the stack, or `tN` among the task's variables.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) is_task: bool,
    pub(crate) number: u32,
}

/// An instruction, with whichever fields its opcode has.
#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) opcode: Opcode,
    /// The source operands. For a call of a native, they are a method's receiver and then the arguments.
    pub(crate) sources: Vec<Place>,
    pub(crate) destination: Option<Place>,
    /// A literal's bits. For other immediates, the first word is a number, an index or an offset in the pool.
    pub(crate) words: [u32; 3],
    pub(crate) types: Vec<Type>,
    /// The truth value on which `JumpB` jumps.
    pub(crate) condition: bool,
    pub(crate) pops: u32,
}

impl Instruction {
    /// Creates an instruction with no operands, whose fields the caller then fills in.
    pub(crate) fn new(opcode: Opcode) -> Self {
        Self {
            opcode,
            sources: Vec::new(),
            destination: None,
            words: [0; 3],
            types: Vec::new(),
            condition: false,
            pops: 0,
        }
    }

    /// Returns the instruction's slot operands, in the order of their bits in the flag byte.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        self.sources.iter().chain(&self.destination)
    }

    /// Returns the mask of the bits in an operator's flag byte that hold its pop count.
    pub(crate) fn pop_mask(&self) -> u8 {
        u8::MAX >> self.places().count()
    }
}

impl Container {
    /// Returns every handler, with the index of its task, or `None` for a global handler.
    pub(crate) fn handlers(&self) -> impl Iterator<Item = (Option<usize>, &Event)> {
        let tasks = self.tasks.iter().enumerate();
        let of_tasks =
            tasks.flat_map(|(index, task)| task.events.iter().map(move |e| (Some(index), e)));
        of_tasks.chain(self.events.iter().map(|event| (None, event)))
    }
}
