//! Adds `NoContraction` to the float arithmetic of a SPIR-V module. naga has no option for it.

use spirv::{Decoration, GlslStd450Op, Op};

use super::spirv_words::{Instruction, encode_instruction, list_instructions};

/// `words` is a module from naga, whose only extended instruction set is GLSL.std.450.
pub fn decorate_arithmetic(words: &mut Vec<u32>) {
    let (mut decorations, mut last_decoration_end) = (Vec::new(), 0);
    for Instruction { op, operands, end } in list_instructions(words) {
        let is_arithmetic = match op {
            Some(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate) => true,
            Some(Op::ExtInst) => GlslStd450Op::from_u32(operands[3]) == Some(GlslStd450Op::Fma),
            // The annotations follow the entry point's execution modes and any debug names.
            Some(Op::ExecutionMode | Op::Source | Op::Name | Op::MemberName | Op::Decorate) => {
                last_decoration_end = end;
                false
            }
            _ => false,
        };
        if is_arithmetic {
            decorations.extend(encode_instruction(Op::Decorate, &[operands[1], Decoration::NoContraction as u32]));
        }
    }
    words.splice(last_decoration_end..last_decoration_end, decorations);
}
