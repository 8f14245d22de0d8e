//! Decodes a file's instructions to the form that the interpreter and the lifter use.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::{StringId, StringTable};

use super::Program;
use crate::container::{Container, Instruction, Place, Pool};
use crate::opcode::{Meaning, Operator};
use crate::slot::{Output, Slot, SlotRef};
use crate::{Declaration, Native, Type};

/// A decoded instruction.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Op {
    Move {
        from: SlotRef,
        to: SlotRef,
    },
    Set {
        to: SlotRef,
        value: Slot,
    },
    SetNull(SlotRef),
    SetComponent {
        component: u8,
        pops: u8,
        to: SlotRef,
    },
    SetGlobal {
        pops: u8,
        global: u32,
    },
    Push(SlotRef),
    PushLiteral(Slot),
    /// Pushes new slots with default values. The operand is an index in the program's `type_lists`.
    PushNew(u32),
    PushComponent {
        component: u8,
        from: SlotRef,
    },
    PushGlobal(u32),
    Pop(u32),
    /// Computes an operator. A unary operator has its operand twice.
    Operate {
        operator: Operator,
        operands: [SlotRef; 2],
        output: Output,
    },
    Jump(u32),
    JumpIf {
        condition: bool,
        pops: u16,
        test: SlotRef,
        target: u32,
    },
    Call {
        function: u32,
        start: u32,
    },
    Return(u32),
    EnterTask(u32),
    LeaveTask,
    /// Raises or lowers the count that disables an event.
    Switch {
        disables: bool,
        event: u32,
    },
    /// A call of a native (a host function), by the index of its [`Site`] in the program's `sites`.
    Native(u32),
    /// Tests whether an object has a method. The operands are the object, the name and the number of arguments.
    HasMethod {
        operands: [SlotRef; 3],
        output: Output,
    },
}

/// The number of a call's operands that can be found without reading its [`Site`]. Few natives have more.
pub(crate) const FIRST_OPERANDS: usize = 4;

/// A call site: one instruction that calls a native.
#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) native: u32,
    /// A method's receiver, and then the arguments.
    pub(crate) operands: Box<[SlotRef]>,
    /// Copies of the first `operands`, padded with the top slot.
    pub(crate) first_operands: [SlotRef; FIRST_OPERANDS],
    /// Whether the native is a method. This and `declaration` are copied from the native, so that a call reads nothing
    /// else.
    pub(crate) is_method: bool,
    pub(crate) declaration: Declaration,
}

impl Site {
    /// Returns whether the host function may write the operand with this index. A method's receiver is operand 0, and
    /// can never be written.
    #[inline]
    pub(crate) fn may_write(&self, operand: usize) -> bool {
        operand
            .checked_sub(self.is_method.into())
            .is_some_and(|argument| self.declaration.may_write(argument))
    }
}

impl From<Place> for SlotRef {
    fn from(Place { is_task, number }: Place) -> Self {
        match i32::try_from(number) {
            Ok(number) if is_task => Self(number),
            Ok(number @ 1..) => Self(-number),
            _ => Self::NOWHERE,
        }
    }
}

/// The state of decoding a file's instructions, which adds the literals, host functions and calls that it finds to the
/// program's tables.
struct Decoder<'a> {
    program: &'a mut Program,
    container: &'a Container,
    pool: Pool<'a>,
    strings: StringTable,
    /// The handle of each string literal, keyed by its offset in the pool.
    literals: HashMap<u32, StringId>,
    /// For each import, the index of its native, once a call of it has been decoded.
    imports: Vec<Option<u32>>,
}

impl Program {
    /// Decodes the file's instructions into `ops`, and fills in the tables that they refer to. `functions` must already
    /// be set. No promises are assumed about any host function.
    pub(super) fn decode(&mut self, container: &Container) {
        let mut decoder = Decoder {
            program: self,
            container,
            pool: Pool::new(&container.pool),
            strings: StringTable::over(container.pool.clone()),
            literals: HashMap::new(),
            imports: vec![None; container.imports.len()],
        };
        let ops = container.code.iter().map(|instruction| decoder.decode(instruction)).collect();
        self.strings = Arc::new(decoder.strings);
        self.ops = ops;
        self.declarations = vec![Declaration::default(); self.natives.len()];
    }
}

