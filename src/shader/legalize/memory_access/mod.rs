//! Declares each buffer as an array of its storage type, and rewrites each access to that type.
//!
//! Afterwards the `index` of an access counts the array's elements. If these are vectors, an access with the `vector`
//! flag is to a whole element, and the `base` of any other selects a component. Every access is in bounds.

mod array;
mod declarations;
mod indices;

use std::cell::{OnceCell, RefCell};

use array::{Array, Position, Subword};
use indices::IndexDivider;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::views::{AccessOp, MatrixAccessOp};
use crate::ir::{Body, Op, OpKind, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{Buffer, Context, buffer_of, element_of};

/// Tests whether the accesses of a body are aligned to their size.
pub struct Alignment<'a> {
    body: &'a Body,
    /// `None` if every access has a base of 0.
    ranges: Option<Ranges<'a>>,
}

impl<'a> Alignment<'a> {
    pub fn new(body: &'a Body) -> Self {
        let has_base =
            |op: &Op| AccessOp::try_new(op).is_some_and(|access| body.values.constant(access.base()) != Some(0));
        Self { body, ranges: body.block.any(&has_base).then(|| Ranges::new(body, &|_| None)) }
    }

    /// Whether each element is aligned. That of an atomic access always is, because the kernel asserts it.
    pub fn is_aligned(&self, access: &Op) -> bool {
        let Some(ranges) = self.ranges.as_ref().filter(|_| matches!(access.kind, OpKind::Load | OpKind::Store)) else {
            return true;
        };
        let zero_bits = ranges.of(AccessOp::new(access).base()).zeros;
        element_of(self.body, access).bytes().is_some_and(|bytes| zero_bits >= bytes.ilog2())
    }

    /// The *width* of an access: its size in bytes if it is aligned to that, and otherwise 1.
    fn get_width(&self, access: &Op) -> u64 {
        let element_count = AccessOp::new(access).element_count() as u64;
        let is_aligned = if element_count > 1 { access.has(attr::VECTOR) } else { self.is_aligned(access) };
        element_of(self.body, access).bytes().filter(|_| is_aligned).map_or(1, |bytes| bytes * element_count)
    }
}

struct LegalizeAccesses<'a> {
    context: &'a Context<'a>,
    buffers: &'a [Buffer],
    aliases: FxHashMap<*const Op, usize>,
    alignment: Alignment<'a>,
    divider: OnceCell<IndexDivider<'a>>,
    /// The integer that each list of parts was split from, so that a copy does not split and join its words.
    split_values: RefCell<FxHashMap<SmallVec<[Value; 4]>, Value>>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let alignment = Alignment::new(&body);
    let aliases = declarations::declare_buffers(&body, &alignment, context);
    let (buffers, divider, split_values) = (&context.buffers.borrow(), OnceCell::new(), RefCell::default());
    rewriter::run(&LegalizeAccesses { context, buffers, aliases, alignment, divider, split_values }, &body)
}

fn get_bytes(ty: &Type) -> i64 {
    ty.bytes().expect("a number") as i64
}

