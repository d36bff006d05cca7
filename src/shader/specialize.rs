//! Replaces a kernel's inputs with what is known about its launches. The other inputs become 32-bit parameters.

use super::builtin::builtin_ranges;
use super::key::{IndexParameters, InputAssumption, SpecializationKey};
use super::layout::WorkgroupLayout;
use super::legalize::dynamic_buffers;
use super::optimize::remove_checks;
use super::pipeline::SPECIALIZE;
use super::{Buffer, BufferLocation, BufferOrigin, Builtin, Facts};
use crate::abi::{Parameter, Source};
use crate::analysis::ranges::{Range, Ranges};
use crate::diagnostic::{Result, Span};
use crate::ir::stage::CoreBody;
use crate::ir::views::{ForOp, ReadLaneOp};
use crate::ir::{Body, Builder, Op, Type, ValueRef, ValueRefs};
use crate::passes::dce;
use crate::passes::descriptor::Field;
use crate::passes::inputs::Input;
use crate::passes::kernel::Kernel;
use crate::passes::rewriter::{Pass, Rewriter};
use crate::target::Target;

/// The longest loop of shuffles that is unrolled.
const MAX_UNROLLED_ITERATIONS: usize = 8;

/// A kernel in core IR, for the launches that have one [`SpecializationKey`].
#[derive(Debug)]
pub struct Specialized {
    pub name: String,
    pub(super) span: Span,
    pub key: SpecializationKey,
    pub(super) layout: WorkgroupLayout,
    pub(super) body: CoreBody,
    pub(super) buffers: Vec<Buffer>,
    pub parameters: Vec<Parameter>,
    /// For each parameter, whether it is from 0 to `i32::MAX` in every launch.
    is_count: Vec<bool>,
}

/// Unrolls short loops of shuffles, so that each shuffle has a constant offset.
struct UnrollShuffleLoops;

impl Pass for UnrollShuffleLoops {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let for_op = ForOp::try_new(op)?;
        let body = for_op.body();
        if !body.ops.iter().any(ReadLaneOp::matches) || body.any(&ForOp::matches) {
            return None;
        }
        let get_constant = |bound| r.lookup_single(bound).as_signed_constant().filter(|&constant| constant >= 0);
        let [lower, upper, step] = for_op.bounds().map(get_constant);
        let step = step.filter(|&step| step > 0)?;
        let indices: Vec<i64> = (lower?..upper?).step_by(step as usize).take(MAX_UNROLLED_ITERATIONS + 1).collect();
        let emit_iteration = |carried: ValueRefs<'b>, &index: &i64| {
            let induction_variable = r.lookup_single(for_op.lower()).const_like(index);
            r.block(body, &[&[induction_variable], &carried[..]].concat())
        };
        let is_short = indices.len() <= MAX_UNROLLED_ITERATIONS;
        is_short.then(|| indices.iter().fold(r.lookup_all(for_op.inits()), emit_iteration))
    }
}

/// The coordinate along `axis` of a linear index into `sizes`, with x fastest.
fn delinearize(linear_index: ValueRef<'_>, sizes: [u32; 3], axis: usize) -> ValueRef<'_> {
    let quotient = linear_index / i64::from(sizes[..axis].iter().product::<u32>());
    let is_outermost = sizes[axis] > 1 && sizes[axis + 1..].iter().all(|&size| size == 1);
    if is_outermost { quotient } else { quotient % i64::from(sizes[axis]) }
}

/// Builds the values that replace a kernel's inputs.
struct InputBuilder<'a> {
    b: &'a Builder,
    kernel: &'a Kernel,
    key: &'a SpecializationKey,
    layout: WorkgroupLayout,
    /// The linear index of the block in its workgroup.
    block_index: ValueRef<'a>,
    /// The linear index of the thread in its block.
    thread_index: ValueRef<'a>,
    buffers: Vec<Buffer>,
    parameters: Vec<Parameter>,
}

