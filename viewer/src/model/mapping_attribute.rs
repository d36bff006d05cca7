//! The mapping of an `scf.forall` as it is written in the text. The controls change a mapping by changing that text.

use std::fmt;
use std::ops::Range;

use lanemap::mapping::{MappingId, Mask, Unit};

use super::tokens::{Token, tokens};

/// The entries of a `mapping` attribute.
#[derive(Clone, Debug, PartialEq)]
pub struct MappingAttribute {
    /// One for each dimension, and at least one.
    ids: Vec<MappingId>,
    mask: Option<Mask>,
}

impl MappingAttribute {
    /// Reads what stands between the brackets, unless it goes through an alias or is no `scf.forall`'s.
    pub(super) fn parse(list: &str) -> Option<Self> {
        let (mut ids, mut mask) = (Vec::new(), None);
        for entry in list.split(',').map(|entry| entry.split_whitespace().collect::<String>()) {
            match entry.strip_prefix("#gpu.mask<") {
                Some(rest) => mask = Some(rest.strip_suffix('>')?.parse().ok()?),
                None => ids.push(entry.parse().ok()?),
            }
        }
        (!ids.is_empty()).then_some(Self { ids, mask })
    }

    /// The bytes between the brackets of the mapping of the op that starts at `op`.
    pub(super) fn locate(text: &str, op: usize) -> Option<Range<usize>> {
        let rest = text.get(op..)?;
        let mut words = tokens(rest)
            .filter(|(token, _)| !matches!(token, Token::Blank | Token::Comment))
            .map(|(token, bytes)| (token, &rest[bytes.clone()], op + bytes.start))
            .skip(1);
        // The op's own attributes lie in one pair of braces. Those of the ops in its body lie deeper.
        let mut depth = 0u32;
        loop {
            match words.next()? {
                (_, "{", _) => depth += 1,
                (_, "}", _) => depth = depth.checked_sub(1)?,
                (_, "mapping" | "\"mapping\"", _) if depth == 1 => break,
                // The next op starts, so this one has no mapping in the text.
                (Token::Word | Token::Text, name, _) if depth == 0 && name.contains('.') => return None,
                _ => {}
            }
        }
        let ((_, "=", _), (_, "[", start)) = (words.next()?, words.next()?) else { return None };
        words.find(|&(_, word, _)| word == "]").map(|(.., end)| start + 1..end)
    }

    /// Where each dimension goes.
    pub fn ids(&self) -> &[MappingId] {
        &self.ids
    }

    /// `None` leaves all units active.
    pub fn mask(&self) -> Option<&Mask> {
        self.mask.as_ref()
    }

    /// The kind of unit that the iterations are distributed over.
    pub fn unit(&self) -> Unit {
        self.ids[0].unit
    }

    /// Whether the ids are linear, and not x, y and z.
    pub fn is_linear(&self) -> bool {
        self.ids[0].is_linear()
    }

    /// Whether it could go along x, y and z.
    pub fn fits_axes(&self) -> bool {
        self.unit() != Unit::Lane && self.ids.len() <= 3
    }

    /// The same order of dimensions, for another kind of unit or of id. Only linear ids keep a mask.
    pub fn with_kind(&self, unit: Unit, is_linear: bool) -> Self {
        let is_linear = is_linear || unit == Unit::Lane;
        let place = |own: &MappingId| match is_linear == self.is_linear() {
            true => own.relative_index(),
            false => self.ids.iter().filter(|other| other.id < own.id).count() as u32,
        };
        let ids = self.ids.iter().map(|own| MappingId::new(unit, is_linear, place(own))).collect();
        Self { ids, mask: self.mask.clone().filter(|_| is_linear) }
    }

    /// The same kind of mapping for this many dimensions, with the last fastest.
    pub fn with_rank(&self, rank: u32) -> Self {
        let ids = (0..rank).rev().map(|place| MappingId::new(self.unit(), self.is_linear(), place)).collect();
        Self { ids, ..self.clone() }
    }

    /// The ids that a dimension could have.
    pub fn choices(&self) -> impl Iterator<Item = MappingId> {
        let count = if self.is_linear() { self.ids.len() as u32 } else { 3 };
        (0..count).map(|place| MappingId::new(self.unit(), self.is_linear(), place))
    }

    /// Gives a dimension an id. One that had it gets the other's.
    pub fn with_id(&self, dim: usize, id: MappingId) -> Self {
        let mut ids: Vec<_> = self.ids.iter().map(|&own| if own == id { self.ids[dim] } else { own }).collect();
        ids[dim] = id;
        Self { ids, ..self.clone() }
    }

    /// The ids must be linear.
    pub fn with_mask(&self, mask: Option<Mask>) -> Self {
        Self { ids: self.ids.clone(), mask }
    }

    /// Turns some units on or off. With no mask, the first `units` are on.
    pub fn with_units(&self, changed: Range<u32>, is_active: bool, units: u32) -> lanemap::Result<Self> {
        let before: Vec<u32> = self.mask.as_ref().map_or_else(|| (0..units).collect(), |mask| mask.active().collect());
        let kept = before.into_iter().filter(|unit| !changed.contains(unit));
        Ok(self.with_mask(Some(Mask::of(kept.chain(changed.clone().filter(|_| is_active)))?)))
    }
}

impl fmt::Display for MappingAttribute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mask = self.mask.iter().map(|mask| format!("#gpu.mask<{mask}>"));
        f.write_str(&self.ids.iter().map(ToString::to_string).chain(mask).collect::<Vec<_>>().join(", "))
    }
}
