//! The loader of binaries.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| damage::try_binary(bytes));
