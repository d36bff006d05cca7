//! Completes naga's SPIR-V for a shader with cooperative matrices.
//!
//! Such a shader uses the Vulkan memory model. There a barrier orders only non-private accesses, and publishes them
//! only if it has availability and visibility semantics. naga writes neither.
//!
//! SPIR-V also has two operations that naga lacks. Code generation writes each as a *placeholder*, a pair of
//! instructions that no shader otherwise has:
//!
//! | Operation | Placeholder |
//! |---|---|
//! | A matrix access in an array of another type, such as 16-byte vectors | A load of the array's element, then a matrix access to a function variable |
//! | The elementwise product of two matrices | Their sum, then its product with a scalar |

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, MemoryAccess, MemoryModel, MemorySemantics, Op, StorageClass};

const HEADER_WORD_COUNT: usize = 5;
/// The index of the header word that exceeds every id.
const ID_BOUND_INDEX: usize = 3;

struct Instruction {
    opcode: u32,
    operands: Vec<u32>,
}

impl Instruction {
    fn new(op: Op, operands: &[u32]) -> Self {
        Self { opcode: op as u32, operands: operands.into() }
    }

    fn is(&self, op: Op) -> bool {
        self.opcode == op as u32
    }

    /// The pointer of a load or store.
    fn get_pointer_mut(&mut self) -> Option<&mut u32> {
        match Op::from_u32(self.opcode)? {
            Op::Load | Op::CooperativeMatrixLoadKHR => self.operands.get_mut(2),
            Op::Store | Op::CooperativeMatrixStoreKHR => self.operands.first_mut(),
            _ => None,
        }
    }

    /// The id of a barrier's memory semantics.
    fn get_semantics_mut(&mut self) -> Option<&mut u32> {
        let is_barrier = self.is(Op::ControlBarrier) || self.is(Op::MemoryBarrier);
        self.operands.last_mut().filter(|_| is_barrier)
    }
}

/// `words` is a module from naga. It is unchanged unless it has cooperative matrices.
pub fn complete_module(words: &mut Vec<u32>) {
    let memory_model = split_instructions(words).find(|&(opcode, _)| opcode == Op::MemoryModel as u32);
    if memory_model.is_none_or(|(_, operands)| operands[1] != MemoryModel::Vulkan as u32) {
        return;
    }
    let to_instruction = |(opcode, operands): (u32, &[u32])| Instruction { opcode, operands: operands.into() };
    let mut instructions = replace_placeholders(split_instructions(words).map(to_instruction));
    let ordered_memory = complete_barriers(&mut instructions, &mut words[ID_BOUND_INDEX]);
    mark_non_private_accesses(&mut instructions, ordered_memory);
    remove_fixed_array_strides(&mut instructions);
    // Atomics on storage buffers have the device's scope.
    instructions.insert(0, Instruction::new(Op::Capability, &[Capability::VulkanMemoryModelDeviceScope as u32]));

    words.truncate(HEADER_WORD_COUNT);
    for Instruction { opcode, operands } in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
}

/// The opcode and operands of each instruction of a module.
fn split_instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut remaining = &words[HEADER_WORD_COUNT..];
    std::iter::from_fn(move || {
        let instruction = remaining.split_off(..(remaining.first()? >> 16) as usize)?;
        Some((instruction[0] & 0xFFFF, &instruction[1..]))
    })
}

fn replace_placeholders(instructions: impl Iterator<Item = Instruction>) -> Vec<Instruction> {
    let (mut output, mut function_variables) = (Vec::<Instruction>::new(), FxHashSet::default());
    for mut instruction in instructions {
        if instruction.is(Op::Variable) && instruction.operands[2] == StorageClass::Function as u32 {
            function_variables.insert(instruction.operands[1]);
        }
        if (instruction.is(Op::CooperativeMatrixLoadKHR) || instruction.is(Op::CooperativeMatrixStoreKHR))
            && let Some(pointer) = instruction.get_pointer_mut()
            && function_variables.contains(pointer)
        {
            let load = output.pop().filter(|previous| previous.is(Op::Load));
            *pointer = load.expect("a load precedes each access to a placeholder").operands[2];
        }
        if instruction.is(Op::MatrixTimesScalar) {
            let sum = output.pop().filter(|previous| previous.is(Op::FAdd)).expect("a sum precedes each scaling");
            instruction = Instruction::new(Op::FMul, &[&instruction.operands[..2], &sum.operands[2..]].concat());
        }
        output.push(instruction);
    }
    output
}

