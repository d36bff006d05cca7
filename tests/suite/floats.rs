//! Float results match the interpreter bit for bit wherever `docs/meaning.md` allows no difference.

use std::fmt::Write;

use half::bf16;
use lanemap::build::Combine;
use lanemap::{CompileOptions, Device, Language, Launch, kernels};

use crate::{devices, parse, seeds};

const THREAD_COUNT: usize = 4096;

/// A float type, the integer type of its width, and the bits of its fraction.
type Format = (&'static str, &'static str, u32);
const F16: Format = ("f16", "i16", 10);
const BF16: Format = ("bf16", "i16", 7);
const F32: Format = ("f32", "i32", 23);
const F64: Format = ("f64", "i64", 52);

/// Runs `body` in each thread. It reads `%word0` and `%word1` and defines `%result`, all of type `i64`.
fn run_kernel(device: &Device, body: &str, inputs: &[Vec<u64>; 2]) -> lanemap::Result<Vec<u64>> {
    let text = format!(
        "gpu.module @m {{ gpu.func @k(%first: memref<?xi64>, %second: memref<?xi64>) kernel {{
           %i = gpu.global_id x
           %word0 = memref.load %first[%i] : memref<?xi64>
           %word1 = memref.load %second[%i] : memref<?xi64>
           {body}
           memref.store %result, %first[%i] : memref<?xi64>
           gpu.return
         }} }}"
    );
    let (first, second) = (device.buffer(&inputs[0])?, device.buffer(&inputs[1])?);
    device.launch(&parse(&text).kernel("k")?, Launch::covering([inputs[0].len()], [64]), (&first, &second))?;
    first.read()
}

/// Surrounds ops that compute `%last` from `%v0` and `%v1` with the conversions from and to words.
fn wrap_float_ops((float, integer, _): Format, ops: &str) -> String {
    let convert = |op: &str| if integer == "i64" { "bitcast".to_owned() } else { op.to_owned() };
    let (truncate, extend) = (convert("trunci"), convert("extui"));
    format!(
        "%bits0 = arith.{truncate} %word0 : i64 to {integer}
         %bits1 = arith.{truncate} %word1 : i64 to {integer}
         %v0 = arith.bitcast %bits0 : {integer} to {float}
         %v1 = arith.bitcast %bits1 : {integer} to {float}
         {ops}
         %bits = arith.bitcast %last : {float} to {integer}
         %result = arith.{extend} %bits : {integer} to i64"
    )
}

fn count_exponent_bits((_, integer, fraction_bits): Format) -> u32 {
    integer[1..].parse::<u32>().unwrap() - 1 - fraction_bits
}

/// Numbers whose exponents are at most `spread` from that of 1. Half have short fractions, so that results tie.
fn generate_floats(random: &mut fastrand::Rng, format: Format, spread: u64) -> Vec<u64> {
    let (fraction_bits, exponent_bits) = (format.2, count_exponent_bits(format));
    let bias = (1 << (exponent_bits - 1)) - 1;
    let generate = |_| {
        let dropped_bits = if random.bool() { random.u32(..=fraction_bits) } else { 0 };
        let fraction = random.u64(..1 << fraction_bits) >> dropped_bits << dropped_bits;
        let exponent = random.u64(bias - spread..=bias + spread);
        (u64::from(random.bool()) << exponent_bits | exponent) << fraction_bits | fraction
    };
    (0..THREAD_COUNT).map(generate).collect()
}

/// Asserts that each GPU configuration gives the interpreter's bits, except that any NaN matches any other, and that a
/// subnormal result may be flushed unless it is an emulated f64.
fn assert_matches_interpreter(devices: &[Device], format: Format, body: &str, inputs: &[Vec<u64>; 2]) {
    let expected = run_kernel(&devices[0], body, inputs).unwrap();
    let infinity = ((1 << count_exponent_bits(format)) - 1) << format.2;
    let get_magnitude = |bits: u64| bits & (infinity | ((1 << format.2) - 1));
    for (device_index, device) in devices.iter().enumerate().skip(1) {
        let may_flush = format != F64 || device.target().unwrap().f64;
        let results = run_kernel(device, body, inputs).unwrap();
        for (thread, (actual, &expected)) in results.into_iter().zip(&expected).enumerate() {
            let are_nan = get_magnitude(actual).min(get_magnitude(expected)) > infinity;
            let are_subnormal = get_magnitude(actual).max(get_magnitude(expected)) <= 1 << format.2;
            let operands = [inputs[0][thread], inputs[1][thread]];
            assert!(
                actual == expected || are_nan || may_flush && are_subnormal,
                "device {device_index} gives {actual:#x}, expected {expected:#x}, for {operands:#x?} in\n{body}"
            );
        }
    }
}

