//! Writes HLSL.

use naga::back::hlsl::{self, ShaderModel};
use naga::valid::ModuleInfo;
use naga::{Binding, BuiltIn, Expression, Module, TypeInner};

use super::requirements::{ExtraBinding, Requirements};
use crate::target::Target;

/// Direct3D has no builtin for the workgroup counts, so naga reads them from a constant buffer in this space.
const WORKGROUP_COUNTS_SPACE: u8 = 1;

/// Removes the features that naga cannot write as HLSL. It has no bitcast of `f64`, which `f64` arithmetic needs.
pub fn restrict_target(target: Target) -> Target {
    Target { f64: false, f32_atomics: false, f16_matrix_side: 0, f32_matrix_side: 0, ..target }
}

pub fn write_shader(module: &Module, info: &ModuleInfo, force_loop_bounding: bool) -> Result<String, hlsl::Error> {
    let workgroup_counts = hlsl::BindTarget { space: WORKGROUP_COUNTS_SPACE, ..Default::default() };
    let options = hlsl::Options {
        shader_model: select_shader_model(module),
        special_constants_binding: reads_workgroup_counts(module).then_some(workgroup_counts),
        force_loop_bounding,
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let mut text = String::new();
    hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, info, None)?;
    Ok(text)
}

pub fn list_requirements(module: &Module) -> Requirements {
    // naga writes HLSL 2018. `-Gis` keeps DXC from assuming that there is no NaN or infinity.
    let mut compiler_flags = vec!["-HV", "2018", "-Gis"];
    if uses_16_bit_types(module) {
        compiler_flags.push("-enable-16bit-types");
    }
    let workgroup_counts =
        ExtraBinding::WorkgroupCounts { register: 0, space: WORKGROUP_COUNTS_SPACE, bytes: size_of::<[u32; 3]>() };
    Requirements {
        language_version: select_shader_model(module).to_str().replace('_', "."),
        compiler_flags,
        extra_bindings: reads_workgroup_counts(module).then_some(workgroup_counts).into_iter().collect(),
    }
}

fn select_shader_model(module: &Module) -> ShaderModel {
    if module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::Atomic(scalar) if scalar.width == 8)) {
        ShaderModel::V6_6
    } else if uses_16_bit_types(module) {
        ShaderModel::V6_2
    } else {
        ShaderModel::V6_0
    }
}

fn uses_16_bit_types(module: &Module) -> bool {
    // Literals and conversions have a scalar type that is not in the module's type arena.
    let is_16_bit = |expression: &Expression| match expression {
        Expression::Literal(literal) => literal.width() == 2,
        Expression::As { target, .. } => target.width == 2,
        _ => false,
    };
    let helpers = module.functions.iter().map(|(_, function)| function);
    let functions = helpers.chain(module.entry_points.iter().map(|entry_point| &entry_point.function));
    let mut expressions = functions.flat_map(|function| function.expressions.iter());
    module.types.iter().any(|(_, ty)| ty.inner.scalar_width() == Some(2))
        || expressions.any(|(_, expression)| is_16_bit(expression))
}

fn reads_workgroup_counts(module: &Module) -> bool {
    let mut arguments = module.entry_points.iter().flat_map(|entry| &entry.function.arguments);
    arguments.any(|argument| argument.binding == Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)))
}
