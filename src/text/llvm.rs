//! The two ops of the llvm dialect with which programs initialize a sparse library: the declaration of a function
//! without arguments or results, and its call. They are stored as [`OpKind::Unknown`].

use std::sync::Arc;

use super::parser::Parser;
use crate::diagnostic::{Result, Span, ensure};
use crate::ir::{Attr, Attrs, Op, OpKind, Region, Type, attr};

impl Parser<'_> {
    /// What follows `llvm.func` or `llvm.call`.
    pub fn parse_llvm_op(&mut self, name: &str, span: Span) -> Result<Op> {
        let (symbol, is_call) = (self.parse_symbol_name()?, name == "llvm.call");
        let rest: &[&str] = if is_call { &["(", ")", ":", "(", ")", "->", "(", ")"] } else { &["(", ")"] };
        ensure!(
            rest.iter().all(|token| self.cursor.eat(token)) && !self.cursor.is_next("->") && !self.cursor.is_next("{"),
            Unsupported: "lanemap reads {name} only for a function with no arguments, results or body; use the func dialect"
        );
        let properties = if is_call {
            Attrs::from([
                attr::CALLEE.with(vec![symbol]),
                ("op_bundle_sizes", Attr::Ints(32, [].into())),
                attr::OPERAND_SEGMENTS.with(&[0, 0]),
            ])
        } else {
            let ty = Type::Opaque(Arc::new("!llvm.func<void ()>".into()));
            Attrs::from([attr::FUNCTION_TYPE.with(ty), attr::SYM_NAME.with(&symbol), ("unnamed_addr", Attr::i64(0))])
        };
        Ok(Op {
            attrs: [Op::NAME.with(name), (Op::PROPERTIES, Attr::Dict(Arc::new(properties)))].into(),
            regions: (!is_call).then(Region::default).into_iter().collect(),
            ..Op::new(OpKind::Unknown, span)
        })
    }
}
