//! A bit for each byte of a buffer, which is set once the byte is written. Pages are allocated on their first change.

use crate::diagnostic::Result;
use crate::ir::eval::mask;
use crate::support::headroom::{ensure_available, get_or_grow};

/// A word contains the bits of 64 bytes, the first in its lowest bit.
const PAGE_WORDS: usize = 64;

pub struct DefinedBytes {
    /// The value of each word of an unallocated page.
    default_word: u64,
    pages: Vec<Option<Box<[u64; PAGE_WORDS]>>>,
}

impl DefinedBytes {
    pub fn new(is_defined: bool) -> Self {
        Self { default_word: if is_defined { u64::MAX } else { 0 }, pages: Vec::new() }
    }

    fn get_word(&self, index: usize) -> u64 {
        let page = self.pages.get(index / PAGE_WORDS).and_then(Option::as_ref);
        page.map_or(self.default_word, |page| page[index % PAGE_WORDS])
    }

    /// The bits of the 64 bytes at `byte_offset`.
    pub fn get_bits(&self, byte_offset: u64) -> u64 {
        let index = (byte_offset / 64) as usize;
        let both_words = u128::from(self.get_word(index + 1)) << 64 | u128::from(self.get_word(index));
        (both_words >> (byte_offset % 64)) as u64
    }

    pub fn contains_range(&self, byte_offset: u64, byte_count: u8) -> bool {
        self.get_bits(byte_offset).trailing_ones() >= byte_count.into()
    }

    /// `byte_count` is at most 64.
    pub fn set_bits(&mut self, byte_offset: u64, byte_count: u32, bits: u64) -> Result<()> {
        let changed = u128::from((self.get_bits(byte_offset) ^ bits) & mask(byte_count)) << (byte_offset % 64);
        for (index, changed) in ((byte_offset / 64) as usize..).zip([changed as u64, (changed >> 64) as u64]) {
            if changed != 0 {
                self.get_or_create_page(index / PAGE_WORDS)?[index % PAGE_WORDS] ^= changed;
            }
        }
        Ok(())
    }

    fn get_or_create_page(&mut self, index: usize) -> Result<&mut [u64; PAGE_WORDS]> {
        let page = get_or_grow(&mut self.pages, index)?;
        if page.is_none() {
            ensure_available(size_of::<[u64; PAGE_WORDS]>())?;
        }
        Ok(page.get_or_insert_with(|| Box::new([self.default_word; PAGE_WORDS])))
    }
}
