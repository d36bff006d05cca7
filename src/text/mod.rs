//! Parses and prints MLIR text, in custom and generic form.

mod affine;
mod attrs;
mod body;
mod cursor;
mod custom;
mod dlti;
mod draft;
mod format;
mod llvm;
mod parallel_parse;
mod parse_form;
mod parser;
mod print_form;
mod printer;
mod scope;
mod types;

pub use body::print_body;
pub use parser::{parse, parse_type};
pub use printer::{Form, pieces, print, print_with_root};
