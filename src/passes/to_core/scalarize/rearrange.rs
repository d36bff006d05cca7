//! Scalarizes the vector ops that create vectors or rearrange their elements.

use super::{Array, generate};
use crate::ir::views::{InsertOp, PositionOp, VectorPairOp, VectorSourceOp};
use crate::ir::{Op, OpKind::*, Type, ValueRef, ValueRefs, attr, positions};
use crate::passes::rewriter::Rewriter;

pub fn rewrite<'b>(r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
    let (b, lookup_source) = (r.b, || Array::of(r, VectorSourceOp::new(op).source()));
    let result = &r.old[*op.results.first()?];
    Some(match op.kind {
        ShapeCast | FromElements | ToElements => r.lookup_all(&op.operands),
        Step => generate(r, op, |position| b.number(result.scalar_type(), position[0])),
        Broadcast => {
            let source = lookup_source();
            generate(r, op, |position| {
                source.get_element(
                    position[position.len() - source.shape.len()..]
                        .iter()
                        .zip(&source.shape)
                        .map(|(index, size)| index % size),
                )
            })
        }
        Transpose => {
            let (source, order) = (lookup_source(), op.require(attr::PERMUTATION));
            generate(r, op, |position| {
                let terms = position.iter().zip(order).map(|(index, &dim)| index * source.strides[dim as usize]);
                source.elements[terms.sum::<i64>() as usize]
            })
        }
        ExtractSlice => {
            let (source, offsets) = (lookup_source(), op.require(attr::SLICE_OFFSETS));
            generate(r, op, |position| {
                source
                    .get_element(position.iter().enumerate().map(|(dim, index)| index + offsets.get(dim).unwrap_or(&0)))
            })
        }
        InsertSlice => {
            let (value, mut dest, offsets) = (
                Array::of(r, InsertOp::new(op).value()),
                Array::of(r, InsertOp::new(op).dest()),
                op.require(attr::SLICE_OFFSETS),
            );
            let leading = vec![0; dest.shape.len() - value.shape.len()];
            for (position, element) in positions(&value.shape).zip(value.elements) {
                let offset = dest
                    .offset(leading.iter().chain(&position).zip(offsets.iter()).map(|(index, offset)| index + offset));
                dest.elements[offset] = element;
            }
            dest.elements
        }
        Extract => {
            let (source, length) = (lookup_source(), result.element_count());
            let mut rows = list_candidate_rows(r, op, &source)
                .into_iter()
                .map(|(is_chosen, start)| (is_chosen, &source.elements[start..][..length]));
            let first = rows.next().map_or_else(|| r.poison(&op.results), |(_, row)| row.into());
            rows.fold(first, |others, (is_chosen, row)| {
                row.iter().zip(others).map(|(&element, other)| is_chosen.select(element, other)).collect()
            })
        }
        Insert => {
            let (value, mut dest) = (Array::of(r, InsertOp::new(op).value()), Array::of(r, InsertOp::new(op).dest()));
            for (is_chosen, start) in list_candidate_rows(r, op, &dest) {
                dest.elements[start..]
                    .iter_mut()
                    .zip(&value.elements)
                    .for_each(|(old, &new)| *old = is_chosen.select(new, *old));
            }
            dest.elements
        }
        VectorShuffle => {
            let (elements, mask) = (r.lookup_all(&op.operands), op.require(attr::SHUFFLE_MASK));
            let rows: Vec<&[ValueRef]> = elements.chunks(result.element_count() / mask.len()).collect();
            mask.iter()
                .flat_map(|&row| rows.get(row as usize).map_or_else(|| b.poisons(rows[0]), |&row| row.into()))
                .collect()
        }
        Interleave => {
            let pair = VectorPairOp::new(op);
            r.lookup(pair.lhs()).into_iter().zip(r.lookup(pair.rhs())).flat_map(<[_; 2]>::from).collect()
        }
        Deinterleave => {
            let source = lookup_source().elements;
            (0..2).flat_map(|first| source.iter().skip(first).step_by(2).copied()).collect()
        }
        VectorBitcast => bitcast(&lookup_source().elements, result.scalar_type()),
        ConstantMask | CreateMask => {
            let sizes = if op.kind == CreateMask {
                r.lookup_all(&op.operands)
            } else {
                op.require(attr::MASK_DIM_SIZES).iter().map(|&size| b.index(size)).collect()
            };
            generate(r, op, |position| {
                sizes
                    .iter()
                    .enumerate()
                    .fold(b.bool(true), |all, (dim, size)| all & size.cmp_gt(*position.get(dim).unwrap_or(&0)))
            })
        }
        _ => return None,
    })
}

/// For each row that the position of an extract or insert may select: the condition, and the row's first element.
fn list_candidate_rows<'b>(r: &Rewriter<'b>, op: &Op, vector: &Array<'b>) -> Vec<(ValueRef<'b>, usize)> {
    let indices: ValueRefs = PositionOp::new(op).position().into_iter().map(|index| r.index(index)).collect();
    let mut rows = vec![(r.b.bool(true), 0)];
    for ((index, &size), &stride) in indices.into_iter().zip(&vector.shape).zip(&vector.strides) {
        let choices = index
            .as_signed_constant()
            .map_or(0..size, |constant| constant.max(0)..constant.saturating_add(1).min(size));
        let subdivide = |(is_chosen, start): (ValueRef<'b>, usize)| {
            choices.clone().map(move |choice| (is_chosen & index.cmp_eq(choice), start + (choice * stride) as usize))
        };
        rows = rows.into_iter().flat_map(subdivide).collect();
    }
    rows
}

/// Reinterprets the little-endian bits of `source` as elements of `element_type`.
fn bitcast<'b>(source: &[ValueRef<'b>], element_type: &Type) -> ValueRefs<'b> {
    let (source_bits, result_bits) =
        (source[0].bits() as usize, element_type.bits().expect("checked by the verifier") as usize);
    let element = |start: usize| {
        let pieces = (start / source_bits..(start + result_bits).div_ceil(source_bits)).map(|index| {
            let piece = source[index].to_bits() >> start.saturating_sub(index * source_bits) as i64;
            piece.zext(&Type::int(result_bits as u32)) << (index * source_bits).saturating_sub(start) as i64
        });
        pieces.reduce(|low, high| low | high).expect("an element has bits").bitcast(element_type)
    };
    (0..source.len() * source_bits).step_by(result_bits).map(element).collect()
}
