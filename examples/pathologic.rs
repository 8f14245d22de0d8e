//! Runs a Pathologic script and sends it an event. One of its natives (host functions) makes the script wait.

use scriptlift::Config;
use scriptlift::pathologic::{Argument, Call, Machine, Object, Progress, Value, WideText};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A port reads this from `Pack::open("Scripts.vfs")`.
    let file = scriptlift::assemble(include_bytes!("scripts/door.lst"))?;
    let mut machine = Machine::new(&Config::new().load(&file)?, ());
    machine.bind("Trace", |_: &mut Call<()>, text: WideText| println!("{text:?}"));
    machine.bind_method("HasKey", |call: &mut Call<()>, user: Object, has: Argument| {
        call.set(has, user.id() == 1);
    });
    // A native that waits is polled until it is done. It keeps one number between polls: here, the seconds left.
    machine.bind("Sleep", |call: &mut Call<()>, seconds: f32| match call.poll() {
        None => Progress::Wait(seconds.to_bits().into()),
        Some(poll) => match f32::from_bits(poll.state as u32) - poll.seconds {
            ..=0.0 => Progress::Done,
            left => Progress::Wait(left.to_bits().into()),
        },
    });

    let door = machine.spawn()?;
    machine.run(door, 0.016)?;
    machine.send_event(door, 0, (Object::new(1),))?;
    assert_eq!(machine.global(door, "uses")?, Value::Int(1));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
