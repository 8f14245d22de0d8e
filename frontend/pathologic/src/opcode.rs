//! The instruction set, as it is encoded.

use crate::Type;

/// The assignment of numbers to opcodes, which differs between builds of the game.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Numbering {
    /// The numbering of Classic HD, the 2005 game and its demo.
    #[default]
    Hd,
    /// The numbering of a pre-release build, which lacks `CString` and `CString2`.
    Alpha,
}

/// What an instruction computes from one slot or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mult,
    Div,
    Mod,
    And,
    Or,
    Xor,
    Eq,
    Neq,
    Lt,
    Gt,
    Le,
    Ge,
    Pow,
    NullEq,
    NullNeq,
    Neg,
    Not,
    Sqrt,
    Sin,
    Cos,
    ASin,
    Char,
}

impl Operator {
    #[rustfmt::skip]
    pub(crate) const ALL: [Self; 24] = {
        use Operator::*;
        [
            Add, Sub, Mult, Div, Mod, And, Or, Xor, Eq, Neq, Lt, Gt, Le, Ge, Pow,
            NullEq, NullNeq, Neg, Not, Sqrt, Sin, Cos, ASin, Char,
        ]
    };

    /// Returns whether this is a binary operator that uses integer operations when both operands are ints.
    #[inline]
    pub(crate) fn is_plain(self) -> bool {
        self as u8 <= Self::Ge as u8
    }

    /// Returns the mnemonic of the opcode that computes this operator and pushes the result.
    pub(crate) fn mnemonic(self) -> &'static str {
        let pushes = |opcode: &Opcode| opcode.meaning() == Meaning::Operate(self, Form::Pushes);
        Opcode::all().find(pushes).expect("every operator has both forms").mnemonic()
    }

    /// Returns whether the operator has two operands. The variants up to `Pow` do.
    pub(crate) fn is_binary(self) -> bool {
        self as u8 <= Self::Pow as u8
    }
}

/// The area in which an opcode finds a slot operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Stack,
    Task,
    /// The stack or the task, as a later field of the instruction says.
    Either,
}

/// Whether an operator pushes its result, or stores it in one more operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Pushes,
    Stores,
}

/// What an opcode does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Move(Space, Space),
    Set(Space, Type),
    Jump,
    JumpIf,
    Push(Space),
    PushLiteral(Type),
    PushNew,
    PushComponent,
    PushGlobal,
    Pop,
    SetComponent,
    SetGlobal,
    SetNull(Space),
    Operate(Operator, Form),
    Call,
    Return,
    EnterTask,
    LeaveTask,
    Import,
    Method(Space),
    Enable,
    Disable,
    HasMethod(Form),
}

/// One encoded field of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Source(Space),
    Destination(Space),
    Literal(Type),
    Target,
    /// A count or an event's id.
    Number,
    Global,
    Task,
    Component,
    Types,
    /// An import's index and its arguments.
    Import,
    /// A method's name, a count and its arguments.
    Method,
    /// `JumpB`'s condition and its pop count.
    Condition,
    /// A flag that says whether the source is a task's slot.
    SourceFlag,
    /// Whether `PopE`'s destination is a task's slot, and whether it pops.
    ComponentFlags,
    /// Whether `PopGE` pops.
    GlobalFlags,
    /// A byte whose top bits say which operands are a task's slots, from the top bit down. The other bits are a pop
    /// count.
    Flags,
}

/// An opcode, represented by its number in the released game, which is [`Numbering::Hd`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Opcode(u8);

impl Opcode {
    /// The HD numbers of the two opcodes that the Alpha numbering lacks.
    const GAP: std::ops::Range<u16> = 0x4d..0x4f;

