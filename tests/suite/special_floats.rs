//! NaNs, infinities, signed zeros, subnormals, ties and overflow give the interpreter's results on the GPU.
//!
//! On Vulkan these ops are the hardware's own, so the tests check what lanemap assumes of the driver.

use std::fmt::Write;

use lanemap::{CompileOptions, Device, DeviceOptions, Language, Launch, Target};

use crate::{devices, parse};

/// A scalar type. Integers have no fraction.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    name: &'static str,
    bits: u32,
    fraction_bits: u32,
}

const F16: Format = Format { name: "f16", bits: 16, fraction_bits: 10 };
const BF16: Format = Format { name: "bf16", bits: 16, fraction_bits: 7 };
const F32: Format = Format { name: "f32", bits: 32, fraction_bits: 23 };
const F64: Format = Format { name: "f64", bits: 64, fraction_bits: 52 };
const I1: Format = Format { name: "i1", bits: 1, fraction_bits: 0 };
const I8: Format = Format { name: "i8", bits: 8, fraction_bits: 0 };
const I32: Format = Format { name: "i32", bits: 32, fraction_bits: 0 };

const EXTREMA: [&str; 4] = ["minimumf", "maximumf", "minnumf", "maxnumf"];
const BLOCK_SIZE: usize = 64;

impl Format {
    fn get_sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    fn get_infinity(self) -> u64 {
        self.get_sign_bit() - (1 << self.fraction_bits)
    }

    fn get_one(self) -> u64 {
        (self.get_infinity() >> 1) & self.get_infinity()
    }

    fn is_nan(self, bits: u64) -> bool {
        self.fraction_bits > 0 && bits & !self.get_sign_bit() > self.get_infinity()
    }

    /// Replaces a subnormal that a device may flush with a zero. No known device flushes f16.
    fn flush_subnormal(self, bits: u64) -> u64 {
        let may_flush = self.fraction_bits > 0 && self != F16 && bits & self.get_infinity() == 0;
        if may_flush { bits & self.get_sign_bit() } else { bits }
    }

    /// Zero, subnormals, ordinary numbers, infinity, and signalling and quiet NaNs, each with both signs.
    fn list_special_values(self) -> Vec<u64> {
        let (normal, one, infinity) = (1 << self.fraction_bits, self.get_one(), self.get_infinity());
        let numbers = [0, 1, normal - 1, normal, one - normal, one, one + 1, one + normal * 3 / 2, infinity - 1];
        let others = [infinity, infinity + 1, infinity + normal / 2, infinity + normal - 1];
        numbers.into_iter().chain(others).flat_map(|bits| [bits, bits | self.get_sign_bit()]).collect()
    }

    fn list_special_pairs(self) -> Vec<[u64; 2]> {
        let values = self.list_special_values();
        values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect()
    }
}

/// Ops that define `%result` from `%x` and `%y`. In `ops`, `$T` stands for the operands' type.
struct Case {
    ops: String,
    result: Format,
    /// Whether the result keeps subnormals and the payloads of NaNs.
    is_bitwise: bool,
}

fn create_case(result: Format, ops: impl Into<String>) -> Case {
    Case { ops: ops.into(), result, is_bitwise: false }
}

/// A kernel that writes one row of results for each case. Each scalar is stored in an `i64`.
fn generate_kernel(format: Format, cases: &[Case]) -> String {
    let mut text = String::from(
        "gpu.module @m { gpu.func @k(%operands: memref<?x2xi64>, %results: memref<?x?xi64>) kernel {
           %i = gpu.global_id x
           %true = arith.constant true\n",
    );
    let Format { name: ty, bits, .. } = format;
    let get_cast = |op, bits| if bits == 64 { "bitcast" } else { op };
    for (index, name) in ["x", "y"].into_iter().enumerate() {
        let truncate = get_cast("trunci", bits);
        text += &format!(
            "%{name}_index = arith.constant {index} : index
             %{name}_word = memref.load %operands[%i, %{name}_index] : memref<?x2xi64>
             %{name}_bits = arith.{truncate} %{name}_word : i64 to i{bits}
             %{name} = arith.bitcast %{name}_bits : i{bits} to {ty}\n"
        );
    }
    for (row, case) in cases.iter().enumerate() {
        let (ops, Format { name, bits, .. }) = (case.ops.replace("$T", ty), case.result);
        let extend = get_cast("extui", bits);
        writeln!(
            text,
            "scf.if %true {{
               {ops}
               %bits = arith.bitcast %result : {name} to i{bits}
               %word = arith.{extend} %bits : i{bits} to i64
               %row = arith.constant {row} : index
               memref.store %word, %results[%row, %i] : memref<?x?xi64>
             }}"
        )
        .unwrap();
    }
    text + "gpu.return } }"
}

