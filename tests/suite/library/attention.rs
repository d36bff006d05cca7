//! Fused attention matches a reference in `f64`.

use lanemap::build::Float;
use lanemap::half::{bf16, f16};
use lanemap::kernels::{self, AttentionOptions, Tuning};
use lanemap::{Buffer, Device, DeviceOptions, Result, Target};

use super::{DEVICES, TARGET_DEVICES, upload};

trait Element: Float<Wide = f32> + Into<f64> {
    const TOLERANCE: f64;

    fn from_f32(value: f32) -> Self;

    fn to_f64(self) -> f64 {
        self.into()
    }
}

macro_rules! elements {
    ($($ty:ty: $tolerance:literal $convert:expr;)+) => {$(
        impl Element for $ty {
            const TOLERANCE: f64 = $tolerance;

            fn from_f32(value: f32) -> Self {
                $convert(value)
            }
        }
    )+};
}

elements! {
    f32: 2e-5 f32::from;
    f16: 2e-3 f16::from_f32;
    bf16: 5e-3 bf16::from_f32;
}

#[derive(Clone, Copy, Debug)]
struct Case {
    batch: usize,
    heads: usize,
    key_heads: usize,
    query_count: usize,
    key_count: usize,
    head_size: usize,
    value_size: usize,
    options: AttentionOptions,
}

const CAUSAL: AttentionOptions = AttentionOptions { scale: None, is_causal: true };
const UNMASKED: AttentionOptions = AttentionOptions { scale: Some(-0.7), is_causal: false };
const DECODE: Case = Case {
    batch: 2,
    heads: 6,
    key_heads: 2,
    query_count: 1,
    key_count: 301,
    head_size: 16,
    value_size: 16,
    options: CAUSAL,
};
const PREFILL: Case = Case { batch: 1, heads: 2, key_heads: 1, query_count: 67, key_count: 75, ..DECODE };

/// The queries, keys and values.
type Inputs<T> = [Vec<T>; 3];

impl Case {
    fn list_shapes(self) -> [[usize; 4]; 3] {
        [
            [self.batch, self.heads, self.query_count, self.head_size],
            [self.batch, self.key_heads, self.key_count, self.head_size],
            [self.batch, self.key_heads, self.key_count, self.value_size],
        ]
    }

    fn generate_inputs<T: Element>(self) -> Inputs<T> {
        let mut random = fastrand::Rng::with_seed(self.key_count as u64);
        self.list_shapes()
            .map(|shape| (0..shape.iter().product()).map(|_| T::from_f32(2.0 * random.f32() - 1.0)).collect())
    }

    fn upload_inputs<T: Element>(self, device: &Device, inputs: &Inputs<T>) -> [Buffer<T>; 3] {
        [0, 1, 2].map(|index| upload(device, &inputs[index], &self.list_shapes()[index]).unwrap())
    }

    fn compute_reference<T: Element>(self, [queries, keys, values]: &Inputs<T>) -> Vec<f64> {
        let scale = self.options.scale.map_or((self.head_size as f64).powf(-0.5), f64::from);
        let mut output = Vec::new();
        for (row, query) in queries.chunks(self.head_size).enumerate() {
            let first_key = row / self.query_count / (self.heads / self.key_heads) * self.key_count;
            let masked_count = if self.options.is_causal { self.query_count - 1 - row % self.query_count } else { 0 };
            let keys = keys.chunks(self.head_size).skip(first_key).take(self.key_count.saturating_sub(masked_count));
            let compute_score =
                |key: &[T]| scale * query.iter().zip(key).map(|(&q, &k)| q.to_f64() * k.to_f64()).sum::<f64>();
            let scores: Vec<f64> = keys.map(compute_score).collect();
            let maximum = scores.iter().copied().fold(f64::MIN, f64::max);
            let sum: f64 = scores.iter().map(|score| (score - maximum).exp()).sum();
            let mut result = vec![0.0; self.value_size];
            for (score, value) in scores.iter().zip(values.chunks(self.value_size).skip(first_key)) {
                result
                    .iter_mut()
                    .zip(value)
                    .for_each(|(result, &v)| *result += (score - maximum).exp() / sum * v.to_f64());
            }
            output.extend(result);
        }
        output
    }

    #[track_caller]
    fn assert_output<T: Element>(self, expected: &[f64], device: &Device, output: Result<Buffer<T>>) {
        let actual =
            output.and_then(|output| output.read()).unwrap_or_else(|error| panic!("{device:?}, {self:?}: {error}"));
        assert_eq!(actual.len(), expected.len());
        for (index, (actual, &expected)) in actual.into_iter().map(T::to_f64).zip(expected).enumerate() {
            let is_close =
                (actual - expected).abs() < T::TOLERANCE || actual == expected || actual.is_nan() && expected.is_nan();
            assert!(is_close, "{device:?}, {self:?}: element {index} is {actual}, expected {expected}");
        }
    }

