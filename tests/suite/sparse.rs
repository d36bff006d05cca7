//! The cases of `lanemap::sparse` that small random matrices do not cover: long rows, rounding, aliasing and wide
//! matrices.

use fastrand::Rng;
use lanemap::half::f16;
use lanemap::kernels::Tuning;
use lanemap::sparse::{self, Matrix};
use lanemap::{Buffer, Device};

use crate::devices;

fn upload(device: &Device, data: &[i32]) -> Buffer<i32> {
    device.buffer(data).unwrap()
}

/// The GPU and core WebGPU with the tuning for hardware GPUs, and the GPU with its default tuning.
fn open_tuned_devices() -> Vec<Device> {
    let ([_, gpu, webgpu, _], [_, default_gpu, _, _]) = (devices(), devices());
    [&gpu, &webgpu].into_iter().for_each(|device| Tuning::GPU.apply(device));
    vec![gpu, webgpu, default_gpu]
}

#[test]
fn rows_of_very_different_lengths_are_summed_completely() {
    let (mut random, columns) = (Rng::with_seed(1), 50);
    let lengths = [0, 3, 70_000, 0, 0, 63, 64, 65, 128, 1, 4096, 9000, 255, 256, 257, 0];
    let rows: Vec<usize> = lengths.iter().enumerate().flat_map(|(row, &length)| vec![row; length]).collect();
    let positions: Vec<i32> = (0..=lengths.len()).map(|row| lengths[..row].iter().sum::<usize>() as i32).collect();
    let mut generate_values = |count: usize, bound: i32| (0..count).map(|_| random.i32(0..bound)).collect::<Vec<_>>();
    let (column_indices, values, dense) = (
        generate_values(rows.len(), columns as i32),
        generate_values(rows.len(), 99),
        generate_values(columns * 3, 99),
    );
    let (mut product, mut transposed) = (vec![0; lengths.len() * 3], vec![0; columns]);
    for ((&row, &column), value) in rows.iter().zip(&column_indices).zip(&values) {
        (0..3).for_each(|j| product[row * 3 + j] += value * dense[column as usize * 3 + j]);
        transposed[column as usize] += value * dense[row];
    }
    for device in open_tuned_devices() {
        let [positions, column_indices, values, dense] =
            [&positions, &column_indices, &values, &dense].map(|data| upload(&device, data));
        let a = Matrix::csr([lengths.len(), columns], &positions, &column_indices, &values).unwrap();
        let (b, c) = (dense.reshape(&[columns, 3]).unwrap(), device.zeros::<i32>(&[lengths.len(), 3]).unwrap());
        sparse::spmm(&a, &b.slice(1, 1..).unwrap(), &c.slice(1, 1..).unwrap()).unwrap();
        sparse::spmv(&a, &b.index(1, 0).unwrap(), &c.index(1, 0).unwrap()).unwrap();
        assert_eq!(c.read().unwrap(), product, "{device:?}");

        let y = device.zeros::<i32>(&[columns]).unwrap();
        sparse::spmv(&a.transposed(), &dense.slice(0, ..lengths.len()).unwrap(), &y).unwrap();
        assert_eq!(y.read().unwrap(), transposed, "{device:?}");
    }
}

#[test]
fn a_long_row_of_blocks_is_summed_completely() {
    let blocks = 600;
    for tuning in [Tuning::SOFTWARE, Tuning::GPU] {
        let device = Device::checker();
        tuning.apply(&device);
        let values = upload(&device, &[1, 2, 3, 4]).reshape(&[2, 2]).unwrap().broadcast(&[blocks, 2, 2]).unwrap();
        let (positions, columns) = (upload(&device, &[0, 1, blocks as i32]), upload(&device, &vec![1; blocks]));
        let (a, y) = (Matrix::bsr([4, 4], &positions, &columns, &values).unwrap(), upload(&device, &[0; 4]));
        sparse::spmv(&a, &upload(&device, &[7, 7, 1, 10]), &y).unwrap();
        assert_eq!(y.read().unwrap(), [21, 43, 21 * 599, 43 * 599]);
    }
}

