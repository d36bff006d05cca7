//! Views of the ops of the vector dialect.

use super::attr::{Array, I64List};
use super::views;
use crate::ir::affine::Map;
use crate::ir::keywords::{Combiner, Punctuation};
use crate::ir::{MixedValue, Value, merge_mixed};

views! {
    VectorAccessOp(
        VectorLoad | VectorStore | TransferRead | TransferWrite | MaskedLoad | ExpandLoad | MaskedStore | CompressStore
            | Gather | Scatter
    ) {
        memref: value = "memref";
        indices: values = "indices";
        stored_value: optional = "value";
        mask: optional = "mask";
        /// The scalar that a `vector.transfer_read` returns out of bounds.
        padding: optional = "padding";
        /// The vector whose elements a load returns where `mask` is false.
        pass_through: optional = "otherwise";
        /// The index vector of a gather or scatter.
        offsets: optional = "offsets";
    }
    TransferOp(TransferRead | TransferWrite) {
        memref: value = "memref";
        indices: values = "indices";
        mask: optional = "mask";
        permutation_map: attr<Map> = PERMUTATION_MAP;
        in_bounds: attr<Array> = IN_BOUNDS;
    }
    /// An op that rearranges the elements of one `source`.
    VectorSourceOp(Broadcast | ShapeCast | VectorBitcast | Transpose | Extract | ExtractSlice | Deinterleave) {
        source: value = "source";
    }
    InsertOp(Insert | InsertSlice) {
        value: value = "value";
        dest: value = "dest";
    }
    /// An op with a position in a vector.
    PositionOp(Extract | Insert) {
        dynamic_position: values = "position";
        static_position: attr<I64List> = STATIC_POSITION;
    }
    VectorPairOp(VectorShuffle | Interleave) {
        lhs: value = "lhs";
        rhs: value = "rhs";
    }
    MaskOp(Mask) {
        mask: value = "mask";
        pass_through: optional = "otherwise";
        body: block = "body";
    }
    ReductionOp(Reduction | MultiReduction) {
        source: value = "source";
        accumulator: optional = "acc";
        combiner: attr<Combiner> = COMBINER;
    }
    ProductOp(OuterProduct | Contract) {
        lhs: value = "lhs";
        rhs: value = "rhs";
        accumulator: optional = "acc";
        combiner: attr<Combiner> = COMBINER;
    }
    ScanOp(Scan) {
        source: value = "source";
        initial: value = "initial";
        combiner: attr<Combiner> = COMBINER;
        reduction_dim: attr<i64> = REDUCTION_DIM;
        is_inclusive: attr<bool> = INCLUSIVE;
    }
    PrintOp(Print) {
        source: optional = "source";
        punctuation: attr<Punctuation> = PUNCTUATION;
    }
}

impl VectorAccessOp<'_> {
    /// The vector that the op stores or returns.
    pub fn vector(self) -> Value {
        self.stored_value().unwrap_or_else(|| self.op.result())
    }
}

impl PositionOp<'_> {
    pub fn position(self) -> Vec<MixedValue> {
        merge_mixed(self.static_position(), self.dynamic_position())
    }
}
