//! Any bytes, as a file of the format `i76`.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| scriptlift_fuzz::load("i76", file));
