//! Parses a file: its aliases, ops, regions and blocks.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::draft::Draft;
use super::format::format_of;
use super::scope::{Labels, Scope, Use};
use crate::diagnostic::limits;
use crate::diagnostic::{Error, ErrorKind, Result, Source, Span, ensure};
use crate::ir::table::signature::{AttrKind, Types};
use crate::ir::table::{Class, advice};
use crate::ir::{Attr, Attrs, Block, Module, Op, OpKind, Region, Type, Value, Values};

/// A block argument as it is declared.
pub struct Argument<'s> {
    pub name: Use<'s>,
    pub ty: Type,
    pub location: Option<Arc<String>>,
}

impl<'s> Argument<'s> {
    pub fn new(name: Use<'s>, ty: Type) -> Self {
        Self { name, ty, location: None }
    }
}

/// The value of an alias, and the length and nesting depth of its expansion.
#[derive(Clone)]
struct Alias {
    value: Attr,
    bytes: usize,
    depth: usize,
}

pub struct Parser<'s> {
    pub cursor: Cursor<'s>,
    pub recent_types: VecDeque<(&'s str, Type)>,
    values: Values,
    scope: Scope<'s>,
    labels: Labels<'s>,
    /// Reusable buffers for collecting ops, so that each block is allocated once with its exact size.
    op_buffers: Vec<Vec<Op>>,
    aliases: Arc<FxHashMap<&'s str, Alias>>,
    /// The number of bytes that expanding the alias uses so far would add to the text.
    pub aliased_bytes: usize,
    has_verbatim_alias_use: bool,
    locations: FxHashMap<Value, Arc<String>>,
    depth: usize,
    /// The maximum nesting depth since the start of the current alias definition.
    max_depth: usize,
    /// The start offset, if this parser handles only one chunk of the text.
    chunk_start: Option<usize>,
    /// Whether parallel parsing has already been attempted.
    pub has_split: bool,
}

pub fn parse(source: &Arc<Source>) -> Result<Module> {
    ensure!(
        source.text.len() <= limits::SOURCE_BYTES,
        Limit: "{} exceeds the limit of {} bytes",
        source.name,
        limits::SOURCE_BYTES
    );
    let mut parser = Parser::new(&source.text);
    let (mut ops, mut aliases, mut resources) = (Vec::new(), Vec::new(), None);
    while !parser.cursor.is_at_end() {
        let start = parser.cursor.offset;
        if parser.cursor.is_next("{-#") {
            parser.cursor.skip_group()?;
            resources = Some(parser.cursor.text_since(start).into());
        } else if matches!(parser.cursor.peek(), b'#' | b'!') {
            parser.parse_alias()?;
            aliases.push(parser.cursor.text_since(start));
        } else {
            parser.parse_ops_into(&mut ops)?;
        }
    }
    parser.scope.close()?;
    parser.labels.positions()?;
    let root = match &ops[..] {
        [only] if only.kind == OpKind::Module => ops.remove(0),
        _ => Op::with_block(OpKind::Module, Span::default(), Block { args: Vec::new(), ops }),
    };
    let aliases = aliases.into_iter().filter(|_| parser.has_verbatim_alias_use).map(String::from).collect();
    Ok(Module {
        source: source.clone(),
        values: parser.values,
        root,
        aliases,
        locations: parser.locations,
        resources,
        assumptions: Default::default(),
    })
}

pub fn parse_type(text: &str) -> Option<Type> {
    let mut parser = Parser::new(text);
    parser.parse_type().ok().filter(|_| parser.cursor.is_at_end())
}

impl<'s> Parser<'s> {
    pub fn new(text: &'s str) -> Self {
        Self {
            cursor: Cursor::new(text),
            recent_types: VecDeque::new(),
            values: Values::default(),
            scope: Scope::default(),
            labels: Labels::default(),
            op_buffers: Vec::new(),
            aliases: Arc::default(),
            has_split: false,
            aliased_bytes: 0,
            has_verbatim_alias_use: false,
            locations: FxHashMap::default(),
            depth: 0,
            max_depth: 0,
            chunk_start: None,
        }
    }

    /// A parser without values that starts at `offset` in the same block.
    pub fn fork_at(&self, offset: usize) -> Self {
        let cursor = Cursor { offset, end: offset, ..self.cursor };
        let aliases = self.aliases.clone();
        Self { cursor, aliases, depth: self.depth, has_split: true, chunk_start: Some(offset), ..Self::new("") }
    }

