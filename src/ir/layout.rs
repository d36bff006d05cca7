//! The data layout of an op: its `dlti.dl_spec` combined with those of the enclosing ops.

use super::dlti::Table;
use super::{Attr, Op, Type, attr};
use crate::diagnostic::{Error, Result, ensure};

/// The string keys in the `dlti.` namespace that a layout may have.
const KEYS: [&str; 9] = [
    "endianness",
    "default_memory_space",
    "alloca_memory_space",
    "program_memory_space",
    "global_memory_space",
    "stack_alignment",
    "mangling_mode",
    "function_pointer_alignment",
    "legal_int_widths",
];

#[derive(Clone, Debug, Default)]
pub struct Layout(Vec<(Attr, Attr)>);

impl Layout {
    /// Combines the layouts of `ops`, outermost first. An inner layout may override a type key, but not a string key.
    pub fn of<'a>(ops: impl IntoIterator<Item = &'a Op>) -> Result<Self> {
        let mut layout = Self::default();
        for spec in ops.into_iter().filter_map(|op| op.get(attr::DATA_LAYOUT)) {
            for (key, value) in Table::Layout
                .entries(spec)
                .ok_or_else(|| Error::new(format!("'dlti.dl_spec' must be a #dlti.dl_spec, not {spec}")))?
            {
                check_entry(key, value)?;
                ensure!(
                    matches!(key, Attr::Type(_)) || layout.get(key).is_none_or(|outer| outer == value),
                    "{key} is {value} here, and has another value in an enclosing layout"
                );
                layout.0.insert(0, (key.clone(), value.clone()));
            }
        }
        Ok(layout)
    }

    fn get(&self, key: &Attr) -> Option<&Attr> {
        self.0.iter().find(|(other, _)| other == key).map(|(_, value)| value)
    }

    pub fn index_bits(&self) -> Option<i64> {
        self.get(&Attr::Type(Type::Index))?.as_int()
    }

    /// Rejects a layout that no device supports.
    pub fn check_usable(&self) -> Result<()> {
        ensure!(
            self.get(&Attr::string("dlti.endianness")).and_then(Attr::as_str) != Some("big"),
            Unsupported: "the data layout is big-endian, and every device is little-endian"
        );
        ensure!(
            matches!(self.index_bits(), None | Some(32 | 64)),
            Unsupported: "the data layout makes index {} bits wide, but it must be 32 or 64",
            self.index_bits().unwrap_or(0)
        );
        Ok(())
    }

    /// The type with which `scalar` is stored in memory. An integer takes 8, 16, 32 or 64 bits.
    pub fn stored_type(&self, scalar: &Type) -> Type {
        match scalar {
            Type::Index => Type::int(self.index_bits().unwrap_or(64) as u32),
            Type::Int(..) => Type::int(scalar.bytes().unwrap_or(0) as u32 * 8),
            _ => scalar.clone(),
        }
    }

    /// The stride between consecutive elements of a memref in bytes: the size of `element`, rounded up to its
    /// alignment.
    pub fn stride(&self, element: &Type) -> Option<u64> {
        let element = element.without_complex();
        let stored = self.stored_type(element.scalar_type());
        let alignment = self
            .get(&Attr::Type(stored.clone()))
            .and_then(|entry| entry.as_ints()?.first().copied())
            .map_or(1, |bits| bits as u64 / 8);
        Some((stored.bytes()? * element.element_count() as u64).next_multiple_of(alignment))
    }
}

fn check_entry(key: &Attr, value: &Attr) -> Result<()> {
    match (key, key.as_str().and_then(|name| name.strip_prefix("dlti."))) {
        (Attr::Type(Type::Index), _) => {
            ensure!(value.as_int().is_some(), "the layout's entry for index must be a width, not {value}")
        }
        (Attr::Type(ty @ (Type::Int(..) | Type::Float(_))), _) => {
            let alignments = value.as_ints().filter(|_| matches!(value, Attr::Dense(_))).unwrap_or_default();
            let are_valid =
                alignments.iter().all(|&bits| (8..=1 << 16).contains(&bits) && (bits as u64).is_power_of_two());
            ensure!(
                matches!(alignments.len(), 1 | 2) && are_valid && alignments.is_sorted(),
                "the layout's entry for {ty} must be a dense required alignment in bits, and then a preferred one that is no smaller, not {value}"
            );
        }
        (Attr::Type(ty), _) => {
            ensure!(matches!(ty, Type::Opaque(_) | Type::Handle(_)), "a layout cannot have an entry for {ty}")
        }
        (_, Some("endianness")) => {
            ensure!(
                matches!(value.as_str(), Some("big" | "little")),
                "the endianness must be \"big\" or \"little\", not {value}"
            )
        }
        (_, Some(name)) => ensure!(KEYS.contains(&name), "{key} is not an entry that a layout has"),
        _ => {}
    }
    Ok(())
}
