//! Arrays in device, workgroup, private and constant memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::combine::Combine;
use super::kinds::{Kind, Number};
use super::tracer::{Handle, create_opaque_attr, emit, emit_effect, get_tracer};
use super::value::{Operand, Val};
use crate::ir::affine::Map;
use crate::ir::keywords::{AtomicKind, Keyword};
use crate::ir::views::NamedAttr;
use crate::ir::{Attr, DYNAMIC, MemRefType, Op, OpKind, Type, attr};

/// An array with `N` axes, inside a kernel: an MLIR memref. A parameter of this type accepts any
/// [`Buffer<T>`](crate::Buffer) of that rank, whatever its strides.
///
/// An access out of bounds is not performed, and the launch fails with its source line.
pub struct Mem<T, const N: usize = 1> {
    handle: Handle,
    element: PhantomData<T>,
}

impl<T, const N: usize> Clone for Mem<T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for Mem<T, N> {}

/// `N` indices or sizes: a single value, or a tuple or an array.
#[diagnostic::on_unimplemented(message = "`{Self}` is not {N} values of type `usize`")]
pub trait Position<const N: usize> {
    /// Converts each to a value.
    #[track_caller]
    fn indices(self) -> [Val<usize>; N];
}

impl<I: Operand<usize>> Position<1> for I {
    fn indices(self) -> [Val<usize>; 1] {
        [self.into_val()]
    }
}

impl<I: Operand<usize>, const N: usize> Position<N> for [I; N] {
    fn indices(self) -> [Val<usize>; N] {
        self.map(I::into_val)
    }
}

macro_rules! positions {
    ($($rank:literal: $($I:ident $field:tt),*;)+) => {$(
        impl<$($I: Operand<usize>),*> Position<$rank> for ($($I,)*) {
            fn indices(self) -> [Val<usize>; $rank] {
                [$(self.$field.into_val()),*]
            }
        }
    )+};
}

positions! {
    0: ;
    2: A 0, B 1;
    3: A 0, B 1, C 2;
    4: A 0, B 1, C 2, D 3;
}

fn create_memref_type(shape: &[i64], element: Type, layout: Option<Attr>, space: Option<Attr>) -> Type {
    Type::MemRef(Arc::new(MemRefType { ranked: true, shape: shape.into(), element, layout, space }))
}

impl<T: Kind<Lane: Number>, const N: usize> Mem<T, N> {
    fn of(handle: Handle) -> Self {
        Self { handle, element: PhantomData }
    }

    #[track_caller]
    fn declare_argument(ty: Type) -> Self {
        let tracer = get_tracer();
        Self::of(tracer.create_handle(tracer.b.parameter(ty)))
    }

    #[track_caller]
    pub(super) fn parameter() -> Self {
        let layout = (N > 0).then(|| Attr::Strided([DYNAMIC; N].into(), 0));
        Self::declare_argument(create_memref_type(&[DYNAMIC; N], T::ty(), layout, None))
    }

    #[track_caller]
    fn declare_attribution(shape: [usize; N], space: &str) -> Self {
        let (shape, space) =
            (shape.map(|size| size.min(i32::MAX as usize) as i64), format!("#gpu.address_space<{space}>"));
        Self::declare_argument(create_memref_type(&shape, T::ty(), None, Some(create_opaque_attr(space))))
    }

    /// A new array in workgroup memory, which the threads of a block share.
    #[track_caller]
    pub fn shared(shape: [usize; N]) -> Self {
        get_tracer().reject_if_elementwise("Mem::shared");
        Self::declare_attribution(shape, "workgroup")
    }

    /// A new array that is private to each thread.
    #[track_caller]
    pub fn private(shape: [usize; N]) -> Self {
        Self::declare_attribution(shape, "private")
    }

    /// The size of an axis.
    #[track_caller]
    pub fn dim(self, axis: usize) -> Val<usize> {
        if axis >= N {
            get_tracer().report_misuse(format!("an array with {N} axes has no axis {axis}"));
        }
        Val::apply(OpKind::Dim, &[self.handle, Operand::<usize>::into_val(axis).handle])
    }

