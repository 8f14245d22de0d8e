//! A loaded file, with its instructions decoded once.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use scriptlift_common::{Encoded, LoadError, LoadLimits};
use scriptlift_runtime::{Bytecode, Fingerprint, Part, StringId, StringTable};

use crate::Target;
use crate::analysis::Analysis;
use crate::container::{Body, BodyKind, Constant, Container};
use crate::opcode::Opcode;
use crate::ops::Field;

/// A loaded `.cde` file.
#[derive(Debug)]
pub struct Program {
    pub(crate) fingerprint: Fingerprint,
    /// The functions and programs, in file order. To the runtime, both kinds are functions.
    pub(crate) bodies: Vec<Body>,
    /// The instruction at every address, since a jump can land inside another.
    pub(crate) ops: Vec<Op>,
    pub(crate) constant_count: usize,
    pub(crate) strings: Arc<StringTable>,
    /// The texts `false` and `true`.
    pub(crate) truths: [StringId; 2],
    /// The names that a `call` can reach and that the file does not define.
    pub(crate) imports: Vec<Vec<u8>>,
    callees: HashMap<Vec<u8>, Callee>,
    analysis: OnceLock<Analysis>,
}

/// A handle to a function of one program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) u32);

/// The target of a `call`: a body or an import, by its index.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Function(u32),
    Import(u32),
}

/// An instruction with its operand looked up.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Nop,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Concat,
    Goto(u32),
    IfZero(u32),
    IfNonZero(u32),
    IfSameText(u32),
    IfOtherText(u32),
    IfEq(u32),
    IfNe(u32),
    IfLt(u32),
    IfLe(u32),
    IfGt(u32),
    IfGe(u32),
    Return(Option<Field>),
    LoadInt(u16),
    StoreInt(u16),
    LoadText(u16),
    StoreText(u16),
    /// A push of one of the constants 0 to 5, which have an opcode each.
    PushSmall(i32),
    PushInt(i32),
    PushText(StringId),
    Dup,
    Pop,
    Call(u32),
    CallImport(u32),
    SetInt(Target),
    Sleep,
    SleepUntilTriggered,
    IntToText,
    TextToInt,
    BoolToText,
    /// A push of a constant that does not exist.
    BadPush(u32),
    /// A call of a constant that does not exist or is not a name.
    BadCall(u32),
    Truncated,
}

/// The lengths in bytes of instructions with no operand, with a local's number, and with a 32-bit operand.
pub(crate) const SIZE_BARE: u32 = Opcode::Nop.size();
pub(crate) const SIZE_WITH_LOCAL: u32 = Opcode::LoadInt.size();
pub(crate) const SIZE_WITH_WORD: u32 = Opcode::Goto.size();

impl Op {
    /// Returns the length of the encoded instruction, in bytes.
    pub(crate) fn size(self) -> u32 {
        match self {
            Self::LoadInt(_) | Self::StoreInt(_) | Self::LoadText(_) | Self::StoreText(_) => {
                SIZE_WITH_LOCAL
            }
            Self::PushInt(_) | Self::PushText(_) | Self::BadPush(_) => SIZE_WITH_WORD,
            Self::Call(_) | Self::CallImport(_) | Self::BadCall(_) => SIZE_WITH_WORD,
            _ if self.target().is_some() => SIZE_WITH_WORD,
            _ => SIZE_BARE,
        }
    }

    /// Returns the instruction's target, if it is a jump.
    pub(crate) fn target(self) -> Option<u32> {
        match self {
            Self::Goto(target)
            | Self::IfZero(target)
            | Self::IfNonZero(target)
            | Self::IfSameText(target)
            | Self::IfOtherText(target)
            | Self::IfEq(target)
            | Self::IfNe(target)
            | Self::IfLt(target)
            | Self::IfLe(target)
            | Self::IfGt(target)
            | Self::IfGe(target) => Some(target),
            _ => None,
        }
    }
}

impl Body {
    /// Returns whether this is the header of a function, and not of a top-level program that a trigger starts.
    #[inline]
    pub(crate) fn is_function(&self) -> bool {
        matches!(self.kind, BodyKind::Function { .. })
    }

    /// Returns the number of parameters, which is 0 for a top-level program.
    #[inline]
    pub(crate) fn inputs(&self) -> u32 {
        match self.kind {
            BodyKind::Function { inputs, .. } => inputs.into(),
            BodyKind::Program { .. } => 0,
        }
    }

