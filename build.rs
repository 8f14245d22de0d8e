//! Makes the stamp of the compiler, by which an object file from another build is refused.
//!
//! A build without Cranelift depends on these crates too, so it has the same stamp as the full build of
//! the same sources. An object file has separate stamps for the runtime and for each front end.

fn main() -> std::io::Result<()> {
    scriptlift_stamp::emit_covering(&[
        "scriptlift-common",
        "scriptlift-ssa",
        "scriptlift-lower",
        "scriptlift-jit",
    ])
}
