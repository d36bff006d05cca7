//! Launching kernels from Rust.

use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use lanemap::{Argument, Buffer, Choice, Device, DeviceOptions, ErrorKind, Kernel, Launch, Result};

use crate::{devices, parse};

pub fn load_saxpy() -> Kernel {
    parse(include_str!("../../shaders/saxpy.mlir")).kernel("saxpy").unwrap()
}

/// A kernel with `%i` as its global id.
pub fn parse_kernel(signature: &str, body: &str) -> Kernel {
    parse(&format!(
        "gpu.module @m {{ gpu.func @k({signature}) kernel {{\n%i = gpu.global_id x\n{body}\ngpu.return }} }}"
    ))
    .kernel("k")
    .unwrap()
}

const ONE_THREAD: Launch = Launch::new([1; 3], [1; 3]);

#[test]
fn launches_with_changing_sizes_accumulate() -> Result<()> {
    let kernel = load_saxpy();
    for device in devices() {
        let (x, y) = (device.buffer(&[1f32; 1500])?, device.zeros::<f32>(&[1500])?);
        for n in 0..1500 {
            device.launch(&kernel, Launch::covering([n], [64]), (2.0, &x.slice(0, ..n)?, &y.slice(0, ..n)?))?;
        }
        assert_eq!(y.read()?, (0..1500).map(|index| 2.0 * (1499 - index) as f32).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn a_bounds_check_removed_for_one_launch_applies_to_the_next() -> Result<()> {
    let kernel = load_saxpy();
    for device in devices() {
        let (x, y) = (device.buffer(&[1f32; 64])?, device.buffer(&[0f32; 64])?);
        let launch = |length| {
            device.launch(&kernel, Launch::threads(64), (1.0, &x.slice(0, ..length)?, &y)).and_then(|()| device.wait())
        };
        launch(64)?;
        let fault = launch(63).unwrap_err();
        assert_eq!((fault.kind(), fault.location().unwrap().0), (ErrorKind::KernelFault, 10));
        assert_eq!(y.read().unwrap_err().kind(), ErrorKind::InvalidatedBuffer);
        assert!(y.slice(0, ..1)?.write(&[0.0]).is_err());
        y.write(&[5.0; 64])?;
        assert_eq!(y.read()?, [5.0; 64]);
    }
    Ok(())
}

#[test]
fn freed_buffers_are_reused_without_mixing_their_data() -> Result<()> {
    let kernel = load_saxpy();
    for device in devices() {
        let sum = device.zeros::<f32>(&[4])?;
        for iteration in 0..100 {
            device.launch(&kernel, Launch::threads(4), (1.0, &device.buffer(&[iteration as f32; 4])?, &sum))?;
            device.launch(&kernel, Launch::threads(4), (1.0, &device.zeros::<f32>(&[4])?, &sum))?;
        }
        assert_eq!(sum.read()?, [4950.0; 4]);
    }
    Ok(())
}

#[test]
fn invalid_arguments_are_named() -> Result<()> {
    let (kernel, [device, other, _, _]) = (load_saxpy(), devices());
    let (local, foreign) = (device.zeros::<f32>(&[4])?, other.zeros::<f32>(&[4])?);
    let (square, strided, integers) = (local.reshape(&[2, 2])?, local.step_by(0, 2)?, local.cast::<i32>()?);
    let (one, valid) = (Argument::from(1.0), Argument::from(&local));
    for (arguments, expected_message) in [
        (&[valid][..], "takes 3 arguments"),
        (&[1.into(), valid, valid], "argument 0 (%a) of @saxpy has type f32, but the integer 1 is given"),
        (&[one, (&square).into(), valid], "(%x) of @saxpy has type memref<?xf32>, but the buffer has the shape [2, 2]"),
        (&[one, (&strided).into(), valid], "has the strides [2]"),
        (
            &[one, valid, (&integers).into()],
            "(%y) of @saxpy has type memref<?xf32>, but the buffer's elements are of type i32",
        ),
        (&[one, valid, (&foreign).into()], "another device"),
    ] {
        let error = device.launch(&kernel, ONE_THREAD, arguments).unwrap_err();
        assert!(error.message().contains(expected_message), "{error}");
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
    assert!(
        device
            .launch(&parse_kernel("%n: i8", ""), ONE_THREAD, (256,))
            .unwrap_err()
            .message()
            .contains("256 does not fit")
    );
    Ok(())
}

#[test]
fn views_share_their_elements() -> Result<()> {
    let ty = "memref<?x?xi8, strided<[?, ?], offset: ?>>";
    let body = format!(
        "%j = gpu.global_id y\n%x = memref.load %m[%j, %i] : {ty}\n%y = arith.addi %x, %n : i8\nmemref.store %y, %m[%j, %i] : {ty}"
    );
    let add = parse_kernel(&format!("%n: i8, %m: {ty}"), &body);
    for device in devices() {
        let table = device.buffer(&(0..15).collect::<Vec<u8>>())?.reshape(&[3, 5])?;
        let corners = table.slice(1, 1..)?.step_by(1, 3)?.step_by(0, 2)?.transposed();
        assert_eq!(corners.read()?, [1, 11, 4, 14]);
        device.launch(&add, Launch::new([1; 3], [2, 2, 1]), (100, &corners))?;
        table.index(0, 1)?.slice(0, 1..=3)?.write(&[66, 77, 88])?;
        assert_eq!(table.read()?, [0, 101, 2, 3, 104, 5, 66, 77, 88, 9, 10, 111, 12, 13, 114]);
        assert_eq!(table.index(1, 0)?.broadcast(&[2, 3])?.read()?, [0, 5, 10, 0, 5, 10]);
        assert_eq!(table.index(0, 1)?.slice(0, 1..)?.cast::<u16>()?.read()?, [77 * 256 + 66, 9 * 256 + 88]);
        assert!(table.slice(0, 3..)?.read()?.is_empty());
        let invalid_views = [
            table.slice(0, ..4),
            table.index(2, 0),
            table.step_by(0, 0),
            table.permute(&[0, 0]),
            corners.reshape(&[4]),
            table.broadcast(&[3, 6]),
        ];
        assert!(invalid_views.iter().all(Result::is_err));
    }
    Ok(())
}

#[test]
fn eight_threads_share_a_device() -> Result<()> {
    let kernel = load_saxpy();
    for device in devices() {
        let accumulate = |factor: f32| {
            let sum = device.zeros::<f32>(&[300])?;
            for iteration in 1..=40 {
                device.launch(&kernel, Launch::threads(300), (factor, &device.buffer(&[1f32; 300])?, &sum))?;
                assert_eq!(sum.read()?, [factor * iteration as f32; 300]);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|index| scope.spawn(move || accumulate(index as f32))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
    }
    Ok(())
}

#[test]
fn futures_can_overlap_move_and_be_dropped() -> Result<()> {
    fn poll_once(future: Pin<&mut impl Future>) {
        _ = future.poll(&mut Context::from_waker(Waker::noop()));
    }
    let (kernel, [_, gpu, _, _]) = (load_saxpy(), devices());
    let (x, y) = (gpu.buffer(&[1f32; 4])?, gpu.zeros::<f32>(&[4])?);
    let mut before = Box::pin(y.read_async());
    poll_once(before.as_mut());
    gpu.launch(&kernel, Launch::threads(4), (3.0, &x, &y))?;
    let after = y.read_async();
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| pollster::block_on(after)).join().unwrap())?, [3.0; 4]);

    // A cancelled wait must not consume the fault.
    gpu.launch(&kernel, Launch::threads(4), (3.0, &x.slice(0, ..2)?, &y))?;
    poll_once(pin!(gpu.wait_async()));
    assert!(y.read().is_err());
    Ok(())
}

#[test]
fn a_program_runs_as_a_future() -> Result<()> {
    let (program, mut printed) = (parse(include_str!("../../examples/masked-sum.mlir")), Vec::new());
    pollster::block_on(program.run_async("main", &DeviceOptions::default(), &mut printed))?;
    assert_eq!(String::from_utf8(printed).unwrap(), crate::output(&program, &Device::interpreter())?);
    Ok(())
}

/// A sparse op unlocks the device, so another thread's launch could otherwise print into the run's output.
#[test]
fn a_run_with_sparse_ops_excludes_other_threads() -> Result<()> {
    let program = parse(include_str!("../programs/sparse-views.mlir"));
    let (device, print) = (Device::interpreter(), parse_kernel("", "gpu.printf \"!\""));
    let expected = crate::output(&program, &device)?;
    std::thread::scope(|scope| {
        let runner = scope.spawn(|| (0..5).map(|_| crate::output(&program, &device)).collect::<Result<Vec<_>>>());
        while !runner.is_finished() {
            device.launch(&print, ONE_THREAD, ())?;
            device.take_printed();
        }
        // A run first writes any output that was not taken before it started.
        for output in runner.join().unwrap()? {
            assert_eq!(output.strip_prefix('!').unwrap_or(&output), expected);
        }
        Ok(())
    })
}

#[test]
fn an_unknown_adapter_name_lists_the_available_adapters() {
    let options = DeviceOptions { choice: Choice::Named("no such adapter".into()), ..Default::default() };
    let error = Device::open(&options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeviceUnavailable);
    assert!(error.message().contains(&lanemap::adapters().next().unwrap().name()), "{error}");
}

#[test]
fn an_oversized_buffer_is_a_recoverable_error() -> Result<()> {
    for device in devices() {
        assert_eq!(device.zeros::<f32>(&[1 << 36]).unwrap_err().kind(), ErrorKind::Limit);
        assert!(device.zeros::<f32>(&[usize::MAX, 0, 3]).unwrap_err().message().contains("too large"));
        assert_eq!(device.buffer(&[7])?.read()?, [7]);
    }
    Ok(())
}

#[test]
fn the_checker_fails_a_racy_launch() -> Result<()> {
    let (device, racy) =
        (Device::checker(), parse_kernel("%m: memref<index>", "memref.store %i, %m[] : memref<index>"));
    let scalar = device.zeros::<u64>(&[])?;
    device.launch(&racy, ONE_THREAD, (&scalar,))?;
    let error = device.launch(&racy, Launch::new([1; 3], [2, 1, 1]), (&scalar,)).unwrap_err();
    assert!(error.to_string().contains("race") && error.to_string().contains("test.mlir:3:"), "{error}");
    Ok(())
}

#[test]
fn timing_waits_for_the_work_and_returns_its_fault() -> Result<()> {
    for device in devices() {
        let (kernel, x) = (load_saxpy(), device.zeros::<f32>(&[10_000])?);
        let time =
            |length| device.time(|| device.launch(&kernel, Launch::threads(10_000), (1.0, &x.slice(0, ..length)?, &x)));
        assert!(!time(10_000)?.is_zero() && time(1).is_err());
    }
    Ok(())
}

#[test]
fn a_long_loop_is_correct_or_an_error_on_every_adapter() {
    let body = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%one = arith.constant 1 : i32\n%three = arith.constant 3 : i32
        %last = scf.for %k = %c0 to %n step %c1 iter_args(%x = %one) -> i32 { %y = arith.muli %x, %three : i32 scf.yield %y : i32 }
        memref.store %last, %out[%i] : memref<1xi32>";
    let kernel = parse_kernel("%n: index, %out: memref<1xi32>", body);
    assert_ne!(lanemap::adapters().count(), 0);
    for adapter in lanemap::adapters() {
        let device =
            Device::open(&DeviceOptions { choice: Choice::Named(adapter.name()), ..Default::default() }).unwrap();
        for trip_count in [60_000, 1_000_000] {
            let out = device.buffer(&[0u32]).unwrap();
            device.launch(&kernel, ONE_THREAD, (trip_count, &out)).unwrap();
            match out.read() {
                Ok(actual) => assert_eq!(actual, [3u32.wrapping_pow(trip_count)], "{}", adapter.name()),
                Err(error) => assert!(
                    adapter.target().cuts_loops && trip_count > 65_535 && error.location().unwrap().0 == 7,
                    "{error}"
                ),
            }
        }
    }
}

#[test]
fn print_buffer_overflow_is_an_error_on_a_gpu() {
    let ([_, gpu, _, _], kernel) = (devices(), parse_kernel("", "gpu.printf \"%lld\\n\", %i : index"));
    assert!(
        gpu.launch(&kernel, Launch::new([4096, 1, 1], [256, 1, 1]), ())
            .unwrap_err()
            .message()
            .contains("printed more than")
    );
    gpu.launch(&kernel, Launch::new([2, 1, 1], [2, 1, 1]), ()).unwrap();
    assert_eq!(gpu.take_printed(), b"0\n1\n2\n3\n");
}

#[test]
fn what_core_webgpu_lacks_is_refused_by_name() {
    let [_, _, webgpu, _] = devices();
    let get_error = |body: &str, threads| {
        webgpu.launch(&parse_kernel("", body), Launch::new([1; 3], [threads, 1, 1]), ()).unwrap_err().to_string()
    };
    assert!(get_error("%m = memref.alloc() : memref<4096xi64, 3>\n%x = memref.load %m[%i] : memref<4096xi64, 3>\ngpu.printf \"%d\", %x : i64", 1).contains("16384"));
}

#[test]
fn concurrent_writes_to_bytes_of_one_word_are_all_kept() -> Result<()> {
    for device in devices() {
        let word = device.zeros::<u8>(&[4])?;
        let write_and_read = |byte: Buffer<u8>| {
            (1..=200).try_for_each(|number| {
                byte.write(&[number])?;
                byte.read().map(|actual| assert_eq!(actual, [number]))
            })
        };
        std::thread::scope(|scope| {
            let threads =
                [0, 1, 2, 3].map(|index| word.index(0, index).map(|byte| scope.spawn(move || write_and_read(byte))));
            threads.into_iter().try_for_each(|thread| thread?.join().unwrap())
        })?;
    }
    Ok(())
}

#[test]
fn a_write_larger_than_one_upload_is_complete() -> Result<()> {
    let ([_, gpu, _, _], numbers) = (devices(), (0..20_000_003).collect::<Vec<u32>>());
    assert!(gpu.buffer(&numbers)?.read()? == numbers);
    Ok(())
}

/// A kernel that has a `memref.global` as `%g`, and copies that to `%out`.
fn parse_global_copy_kernel(global: &str) -> Kernel {
    let text = format!(
        "gpu.module @m {{ memref.global {global}\ngpu.func @k(%out: memref<?xi32>) kernel {{\n%i = gpu.global_id x
        %g = memref.get_global @g : memref<2xi32>\n%x = memref.load %g[%i] : memref<2xi32>
        memref.store %x, %out[%i] : memref<?xi32>\ngpu.return }} }}"
    );
    parse(&text).kernel("k").unwrap()
}