    /// Returns whether the header declares a result. That matters only where the host is involved: otherwise the return
    /// opcodes decide.
    #[inline]
    pub(crate) fn has_result(&self) -> bool {
        matches!(self.kind, BodyKind::Function { outputs: 1.., .. })
    }
}

impl Program {
    /// Loads a file. Bad code is no error here: it faults when it is reached.
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        Self::load_with_limits(file, LoadLimits::default())
    }

    /// Loads a file as [`load`](Self::load) does, with the given limits instead of the defaults.
    pub fn load_with_limits(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Container::read(file, limits).map(|(container, _)| Self::new(file, container))
    }

    /// Builds the program for a parsed file. It decodes an instruction at every byte of the code, since a jump can land
    /// inside another. If two functions have one name, calls reach the first. `file` is used only for the fingerprint.
    pub(crate) fn new(file: &[u8], container: Container) -> Self {
        let Container { bodies, constants, code } = container;
        let mut strings = StringTable::default();
        let truths = [strings.add(b"false"), strings.add(b"true")];
        let mut callees = HashMap::new();
        for (body, index) in bodies.iter().zip(0..).filter(|(body, _)| body.is_function()) {
            callees.entry(body.name.clone()).or_insert(Callee::Function(index));
        }

        let mut decoder = Decoder {
            texts: vec![None; constants.len()],
            calls: vec![None; constants.len()],
            constants,
            strings,
            callees,
            imports: Vec::new(),
        };
        let ops = (0..code.len()).map(|at| decoder.decode(Opcode::read(&code[at..]))).collect();
        let Decoder { constants, strings, callees, imports, .. } = decoder;
        let strings = Arc::new(strings.padded());
        let analysis = OnceLock::new();
        Self {
            fingerprint: Fingerprint::of(file),
            bodies,
            ops,
            constant_count: constants.len(),
            strings,
            truths,
            imports,
            callees,
            analysis,
        }
    }

    /// Returns the names of the functions that the file defines.
    pub fn functions(&self) -> impl Iterator<Item = &[u8]> {
        self.bodies.iter().filter(|body| body.is_function()).map(|body| &body.name[..])
    }

    /// Returns a handle to the function `name`, or `None` if the file does not define it.
    pub fn function(&self, name: impl AsRef<[u8]>) -> Option<Function> {
        match self.callee(name.as_ref())? {
            Callee::Function(function) => Some(Function(function)),
            Callee::Import(_) => None,
        }
    }

    /// Returns the script function or the import that a `call` of `name` reaches, or `None` if the file neither defines
    /// nor calls it.
    pub(crate) fn callee(&self, name: &[u8]) -> Option<Callee> {
        self.callees.get(name).copied()
    }

    /// Returns the static analysis of all functions and top-level programs, which is computed on first use.
    #[inline]
    pub(crate) fn analysis(&self) -> &Analysis {
        self.analysis.get_or_init(|| Analysis::new(self))
    }
}

impl Program {
    /// Returns each instruction with its position, in the order of the file.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = (u32, Op)> {
        let at = |position: u32| Some((position, *self.ops.get(position as usize)?));
        std::iter::successors(at(0), move |&(position, op)| at(position + op.size()))
    }
}

impl Bytecode for Program {
    fn function_count(&self) -> u32 {
        self.bodies.len() as u32
    }

    fn locate(&self, function: u32, shown: u32) -> Option<u32> {
        ((shown as usize) < self.ops.len() && shown < self.bodies[function as usize].end)
            .then_some(shown)
    }

    fn parts(&self) -> Vec<Part> {
        vec![Part::whole(self, self.fingerprint)]
    }

    fn function_name(&self, function: u32) -> &[u8] {
        &self.bodies[function as usize].name
    }
}

/// Decodes instructions. It looks each constant up once, however often it is used.
struct Decoder {
    constants: Vec<Constant>,
    texts: Vec<Option<StringId>>,
    calls: Vec<Option<Op>>,
    strings: StringTable,
    callees: HashMap<Vec<u8>, Callee>,
    imports: Vec<Vec<u8>>,
}

