//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use lanemap::check::CheckOptions;
use lanemap::debug::{self, Instrumentation};
use lanemap::{Choice, Kernel, Language, Launch, SubgroupSize, Transform};

/// The end of a help page, from the arguments of each example.
macro_rules! examples {
    ($($arguments:literal),+ $(,)?) => { concat!("Examples:", $("\n  lanemap ", $arguments),+) };
}

/// Runs MLIR's GPU dialect on any GPU.
#[derive(Parser)]
#[command(
    version,
    after_help = examples!("run examples/masked-sum.mlir", "compile examples/masked-sum.mlir --emit spirv -o out")
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub instrumentation: InstrumentationFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Compiler debugging")]
pub struct InstrumentationFlags {
    /// Print the IR to standard error after these passes, or after `all`
    #[arg(long, global = true, value_name = "PASS", value_delimiter = ',')]
    pub print_ir_after: Vec<String>,
    /// Print the time that each pass took to standard error
    #[arg(long, global = true)]
    pub time_passes: bool,
    /// Verify the IR after each pass
    #[arg(long, global = true)]
    pub verify_each: bool,
}

impl InstrumentationFlags {
    pub fn enable(&self) -> lanemap::Result<()> {
        debug::enable_instrumentation(Instrumentation {
            print_ir_after: self.print_ir_after.clone(),
            time_passes: self.time_passes,
            verify_each: self.verify_each || Instrumentation::default().verify_each,
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Runs a host function, printing as mlir-runner does; or one kernel, on numbers and .npy files
    #[command(after_help = examples!(
        "run examples/masked-sum.mlir",
        "run examples/masked-sum.mlir --device interpreter",
        "run examples/masked-sum.mlir --device interpreter --target amd --hardware-subgroup-size 64",
        "run shaders/saxpy.mlir --kernel saxpy --grid 4 --block 256 --arg 2.0 x.npy y.npy --out results",
    ))]
    Run {
        #[command(flatten)]
        input: Input,
        /// The function to run
        #[arg(long, default_value = "main")]
        entry: String,
        #[command(flatten)]
        kernel: KernelFlags,
        /// gpu, interpreter, or part of an adapter's name [default: the best adapter, else the interpreter]
        #[arg(long, value_parser = parse_device_choice)]
        device: Option<Choice>,
        /// Run subgroup matrices on the adapter's cooperative matrices, without checking that they are correct and faster
        #[arg(long, conflicts_with = "profile")]
        cooperative_matrices: bool,
        /// Never use cooperative matrices, which are an experimental feature of wgpu
        #[arg(long, conflicts_with = "cooperative_matrices")]
        no_cooperative_matrices: bool,
        /// Compile for nvidia, amd, intel, apple, webgpu or the first GPU in a DLTI file, and run that in the interpreter
        #[arg(long, value_name = "NAME|FILE", conflicts_with_all = ["profile", "cooperative_matrices"])]
        target: Option<PathBuf>,
        /// The subgroup size of that target's hardware [default: the size nearest to 32]
        #[arg(long, value_name = "N", requires = "target")]
        hardware_subgroup_size: Option<u32>,
        #[command(flatten)]
        model: ModelFlags,
    },
    /// Writes a shader for each kernel, and a manifest of their bindings
    #[command(after_help = examples!(
        "compile shaders/saxpy.mlir --profile webgpu",
        "compile shaders/scan.mlir --emit spirv -o out",
    ))]
    Compile {
        #[command(flatten)]
        input: Input,
        /// The language of the shaders
        #[arg(long, default_value = "wgsl")]
        emit: Language,
        /// The directory to write to [default: the shaders' text goes to standard output]
        #[arg(short, long, value_name = "DIR", required_if_eq("emit", "spirv"))]
        out: Option<PathBuf>,
        /// nvidia, amd, intel, apple, webgpu, or a file with a DLTI system spec [default: any Vulkan 1.2 desktop GPU]
        #[arg(long, value_name = "NAME|FILE", conflicts_with = "profile")]
        target: Option<PathBuf>,
        /// Part of the name of a device in that file [default: the first GPU]
        #[arg(long, value_name = "NAME", requires = "target")]
        device: Option<String>,
        /// The block size, overriding those of launches and attributes
        #[arg(long, value_name = "X,Y,Z", value_parser = parse_sizes)]
        block: Option<[u32; 3]>,
        #[command(flatten)]
        model: ModelFlags,
    },
    /// Parses, verifies, runs passes and prints MLIR
    #[command(after_help = examples!(
        "opt examples/masked-sum.mlir --generic",
        "opt shaders/tile_copy.mlir --pass unroll-vectors=2x4",
    ))]
    Opt {
        #[command(flatten)]
        input: Input,
        /// Print every op in generic form
        #[arg(long)]
        generic: bool,
    },
    /// Runs a host function or one kernel in the interpreter, and reports races and undefined behaviour
    #[command(after_help = examples!(
        "check examples/masked-sum.mlir",
        "check examples/masked-sum.mlir --subgroup-size 16",
        "check shaders/saxpy.mlir --kernel saxpy --grid 4 --block 256 --arg 2.0 x.npy y.npy",
    ))]
    Check {
        #[command(flatten)]
        input: Input,
        /// The function to run [default: main, which must then launch every kernel]
        #[arg(long)]
        entry: Option<String>,
        #[command(flatten)]
        kernel: KernelFlags,
        /// Stop a run that has not ended after this many steps
        #[arg(long, value_name = "N", default_value_t = CheckOptions::STEPS)]
        steps: u64,
        #[command(flatten)]
        lanes: SubgroupFlags,
    },
    /// Prints which unit runs each iteration of each mapped loop
    #[command(after_help = examples!(
        "map examples/masked-sum.mlir",
        "map examples/masked-sum.mlir --svg > mapping.svg",
    ))]
    Map {
        #[command(flatten)]
        input: Input,
        /// Print JSON
        #[arg(long, conflicts_with = "svg")]
        json: bool,
        /// Print an SVG image
        #[arg(long)]
        svg: bool,
        #[command(flatten)]
        lanes: SubgroupFlags,
    },
    /// Lists adapters and what each can do
    #[command(after_help = examples!(
        "devices",
        "devices --dlti > here.mlir",
    ))]
    Devices {
        /// Print them as a module with a DLTI system spec, which `compile --target` reads
        #[arg(long)]
        dlti: bool,
    },
    /// Lists the types and ops that lanemap reads, as Markdown
    #[command(after_help = examples!(
        "ops | grep gpu.shuffle",
    ))]
    Ops,
    /// Prints a script with which a shell completes lanemap's commands and flags
    #[command(after_help = examples!(
        "completions bash > ~/.local/share/bash-completion/completions/lanemap",
        "completions fish > ~/.config/fish/completions/lanemap.fish",
    ))]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Input {
    /// An MLIR file, or - for standard input
    pub file: PathBuf,
    /// A pass to run first: map-parallel-loops, bubble-down-memory-space-casts, fold-transfer-views, unroll-vectors[=2x4] or gpu-module-to-binary[=FORMAT]
    #[arg(long = "pass", value_name = "PASS", value_parser = |name: &str| name.parse::<Transform>().map_err(|error| error.message().to_owned()))]
    pub passes: Vec<Transform>,
}

