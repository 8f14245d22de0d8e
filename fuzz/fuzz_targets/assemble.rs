//! Any bytes, as a listing.
#![no_main]

libfuzzer_sys::fuzz_target!(|listing: &[u8]| scriptlift_fuzz::assemble(listing));
