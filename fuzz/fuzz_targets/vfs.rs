//! Any bytes, as a `.vfs` archive.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| scriptlift_fuzz::unpack_vfs(file));
