//! Any bytes, as a save with a good checksum.
#![no_main]

libfuzzer_sys::fuzz_target!(|save: &[u8]| scriptlift_fuzz::restore(save));
