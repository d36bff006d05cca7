//! Maps each outermost parallel loop in host code that has no mapping to all threads of a grid.

use crate::diagnostic::Result;
use crate::ir::{DYNAMIC, Module, Op, OpKind::*, Values, attr};
use crate::mapping::Mapping;
use crate::passes::module_index::ModuleIndex;

pub fn run(module: &mut Module) -> Result<()> {
    let module_index = ModuleIndex::new(module);
    let mut loop_offsets = Vec::new();
    module_index
        .host_functions()
        .for_each(|symbol| collect_loops(&module.values, module_index.symbols.op(symbol), &mut loop_offsets));
    loop_offsets.sort_unstable();
    mark_loops(&mut module.root, &loop_offsets);
    Ok(())
}

/// Collects the source offsets of the loops to map.
fn collect_loops(values: &Values, op: &Op, loop_offsets: &mut Vec<u32>) {
    let needs_host = |inner: &Op| match inner.kind {
        Alloc | Alloca => values[inner.result()].shape().contains(&DYNAMIC),
        kind => {
            matches!(kind, Realloc | CallIndirect | Unknown)
                || kind.dialect() == "gpu" && kind != Printf
                || Mapping::is_mapped(inner)
        }
    };
    if matches!(op.kind, Forall | Parallel)
        && !op.any(&needs_host)
        && op.results.iter().all(|&result| values[result].bytes().is_some())
    {
        loop_offsets.push(op.span.start);
    } else if op.kind != Launch && !Mapping::is_mapped(op) {
        op.blocks().flat_map(|block| &block.ops).for_each(|inner| collect_loops(values, inner, loop_offsets));
    }
}

fn mark_loops(op: &mut Op, loop_offsets: &[u32]) {
    if matches!(op.kind, Forall | Parallel) && loop_offsets.binary_search(&op.span.start).is_ok() {
        op.attrs.insert(attr::SPREAD.flag());
    }
    op.blocks_mut().flat_map(|block| &mut block.ops).for_each(|inner| mark_loops(inner, loop_offsets));
}
