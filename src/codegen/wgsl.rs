//! Adds to naga's WGSL what its writer omits: directives, source comments and some names.

use std::borrow::Cow;

use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};
use naga::{Expression, UnaryOperator};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::FunctionBuilder;
use super::names::GENERIC_NAME;
use super::source_text::format_comment;
use crate::diagnostic::{Source, Span};
use crate::shader::Shader;

/// Browsers need these lines in WGSL that uses subgroups, and naga neither writes nor parses them.
pub const SUBGROUP_DIRECTIVES: &str = "enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n";
/// naga needs this line to parse cooperative matrices under a branch, and does not write it.
const MATRIX_DIRECTIVE: &str = "diagnostic(off, derivative_uniformity);\n";
/// naga calls the result of a statement this and the index of its expression, even if that has a name.
const RESULT_PREFIX: &str = "_e";

pub fn add_directives(mut text: String, shader: &Shader) -> String {
    // Every `enable` must precede the first diagnostic directive.
    let offset = text.split_inclusive('\n').take_while(|line| line.starts_with("enable ")).map(str::len).sum();
    if shader.has_cooperative_matrices() {
        text.insert_str(offset, MATRIX_DIRECTIVE);
    }
    if shader.uses_subgroups() {
        text.insert_str(offset, SUBGROUP_DIRECTIVES);
    }
    text
}

impl FunctionBuilder<'_> {
    /// naga IR has no comments, so this emits `let marker = ~(offset);`, where `offset` is the start of the current
    /// span. No op is translated to that operator.
    pub fn emit_comment_marker(&mut self) {
        let offset = self.emit_u32(self.span.start);
        let marker = self.emit_expression(Expression::Unary { op: UnaryOperator::BitwiseNot, expr: offset });
        self.function.named_expressions.insert(marker, "comment_marker".into());
    }
}

fn parse_comment_marker(line: &str) -> Option<Span> {
    let (_, offset) = line.strip_suffix("u);")?.split_once('~')?;
    let offset = offset.strip_prefix('(')?.parse().ok()?;
    Some(Span::new(offset..offset))
}

/// Replaces the comment markers in `text`, which naga has written for `module`, and restores source names.
pub fn annotate_text(text: &str, module: &naga::Module, source: &Source) -> String {
    let renames = choose_renames(text, &module.entry_points[0].function);
    let mut annotated = String::with_capacity(2 * text.len());
    let mut is_in_entry_point = false;
    for line in text.lines() {
        is_in_entry_point |= line.starts_with("@compute");
        if let Some(span) = parse_comment_marker(line) {
            let indentation = &line[..line.len() - line.trim_start().len()];
            annotated.extend([indentation, "// ", &format_comment(source, span), "\n"]);
            continue;
        }
        for token in line.split_inclusive(is_separator) {
            let word = token.trim_end_matches(is_separator);
            let may_change = word.ends_with('_') || is_in_entry_point && word.starts_with(RESULT_PREFIX);
            match may_change.then(|| renames.get(word)).flatten() {
                Some(name) => annotated.extend([name, &token[word.len()..]]),
                None => annotated.push_str(token),
            }
        }
        annotated.push('\n');
    }
    annotated
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric() && character != '_'
}

/// Returns a new name for each identifier of `text` that naga has changed, if that name is free.
fn choose_renames<'a>(text: &'a str, entry_point: &naga::Function) -> FxHashMap<Cow<'a, str>, Cow<'a, str>> {
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    let mut taken: FxHashSet<Cow<str>> = words.map(Cow::Borrowed).collect();
    // naga appends an underscore to each name that ends in a digit.
    let suffixed: Vec<&str> = text.split(is_separator).filter(|word| word.ends_with('_')).collect();
    let mut reserve_name = |name: &Cow<'a, str>| {
        !RESERVED_SET.contains(name) && !BUILTIN_IDENTIFIER_SET.contains(name) && taken.insert(name.clone())
    };
    let mut renames = FxHashMap::default();
    for word in suffixed {
        let name = Cow::Borrowed(&word[..word.len() - 1]);
        if reserve_name(&name) {
            renames.insert(word.into(), name);
        }
    }
    for (&handle, name) in entry_point.named_expressions.iter().filter(|(_, name)| *name != GENERIC_NAME) {
        use Expression::{AtomicResult, CallResult, SubgroupOperationResult};
        if matches!(
            entry_point.expressions[handle],
            CallResult(_) | AtomicResult { .. } | SubgroupOperationResult { .. }
        ) {
            let index = handle.index();
            let new_name =
                [name.clone(), format!("{name}_{index}")].map(Cow::Owned).into_iter().find(&mut reserve_name);
            renames.extend(new_name.map(|new_name| (format!("{RESULT_PREFIX}{index}").into(), new_name)));
        }
    }
    renames
}