    #[track_caller]
    fn check_inputs<T: Element>(self, devices: &[Device], inputs: &Inputs<T>) {
        let expected = self.compute_reference(inputs);
        for device in devices {
            let [queries, keys, values] = self.upload_inputs(device, inputs);
            self.assert_output(&expected, device, kernels::attention(&queries, &keys, &values, self.options));
        }
    }

    #[track_caller]
    fn check<T: Element>(self, devices: &[Device]) {
        self.check_inputs(devices, &self.generate_inputs::<T>());
    }
}

/// The checker with each tuning, which compiles no shader.
fn create_checkers() -> [Device; 2] {
    let devices = [Device::checker(), Device::checker()];
    Tuning::GPU.apply(&devices[0]);
    devices
}

#[test]
fn decode_and_prefill_on_all_devices() {
    for case in [DECODE, PREFILL] {
        case.check::<f32>(&DEVICES);
        Case { options: UNMASKED, ..case }.check::<f32>(&DEVICES);
    }
    let [_, software, _, hardware] = crate::devices();
    DECODE.check::<f16>(&[software]);
    PREFILL.check::<bf16>(&[hardware]);
}

#[test]
fn decode_and_prefill_on_all_targets() {
    for case in [Case { batch: 1, key_count: 150, ..DECODE }, PREFILL] {
        case.check::<f16>(&TARGET_DEVICES);
        Case { head_size: 10, value_size: 7, options: UNMASKED, ..case }.check::<bf16>(&TARGET_DEVICES);
    }
}

#[test]
fn large_tiles() {
    let case = Case { batch: 3, heads: 4, key_heads: 2, query_count: 343, key_count: 37, options: UNMASKED, ..PREFILL };
    let targets =
        [Target::NVIDIA, Target::WEBGPU].map(|target| DeviceOptions { target: Some(target), ..Default::default() });
    case.check::<f16>(&targets.map(|options| Device::open(&options).unwrap()));
    let [.., hardware] = crate::devices();
    Tuning::GPU.without_autotuning().apply(&hardware);
    Case { key_count: 350, options: CAUSAL, ..case }.check::<f32>(&[hardware]);
}

#[test]
fn head_sizes_and_row_counts() {
    let webgpu = Device::open(&DeviceOptions { target: Some(Target::WEBGPU), ..Default::default() }).unwrap();
    let devices = [&create_checkers()[..], &[webgpu]].concat();
    for (head_size, value_size, query_count) in
        [(1, 1, 2), (5, 3, 19), (80, 80, 1), (80, 40, 9), (256, 256, 4), (256, 256, 9), (520, 300, 1)]
    {
        Case { head_size, value_size, query_count, key_count: 21, ..PREFILL }.check::<f32>(&devices);
    }
}

#[test]
fn splits_and_lengths() {
    for (batch, query_count, key_count) in [(1, 1, 1), (1, 5, 2), (1, 70, 3), (1, 1, 2500), (1, 9, 600), (520, 1, 3)] {
        Case { batch, query_count, key_count, head_size: 4, value_size: 4, ..PREFILL }.check::<f32>(&create_checkers());
    }
    Case { key_count: 0, ..DECODE }.check::<f32>(&DEVICES);
    Case { query_count: 0, ..DECODE }.check::<f32>(&DEVICES);
}

/// On cooperative matrices, only a steep rise of the maximum scales the earlier results.
#[test]
fn scores_that_keep_growing() {
    let mut inputs = PREFILL.generate_inputs::<f16>();
    for (index, element) in inputs[1].iter_mut().enumerate() {
        *element *= f16::from_f32((index / PREFILL.head_size) as f32 / 2.0);
    }
    PREFILL.check_inputs(&TARGET_DEVICES, &inputs);
    PREFILL.check_inputs(&create_checkers(), &inputs);
}

#[test]
fn nan_and_infinities() {
    for case in [DECODE, PREFILL] {
        for special in [f32::NAN, f32::INFINITY] {
            // The score of key 40 is NaN, plus infinity or minus infinity, depending on the query.
            let mut inputs = case.generate_inputs::<f32>();
            inputs[1][40 * case.head_size] = special;
            case.check_inputs(&DEVICES, &inputs);
        }
        let mut inputs = case.generate_inputs::<f32>();
        *inputs[2].last_mut().unwrap() = f32::INFINITY;
        Case { options: UNMASKED, ..case }.check_inputs(&DEVICES, &inputs);
    }
}

