//! Any bytes, as a recording.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use scriptlift::tools::alter_events;

/// One mutation in so many is of the file's own bytes. The others are of its events, and keep its checksums right.
const RAW_MUTATION_RATE: u32 = 16;

fuzz_target!(|log: &[u8]| scriptlift_fuzz::replay(log));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(RAW_MUTATION_RATE) {
        return fuzzer_mutate(data, size, max_size);
    }
    let altered = alter_events(&data[..size], |events| {
        let length = events.len().min(max_size);
        events.resize(max_size, 0);
        let length = fuzzer_mutate(events, length, max_size);
        events.truncate(length);
    });
    let length = altered.len().min(max_size);
    data[..length].copy_from_slice(&altered[..length]);
    length
});
