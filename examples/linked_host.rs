//! A host that runs the scripts of a *pack*: an object file from `aot-compile` that is linked into the program. The
//! host is built as a library that C can call.
//!
//! ```sh
//! scriptlift aot-compile examples/scripts/countdown.lst --embed -o pack.o --header pack.h
//! cargo build --release --example linked_host --no-default-features --features pxd
//! cc examples/linked_main.c pack.o -I. target/release/examples/liblinked_host.so -o game
//! ```
#![expect(unsafe_code, reason = "admits native code, and is called from C")]

use std::error::Error;

use scriptlift::aot::{Descriptor, Object};
use scriptlift::pxd::Machine;
use scriptlift::{Config, Engine};

/// Runs each script that is embedded in an object file to its end. Stops at the first fault.
fn play(object: &Object) -> Result<(), Box<dyn Error>> {
    let config = Config::new().engine(Engine::Interpreter).object(object.clone());
    for script in object.scripts() {
        let mut machine = Machine::new(&config.load(&script.file)?, ());
        machine.on_setint(|_, target, _, number, value| println!("{target:?} {number} = {value}"));
        let mut frames = 0;
        while machine.instances().next().is_some() {
            if let Some(fault) = machine.run_frame(frames * 16).into_iter().next() {
                return Err(fault.into());
            }
            frames += 1;
        }
        let stats = machine.stats();
        println!(
            "{}: {frames} frames, {} of {} instructions native",
            script.name, stats.native_instructions, stats.instructions
        );
    }
    Ok(())
}

/// Runs the PxdScript files that are embedded in a pack. Returns 0 on success, and 1 after printing an error.
///
/// # Safety
/// `pack` must be the address of the symbol that `aot-compile` has exported.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn play_pack(pack: *const Descriptor) -> i32 {
    // SAFETY: the caller guarantees that the address is a pack's, and the pack stays linked.
    let outcome =
        unsafe { Object::linked(pack) }.map_err(Box::from).and_then(|object| play(&object));
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("{error}");
            1
        }
    }
}
