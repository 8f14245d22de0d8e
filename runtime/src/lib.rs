//! The runtime that every VM and every engine (the interpreter, the JIT and object files) shares.
//!
//! A front end implements [`Vm`] around a [`Core`]. [`drive`] then passes control back and forth between the front
//! end's interpreter and native code from a [`CodeSource`]. Both work on the same frames and slots, so the engine can
//! change wherever native code can stop.
//!
//! A host starts a run through [`try_enter`], and scripts call the host functions in its [`HostTable`]. [`abi`] defines
//! everything that native code knows about this crate.
//!
//! # Terms
//!
//! - The *host* is the embedding game. A *machine* is a VM's whole mutable state for one program.
//! - A *run* is one call from the host into scripts. In a VM that schedules several scripts, a *turn* is the time for
//!   which one of them executes before the next does.
//! - A *position* identifies a bytecode instruction. A *slot* is one element of a script's value stack. The *height* is
//!   the number of slots in use, and the *depth* is the number of active call frames.
//! - The *floor* is the depth at which the driver stops, because the function that the host called has returned.
//! - The state is *exact* when the frames, slots and fuel in memory are as the interpreter would have left them.
//! - An *entry point* is a place where native code can take over a frame (an OSR entry). A *side exit*, or just *exit*,
//!   is native code leaving to the driver before its function has returned (deoptimisation).
//! - A *helper* is a Rust function that native code calls.
//! - *Fuel* counts instructions, and the *budget* is the fuel that a run gets. [`Work`] is a second counter, for
//!   operations that take much longer than an instruction.
//! - To *expose* storage is to write its address into the [`Context`](abi::Context), where native code finds it.

pub mod abi;
mod assumption;
mod background_thread;
mod binding;
mod call_tree;
mod code_memory;
#[doc(hidden)]
pub mod context_pointer;
mod core;
mod debugger;
mod difference;
mod direct_import;
mod driver;
mod entry_cache;
mod execution_state;
mod fault;
mod fingerprint;
mod float;
pub mod float_mode;
mod flow_summary;
mod generations;
pub mod helpers;
mod hint;
mod host_table;
mod leaf;
mod limits;
mod module;
mod native_stack;
pub mod object;
mod packed;
mod perf_map;
mod recovery;
mod run;
pub mod save;
pub mod sites;
mod stats;
mod storage;
mod strings;
mod text;
mod tier;
mod unit;
pub mod unwind;
mod watch;
mod work;

pub use crate::assumption::{Assumption, Assumptions};
pub use crate::background_thread::{BackgroundThread, lower_thread_priority};
pub use crate::binding::{Binding, lend};
pub use crate::call_tree::{CallNode, CallTree, Callee};
pub use crate::code_memory::{CodeMemory, FUNCTION_ALIGNMENT};
pub use crate::core::Core;
pub use crate::debugger::slots_by_frame;
pub use crate::difference::Difference;
pub use crate::direct_import::{DirectImport, DirectImports, call_import};
pub use crate::driver::{Vm, drive, drive_call};
pub use crate::execution_state::{ExecutionState, SuspendedFrames};
pub use crate::fault::{Fault, HostError, Recovery, StackTrace, TraceFrame};
pub use crate::fingerprint::{Fingerprint, Part};
pub use crate::float::truncate;
pub use crate::float_mode::{in_default_float_mode, in_host_float_mode};
pub use crate::flow_summary::{FlowSummary, Height, Irregular, LoopHeader};
pub use crate::generations::GenerationFloor;
pub use crate::hint::cold_path;
pub use crate::host_table::{BoundFunction, HostTable};
pub use crate::limits::{
    DEFAULT_FUNCTION_INSTRUCTIONS, Limit, LimitReached, Limits, MAX_FUNCTION_INSTRUCTIONS,
};
pub use crate::module::{Bytecode, CompileReport, Module, Refusal};
pub use crate::native_stack::StackPosition;
pub use crate::perf_map::note_in_perf_map;
pub use crate::recovery::{FaultPolicy, Recover, Recovered, run_past_faults};
pub use crate::run::{Budget, RunRefused, enter_outermost, try_enter};
pub use crate::stats::{ExitCounts, FunctionProfile, Stats};
pub use crate::storage::{NativeFrames, Slots, Storage};
pub use crate::strings::{StringHeap, StringId, StringOwners, StringTable};
pub use crate::text::{CodePage, Escaped, Text};
pub use crate::unit::{
    Availability, CodeMetadata, CodeSource, CodeUnit, EntryPoint, LoadedUnit, Usage,
};
pub use crate::watch::{Interpreter, Mode, Pause, Watch};
pub use crate::work::Work;
