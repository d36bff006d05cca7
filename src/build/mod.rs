//! Kernels written in Rust.
//!
//! [`Kernel::new`](crate::Kernel::new) calls a closure once, on the host. Each operation on a [`Val`] or a [`Mem`] adds
//! an op to the kernel, so Rust's own `for` and `if` unroll and specialise it, and plain functions act as its
//! subroutines. Functions such as [`range`] and [`when`] create loops and branches that run on the device.
//!
//! ```
//! use lanemap::build::*;
//! use lanemap::{Device, Kernel, Launch};
//!
//! let row_sums = Kernel::new("row_sums", |table: Mem<f32, 2>, sums: Mem<f32>| {
//!     let row = block_id(X);
//!     let partial_sum = range(thread_id(X), table.dim(1)).step(block_dim(X)).fold(val(0.0), |sum, column| {
//!         sum + table.get((row, column))
//!     });
//!     let total = partial_sum.reduce_block(Combine::Add);
//!     when(thread_id(X).eq(0), || sums.set(row, total));
//! })?;
//!
//! let device = Device::new()?;
//! let (table, sums) = (device.buffer(&[1.0, 2.0, 3.0, 4.0])?.reshape(&[2, 2])?, device.zeros(&[2])?);
//! device.launch(&row_sums, Launch::new([2, 1, 1], [64, 1, 1]), (&table, &sums))?;
//! assert_eq!(sums.read()?, [3.0, 7.0]);
//! # Ok::<(), lanemap::Error>(())
//! ```
//!
//! Mixed types, a wrong number of indices and a launch with the wrong arguments are Rust compile errors:
//!
//! ```compile_fail,E0277
//! # use lanemap::build::*;
//! lanemap::Kernel::new("mixed", |x: Mem<f32>, n: Val<i32>| x.set(0, x.get(0) + n));
//! ```
//! ```compile_fail,E0277
//! # use lanemap::build::*;
//! lanemap::Kernel::new("flat", |x: Mem<f32, 2>| x.set(0, 1.0));
//! ```
//! ```compile_fail,E0277
//! # use lanemap::{build::*, *};
//! let (clear, device) = (Kernel::new("clear", |x: Mem<f32>| x.set(0, 0.0))?, Device::new()?);
//! device.launch(&clear, Launch::threads(1), (&device.buffer(&[1u32])?,))?;
//! # Ok::<(), Error>(())
//! ```
//!
//! Any other error, including a fault at run time, reports the Rust source line.
//!
//! # Results of branches and loops
//!
//! The closure of a branch or loop also runs once, on the host, whatever the condition or the trip count is on the
//! device. A value leaves it as the result of [`if_else`], [`Range::fold`] or [`while_loop`]. Here are ReLU and argmax:
//!
//! ```
//! # use lanemap::{build::*, *};
//! let relu = Kernel::new("relu", |x: Mem<f32>| {
//!     let value = x.get(thread_id(X));
//!     x.set(thread_id(X), if_else(value.lt(0.0), || val(0.0), || value));
//! })?;
//! let argmax = Kernel::new("argmax", |x: Mem<f32>, out: Mem<u32>| {
//!     let (best_index, _) = range(1, x.len()).fold((val(0), x.get(0)), |(best_index, best), index| {
//!         let value = x.get(index);
//!         if_else(value.gt(best), || (index, value), || (best_index, best))
//!     });
//!     out.set(0, best_index.to::<u32>());
//! })?;
//!
//! let device = Device::new()?;
//! let (x, out) = (device.buffer(&[1.0, -2.0, 3.0, -4.0])?, device.zeros(&[1])?);
//! device.launch(&relu, Launch::new([1, 1, 1], [4, 1, 1]), (&x,))?;
//! device.launch(&argmax, Launch::new([1, 1, 1], [1, 1, 1]), (&x, &out))?;
//! assert_eq!(x.read()?, [1.0, 0.0, 3.0, 0.0]);
//! assert_eq!(out.read()?, [2]);
//! # Ok::<(), Error>(())
//! ```
//!
//! These closures are `Fn`, so an assignment to a captured variable does not compile:
//!
//! ```compile_fail,E0594
//! # use lanemap::build::*;
//! lanemap::Kernel::new("relu", |x: Mem<f32>| {
//!     let mut value = x.get(0);
//!     when(value.lt(0.0), || value = val(0.0));
//!     x.set(0, value);
//! });
//! ```
//! ```compile_fail,E0596
//! # use lanemap::build::*;
//! lanemap::Kernel::new("sum", |x: Mem<f32>| {
//!     let mut sum = val(0.0);
//!     range(0, x.len()).for_each(|index| sum += x.get(index));
//!     x.set(0, sum);
//! });
//! ```
//!
//! Do not substitute a `Cell` or a `Mutex`: it too is assigned once, on the host. Using a value outside the closure that
//! created it is an error, but storing an older value in a `Cell` cannot be detected. For a variable that the device
//! assigns, use [`Mem::private`].

mod atomics;
mod combine;
mod control;
mod kinds;
mod mapped;
mod matrix;
mod memory;
mod operators;
mod signature;
mod threads;
mod tracer;
mod value;
mod words;

pub use combine::Combine;
pub(crate) use control::trace_elementwise;
pub use control::{Range, State, assert, if_else, printf, range, when, while_loop};
pub(crate) use kinds::Class;
pub use kinds::{Bits, Float, Integer, Kind, Number, Scalar};
pub use mapped::{Mapped, Over};
pub use matrix::{
    MatrixA, MatrixB, MatrixC, MatrixElement, MatrixLayout, MatrixRole, RoleA, RoleB, RoleC, SubgroupMatrix,
};
pub(crate) use memory::skip_workgroup_zero_init;
pub use memory::{Mem, Position};
pub use operators::fast_math;
pub use signature::{Body, Parameter};
pub use threads::Axis::{X, Y, Z};
pub(crate) use threads::workgroup_memory_barrier;
pub use threads::{
    Axis, Shuffle, barrier, block_dim, block_id, global_id, grid_dim, lane_id, num_subgroups, prefer_subgroup_size,
    subgroup_id, subgroup_size, thread_id,
};
pub(crate) use tracer::{Fingerprint, Handle, fingerprint, trace};
pub use value::{Operand, Val, val};
