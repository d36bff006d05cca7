//! Moves the base of a vector transfer from a view to the view's source.
//!
//! A dimension that may be padded is folded only if the view leaves it unchanged, because padding starts at its end.

use super::editor::Editor;
use crate::ir::affine::{Expr, Map};
use crate::ir::transfer::Transfer;
use crate::ir::views::{ExpandShapeOp, MemRefSourceOp, StridedViewOp, TransferOp};
use crate::ir::{DYNAMIC, Op, OpKind::*, Value, attr};

/// The part of one dimension of the view that a transfer accesses.
#[derive(Clone, Copy)]
struct DimAccess {
    index: Value,
    extent: i64,
    is_padded: bool,
}

impl DimAccess {
    /// Whether the transfer accesses a single index of the dimension.
    fn is_point(self) -> bool {
        self.extent == 1 && !self.is_padded
    }
}

/// The indices into the source, and the source's dimension for each of the view's.
type FoldedAccess = (Vec<Value>, Vec<usize>);

pub fn rewrite(editor: &mut Editor, op: &Op) -> Option<Op> {
    let transfer_op = TransferOp::try_new(op)?;
    let (view, transfer) = (editor.definition(transfer_op.memref())?.clone(), Transfer::of(op, editor.values).ok()?);
    let find_transfer_dim =
        |dim: usize| (0..transfer.rank()).find(|&other_dim| transfer.source_dim(other_dim) == Some(dim));
    let access = |(dim, (&index, extent))| DimAccess {
        index,
        extent,
        is_padded: find_transfer_dim(dim).is_some_and(|other_dim| transfer.may_be_out_of_bounds(other_dim)),
    };
    let accesses: Vec<DimAccess> = transfer_op.indices().iter().zip(transfer.chunk()).enumerate().map(access).collect();
    let (indices, dims) = match view.kind {
        Subview => fold_subview(editor, StridedViewOp::new(&view), &accesses)?,
        ExpandShape
            if (0..accesses.len()).all(|dim| {
                find_transfer_dim(dim).is_none() || view.reassociation().iter().any(|group| group.last() == Some(&dim))
            }) =>
        {
            fold_expand_shape(editor, &view, &accesses)?
        }
        CollapseShape => fold_collapse_shape(editor, &view, &accesses)?,
        _ => return None,
    };
    let results = (0..transfer.rank())
        .map(|other_dim| transfer.source_dim(other_dim).map_or(Expr::Constant(0), |dim| Expr::Dim(dims[dim])))
        .collect();
    let mut folded = editor.with_address(op, MemRefSourceOp::new(&view).source(), &indices);
    folded.attrs.insert(attr::PERMUTATION_MAP.with(Map { dims: indices.len(), symbols: 0, results }));
    Some(folded)
}

fn fold_subview(editor: &mut Editor, view: StridedViewOp, accesses: &[DimAccess]) -> Option<FoldedAccess> {
    let (source, result) = editor.values[view.source()].as_memref().zip(editor.values[view.result()].as_memref())?;
    let [offsets, sizes, steps] = [view.static_offsets(), view.static_sizes(), view.static_strides()];
    let kept = result.find_retained_dims(source, sizes, steps)?;
    let is_unchanged = |dim: usize| offsets[dim] == 0 && sizes[dim] != DYNAMIC && sizes[dim] == source.shape[dim];
    accesses
        .iter()
        .zip(&kept)
        .all(|(access, &dim)| access.is_point() || steps[dim] == 1 && (!access.is_padded || is_unchanged(dim)))
        .then_some(())?;
    let folded = view.offsets().into_iter().zip(view.strides()).enumerate().map(|(dim, (offset, step))| {
        let offset = editor.index(offset);
        kept.iter().position(|&other_dim| other_dim == dim).map_or(offset, |other_dim| {
            let step = editor.index(step);
            let scaled = editor.arith(MulI, accesses[other_dim].index, step);
            editor.arith(AddI, scaled, offset)
        })
    });
    Some((folded.collect(), kept))
}

/// Requires that the transfer extends only along the last dimension of each reassociation group.
fn fold_expand_shape(editor: &mut Editor, view: &Op, accesses: &[DimAccess]) -> Option<FoldedAccess> {
    let (groups, sizes) = (view.reassociation(), ExpandShapeOp::new(view).sizes());
    (!groups.is_empty()
        && groups.iter().all(|group| group.len() == 1 || group.iter().all(|&dim| !accesses[dim].is_padded)))
    .then_some(())?;
    let linearize = |group: &Vec<usize>| {
        group[1..].iter().fold(accesses[group[0]].index, |outer, &dim| {
            let size = editor.index(sizes[dim]);
            let scaled = editor.arith(MulI, outer, size);
            editor.arith(AddI, scaled, accesses[dim].index)
        })
    };
    Some((
        groups.iter().map(linearize).collect(),
        groups.iter().enumerate().flat_map(|(source, group)| group.iter().map(move |_| source)).collect(),
    ))
}

fn fold_collapse_shape(editor: &mut Editor, view: &Op, accesses: &[DimAccess]) -> Option<FoldedAccess> {
    let (groups, shape) = (view.reassociation(), editor.values[MemRefSourceOp::new(view).source()].shape().to_vec());
    let is_within_row = |access: &DimAccess, row: i64| {
        access.is_point()
            || !access.is_padded
                && editor.constant(access.index).is_some_and(|start| start >= 0 && start % row + access.extent <= row)
    };
    let can_fold = |(group, access): (&Vec<usize>, &DimAccess)| {
        group.len() == 1
            || group[1..].iter().all(|&dim| shape[dim] > 0) && is_within_row(access, shape[group[group.len() - 1]])
    };
    (!groups.is_empty() && groups.iter().zip(accesses).all(can_fold)).then_some(())?;
    let mut indices = Vec::new();
    for (group, access) in groups.iter().zip(accesses) {
        let basis: Vec<i64> = group[1..].iter().map(|&dim| shape[dim]).collect();
        let split = editor.op(AffineDelinearize, &[&[access.index], &[]], [attr::STATIC_BASIS.with(&basis)]);
        indices.extend(if basis.is_empty() {
            vec![access.index]
        } else {
            editor.add(split, vec![crate::ir::Type::Index; group.len()])
        });
    }
    Some((indices, groups.iter().map(|group| group[group.len() - 1]).collect()))
}