#[test]
fn a_global_with_no_value_is_zero_at_every_launch() -> Result<()> {
    let kernel = parse_global_copy_kernel("@g : memref<2xi32>");
    for device in devices() {
        for _ in 0..2 {
            let out = device.buffer(&[7, 7])?;
            device.launch(&kernel, ONE_THREAD, (&out,))?;
            assert_eq!(out.read()?, [0, 7]);
        }
    }
    Ok(())
}

#[test]
fn a_fault_does_not_invalidate_read_only_buffers() -> Result<()> {
    let (saxpy, copy) = (load_saxpy(), parse_global_copy_kernel("constant @g : memref<2xi32> = dense<[5, 6]>"));
    for device in devices() {
        let (x, y) = (device.buffer(&[1f32; 2])?, device.zeros::<f32>(&[4])?);
        assert!(device.launch(&saxpy, Launch::threads(4), (1.0, &x, &y)).and_then(|()| device.wait()).is_err());
        assert_eq!(x.read()?, [1.0; 2]);

        let run = |threads| {
            let out = device.zeros::<i32>(&[2])?;
            device.launch(&copy, Launch::new([1; 3], [threads, 1, 1]), (&out,)).and_then(|()| out.read())
        };
        assert!(run(3).is_err());
        assert_eq!(run(2)?, [5, 6]);
    }
    Ok(())
}

