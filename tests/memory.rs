//! Checks that loading, compiling and dropping programs leaks no memory. This is a separate test program, so that no
//! other test's memory is counted.
#![cfg(target_os = "linux")]

use scriptlift::tools::{Registry, RunOptions};
use scriptlift::{Config, Engine};

const LISTINGS: [&str; 5] = [
    include_str!("../examples/scripts/ambush.lst"),
    include_str!("../examples/scripts/countdown.lst"),
    include_str!("../examples/scripts/door.lst"),
    include_str!("../examples/scripts/duel.lst"),
    include_str!("../examples/scripts/patrol.lst"),
];

/// Returns the numbers of the process's mapped pages and resident pages.
fn pages() -> [usize; 2] {
    let text = std::fs::read_to_string("/proc/self/statm").unwrap();
    let mut numbers = text.split(' ').map(|number| number.parse().unwrap());
    [(); 2].map(|()| numbers.next().unwrap())
}

#[test]
fn a_thousand_programs_leave_memory_flat() {
    let (registry, config) = (Registry::default(), Config::new().engine(Engine::Jit));
    let options = RunOptions { frames: Some(3), ..RunOptions::default() };
    let cycle = |times| {
        for listing in LISTINGS.iter().cycle().take(times) {
            let (format, file) = registry.assemble(listing.as_bytes()).unwrap();
            let outcome =
                format.load(&file).unwrap().run(&config, &options, Box::new(std::io::sink()));
            assert!(outcome.unwrap().compiled.compiled > 0);
        }
        pages()
    };
    let (warm, last) = (cycle(100), cycle(1000));
    // Each program has at least a page of code.
    assert!(last[0] < warm[0] + 100 && last[1] < warm[1] + 100, "from {warm:?} to {last:?} pages");
}
