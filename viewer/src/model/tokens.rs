//! Splits MLIR or WGSL into tokens, well enough to colour it and to find an attribute. It accepts any text.

use std::ops::Range;

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Blank,
    Comment,
    Text,
    Number,
    /// `%value` or `^block`.
    Value,
    /// `#attribute`, `@symbol` or `!type`.
    Attribute,
    /// A name, with any dots in it.
    Word,
    Punctuation,
}

/// Each token and its bytes. Together they cover the text.
pub fn tokens(text: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let first = rest.chars().next()?;
        let until = |ends: &mut dyn FnMut(char) -> bool| {
            rest.char_indices().skip(1).find(|&(_, next)| ends(next)).map_or(rest.len(), |(index, _)| index)
        };
        let name = || until(&mut |next| !next.is_alphanumeric() && !"_.$".contains(next));
        let (token, length) = match first {
            '/' if rest.starts_with("//") => (Token::Comment, until(&mut |next| next == '\n')),
            '"' => {
                let (mut is_escaped, mut is_closed) = (false, false);
                let mut ends = |next| {
                    let ends = is_closed || next == '\n';
                    (is_closed, is_escaped) = (next == '"' && !is_escaped, next == '\\' && !is_escaped);
                    ends
                };
                (Token::Text, until(&mut ends))
            }
            '%' | '^' => (Token::Value, name()),
            '#' | '@' | '!' => (Token::Attribute, name()),
            _ if first.is_whitespace() => (Token::Blank, until(&mut |next| !next.is_whitespace())),
            _ if first.is_ascii_digit() => (Token::Number, name()),
            _ if first.is_alphabetic() || first == '_' => (Token::Word, name()),
            _ => (Token::Punctuation, first.len_utf8()),
        };
        start += length;
        Some((token, start - length..start))
    })
}
