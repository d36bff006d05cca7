//! Puts the expansion of a float op into a helper function.

use crate::ir::{OpKind, Type, ValueRef};
use crate::shader::Context;

/// The name of the helper function for `kind` on `ty`, such as `exp_f32`.
pub fn format_function_name(kind: OpKind, ty: &Type) -> String {
    let mnemonic = kind.name().rsplit('.').next().unwrap_or_default();
    format!("{mnemonic}_{ty}")
}

/// Calls the helper function `name`, whose body `expand` builds from two operands of one type.
///
/// A constant operand is not passed. It selects a specialized function, in which it is folded.
pub fn call_binary_function<'b>(
    context: &Context,
    name: &str,
    [x, y]: [ValueRef<'b>; 2],
    expand: impl for<'f> FnOnce(ValueRef<'f>, ValueRef<'f>) -> ValueRef<'f>,
) -> ValueRef<'b> {
    let [result] =
        match (x.as_constant(), y.as_constant()) {
            (Some(bits), None) => context
                .call_function(&format!("{name}_lhs_{bits:#x}"), [y], |[y]| [expand(y.b.constant(&y.ty(), bits), y)]),
            (None, Some(bits)) => context
                .call_function(&format!("{name}_rhs_{bits:#x}"), [x], |[x]| [expand(x, x.b.constant(&x.ty(), bits))]),
            _ => context.call_function(name, [x, y], |[x, y]| [expand(x, y)]),
        };
    result
}
