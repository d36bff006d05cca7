//! Runs a case with lanemap's kernel library.

use lanemap::build::{Combine, Float, Number, Val};
use lanemap::half::f16;
use lanemap::kernels::{self, AttentionOptions};
use lanemap::{Buffer, Device, Result};

use crate::case::{BIN_COUNT, Case, EPSILON};

/// Checks the case's result, and returns the seconds that `time` gives for a closure that launches it.
pub fn run_case(device: &Device, case: &Case, time: impl Fn(&dyn Fn()) -> f64) -> Result<f64> {
    if case.is_f16 { run_case_as::<f16>(device, case, time) } else { run_case_as::<f32>(device, case, time) }
}

fn run_case_as<T: Float<Wide = f32>>(device: &Device, case: &Case, time: impl Fn(&dyn Fn()) -> f64) -> Result<f64> {
    let inputs = case.generate_inputs();
    let mut buffers = Vec::new();
    for (data, shape) in inputs.iter().zip(case.list_input_shapes()) {
        buffers.push(kernels::map(&device.buffer(data)?, Val::to::<T>)?.reshape(&shape)?);
    }
    let actual = launch_case(case, &buffers)?()?;
    case.check_result(&inputs, &actual).unwrap_or_else(|message| panic!("{message}"));
    Ok(time(&|| drop(launch_case(case, &buffers).unwrap())))
}

/// Reads the result of a launch as `f32`.
type ResultReader = Box<dyn FnOnce() -> Result<Vec<f32>>>;

fn create_reader<T: Number>(result: Buffer<T>) -> Result<ResultReader> {
    Ok(Box::new(move || kernels::map(&result, Val::to::<f32>)?.read()))
}

fn launch_case<T: Float<Wide = f32>>(case: &Case, inputs: &[Buffer<T>]) -> Result<ResultReader> {
    match (&*case.operation, inputs) {
        ("copy", [x]) => create_reader(kernels::map(x, |x| x)?),
        ("saxpy", [x, y]) => create_reader(kernels::zip((2f32, x, y), |(a, x, y)| a.to::<T>() * x + y)?),
        ("row-sums", [x]) => create_reader(kernels::reduce_axis(x, 1, Combine::Add)?),
        ("column-sums", [x]) => create_reader(kernels::reduce_axis(x, 0, Combine::Add)?),
        ("transpose", [x]) => create_reader(kernels::transpose(x)?),
        ("softmax", [x]) => create_reader(kernels::softmax(x)?),
        ("scan", [x]) => create_reader(kernels::scan(x, Combine::Add)?),
        ("sort", [x]) => create_reader(kernels::sort(x)?),
        ("histogram", [x]) => {
            create_reader(kernels::histogram(x, BIN_COUNT, |x| (x.to::<f32>() * BIN_COUNT as f32).to())?)
        }
        ("matmul", [a, b]) => create_reader(kernels::matmul(a, b)?),
        ("layer-norm", [x, weight, bias]) => create_reader(kernels::layer_norm(x, weight, bias, EPSILON)?),
        ("rms-norm", [x, weight]) => create_reader(kernels::rms_norm(x, weight, EPSILON)?),
        ("argmax", [x]) => create_reader(kernels::argmax(x, 1)?),
        ("top-k", [x]) => create_reader(kernels::top_k(x, case.sizes[2])?.0),
        ("compact", [x]) => {
            let compacted = kernels::compact_by(x, |x| x.to::<f32>().lt(0.5))?;
            Ok(Box::new(move || create_reader(compacted.into_exact()?)?()))
        }
        ("attention", [queries, keys, values]) => {
            let options = AttentionOptions { is_causal: true, ..Default::default() };
            create_reader(kernels::attention(queries, keys, values, options)?)
        }
        _ => panic!("{case} is not a case"),
    }
}
