// The running sum within each subgroup, with the builtin for that.
@group(0) @binding(0) var<uniform> blocks: u32;
@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) block: vec3u) {
    if block.x < blocks {
        sums[id.x] = subgroupInclusiveAdd(values[id.x]);
    }
}