impl Decoder {
    /// Decodes one instruction, and looks up any constant that it names. An unknown opcode does nothing.
    fn decode(&mut self, encoded: Encoded<Opcode>) -> Op {
        let (opcode, operand) = match encoded {
            Encoded::Known(opcode, operand) => (opcode, operand as u32),
            Encoded::Unknown => return Op::Nop,
            Encoded::Truncated => return Op::Truncated,
        };
        let after = |first: Opcode| opcode as usize - first as usize;
        match opcode {
            Opcode::Nop => Op::Nop,
            Opcode::Add => Op::Add,
            Opcode::Sub => Op::Sub,
            Opcode::Mul => Op::Mul,
            Opcode::Div => Op::Div,
            Opcode::Rem => Op::Rem,
            Opcode::Neg => Op::Neg,
            Opcode::Concat => Op::Concat,
            Opcode::Goto => Op::Goto(operand),
            Opcode::IfZero => Op::IfZero(operand),
            Opcode::IfNonZero => Op::IfNonZero(operand),
            Opcode::IfSameText => Op::IfSameText(operand),
            Opcode::IfOtherText => Op::IfOtherText(operand),
            Opcode::IfEq => Op::IfEq(operand),
            Opcode::IfNe => Op::IfNe(operand),
            Opcode::IfLt => Op::IfLt(operand),
            Opcode::IfLe => Op::IfLe(operand),
            Opcode::IfGt => Op::IfGt(operand),
            Opcode::IfGe => Op::IfGe(operand),
            Opcode::Return => Op::Return(None),
            Opcode::ReturnInt => Op::Return(Some(Field::Int)),
            Opcode::ReturnText => Op::Return(Some(Field::Text)),
            Opcode::LoadInt => Op::LoadInt(operand as u16),
            Opcode::StoreInt => Op::StoreInt(operand as u16),
            Opcode::LoadText => Op::LoadText(operand as u16),
            Opcode::StoreText => Op::StoreText(operand as u16),
            Opcode::Push0
            | Opcode::Push1
            | Opcode::Push2
            | Opcode::Push3
            | Opcode::Push4
            | Opcode::Push5 => Op::PushSmall(after(Opcode::Push0) as i32),
            Opcode::PushInt => self.push_int(operand as usize),
            Opcode::PushText => self.push_text(operand as usize),
            Opcode::Dup => Op::Dup,
            Opcode::Pop => Op::Pop,
            Opcode::Call => self.call(operand as usize),
            Opcode::SetModel
            | Opcode::SetParticle
            | Opcode::SetPlayer
            | Opcode::SetLight
            | Opcode::SetCamera => Op::SetInt(Target::ALL[after(Opcode::SetModel)]),
            Opcode::Sleep => Op::Sleep,
            Opcode::SleepUntilTriggered => Op::SleepUntilTriggered,
            Opcode::IntToText => Op::IntToText,
            Opcode::TextToInt => Op::TextToInt,
            Opcode::BoolToText => Op::BoolToText,
        }
    }

    /// Decodes a push of the int constant `index`. A constant of another type pushes 0, and a missing one faults when
    /// it is reached.
    fn push_int(&self, index: usize) -> Op {
        match self.constants.get(index) {
            Some(Constant::Int(value)) => Op::PushInt(*value),
            Some(_) => Op::PushInt(0),
            None => Op::BadPush(index as u32),
        }
    }

    /// Decodes a push of the string constant `index`, and adds it to the table of strings on first use. A constant of
    /// another type pushes the empty string, and a missing one faults when it is reached.
    fn push_text(&mut self, index: usize) -> Op {
        match self.constants.get(index) {
            Some(Constant::Text(text)) => {
                Op::PushText(*self.texts[index].get_or_insert_with(|| self.strings.add(text)))
            }
            Some(_) => Op::PushText(StringId::default()),
            None => Op::BadPush(index as u32),
        }
    }

    /// Decodes a call of the name in the constant `index`. A name that the file does not define becomes an import.
    fn call(&mut self, index: usize) -> Op {
        let Some(Constant::Text(name)) = self.constants.get(index) else {
            return Op::BadCall(index as u32);
        };
        *self.calls[index].get_or_insert_with(|| {
            if name.is_empty() {
                return Op::BadCall(index as u32);
            }
            let import = || {
                self.imports.push(name.clone());
                Callee::Import(self.imports.len() as u32 - 1)
            };
            match *self.callees.entry(name.clone()).or_insert_with(import) {
                Callee::Function(function) => Op::Call(function),
                Callee::Import(import) => Op::CallImport(import),
            }
        })
    }
}
