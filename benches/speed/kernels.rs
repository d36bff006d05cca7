//! The kernels that are compared. Inputs are small integers, so all results but the n-body accelerations are exact.

use lanemap::{Argument, Launch, SubgroupSize};

pub struct Case {
    pub mlir: &'static str,
    pub kernel: &'static str,
    pub wgsl: &'static str,
    pub launch: Launch,
    /// The number of launches before each wait.
    pub launches: usize,
    pub subgroup_size: SubgroupSize,
    pub scalars: Vec<Argument<'static>>,
    /// The WGSL's uniform words.
    pub parameters: Vec<u32>,
    /// Contents and shapes. The last is the output.
    pub buffers: Vec<(Vec<f32>, Vec<usize>)>,
    /// The output after one launch.
    pub expected: Vec<f32>,
    /// The maximum absolute error of an element.
    pub tolerance: f32,
    /// The WGSL's expected output, if it differs.
    pub expected_of_wgsl: Option<Vec<f32>>,
}

/// A case for the files `shaders/NAME.mlir` and `shaders/NAME.wgsl`.
macro_rules! case {
    ($name:literal, $launch:expr, $parameters:expr, $buffers:expr, $expected:expr) => {
        Case {
            mlir: include_str!(concat!("../../shaders/", $name, ".mlir")),
            kernel: $name,
            wgsl: include_str!(concat!("../../shaders/", $name, ".wgsl")),
            launch: $launch,
            launches: 1,
            subgroup_size: SubgroupSize::default(),
            scalars: Vec::new(),
            parameters: $parameters.into(),
            expected: $expected,
            tolerance: 0.0,
            expected_of_wgsl: None,
            buffers: $buffers.into(),
        }
    };
}

type CaseFactory = fn() -> Case;

pub const ALL: &[(&str, CaseFactory)] = &[
    ("tiny launch, 10,000 then one wait", || Case { launches: 10_000, ..saxpy(256) }),
    ("tiny launch and wait", || saxpy(256)),
    ("saxpy, 100,003", || saxpy(100_003)),
    ("saxpy, 16,000,000", || saxpy(16_000_000)),
    ("saxpy as mapped loops, 16,000,000", || Case {
        mlir: include_str!("../../shaders/saxpy_mapped.mlir"),
        ..saxpy(16_000_000)
    }),
    ("tiled matmul, 112³", || matmul(112)),
    ("tiled matmul, 512³", || matmul(512)),
    ("`vector.contract` matmul, 96³", || contract(96)),
    ("`vector.contract` matmul, 512³", || contract(512)),
    ("2-D transfer copy, 352²", || tile_copy(352)),
    ("2-D transfer copy, 4096²", || tile_copy(4096)),
    ("block sum, native subgroups", || Case { subgroup_size: SubgroupSize::Native, ..block_sum() }),
    ("block sum, 32 lanes", block_sum),
    ("block sum, 32 lanes, beside a tree in workgroup memory", || Case {
        wgsl: include_str!("../../shaders/block_sum_tree.wgsl"),
        ..block_sum()
    }),
    ("subgroup scan, native subgroups", || Case {
        subgroup_size: SubgroupSize::Native,
        ..scan(get_hardware_subgroup_size())
    }),
    ("subgroup scan, 32 lanes", || scan(32)),
    ("stencil, 301²", || stencil(301)),
    ("stencil, 2048²", || stencil(2048)),
    ("histogram, 100,003", || histogram(100_003)),
    ("histogram, 2²³", || histogram(1 << 23)),
    ("n-body, 768", || nbody(768)),
    ("n-body, 4096", || nbody(4096)),
];

fn generate_values(shape: &[usize], seed: u64) -> (Vec<f32>, Vec<usize>) {
    let mut random = fastrand::Rng::with_seed(seed);
    ((0..shape.iter().product()).map(|_| random.i8(-4..=4).into()).collect(), shape.into())
}

fn saxpy(n: usize) -> Case {
    let (x, y) = (generate_values(&[n], 1), generate_values(&[n], 2));
    let (launch, expected) = (
        Launch::new([n.div_ceil(256) as u32, 1, 1], [256, 1, 1]),
        x.0.iter().zip(&y.0).map(|(x, y)| 2.0 * x + y).collect(),
    );
    Case { scalars: vec![2.0.into()], ..case!("saxpy", launch, [2f32.to_bits(), n as u32], [x, y], expected) }
}

fn multiply(a: &[f32], b: &[f32], n: usize) -> Vec<f32> {
    (0..n * n).map(|index| (0..n).map(|k| a[index / n * n + k] * b[k * n + index % n]).sum()).collect()
}

