//! Fits the workgroup buffers into the device's limits on their size and number.
//!
//! If they do not fit as they are, the kernel's buffers are merged, or the scratch buffers overlay one of them, or
//! both. Around the code that uses overlaid scratch, the invocations save the kernel's words in registers.

use std::cell::RefCell;
use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Block, Body, Builder, Op, OpKind, Type, Value, ValueRef, ValueRefs};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::threads::barrier;
use crate::shader::buffers::{MAX_WORKGROUP_BUFFERS, pad_workgroup_bytes};
use crate::shader::{BufferLocation, Builtin, Context, accesses_by_buffer, buffer_of, element_of};

/// A workgroup buffer that the body accesses.
#[derive(Clone, Copy)]
struct Allocation {
    buffer: usize,
    bytes: u64,
    alignment: u64,
}

/// Buffers that are laid out consecutively.
#[derive(Default)]
struct Segment {
    byte_offsets: FxHashMap<usize, u64>,
    bytes: u64,
}

impl Segment {
    fn pack(allocations: &[Allocation]) -> Self {
        let mut sorted = allocations.to_vec();
        sorted.sort_by_key(|allocation| Reverse(allocation.alignment));
        let mut segment = Self::default();
        for allocation in sorted {
            let byte_offset = segment.bytes.next_multiple_of(allocation.alignment);
            segment.byte_offsets.insert(allocation.buffer, byte_offset);
            segment.bytes = byte_offset + allocation.bytes;
        }
        segment
    }

    fn contains(&self, buffer: usize) -> bool {
        self.byte_offsets.contains_key(&buffer)
    }

    fn is_accessed_by(&self, body: &Body, op: &Op) -> bool {
        op.any(&|op| AccessOp::matches(op) && self.contains(buffer_of(&body.values, op)))
    }
}

/// The contents of the buffer that the pass adds. Both segments start at its first byte.
#[derive(Default)]
struct Layout {
    data: Segment,
    scratch: Segment,
}

impl Layout {
    fn get_size(&self) -> u64 {
        self.data.bytes.max(self.scratch.bytes)
    }

    fn get_byte_offset(&self, buffer: usize) -> Option<u64> {
        self.data.byte_offsets.get(&buffer).or(self.scratch.byte_offsets.get(&buffer)).copied()
    }

    fn is_within_limits(&self, allocations: &[Allocation], context: &Context) -> bool {
        let unmoved = allocations.iter().filter(|allocation| self.get_byte_offset(allocation.buffer).is_none());
        let sizes = unmoved.map(|allocation| allocation.bytes).chain(Some(self.get_size()).filter(|&bytes| bytes > 0));
        sizes.clone().count() <= MAX_WORKGROUP_BUFFERS
            && sizes.map(pad_workgroup_bytes).sum::<u64>() <= context.target.workgroup_bytes.into()
    }
}

/// The first and last ops of the sequences in which scratch overlays the data. They do not nest.
#[derive(Default)]
struct ScratchScopes {
    first_ops: FxHashSet<*const Op>,
    last_ops: FxHashSet<*const Op>,
}

impl ScratchScopes {
    /// Each use of scratch contains a barrier and no access to data. So an op that accesses both contains whole uses,
    /// and control flow in its blocks is uniform.
    fn find(&mut self, body: &Body, block: &Block, layout: &Layout) {
        let accesses_data = |op: &Op| layout.data.is_accessed_by(body, op);
        let accesses_scratch = |op: &&Op| layout.scratch.is_accessed_by(body, op);
        for ops in block.body().split(accesses_data) {
            self.first_ops.extend(ops.iter().find(accesses_scratch).map(std::ptr::from_ref));
            self.last_ops.extend(ops.iter().rfind(accesses_scratch).map(std::ptr::from_ref));
        }
        for op in block.body().iter().filter(accesses_scratch).filter(|op| accesses_data(op)) {
            op.blocks().for_each(|inner| self.find(body, inner, layout));
        }
    }
}

struct Relocate {
    layout: Layout,
    merged_buffer: usize,
    invocation_count: i64,
    scopes: ScratchScopes,
    saved_words: RefCell<Vec<Value>>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let Some(layout) = choose_layout(&body, context) else { return Ok(body) };
    let mut is_written_before_read = true;
    for (index, buffer) in context.buffers.borrow_mut().iter_mut().enumerate() {
        if layout.get_byte_offset(index).is_some() {
            buffer.location = BufferLocation::Workgroup { bytes: 0 };
            is_written_before_read &= buffer.is_written_before_read;
        }
    }
    let merged_buffer =
        context.add_named_buffer("merged_workgroup_memory", BufferLocation::Workgroup { bytes: layout.get_size() });
    context.buffers.borrow_mut()[merged_buffer].is_written_before_read = is_written_before_read;
    let mut scopes = ScratchScopes::default();
    scopes.find(&body, &body.block, &layout);
    let invocation_count = context.layout.invocations.into();
    rewriter::run(&Relocate { layout, merged_buffer, invocation_count, scopes, saved_words: RefCell::default() }, &body)
}

