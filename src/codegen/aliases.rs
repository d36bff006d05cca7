//! Bindings that a SPIR-V shader declares with several types.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op};

use super::spirv_words::{encode_instruction, list_instructions};

pub fn has_aliased_bindings(module: &naga::Module) -> bool {
    let mut seen = FxHashSet::default();
    module.global_variables.iter().filter_map(|(_, global)| global.binding).any(|binding| !seen.insert(binding))
}

/// Adds `Aliased` to the writable variables that share a binding. A driver may otherwise reorder their accesses.
pub fn decorate_aliases(words: &mut Vec<u32>) {
    let (mut bindings, mut read_only_variables, mut last_decoration_end) = (Vec::new(), Vec::new(), 0);
    // naga writes a variable's descriptor set before its binding.
    let mut descriptor_set = 0;
    let declarations = list_instructions(words).take_while(|instruction| instruction.op != Some(Op::Function));
    for decoration in declarations.filter(|instruction| instruction.op == Some(Op::Decorate)) {
        last_decoration_end = decoration.end;
        match Decoration::from_u32(decoration.operands[1]) {
            Some(Decoration::DescriptorSet) => descriptor_set = decoration.operands[2],
            Some(Decoration::Binding) => {
                bindings.push((decoration.operands[0], [descriptor_set, decoration.operands[2]]))
            }
            Some(Decoration::NonWritable) => read_only_variables.push(decoration.operands[0]),
            _ => {}
        }
    }
    let mut decorations = Vec::new();
    for &(variable, binding) in bindings.iter().filter(|(variable, _)| !read_only_variables.contains(variable)) {
        if bindings.iter().any(|other| other.0 != variable && other.1 == binding) {
            decorations.extend(encode_instruction(Op::Decorate, &[variable, Decoration::Aliased as u32]));
        }
    }
    words.splice(last_decoration_end..last_decoration_end, decorations);
}
