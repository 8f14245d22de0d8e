//! Any bytes, as a file of the format `gsc`.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| scriptlift_fuzz::load("gsc", file));
