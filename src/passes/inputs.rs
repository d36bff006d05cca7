//! The parameters and variables of a kernel in core IR.

use super::descriptor::Field;
use super::partition::Partition;
use crate::diagnostic::Span;

/// The meaning of one parameter of a kernel's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A scalar argument, or one element of a vector argument.
    Scalar {
        argument: usize,
        lane: usize,
    },
    Field {
        argument: usize,
        field: Field,
    },
    ThreadId(usize),
    BlockId(usize),
    BlockDim(usize),
    GridDim(usize),
    /// The number of blocks in a cluster.
    ClusterDim(usize),
    LinearId,
    SubgroupSize,
    /// The buffer of one of the kernel's [`Variable`]s.
    Variable(usize),
    DynamicShared,
    DynamicSharedBytes,
    /// A workgroup buffer with `bytes` bytes for each thread if `per_thread`, and otherwise for each subgroup.
    Scratch {
        bytes: u32,
        per_thread: bool,
        /// Distinguishes buffers of the same size.
        id: u32,
    },
}

impl Input {
    /// The index of the kernel argument that this input is a part of.
    pub fn argument(self) -> Option<usize> {
        match self {
            Self::Scalar { argument, .. } | Self::Field { argument, .. } => Some(argument),
            _ => None,
        }
    }
}

/// A buffer in workgroup memory if `is_shared`, and otherwise in each thread's private memory.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub is_shared: bool,
    pub bytes: u64,
    /// In workgroup memory, each group of threads has a slice of `bytes` bytes.
    pub partition: Partition,
    pub span: Span,
}
