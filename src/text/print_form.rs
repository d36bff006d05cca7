//! Prints an op's custom form from its format.

use super::format::Word;
use super::printer::Printer;
use crate::ir::affine::{Expr, Map};
use crate::ir::keywords::Generic;
use crate::ir::table::signature::{AttrKind, Count};
use crate::ir::{Attr, Op, SymbolName, Type, Value, attr, merge_mixed};

impl Printer<'_> {
    pub fn print_words(&mut self, op: &Op, words: &[Word]) {
        if !op.attrs.0.is_empty() {
            self.printed_attrs.extend_from_slice(&[attr::OPERAND_SEGMENTS.name(), attr::RESULT_SEGMENTS.name()]);
            self.mark_printed(words);
        }
        words.iter().for_each(|word| self.print_word(op, word));
    }

    /// The attribute dictionary may come before the words that show some of its entries.
    fn mark_printed(&mut self, words: &[Word]) {
        for word in words {
            match *word {
                Word::Attr(rule) => self.printed_attrs.push(rule.name),
                Word::Mixed(_, attr) | Word::Applied(attr, _) | Word::Subscripts(attr, _) | Word::Flag(_, attr) => {
                    self.printed_attrs.push(attr)
                }
                Word::Optional(ref words) => self.mark_printed(words),
                Word::Custom(custom) => self.printed_attrs.extend_from_slice(custom.printed_attrs),
                _ => {}
            }
        }
    }

    fn print_word(&mut self, op: &Op, word: &Word) {
        match *word {
            Word::NoSpace => self.suppress_space(),
            Word::Literal(text) => self.print_token(text),
            Word::Operands(group) => self.print_values(op.group_at(group)),
            Word::Attr(rule) => self.print_bare_attr(&rule.kind, &op.attrs[rule.name]),
            Word::Regions(index) if op.kind.signature().regions[index].repeated => {
                self.print_separated(index..op.regions.len(), |p, index| p.print_body(op, index, true))
            }
            Word::Regions(index) => self.print_body(op, index, true),
            Word::Types(group) => self.print_types(op.group_at(group)),
            Word::Arrow(group) => self.print_arrow_types(op.group_at(group)),
            Word::Typed(group) => self.print_separated(op.group_at(group), |p, &value| {
                p.print_value(value).print_token(":").print_types(&[value])
            }),
            Word::Functional(inputs, results) => self.print_function_type(op.group_at(inputs), op.group_at(results)),
            Word::IndexOr(group) => self.print_type_unless_index(op.group_at(group)[0]),
            Word::Attrs { keyword } => self.print_attr_dict(op, keyword),
            Word::Mixed(group, attr) => self.print_mixed(op, group, attr),
            Word::Applied(attr, group) => self.print_map_application(op, attr, group),
            Word::Subscripts(attr, group) => {
                let results = self.format_affine_results(get_map(op, attr), op.group(group));
                self.suppress_space().print_token("[").print_separated(results, Self::print).print_token("]")
            }
            Word::Branch(group) => {
                let first = op.kind.signature().groups.iter().position(|group| group.count == Count::Many);
                self.print_branch(op.successors[group - first.expect("the branch's own group")], op.group_at(group))
            }
            Word::Async => {
                if !op.group("token").is_empty() {
                    self.print_token("async");
                }
                if op.group("after").is_empty() {
                    self
                } else {
                    self.print_token("[").print_values(op.group("after")).print_token("]")
                }
            }
            Word::Flag(keyword, attr) if op.attrs.get(attr).is_some() => self.print_token(keyword),
            Word::Flag(..) => self,
            Word::Optional(ref words) => {
                words.iter().filter(|_| is_present(op, words)).for_each(|word| self.print_word(op, word));
                self
            }
            Word::Custom(custom) => {
                (custom.print)(self, op);
                self
            }
        };
    }

    fn print_bare_attr(&mut self, kind: &AttrKind, attr: &Attr) -> &mut Self {
        match (kind, attr) {
            (AttrKind::Int(ty), Attr::Int(value, _)) if *ty != Type::I1 => self.print(value),
            (AttrKind::Name, _) => self.print(format_args!("@{}", SymbolName(attr.as_str().unwrap_or_default()))),
            (AttrKind::Ints(_) | AttrKind::IntList, _) => self
                .print_token("[")
                .print_separated(attr.as_ints().unwrap_or_default().iter(), |p, value| p.print(value))
                .print_token("]"),
            (AttrKind::Map, Attr::Map(map)) => self.print(map),
            (_, Attr::Keyword(keywords, value)) => match keywords.generic {
                Generic::Angled(_) | Generic::Flags(_) => self.print(format_args!("<{}>", keywords.to_text(*value))),
                _ => self.print(keywords.cases[*value as usize]),
            },
            _ => self.print(attr),
        }
    }

    pub fn print_attr_dict(&mut self, op: &Op, keyword: bool) -> &mut Self {
        if op.attrs.0.iter().all(|(name, _)| self.printed_attrs.contains(&&**name)) {
            return self;
        }
        let is_default =
            |name: &str, attr: &Attr| op.kind.signature().attr(name).is_some_and(|rule| rule.is_default(attr));
        let remaining = op.attrs.filtered(|name, attr| !self.printed_attrs.contains(&name) && !is_default(name, attr));
        match (remaining.0.is_empty(), keyword) {
            (true, _) => self,
            (_, true) => self.print_token("attributes").print(remaining),
            _ => self.print(remaining),
        }
    }

    pub fn print_body(&mut self, op: &Op, index: usize, with_args: bool) -> &mut Self {
        let rule = op.kind.signature().region(index);
        self.print_region(&op.regions[index], with_args, rule.terminator.filter(|_| rule.implicit))
    }

    pub fn print_arrow_types(&mut self, values: &[Value]) -> &mut Self {
        if values.is_empty() {
            self
        } else {
            self.print_token("->").print_token("(").print_types(values).print_token(")")
        }
    }

    pub fn print_type_unless_index(&mut self, value: Value) -> &mut Self {
        if *self.get_type(value) == Type::Index { self } else { self.print_token(":").print_types(&[value]) }
    }

    pub fn print_mixed(&mut self, op: &Op, group: &str, attr: &str) -> &mut Self {
        self.print_separated(merge_mixed(&op.attrs[attr].as_ints().unwrap_or_default(), op.group(group)), |p, entry| {
            match entry {
                Ok(constant) => p.print(constant),
                Err(value) => p.print_value(value),
            }
        })
    }

    pub fn print_map_application(&mut self, op: &Op, attr: &str, group: &str) -> &mut Self {
        let (dims, symbols) = op.group(group).split_at(get_map(op, attr).dims);
        self.print(&op.attrs[attr]).suppress_space().print_token("(").print_values(dims).print_token(")");
        if symbols.is_empty() {
            self
        } else {
            self.suppress_space().print_token("[").print_values(symbols).print_token("]")
        }
    }

    /// Each result of `map`, with the names of `operands` for its dimensions and symbols.
    pub fn format_affine_results(&mut self, map: &Map, operands: &[Value]) -> Vec<String> {
        let names: Vec<_> = operands.iter().map(|&value| self.get_name(value)).collect();
        let name = |input: &Expr| match *input {
            Expr::Symbol(symbol) => format!("symbol({})", names[map.dims + symbol]),
            _ => names[input.as_dim().expect("an input")].to_string(),
        };
        map.results.iter().map(|result| result.format_with(&name)).collect()
    }

    pub fn print_branch(&mut self, block: usize, arguments: &[Value]) -> &mut Self {
        self.print(format_args!("^bb{block}"));
        if arguments.is_empty() {
            self
        } else {
            self.suppress_space()
                .print_token("(")
                .print_values(arguments)
                .print_token(":")
                .print_types(arguments)
                .print_token(")")
        }
    }
}

/// Whether the first operand, attribute or region of an optional group is present.
fn is_present(op: &Op, words: &[Word]) -> bool {
    let has_content = |word: &Word| match *word {
        Word::Operands(group) | Word::Types(group) | Word::Typed(group) => Some(!op.group_at(group).is_empty()),
        Word::Attr(rule) => Some(op.attrs.get(rule.name).is_some_and(|attr| !rule.is_default(attr))),
        Word::Regions(index) => Some(!op.regions[index].blocks.is_empty()),
        _ => None,
    };
    words.iter().find_map(has_content).unwrap_or(false)
}

fn get_map<'a>(op: &'a Op, attr: &str) -> &'a Map {
    op.attrs[attr].as_map().expect("typed by the op's signature")
}
