//! Kernels that are built in Rust.

use std::cell::Cell;

use lanemap::build::*;
use lanemap::half::{bf16, f16};
use lanemap::{Device, Kernel, Launch, Program, Result, kernels};

use crate::devices;

/// Runs `body` in one block on every device, and in the checker after a round trip through MLIR text.
fn assert_kernel_writes<T: Number + PartialEq + std::fmt::Debug>(
    threads: u32,
    expected: &[T],
    body: impl FnOnce(Mem<T>),
) -> Result<()> {
    let kernel = Kernel::new("test", body)?;
    let printed = Program::parse("printed.mlir", &kernel.to_mlir())?.kernel("test")?;
    let all = devices().into_iter().map(|device| (device, kernel.untyped())).chain([(Device::checker(), printed)]);
    for (device, kernel) in all {
        let out = device.zeros::<T>(&[expected.len()])?;
        device.launch(&kernel, Launch::new([1; 3], [threads, 1, 1]), (&out,))?;
        assert_eq!(out.read()?, expected, "on {}", device.name());
    }
    Ok(())
}

#[test]
fn operators_follow_the_sign_of_the_type() -> Result<()> {
    assert_kernel_writes(1, &[-3, -1, -4, 1, 2147483644, 9, 0, 6, -7, 7], |out| {
        let signed = thread_id(X).to::<i32>() - 7;
        let unsigned = signed.to::<u32>();
        let results = [
            signed / 2,
            signed % 2,
            signed >> 1,
            signed.lt(0).to(),
            (unsigned / 2).to(),
            (unsigned % 10).to(),
            unsigned.lt(0).to(),
            !signed,
            signed.min(3),
            -signed,
        ];
        results.into_iter().enumerate().for_each(|(index, result)| out.set(index, result));
    })
}

#[test]
fn wide_division_by_constants() -> Result<()> {
    let (dividends, divisors) = (
        [0, 6, 7, 1 << 32, u64::MAX / 7 * 7 - 1, u64::MAX / 7 * 7, u64::MAX],
        [3, 7, (1 << 32) + 1, u64::MAX - 1, u64::MAX],
    );
    let expected: Vec<u64> = dividends.iter().flat_map(|x| divisors.map(|y| [x / y, x % y])).flatten().collect();
    assert_kernel_writes(7, &expected, |out| {
        let x = Mem::constant(&dividends).get(thread_id(X));
        for (index, result) in divisors.into_iter().flat_map(|y| [x / y, x % y]).enumerate() {
            out.set(thread_id(X) * 10 + index, result);
        }
    })
}

#[test]
fn conversions_match_rust() -> Result<()> {
    assert_kernel_writes(1, &[-2f32, 254.0, -2.0, 2.0, 1.0, -2.5, 1.0], |out| {
        let x = thread_id(X).to::<f32>() - 2.5;
        let results = [
            x.to::<i8>().to::<i64>().to(),
            x.to::<i32>().to::<u8>().to(),
            x.to::<isize>().to(),
            x.abs().to::<usize>().to::<u16>().to(),
            x.ne(f32::NAN).to(),
            x.to::<f16>().to::<bf16>().to(),
            (0x3f80_0000 + thread_id(X).to::<u32>()).bitcast(),
        ];
        results.into_iter().enumerate().for_each(|(index, result)| out.set(index, result));
    })
}

#[test]
fn loops_and_branches_carry_states() -> Result<()> {
    assert_kernel_writes(4, &[0u32, 1, 7, 2, 0, 1, 1, 2], |out| {
        let i = thread_id(X);
        let collatz = |(n, steps): (Val<u32>, Val<u32>)| (if_else((n & 1).eq(0), || n / 2, || 3 * n + 1), steps + 1);
        out.set(i, while_loop((i.to::<u32>() + 1, val(0)), |(n, _)| n.ne(1), collatz).1);
        let fibonacci = range(0, 2 * i).step(2).fold(vec![val(0), val(1)], |pair, _| vec![pair[1], pair[0] + pair[1]]);
        out.set(i + 4, fibonacci[0]);
    })
}

#[test]
fn address_spaces_do_not_alias() -> Result<()> {
    assert_kernel_writes(3, &[-28, -19, -10], |out| {
        let (i, private, shared) = (thread_id(X), Mem::private([2]), Mem::<i32, 2>::shared([2, 3]));
        private.set(i % 2, i.to());
        shared.tile((1, 0), (1, 3)).set((0, i), private.get(i % 2) + Mem::constant(&[-10, -20, -30]).get(i));
        barrier();
        out.set(i, shared.get((1, 2 - i)));
    })
}