impl Decoder<'_> {
    /// Decodes one instruction to the form that the engines use. A unary operator gets its one source as both operands,
    /// so that all operators have the same form.
    fn decode(&mut self, instruction: &Instruction) -> Op {
        let Instruction { opcode, sources, destination, words, types, condition, pops } =
            instruction;
        let source = |index: usize| SlotRef::from(sources[index.min(sources.len() - 1)]);
        let number = words[0];
        let to = destination.map(SlotRef::from);
        let component = number as u8;
        let output = Output { to, pops: *pops as u8 };
        let to = to.unwrap_or(SlotRef::NOWHERE);
        match opcode.meaning() {
            Meaning::Move(..) => Op::Move { from: source(0), to },
            Meaning::Set(_, ty) => Op::Set { to, value: self.literal(ty, *words) },
            Meaning::SetNull(_) => Op::SetNull(to),
            Meaning::SetComponent => Op::SetComponent { component, pops: output.pops, to },
            Meaning::SetGlobal => Op::SetGlobal { pops: output.pops, global: number },
            Meaning::Push(_) => Op::Push(source(0)),
            Meaning::PushLiteral(ty) => Op::PushLiteral(self.literal(ty, *words)),
            Meaning::PushNew => {
                self.program.type_lists.push(types[..].into());
                Op::PushNew(self.program.type_lists.len() as u32 - 1)
            }
            Meaning::PushComponent => Op::PushComponent { component, from: source(0) },
            Meaning::PushGlobal => Op::PushGlobal(number),
            Meaning::Pop => Op::Pop(number),
            Meaning::Operate(operator, _) => {
                Op::Operate { operator, operands: [source(0), source(1)], output }
            }
            Meaning::Jump => Op::Jump(number),
            Meaning::JumpIf => Op::JumpIf {
                condition: *condition,
                pops: *pops as u16,
                test: source(0),
                target: number,
            },
            Meaning::Call => {
                // Only a call that nothing can reach finds no function.
                let found = self.program.functions.binary_search_by_key(&number, |f| f.start);
                Op::Call { function: found.unwrap_or(0) as u32, start: number }
            }
            Meaning::Return => Op::Return(number),
            Meaning::EnterTask => Op::EnterTask(number),
            Meaning::LeaveTask => Op::LeaveTask,
            Meaning::Enable => Op::Switch { disables: false, event: number },
            Meaning::Disable => Op::Switch { disables: true, event: number },
            Meaning::Import => {
                let import = &self.container.imports[number as usize];
                let known = self.imports[number as usize];
                let native =
                    known.unwrap_or_else(|| self.native(&import.name, sources.len(), false));
                self.imports[number as usize] = Some(native);
                self.site(native, sources)
            }
            Meaning::Method(_) => {
                let name = self.pool.name(number).expect("the reader checks names");
                let native = self.native(name, sources.len() - 1, true);
                self.site(native, sources)
            }
            Meaning::HasMethod(_) => Op::HasMethod { operands: [0, 1, 2].map(source), output },
        }
    }

    /// Returns the slot for a literal of type `ty`. For a string, `words[0]` is its offset in the file's pool, and it
    /// is added to the table of constant strings on first use.
    fn literal(&mut self, ty: Type, words: [u32; 3]) -> Slot {
        if ty != Type::String {
            return Slot { ty, words };
        }
        let part = self.pool.string(words[0]).expect("the reader checks strings");
        Slot::from(*self.literals.entry(words[0]).or_insert_with(|| self.strings.add_part(part)))
    }

    /// Returns the index of a native (a function that the host supplies), and adds it to the program if it is new. A
    /// native is identified by its name, its number of `arguments`, and whether it is a method or an import.
    fn native(&mut self, name: &[u8], arguments: usize, is_method: bool) -> u32 {
        let Program { natives, native_indices, .. } = self.program;
        let native = Native { name: name.into(), arguments: arguments as u32, is_method };
        *native_indices.entry(native).or_insert_with_key(|native| {
            natives.push(native.clone());
            natives.len() as u32 - 1
        })
    }

    /// Adds a call site to the program, and returns the instruction that refers to it. `native` is the callee's index
    /// in `Program::natives`.
    fn site(&mut self, native: u32, operands: &[Place]) -> Op {
        let operands: Box<[_]> = operands.iter().copied().map(SlotRef::from).collect();
        let first_operands =
            std::array::from_fn(|index| operands.get(index).copied().unwrap_or(SlotRef::TOP));
        let is_method = self.program.natives[native as usize].is_method;
        self.program.sites.push(Site {
            native,
            operands,
            first_operands,
            is_method,
            declaration: Declaration::default(),
        });
        Op::Native(self.program.sites.len() as u32 - 1)
    }
}