    /// The size of each axis.
    #[track_caller]
    pub fn shape(self) -> [Val<usize>; N] {
        std::array::from_fn(|axis| self.dim(axis))
    }

    /// Returns `leading_operands`, followed by the memref and the indices.
    #[track_caller]
    pub(super) fn list_access_operands(self, leading_operands: &[Handle], position: impl Position<N>) -> Vec<Handle> {
        [leading_operands, &[self.handle], &position.indices().map(|index| index.handle)].concat()
    }

    /// The same array, with a type whose last stride is 1. A launch fails if the stride differs.
    #[track_caller]
    pub(super) fn assert_unit_stride(self) -> Self {
        let source = get_tracer().value_ref(self.handle).ty();
        let Some(memref) = source.as_memref() else { return self };
        let Some((mut strides, offset)) = memref.strides_and_offset() else { return self };
        let Some(last_stride @ &mut DYNAMIC) = strides.last_mut() else { return self };
        *last_stride = 1;
        let layout = Some(Attr::Strided(strides.into(), offset));
        let ty = create_memref_type(&memref.shape, T::ty(), layout, memref.space.clone());
        Self::of(emit(OpKind::Cast, &[self.handle], ty, []))
    }

    /// Reads an element.
    #[track_caller]
    pub fn get(self, position: impl Position<N>) -> Val<T> {
        Val::apply(OpKind::MemRefLoad, &self.list_access_operands(&[], position))
    }

    /// Writes an element.
    #[track_caller]
    pub fn set(self, position: impl Position<N>, value: impl Operand<T>) {
        emit_effect(OpKind::MemRefStore, &self.list_access_operands(&[value.into_val().handle], position), []);
    }

    /// The subview of shape `sizes` that starts at `start`. Elements outside `self` remain out of bounds.
    #[track_caller]
    pub fn tile(self, start: impl Position<N>, sizes: impl Position<N>) -> Self {
        let (operands, tracer) = (
            [self.list_access_operands(&[], start), sizes.indices().map(|size| size.handle).into()].concat(),
            get_tracer(),
        );
        let source = tracer.value_ref(self.handle).ty();
        let Some((memref, (strides, _))) =
            source.as_memref().and_then(|memref| Some((memref, memref.strides_and_offset()?)))
        else {
            return self;
        };
        let ty = create_memref_type(
            &[DYNAMIC; N],
            T::ty(),
            Some(Attr::Strided(strides.into(), DYNAMIC)),
            memref.space.clone(),
        );
        let attrs = [
            attr::STATIC_OFFSETS.with(&[DYNAMIC; N]),
            attr::STATIC_SIZES.with(&[DYNAMIC; N]),
            attr::STATIC_STRIDES.with(&[1; N]),
            attr::OPERAND_SEGMENTS.with(&[1, N as i64, N as i64, 0]),
        ];
        Self::of(emit(OpKind::Subview, &operands, ty, attrs))
    }
}

impl<T: Kind<Lane: Number>> Mem<T> {
    /// The number of elements.
    #[track_caller]
    pub fn len(self) -> Val<usize> {
        self.dim(0)
    }
}

impl<T: Number> Mem<T> {
    /// A read-only array whose `elements` are part of the kernel.
    #[track_caller]
    pub fn constant(elements: &[T]) -> Self {
        let (tracer, shape) = (get_tracer(), [elements.len() as i64]);
        let (name, ty) =
            (format!("constant.{}", tracer.globals.borrow().len()), create_memref_type(&shape, T::ty(), None, None));
        let mask = crate::ir::eval::mask(size_of::<T>() as u32 * 8);
        let value =
            Attr::dense(Type::tensor(shape, T::ty()), elements.iter().map(|element| element.bits() & mask).collect());
        let attrs = [
            attr::SYM_NAME.with(&name),
            attr::GLOBAL_TYPE.with(ty.clone()),
            attr::INITIAL_VALUE.with(value),
            attr::CONSTANT.flag(),
        ];
        tracer.globals.borrow_mut().push(Op { attrs: attrs.into(), ..Op::new(OpKind::Global, tracer.b.span.get()) });
        Self::of(emit(OpKind::GetGlobal, &[], ty, [attr::GLOBAL_NAME.with(vec![name])]))
    }
}

