//! Elementwise operations, transposes and other copies.

use super::*;

/// The checker and the hardware path with the GPU tuning, and the software adapter with its own.
pub fn list_main_devices() -> Vec<Device> {
    if is_hardware_only() { DEVICES.clone() } else { [0, 1, 4].map(|index| DEVICES[index].clone()).into() }
}

#[test]
fn map_and_zip() {
    for length in LENGTHS {
        let (x, y) = (generate_values::<f32>(length), generate_values::<i8>(length));
        let expected: Vec<f32> = x.iter().zip(&y).map(|(x, &y)| length as f32 * x + f32::from(y)).collect();
        assert_result_on_all_devices(&expected, |device| {
            kernels::zip((length as f32, &device.buffer(&x)?, &device.buffer(&y)?), |(a, x, y)| a * x + y.to::<f32>())
        });
        assert_result_on_all_devices(&y.iter().map(|y| y * y).collect::<Vec<_>>(), |device| {
            kernels::map(&device.buffer(&y)?, |y| y * y)
        });
    }
}

#[test]
fn closures_with_different_captured_values_get_different_kernels() {
    for step in 1..4 {
        assert_result_on_all_devices(&[step], |device| kernels::map(&device.zeros::<i32>(&[1])?, |x| x + step));
    }
}

#[test]
fn zip_broadcasts_and_fills_views_that_overlap_its_inputs() {
    assert_result_on_all_devices(&[11, 21, 12, 22], |device| {
        kernels::zip((&upload(device, &[1, 2], &[2, 1])?, &device.buffer(&[10, 20])?), |(a, b)| a + b)
    });
    let x: Vec<i32> = (0..5000).collect();
    let (shifted, spaced): (Vec<_>, Vec<_>) =
        x.iter().map(|&x| (-(x - 1).max(0), if x % 2 == 0 { 2 * x } else { x })).unzip();
    assert_result_on_all_devices(&shifted, |device| {
        let all = device.buffer(&x)?;
        kernels::map_into(&all.slice(0, 1..)?, &all.slice(0, ..4999)?, |x| -x).map(|()| all)
    });
    assert_result_on_all_devices(&spaced, |device| {
        let (all, twice) = (device.buffer(&x)?, |x| x + x);
        kernels::map_into(&all.step_by(0, 2)?, &all.step_by(0, 2)?, twice).map(|()| all)
    });
}

#[test]
fn transposes_and_other_copies() {
    for [batch, rows, columns] in [[1, 0, 3], [1, 1, 1], [2, 5, 7], [1, 64, 32], [2, 17, 33], [1, 65, 13], [1, 257, 11]]
    {
        let x: Vec<i32> = (0..(batch * rows * columns) as i32).collect();
        let transpose = |index: usize| {
            x[index / (rows * columns) * rows * columns + index % rows * columns + index / rows % columns]
        };
        let expected: Vec<i32> = (0..x.len()).map(transpose).collect();
        assert_result_on_all_devices(&expected, |device| {
            kernels::transpose(&upload(device, &x, &[batch, rows, columns])?)
        });
    }
    let shuffled =
        |device: &Device| upload(device, &generate_values::<i16>(360), &[2, 3, 4, 3, 5])?.permute(&[4, 2, 0, 3, 1]);
    assert_result_on_all_devices(&shuffled(&DEVICES[0]).unwrap().read().unwrap(), |device| {
        kernels::contiguous(&shuffled(device)?)
    });
}

