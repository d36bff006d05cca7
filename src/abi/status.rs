//! The status buffer, through which a shader reports faults and printed values.

use std::ops::Range;

use super::ShaderInterface;
use crate::diagnostic::limits::PRINT_BYTES;
use crate::diagnostic::{Error, ErrorKind, Result, Span};
use crate::ir::eval::mask;

/// The layout of a shader's status binding, in 32-bit words.
pub struct StatusLayout;

impl StatusLayout {
    /// Contains the complement of the reported fault's number, or 0 if there is no fault.
    pub const FAULT_WORD: usize = 0;
    /// Contains the number of words that print records have requested, which may exceed the capacity.
    pub const PRINT_CURSOR_WORD: usize = 1;
    /// The spin locks of emulated 64-bit atomics.
    pub const LOCK_WORDS: Range<usize> = 2..Self::HEADER_WORD_COUNT;
    /// Print records start after the header.
    pub const HEADER_WORD_COUNT: usize = 256;
    pub const HEADER_BYTES: u64 = Self::HEADER_WORD_COUNT as u64 * 4;
    /// A print record starts with the format's index, the block's z, y and x, and the thread's linear id.
    const RECORD_HEADER_WORD_COUNT: usize = 5;

    /// Returns the fault in a [`FAULT_WORD`](Self::FAULT_WORD). The caller attaches the source text.
    pub fn decode_fault(sites: &[FaultSite], fault_word: u32) -> Option<Error> {
        sites.get(!fault_word as usize).map(|site| ErrorKind::KernelFault.error(&site.message).at(site.span))
    }

    /// The number of words of print records to format. After an overflow, which the shader reports as a fault,
    /// it is 0, because the records that fit depend on scheduling.
    pub fn count_record_words(print_cursor: u32) -> usize {
        if u64::from(print_cursor) * 4 > PRINT_BYTES { 0 } else { print_cursor as usize }
    }
}

/// The source location and the message of one fault number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FaultSite {
    pub span: Span,
    pub message: String,
}

impl ShaderInterface {
    /// The size of the status binding.
    pub fn status_bytes(&self) -> u64 {
        StatusLayout::HEADER_BYTES + if self.prints.is_empty() { 0 } else { PRINT_BYTES }
    }

    /// Appends the text of the print records in `words` to `printed`, ordered by block and thread.
    pub fn format_print_records(&self, mut words: &[u32], printed: &mut Vec<u8>) -> Result<()> {
        let mut records = Vec::new();
        while let Some(header) = words.split_off(..StatusLayout::RECORD_HEADER_WORD_COUNT) {
            let (format_index, thread_ids) = (header[0], &header[1..]);
            let (format, types) = self.prints.get(format_index as usize).ok_or_else(|| {
                ErrorKind::Internal
                    .error(format!("the shader printed with format {format_index}, which it does not have"))
            })?;
            let values: Vec<u64> = types.iter().map(|ty| take_value(&mut words, ty.bits().unwrap_or(64))).collect();
            records.push((thread_ids, format, values));
        }
        // The sort is stable, and each thread's records are already in program order.
        records.sort_by_key(|&(thread_ids, ..)| thread_ids);
        records.into_iter().for_each(|(_, format, values)| format.write(printed, values));
        Ok(())
    }
}

/// Removes one value from the front of `words`, low word first.
fn take_value(words: &mut &[u32], bit_width: u32) -> u64 {
    let value_words = words.split_off(..bit_width.div_ceil(32) as usize).unwrap_or_default();
    value_words.iter().rev().fold(0, |value, &word| value << 32 | u64::from(word)) & mask(bit_width)
}
