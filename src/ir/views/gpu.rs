//! Views of the ops of the gpu dialect.

use super::attr::{Bytes, GpuCombiner, I32, Index};
use super::views;
use crate::ir::Value;
use crate::ir::keywords::{BroadcastSource, ShuffleMode};

views! {
    LaunchOp(Launch | LaunchFunc) {
        dependencies: values = "after";
        grid_x: value = "grid_x";
        grid_y: value = "grid_y";
        grid_z: value = "grid_z";
        block_x: value = "block_x";
        block_y: value = "block_y";
        block_z: value = "block_z";
        cluster_x: optional = "cluster_x";
        cluster_y: optional = "cluster_y";
        cluster_z: optional = "cluster_z";
        dynamic_shared_bytes: optional = "shared";
        /// Empty for a `gpu.launch`.
        args: values = "args";
        stream: optional = "stream";
        token: optional = "token";
    }
    ShuffleOp(Shuffle) {
        value: value = "value";
        offset: value = "offset";
        width: value = "width";
        mode: attr<ShuffleMode> = SHUFFLE_MODE;
    }
    RotateOp(Rotate) {
        value: value = "value";
        offset: attr<I32> = ROTATE_OFFSET;
        width: attr<I32> = ROTATE_WIDTH;
    }
    SubgroupBroadcastOp(SubgroupBroadcast) {
        value: value = "value";
        lane: optional = "lane";
        source: attr<BroadcastSource> = BROADCAST_SOURCE;
    }
    GpuReduceOp(SubgroupReduce | AllReduce) {
        value: value = "value";
        /// `None` for a `gpu.all_reduce` with a body.
        combiner: optional_attr<GpuCombiner> = GPU_COMBINER;
        cluster_size: optional_attr<I32> = CLUSTER_SIZE;
        cluster_stride: optional_attr<I32> = CLUSTER_STRIDE;
    }
    WarpExecuteOp(WarpExecute) {
        lane: value = "lane";
        args: values = "args";
        warp_size: attr<i64> = WARP_SIZE;
        body: block = "body";
    }
    PrintfOp(Printf) {
        format: attr<Bytes> = FORMAT;
        args: values = "args";
    }
    MmaAccessOp(MmaLoad | MmaStore) {
        memref: value = "memref";
        indices: values = "indices";
        matrix: value = "matrix";
        lead_dimension: attr<Index> = MMA_LEAD_DIMENSION;
        is_transposed: flag = TRANSPOSE;
    }
    MmaComputeOp(MmaCompute) {
        a: value = "a";
        b: value = "b";
        c: value = "c";
    }
    MmaConstantOp(MmaConstant) {
        value: value = "value";
        matrix: value = "matrix";
    }
    /// An op on one of the thread's elements of a matrix.
    MmaElementOp(MmaExtract | MmaInsert) {
        matrix: value = "matrix";
        indices: values = "indices";
        inserted_value: optional = "value";
    }
}

impl LaunchOp<'_> {
    pub fn grid_size(self) -> [Value; 3] {
        [self.grid_x(), self.grid_y(), self.grid_z()]
    }

    pub fn block_size(self) -> [Value; 3] {
        [self.block_x(), self.block_y(), self.block_z()]
    }

    pub fn cluster_size(self) -> [Option<Value>; 3] {
        [self.cluster_x(), self.cluster_y(), self.cluster_z()]
    }
}

impl MmaComputeOp<'_> {
    /// `[a, b, c]` of `a * b + c`.
    pub fn matrices(self) -> [Value; 3] {
        [self.a(), self.b(), self.c()]
    }
}
