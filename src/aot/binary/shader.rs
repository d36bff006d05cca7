//! A shader from a binary, and the launches that it supports.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::container::ShaderHeader;
use super::needs::DeviceRequirements;
use crate::abi::{Binding, BufferLocation, FaultSite, LaunchConfig, Parameter, ShaderInterface, Source};
use crate::aot::manifest::{self, ManifestEntry, ParameterSource};
use crate::codegen::Language;
use crate::diagnostic::{self, Error, Result, ensure};
use crate::ir::printf::Format;
use crate::passes::{Field, Input, Kernel};
use crate::shader::Bindings;
use crate::target::Target;
use crate::text::parse_type;

pub struct StoredShader {
    pub language: Language,
    pub code: Arc<[u8]>,
    pub interface: ShaderInterface,
    pub entry: ManifestEntry,
    needs: DeviceRequirements,
    /// For each storage binding of arguments, the indices of the inputs that are its buffers.
    buffers: Vec<Vec<usize>>,
}

/// A stored shader assumes that a memref is aligned to the size of its scalars. `input` is the index of its buffer.
pub fn get_base_alignment(kernel: &Kernel, input: usize) -> u64 {
    let argument = kernel.inputs[input].argument().expect("a memref is an argument");
    kernel.get_scalar_bytes(argument)
}

impl StoredShader {
    /// `None` if the header does not describe a shader of this kernel.
    pub(super) fn new(
        header: &ShaderHeader,
        code: &Arc<[u8]>,
        kernel: &Kernel,
        source_text: &diagnostic::Source,
    ) -> Option<Self> {
        let (entry, mut bindings, mut buffers) = (header.manifest.clone(), Vec::new(), Vec::new());
        for binding in &entry.bindings {
            match binding {
                manifest::BindingEntry::Status { .. } => {
                    bindings.push(Binding { location: BufferLocation::Status, is_written: true })
                }
                manifest::BindingEntry::Arguments { arguments, written, .. } => {
                    bindings.push(Binding { location: BufferLocation::Storage(buffers.len()), is_written: *written });
                    let input = |&argument| {
                        kernel.inputs.iter().position(|&input| input == Input::Field { argument, field: Field::Buffer })
                    };
                    buffers.push(arguments.iter().map(input).collect::<Option<Vec<_>>>()?);
                }
                manifest::BindingEntry::Parameters { .. } => {}
            }
        }
        let sources = (0..3).flat_map(|dim| [Source::FirstWorkgroup(dim), Source::Workgroups(dim)]);
        let sources: FxHashMap<ParameterSource, Source> = sources
            .chain((0..kernel.inputs.len()).map(Source::Input))
            .filter_map(|source| Some((ParameterSource::from_source(source, kernel)?, source)))
            .collect();
        let parameter = |stored: &manifest::ParameterEntry| {
            Some(Parameter { source: *sources.get(&stored.source)?, shift: stored.shift })
                .filter(|_| stored.shift < u64::BITS)
        };
        let site = |fault: &manifest::FaultEntry| FaultSite {
            span: source_text.word_at(fault.line, fault.column).unwrap_or_default(),
            message: fault.message.clone(),
        };
        let print = |print: &manifest::PrintEntry| {
            let types: Vec<_> = print
                .types
                .iter()
                .map(|ty| parse_type(ty).filter(|ty| matches!(ty.bits(), Some(1..=64))))
                .collect::<Option<_>>()?;
            Some((Format::new(print.format.as_bytes(), &types).ok()?, types))
        };
        let interface = ShaderInterface {
            span: kernel.span,
            parameters: entry.parameters.iter().map(parameter).collect::<Option<_>>()?,
            uses_immediates: entry.parameters.is_empty(),
            sites: entry.faults.iter().map(site).collect(),
            prints: entry.prints.iter().map(print).collect::<Option<_>>()?,
            bindings,
        };
        let has_status_buffer =
            interface.bindings.first().is_some_and(|binding| binding.location == BufferLocation::Status);
        let is_consistent = (has_status_buffer || entry.faults.is_empty() && entry.prints.is_empty())
            && !entry.blocks_per_workgroup.contains(&0)
            && buffers.iter().all(|inputs| !inputs.is_empty())
            && buffers.iter().rev().skip(1).all(|inputs| inputs.len() == 1);
        let language =
            [Language::Wgsl, Language::Spirv].into_iter().find(|language| language.extension() == header.language)?;
        is_consistent.then(|| Self {
            language,
            code: code.clone(),
            interface,
            entry,
            needs: header.needs.clone(),
            buffers,
        })
    }