#[test]
fn subgroup_ops_match_expected() -> Result<()> {
    let expected: Vec<i32> =
        (0..64).map(|i| (i ^ 1) + (i | 31) * 100 + 2016 * 10_000 - i32::from(i % 32 == 0)).collect();
    assert_kernel_writes(64, &expected, |out| {
        let i = (subgroup_id() * subgroup_size() + lane_id()).to::<i32>();
        let sum = i.shuffle(Shuffle::Xor, 1).0
            + i.reduce_subgroup(Combine::Max) * 100
            + i.reduce_block(Combine::Add) * 10_000;
        out.set(thread_id(X), sum - (!i.shuffle(Shuffle::Up, 1).1).to::<i32>());
    })
}

#[test]
fn atomics_combine() -> Result<()> {
    assert_kernel_writes(40, &[780, -39, 63], |out| {
        let i = thread_id(X).to::<i32>();
        out.atomic(Combine::Add, 0, i);
        out.atomic(Combine::Min, 1, -i);
        out.atomic(Combine::Or, 2, i);
    })
}

#[test]
fn vectors_are_padded_and_clipped() -> Result<()> {
    assert_kernel_writes(1, &[2f32, 4.0, 18.0, 6.0, 8.0], |out| {
        let tile = Mem::<f32, 2>::private([2, 2]);
        tile.write((0, 0), Val::from_array([[1f32, 2.0], [3.0, 4.0]].map(|row| Val::from_array(row.map(val)))));
        let rows: Val<[[f32; 3]; 2]> = tile.read_or((0, 0), 9.0);
        let [first, second] = (2.0 * rows).to_array();
        out.write(0, first);
        out.write_clipped(3, second.gt(0.0).select(second, 0.0));
    })
}

#[test]
fn masks_select_the_active_units() -> Result<()> {
    assert_kernel_writes(128, &[32, 33, 96, 97, 32, 33], |out| {
        Over::Warps.masked(0b1010).for_each(3, |[row]| {
            Over::Lanes.for_each(2, |[column]| out.set(row * 2 + column, thread_id(X).to::<i32>()));
        });
    })?;
    assert_kernel_writes(4, &[0, 1, 2, 3, 0, 1], |out| {
        Over::Grid.for_each((2, 3), |[i, j]| out.set(i * 3 + j, global_id(X).to::<i32>()))
    })
}

#[test]
fn a_kernel_prints() -> Result<()> {
    let kernel = Kernel::new("hello", |x: Val<f32>| printf("%d %.1f\n", (thread_id(X), x)))?;
    for device in devices() {
        device.launch(&kernel, Launch::new([1; 3], [2, 1, 1]), (1.5,))?;
        assert_eq!(device.take_printed(), b"0 1.5\n1 1.5\n");
    }
    Ok(())
}

/// Asserts that the error contains `expected`, and is located at the line of this call.
#[track_caller]
fn assert_error_here<T>(result: Result<T>, expected: &str) {
    let (error, line) = (result.map(drop).unwrap_err(), std::panic::Location::caller().line());
    assert!(
        error.message().contains(expected) && error.to_string().contains(&format!("builder.rs:{line}:")),
        "{error}"
    );
}

#[test]
#[rustfmt::skip]
fn build_errors_report_the_rust_line() {
    let outside = val(1);
    assert_error_here(Kernel::new("k", |m: Mem<i32>| m.set(0, outside)), "made outside the kernel");
    assert_error_here(Kernel::new("k", |m: Mem<i32>| _ = m.dim(1)), "no axis 1");
    assert_error_here(Kernel::new("k", |x: Val<f32>| _ = x.reduce_block(Combine::Xor)), "combines integers");
    assert_error_here(Kernel::new("k", |m: Mem<i32>| _ = m.read::<[i32; 2], 2>(0)), "does not fit");
    assert_error_here(Kernel::new("k", || Over::Threads.masked(0).for_each(1, |_| {})), "mask is empty");
    assert_error_here(Kernel::new("k", |c: Val<bool>| _ = if_else(c, || vec![c], Vec::new)), "different numbers");
    assert_error_here(Kernel::new("k", || _ = range(0, 2).fold(vec![val(1)], |_, _| Vec::new())), "types");
    assert_error_here(Kernel::new("k", || prefer_subgroup_size(3)), "subgroup");
}

#[test]
#[rustfmt::skip]
fn a_value_cannot_escape_its_closure() {
    let (cell, expected) = (Cell::new(val(0usize)), "outside the closure that created it");
    let regions: [&dyn Fn(Val<bool>); 7] = [
        &|condition| when(condition, || cell.set(val(1))),
        &|condition| when(condition, || cell.set(thread_id(X) + 1)),
        &|_| when(val(true), || cell.set(val(1))),
        &|condition| if_else(condition, || (), || cell.set(val(1))),
        &|_| range(0, 2).for_each(|index| cell.set(index)),
        &|condition| while_loop((), |()| condition, |()| cell.set(val(1))),
        &|_| Over::Threads.for_each(2, |_| cell.set(val(1))),
    ];
    for region in regions {
        assert_error_here(Kernel::new("k", |c: Val<bool>, m: Mem<i32>| { region(c); m.set(cell.get(), 0) }), expected);
    }
    let store_constant = || { cell.set(val(1)); val(2) };
    assert_error_here(Kernel::new("k", |c: Val<bool>| _ = if_else(c, store_constant, || cell.get())), expected);
    assert_error_here(Kernel::new("k", || _ = while_loop(val(0), |n| n.lt(store_constant()), |_| cell.get())), expected);
}

