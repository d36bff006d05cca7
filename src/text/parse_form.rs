//! Parses an op's custom form from its format.

use super::attrs::number_bits;
use super::draft::Draft;
use super::format::Word;
use super::parser::{Argument, Parser};
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::keywords::{Generic, Keywords};
use crate::ir::table::signature::{AttrKind, AttrRule, Count};
use crate::ir::{Attr, Block, DYNAMIC, Op, OpKind, Region, Type};

impl<'s> Parser<'s> {
    pub fn parse_words(&mut self, draft: &mut Draft<'s>, words: &[Word]) -> Result<()> {
        words.iter().try_for_each(|word| self.parse_word(draft, word))
    }

    fn parse_word(&mut self, draft: &mut Draft<'s>, word: &Word) -> Result<()> {
        let signature = draft.op.kind.signature();
        let is_list = |group: usize| signature.groups[group].count == Count::Many;
        match *word {
            Word::NoSpace => {}
            Word::Literal(text) => self.cursor.expect(text)?,
            Word::Operands(group) if is_list(group) && self.cursor.peek() != b'%' => {}
            Word::Operands(group) => loop {
                draft.operands.push((group, self.parse_operand()?));
                if !(is_list(group) && self.cursor.eat(",")) {
                    break;
                }
            },
            Word::Attr(rule) => draft.op.attrs.set(rule.name, self.parse_bare_attr(rule)?),
            Word::Regions(index) if signature.regions[index].repeated => {
                while self.cursor.is_next("{") && draft.op.regions.len() < draft.operands.len() {
                    self.parse_body(draft, Vec::new())?;
                    self.cursor.eat(",");
                }
            }
            Word::Regions(_) => self.parse_body(draft, Vec::new())?,
            Word::Types(group) if is_list(group) => draft.add_types_at(group, self.parse_separated(Self::parse_type)?),
            Word::Types(group) => draft.add_types_at(group, [self.parse_type()?]),
            Word::Arrow(group) => draft.add_types_at(group, self.parse_arrow_types()?),
            Word::Typed(_) if self.cursor.peek() != b'%' => {}
            Word::Typed(group) => {
                for operand in self.parse_separated(Self::parse_typed_operand)? {
                    draft.operands.push((group, operand.name));
                    draft.add_types_at(group, [operand.ty]);
                }
            }
            Word::Functional(inputs, results) => self.parse_function_type(draft, inputs, results).map(drop)?,
            Word::IndexOr(group) => {
                draft.add_types_at(group, [if self.cursor.eat(":") { self.parse_type()? } else { Type::Index }])
            }
            Word::Attrs { keyword } if keyword && !self.cursor.eat("attributes") => {}
            Word::Attrs { .. } => self.parse_optional_dict(&mut draft.op)?,
            Word::Mixed(group, attr) => self.parse_mixed(draft, group, attr)?,
            Word::Applied(attr, group) => self.parse_map_application(draft, attr, group)?,
            Word::Subscripts(attr, group) => {
                let (map, operands) = self.parse_affine_subscripts()?;
                draft.op.attrs.set(attr, Attr::map(map));
                draft.add(group, operands);
            }
            Word::Branch(group) => self.parse_branch(draft, signature.groups[group].name)?,
            Word::Async => {
                if self.cursor.eat("async") {
                    draft.add_types("token", [Type::Token]);
                }
                if self.cursor.is_next("[") {
                    draft.add("after", self.parse_list("[", "]", Self::parse_operand)?);
                }
            }
            Word::Flag(keyword, attr) if self.cursor.eat(keyword) => draft.op.attrs.set(attr, Attr::Unit),
            Word::Flag(..) => {}
            Word::Optional(ref words) if self.starts_optional_group(words) => self.parse_words(draft, words)?,
            Word::Optional(ref words) => draft
                .op
                .regions
                .extend(words.iter().filter(|word| matches!(word, Word::Regions(_))).map(|_| Region::default())),
            Word::Custom(custom) => (custom.parse)(self, draft)?,
        }
        Ok(())
    }

    /// Whether the next token is the start of an optional group.
    fn starts_optional_group(&self, words: &[Word]) -> bool {
        match words[0] {
            Word::NoSpace => self.starts_optional_group(&words[1..]),
            Word::Literal(text) => self.cursor.is_next(text),
            Word::Attr(rule) => match rule.kind {
                AttrKind::Name => self.cursor.is_next("@"),
                AttrKind::String => self.cursor.is_next("\""),
                AttrKind::Keyword(keywords) => keywords.value_of(self.cursor.peek_word()).is_some(),
                _ => self.cursor.is_next("["),
            },
            _ => self.cursor.peek() == b'%' && !self.starts_op(),
        }
    }

    /// Whether the next `%name` is the result of the next op, rather than an operand of this one.
    fn starts_op(&self) -> bool {
        let mut lookahead = self.cursor.clone();
        while lookahead.parse_sigil_name(b'%', "").is_ok() && (!lookahead.eat(":") || lookahead.parse_digits().is_ok())
        {
            if !lookahead.eat(",") {
                return lookahead.is_next("=");
            }
        }
        false
    }

