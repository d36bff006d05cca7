//! Prints a module: its ops, regions and blocks.

use std::fmt::{Display, Write};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::format::format_of;
use crate::ir::table::Class;
use crate::ir::{Attr, Block, Module, Op, OpKind, Quoted, Region, Type, Value};

/// The two ways in which MLIR writes an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// `%2 = arith.addi %0, %1 : i32`
    #[default]
    Custom,
    /// `%2 = "arith.addi"(%0, %1) : (i32, i32) -> i32`
    Generic,
}

pub struct Printer<'m> {
    pub module: &'m Module,
    /// The output so far is `chunks` followed by `out`.
    chunks: Vec<String>,
    out: String,
    form: Form,
    /// The number in each value's name, or zero while it has none.
    numbers: Vec<u32>,
    type_names: FxHashMap<&'m Type, String>,
    last_number: u32,
    indent: usize,
    no_space: bool,
    /// The attributes of the current op that its custom form has printed.
    pub printed_attrs: SmallVec<[&'static str; 8]>,
}

pub fn print(module: &Module, form: Form) -> String {
    print_with_root(module, &module.root, form)
}

/// Prints `root`, whose values belong to `module`, instead of the module's root op.
pub fn print_with_root(module: &Module, root: &Op, form: Form) -> String {
    pieces(module, root, form).concat()
}

