//! Kernels that were compiled ahead of time.

use std::fmt;

use super::kernel::Kernel;
use crate::aot::binary::ParsedBinary;
use crate::backend::LoadedKernel;
use crate::diagnostic::Result;

/// The kernels of a `gpu.module` that [`Program::to_binary`](crate::Program::to_binary) has compiled.
///
/// ```
/// use lanemap::{Binary, BinaryOptions, Device, Launch, Program};
///
/// // In build.rs, which writes the bytes to a file in OUT_DIR:
/// let program = Program::parse("negate.mlir", "
///     gpu.module @kernels {
///       gpu.func @negate(%data: memref<?xf32>) kernel attributes {known_block_size = array<i32: 2, 1, 1>} {
///         %i = gpu.global_id x
///         %old = memref.load %data[%i] : memref<?xf32>
///         %new = arith.negf %old : f32
///         memref.store %new, %data[%i] : memref<?xf32>
///         gpu.return
///       }
///     }")?;
/// let bytes = program.to_binary("kernels", &BinaryOptions::default())?;
///
/// // In the program, which takes them with `include_bytes!`:
/// let negate = Binary::load(&bytes)?.kernel("negate")?;
/// let device = Device::new()?;
/// let data = device.buffer(&[1.0f32, 2.0])?;
/// device.launch(&negate, Launch::new([1, 1, 1], [2, 1, 1]), (&data,))?;
/// assert_eq!(data.read()?, [-1.0, -2.0]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub struct Binary(pub(crate) ParsedBinary);

impl Binary {
    /// Opens a binary from this release or an earlier one. One that is corrupt, or of a later version, is rejected.
    pub fn load(bytes: &[u8]) -> Result<Self> {
        ParsedBinary::new(bytes).map(Self)
    }

    /// The kernel of this name. Each launch uses the first of its shaders that is compatible with the device and the launch,
    /// or else its portable IR.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        LoadedKernel::from_binary(&self.0, name).map(|loaded| Kernel::from_loaded(loaded, &self.0.module))
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Binary of {}", self.0.module.source.name)
    }
}
