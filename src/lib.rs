//! Runs MLIR's GPU dialect on any GPU that wgpu reaches: one kernel, the same answer on every device,
//! or an error that names the line.
//!
//! ```
#![doc = include_str!("../examples/start.rs")]
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write kernels in Rust | [`build`] |
//! | Use ready-made ones | [`kernels`], [`sparse`] |
//! | Load, run, check or compile MLIR | [`Program`] |
//! | Hold data | [`Buffer`] |
//! | Choose a GPU, share one with other wgpu code, or test without one | [`Device`] |
// Some items of the compiler and the runtime have only the wgpu backend as a user.
#![cfg_attr(not(feature = "gpu"), allow(dead_code, unused_imports))]

mod abi;
mod analysis;
mod aot;
mod api;
mod backend;
pub mod build;
mod codegen;
mod diagnostic;
mod host;
mod interp;
mod ir;
pub mod kernels;
pub mod mapping;
mod passes;
mod program;
mod shader;
pub mod sparse;
mod support;
mod target;
mod text;

/// What [`Program::check`] takes and finds.
pub mod check {
    pub use crate::interp::check::{Cancel, Finding, FindingKind, Report, Sighting, Site, UnlaunchedKernel};
    pub use crate::interp::trace::{
        AddressSpace, Cost, Element, Event, Focus, Footprint, Hardware, Number, Source, Step, Trace, TracedAccess,
        TracedBuffer, Traffic, Usage,
    };
    pub use crate::program::CheckOptions;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/binaries.md")]
struct BinariesPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/sparse.md")]
struct SparsePage;

#[cfg(doctest)]
#[doc = include_str!("../docs/targets.md")]
struct TargetsPage;

#[cfg(doctest)]
#[doc = include_str!("../docs/tutorial-rust.md")]
struct RustTutorial;

pub use aot::binary::{BinaryFormat, BinaryOptions};
pub use aot::compile::{CompileOptions, Compiled, CompiledShader};
pub use api::{Argument, Arguments, Binary, Buffer, Device, Dynamic, Kernel, Launch};
#[cfg(feature = "gpu")]
pub use backend::wgpu::{Adapter, adapters};
pub use backend::{Choice, DeviceOptions, Experimental};
pub use codegen::Language;
pub use diagnostic::{Error, ErrorKind, Result};
pub use ir::table::op_reference;
pub use ir::transfer::Transfer;
pub use program::transform::Transform;
pub use program::{Program, debug};
#[doc(hidden)]
pub use support::atomic_file;
pub use target::{SubgroupSize, Target};
pub use text::Form;
#[cfg(feature = "gpu")]
pub use wgpu;
pub use {bytemuck, half};