/// The same text as [`print_with_root`] in chunks, which a writer need not concatenate.
pub fn pieces(module: &Module, root: &Op, form: Form) -> Vec<String> {
    let mut printer = Printer::new(module, form);
    printer.out.extend(module.aliases.iter().map(|alias| format!("{alias}\n")));
    printer.print_op(root);
    printer.out.push('\n');
    printer.out.extend(module.resources.iter().map(|resources| format!("{resources}\n")));
    printer.finish()
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, form: Form) -> Self {
        let (chunks, out, type_names, printed_attrs) = Default::default();
        let numbers = vec![0; module.values.len()];
        Self {
            module,
            chunks,
            out,
            form,
            numbers,
            type_names,
            last_number: 0,
            indent: 0,
            no_space: true,
            printed_attrs,
        }
    }

    fn finish(mut self) -> Vec<String> {
        self.chunks.push(self.out);
        self.chunks
    }

    /// Writes a token, with the spacing that its punctuation requires.
    pub fn print_token(&mut self, text: &str) -> &mut Self {
        self.no_space |= matches!(text, "," | ")" | "]" | ">");
        self.print_space().out.push_str(text);
        self.no_space = matches!(text.as_bytes(), [.., b'(' | b'[' | b'<']);
        self
    }

    pub fn print(&mut self, item: impl Display) -> &mut Self {
        write!(self.print_space().out, "{item}").expect("writing to a String cannot fail");
        self
    }

    pub fn suppress_space(&mut self) -> &mut Self {
        self.no_space = true;
        self
    }

    fn print_space(&mut self) -> &mut Self {
        if !std::mem::take(&mut self.no_space) {
            self.out.push(' ');
        }
        self
    }

    pub fn print_newline(&mut self, extra_indent: usize) -> &mut Self {
        self.out.push('\n');
        (0..self.indent + extra_indent).for_each(|_| self.out.push_str("  "));
        self.suppress_space()
    }

    pub fn print_separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            write(if index > 0 { self.print_token(",") } else { self }, item);
        }
        self
    }

    pub fn get_name(&mut self, value: Value) -> Name {
        let number = &mut self.numbers[value.index()];
        if *number == 0 {
            self.last_number += 1;
            *number = self.last_number;
        }
        Name(*number - 1)
    }

    pub fn print_value(&mut self, value: Value) -> &mut Self {
        let Name(number) = self.get_name(value);
        self.print_space().out.push('%');
        self.out.push_str(itoa::Buffer::new().format(number));
        self
    }

    pub fn print_values(&mut self, values: &[Value]) -> &mut Self {
        self.print_separated(values, |p, &value| p.print_value(value))
    }

    pub fn get_type(&self, value: Value) -> &'m Type {
        &self.module.values[value]
    }

    pub fn print_types(&mut self, values: &[Value]) -> &mut Self {
        self.print_separated(values, |p, &value| {
            let ty = p.print_space().get_type(value);
            p.out.push_str(p.type_names.entry(ty).or_insert_with(|| ty.to_string()));
            p
        })
    }

    pub fn print_function_type(&mut self, inputs: &[Value], results: &[Value]) -> &mut Self {
        self.print(Type::function(self.module.values.types(inputs), self.module.values.types(results)))
    }

    /// `%name: type`, then any attributes and location.
    pub fn print_argument(&mut self, value: Value, attrs: Option<&Attr>) -> &mut Self {
        self.print_value(value).suppress_space().print_token(":").print_types(&[value]).print_argument_attrs(attrs);
        self.module.locations.get(&value).into_iter().fold(self, |p, location| p.print(location))
    }

    pub fn print_argument_attrs(&mut self, attrs: Option<&Attr>) -> &mut Self {
        attrs
            .filter(|attrs| !matches!(attrs, Attr::Dict(entries) if entries.0.is_empty()))
            .into_iter()
            .fold(self, |p, attrs| p.print(attrs))
    }

    pub fn print_op(&mut self, op: &Op) {
        if !op.results.is_empty() {
            self.print_values(&op.results).print_token("=");
        }
        self.print_op_without_results(op);
    }

    pub fn print_op_without_results(&mut self, op: &Op) {
        let outer_number = self.last_number;
        if op.kind == OpKind::Verbatim {
            self.print(op.attr(Op::NAME));
        } else if self.form == Form::Generic || op.kind.syntax().is_empty() {
            self.print_generic(op);
        } else {
            let outer = std::mem::take(&mut self.printed_attrs);
            self.print_token(if op.kind == OpKind::Module { "module" } else { op.name() })
                .print_words(op, format_of(op.kind));
            self.printed_attrs = outer;
        }
        if let Some(location) = &op.location {
            self.print(location);
        }
        if op.kind.class() == Class::Isolated {
            self.last_number = outer_number;
        }
    }

    fn print_generic(&mut self, op: &Op) {
        self.print(Quoted(op.name().as_bytes()))
            .suppress_space()
            .print_token("(")
            .print_values(&op.operands)
            .print_token(")");
        if !op.successors.is_empty() {
            self.suppress_space()
                .print_token("[")
                .print_separated(&op.successors, |p, block| p.print(format_args!("^bb{block}")))
                .print_token("]");
        }
        let is_property =
            |name: &str| op.kind.signature().attr(name).is_some() || op.kind.signature().segments.contains(&Some(name));
        let properties = match op.attrs.get(Op::PROPERTIES) {
            Some(Attr::Dict(properties)) => (**properties).clone(),
            _ => op.attrs.filtered(|name, _| is_property(name)),
        };
        if !properties.0.is_empty() {
            self.print(format_args!("<{properties}>"));
        }
        if !op.regions.is_empty() {
            self.print_token("(")
                .print_separated(&op.regions, |p, region| p.print_region(region, true, None))
                .print_token(")");
        }
        let discardable =
            op.attrs.filtered(|name, _| !is_property(name) && name != Op::NAME.name() && name != Op::PROPERTIES);
        if !discardable.0.is_empty() {
            self.print(discardable);
        }
        self.print_token(":").print_function_type(&op.operands, &op.results);
    }

    /// A region in braces. A terminator of kind `implicit` is elided if it has no operands, attributes or location.
    pub fn print_region(&mut self, region: &Region, with_args: bool, implicit: Option<OpKind>) -> &mut Self {
        self.print_token("{");
        for (index, block) in region.blocks.iter().enumerate() {
            if index > 0 || with_args && (!block.args.is_empty() || block.ops.is_empty() && self.form == Form::Generic)
            {
                self.print_label(index, block);
            }
            let is_elided = |op: &Op| {
                Some(op.kind) == implicit
                    && op.operands.is_empty()
                    && op.attrs.0.is_empty()
                    && op.location.is_none()
                    && op.blocks().all(|block| block.ops.is_empty())
            };
            self.indent += 1;
            let write = |p: &mut Self, ops: &[Op]| {
                ops.iter().filter(|op| !is_elided(op)).for_each(|op| p.print_newline(0).print_op(op))
            };
            if let Some(op_chunks) = block.split_for_threads() {
                let print_chunk = |ops| {
                    let mut printer = Self {
                        indent: self.indent,
                        last_number: self.last_number,
                        ..Self::new(self.module, self.form)
                    };
                    write(&mut printer, ops);
                    printer.finish()
                };
                let chunks: Vec<String> = op_chunks.flat_map_iter(print_chunk).collect();
                self.chunks.push(std::mem::take(&mut self.out));
                self.chunks.extend(chunks);
            } else {
                write(self, &block.ops);
            }
            self.indent -= 1;
        }
        self.print_newline(0).print_token("}")
    }

    fn print_label(&mut self, index: usize, block: &Block) {
        self.print_newline(0).print(format_args!("^bb{index}"));
        if !block.args.is_empty() {
            self.suppress_space()
                .print_token("(")
                .print_separated(&block.args, |p, &arg| p.print_argument(arg, None))
                .print_token(")");
        }
        self.suppress_space().print_token(":");
    }
}

#[derive(Clone, Copy)]
pub struct Name(u32);

impl Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_char('%').and_then(|()| self.0.fmt(f))
    }
}