    /// Which buffers a launch binds.
    pub fn bindings(&self) -> Bindings {
        let inputs = self.buffers.iter().flatten().copied().zip(0..);
        Bindings {
            unpacked_count: self.buffers.iter().take_while(|inputs| inputs.len() == 1).count(),
            inputs: inputs.collect(),
        }
    }

    /// Returns an error for the first property of the device or the launch that the shader was not compiled for.
    pub fn check(
        &self,
        kernel: &Kernel,
        device: &Target,
        launch_config: &LaunchConfig,
        input_values: &[u64],
    ) -> Result<()> {
        let entry = &self.entry;
        self.needs.check(entry, device)?;
        for (property, expected, actual) in [
            ("blocks of", &entry.block[..], &launch_config.block[..]),
            ("clusters of", &entry.cluster, &launch_config.cluster),
            ("subgroups of", &[entry.subgroup_size], &[launch_config.subgroup_size]),
            ("dynamic shared bytes of", &[entry.dynamic_shared_bytes], &[launch_config.dynamic_shared_bytes]),
        ] {
            ensure!(expected == actual, "it was compiled for {property} {expected:?}, not {actual:?}");
        }
        if !kernel.declares_wide_index {
            let threads = launch_config.count_widest_axis_threads();
            ensure!(threads <= 1 << 31, "it was compiled for at most 2^31 threads along an axis, not {threads}");
            if let Some(index) = kernel.find_wide_index(input_values) {
                return Err(Error::new(format!("it was compiled for indices that fit in 32 bits, not {index}")));
            }
        }
        let written = self
            .interface
            .bindings
            .iter()
            .filter(|binding| binding.location != BufferLocation::Status)
            .map(|binding| binding.is_written);
        let bound = self
            .buffers
            .iter()
            .zip(written)
            .flat_map(|(inputs, is_written)| inputs.iter().map(move |&input| (input, is_written)));
        for (input, is_written) in bound.clone() {
            let argument = kernel.inputs[input].argument().expect("a memref is an argument");
            let is_shared =
                bound.clone().any(|(other, _)| other != input && input_values[other] == input_values[input]);
            ensure!(!(is_shared && is_written), "argument {argument} is written, and shares its buffer with another");
            ensure!(
                input_values[input + Field::BYTES_AFTER_BUFFER] <= device.buffer_bytes,
                "the buffer of argument {argument} exceeds the device's limit of {} bytes",
                device.buffer_bytes
            );
        }
        for input in kernel.list_buffer_inputs() {
            let argument = kernel.inputs[input].argument().expect("a memref is an argument");
            ensure!(
                is_aligned_and_in_bounds(kernel, argument, input, input_values),
                "argument {argument} is not aligned, or extends outside its source memref"
            );
        }
        Ok(())
    }
}

/// Whether a memref is aligned, and all its elements are within its source memref and its buffer.
fn is_aligned_and_in_bounds(kernel: &Kernel, argument: usize, input: usize, input_values: &[u64]) -> bool {
    let memref = kernel.arguments[argument].as_memref().expect("it has a buffer");
    // This runs at each launch, and a `Descriptor` would allocate.
    let fields = &input_values[input..][..Field::all(memref).count()];
    let (&[_, bytes, base, offset, valid, fits_buffer, _], dimensions) =
        fields.split_first_chunk().expect("a memref has seven fields before its dimensions");
    let rank = dimensions.len() / 3;
    let [sizes, strides, limits] = [0, 1, 2].map(|list| &dimensions[list * rank..][..rank]);
    let signed = |word: u64| i128::from(word as i64);
    let spans = sizes.iter().zip(strides).map(|(&size, &stride)| (signed(size) - 1) * signed(stride));
    let (lowest, highest) = spans.fold((signed(offset), signed(offset)), |(lowest, highest), span| {
        (lowest.saturating_add(span.min(0)), highest.saturating_add(span.max(0)))
    });
    let capacity = bytes.saturating_sub(base) / kernel.layout.stride(&memref.element).unwrap_or(1).max(1);
    let is_in_buffer = fits_buffer != 0 || sizes.contains(&0) || lowest >= 0 && highest < capacity.into();
    valid != 0 && sizes == limits && base.is_multiple_of(get_base_alignment(kernel, input)) && is_in_buffer
}
