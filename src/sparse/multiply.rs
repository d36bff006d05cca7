//! The products that have dense operands: SpMV and SpMM, which share an implementation, and SDDMM.

use super::array::Array;
use super::element::{Accumulator, Element, with_accumulator};
use super::format::Sparse;
use super::gather::gather;
use super::launch::{Constant, ThreadGroup, for_each, launch};
use crate::api::Buffer;
use crate::build::{Combine, Val, if_else, range, val, when};
use crate::diagnostic::{Result, ensure};
use crate::kernels::{Tuning, matmul};

pub fn check_shapes([m, k]: [usize; 2], [l, n]: [usize; 2], output: [usize; 2]) -> Result<()> {
    ensure!(k == l, "the sizes do not match: a {m}x{k} matrix cannot be multiplied with a {l}x{n} one");
    let [rows, columns] = output;
    ensure!(output == [m, n], "the sizes do not match: the product is {m}x{n}, and the output is {rows}x{columns}");
    Ok(())
}

/// `c += a * b`, summed in a type that is at least as wide as `compute`.
pub fn spmm(a: &Sparse, b: &Array<2>, c: &Array<2>, compute: Element) -> Result<()> {
    check_shapes(a.shape(), b.shape(), c.shape())?;
    c.check_writable()?;
    let accumulator = c.element.select_accumulator(&[a.values.element, b.element, compute])?;
    if c.len() == 0 {
        return Ok(());
    }
    if let Some(dense) = a.dense().filter(|_| !accumulator.is_complex()) {
        return with_accumulator!(accumulator, multiply_dense(&dense, b, c));
    }
    if !a.is_row_compressed() {
        return with_accumulator!(accumulator, scatter(&a.to_coordinates()?, b, c));
    }
    let a = a.with_values(a.values.copy_if_overlapping(c)?).copy_indices_if_overlapping(c)?;
    with_accumulator!(accumulator, gather(&a, &b.copy_if_overlapping(c)?, c))
}

/// Without hardware support, a tiled dense product is faster than skipping the zeros of a real 2:4 matrix.
fn multiply_dense<S: Accumulator>(a: &Array<2>, b: &Array<2>, c: &Array<2>) -> Result<()> {
    let widen = |factor: &Array<2>| factor.convert_to(S::ELEMENT).map(|array| Buffer::<S::Lane>::from_view(array.view));
    c.add(&Array::new(S::ELEMENT, matmul(&widen(a)?, &widen(b)?)?.view().clone()))
}

/// For entries in any order. Each thread processes a fixed number of consecutive entries, and adds its sum atomically
/// whenever the row changes.
fn scatter<S: Accumulator>(a: &Sparse, b: &Array<2>, c: &Array<2>) -> Result<()> {
    let (device, value_count, entries_per_thread) =
        (a.device(), a.values.len(), Tuning::of(a.device()).sparse.entries_per_thread);
    // The totals are separate from `c`, so that `c` is rounded only once.
    let totals = Array::zeros(device, S::ELEMENT, c.shape())?;
    let components = Buffer::<S::Lane>::from_view(totals.view.reshaped(&[c.len()])?.resized(size_of::<S::Lane>())?);
    let (thread_count, inputs) = (
        value_count.div_ceil(entries_per_thread).saturating_mul(c.shape()[1]),
        (a, b, &components, value_count, Constant(entries_per_thread)),
    );
    for_each(
        device,
        "sparse_scatter",
        thread_count,
        inputs,
        |thread, (a, b, components, value_count, entries_per_thread)| {
            let columns = b.shape()[1];
            let (start, column) = (thread / columns * entries_per_thread, thread % columns);
            let flush = |row: Val<usize>, sum| {
                for (component_index, &component) in S::to_components(sum)[..S::COMPONENT_COUNT].iter().enumerate() {
                    components.atomic(
                        Combine::Add,
                        (row * columns + column) * S::COMPONENT_COUNT + component_index,
                        component,
                    );
                }
            };
            let compute_term = |value_index| {
                let ([row, k], indices) = a.locate_value(value_index);
                (row, S::multiply(a.values.get(indices), b.get([k, column])))
            };
            let (row, sum) = range(start + 1, (start + entries_per_thread).min(value_count)).fold(
                compute_term(start),
                |(row, sum), value_index| {
                    let (next_row, product) = compute_term(value_index);
                    when(next_row.ne(row), || flush(row, sum));
                    (next_row, if_else(next_row.eq(row), || sum + product, || product))
                },
            );
            flush(row, sum);
        },
    )?;
    c.add(&totals)
}

/// `c += a * b` at the entries that `c` has.
pub fn sddmm(a: &Array<2>, b: &Array<2>, c: &Sparse, compute: Element) -> Result<()> {
    check_shapes(a.shape(), b.shape(), c.shape())?;
    c.values.check_writable()?;
    let accumulator = c.values.element.select_accumulator(&[a.element, b.element, compute])?;
    let c = c.to_coordinates()?.copy_indices_if_overlapping(&c.values)?;
    with_accumulator!(accumulator, sample(&a.copy_if_overlapping(&c.values)?, &b.copy_if_overlapping(&c.values)?, &c))
}

fn sample<S: Accumulator>(a: &Array<2>, b: &Array<2>, c: &Sparse) -> Result<()> {
    let value_count = c.values.len();
    let group_size = ThreadGroup::choose_size(c.device(), value_count, a.shape()[1] / 2);
    let inputs = (a, b, c, value_count, Constant(group_size));
    launch(c.device(), "sparse_sample", value_count * group_size, inputs, |(a, b, c, value_count, group_size)| {
        let partial_sum = |value_index, group: ThreadGroup| {
            let ([row, column], _) = c.locate_value(value_index);
            group.compute_partial_sum([val(0), a.shape()[1]], |k| S::multiply(a.get([row, k]), b.get([k, column])))
        };
        ThreadGroup::reduce(value_count, group_size, partial_sum, |value_index, total| {
            c.values.add(c.delinearize_value_index(value_index), total)
        });
    })
}
