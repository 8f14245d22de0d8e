//! Daedalus (`.DAT`), the script VM of Gothic 1 and 2, with the behaviour of ZenKit.
//!
//! A [`Program`] is a loaded file, with its [`Symbol`]s. A [`Machine`] holds the values of its
//! variables, its [`Object`]s and the host's data. The host binds the externals, and calls script
//! functions, each of which runs to its end.

#[cfg(feature = "lift")]
mod analysis;
mod check;
mod container;
mod entry;
mod explanation;
mod fault;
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
mod standin;
mod strings;

pub use crate::container::SymbolType;
pub use crate::entry::Type;
pub use crate::fault::{Culprit, Error, Fault, FaultKind, culprit, lenient};
pub use crate::host::{
    Break, Call, FromValue, HandOver, Machine, Members, Misfit, Operand, OperandKind, RawCall,
    Store, StructLayout, ToSymbol, ToVariable, Value, ValueRef, Variable,
};
pub use crate::memory::{NullAccess, NullPolicy};
pub use crate::objects::Object;
pub use crate::pack::Archive;
pub use crate::program::{EncodedSymbol, Instruction, Program, SourceSpan, Symbol, SymbolInfo};
