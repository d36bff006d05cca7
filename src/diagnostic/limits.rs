//! The limits on input, which are errors of kind `Limit` if exceeded. `docs/limits.md` lists them for users.

/// Bytes of MLIR text.
pub const SOURCE_BYTES: usize = 1 << 30;
/// The nesting depth of regions, types, attributes or expressions in the text.
pub const NESTING: usize = 128;
/// The nesting depth of regions and calls after a kernel's calls are inlined.
pub const INLINED_NESTING: usize = 192;
/// Operators in one affine expression.
pub const AFFINE_OPERATORS: usize = 1024;
/// Elements of one vector or matrix.
pub const VECTOR_ELEMENTS: i64 = 1 << 16;
/// Values in one function after inlining and unrolling.
pub const FUNCTION_VALUES: usize = 1 << 21;
/// Dimensions of one type.
pub const RANK: usize = 64;
/// The rank of a memref that is cast to an unranked one.
pub const UNRANKED_RANK: usize = 12;
/// The depth of the host call stack.
pub const CALL_DEPTH: usize = 100_000;
/// Values in all frames of the host call stack.
pub const CALL_SLOTS: usize = 1 << 25;
/// Bytes in one allocation.
pub const ALLOCATION_BYTES: u64 = 1 << 36;
/// Live buffers on one device.
pub const LIVE_BUFFERS: usize = 1 << 22;
/// Threads in a block, on any device.
pub const BLOCK_THREADS: u32 = 1024;
/// Blocks in a cluster.
pub const CLUSTER_BLOCKS: u32 = 16;
/// Bytes of workgroup memory for the blocks that run together in the interpreter. A GPU has a lower limit.
pub const WORKGROUP_BYTES: u64 = 1 << 24;
/// Bytes of private memory for one thread.
pub const PRIVATE_BYTES: u64 = 1 << 19;
/// The width or precision of a conversion in a `gpu.printf`.
pub const PRINT_FIELD: u32 = 4096;
/// Bytes that the `gpu.printf` calls of one launch may fill on a GPU.
pub const PRINT_BYTES: u64 = 1 << 24;
/// Bytes of text that one launch may print in the interpreter, which buffers them to order them by thread.
pub const PRINTED_BYTES: usize = 1 << 28;
/// Bytes of printed text that a device buffers for `Device::take_printed` before it rejects a kernel that prints.
pub const UNTAKEN_PRINTED_BYTES: usize = 1 << 26;
/// Digits of a `#gpu.mask`.
pub const MASK_DIGITS: usize = 1024;
/// Invalid accesses that the checker skips. Beyond that, a run may be looping on the zeros that they return.
pub const SKIPPED_ACCESSES: u64 = 1 << 20;