fn matmul(n: usize) -> Case {
    let ([a, b, c], tiles) = ([1, 2, 3].map(|seed| generate_values(&[n, n], seed)), n as u32 / 16);
    case!("matmul", Launch::new([tiles, tiles, 1], [16, 16, 1]), [n as u32], [a, b, c], multiply(&a.0, &b.0, n))
}

/// Blocks of 8x8 threads, each with a 4x4 tile.
fn create_tile_launch(n: usize) -> Launch {
    Launch::new([n as u32 / 32, n as u32 / 32, 1], [8, 8, 1])
}

fn contract(n: usize) -> Case {
    let [a, b, c] = [1, 2, 3].map(|seed| generate_values(&[n, n], seed));
    case!("contract", create_tile_launch(n), [n as u32], [a, b, c], multiply(&a.0, &b.0, n))
}

fn tile_copy(n: usize) -> Case {
    let [from, to] = [1, 2].map(|seed| generate_values(&[n, n], seed));
    case!("tile_copy", create_tile_launch(n), [n as u32], [from, to], from.0.clone())
}

const BLOCKS: usize = 8192;
const BLOCKS_OF_256: Launch = Launch::new([BLOCKS as u32, 1, 1], [256, 1, 1]);

fn block_sum() -> Case {
    let (values, sums) = (generate_values(&[BLOCKS * 256], 1), generate_values(&[BLOCKS], 2));
    case!(
        "block_sum",
        BLOCKS_OF_256,
        [BLOCKS as u32],
        [values, sums],
        values.0.chunks(256).map(|block| block.iter().sum()).collect()
    )
}

fn get_hardware_subgroup_size() -> usize {
    lanemap::adapters().next().and_then(|adapter| adapter.target().subgroup_sizes).expect("the WGSL needs subgroups").0
        as usize
}

/// The WGSL scans a hardware subgroup, however many lanes lanemap's has.
fn scan(lanes: usize) -> Case {
    let [values, sums] = [1, 2].map(|seed| generate_values(&[BLOCKS * 256], seed));
    let scanned =
        |lanes: usize| (0..values.0.len()).map(|index| values.0[index - index % lanes..=index].iter().sum()).collect();
    let expected_of_wgsl = Some(scanned(get_hardware_subgroup_size()));
    Case { expected_of_wgsl, ..case!("scan", BLOCKS_OF_256, [BLOCKS as u32], [values, sums], scanned(lanes)) }
}

fn stencil(n: usize) -> Case {
    let [from, to] = [1, 2].map(|seed| generate_values(&[n, n], seed));
    let is_inner = |index: usize| [index / n, index % n].iter().all(|position| (1..n - 1).contains(position));
    let laplacian = |index: usize| {
        [index - 1, index + 1, index - n, index + n].iter().map(|&other| from.0[other] - from.0[index]).sum()
    };
    let expected = (0..n * n).map(|index| if is_inner(index) { laplacian(index) } else { to.0[index] }).collect();
    case!("stencil", Launch::covering([n, n], [16, 16]), [n as u32], [from, to], expected)
}

/// The buffers contain integers, bitcast to floats.
fn histogram(n: usize) -> Case {
    let (mut random, mut counts) = (fastrand::Rng::with_seed(1), [0; 256]);
    let values = (0..n).map(|_| random.u32(..1 << 20)).inspect(|value| counts[*value as usize % 256] += 1);
    let buffers = [(values.map(f32::from_bits).collect(), vec![n]), (vec![0.0; 256], vec![256])];
    case!("histogram", Launch::threads(n / 64), [n as u32], buffers, counts.map(f32::from_bits).into())
}

fn nbody(n: usize) -> Case {
    let [bodies, accelerations] = [1, 2].map(|seed| generate_values(&[n, 4], seed));
    let acceleration = |body: &[f32]| {
        bodies.0.chunks(4).fold([0.0; 4], |acceleration, other| {
            let offset = [other[0] - body[0], other[1] - body[1], other[2] - body[2], 0.0];
            let square = offset.iter().fold(1.0, |sum, part| sum + part * part);
            std::array::from_fn(|axis| acceleration[axis] + offset[axis] * other[3] / (square * square.sqrt()))
        })
    };
    let expected = bodies.0.chunks(4).flat_map(acceleration).collect();
    Case { tolerance: 1e-2, ..case!("nbody", Launch::threads(n), [n as u32], [bodies, accelerations], expected) }
}
