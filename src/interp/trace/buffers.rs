//! The memory that a traced block accessed, and its contents at any step.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::number::Number;
use crate::abi::memory;
use crate::diagnostic::Source;
use crate::ir::{DYNAMIC, MemRefType, Module, Op, Type};

/// Which threads can access a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressSpace {
    /// Every thread, and the host.
    Global,
    /// The threads of one block.
    Workgroup,
    /// One thread.
    Private,
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["global", "workgroup", "private"][*self as usize])
    }
}

/// One scalar in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Element {
    /// An index into [`Trace::buffers`](super::Trace::buffers).
    pub buffer: usize,
    /// The row-major index.
    pub index: u64,
}

/// A buffer, read as an array of one scalar type. One that is viewed with two types appears twice.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TracedBuffer {
    /// Its name in the source at its first access.
    pub name: String,
    /// Its address space.
    pub space: AddressSpace,
    /// In private memory, the first dimension is the thread.
    pub shape: Vec<u64>,
    /// The bytes from one element to the next.
    pub element_bytes: u64,
    ty: Type,
    initial_bytes: Arc<[u8]>,
    /// For each element, each step that wrote it or first revealed it, and its bits from then on.
    history: FxHashMap<u64, Vec<(usize, u64)>>,
}

impl TracedBuffer {
    /// The type of an element, as MLIR writes it.
    pub fn element_type(&self) -> String {
        self.ty.to_string()
    }

    /// An element's index in each dimension.
    pub fn indices(&self, mut index: u64) -> Vec<u64> {
        let mut indices = self.shape.clone();
        indices.iter_mut().rev().for_each(|size| (*size, index) = (index % *size, index / *size));
        indices
    }

    /// The value of the element at `index` after `step`; `None` if nothing has written it.
    pub fn value(&self, index: u64, step: usize) -> Option<Number> {
        let changes = self.history.get(&index).map_or(&[][..], Vec::as_slice);
        let latest =
            changes[..changes.partition_point(|&(changed_step, _)| changed_step <= step)].last().map(|&(_, bits)| bits);
        let size = self.element_bytes as usize;
        let bits =
            latest.or_else(|| self.initial_bytes.chunks_exact(size).nth(index as usize).map(memory::decode_element))?;
        Some(Number::new(bits, &self.ty))
    }
}

/// A buffer of the launch. A private one represents the concatenated buffers of all threads.
pub struct Allocation {
    pub space: AddressSpace,
    pub bytes: u64,
    pub thread_count: u64,
    /// The shape of the kernel argument, if it is one.
    pub sizes: Vec<u64>,
    pub initial_bytes: Arc<[u8]>,
}

/// An access whose buffer does not yet have its type and shape from the source.
pub struct RawAccess {
    pub thread: u32,
    pub allocation: usize,
    pub byte_offset: u64,
    pub byte_count: u8,
    pub bits: u64,
    pub is_write: bool,
}

/// Resolves raw accesses to elements of typed buffers.
pub struct BufferTable<'a> {
    module: &'a Module,
    allocations: &'a [Allocation],
    /// The allocation, element size and element type of each of the `buffers`.
    keys: Vec<(usize, u8, Type)>,
    pub buffers: Vec<TracedBuffer>,
}

impl<'a> BufferTable<'a> {
    pub fn new(module: &'a Module, allocations: &'a [Allocation]) -> Self {
        Self { module, allocations, keys: Vec::new(), buffers: Vec::new() }
    }

    /// Adds an access that `op` made in `step`, and returns its element and its value.
    pub fn add_access(&mut self, op: &Op, step: usize, access: &RawAccess) -> (Element, Number) {
        let buffer_index = self.find_or_add_buffer(op, access);
        let buffer = &mut self.buffers[buffer_index];
        let allocation = &self.allocations[access.allocation];
        let row = if allocation.space == AddressSpace::Private { access.thread.into() } else { 0 };
        let index = row * (allocation.bytes / buffer.element_bytes) + access.byte_offset / buffer.element_bytes;
        // Only a prefix of a long buffer is copied at the launch, so reads reveal the other elements.
        if access.is_write || allocation.space == AddressSpace::Global && buffer.value(index, step).is_none() {
            buffer.history.entry(index).or_default().push((step, access.bits));
        }
        (Element { buffer: buffer_index, index }, Number::new(access.bits, &buffer.ty))
    }

    fn find_or_add_buffer(&mut self, op: &Op, access: &RawAccess) -> usize {
        let values = &self.module.values;
        let element_bytes = u64::from(access.byte_count);
        let mut memrefs = op.operands.iter().filter_map(|&operand| values[operand].as_memref());
        let memref = if access.is_write { memrefs.next_back() } else { memrefs.next() };
        let declared = memref.map(|memref| &memref.element).or(op.results.first().map(|&result| &values[result]));
        let ty = declared.map(Type::scalar_type).filter(|ty| ty.bytes() == Some(element_bytes)).cloned();
        let ty = ty.unwrap_or_else(|| Type::int(u32::from(access.byte_count) * 8));
        let key = (access.allocation, access.byte_count, ty.clone());
        if let Some(index) = self.keys.iter().position(|other| *other == key) {
            return index;
        }
        let allocation = &self.allocations[access.allocation];
        self.buffers.push(TracedBuffer {
            name: memref.map_or("scratch", |_| find_memref_name(&self.module.source, op).unwrap_or("memref")).into(),
            space: allocation.space,
            shape: infer_shape(allocation, memref, element_bytes),
            element_bytes,
            ty,
            initial_bytes: allocation.initial_bytes.clone(),
            history: FxHashMap::default(),
        });
        self.keys.push(key);
        self.keys.len() - 1
    }
}

/// The argument's shape or else that of `memref`, if it covers the buffer exactly. Any other buffer is one row.
fn infer_shape(allocation: &Allocation, memref: Option<&MemRefType>, element_bytes: u64) -> Vec<u64> {
    let element_count = allocation.bytes / element_bytes;
    let static_shape = memref.filter(|memref| !memref.shape.contains(&DYNAMIC)).map_or(Vec::new(), |memref| {
        memref.shape.iter().chain(memref.element.vector_shape()).map(|&size| size as u64).collect()
    });
    let covers_buffer =
        |shape: &Vec<u64>| !shape.is_empty() && shape.iter().copied().fold(1, u64::saturating_mul) == element_count;
    let shape = [allocation.sizes.clone(), static_shape].into_iter().find(covers_buffer).unwrap_or(vec![element_count]);
    (allocation.space == AddressSpace::Private).then_some(allocation.thread_count).into_iter().chain(shape).collect()
}

/// The value that the op's source text indexes, such as `%tile` in `memref.load %tile[%i]`.
fn find_memref_name<'s>(source: &'s Source, op: &Op) -> Option<&'s str> {
    let (before_indices, _) = source.text.get(op.span.end as usize..)?.lines().next()?.split_once('[')?;
    let name = before_indices[before_indices.rfind('%')?..].trim_end();
    (!name.contains([' ', ',', ')'])).then_some(name)
}
