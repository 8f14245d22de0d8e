//! Puts the cause of a fault into words.
//!
//! A fault keeps only plain facts. Most of what its message says is looked up in the program, and only
//! when the message is shown.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use scriptlift_runtime::{Limit, Limits};

use crate::opcode::Opcode;
use crate::program::Op;
use crate::stack_entry::{STACK_SIZE, StackEntry};
use crate::{FaultKind, Program, Symbol, SymbolInfo, SymbolType, Type};

/// The reason why an instruction has faulted. Each `StackEntry` is the entry of the data stack that is to blame.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    /// A fault that its kind, the instruction and the limits explain fully.
    Plain(FaultKind),
    /// The work that has been charged to the run is past its budget.
    Work,
    /// A stack entry is read or written as this type, but has another.
    WrongType(StackEntry, Type),
    /// The target of an assignment is a value.
    NotAReference(StackEntry),
    /// A reference is past the end of its array.
    Index(StackEntry),
    /// The target of an assignment is a constant.
    Const(StackEntry),
    /// A member is used on null.
    Null(StackEntry),
    /// A member is used on an object of another class. The symbol is the object's origin.
    OtherClass(StackEntry, Symbol),
    /// A member is used on a classless object without callbacks. The symbol is the object's origin.
    Classless(StackEntry, Symbol),
    /// A member is used on an object that is waiting to be attached again. The symbol is the object's origin.
    Waiting(StackEntry, Symbol),
    /// The host's accessor or callback for this member has failed.
    Accessor(Symbol),
}

impl Cause {
    /// Returns the kind of fault that the host sees for this cause.
    pub(crate) fn kind(self) -> FaultKind {
        match self {
            Self::Plain(kind) => kind,
            Self::Work => FaultKind::Budget,
            Self::WrongType(..) | Self::NotAReference(_) => FaultKind::Type,
            Self::Index(_) => FaultKind::Index,
            Self::Const(_) => FaultKind::Const,
            Self::Null(_) => FaultKind::Null,
            Self::OtherClass(..) | Self::Classless(..) => FaultKind::Class,
            Self::Waiting(..) => FaultKind::Waiting,
            Self::Accessor(_) => FaultKind::Host,
        }
    }
}

/// A description of the stack entry that has caused a fault, as [`culprit`](crate::culprit) returns it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Culprit {
    /// The symbol and the element that the stack entry refers to, if it is a reference.
    pub reference: Option<(Symbol, usize)>,
    /// The stack entry's type, if it has one.
    pub found: Option<Type>,
    /// The type that the instruction needs, if that is why it has faulted.
    pub wanted: Option<Type>,
}

/// The cause of a fault, with everything that is needed to display it.
pub(crate) struct Explanation {
    pub(crate) cause: Cause,
    /// The address of the instruction, unless the fault is in the host's own call of a script.
    pub(crate) address: Option<u32>,
    pub(crate) program: Arc<Program>,
    pub(crate) limits: Limits,
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let actor = self.actor();
        match self.cause {
            Cause::Plain(kind) => self.write_plain(f, kind),
            Cause::Work => write!(
                f,
                "faults, host calls and strings have used up the budget: {}",
                Limit::Budget.reached(&self.limits)
            ),
            Cause::WrongType(entry, wanted) if entry.head.is_reference() => {
                let symbol = self.referent(entry);
                let found = describe_symbol(symbol);
                write!(f, "{actor} needs {}, but `{symbol}` is {found}", describe_type(wanted))
            }
            Cause::WrongType(entry, wanted) => {
                let wanted = describe_type(wanted);
                let found = describe_value(entry);
                write!(f, "{actor} needs {wanted}, but is given {found}")
            }
            Cause::NotAReference(entry) => {
                let found = describe_value(entry);
                write!(f, "{actor} needs a variable to assign to, but is given {found}")
            }
            Cause::Index(entry) => {
                let (symbol, index) = self.program.referent(entry);
                let symbol = self.program.info(symbol);
                let count = symbol.elements();
                write!(f, "index {index} is out of range for `{symbol}`, whose count is {count}")
            }
            Cause::Const(entry) => {
                write!(f, "{actor} assigns to the constant `{}`", self.referent(entry))
            }
            Cause::Null(entry) => write!(f, "`{}` is used on null", self.referent(entry)),
            Cause::OtherClass(entry, origin) => {
                let member = self.referent(entry);
                let origin = self.program.info(origin);
                write!(f, "`{member}` is used on an object of `{origin}`")?;
                match origin.class() {
                    Some(class) => write!(f, ", whose class is `{}`", self.program.info(class)),
                    None => Ok(()),
                }
            }
            Cause::Classless(entry, origin) => {
                let member = self.referent(entry);
                let origin = self.program.info(origin);
                write!(f, "`{member}` is used on an object of `{origin}` that has no class")
            }
            Cause::Waiting(entry, origin) => write!(
                f,
                "`{}` is used on an object of `{}` that lived in the host, and has not been \
                 attached again",
                self.referent(entry),
                self.program.info(origin)
            ),
            Cause::Accessor(member) => {
                write!(f, "the host's access to `{}` failed", self.program.info(member))
            }
        }
    }
}

