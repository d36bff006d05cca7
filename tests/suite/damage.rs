//! Mutates inputs, and asserts the properties that must hold for any input. The targets in `fuzz/` also use this file.

use lanemap::check::CheckOptions;
use lanemap::{Binary, CompileOptions, Error, ErrorKind, Form, Language, Program, Target, Transform};

/// Boundary values and types.
const BOUNDARY_TOKENS: &str = "0 -1 3 65536 2147483648 4294967296 9223372036854775807 -9223372036854775808 ? \
                     i0 i1 i7 i64 i128 ui8 index f16 bf16 f64 complex<f32> vector<f32> vector<3xi1> memref<*xf32>";
const PASSES: [&str; 5] = [
    "map-parallel-loops",
    "bubble-down-memory-space-casts",
    "fold-transfer-views",
    "unroll-vectors",
    "gpu-module-to-binary=offload",
];

/// Deletes, inserts or replaces one token, or replaces all its occurrences so that types still match.
pub fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let mut tokens = tokenize(text);
    if tokens.is_empty() {
        return String::new();
    }
    let index = random.usize(..tokens.len());
    let token = tokens[index];
    let similar_tokens: Vec<&str> =
        tokens.iter().copied().filter(|other| classify_token(other) == classify_token(token)).collect();
    let boundary_tokens: Vec<&str> = BOUNDARY_TOKENS.split(' ').collect();
    let choices = if random.u8(..3) == 0 { boundary_tokens } else { similar_tokens };
    let other = choices[random.usize(..choices.len())];
    match random.u8(..8) {
        0 => _ = tokens.remove(index),
        1 => tokens.insert(index, tokens[random.usize(..tokens.len())]),
        2..5 => tokens.iter_mut().filter(|occurrence| **occurrence == token).for_each(|occurrence| *occurrence = other),
        _ => tokens[index] = other,
    }
    tokens.concat()
}

/// Splits `text` into names, numbers and single characters. A shape such as `4x8xf32` is split too.
fn tokenize(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let length = match first {
            '0'..='9' => text.find(|c: char| !c.is_ascii_digit()),
            '%' | '@' | 'a'..='w' => text[1..].find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).map(|n| n + 1),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, text) = text.split_at(length.unwrap_or(text.len()));
        tokens.push(token);
    }
    tokens
}

/// A key that is equal for all numbers, for all values, and for all ops of a dialect.
fn classify_token(token: &str) -> &str {
    match token.split_once('.') {
        _ if token.starts_with(|c: char| c.is_ascii_digit()) => "0",
        Some((dialect, _)) => dialect,
        None => token.get(..1).unwrap_or(token),
    }
}

/// Text that verifies must print as text that verifies, and compile to valid shaders. An error must have a location.
pub fn try_text(text: &str) {
    // The options are a deterministic function of the text.
    let mut random = fastrand::Rng::with_seed(crc32fast::hash(text.as_bytes()).into());
    let options = CompileOptions {
        target: if random.bool() { Target::WEBGPU } else { Target::DESKTOP },
        language: if random.bool() { Language::Wgsl } else { Language::Spirv },
        block: random.bool().then_some([32, 2, 1]),
        ..Default::default()
    };
    let result = Program::parse("test.mlir", text).and_then(|mut program| {
        if let Some(pass) = PASSES.get(random.usize(..2 * PASSES.len())) {
            program.apply(&pass.parse::<Transform>().unwrap())?;
        }
        let printed = program.to_text(if random.bool() { Form::Custom } else { Form::Generic });
        Program::parse("printed.mlir", &printed).unwrap();
        // With a budget of zero steps, this compiles the host code and runs none of it.
        program.check(&CheckOptions { steps: 0, ..Default::default() })?;
        program.loop_maps(Default::default()).and_then(|_| program.compile(&options))
    });
    if let Err(error) = result {
        assert!(error.kind() != ErrorKind::Internal && !error.message().starts_with("the shader"), "{error}");
        assert!(error.location().is_some() || error.message().ends_with("has no kernel"), "{error}");
        assert_displays(&error);
    }
}

/// A binary with these contents and a checksum that matches them.
pub fn sealed(contents: &[u8]) -> Vec<u8> {
    [format!("lanemap-binary 1 {:08x}\n", crc32fast::hash(contents)).as_bytes(), contents].concat()
}

/// A binary must load the samples' kernel, or return an error. Its checksum is repaired, so that mutations reach the
/// parser.
pub fn try_binary(bytes: &[u8]) {
    let contents = bytes.splitn(2, |&byte| byte == b'\n').last().unwrap_or_default();
    match Binary::load(bytes).or_else(|_| Binary::load(&sealed(contents))).and_then(|binary| binary.kernel("weigh")) {
        Ok(kernel) => _ = Program::parse("printed.mlir", &kernel.to_mlir()).unwrap(),
        Err(error) => assert_displays(&error),
    }
}

fn assert_displays(error: &Error) {
    assert!(error.to_string().starts_with("error: "));
}
