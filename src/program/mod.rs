//! A module of MLIR that has been parsed and verified.

mod coverage;
pub mod debug;
mod loop_maps;
pub mod transform;

use std::io::Write;
use std::sync::Arc;

use crate::aot::binary::{BinaryOptions, BinaryWriter, ParsedBinary};
use crate::aot::compile::{CompileOptions, Compiled, compile};
use crate::api::{Arguments, Binary, Device, Dynamic, Kernel, Launch};
use crate::backend::{Choice, DeviceOptions};
use crate::diagnostic::{Error, ErrorKind, Result, Source};
use crate::host;
use crate::interp::check::{Cancel, Checker, Report};
use crate::interp::trace::Focus;
use crate::ir::transfer::Transfer;
use crate::ir::{Module, OpKind, attr, dlti};
use crate::mapping::LoopMap;
use crate::passes::instrumentation::time_pass;
use crate::passes::{self, ModuleIndex, verify};
use crate::support::wait::{WaitMode, block_on};
use crate::target::{SubgroupSize, Target};
use crate::text::{self, Form};
use coverage::Coverage;
use loop_maps::list_loop_maps;
use transform::Transform;

/// The options for checking a program.
#[derive(Clone, Debug)]
pub struct CheckOptions {
    /// The function to run, if not `@main`.
    pub entry: Option<String>,
    /// The subgroup size that kernels observe.
    pub subgroup_size: SubgroupSize,
    /// The number of steps after which the run is stopped. A thread or the host takes one step when it starts, begins a
    /// loop iteration, or resumes after a call or a wait.
    pub steps: u64,
    /// Ends the check with an error.
    pub cancel: Cancel,
    /// A block to trace. The other blocks of its launch do not run, nor does anything after it.
    pub focus: Option<Focus>,
}

impl CheckOptions {
    /// The default of [`steps`](Self::steps).
    pub const STEPS: u64 = 100_000_000;

    fn create_checker(&self) -> Checker {
        Checker::new(self.steps, self.cancel.clone(), self.focus)
    }
}

impl Default for CheckOptions {
    fn default() -> Self {
        let (subgroup_size, cancel) = Default::default();
        Self { entry: None, subgroup_size, steps: Self::STEPS, cancel, focus: None }
    }
}

/// A verified MLIR module.
///
/// ```
/// use lanemap::{Device, Launch, Program};
///
/// let program = Program::parse("scale.mlir", "
///     gpu.module @kernels {
///       gpu.func @scale(%by: f32, %data: memref<?xf32>) kernel {
///         %i = gpu.global_id x
///         %old = memref.load %data[%i] : memref<?xf32>
///         %new = arith.mulf %old, %by : f32
///         memref.store %new, %data[%i] : memref<?xf32>
///         gpu.return
///       }
///     }")?;
/// let device = Device::new()?;
/// let data = device.buffer(&[1.0f32, 2.0, 3.0])?;
/// device.launch(&program.kernel("scale")?, Launch::new([1, 1, 1], [3, 1, 1]), (10.0, &data))?;
/// assert_eq!(data.read()?, [10.0, 20.0, 30.0]);
/// # Ok::<(), lanemap::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Program {
    module: Arc<Module>,
}

/// The module that holds a kernel, to compile it to shaders or to see its mappings.
impl<S> From<&Kernel<S>> for Program {
    fn from(kernel: &Kernel<S>) -> Self {
        Self { module: kernel.module.clone() }
    }
}

impl Program {
    /// The maximum length in bytes of the text that [`parse`](Self::parse) accepts.
    pub const TEXT_LIMIT: usize = crate::diagnostic::limits::SOURCE_BYTES;

