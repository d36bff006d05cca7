//! The running softmax of one row.

use crate::build::*;
use crate::kernels::tuning::reduce_pairwise;

/// `exp2` of this exponent is zero. The native `exp2` may be undefined for minus infinity.
const MIN_EXPONENT: f32 = -200.0;

/// The weighted sum of the values of some keys. A key's weight is `exp2(score - maximum)`.
#[derive(Clone)]
pub struct Accumulator {
    pub maximum: Val<f32>,
    /// The sum of the weights. It is NaN after a score of NaN or plus infinity.
    pub weight_sum: Val<f32>,
    /// The columns that this thread computes.
    pub columns: Vec<Val<f32>>,
}

impl State for Accumulator {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle)) {
        self.maximum.visit(visitor);
        self.weight_sum.visit(visitor);
        self.columns.visit(visitor);
    }
}

fn compute_weight(exponent: Val<f32>) -> Val<f32> {
    fast_math(|| exponent.max(MIN_EXPONENT).exp2())
}

/// The largest of `scores`. Unspecified if one is NaN, which [`Accumulator::add_scores`] detects.
pub fn find_maximum(scores: &[Val<f32>]) -> Val<f32> {
    fast_math(|| reduce_pairwise(Combine::Max, scores))
}

/// Adds `factor * vector` to `sums`.
pub fn add_scaled(sums: &mut [Val<f32>], factor: Val<f32>, vector: &[Val<f32>]) {
    sums.iter_mut().zip(vector).for_each(|(sum, &element)| *sum = factor.mul_add(element, *sum));
}

/// Returns `sum` plus the dot product of `left` and `right`.
pub fn add_dot_product(sum: Val<f32>, left: &[Val<f32>], right: &[Val<f32>]) -> Val<f32> {
    left.iter().zip(right).fold(sum, |sum, (&left, &right)| left.mul_add(right, sum))
}

impl Accumulator {
    /// The maximum starts finite, so that subtracting it from a masked score does not give NaN.
    pub fn new(column_count: usize) -> Self {
        Self { maximum: val(f32::MIN), weight_sum: val(0.0), columns: vec![val(0.0); column_count] }
    }

    pub fn scale_columns(&mut self, factor: Val<f32>) {
        self.columns.iter_mut().for_each(|column| *column *= factor);
    }

    /// Raises the maximum to at least `maximum`. Returns the factor by which that has scaled the sums.
    pub fn raise_maximum(&mut self, maximum: Val<f32>) -> Val<f32> {
        let maximum = find_maximum(&[self.maximum, maximum]);
        let factor = compute_weight(self.maximum - maximum);
        self.maximum = maximum;
        self.weight_sum *= factor;
        self.scale_columns(factor);
        factor
    }

    /// Adds the weights of `scores` to their sum, and returns them. The caller adds the weighted values.
    pub fn add_scores(&mut self, scores: &[Val<f32>]) -> Vec<Val<f32>> {
        let exponents: Vec<_> = scores.iter().map(|&score| score - self.maximum).collect();
        let weights: Vec<_> = exponents.iter().copied().map(compute_weight).collect();
        let has_nan = reduce_pairwise(Combine::Add, &exponents).is_nan();
        self.weight_sum = has_nan.select(val(f32::NAN), self.weight_sum + reduce_pairwise(Combine::Add, &weights));
        weights
    }

    /// Adds accumulators of other keys.
    pub fn merge(mut self, others: &[Self]) -> Self {
        self.raise_maximum(find_maximum(&others.iter().map(|other| other.maximum).collect::<Vec<_>>()));
        for other in others {
            let factor = compute_weight(other.maximum - self.maximum);
            self.weight_sum = factor.mul_add(other.weight_sum, self.weight_sum);
            add_scaled(&mut self.columns, factor, &other.columns);
        }
        self
    }

    /// The columns over the sum of the weights; zeros if that sum is zero.
    pub fn normalize_columns(&self) -> Vec<Val<f32>> {
        let factor = self.weight_sum.gt(0.0).select(fast_math(|| 1.0 / self.weight_sum), self.weight_sum);
        self.columns.iter().map(|&column| column * factor).collect()
    }
}