impl Explanation {
    /// Returns whether the instruction is a return.
    pub(crate) fn is_at_return(&self) -> bool {
        self.op() == Some(Op::Return)
    }

    /// Describes the stack entry that has caused the fault, if one has.
    pub(crate) fn culprit(&self) -> Option<Culprit> {
        let (entry, wanted) = match self.cause {
            Cause::Plain(_) | Cause::Work | Cause::Accessor(_) => return None,
            Cause::WrongType(entry, wanted) => (entry, Some(wanted)),
            Cause::NotAReference(entry)
            | Cause::Index(entry)
            | Cause::Const(entry)
            | Cause::Null(entry)
            | Cause::OtherClass(entry, _)
            | Cause::Classless(entry, _)
            | Cause::Waiting(entry, _) => (entry, None),
        };
        let reference = entry.head.is_reference().then(|| {
            let (symbol, element) = self.program.referent(entry);
            (symbol, element as usize)
        });
        Some(Culprit { reference, found: entry.head.ty(), wanted })
    }

    /// Returns the instruction that has faulted, or `None` if the fault has no address inside the code.
    fn op(&self) -> Option<Op> {
        self.program.ops.get(self.address? as usize).copied()
    }

    /// Returns the symbol of the variable or member that a stack entry refers to.
    fn referent(&self, reference: StackEntry) -> SymbolInfo<'_> {
        self.program.info(self.program.referent(reference).0)
    }

    /// Returns the function or the external that the instruction calls, if it is a call.
    fn callee(&self) -> Option<SymbolInfo<'_>> {
        let (Op::Call(routine) | Op::CallExternal(routine)) = self.op()? else { return None };
        Some(self.program.info(Symbol(self.program.routines[routine as usize].symbol)))
    }

    /// Returns the instruction's address or symbol index, as it is encoded.
    fn operand(&self) -> u32 {
        let instruction = self.address.and_then(|address| self.program.instruction_at(address));
        instruction.map_or(0, |instruction| instruction.operand)
    }

    /// Returns the symbol that the instruction names. Returns `None` if its operand is not the index of a symbol.
    fn named_symbol(&self) -> Option<SymbolInfo<'_>> {
        Some(self.program.info(self.program.symbol_at(self.operand())?))
    }

    /// Names what has faulted: the callee of a call, any other instruction, or else the host.
    fn actor(&self) -> String {
        let instruction = self.address.and_then(|address| self.program.instruction_at(address));
        match (self.callee(), instruction) {
            (Some(callee), _) => format!("`{callee}`"),
            (None, Some(instruction)) => format!("`{}`", instruction.mnemonic),
            (None, None) => "the host's call".into(),
        }
    }

    /// Writes the message for a [`Cause::Plain`].
    fn write_plain(&self, f: &mut Formatter<'_>, kind: FaultKind) -> fmt::Result {
        let actor = self.actor();
        match kind {
            FaultKind::Budget => Limit::Budget.reached(&self.limits).fmt(f),
            FaultKind::Depth => Limit::CallDepth.reached(&self.limits).fmt(f),
            FaultKind::StringLength => Limit::StringBytes.reached(&self.limits).fmt(f),
            FaultKind::Memory => Limit::HeapBytes.reached(&self.limits).fmt(f),
            FaultKind::Overflow => {
                write!(f, "the data stack is full; the format fixes it at {STACK_SIZE} entries")
            }
            FaultKind::Empty => write!(f, "{actor} needs an operand, but the data stack is empty"),
            FaultKind::Opcode => write!(f, "{actor} is not implemented, as in ZenKit"),
            FaultKind::Divide => write!(f, "{actor} divides by 0"),
            FaultKind::IntMin => write!(f, "{actor} divides {} by -1", i32::MIN),
            FaultKind::Target => self.write_missing_target(f),
            FaultKind::Frame if self.is_at_return() => {
                f.write_str("the function has popped entries that are its caller's")
            }
            FaultKind::Frame => {
                write!(f, "{actor} has more parameters than the data stack has entries")
            }
            _ => match (kind, self.callee(), self.named_symbol()) {
                // Only `gmovi` has a type that is wrong whatever the stack holds.
                (FaultKind::Type, None, Some(symbol)) => {
                    let found = describe_symbol(symbol);
                    write!(f, "{actor} needs an instance, but `{symbol}` is {found}")
                }
                (FaultKind::Host, None, Some(symbol)) => {
                    write!(f, "the trap for `{symbol}` failed")
                }
                _ => write!(f, "{actor} failed"),
            },
        }
    }

    /// Writes the message for a `target` fault.
    fn write_missing_target(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let actor = self.actor();
        let operand = self.operand();
        match self.op() {
            Some(Op::CallExternal(_)) => return write!(f, "the external {actor} is not bound"),
            Some(Op::Invalid(_, Opcode::Call)) => {
                return write!(f, "no function starts at the address {operand}");
            }
            Some(Op::Invalid(..)) => {
                return match self.named_symbol() {
                    Some(symbol) => write!(f, "`{symbol}` is not an external"),
                    None => write!(f, "{actor} names the symbol {operand}, which does not exist"),
                };
            }
            Some(Op::Call(_)) => write!(f, "{actor} starts at the address {operand}, past")?,
            Some(Op::Jump(_) | Op::JumpIfZero(_)) => {
                write!(f, "{actor} jumps to the address {operand}, past")?;
            }
            _ => {
                write!(f, "the instruction at the address {} runs past", self.address.unwrap_or(0))?
            }
        }
        write!(f, " the end of the code at {}", self.program.code_size())?;
        match self.program.missing_code {
            0 => Ok(()),
            missing => write!(f, "; the file lacks the last {missing} bytes of its code"),
        }
    }
}

/// Returns a type's name with its article, such as "an int", for a message.
fn describe_type(ty: Type) -> &'static str {
    match ty {
        Type::Int => "an int",
        Type::Float => "a float",
        Type::Text => "a string",
        Type::Object => "an instance",
    }
}

/// Names the type of a stack entry with its article, for a message.
fn describe_value(value: StackEntry) -> &'static str {
    value.head.ty().map_or("no value", describe_type)
}

/// Says what kind of thing a symbol is, such as "a class", for a message.
fn describe_symbol(symbol: SymbolInfo<'_>) -> &'static str {
    match symbol.ty() {
        SymbolType::Void => "void",
        SymbolType::Float => "a float",
        SymbolType::Int => "an int",
        SymbolType::String => "a string",
        SymbolType::Class => "a class",
        SymbolType::Function if symbol.elements() > 0 => "a func variable",
        SymbolType::Function => "a function",
        SymbolType::Prototype => "a prototype",
        SymbolType::Instance if symbol.is_member() => "a member that holds no value",
        SymbolType::Instance => "an instance",
    }
}
