//! The key by which a shader is specialized: the part of a launch that rarely changes.

use smallvec::SmallVec;

use crate::abi::LaunchConfig;
use crate::ir::DYNAMIC;
use crate::passes::{Field, Input, Kernel};
use crate::target::Target;

/// What a shader assumes about one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputAssumption {
    Nothing,
    Value(u64),
    /// It is the buffer with this binding index.
    Buffer(usize),
    /// It equals the earlier input with this index.
    SameAs(usize),
    /// It has this many trailing zero bits.
    Aligned(u32),
}

impl InputAssumption {
    fn implies(self, other: Self) -> bool {
        match (self, other) {
            (_, Self::Nothing) => true,
            (Self::Value(value), Self::Aligned(zero_bits)) => value.trailing_zeros() >= zero_bits,
            (Self::Aligned(actual_bits), Self::Aligned(zero_bits)) => actual_bits >= zero_bits,
            _ => self == other,
        }
    }
}

/// The most that a generalized key assumes about the alignment of each memref's base.
#[derive(Clone, Copy)]
pub enum BaseAlignment {
    /// The size of the memref's scalars.
    Scalar,
    /// 16 bytes.
    Vector,
}

/// The binding of each buffer of a launch.
///
/// Memrefs that share a buffer share its binding, since a buffer may be bound only once. If there
/// are more buffers than bindings, the remaining buffers are packed into the last binding.
pub struct Bindings {
    /// The number of distinct buffers that are not packed.
    pub unpacked_count: usize,
    /// For each used input that is a buffer, its input index and its index among the distinct buffers.
    pub inputs: SmallVec<[(usize, usize); 8]>,
}

impl Bindings {
    /// `get_buffer` maps an input index to the id of its buffer.
    pub fn new(kernel: &Kernel, target: &Target, get_buffer: impl Fn(usize) -> u64) -> Self {
        let mut buffers = SmallVec::<[u64; 8]>::new();
        let assign_index = |input: usize| {
            let buffer = get_buffer(input);
            let existing_index = buffers.iter().position(|&other| other == buffer);
            buffers.extend(existing_index.is_none().then_some(buffer));
            (input, existing_index.unwrap_or(buffers.len() - 1))
        };
        let inputs = kernel.list_buffer_inputs().map(assign_index).collect();
        // One binding is reserved for the status buffer.
        let available = (target.storage_buffers as usize).max(2) - 1;
        Self { unpacked_count: if buffers.len() <= available { buffers.len() } else { available - 1 }, inputs }
    }

    /// The entries of `inputs` whose buffers are packed.
    pub fn packed(&self) -> impl Iterator<Item = (usize, usize)> {
        self.inputs.iter().copied().filter(|&(_, buffer_index)| buffer_index >= self.unpacked_count)
    }
}

/// How a shader takes the arguments, sizes, strides and offsets that are 64-bit indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum IndexParameters {
    /// As one word, since the launch has checked that they fit.
    Narrow,
    /// As one word, but a scalar argument also has its high word, and the shader faults if it does not fit.
    Checked,
    /// As two words.
    #[default]
    Wide,
}

/// Stored inline, so that a launch does not allocate.
type InputAssumptions = SmallVec<[InputAssumption; 64]>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SpecializationKey {
    /// Its grid is zero.
    pub launch_config: LaunchConfig,
    /// Whether the grid is too large for one dispatch.
    pub is_tiled: bool,
    /// Whether the rows of a dispatch continue each other along x. That needs a tiled grid with one workgroup along y.
    pub is_folded: bool,
    pub index_parameters: IndexParameters,
    /// Whether the shader reaches the driver as lanemap's own SPIR-V, which can forbid reassociation.
    pub has_no_contraction: bool,
    /// Whether the shader may declare one binding with several types. Vulkan allows that, and wgpu's validation does not.
    pub allows_aliased_bindings: bool,
    /// One for each of the kernel's inputs.
    pub inputs: InputAssumptions,
    /// The bindings whose size may not be a multiple of 16 bytes.
    pub unpadded_bindings: Vec<usize>,
}

impl SpecializationKey {
    /// Assumes only that `input` is a multiple of `multiple`, which is a power of two.
    pub fn assume_aligned(&mut self, input: usize, multiple: u64) {
        self.inputs[input] = InputAssumption::Aligned(multiple.ilog2());
    }

