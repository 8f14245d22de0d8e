//! The C interface: a thin layer over the Rust API, from which cbindgen generates `scriptlift.h`.
//! The doc comments of the `sl_` and `SL_` items become that header's comments.
//!
//! The crate is built only as a C library. So its functions take references, and types that wrap
//! pointers, and trust their callers to follow the header's rules.

#![expect(unsafe_code, reason = "is entered from C")]
#![expect(clippy::unit_arg, reason = "most functions are one call that cannot fail")]
#![expect(non_camel_case_types, reason = "these are the names in C")]

mod status;

mod borrowed;
mod callback;
mod exclusive;
mod per_thread;
mod untagged;
mod value;

mod aot;
mod module;

mod handle;
mod machine;

mod bind;
mod call;
mod debug;
mod host_function;
mod instances;
mod recording;
mod report;
mod signature;
mod variadic;

mod daedalus;
mod fuzz;
mod gsc;
mod i76;
mod pathologic;
mod pxd;
