//! Parses a long sequence of functions or modules on several threads.
//!
//! The start of an op is known only after all earlier ops are parsed. Chunk boundaries are therefore predicted from the
//! indentation, and a chunk is accepted only if the previous one ends exactly at its start. A rejected chunk, such as
//! one with a syntax error, is parsed again sequentially.

use rayon::prelude::*;

use super::parser::Parser;
use crate::ir::Op;
use crate::ir::table::Class;

/// The number of preceding ops in a block after which parallel parsing is attempted.
const MIN_OP_COUNT: usize = 32;
/// The approximate size of a chunk.
const CHUNK_BYTES: usize = 128 << 10;

/// Self-contained ops, and the parser that owns their values.
struct Chunk<'s> {
    start: usize,
    ops: Vec<Op>,
    parser: Parser<'s>,
}

impl<'s> Parser<'s> {
    /// Appends the next op to `ops`, followed by any ops that can be parsed in parallel.
    pub fn parse_ops_into(&mut self, ops: &mut Vec<Op>) -> crate::diagnostic::Result<()> {
        let (text, start) = (self.cursor.text, self.cursor.offset);
        let op = self.parse_op()?;
        let (name, is_isolated) = (&text[start..start.max(op.span.end as usize)], op.kind.class() == Class::Isolated);
        ops.push(op);
        if !is_isolated || self.has_split || ops.len() < MIN_OP_COUNT || !self.cursor.is_next(name) {
            return Ok(());
        }
        // One attempt per file bounds the wasted work. Later ops are assumed to have the same line prefix as this one.
        self.has_split = true;
        let Some(line) = text[..start].rfind('\n').filter(|_| text.len() - start > 2 * CHUNK_BYTES) else {
            return Ok(());
        };
        let line_prefix = &text[line..start + name.len()];
        let next = |&from: &usize| {
            let from = (from + CHUNK_BYTES..text.len()).find(|&offset| text.is_char_boundary(offset))?;
            Some(from + text[from..].find(line_prefix)? + start - line)
        };
        let starts: Vec<usize> = std::iter::successors(Some(self.cursor.offset), next).chain([text.len()]).collect();
        let mut chunks: Vec<_> = starts.par_windows(2).map(|bounds| self.parse_chunk(bounds[0], bounds[1])).collect();

        let mut value_offsets = Vec::new();
        for chunk in chunks.iter_mut().map_while(Option::as_mut) {
            let Some(value_offset) =
                (chunk.start == self.cursor.offset).then(|| self.merge(&mut chunk.parser)).flatten()
            else {
                break;
            };
            value_offsets.push(value_offset);
        }
        let renumber = |(chunk, value_offset): (Option<Chunk>, u32)| {
            let mut ops = chunk.expect("the chunk was merged").ops;
            ops.iter_mut().for_each(|op| op.renumber(value_offset));
            ops
        };
        ops.extend(chunks.into_par_iter().zip(value_offsets).map(renumber).collect::<Vec<_>>().into_iter().flatten());
        Ok(())
    }

    fn parse_chunk(&self, start: usize, end: usize) -> Option<Chunk<'s>> {
        let (mut parser, mut ops) = (self.fork_at(start), Vec::new());
        while parser.cursor.offset < end && matches!(parser.cursor.peek(), b'"' | b'a'..=b'z') {
            ops.push(parser.parse_op().ok().filter(Op::is_self_contained)?);
        }
        Some(Chunk { start, ops, parser })
    }
}