/// Arrays of a fixed size are in workgroup or private memory, where Vulkan allows no explicit layout.
fn remove_fixed_array_strides(instructions: &mut Vec<Instruction>) {
    let array_types = instructions.iter().filter(|instruction| instruction.is(Op::TypeArray));
    let array_ids: FxHashSet<u32> = array_types.map(|instruction| instruction.operands[0]).collect();
    instructions.retain(|instruction| !instruction.is(Op::Decorate) || !array_ids.contains(&instruction.operands[0]));
}

/// Makes each barrier publish the memory that it orders. Returns the union of the barriers' semantics.
fn complete_barriers(instructions: &mut Vec<Instruction>, id_bound: &mut u32) -> MemorySemantics {
    // A barrier orders accesses only among the invocations that it synchronizes. naga's wider scope would flush caches.
    for barrier in instructions.iter_mut().filter(|instruction| instruction.is(Op::ControlBarrier)) {
        barrier.operands[1] = barrier.operands[0];
    }
    let mut new_ids = FxHashMap::default();
    for semantics_id in instructions.iter_mut().filter_map(Instruction::get_semantics_mut) {
        let next_id = *id_bound + new_ids.len() as u32;
        *semantics_id = *new_ids.entry(*semantics_id).or_insert(next_id);
    }
    *id_bound += new_ids.len() as u32;

    // A constant may have other uses, so each gets a modified copy.
    let mut all_semantics = MemorySemantics::empty();
    for instruction in std::mem::take(instructions) {
        if let (true, &[ty, id, bits]) = (instruction.is(Op::Constant), &instruction.operands[..])
            && let Some(&new_id) = new_ids.get(&id)
        {
            let semantics = MemorySemantics::from_bits_retain(bits)
                | MemorySemantics::MAKE_AVAILABLE
                | MemorySemantics::MAKE_VISIBLE;
            all_semantics |= semantics;
            instructions.push(Instruction::new(Op::Constant, &[ty, new_id, semantics.bits()]));
        }
        instructions.push(instruction);
    }
    all_semantics
}

/// Marks each load and store in a storage class that `ordered_memory` names.
fn mark_non_private_accesses(instructions: &mut [Instruction], ordered_memory: MemorySemantics) {
    let is_ordered = |storage_class| match StorageClass::from_u32(storage_class) {
        Some(StorageClass::Workgroup) => ordered_memory.contains(MemorySemantics::WORKGROUP_MEMORY),
        Some(StorageClass::StorageBuffer) => ordered_memory.contains(MemorySemantics::UNIFORM_MEMORY),
        _ => false,
    };
    // The ids of the pointer types of those storage classes, and of their values.
    let mut ordered_ids = FxHashSet::default();
    for instruction in instructions {
        match (Op::from_u32(instruction.opcode), &instruction.operands[..]) {
            (Some(Op::TypePointer), &[id, storage_class, _]) if is_ordered(storage_class) => {
                ordered_ids.insert(id);
            }
            (Some(Op::Variable | Op::AccessChain), &[ty, id, ..]) if ordered_ids.contains(&ty) => {
                ordered_ids.insert(id);
            }
            _ => {}
        }
        // naga writes no memory operands.
        if instruction.get_pointer_mut().is_some_and(|pointer| ordered_ids.contains(pointer)) {
            instruction.operands.push(MemoryAccess::NON_PRIVATE_POINTER.bits());
        }
    }
}
