//! A benchmark case: its inputs, its cost and its expected result. lanemap and CubeCL both run these.

use std::fmt;

pub const EPSILON: f32 = 1e-5;
pub const BIN_COUNT: usize = 256;
/// The number of terms that the host evaluates to check one result. Costlier results are checked by samples.
const CHECK_BUDGET: usize = 1 << 26;

/// Written as `matmul:f16:1x512x512x512`. The operations and their sizes are:
///
/// | Operation | Sizes |
/// |---|---|
/// | `copy`, `saxpy`, `scan`, `sort`, `histogram`, `compact` | length |
/// | `row-sums`, `column-sums`, `argmax`, `transpose`, `softmax`, `layer-norm`, `rms-norm` | rows, columns |
/// | `top-k` | rows, columns, k |
/// | `matmul` | batches, rows, depth, columns |
/// | `attention` (causal) | query heads, key heads, queries, keys, head size |
pub struct Case {
    pub operation: String,
    pub is_f16: bool,
    pub sizes: Vec<usize>,
}

/// What any implementation must do at least.
pub struct Cost {
    pub bytes: usize,
    pub flops: usize,
}

/// The expected result.
struct Reference<'a> {
    length: usize,
    terms_per_element: usize,
    compute_element: Box<dyn Fn(usize) -> f64 + 'a>,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sizes: Vec<_> = self.sizes.iter().map(usize::to_string).collect();
        write!(f, "{}:{}:{}", self.operation, if self.is_f16 { "f16" } else { "f32" }, sizes.join("x"))
    }
}

impl Case {
    pub fn parse(text: &str) -> Option<Self> {
        let [operation, element @ ("f16" | "f32"), sizes] = text.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let sizes = sizes.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        Some(Self { operation: operation.into(), is_f16: element == "f16", sizes })
    }

    pub fn list_input_shapes(&self) -> Vec<Vec<usize>> {
        match (&*self.operation, &self.sizes[..]) {
            ("saxpy", &[length]) => vec![vec![length]; 2],
            ("layer-norm", &[rows, columns]) => vec![vec![rows, columns], vec![columns], vec![columns]],
            ("rms-norm", &[rows, columns]) => vec![vec![rows, columns], vec![columns]],
            ("top-k", &[rows, columns, _]) => vec![vec![rows, columns]],
            ("matmul", &[batches, rows, depth, columns]) => {
                vec![vec![batches, rows, depth], vec![batches, depth, columns]]
            }
            ("attention", &[heads, key_heads, queries, keys, size]) => {
                vec![vec![heads, queries, size], vec![key_heads, keys, size], vec![key_heads, keys, size]]
            }
            (_, sizes) => vec![sizes.to_vec()],
        }
    }

    /// Pseudorandom values from 0 to 1, which are exact in the element type.
    pub fn generate_inputs(&self) -> Vec<Vec<f32>> {
        let bit_count = if self.is_f16 { 10 } else { 24 };
        let generate_value = |index: u32| {
            let bits = index.wrapping_mul(0x9e37_79b1).rotate_left(15).wrapping_mul(0x2c1b_3c6d);
            (bits >> (32 - bit_count)) as f32 / (1 << bit_count) as f32
        };
        let generate_input = |(seed, shape): (u32, Vec<usize>)| {
            (0..shape.iter().product::<usize>() as u32).map(|index| generate_value(index ^ (seed << 29))).collect()
        };
        (1..).zip(self.list_input_shapes()).map(generate_input).collect()
    }

    pub fn get_output_length(&self) -> usize {
        match (&*self.operation, &self.sizes[..]) {
            ("row-sums" | "argmax", &[length, _]) | ("column-sums", &[_, length]) => length,
            ("histogram", _) => BIN_COUNT,
            ("top-k", &[rows, _, k]) => rows * k,
            ("matmul", &[batches, rows, _, columns]) => batches * rows * columns,
            // About half of the elements pass the predicate.
            ("compact", &[length]) => length / 2,
            _ => self.list_input_shapes()[0].iter().product(),
        }
    }

    /// Counts each input and output once.
    pub fn get_cost(&self) -> Cost {
        let input_length: usize = self.list_input_shapes().iter().map(|shape| shape.iter().product::<usize>()).sum();
        let flops = match (&*self.operation, &self.sizes[..]) {
            ("matmul", sizes) => 2 * sizes.iter().product::<usize>(),
            ("attention", &[heads, _, queries, keys, size]) => 2 * heads * queries * (2 * keys - queries + 1) * size,
            _ => 0,
        };
        Cost { bytes: (input_length + self.get_output_length()) * if self.is_f16 { 2 } else { 4 }, flops }
    }

    pub fn check_result(&self, inputs: &[Vec<f32>], actual: &[f32]) -> Result<(), String> {
        let Reference { length, terms_per_element, compute_element } = self.create_reference(inputs);
        if actual.len() != length {
            return Err(format!("{self} has {} results, and {length} are expected", actual.len()));
        }
        let tolerance = match &*self.operation {
            "copy" | "transpose" | "sort" | "histogram" | "compact" | "argmax" | "top-k" => 0.0,
            _ if self.is_f16 => 4e-3,
            _ => 1e-4,
        };
        // A norm's result can cancel to nearly zero.
        let min_magnitude = if self.operation == "layer-norm" { 1.0 } else { 0.0 };
        // The step is odd, so that the samples visit every position of a tile.
        let step = (length * terms_per_element / CHECK_BUDGET) | 1;
        for index in (0..length).rev().step_by(step) {
            let (actual, expected) = (f64::from(actual[index]), compute_element(index));
            let is_close = (actual - expected).abs() <= tolerance * expected.abs().max(min_magnitude);
            if !is_close {
                return Err(format!("result {index} of {self} is {actual}, and {expected} is expected"));
            }
        }
        Ok(())
    }