    /// Without `input_values`, memrefs are assumed to be views of whole, distinct buffers.
    pub fn new(
        kernel: &Kernel,
        launch_config: &LaunchConfig,
        target: &Target,
        bindings: &Bindings,
        input_values: Option<&[u64]>,
    ) -> Self {
        let choose_assumption = |(index, input): (usize, &Input)| {
            let (&Input::Field { argument, field }, true) = (input, kernel.is_used[index]) else {
                return InputAssumption::Nothing;
            };
            let get_value_or = |default: u64| input_values.map_or(default, |input_values| input_values[index]);
            match field {
                Field::Valid | Field::FitsBuffer => InputAssumption::Value(get_value_or(1)),
                Field::Base if get_value_or(0) == 0 => InputAssumption::Value(0),
                Field::Base => InputAssumption::Aligned(get_value_or(0).trailing_zeros().min(4)),
                Field::Stride(_) if get_value_or(0) == 1 => InputAssumption::Value(1),
                Field::Stride(_) | Field::Offset if kernel.has_vectors && get_value_or(1).is_multiple_of(4) => {
                    let vector_length = (16 / kernel.get_scalar_bytes(argument)).max(4);
                    let is_vector_aligned = get_value_or(1).is_multiple_of(vector_length);
                    InputAssumption::Aligned(if is_vector_aligned { vector_length.ilog2() } else { 2 })
                }
                Field::Limit(dim) => {
                    let size_index = (0..index)
                        .rfind(|&other| kernel.inputs[other] == Input::Field { argument, field: Field::Size(dim) })
                        .expect("sizes come before limits");
                    match kernel.arguments[argument].shape().get(dim) {
                        _ if input_values
                            .is_some_and(|input_values| input_values[index] != input_values[size_index]) =>
                        {
                            InputAssumption::Nothing
                        }
                        None | Some(&DYNAMIC) => InputAssumption::SameAs(size_index),
                        Some(&fixed) => InputAssumption::Value(fixed as u64),
                    }
                }
                _ => InputAssumption::Nothing,
            }
        };
        let mut inputs: InputAssumptions = kernel.inputs.iter().enumerate().map(choose_assumption).collect();
        bindings.inputs.iter().for_each(|&(input, buffer_index)| {
            inputs[input] = InputAssumption::Buffer(buffer_index.min(bindings.unpacked_count))
        });
        let is_tiled = launch_config.grid.iter().any(|&blocks| blocks > target.dispatch_blocks);
        let index_parameters = match input_values {
            Some(input_values) if kernel.find_wide_index(input_values).is_none() => IndexParameters::Narrow,
            None if !kernel.declares_wide_index => IndexParameters::Checked,
            _ => IndexParameters::Wide,
        };
        Self {
            launch_config: LaunchConfig { grid: [0; 3], ..*launch_config },
            is_tiled,
            is_folded: false,
            index_parameters,
            has_no_contraction: false,
            allows_aliased_bindings: false,
            inputs,
            unpadded_bindings: Vec::new(),
        }
    }

    /// This key without its assumptions about strides and offsets, which change with the shape.
    pub fn generalize(&self, kernel: &Kernel, alignment: BaseAlignment) -> Self {
        let mut key = self.clone();
        for (assumption, &input) in key.inputs.iter_mut().zip(&kernel.inputs) {
            let Input::Field { argument, field } = input else { continue };
            let max_zero_bits = match alignment {
                BaseAlignment::Scalar => kernel.get_scalar_bytes(argument).trailing_zeros(),
                BaseAlignment::Vector => 4,
            };
            *assumption = match (field, *assumption) {
                (Field::Stride(_) | Field::Offset, _) => InputAssumption::Nothing,
                (Field::Base, InputAssumption::Value(0)) => InputAssumption::Aligned(max_zero_bits),
                (Field::Base, InputAssumption::Aligned(bits)) => InputAssumption::Aligned(bits.min(max_zero_bits)),
                (_, assumption) => assumption,
            };
        }
        key
    }

    /// Whether the assumptions of `other` about the inputs are true for each launch with this key.
    pub fn implies_inputs_of(&self, other: &Self) -> bool {
        self.inputs.iter().zip(&other.inputs).all(|(assumption, &other)| assumption.implies(other))
    }

    /// Prevents 16-byte accesses to the buffer `input`.
    pub fn forbid_vector_access(&mut self, input: usize) {
        let base = &mut self.inputs[input + Field::BASE_AFTER_BUFFER];
        if matches!(base, InputAssumption::Value(0) | InputAssumption::Aligned(4)) {
            *base = InputAssumption::Aligned(3);
        }
    }
}
