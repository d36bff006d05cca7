//! Unrolls vector ops into tiles of a given shape.
//!
//! Each op is described by its iteration space and by the iterators that index each of its vectors. One function then
//! slices the operands, repeats the op for each tile, and assembles the results.

use super::editor::Editor;
use crate::ir::contraction::Contraction;
use crate::ir::table::Class;
use crate::ir::transfer::Transfer;
use crate::ir::views::VectorAccessOp;
use crate::ir::{Op, OpKind::*, Type, Value, attr, positions};

/// The width of the loads and stores that GPUs are fastest at.
const PREFERRED_ACCESS_BYTES: u64 = 16;

struct IterationSpace {
    shape: Vec<i64>,
    /// For each operand, the iterator along each of its dimensions. Scalars and memrefs have none.
    operands: Vec<Vec<usize>>,
    result: Vec<usize>,
    /// The index of the accumulator operand. Each tile accumulates into the result of the preceding tiles.
    accumulator: Option<usize>,
    /// For an access, the memref's dimension along each iterator.
    transfer: Option<Transfer>,
}

fn find_iteration_space(editor: &Editor, op: &Op) -> Option<IterationSpace> {
    let ty = |value: Value| &editor.values[value];
    let list_dims = |rank: usize| (0..rank).collect::<Vec<_>>();
    let vector = ty(*op.operands.iter().chain(&op.results).find(|&&value| ty(value).is_vector())?);
    let make_elementwise = |shape: &[i64]| IterationSpace {
        shape: shape.to_vec(),
        operands: op.operands.iter().map(|&operand| list_dims(ty(operand).vector_shape().len())).collect(),
        result: list_dims(shape.len()),
        accumulator: None,
        transfer: None,
    };
    Some(match op.kind {
        kind if kind.class() == Class::Elementwise && op.results.len() == 1 => make_elementwise(vector.shape()),
        Transpose => IterationSpace {
            result: op.require(attr::PERMUTATION).iter().map(|&dim| dim as usize).collect(),
            ..make_elementwise(vector.shape())
        },
        Contract => {
            let Contraction { sizes, iterators } = Contraction::of(op, editor.values).ok()?;
            IterationSpace {
                shape: sizes,
                result: iterators[2].clone(),
                operands: iterators.into(),
                accumulator: Some(2),
                transfer: None,
            }
        }
        Reduction | MultiReduction => {
            let (mut space, reduced) =
                (make_elementwise(vector.shape()), op.get(attr::REDUCTION_DIMS).unwrap_or_default());
            space.result.retain(|&dim| op.kind == MultiReduction && !reduced.contains(&(dim as i64)));
            IterationSpace {
                operands: vec![list_dims(vector.shape().len()), space.result.clone()],
                accumulator: Some(1),
                ..space
            }
        }
        OuterProduct => {
            let mut space = make_elementwise(ty(op.result()).shape());
            space.operands[1].fill(1);
            space
        }
        TransferRead | TransferWrite | VectorLoad | VectorStore | MaskedLoad | MaskedStore => {
            let access = VectorAccessOp::new(op);
            let (memref, vector) = (ty(access.memref()), ty(access.vector()));
            let is_transfer = matches!(op.kind, TransferRead | TransferWrite);
            let (mut space, transfer) = (
                make_elementwise(vector.shape()),
                if is_transfer { Transfer::of(op, editor.values).ok()? } else { Transfer::contiguous(memref, vector) },
            );
            if is_transfer && access.mask().is_some() {
                *space.operands.last_mut()? = transfer.mask_dims();
            }
            (!memref.element().is_vector()).then_some(IterationSpace { transfer: Some(transfer), ..space })?
        }
        _ => return None,
    })
}

