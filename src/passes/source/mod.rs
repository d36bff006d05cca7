//! Passes from MLIR to MLIR, for `lanemap opt`. They edit a module in place, and their output is valid for `mlir-opt`.
//!
//! Compilation does not run the passes on vectors and casts: `lower-memrefs` and `scalarize` subsume them.

mod editor;
mod fold_views;
mod map_parallel_loops;
mod space_casts;
mod unroll;

pub use map_parallel_loops::run as map_parallel_loops;

use crate::diagnostic::Result;
use crate::ir::Module;

pub fn bubble_down_space_casts(module: &mut Module) -> Result<()> {
    editor::edit(module, &space_casts::rewrite)
}

pub fn fold_transfer_views(module: &mut Module) -> Result<()> {
    editor::edit(module, &fold_views::rewrite)
}

pub fn unroll_vectors(module: &mut Module, shape: &[u32]) -> Result<()> {
    editor::edit(module, &|editor, op| unroll::rewrite(editor, op, shape))
}