/// Distinct values, as far as `T` has them.
fn upload_sequence<T: Number>(device: &Device, shape: &[usize]) -> Result<Buffer<T>> {
    let bits = |index: u64| (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
    let create_element = |index| bytemuck::pod_read_unaligned(&bits(index as u64)[..size_of::<T>()]);
    upload(device, &(0..shape.iter().product::<usize>()).map(create_element).collect::<Vec<T>>(), shape)
}

/// `Buffer::read` gathers a view on the host, which makes it the reference.
#[track_caller]
fn assert_permutes<T: Number + PartialEq + Debug>(devices: &[Device], shape: &[usize], axes: &[usize]) {
    let create_view = |device: &Device| upload_sequence::<T>(device, shape)?.permute(axes);
    let expected = create_view(&Device::interpreter()).unwrap().read().unwrap();
    assert_result_on(devices, &expected, |device| kernels::contiguous(&create_view(device)?));
}

#[test]
fn permutations_of_every_shape_and_element_size() {
    let devices = list_main_devices();
    for shape in [[72, 132], [67, 131], [1500, 3], [3, 1500]] {
        assert_permutes::<u32>(&devices, &shape, &[1, 0]);
    }
    assert_permutes::<u8>(&devices, &[80, 96], &[1, 0]);
    assert_permutes::<u16>(&devices, &[72, 67], &[1, 0]);
    assert_permutes::<u64>(&devices, &[66, 70], &[1, 0]);
    assert_permutes::<u32>(&devices, &[2, 36, 3, 33], &[3, 2, 0, 1]);
    assert_permutes::<u16>(&devices, &[9, 31, 16], &[1, 0, 2]);
}

#[test]
fn transposes_on_each_target() {
    assert_permutes::<u32>(&TARGET_DEVICES, &[68, 65], &[1, 0]);
    assert_permutes::<u16>(&TARGET_DEVICES, &[64, 72], &[1, 0]);
}

/// Compares `a - b` on the views that `create_views` returns with the same on the host.
#[track_caller]
fn assert_subtracts(devices: &[Device], create_views: impl Fn(&Device) -> Result<(Buffer<i32>, Buffer<i16>)>) {
    let (a, b) = create_views(&Device::interpreter()).unwrap();
    let pairs = a.read().unwrap().into_iter().zip(b.broadcast(a.shape()).unwrap().read().unwrap());
    let expected: Vec<i32> = pairs.map(|(a, b)| a.wrapping_sub(b.into())).collect();
    assert_result_on(devices, &expected, |device| {
        create_views(device).and_then(|(a, b)| kernels::zip((&a, &b), |(a, b)| a - b.to::<i32>()))
    });
}

#[test]
fn zip_reads_broadcast_and_strided_inputs() {
    let devices = list_main_devices();
    let cases: [(&[usize], &[usize]); 4] =
        [(&[70, 72], &[72]), (&[70, 72], &[70, 1]), (&[71, 67], &[67]), (&[9, 11, 48], &[9, 1, 48])];
    for (a_shape, b_shape) in cases {
        assert_subtracts(&devices, |device| Ok((upload_sequence(device, a_shape)?, upload_sequence(device, b_shape)?)));
    }
    assert_subtracts(&devices, |device| {
        Ok((upload_sequence(device, &[100, 71])?, upload_sequence(device, &[71, 100])?.transposed()))
    });
    assert_subtracts(&devices, |device| {
        Ok((upload_sequence(device, &[5003])?.slice(0, 1..)?, upload_sequence(device, &[10_004])?.step_by(0, 2)?))
    });
}

#[test]
fn zip_on_each_target() {
    assert_subtracts(&TARGET_DEVICES, |device| {
        Ok((upload_sequence(device, &[65, 64])?, upload_sequence(device, &[64])?))
    });
}

#[test]
fn map_updates_part_of_a_matrix_in_place() {
    let x = generate_values::<i8>(100 * 96);
    let update = |(index, &x): (usize, &i8)| if (16..80).contains(&(index % 96)) { x - 7 } else { x };
    assert_result_on(&list_main_devices(), &x.iter().enumerate().map(update).collect::<Vec<_>>(), |device| {
        let matrix = upload(device, &x, &[100, 96])?;
        let part = matrix.slice(1, 16..80)?.transposed();
        kernels::map_into(&part, &part, |x| x - 7).map(|()| matrix)
    });
}

/// The interpreter for a GPU whose bindings are so small that little data exceeds them.
pub fn open_device_with_small_bindings() -> Device {
    let mut target = lanemap::Target::NVIDIA;
    target.buffer_bytes = 32 << 10;
    Device::open(&lanemap::DeviceOptions { target: Some(target), ..Default::default() }).unwrap()
}

#[test]
fn views_larger_than_a_binding_are_copied_and_mapped() {
    let devices = [open_device_with_small_bindings()];
    assert_permutes::<u32>(&devices, &[150, 140], &[1, 0]);
    assert_permutes::<u32>(&devices, &[9000, 2], &[1, 0]);
    assert_subtracts(&devices, |device| Ok((upload_sequence(device, &[3, 9001])?, upload_sequence(device, &[9001])?)));
}
