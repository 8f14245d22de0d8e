//! Daedalus (`.DAT`), the script VM of Gothic 1 and 2, with the behaviour of ZenKit.
//!
//! A [`Program`] is a loaded file, with its [`Symbol`]s. A [`Machine`] holds the values of the program's variables, its
//! [`Object`]s and the host's data. The *host* is the game that embeds the machine. It binds the externals and calls
//! script functions, each of which runs to its end.
//!
//! # Terms
//!
//! - An *external* is a function that the scripts declare and the host supplies. An *override* is a host function that
//!   replaces a script function.
//! - A *run* is one call from the host into scripts.
//! - An *object* holds the values of a class's *members*. An *instance* is a symbol with a variable that refers to an
//!   object, and usually with code that initialises the object. A *prototype* is code that instances share.
//! - A *body* is the code of a function, a prototype or an instance. A *routine* is a body or an external.
//! - A *cell* is one 32-bit word of storage, for one element of a variable or a member. Parameters and locals are
//!   statically allocated, as globals are.
//! - The *data stack* is the operand stack. A *stack entry* is a value, or a reference that is read when it is popped.
//! - The *current object* is the object whose members the push instructions refer to.
//! - *Ikarus* and *LeGo* are script libraries by which mods reach into the original game's memory. A host emulates them
//!   with [`RawCall`].

#[cfg(feature = "lift")]
mod analysis;
mod check;
mod container;
mod explanation;
mod fault;
mod fault_kind;
mod frontend;
#[cfg(feature = "generate")]
mod generate;
mod host;
mod interp;
#[cfg(feature = "lift")]
mod lift;
mod listing;
mod machine;
mod memory;
mod objects;
mod opcode;
mod ops;
mod pack;
mod program;
mod registers;
mod stack_entry;
mod standin;
mod strings;

pub use crate::container::SymbolType;
pub use crate::explanation::Culprit;
pub use crate::fault::{Error, Fault, culprit, lenient};
pub use crate::fault_kind::FaultKind;
pub use crate::host::{
    Break, Call, FromValue, HandOver, Machine, Members, Misfit, Operand, OperandKind, RawCall,
    Store, StructLayout, ToSymbol, ToVariable, Value, ValueRef, Variable,
};
pub use crate::memory::{NullAccess, NullPolicy};
pub use crate::objects::Object;
pub use crate::pack::Archive;
pub use crate::program::{EncodedSymbol, Instruction, Program, SourceSpan, Symbol, SymbolInfo};
pub use crate::stack_entry::Type;