#[test]
fn shapes_that_overflow_are_errors_even_if_empty() -> Result<()> {
    let (device, huge) = (Device::interpreter(), 1 << (usize::BITS - 3));
    for shape in [&[0, huge][..], &[0, 2, huge / 2]] {
        assert!(device.zeros::<u64>(shape)?.cast::<u8>().unwrap_err().message().contains("too large"));
    }
    let one = device.zeros::<f32>(&[1])?;
    let (a, b) = (one.broadcast(&[huge, 1, 1, 1])?, one.broadcast(&[huge, 1, 1])?);
    assert!(lanemap::kernels::matmul(&a, &b).unwrap_err().message().contains("too large"));
    Ok(())
}

#[test]
fn untaken_output_is_bounded_and_not_lost() -> Result<()> {
    const LAUNCH_BYTES: usize = 8192 * 4097;
    let (print, silent) = (parse_kernel("", "gpu.printf \"%4096lld\\n\", %i : index"), parse_kernel("", ""));
    for device in devices() {
        let launch = || device.launch(&print, Launch::threads(8192), ());
        launch()?;
        launch()?;
        let error = launch().unwrap_err();
        assert!(error.message().contains("take_printed") && error.location().unwrap().0 == 3, "{error}");
        device.launch(&silent, ONE_THREAD, ())?;
        assert_eq!(device.take_printed().len(), 2 * LAUNCH_BYTES);
        launch()?;
        assert_eq!(device.take_printed().len(), LAUNCH_BYTES);
    }
    Ok(())
}