    /// Returns every opcode, in the order of its number in the released game.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..OPCODES.len() as u8).map(Self)
    }

    /// Returns the opcode that `number` encodes in the build of the game that `numbering` names, if there is one. The
    /// pre-release build lacks two opcodes, so its later numbers are lower by two.
    pub(crate) fn from_number(number: u16, numbering: Numbering) -> Option<Self> {
        let is_shifted = numbering == Numbering::Alpha && number >= Self::GAP.start;
        Self::all().nth(usize::from(number) + if is_shifted { Self::GAP.len() } else { 0 })
    }

    /// Returns the number that encodes the opcode in the build of the game that `numbering` names, or `None` if that
    /// build lacks the opcode.
    pub(crate) fn number(self, numbering: Numbering) -> Option<u16> {
        match u16::from(self.0) {
            number if numbering == Numbering::Hd || number < Self::GAP.start => Some(number),
            number => (number >= Self::GAP.end).then(|| number - Self::GAP.len() as u16),
        }
    }

    /// Returns the opcode whose name in listings is `word`, in any letter case.
    pub(crate) fn from_mnemonic(word: &str) -> Option<Self> {
        Self::all().find(|opcode| opcode.mnemonic().eq_ignore_ascii_case(word))
    }

    /// Returns the opcode's name in listings.
    pub(crate) fn mnemonic(self) -> &'static str {
        OPCODES[usize::from(self.0)].0
    }

    /// Returns what the opcode does, and where it finds its operands.
    pub(crate) fn meaning(self) -> Meaning {
        OPCODES[usize::from(self.0)].1
    }

    /// Returns the fields that follow the opcode, in the order of the file.
    pub(crate) fn fields(self) -> smallvec::SmallVec<[Field; 5]> {
        use Field::{Destination, Literal, Source};
        let flagged = |sources, form| {
            let destination = (form == Form::Stores).then_some(Destination(Space::Either));
            let sources = std::iter::repeat_n(Source(Space::Either), sources);
            sources.chain(destination).chain([Field::Flags]).collect()
        };
        let fields: &[Field] = match self.meaning() {
            Meaning::Move(from, to) => &[Source(from), Destination(to)],
            Meaning::Set(to, ty) => &[Destination(to), Literal(ty)],
            Meaning::Jump | Meaning::Call => &[Field::Target],
            Meaning::JumpIf => &[Source(Space::Stack), Field::Target, Field::Condition],
            Meaning::Push(from) => &[Source(from)],
            Meaning::PushLiteral(ty) => &[Literal(ty)],
            Meaning::PushNew => &[Field::Types],
            Meaning::PushComponent => &[Source(Space::Either), Field::SourceFlag, Field::Component],
            Meaning::PushGlobal => &[Field::Global],
            Meaning::Pop | Meaning::Return | Meaning::Enable | Meaning::Disable => &[Field::Number],
            Meaning::SetComponent => {
                &[Destination(Space::Either), Field::Component, Field::ComponentFlags]
            }
            Meaning::SetGlobal => &[Field::Global, Field::GlobalFlags],
            Meaning::SetNull(to) => &[Destination(to)],
            Meaning::Operate(operator, form) => {
                return flagged(if operator.is_binary() { 2 } else { 1 }, form);
            }
            Meaning::EnterTask => &[Field::Task],
            Meaning::LeaveTask => &[],
            Meaning::Import => &[Field::Import],
            Meaning::Method(receiver) => &[Source(receiver), Field::Method],
            Meaning::HasMethod(form) => return flagged(3, form),
        };
        fields.into()
    }
}

