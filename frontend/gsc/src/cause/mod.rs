//! What an error's message says about its cause.
//!
//! A [`Cause`] is plain data. It is made only if the host listens for errors, and becomes words only
//! when the error is shown.

mod value;

use std::fmt;

use scriptlift_runtime::{LimitReached, Text};
use smallvec::SmallVec;

pub(crate) use self::value::Described;
use crate::container::Flaw;
use crate::ops::{Binary, MAX_JOINED, Unary};
use crate::slot::Types;
use crate::{Import, Namesake, work};

/// The most arguments of a builtin that a message shows.
pub(crate) const ARGUMENTS_SHOWN: usize = 6;

/// The details of an error, from which its message is written.
pub(crate) enum Cause {
    Unary(Unary, Described),
    Binary(Binary, Described, Described),
    /// `+` has passed the game's bound on a string.
    JoinedLength,
    Condition(Described),
    SwitchKey(Described),
    /// `++` (a step of 1) or `--` (a step of -1) has been applied to this value, which is not an int.
    Step(i32, Described),
    ReadElement {
        container: Described,
        key: Described,
    },
    WriteElement {
        container: Described,
        key: Described,
    },
    /// A write to an element of the field of this name, which the host keeps.
    ElementOfHostField(Text),
    /// A field of something that has none, or that takes no more writes. Flawed code may name no field.
    Field {
        name: Option<Text>,
        object: Described,
    },
    /// The host has failed to read or write the field of this name.
    HostField(Text),
    /// A value does not have the type of a field in the host's struct.
    StructField {
        name: Text,
        types: Types,
        value: Described,
    },
    /// The field of this name was in the host's struct when the machine was saved.
    WaitingField(Text),
    /// A local past the number that the function declares.
    Local {
        declared: usize,
    },
    UnlistedAnimation,

    Pointer(Described),
    Receiver(Described),
    Arguments {
        given: u32,
        locals: u32,
    },
    Unresolved {
        import: Import,
        namesake: Option<Namesake>,
        is_builtin: bool,
    },
    /// A call of a builtin, or of a function that the host has overridden, has failed.
    Builtin(BuiltinCall),
    /// A builtin method whose receiver is not a live entity.
    MethodReceiver {
        name: Text,
        receiver: Described,
    },
    /// A failed assertion, with its message if it has one.
    Assertion(Option<Text>),

    Wait(Described),
    Event {
        keyword: &'static str,
        object: Described,
        event: Described,
    },
    Match {
        wanted: Described,
        given: Described,
    },

    Limit(LimitReached),
    /// Errors and slow operations have used up the budget.
    Work(LimitReached),
    LoopGuard {
        jumps: u64,
        counts_errors: bool,
    },
    MissingOperand,
    MissingMarker,
    Flaw(Flaw),
}

/// A call of a builtin that has failed.
pub(crate) struct BuiltinCall {
    pub(crate) name: Text,
    /// The first few arguments.
    pub(crate) arguments: SmallVec<[Described; 2]>,
    /// The number of arguments in all.
    pub(crate) count: u32,
    /// The index of the argument to blame, and what is wrong with it.
    pub(crate) complaint: Option<(u32, Complaint)>,
}

