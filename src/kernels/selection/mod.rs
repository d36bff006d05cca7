//! Finds the largest elements and their indices: argmax and top-k.

mod argmax;
mod bitonic;
mod candidate;
mod top_k;

pub use argmax::{argmax, argmin};
pub use top_k::top_k;
