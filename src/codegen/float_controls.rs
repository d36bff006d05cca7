//! Adds the execution modes of `SPV_KHR_float_controls` to a SPIR-V module. naga has no option for them.

use spirv::{Capability, ExecutionMode, GlslStd450Op, Op};

use super::spirv_words::{encode_instruction, encode_string, list_instructions};
use crate::target::FloatControls;

/// Each mode, its capability, and the prefix of the Vulkan property that a device must report for it.
const MODES: [(ExecutionMode, Capability, &str); 3] = [
    (ExecutionMode::SignedZeroInfNanPreserve, Capability::SignedZeroInfNanPreserve, "shaderSignedZeroInfNanPreserve"),
    (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE, "shaderRoundingModeRTE"),
    (ExecutionMode::DenormPreserve, Capability::DenormPreserve, "shaderDenormPreserve"),
];

/// Declares the modes for each float type in `words`, which is a module from naga with one entry point.
/// `FMin` and `FMax`, which are undefined for NaN, become `NMin` and `NMax`.
pub fn apply_float_controls(words: &mut Vec<u32>, controls: FloatControls) {
    let (mut widths, mut extrema) = (Vec::new(), Vec::new());
    let (mut capabilities_end, mut entry_point_end, mut entry_point) = (0, 0, 0);
    for instruction in list_instructions(words) {
        match instruction.op {
            Some(Op::Capability) => capabilities_end = instruction.end,
            Some(Op::EntryPoint) => (entry_point, entry_point_end) = (instruction.operands[1], instruction.end),
            Some(Op::TypeFloat) => widths.push(instruction.operands[1]),
            Some(Op::ExtInst) => {
                let word_index = instruction.end - instruction.operands.len() + 3;
                extrema.extend(find_nan_aware_function(words[word_index]).map(|function| (word_index, function)));
            }
            _ => {}
        }
    }
    if widths.is_empty() {
        return;
    }
    extrema.into_iter().for_each(|(word_index, function)| words[word_index] = function as u32);

    let (mut header, mut modes) = (Vec::new(), Vec::new());
    for (mode, capability, _) in MODES {
        let applies = |width| mode != ExecutionMode::DenormPreserve || width == 16 && controls.preserves_f16_subnormals;
        let mode_widths: Vec<u32> = widths.iter().copied().filter(|&width| applies(width)).collect();
        if !mode_widths.is_empty() {
            header.extend(encode_instruction(Op::Capability, &[capability as u32]));
        }
        for width in mode_widths {
            modes.extend(encode_instruction(Op::ExecutionMode, &[entry_point, mode as u32, width]));
        }
    }
    header.extend(encode_instruction(Op::Extension, &encode_string("SPV_KHR_float_controls")));
    words.splice(entry_point_end..entry_point_end, modes);
    words.splice(capabilities_end..capabilities_end, header);
}

fn find_nan_aware_function(function: u32) -> Option<GlslStd450Op> {
    match GlslStd450Op::from_u32(function)? {
        GlslStd450Op::FMin => Some(GlslStd450Op::NMin),
        GlslStd450Op::FMax => Some(GlslStd450Op::NMax),
        _ => None,
    }
}

/// The members of `VkPhysicalDeviceFloatControlsProperties` that the SPIR-V module `code` requires.
pub fn list_required_properties(code: &[u8]) -> Vec<String> {
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(code);
    let header = list_instructions(&words).take_while(|instruction| instruction.op != Some(Op::Function));
    header
        .filter(|instruction| instruction.op == Some(Op::ExecutionMode))
        .filter_map(|instruction| {
            let (.., prefix) = MODES.iter().find(|(mode, ..)| *mode as u32 == instruction.operands[1])?;
            Some(format!("{prefix}Float{}", instruction.operands[2]))
        })
        .collect()
}