#[test]
fn a_cache_is_read_in_place_as_it_grows() -> Result<()> {
    for device in DEVICES.iter() {
        // The cache is laid out as [batch, position, head, column], and its unused part is NaN.
        let cache =
            upload(device, &vec![f32::NAN; 2 * 2 * 9 * 2 * 16], &[2, 2, 9, 2, 16])?.permute(&[0, 1, 3, 2, 4])?;
        let full_case = Case { key_count: 5, ..DECODE };
        let [queries, keys, values] = full_case.upload_inputs(device, &full_case.generate_inputs::<f32>());
        for position in 0..full_case.key_count {
            for (index, source) in [&keys, &values].into_iter().enumerate() {
                kernels::map_into(&cache.index(0, index)?.index(2, position)?, &source.index(2, position)?, |x| x)?;
            }
            let (case, used) = (Case { key_count: position + 1, ..full_case }, cache.slice(3, ..=position)?);
            let inputs = [queries.read()?, keys.slice(2, ..=position)?.read()?, values.slice(2, ..=position)?.read()?];
            let output = kernels::attention(&queries, &used.index(0, 0)?, &used.index(0, 1)?, case.options);
            case.assert_output(&case.compute_reference(&inputs), device, output);
        }
    }
    Ok(())
}

#[test]
fn a_growing_cache_compiles_nothing() -> Result<()> {
    // The interpreter for a target specializes each pipeline at once, and a GPU starts with general ones.
    let [.., hardware] = crate::devices();
    for device in [Device::open(&DeviceOptions { target: Some(Target::NVIDIA), ..Default::default() })?, hardware] {
        let (queries, cache) = (device.zeros::<f32>(&[2, 1, 4])?, device.zeros(&[1, 2000, 4])?);
        let count_pipelines_after = |key_count: usize| {
            let keys = cache.slice(1, ..key_count)?;
            kernels::attention(&queries, &keys, &keys, CAUSAL)?.read().map(|_| device.count_pipelines())
        };
        let expected = count_pipelines_after(1)?;
        for key_count in [2, 5, 128, 513, 1025, 2000] {
            assert_eq!(count_pipelines_after(key_count)?, expected, "{device:?}, {key_count} keys");
        }
    }
    Ok(())
}

#[test]
fn batch_axes_broadcast_and_views_have_any_strides() -> Result<()> {
    let case = Case { batch: 6, key_count: 11, ..DECODE };
    for device in create_checkers() {
        let [queries, keys, values] = case.upload_inputs(&device, &case.generate_inputs::<f32>());
        let queries = queries.reshape(&[2, 3, 6, 1, 16])?;
        let keys = kernels::transpose(&keys.slice(0, ..3)?)?.transposed();
        for values in [values.reshape(&[2, 3, 2, 11, 16])?, values.index(0, 0)?] {
            let shape = [2, 3, 2, 11, 16];
            let inputs = [queries.read()?, keys.broadcast(&shape)?.read()?, values.broadcast(&shape)?.read()?];
            let output = kernels::attention(&queries, &keys, &values, case.options);
            case.assert_output(&case.compute_reference(&inputs), &device, output);
        }
    }
    Ok(())
}

#[test]
fn inputs_larger_than_a_binding() {
    let mut target = Target::WEBGPU;
    target.buffer_bytes = 16 << 10;
    let device = Device::open(&DeviceOptions { target: Some(target), ..Default::default() }).unwrap();
    Case { key_count: 200, ..DECODE }.check::<f32>(&[device]);
}

#[test]
fn wrong_shapes_are_errors() {
    let device = Device::interpreter();
    let cases: [([&[usize]; 3], &str); 5] = [
        ([&[3, 4], &[1, 3, 4], &[1, 3, 4]], "the queries have shape [3, 4]"),
        ([&[1, 3, 4], &[1, 3, 5], &[1, 3, 4]], "the queries have 4 and the keys have 5"),
        ([&[1, 3, 4], &[1, 3, 4], &[1, 2, 4]], "a value for each key"),
        ([&[3, 3, 4], &[2, 3, 4], &[2, 3, 4]], "3, is not a multiple of the number of key heads, 2"),
        ([&[2, 1, 3, 4], &[3, 1, 3, 4], &[3, 1, 3, 4]], "cannot be broadcast"),
    ];
    for (shapes, expected) in cases {
        let [queries, keys, values] = shapes.map(|shape| device.zeros::<f32>(shape).unwrap());
        let error = kernels::attention(&queries, &keys, &values, CAUSAL).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
