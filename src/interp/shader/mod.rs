//! Runs legal IR as a GPU would run the shader that `codegen` makes of it, at any hardware subgroup size.
//!
//! Where a GPU's behaviour is undefined, this one is strict. An out-of-bounds access or a divergent barrier is an
//! internal error. Workgroup memory and shuffles from inactive lanes contain garbage, and a weak compare-exchange
//! fails spuriously.

mod compiler;
mod matrices;
mod memory;
mod scheduler;
#[cfg(test)]
mod tests;

pub(super) use compiler::ShaderLinkage;

use super::code::{Code, Slot};
use crate::shader::Builtin;

/// Each byte of a value that a GPU leaves undefined.
const GARBAGE_BYTE: u8 = 0xA5;

/// A shader that is compiled for the interpreter.
///
/// Buffers are numbered in this order: storage bindings, workgroup arrays, private arrays.
pub struct ShaderCode {
    code: Code,
    matrix_code: matrices::MatrixCode,
    invocation_count: u32,
    /// The slot of each builtin that the shader reads.
    builtins: Vec<(Builtin, Slot)>,
    workgroup_array_bytes: Vec<usize>,
    private_array_bytes: Vec<usize>,
}

/// The arguments of one dispatch.
pub struct Dispatch<'a> {
    /// One word for each parameter of the shader's interface.
    pub parameters: &'a [u32],
    /// The bound range of each binding of the shader's interface.
    pub bindings: Vec<&'a mut [u8]>,
    pub workgroup_counts: [u32; 3],
    /// The hardware subgroup size, which is at most 128.
    pub subgroup_size: u32,
}