#[test]
fn f16_sums_are_rounded_once() {
    // From 2048 on, adding 1 to an f16 leaves it unchanged.
    let count = 3000;
    for device in devices() {
        let ones = |shape: &[usize]| device.buffer(&[f16::ONE]).unwrap().broadcast(shape).unwrap();
        let (zeros, all_columns) =
            (upload(&device, &vec![0; count]), upload(&device, &Vec::from_iter(0..count as i32)));
        let csr = Matrix::csr([1, count], &upload(&device, &[0, count as i32]), &all_columns, &ones(&[count])).unwrap();
        let coo = Matrix::coo([1, count], &zeros, &all_columns, &ones(&[count])).unwrap();
        for a in [&csr, &coo] {
            let y = device.zeros::<f16>(&[1]).unwrap();
            sparse::spmv(a, &ones(&[count]), &y).unwrap();
            assert_eq!(y.read().unwrap(), [f16::from_f32(3000.0)], "{device:?}");
        }
        let square = sparse::spgemm(&csr, &coo.transposed()).unwrap();
        assert_eq!(square.values.read().unwrap(), [f16::from_f32(3000.0)], "{device:?}");
    }
}

#[test]
fn the_output_may_alias_an_input() {
    let device = Device::checker();
    let [positions, columns, values, x] =
        [&[0, 1, 2][..], &[1, 0], &[10, 100], &[1, 2]].map(|data| upload(&device, data));
    sparse::spmv(&Matrix::csr([2, 2], &positions, &columns, &values).unwrap(), &x, &x).unwrap();
    assert_eq!(x.read().unwrap(), [21, 102]);
}

#[test]
fn spgemm_does_not_depend_on_the_number_of_columns() {
    let last = i32::MAX - 1;
    for device in devices() {
        let coo = |shape, lists: [&[i32]; 3]| {
            let [rows, columns, values] = lists.map(|data| upload(&device, data));
            Matrix::coo(shape, &rows, &columns, &values).unwrap()
        };
        let a = coo([9, 2], [&[8, 0, 8], &[0, 1, 1], &[1, 2, 3]]);
        let b = coo([2, i32::MAX as usize], [&[0, 1, 1], &[last, last, 5], &[10, 100, 1000]]);
        let c = pollster::block_on(sparse::spgemm_async(&a, &b)).unwrap();
        assert_eq!(c.positions.read().unwrap(), [0, 2, 2, 2, 2, 2, 2, 2, 2, 4], "{device:?}");
        assert_eq!(c.columns.read().unwrap(), [5, last as u32, 5, last as u32]);
        assert_eq!(c.values.read().unwrap(), [2000, 200, 3000, 310]);
    }
}

#[test]
fn a_fault_is_found_in_a_row_that_spgemm_does_not_need() {
    for device in devices() {
        let [one, zero, positions, columns] = [&[1][..], &[0], &[0, 1, 2], &[0, 7]].map(|data| upload(&device, data));
        let a = Matrix::coo([1, 2], &zero, &zero, &one).unwrap();
        let error = sparse::spgemm(&a, &Matrix::csr([2, 7], &positions, &columns, &columns).unwrap()).unwrap_err();
        assert!(error.message().starts_with("a column of the sparse matrix is out of range"), "{error}");
    }
}

