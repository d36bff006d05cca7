//! The ways in which CubeCL can run each case: the strategies of its libraries, and the kernels in `kernels.rs`.

use cubecl::ir::ElemType;
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::{TensorHandle, copy_into};
use cubek_matmul::definition::{MatmulElems, MatmulGlobalElems};
use cubek_matmul::multi_level::Strategy as MultiLevel;
use cubek_matmul::strategy::Strategy;
use cubek_reduce::components::instructions::ReduceOperationConfig;
use cubek_reduce::launch::{ReduceDtypes, ReduceStrategy, RoutineStrategy, VectorizationStrategy};
use cubek_reduce::routines::BlueprintStrategy::Inferred;
use cubek_reduce::routines::{cube::CubeStrategy, plane::PlaneStrategy, unit::UnitStrategy};
use cubek_std::InputBinding;
use half::f16;

use crate::case::Case;
use crate::kernels;

pub struct Variant<'a> {
    pub name: String,
    /// Takes the output.
    pub launch: Box<dyn Fn(&Handle) -> Result<(), String> + 'a>,
}

fn create_variant<'a>(name: impl ToString, launch: impl Fn(&Handle) -> Result<(), String> + 'a) -> Variant<'a> {
    Variant { name: name.to_string(), launch: Box::new(launch) }
}

pub fn bind_array(handle: &Handle, length: usize) -> BufferArg {
    // SAFETY: every caller gives the number of floats that the handle was made with.
    unsafe { BufferArg::from_raw_parts(handle.clone(), length) }
}

fn bind_tensor(handle: &Handle, shape: &[usize], element: ElemType) -> TensorBinding {
    TensorHandle::new_contiguous(shape.to_vec(), handle.clone(), element).binding()
}

pub fn has_variants(case: &Case) -> bool {
    match (&*case.operation, &case.sizes[..]) {
        ("matmul", _) => true,
        _ if case.is_f16 => false,
        ("saxpy", &[length]) => length.is_multiple_of(4 * 256 * 256),
        ("softmax", &[rows, columns]) => columns.is_multiple_of(256) && rows < 1 << 16,
        (operation, _) => ["row-sums", "column-sums", "argmax", "transpose"].contains(&operation),
    }
}

pub fn list_variants<'a>(client: &'a Client, case: &Case, inputs: &'a [Handle]) -> Vec<Variant<'a>> {
    let float = f32::elem_type_native();
    match (&*case.operation, &case.sizes[..], inputs) {
        ("saxpy", &[length], [x, y]) => {
            vec![create_variant("saxpy", move |output| launch_saxpy(client, [x, y, output], length))]
        }
        ("row-sums", &[1, length], [x]) => list_whole_sums(client, x, length),
        ("row-sums", &[rows, columns], [x]) => {
            list_reductions(client, x, [rows, columns], 1, ReduceOperationConfig::Sum)
        }
        ("column-sums", &[rows, columns], [x]) => {
            list_reductions(client, x, [rows, columns], 0, ReduceOperationConfig::Sum)
        }
        ("argmax", &[rows, columns], [x]) => {
            list_reductions(client, x, [rows, columns], 1, ReduceOperationConfig::ArgMax)
        }
        ("transpose", &[rows, columns], [x]) => vec![create_variant("copy_into", move |output| {
            let transposed = TensorHandle::new(x.clone(), vec![columns, rows], vec![1, columns], float);
            copy_into(client, transposed.binding(), bind_tensor(output, &[columns, rows], float), float);
            Ok(())
        })],
        ("softmax", &[rows, columns], [x]) => [1, 4]
            .map(|width| {
                create_variant(width, move |output| launch_softmax(client, [x, output], [rows, columns], width))
            })
            .into(),
        ("matmul", &[batches, rows, depth, columns], [a, b]) => {
            let element = if case.is_f16 { f16::elem_type_native() } else { float };
            let multiply = move |strategy: &Strategy, output: &Handle| {
                let a = InputBinding::new(bind_tensor(a, &[batches, rows, depth], element), element);
                let b = InputBinding::new(bind_tensor(b, &[batches, depth, columns], element), element);
                let output = bind_tensor(output, &[batches, rows, columns], element);
                let mut types =
                    MatmulElems::from_globals(&MatmulGlobalElems { lhs: element, rhs: element, out: element });
                cubek_matmul::launch::launch_ref(strategy, client, a, b, output, &mut types)
                    .map_err(|error| error.to_string())
            };
            let strategies = list_matmul_strategies(case.is_f16, rows == 1 || columns == 1).into_iter();
            strategies
                .map(|strategy| create_variant(strategy.to_string(), move |output| multiply(&strategy, output)))
                .collect()
        }
        _ => panic!("CubeCL has no variant for {case}"),
    }
}

