//! Writes the Metal Shading Language.

use naga::back::msl;
use naga::valid::ModuleInfo;
use naga::{AddressSpace, Module, Scalar, StorageAccess, TypeInner};

use super::requirements::{ExtraBinding, Requirements};
use crate::diagnostic::{Result, ensure};
use crate::target::Target;

/// The entries in Metal's buffer argument table, and in its threadgroup memory argument table.
const MAX_ARGUMENTS: u32 = 31;

/// Removes the features that MSL cannot express.
pub fn restrict_target(target: Target) -> Target {
    let restrict_side = |side| if side == 8 { side } else { 0 };
    Target {
        f64: false,
        i64_atomics: false,
        f16_matrix_side: restrict_side(target.f16_matrix_side),
        f32_matrix_side: restrict_side(target.f32_matrix_side),
        // The parameters and the buffer sizes take one entry each.
        storage_buffers: target.storage_buffers.min(MAX_ARGUMENTS - 2),
        ..target
    }
}

pub fn write_shader(module: &Module, info: &ModuleInfo, force_loop_bounding: bool) -> Result<String, msl::Error> {
    let bind_global = |(_, global): (_, &naga::GlobalVariable)| {
        let binding = global.binding?;
        let mutable = matches!(global.space, AddressSpace::Storage { access } if access.contains(StorageAccess::STORE));
        Some((binding, msl::BindTarget { buffer: Some(binding.binding as u8), mutable, ..Default::default() }))
    };
    let resources = msl::EntryPointResources {
        resources: module.global_variables.iter().filter_map(bind_global).collect(),
        sizes_buffer: Some(get_sizes_buffer_index(module)),
        ..Default::default()
    };
    let options = msl::Options {
        lang_version: select_version(module),
        per_entry_point_map: [(super::ENTRY_POINT.into(), resources)].into(),
        force_loop_bounding,
        emit_int_div_checks: false,
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    msl::write_string(module, info, &options, &Default::default()).map(|(text, _)| text)
}

pub fn list_requirements(module: &Module) -> Result<Requirements> {
    let globals = || module.global_variables.iter().map(|(_, global)| global);
    let mut extra_bindings = Vec::new();
    let storage_count = globals().filter(|global| matches!(global.space, AddressSpace::Storage { .. })).count();
    if storage_count > 0 {
        let buffer = get_sizes_buffer_index(module);
        extra_bindings.push(ExtraBinding::BufferSizes { buffer, bytes: storage_count * size_of::<u32>() });
    }
    for (index, global) in globals().filter(|global| global.space == AddressSpace::WorkGroup).enumerate() {
        ensure!(
            index < MAX_ARGUMENTS as usize,
            Limit: "the kernel's workgroup buffers exceed Metal's limit of {MAX_ARGUMENTS} threadgroup arguments"
        );
        // `setThreadgroupMemoryLength` requires a multiple of 16.
        let bytes = module.types[global.ty].inner.size(module.to_ctx()).next_multiple_of(16);
        extra_bindings.push(ExtraBinding::ThreadgroupMemory { index, bytes });
    }
    let (major, minor) = select_version(module);
    Ok(Requirements {
        language_version: format!("{major}.{minor}"),
        // Metal enables fast math by default.
        compiler_flags: vec!["-fno-fast-math"],
        extra_bindings,
    })
}

/// The buffer sizes follow the last binding.
fn get_sizes_buffer_index(module: &Module) -> u8 {
    module.global_variables.iter().filter(|(_, global)| global.binding.is_some()).count() as u8
}

fn select_version(module: &Module) -> (u8, u8) {
    if module.types.iter().any(|(_, ty)| ty.inner == TypeInner::Atomic(Scalar::F32)) { (3, 0) } else { (2, 4) }
}
