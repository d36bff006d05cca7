//! Matrix products.
//!
//! On the host, a [`Problem`] describes the views, `chunks` splits it until each view fits in a binding, `plan` chooses
//! a kernel, and `launch` runs it. In a kernel, a [`Product`](product::Product) has the operands, which handle layouts
//! and edges, and the output, which applies the epilogue. `tiled`, `few_rows` and `direct` only distribute the work.

mod chunks;
mod cooperative;
mod direct;
mod epilogue;
mod few_rows;
mod launch;
mod operand;
mod plan;
mod problem;
mod product;
mod runs;
mod staging;
#[cfg(test)]
mod tests;
mod tiled;

use epilogue::{Convert, Epilogue, Zip};
pub use plan::MatmulConfig;
use problem::Problem;

use super::inputs::{Inputs, UntypedInput};
use crate::api::{Buffer, broadcast_shapes};
use crate::build::{Number, Val};
use crate::diagnostic::{Error, Result, ensure};

/// The product of the matrices in the last two axes. Any axes before those are a batch, and are broadcast as in NumPy.
///
/// Transposed and sliced views are read in place. Products are summed in [`T::Wide`](Number::Wide), in an order that
/// depends on the device and the shapes, and each sum is converted to `T` once.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let a = device.buffer(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?.reshape(&[2, 3])?;
/// assert_eq!(kernels::matmul(&a, &a.transposed())?.read()?, [14.0, 32.0, 32.0, 77.0]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn matmul<T: Number>(a: &Buffer<T>, b: &Buffer<T>) -> Result<Buffer<T>> {
    multiply(a, b, &Convert::<T>::new())
}

/// [`matmul`] that returns the sums unconverted: `i32` for `i8` and `i16`, and `f32` for `f16` and `bf16`.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let a = device.buffer(&[100i8, -100])?.reshape(&[1, 2])?;
/// assert_eq!(kernels::matmul_wide(&a, &a.transposed())?.read()?, [20_000]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn matmul_wide<T: Number>(a: &Buffer<T>, b: &Buffer<T>) -> Result<Buffer<T::Wide>> {
    multiply(a, b, &Convert::<T::Wide>::new())
}

/// [`matmul`] that applies `f` to each sum before it is stored. `f` has the restrictions of [`map`](super::map).
pub fn matmul_map<T: Number, U: Number>(
    a: &Buffer<T>,
    b: &Buffer<T>,
    f: impl Fn(Val<T::Wide>) -> Val<U>,
) -> Result<Buffer<U>> {
    // `Inputs` cannot be empty, and the compiler removes an unused scalar.
    matmul_zip(a, b, (0u32,), |sum, _| f(sum))
}

/// [`matmul_map`] whose `f` also gets the corresponding element of each of `inputs`, as in [`zip`](super::zip). Each
/// input is a scalar, or a buffer that is broadcast to the shape of the product.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let x = device.buffer(&[1.0f32, 2.0])?.reshape(&[1, 2])?;
/// let weights = device.buffer(&[1.0f32, 1.0, -1.0, -1.0])?.reshape(&[2, 2])?;
/// let bias = device.buffer(&[0.5f32, 0.5])?;
/// let layer = kernels::matmul_zip(&x, &weights.transposed(), (&bias,), |sum, (bias,)| (sum + bias).max(0.0))?;
/// assert_eq!(layer.read()?, [3.5, 0.0]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn matmul_zip<T: Number, I: Inputs, U: Number>(
    a: &Buffer<T>,
    b: &Buffer<T>,
    inputs: I,
    f: impl Fn(Val<T::Wide>, I::Values) -> Val<U>,
) -> Result<Buffer<U>> {
    multiply(a, b, &Zip::<_, I, _>::new(&inputs, &f)?)
}

/// `epilogue` must store elements of type `U`.
fn multiply<T: Number, U: Number>(a: &Buffer<T>, b: &Buffer<T>, epilogue: &dyn Epilogue<T::Wide>) -> Result<Buffer<U>> {
    let describe_mismatch =
        || format!("matrices of the shapes {:?} and {:?} cannot be multiplied", a.shape(), b.shape());
    let [Some((a_batch, &[rows, depth])), Some((b_batch, &[b_depth, columns]))] =
        [a, b].map(|operand| operand.shape().split_last_chunk())
    else {
        return Err(Error::new(describe_mismatch()));
    };
    ensure!(depth == b_depth, "{}", describe_mismatch());
    let (device, batch) = (a.device(), broadcast_shapes(&[a_batch, b_batch]));
    let add_batch = |matrix: [usize; 2]| [&batch[..], &matrix].concat();
    let output = device.allocate_uninitialized(&add_batch([rows, columns]))?;
    // An empty sum equals one product of zeros.
    let zero = (depth == 0).then(|| device.zeros::<T>(&[1])).transpose()?;
    let mut views = vec![
        a.view().broadcast(&add_batch([rows, depth]))?,
        b.view().transposed().broadcast(&add_batch([columns, depth]))?,
        output.view().clone(),
    ];
    for input in epilogue.get_inputs().iter().filter_map(UntypedInput::as_view) {
        views.push(input.broadcast(output.shape())?);
    }
    ensure!(views.iter().all(|view| view.storage.device == *device), "the buffers belong to different devices");
    if let Some(zero) = zero {
        views[0] = zero.view().broadcast(&add_batch([rows, 1]))?;
        views[1] = zero.view().broadcast(&add_batch([columns, 1]))?;
    }
    if !output.is_empty() {
        Problem::visit_all(views, &|problem| chunks::multiply::<T>(&problem, epilogue))?;
    }
    Ok(output)
}
