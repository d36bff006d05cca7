//! Reads names and comments for shaders from source text. What it returns is safe in every shader language.

use crate::diagnostic::{Source, Span};

const MAX_NAME_LENGTH: usize = 48;
const MAX_COMMENT_CHARACTERS: usize = 100;
/// How much of a loop's text is searched for its variables.
const MAX_LOOP_HEADER_BYTES: usize = 1024;

fn is_value_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$.-".contains(character)
}

/// Returns the results of the op at `span` as they are written, such as `%sum, %pair:2`.
pub fn find_result_list(text: &str, span: Span) -> Option<&str> {
    let through_list = text.get(..span.start as usize)?.trim_end().strip_suffix('=')?.trim_end();
    let mut remaining = through_list;
    loop {
        remaining = remaining.trim_end_matches(|c| is_value_name_character(c) || c == ':').strip_suffix('%')?;
        match remaining.trim_end().strip_suffix(',') {
            Some(before_comma) => remaining = before_comma.trim_end(),
            None => return Some(&through_list[remaining.len()..]),
        }
    }
}

/// Returns each `name` that is declared as `%name = …` before the region of the op at `span`.
pub fn find_loop_variables(text: &str, span: Span) -> Vec<&str> {
    let op_text = text.get(span.start as usize..).unwrap_or_default();
    let is_loop = ["scf.for ", "scf.while", "affine.for"].iter().any(|name| op_text.starts_with(name));
    let find_region = || op_text.bytes().take(MAX_LOOP_HEADER_BYTES).position(|byte| byte == b'{');
    let Some(header_length) = is_loop.then(find_region).flatten() else { return Vec::new() };
    let header = &op_text[..header_length];
    let names = header.split('%').filter_map(|declaration| Some(declaration.split_once('=')?.0.trim_end()));
    names.filter(|name| name.chars().all(is_value_name_character)).collect()
}

/// Converts any name to ASCII letters, digits and single underscores, with a letter first.
pub fn make_identifier(name: &str) -> String {
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut identifier = words.join("_");
    identifier.truncate(MAX_NAME_LENGTH);
    identifier.truncate(identifier.trim_end_matches('_').len());
    if !identifier.starts_with(|c: char| c.is_ascii_alphabetic()) {
        identifier.insert(0, 'v');
    }
    // MSL and HLSL have a preprocessor, and their headers define macros such as `M_PI`.
    if identifier.len() > 2 && !identifier.contains(|c: char| c.is_ascii_lowercase()) {
        identifier.make_ascii_lowercase();
    }
    identifier
}

/// Describes the source op at `span` in one line.
pub fn format_comment(source: &Source, span: Span) -> String {
    let line = source.locate(span).0;
    let comment = match source.callers.get(span.start as usize) {
        Some((file, ..)) => format!("{file}:{line}"),
        None => {
            let op_text = source.text.get(span.start as usize..).unwrap_or_default();
            let results = find_result_list(&source.text, span).into_iter().flat_map(|list| [list, " = "]);
            let characters = results.flat_map(str::chars).chain(op_text.chars().take_while(|&c| c != '\n'));
            format!("line {line}: {}", characters.take(MAX_COMMENT_CHARACTERS).collect::<String>())
        }
    };
    // In WGSL, several control characters and two Unicode separators end a comment.
    comment.replace(|c: char| c.is_control() || c.is_whitespace(), " ").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_span(text: &str, op_name: &str) -> Span {
        let start = text.find(op_name).unwrap();
        Span::new(start..start + op_name.len())
    }

    #[test]
    fn result_list_excludes_the_previous_op() {
        let text = "a.b %x : i32 %y.0, %pair:2 = c.d %x e.f";
        assert_eq!(find_result_list(text, find_span(text, "c.d")), Some("%y.0, %pair:2"));
        assert_eq!(find_result_list(text, find_span(text, "e.f")), None);
    }

    #[test]
    fn loop_variables_exclude_bounds_and_the_body() {
        let text = "scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 { %x = a.b }";
        assert_eq!(find_loop_variables(text, find_span(text, "scf.for")), ["k", "sum"]);
    }

    #[test]
    fn any_name_becomes_an_identifier() {
        let cases = [("0", "v0"), ("__a.$b-", "a_b"), ("é", "v"), ("M_PI", "m_pi"), ("A", "A"), ("rowMax", "rowMax")];
        for (name, expected) in cases {
            assert_eq!(make_identifier(name), expected);
        }
    }
}