pub fn rewrite(editor: &mut Editor, op: &Op, requested_shape: &[u32]) -> Option<Op> {
    let space = find_iteration_space(editor, op).filter(|_| !editor.is_masked)?;
    let max_element_bytes = op
        .operands
        .iter()
        .chain(&op.results)
        .map(|&value| &editor.values[value])
        .filter(|ty| ty.is_vector())
        .filter_map(|ty| ty.scalar_type().bytes())
        .max()?;
    let requested_shape: Vec<i64> = if requested_shape.is_empty() {
        vec![(PREFERRED_ACCESS_BYTES / max_element_bytes).max(1) as i64]
    } else {
        requested_shape.iter().map(|&size| size.into()).collect()
    };
    let tile: Vec<i64> = (0..space.shape.len())
        .map(|dim| {
            (dim + requested_shape.len())
                .checked_sub(space.shape.len())
                .map_or(1, |index| requested_shape[index])
                .min(space.shape[dim])
        })
        .collect();
    if tile == space.shape {
        return None;
    }
    let result_type = op.results.first().map(|&result| editor.values[result].clone());
    let mut assembled = match space.accumulator {
        Some(accumulator) => op.operands.get(accumulator).copied(),
        None => result_type.clone().map(|ty| editor.add(editor.op(Poison, &[], []), [ty])[0]),
    };
    let tile_counts: Vec<i64> = space.shape.iter().zip(&tile).map(|(size, step)| (size + step - 1) / step).collect();
    for position in positions(&tile_counts) {
        if editor.exceeds_value_limit() {
            break;
        }
        let offsets: Vec<i64> = position.iter().zip(&tile).map(|(index, step)| index * step).collect();
        let sizes: Vec<i64> = (0..tile.len()).map(|dim| tile[dim].min(space.shape[dim] - offsets[dim])).collect();
        let project = |iterators: &[usize], values: &[i64]| {
            iterators.iter().map(|&iterator| values[iterator]).collect::<Vec<_>>()
        };
        let make_slice_attrs = |iterators: &[usize]| {
            [
                attr::SLICE_OFFSETS.with(&project(iterators, &offsets)),
                attr::SLICE_STRIDES.with(&vec![1; iterators.len()]),
            ]
        };

        let mut tile_op = op.clone();
        if let Some((accumulator, sum)) = space.accumulator.zip(assembled) {
            tile_op.operands.truncate(accumulator);
            tile_op.operands.push(sum);
        }
        for (operand, iterators) in
            tile_op.operands.iter_mut().zip(&space.operands).filter(|(_, iterators)| !iterators.is_empty())
        {
            let mut slice = editor.op(ExtractSlice, &[&[*operand]], make_slice_attrs(iterators));
            slice.attrs.insert(attr::SLICE_SIZES.with(&project(iterators, &sizes)));
            *operand = editor
                .add(slice, [Type::vector(project(iterators, &sizes), editor.values[*operand].scalar_type().clone())])
                [0];
        }
        if let Some(transfer) = &space.transfer {
            let mut indices = VectorAccessOp::new(op).indices().to_vec();
            for (source, offset) in (0..offsets.len()).filter_map(|dim| Some((transfer.source_dim(dim)?, offsets[dim])))
            {
                let offset = editor.index(Ok(offset));
                indices[source] = editor.arith(AddI, indices[source], offset);
            }
            tile_op = editor.with_address(&tile_op, VectorAccessOp::new(op).memref(), &indices);
        }
        let ty = result_type.clone().map(|ty| {
            if space.result.is_empty() {
                ty
            } else {
                Type::vector(project(&space.result, &sizes), ty.scalar_type().clone())
            }
        });
        let tile_result = editor.add(tile_op, ty).first().copied();
        assembled = match tile_result.zip(assembled).filter(|_| !space.result.is_empty()) {
            Some((tile_result, assembled)) => Some(
                editor.add(
                    editor.op(InsertSlice, &[&[tile_result], &[assembled]], make_slice_attrs(&space.result)),
                    result_type.clone(),
                )[0],
            ),
            None => tile_result,
        };
    }
    editor.take_last()
}
