//! Kernels, and their launches.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::arguments::{Argument, Arguments, Dynamic};
use super::device::Device;
use crate::abi::{LaunchArguments, LaunchConfig};
use crate::backend::LoadedKernel;
use crate::diagnostic::{Error, Result, ensure};
use crate::interp::Checker;
use crate::ir::{Module, OpKind};
use crate::passes::{self, ModuleIndex};
use crate::support::wait::block_on;
use crate::text::{self, Form};

/// A kernel that can be launched on any [`Device`]. Each compiles it on first use.
///
/// [`Kernel::new`] builds one in Rust, and `S` then has its parameters.
/// [`Program::kernel`](crate::Program::kernel) takes one from MLIR.
pub struct Kernel<S = Dynamic> {
    loaded: Arc<LoadedKernel>,
    pub(crate) module: Arc<Module>,
    signature: PhantomData<fn(S)>,
}

/// The sizes of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads in a block along x, y and z.
    pub block: [u32; 3],
    /// The size of `gpu.dynamic_shared_memory`.
    pub dynamic_shared_bytes: u32,
    /// Blocks in a cluster along x, y and z.
    pub cluster: [u32; 3],
}

impl Launch {
    /// A launch with no dynamic shared memory and no clusters.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, dynamic_shared_bytes: 0, cluster: [1; 3] }
    }

    /// At least this many threads along x, in blocks of 256.
    pub fn threads(threads: usize) -> Self {
        Self::covering([threads], [256])
    }

    /// Enough blocks of this size for at least this many threads along x, y and z.
    pub fn covering<const N: usize>(threads: [usize; N], block: [u32; N]) -> Self {
        const { assert!(N <= 3, "a launch has three axes") };
        let mut launch = Self::new([1; 3], [1; 3]);
        for (axis, (threads, block)) in threads.into_iter().zip(block).enumerate() {
            // Too many blocks are rejected at the launch.
            launch.grid[axis] = threads.div_ceil(block.max(1) as usize).try_into().unwrap_or(u32::MAX);
            launch.block[axis] = block;
        }
        launch
    }

    fn to_config(self) -> LaunchConfig<i64> {
        let [grid, block, cluster] = [self.grid, self.block, self.cluster].map(|sizes| sizes.map(i64::from));
        LaunchConfig { grid, block, dynamic_shared_bytes: self.dynamic_shared_bytes.into(), cluster, subgroup_size: 0 }
    }
}

impl<S> Kernel<S> {
    /// The first `gpu.func` of this name that is marked as a kernel, in a verified module.
    pub(crate) fn find(module: &Arc<Module>, name: &str) -> Result<Self> {
        let module_index = ModuleIndex::new(module);
        let index =
            module_index.kernels.iter().position(|kernel| kernel.name == name && kernel.op.kind == OpKind::GpuFunc);
        let index = index.ok_or_else(|| Error::new(format!("{} has no kernel @{name}", module.source.name)))?;
        let core = passes::Kernel::new(&module_index, index).map_err(|error| error.within(&module.source))?;
        Ok(Self::from_loaded(LoadedKernel::new(core, &module.source), module))
    }

    pub(super) fn from_loaded(loaded: LoadedKernel, module: &Arc<Module>) -> Self {
        Self { loaded: Arc::new(loaded), module: module.clone(), signature: PhantomData }
    }

    /// The module that contains the kernel, as text that `mlir-opt` reads.
    pub fn to_mlir(&self) -> String {
        text::print(&self.module, Form::Custom)
    }

    /// The same kernel, with its arguments checked only at each launch.
    pub fn untyped(&self) -> Kernel {
        Kernel { loaded: self.loaded.clone(), module: self.module.clone(), signature: PhantomData }
    }

    /// The same kernel, whose shaders do not check the bounds of their accesses. It is an error if the kernel is
    /// from a [`Binary`](crate::Binary).
    ///
    /// A launch already omits the checks that its sizes prove, so this helps where indices depend on data. Assertions
    /// remain, and the interpreter and the checker still report an access that is out of bounds.
    ///
    /// ```
    /// # use lanemap::{build::*, *};
    /// let gather = Kernel::new("gather", |indices: Mem<u32>, source: Mem<f32>, target: Mem<f32>| {
    ///     target.set(thread_id(X), source.get(indices.get(thread_id(X)).to::<usize>()));
    /// })?;
    /// // SAFETY: the only launch has a thread for each index and each result, and the indices are below 3.
    /// let gather = unsafe { gather.without_bounds_checks() }?;
    /// let device = Device::new()?;
    /// let (indices, source) = (device.buffer(&[2, 0])?, device.buffer(&[1.0, 2.0, 3.0])?);
    /// let target = device.zeros(&[2])?;
    /// device.launch(&gather, Launch::new([1, 1, 1], [2, 1, 1]), (&indices, &source, &target))?;
    /// assert_eq!(target.read()?, [3.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// No launch of the result on a GPU may access memory out of bounds. Such an access is undefined behaviour: it may
    /// read or corrupt other buffers and, on a software adapter, any memory of the process.
    pub unsafe fn without_bounds_checks(&self) -> Result<Self> {
        let name = &self.loaded.core.name;
        ensure!(!self.loaded.is_from_binary(), Unsupported: "@{name} is from a binary, so its bounds checks cannot be removed");
        Self::find(&Arc::new(self.module.assume_in_bounds()), name)
    }

