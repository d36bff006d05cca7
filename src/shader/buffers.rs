//! A shader's buffers, and the accesses to them.

use crate::abi::BufferLocation;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, Type, Values};

/// Where a buffer comes from, which determines its name in shader text.
#[derive(Clone, Copy, Debug)]
pub enum BufferOrigin {
    /// The kernel's input with this index.
    Input(usize),
    /// A pass has added it, under this name.
    Internal(&'static str),
}

/// A buffer as the shader declares it: an array of its storage type.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub location: BufferLocation,
    pub origin: BufferOrigin,
    /// The element type of the array: a scalar or a vector. `None` if nothing accesses the buffer.
    pub storage_type: Option<Type>,
    /// The earlier buffer whose binding this one declares again, with another storage type.
    pub alias_of: Option<usize>,
    pub is_atomic: bool,
    /// Whether the elements must be declared signed, for an atomic minimum or maximum.
    pub is_signed: bool,
    pub is_written: bool,
    /// Whether it is a storage buffer whose accesses a barrier must order.
    pub is_coherent: bool,
    /// Whether it is workgroup memory that is live only during one collective op.
    pub is_scratch: bool,
    /// Whether it is workgroup memory that needs no zero initialization.
    pub is_written_before_read: bool,
}

impl Buffer {
    pub fn new(location: BufferLocation, origin: BufferOrigin) -> Self {
        Self {
            location,
            origin,
            storage_type: None,
            alias_of: None,
            is_atomic: false,
            is_signed: false,
            is_written: false,
            is_coherent: false,
            is_scratch: false,
            is_written_before_read: false,
        }
    }

    /// Marks workgroup memory that each collective op writes before it reads it.
    pub fn mark_scratch(&mut self) {
        self.is_scratch = true;
        self.is_written_before_read = true;
    }
}

/// Metal passes each workgroup buffer as an argument, and allows this many.
pub const MAX_WORKGROUP_BUFFERS: usize = 31;

/// The bytes that a workgroup buffer of this size counts against the device's limit.
pub fn pad_workgroup_bytes(bytes: u64) -> u64 {
    bytes.next_multiple_of(16)
}

pub fn workgroup_bytes<'a>(buffers: impl Iterator<Item = &'a Buffer>) -> u64 {
    buffers
        .map(
            |buffer| {
                if let BufferLocation::Workgroup { bytes } = buffer.location { pad_workgroup_bytes(bytes) } else { 0 }
            },
        )
        .sum()
}

/// The buffer of an access, whose id is a constant after specialization.
pub fn buffer_of(values: &Values, access: &Op) -> usize {
    values.constant(AccessOp::new(access).buffer()).expect("each buffer id is a constant") as usize
}

/// The type of the element that `access` reads or writes.
pub fn element_of<'a>(body: &'a Body, access: &Op) -> &'a Type {
    body.values[AccessOp::new(access).accessed_value()].element()
}

/// The accesses to each of `buffer_count` buffers.
pub fn accesses_by_buffer(body: &Body, buffer_count: usize) -> Vec<Vec<&Op>> {
    let mut accesses = vec![Vec::new(); buffer_count];
    body.block.walk(&mut |op| {
        if AccessOp::matches(op) {
            accesses[buffer_of(&body.values, op)].push(op);
        }
    });
    accesses
}