    /// Parses and verifies MLIR in custom or generic form. `name` identifies the text in error messages.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let source = Source::new(name, text);
        let module = time_pass("parse", || text::parse(&source));
        let module = module.map_err(|error| error.or_kind(ErrorKind::Parse).within(&source))?;
        time_pass("verify", || verify(&module)).map_err(|error| error.within(&source))?;
        Ok(Self { module: Arc::new(module) })
    }

    /// The module as text that `mlir-opt` reads.
    pub fn to_text(&self, form: Form) -> String {
        text::print(&self.module, form)
    }

    /// Writes that text to `out`, without first joining it into one string.
    pub fn write_text(&self, form: Form, out: &mut dyn Write) -> std::io::Result<()> {
        text::pieces(&self.module, &self.module.root, form).iter().try_for_each(|piece| out.write_all(piece.as_bytes()))
    }

    /// Runs a pass. If it fails, the program is unchanged.
    pub fn apply(&mut self, transform: &Transform) -> Result<()> {
        let mut module = Module::clone(&self.module);
        transform.run(&mut module).and_then(|()| verify(&module)).map_err(|error| error.within(&module.source))?;
        self.module = Arc::new(module);
        Ok(())
    }

    /// The same program, whose shaders do not check the bounds of their accesses, whether they are run or compiled.
    /// Host code, the interpreter and the checker still check. [`to_text`](Self::to_text) does not record this.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::without_bounds_checks`], for each of the program's kernels.
    pub unsafe fn without_bounds_checks(&self) -> Self {
        Self { module: Arc::new(self.module.assume_in_bounds()) }
    }

    /// Looks up a path of keys in the module's DLTI attributes, and returns the value as MLIR text.
    /// A key is a string, or a type as it is written.
    pub fn dlti(&self, path: &[&str]) -> Option<String> {
        dlti::query_op(&self.module.root.attrs, path).map(ToString::to_string)
    }

    /// The first GPU in the module's `dlti.target_system_spec` whose name contains `name`, ignoring case.
    pub fn target(&self, name: &str) -> Result<Target> {
        let (root, name) = (&self.module.root, name.to_lowercase());
        let missing =
            || Err(Error::new(format!("the module's {} describes no such GPU: '{name}'", dlti::Table::System.name())));
        Target::declared(&root.attrs)
            .find_map(|(device_name, target)| device_name.to_lowercase().contains(&name).then_some(target))
            .unwrap_or_else(missing)
            .map_err(|error| error.at(root.span).within(&self.module.source))
    }

    /// The access pattern of each `vector.transfer_read` and `vector.transfer_write`, in the order of the text.
    pub fn transfers(&self) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        self.module.root.walk(&mut |op| {
            if matches!(op.kind, OpKind::TransferRead | OpKind::TransferWrite) {
                transfers.extend(Transfer::of(op, &self.module.values));
            }
        });
        transfers
    }

    fn with_module_index<T>(&self, work: impl FnOnce(&ModuleIndex) -> Result<T>) -> Result<T> {
        work(&ModuleIndex::new(&self.module)).map_err(|error| error.within(&self.module.source))
    }

    /// Checks that lanemap can run every kernel, then runs the entry in the interpreter with every check on.
    /// An error means that nothing could run. In a module that has no `@main` nothing runs, which
    /// [`Report::coverage_error`] reports.
    pub fn check(&self, options: &CheckOptions) -> Result<Report> {
        self.with_module_index(|module_index| {
            (0..module_index.kernels.len())
                .try_for_each(|kernel_index| passes::Kernel::new(module_index, kernel_index).map(drop))?;
            let device = Device::open(&DeviceOptions {
                choice: Choice::Interpreter,
                subgroup_size: options.subgroup_size,
                ..Default::default()
            })?;
            let entry = options.entry.as_deref().or(module_index.function("main").map(|_| "main"));
            let linked = entry.map(|entry| host::link(&device, module_index, entry, true)).transpose()?;
            device.replace_checker(Some(options.create_checker()));
            let fault = linked
                .and_then(|linked| block_on(host::run(&device, module_index, &linked, &mut std::io::sink())).err());
            options.cancel.check()?;
            let checker = device.replace_checker(None).unwrap_or_default();
            Ok(self.build_report(module_index, checker, fault, options.entry.is_none()))
        })
    }

    /// Launches the kernel `name` once with every check on, and reports all findings.
    ///
    /// `device` must be an interpreter, and own the buffers in `arguments`. The kernel writes them as in any launch,
    /// and a check that ends early invalidates them. [`CheckOptions::entry`] is ignored.
    ///
    /// ```
    /// use lanemap::check::FindingKind;
    /// use lanemap::{Device, Launch, Program};
    ///
    /// let program = Program::parse("race.mlir", "
    ///     gpu.module @kernels {
    ///       gpu.func @store_id(%result: memref<index>) kernel {
    ///         %id = gpu.thread_id x
    ///         memref.store %id, %result[] : memref<index>
    ///         gpu.return
    ///       }
    ///     }")?;
    /// let device = Device::interpreter();
    /// let result = device.zeros::<i64>(&[])?;
    /// let report = program.check_kernel("store_id", &device, Launch::threads(256), (&result,), &Default::default())?;
    /// assert_eq!(report.findings[0].kind, FindingKind::Race);
    /// # Ok::<(), lanemap::Error>(())
    /// ```
    pub fn check_kernel(
        &self,
        name: &str,
        device: &Device,
        launch: Launch,
        arguments: impl Arguments<Dynamic>,
        options: &CheckOptions,
    ) -> Result<Report> {
        let kernel = self.kernel(name)?;
        let subgroup_size = options.subgroup_size.lanes(None)?;
        let (checker, fault) = arguments.pass(|arguments| {
            device.launch_with_checker(&kernel, launch, arguments, options.create_checker(), subgroup_size)
        })?;
        options.cancel.check()?;
        Ok(self.build_report(&ModuleIndex::new(&self.module), checker, fault, false))
    }

    fn build_report(
        &self,
        module_index: &ModuleIndex,
        checker: Checker,
        fault: Option<Error>,
        is_default_entry: bool,
    ) -> Report {
        let coverage = Coverage::new(module_index, &checker);
        Report {
            unlaunched_kernels: coverage.list_unlaunched_kernels(),
            coverage_error: if is_default_entry { coverage.check_default_entry() } else { None },
            ..checker.report_with_trace(&self.module, fault)
        }
    }

    /// Returns the iterations of each unit, for each mapped loop in each launch.
    pub fn loop_maps(&self, subgroup_size: SubgroupSize) -> Result<Vec<LoopMap>> {
        self.with_module_index(|module_index| list_loop_maps(module_index, subgroup_size.lanes(None)?))
    }

    /// Runs a host function that takes no arguments, and writes what it prints to `out`.
    pub fn run(&self, entry: &str, device: &Device, out: &mut dyn Write) -> Result<()> {
        block_on(self.run_on(device, entry, out))
    }

    /// [`run`](Self::run) without blocking, as a browser requires, on a device that is opened for this run alone.
    pub async fn run_async(&self, entry: &str, options: &DeviceOptions, out: &mut dyn Write) -> Result<()> {
        let device = Device::open_async(options).await?;
        device.set_wait_mode(WaitMode::Yielding);
        self.run_on(&device, entry, out).await
    }

    async fn run_on(&self, device: &Device, entry: &str, out: &mut dyn Write) -> Result<()> {
        let (module_index, attach_source) =
            (ModuleIndex::new(&self.module), |error: Error| error.within(&self.module.source));
        let linked = host::link(device, &module_index, entry, false).map_err(attach_source)?;
        host::run(device, &module_index, &linked, out).await.map_err(attach_source)
    }

    /// The first `gpu.func` of this name that is marked as a kernel.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Kernel::find(&self.module, name)
    }

    /// Compiles the first `gpu.module` of this name to bytes that [`Binary::load`](crate::Binary::load) opens,
    /// in this release and in later ones. No device is opened.
    pub fn to_binary(&self, module: &str, options: &BinaryOptions) -> Result<Vec<u8>> {
        self.with_module_index(|module_index| {
            let found = module_index
                .symbols
                .all()
                .find(|(_, op)| op.kind == OpKind::GpuModule && op.get(attr::SYM_NAME) == Some(module));
            let missing = || Error::new(format!("{} has no gpu.module @{module}", self.module.source.name));
            BinaryWriter::new(module_index, options)?.write_binary(found.ok_or_else(missing)?.0)
        })
    }

    /// Opens the first `gpu.binary` of this name.
    pub fn binary(&self, name: &str) -> Result<Binary> {
        self.with_module_index(|module_index| {
            let found = module_index
                .symbols
                .all()
                .find(|(_, op)| op.kind == OpKind::GpuBinary && op.get(attr::SYM_NAME) == Some(name));
            let missing = || Error::new(format!("{} has no gpu.binary @{name}", self.module.source.name));
            ParsedBinary::from_op(found.ok_or_else(missing)?.1).map(Binary)
        })
    }

    /// Compiles every kernel to a shader. No device is opened.
    pub fn compile(&self, options: &CompileOptions) -> Result<Compiled> {
        self.with_module_index(|module_index| compile(module_index, options))
    }
}
