//! Prints a [`Body`], which belongs to no module, as a `func.func`.

use super::printer::{Form, print};
use crate::diagnostic::Source;
use crate::ir::{Attr, Block, Body, Module, Op, OpKind, Type, attr};

/// lanemap's own ops appear in generic form.
pub fn print_body(function_name: &str, body: &Body) -> String {
    let Body { values, mut block, .. } = body.clone();
    expand_keywords(&mut block);
    let function_type = Type::function(values.types(&block.args), values.types(block.yielded()));
    let terminator = block.ops.last_mut().expect("a body ends in a terminator");
    terminator.kind = OpKind::Return;
    let attrs = [attr::SYM_NAME.with(function_name), attr::FUNCTION_TYPE.with(function_type)].into();
    let root = Op { attrs, ..Op::with_block(OpKind::Func, terminator.span, block) };
    let (aliases, locations, resources) = Default::default();
    print(
        &Module {
            source: Source::new(function_name, ""),
            values,
            root,
            aliases,
            locations,
            resources,
            assumptions: Default::default(),
        },
        Form::Custom,
    )
}

/// Replaces the keyword attributes of lanemap's own ops with strings, since generic form prints some as numbers.
fn expand_keywords(block: &mut Block) {
    for op in &mut block.ops {
        op.blocks_mut().for_each(expand_keywords);
        if op.kind.dialect() != "lanemap" {
            continue;
        }
        for (_, attr) in &mut op.attrs.0 {
            if let Attr::Keyword(keywords, case) = *attr {
                *attr = Attr::string(keywords.cases[case as usize]);
            }
        }
    }
}