    fn create_reference<'a>(&self, inputs: &'a [Vec<f32>]) -> Reference<'a> {
        let x = &inputs[0][..];
        let get = move |input_index: usize, index: usize| f64::from(inputs[input_index][index]);
        let columns = self.sizes.get(1).copied().unwrap_or(1);
        let get_row = move |row: usize| x[row * columns..][..columns].iter().map(|&x| f64::from(x));
        let length = self.get_output_length();
        let lazy = |terms_per_element, compute_element| Reference { length, terms_per_element, compute_element };
        match (&*self.operation, &self.sizes[..]) {
            ("copy", _) => lazy(1, Box::new(move |index| get(0, index))),
            ("saxpy", _) => lazy(1, Box::new(move |index| 2.0 * get(0, index) + get(1, index))),
            ("transpose", &[rows, _]) => lazy(8, Box::new(move |index| get(0, index % rows * columns + index / rows))),
            ("row-sums", _) => lazy(columns, Box::new(move |row| get_row(row).sum())),
            ("column-sums", &[rows, _]) => {
                lazy(8 * rows, Box::new(move |column| (0..rows).map(|row| get(0, row * columns + column)).sum()))
            }
            ("argmax", _) => lazy(columns, Box::new(move |row| find_first_maximum(get_row(row)) as f64)),
            ("softmax", _) => lazy(
                4 * columns,
                Box::new(move |index| get(0, index).exp() / get_row(index / columns).map(f64::exp).sum::<f64>()),
            ),
            ("layer-norm" | "rms-norm", _) => {
                let is_centered = inputs.len() == 3;
                let normalize = move |index: usize| {
                    let (row, column) = (get_row(index / columns), index % columns);
                    let mean = if is_centered { row.clone().sum::<f64>() / columns as f64 } else { 0.0 };
                    let variance = row.map(|x| (x - mean).powi(2)).sum::<f64>() / columns as f64;
                    let bias = if is_centered { get(2, column) } else { 0.0 };
                    (get(0, index) - mean) / (variance + f64::from(EPSILON)).sqrt() * get(1, column) + bias
                };
                lazy(2 * columns, Box::new(normalize))
            }
            ("matmul", &[_, rows, depth, columns]) => {
                let multiply = move |index: usize| {
                    let (row, column) = (index / columns, index % columns);
                    let first_b = row / rows * depth * columns + column;
                    (0..depth).map(|k| get(0, row * depth + k) * get(1, first_b + k * columns)).sum()
                };
                lazy(8 * depth, Box::new(multiply))
            }
            ("attention", &[heads, key_heads, queries, keys, size]) => {
                let attend = move |index: usize| {
                    let (row, column) = (index / size, index % size);
                    let first_key = row / queries / (heads / key_heads) * keys;
                    let (mut weighted_sum, mut weight_sum) = (0.0, 0.0);
                    for key in first_key..=first_key + keys - queries + row % queries {
                        let score: f64 = (0..size).map(|k| get(0, row * size + k) * get(1, key * size + k)).sum();
                        let weight = (score / (size as f64).sqrt()).exp();
                        weighted_sum += weight * get(2, key * size + column);
                        weight_sum += weight;
                    }
                    weighted_sum / weight_sum
                };
                lazy(keys * size, Box::new(attend))
            }
            _ => {
                let expected = self.compute_whole_result(x);
                let length = expected.len();
                Reference {
                    length,
                    terms_per_element: 1,
                    compute_element: Box::new(move |index| expected[index].into()),
                }
            }
        }
    }

    fn compute_whole_result(&self, x: &[f32]) -> Vec<f32> {
        let sort = |values: &[f32]| {
            let mut sorted = values.to_vec();
            sorted.sort_unstable_by(f32::total_cmp);
            sorted
        };
        match (&*self.operation, &self.sizes[..]) {
            ("scan", _) => {
                let accumulate = |sum: &mut f64, &x: &f32| {
                    *sum += f64::from(x);
                    Some(*sum as f32)
                };
                x.iter().scan(0.0, accumulate).collect()
            }
            ("sort", _) => sort(x),
            ("top-k", &[_, columns, k]) => {
                x.chunks(columns).flat_map(|row| sort(row).into_iter().rev().take(k)).collect()
            }
            ("compact", _) => x.iter().copied().filter(|&x| x < 0.5).collect(),
            ("histogram", _) => {
                let mut counts = vec![0.0; BIN_COUNT];
                x.iter().for_each(|x| counts[(x * BIN_COUNT as f32) as usize] += 1.0);
                counts
            }
            _ => panic!("{self} is not a case"),
        }
    }
}

fn find_first_maximum(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |best| best.0)
}