/// Sums, differences, products and quotients that reuse their operands, so that a driver could cancel or regroup them.
/// No product feeds a sum, which a device may fuse. Products stay near 1, so that nothing is subnormal.
fn generate_expression(random: &mut fastrand::Rng, (float, _, fraction_bits): Format) -> String {
    let rounding_offset = 3u64 << (fraction_bits - 1);
    let mut text = format!("%v2 = arith.constant {rounding_offset}.0 : {float}\n%v3 = arith.constant 0.3 : {float}\n");
    let (mut terms, mut product) = (vec![0, 1, 2, 3], random.usize(..2));
    for value in 4..12 {
        let (op, left, right) = if value < 9 {
            let previous = *terms.last().unwrap();
            let mut operands = [previous, terms[random.usize(..terms.len())]];
            random.shuffle(&mut operands);
            terms.push(value);
            (["addf", "subf"][random.usize(..2)], operands[0], operands[1])
        } else {
            let left = std::mem::replace(&mut product, value);
            (["mulf", "divf"][random.usize(..2)], left, [0, 1, 3][random.usize(..3)])
        };
        writeln!(text, "%v{value} = arith.{op} %v{left}, %v{right} : {float}").unwrap();
    }
    let last = ["mulf %v8, %v11", "divf %v8, %v11", "maximumf %v8, %v11"][random.usize(..3)];
    text + &format!("%last = arith.{last} : {float}")
}

#[test]
fn random_expressions_are_not_regrouped() {
    let devices = devices();
    for (seed, format) in seeds(24).zip([F32, F16, F32, F64, F32, BF16].into_iter().cycle()) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let spread = if format == F16 { 1 } else { 12 };
        let inputs = [(); 2].map(|()| generate_floats(random, format, spread));
        let body = wrap_float_ops(format, &generate_expression(random, format));
        assert_matches_interpreter(&devices, format, &body, &inputs);
    }
}

#[test]
fn sums_in_loops_and_through_memory_are_not_regrouped() {
    let (devices, random) = (devices(), &mut fastrand::Rng::with_seed(1));
    for format @ (float, ..) in [F16, F32, F64] {
        let ops = format!(
            "%c0 = arith.constant 0 : index
             %c1 = arith.constant 1 : index
             %c8 = arith.constant 8 : index
             %sum = scf.for %step = %c0 to %c8 step %c1 iter_args(%old = %v0) -> {float} {{
               %new = arith.addf %old, %v1 : {float}
               scf.yield %new : {float}
             }}
             %slot = memref.alloca() : memref<{float}>
             %larger = arith.addf %sum, %v0 : {float}
             memref.store %larger, %slot[] : memref<{float}>
             %loaded = memref.load %slot[] : memref<{float}>
             %last = arith.subf %loaded, %v0 : {float}"
        );
        let inputs = [(); 2].map(|()| generate_floats(random, format, 4));
        assert_matches_interpreter(&devices, format, &wrap_float_ops(format, &ops), &inputs);
    }
}

#[test]
fn division_is_rounded_correctly() {
    let (devices, random) = (devices(), &mut fastrand::Rng::with_seed(2));
    for format @ (float, _, fraction_bits) in [F16, BF16, F32, F64] {
        let exponent_bits = count_exponent_bits(format);
        let (one, infinity) = [exponent_bits - 1, exponent_bits].map(|bits| ((1 << bits) - 1) << fraction_bits).into();
        let special = [0, 1 << fraction_bits, one - 1, one, one + 1, infinity - 1, infinity, infinity + 1];
        for spread in [2, (1 << (exponent_bits - 1)) - 2] {
            let mut inputs = [(); 2].map(|()| generate_floats(random, format, spread));
            for index in 0..special.len().pow(2) {
                (inputs[0][index], inputs[1][index]) = (special[index / special.len()], special[index % special.len()]);
            }
            let body = wrap_float_ops(format, &format!("%last = arith.divf %v0, %v1 : {float}"));
            assert_matches_interpreter(&devices, format, &body, &inputs);
        }
    }
}

