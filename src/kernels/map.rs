//! Applies the caller's closure to each element.

use super::cache::get_or_generate_by_key;
use super::copy::copy_to_new_view;
use super::elementwise::{Elementwise, Traversal};
use super::inputs::{Inputs, UntypedInput};
use crate::api::{Buffer, Dynamic, View, broadcast_shapes};
use crate::build::{self, *};
use crate::diagnostic::{Error, Result, ensure};

/// Applies `f` to each element.
///
/// A number that `f` captures becomes a constant of the kernel. Pass one that changes between calls to [`zip`].
///
/// The library chooses which thread computes which element. So in `f`, ids and sizes such as [`global_id`], barriers,
/// subgroup ops, workgroup memory and mapped loops are errors.
pub fn map<T: Number, U: Number>(input: &Buffer<T>, f: impl Fn(Val<T>) -> Val<U>) -> Result<Buffer<U>> {
    zip((input,), |(x,)| f(x))
}

/// [`map`] into an existing buffer, which may be the input.
pub fn map_into<T: Number, U: Number>(
    output: &Buffer<U>,
    input: &Buffer<T>,
    f: impl Fn(Val<T>) -> Val<U>,
) -> Result<()> {
    zip_into(output, (input,), |(x,)| f(x))
}

/// Applies `f` to the corresponding elements of several buffers, whose shapes are broadcast as in NumPy.
/// Broadcast and strided inputs are read in place.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let (x, y) = (device.buffer(&[1.0f32, 2.0])?, device.buffer(&[10.0f32, 20.0])?);
/// let saxpy = kernels::zip((3.0, &x, &y), |(a, x, y)| a * x + y)?;
/// assert_eq!(saxpy.read()?, [13.0, 26.0]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn zip<I: Inputs, U: Number>(inputs: I, f: impl Fn(I::Values) -> Val<U>) -> Result<Buffer<U>> {
    let views: Vec<_> = inputs.list_untyped().iter().filter_map(UntypedInput::as_view).collect();
    let first = views.first().ok_or_else(|| Error::new("zip requires at least one buffer among its inputs"))?;
    let shapes: Vec<_> = views.iter().map(|view| &view.shape[..]).collect();
    let output = first.storage.device.allocate_uninitialized(&broadcast_shapes(&shapes))?;
    zip_into(&output, inputs, f).map(|()| output)
}

/// [`zip`] into an existing buffer, which may be one of the inputs.
pub fn zip_into<I: Inputs, U: Number>(output: &Buffer<U>, inputs: I, f: impl Fn(I::Values) -> Val<U>) -> Result<()> {
    let inputs = inputs.list_untyped();
    let mut views = list_operand_views(&inputs, output.view())?;
    let f = |values| build::trace_elementwise(|| f(values));
    // Closures cannot be compared, so the cache key is the IR that `f` generates for one element.
    let fingerprint = build::fingerprint(|| Mem::<U, 0>::declare().set((), f(I::declare_elements())))?;
    let get_kernel = |traversal: &Traversal| {
        let generate = || build::trace::<Dynamic>("map", || emit_map::<I, U>(traversal, &f));
        get_or_generate_by_key::<Dynamic, _, _>(output.device(), (fingerprint.clone(), traversal.clone()), generate)
    };
    let scalars: Vec<_> = inputs.iter().map(UntypedInput::as_scalar).collect();
    Elementwise { scalars: &scalars, get_kernel: &get_kernel }.launch(&mut views)
}

/// The buffers among `inputs`, broadcast to the shape of `output`, and then `output`.
fn list_operand_views(inputs: &[UntypedInput], output: &View) -> Result<Vec<View>> {
    let is_broadcast = output.shape.iter().zip(&output.strides).any(|(&size, &stride)| size > 1 && stride == 0);
    ensure!(
        !is_broadcast || output.len() == 0,
        "the output buffer is broadcast (strides {:?}), so its elements overlap",
        output.strides
    );
    let views = inputs.iter().filter_map(UntypedInput::as_view).map(|input| broadcast_input(input, output));
    views.chain([Ok(output.clone())]).collect()
}

fn broadcast_input(input: &View, output: &View) -> Result<View> {
    ensure!(input.storage.device == output.storage.device, "the buffers belong to different devices");
    let view = input.broadcast(&output.shape)?;
    let has_same_addresses =
        view.get_byte_range() == output.get_byte_range() && view.has_strides(output.strides.iter().copied());
    // A thread may overwrite the elements that it has read, but not those that another thread has yet to read.
    if view.overlaps(output) && !has_same_addresses {
        copy_to_new_view(input)?.broadcast(&output.shape)
    } else {
        Ok(view)
    }
}

fn emit_map<I: Inputs, U: Number>(traversal: &Traversal, f: &impl Fn(I::Values) -> Val<U>) {
    let load_inputs = I::declare_loader(traversal);
    let output = traversal.declare_output::<U>();
    traversal.emit(&|tile| tile.store(&output, &load_inputs(tile).into_iter().map(f).collect::<Vec<_>>()));
}
