//! Reads the launch sizes that attributes declare for a kernel.

use crate::diagnostic::Result;
use crate::ir::{Op, Symbol, attr, dlti};
use crate::passes::ModuleIndex;
use crate::target::SubgroupSize;

/// Reads the attribute `name`, or else its discardable form `gpu.name`.
pub fn read_known_size(kernel: &Op, name: &str) -> Option<[u32; 3]> {
    let attribute = kernel.attrs.get(name).or_else(|| kernel.attrs.get(&format!("gpu.{name}")))?;
    collect_sizes(attribute.as_ints()?.iter().map(|&size| u32::try_from(size).ok()))
}

pub fn read_block_size(kernel: &Op) -> Option<[u32; 3]> {
    read_known_size(kernel, attr::KNOWN_BLOCK_SIZE.name()).or_else(|| read_spirv_workgroup_size(kernel))
}

/// The SPIR-V dialect's attributes are kept as text.
fn read_spirv_workgroup_size(kernel: &Op) -> Option<[u32; 3]> {
    const ENTRY_POINT_ABI: &str = "spirv.entry_point_abi";
    let parameters = kernel.attrs.get(ENTRY_POINT_ABI)?.dialect_body(ENTRY_POINT_ABI)?;
    let (_, after_name) = parameters.split_once("workgroup_size")?;
    let list = after_name.split(['[', ']']).nth(1)?;
    collect_sizes(list.split(',').map(|size| size.trim().parse().ok()))
}

fn collect_sizes(sizes: impl Iterator<Item = Option<u32>>) -> Option<[u32; 3]> {
    sizes.collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Reads `"subgroup_size"` from the innermost `dlti.map` around the kernel that has it.
pub fn read_subgroup_size(module_index: &ModuleIndex, kernel: Symbol) -> Result<Option<u32>> {
    let symbols = &module_index.symbols;
    let query = |scope| dlti::query_op(&symbols.op(scope).attrs, &["subgroup_size"]);
    let Some(attribute) = symbols.ancestry(kernel).find_map(query) else { return Ok(None) };
    let size = attribute.as_int().and_then(|size| size.try_into().ok()).unwrap_or(0);
    SubgroupSize::Lanes(size).lanes(None)
}