impl<T: Number, const N: usize> Mem<T, N> {
    /// Atomically combines `value` into an element, and returns the element's previous value.
    #[track_caller]
    pub fn atomic(self, combine: Combine, position: impl Position<N>, value: impl Operand<T>) -> Val<T> {
        let op = Some(combine.to_op_kind::<T>());
        let kind = AtomicKind::ALL.iter().find(|kind| kind.op() == op).expect("each combiner has its atomic");
        Val::of(emit(
            OpKind::AtomicRmw,
            &self.list_access_operands(&[value.into_val().handle], position),
            T::ty(),
            [attr::ATOMIC_KIND.with(*kind)],
        ))
    }

    /// Hints that an element will be accessed soon. It may be out of bounds. Only software adapters benefit, and only
    /// if all threads pass the same position.
    #[track_caller]
    pub fn prefetch(self, position: impl Position<N>) {
        let hints = [attr::IS_WRITE.with(false), attr::LOCALITY_HINT.with(3), attr::IS_DATA_CACHE.with(true)];
        emit_effect(OpKind::Prefetch, &self.list_access_operands(&[], position), hints);
    }

    /// Reads a vector along the last axes. It must be in bounds.
    #[track_caller]
    pub fn read<K: Kind<Lane = T>, const M: usize>(self, start: impl Position<N>) -> Val<[K; M]> {
        self.transfer_read(start, Val::from_bits(0), true)
    }

    /// Reads a vector along the last axes, with `padding` for the elements that are out of bounds.
    #[track_caller]
    pub fn read_or<K: Kind<Lane = T>, const M: usize>(
        self,
        start: impl Position<N>,
        padding: impl Operand<T>,
    ) -> Val<[K; M]> {
        self.transfer_read(start, padding.into_val(), false)
    }

    /// Writes a vector along the last axes. It must be in bounds.
    #[track_caller]
    pub fn write<K: Kind<Lane = T>, const M: usize>(self, start: impl Position<N>, vector: Val<[K; M]>) {
        self.transfer_write(start, vector, true);
    }

    /// Writes a vector along the last axes, and skips the elements that are out of bounds.
    #[track_caller]
    pub fn write_clipped<K: Kind<Lane = T>, const M: usize>(self, start: impl Position<N>, vector: Val<[K; M]>) {
        self.transfer_write(start, vector, false);
    }

    #[track_caller]
    fn create_transfer_attrs<V: Kind>(in_bounds: bool, segment_sizes: &[i64]) -> [NamedAttr; 3] {
        let rank = V::ty().shape().len();
        if rank > N {
            get_tracer().report_misuse(format!("a {} does not fit in an array with {N} axes", V::ty()));
        }
        [
            attr::PERMUTATION_MAP.with(Map::minor_identity(N, rank.min(N))),
            attr::IN_BOUNDS.with(vec![Attr::bool(in_bounds); rank].into()),
            attr::OPERAND_SEGMENTS.with(segment_sizes),
        ]
    }

    #[track_caller]
    fn transfer_read<V: Kind>(self, start: impl Position<N>, padding: Val<T>, in_bounds: bool) -> Val<V> {
        let operands = [self.list_access_operands(&[], start), vec![padding.handle]].concat();
        Val::of(emit(
            OpKind::TransferRead,
            &operands,
            V::ty(),
            Self::create_transfer_attrs::<V>(in_bounds, &[1, N as i64, 1, 0]),
        ))
    }

    #[track_caller]
    fn transfer_write<V: Kind>(self, start: impl Position<N>, vector: Val<V>, in_bounds: bool) {
        emit_effect(
            OpKind::TransferWrite,
            &self.list_access_operands(&[vector.handle], start),
            Self::create_transfer_attrs::<V>(in_bounds, &[1, 1, N as i64, 0]),
        );
    }
}

/// Declares that the kernel being built writes each element of its workgroup memory before it reads it, so that its
/// shaders do not zero that memory. The checker reports a read that breaks this promise.
pub(crate) fn skip_workgroup_zero_init() {
    get_tracer().assumptions.update(|mut assumptions| {
        assumptions.writes_workgroup_memory_first = true;
        assumptions
    });
}
