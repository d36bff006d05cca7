//! An on-demand lexer. The cursor is always at the first byte of the next token.

use crate::diagnostic::{Error, Result, Span};

#[derive(Clone)]
pub struct Cursor<'s> {
    pub text: &'s str,
    /// The byte offset of the next token.
    pub offset: usize,
    /// The byte offset of the end of the previous token.
    pub end: usize,
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'A'..=b'Z' | b'_' | b'$' | b'.')
}

impl<'s> Cursor<'s> {
    pub fn new(text: &'s str) -> Self {
        let mut cursor = Self { text, offset: 0, end: 0 };
        cursor.advance(0);
        cursor
    }

    fn rest(&self) -> &'s [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    /// The next byte, or zero at the end.
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.offset).copied().unwrap_or(0)
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.text.len()
    }

    /// Consumes `length` bytes, then skips white space and comments.
    pub fn advance(&mut self, length: usize) -> &'s str {
        let token = &self.text[self.offset..self.offset + length];
        self.end = self.offset + length;
        let mut rest = &self.text.as_bytes()[self.end..];
        loop {
            rest = match rest {
                [b' ' | b'\n' | b'\t', rest @ ..] => rest,
                [b'/', b'/', ..] => &rest[rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())..],
                _ => break,
            };
        }
        self.offset = self.text.len() - rest.len();
        token
    }

    fn scan_while(&self, from: usize, predicate: impl Fn(u8) -> bool) -> usize {
        from + self.rest()[from..].iter().take_while(|&&byte| predicate(byte)).count()
    }

    /// Whether the next token is this punctuation or this whole word.
    #[inline]
    pub fn is_next(&self, token: &str) -> bool {
        let (rest, token) = (self.rest(), token.as_bytes());
        rest.first() == token.first()
            && (token.len() == 1 || rest.starts_with(token))
            && !(token[0].is_ascii_alphabetic() && rest.get(token.len()).is_some_and(|&next| is_word_byte(next)))
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        self.is_next(token) && !self.advance(token.len()).is_empty()
    }

    /// Consumes the `#` of `%name#2`, but not that of an alias.
    pub fn eat_result_sign(&mut self) -> bool {
        matches!(self.rest(), [b'#', b'0'..=b'9', ..]) && self.eat("#")
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.make_expected_error(&format!("'{token}'"))) }
    }

    pub fn span_since(&self, start: usize) -> Span {
        Span::new(start..self.end.max(start))
    }

    pub fn text_since(&self, start: usize) -> &'s str {
        &self.text[start..self.end]
    }

    pub fn make_expected_error(&self, description: &str) -> Error {
        let Some(first) = self.text[self.offset..].chars().next() else {
            return Span::new(self.end..self.end).error(format!("expected {description}, found the end of the file"));
        };
        let length = if first.is_alphanumeric() || "%@^#!".contains(first) {
            self.scan_while(first.len_utf8(), is_word_byte)
        } else {
            first.len_utf8()
        };
        let found = &self.text[self.offset..self.offset + length];
        // A token that is missing at the end of a line is reported on that line, not on the next.
        let span =
            if self.end > 0 && self.starts_line() { self.end..self.end } else { self.offset..self.offset + length };
        Span::new(span).error(format!("expected {description}, found '{}'", found.escape_debug()))
    }

    pub fn starts_line(&self) -> bool {
        self.text[self.end..self.offset].contains('\n')
    }

    /// The next token if it is an identifier, and otherwise an empty string.
    pub fn peek_word(&self) -> &'s str {
        let length =
            if self.peek().is_ascii_alphabetic() || self.peek() == b'_' { self.scan_while(0, is_word_byte) } else { 0 };
        &self.text[self.offset..self.offset + length]
    }

    pub fn parse_word(&mut self, description: &str) -> Result<&'s str> {
        match self.peek_word().len() {
            0 => Err(self.make_expected_error(description)),
            length => Ok(self.advance(length)),
        }
    }

    /// A name after `%`, `^`, `#` or `!`, including that sigil.
    pub fn parse_sigil_name(&mut self, sigil: u8, description: &str) -> Result<&'s str> {
        let length = match self.rest() {
            [first, digit, ..] if *first == sigil && digit.is_ascii_digit() => {
                self.scan_while(1, |byte| byte.is_ascii_digit())
            }
            [first, ..] if *first == sigil => self.scan_while(1, |byte| is_word_byte(byte) || byte == b'-'),
            _ => 0,
        };
        if length < 2 { Err(self.make_expected_error(description)) } else { Ok(self.advance(length)) }
    }

    pub fn parse_digits(&mut self) -> Result<i64> {
        let start = self.offset;
        match self.scan_while(0, |byte| byte.is_ascii_digit()) {
            0 => Err(self.make_expected_error("a number")),
            length => {
                let digits = self.advance(length);
                digits.parse().map_err(|_| self.span_since(start).error(format!("{digits} does not fit in 64 bits")))
            }
        }
    }

    pub fn is_number_next(&self) -> bool {
        self.peek().is_ascii_digit() || self.peek() == b'-' && !self.is_next("->")
    }

    /// A decimal, hexadecimal or floating-point literal.
    pub fn parse_number(&mut self) -> Result<Number<'s>> {
        let start = self.offset;
        let negative = self.eat("-");
        let digits = |from| self.scan_while(from, |byte| byte.is_ascii_digit());
        let mut length = digits(0);
        match self.rest()[length..] {
            _ if length == 0 => return Err(self.make_expected_error("a number")),
            [b'x', next, ..] if self.rest().starts_with(b"0x") && next.is_ascii_hexdigit() => {
                length = self.scan_while(2, |byte| byte.is_ascii_hexdigit())
            }
            [b'.', ..] => {
                length = digits(length + 1);
                match self.rest()[length..] {
                    [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => length = digits(length + 2),
                    [b'e' | b'E', b'0'..=b'9', ..] => length = digits(length + 1),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(Number { negative, digits: self.advance(length), span: self.span_since(start) })
    }

    pub fn parse_integer(&mut self) -> Result<i64> {
        let number = self.parse_number()?;
        number
            .integer()
            .and_then(|value| i64::try_from(value).ok())
            .ok_or_else(|| number.span.error(format!("expected an integer that fits in 64 bits, found {number}")))
    }

    pub fn parse_string(&mut self) -> Result<Vec<u8>> {
        if self.peek() != b'"' {
            return Err(self.make_expected_error("a string"));
        }
        let (mut bytes, mut rest) = (Vec::new(), &self.rest()[1..]);
        let hex = |digit: u8| char::from(digit).to_digit(16);
        loop {
            let (byte, length) = match *rest {
                [b'"', ..] => break,
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', escaped @ (b'"' | b'\\'), ..] => (escaped, 2),
                [b'\\', high, low, ..] if hex(high).and(hex(low)).is_some() => {
                    (hex(high).zip(hex(low)).map_or(0, |(high, low)| high * 16 + low) as u8, 3)
                }
                [b'\\', ..] => {
                    let escape: String = self.text[self.text.len() - rest.len()..].chars().take(2).collect();
                    return Err(Span::new(self.offset..self.offset + 1)
                        .error(format!("this string has the unknown escape '{}'", escape.trim_end())));
                }
                [] | [b'\n', ..] => {
                    return Err(Span::new(self.offset..self.offset + 1).error("this string is never closed"));
                }
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        self.advance(self.rest().len() - rest.len() + 1);
        Ok(bytes)
    }

    /// A word, or any name in quotes.
    pub fn parse_name(&mut self, description: &str) -> Result<String> {
        Ok(if self.peek() == b'"' {
            String::from_utf8_lossy(&self.parse_string()?).into_owned()
        } else {
            self.parse_word(description)?.into()
        })
    }

    /// Skips one token, or a bracketed group with its contents.
    pub fn skip_group(&mut self) -> Result<()> {
        self.skip_balanced(true)
    }

    /// Skips the `<…>` of another dialect's attribute or type, in which `//` does not start a comment.
    pub fn skip_dialect_body(&mut self) -> Result<()> {
        self.skip_balanced(false)
    }

    fn skip_balanced(&mut self, has_comments: bool) -> Result<()> {
        let (start, mut depth) = (self.offset, 0usize);
        loop {
            match self.rest() {
                [] => {
                    return Err(
                        Span::new(start..(start + 1).min(self.text.len())).error("this bracket is never closed")
                    );
                }
                [b'"', ..] => drop(self.parse_string()?),
                [b'-', b'>', ..] | [b'>', b'=', ..] => _ = self.advance(2),
                &[byte, ..] => {
                    depth = (depth + usize::from(b"<([{".contains(&byte)))
                        .saturating_sub(usize::from(b">)]}".contains(&byte)));
                    self.advance(
                        self.scan_while(0, is_word_byte)
                            .max(self.text[self.offset..].chars().next().map_or(1, char::len_utf8)),
                    );
                }
            }
            if depth == 0 {
                return Ok(());
            }
            if !has_comments {
                self.offset = self.end + self.text[self.end..self.offset].find('/').unwrap_or(self.offset - self.end);
            }
        }
    }
}

/// A literal whose type is not yet known.
#[derive(Clone, Copy)]
pub struct Number<'s> {
    pub negative: bool,
    pub digits: &'s str,
    pub span: Span,
}

impl std::fmt::Display for Number<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{}", if self.negative { "-" } else { "" }, self.digits)
    }
}

impl Number<'_> {
    pub fn is_float(&self) -> bool {
        self.digits.contains('.')
    }

    pub fn integer(&self) -> Option<i128> {
        let magnitude = self
            .digits
            .strip_prefix("0x")
            .map_or_else(|| self.digits.parse(), |hex| i128::from_str_radix(hex, 16))
            .ok()?;
        Some(if self.negative { -magnitude } else { magnitude })
    }
}
