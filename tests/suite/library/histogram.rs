//! Histograms.

use lanemap::kernels;

use super::{LENGTHS, assert_result_on_all_devices, assert_result_on_all_targets};

#[test]
fn histograms() {
    for (bins, lengths) in [(7, &LENGTHS[..]), (300, &[16385]), (5000, &[16385]), (0, &[5])] {
        for &length in lengths {
            let x: Vec<i32> = (0..length as i32).map(|index| index * 7919 % (bins + 3) - 1).collect();
            let mut expected = vec![0u32; bins as usize];
            x.iter().filter(|x| (0..bins).contains(x)).for_each(|&x| expected[x as usize] += 1);
            assert_result_on_all_devices(&expected, |device| {
                kernels::histogram(&device.buffer(&x)?, bins as usize, |x| x.to())
            });
        }
    }
}

#[test]
fn bytes_are_counted_on_each_target() {
    let bytes: Vec<u8> = (0..9001u32).map(|index| (index * index % 251) as u8).collect();
    // A replica for each thread, shared counters, and counters that not every target has room for.
    for bins in [5, 200, 4096] {
        let count = |bin| bytes.iter().filter(|&&byte| usize::from(byte) == bin).count() as u32;
        let expected: Vec<u32> = (0..bins).map(count).collect();
        assert_result_on_all_targets(&expected, |device| kernels::histogram(&device.buffer(&bytes)?, bins, |x| x.to()));
    }
}