/// The cheapest layout within the limits. `None` if the buffers fit as they are, or if no layout fits.
fn choose_layout(body: &Body, context: &Context) -> Option<Layout> {
    let buffers = context.buffers.borrow();
    let (mut allocations, mut data, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    for (buffer, accesses) in accesses_by_buffer(body, buffers.len()).into_iter().enumerate() {
        let BufferLocation::Workgroup { bytes } = buffers[buffer].location else { continue };
        let Some(alignment) = accesses.iter().filter_map(|op| element_of(body, op).bytes()).max() else { continue };
        let allocation = Allocation { buffer, bytes: bytes.max(alignment), alignment };
        allocations.push(allocation);
        // A cooperative matrix needs a buffer of its own element type.
        let has_matrices = accesses.iter().any(|op| matches!(op.kind, OpKind::LoadMatrix | OpKind::StoreMatrix));
        if buffers[buffer].is_scratch {
            scratch.push(allocation);
        } else if !has_matrices {
            data.push(allocation);
        }
    }
    if Layout::default().is_within_limits(&allocations, context) {
        return None;
    }
    let largest = data.iter().copied().max_by_key(|allocation| allocation.bytes);
    [(largest.as_slice(), &scratch[..]), (&data, &[]), (&data, &scratch)]
        .into_iter()
        .map(|(data, scratch)| Layout { data: Segment::pack(data), scratch: Segment::pack(scratch) })
        .find(|layout| layout.is_within_limits(&allocations, context))
}

impl Relocate {
    /// The overlaid words that this invocation saves, each with the condition under which it exists.
    fn list_overlaid_words<'b>(&self, b: &'b Builder) -> Vec<(Address<'b>, ValueRef<'b>)> {
        let word_count = self.layout.scratch.bytes.min(self.layout.data.bytes).div_ceil(4) as i64;
        let invocation = Builtin::LocalIndex.read(b);
        let get_word = |first: i64| {
            let index = invocation + first;
            let exists =
                if first + self.invocation_count <= word_count { b.bool(true) } else { index.cmp_ult(word_count) };
            (Address::in_buffer(self.merged_buffer, exists.select(index, 0)), exists)
        };
        (0..word_count).step_by(self.invocation_count as usize).map(get_word).collect()
    }

    fn save_data(&self, b: &Builder) {
        barrier(b);
        let words = self.list_overlaid_words(b);
        self.saved_words.replace(words.into_iter().map(|(word, _)| word.load(&Type::I32).value).collect());
        barrier(b);
    }

    fn restore_data(&self, b: &Builder) {
        barrier(b);
        for ((word, exists), saved) in self.list_overlaid_words(b).into_iter().zip(self.saved_words.take()) {
            b.when(exists, || word.store(b.value_ref(saved)));
        }
        barrier(b);
    }

    /// `None` unless `op` accesses a buffer that moves. A vector that loses its alignment is split.
    fn relocate_access<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let byte_offset = self.layout.get_byte_offset(AccessOp::matches(op).then(|| buffer_of(r.old, op))?)?;
        let old_address = Address::of(r, op);
        let start = Address {
            buffer: r.b.i64(self.merged_buffer as i64),
            base: old_address.base + byte_offset as i64,
            ..old_address
        };
        let get_element = |offset: i64| Address { index: start.index + offset, ..start };
        let (values, types) = (r.lookup_all(AccessOp::new(op).data_operands()), r.part_types(&op.results));
        let element_bytes = r.old[AccessOp::new(op).accessed_value()].element().bytes()?;
        let stays_aligned = byte_offset.is_multiple_of(element_bytes * AccessOp::new(op).element_count() as u64);
        Some(match op.kind {
            _ if stays_aligned => start.copy_access(r, op),
            OpKind::Load if types.len() > 1 => {
                (0..).zip(&types).map(|(offset, ty)| get_element(offset).load(ty)).collect()
            }
            OpKind::Store => {
                (0..).zip(values).for_each(|(offset, value)| get_element(offset).store(value));
                ValueRefs::new()
            }
            _ => start.copy_access(r, op),
        })
    }
}

impl Pass for Relocate {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if self.scopes.first_ops.contains(&std::ptr::from_ref(op)) {
            self.save_data(r.b);
        }
        let results = self.relocate_access(r, op).unwrap_or_else(|| r.copy(op));
        if self.scopes.last_ops.contains(&std::ptr::from_ref(op)) {
            self.restore_data(r.b);
        }
        Some(results)
    }
}
