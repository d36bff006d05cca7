//! The handles that Rust programs use: devices, buffers and kernels.

mod arguments;
mod binary;
mod buffer;
mod device;
#[cfg(feature = "gpu")]
mod interop;
mod kernel;
mod storage;
mod view;

pub use arguments::{Argument, Arguments, Dynamic};
pub use binary::Binary;
pub use buffer::Buffer;
pub use device::Device;
pub use kernel::{Kernel, Launch};
pub use view::broadcast_shapes;
pub(crate) use view::{View, compute_dense_strides, count_elements};