fn list_matmul_strategies(is_f16: bool, has_vector: bool) -> Vec<Strategy> {
    let strategies = if has_vector {
        vec![
            MultiLevel::SimpleVecMat(Default::default()),
            MultiLevel::GemvUnitPerpendicular(Default::default()),
            MultiLevel::Gemm(Default::default()),
        ]
    } else if is_f16 {
        vec![
            MultiLevel::DoubleCyclicCmma(Default::default()),
            MultiLevel::OrderedDoubleCmma(Default::default()),
            MultiLevel::SpecializedCyclicCmma(Default::default()),
        ]
    } else {
        vec![MultiLevel::SimpleUnit(Default::default()), MultiLevel::DoubleUnit(Default::default())]
    };
    let tiled = (is_f16 && !has_vector).then(|| cubek_matmul::tiled::Strategy::Cmma(Default::default()).into());
    strategies.into_iter().map(Strategy::from).chain(tiled).chain([Strategy::Auto]).collect()
}

fn launch_saxpy(client: &Client, handles: [&Handle; 3], length: usize) -> Result<(), String> {
    let [x, y, output] = handles.map(|handle| bind_array(handle, length));
    let grid = CubeCount::Static(256, (length / 4 / 256 / 256) as u32, 1);
    // SAFETY: the grid covers the arrays exactly.
    unsafe { kernels::saxpy::launch_unchecked(client, grid, CubeDim::new_1d(256), 4, x, y, output) };
    Ok(())
}

fn launch_softmax(
    client: &Client,
    handles: [&Handle; 2],
    [rows, columns]: [usize; 2],
    width: usize,
) -> Result<(), String> {
    let [x, output] = handles.map(|handle| bind_array(handle, rows * columns));
    let lanes = client.properties().hardware.plane_size_min;
    let (grid, block) = (CubeCount::Static(rows as u32, 1, 1), CubeDim::new_1d(lanes));
    // SAFETY: each cube stays within its row.
    unsafe {
        kernels::softmax::launch_unchecked(client, grid, block, width, x, output, columns / width, lanes as usize)
    };
    Ok(())
}

fn list_routines() -> [(&'static str, RoutineStrategy); 3] {
    [
        ("unit", RoutineStrategy::Unit(Inferred(UnitStrategy))),
        ("plane", RoutineStrategy::Plane(Inferred(PlaneStrategy { independent: true }))),
        ("cube", RoutineStrategy::Cube(Inferred(CubeStrategy { use_planes: true }))),
    ]
}

fn launch_reduction(
    client: &Client,
    [input, output]: [&Handle; 2],
    shape: [usize; 2],
    axis: usize,
    routine: &RoutineStrategy,
    operation: ReduceOperationConfig,
) -> Result<(), String> {
    let float = f32::elem_type_native();
    let output_element =
        if matches!(operation, ReduceOperationConfig::ArgMax) { u32::elem_type_native() } else { float };
    let mut output_shape = shape;
    output_shape[axis] = 1;
    let strategy = ReduceStrategy {
        routine: routine.clone(),
        vectorization: VectorizationStrategy { parallel_output_vectorization: false },
        autotune_level: cubecl::config::autotune::AutotuneLevel::Full,
    };
    let types = ReduceDtypes { input: float, output: output_element, accumulation: float };
    let (input, output) = (bind_tensor(input, &shape, float), bind_tensor(output, &output_shape, output_element));
    cubek_reduce::reduce(client, input, output, axis, strategy, operation, types).map_err(|error| error.to_string())
}

fn list_reductions<'a>(
    client: &'a Client,
    input: &'a Handle,
    shape: [usize; 2],
    axis: usize,
    operation: ReduceOperationConfig,
) -> Vec<Variant<'a>> {
    let create_reduction = |(name, routine)| {
        create_variant(name, move |output| launch_reduction(client, [input, output], shape, axis, &routine, operation))
    };
    list_routines().map(create_reduction).into()
}

/// One reduction along a single row would leave the device idle, so these take two steps.
fn list_whole_sums<'a>(client: &'a Client, input: &'a Handle, length: usize) -> Vec<Variant<'a>> {
    let mut variants = Vec::new();
    for rows in [1024, 4096, 16_384].into_iter().filter(|&rows| length.is_multiple_of(rows)) {
        for (name, routine) in list_routines() {
            let partial_sums = client.empty(rows * size_of::<f32>());
            variants.push(create_variant(format!("{name}, {rows} rows"), move |output| {
                let sum_rows =
                    |handles, shape| launch_reduction(client, handles, shape, 1, &routine, ReduceOperationConfig::Sum);
                sum_rows([input, &partial_sums], [rows, length / rows])?;
                sum_rows([&partial_sums, output], [1, rows])
            }));
        }
    }
    variants
}
