//! Instructions with their operands looked up.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::{StringId, StringTable};

use super::Program;
use crate::container::{Container, Instruction, Place, Pool};
use crate::opcode::{Meaning, Operator};
use crate::slot::{At, Output, Slot};
use crate::{Declaration, Native, Type};

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Op {
    Move {
        from: At,
        to: At,
    },
    Set {
        to: At,
        value: Slot,
    },
    SetNull(At),
    SetComponent {
        component: u8,
        pops: u8,
        to: At,
    },
    SetGlobal {
        pops: u8,
        global: u32,
    },
    Push(At),
    PushLiteral(Slot),
    /// New slots, of one of the program's lists of types.
    PushNew(u32),
    PushComponent {
        component: u8,
        from: At,
    },
    PushGlobal(u32),
    Pop(u32),
    /// A unary operator has its operand twice.
    Operate {
        operator: Operator,
        operands: [At; 2],
        output: Output,
    },
    Jump(u32),
    JumpIf {
        condition: bool,
        pops: u16,
        test: At,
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
    /// A call of a native, by the index of its site.
    Native(u32),
    /// Its operands are the object, the name and the count.
    HasMethod {
        operands: [At; 3],
        output: Output,
    },
}

/// The operands of a call that are found without its site. Few natives have more.
pub(crate) const FIRST_OPERANDS: usize = 4;

/// One call of a native.
#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) native: u32,
    /// A method's receiver, and then the arguments.
    pub(crate) operands: Box<[At]>,
    /// Copies of the first of those, padded with the top slot.
    pub(crate) first_operands: [At; FIRST_OPERANDS],
    /// Copies of the native's, so that a call reads nothing else.
    pub(crate) is_method: bool,
    pub(crate) declaration: Declaration,
}

impl Site {
    #[inline]
    pub(crate) fn may_write(&self, operand: usize) -> bool {
        operand
            .checked_sub(self.is_method.into())
            .is_some_and(|argument| self.declaration.may_write(argument))
    }
}

impl From<Place> for At {
    fn from(Place { is_task, number }: Place) -> Self {
        match i32::try_from(number) {
            Ok(number) if is_task => Self(number),
            Ok(number @ 1..) => Self(-number),
            _ => Self::NOWHERE,
        }
    }
}

struct Decoder<'a> {
    program: &'a mut Program,
    container: &'a Container,
    pool: Pool<'a>,
    strings: StringTable,
    /// By offset in the pool.
    literals: HashMap<u32, StringId>,
    /// The native of each import that has been called.
    imports: Vec<Option<u32>>,
}

impl Program {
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
        (self.strings, self.ops) = (Arc::new(decoder.strings), ops);
        self.declarations = vec![Declaration::default(); self.natives.len()];
    }
}

impl Decoder<'_> {
    fn decode(&mut self, instruction: &Instruction) -> Op {
        let Instruction { opcode, sources, destination, words, types, condition, pops } =
            instruction;
        let source = |index: usize| At::from(sources[index.min(sources.len() - 1)]);
        let (number, to) = (words[0], destination.map(At::from));
        let (component, output) = (number as u8, Output { to, pops: *pops as u8 });
        let to = to.unwrap_or(At::NOWHERE);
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

    fn literal(&mut self, ty: Type, words: [u32; 3]) -> Slot {
        if ty != Type::String {
            return Slot { ty, words };
        }
        let part = self.pool.string(words[0]).expect("the reader checks strings");
        Slot::from(*self.literals.entry(words[0]).or_insert_with(|| self.strings.add_part(part)))
    }

    fn native(&mut self, name: &[u8], arguments: usize, is_method: bool) -> u32 {
        let Program { natives, native_indices, .. } = self.program;
        let native = Native { name: name.into(), arguments: arguments as u32, is_method };
        *native_indices.entry(native).or_insert_with_key(|native| {
            natives.push(native.clone());
            natives.len() as u32 - 1
        })
    }

    fn site(&mut self, native: u32, operands: &[Place]) -> Op {
        let operands: Box<[_]> = operands.iter().copied().map(At::from).collect();
        let first_operands =
            std::array::from_fn(|index| operands.get(index).copied().unwrap_or(At::TOP));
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