#[rustfmt::skip]
static OPCODES: [(&str, Meaning); 90] = {
    use Form::{Pushes, Stores};
    use Meaning::*;
    use Operator::*;
    use Space::{Stack, Task};
    use Type::{Bool, Float, Int, String, Vector};
    [
        ("Mov", Move(Stack, Stack)), ("MovB", Set(Stack, Bool)), ("MovI", Set(Stack, Int)),
        ("MovF", Set(Stack, Float)), ("MovS", Set(Stack, String)), ("MovV", Set(Stack, Vector)),
        ("MovT", Move(Task, Stack)),
        ("TMov", Move(Stack, Task)), ("TMovB", Set(Task, Bool)), ("TMovI", Set(Task, Int)),
        ("TMovF", Set(Task, Float)), ("TMovS", Set(Task, String)), ("TMovV", Set(Task, Vector)),
        ("TMovT", Move(Task, Task)),
        ("Jump", Jump), ("JumpB", JumpIf),
        // 0x10
        ("Push", Push(Stack)), ("PushB", PushLiteral(Bool)), ("PushI", PushLiteral(Int)),
        ("PushF", PushLiteral(Float)), ("PushS", PushLiteral(String)), ("PushT", Push(Task)),
        ("PushVec", PushLiteral(Vector)), ("PushV", PushNew), ("PushE", PushComponent),
        ("PushGE", PushGlobal), ("Pop", Pop), ("PopE", SetComponent), ("PopGE", SetGlobal),
        ("SetNull", SetNull(Stack)), ("SetNullT", SetNull(Task)),
        // 0x1f
        ("Add", Operate(Add, Pushes)), ("Sub", Operate(Sub, Pushes)),
        ("Mult", Operate(Mult, Pushes)), ("Div", Operate(Div, Pushes)),
        ("Mod", Operate(Mod, Pushes)), ("And", Operate(And, Pushes)),
        ("Or", Operate(Or, Pushes)), ("Xor", Operate(Xor, Pushes)),
        ("Eq", Operate(Eq, Pushes)), ("Neq", Operate(Neq, Pushes)),
        ("LT", Operate(Lt, Pushes)), ("GT", Operate(Gt, Pushes)),
        ("LE", Operate(Le, Pushes)), ("GE", Operate(Ge, Pushes)),
        ("NullEq", Operate(NullEq, Pushes)), ("NullNeq", Operate(NullNeq, Pushes)),
        ("Neg", Operate(Neg, Pushes)), ("Not", Operate(Not, Pushes)),
        // 0x31
        ("Add2", Operate(Add, Stores)), ("Sub2", Operate(Sub, Stores)),
        ("Mult2", Operate(Mult, Stores)), ("Div2", Operate(Div, Stores)),
        ("Mod2", Operate(Mod, Stores)), ("And2", Operate(And, Stores)),
        ("Or2", Operate(Or, Stores)), ("Xor2", Operate(Xor, Stores)),
        ("Eq2", Operate(Eq, Stores)), ("Neq2", Operate(Neq, Stores)),
        ("LT2", Operate(Lt, Stores)), ("GT2", Operate(Gt, Stores)),
        ("LE2", Operate(Le, Stores)), ("GE2", Operate(Ge, Stores)),
        ("NullEq2", Operate(NullEq, Stores)), ("NullNeq2", Operate(NullNeq, Stores)),
        ("Neg2", Operate(Neg, Stores)), ("Not2", Operate(Not, Stores)),
        // 0x43
        ("Sqrt", Operate(Sqrt, Pushes)), ("Sqrt2", Operate(Sqrt, Stores)),
        ("Sin", Operate(Sin, Pushes)), ("Sin2", Operate(Sin, Stores)),
        ("Cos", Operate(Cos, Pushes)), ("Cos2", Operate(Cos, Stores)),
        ("ASin", Operate(ASin, Pushes)), ("ASin2", Operate(ASin, Stores)),
        ("Pow", Operate(Pow, Pushes)), ("Pow2", Operate(Pow, Stores)),
        // 0x4d
        ("CString", Operate(Char, Pushes)), ("CString2", Operate(Char, Stores)),
        ("Call", Call), ("Return", Return), ("TaskCall", EnterTask), ("TaskReturn", LeaveTask),
        ("Func", Import), ("ObjFunc", Method(Stack)), ("TObjFunc", Method(Task)),
        ("EventEnable", Enable), ("EventDisable", Disable),
        ("FuncExist", HasMethod(Pushes)), ("FuncExist2", HasMethod(Stores)),
    ]
};