#[test]
fn to_csr_sorts_columns_and_applies_the_adjoint() {
    let device = Device::checker();
    let pairs = upload(&device, &[2, 1, 0, 1, 2, 1, 1, 0]).reshape(&[4, 2]).unwrap();
    let values = device.buffer(&[[1.0f32, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]).unwrap();
    let csr = Matrix::coo_aos([3, 2], &pairs, &values).unwrap().adjoint().to_csr().unwrap();
    assert_eq!((csr.shape, csr.positions.read().unwrap()), ([2, 3], vec![0, 1, 3]));
    assert_eq!(csr.columns.read().unwrap(), [1, 0, 2]);
    assert_eq!(csr.values.read().unwrap(), [[7.0, -8.0], [3.0, -4.0], [6.0, -8.0]]);
}

#[test]
fn to_csr_async_sorts_and_sums_entries_on_every_device() {
    for device in devices() {
        let [rows, columns, values] =
            [&[2, 0, 2, 0, 2], &[1, 3, 1, 0, 0], &[1, 2, 4, 8, 16]].map(|data| upload(&device, data));
        let csr = pollster::block_on(Matrix::coo([3, 4], &rows, &columns, &values).unwrap().to_csr_async()).unwrap();
        assert_eq!((csr.shape, csr.positions.read().unwrap()), ([3, 4], vec![0, 2, 2, 4]), "{device:?}");
        assert_eq!(csr.columns.read().unwrap(), [0, 3, 0, 1], "{device:?}");
        assert_eq!(csr.values.read().unwrap(), [8, 2, 16, 5], "{device:?}");

        let too_narrow = Matrix::coo([3, 3], &rows, &columns, &values).unwrap();
        let error = pollster::block_on(too_narrow.to_csr_async()).unwrap_err();
        assert!(error.message().starts_with("a column of the sparse matrix is out of range"), "{error}");
    }
}

#[test]
fn too_many_products_are_rejected() {
    let ([_, device, _, _], count) = (devices(), 1 << 16);
    let zeros = device.zeros::<i32>(&[count]).unwrap();
    let a = Matrix::csr([1, 1], &upload(&device, &[0, count as i32]), &zeros, &zeros).unwrap();
    assert!(sparse::spgemm(&a, &a).unwrap_err().message().contains("products"));
}

#[test]
fn mismatched_buffers_are_rejected() {
    let device = Device::interpreter();
    let [two, three] = [2, 3].map(|length| device.zeros::<i32>(&[length]).unwrap());
    let a = Matrix::coo([2, 3], &two, &two, &two).unwrap();
    let blocks = device.zeros::<i32>(&[2, 2, 2]).unwrap();
    for (result, expected) in [
        (Matrix::csr([2, 2], &two, &two, &two).map(drop), "2 rows need 3 positions"),
        (Matrix::csc([2, 2], &three, &three, &two).map(drop), "as many row coordinates"),
        (Matrix::bsr([3, 4], &two, &two, &blocks).map(drop), "do not divide"),
        (Matrix::coo_aos([2, 2], &two, &two).map(drop), "rank 2"),
        (sparse::spmv(&a, &two, &two), "sizes do not match"),
        (sparse::spmv(&a, &three, &two.slice(0, ..1).unwrap().broadcast(&[2]).unwrap()), "overlap"),
        (sparse::spmv(&a, &Device::interpreter().zeros(&[3]).unwrap(), &two), "another device"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.message().contains(expected)), "{expected}: {result:?}");
    }
}

#[test]
fn the_output_may_alias_the_coordinates() {
    let device = Device::checker();
    let [positions, columns, values] = [&[0, 1, 2][..], &[1, 0], &[10, 100]].map(|data| upload(&device, data));
    let y = positions.slice(0, 1..).unwrap();
    sparse::spmv(&Matrix::csr([2, 2], &positions, &columns, &values).unwrap(), &values, &y).unwrap();
    assert_eq!(y.read().unwrap(), [1001, 1002]);

    let (all, square) = (upload(&device, &[0, 1, 0]), upload(&device, &[1, 2, 3, 4]).reshape(&[2, 2]).unwrap());
    let (column_indices, sums) = (all.slice(0, ..2).unwrap(), all.slice(0, 1..).unwrap());
    sparse::sddmm(&square, &square, &Matrix::coo([2, 2], &column_indices, &column_indices, &sums).unwrap()).unwrap();
    assert_eq!(sums.read().unwrap(), [8, 22]);
}

#[test]
fn pruning_keeps_the_largest_of_the_widest_integers() {
    fn prune_row<T: sparse::Value>(device: &Device, row: [T; 7]) -> Vec<T> {
        let dense = device.buffer(&row).unwrap().reshape(&[1, 7]).unwrap();
        sparse::prune_two_of_four(&dense).and_then(|()| dense.read()).unwrap()
    }
    for device in devices() {
        assert_eq!(prune_row(&device, [2, u64::MAX, 3, 1 << 63, 1, 2, 3]), [0, u64::MAX, 0, 1 << 63, 0, 2, 3]);
        assert_eq!(prune_row(&device, [2, i64::MIN, -3, 1, -1, 2, -3]), [0, i64::MIN, -3, 0, 0, 2, -3]);
    }
}
