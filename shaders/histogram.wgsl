// Counts values by their low byte: each block in workgroup memory first, and then all in the buffer.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>, 256>;
var<workgroup> own: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_id) thread: vec3u,
    @builtin(num_workgroups) blocks: vec3u,
) {
    for (var i = id.x; i < n; i += blocks.x * 256u) {
        atomicAdd(&own[values[i] & 255u], 1u);
    }
    workgroupBarrier();
    atomicAdd(&counts[thread.x], atomicLoad(&own[thread.x]));
}
