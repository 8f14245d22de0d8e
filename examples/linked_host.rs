//! A host for a pack that has been linked into the program, as a library that C can call.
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

fn play(object: &Object) -> Result<(), Box<dyn Error>> {
    let config = Config::new().engine(Engine::Interpreter).object(object.clone());
    for script in object.scripts() {
        let mut machine = Machine::new(&config.load(&script.file)?, ());
        machine.on_setint(|_, target, _, number, value| println!("{target:?} {number} = {value}"));
        let mut frames = 0;
        while machine.instances().next().is_some() {
            machine.run_frame(frames * 16).into_iter().try_for_each(Err)?;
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

/// Runs the PxdScript files that are embedded in a pack. Gives 0 if all goes well.
///
/// # Safety
/// `pack` must be the address of the symbol that `aot-compile` has exported.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn play_pack(pack: *const Descriptor) -> i32 {
    // SAFETY: the caller vouches for the address, and the pack stays linked.
    let outcome =
        unsafe { Object::linked(pack) }.map_err(Box::from).and_then(|object| play(&object));
    outcome.inspect_err(|error| eprintln!("{error}")).is_err().into()
}
