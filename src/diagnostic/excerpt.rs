//! Renders an error with an excerpt of its source line.

use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::{self, Files};
use codespan_reporting::term;

use super::source::{Source, Span};

/// The bytes of context on each side of the error's start. A constant or a binary can make a line too long to quote.
const CONTEXT_BYTES: usize = 300;

struct Excerpt<'s> {
    source: &'s Source,
    visible_range: Range<usize>,
}

pub fn render(message: &str, span: Span, source: &Source) -> Result<String, files::Error> {
    let (text, offset) = (&source.text, span.start as usize);
    let start =
        (offset.saturating_sub(CONTEXT_BYTES)..offset).find(|&start| text.is_char_boundary(start)).unwrap_or(offset);
    let end = (offset + CONTEXT_BYTES..text.len()).find(|&end| text.is_char_boundary(end)).unwrap_or(text.len());
    let label = Label::primary((), offset..end.min(span.end as usize));
    let diagnostic = Diagnostic::error().with_message(message).with_label(label);
    let config = term::Config { chars: term::Chars::ascii(), ..Default::default() };
    term::emit_into_string(&config, &Excerpt { source, visible_range: start..end }, &diagnostic)
}

impl<'a> Files<'a> for Excerpt<'a> {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.source.name)
    }

    fn source(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.source.text)
    }

    fn line_index(&'a self, (): (), byte: usize) -> Result<usize, files::Error> {
        Ok(self.source.line_index(byte))
    }

    fn line_range(&'a self, (): (), line: usize) -> Result<Range<usize>, files::Error> {
        let max = self.source.line_index(self.source.text.len());
        let full_line = self.source.line_range(line).ok_or(files::Error::LineTooLarge { given: line, max })?;
        let clamp = |offset: usize| offset.clamp(self.visible_range.start, self.visible_range.end);
        Ok(clamp(full_line.start)..clamp(full_line.end))
    }

    fn column_number(&'a self, (): (), _: usize, byte: usize) -> Result<usize, files::Error> {
        Ok(self.source.locate(Span::new(byte..byte)).1)
    }
}
