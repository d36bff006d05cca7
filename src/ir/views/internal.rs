//! Views of the internal ops.

use super::attr::I64List;
use super::views;
use crate::ir::keywords::{AtomicKind, Combiner, ShuffleMode};
use crate::ir::{Symbol, Type, Value};

views! {
    /// A core op that reads or writes memory.
    AccessOp(Load | Store | Atomic | CompareExchange | LoadMatrix | StoreMatrix) {
        buffer: value = "buffer";
        base: value = "base";
        index: value = "index";
        in_bounds: value = "in_bounds";
        /// `None` except for `lanemap.atomic`.
        atomic_kind: optional_attr<AtomicKind> = ATOMIC_KIND;
    }
    /// A core op that starts with the four address operands: an access or a prefetch.
    AddressedOp(Load | Store | Atomic | CompareExchange | LoadMatrix | StoreMatrix | PrefetchAddress) {
        buffer: value = "buffer";
        base: value = "base";
        index: value = "index";
        in_bounds: value = "in_bounds";
    }
    LoadOp(Load) {
        is_atomic: flag = ATOMIC;
        is_uniform: flag = UNIFORM;
    }
    StoreOp(Store) {
        values: values = "value";
    }
    AtomicOp(Atomic) {
        value: value = "value";
        atomic_kind: attr<AtomicKind> = ATOMIC_KIND;
    }
    CompareExchangeOp(CompareExchange) {
        value: value = "value";
        expected: value = "expected";
        old: value = "old";
        stored: value = "stored";
    }
    PrefetchAddressOp(PrefetchAddress) {
        element_type: attr<Type> = ELEMENT_TYPE;
    }
    MatrixAccessOp(LoadMatrix | StoreMatrix) {
        matrix: value = "matrix";
        lead_dimension: attr<i64> = LEAD_DIMENSION;
        is_transposed: flag = TRANSPOSE;
    }
    ReadLaneOp(ReadLane) {
        value: value = "value";
        offset: value = "offset";
        valid: value = "valid";
        mode: attr<ShuffleMode> = SHUFFLE_MODE;
        pattern: optional_attr<I64List> = PATTERN;
    }
    ReduceLanesOp(ReduceLanes) {
        value: value = "value";
        combiner: attr<Combiner> = COMBINER;
        /// The bits in which the ids of the combined lanes may differ.
        lane_mask: attr<i64> = LANE_MASK;
    }
    ScanLanesOp(ScanLanes) {
        value: value = "value";
    }
    BallotLanesOp(BallotLanes) {
        predicate: value = "predicate";
    }
    HardwareScanOp(HardwareScan) {
        value: value = "value";
    }
    HardwareBallotOp(HardwareBallot) {
        predicate: value = "predicate";
        word: value = "word";
    }
    HardwareShuffleOp(HardwareShuffle) {
        value: value = "value";
        lane: value = "lane";
    }
    HardwareReduceOp(HardwareReduce) {
        value: value = "value";
        combiner: attr<Combiner> = COMBINER;
    }
    CallHelperOp(CallHelper) {
        callee_index: attr<usize> = HELPER_INDEX;
        args: values = "args";
    }
    BlockMaxOp(BlockMax) {
        value: value = "value";
    }
    ScratchOp(Scratch) {
        bytes: attr<i64> = SCRATCH_BYTES;
        /// Ops with equal attributes share a buffer.
        id: attr<i64> = SCRATCH_ID;
        is_per_thread: attr<bool> = PER_THREAD;
    }
    GlobalBufferOp(GlobalBuffer) {
        global: attr<Symbol> = SYMBOL;
    }
    DispatchOp(Dispatch) {
        kernel_index: attr<usize> = KERNEL_INDEX;
        /// The sizes of a `LaunchConfig`, then the kernel's arguments.
        args: values = "args";
    }
    LaneAccessOp(LoadLane | StoreLane) {
        memref: value = "memref";
        offset: value = "offset";
        indices: values = "indices";
        chunk: optional_attr<I64List> = CHUNK;
        chunk_position: optional_attr<I64List> = CHUNK_POSITION;
        crosses_rows: flag = CROSSES_ROWS;
    }
    LeaderOnlyOp(LeaderOnly) {
        broadcast_count: attr<usize> = BROADCAST_COUNT;
        body: block = "body";
    }
}

/// The number of address operands: `buffer`, `base`, `index` and `in_bounds`.
pub const ADDRESS_OPERAND_COUNT: usize = 4;

impl<'a> AccessOp<'a> {
    /// `[buffer, base, index, in_bounds]`
    pub fn address(self) -> [Value; ADDRESS_OPERAND_COUNT] {
        [self.buffer(), self.base(), self.index(), self.in_bounds()]
    }

    /// The operands after the address: what the op writes and, for a compare-exchange, the expected value.
    pub fn data_operands(self) -> &'a [Value] {
        &self.op.operands[ADDRESS_OPERAND_COUNT..]
    }

    /// The first value that the op writes or, for a load, reads. It has the accessed type.
    pub fn accessed_value(self) -> Value {
        self.data_operands().first().copied().unwrap_or_else(|| self.op.result())
    }

    /// The number of adjacent elements that a load or store accesses; 1 for the other kinds.
    pub fn element_count(self) -> usize {
        match StoreOp::try_new(self.op) {
            Some(store) => store.values().len(),
            None if LoadOp::matches(self.op) => self.op.results.len(),
            None => 1,
        }
    }
}

impl<'a> AddressedOp<'a> {
    /// `[buffer, base, index, in_bounds]`
    pub fn address(self) -> [Value; ADDRESS_OPERAND_COUNT] {
        [self.buffer(), self.base(), self.index(), self.in_bounds()]
    }

    /// The operands after the address.
    pub fn data_operands(self) -> &'a [Value] {
        &self.op.operands[ADDRESS_OPERAND_COUNT..]
    }
}
