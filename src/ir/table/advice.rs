//! Hints for programs with ops or types that are not in the op table. Each is a suffix for an error message.

use super::OpKind;
use crate::ir::Type;

/// One hint serves tensors and linalg: they usually occur together, and each pass is a no-op without them.
const BUFFERIZE: &str = "; run `mlir-opt --convert-elementwise-to-linalg \
                         --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-parallel-loops` first";

/// The largest edit distance at which an op name is suggested.
const MAX_EDIT_DISTANCE: usize = 3;

pub fn on_types<'t>(types: impl IntoIterator<Item = &'t Type>) -> &'static str {
    if types.into_iter().any(|ty| matches!(ty, Type::Tensor(_))) { BUFFERIZE } else { "" }
}

pub fn on_op(name: &str) -> String {
    if matches!(name.split('.').next(), Some("tensor" | "bufferization" | "linalg")) {
        return BUFFERIZE.into();
    }
    OpKind::public()
        .map(OpKind::name)
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= MAX_EDIT_DISTANCE)
        .map(|candidate| (strsim::levenshtein(name, candidate), candidate))
        .min()
        .filter(|&(distance, _)| distance <= MAX_EDIT_DISTANCE)
        .map_or(String::new(), |(_, nearest)| format!("; did you mean {nearest}?"))
}