impl LegalizeAccesses<'_> {
    /// Reinterprets consecutive little-endian `values` as values of type `ty`.
    fn reinterpret<'b>(&self, values: &[ValueRef<'b>], ty: &Type) -> ValueRefs<'b> {
        let (source_bits, target_bits) = (values[0].bits(), ty.bits().expect("a number"));
        if source_bits.min(target_bits) < 32 && source_bits.max(target_bits) > 32 {
            return self.reinterpret(&self.reinterpret(values, &Type::I32), ty);
        }
        let resized: ValueRefs = if source_bits > target_bits {
            values.iter().flat_map(|value| self.split_integer(value.to_bits(), ty)).collect()
        } else if source_bits < target_bits {
            values.chunks((target_bits / source_bits) as usize).map(|parts| self.join_parts(parts)).collect()
        } else {
            values.into()
        };
        resized.into_iter().map(|value| value.bitcast(ty)).collect()
    }

    /// Whether a word converts to and from a vector of two `ty`, which a GPU's compiler does without shifts.
    fn has_packed_pairs(&self, ty: &Type) -> bool {
        *ty == Type::F16 && self.context.key.has_no_contraction && !self.context.target.is_software
    }

    fn split_integer<'b>(&self, integer: ValueRef<'b>, ty: &Type) -> ValueRefs<'b> {
        let part_bits = ty.bits().expect("a number");
        let extract_part = |shift: i64| match shift {
            16 if self.has_packed_pairs(ty) => integer.convert(OpKind::UnpackHighF16, ty),
            _ => (integer >> shift).zext(&Type::int(part_bits)).bitcast(ty),
        };
        let parts: ValueRefs = (0..i64::from(integer.bits())).step_by(part_bits as usize).map(extract_part).collect();
        if integer.as_constant().is_none() {
            self.split_values.borrow_mut().insert(parts.iter().map(|part| part.value).collect(), integer.value);
        }
        parts
    }

    fn join_parts<'b>(&self, parts: &[ValueRef<'b>]) -> ValueRef<'b> {
        let key: SmallVec<[Value; 4]> = parts.iter().map(|part| part.value).collect();
        if let Some(&integer) = self.split_values.borrow().get(&key) {
            return parts[0].b.value_ref(integer);
        }
        if self.has_packed_pairs(&parts[0].ty()) {
            return parts[0].b.scalar(OpKind::PackF16, parts, Type::I32);
        }
        let (part_bits, ty) = (i64::from(parts[0].bits()), Type::int(parts[0].bits() * parts.len() as u32));
        let shifted = (0..).zip(parts).map(|(index, part): (i64, _)| part.to_bits().zext(&ty) << (index * part_bits));
        shifted.reduce(|low, high| low | high).expect("a scalar has at least one part")
    }

    /// The position of an aligned access in an array of `storage_type`.
    fn locate<'b>(&self, r: &Rewriter<'b>, access: AccessOp, storage_type: &Type) -> Position<'b> {
        let accessed_bytes = get_bytes(r.old[access.accessed_value()].element());
        let scalar_bytes = get_bytes(storage_type.scalar_type());
        let element_bytes = scalar_bytes * storage_type.element_count() as i64;
        let [base, index] = [access.base(), access.index()].map(|value| r.lookup_single(value).zext(&Type::I32));
        if element_bytes <= accessed_bytes {
            let element = base / element_bytes + index * (accessed_bytes / element_bytes);
            return Position { element, component: r.b.i32(0) };
        }
        let (offset, divisor) = (base / accessed_bytes, element_bytes / accessed_bytes);
        let [element, remainder] = if self.context.target.buffer_bytes / accessed_bytes as u64 <= 1 << 31 {
            let divider = self.divider.get_or_init(|| IndexDivider::new(self.alignment.body, self.context));
            divider.divide(r, access.index(), offset, divisor)
        } else {
            [(index + offset) / divisor, (index + offset) % divisor]
        };
        let component = if scalar_bytes <= accessed_bytes {
            remainder * (accessed_bytes / scalar_bytes)
        } else {
            remainder / (scalar_bytes / accessed_bytes)
        };
        Position { element, component }
    }

    /// Copies an access to one scalar of the array, or to a matrix.
    fn emit_direct_access<'b>(&self, r: &Rewriter<'b>, access: AccessOp, array: Array<'_, 'b>) -> ValueRefs<'b> {
        let position = self.locate(r, access, array.storage_type);
        let ty = MatrixAccessOp::try_new(&access).map_or(array.storage_type.scalar_type(), |op| &r.old[op.matrix()]);
        let data = r.lookup_all(access.data_operands()).into_iter().map(|value| value.bitcast(ty));
        let operands: ValueRefs = array.get_address(position).operands().into_iter().chain(data).collect();
        let mut types = r.part_types(&access.results);
        let result_type = types.first_mut().map(|result_type| std::mem::replace(result_type, ty.clone()));
        let mut results = r.b.emit(access.kind, &operands, &types, access.attrs.clone());
        if let Some(result_type) = result_type {
            let result = if access.kind == OpKind::Load { array.in_bounds.select(results[0], 0) } else { results[0] };
            results[0] = result.bitcast(&result_type);
        }
        results
    }

    /// Emits an aligned load or store of whole scalars of the array.
    fn emit_scalar_accesses<'b>(&self, r: &Rewriter<'b>, access: AccessOp, array: Array<'_, 'b>) -> ValueRefs<'b> {
        let (start, scalar_type) = (self.locate(r, access, array.storage_type), array.storage_type.scalar_type());
        if access.kind == OpKind::Store {
            array.store_scalars(start, &self.reinterpret(&r.lookup_all(access.data_operands()), scalar_type));
            return ValueRefs::new();
        }
        let scalar_count = self.alignment.get_width(&access) as i64 / get_bytes(scalar_type);
        self.reinterpret(&array.load_scalars(start, scalar_count as usize), &r.old[access.result()])
    }

    /// Emits an access that is unaligned, or narrower than the array's scalars.
    fn emit_partial_access<'b>(&self, r: &Rewriter<'b>, access: AccessOp, array: Array<'_, 'b>) -> ValueRefs<'b> {
        let (ty, width) = (&r.old[access.accessed_value()], self.alignment.get_width(&access) as i64);
        if width == 4 {
            let word = array.load_word(self.locate(r, access, &Type::I32).element);
            return self.reinterpret(&[word], ty);
        }
        let [base, index] = [access.base(), access.index()].map(|value| r.lookup_single(value).zext(&Type::I32));
        let (byte_offset, byte_count) = (base + index * get_bytes(ty), get_bytes(ty) * access.element_count() as i64);
        let part_type = Type::int(width as u32 * 8);
        let parts = (0..byte_count / width).map(|part| Subword::new(array, byte_offset + part, width as u32 * 8));
        let data = r.lookup_all(access.data_operands());
        match access.kind {
            OpKind::Load if byte_count >= 4 => self.reinterpret(&array.load_unaligned(byte_offset, byte_count / 4), ty),
            OpKind::Load => self.reinterpret(&parts.map(Subword::load).collect::<ValueRefs>(), ty),
            OpKind::Store if byte_count >= 4 => {
                array.store_unaligned(byte_offset, &self.reinterpret(&data, &Type::I32));
                ValueRefs::new()
            }
            OpKind::Store => {
                parts.zip(self.reinterpret(&data, &part_type)).for_each(|(part, value)| part.store(value));
                ValueRefs::new()
            }
            _ => Subword::new(array, byte_offset, width as u32 * 8).compare_exchange(data[0], data[1]),
        }
    }
}

