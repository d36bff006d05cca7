//! How many pipelines a sequence of launches compiles, and that results do not depend on which one runs.

use lanemap::build::*;
use lanemap::{Choice, Device, DeviceOptions, ErrorKind, Kernel, Launch, Result, Target, kernels};

type RowSums = Kernel<(Mem<u32, 2>, Mem<u32>, Val<usize>)>;

/// One device that compiles on the launching thread, and one that compiles in the background.
fn open_gpus() -> [Device; 2] {
    [false, true].map(|as_hardware| {
        Device::open(&DeviceOptions { choice: Choice::Gpu, as_hardware, ..Default::default() }).unwrap()
    })
}

/// Adds the first `count` elements of each row to its sum.
fn build_row_sums() -> Result<RowSums> {
    Kernel::new("row_sums", |table: Mem<u32, 2>, sums: Mem<u32>, count: Val<usize>| {
        let row = global_id(X);
        when(row.lt(sums.len()), || {
            range(0, count).for_each(|column| sums.set(row, sums.get(row) + table.get((row, column))))
        })
    })
}

fn build_increment() -> Result<Kernel<(Mem<u32>,)>> {
    Kernel::new("increment", |counters: Mem<u32>| {
        let index = global_id(X);
        when(index.lt(counters.len()), || counters.set(index, counters.get(index) + 1))
    })
}

#[test]
fn small_launches_of_changing_shapes_share_one_pipeline() -> Result<()> {
    let kernel = build_row_sums()?;
    for device in open_gpus() {
        let ones = device.buffer(&[1u32; 100 * 100])?;
        for side in 1..=100 {
            let (table, sums) = (ones.slice(0, ..side * side)?.reshape(&[side, side])?, device.zeros(&[side])?);
            device.launch(&kernel, Launch::covering([side], [32]), (&table, &sums, side))?;
            assert_eq!(sums.read()?, vec![side as u32; side]);
        }
        assert_eq!(device.count_pipelines(), 1, "{device:?}");
    }
    Ok(())
}

#[test]
fn library_calls_on_a_growing_cache_compile_once_each() -> Result<()> {
    let [device, _] = open_gpus();
    let (cache, query) = (device.zeros::<f32>(&[8, 512, 64])?, device.zeros::<f32>(&[8, 1, 64])?);
    for length in 1..=128 {
        let keys = cache.slice(1, ..length)?;
        let scores = kernels::map(&kernels::matmul(&query, &keys.transposed())?, |score| score * 0.125)?;
        assert_eq!(kernels::matmul(&kernels::softmax(&scores)?, &keys)?.read()?, [0.0; 8 * 64]);
    }
    assert_eq!(device.count_pipelines(), 4);
    Ok(())
}

#[test]
fn misaligned_views_share_one_more_pipeline() -> Result<()> {
    let kernel = build_increment()?;
    for device in open_gpus() {
        let counters = device.zeros::<u32>(&[64])?;
        for start in 0..64 {
            device.launch(&kernel, Launch::threads(64), (&counters.slice(0, start..)?,))?;
        }
        assert_eq!(counters.read()?, (1..=64).collect::<Vec<_>>());
        assert_eq!(device.count_pipelines(), 2, "{device:?}");
    }
    Ok(())
}

#[test]
fn a_repeated_launch_gets_one_specialized_pipeline_and_the_same_fault() -> Result<()> {
    let kernel = build_row_sums()?;
    for device in open_gpus() {
        let table = device.buffer(&vec![1u32; 128 * 128])?.reshape(&[128, 128])?;
        let launch = |sums, count: usize| device.launch(&kernel, Launch::threads(128), (&table, sums, count));
        let [sums, first_invalid_sums, second_invalid_sums] = [(); 3].map(|()| device.zeros(&[128]).unwrap());
        let first_fault = launch(&first_invalid_sums, 129).and_then(|()| device.wait()).unwrap_err();
        assert_eq!(first_fault.kind(), ErrorKind::KernelFault);
        (0..100).try_for_each(|_| launch(&sums, 128))?;
        // This waits for the compilation in the background.
        device.time(|| launch(&sums, 128))?;
        assert_eq!(sums.read()?, [101 * 128; 128]);
        let second_fault = launch(&second_invalid_sums, 129).and_then(|()| device.wait()).unwrap_err();
        assert_eq!(first_fault.to_string(), second_fault.to_string());
        assert_eq!(device.count_pipelines(), 2, "{device:?}");
    }
    Ok(())
}

#[test]
fn a_large_launch_is_specialized_by_its_second_run() -> Result<()> {
    const LENGTH: usize = 1 << 18;
    let kernel = build_increment()?;
    for device in open_gpus() {
        let counters = device.zeros::<u32>(&[LENGTH])?;
        let launch = |length: usize| {
            device.launch(&kernel, Launch::threads(length), (&counters.slice(0, ..length)?,))?;
            Result::<_>::Ok(device.count_pipelines())
        };
        // Only the odd length needs its comparison, and the pipeline that has it is correct for the even one.
        assert_eq!(launch(LENGTH - 1)?, 1);
        let compiles_in_background = !device.target().unwrap().is_software;
        assert_eq!(launch(LENGTH)?, 1 + usize::from(compiles_in_background));
        assert_eq!([launch(LENGTH)?, launch(LENGTH)?, launch(LENGTH - 1)?], [2; 3]);
        assert_eq!(counters.slice(0, LENGTH - 2..)?.read()?, [5, 3]);
    }
    Ok(())
}

#[test]
fn each_block_of_a_row_longer_than_the_dispatch_limit_runs_once() -> Result<()> {
    let kernel = Kernel::new("number_blocks", |numbers: Mem<u32>| {
        let index = block_id(X) + grid_dim(X) * (block_id(Y) + block_id(Z));
        numbers.set(index, numbers.get(index) + index.to::<u32>() + 1)
    })?;
    let assert_numbers = |device: &Device, length: u32| {
        let numbers = device.zeros::<u32>(&[2 * length as usize])?;
        device.launch(&kernel, Launch::new([length, 1, 2], [1; 3]), (&numbers,))?;
        assert!(numbers.read()?.into_iter().eq(1..=2 * length), "{length} blocks on {device:?}");
        Result::<_>::Ok(())
    };
    let mut target = Target::AMD;
    target.dispatch_blocks = 7;
    let emulator = Device::open(&DeviceOptions { target: Some(target), ..Default::default() })?;
    (1..=120).try_for_each(|length| assert_numbers(&emulator, length))?;
    let [gpu, _] = open_gpus();
    [65_536, 65_537].into_iter().try_for_each(|length| assert_numbers(&gpu, length))
}
