//! Plays an Interstate '76 mission to its end.

use scriptlift::Config;
use scriptlift::i76::{Call, Machine, Outcome, Watchdog};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = scriptlift::assemble(include_bytes!("scripts/ambush.lst"))?;
    // The host's data is whether the mission has called `attack`.
    let mut machine = Machine::new(&Config::new().load(&file)?, false)?;
    machine.set_watchdog(Watchdog::Suspend);
    machine.bind("isWithin", |_: &mut Call<bool>, _: i32, _: i32, metres: i32| metres > 100)?;
    machine.bind("attack", |call: &mut Call<bool>| *call.data_mut() = true)?;
    machine.bind("isDead", |call: &mut Call<bool>, _entity: i32| *call.data())?;

    let mut clock = 0.0;
    while machine.outcome(clock).is_none() {
        assert!(machine.run_frame(clock).is_empty());
        clock += 0.05;
    }
    assert_eq!(machine.outcome(clock), Some(Outcome::Won));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
