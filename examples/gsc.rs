//! Links a Black Ops 2 script, keeps a field of its entities in the host, and runs its threads.

use scriptlift::gsc::{Call, Linker, Machine, Object, Value};
use scriptlift::{Config, HostError};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A port takes its modules from a fast file, or uses `Folders::new(roots, &["gsc"]).linker()`.
    let file = scriptlift::assemble(include_bytes!("scripts/patrol.lst"))?;
    let mut linker = Linker::new(move |path| Ok((path == b"patrol").then(|| file.clone())));
    let module = Config::new().module(linker.link(["patrol"])?.into());

    // The host's data is each entity's origin.
    let mut machine = Machine::new(&module, Vec::<Value>::new());
    machine.on_error(|_, error| eprintln!("{error:#}"));
    machine.bind("spawn", |call: &mut Call<Vec<Value>>| {
        let number = call.data().len() as u64;
        call.data_mut().push([0.0; 3].into());
        call.new_entity(number)
    });
    machine.bind_method("delete", |call: &mut Call<Vec<Value>>, entity: Object| {
        call.notify(entity, "death", ())?;
        Ok::<_, HostError>(call.remove_entity(entity))
    });
    machine.bind_field(
        "origin",
        |origins, number| Ok(origins[number as usize].clone()),
        |origins, number, value| {
            origins[number as usize] = value;
            Ok(())
        },
    );
    assert_eq!(machine.unbound().count(), 0);

    let program = module.program();
    let level = machine.level();
    for &function in program.autoexec().iter().chain(&program.function("main")) {
        machine.start(function, level, ())?;
    }
    while !machine.is_idle() {
        machine.tick()?;
    }
    assert_eq!(machine.data()[0], [3.0, 0.0, 0.0].into());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
