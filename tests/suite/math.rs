//! Checks that the `math` ops on a GPU are within the error bounds that `docs/meaning.md` states.

use lanemap::{Device, Launch};

use crate::{devices, parse};

/// The greatest error for the operands `x` and `y`, in units in the last place.
type ErrorBound = fn(f64, f64) -> f64;

/// Each op, its number of operands, and its error bound.
const OPS: &[(&str, usize, ErrorBound)] = &[
    ("math.floor", 1, |_, _| 0.0),
    ("math.ceil", 1, |_, _| 0.0),
    ("math.trunc", 1, |_, _| 0.0),
    ("math.round", 1, |_, _| 0.0),
    ("math.roundeven", 1, |_, _| 0.0),
    ("arith.remf", 2, |_, _| 0.0),
    ("math.copysign", 2, |_, _| 0.0),
    ("math.sqrt", 1, |_, _| 4.0),
    ("math.rsqrt", 1, |_, _| 4.0),
    ("math.cbrt", 1, |_, _| 8.0),
    ("math.exp", 1, |_, _| 8.0),
    ("math.exp2", 1, |_, _| 8.0),
    ("math.expm1", 1, |_, _| 8.0),
    ("math.log", 1, |_, _| 8.0),
    ("math.log2", 1, |_, _| 8.0),
    ("math.log10", 1, |_, _| 8.0),
    ("math.log1p", 1, |_, _| 8.0),
    ("math.sin", 1, |_, _| 8.0),
    ("math.cos", 1, |_, _| 8.0),
    ("math.tan", 1, |_, _| 8.0),
    ("math.asin", 1, |_, _| 8.0),
    ("math.acos", 1, |_, _| 8.0),
    ("math.atan", 1, |_, _| 8.0),
    ("math.atan2", 2, |_, _| 8.0),
    ("math.sinh", 1, |_, _| 8.0),
    ("math.cosh", 1, |_, _| 8.0),
    ("math.tanh", 1, |_, _| 8.0),
    ("math.asinh", 1, |_, _| 8.0),
    ("math.acosh", 1, |_, _| 8.0),
    ("math.atanh", 1, |_, _| 8.0),
    ("math.erf", 1, |_, _| 8.0),
    ("math.erfc", 1, |x, _| 16.0 + x * x),
    ("math.powf", 2, |x, y| 16.0 + 4.0 * (y * x.abs().log2()).abs()),
];

const THREAD_COUNT: usize = 8192;

struct Format {
    name: &'static str,
    epsilon: f64,
    min_normal: f64,
}

const F32: Format = Format { name: "f32", epsilon: f32::EPSILON as f64, min_normal: f32::MIN_POSITIVE as f64 };
const F64: Format = Format { name: "f64", epsilon: f64::EPSILON, min_normal: f64::MIN_POSITIVE };

/// Every pair of special values, then numbers near 1 and of any magnitude. They are subnormal only if `with_subnormals`.
fn generate_operands(format: &Format, with_subnormals: bool) -> [Vec<f64>; 2] {
    let mut special =
        vec![0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 10.0, 88.5, 709.5, 1e30, std::f64::consts::PI, f64::INFINITY, f64::NAN];
    if with_subnormals {
        special.extend([format.epsilon, 0.3].map(|factor| factor * format.min_normal));
    }
    let special: Vec<f64> = special.into_iter().flat_map(|value| [value, -value]).collect();
    let (mut random, max_exponent) = (fastrand::Rng::with_seed(1), -format.min_normal.log2() as i32 - 1);
    let mut generate_number = |index: usize| {
        let spread = [1, 7, max_exponent][index % 3];
        (1.0 + random.f64()) * 2f64.powi(random.i32(-spread..spread)) * if random.bool() { 1.0 } else { -1.0 }
    };
    let special_pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y)));
    let random_pairs = (0..).map(|index| (generate_number(index), generate_number(index / 3)));
    <(Vec<_>, Vec<_>)>::into(special_pairs.chain(random_pairs).take(THREAD_COUNT).unzip())
}

fn evaluate_op(device: &Device, op: &str, arity: usize, ty: &str, operands: &[Vec<f64>; 2]) -> Vec<f64> {
    let (memref, arguments) = (format!("memref<?x{ty}>"), ["%x", "%y"][..arity].join(", "));
    let text = format!(
        "gpu.module @m {{ gpu.func @k(%xs: {memref}, %ys: {memref}) kernel {{
           %i = gpu.global_id x
           %x = memref.load %xs[%i] : {memref}
           %y = memref.load %ys[%i] : {memref}
           %z = {op} {arguments} : {ty}
           memref.store %z, %xs[%i] : {memref}
           gpu.return
         }} }}"
    );
    let (kernel, launch) = (parse(&text).kernel("k").unwrap(), Launch::covering([THREAD_COUNT], [64]));
    if ty == "f32" {
        let convert_to_f32 = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<_>>();
        let [xs, ys] = operands.each_ref().map(|values| device.buffer(&convert_to_f32(values)).unwrap());
        device.launch(&kernel, launch, (&xs, &ys)).unwrap();
        xs.read().unwrap().into_iter().map(f64::from).collect()
    } else {
        let [xs, ys] = operands.each_ref().map(|values| device.buffer(values).unwrap());
        device.launch(&kernel, launch, (&xs, &ys)).unwrap();
        xs.read().unwrap()
    }
}

/// Compares `device` with the interpreter, which uses `libm`.
fn assert_within_bounds(device: &Device, format: &Format) {
    // Native arithmetic may flush subnormals to zero, and emulated arithmetic must not.
    let keeps_subnormals = format.name == "f64" && !device.target().unwrap().f64;
    let (interpreter, operands) = (Device::interpreter(), generate_operands(format, keeps_subnormals));
    let mut failures = Vec::new();
    for &(op, arity, get_bound) in OPS {
        let [expected, actual] =
            [&interpreter, device].map(|device| evaluate_op(device, op, arity, format.name, &operands));
        let cases =
            (0..THREAD_COUNT).map(|index| (operands[0][index], operands[1][index], expected[index], actual[index]));
        let is_within_bound = |&(x, y, expected, actual): &(f64, f64, f64, f64)| {
            let ulp = expected.abs().max(format.min_normal).log2().floor().exp2() * format.epsilon;
            let may_flush = !keeps_subnormals && expected.abs() < format.min_normal * 2.0;
            let tolerance = (get_bound(x, y) * ulp).max(if may_flush { format.min_normal * 2.0 } else { 0.0 });
            let is_close =
                (expected - actual).abs() <= tolerance && expected.is_sign_negative() == actual.is_sign_negative();
            expected.is_nan() && actual.is_nan()
                || expected.to_bits() == actual.to_bits()
                || expected.is_finite() && is_close
        };
        let describe_failure =
            |(x, y, expected, actual)| format!("{op}({x:e}, {y:e}) is {actual:e}, expected {expected:e}");
        failures.extend(cases.filter(|case| !is_within_bound(case)).take(3).map(describe_failure));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn f32_ops_are_within_bounds() {
    let [_, gpu, webgpu, _] = devices();
    assert_within_bounds(&gpu, &F32);
    assert_within_bounds(&webgpu, &F32);
}

#[test]
fn f64_ops_are_within_bounds() {
    let [_, gpu, ..] = devices();
    assert_within_bounds(&gpu, &F64);
}

#[test]
fn f64_ops_are_within_bounds_when_emulated() {
    let [_, _, webgpu, _] = devices();
    assert_within_bounds(&webgpu, &F64);
}
