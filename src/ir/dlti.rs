//! The attributes of the dlti dialect: nested tables that describe data layouts and devices.

use std::fmt;
use std::sync::Arc;

use super::{Attr, Attrs};
use crate::diagnostic::{Result, commas, ensure};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Dlti {
    /// `#dlti.dl_entry<key, value>`
    Entry(Attr, Attr),
    /// Each key is a string or a type.
    Table(Table, Vec<(Attr, Attr)>),
    FunctionPointerAlignment {
        bits: i64,
        function_dependent: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    Layout,
    Map,
    System,
    Device,
}

impl Table {
    pub const ALL: [Self; 4] = [Self::Layout, Self::Map, Self::System, Self::Device];

    /// The attribute's name, which is also the name under which it is attached to an op.
    pub fn name(self) -> &'static str {
        match self {
            Self::Layout => "dlti.dl_spec",
            Self::Map => "dlti.map",
            Self::System => "dlti.target_system_spec",
            Self::Device => "dlti.target_device_spec",
        }
    }

    pub fn with(self, entries: Vec<(Attr, Attr)>) -> Result<Attr> {
        let mut seen = rustc_hash::FxHashSet::default();
        for (key, value) in &entries {
            let takes_types = matches!(self, Self::Layout | Self::Map);
            let is_key =
                key.as_str().is_some_and(|name| !name.is_empty()) || takes_types && matches!(key, Attr::Type(_));
            ensure!(
                is_key,
                "a key of #{} must be a string that is not empty{}, not {key}",
                self.name(),
                if takes_types { ", or a type" } else { "" }
            );
            ensure!(seen.insert(key), "the key {key} is repeated");
            ensure!(
                self != Self::System || Self::Device.entries(value).is_some(),
                "the value for {key} must be a #{}, not {value}",
                Self::Device.name()
            );
        }
        Ok(Attr::Dlti(Arc::new(Dlti::Table(self, entries))))
    }

    /// The entries of an attribute, if it is a table of this kind.
    pub fn entries(self, attr: &Attr) -> Option<&[(Attr, Attr)]> {
        match attr {
            Attr::Dlti(dlti) => match &**dlti {
                Dlti::Table(table, entries) if *table == self => Some(entries),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Descends through nested tables, by one key at each level. A key is a string, or a type as it is written.
pub fn query<'a>(attr: &'a Attr, path: &[&str]) -> Option<&'a Attr> {
    path.iter().try_fold(attr, |attr, &segment| {
        let entries = Table::ALL.iter().find_map(|table| table.entries(attr))?;
        entries
            .iter()
            .find(|(key, _)| key.as_str().map_or_else(|| key.to_string() == segment, |name| name == segment))
            .map(|(_, value)| value)
    })
}

/// Applies [`query`] to each attribute of an op, and returns the first match.
pub fn query_op<'a>(attrs: &'a Attrs, path: &[&str]) -> Option<&'a Attr> {
    attrs.0.iter().find_map(|(_, attr)| query(attr, path))
}

impl fmt::Display for Dlti {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Entry(key, value) => write!(f, "#dlti.dl_entry<{key}, {value}>"),
            Self::Table(table, entries) => write!(
                f,
                "#{}<{}>",
                table.name(),
                commas(entries.iter().map(|(key, value)| format!("{key} = {value}")))
            ),
            Self::FunctionPointerAlignment { bits, function_dependent } => {
                write!(f, "#dlti.function_pointer_alignment<{bits}, function_dependent = {function_dependent}>")
            }
        }
    }
}
