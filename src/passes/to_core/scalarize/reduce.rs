//! The vector ops that combine elements: reductions, scans and products.

use super::{Array, contraction_loops, generate};
use crate::ir::contraction::Contraction;
use crate::ir::keywords::Combiner;
use crate::ir::views::{ProductOp, ReductionOp, ScanOp};
use crate::ir::{Op, OpKind, ValueRef, ValueRefs, attr, positions};
use crate::passes::rewriter::Rewriter;
use crate::passes::to_core::arithmetic::identity;

/// Combines the elements of one op.
struct Reducer<'a, 'b> {
    r: &'a Rewriter<'b>,
    /// The scalar op that combines two elements.
    kind: OpKind,
    mask: Option<&'a Array<'b>>,
}

pub fn rewrite<'b>(r: &Rewriter<'b>, op: &Op, mask: Option<&Array<'b>>) -> Option<ValueRefs<'b>> {
    let kind = op.get(attr::COMBINER)?.op(r.old[op.result()].scalar_type().is_float())?;
    let reducer = Reducer { r, kind, mask };
    match op.kind {
        OpKind::Reduction => reducer.reduce_all(ReductionOp::new(op)),
        OpKind::MultiReduction => reducer.reduce_dimensions(ReductionOp::new(op)),
        OpKind::Scan => Some(reducer.scan(ScanOp::new(op))),
        OpKind::OuterProduct => Some(reducer.compute_outer_product(ProductOp::new(op))),
        OpKind::Contract => reducer.contract(ProductOp::new(op)),
        _ => None,
    }
}

impl<'b> Reducer<'_, 'b> {
    /// Combines `sum` with `value`, unless the mask is false at `position`.
    fn accumulate(&self, sum: ValueRef<'b>, value: ValueRef<'b>, position: &[i64]) -> ValueRef<'b> {
        let combined = sum.apply(self.kind, value);
        self.mask.map_or(combined, |mask| mask.get_element(position.iter().copied()).select(combined, sum))
    }

    fn reduce_all(&self, op: ReductionOp) -> Option<ValueRefs<'b>> {
        let source = Array::of(self.r, op.source());
        let mut elements = positions(&source.shape).zip(source.elements.iter().copied());
        let initial = match (op.accumulator(), self.mask) {
            (Some(accumulator), _) => self.r.lookup_single(accumulator),
            (None, Some(_)) if op.combiner() == Combiner::Add => source.elements[0].const_like(0),
            (None, Some(_)) => identity(op.combiner(), source.elements[0]),
            (None, None) => elements.next()?.1,
        };
        Some(elements.fold(initial, |sum, (position, value)| self.accumulate(sum, value, &position)).into_list())
    }

    fn reduce_dimensions(&self, op: ReductionOp) -> Option<ValueRefs<'b>> {
        let (source, mut sums) = (Array::of(self.r, op.source()), Array::of(self.r, op.accumulator()?));
        let dimensions = op.require(attr::REDUCTION_DIMS);
        for (position, &value) in positions(&source.shape).zip(&source.elements) {
            let offset = sums.offset(remove_dimensions(&position, dimensions));
            sums.elements[offset] = self.accumulate(sums.elements[offset], value, &position);
        }
        Some(sums.elements)
    }

    fn scan(&self, op: ScanOp) -> ValueRefs<'b> {
        let (source, mut sums) = (Array::of(self.r, op.source()), Array::of(self.r, op.initial()));
        let (dimension, is_inclusive) = (op.reduction_dim(), op.is_inclusive());
        let stride = source.strides[dimension as usize] as usize;
        let mut scanned = ValueRefs::new();
        for (offset, position) in positions(&source.shape).enumerate() {
            let sum_offset = sums.offset(remove_dimensions(&position, &[dimension]));
            let sum = &mut sums.elements[sum_offset];
            // As in upstream's lowering, an inclusive scan ignores the initial value.
            *sum = match (position[dimension as usize], is_inclusive) {
                (0, true) => source.elements[offset],
                (0, false) => *sum,
                (_, true) => sum.apply(self.kind, source.elements[offset]),
                (_, false) => sum.apply(self.kind, source.elements[offset - stride]),
            };
            scanned.push(*sum);
        }
        scanned.into_iter().chain(sums.elements).collect()
    }

    fn compute_outer_product(&self, op: ProductOp) -> ValueRefs<'b> {
        let [lhs, rhs] = [op.lhs(), op.rhs()].map(|side| Array::of(self.r, side));
        let accumulator = op.accumulator().map(|accumulator| Array::of(self.r, accumulator));
        generate(self.r, &op, |position| {
            let product = lhs.get_element([position[0]]) * rhs.get_element(position.get(1).copied());
            let sum = accumulator.as_ref().map(|accumulator| accumulator.get_element(position.iter().copied()));
            sum.map_or(product, |sum| self.accumulate(sum, product, &position))
        })
    }

    fn contract(&self, op: ProductOp) -> Option<ValueRefs<'b>> {
        let contraction = Contraction::of(&op, self.r.old).ok()?;
        let [lhs, rhs, mut sums] = [op.lhs(), op.rhs(), op.accumulator()?].map(|value| Array::of(self.r, value));
        let ty = self.r.old[op.result()].scalar_type();
        let promote = |value: ValueRef<'b>| if ty.is_float() { value.to_float(ty) } else { value.sext(ty) };
        // A mask has an element for each product, so loops would not make the code smaller.
        if self.mask.is_none() && contraction_loops::is_too_large_to_unroll(&contraction, ty) {
            let accumulate = |sum: ValueRef<'b>, lhs, rhs| sum.apply(self.kind, promote(lhs) * promote(rhs));
            return Some(contraction_loops::emit_loops(&contraction, [&lhs, &rhs, &sums], &accumulate));
        }
        for position in positions(&contraction.sizes).take_while(|_| !self.r.b.has_failed()) {
            let [lhs_position, rhs_position, sum_position] =
                contraction.iterators.each_ref().map(|iterators| iterators.iter().map(|&iterator| position[iterator]));
            let product = promote(lhs.get_element(lhs_position)) * promote(rhs.get_element(rhs_position));
            let offset = sums.offset(sum_position);
            sums.elements[offset] = self.accumulate(sums.elements[offset], product, &position);
        }
        Some(sums.elements)
    }
}

fn remove_dimensions(position: &[i64], dimensions: &[i64]) -> impl Iterator<Item = i64> {
    (0..).zip(position).filter(|(dimension, _)| !dimensions.contains(dimension)).map(|(_, &index)| index)
}
