//! Copies elements between views with arbitrary strides.

use super::axes::simplify_axes;
use super::cache::get_or_generate;
use super::chunks::for_each_chunk;
use super::elementwise::{Elementwise, Traversal};
use super::transpose::try_transpose;
use crate::api::{Buffer, Kernel, View};
use crate::build::{self, Number};
use crate::diagnostic::{Result, ensure};

/// Returns the elements in row-major order: `buffer` itself if it is contiguous, or else a copy.
pub fn contiguous<T: Number>(buffer: &Buffer<T>) -> Result<Buffer<T>> {
    if buffer.is_contiguous() { Ok(buffer.clone()) } else { copy_to_new_buffer(buffer) }
}

/// Returns the elements as a contiguous buffer of rank 1.
pub fn flatten<T: Number>(buffer: &Buffer<T>) -> Result<Buffer<T>> {
    contiguous(buffer)?.reshape(&[buffer.len()])
}

/// A new contiguous buffer with the last two axes exchanged.
pub fn transpose<T: Number>(buffer: &Buffer<T>) -> Result<Buffer<T>> {
    ensure!(
        buffer.shape().len() >= 2,
        "transpose requires at least 2 axes, but the buffer has shape {:?}",
        buffer.shape()
    );
    copy_to_new_buffer(&buffer.transposed())
}

pub fn copy_to_new_buffer<T: Number>(buffer: &Buffer<T>) -> Result<Buffer<T>> {
    copy_to_new_view(buffer.view()).map(Buffer::from_view)
}

pub fn copy_to_new_view(source: &View) -> Result<View> {
    let destination = View::allocate(&source.storage.device, source.element_bytes, &source.shape, false)?;
    if source.len() > 0 {
        let mut views = [source.clone(), destination.clone()];
        simplify_axes(&mut views);
        for_each_chunk(&views, &copy_chunk)?;
    }
    Ok(destination)
}

/// Copies the first of `views` to the second. All types of one size share their kernels.
fn copy_chunk(views: &[View]) -> Result<()> {
    match views[0].element_bytes {
        1 => copy_elements::<u8>(&views[0], &views[1]),
        2 => copy_elements::<u16>(&views[0], &views[1]),
        4 => copy_elements::<u32>(&views[0], &views[1]),
        _ => copy_elements::<u64>(&views[0], &views[1]),
    }
}

fn copy_elements<T: Number>(source: &View, destination: &View) -> Result<()> {
    if try_transpose::<T>(source, destination)? {
        return Ok(());
    }
    let device = &source.storage.device;
    let get_kernel = |traversal: &Traversal| get_or_generate(device, generate_copy::<T>, traversal.clone());
    Elementwise { scalars: &[None], get_kernel: &get_kernel }.launch(&mut [source.clone(), destination.clone()])
}

fn generate_copy<T: Number>(traversal: Traversal) -> Result<Kernel> {
    build::trace("copy", || {
        let (source, destination) = (traversal.declare_operand::<T>(0), traversal.declare_output::<T>());
        traversal.emit(&|tile| tile.store(&destination, &tile.load(&source)));
    })
}
