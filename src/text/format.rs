//! The notation of custom forms in the op table. One format drives both the parser and the printer.
//!
//! | Word | Meaning |
//! |---|---|
//! | `$name` | the operands, attribute or regions of that name |
//! | `type(name)`, `arrow(name)`, `typed(name)` | a group's types: bare, after an optional `->`, or beside each operand |
//! | `functional(a,b)` | `(types of a) -> types of b` |
//! | `index_or(name)` | `: type`, unless the type is `index` |
//! | `attrs`, `attributes` | the attributes that no other word shows, without or with that keyword |
//! | `mixed(operands,attr)` | a list of constants and operands |
//! | `applied(attr,operands)`, `subscripts(attr,operands)` | `#map(%d)[%s]`, and `[%d + symbol(%s)]` |
//! | `branch(name)` | a successor and the values passed to it |
//! | `async` | `async [%token]` |
//! | `(? … ?)` | words that may be left out; a lone word, or `word=attr`, shows a unit attribute |
//! | `custom(name)` | hand-written code in `custom` |
//! | anything else | itself |
//!
//! A `~` before a word suppresses the space before it.

use std::sync::OnceLock;

use super::custom::{self, Custom};
use crate::ir::OpKind;
use crate::ir::table::signature::{AttrRule, Signature};

pub enum Word {
    Literal(&'static str),
    NoSpace,
    Operands(usize),
    Attr(&'static AttrRule),
    Regions(usize),
    Types(usize),
    Arrow(usize),
    Typed(usize),
    Functional(usize, usize),
    IndexOr(usize),
    Attrs { keyword: bool },
    Mixed(&'static str, &'static str),
    Applied(&'static str, &'static str),
    Subscripts(&'static str, &'static str),
    Branch(usize),
    Async,
    Flag(&'static str, &'static str),
    Optional(Vec<Word>),
    Custom(&'static Custom),
}

pub fn format_of(kind: OpKind) -> &'static [Word] {
    static PARSED: [OnceLock<Vec<Word>>; OpKind::ALL.len()] = [const { OnceLock::new() }; OpKind::ALL.len()];
    PARSED[kind as usize].get_or_init(|| parse_words(&mut kind.syntax().split_whitespace(), kind.signature()))
}

fn parse_words(text: &mut impl Iterator<Item = &'static str>, signature: &'static Signature) -> Vec<Word> {
    let mut list = Vec::new();
    while let Some(next) = text.next().filter(|next| *next != "?)") {
        let bare = next.strip_prefix('~').inspect(|_| list.push(Word::NoSpace)).unwrap_or(next);
        list.push(if bare == "(?" {
            parse_optional(parse_words(text, signature))
        } else {
            parse_word(bare, signature)
        });
    }
    list
}

fn parse_optional(words: Vec<Word>) -> Word {
    let [Word::Literal(flag)] = words[..] else { return Word::Optional(words) };
    let (keyword, attr) = flag.split_once('=').unwrap_or((flag, flag));
    Word::Flag(keyword, attr)
}

fn parse_word(text: &'static str, signature: &'static Signature) -> Word {
    if let Some(name) = text.strip_prefix('$') {
        let region = || signature.regions.iter().position(|region| region.name == name).map(Word::Regions);
        return signature
            .find_group(name)
            .map(Word::Operands)
            .or(signature.attr(name).map(Word::Attr))
            .or_else(region)
            .expect("a name in the signature");
    }
    let (directive, arguments) = text.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((text, ""));
    let (first, second) = arguments.split_once(',').unwrap_or((arguments, ""));
    let group = |name| signature.group_named(name);
    match directive {
        "type" => Word::Types(group(first)),
        "arrow" => Word::Arrow(group(first)),
        "typed" => Word::Typed(group(first)),
        "functional" => Word::Functional(group(first), group(second)),
        "index_or" => Word::IndexOr(group(first)),
        "attrs" | "attributes" => Word::Attrs { keyword: directive == "attributes" },
        "mixed" => Word::Mixed(first, second),
        "applied" => Word::Applied(first, second),
        "subscripts" => Word::Subscripts(first, second),
        "branch" => Word::Branch(group(first)),
        "async" => Word::Async,
        "custom" => Word::Custom(custom::find_form(first)),
        _ => Word::Literal(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_op_has_a_custom_form() {
        for kind in OpKind::public() {
            assert!(!format_of(kind).is_empty(), "{}", kind.name());
        }
    }
}
