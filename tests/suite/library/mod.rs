//! Each library kernel matches a plain Rust reference: with both tunings, on every device and in the checker.

mod attention;
mod elementwise;
mod histogram;
mod matmul;
mod rows;
mod scan;
mod selection;
mod sort;

use std::fmt::Debug;
use std::sync::LazyLock;

use lanemap::build::{Combine, Number};
use lanemap::half::f16;
use lanemap::kernels::{self, Tuning};
use lanemap::{Buffer, Device, Result, SubgroupSize};

use crate::configurations::{is_hardware_only, list_emulated_configurations};
use crate::{devices, devices_with};

/// Both tunings on the checker, on the GPU in the matching profile, and on core WebGPU. Tests share the devices, and
/// so the compiled kernels.
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    if is_hardware_only() {
        let [interpreter, .., hardware] = devices();
        return vec![interpreter, hardware];
    }
    let tuned = |tuning: Tuning| {
        let [_, software, webgpu, hardware] = devices();
        let gpu = if tuning == Tuning::GPU { hardware } else { software };
        [Device::checker(), gpu, webgpu].into_iter().inspect(move |device| tuning.apply(device))
    };
    [Tuning::GPU, Tuning::SOFTWARE].into_iter().flat_map(tuned).collect()
});

/// The interpreter for each built-in target at each of its hardware subgroup sizes.
static TARGET_DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    list_emulated_configurations().iter().map(|(_, options)| Device::open(options).unwrap()).collect()
});

/// Zero, one, primes, and lengths just above the elements per vector, thread, tile and block of either tuning.
const LENGTHS: [usize; 11] = [0, 1, 5, 33, 65, 129, 1021, 2049, 4097, 16385, 40_009];

/// Small integers, so that float results are exact in any order.
fn generate_values<T: From<i8>>(count: usize) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.i8(-4..=4).into()).collect()
}

fn upload<T: Number>(device: &Device, data: &[T], shape: &[usize]) -> Result<Buffer<T>> {
    device.buffer(data)?.reshape(shape)
}

#[track_caller]
fn assert_result_on_all_devices<T: Number + PartialEq + Debug>(
    expected: &[T],
    run: impl Fn(&Device) -> Result<Buffer<T>>,
) {
    assert_result_on(&DEVICES, expected, run);
}

#[track_caller]
fn assert_result_on_all_targets<T: Number + PartialEq + Debug>(
    expected: &[T],
    run: impl Fn(&Device) -> Result<Buffer<T>>,
) {
    assert_result_on(&TARGET_DEVICES, expected, run);
}

#[track_caller]
fn assert_result_on<T: Number + PartialEq + Debug>(
    devices: &[Device],
    expected: &[T],
    run: impl Fn(&Device) -> Result<Buffer<T>>,
) {
    for (device_index, device) in devices.iter().enumerate() {
        let actual = run(device)
            .and_then(|buffer| buffer.read())
            .unwrap_or_else(|error| panic!("device {device_index}, {device:?}: {error}"));
        let first_mismatch = actual.iter().zip(expected).position(|(actual, expected)| actual != expected);
        let mismatch = first_mismatch.map(|index| (index, actual[index], expected[index]));
        assert!(
            actual.len() == expected.len() && mismatch.is_none(),
            "device {device_index}, {device:?}, {} results: {mismatch:?}",
            expected.len()
        );
    }
}

#[test]
fn sums_and_scans_of_every_length() {
    for length in LENGTHS {
        let x = generate_values::<f32>(length);
        let prefix_sums = compute_scan(&[&[0.0], &x[..]].concat(), |a, b| a + b);
        assert_result_on_all_devices(&prefix_sums[length..], |device| {
            kernels::reduce(&device.buffer(&x)?, Combine::Add)
        });
        assert_result_on_all_devices(&prefix_sums[1..], |device| kernels::scan(&device.buffer(&x)?, Combine::Add));
        assert_result_on_all_devices(&prefix_sums[..length], |device| {
            kernels::exclusive_scan(&device.buffer(&x)?, Combine::Add)
        });
    }
}

fn compute_scan<T: Copy>(x: &[T], f: impl Fn(T, T) -> T) -> Vec<T> {
    let mut results = x.to_vec();
    (1..x.len()).for_each(|index| results[index] = f(results[index - 1], x[index]));
    results
}