    /// An attribute without the prefix or type that its rule implies.
    fn parse_bare_attr(&mut self, rule: &AttrRule) -> Result<Attr> {
        Ok(match &rule.kind {
            AttrKind::Int(ty) if *ty != Type::I1 => Attr::number(number_bits(self.cursor.parse_number()?, ty)?, ty),
            AttrKind::String => Attr::Str(self.cursor.parse_string()?.into()),
            AttrKind::Name => Attr::string(&self.parse_symbol_name()?),
            AttrKind::Symbol => self.parse_symbol()?,
            AttrKind::Type => Attr::Type(self.parse_type()?),
            AttrKind::Ints(bits) => Attr::Ints(*bits, self.parse_list("[", "]", |p| p.cursor.parse_integer())?.into()),
            AttrKind::Map => Attr::map(self.parse_affine_map()?),
            AttrKind::Keyword(keywords) => self.parse_keyword(keywords)?,
            _ => self.parse_attr()?,
        })
    }

    pub fn parse_keyword(&mut self, keywords: &'static Keywords) -> Result<Attr> {
        let start = self.cursor.offset;
        let is_angled = matches!(keywords.generic, Generic::Angled(_) | Generic::Flags(_));
        let text = if self.cursor.is_next("#") {
            return self.parse_attr();
        } else if is_angled {
            self.parse_list("<", ">", |p| p.cursor.parse_name("a keyword"))?.join(",")
        } else {
            self.cursor.parse_name(&format!("one of {}", keywords.cases.join(", ")))?
        };
        let value = keywords.value_of(&text).ok_or_else(|| {
            self.cursor.span_since(start).error(format!("'{text}' is not one of {}", keywords.cases.join(", ")))
        })?;
        Ok(Attr::Keyword(keywords, value))
    }

    /// Reads the op's next region, adding the terminator that custom form may leave out.
    pub fn parse_body(&mut self, draft: &mut Draft<'s>, args: Vec<Argument<'s>>) -> Result<()> {
        let op = &mut draft.op;
        let (rule, mut region) = (op.kind.signature().region(op.regions.len()), self.parse_region(op.kind, args)?);
        if region.blocks.is_empty() && !rule.many_blocks {
            region.blocks.push(Block::default());
        }
        if let (Some(kind), true, Some(block)) = (rule.terminator, rule.implicit, region.blocks.last_mut())
            && block.ops.last().is_none_or(|last| last.kind != kind)
        {
            block.ops.push(match kind {
                OpKind::InParallel => Op::with_block(kind, op.span, Block::default()),
                _ => Op::new(kind, op.span),
            });
        }
        op.regions.push(region);
        Ok(())
    }

    pub fn parse_arrow_types(&mut self) -> Result<Vec<Type>> {
        if self.cursor.eat("->") { self.parse_result_types() } else { Ok(Vec::new()) }
    }

    /// Parses a function type, and assigns its types to the groups `inputs` and `results`.
    pub fn parse_function_type(&mut self, draft: &mut Draft<'s>, inputs: usize, results: usize) -> Result<Type> {
        let ty = self.parse_type()?;
        let function = ty.as_function().ok_or_else(|| Error::new(format!("expected a function type, found {ty}")))?;
        draft.add_types_at(inputs, function.inputs.iter().cloned());
        draft.add_types_at(results, function.results.iter().cloned());
        Ok(ty)
    }

    pub fn parse_mixed(&mut self, draft: &mut Draft<'s>, group: &str, attr: &'static str) -> Result<()> {
        let entry = |p: &mut Self| {
            if p.cursor.is_number_next() {
                return p.cursor.parse_integer();
            }
            draft.add(group, [p.parse_operand()?]);
            Ok(DYNAMIC)
        };
        let entries = if matches!(self.cursor.peek(), b']' | b')') { Vec::new() } else { self.parse_separated(entry)? };
        draft.op.attrs.set(attr, Attr::i64s(&entries));
        Ok(())
    }

    pub fn parse_map_application(&mut self, draft: &mut Draft<'s>, attr: &'static str, group: &str) -> Result<()> {
        let map = self.parse_attr()?;
        let dims = self.parse_list("(", ")", Self::parse_operand)?;
        ensure!(map.as_map().is_none_or(|map| map.dims == dims.len()), "{map} does not take {} dimensions", dims.len());
        draft.add(group, dims);
        if self.cursor.is_next("[") {
            draft.add(group, self.parse_list("[", "]", Self::parse_operand)?);
        }
        draft.op.attrs.set(attr, map);
        Ok(())
    }

    pub fn parse_branch(&mut self, draft: &mut Draft<'s>, group: &str) -> Result<()> {
        self.parse_successor(&mut draft.op)?;
        if self.cursor.eat("(") {
            draft.add(group, self.parse_separated(Self::parse_operand)?);
            self.cursor.expect(":")?;
            draft.add_types(group, self.parse_separated(Self::parse_type)?);
            self.cursor.expect(")")?;
        }
        Ok(())
    }
}
