//! Any bytes, as a file of the format `pxd`.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| scriptlift_fuzz::load("pxd", file));
