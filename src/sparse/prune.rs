//! 2:4 sparsity: at most two of every four consecutive elements of a row are nonzero.

use super::array::Array;
use super::element::{Accumulator, Element, with_accumulator, zero};
use super::launch::{Constant, for_each};
use crate::build::{Val, if_else, val, when};
use crate::diagnostic::Result;

/// Zeroes the two smallest magnitudes of each four elements, in place. Ties keep the earlier element. NaN counts as
/// largest.
pub fn prune(dense: &Array<2>) -> Result<()> {
    dense.check_writable()?;
    let wide = if dense.element.is_integer() { Element::I64 } else { dense.element };
    with_accumulator!(dense.element.select_accumulator(&[wide])?, clear_smallest(dense))
}

fn clear_smallest<S: Accumulator>(dense: &Array<2>) -> Result<()> {
    let [rows, columns] = dense.shape();
    let inputs = (dense, Constant(dense.element == Element::U64));
    for_each(dense.device(), "sparse_prune", rows * columns.div_ceil(4), inputs, |group, (dense, is_unsigned)| {
        let columns = dense.shape()[1];
        let (row, first) = (group / columns.div_ceil(4), group % columns.div_ceil(4) * 4);
        let load_magnitude = |column: Val<usize>| {
            let [re, im] = S::to_components(dense.get([row, column]));
            if is_unsigned { re } else { re.abs() + im.abs() }
        };
        let magnitudes =
            [0, 1, 2, 3].map(|index| if_else((first + index).lt(columns), || load_magnitude(first + index), zero));
        // An integer's magnitude is unsigned. Flipping its top bit preserves the order in a signed comparison.
        let magnitudes = if S::ELEMENT.is_integer() {
            magnitudes.map(|magnitude| magnitude + Val::from_bits(1 << 63))
        } else {
            magnitudes
        };
        let is_nan = |index: usize| magnitudes[index].ne(magnitudes[index]);
        let is_larger =
            |later: usize, earlier: usize| magnitudes[later].gt(magnitudes[earlier]) | is_nan(later) & !is_nan(earlier);
        for candidate in 0..4 {
            let outranks_candidate =
                |other| if other > candidate { is_larger(other, candidate) } else { !is_larger(candidate, other) };
            let others = (0..4).filter(|&other| other != candidate);
            let rank = others.fold(val(0u32), |rank, other| rank + outranks_candidate(other).to::<u32>());
            when(rank.ge(2) & (first + candidate).lt(columns), || dense.set([row, first + candidate], zero::<S>()));
        }
    })
}
