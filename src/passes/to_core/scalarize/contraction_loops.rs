//! Computes a large `vector.contract` with loops over private arrays.
//!
//! Devices may emulate f16, bf16 and f64 with dozens of instructions for each product, and drivers inline them all. An
//! unrolled contraction of thousands of such products then takes minutes to compile.

use rustc_hash::FxHashMap;

use super::Array;
use crate::ir::contraction::Contraction;
use crate::ir::{Attrs, Builder, OpKind, Type, ValueRef, ValueRefs, positions};
use crate::passes::to_core::loops::emit_loop_nest;
use crate::passes::to_core::memrefs::{emit_allocation, emit_load, emit_store, make_memref_type};

const MAX_UNROLLED_PRODUCTS: i64 = 1024;
/// The accumulators that one loop iteration keeps in registers, along one iterator and in all.
const MAX_TILE_SIDE: i64 = 8;
const MAX_TILE_ELEMENTS: i64 = 64;

/// Returns the next accumulator, given the last one and an element of each side.
pub type Accumulate<'a, 'b> = &'a dyn Fn(ValueRef<'b>, ValueRef<'b>, ValueRef<'b>) -> ValueRef<'b>;

/// An operand of the contraction in private memory.
struct Operand<'a, 'b> {
    memref: ValueRef<'b>,
    /// For each dimension, its iterator and its stride.
    iterators: &'a [usize],
    strides: &'a [i64],
}

pub fn is_too_large_to_unroll(contraction: &Contraction, accumulator_type: &Type) -> bool {
    let may_be_emulated = accumulator_type.is_float() && *accumulator_type != Type::F32;
    may_be_emulated && contraction.sizes.iter().product::<i64>() > MAX_UNROLLED_PRODUCTS
}

/// `arrays` are the left side, the right side and the accumulator. Each sum has the order of an unrolled one.
pub fn emit_loops<'b>(
    contraction: &Contraction,
    arrays: [&Array<'b>; 3],
    accumulate: Accumulate<'_, 'b>,
) -> ValueRefs<'b> {
    let accumulators = &arrays[2].elements;
    let b = accumulators[0].b;
    // On the host, the scope frees the arrays.
    let block = b.block(&[], OpKind::AllocaScopeReturn, |_| {
        let operands = [0, 1, 2].map(|index| Operand::spill(arrays[index], &contraction.iterators[index]));
        emit_tile_loops(b, &contraction.sizes, &operands, accumulate);
        (0..accumulators.len() as i64).map(|offset| emit_load(operands[2].memref, &[b.index(offset)])).collect()
    });
    let types = vec![accumulators[0].ty(); accumulators.len()];
    b.emit_with_regions(OpKind::AllocaScope, &[], &types, Attrs::default(), [block.into()].into())
}

/// Returns a divisor of each of `sizes`. It is 1 for the iterators that are not in `parallel_iterators`.
fn choose_tile(sizes: &[i64], parallel_iterators: &[usize]) -> Vec<i64> {
    let (mut tile, mut remaining) = (vec![1; sizes.len()], MAX_TILE_ELEMENTS);
    for &iterator in parallel_iterators.iter().rev() {
        tile[iterator] = (1..=remaining.min(MAX_TILE_SIDE)).rfind(|side| sizes[iterator] % side == 0).unwrap_or(1);
        remaining /= tile[iterator];
    }
    tile
}

fn emit_tile_loops<'b>(b: &'b Builder, sizes: &[i64], operands: &[Operand<'_, 'b>; 3], accumulate: Accumulate<'_, 'b>) {
    let [lhs, rhs, accumulator] = operands;
    let tile = choose_tile(sizes, accumulator.iterators);
    let tile_offsets: Vec<Vec<i64>> = positions(&tile).collect();
    let (parallel, reduction): (Vec<usize>, Vec<usize>) =
        (0..sizes.len()).partition(|iterator| accumulator.iterators.contains(iterator));
    let get_ranges = |iterators: &[usize]| -> Vec<_> {
        iterators.iter().map(|&iterator| [0, sizes[iterator], tile[iterator]].map(|bound| b.index(bound))).collect()
    };
    // Puts the induction variables of the parallel loops and then the reduction loops in the order of the iterators.
    let get_origin = |variables: &[ValueRef<'b>]| {
        let mut origin = vec![b.index(0); sizes.len()];
        parallel.iter().chain(&reduction).zip(variables).for_each(|(&iterator, &variable)| origin[iterator] = variable);
        origin
    };
    emit_loop_nest(&get_ranges(&parallel), &[], &|parallel_variables, _| {
        let origin = get_origin(parallel_variables);
        let inits = accumulator.load_tile(&origin, &tile_offsets);
        let sums = emit_loop_nest(&get_ranges(&reduction), &inits, &|reduction_variables, sums| {
            let origin = get_origin(&[parallel_variables, reduction_variables].concat());
            let [lhs, rhs] = [lhs, rhs].map(|side| side.load_tile(&origin, &tile_offsets));
            (0..sums.len()).map(|index| accumulate(sums[index], lhs[index], rhs[index])).collect()
        });
        for (&sum, offset) in sums.iter().zip(&tile_offsets) {
            emit_store(sum, accumulator.memref, &[accumulator.get_index(&origin, offset)]);
        }
        ValueRefs::new()
    });
}

impl<'a, 'b> Operand<'a, 'b> {
    fn spill(array: &'a Array<'b>, iterators: &'a [usize]) -> Self {
        let first = array.elements[0];
        let ty = make_memref_type(&[array.elements.len() as i64], &first.ty());
        let memref = emit_allocation(first.b, OpKind::Alloca, ty, &[]);
        for (offset, &element) in (0..).zip(&array.elements) {
            emit_store(element, memref, &[first.b.index(offset)]);
        }
        Self { memref, iterators, strides: &array.strides }
    }

    /// The index of the element at `origin + offset` in the iteration space.
    fn get_index(&self, origin: &[ValueRef<'b>], offset: &[i64]) -> ValueRef<'b> {
        let dimensions = || self.iterators.iter().zip(self.strides);
        let base =
            dimensions().fold(self.memref.b.index(0), |sum, (&iterator, &stride)| sum + origin[iterator] * stride);
        base + dimensions().map(|(&iterator, stride)| offset[iterator] * stride).sum::<i64>()
    }

    /// Returns the element for each of `offsets`, and loads each distinct element once.
    fn load_tile(&self, origin: &[ValueRef<'b>], offsets: &[Vec<i64>]) -> ValueRefs<'b> {
        let mut loaded = FxHashMap::default();
        let indices = offsets.iter().map(|offset| self.get_index(origin, offset));
        indices.map(|index| *loaded.entry(index.value).or_insert_with(|| emit_load(self.memref, &[index]))).collect()
    }
}
