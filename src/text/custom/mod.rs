//! The parsers and printers for the parts of custom forms that the format notation cannot express.

mod functions;
mod loops;
mod operations;

use super::draft::Draft;
use super::parser::Parser;
use super::printer::Printer;
use crate::diagnostic::Result;
use crate::ir::Op;

pub struct Custom {
    name: &'static str,
    /// The attributes that it prints, which the attribute dictionary omits.
    pub printed_attrs: &'static [&'static str],
    pub parse: for<'s> fn(&mut Parser<'s>, &mut Draft<'s>) -> Result<()>,
    pub print: fn(&mut Printer, &Op),
}

pub fn find_form(name: &str) -> &'static Custom {
    [functions::FORMS, loops::FORMS, operations::FORMS]
        .into_iter()
        .flatten()
        .find(|custom| custom.name == name)
        .expect("a custom form that the op table names")
}
