//! Looks up the parts of an op's signature by name, during constant evaluation.

use crate::ir::table::signature::Count;
use crate::ir::{Op, OpKind, Value};

/// Where the values of a group are in an op of one kind.
#[derive(Clone, Copy, Debug)]
pub enum GroupLocation {
    /// The kind has no such group.
    Absent,
    /// One value at a fixed `index` of the operands or results.
    Fixed { is_result: bool, index: u8 },
    /// All operands or results from `start` on.
    Tail { is_result: bool, start: u8 },
    /// The position depends on the lengths of other groups. `group` is the index in the signature.
    Dynamic { group: u8 },
}

impl GroupLocation {
    #[inline(always)]
    pub fn get_values(self, op: &Op) -> &[Value] {
        let select = |is_result| if is_result { &op.results } else { &op.operands };
        match self {
            Self::Absent => &[],
            Self::Fixed { is_result, index } => std::slice::from_ref(&select(is_result)[usize::from(index)]),
            Self::Tail { is_result, start } => &select(is_result)[usize::from(start)..],
            Self::Dynamic { group } => op.group_at(group.into()),
        }
    }
}

/// One word of a signature: `name*:rule`, `@name?:rule=default`, `{name:…}`, `->` or `^2`.
struct Word<'s> {
    /// The first byte of the word.
    prefix: u8,
    name: &'s [u8],
    count: Count,
    /// For an attribute, its kind without the default.
    rule: &'s [u8],
}

/// Splits `text` before the first byte that cannot be in an identifier.
const fn split_identifier(text: &[u8]) -> (&[u8], &[u8]) {
    let mut rest = text;
    while let [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_', tail @ ..] = rest {
        rest = tail;
    }
    text.split_at(text.len() - rest.len())
}

/// Removes the first word from `text`.
const fn take_word<'s>(text: &mut &'s [u8]) -> Option<Word<'s>> {
    let word = *text;
    let [prefix, after_prefix @ ..] = word else { return None };
    let (name, rest) = split_identifier(if prefix.is_ascii_alphabetic() { word } else { after_prefix });
    let (count, rest) = match rest {
        [b'*', rest @ ..] => (Count::Many, rest),
        [b'?', rest @ ..] => (Count::Optional, rest),
        _ => (Count::One, rest),
    };
    let (rule, mut rest) = split_identifier(if let [b':', rule @ ..] = rest { rule } else { rest });
    while let [byte, tail @ ..] = rest {
        rest = tail;
        if *byte == b' ' {
            break;
        }
    }
    *text = rest;
    Some(Word { prefix: *prefix, name, count, rule })
}

const fn is_equal(mut lhs: &[u8], rhs: &str) -> bool {
    let mut rhs = rhs.as_bytes();
    while let ([left, left_tail @ ..], [right, right_tail @ ..]) = (lhs, rhs) {
        if *left != *right {
            return false;
        }
        (lhs, rhs) = (left_tail, right_tail);
    }
    lhs.is_empty() && rhs.is_empty()
}

/// The location and the count of the group `name` of `kind`.
pub const fn find_group(kind: OpKind, name: &str) -> Option<(GroupLocation, Count)> {
    let mut text = kind.signature_text().as_bytes();
    let (mut group, mut index, mut is_result, mut is_fixed) = (0, 0, false, true);
    while let Some(word) = take_word(&mut text) {
        if word.prefix == b'-' {
            (index, is_result, is_fixed) = (0, true, true);
        } else if word.prefix.is_ascii_alphabetic() {
            let is_single = matches!(word.count, Count::One);
            if is_equal(word.name, name) {
                let location = if is_fixed && is_single {
                    GroupLocation::Fixed { is_result, index }
                } else if is_fixed && !has_another_group(text) {
                    GroupLocation::Tail { is_result, start: index }
                } else {
                    GroupLocation::Dynamic { group }
                };
                return Some((location, word.count));
            }
            (group, index, is_fixed) = (group + 1, index + 1, is_fixed && is_single);
        }
    }
    None
}

/// Whether `text` declares a group before its end or `->`.
const fn has_another_group(mut text: &[u8]) -> bool {
    while let Some(word) = take_word(&mut text) {
        if word.prefix == b'-' || word.prefix.is_ascii_alphabetic() {
            return word.prefix != b'-';
        }
    }
    false
}

/// The location of the group `name` in each of `kinds`, for an accessor that returns `expected` values.
pub const fn locate_group<const N: usize>(kinds: &[OpKind], name: &str, expected: Count) -> [GroupLocation; N] {
    let (mut locations, mut index, mut is_declared) = ([GroupLocation::Absent; N], 0, false);
    while index < N {
        match (find_group(kinds[index], name), expected) {
            (Some((location, Count::One)), _)
            | (Some((location, Count::Optional)), Count::Optional)
            | (Some((location, _)), Count::Many) => (locations[index], is_declared) = (location, true),
            (None, Count::Optional | Count::Many) => {}
            _ => panic!("the op table does not declare this group with this count"),
        }
        index += 1;
    }
    assert!(is_declared, "the op table does not declare this group");
    locations
}

/// The index of the region `name`, which must be the same in each of `kinds`.
pub const fn locate_region(kinds: &[OpKind], name: &str) -> usize {
    let [kind, other_kinds @ ..] = kinds else { panic!("a view has at least one kind") };
    let (mut text, mut index) = (kind.signature_text().as_bytes(), 0);
    while let Some(word) = take_word(&mut text) {
        if word.prefix == b'{' && is_equal(word.name, name) {
            assert!(other_kinds.is_empty() || locate_region(other_kinds, name) == index, "the region's index varies");
            return index;
        }
        index += (word.prefix == b'{') as usize;
    }
    panic!("the op table does not declare this region")
}

/// `Count::One` or `Count::Optional`, if `kind` declares the attribute `name` with one of the attribute kinds `rules`.
pub const fn find_attr(kind: OpKind, name: &str, mut rules: &[&str]) -> Option<Count> {
    let mut text = kind.signature_text().as_bytes();
    while let Some(word) = take_word(&mut text) {
        if word.prefix == b'@' && is_equal(word.name, name) {
            while let [rule, other_rules @ ..] = rules {
                if is_equal(word.rule, rule) {
                    return Some(word.count);
                }
                rules = other_rules;
            }
            panic!("the op table declares this attribute with another kind");
        }
    }
    None
}
