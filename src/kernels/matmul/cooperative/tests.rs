//! Each configuration, and the padding, on problems that are too small to select them.

use super::*;
use crate::api::{Buffer, Device};
use crate::backend::DeviceOptions;
use crate::kernels::matmul::epilogue::Convert;
use crate::kernels::matmul::launch::launch_plan;
use crate::kernels::matmul::plan::Plan;
use crate::target::Target;

fn open_target(target: Target) -> Device {
    Device::open(&DeviceOptions { target: Some(target), ..Default::default() }).unwrap()
}

fn get_element(operand: usize, outer: usize, k: usize) -> f32 {
    ((outer * 31 + k * (k + operand + 1)) % 19) as f32 - 9.0
}

fn create_operand(
    device: &Device,
    operand: usize,
    [outer, depth]: [usize; 2],
    is_depth_contiguous: bool,
) -> Buffer<f16> {
    let get_position =
        |index| if is_depth_contiguous { (index / depth, index % depth) } else { (index % outer, index / outer) };
    let positions = (0..outer * depth).map(get_position);
    let elements: Vec<f16> = positions.map(|(outer, k)| f16::from_f32(get_element(operand, outer, k))).collect();
    let buffer = device.buffer(&elements).unwrap();
    match is_depth_contiguous {
        true => buffer.reshape(&[1, 1, outer, depth]).unwrap(),
        false => buffer.reshape(&[1, 1, depth, outer]).unwrap().transposed(),
    }
}

/// Runs the problem that `transform` returns with `config`.
fn assert_product(
    device: &Device,
    config: CooperativeConfig,
    [rows, columns, depth]: [usize; 3],
    is_depth_contiguous: [bool; 2],
    transform: impl Fn(Problem) -> Problem,
) {
    let a = create_operand(device, A, [rows, depth], is_depth_contiguous[A]);
    let b = create_operand(device, B, [columns, depth], is_depth_contiguous[B]);
    let output = device.zeros::<f32>(&[1, 1, rows, columns]).unwrap();
    let problem = Problem { views: vec![a.view().clone(), b.view().clone(), output.view().clone()], is_sum: false };
    let workgroup_bytes = device.target().map_or(48 << 10, |target| target.workgroup_bytes as usize);
    let plan = Plan::Cooperative(config.fit_workgroup_memory(is_depth_contiguous, workgroup_bytes).unwrap());
    launch_plan::<f16>(&transform(problem), plan, false, &Convert::<f32>::new()).unwrap();
    let dot = |index| (0..depth).map(|k| get_element(A, index / columns, k) * get_element(B, index % columns, k)).sum();
    let expected: Vec<f32> = (0..rows * columns).map(dot).collect();
    assert!(output.read().unwrap() == expected, "{config:?} with {is_depth_contiguous:?} on {device:?}");
}

#[test]
fn each_config_matches_the_reference() {
    let device = open_target(Target::NVIDIA);
    let configs = [&LARGE_TILES[..], &MEDIUM_TILES, &[SHORT_TILES, NARROW_TILES]].concat();
    for (index, config) in configs.into_iter().enumerate() {
        let shape = [config.tile[0] - 8, config.tile[1] + 8, config.depth * 2 + 8];
        assert_product(&device, config, shape, [index % 2 == 0, index % 4 >= 2], |problem| problem);
    }
}

#[test]
fn the_checker_finds_no_race() {
    for buffer_count in [1, 2] {
        let config = CooperativeConfig { buffer_count, ..CooperativeConfig::new([32, 32], 16, [16, 32]) };
        assert_product(&Device::checker(), config, [24, 24, 40], [true, false], |problem| problem);
    }
}

#[test]
fn padded_operands_are_aligned_and_give_the_same_product() {
    let device = open_target(Target::NVIDIA);
    let pad = |problem| {
        let padded = pad_operands(&problem).unwrap();
        assert_eq!([A, B].map(|operand| padded.get_layout(operand).width), [8, 8]);
        padded
    };
    for is_depth_contiguous in [[true, false], [true, true], [false, false], [false, true]] {
        for shape in [[33, 45, 19], [40, 45, 24]] {
            assert_product(&device, MEDIUM_TILES[0], shape, is_depth_contiguous, pad);
        }
    }
}

/// This path lets `--skip matrices::cooperative` exclude the test on an adapter without cooperative matrices.
#[cfg(feature = "gpu")]
mod matrices {
    use super::*;
    use crate::backend::{Choice, Experimental};

    /// The tile is small because lavapipe takes about a second to compile each product.
    #[test]
    fn cooperative_product_matches_on_the_adapter() {
        // SAFETY: a bug in wgpu can affect only this test.
        let cooperative_matrices = unsafe { Experimental::allowed() };
        let options =
            DeviceOptions { choice: Choice::Gpu, as_hardware: true, cooperative_matrices, ..Default::default() };
        let device = Device::open(&options).unwrap();
        assert!(device.cooperative_matrix_side().is_some(), "{device:?} has no cooperative matrices");
        let config = CooperativeConfig::new([32, 32], 16, [16, 16]);
        assert_product(&device, config, [40, 24, 40], [true, false], |problem| problem);
    }
}