#[derive(Args)]
pub struct KernelFlags {
    /// Launch this gpu.func, in place of running a host function
    #[arg(long, value_name = "NAME", conflicts_with = "entry")]
    pub kernel: Option<String>,
    /// The blocks in its grid [default: known_grid_size, else one cluster]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_sizes, requires = "kernel")]
    grid: Option<[u32; 3]>,
    /// The threads in a block [default: known_block_size, else 1]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_sizes, requires = "kernel")]
    block: Option<[u32; 3]>,
    /// The blocks in a cluster [default: known_cluster_size, else 1]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_sizes, requires = "kernel")]
    cluster: Option<[u32; 3]>,
    /// The size of gpu.dynamic_shared_memory [default: 0]
    #[arg(long, value_name = "BYTES", requires = "kernel")]
    shared: Option<u32>,
    /// Its arguments in order: a number for each scalar, and a .npy file for each memref
    #[arg(long = "arg", value_name = "VALUE", num_args = 1.., allow_negative_numbers = true, requires = "kernel")]
    pub values: Vec<String>,
    /// Save each memref in this directory afterwards, as arg0.npy, arg1.npy and so on by its position
    #[arg(short, long, value_name = "DIR", requires = "kernel")]
    pub out: Option<PathBuf>,
}

impl KernelFlags {
    pub fn resolve_launch(&self, kernel: &Kernel) -> lanemap::Result<Launch> {
        let mut launch = kernel.resolve_launch(self.grid, self.block, self.cluster)?;
        launch.dynamic_shared_bytes = self.shared.unwrap_or(0);
        Ok(launch)
    }
}

/// The flags that select the device model that kernels are compiled for.
#[derive(Args)]
pub struct ModelFlags {
    /// Compile kernels for this kind of device
    #[arg(long)]
    pub profile: Option<Profile>,
    /// Omit the bounds checks of shaders; an access out of bounds is then undefined behaviour
    #[arg(long)]
    pub unsafe_no_bounds_checks: bool,
    #[command(flatten)]
    pub lanes: SubgroupFlags,
}

#[derive(Args)]
pub struct SubgroupFlags {
    /// The subgroup size: 4, 8, 16, 32, 64 or native [default: as the module says, or 32]
    #[arg(long, value_name = "N", value_parser = parse_subgroup_size)]
    subgroup_size: Option<SubgroupSize>,
}

impl SubgroupFlags {
    pub fn get_size(&self) -> SubgroupSize {
        self.subgroup_size.unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Profile {
    /// Core WebGPU: no optional feature, default limits, and kernels go through WGSL text
    Webgpu,
    /// As for a real GPU with the adapter's features: no pass or tuning for software adapters
    Hardware,
}

fn parse_device_choice(text: &str) -> Result<Choice, String> {
    Ok(match text {
        "gpu" => Choice::Gpu,
        "interpreter" => Choice::Interpreter,
        name => Choice::Named(name.into()),
    })
}

fn parse_subgroup_size(text: &str) -> Result<SubgroupSize, &'static str> {
    match text.parse() {
        Ok(lanes @ (4 | 8 | 16 | 32 | 64)) => Ok(SubgroupSize::Lanes(lanes)),
        _ if text == "native" => Ok(SubgroupSize::Native),
        _ => Err("expected 4, 8, 16, 32, 64 or native"),
    }
}

fn parse_sizes(text: &str) -> Result<[u32; 3], &'static str> {
    let sizes: Option<Vec<u32>> =
        text.split(',').map(|size| size.trim().parse().ok().filter(|&size| size > 0)).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3).ok_or("expected one to three positive sizes, as in 16,16")?;
    Ok([0, 1, 2].map(|dim| sizes.get(dim).copied().unwrap_or(1)))
}
