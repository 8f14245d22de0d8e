//! Runs the script bytecode of game engines, in an interpreter or as native code. The *host*, which is the game that
//! embeds this crate, cannot tell which: host calls, faults, instruction counts and state are the same.
//!
//! A [`Config`] loads a file into a [`Module`], which is immutable and shared. Each VM has its own
//! `Machine`, which runs a module with the host's data and functions. The trait [`Vm`] lets a host be
//! generic over them.
//!
//! ```
//! # #[cfg(feature = "daedalus")] {
//! use scriptlift::Config;
//! use scriptlift::daedalus::{Call, Machine};
//!
//! # let file = scriptlift::assemble(b".format daedalus
//! #     .func GIVEXP const external count=1
//! #     .int GIVEXP.PAR0 count=0
//! #     .func REWARD const count=1
//! #     .int REWARD.LEVEL
//! #     REWARD: pushv REWARD.LEVEL\n movi\n pushv REWARD.LEVEL\n pushi 50\n mul\n be GIVEXP\n rsr
//! # ").unwrap();
//! struct Game {
//!     experience: i32,
//! }
//!
//! let module = Config::new().load(&file).unwrap();
//! let mut machine = Machine::new(&module, Game { experience: 0 });
//! let give = |call: &mut Call<Game>, points: i32| call.data_mut().experience += points;
//! machine.bind("GiveXP", give).unwrap();
//!
//! machine.call::<()>("Reward", (3,)).unwrap();
//! assert_eq!(machine.data().experience, 150);
//! # }
//! ```
//!
//! | feature | gives | default |
//! |---|---|---|
//! | `daedalus`, `gsc`, `i76`, `pathologic`, `pxd` | each VM | yes |
//! | `compiler` | compiling, through Cranelift; an [object file](aot) runs without it | yes |
//! | `fuzz` | differential fuzzing | yes |
//! | `cli` | the `scriptlift` program | yes |

pub mod aot;
mod config;
#[cfg(feature = "fuzz")]
pub mod fuzz;
#[cfg(any(feature = "cli", feature = "compiler"))]
mod replace;
#[doc(hidden)]
pub mod tools;
#[cfg_attr(not(feature = "default"), allow(unused, reason = "a build may have no VM"))]
mod vm;

pub use scriptlift_common::host::{Answer, Arguments, HostFunction, Parameter};
pub use scriptlift_common::listing::SyntaxError;
pub use scriptlift_common::recording::RecordError;
pub use scriptlift_common::{LoadError, LoadLimits, TextArgument, TextBuffer};
#[cfg(feature = "daedalus")]
#[doc(inline)]
pub use scriptlift_daedalus as daedalus;
#[cfg(feature = "gsc")]
#[doc(inline)]
pub use scriptlift_gsc as gsc;
#[cfg(feature = "i76")]
#[doc(inline)]
pub use scriptlift_i76 as i76;
#[cfg(feature = "pathologic")]
#[doc(inline)]
pub use scriptlift_pathologic as pathologic;
#[cfg(feature = "pxd")]
#[doc(inline)]
pub use scriptlift_pxd as pxd;
pub use scriptlift_runtime::abi::ExitReason;
pub use scriptlift_runtime::save::SaveError;
pub use scriptlift_runtime::{
    CodePage, CompileReport, ExitCounts, Fault, FunctionProfile, HostError, Limits, Module,
    Recovery, Refusal, StackTrace, Stats, Text, TraceFrame,
};

pub use crate::config::{Config, Engine, Loadable};
pub use crate::vm::{Vm, VmBreak, VmCall, VmStore};

/// Assembles a script file from its listing, which is the text form of its bytecode. The listing's first line names the
/// format.
pub fn assemble(listing: &[u8]) -> Result<Vec<u8>, SyntaxError> {
    tools::Registry::default().assemble(listing).map(|(_, file)| file)
}

#[cfg(all(
    doctest,
    feature = "daedalus",
    feature = "gsc",
    feature = "i76",
    feature = "pathologic",
    feature = "pxd"
))]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingGuide;

#[cfg(all(doctest, feature = "compiler", feature = "pxd"))]
#[doc = include_str!("../docs/aot.md")]
struct AotGuide;

#[cfg(all(doctest, feature = "daedalus"))]
#[doc = include_str!("../docs/daedalus.md")]
struct DaedalusGuide;

#[cfg(all(doctest, feature = "gsc"))]
#[doc = include_str!("../docs/gsc.md")]
struct GscGuide;

#[cfg(all(doctest, feature = "i76"))]
#[doc = include_str!("../docs/i76.md")]
struct I76Guide;

#[cfg(all(doctest, feature = "pathologic"))]
#[doc = include_str!("../docs/pathologic.md")]
struct PathologicGuide;

#[cfg(all(doctest, feature = "pxd"))]
#[doc = include_str!("../docs/pxd.md")]
struct PxdGuide;
