//! Reorders and merges the axes of views, so that kernels need few of them.

use std::cmp::Reverse;
use std::ops::Range;

use crate::api::{View, compute_dense_strides};

/// Rewrites views of one shape with the fewest axes, at least one, in the memory order of the last view. Corresponding
/// elements remain so.
pub fn simplify_axes(views: &mut [View]) {
    let leader = &views[views.len() - 1];
    let mut axes: Vec<usize> = (0..leader.shape.len()).filter(|&axis| leader.shape[axis] != 1).collect();
    axes.sort_by_key(|&axis| Reverse(leader.strides[axis]));
    let can_merge = |&outer: &usize, &inner: &usize| {
        views.iter().all(|view| view.strides[outer] == view.strides[inner] * view.shape[inner])
    };
    let groups: Vec<&[usize]> = axes.chunk_by(can_merge).collect();
    for view in views {
        let merge = |group: &&[usize]| {
            (group.iter().map(|&axis| view.shape[axis]).product::<usize>(), view.strides[group[group.len() - 1]])
        };
        (view.shape, view.strides) = groups.iter().map(merge).chain(groups.is_empty().then_some((1, 1))).unzip();
    }
}

/// Merges each of `groups` into one axis. Returns `None` unless the strides allow that and the last axis is contiguous.
pub fn merge_into_rows(view: &View, groups: &[Range<usize>]) -> Option<View> {
    let count_elements = |group: &Range<usize>| view.shape[group.clone()].iter().product();
    let shape: Vec<usize> = groups.iter().map(count_elements).collect();
    let mut strides = compute_dense_strides(&shape);
    for (group, stride) in groups.iter().zip(&mut strides).filter(|_| view.len() > 0) {
        let axes: Vec<usize> = group.clone().filter(|&axis| view.shape[axis] != 1).collect();
        if axes.windows(2).any(|pair| view.strides[pair[0]] != view.strides[pair[1]] * view.shape[pair[1]]) {
            return None;
        }
        *stride = axes.last().map_or(*stride, |&axis| view.strides[axis]);
    }
    (strides.last() == Some(&1)).then(|| View { shape: shape[..].into(), strides, ..view.clone() })
}

/// Removes `axis`, and inserts it at `index`.
pub fn move_axis(view: &View, axis: usize, index: usize) -> View {
    let mut moved = view.clone();
    for list in [&mut moved.shape, &mut moved.strides] {
        let entry = list.remove(axis);
        list.insert(index, entry);
    }
    moved
}