    /// The MLIR type of each parameter, in which a complex number is a vector of two floats.
    pub fn parameters(&self) -> Vec<String> {
        self.loaded.parameters().iter().map(ToString::to_string).collect()
    }

    /// The kernel's `known_grid_size` attribute.
    pub fn known_grid_size(&self) -> Option<[u32; 3]> {
        self.loaded.core.declared_grid
    }

    /// The kernel's `known_block_size` attribute, or else the workgroup size in its `spirv.entry_point_abi`.
    pub fn known_block_size(&self) -> Option<[u32; 3]> {
        self.loaded.core.declared_block
    }

    /// The kernel's `known_cluster_size` attribute.
    pub fn known_cluster_size(&self) -> Option<[u32; 3]> {
        self.loaded.core.declared_cluster
    }

    /// Builds a launch that is consistent with the kernel's `known_*_size` attributes. [`Device::launch`] does not
    /// enforce them.
    ///
    /// A size that is `None` defaults to its attribute. Without one, a block is one thread, a cluster is one block,
    /// and the grid is one cluster. A size that differs from its attribute is an error.
    pub fn resolve_launch(
        &self,
        grid: Option<[u32; 3]>,
        block: Option<[u32; 3]>,
        cluster: Option<[u32; 3]>,
    ) -> Result<Launch> {
        let grid = self.resolve_size("grid", grid, self.known_grid_size())?;
        let block = self.resolve_size("block", block, self.known_block_size())?.unwrap_or([1; 3]);
        let cluster = self.resolve_size("cluster", cluster, self.known_cluster_size())?.unwrap_or([1; 3]);
        Ok(Launch { cluster, ..Launch::new(grid.unwrap_or(cluster), block) })
    }

    fn resolve_size(
        &self,
        level: &str,
        requested: Option<[u32; 3]>,
        known: Option<[u32; 3]>,
    ) -> Result<Option<[u32; 3]>> {
        let Some(known) = known else { return Ok(requested) };
        let problem = match requested {
            _ if known.contains(&0) => "every size must be positive".into(),
            Some(requested) if requested != known => format!("the requested {level} size is {requested:?}"),
            _ => return Ok(Some(known)),
        };
        let name = &self.loaded.core.name;
        Err(self.locate_error(Error::new(format!("@{name} declares known_{level}_size = {known:?}, but {problem}"))))
    }

    /// Attributes an error without a source location to the kernel.
    fn locate_error(&self, error: Error) -> Error {
        error.at(self.loaded.core.span).within(&self.loaded.source)
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self { loaded: self.loaded.clone(), module: self.module.clone(), signature: PhantomData }
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Kernel @{}({})", self.loaded.core.name, self.parameters().join(", "))
    }
}

impl Device {
    /// Launches a kernel on a tuple of numbers and buffers, which are checked against its signature.
    pub fn launch<S>(&self, kernel: &Kernel<S>, launch: Launch, arguments: impl Arguments<S>) -> Result<()> {
        let result = arguments.pass(|arguments| self.launch_untyped(&kernel.loaded, launch, arguments));
        result.map_err(|error| kernel.locate_error(error))
    }

    /// Launches a kernel in the interpreter under `checker`. Returns the checker and the fault that ended the
    /// launch, if any. Invalid arguments are an error.
    pub(crate) fn launch_with_checker(
        &self,
        kernel: &Kernel,
        launch: Launch,
        arguments: &[Argument],
        checker: Checker,
        subgroup_size: Option<u32>,
    ) -> Result<(Checker, Option<Error>)> {
        ensure!(self.target().is_none(), "a check needs Device::interpreter(), but the device is {}", self.name());
        let mut encoded = LaunchArguments::default();
        self.encode_arguments(&kernel.loaded, arguments, &mut encoded).map_err(|error| kernel.locate_error(error))?;
        let engine = &mut self.lock().engine;
        let device_subgroup_size = engine.subgroup_size;
        engine.subgroup_size = subgroup_size.or(device_subgroup_size);
        engine.checker = Some(checker);
        let fault = engine.launch(&kernel.loaded, &launch.to_config(), &mut encoded).err();
        engine.subgroup_size = device_subgroup_size;
        Ok((engine.checker.take().unwrap_or_default(), fault.map(|error| kernel.locate_error(error))))
    }

    fn launch_untyped(&self, kernel: &LoadedKernel, launch: Launch, arguments: &[Argument]) -> Result<()> {
        let mut encoded = LaunchArguments::default();
        self.encode_arguments(kernel, arguments, &mut encoded)?;
        let engine = &mut self.lock().engine;
        engine.launch(kernel, &launch.to_config(), &mut encoded)?;
        engine.collect_output().map_or(Ok(()), block_on)
    }

    fn encode_arguments(
        &self,
        kernel: &LoadedKernel,
        arguments: &[Argument],
        encoded: &mut LaunchArguments,
    ) -> Result<()> {
        let (core, types) = (&kernel.core, kernel.parameters());
        ensure!(
            arguments.len() == types.len(),
            "@{} takes {} arguments, not {}",
            core.name,
            types.len(),
            arguments.len()
        );
        for (index, (argument, ty)) in arguments.iter().zip(types).enumerate() {
            encoded.push(argument.encode(ty, &core.layout, self).map_err(|error| {
                error.map_message(|message| format!("{} has type {ty}, but {message}", kernel.describe_argument(index)))
            })?);
        }
        Ok(())
    }
}
