//! Runs a PxdScript program frame by frame, with one of its functions overridden.

use scriptlift::Config;
use scriptlift::pxd::{Call, Machine, Target};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = scriptlift::assemble(include_bytes!("scripts/countdown.lst"))?;
    // The host's data is the last value that the script has given to the player's property 1.
    let mut machine = Machine::new(&Config::new().load(&file)?, 0);
    machine.on_setint(|call, target, _name, number, value| {
        if (target, number) == (Target::Player, 1) {
            *call.data_mut() = value;
        }
    });
    machine.bind("fibonacci", |_: &mut Call<i32>, n: i32| n * 100)?;

    let mut now = 0;
    while machine.instances().next().is_some() {
        for fault in machine.run_frame(now) {
            eprintln!("{fault:#}");
        }
        now += 16;
    }
    assert_eq!(*machine.data(), 1800);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
