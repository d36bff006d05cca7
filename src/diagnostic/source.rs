//! Source text, and positions in it.

use std::borrow::Cow;
use std::ops::Range;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use codespan_reporting::files;

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// MLIR text, and its name in error messages.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// For a kernel that was built in Rust, and so has no text: the call site of each op, indexed by its span's start.
    pub callers: Vec<Caller>,
    line_starts: OnceLock<Vec<usize>>,
    checkpoints: OnceLock<Vec<Checkpoint>>,
}

/// A position in the text, as both a byte offset and a character offset.
#[derive(Clone, Copy, Debug)]
struct Checkpoint {
    byte: usize,
    character: usize,
}

/// A file, a line and a column.
pub(crate) type Caller = (Cow<'static, str>, usize, usize);

impl Source {
    pub fn new(name: &str, text: &str) -> Arc<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() };
        Self::of_parts(name.into(), text, Vec::new())
    }

    pub fn of_parts(name: String, text: String, callers: Vec<Caller>) -> Arc<Self> {
        Arc::new(Self { name, text, callers, line_starts: OnceLock::new(), checkpoints: OnceLock::new() })
    }

    pub fn of_calls(name: &str, callers: Vec<&'static Location<'static>>) -> Arc<Self> {
        let callers =
            callers.iter().map(|call| (call.file().into(), call.line() as usize, call.column() as usize)).collect();
        Self::of_parts(name.into(), String::new(), callers)
    }

    /// The name of the value with index `position` among those that are declared as `%name:` at or after `from`.
    pub fn declared_value(&self, from: Span, position: usize) -> Option<&str> {
        let code = self.text.get(from.start as usize..)?.lines().filter_map(|line| line.split("//").next());
        let names = code.flat_map(|line| line.split('%').skip(1)).filter_map(|rest| rest.split_once(':'));
        names.map(|(name, _)| name.trim()).nth(position)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| files::line_starts(&self.text).collect())
    }

    /// The zero-based index of the line that contains `byte`.
    pub(super) fn line_index(&self, byte: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= byte) - 1
    }

    pub(super) fn line_range(&self, index: usize) -> Option<Range<usize>> {
        let starts = self.line_starts();
        Some(*starts.get(index)?..starts.get(index + 1).copied().unwrap_or(self.text.len()))
    }

    /// The last checkpoint for which `is_before` is true. Counting from it takes constant time on lines of any length.
    fn find_checkpoint(&self, is_before: impl Fn(&Checkpoint) -> bool) -> Checkpoint {
        const CHECKPOINT_INTERVAL: usize = 256;
        let checkpoints = self.checkpoints.get_or_init(|| {
            let bytes = self.text.char_indices().map(|(byte, _)| byte).chain([self.text.len()]);
            bytes
                .enumerate()
                .step_by(CHECKPOINT_INTERVAL)
                .map(|(character, byte)| Checkpoint { byte, character })
                .collect()
        });
        checkpoints[checkpoints.partition_point(is_before) - 1]
    }

    fn to_character_offset(&self, byte: usize) -> Option<usize> {
        let checkpoint = self.find_checkpoint(|checkpoint| checkpoint.byte <= byte);
        Some(checkpoint.character + self.text.get(checkpoint.byte..byte)?.chars().count())
    }

    fn to_byte_offset(&self, character: usize) -> Option<usize> {
        let checkpoint = self.find_checkpoint(|checkpoint| checkpoint.character <= character);
        Some(checkpoint.byte + self.text[checkpoint.byte..].char_indices().nth(character - checkpoint.character)?.0)
    }

    /// The line and column at which a span starts, counted from 1.
    pub fn locate(&self, span: Span) -> (usize, usize) {
        let offset = span.start as usize;
        if let Some(&(_, line, column)) = self.callers.get(offset) {
            return (line, column);
        }
        let line = self.line_index(offset);
        let counts = self.to_character_offset(self.line_starts()[line]).zip(self.to_character_offset(offset));
        (line + 1, counts.map_or(0, |(start, end)| end - start) + 1)
    }

    /// The name of the op for which [`locate`](Self::locate) returns this line and column.
    pub fn word_at(&self, line: usize, column: usize) -> Option<Span> {
        if let Some(offset) = self.callers.iter().position(|caller| (caller.1, caller.2) == (line, column)) {
            return Some(Span::new(offset..offset));
        }
        let range = self.line_range(line.checked_sub(1)?)?;
        let start = self.to_byte_offset(self.to_character_offset(range.start)?.checked_add(column.checked_sub(1)?)?)?;
        let rest = self.text.get(start..range.end).filter(|rest| !rest.is_empty())?;
        let word = rest.split(|c: char| !c.is_alphanumeric() && !"._\"".contains(c)).next()?;
        Some(Span::new(start..start + word.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_on_lines_of_any_length() {
        let source = Source::new("wide", &format!("é\n{}\nlast", "→ op.a 𝄞 ".repeat(300)));
        for (number, (start, _)) in source.text.match_indices("op.a").enumerate() {
            let (span, column) = (Span::new(start..start + 4), 9 * number + 3);
            assert_eq!(source.locate(span), (2, column));
            assert_eq!(source.word_at(2, column), Some(span));
        }
        assert_eq!(source.locate(Span::new(source.text.len()..source.text.len())), (3, 5));
        for (line, column) in [(1, 0), (1, 3), (2, usize::MAX), (3, 5), (4, 1)] {
            assert_eq!(source.word_at(line, column), None);
        }
    }
}
