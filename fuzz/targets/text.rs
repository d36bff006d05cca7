//! The parser, the verifier, the printer, and the compiler behind them.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|bytes: &[u8]| damage::try_text(&String::from_utf8_lossy(bytes)));

// A change to bytes seldom gets past the parser, so most changes are to tokens.
fuzz_mutator!(|bytes: &mut [u8], length: usize, room: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if random.u8(..4) == 0 {
        return fuzzer_mutate(bytes, length, room);
    }
    let text = damage::mutate(&String::from_utf8_lossy(&bytes[..length]), &mut random);
    let length = text.len().min(room);
    bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
    length
});