    /// Continues where the forked parser `other` stopped, and returns the offset to add to its value handles.
    pub fn merge(&mut self, other: &mut Self) -> Option<u32> {
        self.aliased_bytes =
            Some(self.aliased_bytes + other.aliased_bytes).filter(|&bytes| bytes <= limits::SOURCE_BYTES)?;
        let first = self.values.append(&mut other.values);
        self.locations.extend(other.locations.drain().map(|(value, location)| (value.offset_by(first), location)));
        self.has_verbatim_alias_use |= other.has_verbatim_alias_use;
        self.cursor = other.cursor.clone();
        Some(first)
    }

    pub fn parse_nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_depth(self.depth + 1)
            .map_err(|error| error.at(Span::new(self.cursor.offset..self.cursor.offset)))?;
        self.depth += 1;
        let read = read(self);
        self.depth -= 1;
        read
    }

    fn check_depth(&mut self, depth: usize) -> Result<()> {
        ensure!(depth <= limits::NESTING, Limit: "this nests deeper than the limit of {}", limits::NESTING);
        self.max_depth = self.max_depth.max(depth);
        Ok(())
    }

    /// Parses one or more comma-separated items.
    pub fn parse_separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.cursor.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn parse_enclosed<T>(
        &mut self,
        open: &str,
        close: &str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.cursor.expect(open)?;
        let inner = read(self)?;
        self.cursor.expect(close).map(|()| inner)
    }

    pub fn parse_list<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.parse_enclosed(
            open,
            close,
            |p| if p.cursor.is_next(close) { Ok(Vec::new()) } else { p.parse_separated(item) },
        )
    }

    fn parse_alias(&mut self) -> Result<()> {
        let (start, sigil, aliased_before) = (self.cursor.offset, self.cursor.peek(), self.aliased_bytes);
        let name = self.cursor.parse_sigil_name(sigil, "an alias")?;
        self.cursor.expect("=")?;
        self.max_depth = 0;
        let value = if sigil == b'!' { Attr::Type(self.parse_type()?) } else { self.parse_attr()? };
        let bytes = self.cursor.end - start + self.aliased_bytes - aliased_before;
        Arc::make_mut(&mut self.aliases)
            .insert(name, Alias { value, bytes, depth: self.max_depth })
            .map_or(Ok(()), |_| Err(self.cursor.span_since(start).error(format!("{name} is defined twice"))))
    }

    /// Parses a name that starts with `sigil`. Returns the value of an alias (`Ok`), or the text of a dialect's
    /// attribute or type (`Err`).
    pub fn parse_dialect_item(&mut self, sigil: u8) -> Result<Result<Attr, &'s str>> {
        let start = self.cursor.offset;
        let name = self.cursor.parse_sigil_name(sigil, "a name")?;
        if self.cursor.peek() == b'<' && self.cursor.offset == self.cursor.end {
            self.cursor.skip_dialect_body()?;
        } else if !name.contains('.') {
            let alias = self
                .aliases
                .get(name)
                .ok_or_else(|| self.cursor.span_since(start).error(format!("{name} is not defined")))?;
            let value = alias.value.clone();
            self.aliased_bytes += alias.bytes;
            self.check_depth(self.depth + alias.depth - 1)?;
            ensure!(
                self.aliased_bytes <= limits::SOURCE_BYTES,
                Limit: "with its aliases expanded, the file exceeds the limit of {} bytes",
                limits::SOURCE_BYTES
            );
            return Ok(Ok(value));
        }
        Ok(Err(self.cursor.text_since(start)))
    }

    /// The text since `start`, to be printed again unchanged.
    pub fn retain_text(&mut self, start: usize) -> Arc<String> {
        let text = self.cursor.text_since(start);
        let is_alias = |after_sigil: &str| {
            !after_sigil.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').starts_with(['.', '<'])
        };
        self.has_verbatim_alias_use = self.has_verbatim_alias_use || text.split(['#', '!']).skip(1).any(is_alias);
        Arc::new(text.into())
    }

    pub fn parse_location(&mut self) -> Result<Option<Arc<String>>> {
        let start = self.cursor.offset;
        if !self.cursor.eat("loc") {
            return Ok(None);
        }
        self.cursor.skip_group()?;
        Ok(Some(self.retain_text(start)))
    }

    pub fn parse_operand(&mut self) -> Result<Use<'s>> {
        let start = self.cursor.offset;
        let name = self.cursor.parse_sigil_name(b'%', "a value")?;
        let number = if self.cursor.eat_result_sign() { self.cursor.parse_digits()? } else { 0 };
        Ok(Use { name: (name, number as usize), span: self.cursor.span_since(start) })
    }

    /// `%name : type`
    pub fn parse_typed_operand(&mut self) -> Result<Argument<'s>> {
        let name = self.parse_operand()?;
        self.cursor.expect(":")?;
        Ok(Argument::new(name, self.parse_type()?))
    }

    fn parse_block_argument(&mut self) -> Result<Argument<'s>> {
        let argument = self.parse_typed_operand()?;
        Ok(Argument { location: self.parse_location()?, ..argument })
    }

    pub fn parse_successor(&mut self, op: &mut Op) -> Result<()> {
        let start = self.cursor.offset;
        let label = self.cursor.parse_sigil_name(b'^', "a block")?;
        op.successors.push(self.labels.intern(label, self.cursor.span_since(start)));
        Ok(())
    }

    /// Parses the `%a, %b:2 =` before an op.
    fn parse_result_names(&mut self) -> Result<SmallVec<[(Use<'s>, usize); 2]>> {
        let mut names = SmallVec::new();
        while self.cursor.peek() == b'%' {
            names.push((
                self.parse_operand()?,
                if self.cursor.eat(":") { self.cursor.parse_digits()? as u32 as usize } else { 1 },
            ));
            if !self.cursor.eat(",") {
                self.cursor.expect("=")?;
                break;
            }
        }
        Ok(names)
    }

    pub fn parse_op(&mut self) -> Result<Op> {
        let names = self.parse_result_names()?;
        let (mut op, types) =
            if self.cursor.peek() == b'"' { self.parse_generic_op()? } else { self.parse_custom_op()? };
        op.location = self.parse_location()?;
        for rule in &op.kind.signature().attrs {
            let normalized = match (&rule.kind, op.attrs.get(rule.name)) {
                (AttrKind::Keyword(keywords), Some(attr)) => keywords.read(attr),
                // MLIR's generic form writes an absent unit property as `false`.
                (AttrKind::Unit, Some(attr)) if *attr == Attr::bool(false) => {
                    op.attrs.0.retain(|(name, _)| name != rule.name);
                    None
                }
                (AttrKind::Unit, Some(attr)) if *attr == Attr::bool(true) => Some(Attr::Unit),
                (_, attr) => rule.default.clone().filter(|_| attr.is_none()),
            };
            normalized.into_iter().for_each(|attr| op.attrs.set(rule.name, attr));
        }
        // A short line can define as many results as a vector has elements. Only the main parser has the extra
        // allowance.
        let (offset, limit) = (self.cursor.offset, limits::FUNCTION_VALUES);
        if self.values.len() + types.len() > self.chunk_start.map_or(offset + limit, |start| offset - start) {
            let message = format!("the file exceeds the limit of {limit} values beyond one for each byte");
            return Err(ErrorKind::Limit.error(message).at(op.span));
        }
        let name_count: usize = names.iter().map(|(_, count)| count).sum();
        if names.is_empty() {
            op.results.extend(types.into_iter().map(|ty| self.values.add(ty)));
        } else if name_count == types.len() {
            let result_names = names
                .iter()
                .flat_map(|&(name, count)| (0..count).map(move |number| Use { name: (name.name.0, number), ..name }));
            for (name, ty) in result_names.zip(types) {
                op.results.push(self.scope.define(&mut self.values, name, ty)?);
            }
        } else {
            return Err(op.span.error(format!(
                "{} has {} results, but {name_count} are named",
                op.name(),
                types.len()
            )));
        }
        Ok(op)
    }

    fn parse_custom_op(&mut self) -> Result<(Op, Types)> {
        let start = self.cursor.offset;
        // Report an unknown op on its own line, not at the end of the previous line.
        self.cursor.end = start;
        let name = self.cursor.parse_word("an op")?;
        let span = self.cursor.span_since(start);
        let in_default_dialect =
            || ["func", "builtin", "gpu"].iter().find_map(|dialect| OpKind::named(&format!("{dialect}.{name}")));
        let Some(kind) = OpKind::named(name).or_else(in_default_dialect) else {
            return match name {
                "llvm.func" | "llvm.call" => self.parse_llvm_op(name, span).map(|op| (op, Types::new())),
                _ if name.starts_with("transform.") => self.parse_transform_op(start),
                _ => Err(Error::new(format!("{name} is not an op that lanemap knows{}", advice::on_op(name)))),
            }
            .map_err(|error| error.at(span));
        };
        let mut draft = Draft::new(kind, span);
        self.parse_words(&mut draft, format_of(kind)).map_err(|error| error.at(span))?;
        let types = draft.finish(&mut self.scope, &mut self.values).map_err(|error| error.at(span))?;
        Ok((draft.op, types))
    }

    /// Parses an op of the transform dialect as verbatim text: the rest of the line, and any braces that open on it.
    fn parse_transform_op(&mut self, start: usize) -> Result<(Op, Types)> {
        let mut op = Op::new(OpKind::Verbatim, self.cursor.span_since(start));
        let continues = |cursor: &Cursor| {
            !cursor.starts_line() || ["{", "(", "->", "attributes"].iter().any(|token| cursor.is_next(token))
        };
        while !self.cursor.is_at_end() && !self.cursor.is_next("}") && continues(&self.cursor) {
            self.cursor.skip_group()?;
        }
        op.attrs.set(Op::NAME.name(), Attr::Opaque(self.retain_text(start), None));
        Ok((op, Types::new()))
    }

    fn parse_generic_op(&mut self) -> Result<(Op, Types)> {
        let start = self.cursor.offset;
        let name = self.cursor.parse_name("an op")?;
        let mut op = Op::new(OpKind::named(&name).unwrap_or(OpKind::Unknown), self.cursor.span_since(start));
        let operands = self.parse_list("(", ")", Self::parse_operand)?;
        if self.cursor.is_next("[") {
            self.parse_list("[", "]", |p| p.parse_successor(&mut op))?;
        }
        let properties =
            if self.cursor.is_next("<") { self.parse_enclosed("<", ">", Self::parse_dict)? } else { Attrs::default() };
        if self.cursor.is_next("(") {
            op.regions = self.parse_list("(", ")", |p| p.parse_region(op.kind, Vec::new()))?.into();
        }
        if op.kind == OpKind::Unknown {
            op.attrs = [Op::NAME.with(&name), (Op::PROPERTIES, Attr::Dict(Arc::new(properties)))].into();
        } else {
            op.attrs = properties;
        }
        self.parse_optional_dict(&mut op)?;
        self.cursor.expect(":")?;
        let ty = self.parse_type()?;
        let ty = ty.as_function().filter(|ty| ty.inputs.len() == operands.len()).ok_or_else(|| {
            op.span.error(format!("expected a function type with {} inputs, found {ty}", operands.len()))
        })?;
        for (operand, ty) in operands.into_iter().zip(&ty.inputs) {
            op.operands.push(self.scope.resolve(&mut self.values, operand, ty)?);
        }
        Ok((op, ty.results.iter().cloned().collect()))
    }

    pub fn parse_optional_dict(&mut self, op: &mut Op) -> Result<()> {
        if self.cursor.is_next("{") && !self.cursor.is_next("{-#") {
            let added = self.parse_dict()?;
            op.attrs.0.retain(|(name, _)| added.get(name).is_none());
            op.attrs.0.extend(added.0);
        }
        Ok(())
    }

    /// A region in braces. `args` are those of its first block, where the op's custom form declared them.
    pub fn parse_region(&mut self, owner: OpKind, args: Vec<Argument<'s>>) -> Result<Region> {
        self.cursor.expect("{")?;
        let outer_scope =
            (owner.class() == Class::Isolated).then(|| std::mem::replace(&mut self.scope, Scope::of_function()));
        let (mark, outer_labels) = (self.scope.mark(), std::mem::take(&mut self.labels));
        let mut blocks = Vec::new();
        if !args.is_empty() || !matches!(self.cursor.peek(), b'^' | b'}') {
            blocks.push(self.parse_nested(|p| p.parse_block(args))?);
        }
        while !self.cursor.eat("}") {
            let start = self.cursor.offset;
            let label = self.cursor.parse_sigil_name(b'^', "'}'")?;
            self.labels.define(label, self.cursor.span_since(start), blocks.len())?;
            let args = if self.cursor.is_next("(") {
                self.parse_list("(", ")", Self::parse_block_argument)?
            } else {
                Vec::new()
            };
            self.cursor.expect(":")?;
            blocks.push(self.parse_nested(|p| p.parse_block(args))?);
        }
        let positions = std::mem::replace(&mut self.labels, outer_labels).positions()?;
        if !positions.is_empty() {
            blocks
                .iter_mut()
                .flat_map(|block| &mut block.ops)
                .flat_map(|op| &mut op.successors)
                .for_each(|number| *number = positions[*number]);
        }
        match outer_scope {
            Some(outer) => std::mem::replace(&mut self.scope, outer).close()?,
            None => self.scope.release(mark),
        }
        Ok(Region { blocks })
    }

    fn parse_block(&mut self, args: Vec<Argument<'s>>) -> Result<Block> {
        let mut block = Block::default();
        for arg in args {
            let value = self.scope.define(&mut self.values, arg.name, arg.ty)?;
            self.locations.extend(arg.location.map(|location| (value, location)));
            block.args.push(value);
        }
        let mut ops = self.op_buffers.pop().unwrap_or_default();
        while !matches!(self.cursor.peek(), b'^' | b'}') && !self.cursor.is_at_end() {
            self.parse_ops_into(&mut ops)?;
        }
        block.ops.reserve_exact(ops.len());
        block.ops.append(&mut ops);
        self.op_buffers.push(ops);
        Ok(block)
    }
}
