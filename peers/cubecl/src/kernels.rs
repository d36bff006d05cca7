//! The kernels that CubeCL's libraries do not have.

use cubecl::prelude::*;

#[cube(launch)]
pub fn increment(counters: &mut [f32]) {
    counters[ABSOLUTE_POS] += 1.0;
}

#[cube(launch_unchecked)]
pub fn saxpy<N: Size>(x: &[Vector<f32, N>], y: &[Vector<f32, N>], out: &mut [Vector<f32, N>]) {
    out[ABSOLUTE_POS] = x[ABSOLUTE_POS] * Vector::new(2.0f32) + y[ABSOLUTE_POS];
}

/// A cube is one subgroup of `lanes`, and has one row of `vectors`.
#[cube(launch_unchecked)]
pub fn softmax<N: Size>(
    x: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    #[comptime] vectors: usize,
    #[comptime] lanes: usize,
) {
    let first = CUBE_POS_X as usize * vectors + UNIT_POS_X as usize;
    let mut peaks = x[first];
    for round in 1..vectors / lanes {
        peaks = max(peaks, x[first + round * lanes]);
    }
    let mut peak = peaks.extract(0usize);
    #[unroll]
    for lane in 1..N::value() {
        peak = max(peak, peaks.extract(lane));
    }
    let origin = Vector::<f32, N>::new(plane_max(peak));
    let mut sums = Vector::<f32, N>::new(0.0f32);
    for round in 0..vectors / lanes {
        sums += (x[first + round * lanes] - origin).exp();
    }
    let mut sum = 0.0f32;
    #[unroll]
    for lane in 0..N::value() {
        sum += sums.extract(lane);
    }
    let share = Vector::<f32, N>::new(1.0f32 / plane_sum(sum));
    for round in 0..vectors / lanes {
        out[first + round * lanes] = (x[first + round * lanes] - origin).exp() * share;
    }
}