impl Pass for LegalizeAccesses<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let access = AccessOp::try_new(op)?;
        let buffer = self.aliases.get(&std::ptr::from_ref(op)).copied().unwrap_or_else(|| buffer_of(r.old, op));
        let Buffer { storage_type, is_atomic, .. } = &self.buffers[buffer];
        let storage_type = storage_type.as_ref()?;
        // `lower-faults-and-printf` has put the other accesses under a branch.
        let in_bounds = if op.kind == OpKind::Load { r.lookup_single(access.in_bounds()) } else { r.b.bool(true) };
        let array = Array { buffer, storage_type, is_atomic: *is_atomic, in_bounds };
        let (width, scalar_bytes) = (self.alignment.get_width(op) as i64, get_bytes(storage_type.scalar_type()));
        if MatrixAccessOp::matches(op) {
            return Some(self.emit_direct_access(r, access, array));
        }
        Some(if width < scalar_bytes {
            self.emit_partial_access(r, access, array)
        } else if width == scalar_bytes && access.element_count() == 1 {
            self.emit_direct_access(r, access, array)
        } else {
            assert!(
                matches!(op.kind, OpKind::Load | OpKind::Store),
                "emulate-atomics leaves only native 64-bit atomics"
            );
            self.emit_scalar_accesses(r, access, array)
        })
    }
}
