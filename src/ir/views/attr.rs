//! The attribute keys. Read with `op.get(KEY)`, `op.require(KEY)` or `op.has(KEY)`; build with `KEY.with(value)`.

use super::AttrKey;
pub use super::key::{
    Array, Bytes, GpuCombiner, I32, I32List, I64List, Index, IndexPredicate, IntList, SymbolPath, Text, Unit,
};
use crate::ir::affine::{Map, Set};
use crate::ir::keywords::{
    AtomicKind, BarrierScope, BroadcastSource, Combiner, Dimension, FastMath, FloatPredicate, IntPredicate, MatrixOp,
    Pruning, Punctuation, Rounding, ShaderInput, ShuffleMode, SpGemmPhase, TransposeMode,
};
use crate::ir::{Attr, OpKind, Space, Symbol, Type};

/// `KEY: Type = "name" in Kind;` is checked against the signature of `Kind`. A discardable attribute has no `in`.
macro_rules! keys {
    ($($(#[$meta:meta])* $key:ident: $ty:ty = $name:literal $(in $kind:ident)?;)+) => {$(
        $(#[$meta])*
        pub const $key: AttrKey<$ty> = AttrKey::new($name);
        $(const _: () = $key.assert_declared(&[OpKind::$kind], false);)?
    )+};
}

keys! {
    /// The length of each operand group, if more than one group is variadic or optional.
    OPERAND_SEGMENTS: I32List = "operandSegmentSizes";
    RESULT_SEGMENTS: I32List = "resultSegmentSizes";

    DATA_LAYOUT: Attr = "dlti.dl_spec";

    // Symbols and functions.
    SYM_NAME: Text = "sym_name" in Func;
    SYM_VISIBILITY: Text = "sym_visibility" in Func;
    FUNCTION_TYPE: Type = "function_type" in Func;
    ARG_ATTRS: Array = "arg_attrs" in Func;
    RES_ATTRS: Array = "res_attrs" in Func;
    CALLEE: SymbolPath = "callee" in Call;
    FUNCTION_REFERENCE: SymbolPath = "value" in FuncConstant;

    // Arithmetic.
    VALUE: Attr = "value" in Constant;
    INDEX_VALUE: Index = "value" in IndexConstant;
    BOOL_VALUE: bool = "value" in IndexBool;
    COMPLEX_VALUE: Array = "value" in ComplexConstant;
    INT_PREDICATE: IntPredicate = "predicate" in CmpI;
    FLOAT_PREDICATE: FloatPredicate = "predicate" in CmpF;
    INDEX_PREDICATE: IndexPredicate = "pred" in IndexCmp;
    FASTMATH: FastMath = "fastmath" in AddF;
    ROUNDING_MODE: Rounding = "roundingmode" in TruncF;

    // Loops and branches.
    UNSIGNED_CMP: Unit = "unsignedCmp" in For;
    STATIC_LOWER_BOUND: I64List = "staticLowerBound" in Forall;
    STATIC_UPPER_BOUND: I64List = "staticUpperBound" in Forall;
    STATIC_STEP: I64List = "staticStep" in Forall;
    MAPPING: Array = "mapping" in Forall;
    /// Marks a loop whose iterations are distributed over all threads of the grid.
    SPREAD: Unit = "lanemap.spread";
    CASES: I64List = "cases" in IndexSwitch;
    CASE_VALUES: IntList = "case_values" in Switch;
    CASE_OPERAND_SEGMENTS: I32List = "case_operand_segments" in Switch;
    BRANCH_WEIGHTS: I32List = "branch_weights" in CondBr;
    MESSAGE: Text = "msg" in Assert;

    // The affine dialect.
    MAP: Map = "map" in AffineApply;
    STATIC_BASIS: I64List = "static_basis" in AffineLinearize;
    LOWER_BOUND_MAP: Map = "lowerBoundMap" in AffineFor;
    UPPER_BOUND_MAP: Map = "upperBoundMap" in AffineFor;
    STEP: Index = "step" in AffineFor;
    LOWER_BOUNDS_MAP: Map = "lowerBoundsMap" in AffineParallel;
    UPPER_BOUNDS_MAP: Map = "upperBoundsMap" in AffineParallel;
    LOWER_BOUNDS_GROUPS: IntList = "lowerBoundsGroups" in AffineParallel;
    UPPER_BOUNDS_GROUPS: IntList = "upperBoundsGroups" in AffineParallel;
    STEPS: IntList = "steps" in AffineParallel;
    REDUCTIONS: Array = "reductions" in AffineParallel;
    CONDITION_SET: Set = "condition" in AffineIf;

    // The memref dialect.
    GLOBAL_TYPE: Type = "type" in Global;
    INITIAL_VALUE: Attr = "initial_value" in Global;
    CONSTANT: Unit = "constant" in Global;
    GLOBAL_NAME: SymbolPath = "name" in GetGlobal;
    ALIGNMENT: i64 = "alignment" in Alloc;
    ATOMIC_KIND: AtomicKind = "kind" in AtomicRmw;
    IS_WRITE: bool = "isWrite" in Prefetch;
    LOCALITY_HINT: I32 = "localityHint" in Prefetch;
    IS_DATA_CACHE: bool = "isDataCache" in Prefetch;
    STATIC_OFFSETS: I64List = "static_offsets" in Subview;
    STATIC_SIZES: I64List = "static_sizes" in Subview;
    STATIC_STRIDES: I64List = "static_strides" in Subview;
    STATIC_OUTPUT_SHAPE: I64List = "static_output_shape" in ExpandShape;
    REASSOCIATION: Array = "reassociation" in ExpandShape;
    MEMREF_PERMUTATION: Map = "permutation" in MemRefTranspose;
    /// The memory space that a pass assigned to an allocation. It overrides that of the type.
    SPACE: Space = "space";

    // The vector dialect.
    PERMUTATION_MAP: Map = "permutation_map" in TransferRead;
    IN_BOUNDS: Array = "in_bounds" in TransferRead;
    PERMUTATION: I64List = "permutation" in Transpose;
    STATIC_POSITION: I64List = "static_position" in Extract;
    SLICE_OFFSETS: IntList = "offsets" in ExtractSlice;
    SLICE_SIZES: IntList = "sizes" in ExtractSlice;
    SLICE_STRIDES: IntList = "strides" in ExtractSlice;
    SHUFFLE_MASK: I64List = "mask" in VectorShuffle;
    MASK_DIM_SIZES: I64List = "mask_dim_sizes" in ConstantMask;
    COMBINER: Combiner = "kind" in Reduction;
    INDEXING_MAPS: Array = "indexing_maps" in Contract;
    ITERATOR_TYPES: Array = "iterator_types" in Contract;
    REDUCTION_DIMS: I64List = "reduction_dims" in MultiReduction;
    REDUCTION_DIM: i64 = "reduction_dim" in Scan;
    INCLUSIVE: bool = "inclusive" in Scan;
    PUNCTUATION: Punctuation = "punctuation" in Print;
    STRING_LITERAL: Text = "stringLiteral" in Print;

    // The gpu dialect.
    CONTAINER_MODULE: Unit = "gpu.container_module";
    GPU_KERNEL: Unit = "gpu.kernel";
    /// Later versions of MLIR use this name for [`GPU_KERNEL`].
    KERNEL_FLAG: Unit = "kernel";
    WORKGROUP_ATTRIBUTIONS: usize = "workgroup_attributions";
    WORKGROUP_ATTRIB_ATTRS: Array = "workgroup_attrib_attrs" in GpuFunc;
    PRIVATE_ATTRIB_ATTRS: Array = "private_attrib_attrs" in GpuFunc;
    KNOWN_BLOCK_SIZE: I32List = "known_block_size" in GpuFunc;
    KNOWN_GRID_SIZE: I32List = "known_grid_size" in GpuFunc;
    KNOWN_CLUSTER_SIZE: I32List = "known_cluster_size" in GpuFunc;
    TARGETS: Array = "targets" in GpuModule;
    OFFLOADING_HANDLER: Attr = "offloadingHandler" in GpuBinary;
    OBJECTS: Array = "objects" in GpuBinary;
    KERNEL: SymbolPath = "kernel" in LaunchFunc;
    LAUNCH_MODULE: SymbolPath = "module" in Launch;
    LAUNCH_FUNCTION: SymbolPath = "function" in Launch;
    DIMENSION: Dimension = "dimension" in ThreadId;
    UPPER_BOUND: Index = "upper_bound" in ThreadId;
    BARRIER_SCOPE: BarrierScope = "scope" in Barrier;
    ADDRESS_SPACES: Array = "address_spaces" in Barrier;
    /// Marks a barrier that a pass inserted. It is no error if only some threads reach it.
    IMPLIED: Unit = "implied";
    SHUFFLE_MODE: ShuffleMode = "mode" in Shuffle;
    ROTATE_OFFSET: I32 = "offset" in Rotate;
    ROTATE_WIDTH: I32 = "width" in Rotate;
    BROADCAST_SOURCE: BroadcastSource = "broadcast_type" in SubgroupBroadcast;
    GPU_COMBINER: GpuCombiner = "op" in SubgroupReduce;
    CLUSTER_SIZE: I32 = "cluster_size" in SubgroupReduce;
    CLUSTER_STRIDE: I32 = "cluster_stride" in SubgroupReduce;
    WARP_SIZE: i64 = "warp_size" in WarpExecute;
    FORMAT: Bytes = "format" in Printf;
    MMA_LEAD_DIMENSION: Index = "leadDimension" in MmaLoad;
    TRANSPOSE: Unit = "transpose" in MmaLoad;
    A_TRANSPOSE: Unit = "a_transpose" in MmaCompute;
    B_TRANSPOSE: Unit = "b_transpose" in MmaCompute;
    MATRIX_OP: MatrixOp = "opType" in MmaElementwise;
    MODE_A: TransposeMode = "modeA" in SpMm;
    MODE_B: TransposeMode = "modeB" in SpMm;
    COMPUTE_TYPE: Type = "computeType" in SpMm;
    PRUNING: Pruning = "pruneFlag" in Create2To4;
    SPGEMM_PHASE: SpGemmPhase = "kind" in SpGemmWork;
    /// The types of a sparse op's operands, without tokens, from before `lower-memrefs` split them.
    OPERAND_TYPES: Array = "operand_types";

    // Internal ops.
    CHUNK: I64List = "chunk" in LoadLane;
    CHUNK_POSITION: I64List = "position" in LoadLane;
    CROSSES_ROWS: Unit = "crosses_rows" in LoadLane;
    BROADCAST_COUNT: usize = "broadcast_count" in LeaderOnly;
    ATOMIC: Unit = "atomic" in Load;
    UNIFORM: Unit = "uniform" in Load;
    ELEMENT_TYPE: Type = "element" in PrefetchAddress;
    LEAD_DIMENSION: i64 = "leadDimension" in LoadMatrix;
    PATTERN: I64List = "pattern" in ReadLane;
    LANE_MASK: i64 = "lane_mask" in ReduceLanes;
    SCRATCH_BYTES: i64 = "bytes" in Scratch;
    SCRATCH_ID: i64 = "id" in Scratch;
    PER_THREAD: bool = "per_thread" in Scratch;
    HELPER_INDEX: usize = "callee" in CallHelper;
    HELPER_NAME: Text = "name" in CallHelper;
    /// Marks a load or store of a whole element of a `vec4` array. Its index still counts scalars.
    VECTOR: Unit = "vector" in Load;
    /// Marks a barrier that also orders accesses to storage buffers.
    STORAGE_FENCE: Unit = "storage_fence";
    /// Marks an atomic that changes nothing, and that the shader performs as an atomic load.
    READ_ONLY: Unit = "read_only";
    BUILTIN_INPUT: ShaderInput = "input" in Builtin;
    STACK: Unit = "stack" in Allocate;
    /// The global that `lanemap.global` refers to, or that an inlined `memref.get_global` resolved to.
    SYMBOL: Symbol = "symbol" in GlobalBuffer;
    KERNEL_INDEX: usize = "kernel" in Dispatch;
}
