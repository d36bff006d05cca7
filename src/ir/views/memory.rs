//! Views of the ops that allocate, reshape and access memrefs.

use super::attr::{I64List, SymbolPath};
use super::views;
use crate::ir::keywords::AtomicKind;
use crate::ir::{Attr, MixedValue, OpKind, Type, Value, merge_mixed};

views! {
    GlobalOp(Global) {
        ty: attr<Type> = GLOBAL_TYPE;
        initial_value: optional_attr<Attr> = INITIAL_VALUE;
        is_constant: flag = CONSTANT;
    }
    GetGlobalOp(GetGlobal) {
        global_name: attr<SymbolPath> = GLOBAL_NAME;
    }
    AllocationOp(Alloc | Alloca | GpuAlloc) {
        dynamic_sizes: values = "sizes";
        symbols: values = "symbols";
    }
    ReallocOp(Realloc) {
        source: value = "source";
        dynamic_sizes: values = "size";
    }
    DeallocOp(Dealloc | GpuDealloc) {
        memref: value = "memref";
    }
    /// A source op that accesses `memref` at `indices`.
    MemRefAccessOp(
        MemRefLoad | MemRefStore | AtomicRmw | GenericAtomicRmw | Prefetch | VectorLoad | VectorStore | TransferRead
            | TransferWrite | MaskedLoad | ExpandLoad | MaskedStore | CompressStore | Gather | Scatter | MmaLoad
            | MmaStore | LoadLane | StoreLane | ChunkInBounds
    ) {
        memref: value = "memref";
        indices: values = "indices";
        /// The scalar or vector that the op writes.
        stored_value: optional = "value";
    }
    /// A source op that reads or writes the elements of `memref`, at indices or through an affine map.
    MemRefEffectOp(
        MemRefLoad | MemRefStore | AtomicRmw | GenericAtomicRmw | VectorLoad | VectorStore | TransferRead
            | TransferWrite | MaskedLoad | ExpandLoad | MaskedStore | CompressStore | Gather | Scatter | MmaLoad
            | MmaStore | AffineLoad | AffineStore | AffineVectorLoad | AffineVectorStore | LoadLane | StoreLane
    ) {
        memref: value = "memref";
        stored_value: optional = "value";
    }
    AtomicRmwOp(AtomicRmw) {
        value: value = "value";
        atomic_kind: attr<AtomicKind> = ATOMIC_KIND;
    }
    CopyOp(MemRefCopy | Memcpy) {
        source: value = "source";
        target: value = "target";
    }
    MemsetOp(Memset) {
        target: value = "target";
        value: value = "value";
    }
    /// An op that derives a view or metadata from the memref `source`.
    MemRefSourceOp(
        Cast | SpaceCast | Subview | ReinterpretCast | ByteView | Reshape | ExpandShape | CollapseShape
            | MemRefTranspose | AssumeAlignment | TypeCast | StridedMetadata | AlignedPointer | Dim | Rank
    ) {
        source: value = "source";
    }
    DimOp(Dim) {
        source: value = "source";
        index: value = "index";
    }
    StridedViewOp(Subview | ReinterpretCast) {
        source: value = "source";
        dynamic_offsets: values = "offsets";
        dynamic_sizes: values = "sizes";
        dynamic_strides: values = "strides";
        static_offsets: attr<I64List> = STATIC_OFFSETS;
        static_sizes: attr<I64List> = STATIC_SIZES;
        static_strides: attr<I64List> = STATIC_STRIDES;
    }
    ByteViewOp(ByteView) {
        source: value = "source";
        byte_shift: value = "shift";
        dynamic_sizes: values = "sizes";
    }
    ReshapeOp(Reshape) {
        source: value = "source";
        shape: value = "shape";
    }
    ExpandShapeOp(ExpandShape) {
        source: value = "source";
        dynamic_sizes: values = "sizes";
        static_sizes: attr<I64List> = STATIC_OUTPUT_SHAPE;
    }
}

impl MemRefEffectOp<'_> {
    pub fn is_write(self) -> bool {
        self.stored_value().is_some() || matches!(self.op.kind, OpKind::GenericAtomicRmw | OpKind::MmaStore)
    }

    /// The value that the op stores or returns. Panics for `gpu.subgroup_mma_store_matrix`.
    pub fn accessed_value(self) -> Value {
        self.stored_value().unwrap_or_else(|| self.op.result())
    }
}

impl StridedViewOp<'_> {
    pub fn offsets(self) -> Vec<MixedValue> {
        merge_mixed(self.static_offsets(), self.dynamic_offsets())
    }

    pub fn sizes(self) -> Vec<MixedValue> {
        merge_mixed(self.static_sizes(), self.dynamic_sizes())
    }

    pub fn strides(self) -> Vec<MixedValue> {
        merge_mixed(self.static_strides(), self.dynamic_strides())
    }
}

impl ExpandShapeOp<'_> {
    pub fn sizes(self) -> Vec<MixedValue> {
        merge_mixed(self.static_sizes(), self.dynamic_sizes())
    }
}