#[test]
fn a_buffer_that_is_too_large_for_the_device_is_named() -> Result<()> {
    let [_, _, webgpu, _] = devices();
    let run = |length: usize, view_length: usize| {
        let program = parse(&format!(
            "func.func @main() {{ %c1 = arith.constant 1 : index %small = memref.alloc() : memref<1xi32>
            %whole = memref.alloc() : memref<{length}xi32>
            %large = memref.subview %whole[0] [{view_length}] [1] : memref<{length}xi32> to memref<{view_length}xi32, strided<[1]>>
            gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
            %value = memref.load %small[%tx] : memref<1xi32>
            memref.store %value, %large[%tx] : memref<{view_length}xi32, strided<[1]>>
            gpu.terminator }} return }}"
        ));
        let error = crate::output(&program, &webgpu).unwrap_err();
        assert!(error.message().contains("argument 1 (%large) of @main_kernel"), "{error}");
        assert_eq!((error.kind(), error.location().unwrap().0), (ErrorKind::Limit, 4));
        error
    };
    assert!(run(40 << 20, 40 << 20).message().contains("max_storage_buffer_binding_size"));
    assert!(run(80 << 20, 2).message().contains("max_buffer_size"));

    let (small, large) = (webgpu.zeros::<f32>(&[1])?, webgpu.zeros::<f32>(&[40 << 20])?);
    let error = webgpu.launch(&load_saxpy(), ONE_THREAD, (1.0, &small, &large)).unwrap_err();
    assert!(error.message().contains("argument 2 (%y) of @saxpy"), "{error}");
    Ok(())
}
