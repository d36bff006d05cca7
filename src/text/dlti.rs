//! Parses the attributes of the dlti dialect.

use std::sync::Arc;

use super::parser::Parser;
use crate::diagnostic::{Result, ensure};
use crate::ir::Attr;
use crate::ir::dlti::{Dlti, Table};

impl Parser<'_> {
    pub fn parse_dlti(&mut self) -> Result<Attr> {
        let before = self.cursor.clone();
        let name = &self.cursor.parse_sigil_name(b'#', "an attribute")?[1..];
        if let Some(table) = Table::ALL.into_iter().find(|table| table.name() == name) {
            return table.with(self.parse_list("<", ">", Self::parse_dlti_entry)?);
        }
        self.cursor.expect("<")?;
        let dlti = match name {
            "dlti.dl_entry" => {
                let key = self.parse_attr()?;
                ensure!(matches!(key, Attr::Str(_) | Attr::Type(_)), "a key must be a string or a type, not {key}");
                self.cursor.expect(",")?;
                Dlti::Entry(key, self.parse_attr()?)
            }
            "dlti.function_pointer_alignment" => {
                let bits = self.cursor.parse_integer()?;
                [",", "function_dependent", "="].into_iter().try_for_each(|token| self.cursor.expect(token))?;
                Dlti::FunctionPointerAlignment {
                    bits,
                    function_dependent: self.cursor.eat("true") || self.cursor.expect("false").map(|()| false)?,
                }
            }
            _ => return Err(before.make_expected_error("an attribute of the dlti dialect")),
        };
        self.cursor.expect(">").map(|()| Attr::Dlti(Arc::new(dlti)))
    }

    /// `key = value`, or the same as a `#dlti.dl_entry`.
    fn parse_dlti_entry(&mut self) -> Result<(Attr, Attr)> {
        let first = self.parse_attr()?;
        if let Attr::Dlti(dlti) = &first
            && let Dlti::Entry(key, value) = &**dlti
        {
            return Ok((key.clone(), value.clone()));
        }
        self.cursor.expect("=")?;
        Ok((first, self.parse_attr()?))
    }
}