impl<'a> InputBuilder<'a> {
    /// Returns the id of the buffer for the input at `input_index`. Inputs that share a binding share a buffer.
    fn add_buffer(&mut self, input_index: usize, location: BufferLocation) -> ValueRef<'a> {
        let is_same_binding =
            |other: &Buffer| other.location == location && matches!(location, BufferLocation::Storage(_));
        if let Some(index) = self.buffers.iter().position(is_same_binding) {
            self.buffers[index].origin = BufferOrigin::Internal("packed_arguments");
            return self.b.i64(index as i64);
        }
        let mut buffer = Buffer::new(location, BufferOrigin::Input(input_index));
        buffer.is_written_before_read = self.kernel.assumptions.writes_workgroup_memory_first;
        if matches!(self.kernel.inputs[input_index], Input::Scratch { .. }) {
            buffer.origin = BufferOrigin::Internal("scratch");
            buffer.mark_scratch();
        }
        self.buffers.push(buffer);
        self.b.i64(self.buffers.len() as i64 - 1)
    }

    /// Adds one parameter for the 32 bits of `source` that start at the bit `shift`.
    fn add_word(&mut self, source: Source, shift: u32) -> ValueRef<'a> {
        self.parameters.push(Parameter { source, shift });
        self.b.parameter(Type::I32)
    }

    /// Adds a parameter for each word of `source`, and returns its value.
    fn add_words(&mut self, source: Source, ty: &Type) -> ValueRef<'a> {
        let bit_count = ty.bits().expect("a kernel's inputs are scalars");
        let integer_type = Type::int(bit_count);
        let words = (0..bit_count)
            .step_by(32)
            .map(|shift| self.add_word(source, shift).zext(&integer_type) << i64::from(shift));
        words.reduce(|low, high| low | high).expect("a scalar has at least one word").bitcast(ty)
    }

    /// The input at `input_index`, which each launch passes, and which has `zero_bits` trailing zeros.
    fn read_argument(&mut self, input_index: usize, ty: &Type, zero_bits: u32) -> ValueRef<'a> {
        let source = Source::Input(input_index);
        let align = |value: ValueRef<'a>| if zero_bits > 0 { value & (-1i64 << zero_bits) } else { value };
        let is_index = *ty == Type::I64 && self.kernel.is_index_argument(input_index);
        match (self.key.index_parameters, self.kernel.inputs[input_index]) {
            (IndexParameters::Checked, Input::Scalar { argument, .. })
                if is_index && self.kernel.is_used[input_index] =>
            {
                let [low, high] = [0, 32].map(|shift| self.add_word(source, shift));
                let message = format!(
                    "argument {argument} does not fit in 32 bits; a shader that is compiled ahead of time takes such \
                     an index only if a dlti.dl_spec gives index 64 bits"
                );
                self.b.assert(high.cmp_eq(low.shr_signed(31)), &message);
                low.sext(ty)
            }
            (IndexParameters::Checked | IndexParameters::Narrow, _) if is_index => {
                align(self.add_word(source, 0)).sext(ty)
            }
            _ => align(self.add_words(source, ty)),
        }
    }

    fn compute_block_id(&mut self, axis: usize) -> ValueRef<'a> {
        let first_workgroup =
            if self.key.is_tiled { self.add_word(Source::FirstWorkgroup(axis), 0) } else { self.b.i32(0) };
        let read_id = |axis| Builtin::Workgroup(axis).read(self.b);
        let id_in_dispatch = match (self.key.is_folded, axis) {
            (true, 0) => read_id(0) + read_id(1) * Builtin::Workgroups(0).read(self.b),
            (true, 1) => self.b.i32(0),
            _ => read_id(axis as u32),
        };
        let workgroup_id = id_in_dispatch + first_workgroup;
        workgroup_id * i64::from(self.layout.blocks[axis]) + delinearize(self.block_index, self.layout.blocks, axis)
    }

    fn compute_grid_size(&mut self, axis: usize) -> ValueRef<'a> {
        let workgroup_count = match self.key.is_tiled {
            true => self.add_word(Source::Workgroups(axis), 0),
            false => Builtin::Workgroups(axis as u32).read(self.b),
        };
        workgroup_count * i64::from(self.layout.blocks[axis])
    }

    /// Builds the input that follows `earlier_inputs`.
    fn build_input(&mut self, earlier_inputs: &[ValueRef<'a>], ty: &Type) -> ValueRef<'a> {
        let input_index = earlier_inputs.len();
        let (b, config, input) = (self.b, self.key.launch_config, self.kernel.inputs[input_index]);
        let make_constant = |value: u32| b.number(ty, value.into());
        if let Some(bytes) = self.kernel.get_workgroup_bytes(input, &config) {
            return self.add_buffer(input_index, BufferLocation::Workgroup { bytes });
        }
        let integer = match (input, self.key.inputs[input_index]) {
            (Input::ThreadId(axis), _) => delinearize(self.thread_index, config.block, axis),
            (Input::LinearId, _) => self.thread_index,
            (Input::BlockId(axis), _) => self.compute_block_id(axis),
            (Input::GridDim(axis), _) => self.compute_grid_size(axis),
            (Input::BlockDim(axis), _) => make_constant(config.block[axis]),
            (Input::ClusterDim(axis), _) => make_constant(config.cluster[axis]),
            (Input::SubgroupSize, _) => make_constant(config.subgroup_size),
            (Input::DynamicSharedBytes, _) => make_constant(config.dynamic_shared_bytes),
            (Input::Variable(index), _) => {
                self.add_buffer(input_index, BufferLocation::Private { bytes: self.kernel.variables[index].bytes })
            }
            (_, InputAssumption::Buffer(binding)) => self.add_buffer(input_index, BufferLocation::Storage(binding)),
            (_, InputAssumption::Value(bits)) => return b.constant(ty, bits),
            (_, InputAssumption::SameAs(other_index)) => earlier_inputs[other_index],
            (_, InputAssumption::Aligned(zero_bits)) => self.read_argument(input_index, ty, zero_bits),
            (_, InputAssumption::Nothing) => return self.read_argument(input_index, ty, 0),
        };
        integer.zext(ty)
    }

    /// Emits the kernel's body, for the threads of the workgroup that belong to a block.
    fn emit_kernel(&mut self) {
        let (b, body) = (self.b, &self.kernel.body);
        let (block_threads, block_count) = (self.key.launch_config.count_block_threads(), self.layout.block_count());
        let is_active = if self.layout.thread_count() > block_threads * block_count {
            self.thread_index.cmp_ult(i64::from(block_threads)) & self.block_index.cmp_ult(i64::from(block_count))
        } else {
            b.bool(true)
        };
        b.when(is_active, || {
            let mut inputs = Vec::with_capacity(body.block.args.len());
            for &arg in &body.block.args {
                inputs.push(self.build_input(&inputs, &body.values[arg]));
            }
            Rewriter::new(b, &body.values, &UnrollShuffleLoops).block(&body.block, &inputs);
        });
    }
}

impl Specialized {
    pub fn new(kernel: &Kernel, key: SpecializationKey, target: &Target) -> Result<Self> {
        kernel
            .check_workgroup_bytes(&key.launch_config, target.workgroup_bytes.into())
            .map_err(|error| error.at(kernel.span))?;
        let (b, layout) = (Builder::replacing(&kernel.body), WorkgroupLayout::new(kernel, &key, target));
        b.span.set(kernel.span);
        let (local_index, stride) = (Builtin::LocalIndex.read(&b), i64::from(layout.block_stride));
        let (block_index, thread_index) = if layout.block_count() == 1 {
            (b.i32(0), local_index)
        } else {
            (local_index / stride, local_index % stride)
        };
        let buffers = vec![Buffer::new(BufferLocation::Status, BufferOrigin::Internal("status"))];
        let mut builder = InputBuilder {
            b: &b,
            kernel,
            key: &key,
            layout,
            block_index,
            thread_index,
            buffers,
            parameters: Vec::new(),
        };
        builder.emit_kernel();
        let InputBuilder { buffers, mut parameters, .. } = builder;
        let body = SPECIALIZE.run(&kernel.name, || {
            let mut body = dynamic_buffers::run(dce::run(remove_checks::run(b.finish(&[])?, kernel)?)?)?;
            parameters = drop_unused(&mut body, &parameters);
            Ok(body)
        })?;
        let is_count = |parameter: &Parameter| {
            let Source::Input(input_index) = parameter.source else { return false };
            let Input::Field { field, .. } = kernel.inputs[input_index] else { return false };
            key.index_parameters == IndexParameters::Checked
                && matches!(field, Field::Size(_) | Field::Bytes | Field::Base)
        };
        let is_count = parameters.iter().map(is_count).collect();
        Ok(Self { name: kernel.name.clone(), span: kernel.span, key, layout, body, buffers, parameters, is_count })
    }

    pub fn count_workgroup_threads(&self) -> u32 {
        self.layout.thread_count()
    }

    /// The facts about a launch with this `grid` of workgroups and these `parameters`; with neither, about any launch.
    pub fn facts(&self, grid: Option<[u32; 3]>, parameters: &[Option<u32>]) -> Facts {
        let get_workgroup_counts = |axis: usize| -> (i64, i64) {
            // The manifest limits the threads along each axis.
            let axis_threads = self.key.launch_config.block[axis] * self.layout.blocks[axis];
            match grid {
                Some(grid) => (grid[axis].into(), grid[axis].into()),
                None => (1, (i32::MAX as u32 / axis_threads).into()),
            }
        };
        let get_range = |index: usize| Some(Range::exactly(parameters.get(index).copied()??.into(), 32));
        self.find_facts(get_workgroup_counts, get_range)
    }

    /// The facts about all launches with at most `max_grid` workgroups, and each parameter from 0 to its maximum, if any.
    pub fn find_facts_within(&self, max_grid: [u32; 3], max_parameters: &[Option<u32>]) -> Facts {
        let get_range = |index: usize| Some(Range::between(0, max_parameters[index]?.into()));
        self.find_facts(|axis| (1, max_grid[axis].into()), get_range)
    }

    fn find_facts(
        &self,
        get_workgroup_counts: impl Fn(usize) -> (i64, i64),
        get_parameter_range: impl Fn(usize) -> Option<Range>,
    ) -> Facts {
        let mut input_ranges = builtin_ranges(&self.body, |builtin| match builtin {
            // Its only use is in a sum with the workgroup id along x, whose range already covers the whole grid.
            Builtin::Workgroup(1) if self.key.is_folded => (0, 0),
            Builtin::Workgroup(axis) => (0, get_workgroup_counts(axis as usize).1 - 1),
            Builtin::Workgroups(axis) => get_workgroup_counts(axis as usize),
            Builtin::HardwareSubgroupSize => (1, i32::MAX.into()),
            Builtin::LocalIndex | Builtin::HardwareLane | Builtin::HardwareSubgroup => {
                (0, i64::from(self.layout.thread_count()) - 1)
            }
        });
        for (index, (&arg, parameter)) in self.body.block.args.iter().zip(&self.parameters).enumerate() {
            let range = match (parameter.source, get_parameter_range(index)) {
                // Its only use is a sum with the workgroup id, whose range already covers the whole grid.
                (Source::FirstWorkgroup(_), _) => Range::between(0, 0),
                (Source::Workgroups(axis), _) => {
                    let (lowest, highest) = get_workgroup_counts(axis);
                    Range::between(lowest, highest)
                }
                (Source::Input(_), Some(range)) => range,
                (Source::Input(_), None) if self.is_count[index] => Range::between(0, i32::MAX.into()),
                (Source::Input(_), None) => continue,
            };
            input_ranges.insert(arg, range);
        }
        Ranges::new(&self.body, &|value| input_ranges.get(&value).copied()).into_facts_with_widths()
    }
}

/// Removes the unused parameters of `body`, and returns the corresponding `parameters` that remain.
pub fn drop_unused(body: &mut Body, parameters: &[Parameter]) -> Vec<Parameter> {
    let is_used = body.used_values();
    let pairs = body.block.args.iter().copied().zip(parameters.iter().copied());
    let (args, parameters) = pairs.filter(|(arg, _)| is_used[arg.index()]).unzip();
    body.block.args = args;
    parameters
}
