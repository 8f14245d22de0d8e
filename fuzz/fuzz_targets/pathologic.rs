//! Any bytes, as a file of the format `pathologic`.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| scriptlift_fuzz::load("pathologic", file));
