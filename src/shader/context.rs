//! The state that the shader passes share.

use std::cell::RefCell;
use std::ops::Range;

use super::buffers::{Buffer, BufferOrigin, workgroup_bytes};
use super::helpers::HelperTable;
use super::key::SpecializationKey;
use super::layout::WorkgroupLayout;
use super::legalize::faults::Prints;
use super::{BufferLocation, FaultSite, Parameter, Specialized};
use crate::diagnostic::{Result, Span};
use crate::ir::Body;
use crate::passes::manager::PassContext;
use crate::target::{FloatControls, Target};

/// The state that the shader passes read and extend.
pub struct Context<'a> {
    pub target: &'a Target,
    pub key: &'a SpecializationKey,
    pub layout: WorkgroupLayout,
    pub buffers: RefCell<Vec<Buffer>>,
    pub helpers: HelperTable,
    pub kernel_name: &'a str,
    pub span: Span,
    /// One for each parameter of the body.
    pub parameters: Vec<Parameter>,
    pub sites: Vec<FaultSite>,
    pub prints: Prints,
    /// See [`Shader::is_finite`](super::Shader::is_finite).
    pub is_finite: bool,
    /// The indices of the body's ops that zero workgroup memory.
    pub zero_init_ops: Range<usize>,
}

impl PassContext for Context<'_> {
    fn get_function_name(&self) -> &str {
        self.kernel_name
    }

    fn visit_helper_functions(&self, visit: &mut dyn FnMut(&str, &Body) -> Result<()>) -> Result<()> {
        self.helpers.functions.borrow().iter().try_for_each(|function| visit(&function.name, &function.body))
    }
}

impl<'a> Context<'a> {
    /// The status buffer always has index 0.
    pub const STATUS: usize = 0;

    pub fn new(kernel: &'a Specialized, target: &'a Target) -> Self {
        Self {
            target,
            key: &kernel.key,
            layout: kernel.layout,
            buffers: kernel.buffers.clone().into(),
            helpers: HelperTable::default(),
            kernel_name: &kernel.name,
            span: kernel.span,
            parameters: kernel.parameters.clone(),
            sites: Vec::new(),
            prints: Prints::default(),
            is_finite: false,
            zero_init_ops: 0..0,
        }
    }

    /// Only lanemap's own SPIR-V can declare float controls.
    pub fn get_float_controls(&self) -> Option<FloatControls> {
        self.target.float_controls().filter(|_| self.key.has_no_contraction)
    }

    pub fn has_float_controls(&self) -> bool {
        self.get_float_controls().is_some()
    }

    /// Returns the index of the new buffer.
    pub fn add_buffer(&self, location: BufferLocation) -> usize {
        self.add_named_buffer("scratch", location)
    }

    pub fn add_named_buffer(&self, name: &'static str, location: BufferLocation) -> usize {
        let mut buffers = self.buffers.borrow_mut();
        buffers.push(Buffer::new(location, BufferOrigin::Internal(name)));
        buffers.len() - 1
    }

    /// Adds a buffer with the location and origin of `buffer`.
    pub fn duplicate_buffer(&self, buffer: usize) -> usize {
        let mut buffers = self.buffers.borrow_mut();
        let Buffer { location, origin, .. } = buffers[buffer];
        buffers.push(Buffer::new(location, origin));
        buffers.len() - 1
    }

    /// Adds workgroup memory that each collective op writes before it reads it. It may exceed the device's limit.
    pub fn add_scratch(&self, bytes: u64) -> usize {
        let buffer = self.add_buffer(BufferLocation::Workgroup { bytes });
        self.mark_scratch(buffer);
        buffer
    }

    pub fn mark_scratch(&self, buffer: usize) {
        self.buffers.borrow_mut()[buffer].mark_scratch();
    }

    pub fn count_workgroup_buffers(&self) -> usize {
        self.buffers
            .borrow()
            .iter()
            .filter(|buffer| matches!(buffer.location, BufferLocation::Workgroup { bytes: 1.. }))
            .count()
    }

    /// The workgroup memory that is still unallocated, in bytes.
    pub fn spare_workgroup_bytes(&self) -> u64 {
        u64::from(self.target.workgroup_bytes).saturating_sub(workgroup_bytes(self.buffers.borrow().iter()))
    }

    pub fn get_location(&self, buffer: usize) -> BufferLocation {
        self.buffers.borrow()[buffer].location
    }
}
