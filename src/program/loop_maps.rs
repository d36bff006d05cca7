//! Finds the mapped loops of each launch, for their tables.

use std::sync::Arc;

use indexmap::IndexSet;

use crate::diagnostic::{Result, Source};
use crate::ir::eval::sign_extend;
use crate::ir::{Block, Body, Op, Value};
use crate::mapping::{AxisUsage, LoopMap, MappedLoop, Mapping, Topology};
use crate::passes::{Kernel, Levels, ModuleIndex, constant_launches, inline_kernel};

pub fn list_loop_maps(module_index: &ModuleIndex, subgroup_size: Option<u32>) -> Result<Vec<LoopMap>> {
    let (source, mut maps) = (&module_index.module.source, Vec::new());
    for (kernel_index, sites) in constant_launches(module_index).into_iter().enumerate() {
        let (kernel, (body, levels), mut loops) =
            (Kernel::new(module_index, kernel_index)?, inline_kernel(module_index, kernel_index)?, Vec::new());
        collect_mapped_loops(&body.block, &[], &body, &levels, source, &mut loops);
        let to_positive_sizes = |sizes: &[Option<i64>]| {
            let to_positive = |size: &Option<i64>| u32::try_from((*size)?).ok().filter(|&size| size > 0);
            Some([to_positive(&sizes[0])?, to_positive(&sizes[1])?, to_positive(&sizes[2])?])
        };
        let mut launches: IndexSet<_> =
            sites.iter().map(|sizes| to_positive_sizes(&sizes.grid).zip(to_positive_sizes(&sizes.block))).collect();
        if launches.is_empty() {
            launches.insert(kernel.declared_block.filter(|block| !block.contains(&0)).map(|block| ([1; 3], block)));
        }
        let subgroup_size = kernel.resolve_subgroup_size(subgroup_size);
        for sizes in launches {
            for (op, mapped) in &loops {
                let (line, kernel_line) = (source.locate(op.span).0, source.locate(kernel.span).0);
                let map = LoopMap::new(mapped.clone(), Mapping::ids(op), line, kernel_line);
                maps.push(match sizes {
                    Some((grid, block)) => map.in_launch(Topology { grid, block, subgroup_size })?,
                    None => map,
                });
            }
        }
    }
    Ok(maps)
}

/// Appends each mapped loop in `block` to `loops`. `outer` describes the enclosing mapped loops.
fn collect_mapped_loops<'a>(
    block: &'a Block,
    outer: &[(Mapping, AxisUsage)],
    body: &Body,
    levels: &Levels,
    source: &Arc<Source>,
    loops: &mut Vec<(&'a Op, MappedLoop)>,
) {
    for op in &block.ops {
        let level = levels.get_level(op).map(|level| (level.mapping.clone(), level.usage));
        let inner = [outer, level.as_slice()].concat();
        loops.extend(level.map(|(mapping, usage)| {
            let (source, outer, ranges) = (source.clone(), outer.to_vec(), get_constant_ranges(body, op));
            (op, MappedLoop { source, span: op.span, mapping, usage, outer, ranges })
        }));
        op.blocks().for_each(|block| collect_mapped_loops(block, &inner, body, levels, source, loops));
    }
}

fn get_constant_ranges(body: &Body, op: &Op) -> Option<Vec<[i64; 3]>> {
    let constant = |value| body.values.constant(value).map(|bits| sign_extend(bits, body.index_bits));
    let range = |range: [Result<i64, Value>; 3]| {
        let [lower, upper, step] = range.map(|bound| bound.map_or_else(constant, Some));
        Some([lower?, upper?, step?])
    };
    op.loop_ranges().into_iter().map(range).collect()
}