#[test]
fn integers_are_rounded_once_to_bf16() {
    // Each is just above a tie, by less than the precision of f32.
    let above_ties = (25..63).map(|exponent| ((1u64 << exponent) + (1 << (exponent - 8)) + 1, exponent));
    let (mut magnitudes, exponents): (Vec<u64>, Vec<i32>) = above_ties.unzip();
    let rounded_up = exponents.iter().map(|&exponent| bf16::from_f64(2f64.powi(exponent) * (1.0 + 1.0 / 128.0)));
    let expected: Vec<u64> = rounded_up.map(|number| number.to_bits().into()).collect();
    let random = &mut fastrand::Rng::with_seed(3);
    magnitudes.resize_with(THREAD_COUNT, || random.u64(..) >> random.u32(..64));
    let negatives = magnitudes.iter().map(|magnitude| magnitude.wrapping_neg()).collect();
    let (devices, inputs) = (devices(), [magnitudes, negatives]);
    for (op, source, integer) in [("sitofp", "%word0", "i64"), ("sitofp", "%word1", "i64"), ("uitofp", "%word1", "i64")]
        .into_iter()
        .chain([("sitofp", "%low", "i32"), ("uitofp", "%low", "i32")])
    {
        let ops = format!("%low = arith.trunci %word1 : i64 to i32\n%last = arith.{op} {source} : {integer} to bf16");
        let body = wrap_float_ops(BF16, &ops);
        assert_matches_interpreter(&devices, BF16, &body, &inputs);
        if source == "%word0" {
            assert_eq!(run_kernel(&devices[0], &body, &inputs).unwrap()[..expected.len()], expected);
        }
    }
}

#[test]
fn f64_is_rounded_once_to_f16_and_bf16() {
    let (devices, random) = (devices(), &mut fastrand::Rng::with_seed(4));
    let near_ties = generate_floats(random, F64, 12).into_iter().map(|bits| bits + random.u64(..3) - 1).collect();
    let inputs = [near_ties, vec![0; THREAD_COUNT]];
    for format @ (float, ..) in [F16, BF16] {
        let ops = format!("%wide = arith.bitcast %word0 : i64 to f64\n%last = arith.truncf %wide : f64 to {float}");
        assert_matches_interpreter(&devices, format, &wrap_float_ops(format, &ops), &inputs);
    }
}

/// Every pair of special values, then numbers near 1, near the subnormal range, and of any magnitude.
fn generate_f64_operands() -> [Vec<u64>; 2] {
    let random = &mut fastrand::Rng::with_seed(5);
    let special = [0.0, f64::from_bits(1), f64::MIN_POSITIVE, 0.5, 1.0, 2.5, 2f64.powi(31), 2f64.powi(63), f64::MAX];
    let special = special.into_iter().chain([f64::INFINITY, f64::NAN]);
    let special: Vec<u64> = special.flat_map(|value| [value, -value]).map(f64::to_bits).collect();
    [1, special.len()].map(|stride| {
        let [narrow, medium, wide] = [2, 64, 1023].map(|spread| generate_floats(random, F64, spread));
        let choose_operand = |index: usize| match index / stride.min(4) % 4 {
            _ if index < special.len().pow(2) => special[index / stride % special.len()],
            0 => narrow[index],
            1 => narrow[index] - (1021 << 52),
            2 => medium[index],
            _ => wide[index],
        };
        (0..THREAD_COUNT).map(choose_operand).collect()
    })
}