/// What is wrong with a builtin's argument.
#[derive(Clone, Copy)]
pub(crate) enum Complaint {
    /// The argument must have one of these types.
    Type(Types),
    /// The rest of a sentence whose subject is the argument.
    Other(&'static str),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unary(operator, value) => write!(f, "{} of {value}", operator.name()),
            Self::Binary(operator, left, right) => {
                write!(f, "`{}` of {left} and {right}", operator.symbol())
            }
            Self::JoinedLength => {
                write!(f, "`+` makes a string of at most {MAX_JOINED} bytes, as in the game")
            }
            Self::Condition(value) => write!(f, "a condition must be a number, and is {value}"),
            Self::SwitchKey(key) => {
                write!(f, "the key of a `switch` must be a string or a 24-bit int, and is {key}")
            }
            Self::Step(step, value) => {
                write!(f, "`{}` of {value}", if *step > 0 { "++" } else { "--" })
            }
            Self::ReadElement { container, key } => write!(f, "reading `[{key}]` of {container}"),
            Self::WriteElement { container, key } => write!(f, "writing `[{key}]` of {container}"),
            Self::ElementOfHostField(name) => {
                write!(f, "writing an element of the field `{name}`, which the host keeps")
            }
            Self::Field { name: Some(name), object } => write!(f, "the field `{name}` of {object}"),
            Self::Field { name: None, object } => write!(f, "a field of {object}"),
            Self::HostField(name) => write!(f, "the field `{name}`"),
            Self::StructField { name, types, value } => {
                write!(f, "storing {value} in the field `{name}`, which the host keeps as {types}")
            }
            Self::WaitingField(name) => write!(
                f,
                "the field `{name}` was in the host's struct when the machine was saved; attach the entity again"
            ),
            Self::Local { declared } => {
                write!(f, "it is not among the {declared} that the function declares")
            }
            Self::UnlistedAnimation => write!(f, "no animation tree lists this animation"),

            Self::Pointer(value) => {
                write!(f, "a call of `[[ ]]` needs a function, and has {value}")
            }
            Self::Receiver(value) => {
                write!(f, "the receiver of a call must be an object or an array, and is {value}")
            }
            Self::Arguments { given, locals } => {
                write!(f, "the function has room for {locals} and is given {given}")
            }
            Self::Unresolved { import, namesake: Some(namesake), .. } => {
                write!(f, "{import}: {namesake}")
            }
            Self::Unresolved { import, is_builtin: true, .. } => {
                write!(f, "{import} is taken for a builtin, and the host has not bound it")
            }
            Self::Unresolved { import, .. } => write!(f, "no module exports {import}"),
            Self::Builtin(call) => call.fmt(f),
            Self::MethodReceiver { name, receiver } => {
                write!(
                    f,
                    "the receiver of the builtin `{name}` must be an entity, and is {receiver}"
                )
            }
            Self::Assertion(Some(message)) => message.fmt(f),
            Self::Assertion(None) => write!(f, "`assert` has no message"),

            Self::Wait(time) => {
                write!(f, "`wait` takes seconds from 0 up to 16,777,214 ticks, and is given {time}")
            }
            Self::Event { keyword, object, event } => {
                write!(
                    f,
                    "`{keyword}` takes an object and a string, and is given {object} and {event}"
                )
            }
            Self::Match { wanted, given } => {
                write!(f, "`waittillmatch` compares {wanted} with {given}")
            }

            Self::Limit(limit) => limit.fmt(f),
            Self::Work(limit) => write!(f, "errors and slow operations count too: {limit}"),
            Self::LoopGuard { jumps, counts_errors } => {
                write!(f, "the loop guard allows {jumps} backward jumps with no time passing")?;
                if *counts_errors {
                    let free = work::UNGUARDED_ERRORS;
                    let price = work::JUMPS_FOR_AN_ERROR;
                    write!(f, ", and after {free} errors each one counts as {price}")?;
                }
                write!(f, "; raise it with `set_loop_guard`, `SL_GSC_LOOP_GUARD` or `--budget N`")
            }
            Self::MissingOperand => write!(f, "an operand is missing"),
            Self::MissingMarker => {
                write!(f, "no `PreScriptCall` has marked the start of the arguments")
            }
            Self::Flaw(flaw) => write!(f, "the function {}", flaw.description()),
        }
    }
}

impl fmt::Display for BuiltinCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}(", self.name)?;
        for (index, argument) in self.arguments.iter().enumerate() {
            write!(f, "{}{argument}", if index == 0 { "" } else { ", " })?;
        }
        if self.count as usize > self.arguments.len() {
            write!(f, ", ...")?;
        }
        write!(f, ")`")?;
        match self.complaint {
            None => Ok(()),
            Some((index, _)) if index >= self.count => {
                write!(f, ": argument {} is missing", index + 1)
            }
            Some((index, Complaint::Type(types))) => {
                write!(f, ": argument {} must be {types}", index + 1)
            }
            Some((index, Complaint::Other(rest))) => write!(f, ": argument {} {rest}", index + 1),
        }
    }
}

impl Unary {
    /// Returns the operator's name in messages.
    fn name(self) -> &'static str {
        match self {
            Self::Truth => "the truth",
            Self::Not => "`!`",
            Self::Complement => "`~`",
            Self::IsDefined => "`isdefined`",
            Self::Size => "`.size`",
        }
    }
}

impl Binary {
    /// Returns the operator as scripts write it.
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::Greater => ">",
            Self::NotGreater => "<=",
            Self::NotLess => ">=",
        }
    }
}