#[test]
#[rustfmt::skip]
fn library_closures_cannot_depend_on_the_launch_configuration() -> Result<()> {
    let x = Device::interpreter().buffer(&[0u32])?;
    assert_error_here(kernels::map(&x, |_| global_id(X)), "`global_id` cannot be used");
    assert_error_here(kernels::map(&x, |x| if_else(x.eq(0), || lane_id() + 1, || val(0))), "`lane_id` cannot be used");
    assert_error_here(kernels::zip((&x, &x), |_| block_id(X)), "`block_id` cannot be used");
    assert_error_here(kernels::histogram(&x, 4, |_| thread_id(X)), "`thread_id` cannot be used");
    assert_error_here(kernels::map(&x, |x| { barrier(); x }), "`barrier` cannot be used");
    assert_error_here(kernels::map(&x, |x| x.shuffle(Shuffle::Xor, 1).0), "`shuffle` cannot be used");
    assert_error_here(kernels::map(&x, |x| x.reduce_subgroup(Combine::Add)), "`reduce_subgroup` cannot be used");
    assert_error_here(kernels::map(&x, |x| x.reduce_block(Combine::Add)), "`reduce_block` cannot be used");
    assert_error_here(kernels::map(&x, |_| Mem::<u32>::shared([1]).get(0)), "`Mem::shared` cannot be used");
    assert_error_here(kernels::map(&x, |x| { Over::Lanes.for_each(1, |_| {}); x }), "`Over::for_each` cannot be used");
    let with_private_memory = kernels::map(&x, |x| {
        let sum = Mem::private([1]);
        sum.set(0, x);
        range(0, 4).for_each(|index| sum.set(0, sum.get(0) + index.to::<u32>()));
        sum.get(0)
    })?;
    assert_eq!(with_private_memory.read()?, [6]);
    Ok(())
}

#[test]
#[rustfmt::skip]
fn faults_report_the_rust_line() {
    for device in devices() {
        let run = |kernel: Result<Kernel<(Mem<i32>,)>>| {
            let out = device.zeros(&[2])?;
            device.launch(&kernel?, Launch::threads(1), (&out,)).and_then(|()| out.read())
        };
        assert_error_here(run(Kernel::new("k", |m: Mem<i32>| m.set(global_id(X), 1))), "out of bounds");
        assert_error_here(run(Kernel::new("k", |m: Mem<i32>| m.set(1 << 40, 0))), "out of bounds");
        assert_error_here(run(Kernel::new("k", |m: Mem<i32>| assert(m.len().eq(3), "expected three"))), "expected three");
    }
}

#[test]
fn clamping_keeps_a_nan_and_a_negative_zero() -> Result<()> {
    let numbers = [f32::NAN, -0.0, -3.0, 0.5, 3.0];
    assert_kernel_writes(5, &numbers.map(|x| x.clamp(0.0, 1.0).to_bits()), |out| {
        out.set(thread_id(X), Mem::constant(&numbers).get(thread_id(X)).clamp(0.0, 1.0).bitcast::<u32>());
    })
}

#[test]
fn a_fault_does_not_invalidate_a_constant_in_a_packed_binding() -> Result<()> {
    let kernel = Kernel::new("many", || {
        let outs = [(); 8].map(|()| Mem::<i32>::declare());
        let number = Mem::constant(&[5, 6]).get(thread_id(X));
        outs.into_iter().for_each(|out| out.set(thread_id(X), number));
    })?;
    let [_, _, device, _] = devices();
    let run = |threads| {
        let outs = (0..8).map(|_| device.zeros::<i32>(&[2])).collect::<Result<Vec<_>>>()?;
        let arguments: Vec<_> = outs.iter().map(Into::into).collect();
        device.launch(&kernel.untyped(), Launch::new([1; 3], [threads, 1, 1]), &arguments[..])?;
        outs[7].read()
    };
    assert!(run(3).is_err());
    assert_eq!(run(2)?, [5, 6]);
    Ok(())
}

#[test]
#[rustfmt::skip]
fn equal_library_closures_report_different_lines() -> Result<()> {
    let x = Device::interpreter().buffer(&[0])?;
    assert_error_here(kernels::map(&x, |x| { assert(x.gt(0), "positive"); x }), "positive");
    assert_error_here(kernels::map(&x, |x| { assert(x.gt(0), "positive"); x }), "positive");
    Ok(())
}
