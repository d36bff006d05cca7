//! Loads and stores in the array that a shader declares for a buffer.

use crate::ir::eval::mask;
use crate::ir::keywords::AtomicKind;
use crate::ir::{OpKind, Type, ValueRef, ValueRefs, attr};
use crate::passes::address::Address;

/// The declaration that one access uses.
#[derive(Clone, Copy)]
pub struct Array<'a, 'b> {
    pub buffer: usize,
    pub storage_type: &'a Type,
    pub is_atomic: bool,
    /// If it is false, a load reads the array's first element instead, which avoids a branch, and returns zero.
    pub in_bounds: ValueRef<'b>,
}

/// The position of a scalar in an [`Array`].
#[derive(Clone, Copy)]
pub struct Position<'b> {
    pub element: ValueRef<'b>,
    /// Zero unless the elements are vectors.
    pub component: ValueRef<'b>,
}

impl<'b> Array<'_, 'b> {
    pub fn get_address(self, position: Position<'b>) -> Address<'b> {
        let element = self.in_bounds.select(position.element, 0);
        Address { base: position.component, ..Address::in_buffer(self.buffer, element) }
    }

    /// The address and the scalar count of each access for `scalar_count` scalars, which are aligned to their size.
    fn list_accesses(self, start: Position<'b>, scalar_count: usize) -> Vec<(Address<'b>, usize)> {
        let length = self.storage_type.element_count();
        if scalar_count < length {
            let get_component = |offset| Position { component: start.component + offset, ..start };
            return (0..scalar_count as i64).map(|offset| (self.get_address(get_component(offset)), 1)).collect();
        }
        let get_element = |offset| Position { element: start.element + offset, component: start.element.const_like(0) };
        (0..(scalar_count / length) as i64).map(|offset| (self.get_address(get_element(offset)), length)).collect()
    }

    pub fn load_scalars(self, start: Position<'b>, scalar_count: usize) -> ValueRefs<'b> {
        let load = |(address, length): (Address<'b>, usize)| {
            let types = vec![self.storage_type.scalar_type().clone(); length];
            start.element.b.emit(OpKind::Load, &address.operands(), &types, attr::VECTOR.flag_if(length > 1))
        };
        let scalars = self.list_accesses(start, scalar_count).into_iter().flat_map(load);
        scalars.map(|scalar| self.in_bounds.select(scalar, 0)).collect()
    }

    pub fn store_scalars(self, start: Position<'b>, mut scalars: &[ValueRef<'b>]) {
        for (address, length) in self.list_accesses(start, scalars.len()) {
            let stored = scalars.split_off(..length).expect("the accesses cover the scalars");
            let operands = [&address.operands()[..], stored].concat();
            start.element.b.emit(OpKind::Store, &operands, &[], attr::VECTOR.flag_if(length > 1));
        }
    }

    /// The scalars of the array are `i32` or `i64`.
    pub fn load_word(self, word_index: ValueRef<'b>) -> ValueRef<'b> {
        let has_pairs = *self.storage_type.scalar_type() == Type::I64;
        let (scalar_index, length) = (word_index >> i64::from(has_pairs), self.storage_type.element_count() as i64);
        let scalar =
            self.load_scalars(Position { element: scalar_index / length, component: scalar_index % length }, 1)[0];
        if !has_pairs {
            return scalar;
        }
        (word_index & 1).cmp_eq(0).select(scalar.zext(&Type::I32), (scalar >> 32).zext(&Type::I32))
    }

    /// Replaces the bits of `field_mask` in an array of words. `bits` is zero elsewhere.
    fn store_field(self, word_index: ValueRef<'b>, field_mask: ValueRef<'b>, bits: ValueRef<'b>) {
        let word = Address::in_buffer(self.buffer, word_index);
        if self.is_atomic {
            // Only the bits that differ change, so threads that store the same value never expose another one.
            word.atomic(AtomicKind::AndI, !field_mask | bits);
            word.atomic(AtomicKind::OrI, bits);
        } else {
            word.store((word.load(&Type::I32) & !field_mask) | bits);
        }
    }

    /// Loads `word_count` words that start at any byte.
    pub fn load_unaligned(self, byte_offset: ValueRef<'b>, word_count: i64) -> ValueRefs<'b> {
        let shift = (byte_offset & 3) * 8;
        let word_indices = (0..=word_count).map(|word| get_overlapped_word(byte_offset, word, word_count));
        let words: ValueRefs = word_indices.map(|word_index| self.load_word(word_index)).collect();
        // A word cannot be shifted by 32, so the upper one is shifted in two steps.
        words.windows(2).map(|pair| (pair[0] >> shift) | (pair[1] << 1 << (shift ^ 31))).collect()
    }

    /// Stores `words` at any byte of an array of words. Only the first and the last word are partial.
    pub fn store_unaligned(self, byte_offset: ValueRef<'b>, words: &[ValueRef<'b>]) {
        let (shift, word_count) = ((byte_offset & 3) * 8, words.len() as i64);
        let get_index = |word| get_overlapped_word(byte_offset, word, word_count);
        let get_overflow = |word: ValueRef<'b>| word >> 1 >> (shift ^ 31);
        let first_mask = shift.const_like(-1) << shift;
        self.store_field(get_index(0), first_mask, words[0] << shift);
        for (word, pair) in (1..).zip(words.windows(2)) {
            Address::in_buffer(self.buffer, get_index(word)).store(get_overflow(pair[0]) | (pair[1] << shift));
        }
        self.store_field(get_index(word_count), !first_mask, get_overflow(words[words.len() - 1]));
    }
}

/// The index of the array's word number `word`, among those that `word_count` unaligned words overlap. If they are
/// aligned after all, the last two indices are equal, so that none is out of bounds.
fn get_overlapped_word(byte_offset: ValueRef<'_>, word: i64, word_count: i64) -> ValueRef<'_> {
    if word < word_count { (byte_offset >> 2) + word } else { (byte_offset + (word_count * 4 - 1)) >> 2 }
}

/// An integer of 8 or 16 bits within a word.
#[derive(Clone, Copy)]
pub struct Subword<'a, 'b> {
    array: Array<'a, 'b>,
    word_index: ValueRef<'b>,
    shift: ValueRef<'b>,
    bit_count: u32,
}

impl<'a, 'b> Subword<'a, 'b> {
    pub fn new(array: Array<'a, 'b>, byte_offset: ValueRef<'b>, bit_count: u32) -> Self {
        Self { array, word_index: byte_offset >> 2, shift: (byte_offset & 3) * 8, bit_count }
    }

    fn extract(self, word: ValueRef<'b>) -> ValueRef<'b> {
        (word >> self.shift).zext(&Type::int(self.bit_count))
    }

    fn get_mask(self) -> ValueRef<'b> {
        self.shift.const_like(mask(self.bit_count) as i64) << self.shift
    }

    fn shift_into_field(self, value: ValueRef<'b>) -> ValueRef<'b> {
        value.zext(&Type::I32) << self.shift
    }

    pub fn load(self) -> ValueRef<'b> {
        self.extract(self.array.load_word(self.word_index))
    }

    pub fn store(self, value: ValueRef<'b>) {
        self.array.store_field(self.word_index, self.get_mask(), self.shift_into_field(value));
    }

    pub fn compare_exchange(self, value: ValueRef<'b>, expected: ValueRef<'b>) -> ValueRefs<'b> {
        let word = Address::in_buffer(self.array.buffer, self.word_index);
        let other_bits = word.load(&Type::I32) & !self.get_mask();
        let [value, expected] = [value, expected].map(|field| other_bits | self.shift_into_field(field));
        let (old, is_stored) = word.compare_exchange(value, expected);
        [self.extract(old), is_stored][..].into()
    }
}
