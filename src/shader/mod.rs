//! Lowers a kernel from core IR to legal IR for one target.
//!
//! [`Specialized`] fixes what a family of launches has in common. [`Specialized::legalize`] then runs the
//! [`pipeline`], which rewrites whatever the target lacks, so that code generation only translates.

mod buffers;
mod builtin;
mod context;
mod helpers;
mod key;
mod layout;
mod legalize;
mod optimize;
mod pipeline;
mod software;
mod specialize;
mod uniformity;
mod words;
mod workarounds;

use std::ops::Range;

pub use buffers::{Buffer, BufferOrigin, buffer_of};
use buffers::{accesses_by_buffer, element_of, workgroup_bytes};
pub use builtin::Builtin;
use builtin::opaque_zero;
use context::Context;
pub use helpers::HelperFunction;
pub use key::{BaseAlignment, Bindings, SpecializationKey};
use layout::WorkgroupLayout;
pub use pipeline::list_pass_names;
pub use specialize::Specialized;

use crate::abi::{Binding, BufferLocation, FaultSite, Parameter, ShaderInterface};
use crate::analysis::ranges::Fact;
use crate::diagnostic::{Result, ensure};
use crate::ir::stage::LegalBody;
use crate::ir::{Op, OpKind, Value};
use crate::target::{FloatControls, Target};
use optimize::narrow;

pub type Facts = Vec<(Value, Fact)>;

/// A kernel in legal IR.
#[derive(Debug)]
pub struct Shader {
    pub layout: WorkgroupLayout,
    /// Its parameters are 32-bit words, one for each of the interface's.
    pub body: LegalBody,
    pub functions: Vec<HelperFunction>,
    pub buffers: Vec<Buffer>,
    /// The indices of the body's ops that zero workgroup memory.
    zero_init_ops: Range<usize>,
    /// Whether the driver zeroes workgroup memory faster than those ops do. lavapipe uses `memset`.
    pub prefers_driver_zero_init: bool,
    /// Whether all of the kernel's own loops are counted. The retry loops of emulated atomics are not considered: they
    /// have no bound, but each iteration performs an atomic, so a compiler cannot assume that they terminate.
    pub is_finite: bool,
    /// Whether its float results are right only as SPIR-V with `NoContraction`.
    pub needs_no_contraction: bool,
    /// The float controls that its SPIR-V must declare.
    pub float_controls: Option<FloatControls>,
    pub interface: ShaderInterface,
}

impl Shader {
    /// The body's top-level ops, with or without the prologue that zeroes workgroup memory.
    pub fn list_ops(&self, with_zero_init: bool) -> impl Iterator<Item = &Op> {
        let ops = self.body.block.body();
        let omitted = if with_zero_init { 0..0 } else { self.zero_init_ops.clone() };
        ops[..omitted.start].iter().chain(&ops[omitted.end..])
    }

    /// Whether it has a loop, apart from those that zero workgroup memory.
    pub fn has_loops(&self) -> bool {
        let helper_ops = self.functions.iter().flat_map(|function| &function.body.block.ops);
        self.list_ops(false).chain(helper_ops).any(|op| op.any(&|op| op.kind == OpKind::While))
    }

    pub fn uses_subgroups(&self) -> bool {
        self.layout.hardware_lanes.is_some()
            || self.body.block.any(&|op| op.kind == OpKind::Builtin && Builtin::of(op) == Builtin::HardwareSubgroup)
    }

    pub fn has_cooperative_matrices(&self) -> bool {
        crate::passes::matrices::has_matrices(&self.body)
    }

    pub fn workgroup_bytes(&self) -> u64 {
        workgroup_bytes(self.buffers.iter().filter(|buffer| buffer.storage_type.is_some()))
    }

    fn check_workgroup_bytes(&self, limit: u64) -> Result<()> {
        let bytes = self.workgroup_bytes();
        ensure!(
            bytes <= limit,
            Limit: "the kernel needs {bytes} bytes of workgroup memory, and the device's limit is {limit}"
        );
        Ok(())
    }
}

impl Specialized {
    /// `facts` must hold for every launch of the shader.
    pub fn legalize(&self, facts: &Facts, target: &Target) -> Result<Shader> {
        let mut context = Context::new(self, target);
        let body = pipeline::NARROW_INDICES.run(&self.name, || narrow::run(&self.body, facts))?;
        let body = Context::PIPELINE.run(body, &mut context)?;
        let float_controls = context.get_float_controls();
        let Context { layout, buffers, helpers, parameters, sites, prints, zero_init_ops, is_finite, .. } = context;
        let buffers = buffers.into_inner();
        let bound_buffers = buffers.iter().filter(|buffer| {
            buffer.storage_type.is_some()
                && buffer.alias_of.is_none()
                && matches!(buffer.location, BufferLocation::Storage(_) | BufferLocation::Status)
        });
        let interface = ShaderInterface {
            span: self.span,
            uses_immediates: parameters.len() * 4 <= target.immediate_bytes as usize,
            parameters,
            bindings: bound_buffers
                .map(|buffer| Binding { location: buffer.location, is_written: buffer.is_written })
                .collect(),
            sites,
            prints,
        };
        let shader = Shader {
            layout,
            body,
            functions: helpers.functions.into_inner(),
            buffers,
            zero_init_ops,
            prefers_driver_zero_init: target.cost_model().prefers_driver_zero_init,
            is_finite,
            needs_no_contraction: self.key.has_no_contraction,
            float_controls,
            interface,
        };
        shader.check_workgroup_bytes(target.workgroup_bytes.into()).map_err(|error| error.at(self.span))?;
        Ok(shader)
    }
}
