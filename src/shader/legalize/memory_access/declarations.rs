//! Chooses the storage type of each buffer: the element type of the array that the shader declares.
//!
//! Its scalar is the accessed type if there is only one and the target has it, and otherwise a 32-bit word. It is a
//! vector if there are vector accesses and the narrower ones can address its components. Where one binding may have
//! several declarations, each access size gets its own.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Alignment;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::{AccessOp, MatrixAccessOp};
use crate::ir::{Body, Op, OpKind, Type, attr};
use crate::shader::{Buffer, BufferLocation, Context, accesses_by_buffer, element_of};

/// The accesses that share one declaration.
struct Usage<'a> {
    body: &'a Body,
    context: &'a Context<'a>,
    location: BufferLocation,
    /// Each with its [width](Alignment::get_width).
    accesses: Vec<(&'a Op, u64)>,
}

/// Declares each accessed buffer. Returns the alias of each access that does not use its buffer's own declaration.
pub fn declare_buffers(body: &Body, alignment: &Alignment, context: &Context) -> FxHashMap<*const Op, usize> {
    let mut buffers = context.buffers.borrow_mut();
    let mut aliases = FxHashMap::default();
    for (index, mut accesses) in accesses_by_buffer(body, buffers.len()).into_iter().enumerate() {
        buffers[index].is_written = accesses.iter().any(|op| is_write(op));
        // SPIR-V can access a matrix in an array of any type, so the other accesses choose that type.
        if context.key.has_no_contraction && !accesses.iter().all(|op| MatrixAccessOp::matches(op)) {
            accesses.retain(|op| !MatrixAccessOp::matches(op));
        }
        let location = buffers[index].location;
        let allows_aliases = context.key.allows_aliased_bindings && matches!(location, BufferLocation::Storage(_));
        let mut classes = BTreeMap::<u64, Vec<_>>::new();
        for op in accesses {
            let width = alignment.get_width(op);
            let class = if allows_aliases && op.has(attr::VECTOR) { width } else { 0 };
            classes.entry(class).or_default().push((op, width));
        }
        for (class_index, accesses) in classes.into_values().enumerate() {
            let usage = Usage { body, context, location, accesses };
            if class_index == 0 {
                usage.declare(&mut buffers[index]);
                continue;
            }
            let mut alias = Buffer { alias_of: Some(index), ..buffers[index].clone() };
            usage.declare(&mut alias);
            aliases.extend(usage.accesses.iter().map(|&(op, _)| (std::ptr::from_ref(op), buffers.len())));
            buffers.push(alias);
        }
    }
    aliases
}

fn is_write(op: &Op) -> bool {
    !matches!(op.kind, OpKind::Load | OpKind::LoadMatrix)
}

impl Usage<'_> {
    fn has_access(&self, predicate: impl Fn(&Op, u64) -> bool) -> bool {
        self.accesses.iter().any(|&(op, width)| predicate(op, width))
    }

    fn get_max_width(&self) -> u64 {
        self.accesses.iter().map(|&(_, width)| width).max().unwrap_or(0)
    }

    /// Sets the storage type of `buffer`, and the flags that the accesses require.
    fn declare(&self, buffer: &mut Buffer) {
        let has_atomics = self.location == BufferLocation::Status
            || self.has_access(|op, _| matches!(op.kind, OpKind::Atomic | OpKind::CompareExchange));
        let scalar = self.choose_scalar(has_atomics);
        let scalar_bytes = scalar.bytes().expect("a number");
        // Other threads may write the other parts of a word.
        let has_partial_stores = self.has_access(|op, width| is_write(op) && width < scalar_bytes);
        buffer.is_atomic =
            has_atomics || has_partial_stores && !matches!(self.location, BufferLocation::Private { .. });
        buffer.is_signed = self
            .has_access(|op, _| matches!(AccessOp::new(op).atomic_kind(), Some(AtomicKind::MinS | AtomicKind::MaxS)));
        let wider_type = if buffer.is_atomic { None } else { self.choose_wider_type(&scalar, scalar_bytes) };
        buffer.storage_type = Some(wider_type.unwrap_or(scalar));
    }

    fn choose_scalar(&self, has_atomics: bool) -> Type {
        let (target, first_type) = (self.context.target, element_of(self.body, self.accesses[0].0));
        let bit_count = first_type.bits().expect("a number");
        let is_native = match bit_count {
            16 => target.i16 && !has_atomics && !self.prefers_words(first_type),
            64 => target.i64 && (!has_atomics || target.i64_atomics),
            _ => bit_count == 32,
        };
        let has_other_size = self.has_access(|op, width| {
            element_of(self.body, op).bits() != Some(bit_count) || width * 8 < bit_count.into()
        });
        if !is_native || has_other_size {
            Type::I32
        } else if self.has_access(|op, _| element_of(self.body, op) != first_type) {
            Type::int(bit_count)
        } else {
            first_type.clone()
        }
    }

    /// Whether 16-bit elements move in pairs. A vector of four `f16` is kept, since a GPU computes with it directly.
    fn prefers_words(&self, element_type: &Type) -> bool {
        let is_native_vector =
            *element_type == Type::F16 && self.get_max_width() < 16 && !self.context.target.is_software;
        !is_native_vector && !self.has_access(|_, width| width < 4)
    }

    /// A vector of `scalar`, or an `i64` for a pair of words, if the accesses benefit from it and allow it.
    fn choose_wider_type(&self, scalar: &Type, scalar_bytes: u64) -> Option<Type> {
        if self.context.target.cost_model().prefers_i64_pairs {
            let is_suitable = scalar_bytes == 4 && self.get_max_width() >= 8 && self.allows_elements_of(8, 2);
            return is_suitable.then_some(Type::I64);
        }
        let is_suitable = |&length: &u64| {
            length * scalar_bytes <= self.get_max_width() && self.allows_elements_of(length * scalar_bytes, length)
        };
        [4, 2].into_iter().find(is_suitable).map(|length| Type::vector([length as i64], scalar.clone()))
    }

    /// Whether the array's elements may have `element_bytes` bytes and `length` components.
    fn allows_elements_of(&self, element_bytes: u64, length: u64) -> bool {
        let key = self.context.key;
        // The last element of an unpadded binding may be partial, and thus out of bounds.
        let is_padded =
            !matches!(self.location, BufferLocation::Storage(binding) if key.unpadded_bindings.contains(&binding));
        // Addressing a component takes more instructions, which an occasional pair does not repay.
        let allows_component_loads = is_padded && (length == 4 || self.get_max_width() == 16);
        // WGSL and MSL may write a whole vector to store one component. SPIR-V writes only the component.
        let allows_component_stores =
            allows_component_loads && key.has_no_contraction && !self.context.target.is_software;
        !self.has_access(|op, width| match op.kind {
            OpKind::LoadMatrix | OpKind::StoreMatrix => true,
            _ if width >= element_bytes => false,
            OpKind::Load => !allows_component_loads || op.has(attr::UNIFORM),
            _ => !allows_component_stores,
        })
    }
}
