//! The fuzz check that restores arbitrary bytes as a save, and continues to run from it.

use std::sync::LazyLock;

use scriptlift::tools::seal_save;
use scriptlift::{Config, Limits, Loadable, Module, daedalus, gsc, i76, pathologic, pxd};

/// Seals the bytes as a save, and tries to restore it into a machine of each VM. A save that is refused must leave the
/// machine unchanged.
pub fn restore(save: &[u8]) {
    let mut save = save.to_vec();
    seal_save(&mut save);

    // Restores the save into a new machine for one listing. If it is accepted, this evaluates `$run` four times,
    // and checks that the resulting state can be saved and restored too.
    macro_rules! with {
        ($vm:ident, $listing:literal, $new:expr, |$machine:ident| $run:expr) => {{
            static MODULE: LazyLock<Module<$vm::Program>> =
                LazyLock::new(|| load(include_bytes!(concat!("../../", $listing))));
            let mut $machine = $new(&*MODULE, ());
            let limits = tightened($machine.limits());
            $machine.set_limits(limits);
            let before = $machine.save();
            if $machine.restore(&save).is_err() {
                assert_eq!($machine.save(), before);
            } else {
                for _ in 0..4 {
                    drop($run);
                }
                let again = $machine.save().unwrap();
                $new(&*MODULE, ()).restore(&again).unwrap();
            }
        }};
    }
    with!(daedalus, "examples/scripts/duel.lst", daedalus::Machine::new, |machine| (
        machine.restore_globals(&save),
        machine.call::<i32>("duel", ()),
        machine.collect(),
    ));
    with!(gsc, "tests/files/gsc/kept.lst", gsc::Machine::new, |machine| machine.tick());
    let mission = |module, data| i76::Machine::new(module, data).unwrap();
    with!(i76, "tests/files/i76/call_yield.lst", mission, |machine| machine.run_frame(0.0));
    with!(pathologic, "tests/files/pathologic/events.lst", pathologic::Machine::new, |machine| {
        machine.bind_default(|_| ());
        let first = machine.instances().next();
        first.map(|instance| machine.run(instance, 1.0))
    });
    with!(pxd, "tests/files/pxd/sleeping.lst", pxd::Machine::new, |machine| machine
        .run_frame(1 << 20));
}

fn load<P: Loadable>(listing: &[u8]) -> Module<P> {
    Config::new().load(&scriptlift::assemble(listing).unwrap()).unwrap()
}

/// Lowers the limits, so that a restored script cannot take much time or memory.
fn tightened(mut limits: Limits) -> Limits {
    limits.budget = Some(1000);
    limits.heap_bytes = 1 << 20;
    limits.instances = 1000;
    limits
}
