//! The product of two sparse matrices. Each product of two entries gets a thread, and the results are then merged.

use super::array::Array;
use super::element::{Accumulator, Element, with_accumulator};
use super::format::{Sparse, expand_positions};
use super::launch::for_each;
use super::merge::{Rows, Triplets, convert_to_csr, read_total};
use super::multiply::check_shapes;
use crate::api::Buffer;
use crate::build::{Combine, assert, if_else, val};
use crate::diagnostic::Result;
use crate::kernels::exclusive_scan;
use crate::support::wait::WaitMode;

/// `a * b` with values of type `output`, summed in a type that is at least as wide as `compute`.
pub async fn spgemm(a: &Sparse, b: &Sparse, output: Element, compute: Element, wait_mode: WaitMode) -> Result<Rows> {
    let shape = [a.shape()[0], b.shape()[1]];
    check_shapes(a.shape(), b.shape(), shape)?;
    let accumulator = output.select_accumulator(&[a.values.element, b.values.element, compute])?;
    let b = if b.is_row_compressed() && !b.is_blocked() {
        b.check_rows().map(|()| b.clone())?
    } else {
        convert_to_csr(b, accumulator, wait_mode).await?.sparse()?
    };
    let a = a.to_coordinates()?;
    let starts = compute_product_starts(&a, &b)?;
    let products = Triplets::unwritten(a.device(), shape, accumulator, read_total(&starts, wait_mode).await?)?;
    with_accumulator!(accumulator, compute_products(&a, &b, &starts, &products))?;
    products.merge(output, wait_mode).await
}

/// For each value of `a`, the index of its first product, followed by the total number of products.
fn compute_product_starts(a: &Sparse, b: &Sparse) -> Result<Buffer<u32>> {
    let (device, value_count) = (a.device(), a.values.len());
    let counts = device.allocate_uninitialized::<u32>(&[value_count + 1])?;
    for_each(device, "spgemm_count", counts.len(), (a, b, &counts), |value_index, (a, b, counts)| {
        let count_products = || {
            let [start, end] = b.load_entry_range(0, a.locate_value(value_index).0[1]);
            end.max(start) - start
        };
        counts.set(value_index, if_else((value_index + 1).lt(counts.len()), count_products, || val(0)).to::<u32>());
    })?;
    let starts = exclusive_scan(&counts, Combine::Add)?;
    // Each count is below 2³¹, so some prefix sum fails this check before any can wrap.
    for_each(device, "spgemm_limit", starts.len(), &starts, |index, starts| {
        assert(starts.get(index).lt(i32::MAX as u32), "SpGEMM has more than 2147483646 products of entries to form");
    })?;
    Ok(starts)
}

fn compute_products<S: Accumulator>(a: &Sparse, b: &Sparse, starts: &Buffer<u32>, products: &Triplets) -> Result<()> {
    let starts = Array::of(starts, "the starts")?;
    let inputs = (a, b, &starts, &expand_positions(&starts, products.len())?, products);
    for_each(
        a.device(),
        "spgemm_multiply",
        products.len(),
        inputs,
        |product, (a, b, starts, value_indices, products)| {
            let value_index = value_indices.index(product);
            let ([row, k], indices) = a.locate_value(value_index);
            let b_entry = b.load_row_start(k) + (product - starts.index(value_index));
            let value = S::multiply(a.values.get(indices), b.values.get(b.delinearize_value_index(b_entry)));
            products.set(product, [row, b.load_coordinate(1, b_entry)], value);
        },
    )
}
