//! The pass `gpu-module-to-binary`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::options::{BinaryFormat, BinaryOptions};
use super::write::BinaryWriter;
use crate::diagnostic::Result;
use crate::ir::keywords::ObjectFormat;
use crate::ir::{Attr, Module, Object, Op, OpKind, Symbol, attr};
use crate::passes::ModuleIndex;

/// `mlir-opt` accepts only objects with a known target attribute, and this one is the closest.
const TARGET: &str = "#spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>";

/// Replaces each `gpu.module` with a `gpu.binary` of the same name.
pub fn embed(module: &mut Module, options: &BinaryOptions) -> Result<()> {
    let module_index = ModuleIndex::new(module);
    let (writer, symbols, mut replacements) =
        (BinaryWriter::new(&module_index, options)?, &module_index.symbols, FxHashMap::default());
    for (symbol, op) in symbols.all() {
        match op.kind {
            OpKind::GpuModule => {
                replacements
                    .insert(std::ptr::from_ref(op), create_binary_op(op, options.format, writer.write_binary(symbol)?));
            }
            OpKind::Func => op.walk(&mut |launch| {
                replacements.extend(
                    with_declared_cluster(&module_index, symbol, launch)
                        .map(|replacement| (std::ptr::from_ref(launch), replacement)),
                )
            }),
            _ => {}
        }
    }
    let mut root = module.root.clone();
    replace_ops(&module.root, &mut root, &mut replacements);
    module.root = root;
    Ok(())
}

fn create_binary_op(module: &Op, format: BinaryFormat, bytes: Vec<u8>) -> Op {
    let format = match format {
        BinaryFormat::Offload => ObjectFormat::Offload,
        BinaryFormat::Assembly => ObjectFormat::Assembly,
        BinaryFormat::Bin => ObjectFormat::Bin,
        BinaryFormat::Fatbin => ObjectFormat::Fatbin,
    };
    let object = Object { target: Attr::Opaque(Arc::new(TARGET.into()), None), details: Vec::new(), format, bytes };
    let attrs = [
        attr::SYM_NAME.with(module.require(attr::SYM_NAME)),
        attr::OFFLOADING_HANDLER.with(Attr::first_object()),
        attr::OBJECTS.with([Attr::Object(Arc::new(object))].into()),
    ]
    .into();
    Op { attrs, location: module.location.clone(), ..Op::new(OpKind::GpuBinary, module.span) }
}

/// Copies the kernel's `known_cluster_size` to `launch`, which cannot see the kernel once it is in a binary.
fn with_declared_cluster(module_index: &ModuleIndex, user: Symbol, launch: &Op) -> Option<Op> {
    let kernel =
        module_index.symbols.resolve(user, launch.get(attr::KERNEL)?).filter(|_| launch.kind == OpKind::LaunchFunc)?;
    let (size, mut launch) = (module_index.symbols.op(kernel).get(attr::KNOWN_CLUSTER_SIZE)?, launch.clone());
    launch.attrs.insert(attr::KNOWN_CLUSTER_SIZE.with(size));
    Some(launch)
}

/// Replaces ops in `copy`. `replacements` is keyed by the address of the corresponding op in `original`.
fn replace_ops(original: &Op, copy: &mut Op, replacements: &mut FxHashMap<*const Op, Op>) {
    if let Some(replacement) = replacements.remove(&std::ptr::from_ref(original)) {
        return *copy = replacement;
    }
    let pairs = original.blocks().zip(copy.blocks_mut()).flat_map(|(old, new)| old.ops.iter().zip(&mut new.ops));
    pairs.for_each(|(original, copy)| replace_ops(original, copy, replacements));
}
