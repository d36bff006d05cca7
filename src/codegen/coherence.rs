//! Sets the `coherent` decoration in a stored shader, whose text does not record it.

use naga::{AddressSpace, Barrier, MemoryDecorations, Statement, StorageAccess};

/// If the device supports the decoration and the shader has a storage fence, declares every writable storage buffer
/// coherent. Otherwise removes the decoration.
pub fn set_coherence(module: &mut naga::Module, is_supported: bool) {
    let entry_points = module.entry_points.iter().map(|entry_point| &entry_point.function);
    let mut functions = module.functions.iter().map(|(_, function)| function).chain(entry_points);
    let is_needed = is_supported && functions.any(|function| has_storage_fence(&function.body));
    for (_, global) in module.global_variables.iter_mut() {
        let is_writable =
            matches!(global.space, AddressSpace::Storage { access } if access.contains(StorageAccess::STORE));
        global.memory_decorations.set(MemoryDecorations::COHERENT, is_needed && is_writable);
    }
}

fn has_storage_fence(block: &naga::Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::ControlBarrier(fences) | Statement::MemoryBarrier(fences) => fences.contains(Barrier::STORAGE),
        Statement::Block(inner) => has_storage_fence(inner),
        Statement::If { accept, reject, .. } => has_storage_fence(accept) || has_storage_fence(reject),
        Statement::Loop { body, continuing, .. } => has_storage_fence(body) || has_storage_fence(continuing),
        Statement::Switch { cases, .. } => cases.iter().any(|case| has_storage_fence(&case.body)),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_coherent_bindings(fence: &str, is_supported: bool) -> Vec<u32> {
        let text = format!(
            "@group(0) @binding(0) var<storage> input: array<u32>;
             @group(0) @binding(1) var<storage, read_write> output: array<u32>;
             @compute @workgroup_size(1) fn main() {{ loop {{ output[0] = input[0]; {fence}(); break; }} }}"
        );
        let mut module = naga::front::wgsl::parse_str(&text).unwrap();
        set_coherence(&mut module, is_supported);
        let globals = module.global_variables.iter().map(|(_, global)| global);
        globals
            .filter(|global| !global.memory_decorations.is_empty())
            .map(|global| global.binding.unwrap().binding)
            .collect()
    }

    #[test]
    fn stored_shader_is_coherent_only_with_storage_fence_and_feature() {
        assert_eq!(list_coherent_bindings("storageBarrier", true), [1]);
        assert!(list_coherent_bindings("storageBarrier", false).is_empty());
        assert!(list_coherent_bindings("workgroupBarrier", true).is_empty());
    }
}
