//! The passes from MLIR to MLIR, by name.

use std::str::FromStr;

use crate::aot::binary::{self, BinaryOptions};
use crate::diagnostic::{Error, Result};
use crate::ir::Module;
use crate::passes::{instrumentation, source};

/// A pass that [`Program::apply`](crate::Program::apply) can run. It parses from the name that `lanemap opt --pass` takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transform {
    /// `bubble-down-memory-space-casts`: moves casts to the default space past views, and out of accesses.
    BubbleDownMemorySpaceCasts,
    /// `map-parallel-loops`: makes each outermost `scf.parallel` or `scf.forall` in host code that has no mapping run on the GPU.
    MapParallelLoops,
    /// `fold-transfer-views`: makes vector transfers address the source of a subview, expansion or collapse.
    FoldTransferViews,
    /// `unroll-vectors` or `unroll-vectors=2x4`: cuts vector ops to a shape, which is matched with their
    /// last dimensions. If it is empty, they are cut to rows of 16 bytes.
    UnrollVectors(Vec<u32>),
    /// `gpu-module-to-binary` or `gpu-module-to-binary=bin`: replaces each `gpu.module` with a `gpu.binary`.
    GpuModuleToBinary(BinaryOptions),
}

impl FromStr for Transform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || {
            Error::new(
                "the passes are map-parallel-loops, bubble-down-memory-space-casts, fold-transfer-views, \
                 unroll-vectors[=2x4] and gpu-module-to-binary[=FORMAT]",
            )
        };
        let size = |size: &str| size.parse().ok().filter(|&size| size > 0).ok_or_else(unknown);
        let to_binary = |format| Self::GpuModuleToBinary(BinaryOptions { format, ..Default::default() });
        let (name, option) = text.split_once('=').map_or((text, None), |(name, option)| (name, Some(option)));
        let pass = Self::list_defaults().into_iter().find(|pass| pass.get_name() == name).ok_or_else(unknown)?;
        Ok(match (pass, option) {
            (pass, None) => pass,
            (Self::UnrollVectors(_), Some(shape)) => {
                Self::UnrollVectors(shape.split('x').map(size).collect::<Result<_>>()?)
            }
            (Self::GpuModuleToBinary(_), Some(format)) => to_binary(format.trim_start_matches("format=").parse()?),
            _ => return Err(unknown()),
        })
    }
}

impl Transform {
    /// Each pass with its default options.
    pub(crate) fn list_defaults() -> [Self; 5] {
        [
            Self::BubbleDownMemorySpaceCasts,
            Self::MapParallelLoops,
            Self::FoldTransferViews,
            Self::UnrollVectors(Vec::new()),
            Self::GpuModuleToBinary(BinaryOptions::default()),
        ]
    }

    pub(crate) fn get_name(&self) -> &'static str {
        match self {
            Self::BubbleDownMemorySpaceCasts => "bubble-down-memory-space-casts",
            Self::MapParallelLoops => "map-parallel-loops",
            Self::FoldTransferViews => "fold-transfer-views",
            Self::UnrollVectors(_) => "unroll-vectors",
            Self::GpuModuleToBinary(_) => "gpu-module-to-binary",
        }
    }

    pub(crate) fn run(&self, module: &mut Module) -> Result<()> {
        instrumentation::time_pass(self.get_name(), || self.rewrite_module(module))?;
        instrumentation::inspect_module(self.get_name(), module);
        Ok(())
    }

    fn rewrite_module(&self, module: &mut Module) -> Result<()> {
        match self {
            Self::BubbleDownMemorySpaceCasts => source::bubble_down_space_casts(module),
            Self::MapParallelLoops => source::map_parallel_loops(module),
            Self::FoldTransferViews => source::fold_transfer_views(module),
            Self::UnrollVectors(shape) => source::unroll_vectors(module, shape),
            Self::GpuModuleToBinary(options) => binary::embed(module, options),
        }
    }
}