#[test]
fn reductions_support_every_combining_kind() {
    fn assert_reduces<T: Number + PartialEq + Debug>(x: &[T], combine: Combine, f: fn(T, T) -> T) {
        assert_result_on_all_devices(&compute_scan(x, f)[x.len() - 1..], |device| {
            kernels::reduce(&device.buffer(x)?, combine)
        });
    }
    let mut random = fastrand::Rng::with_seed(1);
    let signed: Vec<i32> = (0..131).map(|_| random.i32(..) & !0x100 | 0x11).collect();
    let unsigned: Vec<u32> = bytemuck::cast_slice(&signed).to_vec();
    assert_reduces(&signed, Combine::Add, i32::wrapping_add);
    assert_reduces(&signed, Combine::Mul, i32::wrapping_mul);
    assert_reduces(&signed, Combine::Min, i32::min);
    assert_reduces(&signed, Combine::Max, i32::max);
    assert_reduces(&unsigned, Combine::Min, u32::min);
    assert_reduces(&unsigned, Combine::Max, u32::max);
    assert_reduces(&unsigned, Combine::And, |a, b| a & b);
    assert_reduces(&unsigned, Combine::Or, |a, b| a | b);
    assert_reduces(&unsigned, Combine::Xor, |a, b| a ^ b);
    let mut floats = generate_values::<f32>(131);
    assert_reduces(&floats, Combine::Minimum, f32::min);
    assert_reduces(&floats, Combine::Maximum, f32::max);
    floats[70] = f32::NAN;
    assert_reduces(&floats, Combine::Min, f32::min);
    assert_reduces(&floats, Combine::Max, f32::max);
    for combine in [Combine::Minimum, Combine::Maximum] {
        assert_result_on_all_devices(&[1u32], |device| {
            kernels::map(&kernels::reduce(&device.buffer(&floats)?, combine)?, |x| x.is_nan().to())
        });
    }
    assert_result_on_all_devices(&compute_scan(&signed, i32::max), |device| {
        kernels::scan(&device.buffer(&signed)?, Combine::Max)
    });
}

#[test]
fn narrow_and_wide_types() {
    let bytes = generate_values::<i8>(20_011);
    assert_result_on_all_devices(&compute_scan(&bytes, i8::wrapping_add), |device| {
        kernels::scan(&device.buffer(&bytes)?, Combine::Add)
    });
    assert_result_on_all_devices(&[i8::MAX], |device| kernels::reduce(&device.zeros::<i8>(&[0])?, Combine::Min));
    assert_result_on_all_devices(&[f16::from_f32(20_000.0)], |device| {
        kernels::reduce(&device.buffer(&[f16::ONE; 20_000])?, Combine::Add)
    });
    assert_result_on_all_devices(&[131i64 << 40], |device| {
        kernels::reduce(&device.buffer(&[1i64 << 40; 131])?, Combine::Add)
    });
}

#[test]
fn data_larger_than_a_binding_is_processed_in_chunks() -> Result<()> {
    let [_, _, device, _] = devices();
    Tuning::SOFTWARE.apply(&device);
    let length = device.target().unwrap().buffer_bytes as usize / 4 + 100_003;
    let ones = kernels::map(&device.zeros::<u32>(&[length])?, |x| x + 1)?;
    assert_eq!(kernels::reduce(&ones, Combine::Add)?.read()?, [length as u32]);
    assert!(kernels::scan(&ones, Combine::Add)?.read()?.into_iter().eq(1..=length as u32));
    let table = ones.slice(0, ..length / 3 * 3)?.reshape(&[length / 3, 3])?;
    assert_eq!(kernels::reduce_axis(&table, 0, Combine::Add)?.read()?, [length as u32 / 3; 3]);
    Ok(())
}

#[test]
fn misuse_is_an_error() -> Result<()> {
    let (x, other_device_buffer) = (DEVICES[0].zeros::<f32>(&[2, 3])?, DEVICES[1].zeros::<f32>(&[2, 3])?);
    for (result, expected) in [
        (kernels::matmul(&x, &x), "[2, 3] and [2, 3] cannot be multiplied"),
        (kernels::reduce(&x, Combine::And), "And combines integers"),
        (kernels::reduce_axis(&x, 2, Combine::Add), "no axis 2"),
        (kernels::zip((&x, &x.transposed()), |(a, b)| a + b), "cannot be broadcast"),
        (kernels::zip((&x, &other_device_buffer), |(a, b)| a + b), "different devices"),
        (kernels::transpose(&x.index(0, 0)?), "at least 2 axes"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.message().contains(expected)), "{result:?}");
    }
    Ok(())
}

#[test]
fn autotuning_is_stored_by_adapter_and_never_overwrites_an_unrelated_file() -> Result<()> {
    let ([_, gpu, _, _], directory) = (devices(), tempfile::tempdir().unwrap());
    let cache = directory.path().join("tuning.json");
    assert_eq!(kernels::autotune(&gpu, &cache)?, Tuning::of(&gpu));
    let mut choices: serde_json::Map<_, _> = serde_json::from_slice(&std::fs::read(&cache).unwrap()).unwrap();
    let (a, mut seen) = (generate_values::<f32>(256 * 256), Vec::new());
    for candidate in 0..3 {
        *choices.iter_mut().find(|(key, _)| key.contains(gpu.name())).unwrap().1 = vec![candidate; 3].into();
        std::fs::write(&cache, serde_json::to_vec(&choices).unwrap()).unwrap();
        let tuning = kernels::autotune(&gpu, &cache)?;
        assert!(!seen.contains(&tuning));
        seen.push(tuning);
        let square = upload(&gpu, &a, &[256, 256])?;
        assert_eq!(kernels::matmul(&square, &square)?.read()?, matmul::multiply(&a, &a, [256; 3]));
        assert_eq!(kernels::scan(&square, Combine::Add)?.read()?, compute_scan(&a, |a, b| a + b));
    }
    std::fs::write(&cache, "notes").unwrap();
    assert!(kernels::autotune(&gpu, &cache).is_err() && std::fs::read(&cache).unwrap() == b"notes");
    Ok(())
}
