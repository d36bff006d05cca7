//! Tests of what the public functions cannot show: each autotuning candidate, and the number of kernels.

use std::cell::RefCell;
use std::collections::HashSet;

use half::f16;

use super::epilogue::Convert;
use super::launch::{create_variant, launch_plan};
use super::plan::*;
use super::problem::Problem;
use crate::api::{Buffer, Device};
use crate::backend::{Choice, DeviceOptions};
use crate::build::Number;
use crate::diagnostic::Result;
use crate::kernels::Tuning;
use crate::target::Target;

fn visit_problem<T: Number>([a, b, output]: [&Buffer<T>; 3], visit: &dyn Fn(Problem) -> Result<()>) -> Result<()> {
    Problem::visit_all(vec![a.view().clone(), b.view().transposed(), output.view().clone()], visit)
}

#[test]
fn every_tile_shape_computes_the_product() -> Result<()> {
    let open_target = |target| {
        Device::open(&DeviceOptions { choice: Choice::Interpreter, target: Some(target), ..Default::default() })
    };
    let devices = [(Device::checker(), 48 << 10), (open_target(Target::WEBGPU)?, 16 << 10)];
    let other_tiles = [TINY_TILES, NARROW_TILES, WIDE_ELEMENT_TILES];
    for (index, config) in
        [&other_tiles[..], &SHORT_TILES, &MEDIUM_TILES, &LARGE_TILES].concat().into_iter().enumerate()
    {
        // Each edge of the tile is partial. Every other shape has aligned rows.
        let shortfall = if index % 2 == 0 { 4 } else { 3 };
        let [rows, columns, depth] = [config.tile[0], config.tile[1], 3 * config.depth].map(|size| size - shortfall);
        let generate = |count: usize| (0..count).map(|index| (index * 7 % 11) as f32 - 5.0).collect::<Vec<_>>();
        let (a, b) = (generate(rows * depth), generate(depth * columns));
        let sum =
            |index: usize| (0..depth).map(|k| a[index / columns * depth + k] * b[k * columns + index % columns]).sum();
        let expected: Vec<f32> = (0..rows * columns).map(sum).collect();
        for (device, workgroup_bytes) in &devices {
            let plan = Plan::Tiled(config.fit_workgroup_memory(size_of::<f32>(), *workgroup_bytes));
            let (a, b) = (device.buffer(&a)?.reshape(&[rows, depth])?, device.buffer(&b)?.reshape(&[depth, columns])?);
            let output = device.zeros(&[rows, columns])?;
            visit_problem([&a, &b, &output], &|problem| {
                launch_plan::<f32>(&problem, plan, false, &Convert::<f32>::new())
            })?;
            assert!(output.read()? == expected, "{plan:?} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn attention_over_a_growing_cache_needs_two_kernels() -> Result<()> {
    let device = Device::interpreter();
    let (cache, query) = (device.zeros::<f16>(&[8, 512, 64])?, device.zeros(&[8, 1, 64])?);
    for tuning in [Tuning::GPU, Tuning::SOFTWARE] {
        let kernel_keys = RefCell::new(HashSet::new());
        let add_kernel_key = |problem: Problem| {
            let (plan, is_small) = (list_plans::<f16>(&problem, tuning)[0], is_small(&problem, tuning.matmul));
            assert!(!should_transpose(&problem, tuning.matmul));
            kernel_keys
                .borrow_mut()
                .insert((plan, create_variant(&problem, plan.get_geometry::<f16>(), is_small, &[])));
            Ok(())
        };
        for length in 1..=128 {
            let (keys, scores) = (cache.slice(1, ..length)?, device.zeros(&[8, 1, length])?);
            visit_problem([&query, &keys.transposed(), &scores], &add_kernel_key)?;
            visit_problem([&scores, &keys, &query], &add_kernel_key)?;
        }
        assert_eq!(kernel_keys.borrow().len(), 2);
    }
    Ok(())
}
