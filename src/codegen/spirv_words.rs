//! Reads and writes the instructions of a SPIR-V module, for the changes that naga's backend has no option for.

use spirv::Op;

const HEADER_WORD_COUNT: usize = 5;

pub struct Instruction<'a> {
    pub op: Option<Op>,
    /// The words after the first, including any result type and result id.
    pub operands: &'a [u32],
    /// The index of the word after the instruction.
    pub end: usize,
}

/// `words` is a valid module.
pub fn list_instructions(words: &[u32]) -> impl Iterator<Item = Instruction<'_>> {
    let mut end = HEADER_WORD_COUNT;
    std::iter::from_fn(move || {
        let (start, first_word) = (end, *words.get(end)?);
        end += (first_word >> 16) as usize;
        Some(Instruction { op: Op::from_u32(first_word & 0xFFFF), operands: &words[start + 1..end], end })
    })
}

pub fn encode_instruction(op: Op, operands: &[u32]) -> impl Iterator<Item = u32> {
    let first_word = (operands.len() as u32 + 1) << 16 | op as u32;
    std::iter::once(first_word).chain(operands.iter().copied())
}

/// A literal string: its bytes and a terminating zero, padded to whole words.
pub fn encode_string(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (index, byte) in text.bytes().enumerate() {
        words[index / 4] |= u32::from(byte) << (index % 4 * 8);
    }
    words
}