/// The GPU's configurations, and the interpreter for a target with float controls and fused division.
fn open_devices() -> Vec<Device> {
    let options = DeviceOptions { target: Some(Target::NVIDIA), ..Default::default() };
    devices().into_iter().skip(1).chain([Device::open(&options).unwrap()]).collect()
}

fn assert_matches_interpreter(
    devices: &[Device],
    format: Format,
    cases: &[Case],
    operands: &[[u64; 2]],
    block_size: usize,
) {
    let thread_count = operands.len().next_multiple_of(block_size);
    let words: Vec<u64> = operands.iter().cycle().take(thread_count).flatten().copied().collect();
    let kernel = parse(&generate_kernel(format, cases)).kernel("k").unwrap();
    let run_kernel = |device: &Device, words: &[u64]| {
        let operands = device.buffer(words).unwrap().reshape(&[thread_count, 2]).unwrap();
        let results = device.zeros::<u64>(&[cases.len(), thread_count]).unwrap();
        device.launch(&kernel, Launch::covering([thread_count], [block_size as u32]), (&operands, &results)).unwrap();
        results.read().unwrap()
    };
    let flushed_words: Vec<u64> = words.iter().map(|&word| format.flush_subnormal(word)).collect();
    let [exact, flushed] = [&words, &flushed_words].map(|words| run_kernel(&Device::interpreter(), words));
    let mut failures = Vec::new();
    for (device_index, device) in devices.iter().enumerate() {
        let results = run_kernel(device, &words);
        for (row, Case { ops, result, is_bitwise }) in cases.iter().enumerate() {
            let describe_failure = |thread: usize| {
                let index = row * thread_count + thread;
                let (actual, expected) = (results[index], exact[index]);
                let is_equivalent = |expected: u64| {
                    result.flush_subnormal(actual) == result.flush_subnormal(expected)
                        || result.is_nan(actual) && result.is_nan(expected)
                };
                let is_right =
                    actual == expected || !is_bitwise && [expected, flushed[index]].into_iter().any(is_equivalent);
                let (operands, ty) = (&words[thread * 2..][..2], format.name);
                (!is_right).then(|| {
                    format!("device {device_index}, {ty} {operands:x?}: {actual:x}, expected {expected:x}, in {ops}")
                })
            };
            failures.extend((0..thread_count).filter_map(describe_failure).take(3));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn assert_special_pairs_match(formats: &[Format], list_cases: impl Fn(Format) -> Vec<Case>) {
    let devices = open_devices();
    for &format in formats {
        assert_matches_interpreter(&devices, format, &list_cases(format), &format.list_special_pairs(), BLOCK_SIZE);
    }
}

/// `op` applied to `%x` and a constant with these `bits`.
fn create_case_with_constant(format: Format, op: &str, bits: u64) -> Case {
    create_case(format, format!("%constant = arith.constant {bits:#x} : $T\n%result = arith.{op} %x, %constant : $T"))
}

#[test]
fn extrema_order_zeros_and_handle_nans() {
    assert_special_pairs_match(&[F16, BF16, F32, F64], |format| {
        let mut cases = Vec::new();
        for op in EXTREMA {
            cases.push(create_case(format, format!("%result = arith.{op} %x, %y : $T")));
            for bits in [0, format.get_sign_bit(), format.get_infinity()] {
                cases.push(create_case_with_constant(format, op, bits));
            }
        }
        for low in ["0.0", "-1.0"] {
            let bounds = format!("%low = arith.constant {low} : $T\n%high = arith.constant 1.0 : $T");
            cases.push(create_case(format, bounds + "\n%result = math.clampf %x to [%low, %high] : $T"));
        }
        for outer in EXTREMA {
            let inner = "%one = arith.constant 1.0 : $T\n%inner = arith.minimumf %x, %one : $T";
            cases.push(create_case(format, format!("{inner}\n%result = arith.{outer} %y, %inner : $T")));
        }
        cases
    });
}

#[test]
fn comparisons_are_ordered_or_unordered() {
    assert_special_pairs_match(&[F16, BF16, F32, F64], |format| {
        let predicates = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno".split(' ');
        let mut cases: Vec<Case> = predicates
            .map(|predicate| create_case(I1, format!("%result = arith.cmpf {predicate}, %x, %y : $T")))
            .collect();
        cases.push(create_case(I1, "%result = arith.cmpf une, %x, %x : $T"));
        cases.push(create_case(I1, "%result = math.isnan %x : $T"));
        // A driver must not turn these into a minimum or a maximum.
        for (predicate, rhs) in [("olt", "%y"), ("ugt", "%y"), ("ogt", "%zero"), ("uge", "%zero")] {
            let ops = format!(
                "%zero = arith.constant 0.0 : $T
                 %condition = arith.cmpf {predicate}, %x, {rhs} : $T
                 %result = arith.select %condition, %x, {rhs} : $T"
            );
            cases.push(create_case(format, ops));
        }
        cases
    });
}

#[test]
fn sign_ops_change_only_the_sign_bit() {
    assert_special_pairs_match(&[F16, BF16, F32, F64], |result| {
        let ops = ["arith.negf %x", "math.absf %x", "math.copysign %x, %y"];
        ops.map(|op| Case { ops: format!("%result = {op} : $T"), result, is_bitwise: true }).into()
    });
}

#[test]
fn arithmetic_is_not_folded_as_if_operands_were_finite() {
    assert_special_pairs_match(&[F16, BF16, F32], |format| {
        let ops = ["addf %x, %y", "subf %x, %y", "mulf %x, %y", "divf %x, %y", "subf %x, %x", "divf %x, %x"];
        let mut cases: Vec<Case> = ops.map(|op| create_case(format, format!("%result = arith.{op} : $T"))).into();
        for op in ["addf", "mulf"] {
            let constants = [0, format.get_sign_bit(), format.get_infinity()];
            cases.extend(constants.map(|bits| create_case_with_constant(format, op, bits)));
        }
        let negated_magnitude = "%magnitude = math.absf %x : $T\n%negated = arith.negf %magnitude : $T";
        cases.push(create_case(format, format!("{negated_magnitude}\n%result = arith.addf %negated, %y : $T")));
        for op in ["floor", "ceil", "trunc", "roundeven"] {
            cases.push(create_case(format, format!("%result = math.{op} %x : $T")));
        }
        cases
    });
}

/// For each exponent in `exponents`, the f32 values at and beside a tie in each position of the fraction.
fn list_ties(exponents: impl Iterator<Item = u64>) -> Vec<[u64; 2]> {
    let fractions = (7..23).flat_map(|bit| [1 << bit, 3 << bit, (1 << 23) - (1 << bit)]).chain([0]);
    let ties = exponents.flat_map(|exponent| fractions.clone().map(move |fraction| (exponent << 23) + fraction));
    let values = ties.flat_map(|bits| [bits - 1, bits, bits + 1]).flat_map(|bits| [bits, bits | F32.get_sign_bit()]);
    values.chain(F32.list_special_values()).map(|bits| [bits, 0]).collect()
}

#[test]
fn conversions_round_to_nearest_even_and_saturate() {
    let mut cases = Vec::new();
    for half @ Format { name, .. } in [F16, BF16] {
        cases.push(create_case(half, format!("%result = arith.truncf %x : f32 to {name}")));
        let truncate = format!("%half = arith.truncf %x : f32 to {name}");
        cases.push(create_case(F32, format!("{truncate}\n%result = arith.extf %half : {name} to f32")));
    }
    for op in ["fptosi", "fptoui"] {
        cases.extend([I8, I32].map(|to| create_case(to, format!("%result = arith.{op} %x : f32 to {}", to.name))));
    }
    for op in ["sitofp", "uitofp"] {
        cases
            .extend([F16, F32].map(|to| create_case(to, format!("%result = arith.{op} %x_bits : i32 to {}", to.name))));
    }
    // The subnormals of f16, 1, its largest numbers, the limits of `i32`, and the largest numbers of bf16.
    let exponents = [101, 102, 103, 104, 111, 112, 113, 126, 127, 142, 143, 157, 158, 159, 254];
    assert_matches_interpreter(&open_devices(), F32, &cases, &list_ties(exponents.into_iter()), BLOCK_SIZE);
}

/// Alone in its kernel, so that nothing else makes lanemap protect the truncation.
#[test]
fn truncation_survives_a_round_trip_through_memory() {
    let ops = "%slot = memref.alloca() : memref<f16>
               %half = arith.truncf %x : f32 to f16
               memref.store %half, %slot[] : memref<f16>
               %loaded = memref.load %slot[] : memref<f16>
               %result = arith.extf %loaded : f16 to f32";
    let operands = list_ties([127, 143].into_iter());
    assert_matches_interpreter(&open_devices(), F32, &[create_case(F32, ops)], &operands, BLOCK_SIZE);
}

#[test]
fn f16_arithmetic_is_rounded_correctly() {
    let mut random = fastrand::Rng::with_seed(1);
    let operands: Vec<[u64; 2]> = (0..8192).map(|_| [(); 2].map(|()| random.u64(..1 << 16))).collect();
    let cases = ["addf", "mulf", "divf"].map(|op| create_case(F16, format!("%result = arith.{op} %x, %y : f16")));
    assert_matches_interpreter(&open_devices(), F16, &cases, &operands, BLOCK_SIZE);
}

#[test]
fn f32_division_is_rounded_correctly() {
    let mut random = fastrand::Rng::with_seed(2);
    // Fractions that are nearly all ones or all zeros give the quotients that are closest to a tie.
    let mut generate_operand = || {
        let fraction = [random.u64(..1 << 23), random.u64(..4), (1 << 23) - 1 - random.u64(..4)][random.usize(..3)];
        u64::from(random.bool()) << 31 | random.u64(57..197) << 23 | fraction
    };
    let operands: Vec<[u64; 2]> = (0..8192).map(|_| [generate_operand(), generate_operand()]).collect();
    let cases =
        [create_case(F32, "%result = arith.divf %x, %y : f32"), create_case_with_constant(F32, "divf", 0x4040_0000)];
    assert_matches_interpreter(&open_devices(), F32, &cases, &operands, BLOCK_SIZE);
}

#[test]
fn roots_and_exponentials_are_exact_for_zeros_infinities_and_nans() {
    let values = F32.list_special_values().into_iter();
    let is_special = |bits: &u64| bits & !F32.get_sign_bit() == 0 || bits & F32.get_infinity() == F32.get_infinity();
    let operands: Vec<[u64; 2]> = values.filter(is_special).map(|bits| [bits, 0]).collect();
    let ops = ["sqrt", "rsqrt", "exp", "exp2", "tanh", "erf"];
    let cases = ops.map(|op| create_case(F32, format!("%result = math.{op} %x : f32")));
    assert_matches_interpreter(&open_devices(), F32, &cases, &operands, BLOCK_SIZE);
}

/// Each block has one special value in every thread, except for one thread that has another.
fn list_reduction_operands(format: Format, block_size: usize) -> Vec<[u64; 2]> {
    let magnitudes = [0, format.get_infinity(), format.get_infinity() + 1];
    let values: Vec<u64> = magnitudes.into_iter().flat_map(|bits| [bits, bits | format.get_sign_bit()]).collect();
    let pairs = values.iter().flat_map(|&common| values.iter().map(move |&single| (common, single)));
    let create_block = |(block, (common, single)): (usize, (u64, u64))| {
        (0..block_size).map(move |thread| [if thread == block * 31 % block_size { single } else { common }, 0])
    };
    pairs.enumerate().flat_map(create_block).collect()
}

/// The interpreter runs the same lowering of a reduction, so the reference is a loop over the block's operands.
#[test]
fn reductions_equal_a_loop_of_extrema() {
    let devices = open_devices();
    // A partial subgroup, and enough subgroups for a second subgroup reduction.
    for (format, block_size) in [(F32, 40), (F32, 288), (F16, 64), (BF16, 32), (F64, 64)] {
        let create_reduction_case = |op: &str| {
            let bits = format.bits;
            let truncate = if bits == 64 { "bitcast" } else { "trunci" };
            let ops = format!(
                "%reduced = gpu.all_reduce {op} %x uniform {{}} : ($T) -> $T
                 %block = gpu.block_id x
                 %size = gpu.block_dim x
                 %first = arith.muli %block, %size : index
                 %end = arith.addi %first, %size : index
                 %thread = gpu.thread_id x
                 %is_first = arith.cmpi eq, %thread, %x_index : index
                 %loop_end = arith.select %is_first, %end, %first : index
                 %reference = scf.for %j = %first to %loop_end step %y_index iter_args(%partial = %x) -> $T {{
                   %other_word = memref.load %operands[%j, %x_index] : memref<?x2xi64>
                   %other_bits = arith.{truncate} %other_word : i64 to i{bits}
                   %other = arith.bitcast %other_bits : i{bits} to $T
                   %next = arith.{op} %partial, %other : $T
                   scf.yield %next : $T
                 }}
                 %reduced_bits = arith.bitcast %reduced : $T to i{bits}
                 %reference_bits = arith.bitcast %reference : $T to i{bits}
                 %is_equal = arith.cmpi eq, %reduced_bits, %reference_bits : i{bits}
                 %is_reduced_nan = math.isnan %reduced : $T
                 %is_reference_nan = math.isnan %reference : $T
                 %are_nan = arith.andi %is_reduced_nan, %is_reference_nan : i1
                 %is_equivalent = arith.ori %is_equal, %are_nan : i1
                 %is_right = arith.select %is_first, %is_equivalent, %true : i1
                 cf.assert %is_right, \"{op} differs from the loop\"
                 %result = arith.select %true, %reduced, %reduced : $T"
            );
            create_case(format, ops)
        };
        let operands = list_reduction_operands(format, block_size);
        assert_matches_interpreter(&devices, format, &EXTREMA.map(create_reduction_case), &operands, block_size);
    }
}

#[test]
fn the_manifest_lists_float_controls_unless_the_target_lacks_them() {
    let program = parse(include_str!("../budgets/f32_to_f16.mlir"));
    let list_controls = |language, keys: &str| {
        let spec = format!(
            r#"module attributes {{dlti.target_system_spec = #dlti.target_system_spec<"gpu" =
                 #dlti.target_device_spec<"i16" = true, "f16" = true{keys}>>}} {{}}"#
        );
        let options = CompileOptions { language, target: parse(&spec).target("").unwrap(), ..Default::default() };
        let manifest: serde_json::Value = serde_json::from_str(&program.compile(&options).unwrap().manifest()).unwrap();
        let controls = manifest["kernels"][0].get("float_controls").cloned();
        let mut controls: Vec<String> = controls.map_or(Vec::new(), |list| serde_json::from_value(list).unwrap());
        controls.sort();
        controls
    };
    let expected = [
        "shaderDenormPreserveFloat16",
        "shaderRoundingModeRTEFloat16",
        "shaderRoundingModeRTEFloat32",
        "shaderSignedZeroInfNanPreserveFloat16",
        "shaderSignedZeroInfNanPreserveFloat32",
    ];
    assert_eq!(list_controls(Language::Spirv, ""), expected);
    assert_eq!(list_controls(Language::Spirv, r#", "lacks_f16_denorm_preserve" = true"#), expected[1..]);
    assert!(list_controls(Language::Spirv, r#", "lacks_float_controls" = true"#).is_empty());
    assert!(list_controls(Language::Wgsl, "").is_empty());
}