#[test]
fn emulated_f64_arithmetic_is_exact() {
    let ([interpreter, _, webgpu, _], inputs) = (devices(), generate_f64_operands());
    let binary_ops = ["addf", "subf", "mulf", "divf", "remf", "minimumf", "maxnumf"];
    let other_cases = [
        "%last = math.sqrt %v0 : f64",
        "%last = math.fma %v0, %v1, %v0 : f64",
        "%last = arith.divf %v0, %v0 : f64",
        // The product is not fused, so this is its rounding error.
        "%product = arith.mulf %v0, %v1 : f64
         %negated = arith.negf %product : f64
         %last = math.fma %v0, %v1, %negated : f64",
        "%product = arith.mulf %v0, %v1 : f64
         %last = arith.addf %product, %v1 : f64",
        "%is_less = arith.cmpf ult, %v0, %v1 : f64
         %last = arith.select %is_less, %v0, %v1 : f64",
    ];
    let cases = binary_ops.map(|op| format!("%last = arith.{op} %v0, %v1 : f64"));
    let devices = [interpreter, webgpu];
    for ops in cases.iter().map(String::as_str).chain(other_cases) {
        assert_matches_interpreter(&devices, F64, &wrap_float_ops(F64, ops), &inputs);
    }
}

#[test]
fn emulated_f64_conversions_are_exact() {
    let ([interpreter, _, webgpu, _], inputs) = (devices(), generate_f64_operands());
    let devices = [interpreter, webgpu];
    let integer_round_trips = [("s", "i64"), ("u", "i64"), ("s", "i32"), ("u", "i32"), ("s", "i8"), ("u", "i40")]
        .map(|(sign, ty)| [format!("fpto{sign}i %v0"), format!("{sign}itofp"), ty.into()]);
    let float_round_trips = ["to_nearest_even", "to_nearest_away", "toward_zero", "upward", "downward"]
        .map(|mode| [format!("truncf %v0 {mode}"), "extf".into(), "f32".into()]);
    for [narrow, widen, ty] in integer_round_trips.into_iter().chain(float_round_trips) {
        let ops = format!("%narrow = arith.{narrow} : f64 to {ty}\n%last = arith.{widen} %narrow : {ty} to f64");
        assert_matches_interpreter(&devices, F64, &wrap_float_ops(F64, &ops), &inputs);
    }
    let rounded_integer = wrap_float_ops(F64, "%last = arith.sitofp %word0 : i64 to f64");
    assert_matches_interpreter(&devices, F64, &rounded_integer, &inputs);
}

#[test]
fn library_kernels_compute_with_emulated_f64() -> lanemap::Result<()> {
    let [_, _, webgpu, _] = devices();
    // These integers and their sums are exact in f64, and not in f32.
    let values: Vec<f64> = (0..35).map(|index| f64::from((1 << 24) + 1 - 2 * index)).collect();
    let buffer = webgpu.buffer(&values)?;
    assert_eq!(kernels::reduce(&buffer, Combine::Add)?.read()?, [values.iter().sum::<f64>()]);
    assert!(kernels::sort(&buffer)?.read()?.iter().eq(values.iter().rev()));
    let product = kernels::matmul(&buffer.reshape(&[5, 7])?, &webgpu.buffer(&[3.0; 7])?.reshape(&[7, 1])?)?;
    assert!(product.read()?.into_iter().eq(values.chunks(7).map(|row| 3.0 * row.iter().sum::<f64>())));
    let exponentials: Vec<f64> = values.iter().map(|value| (value - values[0]).exp()).collect();
    for (actual, exponential) in kernels::softmax(&buffer)?.read()?.into_iter().zip(&exponentials) {
        let expected = exponential / exponentials.iter().sum::<f64>();
        assert!((actual / expected - 1.0).abs() < 1e-14, "softmax gives {actual}, expected {expected}");
    }
    Ok(())
}

#[test]
fn languages_without_f64_emulate_it() {
    let program = parse(
        "gpu.module @m { gpu.func @k(%out: memref<f64>, %x: f64) kernel {
           %square = arith.mulf %x, %x : f64
           %cube = arith.mulf %square, %x : f64
           memref.store %cube, %out[] : memref<f64>
           gpu.return
         } }",
    );
    for language in [Language::Msl, Language::Hlsl] {
        let compiled =
            program.compile(&CompileOptions { language, block: Some([1; 3]), ..Default::default() }).unwrap();
        let code = String::from_utf8_lossy(&compiled.shaders[0].code);
        // One definition and two calls.
        let mention_count = ["multiply_f64(", "multiply_f64_("].map(|name| code.matches(name).count());
        assert!(mention_count.iter().sum::<usize>() == 3 && !code.contains("double"), "{code}");
    }
}
