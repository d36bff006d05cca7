//! Kernels that combine the elements along an axis: reductions, softmax and the norms.

mod columns;
mod config;
pub mod layout;
mod matrix;
mod normalize;
mod norms;
mod reduce;
mod softmax;
pub mod traversal;

pub use config::RowConfig;
pub use norms::{layer_norm, rms_norm};
pub use reduce::{reduce, reduce_axis};
pub use softmax::softmax;
