//! Short kernels, which a software adapter runs with several threads in each invocation, match the interpreter.

use lanemap::build::*;
use lanemap::{CompileOptions, Device, Kernel, Launch, Program, SubgroupSize, Target};

use crate::{devices, devices_with};

type UnaryKernel = Kernel<(Mem<i32>, Mem<i32>)>;

const BLOCK_COUNT: u32 = 3;

/// Both buffers have `length` elements, and start `offset` elements into their allocation.
#[track_caller]
fn assert_matches_interpreter(devices: &[Device], kernel: &UnaryKernel, block: [u32; 3], length: usize, offset: usize) {
    let mut random = fastrand::Rng::with_seed(length as u64);
    let [input_data, output_data]: [Vec<i32>; 2] =
        [(); 2].map(|()| (0..offset + length + 5).map(|_| random.i32(..)).collect());
    let run = |device: &Device| {
        let [input, output] = [&input_data, &output_data].map(|data| device.buffer(data).unwrap());
        let [input_slice, output_slice] =
            [&input, &output].map(|buffer| buffer.slice(0, offset..offset + length).unwrap());
        device.launch(kernel, Launch::new([BLOCK_COUNT, 1, 1], block), (&input_slice, &output_slice)).unwrap();
        output.read().unwrap()
    };
    let expected = run(&devices[0]);
    assert!(expected != output_data, "the kernel does nothing");
    for device in &devices[1..] {
        assert!(
            run(device) == expected,
            "{block:?}, {length} elements at {offset}, on {device:?}:\n{}",
            kernel.to_mlir()
        );
    }
}

/// Each thread, in a block of any shape, applies `function` to one element.
fn create_map_kernel(function: impl FnOnce(Val<i32>) -> Val<i32>) -> UnaryKernel {
    let body = |input: Mem<i32>, output: Mem<i32>| {
        let index = (block_id(X) * block_dim(Y) + thread_id(Y)) * block_dim(X) + thread_id(X);
        output.set(index, function(input.get(index)));
    };
    Kernel::new("map", body).unwrap()
}

fn has_workgroup_atomics_on_lavapipe(kernel: &UnaryKernel) -> bool {
    let mut target = Target::DESKTOP;
    (target.is_software, target.subgroup_sizes) = (true, Some((8, 8)));
    let options = CompileOptions { target, block: Some([256, 1, 1]), ..Default::default() };
    let wgsl = String::from_utf8(Program::from(kernel).compile(&options).unwrap().shaders.remove(0).code).unwrap();
    wgsl.lines().any(|line| line.starts_with("var<workgroup>") && line.contains("atomic<"))
}

#[test]
fn adjacent_threads_match_at_any_alignment() {
    let devices = devices();
    for shift in [0, 1, 4] {
        let body = |input: Mem<i32>, output: Mem<i32>| {
            let index = global_id(X) + shift;
            when(index.lt(output.len()), || {
                output.set(index, input.get(index) * 3 + output.get(index) + input.get(global_id(X)))
            });
        };
        let kernel = Kernel::new("update", body).unwrap();
        for (length, offset) in [(196, 0), (196, 4), (196, 2), (196, 1), (189, 0)] {
            assert_matches_interpreter(&devices, &kernel, [64, 1, 1], length, offset);
        }
    }
}

#[test]
fn shuffles_and_reductions_match_in_adjacent_and_strided_layouts() {
    for lanes in [8, 16, 32, 64] {
        let devices = &devices_with(SubgroupSize::Lanes(lanes))[..2];
        let check = |kernel: UnaryKernel| {
            for block in [[128, 1, 1], [4, 32, 1]] {
                assert_matches_interpreter(devices, &kernel, block, 128 * BLOCK_COUNT as usize, 0);
            }
        };
        for mode in [Shuffle::Up, Shuffle::Down, Shuffle::Xor, Shuffle::Index] {
            check(create_map_kernel(|value| {
                [1, 6, 13].into_iter().fold(value, |sum, offset| sum * 3 + value.shuffle(mode, offset).0)
            }));
            check(create_map_kernel(|value| value.shuffle(mode, (value & 15).to::<usize>()).0));
        }
        check(create_map_kernel(|value| value.reduce_subgroup(Combine::Max) ^ value.reduce_block(Combine::Add)));
        check(create_map_kernel(|value| {
            range(0, subgroup_id() % 3).fold(value, |sum, _| sum.reduce_subgroup(Combine::Add) ^ value)
        }));
    }
}

/// Threads initialize 50 bins in workgroup memory, update them with atomics in a loop, and read them.
fn create_histogram_kernel(combine: Combine) -> UnaryKernel {
    let body = |input: Mem<i32>, output: Mem<i32>| {
        let (bins, thread) = (Mem::<i32>::shared([50]), thread_id(X));
        range(thread, 50).step(block_dim(X)).for_each(|bin| bins.set(bin, input.get(bin)));
        barrier();
        range(global_id(X), input.len()).step(grid_dim(X) * block_dim(X)).for_each(|index| {
            bins.atomic(combine, index * 7 % 50, input.get(index));
        });
        barrier();
        output.set(global_id(X), bins.get(thread % 50));
    };
    Kernel::new("histogram", body).unwrap()
}

#[test]
fn atomics_of_each_kind_are_privatized() {
    let devices = devices();
    for combine in [Combine::Add, Combine::Mul, Combine::Min, Combine::Max, Combine::And, Combine::Or, Combine::Xor] {
        [8, 24, 256].into_iter().for_each(|threads| {
            assert_matches_interpreter(&devices, &create_histogram_kernel(combine), [threads, 1, 1], 1001, 0)
        });
        assert!(!has_workgroup_atomics_on_lavapipe(&create_histogram_kernel(combine)), "{combine:?}");
    }
}

#[test]
fn value_live_across_barrier_prevents_privatization() {
    let body = |input: Mem<i32>, output: Mem<i32>| {
        let (bins, live_value) = (Mem::<i32>::shared([256]), input.get(global_id(X)));
        bins.set(thread_id(X), 0);
        barrier();
        range(0, 3).for_each(|iteration| _ = bins.atomic(Combine::Add, (thread_id(X) + iteration) % 256, live_value));
        barrier();
        output.set(global_id(X), bins.get(thread_id(X)) ^ live_value);
    };
    let kernel = Kernel::new("live_value", body).unwrap();
    assert_matches_interpreter(&devices(), &kernel, [256, 1, 1], 256 * BLOCK_COUNT as usize, 0);
    assert!(has_workgroup_atomics_on_lavapipe(&kernel));
}
