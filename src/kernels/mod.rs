//! Ready-made kernels on [`Buffer`](crate::Buffer)s of any [`Number`](crate::build::Number) type.
//!
//! Each function queues its launches and returns a new buffer. It waits only to autotune, on the first large call of a
//! size class. Its kernels are generated on first use with the device's [`Tuning`], and cached with the device. Inputs
//! may be strided views. `f16` and `bf16` values are combined in `f32`, and rounded once.
//!
//! ```
//! use lanemap::{Device, build::Combine, kernels};
//!
//! let device = Device::new()?;
//! let x = device.buffer(&[3.0f32, 4.0])?;
//! let squares = kernels::map(&x, |x| x * x)?;
//! assert_eq!(kernels::reduce(&squares, Combine::Add)?.read()?, [25.0]);
//! # Ok::<(), lanemap::Error>(())
//! ```

mod access;
mod attention;
mod autotune;
mod axes;
mod cache;
mod chunks;
mod compact;
mod copy;
mod elementwise;
mod histogram;
mod inputs;
mod map;
mod matmul;
mod rows;
mod runs;
mod scan;
mod selection;
mod sort;
mod transpose;
mod tuning;
mod tuning_file;

pub use attention::{AttentionOptions, attention};
pub(crate) use cache::get_or_generate_by_key;
pub use compact::{Compacted, compact, compact_by};
pub use copy::{contiguous, transpose};
pub use histogram::histogram;
pub use inputs::{Input, Inputs};
pub use map::{map, map_into, zip, zip_into};
pub use matmul::{matmul, matmul_map, matmul_wide, matmul_zip};
pub use rows::{layer_norm, reduce, reduce_axis, rms_norm, softmax};
pub use scan::{exclusive_scan, scan};
pub use selection::{argmax, argmin, top_k};
pub(crate) use sort::sort_by_low_bits;
pub use sort::{sort, sort_by_key};
pub use tuning::Tuning;
pub use tuning_file::autotune;
