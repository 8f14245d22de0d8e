//! Any bytes, as a Gothic archive.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| scriptlift_fuzz::unpack_vdf(file));
